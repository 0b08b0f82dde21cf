"""Noise of one size on every row: plain least squares."""

from collections.abc import Iterator
from dataclasses import dataclass

from symlab.arrays import Floats
from symlab.likelihoods.base import Likelihood, Scatter, size_text
from symlab.likelihoods.measurements import Measurements


@dataclass(frozen=True, kw_only=True)
class ConstantNoise(Likelihood):
    """σ is `scale`, for a row of weight 1. It gives the numbers of SciPy's `curve_fit` and of NIST."""

    law = "constant"

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        yield cls(), 0.0

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return self.scale * measured.errors_towards(predicted)

    def _words(self, unit: str) -> str:
        return f"about {size_text(self.scale, unit)}"

    def is_even(self, measured: Measurements) -> bool:
        return True
