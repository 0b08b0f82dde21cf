"""Sets that were measured: groups of rows in which one variable was swept while the others stayed."""

import numpy as np
from scipy.ndimage import median_filter

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.method import Problem
from symlab.skeletons.sets import EXACT, SETS, Sets
from symlab.skeletons.surrogate.rows import measurements, noise_around, subset
from symlab.skeletons.transformer.features import POINTS

FEWEST_POINTS = 6

# A point is wild if it stands out from both its neighbours by this many times the usual step among so many.
_WILD_STEPS, _STEPS = 6.0, 9


def measured_sets(rows: Problem, variable: int, names: tuple[str, ...] = ()) -> Sets | None:
    """Return the variable's sets, if most rows are in sweeps of it. Group `g` of `rows.groups` is called `names[g]`."""
    if rows.groups is None:
        return None
    settings = np.column_stack([rows.groups, np.delete(rows.X, variable, axis=1)])
    labels = np.unique(settings, axis=0, return_inverse=True)[1].ravel()
    points = np.bincount(np.unique(np.column_stack([labels, rows.X[:, variable]]), axis=0)[:, 0].astype(int))
    swept = np.flatnonzero(points >= FEWEST_POINTS)
    if len(swept) < 2 or np.isin(labels, swept).mean() < 0.5:
        return None
    order = np.argsort(rows.X[:, variable], kind="stable")
    spaced = swept[np.linspace(0, len(swept) - 1, min(SETS, len(swept))).round().astype(int)]
    sweeps = [order[labels[order] == label] for label in spaced]
    tame = [each[_is_tame(rows.y[each])] for each in sweeps]
    sigma = _sigma(rows, variable, tame)
    curves = [_binned(rows.X[each, variable], rows.y[each], sigma[each]) for each in tame]
    x = np.unique(np.concatenate([each[0] for each in curves]))
    y, errors = np.full((len(curves), len(x)), np.nan), np.ones((len(curves), len(x)))
    for index, (own_x, own_y, own_errors) in enumerate(curves):
        places = index, np.searchsorted(x, own_x)
        y[places], errors[places] = own_y, own_errors
    first = [each[0] for each in sweeps]
    groups = tuple(names[group] if names else str(group) for group in rows.groups[first])
    return Sets(
        x, y, rows.X[first], errors, rows.columns, groups, sum(map(len, sweeps)) - sum(map(len, tame))
    )


def _is_tame(y: Floats) -> Mask:
    """Return which points pass Hampel's filter. A peak that is two points wide does."""
    steps = np.abs(np.diff(y, append=y[-2]))
    usual = np.maximum(
        median_filter(steps, _STEPS, mode="mirror"), np.median(steps[steps > 0]) if steps.any() else 0
    )
    return np.abs(y - median_filter(y, 3, mode="mirror")) <= _WILD_STEPS * usual


def _sigma(rows: Problem, variable: int, sweeps: list[Ints]) -> Floats:
    """Return each row's σ: its error, or else by how far points lie from the line through their neighbours.

    Those are the pseudo-residuals of Gasser, Sroka and Jennen-Steinmetz.
    """
    before, middle, after = (np.concatenate([each[part] for each in sweeps]) for part in np.s_[:-2, 1:-1, 2:])
    x, y = rows.X[:, variable], rows.y
    share = np.divide(
        x[middle] - x[before], gaps := x[after] - x[before], out=np.full(len(gaps), 0.5), where=gaps > 0
    )
    residuals = (y[middle] - y[before] - share * (y[after] - y[before])) / np.sqrt(
        1 + share**2 + (1 - share) ** 2
    )
    noise = noise_around(measurements(subset(rows, middle)), y[middle] - residuals)
    # A point that happens to lie low must not count for more.
    sizes = np.abs(y)
    for each in sweeps:
        sizes[each] = np.convolve(np.pad(sizes[each], 1, mode="edge"), np.full(3, 1 / 3), "valid")
    sizes = np.maximum(sizes, sizes[sizes > 0].min(initial=np.abs(y).max()))
    return np.maximum(noise.sigma(measurements(rows), sizes), EXACT * sizes.min() or 1.0)


def _binned(x: Floats, y: Floats, sigma: Floats) -> tuple[np.ndarray, ...]:
    """Return x, y and σ, averaged over equal x, and over neighbours where there are many."""
    levels, bins = np.unique(x, return_inverse=True)
    bins = bins * min(POINTS, len(levels)) // len(levels)
    weights = np.bincount(bins, sigma**-2)
    mean_x, mean_y = (np.bincount(bins, each / sigma**2) / weights for each in (x, y))
    return levels if len(levels) <= POINTS else mean_x, mean_y, weights**-0.5
