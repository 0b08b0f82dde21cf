"""The box over which rules hold, and whether a program is finite, positive or monotonic in all of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.engine.refined.constraints.enclosure import slope_bounds, value_bounds
from symlab.expression.operators import Operator
from symlab.expression.program import Program

# A glance looks at so many points, and along so many lines of so many points each.
_POINTS, _LINES, _POINTS_A_LINE = 192, 12, 32
# A proof halves the boxes that are in doubt so many times for each column and in all, and follows so many of them.
_HALVINGS_A_COLUMN, _MOST_HALVINGS, _MOST_BOXES = 32, 100, 1024
# A fall by less than this share of the value is rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Box:
    """Each test is a glance at some points, or if `thorough` also a bisection of the whole box."""

    low: Floats
    high: Floats

    @np.errstate(all="ignore")
    def is_finite(self, program: Program, thorough: bool) -> bool:
        """What bisection cannot prove finite has a pole or an edge, as far as anyone can tell."""

        def apply(operator: Operator, *arguments: Floats) -> Floats:
            is_inverse = operator.name == "div" or (operator.name == "pow" and np.max(arguments[1]) < 0)
            below = arguments[operator.name == "div"]
            # A denominator that takes both signs passes through zero somewhere between the points.
            return operator.numpy(*arguments) * (
                np.nan if is_inverse and below.min() < 0 < below.max() else 1
            )

        def margin(low: Floats, high: Floats) -> Floats:
            return 1 / (1 + np.abs(program.evaluate((low + high) / 2)))

        def is_proved(low: Floats, high: Floats) -> Mask:
            least, most = value_bounds(program, low, high)
            return np.isfinite(least + most)

        if not np.isfinite(program.fold(lambda i: self._points[:, i], np.array, apply)).all():
            return False
        return not thorough or self._bisect(program, margin, is_proved) is True

    def is_positive(self, program: Program, thorough: bool) -> bool:
        def margin(low: Floats, high: Floats) -> Floats:
            return program.evaluate(np.vstack([low, high, (low + high) / 2])).reshape(3, -1).min(axis=0)

        def is_proved(low: Floats, high: Floats) -> Mask:
            return value_bounds(program, low, high).low >= 0

        if not (program.evaluate(self._points) >= 0).all():
            return False
        return not thorough or self._bisect(program, margin, is_proved) is not False

    @np.errstate(all="ignore")
    def is_increasing(self, program: Program, column: int, thorough: bool) -> bool:
        def rise(before: Floats, after: Floats) -> Floats:
            return after - before + _ROUNDING * np.abs(after)

        def margin(low: Floats, high: Floats) -> Floats:
            start, end = (low + high) / 2, (low + high) / 2
            start[:, column], end[:, column] = low[:, column], high[:, column]
            return rise(program.evaluate(start), program.evaluate(end))

        def is_proved(low: Floats, high: Floats) -> Mask:
            return slope_bounds(program, column, low, high).low >= 0

        if column not in program.variables:
            return True
        lines = np.repeat(self._points[:_LINES], _POINTS_A_LINE, axis=0)
        lines[:, column] = np.tile(np.sort(self._points[:_POINTS_A_LINE, column]), _LINES)
        values = program.evaluate(lines).reshape(_LINES, -1)
        if not (rise(values[:, :-1], values[:, 1:]) >= 0).all():
            return False
        return not thorough or self._bisect(program, margin, is_proved) is not False

    @cached_property
    def _points(self) -> Floats:
        """The two far corners, then points of which many lie on faces, and half are spread over the decades."""
        shares = np.random.default_rng(0).uniform(-0.2, 1.2, (_POINTS, len(self.low))).clip(0, 1)
        shares[:2] = [[0.0], [1.0]]
        points = self.low + shares * (self.high - self.low)
        wide = np.flatnonzero(self.low > 0)
        points[::2, wide] = self.low[wide] * (self.high[wide] / self.low[wide]) ** shares[::2, wide]
        return np.where(shares == 1, self.high, points.clip(self.low, self.high))

    @np.errstate(all="ignore")
    def _bisect(
        self,
        program: Program,
        margin: Callable[[Floats, Floats], Floats],
        is_proved: Callable[[Floats, Floats], Mask],
    ) -> bool | None:
        """Return False if some box has a negative margin, True once no box is in doubt, and else None.

        When too many boxes are in doubt, those with the least margin are followed.
        """
        columns = [column for column in program.variables if self.low[column] < self.high[column]]
        low, high = self.low[None], self.high[None]
        for halving in range(min(_HALVINGS_A_COLUMN * len(columns), _MOST_HALVINGS)):
            margins = margin(low, high)
            if not (margins >= 0).all():
                return False
            doubted = np.flatnonzero(~np.broadcast_to(is_proved(low, high), len(low)))
            if not len(doubted):
                return True
            doubted = doubted[np.argsort(margins[doubted], kind="stable")[:_MOST_BOXES]]
            low, high, column = (
                np.tile(low[doubted], (2, 1)),
                np.tile(high[doubted], (2, 1)),
                columns[halving % len(columns)],
            )
            start, end = low[: len(doubted), column], high[: len(doubted), column]
            middle = np.where(start > 0, np.sqrt(start) * np.sqrt(end), (start + end) / 2).clip(start, end)
            high[: len(doubted), column] = low[len(doubted) :, column] = middle
        return None if columns else True
