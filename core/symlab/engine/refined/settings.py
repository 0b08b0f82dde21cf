"""The refined method's hyperparameters and functions. Loads without Numba."""

from symlab.engine.method import Evolution, Hyperparameter, Method, Problem, Recipe

_DEFAULT_FUNCTIONS = (
    *("add", "sub", "mul", "div", "neg", "pow", "square", "sqrt"),
    *("exp", "log", "sin", "cos", "tan", "tanh", "asin", "atan", "sinh", "cosh", "abs"),
)
_OTHER_FUNCTIONS = ("min", "max", "cbrt", "log2", "log10", "acos")

_HYPERPARAMETERS = (
    Hyperparameter(
        "generations",
        25,
        "The opening guesses, then rounds of improvement. An exact law ends the fit sooner.",
        low=1,
    ),
    Hyperparameter(
        "max_nodes", 60, "The longest equation allowed, counting operators, variables and constants.", 1, 500
    ),
    Hyperparameter("population_size", 100, "Equations bred in each generation.", 4, 100_000),
    Hyperparameter(
        "parsimony_coefficient",
        0.001,
        "The fraction by which each node must lower the squared validation error to be kept.",
        high=1,
    ),
    Hyperparameter(
        "shrinkage",
        1.0,
        "In a calibration scan: how far to guard against each position's own offsets. 0 turns it off.",
        high=1000,
    ),
    Hyperparameter(
        "stiffness",
        1.0,
        "In a calibration scan: how far to prefer a straight response to a curved one.",
        high=1e6,
    ),
    Hyperparameter(
        "p_crossover",
        0.05,
        "The chance that a child takes a term from a second parent.",
        high=1,
        advanced=True,
    ),
    Hyperparameter(
        "search_rows",
        2048,
        "Rows that the search scores on. The last fit of the constants uses four times as many.",
        low=64,
        high=100_000,
        advanced=True,
    ),
    Hyperparameter(
        "stopping_criteria",
        1e-7,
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
    fitness_name=lambda _: "RMSE",
    hyperparameters=_HYPERPARAMETERS,
    functions=(*_DEFAULT_FUNCTIONS, *_OTHER_FUNCTIONS),
    default_functions=_DEFAULT_FUNCTIONS,
    start=_start,
    check=lambda values: None,
    takes_starts=True,
)
