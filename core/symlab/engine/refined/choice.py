"""From the islands' members to equations in the user's units: the front, and the pick from it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Front, FrontPoint
from symlab.model import Equation

# A search that tries thousands of terms finds one that explains about this much per node, by chance,
# in units of the variance of one row.
_CHANCE_PER_NODE = 2.5


class Candidate(NamedTuple):
    """An equation with its mean squared errors, in the search's units.

    `folds` is each fold's share of the error under inner validation.
    """

    equation: Equation
    error: float
    folds: Floats
    risk: float


class Judge(NamedTuple):
    """How to choose. `unit` is the search's unit of the target, and `rows` the number of measurements."""

    unit: float
    rows: int
    parsimony: float
    grouped: bool

    def score(self, validation: float, nodes: int, centred: bool) -> float:
        """Return what the pick minimises. Raw inputs win a tie, since a scaling is more to read."""
        chance = _CHANCE_PER_NODE / self.rows
        return (
            math.log(validation + 1e-300) + nodes * (self.parsimony + chance) + centred * (2 * chance + 1e-3)
        )

    def choose(self, candidates: Sequence[Candidate]) -> tuple[Equation, Front]:
        """Return the pick, and a front that has it."""
        chosen = min(candidates, key=self._score)
        if self.grouped:
            equals = [other for other in candidates if _as_good(other, chosen)]
            chosen = min(equals, key=lambda other: (other.equation.nodes, self._score(other)))
        nodes, error = chosen.equation.nodes, chosen.error
        # Whatever is both shorter and closer on training rows has lost on validation.
        standing = [c for c in candidates if c is chosen or c.equation.nodes > nodes or c.error > error]
        front: list[Candidate] = []
        for candidate in sorted(standing, key=lambda other: (other.equation.nodes, other.error)):
            if not front or candidate.error < front[-1].error:
                front.append(candidate)
        return chosen.equation, tuple(FrontPoint(c.equation, self.unit * math.sqrt(c.error)) for c in front)

    def _score(self, candidate: Candidate) -> float:
        equation = candidate.equation
        return self.score(
            candidate.folds.sum() * candidate.risk, equation.nodes, equation.scaling is not None
        )


def _as_good(other: Candidate, best: Candidate) -> bool:
    """Whether `other` is within one standard error of `best`, group by group, and within a fifth of it."""
    excess = other.folds * other.risk - best.folds * best.risk
    return bool(excess.sum() <= min(np.std(excess) * math.sqrt(len(excess)), 0.2 * best.folds.sum()))
