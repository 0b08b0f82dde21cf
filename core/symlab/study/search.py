"""A stored search, opened: its settings, its data, its split and its records."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.engine.evolve import find_method
from symlab.engine.method import Knowledge
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.likelihoods import Likelihood
from symlab.likelihoods.choice import first_guess
from symlab.likelihoods.counting import Poisson
from symlab.model import Equation
from symlab.study.execution.tasks import SplitRows
from symlab.study.fits.columns import mean_over_each_bin
from symlab.study.planning.knowledge import knowledge_of, search_table
from symlab.study.scoring.scores import Score, score, with_likelihood
from symlab.study.settings import Settings, read_settings
from symlab.study.storage.database import decoding
from symlab.study.storage.fit_store import FitStore
from symlab.study.storage.records import Trial
from symlab.study.storage.store import Run, Store
from symlab.tables import catalog
from symlab.tables.dataset import Dataset
from symlab.tables.splits import Split

Predictor = Callable[[Floats], Floats]


class Search:
    """The data is read on first use, so a list of runs can open many."""

    def __init__(self, store: Store, run: Run) -> None:
        if run.kind != "search":
            raise InputError(f"Run {run.id} is a {run.kind} run, not a search.")
        self.store, self.run = store, run
        self.settings = read_settings(run.settings)
        self.fit_store = FitStore(store, run.id)

    @cached_property
    def dataset(self) -> Dataset:
        return catalog.load(self.run.dataset)

    @cached_property
    def split(self) -> Split:
        content = self.store.attachment(self.run.id, "split") or b""
        with decoding(self.run.id):
            return Split.from_bytes(content)

    @cached_property
    def rows(self) -> SplitRows:
        return split_rows(self.dataset, self.split, self.knowledge)

    @cached_property
    def starts(self) -> list[Equation]:
        return starting_equations(self.settings, self.dataset)

    @cached_property
    def knowledge(self) -> Knowledge:
        return knowledge_of(self.settings, self.dataset)

    @property
    def is_scan(self) -> bool:
        """Whether the groups that are held out are the target's own values."""
        return self.split.grouped and self.dataset.group in (None, self.dataset.target)

    @property
    def is_evolved(self) -> bool:
        """Whether its equations are as evolution left them, with like terms apart: those of the paper's methods."""
        return not find_method(self.settings.method).uses_knowledge

    def noise_to_score(self, equation: Equation) -> Likelihood | None:
        """Return the noise under which left-out rows judge an equation, if there is one.

        A scan has none: the error at an unseen position is mostly its bias, of which the noise knows nothing.
        """
        if self.dataset.bin_sizes is not None:
            return Poisson()
        if self.dataset.is_binomial:
            return first_guess(self.rows.table.measurements).noise
        return None if self.is_scan else equation.noise

    def values_of(self, equation: Equation) -> Floats:
        """Return an equation's value on every row. One that was fitted to bins gives its mean over each."""
        return (
            mean_over_each_bin(equation, self.dataset)
            if equation.bins or self.dataset.bin_sizes is not None
            else equation.predict(self.rows.table.X)
        )

    def trials(self) -> list[Trial]:
        trials = self.fit_store.trials(self.split.folds, self.split.grouped)
        for trial in trials:
            trial.replayed = any(fit.key.label in self.settings.replay for fit in trial.fold_fits)
        return trials

    def postpone_plan(self) -> None:
        """Note the number of trials and the time limit, so that a final fit may run under others."""
        plan = self.settings.model_dump(include={"trials", "time_limit"})
        self.store.attach(self.run.id, "postponed-plan", json.dumps(plan).encode())

    def restore_plan(self) -> bool:
        """Bring back a postponed plan, and return whether there was one."""
        if plan := self.store.attachment(self.run.id, "postponed-plan"):
            self.store.update(self.run.id, settings={**self.run.settings, **json.loads(plan)})
            self.store.attach(self.run.id, "postponed-plan", b"")
        return bool(plan)


def split_rows(dataset: Dataset, split: Split, knowledge: Knowledge = Knowledge()) -> SplitRows:
    table = search_table(dataset, knowledge, split.groups)
    return SplitRows(table, split.labels, split.in_blocks, dataset.bin_sizes)


def starting_equations(settings: Settings, dataset: Dataset) -> list[Equation]:
    return [Equation(parse(formula, dataset.features), dataset.features) for formula in settings.starts]


def score_rows(
    rows: SplitRows, predicted: Floats, scored: Mask, fitted: Mask, noise: Likelihood | None = None
) -> Score | None:
    """Score the `scored` rows, if any, of predictions from something that was fitted on the `fitted` rows."""
    if not scored.any():
        return None
    y, weights = rows.table.y, rows.table.weights
    fallback = float(np.average(y[fitted], weights=None if weights is None else weights[fitted]))
    plain = score(y[scored], predicted[scored], fallback, None if weights is None else weights[scored])
    if noise is None:
        return plain
    return with_likelihood(plain, rows.table.measurements[scored], predicted[scored], noise, y[fitted])


def score_fit(
    rows: SplitRows, fold: int, predict: Predictor, noise: Likelihood | None = None
) -> dict[str, Any]:
    """Return a fit's training, validation and test scores. Rows that it was fitted on are only in the first."""
    predicted, fitted = predict(rows.table.X), rows.fitted_by(fold)
    left_out = {"validation": ~fitted & ~rows.test, "test": ~fitted & rows.test}
    return {"training": score_rows(rows, predicted, fitted, fitted)} | {
        name: score_rows(rows, predicted, part, fitted, noise) for name, part in left_out.items()
    }
