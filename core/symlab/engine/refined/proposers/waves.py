"""Fast waves of several inputs, such as sin((u + 1)*(v - 2)), which no gradual change of a form leads to."""

import math
from itertools import combinations_with_replacement

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.loop import Proposer, Search
from symlab.engine.refined.parts.gaps import Removal
from symlab.engine.refined.proposers.breeding import law_like_parent
from symlab.engine.refined.proposers.parts import part_table
from symlab.expression.forms import Factor, Product, Term, alone, call

_MOST_INPUTS, _FEWEST_ROWS, _WORK = 4, 40, 6
# The frequencies along each of three directions, in radians for each standard deviation.
_FREQUENCIES = 0.8 * np.arange(-12, 13)


class Waves(Proposer):
    """Takes a periodogram of what a form leaves, over all phases that are a sum of three monomials."""

    name, share, delay = "waves", 0.4, 10.0

    def is_ready(self, search: Search) -> bool:
        has_room = search.rows.count >= _FEWEST_ROWS and len(search.rows.ranked) > 1
        return has_room and super().is_ready(search)

    def propose(self, search: Search) -> None:
        parent = law_like_parent(search)
        table, monomials = parent.rows.tool(part_table), _three_monomials(search)
        removal = Removal.draw(parent.form, search.rng)
        gap = removal.gap(table.rows)
        basis, values = gap.basis(), np.array([table.values(alone(*each)) for each in monomials])
        search.spend(_WORK)
        if (
            slopes := _strongest_wave(values, (gap.target - basis @ gap.target @ basis) * gap.reach)
        ) is not None:
            phase = tuple(map(Term, slopes.tolist(), monomials))
            sine, cosine = (gap.target * gap.reach) @ np.column_stack(
                [np.sin(slopes @ values), np.cos(slopes @ values)]
            )
            wave = call("sin", (*phase, Term(math.atan2(cosine, sine))))
            search.offer(removal.filled(((wave,), ()), gap, table.rows), parent)


def _three_monomials(search: Search) -> list[Product]:
    """Return two inputs and their product, or else any three monomials of first or second degree."""
    columns, rng = search.rows.ranked[:_MOST_INPUTS].tolist(), search.rng
    if rng.random() < 0.4:
        a, b = rng.permutation(columns)[:2].tolist()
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
