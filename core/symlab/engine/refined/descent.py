"""Compiled least squares on a tape: values, derivatives by each constant, and Levenberg-Marquardt.

A tape has a row (operation, a, b, constant) for each step, where a and b are earlier steps or NONE. An
operation is an opcode of `kernels` or one of those below. Each step is used once, so a single pass
backwards gives every derivative. Rows come in whole blocks, which stay in the processor's cache.
"""

import math

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.kernels import OPCODES, apply

BLOCK = 128
NONE = -1
# Column a; a + constant·b, where a missing a is 0 and a missing b is 1; a·b; a to the power of constant.
INPUT, ADD_SCALED, TIMES, POWER = -1, -2, -3, -4
# The work area has a row for each step's values, one for each step's adjoints, and then these.
_ZEROS, _ONES, _SPARE, _OTHER_SPARE = -1, -2, -3, -4

_LOG, _EXP = OPCODES["log"], OPCODES["exp"]
_NUDGE = 1e-7


@helper(_nrt=False, fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper(_nrt=False)
def _raise(base: Floats, exponent: float, out: Floats, spare: Floats) -> None:
    if 2 * exponent != math.floor(2 * exponent) or abs(exponent) > 12:
        apply(_LOG, base, base, spare)
        for i in range(BLOCK):
            spare[i] *= exponent
        apply(_EXP, spare, spare, out)
        return
    whole = int(abs(exponent))
    if whole == abs(exponent):
        for i in range(BLOCK):
            out[i] = 1.0
    else:
        for i in range(BLOCK):
            out[i] = math.sqrt(base[i])
    for _ in range(whole):
        for i in range(BLOCK):
            out[i] *= base[i]
    if exponent < 0:
        for i in range(BLOCK):
            out[i] = 1.0 / out[i]


@helper(_nrt=False)
def _forward(tape: Ints, constants: Floats, columns: Floats, start: int, work: Floats) -> None:
    for step in range(len(tape)):
        operation, a, b, out = tape[step, 0], tape[step, 1], tape[step, 2], work[step]
        if operation == INPUT:
            column = columns[a, start : start + BLOCK]
            for i in range(BLOCK):
                out[i] = column[i]
            continue
        left, right = work[_ZEROS if a == NONE else a], work[_ONES if b == NONE else b]
        constant = constants[tape[step, 3]]
        if operation == ADD_SCALED:
            for i in range(BLOCK):
                out[i] = left[i] + constant * right[i]
        elif operation == TIMES:
            for i in range(BLOCK):
                out[i] = left[i] * right[i]
        elif operation == POWER:
            _raise(left, constant, out, work[_SPARE])
        else:
            apply(operation, left, right, out)


@helper(_nrt=False)
def _through_operator(opcode: int, a: int, b: int, moved: int, step: int, steps: int, work: Floats) -> None:
    """Pass an adjoint to the argument `moved` by a finite difference, which serves every operator."""
    argument, nudged, result = work[moved], work[_SPARE], work[_OTHER_SPARE]
    floor = 0.01 * math.sqrt(_dot(argument, argument) / BLOCK) or 1.0
    for i in range(BLOCK):
        nudged[i] = argument[i] + _NUDGE * (abs(argument[i]) + (floor if opcode != _LOG else 0.0))
    apply(opcode, nudged if moved == a else work[a], nudged if moved == b else work[b], result)
    value, adjoint, passed = work[step], work[steps + step], work[steps + moved]
    for i in range(BLOCK):
        passed[i] = adjoint[i] * (result[i] - value[i]) / (nudged[i] - argument[i])


@helper(_nrt=False)
def _times(a: Floats, b: Floats, by: float, out: Floats) -> None:
    for i in range(BLOCK):
        out[i] = a[i] * b[i] * by


@helper(_nrt=False)
def _backward(tape: Ints, constants: Floats, places: Ints, work: Floats, slopes: Floats, start: int) -> None:
    """Write each free constant's derivative to row `places[constant]` of `slopes`."""
    steps, ones = len(tape), work[_ONES]
    for step in range(steps - 1, -1, -1):
        operation, a, b, index = tape[step, 0], tape[step, 1], tape[step, 2], tape[step, 3]
        adjoint, value = work[steps + step], work[step]
        slope = slopes[max(places[index], 0), start : start + BLOCK]
        if operation == ADD_SCALED:
            if a != NONE:
                _times(adjoint, ones, 1.0, work[steps + a])
            if b != NONE:
                _times(adjoint, ones, constants[index], work[steps + b])
            if places[index] != NONE:
                _times(adjoint, ones if b == NONE else work[b], 1.0, slope)
        elif operation == TIMES:
            _times(adjoint, work[b], 1.0, work[steps + a])
            _times(adjoint, work[a], 1.0, work[steps + b])
        elif operation == POWER:
            base, passed, logs, exponent = work[a], work[steps + a], work[_SPARE], constants[index]
            for i in range(BLOCK):
                passed[i] = adjoint[i] * exponent * value[i] / base[i] if base[i] != 0 else 0.0
            if places[index] != NONE:
                apply(_LOG, base, base, logs)
                for i in range(BLOCK):
                    slope[i] = adjoint[i] * value[i] * logs[i] if base[i] != 0 else 0.0
        elif operation != INPUT:
            _through_operator(operation, a, b, a, step, steps, work)
            if b != NONE:
                _through_operator(operation, a, b, b, step, steps, work)


@compiled(_nrt=False)
def sweep(
    tape: Ints,
    constants: Floats,
    places: Ints,
    table: Floats,
    work: Floats,
    residuals: Floats,
    slopes: Floats,
) -> float:
    """Fill the weighted residuals, and their slopes if `slopes` has rows. Return the sum of squares.

    `table` has a row for each input, then the target, then the root of each measurement's weight.
    """
    steps = len(tape)
    for i in range(BLOCK):
        work[_ZEROS, i], work[_ONES, i] = 0.0, 1.0
    for start in range(0, len(residuals), BLOCK):
        _forward(tape, constants, table, start, work)
        target, weight = table[-2, start : start + BLOCK], table[-1, start : start + BLOCK]
        value, out = work[steps - 1], residuals[start : start + BLOCK]
        for i in range(BLOCK):
            out[i] = (target[i] - value[i]) * weight[i]
        if len(slopes):
            _times(weight, work[_ONES], 1.0, work[2 * steps - 1])
            _backward(tape, constants, places, work, slopes, start)
    total = _dot(residuals, residuals)
    return total if total < math.inf else math.inf


@helper(_nrt=False)
def _solve(gram: Floats, moving: Mask, damping: float, lower: Floats, step: Floats) -> None:
    """Solve the damped normal equations by Cholesky's method. The last row of `gram` is the gradient."""
    count = len(step)
    for i in range(count + 1):
        for j in range(min(i + 1, count)):
            rest = gram[i, j] - _dot(lower[i, :j], lower[j, :j])
            if i != j:
                lower[i, j] = rest / lower[j, j]
            else:
                # An infinite pivot holds a constant still.
                rest += damping * gram[i, i]
                lower[i, i] = math.sqrt(rest) if moving[i] and rest > 0 else math.inf
    for i in range(count - 1, -1, -1):
        rest = lower[count, i]
        for j in range(i + 1, count):
            rest -= lower[j, i] * step[j]
        step[i] = rest / lower[i, i]


@helper(_nrt=False)
def _fill_gram(slopes: Floats, gram: Floats) -> None:
    for i in range(len(slopes)):
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = _dot(slopes[i], slopes[j])


@compiled
def descend(
    tape: Ints, constants: Floats, places: Ints, linear: Mask, table: Floats, rounds: int, bar: float
) -> float:
    """Improve `constants` in place, and return the sum of squares.

    The first round moves only the `linear` constants. Descent ends early once it has converged, or once
    its pace will not bring it under `bar`.
    """
    count, rows = len(linear), table.shape[1]
    work, slopes = np.empty((2 * len(tape) + 4, BLOCK)), np.empty((count + 1, rows))
    gram, lower = np.empty((count + 1, count + 1)), np.empty((count + 1, count + 1))
    step, trial, every = np.empty(count), np.empty(len(constants)), np.empty(count, np.bool_)
    all_linear = True
    for i in range(count):
        every[i] = True
        all_linear &= linear[i]
    damping, error = 1e-5, math.inf
    for done in range(rounds):
        before = error = sweep(tape, constants, places, table, work, slopes[count], slopes[:count])
        if error == math.inf:
            break
        _fill_gram(slopes, gram)
        for _ in range(6 if done else 1):
            _solve(gram, every if done else linear, damping if done else 1e-14, lower, step)
            for i in range(len(constants)):
                trial[i] = constants[i] + (step[places[i]] if places[i] != NONE else 0.0)
            tried = sweep(tape, trial, places, table, work, slopes[count], slopes[:0])
            if tried < error:
                error, damping = tried, max(damping / 20, 1e-14)
                for i in range(len(constants)):
                    constants[i] = trial[i]
                break
            damping *= 30 if done else 1
        pace = error / before if before else 1.0
        hopeless = done > 1 and error * pace ** (2.0 * (rounds - done)) > bar
        if (done or (all_linear and error > 1e-9)) and (all_linear or pace > 0.999 or hopeless):
            break
    return error
