"""One equation from the skeletons: join them, let `refined` go on from there, and choose."""

from collections.abc import Callable, Sequence

import numpy as np

from symlab.engine.fitting import fit
from symlab.engine.method import Problem
from symlab.engine.refined.settings import REFINED
from symlab.model import Equation
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.joining import join
from symlab.skeletons.sets import Terrain
from symlab.skeletons.writing import to_program

GENERATIONS = 12

# What a node must earn: this much of the logarithm of the validation error.
_PRICE = 0.002
# On a group or two chance decides small differences, and only `refined` guards against a group's own offsets.
_HANDICAP_UNDER_GROUPS = np.log(2)


def merge(
    terrain: Terrain,
    explanations: Sequence[Explanation],
    rows: Problem,
    seed: int,
    generations: int = GENERATIONS,
    stop: Callable[[], bool] = lambda: False,
) -> Equation:
    """Return one equation, fitted on `rows` and chosen on the terrain's validation rows."""
    trees = join(terrain, explanations, rows, seed, stop)
    starts = [Equation(to_program(tree), rows.columns) for tree in trees]
    recipe = REFINED.recipe({"generations": generations}, starts=starts)
    refined = fit(rows, recipe, seed, stop=stop).equation

    def cost(equation: Equation) -> tuple[bool, float]:
        validation = terrain.validation
        misses = np.abs(equation.predict(validation.X) - validation.y)
        error = np.average(np.nan_to_num(misses, nan=terrain.spread), weights=validation.weights)
        handicap = _HANDICAP_UNDER_GROUPS * (rows.groups is not None and equation is not refined)
        score = np.log(error + 1e-8 * terrain.spread) + _PRICE * equation.nodes + handicap
        return bool(np.isnan(misses).any()), float(score)

    return min([*(each for each in starts if each.nodes <= recipe.values["max_nodes"]), refined], key=cost)
