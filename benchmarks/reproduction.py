"""Ten five-fold trials of each of the paper's cases, beside its Table 7. Target: within 15% of its means."""

import argparse
import sys
from typing import Any

import numpy as np

from common import report
from paper_cases import CASES, case_recipe, paper_split
from symlab.engine.fitting import fit
from symlab.study import published
from symlab.study.reproduce import TOLERANCE
from symlab.study.search import score_fit

FOLDS = 5


def trial(case: int, seed: int) -> list[dict[str, Any]]:
    """Return the test errors and size of each fold's equation. Each seed has its own split."""
    rows, records = paper_split(seed), []
    for fold in range(FOLDS):
        equation = fit(rows.problem(fold), case_recipe(case), seed * FOLDS + fold).equation
        test = score_fit(rows, fold, equation.predict)["test"]
        assert test
        records.append({"rmse": test.rmse, "mae": test.mae, "nodes": equation.nodes})
    print(f"case {case}, seed {seed}: {records}", file=sys.stderr, flush=True)
    return records


def compare(case: int, seeds: int) -> list[dict[str, Any]]:
    paper, trials, rows = published.cases()[case - 1], [trial(case, seed) for seed in range(seeds)], []
    means = {
        "rmse": paper.test_mean["rmse"],
        "mae": paper.test_mean["mae"],
        "nodes": float(np.mean(paper.nodes)),
    }
    for name, theirs in means.items():
        ours = np.array([[record[name] for record in records] for records in trials], dtype=float)
        close = np.abs(ours.mean(axis=1) / theirs - 1) <= TOLERANCE
        rows.append(
            {
                "case": case,
                "figure": name,
                "paper": theirs,
                "mean": ours.mean(),
                "mean / paper": ours.mean() / theirs,
                "median fit": np.median(ours),
                "best trial": ours.mean(axis=1).min(),
                "trials within 15%": f"{close.sum()} of {seeds}",
                "fits at most 15% above": f"{(ours <= theirs * (1 + TOLERANCE)).sum()} of {ours.size}",
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    report("reproduction", [row for case in CASES for row in compare(case, seeds)])


if __name__ == "__main__":
    main()
