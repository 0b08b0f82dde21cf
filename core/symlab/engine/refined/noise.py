"""The noise that a search works under, as weights for its rows.

It comes from what the user or the table says. Only where the table has no neighbours to compare does the best
equation so far stand in for them. That equation may also show outliers, which are lone rows and few.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.patterns import Neighbours
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import EFFORT
from symlab.fitting.cost import Cost
from symlab.likelihoods.choice import NoiseSurvey, survey_around, survey_noise
from symlab.likelihoods.constant import ConstantNoise
from symlab.likelihoods.kinds import AUTO
from symlab.likelihoods.measurements import Measurements
from symlab.likelihoods.outliers import find_outliers
from symlab.likelihoods.relative import RelativeNoise

# The search changes its weights once they would change by this much, as the RMS of their logarithms.
_MATERIAL_CHANGE = 0.3
# A stand-in with more parameters than this is no law, so much of what it leaves is its own misfit.
_LAW_PARAMETERS = 5
# Misfit cannot explain a σ whose logarithm varies by more than this, or relative noise under this share.
_WIDE_SPREAD, _FINE_SHARE = math.log(10), 0.025
# The median size of Gaussian pulls. A curve agrees with the table's noise if its own is within this factor of it.
_USUAL_PULL, _AGREEMENT = 0.674, 1.5
# A row that expects no counts weighs as one with this scatter.
_LEAST_SCATTER_OF_COUNTS = 0.55


class NoiseOfRows(Protocol):
    """How a miss on each of a search's `rows` counts. `--noise` `asked` for one kind, and `kind` is in use."""

    asked: str
    kind: str

    @property
    def rows(self) -> Rows: ...

    def revise(self, candidates: Iterable[Candidate], values: Callable[[Candidate, Rows], Floats]) -> bool:
        """Learn from these candidates, and return whether `rows` have changed."""

    def cost(self, X: Floats, measured: Measurements, curve: Floats) -> Cost:
        """Return the cost of any rows."""


class SearchNoise:
    """`plain` are rows under least squares, and `measured` the same rows in the user's units.

    `rows` are those without the outliers, under the noise. `kind` is what the final constants are fitted under.
    """

    def __init__(self, plain: Rows, measured: Measurements, kind: str) -> None:
        self.plain, self._measured, self.asked = plain, measured, kind
        self.kind, self._length = kind, math.inf
        self._table = self._survey = survey_noise(measured, kind)
        self.rows = self._weighed()
        self._considered: set[tuple[int, int]] = set()

    def revise(self, candidates: Iterable[Candidate], values: Callable[[Candidate, Rows], Floats]) -> bool:
        """Let the best candidate stand in for the true curve, and return whether `rows` have changed."""
        before, former = self._survey, self.rows
        for candidate in candidates:
            # Candidates of about one size and error say the same of the noise.
            likeness = candidate.size // 4, round(3 * math.log(max(candidate.error, candidate.rows.exact)))
            if likeness not in self._considered:
                self._considered.add(likeness)
                with suppress(*FAILURES):
                    self._consider(candidate, values(candidate, self.plain) * self.plain.scales.target)
        after = self._survey
        if after is before:
            return False
        rows, both = self._weighed(), ~(before.outliers | after.outliers)
        change = np.log(rows.sigma[both[~after.outliers]] / former.sigma[both[~before.outliers]]).std()
        is_alike = (rows.tails < math.inf, rows.is_known) == (former.tails < math.inf, former.is_known)
        moved = np.count_nonzero(before.outliers != after.outliers)
        if is_alike and change < _MATERIAL_CHANGE and 3 * moved <= before.outliers.sum():
            self._survey = before
            return False
        self.rows = rows
        return True

    def _consider(self, candidate: Candidate, curve: Floats) -> None:
        survey, kind = self._around(candidate, curve)
        length = candidate.length + survey.description_length(self._measured, curve, candidate.parameters)
        if length < self._length:
            self._length, self._survey = float(length), survey
            self.kind = self.asked if candidate.is_exact else kind

    def _around(self, candidate: Candidate, curve: Floats) -> tuple[NoiseSurvey, str]:
        """Return the noise if this curve is the best, and the kind that its constants are then to be fitted under."""
        measured, table, parameters = self._measured, self._table, candidate.parameters
        is_open = self.asked == AUTO and not table.noise.is_known
        if table.is_settled:
            pulls = (measured.y - curve) / self._sigma(table)
            # What a smoother leaves of a table without noise is no noise, and nor is what a wrong curve leaves.
            agrees = abs(np.log(np.median(np.abs(pulls)) / _USUAL_PULL)) < math.log(_AGREEMENT)
            if not is_open or agrees or not self._is_misfit(candidate, curve):
                found = find_outliers(measured, pulls, parameters, table.noise.is_known)
                outliers = max(table.outliers, found, key=np.count_nonzero)
                return replace(table, outliers=outliers), self.asked
        elif not (is_open and self._is_misfit(candidate, curve)):
            return survey_around(measured, curve, parameters, self.asked), self.asked
        # Weighing misfit as noise would excuse the rows that are missed. Only a target that spans decades needs that.
        survey = survey_around(measured, curve, parameters, RelativeNoise.law)
        sigma = self._sigma(survey) / measured.errors_towards(curve)
        is_fine = np.median(sigma / np.abs(curve)) < _FINE_SHARE and sigma.max() > math.e * sigma.min()
        if is_fine or np.log(sigma).std() > _WIDE_SPREAD:
            tails = EFFORT.forgiving_tails if survey.tails and not candidate.is_exact else None
            return replace(survey, tails=tails), RelativeNoise.law
        return NoiseSurvey(ConstantNoise(), curve, survey.outliers, is_settled=False), ConstantNoise.law

    def _is_misfit(self, candidate: Candidate, curve: Floats) -> bool:
        """Whether what a curve leaves is mostly its own fault, or else mere rounding."""
        y = self._measured.y
        is_coarse = np.median(np.abs(y - curve)) > _FINE_SHARE * np.median(np.abs(y))
        if candidate.is_exact or (is_coarse and candidate.parameters > _LAW_PARAMETERS):
            return True
        pulls = (y - curve) / self._measured.errors_towards(curve)
        return self.plain.tool(Neighbours).share(pulls / np.median(np.abs(pulls)) * _USUAL_PULL, curve)

    def cost(self, X: Floats, measured: Measurements, curve: Floats) -> Cost:
        """Return the cost of any rows under the noise. Those that are outliers around the curve have no say."""
        survey = replace(self._survey, smoothed=curve)
        sigma = self._sigma(survey, measured)
        sigma = sigma if survey.noise.is_known else sigma / np.median(sigma)
        kept = ~find_outliers(measured, (measured.y - curve) / sigma, is_known=survey.noise.is_known)
        return Cost.of(X[kept], measured.y[kept], sigma[kept], self._knee(survey), survey.tails or math.inf)

    def _weighed(self) -> Rows:
        """Return the rows under the noise, without the outliers."""
        survey, target = self._survey, self.plain.scales.target
        noise, sigma = survey.noise, self._sigma(survey)
        rows = replace(
            self.plain,
            sigma=_single(sigma / (target if noise.is_known else np.median(sigma))),
            knee=float(_single(self._knee(survey) / target)),
            tails=survey.tails or math.inf,
            is_known=noise.is_known,
        )
        return rows.take(~survey.outliers) if survey.outliers.any() else rows

    def _sigma(self, survey: NoiseSurvey, other: Measurements | None = None) -> Floats:
        """A noise that grows with the value is taken at the measured one, as the cost in logarithms needs it."""
        measured, noise = other or self._measured, survey.noise
        if noise.knee < math.inf:
            return noise.sigma(measured, np.sqrt(measured.y**2 + self._knee(survey) ** 2 - noise.knee**2))
        if measured.errors is not None:
            return np.atleast_2d(measured.errors).mean(axis=0)
        return np.fmax(noise.sigma(measured, survey.smoothed), _LEAST_SCATTER_OF_COUNTS * noise.spacing)

    def _knee(self, survey: NoiseSurvey) -> float:
        """Purely relative noise gets a knee far under the rows, so that a value of 0 still has a weight."""
        return max(survey.noise.knee, 1e-3 * self.plain.tool(_logarithms_knee))


def _logarithms_knee(plain: Rows) -> float:
    return plain.in_logarithms(math.inf).knee * plain.scales.target


def _single(values: Floats | float) -> Floats:
    """Round to about six digits, so that the units leave no trace in the weights."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(mantissas * 2**20), exponents - 20)
