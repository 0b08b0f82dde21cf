"""Exact recovery of textbook laws from 1000 clean rows, by `refined`, Operon and `classic`."""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import peers
from common import report
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.expression.program import Program
from symlab.model import Equation
from textbook import DEVELOPMENT, RESERVED, Law

METHODS: dict[str, Callable[..., list[Equation]]] = {
    "refined": peers.refined,
    "operon": partial(peers.operon, standardise=False),
    "classic": peers.classic,
}
LAWS = {"development": DEVELOPMENT, "reserved": RESERVED}
_ROWS, _MAX_NODES = 1000, 60


@np.errstate(all="ignore")
def is_the_law(program: Program, law: Law, rng: np.random.Generator) -> bool:
    """Whether it agrees to nine digits on nearly all new rows, from ranges a fifth wider at each end."""
    X, y = law.draw(_ROWS, rng, margin=0.2)
    X, y = X[np.isfinite(y)], y[np.isfinite(y)]
    return bool(np.mean(np.abs(program.evaluate(X) - y) < 1e-9 * (np.abs(y) + np.median(np.abs(y)))) > 0.9)


def attempt(method: str, law: Law, seconds: float, seed: int) -> dict[str, Any]:
    """`refined` is judged on its pick as it stands; a peer on its five closest fits, refitted if need be."""
    rng = np.random.default_rng([seed, zlib.crc32(law.name.encode())])
    problem = Problem(*law.draw(_ROWS, rng), law.columns)
    start = time.process_time()
    equations = METHODS[method](problem, seconds, _MAX_NODES, seed)[:5]
    took = time.process_time() - start
    judged = equations + [peers.refitted(equation, problem) for equation in equations if method != "refined"]
    recovered = any(is_the_law(equation.raw_program(), law, rng) for equation in judged)
    return {"recovered": recovered, "seconds": took, "formula": equations[0].formula(6) if equations else ""}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--laws", choices=LAWS, default="development")
    parser.add_argument("--resume", action="store_true", help="keep the fits of earlier runs")
    options = parser.parse_args()
    warm_up()
    laws, notebook, rows = LAWS[options.laws], peers.Notebook("refined_laws", options.resume), []
    for method in options.methods:
        results = [
            {
                law: notebook.result(
                    f"{method}, {options.seconds:g} s, seed {seed}, {law.name}",
                    partial(attempt, method, law, options.seconds, seed),
                )
                for law in laws
            }
            for seed in range(options.seeds)
        ]
        found = np.array([[result[law]["recovered"] for law in laws] for result in results])
        seconds = np.array([[result[law]["seconds"] for law in laws] for result in results])
        shares = 100 * found.mean(axis=1)
        rows.append(
            {"method": method, "laws": f"{len(laws)} {options.laws}", "seeds": options.seeds}
            | {"median %": np.median(shares), "lowest": shares.min(), "highest": shares.max()}
            | {"median s when found": np.median(seconds[found]) if found.any() else ""}
        )
    report("refined_laws", rows)


if __name__ == "__main__":
    main()
