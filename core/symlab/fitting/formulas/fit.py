"""Fitting a formula's parameters: the noise from the table, then the lowest valley, then errors that cover."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.expression.integrals import with_points
from symlab.fitting.covariance import covariance_from
from symlab.fitting.estimation import Estimate
from symlab.fitting.formulas.constraint import MOST_PARAMETERS, Constraint
from symlab.fitting.formulas.curve_fit import CurveFit
from symlab.fitting.formulas.equivalents import plainest_equivalent
from symlab.fitting.formulas.errors import Errors, covering_errors, plain_errors, with_bias
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.review import Reviewer
from symlab.fitting.formulas.valleys import Valleys
from symlab.likelihoods import Likelihood
from symlab.likelihoods.choice import first_guess, survey_noise
from symlab.likelihoods.constant import ConstantNoise
from symlab.likelihoods.diagnosis import Diagnosis
from symlab.likelihoods.kinds import AUTO, ROBUST, kinds_for
from symlab.model import Equation, Parameter, Parameters
from symlab.names import quoted

MOST_NODES = 2000


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best fit. `estimate` is on the rows that count, which are all but those that were `set_aside`."""

    equation: Equation
    estimate: Estimate
    objective: Objective
    set_aside: Mask
    diagnosis: Diagnosis

    @property
    def groups(self) -> int | None:
        """How many groups were left out in turn to judge the errors, if any were."""
        fitted = self.equation.parameters
        return (fitted.freedom or 0) + 1 if fitted and "groups" in fitted.adjustments else None

    @property
    def at_bounds(self) -> list[str]:
        values, limits = self.equation.values, self.objective.constraints
        return [name for name in self.objective.free if values[name] in limits[name][1:3]]

    def least_deviance(self, objective: Objective, start: Floats) -> float:
        """Fit this or a like objective from `start` under the same noise, and return χ² but for a constant."""
        noise = self.estimate.noise
        fitted = objective.settle(start, noise, objective.observed[~self.set_aside], resize=False)
        return noise.deviance(fitted.measured, fitted.predicted) + objective.tape.penalty()


@np.errstate(all="ignore")
def fit_parameters(
    formula: Formula,
    observed: Observations,
    noise: str = AUTO,
    constraints: Mapping[str, Constraint] | None = None,
    effort: float = 1.0,
    present: Mapping[str, float] | None = None,
    guess: bool = True,
    sets_aside: bool = False,
    given: Likelihood | None = None,
) -> Optimum:
    """Return the best fit of a formula that has no holes.

    Args:
        noise: What `--noise` takes.
        effort: Parameters without a start are guessed, from a number of tries in proportion to this.
        present: Values that are tried first. Without `guess`, nothing else is tried unless those lead nowhere.
        sets_aside: Whether outliers have no say in the fit, as after a search. Otherwise they are only named.
        given: The noise to fit under, if it has been found already.
    """
    observed = observed.only_for(formula)
    check_fit(formula, observed, noise, constraints or {})
    objective, measured = Objective(formula, observed, constraints or {}), observed.measurements
    survey = first_guess(measured, noise)
    if given is not None:
        survey = replace(survey, noise=given, tails=given.tails, is_settled=True, is_given=True)
    elif not survey.is_given:
        survey = survey_noise(measured, noise)
    valleys = Valleys(objective, survey.noise)
    valleys.explore(present or {}, guess, effort)
    if valleys.best is None:
        raise InputError(without_value(objective))
    fitted = objective.settle(valleys.best[0], survey.noise, observed)
    if fitted.nll == math.inf:
        raise InputError(without_value(objective))
    sets_aside = noise == ROBUST or (sets_aside and noise == AUTO)
    outliers = np.zeros(len(observed), dtype=np.bool_)
    first = CurveFit(objective, kinds_for(noise, measured), objective.tape.parameters, fitted, outliers)
    is_present = np.array([name in (present or {}) for name in objective.free], dtype=np.bool_)
    conclusion = _Conclusion(valleys, np.isnan(objective.starts) & (guess | ~is_present))
    return conclusion.optimum(Reviewer(valleys, survey, noise, sets_aside).review(first), noise, sets_aside)


class _Conclusion:
    """Turns a reviewed fit into an equation, with the results that a reader should see beside its own."""

    def __init__(self, valleys: Valleys, guessed: Mask) -> None:
        self._valleys, self._objective, self._guessed = valleys, valleys.objective, guessed

    def optimum(self, reviewed: CurveFit, name: str, sets_aside: bool) -> Optimum:
        reviewed, beside, is_open = self._in_plainest_form(reviewed), {}, name in (AUTO, ROBUST)
        plain = plain_errors(reviewed)
        final, errors = reviewed, covering_errors(reviewed, plain) if is_open else plain
        if reviewed.outliers.any() and not sets_aside:
            beside["without_outliers"] = named_results(self._objective, reviewed.values, errors)
            final = self._of_every_row(reviewed, replace(reviewed.noise, for_new_rows=()))
            plain = plain_errors(final)
            errors = with_bias(errors, final.values - reviewed.values) if is_open else plain
        noise = (reviewed if is_open else final).noise
        noise = replace(noise, wild=int(final.outliers.sum()), is_robust=name == ROBUST)
        least_squares = kinds_for(ConstantNoise.law, final.measured)[0]()
        is_least_squares = type(noise) is type(least_squares) and not (noise.wild or noise.tails)
        if is_open and not is_least_squares:
            other = self._of_every_row(reviewed, least_squares)
            beside["least_squares"] = named_results(self._objective, other.values, plain_errors(other))
        elif is_open and least_squares.is_known and not noise.is_known:
            plain = plain._replace(shifts=plain.shifts / final.noise.scale)
        if not np.array_equal(errors.sizes, plain.sizes):
            beside["plain"] = named_results(self._objective, final.values, plain)
        equation = replace(equation_of(self._objective, final.values, errors, beside), noise=noise)
        return Optimum(equation, final.estimate, self._objective, final.outliers, reviewed.diagnosis)

    def _in_plainest_form(self, fit: CurveFit) -> CurveFit:
        values = plainest_equivalent(self._objective, fit.values, self._guessed)
        return fit if np.array_equal(values, fit.values) else fit.refitted(start=values, resize=False)

    def _of_every_row(self, fit: CurveFit, noise: Likelihood) -> CurveFit:
        start = self._valleys.lowest_under(noise, fit.values)
        return self._in_plainest_form(fit.refitted(noise, np.zeros_like(fit.outliers), start))


def named_results(objective: Objective, values: Floats, errors: Errors) -> dict[str, Parameter]:
    rows = zip(objective.free, values.tolist(), errors.sizes.tolist(), errors.loose, strict=True)
    return {name: Parameter(value, None if is_loose else size) for name, value, size, is_loose in rows}


def equation_of(
    objective: Objective, free_values: Floats, errors: Errors, beside: dict[str, dict[str, Parameter]]
) -> Equation:
    """Return the objective's formula with these values of its free parameters."""
    objective.tape.parameters = free_values
    formula, observed, values = objective.formula, objective.observed, objective.values()
    program, positions = formula.write_out(values, objective.levels)
    names = tuple(positions)
    free, spread = [names.index(name) for name in objective.free], np.zeros((len(names), len(names)))
    spread[np.ix_(free, free)] = covariance_from(errors.shifts, errors.loose)
    parameters = Parameters(
        names,
        tuple(values[name] for name in names),
        tuple(positions.values()),
        tuple(map(tuple, spread.tolist())),
        errors.freedom,
        adjustments=errors.adjustments,
        beside=beside,
    )
    if parameters.lacks_digits:
        shifts = np.linalg.qr(errors.shifts, "r") @ np.eye(len(names))[free]
        parameters = replace(parameters, shifts=tuple(map(tuple, shifts.tolist())))
    labels = {
        formula.columns[i]: tuple(observed.labels[i]) for i in formula.used_columns if i in observed.labels
    }
    return Equation(program, formula.columns, None, parameters, None, labels, formula.definitions)


def check_fit(
    formula: Formula, observed: Observations, noise: str, constraints: Mapping[str, Constraint]
) -> None:
    kinds_for(noise, observed.measurements)
    levels, nodes = observed.levels(formula), with_points(formula.program, None).nodes
    members = {name: unknown.name for unknown in formula.unknowns for name in unknown.members(levels)}
    if len(members) > MOST_PARAMETERS or nodes > MOST_NODES:
        raise InputError(
            f"This formula has {len(members):,} parameters and {nodes:,} nodes. A fit takes at "
            f"most {MOST_PARAMETERS} parameters and {MOST_NODES:,} nodes."
        )
    for name, (start, low, high, _) in constraints.items():
        if name not in members and name not in members.values():
            has = f"Its parameters are {quoted(members)}." if members else "It has none."
            raise InputError(f'The formula has no parameter "{name}". {has}')
        if not (low <= high and low < math.inf and high > -math.inf):
            raise InputError(f"The bounds of {name}, from {low:g} to {high:g}, leave it no value.")
        if start is not None and not (low <= start <= high and math.isfinite(start)):
            raise InputError(f"{name} cannot start at {start:g}, since its bounds are {low:g} and {high:g}.")
    limits = [
        constraints.get(name, constraints.get(unknown, Constraint())) for name, unknown in members.items()
    ]
    if len(observed) < (free := sum(each.low < each.high and not each.prior for each in limits)):
        raise InputError(
            f"{len(observed)} rows are too few to fit {free} parameters. Fix some, or drop them."
        )
    if observed.input_errors and observed.measurements.errors is None:
        raise InputError(
            "Errors on a feature can be weighed only against errors on the target. Give those too."
        )
    if observed.input_errors and observed.measurements.covariance is not None:
        raise InputError(
            "Errors on a feature cannot be combined with a covariance matrix. Drop one of the two."
        )


def without_value(objective: Objective) -> str:
    observed, formula = objective.observed, objective.formula
    failed = np.flatnonzero(~np.isfinite(objective.tape.program.evaluate(observed.inputs())))
    if not len(failed):
        return "The formula's values are too far from the target to fit. Give its parameters starts."
    row = ", ".join(f"{formula.columns[i]} = {observed.X[failed[0], i]:g}" for i in formula.used_columns)
    return (
        f"With every value of its parameters that was tried, the formula has no value on some row, as where {row}. "
        "Cut such rows, or give the parameters starts."
    )
