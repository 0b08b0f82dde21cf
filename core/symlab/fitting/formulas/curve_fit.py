"""One fit of a formula under one noise, and the questions that can be asked of its residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.covariance import leaves_groups_out
from symlab.fitting.estimation import Estimate
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.tape import ProgramTape
from symlab.likelihoods import Likelihood, Measurements
from symlab.likelihoods.choice import NoiseSample, WeighedNoise, plainest
from symlab.likelihoods.diagnosis import (
    MOST_SLOPES,
    Diagnosis,
    diagnose,
    orthonormal,
    rows_to_test,
    suspect_stretch,
)

# Suspect rows are passed over only if so many degrees of freedom are left without them.
_FEWEST_SPARE_ROWS = 6


@dataclass(frozen=True, eq=False)
class CurveFit:
    """The free parameters' `values`, fitted to every row but the `outliers`. `kinds` are the noises that may hold."""

    objective: Objective
    kinds: Sequence[type[Likelihood]]
    values: Floats
    estimate: Estimate
    outliers: Mask

    @property
    def noise(self) -> Likelihood:
        return self.estimate.noise

    @property
    def measured(self) -> Measurements:
        return self.estimate.measured

    @property
    def freedom(self) -> int:
        return len(self.measured) - len(self.values)

    @property
    def tape(self) -> ProgramTape:
        """The objective's tape, set to these values."""
        self.objective.tape.parameters = self.values
        return self.objective.tape

    @property
    def groups(self) -> Ints | None:
        """Each fitted row's group, if the errors come from leaving groups out."""
        groups = self.objective.observed.groups
        groups = None if groups is None else groups[~self.outliers]
        return groups if leaves_groups_out(self.estimate, groups) else None

    def refitted(
        self,
        noise: Likelihood | None = None,
        outliers: Mask | None = None,
        start: Floats | None = None,
        resize: bool = True,
    ) -> "CurveFit":
        """Return the fit under another noise, without other rows, or from other values."""
        noise = replace(noise or self.noise, for_new_rows=()) if resize else noise or self.noise
        outliers = self.outliers if outliers is None else outliers
        start, objective = self.values if start is None else start, self.objective
        estimate = objective.settle(start, noise, objective.observed[~outliers], resize)
        return replace(self, values=objective.tape.parameters, estimate=estimate, outliers=outliers)

    def expecting(self, for_new_rows: Sequence[tuple[float, Likelihood]]) -> "CurveFit":
        """Return the same fit with other doubts about its noise."""
        if tuple(for_new_rows) == self.noise.for_new_rows:
            return self
        noise = replace(self.noise, for_new_rows=tuple(for_new_rows))
        return replace(self, estimate=replace(self.estimate, noise=noise))

    @cached_property
    def tested_rows(self) -> Ints:
        return rows_to_test(self.measured, np.ones(len(self.measured), dtype=np.bool_))

    @cached_property
    def diagnosis(self) -> Diagnosis:
        groups = None if self.groups is None else self.groups[self.tested_rows]
        return diagnose(self.noise, *self._tested, len(self.values), groups)

    @cached_property
    def suggested_noises(self) -> list[WeighedNoise]:
        """The kinds of noise that the residuals suggest, and among them the fit's own."""
        return self._weighed(~self.measured.copies)

    @cached_property
    def warily_suggested_noises(self) -> list[WeighedNoise]:
        """As `suggested_noises`, without the rows that look like a missing feature under a simple noise.

        A noise with a fitted shape could otherwise swell around that feature, and excuse it.
        """
        simple = [each for each in self.suggested_noises if not (each.is_own or each.noise.inputs)]
        # A feature could also make readings scatter as counts do, so a noise whose size is fitted comes first.
        simple = [each for each in simple if not each.noise.is_known] or simple
        suspects = np.zeros(len(self.measured), dtype=np.bool_)
        if simple:
            noise = plainest(simple, self.measured)
            suspects[self.tested_rows] = suspect_stretch(noise, *self._tested, len(self.values))
        kept = ~(suspects | self.measured.copies)
        has_rows_to_spare = kept.sum() >= len(self.values) + _FEWEST_SPARE_ROWS
        return self._weighed(kept) if suspects.any() and has_rows_to_spare else self.suggested_noises

    @cached_property
    def _tested(self) -> tuple[Measurements, Floats, Floats | None]:
        """The measurements, the curve and its slopes on the rows that are tested."""
        rows = self.tested_rows
        slopes = self.estimate.slopes(self.tape, rows) if len(self.values) <= MOST_SLOPES else None
        return self.measured[rows], self.estimate.predicted[rows], slopes

    def _weighed(self, kept: Mask) -> list[WeighedNoise]:
        sample = NoiseSample.around(self.measured, self.estimate.predicted, len(self.values))
        sample = sample.take(rows := sample.some_of(kept))
        if 0 < len(self.values) <= MOST_SLOPES:
            sigma = self.noise.sigma(sample.measured, sample.smoothed)[:, None]
            sample = replace(
                sample, slopes=orthonormal(self.estimate.slopes(self.tape, rows) / sigma) * sigma
            )
        return sample.weigh(self.kinds, replace(self.noise, for_new_rows=()))
