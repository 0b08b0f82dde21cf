"""A second look at a fit: which rows are outliers, and whether the noise holds.

The table chooses the noise before there is any fit. A formula may correct that choice only where its residuals show
no pattern, since it is then as good a smoother as any. A formula that misses something has no say.
"""

import math
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.fitting.formulas.curve_fit import CurveFit
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.valleys import Valleys
from symlab.likelihoods import Likelihood, Measurements
from symlab.likelihoods.choice import CLEAR_EVIDENCE, NoiseSurvey, WeighedNoise, plainest, survey_around
from symlab.likelihoods.kinds import AUTO, ROBUST
from symlab.likelihoods.outliers import far_rows, find_outliers, outliers_around

# Outliers are looked for around a fit under Student's distribution with so many degrees of freedom.
_TAILS, _ROBUST_ROUNDS = 3.0, 30
# Known errors are enlarged below this p-value, long before χ² rejects the formula. Errors that are a little too
# small would otherwise pass in most small tables.
_ENLARGED_BELOW = 0.02
# An extra scatter is the usual cause of a large χ², so another enlargement must be likelier by this much.
_FOR_THE_FIRST_ENLARGEMENT = 1.0
# A kind of noise that is less probable than this is not kept in mind.
_LEAST_PROBABILITY, _MOST_DOUBTS = 0.01, 8


class Reviewer:
    """Reviews the best of some valleys. `name` is what `--noise` asked for, and `survey` what the table said."""

    def __init__(self, valleys: Valleys, survey: NoiseSurvey, name: str, sets_aside: bool) -> None:
        self._valleys, self._survey, self._name, self._sets_aside = valleys, survey, name, sets_aside
        self._objective, self._parameters = valleys.objective, len(valleys.objective.free)
        self._is_open = name in (AUTO, ROBUST)

    def review(self, first: CurveFit) -> CurveFit:
        """From the fit to every row, return the fit without its outliers, under the noise that then holds."""
        start, around_start = self._robust_start(first)
        outliers = around_start.outliers
        fit = first.refitted(outliers=outliers, start=start) if outliers.any() else first
        fit = self._with_better_noise(fit, start, around_start.noise)
        if not np.array_equal(confirmed := self._outliers_around(fit), fit.outliers):
            is_first = not confirmed.any() and type(fit.noise) is type(first.noise)
            fit = first if is_first else fit.refitted(outliers=confirmed)
        return self._with_long_tails(self._enlarged(self._with_doubts(fit)))

    def _robust_start(self, fit: CurveFit) -> tuple[Floats, NoiseSurvey]:
        """Return the values that are best if outliers may be set aside, with their noise and those rows."""
        fit.tape.descend(replace(fit.estimate.cost, tails=_TAILS), _ROBUST_ROUNDS, 1e-5, linear_first=False)
        starts = [fit.values, self._objective.tape.parameters]
        for other in self._valleys.found:
            starts += [other] * (not any(np.allclose(other, start, 1e-3, 0) for start in starts))
        some, every = self._valleys.rows, self._objective.observed
        surveys = [self._surveyed(start, some) for start in starts]
        best = min(range(len(starts)), key=lambda place: surveys[place][0])
        return starts[best], (surveys[best] if some is every else self._surveyed(starts[best], every))[1]

    def _surveyed(self, values: Floats, observed: Observations) -> tuple[float, NoiseSurvey]:
        """Return the description length of some rows around a curve, and their noise and outliers."""
        _, measured, curve = self._objective.curve(values, observed)
        survey = replace(self._survey, outliers=np.zeros(len(curve), dtype=np.bool_))
        if not np.isfinite(curve).all():
            return math.inf, survey
        if not survey.is_settled:
            survey = survey_around(measured, curve, self._parameters, self._name)
        pulls, is_known = survey.noise.pulls(measured, curve), survey.noise.is_known
        if self._name == ROBUST:
            outliers = far_rows(measured, pulls, self._parameters, is_known)[0]
        else:
            outliers = find_outliers(measured, pulls, self._parameters, is_known)
        survey = replace(survey, outliers=outliers, tails=None)
        return survey.description_length(measured, curve, self._parameters), survey

    def _outliers_around(self, fit: CurveFit) -> Mask:
        """Whoever asks for a robust fit wants every far row set aside, alone or not."""
        X, measured, curve = self._objective.curve(fit.values, self._objective.observed)
        if self._name == ROBUST:
            return far_rows(measured, fit.noise.pulls(measured, curve), self._parameters, fit.noise.is_known)[
                0
            ]
        noise = fit.expecting(self._doubts(fit, is_wary=True)).noise
        whole = replace(fit.estimate, X=X)
        return outliers_around(
            noise, measured, curve, lambda rows: whole.slopes(fit.tape, rows), self._parameters
        )

    def _with_better_noise(self, fit: CurveFit, start: Floats, suggested: Likelihood) -> CurveFit:
        """Return the fit under the noise that its residuals ask for, if that is another and leaves no pattern."""
        if self._survey.is_given or fit.freedom < 3:
            return fit
        judged = fit
        if not self._survey.is_settled and type(suggested) is not type(fit.noise):
            # Least squares over many decades is too far from the truth to judge the noise by.
            judged = fit.refitted(suggested, start=start)
        if judged.estimate.nll == math.inf:
            return fit
        weighed = judged.warily_suggested_noises
        noise = plainest(weighed, fit.measured)
        is_stricter = _is_stricter(noise, fit)
        # The table's choice gives way only on clear evidence, but to a stricter noise on any.
        if self._survey.is_settled and _gain(weighed, noise) < CLEAR_EVIDENCE * (not is_stricter):
            return fit
        if type(noise) is type(fit.noise) and (noise.is_known or noise.is_even(fit.measured)):
            return fit
        better = judged.refitted(noise)
        # A formula that misses may still lead to a stricter noise, which can only make the miss plainer.
        is_allowed = better.estimate.nll < math.inf and (
            is_stricter or not self._is_open or better.diagnosis.is_clean
        )
        return better if is_allowed else fit

    def _doubts(self, fit: CurveFit, is_wary: bool) -> list[tuple[float, Likelihood]]:
        """Return the kinds of noise that the residuals leave possible, each with its probability."""
        if (
            not self._is_open
            or fit.noise.is_known
            or fit.freedom < 2
            or fit.measured.is_met_by(fit.estimate.predicted)
        ):
            return []
        weighed = fit.warily_suggested_noises if is_wary else fit.suggested_noises
        weighed = [
            each for each in weighed if not (each.is_own or each.noise.is_known) and each.score < math.inf
        ]
        odds = [(math.exp(weighed[0].score - each.score), each.noise) for each in weighed[:_MOST_DOUBTS]]
        least = _LEAST_PROBABILITY * sum(each for each, _ in odds)
        total = sum(each for each, _ in odds if each > least)
        return [(each / total, noise) for each, noise in odds if each > least]

    def _with_doubts(self, fit: CurveFit) -> CurveFit:
        """Return the fit with the noises that its errors and intervals must allow for."""
        wary = fit.expecting(self._doubts(fit, is_wary=True))
        if not wary.diagnosis.is_clean and fit.diagnosis.pattern:
            # What misfit suggests about the noise is no noise, and would only blur where the formula misses.
            return fit
        # Where no feature was found, every row has its say.
        doubts = self._doubts(fit, is_wary=bool(wary.diagnosis.pattern))
        return wary.expecting(doubts)

    def _enlarged(self, fit: CurveFit) -> CurveFit:
        """Return the fit under a larger noise, if a known one is too small for residuals that show no pattern."""
        noise, measured, predicted = fit.noise, fit.measured, fit.estimate.predicted
        if not (self._is_open and noise.is_known and noise.has_chi2 and fit.freedom > 0):
            return fit
        if not noise.p_value(measured, predicted, fit.freedom) < _ENLARGED_BELOW:
            return fit
        larger = list(noise.enlargements(measured, predicted, fit.freedom))
        scores = np.array([each.nll(measured, predicted).sum() for each in larger])
        scores[0] -= _FOR_THE_FIRST_ENLARGEMENT
        chosen = larger[int(np.argmin(scores))]
        refitted = fit.refitted(chosen)
        # An excess that is misfit, or is shared by neighbours, changes no weight. But new rows will show it too.
        return refitted if refitted.diagnosis.is_clean else fit.expecting([(1.0, chosen)])

    def _with_long_tails(self, fit: CurveFit) -> CurveFit:
        """Return the fit under Student's distribution, if rows may be set aside and the table has long tails."""
        if not self._sets_aside or fit.noise.as_stated.is_known or not fit.diagnosis.is_clean:
            return fit
        survey = self._survey
        if not survey.is_settled:
            survey = survey_around(fit.measured, fit.estimate.predicted, self._parameters, self._name)
        return fit if survey.tails is None else fit.refitted(replace(fit.noise, tails=survey.tails))


def _gain(weighed: list[WeighedNoise], noise: Likelihood) -> float:
    """Return the logarithm of the odds for one of these noises against the fit's own."""
    own = next(each.score for each in weighed if each.is_own)
    return own - next(each.score for each in weighed if each.noise is noise)


def _is_stricter(noise: Likelihood, fit: CurveFit) -> bool:
    """Whether a noise excuses less than the fit's own: less of it is fitted, or it is smaller than that of counts."""
    measured, curve = fit.measured, fit.estimate.predicted
    if fit.noise.is_known and noise.is_even(measured):
        return bool((noise.sigma(measured, curve) < fit.noise.sigma(measured, curve)).all())
    return _intricacy(noise, measured) < _intricacy(fit.noise, measured)


def _intricacy(noise: Likelihood, measured: Measurements) -> int:
    """Return how much of a noise is fitted: nothing, its size, a floor besides, or a curve."""
    return 0 if noise.is_known else 1 if noise.is_even(measured) else 3 if noise.inputs else 2
