"""One equation from the skeletons: join them into drafts, let `refined` go on from there, and choose."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from symlab.arrays import Floats
from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.settings import REFINED
from symlab.model import Equation
from symlab.skeletons.explanation import Explanation, explain_variable
from symlab.skeletons.growth import typical
from symlab.skeletons.joining import join
from symlab.skeletons.sets import EXACT
from symlab.skeletons.surrogate.surface import ResponseSurface
from symlab.skeletons.writing import to_program

GENERATIONS = 12

# What a node must earn, in the logarithm of the error, where chance is not what limits the fit.
_PRICE = 0.002
# On a group or two chance decides small differences, and only `refined` guards against a group's own offsets.
_HANDICAP_UNDER_GROUPS = np.log(2)


def draft(
    surface: ResponseSurface,
    explanations: Sequence[Explanation],
    rows: Problem,
    seed: int,
    stop: Callable[[], bool],
) -> list[Equation]:
    """Return equations that are built from the skeletons and fitted on `rows`, best first."""
    drafts = _joined(surface, explanations, rows, seed, stop)
    if drafts and (sharper := _sharper(drafts[0], surface, rows, seed)) and not stop():
        again = [each if stop() else _explained_again(each, sharper, seed) for each in explanations]
        drafts += _joined(sharper, again, rows, seed, stop)
    return sorted(drafts, key=lambda equation: _cost(equation, surface, rows))


def merge(
    surface: ResponseSurface,
    drafts: Sequence[Equation],
    rows: Problem,
    seed: int,
    generations: int = GENERATIONS,
    stop: Callable[[], bool] = lambda: False,
) -> Equation:
    """Return the best of the drafts and of what `refined` makes of them."""
    recipe = REFINED.recipe({"generations": generations}, starts=drafts)
    refined = fit(rows, recipe, seed, stop=stop).equation
    handicap = _HANDICAP_UNDER_GROUPS * (rows.groups is not None)
    return min(
        [*(each for each in drafts if each.nodes <= recipe.values["max_nodes"]), refined],
        key=lambda each: _cost(each, surface, rows, handicap * (each is not refined)),
    )


def _cost(
    equation: Equation, surface: ResponseSurface, rows: Problem, handicap: float = 0.0
) -> tuple[bool, float]:
    """Return whether some row has no value, and the logarithm of the error plus a price for each node.

    The validation rows alone are too few to tell a function from its neighbour, so the fitted rows count too,
    at the price that the Bayesian information criterion asks. Under groups, only unseen groups say what holds.
    """
    if rows.groups is None:
        misses = np.concatenate(
            [_misses(equation.predict(each.X), each) for each in (rows, surface.validation)]
        )
        error = typical(np.where(np.isfinite(misses), misses, surface.spread))
        # A constant is two nodes, with its operator.
        price = 0.3 * np.log(len(misses)) / len(misses) + _PRICE * (not surface.is_noisy)
    else:
        predicted = equation.predict(surface.validation.X)
        misses = _misses(predicted, surface.validation)
        error, price = surface.error_of(predicted), _PRICE
    score = np.log(np.hypot(error, 1e-8 * surface.spread)) + price * _nodes(equation) + handicap
    return bool(np.isnan(misses).any()), float(score)


def _nodes(equation: Equation) -> int:
    """Return its nodes, with a reciprocal and a cube counted as one each, like the functions that rival them."""
    postfix = equation.program.postfix
    return equation.nodes + postfix.count("div") - list(pairwise(postfix)).count((3.0, "pow"))


def _misses(predicted: Floats, rows: Problem) -> Floats:
    weights = 1.0 if rows.weights is None else np.sqrt(rows.weights / rows.weights.mean())
    return (predicted - rows.y) * weights


def _joined(
    surface: ResponseSurface,
    explanations: Sequence[Explanation],
    rows: Problem,
    seed: int,
    stop: Callable[[], bool],
) -> list[Equation]:
    return [
        Equation(to_program(tree), rows.columns) for tree in join(surface, explanations, rows, seed, stop)
    ]


def _sharper(
    equation: Equation, surface: ResponseSurface, rows: Problem, seed: int
) -> ResponseSurface | None:
    """Return the equation as a new surrogate, if it is far closer than the old one and yet not the truth.

    Its curves then tell apart forms that the old one's could not.
    """
    error = surface.error_of(equation.predict(surface.validation.X))
    if not EXACT * surface.spread < error < surface.error / 5:
        return None
    sharper = ResponseSurface(equation, rows, surface.validation, np.random.default_rng(seed))
    # Residuals that neighbouring rows do not share are noise or rounding, which no better form removes.
    return sharper if sharper.error_share > 0.3 else None


def _explained_again(explanation: Explanation, surface: ResponseSurface, seed: int) -> Explanation:
    if not explanation.candidates or explanation.candidates[0].is_one_power:
        return explanation
    return explain_variable(surface, surface.validation.columns.index(explanation.column), seed)
