"""Layouts: which parts a law has, found while every part's curve is still a free polynomial.

A layout is F·G + H, where each of the three is a constant plus some parts. No function has to be right yet, so
a layout is tested on its structure alone, and the right one fits far better than any other.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.parts.catalogue import Filling, solve_each
from symlab.engine.refined.parts.gaps import Gap, weighted
from symlab.engine.refined.parts.table import PartTable
from symlab.engine.refined.patterns import Neighbours
from symlab.expression.forms import Sum, alone, bracket, replaced, without

# The degrees of the curves: those that a search may begin with, and those that are tried once the parts are known.
_FIRST_DEGREES, _DEGREES = (6, 6, 6, 11), (3, 9, 14, 22)
_MOST_PARTS, _ROUNDS, _PATIENCE = 5, 12, 2
# An error that no wrong layout reaches.
_CLOSE = 1e-10

# The parts of F, G and H.
Sums = tuple[tuple[int, ...], ...]


class PartLayout(NamedTuple):
    """`values` are those of F, G and H on the rows."""

    score: float
    error: float
    degree: int
    sums: Sums
    values: tuple[Floats, ...]

    @property
    def places(self) -> list[tuple[int, int]]:
        """For each part, the number of its sum and its place there."""
        return [(k, i) for k, parts in enumerate(self.sums) for i in range(len(parts))]


class LayoutSearch:
    """Searches by taking a few parts out and growing again. Parts go only into the first `open_sums` of F, G and H."""

    def __init__(self, table: PartTable, y: Floats, weights: Floats, open_sums: int, rng: Generator) -> None:
        self._table, self._y, self._weights, self._open, self._rng = table, y, weights, open_sums, rng
        # Rare parts mostly lead a product astray, so most searches for one do without them.
        self._work, self._rare = 0.0, 0.3 * (open_sums == 1 or rng.random() < 0.25)
        ones, first = np.ones(len(y)), (int(rng.integers(table.common)),) * (open_sums > 1)
        degree = min(int(rng.choice(_FIRST_DEGREES)), len(y) // 10)
        self.best = self._fit(PartLayout(0, 0, degree, (), (ones, ones, 0 * ones)), (first, (), ()))

    def steps(self) -> Iterator[float]:
        """Improve `best`, and yield the work of each step, in candidates. The last step chooses the degree."""
        best, idle = self._improved(self._grown(self.best, range(1, 2)) if self._open > 1 else self.best), 0
        while idle < _PATIENCE and best.places:
            yield self._work
            self._work, sums, places = 0.0, best.sums, best.places
            taken = sorted(places[i] for i in self._rng.permutation(len(places))[: self._rng.integers(1, 4)])
            for k, i in reversed(taken):
                sums = replaced(sums, k, without(sums[k], i))
            tried = self._improved(self._fit(best, sums), [(k, best.sums[k][i]) for k, i in taken])
            idle = 0 if tried.score < best.score - 0.05 else idle + 1
            best = min(best, tried, key=_score)
        for degree in _DEGREES:
            if 3 * len(best.places) * degree < len(self._y):
                best = min(best, self._fit(best._replace(degree=degree), best.sums, 3 * _ROUNDS), key=_score)
        self.best = self._improved(best) if best.degree > self.best.degree else best
        yield self._work

    @property
    def is_convincing(self) -> bool:
        """Whether a few parts leave next to nothing, or nothing but noise."""
        residuals, neighbours = self._residuals(self.best.values), self._table.rows.tool(Neighbours)
        if not 0 < len(self.best.places) <= 3 + (self._open > 1):
            return False
        predicted = self._y - residuals / self._weights
        return self.best.error < _CLOSE or not neighbours.share(residuals / residuals.std(), predicted)

    def written(self, solve: Callable[[int, Gap], Filling]) -> Sum:
        """Return the best layout as a form, in which each part is what `solve` makes of it."""
        layout, sums = self.best, []
        for k, (parts, reach) in enumerate(zip(layout.sums, self._reaches(layout.values), strict=True)):
            matches = [solve(part, self._gap(k, i)) for i, part in enumerate(parts)]
            products = dict.fromkeys([(), *(product for match in matches for product in match.products)])
            sums.append(weighted(tuple(products), self._table.rows, layout.values[k] * reach, reach))
        return (*alone(bracket(sums[0]), bracket(sums[1])), *sums[2])

    def _gap(self, k: int, i: int) -> Gap:
        """Return what part i of sum k has to explain, while the curves of all the others stay free."""
        _, _, degree, sums, values = self.best
        columns = [self._columns(parts, degree) for parts in replaced(sums, k, without(sums[k], i))]
        if k < 2:
            # The other factor must keep its size, or it could stand in for the whole of this one.
            other = values[1 - k] / np.linalg.norm(values[1 - k])
            columns[1 - k] = (columns[1 - k] - np.outer(columns[1 - k] @ other, other)) * bool(sums[1 - k])
        reach = self._reaches(values)[k]
        return Gap(self._residuals(values) + values[k] * reach, self._slopes(columns, values), reach)

    def _reaches(self, values: tuple[Floats, ...]) -> tuple[Floats, ...]:
        """Return how far the residuals move with each of F, G and H."""
        return values[1] * self._weights, values[0] * self._weights, self._weights

    def _improved(self, layout: PartLayout, barred: list[tuple[int, int]] | None = None) -> PartLayout:
        """Add parts while the score falls, and then drop parts while it does. The first may not be one of `barred`."""
        while len(layout.places) < min(_MOST_PARTS, len(self._y) // (3 * layout.degree)):
            grown, barred = self._grown(layout, range(self._open), barred), None
            if not grown.score < layout.score:
                break
            layout = grown
        while layout.places:
            fewer = (replaced(layout.sums, k, without(layout.sums[k], i)) for k, i in layout.places)
            smaller = min((self._fit(layout, sums, 2) for sums in fewer), key=_score)
            if not (smaller := self._fit(smaller, smaller.sums)).score < layout.score:
                break
            layout = smaller
        return layout

    def _grown(
        self, layout: PartLayout, into: range, barred: list[tuple[int, int]] | None = None
    ) -> PartLayout:
        """Return the better of the layouts with one of the two most promising parts more."""
        table, values = self._table, layout.values
        count = len(table.parts) if self._rng.random() < self._rare else table.common
        slopes = self._slopes([self._columns(parts, layout.degree) for parts in layout.sums], values)
        promises: dict[tuple[int, int], float] = {}
        for k in into:
            gap = Gap(self._residuals(values), slopes, self._reaches(values)[k])
            gains = table.promises(gap, min(layout.degree, 9), count, self._rng).tolist()
            promises |= {(k, part): gain for part, gain in enumerate(gains) if part not in layout.sums[k]}
            self._work += count / 30
        chosen = sorted(promises.keys() - set(barred or ()), key=lambda key: (-promises[key], key))[
            : min(self._open, 2)
        ]
        grown = (self._fit(layout, replaced(layout.sums, k, (*layout.sums[k], part))) for k, part in chosen)
        return min(grown, key=_score, default=layout)

    def _fit(self, start: PartLayout, sums: Sums, rounds: int = _ROUNDS) -> PartLayout:
        """Fit each sum in turn, and then all at once by Levenberg-Marquardt."""
        columns, values = [self._columns(parts, start.degree) for parts in sums], start.values
        for k, own in enumerate(columns):
            reach = self._reaches(values)[k]
            design, target = own * reach, self._residuals(values) + values[k] * reach
            values = replaced(values, k, solve_each(design @ design.T, design @ target, 1e-11) @ own)
        residuals, damping, ends = self._residuals(values), 1e-5, np.cumsum(list(map(len, columns)))
        for _ in range(rounds):
            self._work += 0.2 + ends[-1] / 200
            slopes, error = self._slopes(columns, values), float(residuals @ residuals)
            gram, pull = slopes @ slopes.T, slopes @ residuals
            while damping < 10:
                steps = np.split(solve_each(gram, pull, damping), ends[:-1])
                trial = tuple(old + step @ own for old, step, own in zip(values, steps, columns, strict=True))
                if (left := self._residuals(trial)) @ left < error:
                    values, residuals, damping = trial, left, max(damping / 20, 1e-12)
                    break
                damping *= 30
            if not residuals @ residuals < 0.97 * error:
                break
        error = float(np.nan_to_num(residuals @ residuals, nan=math.inf))
        return PartLayout(self._rating(error, sums, start.degree), error, start.degree, sums, values)

    def _rating(self, error: float, sums: Sums, degree: int) -> float:
        """A part costs what its coefficients could gain by chance, and a share of all that has been gained."""
        parts, logged = [part for own in sums for part in own], math.log(error + self._table.rows.exact / 100)
        size = len(parts) + 0.1 * self._table.rarities[parts].sum()
        return logged + size * (3 * (degree + 1) / len(self._y) + 0.03 * max(-logged, 0.0))

    def _columns(self, parts: tuple[int, ...], degree: int) -> Floats:
        return np.vstack([np.ones(len(self._y)), *(self._table.columns(part, degree) for part in parts)])

    def _slopes(self, columns: list[Floats], values: tuple[Floats, ...]) -> Floats:
        return np.vstack([own * reach for own, reach in zip(columns, self._reaches(values), strict=True)])

    def _residuals(self, values: tuple[Floats, ...]) -> Floats:
        return (self._y - values[0] * values[1] - values[2]) * self._weights


def _score(layout: PartLayout) -> float:
    return layout.score
