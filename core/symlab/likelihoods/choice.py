"""Which noise a table has.

The noise belongs to the measurement, so it is found from what neighbouring rows say about each other, and no formula
has a say. Only where the table has no such neighbours may a fitted curve stand in for them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.likelihoods.base import HALF_LOG_2PI, Likelihood
from symlab.likelihoods.kinds import AUTO, kinds_for
from symlab.likelihoods.measurements import Measurements
from symlab.likelihoods.outliers import far_rows, find_outliers, spikes
from symlab.likelihoods.smoother import find_sweeps, smooth

# Plain least squares is what a reader expects. A noise with a fitted shape needs odds against it of e to this power.
CLEAR_EVIDENCE = 4.0
# The table alone settles the noise only if its smooth values leave this many degrees of freedom.
_FEWEST_FREE_ROWS = 12
_MOST_ROWS = 3000
_TAILS = (2.0, 4.0, 8.0)
_MOST_ASYMMETRY = 0.6
_MOST_CORRELATION = 0.95
# The e-folds, of either sign, over which the miss of an outlier may range.
_E_FOLDS_OF_OUTLIERS = 30


class WeighedNoise(NamedTuple):
    """A noise, and -ln of its probability given a sample, apart from a constant."""

    noise: Likelihood
    score: float
    # Whether it is the one that was passed in to be compared with the others.
    is_own: bool = False


@dataclass(frozen=True, eq=False)
class NoiseSample:
    """Rows around smooth values. `freedom` is the share of each row's scatter that its residual keeps.

    If the values come from a formula, `slopes` may give a column for each way in which a refit could move them.
    Each noise is then judged on what the fit under that very noise would leave.
    """

    measured: Measurements
    smoothed: Floats
    freedom: Floats
    slopes: Floats | None = None

    @classmethod
    def around(
        cls, measured: Measurements, curve: Floats, parameters: int, slopes: Floats | None = None
    ) -> "NoiseSample":
        """Return the rows around a curve that was fitted with so many parameters."""
        return cls(measured, curve, np.full(len(curve), max(1 - parameters / len(curve), 1e-3)), slopes)

    @staticmethod
    def some_of(kept: Mask) -> Ints:
        """Return these rows, or as many of them as are worth the time."""
        rows = np.flatnonzero(kept)
        if len(rows) > _MOST_ROWS:
            return np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
        return rows

    def take(self, kept: Mask | Ints) -> "NoiseSample":
        rows = self.some_of(kept) if kept.dtype == np.bool_ else kept  # type: ignore[arg-type]
        slopes = None if self.slopes is None else self.slopes[rows]
        return NoiseSample(self.measured[rows], self.smoothed[rows], self.freedom[rows], slopes)

    @np.errstate(all="ignore")
    def weigh(self, kinds: Sequence[type[Likelihood]], also: Likelihood | None = None) -> list[WeighedNoise]:
        """Return the candidates of these kinds, each of the size that suits the rows, the likeliest first.

        `also` is weighed with them, at the odds of the best candidate of its own kind.
        """
        candidates = [candidate for kind in kinds for candidate in kind.candidates(self)]
        if certain := [noise for noise, odds in candidates if odds == -math.inf]:
            return [WeighedNoise(certain[0], 0.0)]
        judged = [(*self._judge(noise), odds) for noise, odds in candidates]
        judged.sort(key=lambda each: each[1] + each[3])
        if also is not None:
            odds = next((odds for noise, _, _, odds in judged if type(noise) is type(also)), 0.0)
            judged.append((*self._judge(also), odds))
        # Long tails make the squares of residuals scatter more, so each says less (Koenker, J. Econom. 17, 1981).
        dilution = 1.0 if judged[0][0].is_known else max(1.0, (judged[0][2] - 1) / 2.4)
        dilution *= self._rows_per_independent_square(judged[0][0])
        weighed = [
            WeighedNoise(noise, nll / dilution + odds, place == len(candidates))
            for place, (noise, nll, _, odds) in enumerate(judged)
        ]
        return sorted(weighed, key=lambda each: each.score)

    def _rows_per_independent_square(self, noise: Likelihood) -> float:
        """Neighbours that share their residual also share its size, and are no separate evidence of the noise."""
        inputs = list(self.measured.varying_inputs.values())
        pulls = np.nan_to_num(np.tanh(noise.pulls(self.measured, self.smoothed) / 3))
        pulls = pulls[np.argsort(inputs[0], kind="stable")] if len(inputs) == 1 else pulls
        correlation = pulls[1:] @ pulls[:-1] / (pulls @ pulls or 1.0)
        square = np.clip(correlation - 1 / math.sqrt(len(pulls)), 0, _MOST_CORRELATION) ** 2
        return float((1 + square) / (1 - square))

    def _judge(self, noise: Likelihood) -> tuple[Likelihood, float, float]:
        """Return the noise at its best size, its restricted -ln L, and the kurtosis of its pulls.

        The restricted likelihood (Patterson and Thompson, Biometrika 58, 1971) allows for the scatter that the smooth
        values have absorbed, which matters most on few rows.
        """
        measured, values, freedom = self.measured, self.smoothed, self.freedom
        sigma = np.maximum(noise.relative_sigma(measured, values), noise.spacing / 3)
        absorbed = -(1 - freedom) @ np.log(sigma)
        if self.slopes is not None and np.isfinite(sigma).all():
            basis, triangle = np.linalg.qr(self.slopes / sigma[:, None])
            values = values + sigma * (basis @ ((measured.y - values) / sigma @ basis))
            absorbed, freedom = np.log(np.abs(triangle.diagonal())).sum(), 1 - (basis**2).sum(axis=1)
        squares = np.maximum((measured.y - values) ** 2, freedom * measured.rounding_variance) / sigma**2
        count = max(float(freedom.sum()), 1e-3)
        variance = squares.sum() / count
        if noise.is_known:
            # A smooth value may overshoot the ends of what can be counted.
            inside = np.where(noise.sigma(measured, values) < noise.spacing / 3, 0.9, 1.0)
            values = np.clip(values, measured.y.min(), measured.y.max()) * inside + measured.y * (1 - inside)
            nll = float(noise.nll(measured, values).sum()) - (len(values) - count) * HALF_LOG_2PI
        else:
            nll = float(np.log(sigma).sum()) + count * (np.log(variance) / 2 + 0.5 + HALF_LOG_2PI)
        if not math.isfinite(nll + absorbed + variance):
            return noise, math.inf, 3.0
        kurtosis = float(((squares / variance) ** 2).sum() / (freedom**2).sum())
        return noise if noise.is_known else noise.scaled(math.sqrt(variance)), float(nll + absorbed), kurtosis


def plainest(weighed: Sequence[WeighedNoise], measured: Measurements) -> Likelihood:
    """Return the likeliest noise, where one with a fitted shape counts only if the evidence for it is clear."""

    def score(each: WeighedNoise) -> float:
        return each.score + CLEAR_EVIDENCE * (not (each.noise.is_known or each.noise.is_even(measured)))

    return min(weighed, key=score).noise


@dataclass(frozen=True, eq=False)
class NoiseSurvey:
    """What a table says of its noise.

    Attributes:
        noise: The kind, with its shape. Its size is a first estimate.
        smoothed: A smooth value for each row, at which `noise.sigma` may be taken before there is any curve.
        outliers: The lone rows that lie far from their neighbours.
        tails: Student's degrees of freedom, if the other rows scatter with long tails on both sides.
        is_settled: Whether the table alone has decided it, so that no curve need stand in.
        is_given: Whether the user or the file has said what it is, so that nothing can change it.
    """

    noise: Likelihood
    smoothed: Floats
    outliers: Mask
    tails: float | None = None
    is_settled: bool = True
    is_given: bool = False

    def description_length(self, measured: Measurements, curve: Floats, parameters: int = 0) -> float:
        """Return -ln L of the rows around a curve, in which each outlier costs what it takes to state its value."""
        rows, values = measured[~self.outliers], curve[~self.outliers]
        noise = replace(self.noise, tails=self.tails).sized_to(rows, values, len(rows) - parameters)
        misses = np.abs(measured.y - curve)[self.outliers]
        length = float(
            noise.nll(rows, values).sum() + np.log(_E_FOLDS_OF_OUTLIERS * len(curve) * misses).sum()
        )
        length += CLEAR_EVIDENCE * (bool(self.tails) + (not (noise.is_known or noise.is_even(rows))))
        return length if length < math.inf else math.inf


@np.errstate(all="ignore")
def first_guess(measured: Measurements, name: str = AUTO) -> NoiseSurvey:
    """Return the noise that is likeliest before any row is compared with another. It is final if it `is_given`."""
    kinds, none = kinds_for(name, measured), np.zeros(len(measured), dtype=np.bool_)
    blind = NoiseSample.around(measured, measured.y, 0).take(~none)
    candidates = [WeighedNoise(*next(kind.candidates(blind))) for kind in kinds]
    noise = plainest(candidates, measured)
    has_no_shape = len(kinds) == 1 and (noise.is_known or noise.is_even(measured))
    is_given = has_no_shape or any(candidate.score == -math.inf for candidate in candidates)
    return NoiseSurvey(noise, measured.y, none, is_settled=is_given, is_given=is_given)


@np.errstate(all="ignore")
def survey_noise(measured: Measurements, name: str = AUTO) -> NoiseSurvey:
    """Return the noise that the table shows by itself, of the kinds that `--noise NAME` allows."""
    guess, sweeps = first_guess(measured, name), find_sweeps(measured)
    outliers = spikes(measured, sweeps)
    sample = NoiseSample(measured, *smooth(measured, sweeps, outliers))
    if guess.is_given:
        return replace(guess, smoothed=sample.smoothed, outliers=outliers)
    if sample.freedom.sum() < _FEWEST_FREE_ROWS:
        return replace(guess, outliers=outliers)
    return _survey(sample, kinds_for(name, measured), outliers)


@np.errstate(all="ignore")
def survey_around(
    measured: Measurements, curve: Floats, parameters: int = 0, name: str = AUTO
) -> NoiseSurvey:
    """Return the noise around a fitted curve, which stands in for the smooth values of a table that has none.

    The curve's misfit is taken for noise here, so the caller must see that its residuals show no pattern.
    """
    sample, kinds = NoiseSample.around(measured, curve, parameters), kinds_for(name, measured)
    is_finite = np.isfinite(curve)
    if not is_finite.any():
        return survey_noise(measured, name)
    # An outlier would distort the noise by which it is to be found, so the first look leaves out the worst rows.
    misses = np.abs(measured.y - curve) / measured.errors_towards(curve)
    sizes = np.hypot(curve, np.quantile(np.abs(curve[is_finite]), 0.1))
    worst = far_rows(measured, misses, parameters)[0] & far_rows(measured, misses / sizes, parameters)[0]
    first = plainest(sample.take(is_finite & ~worst).weigh(kinds), measured)
    outliers = find_outliers(measured, first.pulls(measured, curve), parameters, first.is_known)
    if not np.array_equal(outliers, worst):
        return replace(_survey(sample, kinds, outliers | ~is_finite), outliers=outliers, is_settled=False)
    tails = _long_tails(sample.take(is_finite & ~outliers), first)
    return NoiseSurvey(first, curve, outliers, tails, is_settled=False)


def _survey(sample: NoiseSample, kinds: Sequence[type[Likelihood]], outliers: Mask) -> NoiseSurvey:
    some = sample.take((sample.freedom > 0) & ~outliers)
    noise = plainest(some.weigh(kinds), sample.measured)
    return NoiseSurvey(noise, sample.smoothed, outliers, _long_tails(some, noise))


def _long_tails(sample: NoiseSample, noise: Likelihood) -> float | None:
    """Return Student's degrees of freedom if the rows clearly ask for them, and on both sides alike."""
    if noise.is_known:
        return None
    measured, values, count = sample.measured, sample.smoothed, len(sample.smoothed)
    pulls = noise.pulls(measured, values)
    sides = np.sign(pulls[np.argsort(-np.abs(pulls))[: max(count // 10, 1)]])
    if abs(sides.mean()) > _MOST_ASYMMETRY or measured.step > np.median(np.abs(measured.y - values)):
        return None

    def nll(tails: float | None) -> float:
        tried = replace(noise, tails=tails).sized_to(measured, values, count)
        return float(tried.nll(measured, values).sum()) + 2 * CLEAR_EVIDENCE * bool(tails)

    return min((None, *_TAILS), key=nll)
