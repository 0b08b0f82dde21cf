"""How well a model describes some rows: its pulls, its outliers, χ² and the tests of its residuals."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.expression.printing.text import number_text
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods import Likelihood, Measurements
from symlab.likelihoods.choice import survey_around, survey_noise
from symlab.likelihoods.constant import ConstantNoise
from symlab.likelihoods.diagnosis import MOST_SLOPES, Diagnosis, diagnose, rows_to_test
from symlab.likelihoods.outliers import far_rows, outliers_around
from symlab.model import Equation, Model
from symlab.model.intervals import curve_shifts
from symlab.names import quoted
from symlab.study.fits.columns import EVERY_ROW, Rows, observe
from symlab.study.fits.options import fit_record
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows
from symlab.tables.splits import has_groups

_STRAIGHTENINGS = 20
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False)
class Goodness:
    """A model against the dataset's `rows`. Each figure is computed on first use.

    `predicted` is averaged over bins, and NaN where there is no value. `measured` and the inputs `X` are as errors on
    the features leave them.
    """

    model: Model
    dataset: Dataset
    rows: Ints
    noise: Likelihood
    observed: Observations
    X: Floats
    measured: Measurements
    predicted: Floats

    @cached_property
    def sigma(self) -> Floats:
        """Each row's σ. Given errors count as they were given, here and in the pulls and χ²."""
        return self.noise.as_stated.sigma(self.measured, self.predicted)

    @cached_property
    def pulls(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.noise.as_stated.pulls(self.measured, self.predicted)

    @property
    def has_value(self) -> Mask:
        return np.isfinite(self.predicted)

    @cached_property
    def parameter_count(self) -> int:
        """How many numbers were fitted. A search's equation has no record, and its physical constants no error."""
        fitted, record = dict(self.model.equations[0].parameters or {}), fit_record(self.model)
        return len(fitted) - len(record.fixed if record else [n for n in fitted if fitted[n].error == 0])

    @property
    def ndf(self) -> int:
        """The rows and the constraints, less the parameters that were fitted."""
        return max(int(self.has_value.sum()) + len(self.priors) - self.parameter_count, 0)

    @cached_property
    def priors(self) -> dict[str, tuple[float, float]]:
        """The value and the error that each constrained parameter is known to have from elsewhere."""
        return record.priors if (record := fit_record(self.model)) else {}

    @property
    def penalty(self) -> float:
        """What the constraints add to χ²."""
        values = self.model.equations[0].values
        return sum(
            ((values.get(name, mean) - mean) / error) ** 2 for name, (mean, error) in self.priors.items()
        )

    @property
    def events(self) -> Floats | None:
        """The events, if the likelihood is unbinned."""
        return self.dataset.events if len(self.rows) == len(self.dataset.y) else None

    @property
    def chi2(self) -> float | None:
        """χ² of every row, if the noise is known and not taken from the residuals."""
        return self._test_of_every_row[0]

    @property
    def p_value(self) -> float | None:
        return self._test_of_every_row[1]

    @property
    def nll(self) -> float | None:
        """The negative log-likelihood of every row, or of every event."""
        with np.errstate(all="ignore"):
            if self.events is None:
                total = float(self.noise.nll(self.measured, self.predicted).sum())
            else:
                densities = self.model.predict({self.dataset.features[0]: self.events})
                total = float(self.predicted.sum() - np.log(densities).sum())
        total += self.penalty / 2
        return total if math.isfinite(total) else None

    @cached_property
    def _test_of_every_row(self) -> tuple[float | None, float | None]:
        return self._test(self.has_value, self.predicted)

    @cached_property
    def test_without_outliers(self) -> tuple[float | None, float | None]:
        """χ² and the p-value of the other rows, around the curve that was fitted to those."""
        return self._test(self.has_value & ~self.outliers, self._undragged[1])

    @np.errstate(all="ignore")
    def _test(self, rows: Mask, curve: Floats) -> tuple[float | None, float | None]:
        noise, measured, curve = replace(self.noise.as_stated, tails=None), self.measured[rows], curve[rows]
        freedom = int(rows.sum()) + len(self.priors) - self.parameter_count
        is_testable = noise.is_known and noise.has_chi2 and rows.any()
        if not (is_testable and math.isfinite(chi2 := noise.deviance(measured, curve) + self.penalty)):
            return None, None
        return chi2, noise.p_value(measured, curve, freedom, self.penalty) if freedom > 0 else None

    @property
    def sets_outliers_aside(self) -> bool:
        """Whether the outliers had no say in the fit."""
        return bool(self.noise.wild)

    @cached_property
    def outliers(self) -> Mask:
        """The rows that the fit set aside, or else those that it names as suspect."""
        (equation, curve), noise, count = self._undragged, self.noise, self.parameter_count
        found = outliers_around(
            noise, self.measured, curve, lambda rows: self._slopes(equation, curve, rows), count
        )
        if not noise.wild or found.sum() == noise.wild:
            return found
        record = fit_record(self.model)
        if record and record.rows != len(found):
            return far_rows(self.measured, self.pulls, count, noise.is_known)[0]
        found[:] = False
        found[np.argsort(-np.nan_to_num(np.abs(self.pulls)))[: noise.wild]] = True
        return found

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """The tests of the residuals without the outliers, unless no row has a value."""
        (equation, curve), kept = self._undragged, self.has_value & ~self.outliers
        if not (kept := kept & np.isfinite(curve)).any():
            return None
        rows, fitted = rows_to_test(self.measured, kept), self.model.equations[0].parameters
        # Rows of one group share an offset, unless the equation gives each group parameters of its own.
        by_groups = has_groups(self.dataset) and not self.model.equations[0].levels
        return diagnose(
            self.noise,
            self.measured[rows],
            curve[rows],
            self._slopes(equation, curve, rows) if fitted and self.parameter_count <= MOST_SLOPES else None,
            self.parameter_count,
            group_rows(self.dataset).labels[self.rows[rows]] if by_groups else None,
        )

    @cached_property
    def _undragged(self) -> tuple[Equation, Floats]:
        """The equation as it is without the outliers, and its values."""
        equation = self.model.equations[0]
        if not (equation.parameters and (without := equation.parameters.beside.get("without_outliers"))):
            return equation, self.predicted
        numbers = tuple(without.get(name, own).value for name, own in equation.parameters.items())
        program = equation.at(np.array(numbers)).program
        equation = replace(
            equation, program=program, parameters=replace(equation.parameters, numbers=numbers)
        )
        return equation, self._values(equation, self.X)

    def _values(self, equation: Equation, X: Floats) -> Floats:
        program = replace(self.model, equations=(equation,)).raw_program()
        return self.observed.averaged(Formula(program, self.model.features)).program.evaluate(X)

    def _slopes(self, equation: Equation, curve: Floats, rows: Ints) -> Floats:
        X = self.X[rows]
        shifts = curve_shifts(equation, lambda moved: self._values(moved, X), curve[rows])
        return np.column_stack([np.zeros(len(rows)), *shifts])

    def places(self, rows: Ints) -> str:
        """Return where the first few of some rows of the dataset stand in its file."""
        return "; ".join([*map(self.place, rows[:_MOST_LISTED]), *["…"] * (len(rows) > _MOST_LISTED)])

    def place(self, row: int) -> str:
        data = self.dataset
        if place := data.place(row):
            return place
        names = (*self.model.equations[0].variables[:2], data.target)
        cells = {name: data.frame[name].iat[row] for name in names if name in data.frame}
        return ", ".join(
            f"{name} = {cell if isinstance(cell, str) else number_text(cell, 6)}"
            for name, cell in cells.items()
        )


@np.errstate(all="ignore")
def goodness(model: Model, dataset: Dataset, rows: Rows = EVERY_ROW) -> Goodness:
    """Compare a model with some rows. A model that does not know its noise gets the one that the table shows."""
    program = model.raw_program()
    if missing := [model.features[i] for i in program.variables if model.features[i] not in dataset.frame]:
        raise InputError(f"{dataset.name} lacks {quoted(missing)}, which the model needs.")
    formula = Formula(program, model.features)
    observed = observe(dataset, model.features, model.labels, named=model.equations[0].columns)[rows]
    observed = observed.only_for(formula)
    program, X, measured = observed.averaged(formula).program, observed.inputs(), observed.measurements
    for _ in range(_STRAIGHTENINGS if observed.input_errors and measured.errors is not None else 0):
        X, measured = observed.straightened(program, X)
    predicted = program.evaluate(X)
    predicted[~np.isfinite(predicted)] = np.nan
    noise = model.equations[0].noise if model.has_likelihood else None
    if noise and noise.uses_errors and measured.errors is None and model.given_errors:
        # Errors that are only typical of such rows are no test of the model.
        typical = noise.sigma(replace(measured, errors=model.given_errors.at(predicted)), predicted)
        measured, noise = replace(measured, weights=typical**-2), ConstantNoise()
    if noise is None or noise.refusal(measured):
        noise = _noise_of_the_table(measured, predicted)
    places = np.arange(len(dataset.y))[rows]
    return Goodness(model, dataset, places, noise, observed, X, measured, predicted)


def _noise_of_the_table(measured: Measurements, predicted: Floats) -> Likelihood:
    known, survey = np.isfinite(predicted), survey_noise(measured)
    noise = (survey if survey.is_settled else survey_around(measured, predicted)).noise
    return noise.sized_to(measured[known], predicted[known], known.sum()) if known.any() else noise
