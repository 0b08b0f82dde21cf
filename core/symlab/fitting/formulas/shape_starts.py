"""What the line shapes say of their parameters: bounds, and guesses at where a peak is and how wide."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.definitions import fold_definitions
from symlab.expression.formula import Formula
from symlab.expression.parser import built_in
from symlab.expression.program import Program
from symlab.expression.shapes import LOWER_BOUNDS, SHAPES

# The ranges from which an argument is drawn, evenly in its logarithm. A length is in units of the peak's own width.
_NUMBERS = {"alpha": (0.7, 2.5), "n": (1.5, 8.0)}
_LENGTHS = {"sigma": (0.4, 1.3), "half_width": (0.3, 1.3), "width": (0.3, 1.0), "tau": (0.3, 4.0)}
# How often a tail is tried on the side that is not the usual one.
_MIRRORED = {"alpha": 0.15, "tau": 0.3}
_WIDTHS, _PLACES_EACH, _AT_RANDOM = 12, 4, 0.25


class Peak(NamedTuple):
    """One use of a shape: its first argument, and the numbers of the unknowns that stand alone as the others."""

    x: Program
    unknowns: dict[str, int]


@lru_cache(maxsize=16)
def peaks_of(formula: Formula) -> list[Peak]:
    """Return the line shapes in a formula. A `smear` counts as one that has only a width."""
    first, count = len(formula.columns), len(formula.columns) + len(formula.unknowns) + len(formula.holes)

    def peaks() -> Iterator[Peak]:
        for name, arguments, definition in fold_definitions([formula.program], formula.definitions, count)[1]:
            if definition is None and (name in SHAPES or name == "smear"):
                x, *others = arguments[name == "smear" :]
                roles = zip(
                    built_in(name).arguments[1:] if name in SHAPES else ["sigma"], others, strict=True
                )
                alone = {
                    role: part.variables[0] - first
                    for role, part in roles
                    if part.nodes == len(part.variables) == 1
                }
                yield Peak(x, {role: k for role, k in alone.items() if 0 <= k < len(formula.unknowns)})

    return list(peaks())


def lower_bounds(formula: Formula) -> dict[int, float]:
    """Return the lowest value of each unknown that is a width or a tail's power, by its number."""
    roles = (entry for peak in peaks_of(formula) for entry in peak.unknowns.items())
    return {number: LOWER_BOUNDS[role] for role, number in roles if role in LOWER_BOUNDS}


@np.errstate(all="ignore")
def draw_peaks(formula: Formula, X: Floats, y: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return `count` rows with a value for each unknown that a shape takes, and NaN for the others."""
    drawn = np.full((count, len(formula.unknowns)), np.nan)

    def between(low: float, high: float) -> Floats:
        return np.exp(rng.uniform(np.log(low), np.log(high), count))

    for peak in peaks_of(formula):
        if not peak.x.variables or max(peak.x.variables) >= len(formula.columns):
            continue
        x = peak.x.evaluate(X)
        if len(levels := np.unique(x[np.isfinite(x)])) < 3:
            continue
        places, widths, strengths = bumps_in(x[np.isfinite(x)], y[np.isfinite(x)])
        chosen = rng.choice(len(places), count, p=strengths / strengths.sum())
        place = np.where(rng.random(count) < _AT_RANDOM, rng.choice(levels, count), places[chosen])
        values = {role: between(*ends) for role, ends in _NUMBERS.items()} | {"mu": place}
        values |= {role: widths[chosen] * between(*ends) for role, ends in _LENGTHS.items()}
        for role, number in peak.unknowns.items():
            drawn[:, number] = values.get(role, values["width"]) * np.where(
                rng.random(count) < _MIRRORED.get(role, 0), -1, 1
            )
    return drawn


@np.errstate(all="ignore")
def bumps_in(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return places and widths at which rows stand out from those on either side, and how clearly they do.

    The root of the target is compared, so that a small peak on a low background has its chance.
    """
    order, levels = np.argsort(x, kind="stable"), np.unique(x)
    x, y = x[order], np.sqrt(y[order]) if y.min() >= 0 else y[order]
    totals, found = np.r_[0, np.cumsum(y)], []
    for width in np.geomspace(np.median(np.diff(levels)) * 0.7, np.ptp(levels) / 4, _WIDTHS):
        edges = np.searchsorted(x, x + width * np.array([[-3], [-1], [1], [3]]))
        left, middle, right = np.diff(totals[edges], axis=0) / np.diff(edges, axis=0)
        strengths = np.nan_to_num(middle - (left + right) / 2) * np.sqrt(edges[2] - edges[1])
        # Dips count too, but less.
        strengths = np.maximum(strengths, -strengths / 2)
        for _ in range(_PLACES_EACH):
            best = strengths.argmax()
            found.append((x[best], width, strengths[best] + 1e-300))
            strengths[np.abs(x - x[best]) < 3 * width] = 0.0
    return tuple(np.transpose(found))
