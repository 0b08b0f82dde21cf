"""The special functions that NumPy lacks. SciPy takes longer to load than most predictions take, so it loads late.

`landau` is written so that Numba can compile it for one row. The kernels and the C export share the series here.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from symlab.arrays import Floats

ROOT_PI = math.sqrt(math.pi)
# Landau's density is 0 below the first of these in double precision, and under 1e-36 beyond the second.
LANDAU_ENDS = (-7.7, 1e18)
# It has a series for each of some even pieces of u/(u + LANDAU_STRETCH), where u = asinh(x).
LANDAU_STRETCH, LANDAU_PIECES = 8.0, 16
_LANDAU_TERMS, _FADDEEVA_TERMS, _QUADRATURE_POINTS = 14, 40, 300


def from_scipy(name: str) -> Callable[..., Floats]:
    def function(*arguments: Floats) -> Floats:
        import scipy.special

        return getattr(scipy.special, name)(*arguments)

    return function


def sinc(a: Floats) -> Floats:
    return np.where(a == 0, 1.0, np.sin(a) / a)


def log_erfc(a: Floats) -> Floats:
    return np.where(a > 0, np.log(from_scipy("erfcx")(a)) - a * a, np.log1p(from_scipy("erf")(-a)))


def lambertw(a: Floats) -> Floats:
    """Return the principal branch, which is real from -1/e up."""
    return np.where(a > -1 / math.e, from_scipy("lambertw")(a).real, np.where(a == -1 / math.e, -1.0, np.nan))


def wofz(a: Floats, b: Floats) -> Any:
    """Return Faddeeva's function of a + ib in the upper half plane."""
    return np.where(b >= 0, from_scipy("wofz")(a + 1j * np.abs(b)), complex(np.nan, np.nan))


def _faddeeva_series() -> Floats:
    """Return the coefficients of Weideman's rational series (SIAM J. Numer. Anal. 31, 1994), the highest first."""
    count = 2 * _FADDEEVA_TERMS
    angles = np.arange(1 - count, count) * math.pi / count
    t = FADDEEVA_SCALE * np.tan(angles / 2)
    waves = np.cos(np.outer(np.arange(_FADDEEVA_TERMS, 0, -1), angles))
    return waves @ (np.exp(-t * t) * (FADDEEVA_SCALE**2 + t * t)) / (2 * count)


FADDEEVA_SCALE = math.sqrt(_FADDEEVA_TERMS / math.sqrt(2))
FADDEEVA_SERIES = _faddeeva_series()


def _log_of_landau(x: Floats) -> Floats:
    """Return ln p(x) + exp(-x - 1), which is smooth. Each of two integrals serves where it does not oscillate."""
    low, high = np.minimum(x, 0)[:, None], np.maximum(x, 0)[:, None]
    # Zolotarev's integral, over an angle from 0 to π.
    angle = (np.arange(_QUADRATURE_POINTS) + 0.5) * math.pi / _QUADRATURE_POINTS
    growth = np.minimum(np.log(angle / np.sin(angle)) + 1 - angle / np.tan(angle), 50)
    rise = np.exp(-low - 1)
    below = np.log((rise * np.exp(growth - rise * np.expm1(growth))).mean(axis=1))
    # Landau's own integral, over the logarithm of its variable.
    logarithms, step = np.linspace(-19, 4, _QUADRATURE_POINTS, retstep=True)
    t = np.exp(logarithms) / (1 + high)
    integral = (t * np.exp(-t * np.log(t) - high * t) * np.sin(math.pi * t)).sum(axis=1) * step / math.pi
    return np.where(x < 0, below, np.log(integral) + np.exp(-high[:, 0] - 1))


def _landau_series() -> Floats:
    """Return a column for each piece, with Chebyshev's coefficients for `_log_of_landau`, the highest first."""
    angles = (np.arange(_LANDAU_TERMS) + 0.5) * math.pi / _LANDAU_TERMS
    share = LANDAU_FIRST + LANDAU_PIECE * (np.arange(LANDAU_PIECES) + (1 + np.cos(angles)[:, None]) / 2)
    logarithms = _log_of_landau(np.sinh(LANDAU_STRETCH * share / (1 - share)).ravel()).reshape(share.shape)
    series = np.cos(np.outer(np.arange(_LANDAU_TERMS), angles)) @ logarithms
    series[0] /= 2
    return np.ascontiguousarray(series[::-1]) * 2 / _LANDAU_TERMS


LANDAU_FIRST, _LAST = (math.asinh(end) / (math.asinh(end) + LANDAU_STRETCH) for end in LANDAU_ENDS)
LANDAU_PIECE = (_LAST - LANDAU_FIRST) / LANDAU_PIECES
LANDAU_SERIES = _landau_series()


def landau(x: Any) -> Any:
    """Return Landau's density as ROOT defines it, with its mode at -0.2228."""
    inside = np.minimum(np.maximum(x, LANDAU_ENDS[0]), LANDAU_ENDS[1])
    u = np.arcsinh(inside)
    place = (u / (u + LANDAU_STRETCH) - LANDAU_FIRST) / LANDAU_PIECE
    piece = np.int64(np.fmin(np.fmax(place, 0.0), LANDAU_PIECES - 1.0))
    place, last, before = 2 * (place - piece) - 1, 0.0, 0.0
    for term in range(_LANDAU_TERMS):
        last, before = 2 * place * last + (LANDAU_SERIES[term, piece] - before), last
    return np.exp(last - place * before - np.exp(-inside - 1))
