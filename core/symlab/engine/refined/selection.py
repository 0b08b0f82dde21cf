"""From the islands' members to equations in the user's units: the front, and the pick from it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Front, FrontPoint
from symlab.engine.refined.calibration import Guide
from symlab.engine.refined.context import Ground
from symlab.engine.refined.linearisation import fold_errors
from symlab.engine.refined.population import FAILURES, Breeding, Member
from symlab.engine.refined.sample import Rows
from symlab.engine.refined.scales import Units
from symlab.engine.refined.tape import Tape
from symlab.expression.forms import Sum
from symlab.model import Equation

# Constants are tidied below this mean squared error, as a share of the target's variance.
CLEAN = 1e-8
# A search that tries thousands of terms finds one that explains about this much per node, by chance,
# in units of the variance of one row.
_CHANCE_PER_NODE = 2.5
# An equation strays this much further from its guide, in mean square, on unseen groups than on made-up rows.
_DRIFT = 3
# Noise counts as even if it grows more slowly than this power of the target.
_LEAST_GROWTH = 0.3


class Candidate(NamedTuple):
    """An equation with its mean squared error, and each fold's share of that under inner validation."""

    equation: Equation
    error: float
    folds: Floats


class Judge:
    """Refits members on all the rows, or on all the guide's, and picks among them."""

    def __init__(self, ground: Ground, guide: Guide | None, breeding: Breeding, parsimony: float) -> None:
        self._ground, self._breeding = ground, breeding
        self.rows = guide.rows if guide else ground.rows
        self._samples = ground.samples(self.rows)
        # An equation that follows a guide has the guide's errors on top of its own.
        self._training, self._unseen = (
            (guide.training_error, guide.unseen_error / _DRIFT) if guide else (0.0, 0.0)
        )
        self._chance = _CHANCE_PER_NODE / len(ground.rows.y)
        self._price = parsimony + self._chance
        self._glanced: WeakKeyDictionary[Member, Candidate | None] = WeakKeyDictionary()

    def score(self, validation: float, nodes: int, centred: bool) -> float:
        """Return what the pick minimises. Raw inputs win a tie, since a scaling is more to read."""
        error = max(validation + self._unseen, self._breeding.exact)
        return math.log(error) + nodes * self._price + centred * (2 * self._chance + 1e-3)

    def rmse(self, error: float) -> float:
        """Return a mean squared error of the search as an RMSE in the target's units."""
        return self._ground.raw.target * math.sqrt(error + self._training)

    def glance(self, member: Member, units: Units) -> Candidate | None:
        """Return a member as the search scored it, or None if it cannot be written within the limits."""
        if member not in self._glanced:
            self._glanced[member] = self._candidate(
                member.form, units, member.error, np.array([member.fitness])
            )
        return self._glanced[member]

    def validate(self, member: Member, units: Units) -> Candidate | None:
        """Return a member refitted on all the rows, and validated by leaving out each fold."""
        sample, tape = self._samples[units], Tape(member.form).hold_ones()
        error = tape.fit(sample.table, 6)
        with suppress(*FAILURES):
            folds = fold_errors(tape.linearise(sample.table), sample.bounds)
            risk = member.risk if folds.sum() > self._breeding.exact else 1.0
            return self._candidate(tape.form, units, error, folds * risk)
        return None

    def choose(self, offered: Iterable[Candidate | None], final: bool) -> tuple[Equation, Front]:
        """Return the pick, and a front that has it. A `final` pick has a value on every training row."""
        candidates = [candidate for candidate in offered if candidate]
        chosen = self._pick(candidates)
        while final and not self._ground.has_every_value(chosen.equation):
            candidates = [other for other in candidates if other is not chosen]
            chosen = self._pick(candidates)
        nodes, error = chosen.equation.nodes, chosen.error
        # Whatever is both shorter and closer on training rows has lost on validation.
        standing = [c for c in candidates if c is chosen or c.equation.nodes > nodes or c.error > error]
        front: list[Candidate] = []
        for candidate in sorted(standing, key=lambda other: (other.equation.nodes, other.error)):
            if (
                not front
                or max(candidate.error, self._breeding.exact) < front[-1].error
                or candidate is chosen
            ):
                front.append(candidate)
        return chosen.equation, tuple(FrontPoint(point.equation, self.rmse(point.error)) for point in front)

    def _pick(self, candidates: list[Candidate]) -> Candidate:
        best = min(candidates, key=self._score)
        if not (self.rows.grouped or self._ground.is_wide):
            surcharge = self._chance * (1 / _telling_share(best.equation, self.rows) - 1)
            return min(candidates, key=lambda other: self._score(other) + surcharge * other.equation.nodes)
        equals = [other for other in candidates if _as_good(other, best)] if self.rows.grouped else [best]
        return min(equals, key=lambda other: (other.equation.nodes, self._score(other)))

    def _candidate(self, form: Sum, units: Units, error: float, folds: Floats) -> Candidate | None:
        if math.isfinite(error + folds.sum()):
            with suppress(*FAILURES):
                equation = self._ground.equation(form, units, error + self._training < CLEAN)
                if equation and equation.nodes <= self._breeding.max_size:
                    return Candidate(equation, error, folds)
        return None

    def _score(self, candidate: Candidate) -> float:
        equation = candidate.equation
        return self.score(candidate.folds.sum(), equation.nodes, equation.scaling is not None)


def _telling_share(equation: Equation, rows: Rows) -> float:
    """Return the share of rows that in effect decide the squared error, if the noise grows with the target.

    Where each value is off by 1%, the few largest decide it, and a long equation can chase their noise.
    """
    predicted = equation.predict(rows.X)
    logs = np.log(np.abs([predicted, rows.y - predicted]))
    usable = np.isfinite(logs).all(axis=0)
    sizes, errors = logs[:, usable]
    if len(sizes) < 3 or np.ptp(sizes) < 1 or (growth := np.polyfit(sizes, errors, 1)[0]) < _LEAST_GROWTH:
        return 1.0
    variances = rows.weights[usable] * np.exp(2 * min(growth, 1.0) * (sizes - sizes.max()))
    return float(variances.mean() ** 2 / np.mean(variances**2))


def _as_good(other: Candidate, best: Candidate) -> bool:
    """Whether `other` is within one standard error of `best`, group by group, and within a fifth of it."""
    excess = other.folds - best.folds
    return bool(excess.sum() <= min(np.std(excess) * math.sqrt(len(excess)), 0.2 * best.folds.sum()))
