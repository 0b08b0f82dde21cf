"""Ten seeds of each of the paper's cases, beside its Table 7. Target: within 15% of its mean test errors."""

import argparse
from typing import Any

import numpy as np

from common import report, timed
from paper_cases import CASES, case_recipe, paper_split
from symlab.engine.evolve import fit
from symlab.engine.warmup import rehearse
from symlab.study.paper import published
from symlab.study.paper.reproduce import TOLERANCE
from symlab.study.search import score_fit

FOLDS = 5


def one_fit(case: int, seed: int, fold: int) -> tuple[float, ...]:
    """Return an equation's test RMSE and MAE, its nodes and its seconds. Each seed has its own split."""
    rows, recipe = paper_split(seed), case_recipe(case)
    result, seconds = timed(lambda: fit(rows.problem(fold), recipe, seed * FOLDS + fold))
    test = score_fit(rows, fold, result.equation.predict)["test"]
    assert test
    return test.rmse, test.mae, result.equation.nodes, seconds


def compare(case: int, seeds: int, folds: int) -> list[dict[str, Any]]:
    paper = published.cases()[case - 1]
    fits = np.array([one_fit(case, seed, fold) for seed in range(seeds) for fold in range(folds)])
    theirs = [paper.test_mean["rmse"], paper.test_mean["mae"], float(np.mean(paper.nodes)), None]
    rows = []
    for name, ours, mean in zip(("test RMSE", "test MAE", "nodes", "s a fit"), fits.T, theirs, strict=True):
        row = {"case": case, "figure": name, "mean": ours.mean(), "median": np.median(ours)}
        row |= {"lowest": ours.min(), "highest": ours.max()}
        if mean:
            close = f"{(ours <= mean * (1 + TOLERANCE)).sum()} of {len(ours)}"
            row |= {"paper": mean, "mean / paper": ours.mean() / mean, "fits at most 15% above": close}
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--folds", type=int, default=FOLDS, help="how many of a seed's five folds to fit")
    options = parser.parse_args()
    rehearse("classic")
    report("reproduction", [row for case in CASES for row in compare(case, options.seeds, options.folds)])


if __name__ == "__main__":
    main()
