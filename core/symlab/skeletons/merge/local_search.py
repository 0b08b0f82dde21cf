"""Starts that differ from known forms by a function or a factor.

More terms can make a wrong form as close as one likes, and then hide it. So this goes back to the short forms,
tries every change in them, and lets the best grow again.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle

import numpy as np
from scipy.spatial import KDTree

from symlab.engine.refined.mutations.substitution import FUNCTIONS, substitutions
from symlab.expression.forms import (
    Factor,
    Sum,
    Term,
    alone,
    inputs,
    replaced,
    sums,
    with_constants,
    with_sum,
    without,
)
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape
from symlab.skeletons.merge.dictionary import Dictionary
from symlab.skeletons.merge.stepwise import TAILS, Rated, Stepwise, best_first
from symlab.skeletons.sets import EXACT
from symlab.skeletons.skeleton import outline
from symlab.skeletons.surrogate.surface import ResponseSurface

_ROWS, _PLACINGS = 256, 24
# Without noise, a unit of size must earn this much. Where there is noise, the price is Schwarz's.
_PRICE_WITHOUT_NOISE = 0.2
# The next form to change is the best at each of these prices of length in turn, so that all lengths get a turn.
_PRICES = (0.8, 0.4, 0.0, 2.0, 0.6, 0.2, 1.2, 0.0)
# Work is the total length of the forms changed. It ends at this much, or at so many best lengths without a gain.
_LONGEST, _MOST_WORK, _PATIENCE = 16, 200, 6
# Rounds for every child and for the best so many; how many of those are kept, and grown by how many terms.
_FIRST_ROUNDS, _LAST_ROUNDS, _REFITTED, _KEPT, _GROWN, _TERMS = 10, 60, 12, 6, 2, 3
# A parent under this length lacks too much for a first fit to say which function is right, so all kept are grown.
_SKETCHY = 4
_FINALISTS = 8


@np.errstate(all="ignore")
def search_around(
    forms: Sequence[Sum], surface: ResponseSurface, seed: int, stop: Callable[[], bool]
) -> list[Sum]:
    """Return the best forms that changing these leads to, fitted to the rows. The first form is the best so far."""
    rows, floor = surface.rows, EXACT / 100 * surface.spread
    # The skeletons' pieces let a form imitate a function that it lacks, so this does without.
    products = Dictionary({column: [] for form in forms for column in inputs(form)})
    cost, price = _few_rows(surface, forms[0])
    quick = Stepwise(cost, products, floor, price)
    found = _LocalSearch(quick, np.random.default_rng(seed)).run(
        [*forms, quick.select((Term(1.0),), _TERMS).form], stop
    )
    cost = Cost.of(rows.X, rows.y, surface.sigma(rows), tails=math.inf if surface.is_noisy else TAILS)
    judge = Stepwise(
        cost, products, floor, math.log(len(rows.y)) / len(rows.y) / 2 if surface.is_noisy else price / 4
    )
    return [
        each.form
        for each in best_first(judge.select(judge.fit(form, _LAST_ROUNDS, 1e-5).form, 0) for form in found)
    ]


def _few_rows(surface: ResponseSurface, best: Sum) -> tuple[Cost, float]:
    """Return a quick cost, and the price of size under it.

    So few noisy rows would say little, so each then stands for all those that are nearest to it: its target is
    the best prediction so far plus their mean residual.
    """
    rows, sigma, X = surface.rows, surface.sigma(surface.rows), surface.X[:_ROWS]
    predicted, validated = (
        FormTape(best).values(in_blocks(each.T))[: len(each)] for each in (rows.X, surface.validation.X)
    )
    if not surface.is_noisy or (error := surface.error_of(validated)) < surface.error / 2:
        return Cost.of(X, rows.y[:_ROWS], sigma[:_ROWS], tails=TAILS), _PRICE_WITHOUT_NOISE
    predicted = np.where(np.isfinite(predicted) & (error < surface.error), predicted, surface.predict(rows.X))
    nearest = KDTree(surface.scaling.apply(X)).query(surface.scaling.apply(rows.X))[1]
    weights, shifts = (np.bincount(nearest, each / sigma**2, len(X)) for each in (1, rows.y - predicted))
    y, has = predicted[: len(X)] + shifts / weights, weights > 0
    return Cost.of(X[has], y[has], 1 / np.sqrt(weights[has]), tails=2 * TAILS), math.log(len(sigma)) / len(
        X
    ) / 2


class _LocalSearch:
    """Keeps the best fit of each outline."""

    def __init__(self, stepwise: Stepwise, rng: np.random.Generator) -> None:
        self._stepwise, self._rng = stepwise, rng
        self._pool: dict[Sum, Rated] = {}

    def run(self, forms: Iterable[Sum], stop: Callable[[], bool]) -> list[Sum]:
        self._keep(map(self._stepwise.fit, forms))
        changed: set[Sum] = set()
        least, work, last_gain = math.inf, 0.0, 0.0
        for price in cycle(_PRICES):
            waiting = (each for each in self._ranked(price) if outline(each.form) not in changed)
            if not (parent := next(filter(self._is_promising, waiting), None)) or stop():
                break
            if self._cost(best := self._ranked()[0]) < least - self._stepwise.price:
                least, last_gain = self._cost(best), work
            if self._stepwise.is_exact(best) or work > min(_MOST_WORK, last_gain + _PATIENCE * best.length):
                break
            changed.add(outline(parent.form))
            work += parent.length
            self._keep(self._children(parent))
        # So few rows may misjudge a short form, so the best at each price is a finalist too.
        short = [each for price in _PRICES for each in self._ranked(price)[:1]]
        return list(dict.fromkeys(each.form for each in (*self._ranked()[:_FINALISTS], *short)))

    def _cost(self, rated: Rated, price: float = 0.0) -> float:
        return rated.misfit + max(price, self._stepwise.price) * rated.length

    def _ranked(self, price: float = 0.0) -> list[Rated]:
        return sorted(self._pool.values(), key=lambda each: self._cost(each, price))

    def _keep(self, found: Iterable[Rated]) -> None:
        for rated in found:
            for each in self._stepwise.shrinkings(rated):
                # Its smaller versions are then known too.
                if (
                    known := self._pool.get(key := outline(each.form))
                ) and known.score < each.score + self._stepwise.price / 4:
                    break
                self._pool[key] = each

    def _is_promising(self, rated: Rated) -> bool:
        """Return whether it is short enough to change, and is not a shorter form with an idle part."""
        price = self._stepwise.price
        gains = ((each.misfit - rated.misfit, rated.length - each.length) for each in self._pool.values())
        is_echo = any(extra > 0.5 and -price / 5 < gain < price / 2 * extra for gain, extra in gains)
        return bool(inputs(rated.form)) and rated.length <= _LONGEST and not is_echo

    def _children(self, parent: Rated) -> list[Rated]:
        """Return the best forms that are one change away, and the best shorter ones, as they are and grown."""
        fit = self._stepwise.fit
        fits = best_first(fit(form, _FIRST_ROUNDS) for form in self._neighbours(parent.form))
        by_cut = ([each for each in fits if each.length < parent.length - cut] for cut in (0.5, 1.5, 2.5))
        shorter = best_first(each for found in by_cut for each in found[:1])
        fits = best_first(fit(each.form, _LAST_ROUNDS, 1e-4) for each in fits[:_REFITTED])[:_KEPT]
        growing = (parent, *shorter, *fits[: _KEPT if parent.length < _SKETCHY else _GROWN])
        return [*shorter, *fits, *(self._stepwise.select(each.form, _TERMS) for each in growing)]

    def _neighbours(self, form: Sum) -> Iterator[Sum]:
        table = self._stepwise.cost.table
        extras = [
            Factor(column, power) for column in self._stepwise.dictionary.variables for power in (1.0, -1.0)
        ]
        for path, inside in sums(form):
            for index, (weight, old) in enumerate(inside):
                fewer = [without(old, place) for place in range(len(old))]
                for new in filter(None, (*fewer, *((*old, extra) for extra in extras if old))):
                    ratio = np.median(
                        FormTape(alone(*old)).values(table) / FormTape(alone(*new)).values(table)
                    )
                    yield with_sum(form, path, replaced(inside, index, Term(weight * float(ratio), new)))
        curves = Curves(table[:-2].T, table[-2:-1], table[-1:])
        for place in substitutions(form):
            for function in FUNCTIONS:
                changed, starts = place.starts(function, table, _PLACINGS, self._rng)
                yield with_constants(
                    changed, iter(starts[curves.screen(FormTape(changed), starts).argmin()].tolist())
                )
