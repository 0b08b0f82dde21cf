"""From each variable's skeletons to candidate equations in all the variables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.skeletons import editing
from symlab.skeletons.dictionary import dictionary
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.exploring import explore
from symlab.skeletons.fitting import Curves, descend
from symlab.skeletons.growth import Feature, Grower, Grown, best_first
from symlab.skeletons.sets import EXACT
from symlab.skeletons.sums import ONE, Call, Power, Sum, Term, evaluate, mapped
from symlab.skeletons.surrogate.surface import ResponseSurface
from symlab.skeletons.tubes import seeds, widen

_MOST_TUBES = 10
_PRICE_WITHOUT_NOISE = 0.2
_ROWS_TO_EXPLORE_ON = 250
_ROWS_TO_GROW_ON = 1200
_ROWS_TO_FINISH_ON = 10_000


def join(
    surface: ResponseSurface,
    explanations: Sequence[Explanation],
    rows: Problem,
    seed: int,
    stop: Callable[[], bool],
) -> list[Sum]:
    """Return equations built from the skeletons and fitted on `rows`, best first."""
    rng = np.random.default_rng(seed)
    explained = {rows.columns.index(each.column): each for each in explanations if each.candidates}
    explained = dict(sorted(explained.items(), key=lambda entry: -entry[1].effect))
    features = dictionary(explained)
    some, most = (
        _grower(rows, count, features, surface, rng) for count in (_ROWS_TO_GROW_ON, _ROWS_TO_FINISH_ON)
    )
    found = [some.grow((Term(ONE),), 25)]
    for index, (variable, tree, anchor) in enumerate(islice(seeds(explained), _MOST_TUBES)):
        # Even after an exact fit a few tubes are tried, since one of them may say the same more briefly.
        if stop() or (index >= 3 and some.is_exact(found[0].tree)):
            break
        found = best_first([*found, some.grow(widen(surface, variable, tree, anchor, features, rng), 12)])
    # Growth takes the best of hundreds of terms, but whole equations are few, so they pay less for their size.
    judge = replace(most, price=most.price - 0.4 * _evidence(len(most.rows.X)))
    trees = [grown.tree for grown in found]
    if not some.is_exact(trees[0]):
        # The skeletons' pieces let an equation imitate a function that it lacks, so the search does without.
        products = [each for each in features if all(isinstance(f, Power) and f.exponent == 1 for f in each)]
        starts = [*trees[:6], replace(some, features=products).grow((Term(ONE),), 5).tree]
        found = best_first(judge.steady(tree) for tree in trees[:4])
        explorer = _explorer(replace(most, features=products), found[0].tree, surface)
        found += map(judge.steady, explore(starts, explorer, rng, stop))
        trees = [grown.tree for grown in best_first(found)]
    # Smaller terms show on many rows.
    trees = [*trees[:4], *(most.grow(tree, 4).tree for tree in trees[:2])]
    found = best_first(judge.grow(tree, 0) for tree in trees)
    finished = best_first(_finish(grown.tree, judge) for grown in found[:4] if np.isfinite(grown.score))
    return [grown.tree for grown in finished if np.isfinite(grown.score)]


def _evidence(rows: int) -> float:
    """Return twice what the Bayesian information criterion asks of a constant, in the logarithm of the error."""
    return np.log(rows) / rows


def _explorer(most: Grower, best: Sum, surface: ResponseSurface) -> Grower:
    """Return a quick grower on few rows.

    So few noisy rows would say little, so each then stands for all those that are nearest to it: its target is
    the best prediction so far plus their mean residual.
    """
    X, y, weights = most.rows.X, most.rows.y[0], most.rows.weights[0]
    few = np.asfortranarray(X[:_ROWS_TO_EXPLORE_ON])
    error = surface.error_of(evaluate(best, surface.validation.X)[0])
    if not surface.is_noisy or error < surface.error / 2:
        rows = Curves(few, y[None, : len(few)], weights[None, : len(few)])
        return replace(most, rows=rows, price=_PRICE_WITHOUT_NOISE)
    predicted = evaluate(best, X)[0] if error < surface.error else surface.predict(X)
    predicted = np.where(np.isfinite(predicted), predicted, y)
    nearest = cdist(surface.scaling.apply(X), surface.scaling.apply(few)).argmin(axis=1)
    totals, shifts = (np.bincount(nearest, weights**2 * each, len(few)) for each in (1, y - predicted))
    targets = predicted[: len(few)] + shifts / np.maximum(totals, 1e-300)
    rows = Curves(few, targets[None], np.sqrt(totals / totals.mean())[None])
    return replace(most, rows=rows, price=0.5 * np.log(len(X)) / len(few))


def _grower(
    rows: Problem, count: int, features: list[Feature], surface: ResponseSurface, rng: np.random.Generator
) -> Grower:
    chosen = rng.permutation(len(rows.y))[:count]
    weights = np.ones(len(chosen)) if rows.weights is None else np.sqrt(rows.weights[chosen])
    curves = Curves(np.asfortranarray(rows.X[chosen]), rows.y[None, chosen], weights[None] / weights.mean())
    # Without noise, almost any term lowers the error a little.
    price = _evidence(len(chosen)) + 0.05 * max(surface.error_share**2 - 0.1, 0)
    return Grower(curves, features, EXACT / 100 * (rows.y.std() or 1.0), price)


def _finish(tree: Sum, grower: Grower) -> Grown:
    """Fit by least squares, and write the functions as plainly as the rows allow."""

    def settle(tree: Sum) -> Grown:
        tree = editing.tidy(tree)
        return best_first([grower.rate(tree), grower.rate(descend(tree, grower.rows, 10, 1e-5).tree)])[0]

    grown = settle(_plain(tree, grower.rows.X))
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
