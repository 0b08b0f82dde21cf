"""What a reader must be told about a fit, in plain sentences. Every output takes its words from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlab.likelihoods.diagnosis import PREDICTION, REJECTED_BELOW
from symlab.likelihoods.patterns import Pattern
from symlab.names import quoted
from symlab.study.fits.goodness import Goodness
from symlab.study.fits.options import fit_record
from symlab.tables.summary import counted

# With fewer degrees of freedom and no known errors, no pattern could show.
_FEWEST_TO_TEST = 4
_SMALLEST_P_VALUE = 1e-99
_ADJUSTMENTS = {
    "misfit": "The errors are enlarged for the misfit by a sandwich estimate, but still assume this formula.",
    "correlation": "The errors allow for the correlation between neighbouring rows, by a sandwich estimate.",
    "uneven_noise": "The errors allow for a noise that may differ from row to row, by a sandwich estimate.",
    "few_rows": "The errors are enlarged by Student's factor, since the noise is estimated from so few rows.",
    "outliers": "The errors are enlarged by the distance that the outliers move each parameter.",
    "rounding": "Rounding a constant is a hypothesis, so the errors are those of the unrounded fit beside it.",
}


@dataclass(frozen=True, eq=False)
class FitVerdict:
    """The sentences on one fit."""

    good: Goodness

    @property
    def subject(self) -> str:
        """What was fitted: a formula that the user typed, or an equation that a search found."""
        return "formula" if fit_record(self.good.model) else "equation"

    @property
    def sentence(self) -> str:
        """The one sentence that comes first: that the formula describes the data, or where and how it misses."""
        good = self.good
        if self.warnings:
            return self.warnings[0]
        if good.p_value is not None:
            return f"The {self.subject} describes the data: {self._chi2_in_words()}."
        if good.ndf < _FEWEST_TO_TEST:
            return f"The data cannot test this {self.subject}: they leave {counted(good.ndf, 'degree')} of freedom."
        return f"The {self.subject} describes the data: its residuals show no pattern."

    @cached_property
    def warnings(self) -> list[str]:
        """A sentence for each reason not to quote the parameters as they stand, the gravest first."""
        good, record = self.good, fit_record(self.good.model)
        said = [self._misfit(), self._outliers()]
        if failed := int((~good.has_value).sum()):
            said.append(f"The {self.subject} has no value on {counted(failed, 'row')}.")
        if record and not record.converged:
            said.append(
                "The fit did not converge. Give starting values nearer to the answer, or fix a parameter."
            )
        fitted = good.model.equations[0].parameters if good.model.has_likelihood else None
        if loose := [name for name, (_, error) in (fitted or {}).items() if error is None]:
            said.append(
                f"The data do not determine {quoted(loose)}, so the bands omit that uncertainty. Fix or drop one."
            )
        return list(filter(None, said))

    @cached_property
    def notes(self) -> list[str]:
        """A sentence for each thing to know about how the values and their errors came about."""
        good, record, equation = self.good, fit_record(self.good.model), self.good.model.equations[0]
        fitted = equation.parameters if good.model.has_likelihood else None
        if not fitted:
            return []
        said, noise = [], good.noise
        if noise.as_stated.is_known and not noise.is_known:
            said.append(f"The errors are enlarged, since they take the noise to be {self._noise_in_words()}.")
        elif not noise.is_known and "groups" not in fitted.adjustments:
            said.append(
                "The rows have no known errors, so the parameters' errors come from the scatter of the residuals."
            )
        if (
            "groups" in fitted.adjustments
            or good.model.provenance.get("error_groups")
            or (record and record.groups)
        ):
            said.append(
                f"The errors are from leaving out each of the {(fitted.freedom or 0) + 1} groups in turn."
            )
        said += (_ADJUSTMENTS[name] for name in fitted.adjustments if name in _ADJUSTMENTS)
        if "plain" in fitted.beside:
            said.append("The plain errors, without that allowance, are shown too.")
        if record and record.profile and fitted.adjustments:
            said.append("The profile errors do not include that allowance.")
        if "least_squares" in fitted.beside:
            said.append(
                "This fit is not plain least squares. The least-squares values are shown beside its own."
            )
        if good.events is not None:
            said.append(
                f"The fit is unbinned, to {counted(len(good.events), 'event')}; χ² and the pulls are of the bins."
            )
        for name, (mean, error) in good.priors.items():
            pull = (fitted[name].value - mean) / error
            said.append(
                f"{name} is constrained to {mean:g} ± {error:g}, and the fit pulls it by {pull:+z.1f}σ."
            )
        if record and record.at_bounds:
            said.append(f"At a bound: {quoted(record.at_bounds)}. An error at a bound is only a rough guide.")
        columns = {
            str(name).casefold(): name for name in good.dataset.frame if name not in equation.variables
        }
        for name in (name for name in fitted if len(name) > 1 and name.casefold() in columns):
            said.append(f'"{name}" is a parameter here, and not the column "{columns[name.casefold()]}".')
        return said

    @property
    def remarks(self) -> list[str]:
        """All that is to be said after the first sentence."""
        return self.warnings[1:] + self.notes

    @property
    def summary(self) -> str:
        """χ² or else the degrees of freedom, and the noise, in a sentence each."""
        good = self.good
        test = f"; {counted(good.ndf, 'degree')} of freedom" * (good.ndf < len(good.rows))
        test = test if good.chi2 is None else f"; {self._chi2_in_words()}"
        rows = counted(len(good.rows), "bin" if good.dataset.is_histogram_of_events else "row")
        return f"{rows}{test}. Noise: {self._noise_in_words()}."

    @property
    def outlier_places(self) -> list[str]:
        return [self.good.place(row) for row in self.good.rows[self.good.outliers].tolist()]

    @property
    def has_enlarged_errors(self) -> bool:
        """Whether the errors, and so the bands, are other than those of the noise as it was stated."""
        noise, fitted = self.good.noise, self.good.model.equations[0].parameters
        is_adjusted = fitted is not None and not _ADJUSTMENTS.keys().isdisjoint(fitted.adjustments)
        return is_adjusted or (noise.as_stated.is_known and not noise.is_known)

    def _noise_in_words(self) -> str:
        return self.good.noise.describe(self.good.dataset.unit)

    def _chi2_in_words(self) -> str:
        good = self.good
        assert good.chi2 is not None
        return _test_in_words(good.chi2, good.ndf, good.p_value)

    def _misfit(self) -> str:
        good, diagnosis = self.good, self.good.diagnosis
        pattern = diagnosis and diagnosis.pattern
        how = ""
        if pattern:
            how = f"the residuals show a pattern, {self._where(pattern)}"
        elif diagnosis and diagnosis.correlation:
            how = (
                f"the residuals show a pattern throughout, with a correlation of {diagnosis.correlation:.2f} between "
                "neighbours, which is either filtered noise or a structure that it lacks"
            )
        if good.p_value is None or good.p_value >= REJECTED_BELOW:
            return how and f"The {self.subject} {'misses' if pattern else 'may miss'} the data: {how}."
        if not how:
            is_outliers = good.outliers.any() and (good.test_without_outliers[1] or 0) >= REJECTED_BELOW
            how = "the rows scatter more than their errors allow, with no pattern to it"
            how = f"that is due to {counted(int(good.outliers.sum()), 'outlier')}" if is_outliers else how
        return f"χ² rejects this {self.subject} ({self._chi2_in_words()}): {how}."

    def _where(self, pattern: Pattern) -> str:
        axis = "the prediction" if pattern.axis == PREDICTION else f'"{pattern.axis}"'
        strength = f"{abs(pattern.pull):.1f}σ" if abs(pattern.pull) < 20 else f"{abs(pattern.pull):.0f}σ"
        if pattern.period is not None and pattern.period > pattern.high - pattern.low:
            return f"a slow bend along {axis} ({strength})"
        if pattern.period is not None:
            return f"a wave along {axis} with a period of {pattern.period:.3g} ({strength})"
        digits = int(
            np.clip(2.5 + np.log10(abs(pattern.high) / (pattern.high - pattern.low or 1.0) + 1), 3, 15)
        )
        low, high = (f"{end:.{digits}g}" for end in (pattern.low, pattern.high))
        place = f"is {low}" if low == high else f"runs from {low} to {high}"
        return f"with the rows {'above' if pattern.pull > 0 else 'below'} the curve where {axis} {place} ({strength})"

    def _outliers(self) -> str:
        good = self.good
        if not (count := int(good.outliers.sum())):
            return ""
        them, places = "it" if count == 1 else "them", good.places(good.rows[good.outliers])
        if good.sets_outliers_aside:
            said = f"{counted(count, 'outlier')} had no weight in the fit: {places}."
        else:
            fitted = good.model.equations[0].parameters
            beside = f", and the values without {them} stand beside it" * bool(
                fitted and "without_outliers" in fitted.beside
            )
            said = (
                f"{counted(count, 'row')} {'lies' if count == 1 else 'lie'} far from the others, through a blunder "
                f"or a feature that is narrower than the rows' spacing: {places}. The fit counts {them}{beside}."
            )
        chi2, p_value = good.test_without_outliers
        return (
            said
            if chi2 is None
            else f"{said} Without {them}, {_test_in_words(chi2, good.ndf - count, p_value)}."
        )


def chi2_text(chi2: float) -> str:
    return f"{chi2:.1f}" if chi2 < 1e6 else f"{chi2:.3g}"


def _test_in_words(chi2: float, freedom: int, p_value: float | None) -> str:
    chance = (
        "" if p_value is None else f", p = {p_value:.2g}" if p_value > _SMALLEST_P_VALUE else ", p < 1e-99"
    )
    return f"χ² = {chi2_text(chi2)} on {counted(freedom, 'degree')} of freedom{chance}"
