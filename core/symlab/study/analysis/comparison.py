"""Runs side by side."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from symlab.engine.evolve import find_method
from symlab.study.planning.command import value_text
from symlab.study.scoring.baselines import extra_trees, linear_regression, score_on_test
from symlab.study.search import Search, split_rows
from symlab.study.settings import Settings, read_settings
from symlab.study.storage.store import Run, Store
from symlab.tables.dataset import Dataset
from symlab.tables.splits import Split


def described(settings: Settings) -> dict[str, str]:
    """Return every setting and hyperparameter as text, defaults included."""
    method = find_method(settings.method)
    fields = settings.model_dump(mode="json", exclude={"ranges", "description", "sweep"})
    fields["final"] = settings.final_rows
    fields["functions"] = settings.functions or method.default_functions
    ranges = {entry.name: entry.default for entry in method.hyperparameters} | settings.ranges
    ranges |= {"generations": "until the time limit"} if settings.fills_time else {}
    swept = {settings.sweep.name: settings.sweep.values} if settings.sweep else {}
    return {
        name: "" if value in (None, {}) else value_text(value)
        for name, value in (fields | ranges | swept).items()
    }


def differences(searches: Sequence[Search]) -> pd.DataFrame:
    """Return the settings that are not the same in all the runs, with a column for each run."""
    table = pd.DataFrame(
        {s.run.id: {"data": s.run.dataset_name, **described(s.settings)} for s in searches}
    ).fillna("")
    return table[table.nunique(axis=1) > 1]


def incomparable(searches: Sequence[Search]) -> str | None:
    """Return why these runs' scores cannot be compared, if they cannot."""
    first, *others = searches
    if any(other.run.dataset != first.run.dataset for other in others):
        return "These runs are on different data, so their scores cannot be compared."
    if any(not np.array_equal(other.split.labels, first.split.labels) for other in others):
        return "These runs have different splits, so their scores are from different rows and cannot be compared."
    return None


def on_other_split(search: Search) -> Settings:
    """Return the search's settings with a random split in place of one by group, or the reverse."""
    split = "random" if search.split.grouped else "groups"
    return search.settings.with_changes(split=split, holdout=(), leave_one_out=False, replay={})


def find_twin(store: Store, search: Search) -> Run | None:
    """Return the newest run of the same search on the other kind of split."""
    ignored = {"split", "holdout", "leave_one_out", "replay", "description"}
    wanted = search.settings.model_dump(exclude=ignored)
    for run in store.runs("search"):
        if run.dataset != search.run.dataset or run.state == "failed" or run.settings == search.run.settings:
            continue
        same = read_settings(run.settings).model_dump(exclude=ignored) == wanted
        if same and Search(store, run).split.grouped != search.split.grouped:
            return run
    return None


def peer_errors(dataset: Dataset, split: Split) -> dict[str, float]:
    """Return the test RMSE of linear regression and of a tree ensemble."""
    rows = split_rows(dataset, split)
    peers = {"linear regression": linear_regression, "extra trees": extra_trees}
    return {name: score.rmse for name, learn in peers.items() if (score := score_on_test(rows, learn))}
