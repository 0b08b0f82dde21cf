"""Interval arithmetic: bounds on a program's values and slopes over many boxes at once.

A bound is NaN where the program may have no value in the box. Bounds are not rounded outwards.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.expression.operators import COMPARISONS, Operator
from symlab.expression.parser import parse
from symlab.expression.program import Program

_TURNING = {"sinc": 0.44, "j0": 0.59, "j1": 0.5, "landau_density": 0.15, "wofz_real": 1.13, "wofz_imag": 1.13}
_LEAST_GAMMA = 1.4616321449683623


class Bounds(NamedTuple):
    low: Floats
    high: Floats

    def spoiled(self, where: Mask) -> "Bounds":
        return Bounds(np.where(where, np.nan, self.low), np.where(where, np.nan, self.high))

    def holds(self, value: Floats | float) -> Mask:
        return (self.low <= value) & (value <= self.high)

    def holds_one_of(self, first: float, period: float) -> Mask:
        return np.ceil((self.low - first) / period) <= np.floor((self.high - first) / period)


@np.errstate(all="ignore")
def value_bounds(program: Program, low: Floats, high: Floats) -> Bounds:
    """Return bounds on the program in each box, whose corners are a row of `low` and of `high`."""
    return program.fold(lambda i: Bounds(low[:, i], high[:, i]), _exactly, _apply)


@np.errstate(all="ignore")
def slope_bounds(program: Program, column: int, low: Floats, high: Floats) -> Bounds:
    """Return bounds on the program's derivative by a column in each box. A jump has an infinite slope."""

    def chain(operator: Operator, *arguments: tuple[Bounds, Bounds | None]) -> tuple[Bounds, Bounds | None]:
        values = [value for value, _ in arguments]
        value, total = _apply(operator, *values), None
        for formula, (_, inner) in zip(operator.slopes, arguments, strict=True):
            if inner is not None:
                outer = _slope(formula).fold([values[0], values[-1], value].__getitem__, _exactly, _apply)
                if operator.name in ("step", "sign", "equal", "atan2", *COMPARISONS):
                    outer = outer.spoiled(value.high - value.low > (operator.name == "atan2") * math.pi)
                part = _corners(np.multiply, outer, inner)
                total = part if total is None else _corners(np.add, total, part)
        return value, total

    slope = program.fold(
        lambda i: (Bounds(low[:, i], high[:, i]), _exactly(1.0) if i == column else None),
        lambda number: (_exactly(number), None),
        chain,
    )[1]
    return _exactly(0.0) if slope is None else slope


@cache
def _slope(formula: str) -> Program:
    return parse(formula, ("a", "b", "v"))


def _exactly(number: float) -> Bounds:
    return Bounds(np.array(number), np.array(number))


def _corners(function: np.ufunc, a: Bounds, b: Bounds) -> Bounds:
    values = np.array([function(x, y) for x in a for y in b])
    return Bounds(values.min(axis=0), values.max(axis=0))


def _apply(operator: Operator, a: Bounds, b: Bounds | None = None) -> Bounds:
    """Most operators are monotonic in each argument, so their extremes lie at the ends. The rest turn or break."""
    function, name = operator.numpy, operator.name
    if b is None:
        first, last = function(a.low), function(a.high)
        ends = Bounds(np.minimum(first, last), np.maximum(first, last))
    else:
        ends = _corners(function, a, b)  # type: ignore[arg-type]
    if name in ("abs", "square", "cosh", "psqrt"):
        return Bounds(np.where(a.holds(0), function(np.array(0.0)), ends.low), ends.high)
    if name in ("sin", "cos"):
        crest = math.pi / 2 * (name == "sin")
        return Bounds(
            np.where(a.holds_one_of(crest + math.pi, math.tau), -1.0, ends.low),
            np.where(a.holds_one_of(crest, math.tau), 1.0, ends.high),
        )
    if name in _TURNING:
        # Without a rule for where these turn, their steepest slope limits how far they stray between the ends.
        stray = _TURNING[name] * (a.high - a.low + (0 if b is None else b.high - b.low)) / 2
        return Bounds(ends.low - stray, ends.high + stray)
    if name in ("gamma", "lgamma"):
        least = function(np.array(_LEAST_GAMMA))
        return Bounds(np.where(a.holds(_LEAST_GAMMA), least, ends.low), ends.high).spoiled(a.low <= 0)
    if name == "tan":
        return ends.spoiled(a.holds_one_of(math.pi / 2, math.pi))
    if b is None:
        return ends.spoiled(a.holds(0)) if operator.protects else ends
    if name in ("div", "pdiv", "sdiv"):
        return ends.spoiled(b.holds(0))
    if name == "pow":
        ends = Bounds(np.where(a.holds(0) & (b.high > 0), np.minimum(ends.low, 0), ends.low), ends.high)
        return ends.spoiled((a.holds(0) & (b.low < 0)) | ((a.low < 0) & (b.low < b.high)))
    if name == "atan2":
        on_the_cut = a.holds(0) & (b.low <= 0)
        return Bounds(np.where(on_the_cut, -math.pi, ends.low), np.where(on_the_cut, math.pi, ends.high))
    if name in ("equal", "eq", "ne"):
        overlap = (a.low <= b.high) & (b.low <= a.high)
        return Bounds(ends.low * ~(overlap & (name == "ne")), np.maximum(ends.high, overlap & (name != "ne")))
    return ends
