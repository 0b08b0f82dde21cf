"""Figures that others have published for the SuperCDMS table, and the splits that they belong beside."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symlab.paths import app_root

if TYPE_CHECKING:
    from symlab.tables.dataset import Dataset
    from symlab.tables.splits import Split

CITATION = "Anđelić et al., Applied Sciences 13(4):2059, 2023"

# A figure for each equation, by metric: "r2", "mae" or "rmse".
Metrics = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Case:
    """One of the paper's trials: Tables 5 (`folds`), 6 and 7. The means are as printed, not recomputed."""

    folds: Metrics
    nodes: Sequence[int]
    depth: Sequence[int]
    test: Metrics
    test_mean: Mapping[str, float]


@dataclass(frozen=True)
class PublishedScore:
    """A published score on test rows, in mm. A metric that was not published is None."""

    name: str
    rmse: float
    mae: float | None = None
    r2: float | None = None


def cases() -> list[Case]:
    return [Case(**case) for case in _document()["cases"]]


def combined() -> Metrics:
    """Return Table 8. It is optimistic: the equations were picked on test rows and scored on all rows."""
    return dict(_document()["combined"])


def equation_4() -> str:
    """Return the paper's Equation 4, which takes standardised inputs and protected operators."""
    return str(_document()["equation_4"])


def network(unseen: bool) -> PublishedScore:
    """Return the score of the data's authors' network, on their three unseen positions or a random split."""
    return PublishedScore(
        "Published network (DNN-2)", _document()["network"]["unseen" if unseen else "random"]
    )


def figures(dataset: "Dataset", split: "Split") -> list[PublishedScore]:
    """Return the published test scores that were measured on this data and this kind of split, if any."""
    from symlab.tables import supercdms
    from symlab.tables.splits import TEST

    tested = split.labels == TEST
    if dataset.kind != supercdms.NAME or split.kind not in ("random", "groups"):
        return []
    if not split.grouped:
        papers = [
            PublishedScore(f"Paper, Case {number}", **case.test_mean)
            for number, case in enumerate(cases(), 1)
        ]
        return [*papers, network(unseen=False)]
    authors = np.isclose(dataset.y[:, None], supercdms.HOLDOUT).any(axis=1)
    return [network(unseen=True)] if np.array_equal(tested, authors) else []


@cache
def _document() -> dict[str, Any]:
    return tomllib.loads((app_root() / "data" / "published.toml").read_text(encoding="utf-8"))
