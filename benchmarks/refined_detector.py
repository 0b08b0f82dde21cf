"""`refined` on the SuperCDMS table, beside Operon, `classic` and linear regression.

Random splits, the authors' unseen positions, and other triples of unseen positions, new ones for each seed.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import peers
from common import report
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.model import Equation
from symlab.study.scoring.baselines import linear_regression
from symlab.tables import supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset
from symlab.tables.splits import TEST, Split, make_split

METHODS: dict[str, Callable[..., list[Equation]]] = {
    "refined": peers.refined,
    "operon": peers.operon,
    "classic": peers.classic,
}
_TRIPLES_A_SEED = 6
# Five folds share two cores, in three rounds.
_ROUNDS = 3


def other_triples(seed: int) -> list[tuple[float, ...]]:
    """Return triples drawn from all but the authors', ends included."""
    triples = [t for t in combinations(sorted(supercdms.POSITIONS), 3) if set(t) != set(supercdms.HOLDOUT)]
    drawn = np.random.default_rng(2023).permutation(len(triples))
    return [triples[index] for index in drawn[seed * _TRIPLES_A_SEED :][:_TRIPLES_A_SEED]]


def score(
    data: Dataset, split: Split, method: str, seconds: float, nodes: int, seed: int, averaged: bool
) -> dict[str, Any]:
    """Score one equation fitted on all training rows, or the mean of one for each fold."""
    test = split.labels == TEST

    def problem(rows: np.ndarray) -> Problem:
        groups = None if split.groups is None else split.groups[rows]
        return Problem(data.X[rows], data.y[rows], data.features, groups)

    parts = [~test & (split.labels != fold) for fold in range(split.folds)] if averaged else [~test]
    equations = [
        METHODS[method](problem(rows), seconds, nodes, 10 * seed + k)[0] for k, rows in enumerate(parts)
    ]
    predicted = np.mean([equation.predict(data.X[test]) for equation in equations], axis=0)
    rmse = peers.rmse(np.where(np.isfinite(predicted), predicted, data.y[~test].mean()), data.y[test])
    linear = peers.rmse(linear_regression(problem(~test))(data.X[test]), data.y[test])
    return {"rmse": rmse, "linear": linear, "nodes": max(equation.nodes for equation in equations)}


def protocols(data: Dataset) -> dict[str, tuple[Callable[[int], Sequence[Split]], int, bool]]:
    """Return for each test its splits by seed, its limit on nodes, and whether the folds are averaged."""

    def at_random(seed: int) -> list[Split]:
        return [make_split(data, "random", seed=seed)]

    def authors(seed: int) -> list[Split]:
        return [make_split(data, holdout=supercdms.HOLDOUT)]

    def others(seed: int) -> list[Split]:
        return [make_split(data, holdout=triple) for triple in other_triples(seed)]

    return {
        "random-60": (at_random, 60, False),
        "random-120": (at_random, 120, False),
        "authors": (authors, 60, True),
        "triples": (others, 60, True),
        "triples-final": (others, 60, False),
    }


def main() -> None:
    data = load_dataset(supercdms.NAME)
    tests = protocols(data)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tests", nargs="+", choices=tests, default=list(tests))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["refined", "operon", "classic"])
    parser.add_argument("--resume", action="store_true", help="keep the fits of earlier runs")
    options = parser.parse_args()
    warm_up()
    notebook, rows = peers.Notebook("refined_detector", options.resume), []
    for test in options.tests:
        splits, nodes, averaged = tests[test]
        seconds = options.seconds if test.startswith("random") else options.seconds / _ROUNDS
        for method in options.methods:
            results = [
                [
                    notebook.result(
                        f"{test}, {method}, {options.seconds:g} s, seed {seed}, split {index}",
                        partial(score, data, split, method, seconds, nodes, seed, averaged),
                    )
                    for index, split in enumerate(splits(seed))
                ]
                for seed in range(options.seeds)
            ]
            rmse, linear = (
                np.array([[r[key] for r in each] for each in results]) for key in ("rmse", "linear")
            )
            figures = (rmse / linear if test.startswith("triples") else rmse).mean(axis=1)
            rows.append(
                {"test": test, "method": method, "seeds": options.seeds, "median": np.median(figures)}
                | {
                    "lowest": figures.min(),
                    "highest": figures.max(),
                    "linear, mm": np.median(linear.mean(axis=1)),
                }
                | {"most nodes": max(r["nodes"] for each in results for r in each)}
            )
    report("refined_detector", rows)


if __name__ == "__main__":
    main()
