"""A second look at a fit: which rows are outliers, whether the noise holds, and what the residuals show.

The table chooses the noise before there is any fit. A formula may correct that choice only where its residuals show
no pattern, since it is then as good a smoother as any. A formula that misses something has no say.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.covariance import leaves_groups_out
from symlab.fitting.estimation import Estimate
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.valleys import Valleys
from symlab.likelihoods import Likelihood, Measurements
from symlab.likelihoods.choice import (
    CLEAR_EVIDENCE,
    NoiseSample,
    NoiseSurvey,
    WeighedNoise,
    plainest,
    survey_around,
)
from symlab.likelihoods.diagnosis import (
    MOST_SLOPES,
    Diagnosis,
    diagnose,
    orthonormal,
    rows_to_test,
    suspect_stretch,
)
from symlab.likelihoods.kinds import AUTO, ROBUST, kinds_for
from symlab.likelihoods.outliers import far_rows, find_outliers, outliers_around

# Outliers are looked for around a fit under Student's distribution with so many degrees of freedom.
_TAILS, _ROBUST_ROUNDS = 3.0, 30
_FEWEST_SPARE_ROWS = 6
# Known errors are enlarged below this p-value, long before χ² rejects the formula. Errors that are a little too
# small would otherwise pass in most small tables.
_ENLARGED_BELOW = 0.02
# An extra scatter is the usual cause of a large χ², so another enlargement must be likelier by this much.
_FOR_THE_FIRST_ENLARGEMENT = 1.0
# A kind of noise that is less probable than this is not kept in mind.
_LEAST_PROBABILITY, _MOST_DOUBTS = 0.01, 8


@dataclass(frozen=True, eq=False)
class Review:
    """The fit without the `outliers`, whose parameters are `values`, and the `diagnosis` of its residuals."""

    outliers: Mask
    values: Floats
    fitted: Estimate
    diagnosis: Diagnosis


class Reviewer:
    """Reviews the best of some valleys. `name` is what `--noise` asked for."""

    def __init__(self, valleys: Valleys, survey: NoiseSurvey, name: str, sets_aside: bool) -> None:
        self._valleys, self._survey, self._name, self._sets_aside = valleys, survey, name, sets_aside
        self._objective: Objective = valleys.objective
        self._observed, self._count = self._objective.observed, len(self._objective.free)
        self._kinds = kinds_for(name, self._observed.measurements)
        self._is_open = name in (AUTO, ROBUST)
        # By the identity of a curve, which the entry keeps alive.
        self._weighed: dict[tuple[int, bool], tuple[Floats, list[WeighedNoise]]] = {}

    def review(self, values: Floats, fitted: Estimate) -> Review:
        """Return the review of the fit to every row, which has these values."""
        every_row, noise = (values, fitted), self._survey.noise
        start, suggested, outliers = self._robust_start(values, fitted)
        if outliers.any():
            values, fitted = self._fit(start, noise, outliers)
        if better := self._with_better_noise(values, fitted, outliers, start, suggested):
            (values, fitted), noise = better, better[1].noise
        fitted = self._with_doubts(values, fitted)
        if not np.array_equal(confirmed := self._confirmed(values, fitted, outliers), outliers):
            outliers = confirmed
            is_first_fit = not outliers.any() and not better
            values, fitted = every_row if is_first_fit else self._fit(values, noise, outliers)
            fitted = self._with_doubts(values, fitted)
        diagnosis = self._diagnose(values, fitted, outliers)
        if fitted.noise.for_new_rows and not diagnosis.is_clean:
            # What misfit suggests about the noise is no noise, and would only blur where the formula misses.
            plain = replace(fitted, noise=replace(fitted.noise, for_new_rows=()))
            if (plainer := self._diagnose(values, plain, outliers)).pattern:
                fitted, diagnosis = plain, plainer
        if fitted.noise.for_new_rows and diagnosis.pattern is None:
            # No feature was found, so the errors and the intervals must allow for every row.
            wary, fitted = fitted.noise, self._with_doubts(values, fitted, is_wary=False)
            if diagnosis.serial and fitted.noise != wary:
                diagnosis = self._diagnose(values, fitted, outliers)
        found = Review(outliers, values, fitted, diagnosis)
        return self._with_long_tails(self._enlarged(found))

    def _fit(self, start: Floats, noise: Likelihood, outliers: Mask) -> tuple[Floats, Estimate]:
        kept = self._observed[~outliers] if outliers.any() else self._observed
        fitted = self._objective.settle(start, replace(noise, for_new_rows=()), kept)
        return self._objective.tape.parameters, fitted

    def _robust_start(self, values: Floats, fitted: Estimate) -> tuple[Floats, Likelihood, Mask]:
        """Return the curve that describes the rows best if outliers may be set aside, its noise, and those rows."""
        tape, rows, survey = self._objective.tape, self._valleys.rows, self._survey
        tape.parameters = values
        tape.descend(replace(fitted.cost, tails=_TAILS), _ROBUST_ROUNDS, 1e-5, linear_first=False)
        starts = [values, tape.parameters]
        for other in self._valleys.found:
            starts += [other] * (not any(np.allclose(other, start, 1e-3, 0) for start in starts))

        def surveyed(start: Floats, observed: Observations) -> tuple[float, NoiseSurvey]:
            measured, curve = observed.measurements, self._objective.curve(start, observed)
            if observed.input_errors:
                X, measured = observed.straightened(tape.program, observed.inputs())
                curve = tape.program.evaluate(X)
            if not np.isfinite(curve).all():
                return math.inf, replace(survey, outliers=np.zeros(len(curve), dtype=np.bool_))
            found = survey if survey.is_settled else survey_around(measured, curve, self._count, self._name)
            pulls, is_known = found.noise.pulls(measured, curve), found.noise.is_known
            found = replace(found, outliers=self._outliers(measured, pulls, is_known), tails=None)
            return found.description_length(measured, curve, self._count), found

        surveys = [surveyed(start, rows) for start in starts]
        best = min(range(len(starts)), key=lambda place: surveys[place][0])
        found = surveys[best][1] if rows is self._observed else surveyed(starts[best], self._observed)[1]
        return starts[best], found.noise, found.outliers

    def _outliers(self, measured: Measurements, pulls: Floats, is_known: bool) -> Mask:
        """Whoever asks for a robust fit wants every far row set aside, alone or not."""
        if self._name == ROBUST:
            return far_rows(measured, pulls, self._count, is_known)[0]
        return find_outliers(measured, pulls, self._count, is_known)

    def _weigh(self, values: Floats, fitted: Estimate, is_wary: bool = True) -> list[WeighedNoise]:
        """Return the kinds of noise that these residuals suggest, and among them the fit's own.

        A noise with a fitted shape could swell around a feature that the formula lacks. If `is_wary`, the rows that
        would be such a feature under a simpler noise therefore have no say.
        """
        if (key := (id(fitted.predicted), is_wary)) in self._weighed:
            return self._weighed[key][1]
        tape, kept = self._objective.tape, ~fitted.measured.copies
        if is_wary:
            weighed = self._weigh(values, fitted, is_wary=False)
            simple = [each for each in weighed if not (each.is_own or each.noise.inputs)]
            suspects = (
                self._suspects(values, fitted, plainest(simple, fitted.measured)) if simple else kept & False
            )
            if not suspects.any() or (kept & ~suspects).sum() < self._count + _FEWEST_SPARE_ROWS:
                return weighed
            kept &= ~suspects
        sample = NoiseSample.around(fitted.measured, fitted.predicted, self._count)
        sample = sample.take(rows := sample.some_of(kept))
        if 0 < self._count <= MOST_SLOPES:
            tape.parameters = values
            sigma = fitted.noise.sigma(sample.measured, sample.smoothed)[:, None]
            sample = replace(sample, slopes=orthonormal(fitted.slopes(tape, rows) / sigma) * sigma)
        weighed = sample.weigh(self._kinds, replace(fitted.noise, for_new_rows=()))
        self._weighed[key] = fitted.predicted, weighed
        return weighed

    def _suspects(self, values: Floats, fitted: Estimate, noise: Likelihood) -> Mask:
        """Return the rows in and around a short stretch that misses under this noise, if there is one."""
        rows = rows_to_test(fitted.measured, np.ones(len(fitted.measured), dtype=np.bool_))
        found = np.zeros(len(fitted.measured), dtype=np.bool_)
        found[rows] = suspect_stretch(noise, *self._tested(values, fitted, rows), self._count)
        return found

    def _tested(
        self, values: Floats, fitted: Estimate, rows: Ints
    ) -> tuple[Measurements, Floats, Floats | None]:
        """Return the measurements, the curve and its slopes on some rows."""
        self._objective.tape.parameters = values
        slopes = fitted.slopes(self._objective.tape, rows) if self._count <= MOST_SLOPES else None
        measured = fitted.measured if len(rows) == len(fitted.measured) else fitted.measured[rows]
        return measured, fitted.predicted[rows], slopes

    def _with_better_noise(
        self, values: Floats, fitted: Estimate, outliers: Mask, start: Floats, suggested: Likelihood
    ) -> tuple[Floats, Estimate] | None:
        """Return the fit under the noise that its residuals ask for, if that is another and leaves no pattern."""
        if self._survey.is_given or len(fitted.measured) < self._count + 3:
            return None
        first = fitted.noise
        if not self._survey.is_settled and type(suggested) is not type(first):
            # Least squares over many decades is too far from the truth to judge the noise by.
            values, fitted = self._fit(start, suggested, outliers)
        weighed = self._weigh(values, fitted) if fitted.nll < math.inf else []
        if not weighed:
            return None
        noise = plainest(weighed, fitted.measured)
        if self._survey.is_settled:
            # The table's choice gives way only on clear evidence, but to a simpler noise on any.
            own = next(each.score for each in weighed if each.is_own)
            gain = own - next(each.score for each in weighed if each.noise is noise)
            if gain < CLEAR_EVIDENCE * (not _is_simpler(noise, first, fitted.measured)):
                return None
        if type(noise) is type(first) and (noise.is_known or noise.is_even(fitted.measured)):
            return None
        values, fitted = self._fit(values, noise, outliers)
        if fitted.nll == math.inf:
            return None
        diagnosis = self._diagnose(values, fitted, outliers)
        # A formula that misses may still lead to a simpler noise, which can only make the miss plainer.
        may_stand_in = diagnosis.is_clean or _is_simpler(noise, first, fitted.measured)
        return (values, fitted) if may_stand_in or not self._is_open else None

    def _with_doubts(self, values: Floats, fitted: Estimate, is_wary: bool = True) -> Estimate:
        """Return the fit with the kinds of noise that its residuals leave possible."""
        if not self._is_open or fitted.noise.is_known or len(fitted.measured) < self._count + 2:
            return fitted
        if fitted.measured.is_met_by(fitted.predicted):
            return fitted
        weighed = [
            each for each in self._weigh(values, fitted, is_wary) if not (each.is_own or each.noise.is_known)
        ]
        scores = np.array([each.score for each in weighed[:_MOST_DOUBTS]])
        if not (len(scores) and np.isfinite(scores[0])):
            return fitted
        shares = np.exp(scores[0] - scores)
        shares *= shares / shares.sum() > _LEAST_PROBABILITY
        doubts = tuple((p, each.noise) for p, each in zip((shares / shares.sum()).tolist(), weighed) if p)  # noqa: B905
        return replace(fitted, noise=replace(fitted.noise, for_new_rows=doubts))

    def _confirmed(self, values: Floats, fitted: Estimate, outliers: Mask) -> Mask:
        """Return the outliers around the fit that was made without these."""
        tape, observed = self._objective.tape, self._observed
        X, measured = observed.inputs(), observed.measurements
        tape.parameters = values
        if not outliers.any():
            X, measured = fitted.X, fitted.measured
        elif observed.input_errors:
            X, measured = observed.straightened(tape.program, X)
        curve = tape.program.evaluate(X)
        if self._name == ROBUST:
            return self._outliers(measured, fitted.noise.pulls(measured, curve), fitted.noise.is_known)
        whole = replace(fitted, X=X)
        return outliers_around(
            fitted.noise, measured, curve, lambda rows: whole.slopes(tape, rows), self._count
        )

    def _diagnose(self, values: Floats, fitted: Estimate, outliers: Mask) -> Diagnosis:
        rows = rows_to_test(fitted.measured, np.ones(len(fitted.measured), dtype=np.bool_))
        groups = self._observed.groups
        groups = groups[~outliers][rows] if groups is not None and leaves_groups_out(fitted, groups) else None
        return replace(
            diagnose(fitted.noise, *self._tested(values, fitted, rows), self._count, groups), rows=rows
        )

    def _enlarged(self, review: Review) -> Review:
        """Return the review under a larger noise, if a known one is too small for residuals that show no pattern."""
        fitted, freedom = review.fitted, len(review.fitted.measured) - self._count
        noise, measured, predicted = fitted.noise, fitted.measured, fitted.predicted
        if not (self._is_open and noise.is_known and freedom > 0):
            return review
        if not noise.p_value(measured, predicted, freedom) < _ENLARGED_BELOW:
            return review
        larger = list(noise.enlargements(measured, predicted, freedom))
        scores = [each.nll(measured, predicted).sum() for each in larger]
        chosen = larger[int(np.argmin(scores - _FOR_THE_FIRST_ENLARGEMENT * (np.arange(len(larger)) == 0)))]
        values, refitted = self._fit(review.values, chosen, review.outliers)
        diagnosis = self._diagnose(values, refitted, review.outliers)
        if diagnosis.is_clean:
            return Review(review.outliers, values, refitted, diagnosis)
        # The excess is misfit, or is shared by neighbours. It changes no weight, but new rows will show it too.
        return replace(review, fitted=replace(fitted, noise=replace(noise, for_new_rows=((1.0, chosen),))))

    def _with_long_tails(self, review: Review) -> Review:
        """Return the review under Student's distribution, if rows may be set aside and the table has long tails."""
        fitted, tails = review.fitted, self._survey.tails
        if not self._sets_aside or fitted.noise.as_stated.is_known or not review.diagnosis.is_clean:
            return review
        if not self._survey.is_settled:
            tails = survey_around(fitted.measured, fitted.predicted, self._count, self._name).tails
        if tails is None:
            return review
        values, fitted = self._fit(review.values, replace(fitted.noise, tails=tails), review.outliers)
        return Review(review.outliers, values, fitted, self._diagnose(values, fitted, review.outliers))


def _is_simpler(noise: Likelihood, other: Likelihood, measured: Measurements) -> bool:
    """Whether less of a noise is fitted than of another: nothing, then its size, then a floor, then a curve."""

    def rank(each: Likelihood) -> int:
        return 0 if each.is_known else 1 if each.is_even(measured) else 3 if each.inputs else 2

    return rank(noise) < rank(replace(other, for_new_rows=()))
