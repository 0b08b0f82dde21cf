"""Patterns in residuals: what neighbouring rows share is the equation's misfit, not noise."""

import math
from itertools import combinations
from statistics import NormalDist

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.rows import Rows
from symlab.likelihoods.outliers import ranks

_MOST_COLUMNS, _MOST_MIXED, _MOST_TIED_COLUMNS = 12, 5, 64
# Inputs begin to count as tied where chance would tie them so closely this seldom.
_CHANCE = 1e-3
# So many rows look for their nearest neighbour, among so many.
_MOST_ASKED, _MOST_NEAR = 512, 2048
# Residuals show a pattern if neighbours agree by this many standard errors.
_SIGNIFICANT = 3.8


def tiedness(rows: Rows) -> float:
    """Return 0 if the inputs were set one by one, as in an experiment, and 1 if some two clearly move together.

    That is measured by how far the closest two are tied beyond what chance makes of so many pairs.
    """
    columns = rows.X.T[rows.ranked[:_MOST_TIED_COLUMNS]]
    columns = columns[np.ptp(columns, axis=1) > 0]
    if len(columns) < 2:
        return 0.0
    links = np.abs(np.corrcoef(ranks(columns)))[np.triu_indices(len(columns), 1)]
    by_chance = -NormalDist().inv_cdf(_CHANCE / len(links))
    return float(np.clip(links.max() * math.sqrt(rows.count) - by_chance, 0, 1))


class Neighbours:
    """Rows that are next to each other along an input, along a mix of two, or in all the inputs at once."""

    @np.errstate(all="ignore")
    def __init__(self, rows: Rows) -> None:
        X = rows.X
        columns = X.T[rows.ranked[:_MOST_COLUMNS]] if len(rows.ranked) else X.T[:1]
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
