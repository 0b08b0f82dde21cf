"""Test error on real tables, by `refined` with its defaults and by Operon in as much time and within 60 nodes.

A table is a CSV file whose last column is the target, or "diabetes" for scikit-learn's. Each seed has its own
80:20 split. "As short" is the best of Operon's front that is no longer than our equation. `--long` also gives
Operon so many seconds.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

import peers
from common import report, timed
from noisy_laws import by_default
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.study.scoring.baselines import linear_regression

_MAX_NODES = 60


def read_table(name: str) -> np.ndarray:
    if name == "diabetes":
        return np.column_stack(load_diabetes(return_X_y=True, scaled=False))
    return pd.read_csv(name).to_numpy(dtype=np.float64)


def divided(table: np.ndarray, seed: int) -> tuple[Problem, Problem]:
    """Return the training rows and the test rows."""
    columns = tuple(f"x{index}" for index in range(table.shape[1] - 1))
    seen, new = np.split(np.random.default_rng(seed).permutation(table), [len(table) * 4 // 5])
    return Problem(seen[:, :-1], seen[:, -1], columns), Problem(new[:, :-1], new[:, -1], columns)


def compare(table: np.ndarray, seed: int, long: float) -> dict[str, float]:
    seen, new = divided(table, seed)
    (ours,), seconds = timed(partial(by_default, seen, seed))
    predictions = {"refined": ours.predict(new.X), "linear": linear_regression(seen)(new.X)}
    front = peers.operon(seen, seconds, _MAX_NODES, seed)
    as_short = next((each for each in front if each.nodes <= ours.nodes), front[-1])
    predictions |= {"Operon": front[0].predict(new.X), "Operon, as short": as_short.predict(new.X)}
    if long:
        predictions[f"Operon, {long:g} s"] = peers.operon(seen, long, _MAX_NODES, seed)[0].predict(new.X)
    # A row without a value counts as the training mean.
    filled = {
        name: np.where(np.isfinite(values), values, seen.y.mean()) for name, values in predictions.items()
    }
    sizes = {"seconds": seconds, "nodes": ours.nodes, "Operon's nodes": front[0].nodes}
    return sizes | {name: peers.rmse(values, new.y) for name, values in filled.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--long", type=float, default=0)
    options = parser.parse_args()
    warm_up()
    rows = []
    for name in options.tables:
        results = pd.DataFrame(
            [compare(read_table(name), seed, options.long) for seed in range(options.seeds)]
        )
        ahead = f"{(results['refined'] < results['Operon']).sum()} of {options.seeds}"
        rows.append({"table": Path(name).stem, **results.median(), "ahead of Operon": ahead})
    report("real_tables", rows)


if __name__ == "__main__":
    main()
