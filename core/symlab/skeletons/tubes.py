"""From one set's curve to an equation in all the variables, by letting the others go little by little."""

from collections.abc import Iterator

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons.dictionary import placed
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.fitting import Curves
from symlab.skeletons.growth import Feature, Grower
from symlab.skeletons.sums import Sum, evaluate, walk
from symlab.skeletons.surrogate.surface import ResponseSurface

_ROWS_IN_A_TUBE = 300
# How far the other variables are let go from a set's anchor, stage by stage, as a share of the way to a row.
_WIDTHS = (0.02, 0.06, 0.13, 0.25, 0.42, 0.65)


def seeds(explained: dict[int, Explanation]) -> Iterator[tuple[int, Sum, Floats]]:
    """Yield curves to grow from, with their variable and anchor; a polynomial needs no such start."""
    for rank, turn in ((0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 1), (0, 3)):
        for variable, explanation in explained.items():
            assert explanation.sets
            for candidate in explanation.candidates[rank : rank + 1]:
                tree, curves = candidate.tree, explanation.sets.curves()
                misses = np.abs(curves.weighted(evaluate(tree, curves.X) - curves.y)).sum(axis=1)
                for curve in np.argsort(misses / np.nanstd(explanation.sets.y, axis=1))[turn : turn + 1]:
                    if len(list(walk(tree))) > 1:
                        yield variable, placed(tree, variable, curve), explanation.sets.anchors[curve]


def widen(
    surface: ResponseSurface,
    variable: int,
    tree: Sum,
    anchor: Floats,
    features: list[Feature],
    rng: np.random.Generator,
) -> Sum:
    """Follow one set's curve into an ever wider tube around it, on the surrogate's values.

    In a thin tube every constant is nearly linear in the other variables, so even a phase cannot be lost.
    """
    for width in _WIDTHS:
        rows = surface.X[rng.integers(len(surface.X), size=_ROWS_IN_A_TUBE)]
        X = anchor + width * (rows - anchor)
        X[:, variable] = rows[:, variable]
        y = surface.predict(X)[None]
        tube = Curves(X, np.nan_to_num(y), np.isfinite(y).astype(float))
        tree = Grower(tube, features, 0.4 * surface.error, 0.04).grow(tree, 4).tree
    return tree
