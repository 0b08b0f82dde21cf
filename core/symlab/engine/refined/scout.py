"""The scout: a small island that looks for an exact law, and starts afresh whenever it is stuck."""

import math
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from symlab.engine.refined.island import Breeding, Island
from symlab.engine.refined.openings import Openings
from symlab.engine.refined.sample import Sample

# Children without progress before a fresh start.
_PATIENCE = 200
# Laws have many inputs but few constants and functions; approximations are the other way round.
_MAX_SIZE, _SURCHARGE = 60, 2
# Progress is a logarithm of the error that falls by more than this for each unit of size.
_PRICE = 0.5


class Scout:
    def __init__(self, sample: Sample, breeding: Breeding, rng: Generator) -> None:
        self.island = Island(sample, replace(breeding, max_size=_MAX_SIZE, surcharge=_SURCHARGE), rng)
        self._openings, self._rng = Openings(sample, self.island.monomials, rng), rng
        self._record, self._idle = math.inf, 0
        self._handed_over = False
        self._has_angles = len(sample.ranked) <= 8 and {"sin", "cos"} <= sample.units.grammar.functions
        self._untried = self._openings.first()

    def open(self) -> None:
        """Try the openings that every search begins with, unless that has been done."""
        for opening in self._untried:
            self.island.attempt(opening)
            if self.island.is_exact:
                break
        self._untried = iter(())

    def search(self, children: int) -> None:
        island = self.island
        # If the fit goes on after an exact form was handed over, there may be a better one.
        if self._idle > _PATIENCE or self._handed_over:
            island.clear()
            self._record, self._idle = math.inf, 0
            island.attempt(self._openings.monomial if self._rng.random() < 0.3 else self._openings.draw)
        for _ in range(children):
            if island.is_exact:
                break
            draw = self._rng.random()
            if draw < 0.04:
                island.attempt(self._openings.draw)
            elif draw < 0.075:
                for form in self._openings.around(island.select().form):
                    island.attempt(partial(tuple, form))
            elif draw < 0.13 and self._has_angles:
                island.attempt(self._openings.angled)
            else:
                island.breed()
        self._handed_over = island.is_exact
        merit = min(math.log(member.fitness) + _PRICE * member.size for member in island.front())
        self._idle = 0 if merit < self._record - _PRICE else self._idle + children
        self._record = min(self._record, merit)
