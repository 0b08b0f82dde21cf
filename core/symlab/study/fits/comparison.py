"""Rival formulas on the same rows and under the same noise: χ², AIC and BIC, and the test of nested ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symlab.errors import InputError
from symlab.expression.parser import Definition
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods import Likelihood, Measurements
from symlab.model import Equation, Model
from symlab.study.fits.columns import read_formula
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.fits.options import FitOptions, fit_record

MOST_RIVALS = 12
# A formula holds another if it can follow that one's curve to within this χ², on so many rows.
_SAME_CURVE, _ROWS_FOR_NESTING = 1e-3, 400


class Entrant(NamedTuple):
    """One formula in a comparison. AIC and BIC are counted from the best entrant's, so only the best has 0."""

    goodness: Goodness
    parameters: int
    nll: float
    chi2: float | None
    p_value: float | None
    aic: float
    bic: float

    @property
    def equation(self) -> Equation:
        return self.goodness.model.equations[0]

    @property
    def formula(self) -> str:
        return (
            self.equation.formula(symbols=True)
            if fit_record(self.goodness.model)
            else self.equation.formula(4)
        )


class NestedTest(NamedTuple):
    """The entrant `larger` holds the entrant `smaller` as a special case, and lowers -2 ln L by `gain`."""

    larger: int
    smaller: int
    gain: float
    extra: int
    p_value: float
    significance: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """The first entrant is the fit that the others were set against."""

    entrants: tuple[Entrant, ...]
    nested: tuple[NestedTest, ...]
    has_known_noise: bool

    def sentences(self) -> list[str]:
        """Return what the table shows, and what it does not."""
        best, runner_up = sorted(range(len(self.entrants)), key=lambda place: self.entrants[place].bic)[:2]
        lead = self.entrants[runner_up].bic
        how = "strongly" if lead > 6 else "somewhat" if lead > 2 else "hardly at all"
        said = [f"BIC prefers formula {best + 1} to formula {runner_up + 1} {how}, by {lead:.1f}."]
        if all(each.p_value is not None and each.p_value < 1e-3 for each in self.entrants):
            said.append("χ² rejects every one of them, so the best is only the least wrong.")
        said += (
            f"Formula {test.larger + 1} holds formula {test.smaller + 1} as a special case, and lowers −2 ln L by "
            f"{test.gain:.1f} with {test.extra} more parameter{'s' * (test.extra > 1)}: a local significance of "
            f"{test.significance:.1f}σ."
            for test in self.nested
        )
        if self.nested:
            said.append(
                "A local significance does not allow for the other places where a peak could have turned up."
            )
        if not self.has_known_noise:
            said.append(
                "The rows have no known errors, so χ² takes the size of the noise from the closest formula."
            )
        return said

    @property
    def curves(self) -> dict[str, Model]:
        """The rivals, by what a figure calls them."""
        return {f"formula {number}": each.goodness.model for number, each in enumerate(self.entrants[1:], 2)}

    def document(self) -> dict[str, object]:
        """Return it as plain data."""
        formulas = [
            {"formula": each.formula, "ndf": each.goodness.ndf, "chi2": each.chi2, "p_value": each.p_value}
            | {"nll": each.nll, "delta_aic": each.aic, "delta_bic": each.bic}
            | {
                "aic": 2 * each.nll + 2 * each.parameters,
                "bic": 2 * each.nll + each.parameters * _log_size(each.goodness),
            }
            | {
                "parameters": {
                    name: entry._asdict() for name, entry in (each.equation.parameters or {}).items()
                }
            }
            for each in self.entrants
        ]
        return {
            "formulas": formulas,
            "nested": [test._asdict() for test in self.nested],
            "notes": self.sentences(),
        }


def fit_rivals(
    good: Goodness, formulas: Sequence[str], options: FitOptions, definitions: Sequence[Definition] = ()
) -> list[Model]:
    """Fit typed formulas to the rows of a fit, under its noise. `options` hold for each that has the parameter."""
    if not formulas:
        return []
    from symlab.study.fits.fit import fit_dataset  # It loads Numba, which a search's own rivals do not need.

    if len(formulas) > MOST_RIVALS:
        raise InputError(f"At most {MOST_RIVALS} rivals can be compared at once, not {len(formulas)}.")
    own, models = good.model.equations[0], []
    for text in formulas:
        try:
            formula = read_formula(text, good.dataset, definitions or own.definitions)
            asked = options.for_unknowns([each.name for each in formula.unknowns], options.constraints())
            asked = asked.model_copy(update={"quantity": (), "profile": False})
            rows, noise = good.rows, _shared_noise(good)
            models.append(fit_dataset(formula, good.dataset, asked, rows, present=own.values, given=noise))
        except InputError as error:
            raise InputError(f'In the rival "{text[:60]}": {error}') from error
    return models


def _shared_noise(good: Goodness) -> Likelihood:
    """Nothing that was added to excuse the first formula may count, and nor may its outliers be set aside."""
    return replace(good.noise.as_stated, tails=None, wild=0, for_new_rows=())


@np.errstate(all="ignore")
def compare(good: Goodness, rivals: Sequence[Model]) -> Comparison:
    """Return a fit and its rivals side by side. Every row counts for each."""
    noise = _shared_noise(good)
    every = [good, *(goodness(model, good.dataset, good.rows) for model in rivals)]
    if not noise.is_known:
        closest = min(every, key=lambda each: _nll(each, noise))
        noise = noise.sized_to(closest.measured, closest.predicted, closest.ndf)
    nlls, counts = (
        np.array([_nll(each, noise) for each in every]),
        np.array([each.parameter_count for each in every]),
    )
    aics, bics = 2 * nlls + 2 * counts, 2 * nlls + counts * _log_size(good)
    entrants = []
    for each, count, nll, aic, bic in zip(every, counts.tolist(), nlls.tolist(), aics, bics, strict=True):
        chi2 = noise.deviance(each.measured, each.predicted) + each.penalty if noise.has_chi2 else None
        p_value = (
            noise.p_value(each.measured, each.predicted, each.ndf, each.penalty)
            if noise.is_known and chi2 and each.ndf
            else None
        )
        entrants.append(
            Entrant(each, count, nll, chi2, p_value, float(aic - aics.min()), float(bic - bics.min()))
        )
    pairs = (sorted((0, other), key=lambda place: -counts[place]) for other in range(1, len(every)))
    nested = (
        _test(entrants, more, fewer, noise)
        for more, fewer in pairs
        if _holds(every[more], every[fewer], noise)
    )
    return Comparison(tuple(entrants), tuple(nested), noise.is_known)


def _log_size(good: Goodness) -> float:
    """BIC counts events where the fit is unbinned, and else rows."""
    return math.log(len(good.rows) if good.events is None else len(good.events))


def _nll(good: Goodness, noise: Likelihood) -> float:
    """A noise of unknown size takes the likeliest one for each formula."""
    nll = replace(good, noise=noise.sized_to(good.measured, good.predicted, len(good.rows))).nll
    return math.inf if nll is None else nll


def _holds(larger: Goodness, smaller: Goodness, noise: Likelihood) -> bool:
    """Whether the larger formula can give the curve of the smaller one."""
    equation, record = larger.model.equations[0], fit_record(larger.model)
    if larger.parameter_count <= smaller.parameter_count or equation.scaling or larger.model.derived:
        return False
    # A significance means nothing for two forms that one search has picked from thousands.
    if not (record or fit_record(smaller.model)):
        return False
    from symlab.fitting.formulas.fit import fit_parameters

    rows = np.unique(np.linspace(0, len(larger.rows) - 1, _ROWS_FOR_NESTING).astype(int))
    observed: Observations = larger.observed[rows]
    curve, sigma = smaller.predicted[rows], noise.sigma(smaller.measured, smaller.predicted)[rows]
    observed = replace(observed, measurements=Measurements(curve, sigma), input_errors={})
    constraints = {
        name: each._replace(prior=None)
        for name, each in (record.options.constraints() if record else {}).items()
    }
    for guess in (False, True):
        present = equation.values | smaller.model.equations[0].values if record else equation.values
        try:
            found = fit_parameters(
                equation.written(), observed, "errors", constraints, 0.3, present, guess
            ).estimate
        except InputError:
            return False
        if found.noise.deviance(found.measured, found.predicted) * len(larger.rows) / len(rows) < _SAME_CURVE:
            return True
    return False


def _test(entrants: Sequence[Entrant], larger: int, smaller: int, noise: Likelihood) -> NestedTest:
    """Wilks's theorem gives the p-value, or Fisher's F if the noise is of unknown size."""
    from scipy.special import chdtrc, fdtrc, ndtri

    more, fewer = entrants[larger], entrants[smaller]
    gain, extra = max(2 * (fewer.nll - more.nll), 0.0), more.parameters - fewer.parameters
    freedom, rows = max(more.goodness.ndf, 1), len(more.goodness.rows)
    ratio = np.expm1(gain / rows) * freedom / extra
    p_value = float(chdtrc(extra, gain) if noise.is_known else fdtrc(extra, freedom, ratio))
    # Where the p-value underflows, the degrees of freedom no longer matter.
    return NestedTest(
        larger, smaller, gain, extra, p_value, float(abs(ndtri(p_value / 2))) if p_value else gain**0.5
    )
