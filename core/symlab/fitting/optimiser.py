"""The one optimiser: Levenberg-Marquardt on a tape, compiled. See `cost.Cost` for what it minimises.

It scales its steps as Moré does (Lecture Notes in Mathematics 630, 1978), and meets Student's tails by
iteratively reweighted least squares (Lange, Little and Taylor, JASA 84, 1989).
"""

import math

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.autodiff import BLOCK, NONE, backward, forward, work_area
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.kernels import OPCODES, apply

_LOG, _EXP = OPCODES["log"], OPCODES["exp"]
# In place of a knee, this says that the tape gives the log-odds of the target.
LOGISTIC = -1.0
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-5, 1e-15, 1e12
# What a step that succeeds divides the damping by, and what the first that fails multiplies it by.
_EASING, _STIFFENING = 12.0, 6.0
_LEAST_VARIANCE = 1e-300


@helper(_nrt=False, fastmath={"reassoc", "contract"})
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper(_nrt=False, fastmath={"reassoc", "contract"})
def _shares(residuals: Floats, width: float) -> tuple[float, float]:
    """Return the sums of q and of q·(1 - q), where q = r²/(width + r²)."""
    total = slope = 0.0
    for i in range(len(residuals)):
        share = residuals[i] ** 2 / (width + residuals[i] ** 2)
        total += share
        slope += share * (1 - share)
    return total, slope


@compiled
def misfit(residuals: Floats, rows: int, tails: float, least: float) -> tuple[float, float]:
    """Return the sum of squares that Gaussian residuals of the same likelihood would have, and ν·s².

    Here s is the likeliest scale of Student's distribution with ν = `tails`, which may be infinite. Residuals
    after the first `rows` are 0. The scale counts as no smaller than what a sum of squares of `least` implies.
    """
    total = dot(residuals, residuals)
    if not total < math.inf:
        return math.inf, math.inf
    if tails == math.inf:
        return total, math.inf
    narrowest = max(least / rows, _LEAST_VARIANCE)
    width = total / rows * tails + narrowest
    for _ in range(60):
        share, slope = _shares(residuals, width)
        # Newton's method on log(share) against log(width).
        step = min(
            max(math.log(share * (tails + 1) / rows + 1e-300) * (share + 1e-300) / (slope + 1e-300), -6.0),
            2.0,
        )
        width = max(width * math.exp(step), narrowest)
        if abs(step) < 1e-4 or width == narrowest:
            break
    ratios, logs = np.empty(len(residuals)), np.empty(len(residuals))
    for i in range(len(residuals)):
        ratios[i] = 1 + residuals[i] ** 2 / width
    apply(_LOG, ratios, ratios, logs)
    for i in range(len(residuals)):
        ratios[i] = 1.0
    gammas = math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2)
    return rows * width / 2 * math.exp((tails + 1) * dot(logs, ratios) / rows + 2 * gammas - 1), width


@helper(_nrt=False)
def _logistic_residuals(
    value: Floats, target: Floats, weight: Floats, adjoint: Floats, spare: Floats, out: Floats
) -> None:
    """Fill `out` with deviance residuals, and `spare[0]` with those of iteratively reweighted least squares.

    A row's variance counts as no less than keeps the second within the first, so one far miss cannot rule a step.
    """
    odds, of_odds, of_successes, of_failures = spare[1], spare[2], spare[3], spare[4]
    for i in range(BLOCK):
        out[i] = -abs(value[i])
    apply(_EXP, out, out, odds)
    for i in range(BLOCK):
        out[i], adjoint[i] = 1 + odds[i], 1 - target[i]
    apply(_LOG, out, out, of_odds)
    apply(_LOG, target, target, of_successes)
    apply(_LOG, adjoint, adjoint, of_failures)
    for i in range(BLOCK):
        y, larger = target[i], 1 / (1 + odds[i])
        half = of_odds[i] + max(value[i], 0.0) - y * value[i] + y * of_successes[i] + (1 - y) * of_failures[i]
        deviance, miss = 2 * abs(half) + 1e-14, y - (larger if value[i] > 0 else 1 - larger)
        root = math.sqrt(max(odds[i] * larger**2, miss**2 / deviance) + _LEAST_VARIANCE)
        out[i] = math.copysign(math.sqrt(deviance), miss) * weight[i]
        spare[0, i], adjoint[i] = miss / root * weight[i], root * weight[i]


@compiled(_nrt=False)
def _block_residuals(
    tape: Ints, constants: Floats, table: Floats, knee: float, start: int, work: Floats, out: Floats
) -> None:
    """Fill `out` with a block's residuals, and leave their derivative by the value as the last adjoint."""
    forward(tape, constants, table, start, work)
    target, weight = table[-2, start : start + BLOCK], table[-1, start : start + BLOCK]
    value, adjoint, spare = work[len(tape) - 1], work[2 * len(tape) - 1], work[2 * len(tape)]
    if knee == math.inf:
        for i in range(BLOCK):
            out[i], adjoint[i] = (target[i] - value[i]) * weight[i], weight[i]
        return
    if knee == LOGISTIC:
        _logistic_residuals(value, target, weight, adjoint, work[2 * len(tape) :], out)
        return
    for i in range(BLOCK):
        size = math.sqrt(value[i] ** 2 + knee**2)
        spare[i], adjoint[i] = (abs(value[i]) + size) / knee, weight[i] / size
    apply(_LOG, spare, spare, out)
    for i in range(BLOCK):
        out[i] = (target[i] - math.copysign(out[i], value[i])) * weight[i]


@compiled(_nrt=False)
def _fill_residuals(
    tape: Ints, constants: Floats, table: Floats, knee: float, work: Floats, out: Floats
) -> None:
    for start in range(0, len(out), BLOCK):
        _block_residuals(tape, constants, table, knee, start, work, out[start : start + BLOCK])


@compiled(_nrt=False)
def _block_slopes(
    tape: Ints,
    constants: Floats,
    places: Ints,
    table: Floats,
    loss: tuple[float, float, float],
    start: int,
    work: Floats,
    slopes: Floats,
) -> None:
    """Fill `slopes` for one block, with the residuals as its last row. `loss` is the knee, ν and ν·s²."""
    knee, tails, width = loss
    residuals, adjoint = slopes[-1], work[2 * len(tape) - 1]
    _block_residuals(tape, constants, table, knee, start, work, residuals)
    for i in range(BLOCK if knee == LOGISTIC else 0):
        residuals[i] = work[2 * len(tape), i]
    for i in range(BLOCK if width < math.inf else 0):
        weight = math.sqrt((1 + 1 / tails) / (1 + residuals[i] ** 2 / width))
        residuals[i] *= weight
        adjoint[i] *= weight
    for row in range(len(slopes) - 1):
        for i in range(BLOCK):
            slopes[row, i] = 0.0
    backward(tape, constants, places, work, slopes)


@compiled
def residuals_of(tape: Ints, constants: Floats, table: Floats, knee: float) -> Floats:
    residuals = np.empty(table.shape[1])
    _fill_residuals(tape, constants, table, knee, work_area(len(tape)), residuals)
    return residuals


@compiled
def linearise(
    tape: Ints, constants: Floats, places: Ints, count: int, table: Floats, loss: tuple[float, float, float]
) -> Floats:
    """Return a row of slopes for each of `count` free constants, and then the residuals, all reweighted."""
    work, slopes = work_area(len(tape)), np.empty((count + 1, BLOCK))
    found = np.empty((count + 1, table.shape[1]))
    for start in range(0, table.shape[1], BLOCK):
        _block_slopes(tape, constants, places, table, loss, start, work, slopes)
        for row in range(count + 1):
            for i in range(BLOCK):
                found[row, start + i] = slopes[row, i]
    return found


@compiled
def normal_equations(
    tape: Ints, constants: Floats, places: Ints, count: int, table: Floats, loss: tuple[float, float, float]
) -> Floats:
    """Return the Gram matrix of the rows of `linearise`, without ever holding them."""
    work, slopes = work_area(len(tape)), np.empty((count + 1, BLOCK))
    gram = np.empty((count + 1, count + 1))
    for i in range(count + 1):
        for j in range(count + 1):
            gram[i, j] = 0.0
    for start in range(0, table.shape[1], BLOCK):
        _block_slopes(tape, constants, places, table, loss, start, work, slopes)
        for i in range(count + 1):
            # A group's own parameter has no slope on most blocks.
            if count < 16 or dot(slopes[i], slopes[i]):
                for j in range(i + 1):
                    gram[j, i] = gram[i, j] = gram[i, j] + dot(slopes[i], slopes[j])
    return gram


@helper(_nrt=False)
def _solve(gram: Floats, moving: Mask, damping: float, scales: Floats, lower: Floats, step: Floats) -> float:
    """Solve the damped normal equations by Cholesky's method, and return the fall that they promise."""
    count = len(step)
    for i in range(count + 1):
        for j in range(min(i + 1, count)):
            rest = gram[i, j] - dot(lower[i, :j], lower[j, :j])
            if i != j:
                lower[i, j] = rest / lower[j, j]
            else:
                # An infinite pivot holds a constant still.
                rest += damping * scales[i]
                lower[i, i] = math.sqrt(rest) if moving[i] and rest > 0 else math.inf
    for i in range(count - 1, -1, -1):
        rest = lower[count, i]
        for j in range(i + 1, count):
            rest -= lower[j, i] * step[j]
        step[i] = rest / lower[i, i]
    return dot(step, gram[count, :count])


@helper(_nrt=False)
def _penalty(constants: Floats, priors: Floats) -> float:
    total = 0.0
    for i in range(len(priors)):
        total += ((priors[i, 1] - constants[int(priors[i, 0])]) / priors[i, 2]) ** 2
    return total


@compiled
def descend(
    tape: Ints,
    constants: Floats,
    places: Ints,
    linear: Mask,
    limits: Floats,
    table: Floats,
    priors: Floats,
    loss: tuple[float, float, float, float],
    rounds: int,
    tolerance: float,
    threshold: float,
) -> tuple[float, bool]:
    """Improve `constants` in place, and return the misfit and whether it has converged.

    `loss` is the knee, ν, `least` and the number of rows. `limits` has each constant's bounds, or no rows.
    `priors` is as for `Cost`. The first round moves only the `linear` places. Descent ends once a round gains
    less than the share `tolerance`, or once its pace will not bring it under `threshold`.
    """
    count, (knee, tails, least, rows) = len(linear), loss
    work, residuals = work_area(len(tape)), np.empty(table.shape[1])
    step, scales, trial = np.empty(count), np.empty(count), np.empty(len(constants))
    lower, moving = np.empty((count + 1, count + 1)), np.empty(count, np.bool_)
    linear_count = 0
    for i in range(count):
        scales[i] = 0.0
        linear_count += linear[i]
    _fill_residuals(tape, constants, table, knee, work, residuals)
    error, width = misfit(residuals, int(rows), tails, least)
    error, damping = error + _penalty(constants, priors), _FIRST_DAMPING
    for done in range(rounds if 0 < error < math.inf and count else 0):
        before, is_partial = error, not done and 0 < linear_count < count
        gram = normal_equations(tape, constants, places, count, table, (knee, tails, width))
        for i in range(len(priors)):
            at = int(priors[i, 0])
            gram[places[at], places[at]] += priors[i, 2] ** -2
            gram[count, places[at]] += (priors[i, 1] - constants[at]) / priors[i, 2] ** 2
        for i in range(count):
            moving[i], scales[i] = linear[i] or not is_partial, max(scales[i] * 0.5, gram[i, i])
        for i in range(len(limits)):
            if places[i] != NONE and constants[i] == limits[i, int(gram[count, places[i]] > 0)]:
                moving[places[i]] = False
        is_linear = not done and linear_count > 0
        stiffening, used = _STIFFENING, _LEAST_DAMPING if is_linear else damping
        while used < _MOST_DAMPING:
            promised = _solve(gram, moving, used, scales, lower, step)
            if not promised > 0.01 * tolerance * gram[count, count]:
                break
            for i in range(len(constants)):
                trial[i] = constants[i] + (step[places[i]] if places[i] != NONE else 0.0)
            for i in range(len(limits)):
                trial[i] = min(max(trial[i], limits[i, 0]), limits[i, 1])
            _fill_residuals(tape, trial, table, knee, work, residuals)
            tried, tried_width = misfit(residuals, int(rows), tails, least)
            tried += _penalty(trial, priors)
            if tried < error:
                error, width = tried, tried_width
                damping = damping if is_linear else max(used / _EASING, _LEAST_DAMPING)
                for i in range(len(constants)):
                    constants[i] = trial[i]
                break
            used, stiffening = max(used * stiffening, 0.1 * is_linear), 3 * stiffening
        pace = error / before
        if error == 0 or (not is_partial and pace > 1 - tolerance):
            return error, True
        if done > 1 and error * pace ** (2.0 * (rounds - done)) > threshold:
            break
    return error, not count or error == 0
