"""The one rule for outliers: lone rows, far outside the scatter of the others, and few.

Rows that miss together are a feature that the formula lacks, and many far rows are noise with long tails.
"""

import math
from collections.abc import Callable, Iterable
from statistics import NormalDist

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.likelihoods.base import Likelihood
from symlab.likelihoods.measurements import Measurements
from symlab.likelihoods.smoother import RowSweep

MOST_OUTLIERS = 0.05
_FEWEST_ROWS = 7
# A row is far if Gaussian noise would put one as far out in only this share of tables.
_CHANCE = 3e-3
# Where the other rows are skewed its way by so many standard errors, it must also stand clear of their tail: an
# exponential tail would leave such a gap in only this share of tables.
_SKEWED, _CHANCE_OF_THE_GAP, _MOST_TAILS_TESTED = 0.9, 0.005, 20
# A far row is not alone if its neighbours miss on its side by this many σ, and by this share of its own miss.
_NEIGHBOURS_PULL, _NEIGHBOURS_SHARE = 3.0, 0.15
# With more rows than this for each parameter, no single one has much leverage.
_FEW_ROWS_EACH, _MOST_WITH_LEVERAGE = 50, 2000
_MOST_INPUTS, _MOST_COMPARED = 12, 20_000_000
# Without a formula, a row must lie this many times further from its neighbours than they lie from theirs.
_STANDS_OUT, _ROWS_AROUND = 7.0, 6


def find_outliers(measured: Measurements, pulls: Floats, parameters: int = 0, is_known: bool = False) -> Mask:
    """Return the outliers, given each row's pull around a curve that they have not dragged along.

    Args:
        parameters: How many numbers were fitted to make that curve.
        is_known: Whether the pulls are in units of a known σ. Otherwise only their ratios count.
    """
    far, scale = far_rows(measured, pulls, parameters, is_known)
    rows = np.flatnonzero(far)
    if len(rows) > max(1, MOST_OUTLIERS * len(pulls)):
        return np.zeros_like(far)
    if len(rows):
        beside = np.nan_to_num(pulls)[_nearest(measured, rows)] * np.sign(pulls[rows, None])
        limit = np.maximum(_NEIGHBOURS_PULL * scale, _NEIGHBOURS_SHARE * np.abs(pulls[rows]))
        far[rows] = beside.max(axis=1, initial=0) < limit
    return far


@np.errstate(all="ignore")
def outliers_around(
    noise: Likelihood,
    measured: Measurements,
    curve: Floats,
    slopes: Callable[[Ints], Floats],
    parameters: int,
) -> Mask:
    """Return the outliers around a curve that was fitted without them. `slopes` gives its derivatives on some rows.

    A curve is less certain where a row was left out, above all at the end of the table, and that is allowed for.
    """
    if not noise.has_outliers or measured.is_met_by(curve):
        return np.zeros(len(curve), dtype=np.bool_)
    pulls = (
        noise.pulls(measured, curve) * noise.sigma(measured, curve) / noise.sigma_of_new_rows(measured, curve)
    )
    found = find_outliers(measured, pulls, parameters, noise.is_known)
    if found.any() and 0 < parameters < len(pulls) <= _FEW_ROWS_EACH * parameters <= _MOST_WITH_LEVERAGE:
        weighted = np.nan_to_num(
            slopes(np.arange(len(pulls))) / noise.sigma_of_new_rows(measured, curve)[:, None]
        )
        weighted /= np.abs(weighted).max(axis=0) + 1e-300
        leverage = ((weighted[found] @ np.linalg.pinv(weighted[~found])) ** 2).sum(axis=1)
        pulls[found] /= np.sqrt(1 + leverage)
        found &= find_outliers(measured, pulls, parameters, noise.is_known)
    return found


@np.errstate(all="ignore")
def far_rows(
    measured: Measurements, pulls: Floats, parameters: int = 0, is_known: bool = False
) -> tuple[Mask, float]:
    """Return the rows that lie far outside the scatter of the others, alone or not, and that scatter.

    This is Rosner's test (Technometrics 25, 1983): each of the largest pulls is judged by all the smaller ones, so
    that outliers cannot hide each other.
    """
    known = np.flatnonzero(np.isfinite(pulls))
    order, far = known[np.argsort(np.abs(pulls[known]))], np.zeros(len(pulls), dtype=np.bool_)
    sizes, count = np.abs(pulls[order]), len(order)
    if count - parameters < (2 if is_known else _FEWEST_ROWS - 2) or not sizes[-1]:
        return far, 1.0
    # A reading that many rows share, such as that of empty bins, is easily met and says nothing of the other rows.
    shared = 0 if is_known else int(measured.plateau[known].sum())
    places = np.arange(count - max(1, (count - max(shared, parameters)) // 4), count)
    freedom = np.maximum(places - parameters - shared, 1)
    scales = np.sqrt(np.cumsum((sizes / sizes[-1]) ** 2)[places - 1] / freedom) * sizes[-1]
    threshold = NormalDist().inv_cdf(1 - _CHANCE / 2 / count)
    # Gauss's threshold becomes Student's, since the scatter is itself estimated.
    is_far = sizes[places] > scales * np.sqrt(freedom * np.expm1(threshold**2 / (freedom - 0.5)))
    ranked = pulls[order] / sizes[-1]
    # Of very many far rows, only the nearest to the others and the furthest are worth the test.
    suspects = np.flatnonzero(is_far)
    is_far[suspects[_MOST_TAILS_TESTED:-_MOST_TAILS_TESTED]] = False
    for suspect in np.flatnonzero(is_far):
        if not _ends_a_long_tail(ranked, places[suspect]):
            break
        is_far[suspect] = False
    if is_known:
        agrees = scales**2 < 1 + 2.5 * np.sqrt(2 / freedom)
        is_far, scales = (sizes[places] > threshold) & (agrees | is_far), np.where(agrees, 1.0, scales)
    first = int(np.argmax(is_far)) if is_far.any() else len(places)
    far[order[places[first:]]] = True
    return far, float(scales[min(first, len(places) - 1)])


def _ends_a_long_tail(ranked: Floats, place: int) -> bool:
    """Whether the pulls before `place`, which are ranked by size, are skewed and reach about as far as this one."""
    others = np.sort(ranked[:place] * np.sign(ranked[place]))
    centred = others - others.mean()
    if not (centred**3).mean() / centred.std() ** 3 > _SKEWED * math.sqrt(6 / place):
        return False
    # In an exponential tail, the gap below the k-th largest value is 1/k of the mean excess over any threshold.
    tail = max(place // 4, 2)
    excess, beyond = others[-tail:].mean() - others[-tail - 1], len(ranked) - place
    gap = beyond * (abs(ranked[place]) - others[-1])
    return bool(gap < excess * tail * math.expm1(math.log(beyond**2 / _CHANCE_OF_THE_GAP) / tail))


def ranks(columns: Iterable[Floats]) -> Floats:
    """Return how many values of its column lie below each one, which no change of units alters."""
    return np.array([np.searchsorted(np.sort(x), x) for x in columns], dtype=np.float64)


def _nearest(measured: Measurements, rows: Ints) -> Ints:
    """Return the two nearest other rows for each of these, by the ranks of their inputs."""
    inputs = list(measured.varying_inputs.values())[:_MOST_INPUTS] or [np.arange(float(len(measured)))]
    if len(inputs) == 1:
        order = np.argsort(inputs[0], kind="stable")
        places = np.argsort(order)[rows, None] + [-1, 1]
        last = len(order) - 1
        return order[last - np.abs(last - np.abs(places))]
    points = ranks(inputs).T
    if len(rows) * points.size > _MOST_COMPARED:
        from scipy.spatial import KDTree

        return KDTree(points).query(points[rows], [2, 3])[1]
    distances = ((points[rows, None] - points) ** 2).sum(axis=2)
    distances[np.arange(len(rows)), rows] = np.inf
    return np.argpartition(distances, 1, axis=1)[:, :2]


@np.errstate(all="ignore")
def spikes(measured: Measurements, sweeps: list[RowSweep]) -> Mask:
    """Return the outliers that show without any curve: rows that stick out of a sweep that is smooth without them."""
    found, sigma = np.zeros(len(measured), dtype=np.bool_), measured.errors_towards(measured.y)
    for rows, x in (sweep for sweep in sweeps if len(sweep.rows) > 2 * _ROWS_AROUND):
        y = measured.y[rows]
        misses = _off_the_chord(x, y) / sigma[rows]
        is_peak = (misses > np.roll(misses, 1)) & (misses >= np.roll(misses, -1))
        suspects = np.flatnonzero(is_peak & (misses > 3 * np.median(misses)))
        others = np.delete(np.arange(len(rows)), suspects)
        squares = (_off_the_chord(x[others], y[others]) / sigma[rows[others]]) ** 2
        sums, places = np.r_[0, np.cumsum(squares)], np.searchsorted(others, suspects)
        # The rows at hand show whether this is the top of a narrow peak, and those further off how large the noise is.
        usual = measured.rounding_variance[rows[suspects]] / sigma[rows[suspects]] ** 2
        for reach in (1, _ROWS_AROUND):
            low, high = np.maximum(places - reach, 0), np.minimum(places + reach, len(others))
            usual = np.maximum(usual, (sums[high] - sums[low]) / (high - low))
        found[rows[suspects]] = misses[suspects] > _STANDS_OUT * np.sqrt(usual)
    return found if found.sum() <= max(1, MOST_OUTLIERS * len(found)) else np.zeros_like(found)


def _off_the_chord(x: Floats, y: Floats) -> Floats:
    """Return how far each row lies from the line through its neighbours, scaled to have the variance of one row.

    These are the pseudo-residuals of Gasser, Sroka and Jennen-Steinmetz (Biometrika 73, 1986). The ends have none.
    """
    share = np.nan_to_num((x[1:-1] - x[:-2]) / (x[2:] - x[:-2]), nan=0.5)
    misses = y[1:-1] - (1 - share) * y[:-2] - share * y[2:]
    return np.pad(np.abs(misses) / np.sqrt(1 + share**2 + (1 - share) ** 2), 1)
