"""Final error and length of `classic` and of gplearn over many seeds, on the paper's cases at a reduced size.

The p-values are Kolmogorov and Smirnov's: a small one would mean that the two are different algorithms.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from common import report
from paper_cases import CASES, case_recipe, one_fold
from symlab.engine.evolve import fit
from symlab.engine.method import Problem, Recipe


def outcomes(problem: Problem, recipe: Recipe, seeds: int) -> dict[str, list[float]]:
    ends = [fit(problem, recipe, seed).history[-1] for seed in range(seeds)]
    return {"MAE": [end.fitness for end in ends], "nodes": [end.nodes for end in ends]}


def quartiles(values: list[float]) -> str:
    return " / ".join(f"{value:.3g}" for value in np.percentile(values, [25, 50, 75]))


def compare(case: int, options: argparse.Namespace) -> list[dict[str, Any]]:
    full, paper = one_fold(), case_recipe(case).values
    some = np.random.default_rng(0).permutation(len(full.y))[: options.rows]
    problem = Problem(full.X[some], full.y[some], full.columns)
    # A tournament keeps its share of the population.
    tournament = max(1, round(paper["tournament_size"] * options.population / paper["population_size"]))
    recipe = case_recipe(
        case, population_size=options.population, tournament_size=tournament, generations=options.generations
    )
    ours = outcomes(problem, recipe, options.classic_seeds)
    theirs = outcomes(problem, replace(recipe, method="gplearn"), options.seeds)
    return [
        {
            "case": case,
            "figure": name,
            "gplearn quartiles": quartiles(theirs[name]),
            "classic quartiles": quartiles(ours[name]),
            "p": ks_2samp(ours[name], theirs[name]).pvalue,
        }
        for name in ours
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="gplearn fits of each case")
    parser.add_argument("--classic-seeds", type=int, default=200)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--population", type=int, default=200)
    parser.add_argument("--generations", type=int, default=25)
    parser.add_argument("--cases", type=int, nargs="+", default=CASES)
    options = parser.parse_args()
    report("classic_fidelity", [row for case in options.cases for row in compare(case, options)])


if __name__ == "__main__":
    main()
