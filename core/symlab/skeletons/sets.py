"""Sets: curves along which one variable moves and the others stay."""

from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons.fitting import Curves

SETS = 8
# An error below this share of the target's spread is rounding.
EXACT = 1e-9


@dataclass(frozen=True)
class Sets:
    """One variable's curves, (sets, points), over a shared `x`. A curve is NaN where it has no point.

    `anchors` has, for each set, the values at which `columns` stay, and `errors` are the points' likely errors.
    """

    x: Floats
    y: Floats
    anchors: Floats
    errors: Floats
    columns: tuple[str, ...] = ()

    def pairs(self) -> list[tuple[Floats, Floats]]:
        return [(self.x[np.isfinite(y)], y[np.isfinite(y)]) for y in self.y]

    def curves(self) -> Curves:
        return Curves(self.x[:, None], np.nan_to_num(self.y), np.isfinite(self.y) / self.errors)
