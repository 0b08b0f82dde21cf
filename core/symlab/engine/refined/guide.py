"""The guide: what a calibration scan can honestly teach.

In a scan each group has one value of the target, and offsets of its own in the inputs. A search through
thousands of forms fits those few offsets by chance, whatever it is scored by. So a stiff quadratic is
fitted first, which has no choices to make, and the search then looks for a short equation that follows it,
on rows made up between the groups and around them.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag

from symlab.arrays import Floats, Ints
from symlab.engine.refined.sample import Rows, Sample

_MOST_COLUMNS = 24
_MOST_GROUPS = 60
# The share of the target's variance that may lie within the groups of a scan.
_WITHIN_SHARE = 0.02
# An unseen group's offsets, as multiples of the inputs' covariance within groups and of its diagonal.
_JOINT, _SEPARATE = 1.5, 0.3
# The ridge on the weights of the squares and of the other products of standardised inputs.
_ON_SQUARES, _ON_PRODUCTS = 0.2, 0.2
_SPREAD = 2.0


def is_scan(rows: Rows, groups: Ints | None) -> bool:
    """Whether the target is all but constant within each of a few groups of several rows."""
    if groups is None or groups.max() >= min(_MOST_GROUPS, len(groups) // 3):
        return False
    y = rows.y / np.abs(rows.y).max()
    within = y - (np.bincount(groups, y) / np.bincount(groups))[groups]
    return bool(within.var() < _WITHIN_SHARE * y.var())


class Guide(NamedTuple):
    """Made-up rows, and the quadratic's mean squared errors on real ones, in the search's units."""

    rows: Rows
    training_error: float
    unseen_error: float


class _Quadratic:
    """A quadratic of standardised inputs, penalised by how far offsets in them would move it."""

    def __init__(self, Z: Floats, y: Floats, groups: Ints, weights: Floats, shrinkage: float) -> None:
        self._limits = np.quantile(Z, [0.005, 0.995], axis=0)
        self._pairs = np.triu_indices(Z.shape[1])
        members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        self.centres = np.array([Z[rows].mean(axis=0) for rows in members])
        clipped = np.clip(Z, *self._limits)
        scatter = np.mean([np.atleast_2d(np.cov(clipped[rows].T, bias=True)) for rows in members], axis=0)
        self.offsets = _JOINT * scatter + _SEPARATE * np.diag(scatter.diagonal())
        self._penalty = shrinkage * self._sensitivity(clipped.T @ clipped / len(Z))
        table = np.column_stack([self._terms(Z), y])
        # Every group counts alike, since its rows share their offsets.
        moments = np.array([(table[r].T * weights[r]) @ table[r] / weights[r].sum() for r in members])
        self._weights = self._solve(moments.mean(axis=0))
        self.training_error = _error(self._weights, moments.mean(axis=0))
        others = (moments.sum(axis=0) - moments) / (len(moments) - 1)
        errors = [_error(self._solve(rest), own) for rest, own in zip(others, moments, strict=True)]
        self.unseen_error = float(np.mean(errors))

    def predict(self, Z: Floats) -> Floats:
        return self._terms(Z) @ self._weights

    def _terms(self, Z: Floats) -> Floats:
        first, second = self._pairs
        clipped = np.clip(Z, *(self._limits * 1.5))
        return np.column_stack([np.ones(len(Z)), Z, clipped[:, first] * clipped[:, second]])

    def _sensitivity(self, moments: Floats) -> Floats:
        """Return the matrix of the mean of (gradient · offset)², plus a ridge on curvature."""
        i, j = self._pairs
        orders = ((i, j), (j, i))
        curved = sum(self.offsets[np.ix_(a, c)] * moments[np.ix_(b, d)] for a, b in orders for c, d in orders)
        return block_diag(0.0, self.offsets, curved + np.diag(np.where(i == j, _ON_SQUARES, _ON_PRODUCTS)))

    def _solve(self, moments: Floats) -> Floats:
        gram, overlap = moments[:-1, :-1], moments[:-1, -1]
        weights = np.linalg.solve(gram + self._penalty + 1e-9 * np.eye(len(gram)), overlap)
        # The penalty also flattens the response to the target itself; a straight line restores it.
        line = np.column_stack([np.eye(len(gram))[0], weights])
        return line @ np.linalg.lstsq(line.T @ gram @ line, line.T @ overlap)[0]


def _error(weights: Floats, moments: Floats) -> float:
    mix = np.append(weights, -1.0)
    return float(abs(mix @ moments @ mix))


def make_guide(sample: Sample, groups: Ints, shrinkage: float, count: int, rng: Generator) -> Guide:
    """Return the guide for a scan, with `count` made-up rows. The sample's units are the standardised ones."""
    real, units, columns = sample.rows, sample.units, np.sort(sample.ranked[:_MOST_COLUMNS])
    Z, y = sample.table[columns, : len(groups)].T, sample.table[-2, : len(groups)]
    quadratic = _Quadratic(Z, y, groups, real.weights, shrinkage)

    sizes = np.bincount(groups)
    drawn = rng.choice(len(groups), count, p=1 / sizes[groups] / len(sizes))
    order = np.argsort(np.bincount(groups, y) / sizes, kind="stable")
    place = np.argsort(order)[groups[drawn]]
    neighbour = order[np.clip(place + rng.choice([-1, 1], count), 0, len(order) - 1)]
    towards = (quadratic.centres[neighbour] - quadratic.centres[groups[drawn]]) * rng.random((count, 1)) / 2
    root = np.linalg.cholesky(_SPREAD * quadratic.offsets + 1e-12 * np.eye(len(columns)))
    made_up = Z[drawn] + towards + rng.standard_normal(towards.shape) @ root.T

    # Columns that the guide ignores come from other rows, so that they tell the search nothing.
    X = real.X[rng.permutation(drawn)]
    X[:, columns] = made_up * units.scale[columns] + units.center[columns]
    low, high = real.X.min(axis=0), real.X.max(axis=0)
    X = np.clip(X, np.where(low >= 0, low / 2, -np.inf), np.where(high <= 0, high / 2, np.inf))
    target = quadratic.predict(units.inputs(X)[:, columns]) * units.target
    rows = Rows(X, target, np.ones(count), np.arange(count) * 10 // count, grouped=False)
    return Guide(rows, quadratic.training_error, quadratic.unseen_error)
