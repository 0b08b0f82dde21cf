"""What every kind of noise knows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from annotated_types import Ge, Gt, Lt

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.likelihoods.measurements import ROUNDING, Measurements

# The bounds are checked when a model file is read.
Size = Annotated[float, Ge(0), Lt(math.inf)]
Positive = Annotated[float, Gt(0), Lt(math.inf)]

if TYPE_CHECKING:
    from numpy.random import Generator

HALF_LOG_2PI = math.log(2 * math.pi) / 2
# Over noises that may hold, the mean of σ covers too little if the largest is the true one, and the RMS too much if the
# smallest is. The mean with this power lies between them.
_POWER_OF_THE_MEAN = 1.5


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


class Scatter(Protocol):
    """Rows around smooth values, from which a kind of noise takes its shape. See `choice.NoiseSample`."""

    @property
    def measured(self) -> Measurements: ...

    @property
    def smoothed(self) -> Floats: ...

    @property
    def freedom(self) -> Floats: ...


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """The noise of a measurement, and so the likelihood of any curve. It holds no rows.

    A new kind needs `law`, `candidates`, `_sigma` and `_words`. The rest has defaults for Gaussian noise whose size
    is the field `scale`. Its fields are what a model file stores.

    Attributes:
        tails: If given, σ is the scale of Student's distribution with so many degrees of freedom.
        wild: How many outliers were set aside in the fit.
        is_robust: Whether the user asked for outliers to be set aside, even if there were none.
        for_new_rows: Where the residuals call this noise into doubt, the kinds that may hold in its place, each with
            its probability. Intervals use those.
    """

    # Its name in model files, and in `--noise` if it `can_be_asked_for`.
    law: ClassVar[str]
    can_be_asked_for: ClassVar[bool] = True
    # Whether a row's error says something about another's, so that the rows cannot be weighed one by one.
    couples_rows: ClassVar[bool] = False
    # Whether it is made from the errors that come with the rows.
    uses_errors: ClassVar[bool] = False
    # Whether it shrinks with the value, so that a positive target stays positive.
    shrinks_to_zero: ClassVar[bool] = False
    # Whether its deviance tests a fit, once its size is known.
    has_chi2: ClassVar[bool] = True
    has_outliers: ClassVar[bool] = True
    # The step between the values that a measurement can take, or 0 if it can take any.
    spacing: ClassVar[float] = 0.0

    scale: Size = 1.0
    tails: Positive | None = None
    wild: Annotated[int, Ge(0)] = 0
    is_robust: bool = False
    for_new_rows: tuple[tuple[float, Any], ...] = ()

    # What a new kind defines.

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple["Likelihood", float]]:
        """Yield the noises of this kind that are worth trying, each with -ln of its odds against constant noise."""
        raise NotImplementedError

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        raise NotImplementedError

    def _words(self, unit: str) -> str:
        raise NotImplementedError

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        """Return why these measurements cannot have this kind of noise, or nothing if they can."""
        if cls.uses_errors and measured.errors is None:
            return f'The noise "{cls.law}" needs the rows\' errors. Name their column (--errors).'
        if measured.errors is not None and not cls.uses_errors:
            return f"The rows have their own errors, so their noise cannot be {cls.law}. Drop one of the two."
        return ""

    # What it is.

    @property
    def kind(self) -> str:
        """Its name in `--noise`."""
        return "robust" if self.is_robust or self.tails or self.wild else self.law

    @property
    def is_known(self) -> bool:
        """Whether the size of σ does not come from the residuals, so that χ² is a test of the fit."""
        return False

    @property
    def as_stated(self) -> "Likelihood":
        """The noise before anything was added to explain a large χ². Pulls and χ² are reported under this."""
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that σ depends on."""
        return tuple(name for _, other in self.for_new_rows for name in other.inputs)

    @property
    def knee(self) -> float:
        """The value beyond which σ grows in proportion to it. A search then counts misses in asinh(value/knee)."""
        return math.inf

    def is_even(self, measured: Measurements) -> bool:
        """Whether it gives every row the weight that plain least squares does."""
        return False

    def describe(self, unit: str = "") -> str:
        """Return it in a few words, such as "about 1% of the value; 3 outliers set aside"."""
        if self.wild:
            return f"{self._words(unit)}; {self.wild} outlier{'s' * (self.wild > 1)} set aside"
        return self._words(unit) + ", with long tails" * bool(self.tails)

    def to_json(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        doubts = [{"probability": share, **other.to_json()} for share, other in own.pop("for_new_rows")]
        return {"law": self.law, **own} | ({"for_new_rows": doubts} if doubts else {})

    # What it says of a curve.

    def sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        """Return each row's σ, which is never 0."""
        return np.maximum(self._sigma(measured, predicted), measured.least_sigma)

    def relative_sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        """Return each row's σ before the noise has been sized, when the rounding of the values is no floor for it."""
        sigma = self._sigma(measured, predicted)
        return np.where(sigma == 0, measured.least_sigma, sigma)

    def whiten(self, measured: Measurements, predicted: Floats, changes: Floats) -> Floats:
        """Return changes of the rows' values, a column each, in units in which the noise is 1 and independent."""
        return changes / self.sigma(measured, predicted)[:, None]

    def pulls(self, measured: Measurements, predicted: Floats) -> Floats:
        """Return each row's residual in units of its σ."""
        return (measured.y - predicted) / self.sigma(measured, predicted)

    def residuals_to_test(self, measured: Measurements, predicted: Floats, whitened: Floats) -> Floats:
        """Return the residuals that are searched for a pattern. As a rule, those are the `whitened` ones."""
        return whitened

    def skewness(self, measured: Measurements, predicted: Floats) -> Floats:
        """Return the skewness that each row's scatter is known to have."""
        return np.zeros(len(predicted))

    def deviance(self, measured: Measurements, predicted: Floats) -> float:
        """Return what a fit minimises: twice -ln L, less its value on a curve through every row. That is χ²."""
        squares = self.pulls(measured, predicted) ** 2
        return float(((self.tails + 1) * np.log1p(squares / self.tails) if self.tails else squares).sum())

    def nll(self, measured: Measurements, predicted: Floats) -> Floats:
        """Return each row's negative log-likelihood."""
        sigma = self.sigma(measured, predicted)
        squares = (_beyond_rounding(measured, predicted) / sigma) ** 2
        if measured.errors is not None and measured.errors.ndim == 2:
            # The two halves of a split Gaussian share one normalisation.
            sigma = sigma * measured.errors.mean(axis=0) / measured.errors_towards(predicted)
        if (tails := self.tails) is None:
            return squares / 2 + np.log(sigma) + HALF_LOG_2PI
        norm = math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2) + math.log(tails * math.pi) / 2
        return (tails + 1) / 2 * np.log1p(squares / tails) + np.log(sigma) + norm

    def p_value(self, measured: Measurements, predicted: Floats, freedom: int, penalty: float = 0.0) -> float:
        """Return the chance that the true curve has a deviance as large, if the noise `is_known`.

        `penalty` is what constraints on parameters add to it.
        """
        from scipy.special import chdtrc

        return float(chdtrc(freedom, self.deviance(measured, predicted) + penalty))

    # How it is adjusted.

    def scaled(self, factor: float) -> Self:
        """Return it with every σ multiplied by a factor."""
        return replace(self, scale=self.scale * factor)

    def sized_to(self, measured: Measurements, predicted: Floats, freedom: float) -> Self:
        """Return it with the size at which χ² equals the degrees of freedom, unless its size is known."""
        if self.is_known:
            return self
        unit = self if self.scale or self.knee < math.inf else replace(self, scale=1.0)
        pulls = _beyond_rounding(measured, predicted) / unit.relative_sigma(measured, predicted)
        largest = float(pulls.max()) or 1.0
        squares = (pulls / largest) ** 2
        variance = float(squares.sum()) / max(freedom, 1)
        for _ in range(50 if self.tails and variance else 0):
            weights = (self.tails + 1) / (self.tails + squares / variance)  # type: ignore[operator]
            variance = float(weights @ squares) / max(freedom, 1)
        return unit.scaled(largest * math.sqrt(variance)) if math.isfinite(variance) else self

    def enlargements(self, measured: Measurements, predicted: Floats, freedom: int) -> Iterator["Likelihood"]:
        """Yield the ways in which a known noise may be made large enough to explain these residuals."""
        yield self.scaled(math.sqrt(self.deviance(measured, predicted) / freedom))

    # What it expects of new rows.

    def sigma_of_new_rows(self, measured: Measurements, predicted: Floats) -> Floats:
        """Return each row's σ, averaged over the kinds that may hold."""
        kinds = self.for_new_rows or ((1.0, self),)
        powers = [share * other.sigma(measured, predicted) ** _POWER_OF_THE_MEAN for share, other in kinds]
        return np.maximum(np.sum(powers, axis=0) ** (1 / _POWER_OF_THE_MEAN), measured.least_sigma)

    def interval(self, expected: Measurements, error: Floats, level: float, freedom: int | None) -> Interval:
        """Return where a new measurement lies, if the curve has the values `expected.y` and this standard error.

        `freedom` is the degrees of freedom from which the sizes of the noise and of that error are known.
        """
        values, curve = expected.y, quantile(level, freedom) * error
        # A measurement above the curve reaches down to it with its lower error, and the other way round.
        sides = [expected] * 2
        if expected.errors is not None and expected.errors.ndim == 2:
            sides = [replace(expected, errors=errors) for errors in expected.errors]
        reach = quantile(level, self.tails or freedom)
        above, below = (np.hypot(reach * self.sigma_of_new_rows(side, values), curve) for side in sides)
        return Interval(values - below, values + above)

    def error_bars(self, measured: Measurements) -> Floats | None:
        """Return how far each row's bar reaches down and up in a figure, or None if rows are drawn without."""
        return None if measured.errors is None else np.broadcast_to(measured.errors, (2, len(measured)))

    def simulate(self, expected: Measurements, rng: "Generator") -> Floats:
        """Return a new measurement of each of the true values `expected.y`."""
        count = len(expected)
        pulls = rng.standard_t(self.tails, count) if self.tails else rng.normal(size=count)
        return expected.y + pulls * self.sigma(expected, np.nextafter(expected.y, expected.y - pulls * 1e300))


def quantile(level: float, freedom: float | None) -> float:
    """Return how many σ either side hold the share `level`, by Student's distribution or else by Gauss's."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise InputError(f"An interval holds more than 0% and less than 100%, not {100 * level:g}%.")
    return float(stdtrit(freedom or np.inf, (1 + level) / 2))


def size_text(size: float, unit: str) -> str:
    return f"{size:.2g} {unit}".strip()


def _beyond_rounding(measured: Measurements, predicted: Floats) -> Floats:
    return np.maximum(np.abs(measured.y - predicted), ROUNDING * np.abs(measured.y))
