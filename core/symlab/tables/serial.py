"""Whether the scatter of a table is correlated from one row to the next, as under a drifting instrument.

No fit is needed. Each row is compared with the cubic through four neighbours, at strides of 1, 2, 4, … rows,
much as for an Allan variance. Independent scatter leaves the same residual at every stride. That of a smooth law
is hidden at first, and then leaps by a factor of up to 256 in variance. Only correlated scatter grows gently: a
random walk's variance doubles with the stride.
"""

import numpy as np

from symlab.arrays import Floats

# The variance has grown when it is this many times that at stride 1, plus GROWTH_BY_CHANCE / √(rows / stride).
LEAST_GROWTH = 1.25
GROWTH_BY_CHANCE = 5.0
# From one stride to the next, correlated scatter changes by a factor in this range.
GENTLE = (0.7, 3.6)
# What is left below this share of the target's spread is rounding, and flatters no score.
NEGLIGIBLE = 1e-3
FEWEST_STRETCHES = 12
MOST_ROWS, MOST_FEATURES = 5_000, 30

_NEIGHBOURS = np.array([-2, -1, 1, 2])


def scatter_is_correlated(X: Floats, y: Floats) -> bool:
    """Return whether what the inputs leave unexplained in a row resembles that in the rows around it."""
    X, y = X[:MOST_ROWS, :MOST_FEATURES], y[:MOST_ROWS]
    if _is_sorted(y):
        return False
    place = next(
        (x for x in X.T if _is_sorted(x) and 2 * len(np.unique(x)) > len(x)), np.arange(float(len(y)))
    )
    rows = np.flatnonzero(np.r_[True, np.diff(place) != 0])
    columns = np.column_stack([X, y])[rows]
    columns = (columns - columns.mean(axis=0)) / np.where((span := np.ptp(columns, axis=0)) > 0, span, 1)
    strides = [2**power for power in range(8) if 2**power * FEWEST_STRETCHES <= len(rows)]
    sizes = [_residuals(columns, place[rows], stride) for stride in strides]
    # A peak, a step or a wild row adds little to the usual variance, and makes the whole one leap or stay.
    usual = np.array([np.mean(np.minimum(size, 3 * np.median(size)) ** 2) for size in sizes])
    whole = np.array([np.mean(size**2) for size in sizes])
    for at in range(1, len(strides) - 1):
        if usual[at] > usual[0] * (LEAST_GROWTH + GROWTH_BY_CHANCE / np.sqrt(len(rows) / strides[at])):
            leaps = any((v[1 : at + 2] > GENTLE[1] * v[: at + 1]).any() for v in (usual, whole))
            lasts = usual[at + 1] > GENTLE[0] * usual[at]
            return bool(lasts and not leaps and usual[at] > NEGLIGIBLE**2 * columns[:, -1].var())
    return False


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _residuals(columns: Floats, place: Floats, stride: int) -> Floats:
    """Return how far the last column lies from the cubics through its neighbours, less the others' part."""
    centres = np.arange(2 * stride, len(place) - 2 * stride)
    around = centres[:, None] + stride * _NEIGHBOURS
    distances = place[around] - place[centres, None]
    # Lagrange's weights, for the cubic's value at the centre.
    weights = np.ones(distances.shape)
    for own in range(4):
        others = np.delete(distances, own, axis=1)
        weights[:, own] = (others / (others - distances[:, [own]])).prod(axis=1)
    left = columns[centres] - np.einsum("rn,rnc->rc", weights, columns[around])
    left /= np.sqrt(1 + (weights**2).sum(axis=1, keepdims=True))
    inputs = left[:, :-1][:, np.abs(left[:, :-1]).max(axis=0) > 1e-9]
    return np.abs(left[:, -1] - inputs @ np.linalg.lstsq(inputs, left[:, -1])[0])
