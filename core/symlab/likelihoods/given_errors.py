"""Noise from the errors that come with the rows: as they are, with an extra scatter, or as a covariance matrix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from symlab.arrays import Floats
from symlab.likelihoods.base import HALF_LOG_2PI, Likelihood, Scatter, Size, size_text
from symlab.likelihoods.measurements import Measurements

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True, kw_only=True)
class KnownErrors(Likelihood):
    """σ is each row's own error, which gives Minuit's numbers. `scale` is 1 unless the errors proved too small.

    Where the errors above and below a measurement differ, the one on the curve's side counts.
    """

    law = "errors"
    uses_errors = True

    @classmethod
    def refusal(cls, measured: Measurements) -> str:
        if (measured.covariance is not None) != cls.couples_rows:
            return f'The noise "{cls.law}" does not go with a covariance matrix. Use "errors" or "auto".'
        return super().refusal(measured)

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        # Whoever gives errors means them, so nothing in the table outweighs them.
        yield cls(), -math.inf

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return self.scale * measured.errors_towards(predicted)

    def _words(self, unit: str) -> str:
        return "the given errors" if self.scale == 1 else f"{self.scale:.2g} times the given errors"

    @property
    def is_known(self) -> bool:
        return self.scale == 1

    @property
    def as_stated(self) -> Likelihood:
        return replace(self, scale=1.0)

    def is_even(self, measured: Measurements) -> bool:
        return measured.errors is not None and not np.ptp(measured.errors)

    def enlargements(self, measured: Measurements, predicted: Floats, freedom: int) -> Iterator[Likelihood]:
        yield ExtraScatter().sized_to(measured, predicted, freedom)
        yield from super().enlargements(measured, predicted, freedom)


@dataclass(frozen=True, kw_only=True)
class ExtraScatter(KnownErrors):
    """σ² is the square of each row's own error, plus that of a fitted `scatter` that all rows share."""

    law = "scatter"

    scatter: Size = 0.0

    @classmethod
    def candidates(cls, sample: Scatter) -> Iterator[tuple[Likelihood, float]]:
        yield cls(), 0.0

    def _sigma(self, measured: Measurements, predicted: Floats) -> Floats:
        return np.hypot(super()._sigma(measured, predicted), self.scatter)

    def _words(self, unit: str) -> str:
        return f"the given errors, and an extra scatter of {size_text(self.scatter, unit)}"

    @property
    def is_known(self) -> bool:
        return not self.scatter

    @property
    def as_stated(self) -> Likelihood:
        return KnownErrors(tails=self.tails, wild=self.wild)

    def scaled(self, factor: float) -> Self:
        return replace(self, scale=self.scale * factor, scatter=self.scatter * factor)

    def sized_to(self, measured: Measurements, predicted: Floats, freedom: float) -> Self:
        """Return it with the scatter at which χ² equals the degrees of freedom (Paule and Mandel, 1982)."""
        from scipy.optimize import brentq

        def excess(scatter: float) -> float:
            return replace(self, scatter=scatter).deviance(measured, predicted) - max(freedom, 1)

        if not 0 < excess(0.0) < math.inf:
            return replace(self, scatter=0.0)
        most = 2 * float(np.linalg.norm(measured.y - predicted))
        return replace(self, scatter=float(brentq(excess, 0, most, xtol=1e-14 * most, rtol=1e-8)))


@dataclass(frozen=True, kw_only=True)
class KnownCovariance(KnownErrors):
    """Errors that are correlated between rows, as a covariance matrix C gives them: χ² = rᵀC⁻¹r."""

    law = "covariance"
    can_be_asked_for = False
    couples_rows = True

    def _words(self, unit: str) -> str:
        return "the given covariance" + f", with errors {self.scale:.2g} times as large" * (self.scale != 1)

    @property
    def kind(self) -> str:
        return KnownErrors.law if super().kind == self.law else super().kind

    def is_even(self, measured: Measurements) -> bool:
        return False

    def whiten(self, measured: Measurements, predicted: Floats, changes: Floats) -> Floats:
        # Of all the roots of the inverse, the symmetric one keeps each result nearest to its own row.
        strengths, directions = measured.principal_errors
        pulls = super().whiten(measured, predicted, changes)
        return directions @ (directions.T @ pulls / np.sqrt(strengths)[:, None])

    def deviance(self, measured: Measurements, predicted: Floats) -> float:
        return float((self.whiten(measured, predicted, (measured.y - predicted)[:, None]) ** 2).sum())

    def nll(self, measured: Measurements, predicted: Floats) -> Floats:
        if measured.covariance is None or not np.isfinite(predicted).all():
            return super().nll(measured, predicted)
        pulls = self.whiten(measured, predicted, (measured.y - predicted)[:, None])[:, 0]
        shared = np.log(measured.principal_errors[0]).mean() / 2 + HALF_LOG_2PI
        return pulls**2 / 2 + np.log(self.sigma(measured, predicted)) + shared

    def enlargements(self, measured: Measurements, predicted: Floats, freedom: int) -> Iterator[Likelihood]:
        return Likelihood.enlargements(self, measured, predicted, freedom)

    def simulate(self, expected: Measurements, rng: "Generator") -> Floats:
        strengths, directions = expected.principal_errors
        pulls = directions @ rng.normal(0, np.sqrt(strengths))
        return expected.y + pulls * self.sigma(expected, expected.y)
