"""From each variable's skeletons to candidate equations in all the variables."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.skeletons import editing
from symlab.skeletons.dictionary import dictionary
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.exploring import explore
from symlab.skeletons.fitting import Curves, descend
from symlab.skeletons.growth import Feature, Grower, Grown, best_first
from symlab.skeletons.sets import EXACT, Terrain
from symlab.skeletons.sums import ONE, Call, Power, Sum, Term, evaluate, mapped
from symlab.skeletons.tubes import seeds, widen

_MOST_TUBES = 10
_PRICE_IN_EXPLORING = 0.1
_ROWS_TO_EXPLORE_ON = 250
_ROWS_TO_GROW_ON = 1200
_ROWS_TO_FINISH_ON = 10_000


def join(
    terrain: Terrain, explanations: Sequence[Explanation], rows: Problem, seed: int, stop: Callable[[], bool]
) -> list[Sum]:
    """Return equations built from the skeletons and fitted on `rows`, best first."""
    rng = np.random.default_rng(seed)
    explained = {rows.columns.index(each.column): each for each in explanations if each.candidates}
    explained = dict(sorted(explained.items(), key=lambda entry: -entry[1].effect))
    features = dictionary(explained)
    some, most = (
        _grower(rows, count, features, terrain, rng) for count in (_ROWS_TO_GROW_ON, _ROWS_TO_FINISH_ON)
    )
    found = [some.grow((Term(ONE),), 25)]
    for index, (variable, tree, anchor) in enumerate(islice(seeds(explained), _MOST_TUBES)):
        # Even after an exact fit a few tubes are tried, since one of them may say the same more briefly.
        if stop() or (index >= 3 and some.is_exact(found[0].tree)):
            break
        found = best_first([*found, some.grow(widen(terrain, variable, tree, anchor, features, rng), 12)])
    trees = [grown.tree for grown in found]
    if not some.is_exact(trees[0]):
        trees = [*trees[:4], *explore(trees[:6], *_explorer(some, trees[0], terrain), rng, stop)]
        found = best_first(most.fit(tree, 8) for tree in trees)
    finished = best_first(_finish(grown.tree, most) for grown in found[:3] if np.isfinite(grown.score))
    return [grown.tree for grown in finished if np.isfinite(grown.score)]


def _explorer(some: Grower, best: Sum, terrain: Terrain) -> tuple[Grower, int]:
    """Return a quick grower on few rows, and its rounds: fewer if the best equation is down to the noise."""
    X = np.asfortranarray(some.rows.X[:_ROWS_TO_EXPLORE_ON])
    y, weights = some.rows.y[:, : len(X)], some.rows.weights[:, : len(X)]
    error = some.error(best)
    if not terrain.is_noisy or error < terrain.error / 2:
        return Grower(Curves(X, y, weights), some.features, some.floor, _PRICE_IN_EXPLORING), 8
    # So few noisy rows would say little, but the surrogate's values there hold what all the rows say.
    y = terrain.predict(X)[None]
    smoothed = Curves(X, np.nan_to_num(y), np.isfinite(y) * weights)
    rounds = 4 if error < 1.05 * terrain.error else 6
    return Grower(smoothed, some.features, 0.08 * terrain.error, _PRICE_IN_EXPLORING), rounds


def _grower(
    rows: Problem, count: int, features: list[Feature], terrain: Terrain, rng: np.random.Generator
) -> Grower:
    chosen = rng.permutation(len(rows.y))[:count]
    weights = np.ones(len(chosen)) if rows.weights is None else np.sqrt(rows.weights[chosen])
    curves = Curves(np.asfortranarray(rows.X[chosen]), rows.y[None, chosen], weights[None] / weights.mean())
    # Twice what the Bayesian information criterion asks, since each term is the best of hundreds.
    price = np.log(len(chosen)) / len(chosen)
    # Without noise, almost any term lowers the error a little.
    price += 0.05 * max(terrain.error_share**2 - 0.1, 0)
    return Grower(curves, features, EXACT / 100 * (rows.y.std() or 1.0), price)


def _finish(tree: Sum, grower: Grower) -> Grown:
    """Fit on many rows, where smaller terms show, and write the functions as plainly as the rows allow."""

    def settle(tree: Sum) -> Grown:
        tree = editing.tidy(tree)
        return best_first([grower.rate(tree), grower.rate(descend(tree, grower.rows, 10).tree)])[0]

    grown = settle(_plain(grower.grow(tree, 4).tree, grower.rows.X))
    while True:
        simpler = best_first(map(settle, editing.rewritings(grown.tree)))
        if not simpler or not simpler[0].score < grown.score + grower.price / 2:
            return grown._replace(tree=editing.readable(_without_dead_offset(grown, grower)))
        grown = simpler[0]


def _without_dead_offset(grown: Grown, grower: Grower) -> Sum:
    terms = tuple(term for term in grown.tree if term.factors)
    return terms if terms and grower.rate(terms).score < grown.score else grown.tree


def _plain(tree: Sum, X: Floats) -> Sum:
    """Return an equal tree without the absolute values that no row needs."""

    def plain(factor: Power | Call) -> Power | Call:
        if isinstance(factor, Power) or not factor.function.endswith(" abs"):
            return factor
        values = evaluate(factor.argument, X)
        if values.min() < 0 < values.max():
            return factor
        sign = 1 if values.max() > 0 else -1
        terms = tuple(Term(sign * term.scale, term.factors) for term in factor.argument)
        return Call(factor.function.removesuffix(" abs"), terms)

    return mapped(tree, lambda term: Term(term.weight, tuple(map(plain, term.factors))))
