"""A fit as plain data, which is what `--json` prints."""

import math
from typing import Any

from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.model import Equation, Parameter
from symlab.study.fits.goodness import Goodness
from symlab.study.fits.options import fit_record
from symlab.study.fits.quantities import quantities_of
from symlab.study.fits.verdict import FitVerdict


def listed_parameters(equation: Equation) -> dict[str, Parameter]:
    """Return the parameters that a table lists: the equation's own, then the round powers that were put to the test."""
    own = dict(equation.parameters or {})
    if not (equation.parameters is not None and equation.unrounded and equation.unrounded.parameters):
        return own
    rounded, free = equation.parameters.beside.get("rounded", {}), equation.unrounded.parameters
    return own | {
        n: Parameter(value, free[n].error) for n, (value, _) in rounded.items() if n not in own and n in free
    }


def results_beside(equation: Equation) -> dict[str, dict[str, Parameter]]:
    """Return the other results that stand beside an equation's parameters, such as "least_squares" or "unrounded"."""
    others = {
        key: dict(each)
        for key, each in (equation.parameters.beside if equation.parameters is not None else {}).items()
    }
    if others.pop("rounded", None) and equation.unrounded:
        others["unrounded"] = dict(equation.unrounded.parameters or {})
    return others


def fit_document(good: Goodness) -> dict[str, Any]:
    """Return the fit of a model's one equation, with None for whatever is not known."""
    model, verdict = good.model, FitVerdict(good)
    equation, record = model.equations[0], fit_record(model)
    fitted, profile, beside = equation.parameters, record.profile if record else {}, results_beside(equation)
    units = parameter_units(equation, model.units, model.units.get(model.target))
    parameters = {
        name: entry._asdict()
        | (dict(zip(("below", "above"), profile[name], strict=True)) if name in profile else {})
        | ({"unit": units[name]} if units.get(name) else {})
        | {key: other[name]._asdict() for key, other in beside.items() if name in other}
        for name, entry in listed_parameters(equation).items()
    }
    return {
        "verdict": verdict.sentence,
        "formula": equation.formula(symbols=True),
        "parameters": {name: entry for name, entry in parameters.items() if name in (fitted or ())},
        "covariance": [
            [c if math.isfinite(c) else None for c in row] for row in (fitted.covariance if fitted else ())
        ],
        "rounded_powers": {name: entry for name, entry in parameters.items() if name not in (fitted or ())},
        "quantities": {
            name: {"value": value if math.isfinite(value) else None, "error": error}
            | ({"unit": unit} if unit else {})
            for name, (value, error, unit) in quantities_of(model).items()
        },
        "chi2": good.chi2,
        "ndf": good.ndf,
        "p_value": good.p_value,
        "nll": good.nll,
        "noise": good.noise.kind,
        "noise_description": good.noise.describe(good.dataset.unit),
        "warnings": verdict.warnings,
        "wild_rows": verdict.outlier_places,
        "notes": verdict.notes,
    }
