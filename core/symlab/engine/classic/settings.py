"""The methods `classic` and `gplearn`, described so that they load without Numba."""

from dataclasses import replace

from symlab.engine.classic.hyperparameters import HYPERPARAMETERS, PAPER_FUNCTIONS, check_together
from symlab.engine.method import Evolution, Method, Problem, Recipe


def _start_classic(problem: Problem, recipe: Recipe, seed: int) -> Evolution:
    from symlab.engine.classic.evolution import ClassicEvolution

    return ClassicEvolution(problem, recipe, seed)


def _start_gplearn(problem: Problem, recipe: Recipe, seed: int) -> Evolution:
    from symlab.engine.classic.reference import GplearnEvolution

    return GplearnEvolution(problem, recipe, seed)


CLASSIC = Method(
    name="classic",
    summary="The paper's algorithm, compiled: gplearn's behaviour in seconds.",
    fitness_name=lambda values: "MAE" if values["metric"] == "mean absolute error" else "RMSE",
    hyperparameters=HYPERPARAMETERS,
    functions=(*PAPER_FUNCTIONS, "neg", "square", "exp", "tanh", "atan"),
    default_functions=PAPER_FUNCTIONS,
    start=_start_classic,
    check=check_together,
)
GPLEARN = replace(
    CLASSIC,
    name="gplearn",
    summary="The paper's own tool, gplearn. A fit at the paper's size takes many minutes.",
    start=_start_gplearn,
)
