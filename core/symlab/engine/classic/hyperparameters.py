"""The hyperparameters and functions that `classic` and `gplearn` share. The defaults are gplearn's."""

import math
from collections.abc import Mapping
from typing import Any

from symlab.engine.method import Hyperparameter
from symlab.errors import InputError

PAPER_FUNCTIONS = (
    *("add", "sub", "mul", "div", "sqrt", "cbrt", "abs", "sin", "cos", "tan"),
    *("min", "max", "log", "log2", "log10"),
)
PROBABILITIES = ("p_crossover", "p_subtree_mutation", "p_hoist_mutation", "p_point_mutation")
# gplearn's parameters that are pairs, and the two hyperparameters that each stands for.
PAIRS = {"init_depth": ("init_depth_min", "init_depth_max"), "const_range": ("const_min", "const_max")}

# A generation of this many nodes still fits, with the next one, in a worker's gigabyte.
MAX_POPULATION_NODES = 20_000_000

HYPERPARAMETERS = (
    Hyperparameter(
        "population_size", 1000, "Programs in each generation. More search wider and take longer.", 1, 100_000
    ),
    Hyperparameter("generations", 20, "Rounds of breeding, counting the first, random one.", 1),
    Hyperparameter(
        "tournament_size",
        20,
        "Programs that compete to be each parent. Larger tournaments favour the best few.",
        1,
        1_000_000,
    ),
    Hyperparameter("init_depth_min", 2, "The lowest depth limit of a random program.", 1, 20),
    Hyperparameter("init_depth_max", 6, "The highest depth limit of a random program.", 1, 20),
    Hyperparameter("p_crossover", 0.9, "Chance that a child takes a branch from a second parent.", 0, 1),
    Hyperparameter("p_subtree_mutation", 0.01, "Chance that a child has a branch replaced at random.", 0, 1),
    Hyperparameter(
        "p_hoist_mutation", 0.01, "Chance that a child has a branch cut down to a part of itself.", 0, 1
    ),
    Hyperparameter("p_point_mutation", 0.01, "Chance that a child has single nodes changed at random.", 0, 1),
    Hyperparameter("stopping_criteria", 0.0, "The fit ends early once the best error is this low."),
    Hyperparameter(
        "max_samples", 1.0, "Share of the training rows, drawn afresh, that scores each program.", 0.01, 1
    ),
    Hyperparameter("const_min", -1.0, "The lowest value of a random constant.", -1e100, 1e100),
    Hyperparameter(
        "const_max",
        1.0,
        "The highest value of a random constant. With both limits 0 there are no constants.",
        -1e100,
        1e100,
    ),
    Hyperparameter(
        "parsimony_coefficient",
        0.001,
        "Error added for each node when parents are chosen. More gives shorter equations.",
    ),
    Hyperparameter("max_nodes", 2000, "No equation has more nodes than this.", 1, 20_000),
    Hyperparameter(
        "metric",
        "mean absolute error",
        "The error that is minimised. Squared errors give outliers more weight.",
        choices=("mean absolute error", "mse", "rmse"),
        advanced=True,
    ),
    Hyperparameter(
        "init_method",
        "half and half",
        'Random programs reach their depth limit on every branch ("full"), or may end early ("grow").',
        choices=("half and half", "grow", "full"),
        advanced=True,
    ),
    Hyperparameter(
        "p_point_replace", 0.05, "Chance that a point mutation changes each node.", 0, 1, advanced=True
    ),
)


def in_target_units(error: float, values: Mapping[str, Any]) -> float:
    """Return an error by the `metric` of `values`, as its root if that is a square."""
    return math.sqrt(error) if values.get("metric") == "mse" else float(error)


def check_together(values: Mapping[str, Any]) -> None:
    # Probabilities typed to sum to 1 may exceed it by rounding.
    if (total := sum(values[name] for name in PROBABILITIES)) > 1 + 1e-12:
        terms = " + ".join(f"{name} {values[name]:g}" for name in PROBABILITIES)
        raise InputError(f"{terms} is {total:.12g}, but their sum may not exceed 1. Lower one of them.")
    for low, high in PAIRS.values():
        if values[low] > values[high]:
            raise InputError(f"{low} is {values[low]:g}, which is above {high}, {values[high]:g}.")
    if values["population_size"] * values["max_nodes"] > MAX_POPULATION_NODES:
        raise InputError(
            f"population_size {values['population_size']} times max_nodes {values['max_nodes']} is above "
            f"the limit of {MAX_POPULATION_NODES:,}. Lower one of them."
        )
