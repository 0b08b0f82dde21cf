"""The gap: how far P - T·Q = 0 is from having a solution, as the least angle between a P and a T·Q."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints

# The gap that rounding the search's rows can leave.
EXACT = 3e-8
_MOST_STEPS = 14


class Notch(NamedTuple):
    """A slope at which the gap dips, and the gap there as a share of the gap on either side."""

    slope: float
    sharpness: float


def sides(letters: Floats, targets: Floats, degrees: Ints) -> Floats:
    """Return the terms of P and of T·Q, with all measurements at one size, by guess, side, term and row.

    `letters` is by guess, letter and row, and `degrees` has the letters' powers for each term.
    """
    rows = 40 + 3 * len(degrees)
    letters, targets = letters[..., :rows], targets[:, None, :rows]
    powers = np.cumprod([np.ones_like(letters), *[letters] * degrees.max()], axis=0).transpose(1, 2, 0, 3)
    terms = powers[:, np.arange(degrees.shape[1]), degrees].prod(axis=2)
    sizes = (abs(terms) / abs(terms).mean(axis=2, keepdims=True)).sum(axis=1, keepdims=True)
    terms /= sizes * (abs(targets) + abs(targets).mean(axis=2, keepdims=True))
    return np.stack([terms, terms * targets], axis=1)


def gaps(both: Floats) -> Floats:
    """Return the gap of each guess, from its `sides`."""
    found, defined = np.ones(len(both)), np.isfinite(both).all(axis=(1, 2, 3))
    found[defined] = np.linalg.svd(_apart(both[defined])[0], compute_uv=False)[:, -1]
    return found


def strongest_below(both: Floats) -> int:
    """Return the term that weighs most in the Q that comes closest, for the first guess."""
    apart, triangle = _apart(both)
    return int(abs(np.linalg.solve(triangle[0], np.linalg.svd(apart[0])[2][-1])).argmax())


def _apart(both: Floats) -> tuple[Floats, Floats]:
    """Return what no P reaches of an orthonormal basis of the T·Q, and their terms in that basis."""
    guesses, _, count, rows = both.shape
    terms = (both / np.linalg.norm(both, axis=3, keepdims=True)).reshape(guesses, 2 * count, rows)
    coordinates = np.asarray(np.linalg.qr(terms.transpose(0, 2, 1), mode="r"))
    basis, triangle = np.linalg.qr(coordinates[..., count:])
    return basis[:, count:], triangle


def deepest_notch(gaps_at: Callable[[list[float]], Floats], slopes: Floats) -> Notch:
    """Follow the deepest dip among these slopes to its bottom, where the gap's square is a parabola."""
    tried = list(zip(gaps_at(slopes.tolist()).tolist(), slopes.tolist(), strict=True))
    triples = zip(tried, tried[1:], tried[2:], strict=False)
    dips = [sorted((a, b, c)) for a, b, c in triples if b < min(a, c) and b[0] < 0.8 * max(a, c)[0]]
    if not dips:
        raise ArithmeticError("no slope stands out")
    tried = min(dips)
    rim = tried[2][0]
    for step in range(_MOST_STEPS):
        (g0, s0), (g1, s1), (g2, s2) = tried[:3]
        if g0 < EXACT / 30 or len({s0, s1, s2}) < 3:
            break
        rise, other_rise = (g1**2 - g0**2) / (s1 - s0), (g2**2 - g0**2) / (s2 - s0)
        slope = (s0 + s1) / 2 - rise * (s2 - s1) / (other_rise - rise) / 2
        tried = sorted([*tried, (float(gaps_at([slope])[0]), slope)])
        if tried[2][1] == s2 or (step and tried[0][0] > 0.8 * tried[2][0]):
            break
    return Notch(tried[0][1], tried[0][0] / rim)
