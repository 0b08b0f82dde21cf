"""Tidy constants for a law that the data follow all but exactly."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.tape import OUTER, Tape
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.forms import Sum


def tidy(form: Sum, table: Floats, grammar: Grammar) -> Sum:
    """Return the form with each constant as simple a number as the rows allow, and the others refitted."""
    tape = Tape(form).hold_ones()
    allowed = 2 * tape.fit(table, 30) + 1e-27 * float(np.square(table[-2] * table[-1]).sum())
    for index in sorted(np.flatnonzero(tape.free), key=lambda index: tape.roles[index] == OUTER):
        tape.free[index], before = False, tape.constants.copy()
        for number in _simple_numbers(float(before[index])):
            tape.constants[index] = number
            if tape.fit(table, 8, allowed) <= allowed:
                break
            tape.constants[:] = before
    return simplify(tape.form, grammar)


def _simple_numbers(value: float) -> Iterator[float]:
    """Yield numbers that `value` might stand for, the simplest first."""
    yield from (0.0, math.copysign(1.0, value))
    yield from (float(f"{value:.{digits}g}") for digits in (1, 2, 3))
    for unit in (1.0, math.pi, 1 / math.pi):
        if 1e-2 < abs(value) < 1e3:
            fraction = Fraction(value / unit).limit_denominator(32)
            number = unit * fraction.numerator / fraction.denominator
            if abs(number / value - 1) < 1e-4:
                yield number
    yield from (float(f"{value:.{digits}g}") for digits in range(4, 16))
