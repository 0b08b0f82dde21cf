"""The scout: a small island that looks for an exact law, and starts afresh whenever it is stuck."""

import math
import os
from functools import partial

from numpy.random import Generator

from symlab.engine.refined.island import Breeding, Island
from symlab.engine.refined.openings import Openings
from symlab.engine.refined.sample import Sample

_PATIENCE = int(os.environ.get("PAT", 300))
_SHORT = float(os.environ.get("SHORT", 1.5))


class Scout:
    def __init__(self, sample: Sample, breeding: Breeding, rng: Generator) -> None:
        self.island = Island(sample, breeding, rng)
        self._openings = Openings(sample, self.island.monomials, rng)
        self._exact, self._rng = breeding.exact, rng
        self._record, self._idle = math.inf, 0
        self.island.attempt(self._openings.monomial)
        for count in (40, 400, 4000):
            self.island.attempt(partial(self._openings.plain, count))

    def search(self, children: int) -> None:
        island = self.island
        if self._idle > _PATIENCE and island.best.fitness > self._exact:
            island.clear()
            self._record, self._idle = math.inf, 0
            island.attempt(self._openings.monomial if self._rng.random() < 0.5 else self._openings.draw)
        for _ in range(children):
            if self._rng.random() < 0.04:
                island.attempt(self._openings.draw)
            else:
                island.breed(_SHORT)
        # Progress is an error that falls faster than more nodes alone would make it.
        merit = min(math.log(member.fitness + 1e-300) + 0.25 * member.nodes for member in island.front())
        self._idle = 0 if merit < self._record - 0.3 else self._idle + children
        self._record = min(self._record, merit)
