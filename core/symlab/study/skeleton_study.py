"""Skeletons for a dataset, with honest scores: the library's way in, and what a stored run carries out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.model import Equation, Model
from symlab.names import quoted, typed_column
from symlab.skeletons.explanation import Explanation, explain_measured, explain_variable
from symlab.skeletons.measured import measured_sets
from symlab.skeletons.merge.merging import GENERATIONS, draft, refine
from symlab.skeletons.revision import revise
from symlab.skeletons.sets import Sets
from symlab.skeletons.surrogate.dependence import FreeFeatures
from symlab.skeletons.surrogate.rows import subset
from symlab.skeletons.surrogate.surface import Regressor, ResponseSurface
from symlab.skeletons.surrogate.training import STEPS, train_surrogate
from symlab.study.fits.columns import with_rows
from symlab.study.scoring.baselines import linear_regression
from symlab.study.scoring.intervals import estimate_uncertainty
from symlab.study.search import score_fit, split_rows
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows
from symlab.tables.splits import FEWEST_ROWS_FOR_A_TEST, Split, has_groups, make_split

FEWEST_ROWS = 30
MOST_FEATURES = 100
# Groups are dealt in order of the target, so fold 0 holds one end of the range and fold 1 does not.
VALIDATION_FOLD = 1

_MOST_VALIDATION_ROWS = 3000

# By "validation" and "test": the rows' label, the metrics, and linear regression's on the same rows.
Scores = dict[str, dict[str, Any]]


def split_for_skeletons(dataset: Dataset) -> Split:
    """Return the default search's test rows with small folds, or explain why the dataset will not do."""
    rows, features = len(dataset.y), len(dataset.features)
    if rows < FEWEST_ROWS:
        raise InputError(f"{dataset.name} has {rows} rows, but a surrogate needs at least {FEWEST_ROWS}.")
    if features > MOST_FEATURES:
        raise InputError(
            f"{dataset.name} has {features} features; the limit is {MOST_FEATURES}. Choose some."
        )
    if np.ptp(dataset.y) == 0:
        raise InputError(f'"{dataset.target}" is the same in every row, so there is nothing to explain.')
    if has_groups(dataset):
        return make_split(dataset, folds=int(np.clip(len(group_rows(dataset).names) - 1, 2, 5)))
    return make_split(
        dataset, "auto" if rows >= FEWEST_ROWS_FOR_A_TEST else "random", folds=10 if rows >= 1000 else 5
    )


@dataclass(frozen=True)
class _ByName:
    """Hands a table to a regressor that knows its columns by name."""

    regressor: Any
    columns: tuple[str, ...]

    def predict(self, X: Floats) -> Any:
        frame = pd.DataFrame(X, columns=list(self.columns))
        if missing := [
            name for name in getattr(self.regressor, "feature_names_in_", ()) if name not in frame
        ]:
            raise InputError(f"The surrogate needs {quoted(missing)}, which the features do not include.")
        return self.regressor.predict(frame[list(getattr(self.regressor, "feature_names_in_", self.columns))])


@dataclass(frozen=True)
class _OverFreeFeatures:
    """Computes the derived columns afresh for a regressor over all the features."""

    regressor: Regressor
    free: FreeFeatures

    def predict(self, X: Floats) -> Floats:
        X = self.free.complete(X)
        known, values = np.isfinite(X).all(axis=1), np.full(len(X), np.nan)
        if known.any():
            values[known] = np.ravel(self.regressor.predict(X[known]))
        return values


def as_surrogate(regressor: Regressor, dataset: Dataset) -> Regressor:
    """Return a fitted regressor as one that takes an array of the dataset's features."""
    if isinstance(regressor, Model) and set(regressor.equations[0].columns) <= set(dataset.features):
        # It is handed the derived columns, whose sources may not be features.
        regressor = Model(regressor.equations, regressor.target)
    if isinstance(regressor, Model | Equation) or hasattr(regressor, "feature_names_in_"):
        return _ByName(regressor, dataset.features)
    return regressor


class SkeletonStudy:
    """A dataset, its surrogate and its skeletons. Each part is computed on first use, and kept.

    `surrogate` is any fitted regressor over the dataset's features; by default a network is trained for
    `steps` steps, calling `progress` with the share done. A feature that was swept within each of the dataset's
    groups needs none: those are its sets. No test row changes any result.
    """

    def __init__(
        self,
        dataset: Dataset,
        surrogate: Regressor | None = None,
        seed: int = 0,
        steps: int = STEPS,
        split: Split | None = None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.dataset, self.seed, self.split = dataset, seed, split or split_for_skeletons(dataset)
        self.rows = split_rows(dataset, self.split)
        self.training = self.rows.problem(VALIDATION_FOLD)
        self.free = FreeFeatures(dataset)
        self.explained: dict[str, Explanation] = {}
        self.drafts: list[Equation] | None = None
        self._revised: dict[str, Explanation] = {}
        self._given, self._steps, self._progress = surrogate, steps, progress

    @cached_property
    def measured(self) -> dict[str, Sets]:
        """The sets of each feature that has real ones. A surrogate that was given is what is to be explained."""
        if self._given is not None or self.dataset.group in (None, self.dataset.target):
            return {}
        groups = group_rows(self.dataset)
        rows = self._free(subset(replace(self.rows.table, groups=groups.labels), ~self.rows.test))
        found = (measured_sets(rows, variable, tuple(groups.names)) for variable in range(len(rows.columns)))
        return {name: sets for name, sets in zip(rows.columns, found, strict=True) if sets}

    @cached_property
    def surface(self) -> ResponseSurface:
        rng = np.random.default_rng(self.seed)
        some = rng.permutation(np.flatnonzero(self.split.labels == VALIDATION_FOLD))[:_MOST_VALIDATION_ROWS]
        validation = subset(self.rows.table, some)
        with threadpool_limits(1):
            if self._given is None:
                regressor: Regressor = train_surrogate(
                    self.training, validation, self.seed, self._steps, self._progress
                )
            else:
                regressor = as_surrogate(self._given, self.dataset)
            surrogate = _OverFreeFeatures(regressor, self.free)
            return ResponseSurface(surrogate, self._free(self.training), self._free(validation), rng)

    @cached_property
    def surrogate_scores(self) -> Scores:
        """The surrogate's errors. Those on test rows are left out, since the user may yet choose by them."""
        if len(self.measured) == len(self.free.names):
            return {}
        surface, caveat = (
            self.surface,
            "used to choose" if self._given is None else "if it was fitted on them",
        )
        scores = self._scores(lambda X: surface.predict(self.free.among(X)), caveat)["validation"]
        return {
            "validation": scores
            | {"wild_rows": surface.wild, "relative_error": surface.error / surface.spread}
        }

    def explain(self, column: str) -> Explanation:
        """Return how the target depends on one feature. `cross_check` and `merge` may revise the answer."""
        name = typed_column(column, self.dataset.features)
        if name is None:
            raise InputError(f'"{column}" is not a feature. They are {quoted(self.dataset.features)}.')
        return self._revised.get(name) or self._unrevised(name)

    def skeletons(self) -> dict[str, str]:
        """Return each feature's best skeleton, such as `c0*tanh(c1*x) + c2`, after the cross-check."""
        self.cross_check()
        return {column: self.explain(column).skeleton for column in self.dataset.features}

    def cross_check(self, stop: Callable[[], bool] = lambda: False) -> None:
        """Merge the skeletons, and revise those that the equation knows better than the network.

        Lone powers leave no doubt, and a surrogate that was given is itself what is to be explained.
        """
        if self._revised or self._given is not None:
            return
        doubted = (self._unrevised(name) for name in self.free.names if name not in self.measured)
        if not all(best.is_one_power for each in doubted for best in each.candidates[:1]):
            self._revise(self._drafted(stop)[0])

    def merge(self, generations: int = GENERATIONS, stop: Callable[[], bool] = lambda: False) -> Model:
        """Return the merged equation as a model, with its scores in `provenance["scores"]`.

        Where the equation knows a variable's skeleton better than the surrogate did, `explain` then gives that.
        """
        data = self.dataset
        self.cross_check(stop)
        self._revise(equation := refine(self.training, self._drafted(stop), self.seed + 1, generations, stop))
        provenance = {
            "origin": "merged skeletons",
            "data": {"name": data.name, "kind": data.kind},
            "split": self.split.description,
            "seed": self.seed,
            "skeletons": self.skeletons(),
            "scores": self._scores(equation.predict, "used to choose"),
        }
        model = Model((equation,), data.target, data.derived, data.units, provenance)
        model = with_rows(model, data, np.flatnonzero(self.rows.fitted_by(VALIDATION_FOLD)))
        # The validation rows chose the equation, so only the test rows can give an honest resolution and bias.
        test, groups = self.rows.test, self.split.groups
        residuals = equation.predict(data.X[test]) - data.y[test]
        uncertainty = estimate_uncertainty(residuals, None if groups is None else groups[test])
        return replace(model, uncertainty=uncertainty)

    def _drafted(self, stop: Callable[[], bool]) -> list[Equation]:
        if not self.drafts:
            explanations = [self._unrevised(name) for name in self.free.names]
            with threadpool_limits(1):
                self.drafts = [draft(self.surface, explanations, self._free(self.training), self.seed, stop)]
        return self.drafts

    def _revise(self, equation: Equation) -> None:
        explanations = [self.explain(column) for column in self.dataset.features]
        with threadpool_limits(1):
            revised = revise(
                explanations,
                equation.raw_program().substitute([self.free.programs[name] for name in equation.columns]),
                self.surface,
            )
        self._revised = {each.column: each for each in revised}

    def _unrevised(self, name: str) -> Explanation:
        if name not in self.free.names:
            return Explanation(name, "derived")
        if name not in self.explained:
            variable, sets = self.free.names.index(name), self.measured.get(name)
            with threadpool_limits(1):
                self.explained[name] = (
                    explain_measured(sets, variable, self.seed)
                    if sets
                    else explain_variable(self.surface, variable, self.seed)
                )
        return self.explained[name]

    def _free(self, rows: Problem) -> Problem:
        return replace(rows, X=self.free.among(rows.X), columns=self.free.names)

    def _scores(self, predict: Callable[[Floats], Floats], caveat: str) -> Scores:
        ours, linear = (
            score_fit(self.rows, VALIDATION_FOLD, each)
            for each in (predict, linear_regression(self.training))
        )
        unseen = " of unseen groups" * self.split.grouped
        labels = {
            "validation": f"validation rows{unseen} (optimistic: {caveat})",
            "test": f"test rows{unseen}",
        }
        return {
            part: {
                "rows": label,
                **ours[part].metrics(),
                "failed_rows": ours[part].failed,
                "linear": linear[part].metrics(),
            }
            for part, label in labels.items()
            if ours[part]
        }
