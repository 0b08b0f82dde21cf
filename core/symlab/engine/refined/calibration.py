"""The guide: what a calibration scan can honestly teach.

In a scan each group has one value of the target, and offsets of its own in the inputs. A search through
thousands of forms fits those few offsets by chance, whatever it is scored by. So a stiff quadratic is
fitted first, which has no choices to make, and the search then looks for a short equation that follows it,
on rows made up between the groups and around them.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.fitter import Fitter
from symlab.engine.refined.rows import Rows

_MOST_COLUMNS = 24
_MOST_GROUPS = 60
# With fewer groups, leaving one out is nearly always an extrapolation, and says nothing.
_FEWEST_TO_VALIDATE = 4
# A group of this many rows has half the say of a large one.
_HALF_SAY = 10
_LAW_OF_UNSEEN, _LAW_OF_TRAINING, _UNVALIDATED_LAW = 0.2, 0.5, 0.04
# An equation strays this much further from its guide, in mean square, on unseen groups than on made-up rows.
_DRIFT = 3
_ROWS_AT_ONCE = 512
# The share of the target's variance that may lie within the groups of a scan.
_WITHIN_SHARE = 0.02
# The groups' centres follow a smooth path, and jump about it. The path bends over this many standard
# deviations of the target, and a jump has this share of a bend's variance.
_BEND, _JUMP = 1.5, 0.03
# Each input may also shift alone, by this share of its variance within groups.
_SEPARATE = 0.1
# The ridge on a product, times the variance within groups of each of its two inputs.
_ON_PRODUCTS = 15.0
_MOST_STRETCH = 1.1
# Made-up rows move along the scan by this share of the target's standard deviation. Besides a jump, they
# take this share of the scatter, since the rows that they are made from have some already.
_ALONG, _SCATTERED = 0.25, 0.5
# These have no pole or edge, and follow a guide as closely as all the functions do.
_TAME_FUNCTIONS = frozenset({"add", "sub", "mul", "neg", "square", "tanh"})


def is_scan(rows: Rows, groups: Ints) -> bool:
    """Whether the target is all but constant within each of a few groups of several rows."""
    if groups.max() >= min(_MOST_GROUPS, len(groups) // 3) or not np.ptp(rows.X, axis=0).any():
        return False
    y = rows.y / np.abs(rows.y).max()
    within = y - (np.bincount(groups, y) / np.bincount(groups))[groups]
    return bool(within.var() < _WITHIN_SHARE * y.var())


class Caution(NamedTuple):
    """Factors on the two penalties: that on the effect of offsets, and that on curvature."""

    shrinkage: float
    stiffness: float


class Guide(NamedTuple):
    """Made-up rows, and the quadratic's mean squared errors in their scales."""

    rows: Rows
    training_error: float
    # It is 0 where the groups are too few to tell.
    unseen_error: float

    @property
    def training_rmse(self) -> float:
        return math.sqrt(self.training_error) * self.rows.scales.target

    @property
    def floor(self) -> float:
        """The error that an equation has on unseen groups however closely it follows the guide, as rows count it."""
        return self.unseen_error / self.rows.y.var() / _DRIFT

    def is_beaten_by(self, candidates: Iterable[Candidate], real: Rows, fitter: Fitter) -> bool:
        """Whether a form with few constants does far better than the guide on unseen groups of the real rows."""
        threshold = max(_LAW_OF_UNSEEN * self.unseen_error, _LAW_OF_TRAINING * self.training_error)
        # Between two or three groups, a mere switch is exact.
        few = max(2, len(real.bounds) // 2) if self.unseen_error else 1
        for candidate in candidates:
            if candidate.parameters <= few or (candidate.is_exact and self.unseen_error):
                with suppress(*FAILURES):
                    found = fitter.refit(candidate, real.in_scales(candidate.rows.scales))
                    error = (
                        real.rmse(found.validation if self.unseen_error else found.error) / real.scales.target
                    ) ** 2
                    if error < (threshold if self.unseen_error else _UNVALIDATED_LAW * self.training_error):
                        return True
        return False


class _Scan:
    """Where the groups lie among the standardised inputs, and how the inputs scatter and jump."""

    def __init__(self, Z: Floats, y: Floats, groups: Ints) -> None:
        self.members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        # Every group counts about alike, since its rows share their offsets.
        sizes = np.bincount(groups)
        self.shares = sizes / (sizes + _HALF_SAY) / np.sum(sizes / (sizes + _HALF_SAY))
        self._centres = np.array([Z[rows].mean(axis=0) for rows in self.members])
        targets = np.array([y[rows].mean() for rows in self.members])
        self._places = (targets - targets.mean()) / targets.std()
        scatter = _scatter([Z[rows] for rows in self.members], self.shares)
        self.noise = scatter.diagonal()
        self._scatter = scatter + _SEPARATE * np.diag(self.noise)
        inverse = np.linalg.inv(self._likeness(self._places) + _JUMP * np.eye(len(targets)))
        self._pulls = inverse @ self._centres
        # The jumps are what a Gaussian process leaves of the centres, scaled for what it absorbs of them.
        self._jumps = self._pulls.T @ self._pulls / np.square(inverse).sum()
        # A drift seen in one group, with its pattern across the inputs, may come again in any other.
        self.offsets = self._scatter + self._jumps

    def invent(self, Z: Floats, groups: Ints, rng: Generator) -> Floats:
        """Return the rows as other groups might have given them: elsewhere along the scan, and offset."""
        order = np.argsort(self._places, kind="stable")
        beside = np.clip(np.argsort(order)[groups] + rng.choice([-1, 1], len(Z)), 0, len(order) - 1)
        between = (self._centres[order[beside]] - self._centres[groups]) * rng.random((len(Z), 1)) / 2
        here = self._places[groups]
        there = here + _ALONG * rng.standard_normal(len(Z))
        along = (self._likeness(there) - self._likeness(here)) @ self._pulls
        spread = _SCATTERED * self._scatter + self._jumps + 1e-12 * np.eye(Z.shape[1])
        return Z + between + along + rng.standard_normal(Z.shape) @ np.linalg.cholesky(spread).T

    def _likeness(self, places: Floats) -> Floats:
        """Return the path's covariance between these places and the groups': a loose line, and bends."""
        gaps = np.subtract.outer(places, self._places) / _BEND
        return 10 + 3 * np.outer(places, self._places) + np.exp(-(gaps**2) / 2)


def _scatter(groups: list[Floats], shares: Floats) -> Floats:
    """Return the mean covariance of the inputs within groups, without their tails."""
    deviations = [Z - np.median(Z, axis=0) for Z in groups]
    # Tails say nothing of how the bulk of another group may be shifted.
    limits = 3.7 * np.median(np.abs(np.vstack(deviations)), axis=0)
    limits = np.where(limits > 0, limits, np.inf)
    return np.atleast_2d(
        np.tensordot(shares, [np.cov(np.clip(d, -limits, limits).T, bias=True) for d in deviations], 1)
    )


class _Quadratic:
    """A quadratic of standardised inputs, penalised by how far offsets in them would move it."""

    def __init__(self, Z: Floats, y: Floats, weights: Floats, scan: _Scan, caution: Caution) -> None:
        self._limits = 1.5 * np.quantile(Z, [0.005, 0.995], axis=0)
        self._pairs = np.triu_indices(Z.shape[1])
        moments = np.array([self._moments(Z[rows], y[rows], weights[rows]) for rows in scan.members])
        pooled = np.tensordot(scan.shares, moments, 1)
        self._penalty = self._penalise(pooled, scan, caution)
        blind = np.array(
            [self._solve((pooled - s * own) / (1 - s)) for s, own in zip(scan.shares, moments, strict=True)]
        )
        # The median, because an isolated group at an end is missed by far more than the others.
        self.unseen_error = float(np.median([_error(*pair) for pair in zip(blind, moments, strict=True)]))

        # Unseen groups are drawn towards the middle of the range. Half of what validation shows is undone.
        targets, predicted = moments[:, 0, -1], (moments[:, 0, :-1] * blind).sum(axis=1)
        slope = np.cov(targets, predicted)[0, 1] / np.var(targets, ddof=1)
        stretch = min((1 + 1 / np.clip(slope, 0.5, 1)) / 2, _MOST_STRETCH)
        if len(moments) < _FEWEST_TO_VALIDATE:
            stretch, self.unseen_error = 1.0, 0.0
        self._weights = stretch * self._solve(pooled)
        self._weights[0] += (1 - stretch) * targets.mean()
        self.training_error = _error(self._weights, pooled)

    def predict(self, Z: Floats) -> Floats:
        parts = np.array_split(Z, 1 + len(Z) // _ROWS_AT_ONCE)
        return np.concatenate([self._terms(part) @ self._weights for part in parts])

    def _moments(self, Z: Floats, y: Floats, weights: Floats) -> Floats:
        table = np.column_stack([self._terms(Z), y]) * np.sqrt(weights / weights.sum())[:, None]
        return table.T @ table

    def _terms(self, Z: Floats) -> Floats:
        first, second = self._pairs
        clipped = np.clip(Z, *self._limits)
        return np.column_stack([np.ones(len(Z)), Z, clipped[:, first] * clipped[:, second]])

    def _penalise(self, moments: Floats, scan: _Scan, caution: Caution) -> Floats:
        """Return the matrix of the mean of (gradient · offset)², plus a ridge on curvature in noisy inputs."""
        (i, j), offsets = self._pairs, caution.shrinkage * scan.offsets
        orders, inputs = ((i, j), (j, i)), slice(1, 1 + len(offsets))
        means, seconds = moments[0, inputs], moments[inputs, inputs]
        mixed = offsets[:, i] * means[j] + offsets[:, j] * means[i]
        curved = sum(offsets[np.ix_(a, c)] * seconds[np.ix_(b, d)] for a, b in orders for c, d in orders)
        ridge = np.diag(_ON_PRODUCTS * scan.noise[i] * scan.noise[j])
        return np.pad(np.block([[offsets, mixed], [mixed.T, curved + caution.stiffness * ridge]]), (1, 0))

    def _solve(self, moments: Floats) -> Floats:
        gram, overlap = moments[:-1, :-1], moments[:-1, -1]
        weights = np.linalg.solve(gram + self._penalty + 1e-9 * np.eye(len(gram)), overlap)
        # The penalty also flattens the response to the target itself; a straight line restores it.
        line = np.column_stack([np.eye(len(gram))[0], weights])
        return line @ np.linalg.lstsq(line.T @ gram @ line, line.T @ overlap)[0]


def _error(weights: Floats, moments: Floats) -> float:
    mix = np.append(weights, -1.0)
    return float(abs(mix @ moments @ mix))


def make_guide(real: Rows, groups: Ints, caution: Caution, count: int, rng: Generator) -> Guide:
    """Return the guide for a scan, with `count` made-up rows in standardised inputs."""
    real, weights = real.standardised, real.sigma**-2.0
    columns = np.sort(real.ranked[:_MOST_COLUMNS])
    Z = real.X[:, columns]
    scan = _Scan(Z, real.y, groups)
    quadratic = _Quadratic(Z, real.y, weights, scan, caution)
    drawn = rng.choice(len(groups), count, p=(scan.shares / np.bincount(groups))[groups])

    # Columns that the guide ignores come from other rows, so that they tell the search nothing.
    X = real.X[rng.permutation(drawn)]
    X[:, columns] = scan.invent(Z[drawn], groups[drawn], rng)
    # A column of one sign keeps it.
    zero, low, high = -real.scales.center / real.scales.scale, real.X.min(axis=0), real.X.max(axis=0)
    X = X.clip(
        np.where(low >= zero - 1e-9, (low + zero) / 2, -np.inf),
        np.where(high <= zero + 1e-9, (high + zero) / 2, np.inf),
    )
    grammar = replace(real.grammar, functions=real.grammar.functions & _TAME_FUNCTIONS)
    y, scales = quadratic.predict(X[:, columns]), replace(real.scales, grammar=grammar)
    rows = Rows(
        X, y, np.ones(count), np.zeros(count, dtype=np.int64), scales, real.exact, screened=real.ranked
    )
    return Guide(rows, quadratic.training_error, quadratic.unseen_error)
