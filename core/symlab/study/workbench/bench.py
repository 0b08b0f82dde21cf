"""The rows that an equation is worked on. Test rows get here only when the user asks for every row."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.model import Equation, Model, Scaling
from symlab.study.fits.columns import inputs, is_text, mean_over_each_bin, with_rows
from symlab.study.fits.fit import fit_dataset
from symlab.study.fits.options import FitOptions
from symlab.study.scoring.baselines import linear_regression
from symlab.study.scoring.scores import Score, score
from symlab.tables.dataset import Dataset
from symlab.tables.splits import TEST, Split

# So that an edit is scored at once.
MOST_ROWS = 20_000
_FEWEST_ROWS = 3


class FitRange(NamedTuple):
    column: str
    low: float
    high: float

    @classmethod
    def rounded(cls, column: str, low: float, high: float) -> "FitRange":
        """Return a range that was dragged, with its ends rounded to about a hundredth of its width."""
        decimals = 2 - math.floor(math.log10(high - low or 1.0))
        return cls(column, round(low, decimals), round(high, decimals))

    @classmethod
    def read(cls, text: str) -> "FitRange | None":
        """Return the range in COL=LOW:HIGH, or None if the text is not that."""
        column, _, ends = text.rpartition("=")
        with suppress(ValueError, TypeError):
            return cls(column, *map(float, ends.split(":")))
        return None

    def __str__(self) -> str:
        return f"{self.column}={self.low!r}:{self.high!r}"

    @property
    def sentence(self) -> str:
        return f'Only rows with "{self.column}" from {self.low:.10g} to {self.high:.10g} are used.'


@dataclass(frozen=True, eq=False)
class Bench:
    """A split without its test rows. Fold number `fold` is for validation, and the others are for training.

    With no `fold`, every row of the dataset is for training. Rows outside the range `within` are not used.
    """

    dataset: Dataset
    split: Split
    fold: int | None = 0
    within: FitRange | None = None

    def in_range(self, within: FitRange | None) -> "Bench":
        """Return the bench on another range, or explain why that has too few rows."""
        if within and (within.column not in self.dataset.frame or is_text(self.dataset, within.column)):
            raise InputError(f'There is no column of numbers "{within.column}" to take a range of.')
        bench = replace(self, within=within)
        if within and len(bench.training_rows) < _FEWEST_ROWS:
            raise InputError(f"That range has fewer than {_FEWEST_ROWS} rows to fit. Choose a wider one.")
        return bench

    @cached_property
    def _in_use(self) -> Mask:
        rows = (self.split.labels != TEST) | (self.fold is None)
        if self.within:
            x = self.dataset.numbers(self.within.column)
            return rows & (self.within.low <= x) & (x <= self.within.high)
        return rows

    @cached_property
    def training_rows(self) -> Ints:
        """Every row that a fit uses, however many there are."""
        return np.flatnonzero(self._in_use & (self.split.labels != self.fold))

    @cached_property
    def rows(self) -> Ints:
        """The dataset's rows that are scored and drawn: those in use, or a fixed sample of them."""
        rows = np.flatnonzero(self._in_use)
        return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])

    @property
    def sampled(self) -> bool:
        return len(self.rows) < int(np.count_nonzero(self._in_use))

    @cached_property
    def validating(self) -> Mask:
        """Which of `rows` are validation rows."""
        return np.isin(self.split.labels[self.rows], [] if self.fold is None else [self.fold])

    @cached_property
    def table(self) -> Problem:
        return self._problem(self.rows)

    @cached_property
    def training(self) -> Problem:
        return self._problem(self.rows[~self.validating])

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.standard(self.training.X)

    @cached_property
    def linear(self) -> dict[str, Score]:
        """The scores of a linear regression on the same rows."""
        return self.scores(linear_regression(self.training)(self.table.X))

    def inputs(self, equation: Equation) -> Floats:
        """Return the equation's columns on `rows`."""
        return inputs(self.dataset, equation.columns, equation.labels, self.rows)

    def predict(self, equation: Equation) -> Floats:
        if self.dataset.bins and set(equation.variables) <= set(self.dataset.frame):
            return mean_over_each_bin(equation, self.dataset, self.rows)
        return equation.predict(self.inputs(equation))

    def groups_in(self, fold: int) -> list[str]:
        groups, labels = self.split.groups, self.split.labels
        return [] if groups is None else [self.split.names[g] for g in np.unique(groups[labels == fold])]

    def scores(self, predicted: Floats) -> dict[str, Score]:
        """Return the "training" and "validation" scores of a prediction for each of `rows`."""
        y, weights = self.table.y, self.table.weights
        mean = float(np.average(self.training.y, weights=self.training.weights))
        scores = {
            part: score(y[rows], predicted[rows], mean, None if weights is None else weights[rows])
            for part, rows in (("training", ~self.validating), ("validation", self.validating))
            if rows.any()
        }
        # With two or so groups in a fold, its R² means nothing.
        if self.split.grouped and "validation" in scores:
            scores["validation"] = replace(scores["validation"], r2=None)
        return scores

    def fit(
        self,
        formula: Formula,
        scaling: Scaling | None,
        options: FitOptions,
        present: Mapping[str, float],
        guess: bool,
    ) -> Model:
        """Return the formula's fit to the training rows. The arguments are as for `fit_dataset`."""
        rows, groups = self.training_rows, self.split.groups
        return fit_dataset(formula, self.dataset, options, rows, groups, present, guess, scaling)

    def model(self, equation: Equation, provenance: dict[str, object]) -> Model:
        """Return a model of one equation, with its scores and what it knows of its training rows."""
        data, scores = self.dataset, self.scores(self.predict(equation))
        labels = {"training": "training rows", "validation": "validation rows (optimistic: used to choose)"}
        labelled = {part: {"rows": labels[part], **scores[part].metrics()} for part in scores}
        split = "Every row was fitted." if self.fold is None else self.split.description
        split = f"{self.within.sentence} Of those: {split}" if self.within else split
        record = {**provenance, "split": split, "fold": self.fold, "scores": labelled}
        return with_rows(
            Model((equation,), data.target, data.derived, data.units, record), data, self.training_rows
        )

    def _problem(self, rows: Ints) -> Problem:
        data, groups = self.dataset, self.split.groups
        weights = None if data.weights is None else data.weights[rows]
        return Problem(
            data.X[rows],
            data.y[rows],
            data.features,
            None if groups is None else groups[rows],
            weights,
            is_binomial=data.is_binomial,
        )
