"""What each proposer of `refined` earns: the same problems with that proposer switched off.

The laws are those of `recovery.py`, so many of each suite. A proposer is switched off only on the problems in whose
trace it stands, since a search takes nothing from the others' failures; with --everywhere, on all. Tables are CSV
files whose last column is the target; their figure is the test RMSE without the proposer over that with it.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from common import report
from generated import SUITES
from peers import rmse
from real_tables import divided, read_table
from symlab.engine.evolve import METHODS, Fit, fit
from symlab.engine.method import Problem
from symlab.engine.refined.proposers import roster
from symlab.engine.warmup import warm_up
from symlab.study.starts import with_skeletons

_PROPOSERS = [each.name for each in (*roster.FIRST_GUESSES, *roster.WHOLE)] + ["transformer"]
# The trace has one name for these.
_FIRST_GUESSES = "first guesses"

# From the proposers that are switched off to a figure of merit, and the fit.
Trial = Callable[[frozenset[str]], tuple[float, Fit]]


def without(names: frozenset[str], problem: Problem, seed: int) -> Fit:
    recipe = with_skeletons(problem, METHODS["refined"].recipe(), seed)
    return fit(problem, replace(recipe, switched_off=names), seed)


def on_a_law(suite: str, pool: str, number: int, names: frozenset[str]) -> tuple[float, Fit]:
    case = SUITES[suite](pool, number)
    found = without(names, case.problem(number), number)
    return float(case.is_recovered(found.equation, number)), found


def on_a_table(table: str, seed: int, names: frozenset[str]) -> tuple[float, Fit]:
    seen, new = divided(read_table(table), seed)
    found = without(names, seen, seed)
    return rmse(found.equation.predict(new.X), new.y), found


def compare(trials: list[Trial], everywhere: bool) -> dict[str, list[tuple[float, float]]]:
    """Return for each proposer the figures with it and without it, on the problems where it was switched off."""
    figures = defaultdict(list)
    for trial in trials:
        figure, found = trial(frozenset())
        traced = dict.fromkeys(improvement.proposer for improvement in found.trace)
        for name in _PROPOSERS if everywhere else traced if figure else ():
            names = {each.name for each in roster.FIRST_GUESSES} if name == _FIRST_GUESSES else {name}
            figures[name].append((figure, trial(frozenset(names))[0]))
            print(name, *figures[name][-1], sep="\t", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=["laws", "sums", "noisy-sums"])
    parser.add_argument("--pool", choices=["development", "reserved"], default="development")
    parser.add_argument("--count", type=int, default=12, help="problems of each suite")
    parser.add_argument("--tables", nargs="*", default=[])
    parser.add_argument("--seeds", type=int, default=2, help="splits of each table")
    parser.add_argument("--everywhere", action="store_true", help="switch each proposer off on every problem")
    options = parser.parse_args()
    warm_up()
    laws: list[Trial] = [
        partial(on_a_law, s, options.pool, n) for s in options.suites for n in range(options.count)
    ]
    tables: list[Trial] = [
        partial(on_a_table, t, seed) for t in options.tables for seed in range(options.seeds)
    ]
    on_laws, on_tables = compare(laws, options.everywhere), compare(tables, options.everywhere)
    rows: list[dict[str, Any]] = []
    for name in dict.fromkeys([_FIRST_GUESSES, *_PROPOSERS]):
        lost = sum(before - after for before, after in on_laws[name])
        row = {"switched off": name, "laws tried": len(on_laws[name]), f"lost of {len(laws)}": round(lost)}
        ratios = [after / before for before, after in on_tables[name]]
        rows.append(row | ({"tables' RMSE": float(np.exp(np.log(ratios).mean()))} if ratios else {}))
    report("ablation", rows)


if __name__ == "__main__":
    main()
