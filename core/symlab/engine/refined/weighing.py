"""The noise around a candidate, as the search's own loop weighs rows by it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.tape import ProgramTape


@dataclass(frozen=True)
class Noise:
    """A row's σ, given the equation's value f there.

    | `law` | σ |
    |---|---|
    | constant | `scale` |
    | relative | sqrt(`scale`² + (`share`·f)²) |
    | poisson | sqrt(f) |
    | errors | the row's own error times `scale`, which is 1 unless the scatter is clearly larger than the errors |

    Under weights, these hold for a row of weight 1. With `tails`, σ is the scale of Student's distribution with
    so many degrees of freedom. `wild` of the fitted rows lay so far out that they had no say.
    """

    law: Literal["constant", "relative", "poisson", "errors"]
    scale: float = 1.0
    share: float = 0.0
    tails: float | None = None
    wild: int = 0

    @property
    def kind(self) -> str:
        """Its name in `--noise`, or "errors" if the rows' own errors say it all."""
        return "robust" if self.tails or self.wild else self.law

    @property
    def is_known(self) -> bool:
        """Whether σ does not come from the residuals, so that χ² is a test of the fit."""
        return self.law in ("poisson", "errors")

    def sigma(self, predicted: Floats, errors: Floats | None = None) -> Floats:
        """Return each row's σ. `errors` are the rows' own, or else 1/sqrt(weight)."""
        if self.law == "poisson":
            return np.sqrt(np.maximum(predicted, 0.0))
        return np.hypot(self.scale, self.share * predicted) * (1.0 if errors is None else errors)

    def describe(self, unit: str = "") -> str:
        """Return it in a few words, such as "about 1% of the value; 3 wild rows"."""
        floor, share = f"{self.scale:.2g} {unit}".strip(), f"{100 * self.share:.2g}% of the value"
        text = {
            "constant": f"about {floor}",
            "relative": f"about {share}" + f", and at least {floor}" * bool(self.scale),
            "poisson": "that of counts",
            "errors": "the given errors"
            if math.isclose(self.scale, 1)
            else f"{self.scale:.2g} times the given errors",
        }[self.law]
        if self.law == "relative" and self.share < 1e-11:
            text = "none beyond rounding"
        if self.wild:
            return f"{text}; {self.wild} wild row{'s' * (self.wild > 1)}"
        return text if self.tails is None else f"{text}, with long tails"


_TAILS = (1.0, 2.0, 4.0, 8.0)
# What it costs to say, in nats, that the noise grows with the value, that it has a floor besides, that it has long
# tails, or that the given errors are too small. Gaussian noise of one size is seldom taken for anything else.
_TO_SAY_RELATIVE, _TO_SAY_FLOOR, _TO_SAY_TAILS, _TO_SAY_UNDERSTATED = 0.5, 2.0, 4.5, 3.0
_HABIT = 4.0
# Whoever gives errors means them, so only gross misses overrule them.
_TO_OVERRULE_ERRORS = 8.0
# Counts have no scale to state, which every other noise has.
_TO_SAY_SCALE = 5.0
# The RMS error of rounding to a step of 1.
_ROUNDING_TO_ONE = 12**-0.5
# A value is a plateau if this many times more rows have it than have any other.
_PLATEAU = 2
_FLOORS_TRIED = 9
# A row is wild if Gaussian noise would put one as far out in only this share of tables.
_WILD_CHANCE = 1e-3
# The e-folds, of either sign, over which a wild row's miss may range.
_WILD_RANGE = 30
# Long tails need some rows beyond the parameters, or they would excuse every row that is not met exactly.
_SPARE_ROWS_FOR_TAILS = 6
# Relative to the target, residuals below this are rounding.
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Readings:
    """The target's values. `errors` are absolute; `weights` only say that a row's variance is 1/weight of the usual.

    `errors` has a value for each row, or two rows: the errors below and above each measurement.
    """

    y: Floats
    errors: Floats | None = None
    weights: Floats | None = None

    def __getitem__(self, rows: np.ndarray | slice) -> "Readings":
        errors = None if self.errors is None else self.errors[..., rows]
        return Readings(self.y[rows], errors, None if self.weights is None else self.weights[rows])

    @cached_property
    def are_counts(self) -> bool:
        plain = self.errors is None and self.weights is None
        return bool(plain and self.y.min() >= 0 and self.y.max() < 2**53 and not (self.y % 1).any())

    @cached_property
    def plateau(self) -> Floats:
        """The error of rounding on rows that share an outstandingly common value, and 0 on the others.

        Empty bins, a pedestal or a full scale are known no more finely than the step to the next reading.
        """
        values, repeats = np.unique(self.y, return_counts=True)
        top = repeats.argmax()
        if self.errors is not None or len(values) < 3 or repeats[top] <= _PLATEAU * np.sort(repeats)[-2]:
            return np.zeros(len(self.y))
        return (self.y == values[top]) * np.abs(np.delete(values, top) - values[top]).min() * _ROUNDING_TO_ONE

    def errors_towards(self, predicted: Floats) -> Floats:
        """Return each row's error on the side where the prediction is, or else 1/sqrt(weight)."""
        if self.errors is None:
            return np.ones(len(self.y)) if self.weights is None else self.weights**-0.5
        return (
            self.errors
            if self.errors.ndim == 1
            else np.where(predicted < self.y, self.errors[0], self.errors[1])
        )

    def sigma(self, noise: Noise, predicted: Floats) -> Floats:
        """Return each row's σ, which is never 0."""
        if noise.law == "poisson":
            return noise.sigma(np.maximum(predicted, 1e-9))
        sigma = noise.sigma(predicted, self.errors_towards(predicted))
        return np.maximum(sigma, max(ROUNDING * self._least_size, 1e-300))

    @cached_property
    def _least_size(self) -> float:
        return float(np.abs(self.y[self.y != 0]).min(initial=math.inf)) if self.y.any() else 0.0

    def pulls(self, noise: Noise, predicted: Floats) -> Floats:
        """Return residuals in units of σ, whose squares add up to χ². Given errors count as they were given.

        For counts that is the likelihood's χ² (Baker and Cousins, NIM 221, 1984).
        """
        if noise.law == "poisson":
            mean = np.maximum(predicted, 1e-300)
            deviance = 2 * (np.abs(predicted) - self.y + self.y * np.log(np.maximum(self.y, 1) / mean))
            return np.sign(self.y - predicted) * np.sqrt(np.maximum(deviance, 0))
        stated = replace(noise, scale=1.0) if noise.law == "errors" else noise
        return (self.y - predicted) / self.sigma(stated, predicted)

    def wild_rows(self, noise: Noise, predicted: Floats) -> Mask:
        """Return the rows that lie far outside the scatter of the others. Only a robust noise has any."""
        if noise.kind != "robust":
            return np.zeros(len(self.y), dtype=np.bool_)
        sizes = np.abs(self.y - predicted) / self.sigma(noise, predicted)
        limit = NormalDist().inv_cdf(1 - _WILD_CHANCE / 2 / len(sizes))
        # A plateau is easily met, and says nothing of the scatter elsewhere.
        others = sizes[self.plateau == 0]
        usual = float(np.median(others)) / NormalDist().inv_cdf(0.75)
        # The median of few rows is a rough measure, and that of the rows within the limit a finer one.
        usual = max(
            usual,
            math.sqrt(np.mean(others[others <= limit * usual] ** 2)),
            1 / noise.scale if noise.is_known else 0,
        )
        return sizes > limit * usual

    def surprise(self, noise: Noise, predicted: Floats) -> Floats:
        """Return the negative logarithm of each row's likelihood."""
        if noise.law == "poisson":
            return self.pulls(noise, predicted) ** 2 / 2 + self._counts_at_best
        sigma = self.sigma(noise, predicted)
        squares = ((self.y - predicted) / sigma) ** 2
        if self.errors is not None and self.errors.ndim == 2:
            sigma = noise.scale * self.errors.mean(axis=0)
        if (tails := noise.tails) is None:
            return squares / 2 + np.log(sigma) + math.log(2 * math.pi) / 2
        norm = math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2) + math.log(tails * math.pi) / 2
        return (tails + 1) / 2 * np.log1p(squares / tails) + np.log(sigma) + norm

    @cached_property
    def _counts_at_best(self) -> Floats:
        """The surprise of each count where it equals the mean, by Stirling's series."""
        y = np.maximum(self.y, 1)
        return (self.y > 0) * (np.log(2 * math.pi * y) / 2 + 1 / (12 * y) - 1 / (360 * y**3))


class NoiseFit(NamedTuple):
    """A noise, and the nats that it takes to state it and the residuals."""

    noise: Noise
    length: float


@np.errstate(all="ignore")
def fit_noise(
    measurements: Readings,
    predicted: Floats,
    kind: str = "auto",
    parameters: int = 0,
    impartial: bool = False,
) -> NoiseFit:
    """Return the noise of this `kind` that describes the residuals most briefly, after fitting so many parameters.

    Least squares is what a reader expects, so it is left only on good evidence, unless the choice is `impartial`.
    """
    # Whoever only scores a fit should not wait for Numba to load.
    from symlab.fitting.optimiser import misfit

    kind = {"errors": "constant", "scatter": "constant", "varying": "auto", "binomial": "auto"}.get(
        kind, kind
    )
    y, errors = measurements.y, measurements.errors_towards(predicted)
    rows, is_given = len(y), measurements.errors is not None
    # Rounding has no tails and no law worth stating.
    residuals = np.maximum(np.abs(y - predicted), ROUNDING * np.abs(y)) / errors
    # A count is known only to the nearest whole number. A density would have no limit on the empty bins.
    if measurements.are_counts and residuals.max() > _ROUNDING_TO_ONE:
        residuals = np.maximum(residuals, _ROUNDING_TO_ONE)
    rounded = np.maximum(residuals, measurements.plateau / errors)
    if not np.isfinite(residuals).all():
        return NoiseFit(Noise("errors" if is_given else "constant"), math.inf)
    spread = measurements.errors.mean(axis=0) if is_given and measurements.errors.ndim == 2 else errors  # type: ignore[union-attr]
    base = np.log(spread).sum() + rows / 2 * math.log(2 * math.pi * math.e / rows)

    def described(knee: float, tails: float) -> NoiseFit:
        sizes = np.ones(rows) if knee == math.inf else np.hypot(predicted, knee)
        # A σ that differs by row, or has tails, could shrink onto a plateau, whose density has no limit.
        ratios = (residuals if knee == tails == math.inf else rounded) / sizes
        unit = float(ratios.max()) or 1.0
        total, width = misfit(ratios / unit, rows, tails, 0.0)
        length = base + np.log(sizes).sum() + rows * np.log(unit * math.sqrt(max(total, 1e-300)))
        length += _TO_SAY_TAILS * (tails < math.inf) + (_TO_SAY_RELATIVE + _HABIT * (not impartial)) * (
            knee < math.inf
        )
        length += _TO_SAY_FLOOR * (0 < knee < math.inf) + is_given * (
            _TO_SAY_UNDERSTATED + _TO_OVERRULE_ERRORS * (tails < math.inf)
        )
        # Each parameter has absorbed about one row's scatter.
        variance = (total / rows if tails == math.inf else width / tails) * rows / max(rows - parameters, 1)
        scale, long_tails = unit * math.sqrt(variance), tails if tails < math.inf else None
        if knee < math.inf:
            noise = Noise("relative", scale * knee, scale, long_tails)
        else:
            noise = Noise("errors" if is_given else "constant", scale, 0.0, long_tails)
        return NoiseFit(noise, float(length) if length < math.inf else math.inf)

    may_have_tails = kind == "robust" or (kind == "auto" and rows >= 2 * parameters + _SPARE_ROWS_FOR_TAILS)
    every_tails = (math.inf,) * (kind != "robust") + _TAILS * may_have_tails
    knees = [math.inf] * (kind != "relative")
    if kind != "constant" and not is_given:
        knees += _knees(predicted)
    found = []
    # The knee is settled under Gaussian tails and under middling ones, and the tails at those knees.
    for tails in every_tails[:1] + _TAILS[1:2] * may_have_tails if kind != "poisson" else ():
        at_knees = [described(knee, tails) for knee in knees]
        knee = knees[int(np.argmin([each.length for each in at_knees]))]
        found += [described(knee, other) for other in every_tails]
    if is_given:
        found = [each for each in found if each.noise.scale > 1]
        found += [
            _known(measurements, predicted, Noise("errors", tails=t if t < math.inf else None))
            for t in every_tails
        ]
    if kind in ("auto", "poisson") and measurements.are_counts:
        found = [each._replace(length=each.length + _TO_SAY_SCALE) for each in found]
        found.append(_known(measurements, predicted, Noise("poisson")))
    return min(found, key=lambda each: each.length)


def fit_noise_around_wild_rows(
    measurements: Readings,
    predicted: Floats,
    kind: str = "auto",
    parameters: int = 0,
    impartial: bool = False,
) -> NoiseFit:
    """As `fit_noise`, but long tails that are due to a few wild rows give way to the Gaussian noise of the others.

    Each wild row then takes the nats that say which it is, and its value to the precision of the others.
    """
    found = fit_noise(measurements, predicted, kind, parameters, impartial)
    wild = measurements.wild_rows(found.noise, predicted)
    if count := int(wild.sum()):
        rest = fit_noise(measurements[~wild], predicted[~wild], "auto", parameters, impartial)
        if rest.noise.tails is None:
            misses = np.abs(measurements.y - predicted)[wild]
            length = rest.length + _TO_SAY_TAILS + np.log(_WILD_RANGE * misses * len(wild) / count).sum()
            return NoiseFit(replace(rest.noise, wild=count), min(float(length), found.length))
    return found


def _knees(predicted: Floats) -> list[float]:
    """Return the values at which relative noise might meet its floor."""
    sizes = np.abs(predicted[predicted != 0])
    if not len(sizes):
        return [1.0]
    between = np.geomspace(max(sizes.min(), np.median(sizes) * 1e-4), sizes.max(), _FLOORS_TRIED)
    return [0.0] * (len(sizes) == len(predicted)) + [float(sizes.min()), *between.tolist()]


def _known(measurements: Readings, predicted: Floats, noise: Noise) -> NoiseFit:
    length = measurements.surprise(noise, predicted).sum() + (_TO_SAY_TAILS + _TO_OVERRULE_ERRORS) * (
        noise.tails is not None
    )
    return NoiseFit(noise, float(length))


_REWEIGHTINGS = 25
# The kind of noise is chosen on at most this many rows.
_ROWS_FOR_NOISE = 20_000


@dataclass(frozen=True, eq=False)
class RoughFit:
    """The state of a fit. `cost` weighs each row by its σ under `noise`, and `length` is as for `NoiseFit`."""

    noise: Noise
    length: float
    cost: Cost
    predicted: Floats
    wild: Mask
    converged: bool


@np.errstate(all="ignore")
def estimate(
    tape: ProgramTape,
    X: Floats,
    measured: Readings | Callable[[], Readings],
    kind: str = "auto",
    rounds: int = 200,
    tolerance: float = 1e-13,
    impartial: bool = False,
) -> RoughFit:
    """Fit the tape's parameters in place, from values that are already near, together with the noise of this `kind`.

    Each pass takes every row's σ from the last one's values. That is iteratively reweighted least squares, which
    for counts ends at Poisson's maximum likelihood. `measured` may be a function, if the errors depend on the
    parameters. Wild rows are left out of the last passes, so that the others count in full. `impartial` is
    as for `fit_noise`.
    """
    columns, rows, count = in_blocks(X.T), len(X), len(tape.linear)
    some = (
        slice(None)
        if rows <= _ROWS_FOR_NOISE
        else np.random.default_rng(0).permutation(rows)[:_ROWS_FOR_NOISE]
    )
    before, converged = None, False
    for done in range(_REWEIGHTINGS + 1):
        measurements, predicted = measured() if callable(measured) else measured, tape.values(columns)[:rows]
        found = fit_noise_around_wild_rows(measurements[some], predicted[some], kind, count, impartial)
        wild = measurements.wild_rows(found.noise, predicted) & bool(found.noise.wild)
        noise = replace(found.noise, wild=int(wild.sum()))
        sigma = measurements.sigma(replace(noise, scale=1.0) if noise.law == "errors" else noise, predicted)
        sigma = np.where(wild, math.inf, sigma)
        cost = Cost.of(X, measurements.y, sigma, tails=noise.tails or math.inf)
        # The σ matter only up to a common factor.
        shape = np.nan_to_num(np.log(sigma / sigma.min()), posinf=-1.0), noise.tails
        if before and before[1] == shape[1] and np.abs(before[0] - shape[0]).max() < math.sqrt(tolerance):
            break
        if done < _REWEIGHTINGS and found.length < math.inf:
            before, converged = shape, tape.descend(cost, rounds, tolerance, linear_first=False).converged
    return RoughFit(noise, found.length * rows / len(predicted[some]), cost, predicted, wild, converged)


def readings(observed: Observations) -> Readings:
    return Readings(observed.measurements.y, observed.measurements.errors, observed.measurements.weights)
