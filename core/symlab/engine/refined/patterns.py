"""Patterns in residuals: what neighbouring rows share is the equation's misfit, not noise."""

import math
from itertools import combinations

import numpy as np

from symlab.arrays import Floats, Mask

_MOST_COLUMNS, _MOST_MIXED = 12, 5
# So many rows look for their nearest neighbour, among so many.
_MOST_ASKED, _MOST_NEAR = 512, 2048
# Residuals show a pattern if neighbours agree by this many standard errors.
_SIGNIFICANT = 3.8


def ranks(columns: Floats) -> Floats:
    """Return how many values of its row lie below each one, which no change of units alters."""
    return np.array([np.searchsorted(np.sort(x), x) for x in columns], dtype=np.float64)


class Neighbours:
    """Rows that are next to each other along an input, along a mix of two, or in all the inputs at once."""

    def __init__(self, X: Floats) -> None:
        columns = X.T[:_MOST_COLUMNS]
        mixes = [each for a, b in combinations(columns[:_MOST_MIXED], 2) for each in (a * b, a / b, a - b)]
        self._orders = np.argsort(np.vstack([columns, *mixes]), axis=1, kind="stable")
        stride = -(-len(X) // _MOST_NEAR)
        points = ranks(columns[:, ::stride]).T
        asked = np.arange(0, len(points), -(-len(points) // _MOST_ASKED))
        distances = (points**2).sum(axis=1) - 2 * points[asked] @ points.T
        distances[np.arange(len(asked)), asked] = np.inf
        self._nearest = stride * np.unique(np.sort([asked, distances.argmin(axis=1)], axis=0), axis=1)

    def share(self, pulls: Floats, predicted: Floats) -> bool:
        """Whether they, or those with like predictions, share their pulls.

        This is von Neumann's test of successive differences, on pulls that are clipped against wild rows.
        """
        pulls = np.tanh(pulls / 2)
        pulls = (pulls - pulls.mean()) / (pulls.std() + 1e-300)
        ordered = pulls[np.vstack([self._orders, np.argsort(predicted, kind="stable")])]
        along = (ordered[:, 1:] * ordered[:, :-1]).sum(axis=1).max() / math.sqrt(len(pulls))
        around = pulls[self._nearest].prod(axis=0)
        return bool(max(along, around.sum() / math.sqrt(len(around))) > _SIGNIFICANT)


def paired(X: Floats, sides: Floats) -> Mask:
    """Return the rows whose side, 1 or -1, is also that of the next row along some input."""
    found = np.zeros(len(X), dtype=np.bool_)
    for order in np.argsort(X.T[:_MOST_COLUMNS], axis=1, kind="stable"):
        pairs = np.flatnonzero(sides[order[1:]] * sides[order[:-1]] > 0)
        found[order[pairs]] = found[order[pairs + 1]] = True
    return found
