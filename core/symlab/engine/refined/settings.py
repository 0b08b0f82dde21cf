"""The refined method's hyperparameters and functions. Loads without Numba."""

from symlab.engine.method import Evolution, Hyperparameter, Method, Problem, Recipe

_DEFAULT_FUNCTIONS = (
    *("add", "sub", "mul", "div", "pow", "square", "sqrt"),
    *("exp", "log", "sin", "cos", "tanh"),
)
_OTHER_FUNCTIONS = ("abs", "min", "max", "cbrt", "tan", "atan", "asin", "acos", "sinh", "cosh")

_HYPERPARAMETERS = (
    Hyperparameter("generations", 40, "Rounds of improvement. An exact law ends the fit sooner.", low=1),
    Hyperparameter(
        "max_nodes", 60, "The longest equation allowed, counting operators, variables and constants.", 1, 500
    ),
    Hyperparameter("population_size", 100, "Equations bred in each generation.", 4, 100_000),
    Hyperparameter(
        "shrinkage",
        1.0,
        "With groups: how much to distrust terms that jump from one group to the next. 0 trusts them all.",
        high=1000,
    ),
    Hyperparameter(
        "stopping_criteria",
        1e-9,
        "Stop once the RMSE falls to this fraction of the target's standard deviation.",
        high=1,
        advanced=True,
    ),
)


def _start(problem: Problem, recipe: Recipe, seed: int) -> Evolution:
    from symlab.engine.refined.evolution import RefinedEvolution

    return RefinedEvolution(problem, recipe, seed)


REFINED = Method(
    name="refined",
    summary="Short equations with fitted constants, made to hold on groups that they never saw.",
    fitness="RMSE",
    hyperparameters=_HYPERPARAMETERS,
    functions=(*_DEFAULT_FUNCTIONS, *_OTHER_FUNCTIONS),
    default_functions=_DEFAULT_FUNCTIONS,
    start=_start,
    check=lambda values: None,
    takes_starts=True,
)
