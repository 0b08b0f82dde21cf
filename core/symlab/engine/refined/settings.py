"""The refined method's hyperparameters and functions. Loads without Numba."""

from symlab.engine.method import Evolution, Hyperparameter, Method, Problem, Recipe
from symlab.engine.refined.tuning import EFFORT

_DEFAULT_FUNCTIONS = (
    *("add", "sub", "mul", "div", "neg", "pow", "square", "sqrt"),
    *("exp", "log", "sin", "cos", "tan", "tanh", "asin", "atan", "sinh", "cosh", "abs"),
    *("asinh", "atanh", "min", "max", "step"),
    *("gauss", "lorentz", "voigt", "emg", "landau", "crystalball"),
)
_OTHER_FUNCTIONS = ("erf", "cbrt", "log2", "log10", "acos")

_HYPERPARAMETERS = (
    Hyperparameter(
        "generations",
        80,
        "The first guesses, then rounds of improvement. A fit that has stopped gaining ends sooner.",
        low=1,
    ),
    Hyperparameter(
        "max_nodes",
        EFFORT.usual_nodes,
        "The longest equation allowed, counting operators, variables and constants.",
        1,
        500,
    ),
    Hyperparameter(
        "patience",
        1.0,
        "A factor on how long a fit goes on without a gain. 0 runs every generation.",
        high=1000,
    ),
    Hyperparameter("population_size", 100, "Equations bred in each generation.", 4, 100_000),
    Hyperparameter(
        "parsimony_coefficient",
        0.001,
        "The fraction by which each node must lower the squared error, however many the rows.",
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
        "Rows that the search scores on. Finalists are judged on four times as many, and the pick is fitted on all.",
        low=64,
        high=100_000,
        advanced=True,
    ),
    Hyperparameter(
        "stopping_criteria",
        1e-7,
        "A fit is exact, and ends, once its error is this fraction of the target's spread or size.",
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
    uses_knowledge=True,
)
