"""`classic` on 1, 10 and 100 times the rows, and over 1000 generations.

Targets: time grows no faster than the rows, memory beyond the data stays under 1 GB, and it stays flat.
"""

import argparse
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import psutil

from common import report, timed
from paper_cases import case_recipe, one_fold
from symlab.engine.evolve import fit
from symlab.engine.method import Problem


def enlarged(times: int) -> Problem:
    """Return a fold repeated, with a little noise so that no two rows are the same."""
    fold = one_fold()
    X = np.tile(fold.X, (times, 1))
    X += np.random.default_rng(0).normal(scale=0.01 * fold.X.std(axis=0), size=X.shape)
    return Problem(X, np.tile(fold.y, times), fold.columns)


def measure(case: int, times: int, generations: int, seeds: int) -> dict[str, Any]:
    """Return the time and the whole process's memory, less the data. It needs a process of its own."""
    fit(one_fold(), case_recipe(case, generations=2), 0)
    problem, process, done = enlarged(times), psutil.Process(), threading.Event()
    megabytes: list[float] = []

    def sample() -> bool:
        megabytes.append((process.memory_info().rss - problem.X.nbytes - problem.y.nbytes) / 1e6)
        return False

    # Memory is read after each generation, and from a thread within them.
    def watch() -> None:
        while not done.wait(0.02):
            sample()

    threading.Thread(target=watch).start()
    recipe = case_recipe(case, generations=generations)
    fits, seconds = timed(lambda: [fit(problem, recipe, seed, stop=sample) for seed in range(seeds)])
    done.set()
    return {
        "case": case,
        "rows": len(problem.y),
        "generations": generations,
        "s a fit": seconds / seeds,
        "mean nodes": np.mean([step.mean_nodes for result in fits for step in result.history]),
        "ns a program and row": 1e9
        * seconds
        / (seeds * generations * recipe.values["population_size"] * len(problem.y)),
        "peak MB by quarter": " / ".join(f"{part.max():.0f}" for part in np.array_split(megabytes, 4)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", type=int, default=3)
    parser.add_argument("--generations", type=int, default=50, help="for the three sizes")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    jobs = [(options.case, times, options.generations, options.seeds) for times in (1, 10, 100)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        report(
            "classic_rows",
            [pool.submit(measure, *job).result() for job in [*jobs, (options.case, 1, 1000, 1)]],
        )


if __name__ == "__main__":
    main()
