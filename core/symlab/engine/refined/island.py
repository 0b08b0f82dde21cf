"""An island: the best forms of each size on one sample, and their breeding."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from symlab.engine.refined.algebra import simplify
from symlab.engine.refined.atoms import Monomials
from symlab.engine.refined.forms import Sum, Term
from symlab.engine.refined.linear import fold_errors, shorten
from symlab.engine.refined.moves import GROWING, MOVES, SHORTENING, Mover
from symlab.engine.refined.programs import to_program
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tape import EXPONENT, Tape

# What a wild candidate can raise on its way to being discarded.
FAILURES = (ArithmeticError, np.linalg.LinAlgError)

_KEPT_OF_EACH_SIZE = 3
_CELLS_OF_MONOMIALS = 1_500_000


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted form. `fitness` is its mean squared error, on left-out groups if any, times its `risk`."""

    form: Sum
    nodes: int
    error: float
    fitness: float
    risk: float


@dataclass(frozen=True)
class Breeding:
    """How islands breed. Errors below `exact` count as equal, so that the shortest exact form wins."""

    max_nodes: int
    p_crossover: float
    exact: float


class Island:
    def __init__(self, sample: Sample, breeding: Breeding, rng: Generator) -> None:
        self.sample, self._breeding, self._rng = sample, breeding, rng
        self._grammar, self._centred = sample.units.grammar, sample.units.centred
        count = min(_CELLS_OF_MONOMIALS // sample.table.shape[1], 4096)
        self.monomials = Monomials(sample.table, sample.ranked, self._grammar, self._centred, count)
        self._mover = Mover(sample, self.monomials, rng)
        # A form with a constant for every row would fit anything.
        self._most_constants = max(1, len(sample.rows.y) - 1)
        self.clear()

    def clear(self) -> None:
        """Forget every member but the constant."""
        self.members: list[Member] = []
        self._bars = np.full(self._breeding.max_nodes + 1, math.inf)
        self.develop((Term(1.0),))

    @property
    def best(self) -> Member:
        return self.members[0]

    def front(self) -> list[Member]:
        """Return the members that no other beats on both nodes and fitness, the best first."""
        front: list[Member] = []
        for member in self.members:
            if not front or member.nodes < front[-1].nodes:
                front.append(member)
        return front

    def bar(self, nodes: int) -> float:
        """Return the best fitness within this many nodes."""
        return float(self._bars[min(nodes, len(self._bars) - 1)])

    def breed(self, short: float) -> None:
        """Make one child. The higher `short` is, from 1 up, the more often its parent is a short one."""
        if self.best.fitness <= self._breeding.exact and self._rng.random() < 0.8:
            parent, move = self._select(self.best.nodes + 6), MOVES[self._rng.integers(len(MOVES))]
            move = SHORTENING[self._rng.integers(len(SHORTENING))] if self._rng.random() < 0.6 else move
            self.attempt(partial(move, self._mover, parent.form), parent.error)
            return
        parent = self._select(3 + self._breeding.max_nodes * 1.1 * self._rng.random() ** short)
        self.attempt(partial(self._vary, parent.form), parent.error)

    def plant(self, form: Sum) -> None:
        """Develop a form whose constants may be rough, from several guesses at them."""
        self.attempt(lambda: form)
        for _ in range(8):
            self.attempt(partial(self._mover.shake, form))

    def attempt(self, make: Callable[[], Sum], parent_error: float = math.inf) -> None:
        """Develop the form that `make` returns, unless its arithmetic breaks down."""
        try:
            self.develop(make(), parent_error)
        except FAILURES:
            return

    def develop(self, form: Sum, parent_error: float = math.inf) -> None:
        """Fit a form and offer it for membership; then do the same with ever shorter versions of it."""
        table = self.sample.table
        tolerance = 10 ** self._rng.uniform(-2.5, -0.3)
        for stage in range(8):
            tape = Tape(form).hold_ones() if self._centred else Tape(form)
            error = tape.fit(table, 20, 2 * parent_error + self._breeding.exact if stage else parent_error)
            if error == math.inf or not (form := simplify(tape.form, self._grammar)):
                return
            program = to_program(form, self._grammar.functions)
            tape = Tape(form).hold_ones()
            nodes = program.nodes if program else 2 * len(tape.steps)
            if program and np.count_nonzero(tape.free) <= self._most_constants:
                self._offer(form, nodes, error, tape, partial(self.sample.probes.risk, program))
            loose = np.count_nonzero(tape.free & (tape.roles == EXPONENT))
            excess = nodes - self._breeding.max_nodes
            if error > max(self.bar(nodes - 4 - 4 * loose), self._breeding.exact):
                return
            force = max(-(-loose // 3), -(-excess // 8))
            allowance = tolerance * error + self._breeding.exact / 4
            if not shorten(tape, table, allowance, force, self._centred, self._rng):
                return
            form = simplify(tape.form, self._grammar)

    def _offer(self, form: Sum, nodes: int, error: float, tape: Tape, risk: Callable[[], float]) -> None:
        if nodes > self._breeding.max_nodes or error > max(self.bar(nodes * 2 // 3), self._breeding.exact):
            return
        rivals = [member for member in self.members if member.nodes == nodes]
        exact = error <= self._breeding.exact
        worst = rivals[-1].fitness if len(rivals) == _KEPT_OF_EACH_SIZE else math.inf
        # Forms with the same error are the same function; one of a size is enough.
        if error > worst or any(abs(member.error / (error + 1e-300) - 1) < 1e-4 for member in rivals):
            return
        fitness, factor = error, risk()
        if self.sample.rows.grouped and nodes > 1:
            fitness = float(fold_errors(tape.linearise(self.sample.table), self.sample.bounds).sum())
        fitness = self._breeding.exact if exact and factor < math.inf else fitness * factor
        if not (fitness <= worst and fitness < math.inf):
            return
        if worst < math.inf:
            self.members.remove(rivals[-1])
        self.members.insert(0, Member(form, nodes, error, fitness, factor))
        self.members.sort(key=lambda member: (member.fitness, member.nodes))
        self._bars[nodes:] = np.minimum(self._bars[nodes:], fitness)

    def _select(self, most_nodes: float) -> Member:
        """Return one of the best few members within a size."""
        eligible = [member for member in self.members if member.nodes <= most_nodes]
        return eligible[(int(self._rng.geometric(0.35)) - 1) % len(eligible)]

    def _vary(self, form: Sum) -> Sum:
        draw = self._rng.random()
        if draw < self._breeding.p_crossover:
            return self._mover.cross(form, self.members[self._rng.integers(len(self.members))].form)
        if draw > 0.8 and not self._centred:
            # With its powers free, a form cannot mistake a wrong power for a missing term.
            return GROWING[self._rng.integers(len(GROWING))](self._mover, self._mover.relax(form))
        return MOVES[self._rng.integers(len(MOVES))](self._mover, form)
