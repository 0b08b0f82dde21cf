"""One equation from the skeletons: join them, let `refined` go on from there, and choose."""

from collections.abc import Callable, Sequence

import numpy as np

from symlab.engine.fitting import fit
from symlab.engine.method import Problem
from symlab.engine.refined.settings import REFINED
from symlab.model import Equation
from symlab.skeletons.explanation import Explanation, explain_variable
from symlab.skeletons.joining import join
from symlab.skeletons.sets import EXACT, Terrain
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
    starts = _joined(terrain, explanations, rows, seed, stop)
    if starts and (sharper := _sharper(starts[0], terrain, rows, seed)) and not stop():
        again = [each if stop() else _explained_again(each, sharper, seed) for each in explanations]
        starts += _joined(sharper, again, rows, seed, stop)
    recipe = REFINED.recipe({"generations": generations}, starts=starts)
    refined = fit(rows, recipe, seed, stop=stop).equation

    def cost(equation: Equation) -> tuple[bool, float]:
        predicted = equation.predict(terrain.validation.X)
        handicap = _HANDICAP_UNDER_GROUPS * (rows.groups is not None and equation is not refined)
        score = (
            np.log(terrain.error_of(predicted) + 1e-8 * terrain.spread) + _PRICE * equation.nodes + handicap
        )
        return bool(np.isnan(predicted).any()), float(score)

    return min([*(each for each in starts if each.nodes <= recipe.values["max_nodes"]), refined], key=cost)


def _joined(
    terrain: Terrain, explanations: Sequence[Explanation], rows: Problem, seed: int, stop: Callable[[], bool]
) -> list[Equation]:
    return [
        Equation(to_program(tree), rows.columns) for tree in join(terrain, explanations, rows, seed, stop)
    ]


def _sharper(equation: Equation, terrain: Terrain, rows: Problem, seed: int) -> Terrain | None:
    """Return the equation as a new surrogate, if it is far closer than the old one and yet not the truth.

    Its curves then tell apart forms that the old one's could not.
    """
    error = terrain.error_of(equation.predict(terrain.validation.X))
    if not EXACT * terrain.spread < error < terrain.error / 5:
        return None
    sharper = Terrain(equation, rows, terrain.validation, np.random.default_rng(seed))
    # Residuals that neighbouring rows do not share are noise or rounding, which no better form removes.
    return sharper if sharper.error_share > 0.3 else None


def _explained_again(explanation: Explanation, terrain: Terrain, seed: int) -> Explanation:
    if not explanation.candidates or explanation.candidates[0].is_one_power:
        return explanation
    return explain_variable(terrain, terrain.validation.columns.index(explanation.column), seed)
