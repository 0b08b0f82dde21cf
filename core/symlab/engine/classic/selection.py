"""Tournaments, drawn before the programs are scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.engine.classic.breeding import CROSSOVER, Plan
from symlab.engine.classic.hyperparameters import PROBABILITIES


class Tournaments:
    """The tournaments that choose one generation's parents.

    The best of k contenders, drawn with replacement from n, has rank r or worse with probability
    (1 - r/n)^k. So one random number settles a tournament of any size, and the ranks that win are known
    before anyone's fitness is: only the best `contenders` programs need an exact one.
    """

    def __init__(self, values: Mapping[str, Any], random: np.random.Generator) -> None:
        size = values["population_size"]
        way, luck, self._tie_breaks = random.random(size), random.random((2, size)), random.random((2, size))
        self._ways = np.searchsorted(np.cumsum([values[name] for name in PROBABILITIES]), way, side="right")
        ranks = -size * np.expm1(np.log1p(-luck) / values["tournament_size"])
        self._ranks = np.minimum(ranks.astype(np.int64), size - 1)
        self._ranks[1, self._ways != CROSSOVER] = 0
        self.contenders = int(self._ranks.max()) + 1

    def plan(self, fitness: Floats) -> Plan:
        """Return the next generation's plan. Programs of equal fitness are equally likely to win."""
        order = np.argsort(fitness, kind="stable")
        ranked = fitness[order]
        first, last = (np.searchsorted(ranked, ranked[: self.contenders], side) for side in ("left", "right"))
        places = first[self._ranks] + (self._tie_breaks * (last - first)[self._ranks]).astype(np.int64)
        return Plan(self._ways, *order[places])
