"""A tape's values, and their exact derivatives by reverse-mode differentiation, compiled.

A tape has a row (operation, a, b, constant) for each step, where a and b are earlier steps or NONE. An operation
is an opcode of `kernels` or one of those below. Each step is used once, so a single pass backwards gives every
derivative. Rows come in blocks, which stay in the processor's cache.
"""

import math

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.derivatives import INSTRUCTIONS, MOST_INSTRUCTIONS, NUMBER, NUMBERS, RESULT
from symlab.fitting.kernels import OPCODES, apply

BLOCK = 64
NONE = -1
# Column a; a + constant·b, where a missing a is 0 and a missing b is 1; a·b; a to the power of constant.
INPUT, ADD_SCALED, TIMES, POWER = -1, -2, -3, -4
# In place of a constant, this marks a kernel's step that is the same on every row, and so is computed for one.
UNIFORM = -2

# The work area has a row for each step's values, one for each step's adjoints, and then these.
_ZEROS, _ONES, _SPARE = -1, -2, -3
_EXTRA_ROWS = 2 + MOST_INSTRUCTIONS
_LOG, _EXP = OPCODES["log"], OPCODES["exp"]
_HIGHEST_REPEATED_PRODUCT = 64


@compiled
def work_area(steps: int) -> Floats:
    work = np.empty((2 * steps + _EXTRA_ROWS, BLOCK))
    for i in range(BLOCK):
        work[_ZEROS, i], work[_ONES, i] = 0.0, 1.0
    return work


@helper(_nrt=False)
def _raise(base: Floats, exponent: float, out: Floats, spare: Floats) -> None:
    if 2 * exponent != math.floor(2 * exponent) or abs(exponent) > _HIGHEST_REPEATED_PRODUCT:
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
def _spread(values: Floats) -> None:
    for i in range(1, BLOCK):
        values[i] = values[0]


@compiled(_nrt=False)
def forward(tape: Ints, constants: Floats, columns: Floats, start: int, work: Floats) -> None:
    """Fill row k of `work` with the values of step k, for the block of rows from `start`."""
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
        elif tape[step, 3] == UNIFORM:
            apply(operation, left, right, out[:1])
            _spread(out)
        else:
            apply(operation, left, right, out)


@helper(_nrt=False)
def _operand(number: int, a: int, b: int, step: int) -> int:
    return a if number == 0 else b if number == 1 else step if number == 2 else _SPARE - (number - 3)


@helper(_nrt=False)
def _slope(opcode: int, argument: int, a: int, b: int, step: int, work: Floats, rows: int) -> int:
    """Return the row of `work` that holds an operator's derivative by one of its arguments, on so many rows."""
    for place in range(MOST_INSTRUCTIONS):
        instruction, out = INSTRUCTIONS[opcode, argument, place], work[_SPARE - place]
        x, y = _operand(instruction[1], a, b, step), _operand(instruction[2], a, b, step)
        if instruction[0] == RESULT:
            break
        if instruction[0] == NUMBER:
            for i in range(BLOCK):
                out[i] = NUMBERS[opcode, argument, place]
        else:
            apply(instruction[0], work[x], work[y], out[:rows])
    if rows < BLOCK:
        _spread(work[x])
    return x


@helper(_nrt=False)
def _times(a: Floats, b: Floats, by: float, out: Floats) -> None:
    for i in range(BLOCK):
        out[i] = a[i] * b[i] * by


@helper(_nrt=False)
def _accumulate(a: Floats, b: Floats, out: Floats) -> None:
    """Add a·b. A derivative that is not finite, as for a root at 0, counts as 0."""
    for i in range(BLOCK):
        product = a[i] * b[i]
        out[i] += product if abs(product) < math.inf else 0.0


@compiled(_nrt=False)
def backward(tape: Ints, constants: Floats, places: Ints, work: Floats, slopes: Floats) -> None:
    """After `forward`, add each constant's derivative to row `places[constant]` of `slopes`, unless that is NONE.

    The derivatives are multiplied by the last step's adjoint, which the caller has put in row `2·steps - 1`.
    """
    steps, ones, spare = len(tape), work[_ONES], work[_SPARE]
    for step in range(steps - 1, -1, -1):
        operation, a, b, index = tape[step, 0], tape[step, 1], tape[step, 2], tape[step, 3]
        adjoint, value, place = work[steps + step], work[step], places[index]
        if operation == ADD_SCALED and place != NONE:
            _accumulate(adjoint, ones if b == NONE else work[b], slopes[place])
        elif operation == POWER and place != NONE:
            apply(_LOG, work[a], ones, spare)
            _times(spare, value, 1.0, spare)
            _accumulate(adjoint, spare, slopes[place])
        for argument in range(0 if operation == INPUT else 2):
            child = b if argument else a
            if child == NONE or tape[child, 0] == INPUT:
                continue
            passed = work[steps + child]
            if operation == ADD_SCALED:
                _times(adjoint, ones, constants[index] if argument else 1.0, passed)
            elif operation == TIMES:
                _times(adjoint, work[a if argument else b], 1.0, passed)
            elif operation == POWER:
                base, exponent = work[a], constants[index]
                for i in range(BLOCK):
                    passed[i] = adjoint[i] * exponent * value[i] / base[i]
            else:
                slope = _slope(operation, argument, a, b, step, work, 1 if index == UNIFORM else BLOCK)
                _times(adjoint, work[slope], 1.0, passed)


@compiled
def evaluate(tape: Ints, constants: Floats, columns: Floats, steps: Ints) -> Floats:
    """Return the values of some steps on every row, a row for each step."""
    work, values = work_area(len(tape)), np.empty((len(steps), columns.shape[1]))
    for start in range(0, columns.shape[1], BLOCK):
        forward(tape, constants, columns, start, work)
        for k in range(len(steps)):
            for i in range(BLOCK):
                values[k, start + i] = work[steps[k], i]
    return values
