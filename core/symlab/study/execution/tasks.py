"""One fit as a task, which runs alike in a local process and on a cluster."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.evolve import Fit, fit
from symlab.engine.method import Problem, Recipe
from symlab.errors import InputError
from symlab.study.execution.starts import with_skeletons
from symlab.study.storage.keys import FINAL_FOLDS, FitKey


@dataclass(frozen=True)
class SplitRows:
    """A run's whole table, with each row's fold, which is negative for a test row. It is sent to each worker once."""

    table: Problem
    labels: Ints
    # Rows of one block share their scatter, so a fit must judge its equations on whole blocks.
    in_blocks: bool = False
    # Where the rows are counts and the equation is their density, the size of each row's bin.
    bin_sizes: Floats | None = None

    @property
    def test(self) -> Mask:
        return self.labels < 0

    @property
    def groups_for_fits(self) -> Ints | None:
        return self.labels - self.labels.min() if self.in_blocks else self.table.groups

    def fitted_by(self, fold: int) -> Mask:
        """Return the rows that a fold's fit, or a final fit, may see."""
        hidden = self.test & (fold != FINAL_FOLDS["all"])
        return ~hidden if fold < 0 else ~hidden & (self.labels != fold)

    def problem(self, fold: int) -> Problem:
        seen, table = self.fitted_by(fold), self.table
        every_group = self.groups_for_fits
        groups = None if every_group is None else every_group[seen]
        weights = None if table.weights is None else table.weights[seen]
        errors = None if table.errors is None else table.errors[..., seen]
        problem = replace(
            table, X=table.X[seen], y=table.y[seen], groups=groups, weights=weights, errors=errors
        )
        return problem if self.bin_sizes is None else _as_density(problem, self.bin_sizes[seen])


def _as_density(counts: Problem, sizes: Floats) -> Problem:
    """Return counts for each unit of their bins. The search's equation is fitted to the counts themselves at the end.

    A bin's error comes from its neighbours too, since its own count would give a low one too much weight.
    """
    density = counts.y / sizes
    smoothed = np.convolve(np.pad(density, 1, mode="edge"), np.ones(3) / 3, mode="valid")
    errors = np.sqrt(np.maximum(smoothed * sizes, 1)) / sizes
    return replace(counts, y=density, errors=errors, weights=errors**-2)


@dataclass(frozen=True)
class Task:
    key: FitKey
    recipe: Recipe
    seed: int
    seconds: float = math.inf


@dataclass(frozen=True)
class TaskReport:
    """News of a task, whose `state` is running, done or failed."""

    key: FitKey
    state: str
    fit: Fit | None = None
    seconds: float = 0.0
    cut: bool = False
    error: str = ""


class Runner(Protocol):
    """Somewhere that tasks run."""

    @property
    def slots(self) -> int:
        """How many tasks it runs at once."""

    @property
    def has_room(self) -> bool:
        """Whether a task would start at once."""

    def load(self, rows: SplitRows) -> None:
        """Take the rows, before any task."""

    def submit(self, task: Task) -> None: ...

    def reports(self, timeout: float) -> list[TaskReport]:
        """Return the news, waiting at most `timeout` seconds for some."""

    def close(self) -> None:
        """End every task at once."""


def perform(
    task: Task,
    rows: SplitRows,
    send: Callable[[TaskReport], None],
    cancelled: Callable[[], bool] = lambda: False,
) -> TaskReport:
    """Fit, sending progress on the way, and return the last report. A fit that raises is reported as failed."""
    start, cut = time.monotonic(), False

    def stop() -> bool:
        nonlocal cut
        cut = time.monotonic() - start >= task.seconds
        return cut or cancelled()

    def progress(so_far: Fit) -> None:
        send(TaskReport(task.key, "running", so_far, time.monotonic() - start))

    try:
        problem = rows.problem(task.key.fold)
        result = fit(problem, with_skeletons(problem, task.recipe, task.seed), task.seed, progress, stop)
    except Exception as error:
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return TaskReport(task.key, "failed", seconds=time.monotonic() - start, error=reason)
    cut &= len(result.history) < task.recipe.values["generations"]
    return TaskReport(task.key, "done", result, time.monotonic() - start, cut)
