"""Proposers that solve a law in parts: all the parts at once, or one part again while the others stay."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.parts.catalogue import Filling, usual_length
from symlab.engine.refined.parts.gaps import Gap, removals
from symlab.engine.refined.parts.layouts import LayoutSearch, PartLayout
from symlab.engine.refined.parts.table import PartTable
from symlab.engine.refined.proposer import StepwiseProposer
from symlab.engine.refined.proposers.breeding import law_like_parent
from symlab.engine.refined.rows import Rows, some_rows
from symlab.engine.refined.tuning import EFFORT
from symlab.expression.algebra import simplify
from symlab.expression.forms import Sum, alone, bracket, call, inputs

# Under this error, a table is taken to have no noise.
_FEWEST_ROWS, _NOISELESS = 40, 1e-5
# What it costs, in candidates, to match a curve with one function and with two.
_SINGLE_WORK, _PAIR_WORK = 7, 30
# The candidates of a curve's own search. In nats, the longest curve that is taken, and the shortest further function.
_CANDIDATES_A_CURVE, _LONGEST_CURVE, _SHORTEST_ADDITION = 120, 60.0, 15.0


def part_table(rows: Rows) -> PartTable:
    """Return the parts on as many of the rows as a search for a law needs. This is a tool of `Rows`."""
    some = rows.take(some_rows(rows.X, EFFORT.law_rows, np.random.default_rng(0)))
    return PartTable(replace(some, screened=rows.ranked))


def _suitability(search: SearchLoop) -> float:
    """A part has one or two inputs. The more inputs a law has, the likelier it is to tie more of them together."""
    return min(3 / len(search.rows.ranked), 1.0) ** 2


def _replace_parts(search: SearchLoop, best: Candidate) -> Iterator[None]:
    """Fill each gap of a form in turn with the part that suits it best, and begin again after any gain."""
    table, rng = best.rows.tool(part_table), search.rng
    waiting = removals(best.form)
    while waiting and not best.is_exact and best.rows in search.rows.origins:
        removal, parent = waiting.pop(rng.integers(len(waiting))), best
        in_pairs = len(inputs(removal.leaving)) > 2 and rng.random() < 0.3
        search.spend(_PAIR_WORK if in_pairs else _SINGLE_WORK)
        with suppress(*FAILURES):
            gap = removal.gap(table.rows)
            part = int(table.promises(gap, 4, len(table.parts), rng).argmax())
            for match in table.matches(part, gap, rng if in_pairs else None)[:3]:
                form = removal.filled(match.products, gap, table.rows)
                child = search.offer(form, parent, wanted=1.2 * parent.error)
                best = child if child and child.score < best.score else best
        if best.score < parent.score - EFFORT.least_gain:
            waiting = removals(best.form)
        else:
            best = parent
        yield
        # A form that is far behind the leader gets only a few tries to catch up.
        if best is parent and best.error > 3 * search.hall.leader.error and rng.random() < 0.2:
            return


class Replacement(StepwiseProposer):
    """Takes one term out, at any depth, and searches again on what the others leave."""

    name, share = "replacement", 1.5

    def is_ready(self, search: SearchLoop) -> bool:
        return not search.hall.leader.is_exact and search.rows.count >= _FEWEST_ROWS

    def claim(self, search: SearchLoop) -> float:
        return super().claim(search) * _suitability(search)

    def turns(self, search: SearchLoop) -> Iterator[None]:
        """The leader goes first, if it is new. Other parents are those that look like laws."""
        done = None
        while True:
            leader = search.hall.on(search.rows)[0]
            yield from _replace_parts(search, law_like_parent(search) if leader is done else leader)
            done = leader
            yield


class _Link(NamedTuple):
    """A layout is fitted to `apply(y)`, whose derivative is `slope(y)`. `undo` turns its form into one of y."""

    apply: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    undo: Callable[[Sum], Sum]


_PLAIN = _Link(lambda y: y, np.ones_like, lambda form: form)
_LOGARITHM = _Link(np.log, np.reciprocal, lambda form: alone(call("exp", form)))
_INVERSE = _Link(np.reciprocal, lambda y: y**-2, lambda form: alone(bracket(form, -1.0)))
_SQUARE = _Link(np.square, lambda y: 2 * y, lambda form: alone(bracket(form, 0.5)))
# A test is a link, and whether the layout is a sum (1), a product of two sums (2), or that and a further sum (3).
_ROUNDS = (
    ((_PLAIN, 1), (_LOGARITHM, 1), (_PLAIN, 2), (_PLAIN, 2), (_PLAIN, 2)),
    ((_INVERSE, 1), (_SQUARE, 1), (_PLAIN, 2), (_PLAIN, 2), (_PLAIN, 3)),
)


class Separation(StepwiseProposer):
    """Tests whether the target is a sum of parts, or a product of two sums, and then solves each part alone."""

    name, share, delay = "separation", 5.0, 30.0

    def is_ready(self, search: SearchLoop) -> bool:
        return super().is_ready(search) and search.rows.count >= _FEWEST_ROWS

    def claim(self, search: SearchLoop) -> float:
        return self.share * search.prospects.hope**2 * _suitability(search) + 1e-9

    def turns(self, search: SearchLoop) -> Iterator[None]:
        for tests in cycle(_ROUNDS):
            with suppress(*FAILURES):
                yield from self._round(search, tests)
            yield

    def _round(self, search: SearchLoop, tests: tuple[tuple[_Link, int], ...]) -> Iterator[None]:
        """Make the tests until one leaves no doubt, and solve the best layout if it can rival the leader."""
        table, tested = search.rows.tool(part_table), []
        weights, y = _weights(table.rows, search.hall.leader), table.rows.y
        for link, open_sums in tests:
            if (link is _PLAIN or y.min() > 0) and open_sums <= len(table.rows.ranked):
                layouts = LayoutSearch(table, link.apply(y), weights / link.slope(y), open_sums, search.rng)
                for work in layouts.steps():
                    search.spend(work)
                    yield
                tested.append((layouts, link))
                if layouts.is_convincing and (open_sums == 1 or layouts.best.error < _NOISELESS):
                    break
        for layouts, link in sorted(tested, key=lambda each: each[0].best.score)[:1]:
            if layouts.is_convincing or layouts.best.error < 1.5 * search.hall.leader.error:
                form = link.undo(layouts.written(partial(_solve_curve, search, table, layouts.best, link)))
                if solved := search.offer(simplify(form, search.rows.grammar)):
                    yield from _replace_parts(search, solved)


def _solve_curve(
    search: SearchLoop, table: PartTable, layout: PartLayout, link: _Link, part: int, gap: Gap
) -> Filling:
    """Try one function, then two, then the same loop on this curve alone, while a longer form could be worth it."""

    def in_pairs() -> list[Filling]:
        search.spend(_PAIR_WORK)
        return table.matches(part, gap, search.rng)

    def by_search() -> list[Filling]:
        x, y, sigma = table.curve(part, gap, layout.degree)
        # A curve of the logarithm is a factor of the target, and is likelier to be simple as that.
        is_factor = link is _LOGARITHM and not table.parts[part].multiplier
        inner = search.smaller(x, np.exp(y), sigma * np.exp(y)) if is_factor else search.smaller(x, y, sigma)
        inner.run(_CANDIDATES_A_CURVE * (3 if layout.error < _NOISELESS else 1))
        curves = [alone(call("log", form)) if is_factor else form for form in inner.forms()]
        return [table.match_of(part, gap, curve) for curve in curves if usual_length(curve) < _LONGEST_CURVE]

    search.spend(_SINGLE_WORK)
    best = table.matches(part, gap)[0]
    for harder in (in_pairs, by_search, *[in_pairs] * 4 * (layout.error < _NOISELESS)):
        if table.score(best) < table.score(Filling(layout.error, best.length + _SHORTEST_ADDITION, ())):
            break
        best = min([best, *harder()], key=table.score)
    return best


def _weights(rows: Rows, leader: Candidate) -> Floats:
    """Return the rows' weights for a layout.

    Without noise, small values say as much as large ones. Under long tails, rows that the leader misses by far
    count less.
    """
    if leader.error < _NOISELESS and rows.knee == math.inf and not rows.is_known:
        return 1 / np.hypot(rows.y, np.median(np.abs(rows.y))) / math.sqrt(rows.count)
    if rows.tails == math.inf or leader.rows.scales is not rows.scales:
        return rows.weights
    misses = rows.residuals(rows.values(leader.form)[: rows.count]) ** 2
    return rows.weights / np.sqrt(1 + misses / (20 * np.median(misses) + 1e-300))
