"""How many generated laws a default fit recovers. With --gate it fails if that has fallen, as a step of CI.

A law is recovered if 90% of 2000 new rows are within a third of the noise (a relative 1e-6 if there is none), by at
most 1.5 times its nodes plus 4. The suite "units" fits a table twice, the second time with its columns rescaled
and reordered, and counts how often the equation is the same. "units-form" asks only for the same functions and
variables, since a constant can be rounded to 1 or 1/2 in one choice of units and not in another.

The reserved pool has other seeds, laws and kinds of term. Tune on the development pool alone.

PySR runs in a process of its own, whose seconds are not in the table. To install it:
    micromamba create -p DIR -c conda-forge pysr=0.16 python=3.11 julia=1.9 "scikit-learn<1.6"
    export SYMLAB_PYSR="micromamba run -p DIR python"
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import peers
from common import report
from generated import SUITES, Case
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.model import Equation
from symlab.study.execution.starts import with_skeletons

# For each suite of the gate, its problems and the fewest to recover. Another processor rounds differently and so
# takes another path, which the margins allow for.
GATE = {
    "laws": (10, 7),
    "idle-12": (8, 5),
    "copies": (8, 6),
    "sums": (8, 5),
    "products": (6, 2),
    "noisy-sums": (8, 4),
    "crossed": (6, 2),
}

# PySR slows down with longer equations, and few of the laws need more.
_PEER_NODES = {"operon": 60, "pysr": 35}

Search = Callable[[Problem, int], list[Equation]]


class Attempt(NamedTuple):
    succeeded: bool
    equations: list[Equation]


def by_default(problem: Problem, seed: int) -> list[Equation]:
    return [fit(problem, with_skeletons(problem, METHODS["refined"].recipe(), seed), seed).equation]


def by_peer(name: str, seconds: float) -> Search:
    """A peer is judged on the best of its whole front, both as it is and with its constants refitted."""

    def search(problem: Problem, seed: int) -> list[Equation]:
        method = peers.pysr if name == "pysr" else partial(peers.operon, standardise=False)
        front = method(problem, seconds, _PEER_NODES[name], seed)
        return front + [peers.refitted(equation, problem) for equation in front]

    return search


def recover(case: Case, search: Search, seed: int) -> Attempt:
    equations = search(case.problem(seed), seed)
    return Attempt(any(case.is_recovered(equation, seed) for equation in equations), equations)


def repeat_in_other_units(case: Case, search: Search, seed: int, by_form: bool = False) -> Attempt:
    """The equations are the same if they differ by under a hundredth of the first one's error, or by rounding."""
    problem, rng = case.problem(seed), np.random.default_rng(seed)
    order, units = rng.permutation(len(problem.columns)), 10 ** rng.uniform(-3, 3, len(problem.columns))
    changed = replace(problem, X=(problem.X * units)[:, order])
    first, second = search(problem, seed)[0], search(changed, seed)[0]
    if by_form:
        return Attempt(_parts(first, range(len(order))) == _parts(second, order.tolist()), [first, second])
    predicted = first.predict(problem.X)
    allowed = max(0.01 * np.std(predicted - problem.y), 1e-6 * problem.y.std())
    return Attempt(bool(np.std(predicted - second.predict(changed.X)) < allowed), [first, second])


def _parts(equation: Equation, columns: Sequence[int]) -> Counter[int | str]:
    """Count an equation's functions, and each use of a column."""
    nodes = (node for node in equation.program.postfix if not isinstance(node, float))
    parts = (node if isinstance(node, str) else columns[node.index] for node in nodes)
    return Counter(part for part in parts if part not in ("add", "sub", "neg", "mul", "div"))


_REPEATS: dict[str, Callable[[Case, Search, int], Attempt]] = {
    "units": repeat_in_other_units,
    "units-form": partial(repeat_in_other_units, by_form=True),
}


def measure(suite: str, pool: str, numbers: range, search: Search, verbose: bool) -> dict[str, Any]:
    found, seconds = 0, []
    for number in numbers:
        judge = _REPEATS.get(suite, recover)
        case = SUITES["crossed" if suite in _REPEATS else suite](pool, number)
        start = time.process_time()
        succeeded, equations = judge(case, search, number)
        found += succeeded
        seconds.append(time.process_time() - start)
        if verbose:
            print(
                f"{suite} {number} {'found' if succeeded else 'MISSED'} {seconds[-1]:.1f} s: {case.law.formula}"
            )
            for equation in () if succeeded else equations[:2]:
                print(f"    {equation.nodes} nodes: {equation.formula(4)}", flush=True)
    return {"suite": suite, "pool": pool, "found": found, "of": len(numbers), "mean s": np.mean(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--suites", nargs="+", choices=[*SUITES, *_REPEATS], default=[*SUITES, *_REPEATS])
    parser.add_argument("--pool", choices=["development", "reserved"], default="development")
    parser.add_argument("--count", type=int, default=24, help="problems of each suite")
    parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
    parser.add_argument("--peer", choices=["operon", "pysr"], help="measure this in place of refined")
    parser.add_argument("--peer-seconds", type=float, default=20)
    parser.add_argument("--verbose", action="store_true", help="show each law, and what was found instead")
    parser.add_argument("--gate", action="store_true", help="run the gate's problems, and check their counts")
    options = parser.parse_args()
    warm_up()
    search = by_peer(options.peer, options.peer_seconds) if options.peer else by_default
    counts = {suite: count for suite, (count, _) in GATE.items()}
    if not options.gate:
        counts = dict.fromkeys(options.suites, options.count)
    rows = [
        measure(suite, options.pool, range(options.first, options.first + count), search, options.verbose)
        for suite, count in counts.items()
    ]
    report("recovery", rows)
    for row, (_, fewest) in zip(rows, GATE.values() if options.gate else (), strict=False):
        if row["found"] < fewest:
            sys.exit(
                f'Only {row["found"]} of "{row["suite"]}" were recovered, and the gate asks for {fewest}.'
            )


if __name__ == "__main__":
    main()
