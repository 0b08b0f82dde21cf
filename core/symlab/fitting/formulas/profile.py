"""Errors from the profile of the likelihood, as Minuit's MINOS finds them (James and Roos, CPC 10, 1975)."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from symlab.arrays import Floats
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.fit import Optimum
from symlab.fitting.formulas.objective import Objective

# A parameter is followed outward to this many times its standard error.
_FURTHEST = 2.0**12
# In standard errors: a value this near to 0 cannot be told from its mirror image, and so small a rise is none.
_NEAR_ZERO, _NO_RISE = 0.3, 0.05


@np.errstate(all="ignore")
def profile_errors(optimum: Optimum) -> dict[str, tuple[float | None, float | None]]:
    """Return how far down and up each free parameter moves before χ² rises by 1, with the others refitted.

    A bound that comes first ends the way. None means that χ² never rises so far.
    """
    objective, fitted = optimum.objective, optimum.equation.parameters
    assert fitted is not None
    best = np.array([fitted[name].value for name in objective.free])
    least = optimum.least_deviance(objective, best)
    found = {}
    for place, name in enumerate(objective.free):
        (value, error), (_, low, high, _) = fitted[name], objective.constraints[name]
        step = error or 0.1 * abs(value) or 1.0
        reaches = []
        for sign, room in ((-1, value - low), (1, high - value)):
            rise = _rise(optimum, best, least, place, sign)
            reach = _reach(rise, step, room)
            passes_zero = sign * value < -_NEAR_ZERO * step and (reach or math.inf) > 2 * abs(value)
            # A width fits as well with either sign. What lies beyond 0 is then only the mirror image of this side.
            is_mirrored = (
                passes_zero and _rise(optimum, best, least, place, sign)(2 * abs(value)) < _NO_RISE - 1
            )
            reaches.append(abs(value) if is_mirrored else reach)
        found[name] = (reaches[0], reaches[1])
    return found


def _rise(optimum: Optimum, best: Floats, least: float, place: int, sign: int) -> Callable[[float], float]:
    """Return the function from a parameter's distance to the square root of the rise in χ², less 1."""
    objective, others = optimum.objective, {0.0: np.delete(best, place)}

    @cache
    def rise(distance: float) -> float:
        held = {objective.free[place]: Constraint.fixed(best[place] + sign * distance)}
        rest = Objective(objective.formula, objective.observed, objective.constraints | held)
        chi2 = optimum.least_deviance(rest, others[min(others, key=lambda near: abs(near - distance))])
        if prior := objective.constraints[objective.free[place]].prior:
            chi2 += ((best[place] + sign * distance - prior[0]) / prior[1]) ** 2
        if not math.isfinite(chi2):
            return _FURTHEST
        others[distance] = rest.tape.parameters
        return math.sqrt(max(chi2 - least, 0.0)) - 1

    return rise


def _reach(rise: Callable[[float], float], step: float, room: float) -> float | None:
    """Return the first distance at which χ² has risen by 1. Long strides could cross a ridge into another valley."""
    from scipy.optimize import brentq

    near, far = 0.0, min(step / 4, room)
    while rise(far) < 0:
        if far == room or far > _FURTHEST * step:
            return room if far == room else None
        near, far = far, min(far + step / 4 if far < 2 * step else 2 * far, room)
    if rise(near) >= 0:
        return near
    found = float(brentq(rise, near, far, rtol=1e-4, xtol=1e-9 * far))
    # χ² is continuous where it has a value. If it jumps, the refit has lost its valley, and no limit is known.
    is_lost = abs(rise(found)) > _NO_RISE and rise(min(1.001 * found, room)) < _FURTHEST
    return None if is_lost else found
