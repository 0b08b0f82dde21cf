"""How well a model describes some rows: pulls, wild rows and χ²."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.expression.printing.text import number_text
from symlab.fitting.likelihood import Measurements, fit_noise
from symlab.model import Model, Noise
from symlab.names import quoted
from symlab.study.fits.columns import EVERY_ROW, Rows, observe
from symlab.study.fits.options import fit_record
from symlab.tables.dataset import Dataset
from symlab.tables.summary import counted

_STRAIGHTENINGS = 20
_ROWS_FOR_NOISE = 20_000
# A p-value under this is worth a remark.
_UNLIKELY = 1e-3
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False)
class Goodness:
    """A value for each of the dataset's `rows`. `predicted` is averaged over bins, and NaN where there is none."""

    model: Model
    dataset: Dataset
    rows: Ints
    noise: Noise
    predicted: Floats
    sigma: Floats
    pulls: Floats
    wild: Mask

    @property
    def counted_rows(self) -> Mask:
        return np.isfinite(self.pulls) & ~self.wild

    @property
    def ndf(self) -> int:
        """The rows that count, less the parameters that were fitted."""
        fitted, record = self.model.equations[0].parameters, fit_record(self.model)
        # A search's equation has no record. Its physical constants have no error.
        fixed = (
            record.fixed if record else [name for name, (_, error) in (fitted or {}).items() if error == 0]
        )
        free = len(fitted or ()) - len(fixed)
        return max(int(self.counted_rows.sum()) - free, 0)

    @property
    def chi2(self) -> float | None:
        """The sum of the squared pulls, without wild rows, if the noise is known and not taken from them."""
        total = float((self.pulls[self.counted_rows] ** 2).sum())
        return total if self.noise.is_known and math.isfinite(total) else None

    @property
    def p_value(self) -> float | None:
        if self.chi2 is None or not self.ndf:
            return None
        from scipy.special import chdtrc

        return float(chdtrc(self.ndf, self.chi2))

    def summary(self) -> str:
        """Return χ² or else the degrees of freedom, and the noise, in a sentence each."""
        freedom = f"{counted(self.ndf, 'degree')} of freedom"
        if self.chi2 is None:
            test = f"; {freedom}" * (self.ndf < len(self.rows))
        else:
            test = f"; χ² = {chi2_text(self.chi2)} on {freedom}"
            test += "" if self.p_value is None else f", p = {self.p_value:.2g}"
        return f"{counted(len(self.rows), 'row')}{test}. Noise: {self.noise.describe(self.dataset.unit)}."

    def remarks(self) -> list[str]:
        """Return a sentence for each thing that a reader of the parameters should know."""
        record, equation, said = fit_record(self.model), self.model.equations[0], []
        if record and not record.converged:
            said.append("The fit had not settled. Give starts nearer to the answer, or fix a parameter.")
        fitted = equation.parameters if self.model.has_likelihood else None
        if loose := [name for name, (_, error) in (fitted or {}).items() if error is None]:
            said.append(
                f"The data do not determine {quoted(loose)}, so the bands leave that out. Fix or drop one."
            )
        if record and record.at_bounds:
            said.append(f"At a bound: {quoted(record.at_bounds)}. An error there is only a guide.")
        spellings = {
            str(name).casefold(): name for name in self.dataset.frame if name not in equation.variables
        }
        for name in fitted or ():
            if len(name) > 1 and name.casefold() in spellings:
                said.append(
                    f'"{name}" is a parameter here, and not the column "{spellings[name.casefold()]}".'
                )
        if fitted and (groups := record.groups if record else self.model.provenance.get("error_groups")):
            profile = " Profile errors take the rows as independent." * bool(record and record.profile)
            said.append(f"The errors are from leaving out each of the {groups} groups in turn.{profile}")
        elif fitted and not self.noise.is_known:
            said.append("The rows have no known errors, so the parameters' are scaled by the residuals.")
        if record and record.options.noise == "auto" and self.noise.kind in ("relative", "robust"):
            said.append(
                "That noise was chosen from the residuals. For plain least squares, ask for constant noise."
            )
        if self.p_value is not None and self.p_value < _UNLIKELY:
            said.append(
                "χ² is too large for chance: the formula misses something, or the errors are too small."
            )
        if failed := int(np.isnan(self.predicted).sum()):
            said.append(f"The equation has no value on {counted(failed, 'row')}.")
        if self.wild.any():
            said.append(
                f"Wild, and so without a say in the fit or in χ²: {self.places(self.rows[self.wild])}."
            )
        return said

    def places(self, rows: Ints) -> str:
        """Return where the first few of some rows of the dataset stand in its file."""
        return "; ".join([*map(self.place, rows[:_MOST_LISTED]), *["…"] * (len(rows) > _MOST_LISTED)])

    def place(self, row: int) -> str:
        data = self.dataset
        if place := data.place(row):
            return place
        names = (*self.model.equations[0].variables[:2], data.target)
        cells = {name: data.frame[name].iat[row] for name in names if name in data.frame}
        return ", ".join(
            f"{name} = {cell if isinstance(cell, str) else number_text(cell, 6)}"
            for name, cell in cells.items()
        )

    def document(self) -> dict[str, Any]:
        """Return the fit of a model's one equation as plain data, with None for whatever is not known."""
        equation, record = self.model.equations[0], fit_record(self.model)
        fitted, profile = equation.parameters, record.profile if record else {}
        units = parameter_units(equation, self.model.units, self.model.units.get(self.model.target))
        parameters = {
            name: entry._asdict()
            | (dict(zip(("below", "above"), profile[name], strict=True)) if name in profile else {})
            | ({"unit": units[name]} if units.get(name) else {})
            for name, entry in (fitted or {}).items()
        }
        return {
            "formula": equation.formula(symbols=True),
            "parameters": parameters,
            "covariance": [
                [c if math.isfinite(c) else None for c in row]
                for row in (fitted.covariance if fitted else ())
            ],
            "chi2": self.chi2,
            "ndf": self.ndf,
            "p_value": self.p_value,
            "noise": self.noise.kind,
        }


def chi2_text(chi2: float) -> str:
    return f"{chi2:.1f}" if chi2 < 1e6 else f"{chi2:.3g}"


@np.errstate(all="ignore")
def goodness(model: Model, dataset: Dataset, rows: Rows = EVERY_ROW) -> Goodness:
    """Compare a model with some rows. A model that does not know its noise gets the one that they suggest."""
    program = model.raw_program()
    if missing := [model.features[i] for i in program.variables if model.features[i] not in dataset.frame]:
        raise InputError(f"{dataset.name} lacks {quoted(missing)}, which the model needs.")
    formula = Formula(program, model.features)
    observed = observe(dataset, model.features, model.labels)[rows].only_for(formula)
    program, X, measured = observed.averaged(formula).program, observed.inputs(), observed.measurements
    for _ in range(_STRAIGHTENINGS if observed.input_errors and measured.errors is not None else 0):
        X, measured = observed.straightened(program, X)
    predicted = program.evaluate(X)
    predicted[~np.isfinite(predicted)] = np.nan
    known = ~np.isnan(predicted)
    noise = model.equations[0].noise if model.has_likelihood else None
    if noise and noise.law == "errors" and measured.errors is None and model.given_errors:
        # Errors that are only typical of such rows are no test of the model.
        measured = Measurements(measured.y, weights=model.given_errors.at(predicted) ** -2)
        noise = replace(noise, law="constant")
    if not known.any():
        noise = noise or Noise("constant")
    elif not (noise and _suits(noise, measured)):
        some = np.random.default_rng(0).permutation(np.flatnonzero(known))[:_ROWS_FOR_NOISE]
        noise = fit_noise(measured[some], predicted[some]).noise
    pulls, wild = measured.pulls(noise, predicted), np.zeros(len(known), dtype=np.bool_)
    record = fit_record(model)
    if noise.wild and record and record.rows == len(known):
        wild[np.argsort(-np.nan_to_num(np.abs(pulls)))[: noise.wild]] = True
    elif noise.wild and known.any():
        wild[known] = measured[known].wild_rows(noise, predicted[known])
    sigma = measured.sigma(replace(noise, scale=1.0) if noise.law == "errors" else noise, predicted)
    places = np.arange(len(dataset.y))[rows]
    return Goodness(model, dataset, places, noise, predicted, sigma, pulls, wild)


def _suits(noise: Noise, measured: Measurements) -> bool:
    return (noise.law == "errors") == (measured.errors is not None) and (
        noise.law != "poisson" or measured.are_counts
    )
