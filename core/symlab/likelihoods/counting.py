"""Noise that comes from counting: events in a bin, or successes out of trials."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Ge

from symlab.arrays import Floats
from symlab.likelihoods.base import HALF_LOG_2PI, Interval, Likelihood, Positive, Scatter
from symlab.likelihoods.measurements import Measurements

if TYPE_CHECKING:
    from numpy.random import Generator

# Whole numbers are likelier to be counts than readings by these odds, as a logarithm. The odds grow with each e-fold
# that the values span, and where they come near to 0, since an instrument's range is seldom set so coarsely.
_FOR_COUNTS, _FOR_EACH_E_FOLD, _FOR_FEW_COUNTS, _FEW_COUNTS = 1.5, 2.5, 4.0, 10
# Any rounded readings are multiples of a step, so they must clearly scatter as counts of that size do.
_AGAINST_SCALED_COUNTS = 5.0
_LEAST_MEAN = 1e-9
_ONE_SIGMA = 0.15865525393145707
# χ²'s own distribution serves while the deviance's true mean is within this many standard deviations of its own.
_NEGLIGIBLE_SHIFT = 0.25
_MOST_TRIALS, _FRACTIONS_LOOKED_AT, _MANY_COUNTS = 10_000, 48, 10


@dataclass(frozen=True, kw_only=True)
class CountingNoise(Likelihood):
    """What counts have in common. Their χ² is the likelihood's (Baker and Cousins, NIM 221, 1984).

    `scale` is 1 unless the rows proved to scatter more than counts do. An interval ends on values that can be measured.
    If it `holds_at_least` its level it is rounded outward, and otherwise to the ends that come nearest to that level.
    """

    shrinks_to_zero = True

    holds_at_least: bool = True

    def _outcomes(self, measured: Measurements, values: Floats) -> list[Floats]:
        """Return the counts that a value stands for: of events, or of successes and of failures."""
        raise NotImplementedError

    def _distribution(self, expected: Measurements, error: Floats) -> Any:
        """Return SciPy's distribution of the first count, around a curve that has this standard error."""
        raise NotImplementedError

    @property
    def is_known(self) -> bool:
        return self.scale == 1

    @property
    def as_stated(self) -> Likelihood:
        return replace(self, scale=1.0)

    def pulls(self, measured: Measurements, predicted: Floats) -> Floats:
        pairs = zip(self._outcomes(measured, measured.y), self._outcomes(measured, predicted), strict=True)
        squares = np.sum([_deviances(counts, means) for counts, means in pairs], axis=0)
        return np.sign(measured.y - predicted) * np.sqrt(np.maximum(squares, 0)) / self.scale

    def nll(self, measured: Measurements, predicted: Floats) -> Floats:
        counts = self._outcomes(measured, measured.y)
        at_best = np.sum([_nll_at_own_mean(each) for each in counts], axis=0)
        if len(counts) > 1:
            at_best -= _nll_at_own_mean(np.sum(counts, axis=0))
        return self.pulls(measured, predicted) ** 2 / 2 + at_best + math.log(self.scale * self.spacing)

    def p_value(self, measured: Measurements, predicted: Floats, freedom: int, penalty: float = 0.0) -> float:
        """Where few counts are expected, the deviance's own mean and variance count (Kaastra, A&A 605, 2017)."""
        from scipy.special import chdtrc

        deviance = self.deviance(measured, predicted) + penalty
        mean, variance = self._moments(measured, predicted)
        if abs(mean - len(measured)) < _NEGLIGIBLE_SHIFT * math.sqrt(2 * freedom):
            return float(chdtrc(freedom, deviance))
        mean, unit = max(mean - len(measured) + freedom, mean / 2), variance / mean / 2
        return float(chdtrc(mean / unit, deviance / unit))

    def _moments(self, measured: Measurements, predicted: Floats) -> tuple[float, float]:
        """Return the mean and the variance that the deviance of these rows has around the true curve."""
        logs = np.log(np.fmax(self._outcomes(measured, predicted)[0], _LEAST_MEAN))
        grid, means, variances = _moments_of_the_deviance()
        return float(np.interp(logs, grid, means).sum()), float(np.interp(logs, grid, variances).sum())

    def interval(self, expected: Measurements, error: Floats, level: float, freedom: int | None) -> Interval:
        if self.for_new_rows or not self.is_known:
            return super().interval(expected, error, level, freedom)
        counts = self._distribution(expected, error)
        lower, upper = counts.ppf((1 - level) / 2), counts.ppf((1 + level) / 2)
        if not self.holds_at_least:
            ends = np.array([[lower, upper], [lower + 1, upper], [lower, upper - 1], [lower + 1, upper - 1]])
            held = counts.cdf(ends[:, 1]) - counts.cdf(ends[:, 0] - 1)
            nearest = np.argmin(np.where(held > 0, np.abs(held - level), np.inf), axis=0)
            lower, upper = np.take_along_axis(ends, nearest[None, None], axis=0)[0]
        return Interval(self._reading(expected, lower), self._reading(expected, upper))

    def simulate(self, expected: Measurements, rng: "Generator") -> Floats:
        return self._reading(expected, self._distribution(expected, 0 * expected.y).rvs(random_state=rng))

    def _reading(self, expected: Measurements, counts: Floats) -> Floats:
        return counts


@dataclass(frozen=True, kw_only=True)
class Poisson(CountingNoise):
    """The target counts events, so its variance is the curve's value."""

    law = "poisson"
    spacing = 1.0

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        y = measured.y
        are_counts = measured.weights is None and y.min() >= 0 and y.max() < 2**53 and not (y % 1).any()
        needs = "Poisson noise needs counts: a target of whole numbers from 0 up, without weights."
        return super().refusal(measured) or needs * (not are_counts)

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        least, most = np.maximum(np.quantile(sample.smoothed, [0.05, 0.95]), 1)
        odds = (
            _FOR_COUNTS + _FOR_EACH_E_FOLD * math.log(most / least) + _FOR_FEW_COUNTS * (least < _FEW_COUNTS)
        )
        yield cls(holds_at_least=False), -math.inf if sample.measured.is_histogram else -odds

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return self.scale * np.sqrt(np.maximum(predicted, _LEAST_MEAN))

    def _words(self, unit: str) -> str:
        return "Poisson counts" if self.is_known else f"{self.scale:.2g} times that of Poisson counts"

    def _outcomes(self, measured: Measurements, values: Floats) -> list[Floats]:
        return [values]

    def _distribution(self, expected: Measurements, error: Floats) -> Any:
        """Counts around a mean that is itself uncertain follow the negative binomial distribution."""
        from scipy.stats import nbinom

        means = np.maximum(expected.y, _LEAST_MEAN)
        size = means**2 / np.maximum(error**2, 1e-9 * means)
        return nbinom(size, size / (size + means))

    def skewness(self, measured: Measurements, predicted: Floats) -> Floats:
        return np.maximum(predicted, _LEAST_MEAN) ** -0.5

    def error_bars(self, measured: Measurements) -> Floats:
        """Return Garwood's interval (Biometrika 28, 1936)."""
        from scipy.special import gammaincinv

        y = measured.y
        return np.array(
            [y - np.nan_to_num(gammaincinv(y, _ONE_SIGMA)), gammaincinv(y + 1, 1 - _ONE_SIGMA) - y]
        )


@dataclass(frozen=True, kw_only=True)
class ScaledCounts(Poisson):
    """The target is a count times `one_count`, as a rate or a normalised histogram is."""

    law = "rate"

    one_count: Positive = 1.0

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        step = measured.step
        if not step or np.abs(measured.y / step - np.round(measured.y / step)).max() > 1e-3:
            return "The noise of a rate needs a target of whole multiples of one number."
        return Poisson.refusal(replace(measured, y=np.round(measured.y / step)))

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        yield cls(one_count=sample.measured.step or 1.0, holds_at_least=False), _AGAINST_SCALED_COUNTS

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return self.one_count * super()._sigma(measured, predicted / self.one_count)

    def _words(self, unit: str) -> str:
        return f"{super()._words(unit)}, with {self.one_count:.3g}{' ' * bool(unit)}{unit} for each"

    @property
    def spacing(self) -> float:  # type: ignore[override]
        return self.one_count

    def _outcomes(self, measured: Measurements, values: Floats) -> list[Floats]:
        return [values / self.one_count]

    def _reading(self, expected: Measurements, counts: Floats) -> Floats:
        return counts * self.one_count

    def _distribution(self, expected: Measurements, error: Floats) -> Any:
        return super()._distribution(replace(expected, y=expected.y / self.one_count), error / self.one_count)

    def skewness(self, measured: Measurements, predicted: Floats) -> Floats:
        return super().skewness(measured, predicted / self.one_count)

    def error_bars(self, measured: Measurements) -> Floats:
        return self.one_count * super().error_bars(replace(measured, y=measured.y / self.one_count))


@dataclass(frozen=True, kw_only=True)
class Binomial(CountingNoise):
    """The target is an efficiency: the share of successes in so many `trials`, times the row's weight if it has one."""

    law = "binomial"

    trials: Annotated[int, Ge(1)] = 1

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        needs = (
            "Binomial noise needs the column of trials (--out-of), or else fractions with one denominator."
        )
        has_trials = measured.is_binomial or (measured.weights is None and _trials(measured.y))
        return super().refusal(measured) or needs * (not has_trials)

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        # Readings that merely lie between 0 and 1 do not pile up at either end.
        y = sample.measured.y
        odds = _FOR_COUNTS + _FOR_FEW_COUNTS * min(int(np.count_nonzero((y == 0) | (y == 1))) // 2, 2)
        if sample.measured.is_binomial:
            yield cls(holds_at_least=False), -math.inf
        else:
            yield cls(trials=_trials(y) or 1, holds_at_least=False), -odds

    def _trials_of(self, measured: Measurements) -> Floats:
        return self.trials * measured.errors_towards(measured.y) ** -2.0

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return self.scale * np.sqrt(
            np.maximum(predicted * (1 - predicted), _LEAST_MEAN) / self._trials_of(measured)
        )

    def _words(self, unit: str) -> str:
        trials = f"{self.trials:,} trials" if self.trials > 1 else "each row's trials"
        return f"{self.scale:.2g} times " * (not self.is_known) + f"binomial, for successes in {trials}"

    @property
    def spacing(self) -> float:  # type: ignore[override]
        return 1 / self.trials

    def _outcomes(self, measured: Measurements, values: Floats) -> list[Floats]:
        trials = self._trials_of(measured)
        return [trials * values, trials * (1 - values)]

    def _reading(self, expected: Measurements, counts: Floats) -> Floats:
        return counts / np.maximum(self._trials_of(expected).round(), 1)

    def _moments(self, measured: Measurements, predicted: Floats) -> tuple[float, float]:
        """Where many of both outcomes are expected, a row's are 1 and 2. Elsewhere they are summed exactly."""
        trials, rarer = (
            self._trials_of(measured).round(),
            np.clip(np.minimum(predicted, 1 - predicted), 1e-12, 1),
        )
        is_few, counts = trials * rarer < _MANY_COUNTS, np.arange(4.0 * _MANY_COUNTS)[:, None]
        trials, means = trials[is_few], (trials * rarer)[is_few]
        others = np.maximum(trials - counts, 0)
        deviances = _deviances(counts, means) + _deviances(others, trials - means)
        chances = np.exp(-deviances / 2 - _nll_at_own_mean(counts) - _nll_at_own_mean(others)) * (
            counts <= trials
        )
        first, second = ((chances * deviances**k).sum(axis=0) / chances.sum(axis=0) for k in (1, 2))
        return float(first.sum() + (~is_few).sum()), float((second - first**2).sum() + 2 * (~is_few).sum())

    def _distribution(self, expected: Measurements, error: Floats) -> Any:
        """The curve's own error is small beside the scatter of one row, and is left out."""
        from scipy.stats import binom

        return binom(
            np.maximum(self._trials_of(expected).round(), 1).astype(np.int64), np.clip(expected.y, 0, 1)
        )

    def skewness(self, measured: Measurements, predicted: Floats) -> Floats:
        return (1 - 2 * predicted) * self.scale / self._trials_of(measured) / self.sigma(measured, predicted)

    def error_bars(self, measured: Measurements) -> Floats:
        """Return Wilson's interval (JASA 22, 1927)."""
        y, trials = measured.y, self._trials_of(measured)
        middle, reach = (trials * y + 0.5) / (trials + 1), np.sqrt(trials * y * (1 - y) + 0.25) / (trials + 1)
        return np.maximum([y - middle + reach, middle + reach - y], 0)


@dataclass(frozen=True, kw_only=True)
class TwoClasses(Binomial):
    """The target is 0 or 1, and the curve is the probability of 1. A row's weight says how many events it stands for.

    Its pulls are randomised quantile residuals (Dunn and Smyth, J. Comput. Graph. Stat. 5, 1996), which are Gaussian
    around the true curve. Its χ² says nothing of a fit, so it has none.
    """

    law = "classes"
    can_be_asked_for = False
    has_chi2 = False
    # An event of the unlikely class is rare, but no blunder.
    has_outliers = False

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        are_classes = measured.is_binomial and np.isin(measured.y, (0, 1)).all()
        return "Two classes need a target of 0 and 1." * (not are_classes)

    def _words(self, unit: str) -> str:
        return "binomial, for two classes"

    @property
    def kind(self) -> str:
        return Binomial.law

    def pulls(self, measured: Measurements, predicted: Floats) -> Floats:
        from scipy.special import ndtri

        draws, own = (
            np.random.default_rng(0).random(len(predicted)),
            np.where(measured.y, predicted, 1 - predicted),
        )
        return np.where(measured.y, -1, 1) * ndtri(np.clip(draws * own, 1e-300, 1 - 1e-16))

    def nll(self, measured: Measurements, predicted: Floats) -> Floats:
        own = np.where(measured.y, predicted, 1 - predicted)
        # A probability above 1 costs what it exceeds, which leads a fit back.
        return self._trials_of(measured) * np.abs(np.log(np.maximum(own, 1e-16)))

    def deviance(self, measured: Measurements, predicted: Floats) -> float:
        return 2 * float(self.nll(measured, predicted).sum())

    def residuals_to_test(self, measured: Measurements, predicted: Floats, whitened: Floats) -> Floats:
        """A single event of the unlikely class lies many σ from the curve, so the pulls are tested instead."""
        return self.pulls(measured, predicted)

    def skewness(self, measured: Measurements, predicted: Floats) -> Floats:
        return np.zeros(len(predicted))

    def error_bars(self, measured: Measurements) -> None:  # type: ignore[override]
        return None


def _deviances(counts: Floats, means: Floats) -> Floats:
    """A negative mean costs as much as a positive one of its size, which leads a fit back to 0."""
    ratios = np.where(counts > 0, counts, 1) / np.maximum(means, 1e-300)
    return 2 * (np.abs(means) - counts + counts * np.log(ratios))


def _nll_at_own_mean(counts: Floats) -> Floats:
    """Return -ln of Poisson's probability of each count where it equals the mean, by Stirling's series."""
    n = np.maximum(counts, 1)
    return (counts > 0.5) * (HALF_LOG_2PI + np.log(n) / 2 + 1 / (12 * n) - 1 / (360 * n**3))


@cache
def _moments_of_the_deviance() -> tuple[Floats, Floats, Floats]:
    """Return the logarithms of some means, and the mean and the variance of one bin's deviance at each."""
    means, counts = np.geomspace(1e-6, 300, 120)[:, None], np.arange(500.0)
    deviances = _deviances(counts, means)
    chances = np.exp(-deviances / 2 - _nll_at_own_mean(counts))
    chances /= chances.sum(axis=1, keepdims=True)
    first = (chances * deviances).sum(axis=1)
    return np.log(means[:, 0]), first, (chances * deviances**2).sum(axis=1) - first**2


def _trials(y: Floats) -> int:
    """Return the least denominator that fractions between 0 and 1 share, or 0 if there is none."""
    fractions = np.unique(y)
    if fractions[0] < 0 or fractions[-1] > 1 or len(fractions) < 4:
        return 0
    trials = np.arange(1, _MOST_TRIALS + 1)
    # A file may give 1/30 as 0.0333, but so loose a match means something only for a small denominator.
    tolerances = np.where(trials <= 300, 5.1e-5 * trials, 1e-6 * trials)
    for fraction in fractions[:: len(fractions) // _FRACTIONS_LOOKED_AT + 1]:
        fits = np.abs(fraction * trials - (fraction * trials).round()) < tolerances
        trials, tolerances = trials[fits], tolerances[fits]
    holds = (
        len(trials) and np.abs(fractions * trials[0] - (fractions * trials[0]).round()).max() < tolerances[0]
    )
    return int(trials[0]) if holds else 0
