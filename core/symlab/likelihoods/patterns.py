"""Patterns in residuals: a stretch of rows that miss on one side, or a wave that runs through them.

Each is a score test for one more term in the formula. The term is first freed of whatever a refit of the present
parameters could absorb, which is most of a broad feature. Its chance then allows for every place, width and
frequency that was looked at.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints

# Each stretch is this many times as long as the last, and is tried at so many offsets within its own length.
_LENGTH_STEP, _OFFSETS = 1.45, 4
# Overlapping stretches of one length count as this many independent trials for each length that fits in the rows.
_TRIALS_PER_LENGTH = 2.0
# A wave is looked for at this many frequencies for each cycle, and the search for one counts so many times over.
_OVERSAMPLING, _AGAINST_WAVES = 4, 12.0
_FEWEST_CYCLES, _MOST_CYCLES, _FEWEST_ROWS_FOR_WAVES = 2.5, 1024, 12
# The long side of skewed noise is longer than that of counts with the same skewness.
_SKEWED_TAIL = 1.6
_ROBUST_PASSES = 8


class Pattern(NamedTuple):
    """Where the rows miss, along the axis of this name, and the chance that noise alone would show as much.

    It is a wave if it has a `period`, and otherwise the stretch from `low` to `high`. `pull` is its significance in
    σ, positive where the rows lie above the curve. `shape` has its value on each row.
    """

    axis: str
    low: float
    high: float
    period: float | None
    pull: float
    chance: float
    shape: Floats


@dataclass(frozen=True, eq=False)
class Residuals:
    """Whitened residuals after a fit. `basis` has an orthonormal column for each way that a refit could move them.

    `skewness` is what each row's noise is known to have. If the noise `is_known`, the pulls have a variance of 1.
    """

    pulls: Floats
    basis: Floats
    skewness: Floats
    is_known: bool
    freedom: int

    @property
    def weights(self) -> Floats:
        """A row that expects less than one count says little, however large its pull."""
        return 1 / np.maximum(np.abs(self.skewness), 1)

    def undragged(self) -> Floats:
        """Return the pulls around the fit of least absolute deviations, which a few far rows cannot drag along."""
        pulls = self.pulls
        for _ in range(_ROBUST_PASSES if self.basis.size else 0):
            weights = np.hypot(pulls, 0.7 * np.median(np.abs(pulls)) + 1e-300) ** -0.5
            weights /= weights.max()
            pulls = pulls - self.basis @ np.linalg.lstsq(self.basis * weights[:, None], pulls * weights)[0]
        return pulls

    def without(self, shape: Floats) -> "Residuals":
        """Return what is left once a term of this shape has been fitted too."""
        shape = shape - self.basis @ (shape @ self.basis)
        shape = shape / (np.linalg.norm(shape) or 1.0)
        pulls, basis = self.pulls - shape * (shape @ self.pulls), np.column_stack([self.basis, shape])
        return Residuals(pulls, basis, self.skewness, self.is_known, self.freedom - 1)


@np.errstate(all="ignore")
def strongest_pattern(
    residuals: Residuals, axes: Mapping[str, Floats], with_waves: bool = True
) -> Pattern | None:
    """Return the least likely pattern along any of these axes, or None if there are too few rows to have one."""
    if residuals.freedom < 2 or not residuals.pulls.any():
        return None
    found = [_stretch(name, x, residuals) for name, x in axes.items()]
    # Sparse counts are too far from Gaussian for a periodogram.
    if (
        with_waves
        and (residuals.weights**2).sum() >= _FEWEST_ROWS_FOR_WAVES
        and residuals.weights.mean() > 0.7
    ):
        found += [_wave(name, x, residuals) for name, x in axes.items()]
    if not found:
        return None
    best = min(found, key=lambda pattern: (pattern.chance, -abs(pattern.pull)))
    return best._replace(chance=min(best.chance * len(axes), 1.0))


@np.errstate(all="ignore")
def as_a_stretch(pattern: Pattern, residuals: Residuals, x: Floats) -> Pattern:
    """Return the worst stretch in place of a wave so slow that it only says that the curve bends the wrong way."""
    if pattern.period is None or pattern.period < np.ptp(x) / _FEWEST_CYCLES:
        return pattern
    stretch = _stretch(pattern.axis, x, residuals)
    return stretch if abs(stretch.pull) > 0.7 * pattern.pull else pattern


@lru_cache(8)
def _stretches(count: int) -> tuple[Ints, Ints, Floats]:
    """Return the starts and ends of the stretches to try, and how many trials the search for each stands for."""
    lengths = np.unique((2 * _LENGTH_STEP ** np.arange(math.log(count, _LENGTH_STEP))).round().astype(int))
    lengths = lengths[lengths <= max(2, 0.7 * count)].tolist()
    starts = [np.r_[0 : count - n : max(1, n // _OFFSETS), count - n] for n in lengths]
    sizes = np.repeat(lengths, [len(each) for each in starts])
    # A step is a stretch that runs to the end.
    steps = np.arange(2, count - 1, count // 256 + 1)
    trials = np.r_[count / sizes, np.full(len(steps), 4.0)] * _TRIALS_PER_LENGTH * (len(lengths) + 1)
    first = np.concatenate(starts)
    return np.r_[first, steps], np.r_[first + sizes, np.full(len(steps), count)], trials


def _stretch(name: str, x: Floats, residuals: Residuals) -> Pattern:
    order, pulls, weights = np.argsort(x, kind="stable"), residuals.pulls, residuals.weights
    starts, ends, trials = _stretches(len(x))
    columns = np.vstack(
        [
            weights * pulls,
            weights**2,
            weights**2 * weights * residuals.skewness,
            pulls**2,
            pulls**2 * pulls,
            weights * residuals.basis.T,
        ]
    )
    running = np.zeros((len(x) + 1, len(columns)))
    np.cumsum(columns.T[order], axis=0, out=running[1:])
    within = running[ends] - running[starts]
    (total, norm, third, squares, cubes), absorbed = within[:, :5].T, within[:, 5:]
    variance = norm - np.einsum("ij,ij->i", absorbed, absorbed)
    scores = np.where(variance > 1e-6 * norm, total / np.sqrt(np.abs(variance)), 0.0)
    sigmas, is_absolute = _in_sigmas(scores**2, 1, residuals)
    # The skewness of noise that is not known comes from the rows outside the stretch, as far as it is beyond chance.
    outside = np.maximum(len(x) - (ends - starts), 1)
    observed = (running[-1, 4] - cubes) / outside / ((running[-1, 3] - squares) / outside) ** 1.5
    observed = np.maximum(np.nan_to_num(observed) * np.sign(scores) - np.sqrt(6 / outside) / 2, 0)
    skewness = third / norm**1.5 * np.sign(scores)
    skewness = np.maximum(skewness, ~is_absolute * _SKEWED_TAIL * observed / np.sqrt(ends - starts))
    sigmas = _less_skewness(sigmas, skewness)
    best = int(np.argmax(sigmas**2 / 2 + np.log(sigmas + 0.5) - np.log(trials)))
    rows, shape = order[starts[best] : ends[best]], np.zeros(len(x))
    shape[rows] = weights[rows]
    chance = math.erfc(sigmas[best] / math.sqrt(2)) * trials[best]
    pull = float(scores[best]) if residuals.is_known else math.copysign(sigmas[best], scores[best])
    before = order[: starts[best]]
    if (
        ends[best] == len(x)
        and 0 < len(before) < len(rows)
        and abs(pulls[before].mean()) > abs(pulls[rows].mean())
    ):
        # A step is better told from its shorter side.
        rows, pull = before, -pull
    return Pattern(name, float(x[rows[0]]), float(x[rows[-1]]), None, pull, float(chance), shape)


def _wave(name: str, x: Floats, residuals: Residuals) -> Pattern:
    """Lomb and Scargle's periodogram, from Fourier transforms of the rows gathered on a fine grid."""
    cycles, weights = min(len(x) // 2, _MOST_CYCLES), residuals.weights
    cells = 2 ** math.ceil(math.log2(8 * cycles))
    places = ((x - x.min()) / np.ptp(x) * cells).round().astype(np.int64)
    columns = (weights**2, weights * residuals.pulls, *(weights * residuals.basis.T))
    gathered = np.array([np.bincount(places, each, cells + 1) for each in columns])
    sizes = np.abs(gathered).max(axis=1, keepdims=True) + 1e-300
    spectra = np.fft.rfft((gathered / sizes).astype(np.float32), _OVERSAMPLING * cells)
    spectra = spectra[:, : 2 * _OVERSAMPLING * cycles] * sizes
    tried = np.arange(_OVERSAMPLING // 2, _OVERSAMPLING * cycles)
    norm, doubled = spectra[0, 0].real, spectra[0, 2 * tried]
    total, absorbed = spectra[1, tried], spectra[2:, tried]
    # The products of the cosine and the sine, less the part that a refit would absorb.
    cc = (norm + doubled.real) / 2 - (absorbed.real**2).sum(axis=0) + 1e-4 * norm
    ss = (norm - doubled.real) / 2 - (absorbed.imag**2).sum(axis=0) + 1e-4 * norm
    cs = doubled.imag / 2 - (absorbed.real * absorbed.imag).sum(axis=0)
    cosine = (ss * total.real - cs * total.imag) / (cc * ss - cs**2)
    sine = (cc * total.imag - cs * total.real) / (cc * ss - cs**2)
    sigmas = _in_sigmas(cosine * total.real + sine * total.imag, 2, residuals)[0]
    trials = _AGAINST_WAVES * (1 + tried / _OVERSAMPLING) * math.log(cycles)
    best = int(np.argmax(sigmas**2 / 2 - np.log(trials)))
    phases = 2 * math.pi * tried[best] * places / (_OVERSAMPLING * cells)
    shape = weights * (cosine[best] * np.cos(phases) - sine[best] * np.sin(phases))
    period, chance = np.ptp(x) * _OVERSAMPLING / tried[best], np.exp(-(sigmas[best] ** 2) / 2) * trials[best]
    return Pattern(
        name, float(x.min()), float(x.max()), float(period), float(sigmas[best]), float(chance), shape
    )


def _in_sigmas(gains: Floats, terms: int, residuals: Residuals) -> tuple[Floats, np.ndarray]:
    """Return the significance of falls in χ², and where it rests on the known σ and not on what is left over.

    A known σ counts only if it explains what is left, or else errors that are too small would show as a pattern.
    """
    total, freedom = residuals.pulls @ residuals.pulls, max(residuals.freedom - terms, 1)
    gains = np.clip(np.nan_to_num(gains), 0, total * (1 - 1e-12))
    is_absolute = residuals.is_known & (total - gains < freedom + 1.5 * math.sqrt(2 * freedom))
    estimated = (freedom - 1 + terms / 2) * -np.log1p(-gains / total)
    squares = np.where(is_absolute, gains, np.minimum(estimated, gains) if residuals.is_known else estimated)
    return np.sqrt(squares), is_absolute


def _less_skewness(sigmas: Floats, skewness: Floats) -> Floats:
    """Return the significance that such an excess has among counts with this skewness, where that is positive."""
    excess = np.maximum(sigmas * skewness, 1e-4)
    return sigmas * np.sqrt(2 * ((1 + excess) * np.log1p(excess) - excess)) / excess
