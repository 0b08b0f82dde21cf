"""The table's own idea of its true values: what neighbouring rows say about each other, without any formula.

Rows that differ in one input only make a sweep. Each sweep is cut in halves until a polynomial of low degree follows
every piece. The pieces need not join, so peaks and steps do not spoil the rows around them, and each piece has a
variance of its own, so the cutting assumes no kind of noise.
"""

import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.likelihoods.measurements import Measurements

_SHORTEST_PIECE, _HIGHEST_DEGREE = 6, 6
# These bound the work on a large table.
_MOST_PIECES, _MOST_ROWS, _MOST_SETTINGS = 256, 20_000, 8
# A piece is cut if its halves are more likely by this much, as a logarithm, or if neighbouring residuals are
# correlated by so many standard errors.
_WORTH_CUTTING, _CORRELATED = 1.5, 2.0
# A short piece hides something that its polynomial cannot follow if its variance is this many times that around it.
_UNRESOLVED, _SHORT_PIECE = 8.0, 3 * _SHORTEST_PIECE


class RowSweep(NamedTuple):
    """Rows in the order of the one input in which they differ, and that input's values."""

    rows: Ints
    x: Floats


class Smoothed(NamedTuple):
    """For each row, the smooth value, and the share of its scatter that its residual keeps: 1 less its leverage.

    That share is 0 where the table has no smooth value.
    """

    values: Floats
    freedom: Floats


class _Piece(NamedTuple):
    rows: Ints
    values: Floats
    freedom: Floats
    variance: float
    # Its negative log-likelihood, with a penalty for each coefficient.
    score: float


def find_sweeps(measured: Measurements) -> list[RowSweep]:
    """Return the sweeps along the input that takes most values, or none if most rows are in no sweep."""
    inputs = list(measured.varying_inputs.values())
    if not 0 < len(inputs) <= _MOST_SETTINGS:
        return []
    x = max(inputs, key=lambda values: len(np.unique(values[:_MOST_ROWS])))
    order = np.argsort(x, kind="stable")
    # A column that only rises or falls with x, as its square does, is the same input.
    others = [values for values in inputs if values is not x and not _follows(values[order], x[order])]
    if others:
        order = np.lexsort([x, *others])
    order = order[~measured.copies[order]]
    breaks = np.flatnonzero(np.any([np.diff(values[order]) != 0 for values in others], axis=0)) + 1
    starts, ends = np.r_[0, breaks], np.r_[breaks, len(order)]
    is_long = ends - starts >= _SHORTEST_PIECE
    if 2 * (ends - starts)[is_long].sum() < len(order):
        return []
    return [RowSweep(order[a:b], x[order[a:b]]) for a, b in zip(starts[is_long], ends[is_long], strict=True)]


def _follows(values: Floats, x: Floats) -> bool:
    steps = np.diff(values)
    is_monotonic = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_monotonic and np.array_equal(steps != 0, np.diff(x) != 0))


def smooth(measured: Measurements, sweeps: list[RowSweep], skipped: Mask) -> Smoothed:
    """Return the smooth values of the rows in these sweeps. The `skipped` rows have no say."""
    values, freedom = measured.y.copy(), np.zeros(len(measured))
    sweeps = sweeps[:: len(sweeps) // _MOST_PIECES + 1]
    total = sum(len(sweep.rows) for sweep in sweeps)
    shortest = max(_SHORTEST_PIECE, min(total, _MOST_ROWS) // _MOST_PIECES)
    sigma = measured.errors_towards(measured.y)
    for rows, x in sweeps:
        kept = np.flatnonzero(~skipped[rows])[:: total // _MOST_ROWS + 1]
        if len(kept) < _SHORTEST_PIECE - 1:
            continue
        rows, x = rows[kept], _evenly_spread(x[kept])
        pieces = _Cutting(
            x, measured.y[rows], sigma[rows], measured.rounding_variance[rows], shortest
        ).pieces()
        variances = np.array([piece.variance for piece in pieces])
        for place, piece in enumerate(pieces):
            around = np.r_[variances[max(place - 2, 0) : place], variances[place + 1 : place + 3]]
            is_suspect = len(around) > 1 and len(piece.rows) < _SHORT_PIECE
            values[rows[piece.rows]] = piece.values
            if not (is_suspect and piece.variance > _UNRESOLVED * np.sort(around)[(len(around) - 1) // 2]):
                freedom[rows[piece.rows]] = piece.freedom
    return Smoothed(values, freedom)


def _evenly_spread(x: Floats) -> Floats:
    """Return x or its logarithm, whichever has its middle row nearer to the middle of its range."""
    if not 0 < x[0] < x[-1]:
        return x
    return min(x, np.log(x), key=lambda u: abs((u[len(u) // 2] - u[0]) / (u[-1] - u[0] or 1.0) - 0.5))


class _Cutting:
    """The pieces of one sweep."""

    def __init__(self, x: Floats, y: Floats, sigma: Floats, rounding: Floats, shortest: int) -> None:
        self._x, self._y, self._sigma, self._shortest = x, y, sigma, shortest
        # Readings that are all alike show no less scatter than their rounding hides.
        self._least_variance = rounding / sigma**2 + 1e-300

    def pieces(self, whole: _Piece | None = None) -> list[_Piece]:
        whole = whole or self._piece(np.arange(len(self._y)))
        if len(whole.rows) < 2 * self._shortest:
            return [whole]
        halves = [self._piece(rows) for rows in np.array_split(whole.rows, 2)]
        if halves[0].score + halves[1].score > whole.score - _WORTH_CUTTING and not self._has_pattern(whole):
            return [whole]
        pieces = self.pieces(halves[0]) + self.pieces(halves[1])
        return pieces if sum(piece.score for piece in pieces) < whole.score - _WORTH_CUTTING else [whole]

    def _has_pattern(self, piece: _Piece) -> bool:
        signs = np.sign(self._y[piece.rows] - piece.values)
        return bool(
            signs[1:] @ signs[:-1] + len(signs) - piece.freedom.sum() > _CORRELATED * len(signs) ** 0.5
        )

    def _piece(self, rows: Ints) -> _Piece:
        """Fit the polynomial whose degree the BIC prefers, with a correction for few rows as in AICc."""
        x, sigma, count = self._x[rows], self._sigma[rows], len(rows)
        level = float(np.median(self._y[rows]))
        y = (self._y[rows] - level) / sigma
        terms = min(_HIGHEST_DEGREE + 1, count - 2, 1 + int(np.count_nonzero(np.diff(x))))
        u = (x - (x[0] + x[-1]) / 2) / ((x[-1] - x[0]) / 2 or 1.0)
        basis = np.linalg.qr(np.vander(u, terms, increasing=True) / sigma[:, None])[0]
        fits = np.cumsum(basis * (y @ basis), axis=1)
        sizes = np.arange(1, terms + 1)
        variances = ((y[:, None] - fits) ** 2).sum(axis=0) / (count - sizes)
        variances = np.maximum(variances, self._least_variance[rows].mean())
        scores = count / 2 * np.log(variances) + (sizes + 1) * (
            (math.log(count) - 1) / 2 + sizes / (count - sizes) / 2
        )
        best = int(np.argmin(scores))
        freedom = np.maximum(1 - (basis[:, : best + 1] ** 2).sum(axis=1), 0)
        return _Piece(
            rows, level + fits[:, best] * sigma, freedom, float(variances[best]), float(scores[best])
        )
