"""The rows that an equation is worked on. Test rows never get here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.method import Problem
from symlab.model import Equation, Model, Scaling
from symlab.study.baselines import linear_regression
from symlab.study.scores import Score, score
from symlab.tables.dataset import Dataset
from symlab.tables.splits import TEST, Split

# So that an edit is scored at once.
MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Bench:
    """A split without its test rows. Fold number `fold` is for validation, and the others are for training."""

    dataset: Dataset
    split: Split
    fold: int = 0

    @cached_property
    def rows(self) -> Ints:
        """The dataset's rows that are in use: all but the test rows, or a fixed sample of those."""
        rows = np.flatnonzero(self.split.labels != TEST)
        return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])

    @property
    def sampled(self) -> bool:
        return len(self.rows) < int(np.count_nonzero(self.split.labels != TEST))

    @cached_property
    def validating(self) -> Mask:
        """Which of `rows` are validation rows."""
        return self.split.labels[self.rows] == self.fold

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

    def groups_in(self, fold: int) -> list[str]:
        groups, labels = self.table.groups, self.split.labels[self.rows]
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

    def model(self, equation: Equation, provenance: dict[str, object]) -> Model:
        """Return a model of one equation. It has no intervals, since the validation rows helped to choose it."""
        data, scores = self.dataset, self.scores(equation.predict(self.table.X))
        labels = {"training": "training rows", "validation": "validation rows (optimistic: used to choose)"}
        labelled = {part: {"rows": labels[part], **scores[part].metrics()} for part in scores}
        record = {**provenance, "split": self.split.description, "fold": self.fold, "scores": labelled}
        model = Model((equation,), data.target, data.derived, data.units, record)
        training = (self.split.labels != TEST) & (self.split.labels != self.fold)
        return model.with_ranges(data.frame.loc[training, [*model.features, data.target]])

    def _problem(self, rows: Ints) -> Problem:
        data, groups = self.dataset, self.split.groups
        weights = None if data.weights is None else data.weights[rows]
        return Problem(
            data.X[rows], data.y[rows], data.features, None if groups is None else groups[rows], weights
        )
