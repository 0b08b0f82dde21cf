"""The scout: a small island that looks for an exact law, and starts afresh whenever it is stuck."""

import math
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from symlab.engine.refined.initializers.rational import Relations
from symlab.engine.refined.initializers.regressions import Openings
from symlab.engine.refined.population import Breeding, Island, Member
from symlab.engine.refined.sample import Sample

# Children without progress before a fresh start.
_PATIENCE = 200
# Laws have many inputs but few constants and functions; approximations are the other way round.
_MAX_SIZE, _SURCHARGE = 60, 2
# Progress is a logarithm of the error that falls by more than this for each unit of size.
_PRICE = 0.5


class Scout:
    """`relating` is the share of children that are relations, which suit few variables."""

    def __init__(self, sample: Sample, breeding: Breeding, rng: Generator, relating: float = 0.0) -> None:
        self.island = Island(sample, replace(breeding, max_size=_MAX_SIZE, surcharge=_SURCHARGE), rng)
        self._openings, self._rng = Openings(sample, self.island.monomials, rng), rng
        self._record, self._idle = math.inf, 0
        self._handed_over = False
        self._has_angles = len(sample.ranked) <= 8 and {"sin", "cos"} <= sample.units.grammar.functions
        self._relations, self._relating = Relations(sample, rng) if relating else None, relating
        self._untried = self._openings.first()

    @property
    def is_spent(self) -> bool:
        """Whether it is stuck or has handed over an exact form. If the fit goes on, there may be a better one."""
        return self._idle > _PATIENCE or self._handed_over

    def leaders(self) -> list[Member]:
        """Return the members that are likeliest to be the law. Noise hides it at any but a low price on size."""
        front = self.island.front()
        return list(dict.fromkeys(min(front, key=partial(_merit, price=_PRICE / k)) for k in (1, 3, 9, 27)))

    def open(self) -> None:
        """Try the openings that every search begins with, unless that has been done."""
        for opening in self._untried:
            self.island.attempt(opening)
            if self.island.is_exact:
                break
        self._untried = iter(())

    def search(self, children: int) -> None:
        island = self.island
        if self.is_spent:
            island.clear()
            self._record, self._idle = math.inf, 0
            island.attempt(self._openings.monomial if self._rng.random() < 0.3 else self._openings.draw)
        for _ in range(children):
            if island.is_exact:
                break
            draw = self._rng.random()
            if self._relations and draw > 1 - self._relating:
                island.attempt(self._relations.draw)
            elif draw < 0.04:
                island.attempt(self._openings.draw)
            elif draw < 0.075:
                for form in self._openings.around(island.select().form):
                    island.attempt(partial(tuple, form))
            elif draw < 0.13 and self._has_angles:
                island.attempt(self._openings.angled)
            else:
                island.breed()
        if island.is_exact and self._relations:
            # The first exact relation is seldom the shortest.
            for _ in range(children):
                island.attempt(self._relations.redraw)
        self._handed_over = island.is_exact
        merit = min(map(_merit, island.front()))
        self._idle = 0 if merit < self._record - _PRICE else self._idle + children
        self._record = min(self._record, merit)


def _merit(member: Member, price: float = _PRICE) -> float:
    return math.log(member.fitness) + price * member.size
