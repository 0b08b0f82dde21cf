"""Noise whose size changes smoothly along an input."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from symlab.arrays import Floats
from symlab.likelihoods.base import Likelihood, Positive, Scatter, size_text
from symlab.likelihoods.measurements import Measurements

_KNOT_COUNTS = (2, 3, 4, 6, 9)
# Each knot beyond the second needs this many degrees of freedom, so that σ cannot swell around a feature that a
# formula lacks.
_FREEDOM_PER_KNOT = 12
# The odds against any varying noise, as a logarithm.
_AGAINST_VARYING = 0.3
_MOST_INPUTS = 2
_SCORING_STEPS = 8


@dataclass(frozen=True, kw_only=True)
class VaryingNoise(Likelihood):
    """σ is `scale` times `sizes` where the input `column` is at `knots`, for a row of weight 1.

    Its logarithm is linear between the knots, and constant beyond them.
    """

    law = "varying"

    column: str = ""
    knots: tuple[float, ...] = (0.0,)
    sizes: tuple[Positive, ...] = (1.0,)

    def __post_init__(self) -> None:
        is_rising = all(a < b for a, b in pairwise(self.knots))
        if not (len(self.knots) == len(self.sizes) > 0 and is_rising and np.isfinite(self.knots).all()):
            raise ValueError("a varying noise needs rising knots, and one size for each")

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        lacks_inputs = "A varying noise needs a feature that varies." * (not measured.varying_inputs)
        return super().refusal(measured) or lacks_inputs

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        measured, freedom = sample.measured, float(sample.freedom.sum())
        squares = np.maximum((measured.y - sample.smoothed) ** 2, sample.freedom * measured.rounding_variance)
        squares = squares / measured.errors_towards(measured.y) ** 2
        squares = squares / (squares.mean() or 1.0) + 1e-24
        inputs = measured.varying_inputs
        for column in sorted(inputs, key=lambda name: -_dependence(inputs[name], squares))[:_MOST_INPUTS]:
            for count in (count for count in _KNOT_COUNTS if count <= max(2, freedom / _FREEDOM_PER_KNOT)):
                knots = np.unique(np.quantile(inputs[column], np.linspace(0, 1, count)))
                sizes = _sizes_at(knots, inputs[column], squares, sample.freedom)
                odds = _AGAINST_VARYING + math.log(len(inputs))
                odds += (len(knots) - 1) / 2 * math.log(2 + 2 * freedom / len(knots))
                yield cls(column=column, knots=tuple(knots.tolist()), sizes=tuple(sizes.tolist())), odds

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        x = measured.inputs.get(self.column, np.full(len(predicted), np.nan))
        sizes = np.exp(np.interp(x, self.knots, np.log(self.sizes)))
        # A row that lacks the input gets the RMS over the rows that were fitted.
        sizes = np.where(np.isnan(sizes), math.sqrt(np.mean(np.square(self.sizes))), sizes)
        return self.scale * sizes * measured.errors_towards(predicted)

    def _words(self, unit: str) -> str:
        low, high = self.scale * min(self.sizes), self.scale * max(self.sizes)
        return f'between {low:.2g} and {size_text(high, unit)}, changing with "{self.column}"'

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column, *super().inputs)


def _dependence(x: Floats, squares: Floats) -> float:
    """Return how much the size of the residuals differs between the quarters of an input."""
    quarters = np.array_split(np.log(squares + 0.01 * np.median(squares))[np.argsort(x)], min(4, len(x)))
    return float(np.var([quarter.mean() for quarter in quarters]))


def _sizes_at(knots: Floats, x: Floats, squares: Floats, freedom: Floats) -> Floats:
    """Return σ at each knot, by a gamma regression of the squared residuals with a logarithmic link."""
    basis = np.array([np.interp(x, knots, unit) for unit in np.eye(len(knots))])
    # A weak pull towards equal sizes settles a knot that has no rows near it.
    differences = np.diff(np.eye(len(knots)), axis=0)
    stiffness = 0.02 * differences.T @ differences
    inverse = np.linalg.inv((basis * freedom) @ basis.T + stiffness + 1e-9 * np.eye(len(knots)))
    logs = inverse @ basis @ (freedom * np.log(squares / np.maximum(freedom, 1e-3)))
    for _ in range(_SCORING_STEPS):
        excess = basis @ (squares * np.exp(-logs @ basis) - freedom) - stiffness @ logs
        logs += np.clip(inverse @ excess, -2, 2)
    return np.exp((logs - logs.mean()) / 2)
