"""What each proposer of `refined` earns: the same problems with that proposer switched off.

The laws are those of `recovery.py`, so many of each suite. Tables are CSV files whose last column is the target;
their figure is the geometric mean of the test RMSE over linear regression's.
"""

import argparse
import time
from dataclasses import replace
from typing import Any

import numpy as np

import recovery
from common import report
from generated import SUITES
from peers import rmse
from real_tables import divided, read_table
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.engine.refined.proposers import roster
from symlab.engine.warmup import warm_up
from symlab.model import Equation
from symlab.study.baselines import linear_regression
from symlab.study.starts import with_skeletons

_NOBODY = "nobody"


def without(name: str) -> recovery.Search:
    def search(problem: Problem, seed: int) -> list[Equation]:
        recipe = with_skeletons(problem, METHODS["refined"].recipe(), seed)
        return [fit(problem, replace(recipe, switched_off=frozenset({name})), seed).equation]

    return search


def over_linear(search: recovery.Search, table: str, seed: int) -> float:
    seen, new = divided(read_table(table), seed)
    return rmse(search(seen, seed)[0].predict(new.X), new.y) / rmse(linear_regression(seen)(new.X), new.y)


def measure(name: str, options: argparse.Namespace) -> dict[str, Any]:
    search, start = without(name), time.process_time()
    found = {
        suite: recovery.measure(suite, options.pool, range(options.count), search, False)["found"]
        for suite in options.suites
    }
    ratios = [over_linear(search, table, seed) for table in options.tables for seed in range(options.seeds)]
    tables = {"tables": float(np.exp(np.log(ratios).mean()))} if ratios else {}
    return {"switched off": name, **found, **tables, "seconds": time.process_time() - start}


def main() -> None:
    names = [each.name for each in (*roster.FIRST_GUESSES, *roster.WHOLE)] + ["ratios", "transformer"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--proposers", nargs="+", choices=names, default=names)
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=["laws", "sums", "noisy-sums"])
    parser.add_argument("--pool", choices=["development", "reserved"], default="development")
    parser.add_argument("--count", type=int, default=12, help="problems of each suite")
    parser.add_argument("--tables", nargs="*", default=[])
    parser.add_argument("--seeds", type=int, default=2, help="splits of each table")
    options = parser.parse_args()
    warm_up()
    report("ablation", [measure(name, options) for name in (_NOBODY, *options.proposers)])


if __name__ == "__main__":
    main()
