"""Fast waves of several inputs, such as sin((u + 1)*(v - 2)), which no gradual change of a form leads to."""

import math
from itertools import combinations, combinations_with_replacement

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.parts.gaps import orthonormal, removals
from symlab.engine.refined.proposer import Proposer
from symlab.engine.refined.proposers.breeding import law_like_parent
from symlab.engine.refined.proposers.parts import part_table
from symlab.expression.forms import Factor, Product, Sum, Term, alone, bracket, call

_MOST_INPUTS, _FEWEST_ROWS, _WORK = 4, 40, 6
# The frequencies along each of three directions, in radians for each standard deviation.
_FREQUENCIES = 0.8 * np.arange(-12, 13)


class Waves(Proposer):
    """Takes a periodogram of what a form leaves, over all phases that are a sum of three monomials."""

    name, share, delay = "waves", 0.4, 10.0

    def __init__(self) -> None:
        self._turns = 0

    def is_ready(self, search: SearchLoop) -> bool:
        has_room = search.rows.count >= _FEWEST_ROWS and len(search.rows.ranked) > 1
        return has_room and super().is_ready(search)

    def propose(self, search: SearchLoop) -> None:
        parent = law_like_parent(search)
        table, monomials = parent.rows.tool(part_table), _three_monomials(search, self._turns)
        self._turns += 1
        gaps = removals(parent.form)
        removal = gaps[search.rng.integers(len(gaps)) * (search.rng.random() < 0.5)]
        gap = removal.gap(table.rows)
        basis, values = orthonormal(gap.slopes), np.array([table.values(alone(*each)) for each in monomials])
        search.spend(_WORK)
        slopes = _strongest_wave(values, (gap.target - basis @ gap.target @ basis) * gap.reach)
        if slopes is None:
            return
        (a, b, c), (first, second, third) = slopes.tolist(), monomials
        offset = math.pi / 2 - float(np.angle((gap.target * gap.reach) @ np.exp(1j * (slopes @ values))))
        phases: list[Sum] = [(Term(a, first), Term(b, second), Term(c, third), Term(offset))]
        if third == first + second and c:
            factors = bracket((Term(1.0, first), Term(b / c))), bracket((Term(1.0, second), Term(a / c)))
            phases.append((Term(c, factors), Term(offset - a * b / c)))
        for phase in phases:
            search.offer(removal.filled(((call("sin", phase),), ()), gap, table.rows), parent)


def _three_monomials(search: SearchLoop, turn: int) -> list[Product]:
    """Return by turns the next two inputs with their product, and any three monomials of first or second degree."""
    columns, rng = search.rows.ranked[:_MOST_INPUTS].tolist(), search.rng
    if turn % 2 == 0:
        pairs = list(combinations(columns, 2))
        a, b = pairs[turn // 2 % len(pairs)]
        return [(Factor(a),), (Factor(b),), (Factor(a), Factor(b))]
    every = [(Factor(a),) for a in columns] + [
        (Factor(a), Factor(b)) for a, b in combinations_with_replacement(columns, 2)
    ]
    chances = np.array([1 / len(each) ** 2 for each in every])
    return [every[i] for i in rng.choice(len(every), 3, replace=False, p=chances / chances.sum())]


def _strongest_wave(values: Floats, pulls: Floats) -> Floats | None:
    """Return the weights of three variables in the phase that the pulls follow best, unless chance could do as well."""
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(values)))
    first, second, third = (np.exp(1j * np.outer(_FREQUENCIES, each)) for each in whitening @ values)
    # A wave and its mirror image are the same, so half of the first direction is enough.
    half = len(_FREQUENCIES) // 2
    powers = np.abs(((first[half:] * pulls)[:, None] * second).reshape(-1, len(pulls)) @ third.T) ** 2
    if not powers.max() > (math.log(powers.size) + 4) * (pulls @ pulls):
        return None
    places = np.unravel_index(powers.argmax(), (half + 1, len(_FREQUENCIES), len(_FREQUENCIES)))
    return _FREQUENCIES[np.add(places, (half, 0, 0))] @ whitening
