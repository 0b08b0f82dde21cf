"""Saving an equation that breaks a rule only through the values of its parameters."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.constraints.rules import RuleSet
from symlab.engine.refined.noise import NoiseOfRows
from symlab.engine.refined.writing import with_named_constants
from symlab.expression.program import Program
from symlab.expression.terms import scaled, sum_of
from symlab.fitting.cost import Cost
from symlab.fitting.formulas.found import fit_found, with_errors
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.tape import ProgramTape
from symlab.model import Equation, Parameters

_ROUNDS, _TOLERANCE = 60, 1e-6
# A bound moves by this many standard errors at first, and then by twice as many each time.
_FIRST_STEP, _MOST_STEPS, _BISECTIONS = 0.25, 14, 7
_MOST_PARAMETERS = 16
# A new term starts at this share of the target's spread.
_SLIGHT = 1e-3


def _laid_out(equation: Equation, observed: Observations, noise: NoiseOfRows) -> tuple[ProgramTape, Cost]:
    """Return the tape of an equation's free parameters, and the cost of the rows."""
    named, scaling = equation.parameters, equation.scaling
    tape = ProgramTape(equation.program, [named.positions[k] for k in _free(named)] if named else [])
    X = scaling.apply(observed.X) if scaling else observed.X
    return tape, noise.cost(X, observed.measurements, equation.predict(observed.X))


def _free(parameters: Parameters) -> list[int]:
    return [k for k, name in enumerate(parameters.names) if parameters[name].error != 0]


def with_terms_in(
    columns: Sequence[int], equation: Equation, observed: Observations, noise: NoiseOfRows
) -> Equation:
    """Return the equation, refitted with a linear term in each of these columns."""
    sizes = _SLIGHT * observed.measurements.y.std() / np.abs(observed.X[:, columns]).max(axis=0)
    program = sum_of([equation.raw_program(), *map(scaled, sizes.tolist(), map(Program.variable, columns))])
    longer = with_named_constants(replace(equation, program=program, scaling=None))
    return fit_found(longer, observed, noise.kind)


def repaired(
    equation: Equation, rules: RuleSet, observed: Observations, noise: NoiseOfRows
) -> Equation | None:
    """Return the best fit that obeys the rules with one parameter pushed past a bound, and the others refitted.

    The parameters of all groups, such as `A[run]`, are pushed together.
    """
    tape, cost = _laid_out(equation, observed, noise)
    fitted, best = equation.parameters, tape.parameters
    if not fitted:
        return None
    free = _free(fitted)
    stems = np.array([fitted.names[k].partition("[")[0] for k in free])
    positions, errors = [fitted.positions[k] for k in free], np.fmax(fitted.errors[free], 1e-3 * np.abs(best))

    def with_values(values: Floats) -> Equation:
        tape.parameters = values
        named = Parameters.unfitted(tape.program, dict(zip(fitted.names, fitted.positions, strict=True)))
        moved = replace(fitted, numbers=named.numbers, beside={})
        return replace(equation, program=tape.program, parameters=moved, unrounded=None)

    offers: list[tuple[float, Floats]] = []
    for stem in list(dict.fromkeys(stems.tolist()))[:_MOST_PARAMETERS]:
        for side in (1.0, -1.0):
            own = stems == stem
            walk = _Walk(equation, positions, cost, own, side)
            offers += walk.obeying(
                best, float(np.median(errors[own])), lambda v: rules.admits(with_values(v))
            )
    for _, values in sorted(offers, key=lambda offer: offer[0]):
        if rules.broken(mended := with_values(values)) is None:
            return with_errors(mended, observed, noise.asked)
    return None


class _Walk:
    """Fits in which the parameters that are `own` must lie on one `side` of a bound."""

    def __init__(
        self,
        equation: Equation,
        positions: list[tuple[int, ...]],
        cost: Cost,
        own: np.ndarray,
        side: float,
    ) -> None:
        self._program, self._positions, self._cost = equation.program, positions, cost
        self._own, self._side = own, side

    def obeying(
        self, best: Floats, error: float, obeys: Callable[[Floats], bool]
    ) -> Iterator[tuple[float, Floats]]:
        """Yield the misfit and the values of fits that obey, as the bound closes in on those that do not."""
        inside, start = float((self._side * best[self._own]).min()), best
        for step in range(_MOST_STEPS):
            outside = inside + _FIRST_STEP * 2**step * error
            misfit, values = self._fit(outside, start)
            if misfit == math.inf:
                return
            if obeys(values):
                break
            inside, start = outside, values
        else:
            return
        yield misfit, values
        for _ in range(_BISECTIONS):
            middle = _roundest(inside, outside)
            misfit, tried = self._fit(middle, values)
            if misfit < math.inf and obeys(tried):
                outside, values = middle, tried
                yield misfit, values
            else:
                inside = middle

    def _fit(self, bound: float, start: Floats) -> tuple[float, Floats]:
        limits = (bound, math.inf) if self._side > 0 else (-math.inf, -bound)
        bounds = [limits if own else (-math.inf, math.inf) for own in self._own]
        tape = ProgramTape(self._program, self._positions, bounds)
        tape.parameters = np.clip(start, *np.transpose(bounds))
        return tape.descend(self._cost, _ROUNDS, _TOLERANCE).misfit, tape.parameters


def _roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits in the middle half of a range, since domains end at round numbers."""
    middle = (low + high) / 2
    shorter = (0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 17)))
    return next((number for number in shorter if abs(number - middle) <= (high - low) / 4), middle)
