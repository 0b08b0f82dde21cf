"""What the transformer sees of a set: elements that depend on neither its points' order nor its units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats

POINTS = 128
PATCHES = 16
# The middles of equal cells, so that no point falls on a singularity at an end or at the centre.
GRID = (np.arange(POINTS) + 0.5) / POINTS

_DEGREES = 20
_POLYNOMIALS = np.linalg.qr(np.polynomial.legendre.legvander(2 * GRID - 1, _DEGREES))[0].astype(np.float32)
_WINDOW = np.hanning(POINTS).astype(np.float32)
_PATCH_MIDDLES = GRID.reshape(PATCHES, -1).mean(axis=1)


class Features(NamedTuple):
    """A set's elements: a patch for each stretch of neighbouring points, and two for the whole curve."""

    patches: Floats
    spectrum: Floats
    moments: Floats


WIDTHS = {"patches": 5 * POINTS // PATCHES + 10, "spectrum": POINTS // 2, "moments": 2 * _DEGREES + 4}


def on_grid(x: Floats, y: Floats) -> Floats:
    """Return `y` at evenly spaced values from the least `x` to the greatest."""
    order = np.lexsort((y, x))
    return np.interp(np.linspace(x.min(), x.max(), POINTS), x[order], y[order])


def of_sets(sets: Sequence[tuple[Floats, Floats]]) -> Features:
    """Return the features of one variable's sets of (x, y), as a batch of one."""
    ends = np.array([[(x.min(), x.max()) for x, _ in sets]])
    return of_curves(ends, np.array([[on_grid(x, y) for x, y in sets]]))


def of_curves(ends: Floats, curves: Floats) -> Features:
    """Return the features of curves on the grid, (batch, sets, POINTS), whose x runs between `ends`."""
    ends = ends / np.abs(ends).max(axis=-1, keepdims=True)
    y = _single(_unit(curves - curves.mean(axis=-1, keepdims=True)))
    # Every form has a free scale, so a curve and its negative are the same problem.
    lean = (y * (y * y + _POLYNOMIALS[:, 1] * 4)).sum(axis=-1, keepdims=True)
    y = np.where(lean < 0, -y, y)
    parts = _patches(ends, y), _spectrum(y), _moments(ends, y)
    return Features(*map(_single, parts))


def _single(values: Floats) -> Floats:
    return values.astype("float32")


def _unit(values: Floats) -> Floats:
    size = np.sqrt((values * values).mean(axis=-1, keepdims=True))
    return values / np.where(size > 0, size, 1)


def _squash(values: Floats) -> Floats:
    return np.copysign(np.log(1 + np.abs(values)), values)


def _patches(ends: Floats, y: Floats) -> Floats:
    slope = _unit(np.gradient(y, axis=-1))
    bend = np.gradient(slope, axis=-1)
    typical_bend = np.abs(bend).mean(axis=-1, keepdims=True) + 1e-3
    level = y - np.median(y, axis=-1, keepdims=True)
    channels = (
        y,
        _squash(level / (np.abs(level).mean(axis=-1, keepdims=True) + 1e-6) * 4) / 1.5,
        _squash(2 * slope),
        np.log(np.abs(slope) + 3e-3) / 2 + 0.5,
        _squash(2 * bend / typical_bend),
    )
    shape = (*y.shape[:-1], PATCHES, -1)
    x = ends[..., :1] + (ends[..., 1:] - ends[..., :1]) * _PATCH_MIDDLES
    waves = [np.broadcast_to(np.cos(np.pi * k * _PATCH_MIDDLES), x.shape) for k in (1, 2, 3, 4, 6, 8, 12)]
    place = 1.5 * np.stack([x, 2 * np.abs(x) - 1, np.exp(-50 * x * x), *waves], axis=-1)
    return np.concatenate([*(channel.reshape(shape) for channel in channels), place], axis=-1)


def _spectrum(y: Floats) -> Floats:
    trend = y @ _POLYNOMIALS[:, :2] @ _POLYNOMIALS[:, :2].T
    amplitudes = np.abs(np.fft.rfft((y - trend) * _WINDOW))[..., None, 1:]
    return np.log(amplitudes + 3e-3) / 2.5 + 0.8


def _moments(ends: Floats, y: Floats) -> Floats:
    """Return the curve's share in each orthogonal polynomial, what each degree leaves, and its symmetry."""
    shares = (y @ _POLYNOMIALS)[..., 1:] / POINTS**0.5
    left = np.maximum(1 - np.cumsum(shares * shares, axis=-1), 0)
    mirrored = [np.mean((y + sign * y[..., ::-1]) ** 2, axis=-1, keepdims=True) for sign in (1, -1)]
    errors = np.log(np.concatenate([left, *mirrored], axis=-1) + 1e-6) / 4 + 1.5
    return np.concatenate([_squash(shares * 200) / 2.5, errors, ends], axis=-1)[..., None, :]
