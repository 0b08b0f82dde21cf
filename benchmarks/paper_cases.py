"""The paper's three cases on the real data, as the benchmarks of `classic` fit them."""

from functools import cache
from typing import Any

from symlab.engine.classic.settings import CLASSIC
from symlab.engine.method import Problem, Recipe
from symlab.study.execution.tasks import SplitRows
from symlab.study.search import split_rows
from symlab.study.settings import load_preset
from symlab.tables.loading import load_dataset
from symlab.tables.splits import make_split

CASES = (1, 2, 3)


@cache
def paper_split(seed: int = 0) -> SplitRows:
    """Return the SuperCDMS table with a random 70:30 split and five folds."""
    dataset = load_dataset("supercdms")
    return split_rows(dataset, make_split(dataset, "random", seed=seed))


def one_fold() -> Problem:
    """Return the 4004 rows that one fit trains on."""
    return paper_split().problem(0)


def case_recipe(case: int, **changes: Any) -> Recipe:
    """Return the hyperparameters of a case of Table 4, with any changes that are not None."""
    changes = {name: value for name, value in changes.items() if value is not None}
    return CLASSIC.recipe(load_preset(f"paper-case-{case}").ranges | changes)
