"""What each proposer of `refined` earns: the same problems with that proposer switched off.

The laws are those of `recovery.py`, so many of each suite, and on request those of `noisy_laws.py`. A proposer is
switched off on each recovered law in whose trace it stands; with --everywhere, on every problem. Tables are CSV files
whose last column is the target. Their figure is the test RMSE without the proposer over that with it.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import curves
from common import report
from fastsrb import read_laws
from generated import SUITES
from noisy_laws import Search, on_a_shape, on_fastsrb, on_few_rows
from peers import rmse
from real_tables import divided, read_table
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.engine.refined.proposers import roster
from symlab.engine.warmup import warm_up
from symlab.model import Equation
from symlab.study.execution.starts import with_skeletons

_PROPOSERS = [each.name for each in roster.WHOLE] + ["transformer"]

# From a way to search to its figure of merit on one problem.
Trial = Callable[[Search], float]


def on_a_generated_law(suite: str, pool: str, number: int, search: Search) -> float:
    case = SUITES[suite](pool, number)
    return float(case.is_recovered(search(case.problem(number), number)[0], number))


def on_a_listed_law(judge: Callable[..., Any], law: Any, condition: str, search: Search) -> float:
    return float(judge(law, condition, search, 0)[0])


def on_a_table(table: str, seed: int, search: Search) -> float:
    seen, new = divided(read_table(table), seed)
    return rmse(search(seen, seed)[0].predict(new.X), new.y)


def attempt(trial: Trial, switched_off: frozenset[str]) -> tuple[float, set[str]]:
    """Return a trial's figure, and the proposers that made an improvement in it."""
    traced: set[str] = set()

    def search(problem: Problem, seed: int) -> list[Equation]:
        recipe = with_skeletons(problem, METHODS["refined"].recipe(), seed)
        found = fit(problem, replace(recipe, switched_off=switched_off), seed)
        traced.update(improvement.proposer for improvement in found.trace)
        return [found.equation]

    return trial(search), traced


def compare(
    trials: list[Trial], names: Sequence[str], everywhere: bool
) -> dict[str, list[tuple[float, float]]]:
    """Return for each proposer the figures with it and without it, on the problems where it was switched off."""
    figures = defaultdict(list)
    for number, trial in enumerate(trials):
        figure, traced = attempt(trial, frozenset())
        for name in names:
            if everywhere or (figure and name in traced):
                figures[name].append((figure, attempt(trial, frozenset({name}))[0]))
                print(number, name, *figures[name][-1], sep="\t", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=["laws", "sums", "noisy-sums"])
    parser.add_argument("--pool", choices=["development", "reserved"], default="development")
    parser.add_argument("--count", type=int, default=12, help="problems of each suite")
    parser.add_argument("--fastsrb", type=Path, help="its expressions.yaml, to add those laws without noise")
    parser.add_argument("--curves", action="store_true", help="add the small tables and the noisy shapes")
    parser.add_argument("--tables", nargs="*", default=[])
    parser.add_argument("--seeds", type=int, default=2, help="splits of each table")
    parser.add_argument("--proposers", nargs="+", choices=_PROPOSERS, default=_PROPOSERS)
    parser.add_argument("--everywhere", action="store_true", help="switch each proposer off on every problem")
    options = parser.parse_args()
    warm_up()
    laws: list[Trial] = [
        partial(on_a_generated_law, s, options.pool, n) for s in options.suites for n in range(options.count)
    ]
    listed: list[tuple[Any, Any, str]]
    listed = [(on_few_rows, curves.SMALL, "1%"), (on_a_shape, curves.SHAPES, "1%")] * options.curves
    if options.fastsrb:
        listed.append((on_fastsrb, read_laws(options.fastsrb, options.pool), "clean"))
    laws += [partial(on_a_listed_law, judge, law, noise) for judge, some, noise in listed for law in some]
    tables: list[Trial] = [
        partial(on_a_table, t, seed) for t in options.tables for seed in range(options.seeds)
    ]
    on_laws, on_tables = (compare(each, options.proposers, options.everywhere) for each in (laws, tables))
    rows: list[dict[str, Any]] = []
    for name in options.proposers:
        lost = sum(before - after for before, after in on_laws[name])
        row = {"switched off": name, "laws tried": len(on_laws[name]), f"lost of {len(laws)}": round(lost)}
        ratios = [after / before for before, after in on_tables[name]]
        rows.append(row | ({"tables' RMSE": float(np.exp(np.log(ratios).mean()))} if ratios else {}))
    report("ablation", rows)


if __name__ == "__main__":
    main()
