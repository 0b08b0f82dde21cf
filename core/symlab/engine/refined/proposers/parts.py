"""Proposers that solve a law in parts: all the parts at once, or one part again while the others stay."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.loop import Proposer, Search
from symlab.engine.refined.parts.catalogue import Match
from symlab.engine.refined.parts.gaps import Gap, Removal, weighted
from symlab.engine.refined.parts.layouts import Layout, LayoutSearch
from symlab.engine.refined.parts.table import PartTable
from symlab.engine.refined.proposers.breeding import law_like_parent
from symlab.engine.refined.proposers.smaller import _Stepwise
from symlab.engine.refined.rows import Rows, some_rows
from symlab.engine.refined.tuning import EFFORT
from symlab.expression.algebra import simplify
from symlab.expression.forms import Product, Sum, alone, bracket, call

_FEWEST_ROWS, _NOISELESS = 40, 1e-5
# What it costs, in candidates, to match a curve with one function and with two.
_SINGLE_WORK, _PAIR_WORK = 6, 30


def part_table(rows: Rows) -> PartTable:
    some = rows.take(some_rows(rows.X, EFFORT.law_rows, np.random.default_rng(0)))
    return PartTable(replace(some, screened=rows.ranked))


def replace_part(search: Search, parent: Candidate) -> Candidate:
    """Take terms out of a form, and fill the gap with the part that suits it best. Return the best form."""
    table, rng = parent.rows.tool(part_table), search.rng
    removal = Removal.draw(parent.form, rng)
    gap = removal.gap(table.rows)
    part = int(table.promises(gap, 4, len(table.parts), rng).argmax())
    in_pairs = len(removal.leaving) > 1 and rng.random() < 0.7
    search.spend(_PAIR_WORK if in_pairs else _SINGLE_WORK)
    best = parent
    for match in table.matches(part, gap, rng if in_pairs else None)[:3]:
        with suppress(*FAILURES):
            child = search.offer(
                removal.filled(match.products, gap, table.rows), parent, wanted=1.2 * parent.error
            )
            best = child if child and child.score < best.score else best
    return best


class Replacement(Proposer):
    """Takes one term out, at any depth, and searches again on what the others leave."""

    name, share = "replacement", 1.5

    def is_ready(self, search: Search) -> bool:
        return super().is_ready(search) and search.rows.count >= _FEWEST_ROWS

    def propose(self, search: Search) -> None:
        leader = search.hall.leader
        takes_leader = not leader.rows.scales.standard and search.rng.random() < 0.5
        replace_part(search, leader if takes_leader else law_like_parent(search))


class _Link(NamedTuple):
    """The layout is that of `apply(y)`, whose derivative is `slope(y)`. `undo` makes its form one of y."""

    apply: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    undo: Callable[[Sum], Sum]


_PLAIN = _Link(lambda y: y, np.ones_like, lambda form: form)
_LOGARITHM = _Link(np.log, np.reciprocal, lambda form: alone(call("exp", form)))
_INVERSE = _Link(np.reciprocal, lambda y: y**-2, lambda form: alone(bracket(form, -1.0)))
_SQUARE = _Link(np.square, lambda y: 2 * y, lambda form: alone(bracket(form, 0.5)))
# Each round tests for a sum (1) and for a product of two sums (2), and then makes one of the further tests.
_USUAL_TESTS = ((_PLAIN, 1), *[(_PLAIN, 2)] * 3)
_FURTHER_TESTS = ((_INVERSE, 1), (_SQUARE, 1), (_PLAIN, 3), (_LOGARITHM, 1))


class _Tested(NamedTuple):
    layout: Layout
    link: _Link
    search: LayoutSearch


class Separation(_Stepwise):
    """Tests whether the target is a sum of parts, or a product of two sums, and then solves each part alone."""

    name, share, delay = "separation", 5.0, 30.0
    # A solved layout's parts are replaced until after so many tries without a gain. A part's own search has so many candidates.
    _PATIENCE, _CANDIDATES_A_PART, _LONGEST_CURVE = 8, 120, 60.0

    def is_ready(self, search: Search) -> bool:
        return super().is_ready(search) and search.rows.count >= _FEWEST_ROWS

    def claim(self, search: Search) -> float:
        return self.share * search.prospects.hope**2 + 1e-9

    def turns(self, search: Search) -> Iterator[None]:
        for further in cycle(_FURTHER_TESTS):
            table, tested = search.rows.tool(part_table), []
            with suppress(*FAILURES):
                weights, y = _weights(table.rows, search.hall.leader), table.rows.y
                for link, open_sums in (*_USUAL_TESTS, further):
                    if (link is _PLAIN or y.min() > 0) and open_sums <= len(table.rows.ranked):
                        layouts = LayoutSearch(
                            table, link.apply(y), weights / link.slope(y), open_sums, search.rng
                        )
                        for layout in layouts.steps():  # noqa: B007
                            search.spend(layouts.work)
                            layouts.work = 0.0
                            yield
                        tested.append(_Tested(layout, link, layouts))
                        if layouts.is_convincing(layout):
                            break
                layout, link, layouts = min(tested, key=lambda each: each.layout.score)
                if layout.error < 1.5 * search.hall.leader.error or layouts.is_convincing(layout):
                    yield from self._polish(search, link.undo(self._solved(search, table, layouts, layout)))
            yield

    def _solved(self, search: Search, table: PartTable, layouts: LayoutSearch, layout: Layout) -> Sum:
        """Return the layout as a form, with a function for each curve."""
        written = []
        for k, (parts, reach) in enumerate(zip(layout.sums, layouts.reaches(layout.values), strict=True)):
            products: dict[Product, None] = {(): None}
            for i, part in enumerate(parts):
                products |= dict.fromkeys(
                    self._curve(search, table, part, layouts.gap(layout, k, i), layout).products
                )
            written.append(weighted(tuple(products), table.rows, layout.values[k] * reach, reach))
        return (*alone(bracket(written[0]), bracket(written[1])), *written[2])

    def _curve(self, search: Search, table: PartTable, part: int, gap: Gap, layout: Layout) -> Match:
        """Try one function, then two, then a search of its own, until no longer form could be worth its length."""

        def in_pairs() -> list[Match]:
            search.spend(_PAIR_WORK)
            return table.matches(part, gap, search.rng)

        def by_search() -> list[Match]:
            inner = search.smaller(*table.curve(part, gap, layout.degree))
            inner.run(self._CANDIDATES_A_PART)
            found = (table.match_of(part, gap, form) for form in inner.forms())
            return [match for match in found if match.length < self._LONGEST_CURVE]

        search.spend(_SINGLE_WORK)
        is_close = layout.error < _NOISELESS or len(layout.places) <= 4
        best = table.matches(part, gap)[0]
        for harder in (in_pairs, *(in_pairs, by_search, in_pairs, in_pairs, in_pairs) * is_close):
            if table.score(best) < table.score(Match(layout.error, best.length + 15, ())):
                break
            best = min([best, *harder()], key=table.score)
        return best

    def _polish(self, search: Search, form: Sum) -> Iterator[None]:
        best, idle = search.offer(simplify(form, search.rows.grammar)), 0
        while best and not best.is_exact and idle < self._PATIENCE and best.rows is search.rows:
            yield
            before = best.score
            with suppress(*FAILURES):
                best = replace_part(search, best)
            idle = 0 if best.score < before - EFFORT.least_gain else idle + 1


def _weights(rows: Rows, leader: Candidate) -> Floats:
    """Return the rows' weights for a layout.

    Without noise, small values say as much as large ones. Under long tails, rows that the leader misses by far count less.
    """
    if leader.error < _NOISELESS and rows.knee == math.inf and not rows.is_known:
        return 1 / np.hypot(rows.y, np.median(np.abs(rows.y))) / math.sqrt(rows.count)
    if rows.tails == math.inf or leader.rows.scales is not rows.scales:
        return rows.weights
    misses = rows.residuals(rows.values(leader.form)[: rows.count]) ** 2
    return rows.weights / np.sqrt(1 + misses / (20 * np.median(misses) + 1e-300))
