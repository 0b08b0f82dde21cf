"""From each variable's skeletons to candidate equations in all the variables."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations, islice, product
from operator import attrgetter

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.method import Problem
from symlab.skeletons import editing
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.fitting import Curves, descend, screen
from symlab.skeletons.growth import Feature, Grower, Grown
from symlab.skeletons.sets import Sets, Terrain
from symlab.skeletons.sums import (
    ONE,
    Call,
    Power,
    Sum,
    Term,
    constants,
    evaluate,
    mapped,
    walk,
    with_constants,
)

_MOST_FEATURES = 500
_MOST_TUBES = 10
_ROWS_IN_A_TUBE = 300
_ROWS_TO_GROW_ON = 1200
_ROWS_TO_FINISH_ON = 10_000
# How far the other variables are let go from a set's anchor, stage by stage, as a share of the way to a row.
_WIDTHS = (0.02, 0.06, 0.13, 0.25, 0.42, 0.65)
_EXACT = 1e-11
_SCORE = attrgetter("score")


def join(
    terrain: Terrain, explanations: Sequence[Explanation], rows: Problem, seed: int, stop: Callable[[], bool]
) -> list[Sum]:
    """Return equations built from the skeletons and fitted on `rows`, best first."""
    rng = np.random.default_rng(seed)
    explained = {rows.columns.index(each.column): each for each in explanations if each.candidates}
    explained = dict(sorted(explained.items(), key=lambda entry: -entry[1].effect))
    features = _features(explained)
    some, most = (
        _grower(rows, count, features, terrain, rng) for count in (_ROWS_TO_GROW_ON, _ROWS_TO_FINISH_ON)
    )
    found = [some.grow((Term(ONE),), 25)]
    for index, (variable, tree, anchor) in enumerate(islice(_seeds(explained), _MOST_TUBES)):
        # Even after an exact fit a few tubes are tried, since one of them may say the same more briefly.
        if stop() or (index >= 3 and some.error(found[0].tree) < some.floor):
            break
        found.append(some.grow(_widen(terrain, variable, tree, anchor, features, rng), 12))
        found.sort(key=_SCORE)
    distinct = {editing.outline(grown.tree): grown.tree for grown in found[::-1] if np.isfinite(grown.score)}
    trees = [grown.tree for grown in found if distinct.get(editing.outline(grown.tree)) is grown.tree][:3]
    finished = sorted((_finish(tree, most) for tree in trees), key=_SCORE)
    return [grown.tree for grown in finished if np.isfinite(grown.score)]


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
    return Grower(curves, features, _EXACT * (rows.y.std() or 1.0), price)


def _placed(tree: Sum, variable: int, curve: int) -> Sum:
    """Return one set's curve as a function of its own column, defined whatever the sign of an argument."""

    def place(factor: Power | Call) -> Power | Call:
        if isinstance(factor, Power):
            return Power(variable, factor.exponent)
        return factor._replace(function=factor.function + " abs" * (factor.function in ("log", "sqrt")))

    one = with_constants(tree, constants(tree)[[curve]])
    return mapped(one, lambda term: Term(term.weight, tuple(map(place, term.factors))))


def _typical_first(tree: Sum, sets: Sets) -> Ints:
    """Return the sets in order of how well their inner constants suit all the sets."""
    costs = np.broadcast_to(screen(tree, sets.curves()), (len(sets.y),) * 2)
    return np.argsort(np.log(np.abs(costs) + len(sets.x)).mean(axis=1), kind="stable")


def _pieces(variable: int, explanation: Explanation) -> list[Feature]:
    """Return the variable itself, and the terms at any depth of its best skeletons."""
    assert explanation.sets
    pieces: dict[Hashable, Feature] = {(Power(variable, 1),): (Power(variable, 1),)}
    for candidate in explanation.candidates[:3]:
        tree = _placed(candidate.tree, variable, _typical_first(candidate.tree, explanation.sets)[0])
        for term in (term for _, _, terms in walk(tree) for term in terms if term.factors):
            pieces.setdefault(editing.shape(term.factors), term.factors)
    return list(pieces.values())


def _features(explained: dict[int, Explanation]) -> list[Feature]:
    """Return products of pieces of different variables: the shortest first, and the strongest variables first."""
    pieces = [_pieces(*entry) for entry in explained.items()]
    products = (
        tuple(factor for piece in chosen for factor in piece)
        for count in range(5)
        for variables in sorted(combinations(range(len(pieces[: 40 if count < 3 else 12])), count), key=sum)
        for chosen in product(*(pieces[index] for index in variables))
    )
    return list(islice(products, _MOST_FEATURES))


def _seeds(explained: dict[int, Explanation]) -> Iterator[tuple[int, Sum, Floats]]:
    """Yield curves to grow from, with their variable and anchor; a polynomial needs no such start."""
    for rank, turn in ((0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 1), (0, 3)):
        for variable, explanation in explained.items():
            assert explanation.sets
            for candidate in explanation.candidates[rank : rank + 1]:
                tree, curves = candidate.tree, explanation.sets.curves()
                misses = np.abs(curves.weighted(evaluate(tree, curves.X) - curves.y)).sum(axis=1)
                for curve in np.argsort(misses / np.nanstd(explanation.sets.y, axis=1))[turn : turn + 1]:
                    if len(list(walk(tree))) > 1:
                        yield variable, _placed(tree, variable, curve), explanation.sets.anchors[curve]


def _widen(
    terrain: Terrain,
    variable: int,
    tree: Sum,
    anchor: Floats,
    features: list[Feature],
    rng: np.random.Generator,
) -> Sum:
    """Follow one set's curve into an ever wider tube around it, on the surrogate's values.

    In a thin tube every constant is nearly linear in the other variables, so even a phase cannot be lost.
    """
    for width in _WIDTHS:
        rows = terrain.X[rng.integers(len(terrain.X), size=_ROWS_IN_A_TUBE)]
        X = anchor + width * (rows - anchor)
        X[:, variable] = rows[:, variable]
        y = terrain.predict(X)[None]
        tube = Curves(X, np.nan_to_num(y), np.isfinite(y).astype(float))
        tree = Grower(tube, features, 0.4 * terrain.error, 0.04).grow(tree, 4).tree
    return tree


def _finish(tree: Sum, grower: Grower) -> Grown:
    """Fit on many rows, where smaller terms show, and write the functions as plainly as the rows allow."""

    def settle(tree: Sum) -> Grown:
        tree = editing.tidy(tree)
        return min(grower.rate(tree), grower.rate(descend(tree, grower.rows, 10).tree), key=_SCORE)

    grown = settle(_plain(grower.grow(tree, 4).tree, grower.rows.X))
    while True:
        simpler = min(map(settle, editing.rewritings(grown.tree)), key=_SCORE, default=None)
        if simpler is None or not simpler.score < grown.score + grower.price / 2:
            return grown._replace(tree=editing.readable(_without_dead_offset(grown, grower)))
        grown = simpler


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
