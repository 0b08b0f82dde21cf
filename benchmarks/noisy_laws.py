"""Recovery of laws from noisy, wild and few rows with default settings, by `refined` and Operon.

FastSRB: 500 rows with relative noise. A law is recovered if 90% of 2000 new rows are within a third of the noise
(1e-6 if there is none), by at most 1.5 times the nodes of its first accepted form, plus 4.

Small tables (6 to 30 rows, 1% to 15% noise) and shapes (400 rows, clean and with 1% of the range as noise): the
law's own form is found if, refitted to clean rows, it meets them to 1e-6, by at most two more nodes than the law.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import curves
import peers
from common import report
from fastsrb import SampledLaw, read_laws
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.expression.parser import parse
from symlab.model import Equation
from symlab.study.execution.starts import with_skeletons
from textbook import Law

# The noise, and the share of wild rows.
CONDITIONS = {"clean": (0.0, 0.0), "1%": (0.01, 0.0), "10%": (0.1, 0.0), "wild": (0.01, 0.02)}
Search = Callable[[Problem, int], list[Equation]]


def by_default(problem: Problem, seed: int) -> list[Equation]:
    return [fit(problem, with_skeletons(problem, METHODS["refined"].recipe(), seed), seed).equation]


def on_fastsrb(law: SampledLaw, condition: str, search: Search, seed: int) -> tuple[bool, list[Equation]]:
    rng, (noise, wild) = _generator(law.name, seed), CONDITIONS[condition]
    X, y = law.draw(500, rng)
    y = y * rng.normal(1, noise, len(y))
    spoiled = rng.permutation(len(y))[: round(wild * len(y))]
    # Half are misread by a factor, and half have the value of another row.
    y[spoiled[::2]] *= rng.choice([-1, 0.1, 3, 10, 1000], len(spoiled[::2]))
    y[spoiled[1::2]] = rng.choice(y, len(spoiled[1::2]))
    equations, (X, y) = search(Problem(X, y, law.columns), seed), law.draw(2000, rng)
    return any(
        equation.nodes <= 1.5 * law.nodes + 4
        and np.mean(np.abs(equation.predict(X) / y - 1) < max(noise / 3, 1e-6)) >= 0.9
        for equation in equations
    ), equations


def on_few_rows(law: Law, condition: str, search: Search, seed: int) -> tuple[bool, list[Equation]]:
    rng = _generator(law.name, seed)
    X, y = law.draw(round(6 * 5 ** rng.random()), rng)
    equations = search(Problem(X, y * rng.normal(1, 0.01 * 15 ** rng.random(), len(y)), law.columns), seed)
    return _has_the_form(equations, law, rng), equations


def on_a_shape(law: Law, condition: str, search: Search, seed: int) -> tuple[bool, list[Equation]]:
    rng = _generator(law.name, seed)
    X, y = law.draw(400, rng)
    y = y + CONDITIONS[condition][0] * np.ptp(y) * rng.normal(size=len(y))
    equations = search(Problem(X, y, law.columns), seed)
    return _has_the_form(equations, law, rng), equations


def _generator(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def _has_the_form(equations: list[Equation], law: Law, rng: np.random.Generator) -> bool:
    clean = Problem(*law.draw(2000, rng), law.columns)
    short = [each for each in equations if each.nodes <= parse(law.formula, law.columns).nodes + 2]
    misses = (np.abs(peers.refitted(each, clean).predict(clean.X) - clean.y) for each in short)
    return any(np.mean(miss < 1e-6 * clean.y.std()) > 0.98 for miss in misses)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", help='"small", "shapes", or the path of FastSRB\'s expressions.yaml')
    parser.add_argument("--part", choices=["development", "reserved"], default="development")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=["1%"])
    parser.add_argument("--methods", nargs="+", choices=["refined", "operon"], default=["refined", "operon"])
    parser.add_argument("--operon-seconds", type=float, default=5)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--resume", action="store_true", help="keep the fits of earlier runs")
    options = parser.parse_args()
    suites: dict[str, tuple[Any, Any]] = {
        "small": (curves.SMALL_RESERVED if options.part == "reserved" else curves.SMALL, on_few_rows),
        "shapes": (curves.SHAPES, on_a_shape),
    }
    laws, judge = suites.get(options.suite) or (read_laws(Path(options.suite), options.part), on_fastsrb)
    searches: dict[str, Search] = {
        "refined": by_default,
        # Operon is judged on the best of its whole front.
        "operon": lambda problem, seed: peers.operon(problem, options.operon_seconds, 60, seed, False),
    }

    def attempt(method: str, law: Any, condition: str, seed: int) -> dict[str, Any]:
        start = time.process_time()
        found, equations = judge(law, condition, searches[method], seed)
        constant = not (equations and equations[0].variables)
        return {"found": bool(found), "seconds": time.process_time() - start, "constant": constant}

    warm_up()
    notebook, rows = peers.Notebook("noisy_laws", options.resume), []
    for condition in options.conditions:
        for method in options.methods:
            results = [
                notebook.result(
                    f"{method}, {judge.__name__}, {condition}, seed {seed}, {law.name}",
                    partial(attempt, method, law, condition, seed),
                )
                for seed in range(options.seeds)
                for law in laws
            ]
            shares = 100 * np.reshape([result["found"] for result in results], (options.seeds, -1)).mean(
                axis=1
            )
            rows.append(
                {"method": method, "condition": condition, "laws": f"{len(laws)} {options.part}"}
                | {"mean %": shares.mean(), "lowest": shares.min(), "highest": shares.max()}
                | {"constants": sum(result["constant"] for result in results)}
                | {"mean s": np.mean([result["seconds"] for result in results])}
            )
    report("noisy_laws", rows)


if __name__ == "__main__":
    main()
