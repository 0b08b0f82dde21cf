"""Whole fits of the paper's three cases: `classic` beside gplearn, on one core each. Target: 100 times."""

import argparse
import statistics
from typing import Any

import numpy as np
from scipy.stats import ks_2samp
from threadpoolctl import threadpool_limits

from common import report, timed
from paper_cases import CASES, case_recipe, one_fold
from symlab.engine.classic.reference import make_regressor
from symlab.engine.evolve import fit
from symlab.engine.method import Problem, Recipe
from symlab.model import Scaling


def time_gplearn(problem: Problem, recipe: Recipe, seed: int) -> tuple[float, float, float]:
    """Return the seconds, mean nodes and final error of gplearn's own `fit`, with nothing around it."""
    regressor = make_regressor(recipe, seed, len(problem.y))
    X = Scaling.standard(problem.X).apply(problem.X)
    with threadpool_limits(1), np.errstate(all="ignore"):
        _, seconds = timed(lambda: regressor.fit(X, problem.y))
    details = regressor.run_details_
    return seconds, statistics.mean(details["average_length"]), details["best_fitness"][-1]


def time_classic(problem: Problem, recipe: Recipe, seed: int) -> tuple[float, float, float]:
    result, seconds = timed(lambda: fit(problem, recipe, seed))
    return seconds, statistics.mean(step.mean_nodes for step in result.history), result.history[-1].fitness


def compare(case: int, generations: int | None, seeds: int, classic_seeds: int) -> dict[str, Any]:
    problem, recipe = one_fold(), case_recipe(case, generations=generations)
    theirs = np.array([time_gplearn(problem, recipe, seed) for seed in range(seeds)])
    print(f"case {case}, gplearn's seconds, mean nodes and MAE:", theirs.round(2).tolist(), flush=True)
    time_classic(problem, case_recipe(case, generations=2), 0)
    ours = np.array([time_classic(problem, recipe, seed) for seed in range(classic_seeds)])
    row: dict[str, Any] = {"case": case, "generations": recipe.values["generations"]}
    for method, fits in (("gplearn", theirs), ("classic", ours)):
        seconds, nodes, errors = fits.T
        spread = ", ".join(f"{error:.1f}" for error in np.quantile(errors, [0, 0.5, 1]))
        row |= {f"{method} s": seconds.mean(), f"{method} nodes": nodes.mean(), f"{method} MAE": spread}
    row["times faster"] = theirs[:, 0].mean() / ours[:, 0].mean()
    return row | {"KS p of the MAE": ks_2samp(theirs[:, 2], ours[:, 2]).pvalue}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=CASES)
    parser.add_argument("--generations", type=int, help="cut both methods to this many")
    parser.add_argument("--seeds", type=int, default=3, help="gplearn fits of each case")
    # A fit's time follows the size that its programs happen to reach, so the cheap side is repeated more.
    parser.add_argument("--classic-seeds", type=int, default=9)
    options = parser.parse_args()
    rows = [
        compare(case, options.generations, options.seeds, options.classic_seeds) for case in options.cases
    ]
    report("classic_speed_cut" if options.generations else "classic_speed", rows)


if __name__ == "__main__":
    main()
