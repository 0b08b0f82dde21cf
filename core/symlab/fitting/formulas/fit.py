"""Fitting a formula's parameters."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.fitting.covariance import covariance, degrees_of_freedom, independent_shifts, polish
from symlab.fitting.estimation import Estimate
from symlab.fitting.formulas import starts
from symlab.fitting.formulas.constraint import MOST_PARAMETERS, Constraint
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.likelihood import check_noise
from symlab.model import Equation, Parameters
from symlab.names import quoted

MOST_NODES = 2000
_DEEPEST_GUESSED = 200
_FEWEST_GROUPS = 3
# Rival valleys are compared on this many rows, and the first wins unless another is shorter by so many nats.
_ROWS_FOR_RIVALS, _CLEARLY_SHORTER = 4096, 0.05


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best fit. `estimate.length` is the nats that state its noise and residuals, without the formula's own."""

    equation: Equation
    estimate: Estimate
    objective: Objective
    # The groups that were left out in turn to judge the errors, if any.
    groups: int | None

    @property
    def at_bounds(self) -> list[str]:
        free, values = self.objective.free, self.objective.values()
        return [name for name in free if values[name] in self.objective.constraints[name][1:]]


@np.errstate(all="ignore")
def fit_parameters(
    formula: Formula,
    observed: Observations,
    noise: str = "auto",
    constraints: Mapping[str, Constraint] | None = None,
    effort: float = 1.0,
    present: Mapping[str, float] | None = None,
    guess: bool = True,
) -> Optimum:
    """Return the formula's best fit under this kind of noise. It has no holes.

    Parameters without a start are guessed, from a number of tries in proportion to `effort`. Their `present` values
    are tried first. Without `guess`, nothing else is tried unless those lead nowhere.
    """
    observed = observed.only_for(formula)
    _check(formula, observed, noise, constraints or {})
    objective = Objective(formula, observed, constraints or {})
    tape, guessed = objective.tape, np.isnan(objective.starts)
    some = observed[starts.some_rows(observed, max(_ROWS_FOR_RIVALS, 16 * len(guessed)))]
    can_guess = formula.program.depth <= _DEEPEST_GUESSED
    hinted = np.clip(
        [(present or {}).get(name, np.nan) for name in objective.free], objective.low, objective.high
    )
    hinted = np.where(guessed, hinted, objective.starts)
    if np.isnan(hinted).any() and not can_guess:
        raise InputError("This formula is nested too deeply to guess its parameters. Give each a start.")
    best = None
    tried: list[Floats] = []
    for known, is_wanted in ((hinted, True), (objective.starts, guess), (hinted * np.nan, False)):
        is_new = not any(np.array_equal(known, other, equal_nan=True) for other in tried)
        if is_new and (is_wanted or best is None or _leads_nowhere(objective, *best)):
            tried.append(known)
            if not np.isnan(known).any():
                best = _shortest(
                    objective, some, noise, starts.from_starts(objective, known, some, noise), best
                )
            elif can_guess:
                best = _shortest(
                    objective, some, noise, starts.from_guesses(objective, known, noise, effort), best
                )
    if best is None:
        raise InputError(_without_value(objective))
    values, fitted = best
    tidy = starts.tidied(objective, values, guessed if guess else np.isnan(hinted))
    if len(some) < len(observed) or (tidy != values).any():
        fitted = _settled(objective, tidy, noise, observed)
        values = tape.parameters
    tape.parameters = values
    if fitted.length == math.inf:
        raise InputError(_without_value(objective))
    return _optimum(objective, fitted)


def _shortest(
    objective: Objective,
    observed: Observations,
    noise: str,
    candidates: Iterable[Floats],
    best: tuple[Floats, Estimate] | None = None,
) -> tuple[Floats, Estimate] | None:
    """Return the values and the estimate with the shortest description, of `best` and of where the candidates lead."""
    tried: list[Floats] = []
    for start in candidates:
        if any(np.allclose(start, other, 1e-4, 0) for other in tried):
            continue
        fitted = _settled(objective, starts.steps_placed(objective, start, observed), noise, observed)
        tried += [start, objective.tape.parameters]
        if fitted.length < (best[1].length - _CLEARLY_SHORTER if best else math.inf):
            best = objective.tape.parameters, fitted
    return best


def _settled(objective: Objective, start: Floats, noise: str, observed: Observations) -> Estimate:
    fitted = objective.settle(start, noise, observed)[0]
    if fitted.length < math.inf and polish(objective.tape, fitted.cost):
        return objective.settle(objective.tape.parameters, noise, observed)[0]
    return fitted


def _leads_nowhere(objective: Objective, values: Floats, fitted: Estimate) -> bool:
    """Whether a descent never ended, or ended where some parameter has no effect, as a peak far from the data has."""
    objective.tape.parameters = values
    effects = np.sqrt(objective.tape.information(fitted.cost).diagonal()) * np.where(
        values, np.abs(values), 1
    )
    return not fitted.converged or not (effects > 1e-9 * effects.max(initial=0)).all()


def _optimum(objective: Objective, fitted: Estimate) -> Optimum:
    formula, observed, values = objective.formula, objective.observed, objective.values()
    program, positions = formula.write_out(values, objective.levels)
    names, groups = tuple(positions), 0 if observed.groups is None else len(np.unique(observed.groups))
    spread, free = np.zeros((len(names), len(names))), [names.index(name) for name in objective.free]
    spread[np.ix_(free, free)] = covariance(objective.tape, fitted, observed.groups)
    parameters = Parameters(
        names,
        tuple(values[name] for name in names),
        tuple(positions.values()),
        tuple(map(tuple, spread.tolist())),
        degrees_of_freedom(objective.tape, fitted, observed.groups),
    )
    if parameters.lacks_digits:
        of_free, _ = independent_shifts(objective.tape, fitted, observed.groups)
        shifts = np.linalg.qr(of_free, "r") @ np.eye(len(names))[free]
        parameters = replace(parameters, shifts=tuple(map(tuple, shifts.tolist())))
    labels = {
        formula.columns[i]: tuple(observed.labels[i]) for i in formula.used_columns if i in observed.labels
    }
    equation = Equation(program, formula.columns, None, parameters, fitted.noise, labels, formula.definitions)
    return Optimum(equation, fitted, objective, groups if groups >= _FEWEST_GROUPS else None)


def _check(
    formula: Formula, observed: Observations, noise: str, constraints: Mapping[str, Constraint]
) -> None:
    check_noise(noise, observed.measurements)
    levels = observed.levels(formula)
    members = {name: unknown.name for unknown in formula.unknowns for name in unknown.members(levels)}
    if len(members) > MOST_PARAMETERS or formula.program.nodes > MOST_NODES:
        raise InputError(
            f"This formula has {len(members):,} parameters and {formula.program.nodes:,} nodes. A fit takes at "
            f"most {MOST_PARAMETERS} parameters and {MOST_NODES:,} nodes."
        )
    for name, (start, low, high) in constraints.items():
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
    if len(observed) < (free := sum(low < high for _, low, high in limits)):
        raise InputError(
            f"{len(observed)} rows are too few to fit {free} parameters. Fix some, or drop them."
        )
    if observed.input_errors and observed.measurements.errors is None:
        raise InputError(
            "Errors on a feature can be weighed only against errors on the target. Give those too."
        )


def _without_value(objective: Objective) -> str:
    observed, formula = objective.observed, objective.formula
    failed = np.flatnonzero(~np.isfinite(objective.tape.program.evaluate(observed.inputs())))
    if not len(failed):
        return "The formula's values are too far from the target to fit. Give its parameters starts."
    row = ", ".join(f"{formula.columns[i]} = {observed.X[failed[0], i]:g}" for i in formula.used_columns)
    return (
        f"With every value of its parameters that was tried, the formula has no value on some row, as where {row}. "
        "Cut such rows, or give the parameters starts."
    )
