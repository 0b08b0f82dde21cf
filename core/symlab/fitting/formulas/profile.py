"""Errors from the profile of the likelihood, as Minuit's MINOS finds them (James and Roos, CPC 10, 1975)."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from symlab.arrays import Floats
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.fit import Optimum
from symlab.fitting.formulas.objective import Objective
from symlab.model import Noise

# A parameter is followed outward in steps that double, to this many times its standard error.
_FURTHEST = 2.0**12


@np.errstate(all="ignore")
def profile_errors(optimum: Optimum) -> dict[str, tuple[float | None, float | None]]:
    """Return how far down and up each free parameter moves before χ² rises by 1, with the others refitted.

    A bound that comes first ends the way. None means that χ² never rises so far.
    """
    objective, fitted = optimum.objective, optimum.equation.parameters
    assert fitted is not None
    best = np.array([fitted[name].value for name in objective.free])
    least = _chi2(optimum, objective, best)
    found = {}
    for place, name in enumerate(objective.free):
        (value, error), (_, low, high) = fitted[name], objective.constraints[name]
        step = error or 0.1 * abs(value) or 1.0
        found[name] = (
            _reach(_rise(optimum, best, least, place, -1), step, value - low),
            _reach(_rise(optimum, best, least, place, 1), step, high - value),
        )
    return found


def _chi2(optimum: Optimum, objective: Objective, start: Floats) -> float:
    """Fit from `start` under the optimum's own noise, and return χ² but for a constant."""
    fitted, observed = optimum.estimate, objective.observed[~optimum.estimate.wild]
    noise, rows = fitted.noise, len(observed)
    if noise.law == "poisson" or observed.input_errors:
        again, measured = objective.settle(
            start, "poisson" if noise.law == "poisson" else "constant", observed
        )
        return float((measured.pulls(Noise(noise.law), again.predicted) ** 2).sum())
    objective.tape.parameters = start
    misfit = objective.tape.descend(fitted.cost, objective.rounds(rows), 1e-10, linear_first=False).misfit
    if noise.tails:
        return rows * float(np.log(misfit))
    # The cost's σ are the given errors, or else those that make χ² equal to its degrees of freedom.
    return misfit


def _rise(optimum: Optimum, best: Floats, least: float, place: int, sign: int) -> Callable[[float], float]:
    """Return the function from a parameter's distance to the square root of the rise in χ², less 1."""
    objective, others = optimum.objective, {0.0: np.delete(best, place)}

    @cache
    def rise(distance: float) -> float:
        held = {objective.free[place]: Constraint.fixed(best[place] + sign * distance)}
        rest = Objective(objective.formula, objective.observed, objective.constraints | held)
        chi2 = _chi2(optimum, rest, others[min(others, key=lambda near: abs(near - distance))])
        if not math.isfinite(chi2):
            return _FURTHEST
        others[distance] = rest.tape.parameters
        return math.sqrt(max(chi2 - least, 0.0)) - 1

    return rise


def _reach(rise: Callable[[float], float], step: float, room: float) -> float | None:
    from scipy.optimize import brentq

    near, far = 0.0, min(step / 2, room)
    while rise(far) < 0:
        if far == room or far > _FURTHEST * step:
            return room if far == room else None
        near, far = far, min(2 * far, room)
    return float(brentq(rise, near, far, rtol=1e-4, xtol=1e-9 * far)) if rise(near) < 0 else near
