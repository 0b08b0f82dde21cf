"""Noise that is a share of the value, above a floor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from symlab.arrays import Floats
from symlab.likelihoods.base import Likelihood, Scatter, Size, size_text
from symlab.likelihoods.measurements import Measurements

# The odds against a noise without a floor, and against all the floors together, as logarithms.
_AGAINST_NO_FLOOR, _AGAINST_A_FLOOR = 0.2, 1.5
# Neighbouring floors that are tried differ by this factor, unless that would make more than so many.
_FLOOR_STEP, _MOST_FLOORS = 1.8, 12
_EXACT_SHARE = 1e-11


@dataclass(frozen=True, kw_only=True)
class RelativeNoise(Likelihood):
    """σ² = `scale`² + (`share`·f)², where f is the curve's value, for a row of weight 1."""

    law = "relative"
    shrinks_to_zero = True

    share: Size = 1.0

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        values, readings = sample.smoothed, sample.measured.y
        sizes = np.abs(values[values != 0]) if values.any() else np.ones(1)
        # Without a floor, a reading of 0 would draw the curve down without end.
        if abs(np.sign([values, readings]).mean()) == 1:
            yield cls(scale=0.0), _AGAINST_NO_FLOOR
        # The rows cannot show a floor that lies under the least of their readings.
        least_reading = np.abs(readings[readings != 0]).min(initial=sizes.max())
        least = max(sizes.min(), 1e-4 * np.median(sizes), least_reading)
        count = min(1 + int(math.log(sizes.max() / least, _FLOOR_STEP)), _MOST_FLOORS)
        for knee in np.geomspace(least, sizes.max(), count, endpoint=False).tolist():
            yield cls(scale=knee), _AGAINST_A_FLOOR + math.log(count)

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return np.hypot(self.scale, self.share * predicted) * measured.errors_towards(predicted)

    def _words(self, unit: str) -> str:
        if self.share < _EXACT_SHARE:
            return "none beyond rounding"
        floor = f", and at least {size_text(self.scale, unit)}" * bool(self.scale)
        return f"about {100 * self.share:.2g}% of the value{floor}"

    @property
    def knee(self) -> float:
        return self.scale / self.share if self.share else math.inf

    def scaled(self, factor: float) -> Self:
        return replace(self, scale=self.scale * factor, share=self.share * factor)

    def deviance(self, measured: Measurements, predicted: Floats) -> float:
        """Return Wedderburn's quasi-deviance, 2∫(y - t)/σ(t)² dt from the curve to each row (Biometrika 61, 1974).

        Its minimum follows the mean of the rows, whatever their distribution. A curve cannot lower it by growing,
        as it could lower a χ² whose σ grow with it.
        """
        if self.tails or not self.share:
            return super().deviance(measured, predicted)
        knee = max(self.knee, measured.least_sigma)
        y, f = measured.y / knee, predicted / knee
        integral = 2 * y * np.arctan2(y - f, 1 + y * f) - 2 * np.log(np.hypot(1, y) / np.hypot(1, f))
        # The two terms cancel for a small miss, where the integrand is as good as linear.
        small = (y - f) / np.hypot(1, f + (y - f) / 3)
        integral = np.where(np.abs(small) < 1e-3, small**2, integral)
        return float((integral / (self.share * measured.errors_towards(predicted)) ** 2).sum())
