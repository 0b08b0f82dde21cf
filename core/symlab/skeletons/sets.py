"""Sets: curves along which one variable moves and the others stay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlab.arrays import Floats
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape
from symlab.skeletons.skeleton import Skeleton

SETS = 8
# An error below this share of the target's spread is rounding.
EXACT = 1e-9
# Beyond this size, a form that fits to rounding may be a series, and not the law.
LONGEST_LAW = 18

# The surrogate's error is smooth, so any further constant or function follows it: one must earn this much.
_PRICE_ON_A_SURROGATE = 0.16
# The noise that is estimated from a point's neighbours may be mostly their curvature.
_FLOOR_OF_MEASUREMENTS = 1e-3


@dataclass(frozen=True)
class Sets:
    """One variable's curves, (sets, points), over a shared `x`. A curve is NaN where it has no point.

    `anchors` has, for each set, the values at which `columns` stay, and `errors` are the points' likely errors.
    Sets that were measured have the names of their `groups`, and lack their `wild` points; others are a surrogate's.
    """

    x: Floats
    y: Floats
    anchors: Floats
    errors: Floats
    columns: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    wild: int = 0

    @property
    def are_measured(self) -> bool:
        return bool(self.groups)

    @cached_property
    def curves(self) -> Curves:
        return Curves(
            self.x[:, None], np.nan_to_num(self.y), np.where(np.isfinite(self.y), 1 / self.errors, 0.0)
        )

    @cached_property
    def price(self) -> float:
        """What a constant or a function must earn, in the logarithm of the error."""
        points = np.isfinite(self.y).sum(axis=1).mean()
        # Twice what the Bayesian information criterion asks.
        return float(np.log(points) / points) if self.are_measured else _PRICE_ON_A_SURROGATE

    @property
    def floor(self) -> float:
        """The share of `errors` below which a closer fit says nothing about the truth."""
        return _FLOOR_OF_MEASUREMENTS if self.are_measured else 1.0

    def pairs(self) -> list[tuple[Floats, Floats]]:
        return [(self.x[np.isfinite(y)], y[np.isfinite(y)]) for y in self.y]

    def values(self, skeleton: Skeleton) -> Floats:
        """Return a fitted skeleton's curves."""
        return self.curves.values(FormTape(skeleton.form), skeleton.constants)
