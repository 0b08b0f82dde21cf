"""An island: the best forms of each size on one sample, and their breeding."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.linearisation import fold_errors, shorten
from symlab.engine.refined.mutations.atoms import Monomials
from symlab.engine.refined.mutations.edits import Edits
from symlab.engine.refined.mutations.growth import Growth
from symlab.engine.refined.mutations.identities import Identities
from symlab.engine.refined.mutations.sites import Dice
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tape import Tape
from symlab.expression.algebra import simplify
from symlab.expression.conversion import to_program
from symlab.expression.forms import Sum, Term
from symlab.expression.program import Program

# What a wild candidate can raise on its way to being discarded.
FAILURES = (ArithmeticError, np.linalg.LinAlgError)

_KEPT_OF_EACH_SIZE = 3
# A law may need this many more nodes until its constants have been tidied to 1.
_SPARE_NODES = 10
# The walker's share of the children, the usual rise in fitness that it accepts, and the most in all.
_WALKING, _TEMPERATURE, _LEASH = 0.6, 0.015, 1.15
_CELLS_OF_MONOMIALS = 1_500_000
_STEEPEST_POWER = 30


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted form. `fitness` is its mean squared error, on left-out groups if any, times its `risk`."""

    form: Sum
    size: int
    error: float
    fitness: float
    risk: float


@dataclass(frozen=True)
class Breeding:
    """How an island breeds. Errors below `exact` count as equal, so that the shortest exact form wins.

    A form's size is its nodes, plus `surcharge` for each fitted constant and each function.
    """

    max_size: int
    p_crossover: float
    exact: float
    surcharge: int = 0

    @property
    def seeks_laws(self) -> bool:
        return self.surcharge > 0


class Island:
    def __init__(self, sample: Sample, breeding: Breeding, rng: Generator) -> None:
        self.sample, self._breeding, self._rng = sample, breeding, rng
        self._grammar, self._centred = sample.units.grammar, sample.units.centred
        count = min(_CELLS_OF_MONOMIALS // sample.table.shape[1], 4096)
        self.monomials = Monomials(sample.table, sample.ranked, self._grammar, self._centred, count)
        self._growth, self._edits = Growth(sample, self.monomials, Dice(rng)), Edits(sample, Dice(rng))
        self._moves = (*self._growth.moves, *self._edits.moves)
        self._shortening = (*self._edits.shortening, *Identities(self._grammar, Dice(rng)).moves)
        # A form with a constant for every row would fit anything.
        self._most_constants = max(1, len(sample.rows.y) - 1)
        # An exact law is worth following down a long valley; on many rows, more children pay better.
        self._rounds = 30 if sample.table.shape[1] <= 1024 else 7
        self.clear()

    def clear(self) -> None:
        """Forget every member but the constant."""
        self.members: list[Member] = []
        # The fitness under which a form becomes the walker.
        self._stride = 0.0
        self._bars = np.full(self._breeding.max_size + _SPARE_NODES + 1, math.inf)
        tape = Tape((Term(1.0),))
        error = tape.fit(self.sample.table, 3)
        self._offer(tape, Program.constant(1), 1, error)
        self._walker = self.best

    @property
    def best(self) -> Member:
        return self.members[0]

    @property
    def is_exact(self) -> bool:
        return self.best.fitness <= self._breeding.exact

    def front(self) -> list[Member]:
        """Return the members that no other beats on both size and fitness, the best first."""
        front: list[Member] = []
        for member in self.members:
            if not front or member.size < front[-1].size:
                front.append(member)
        return front

    def bar(self, size: int) -> float:
        """Return the best fitness within this size."""
        return float(self._bars[max(0, min(size, len(self._bars) - 1))])

    def breed(self) -> None:
        """Make one child, of the walker or of a member that is good for its size."""
        if self._breeding.seeks_laws or self._rng.random() > _WALKING:
            parent = self.select()
        else:
            # The walker may step to a slightly worse form, and so leave a local optimum that the best cannot.
            if self._walker.fitness > self.best.fitness * _LEASH:
                self._walker = self.best
            parent = self._walker
            self._stride = parent.fitness * (1 + self._rng.exponential(_TEMPERATURE))
        self.attempt(partial(self._vary, parent.form), parent)
        self._stride = 0.0

    def condense(self) -> None:
        """Try one way to write an exact member more briefly."""
        parent = self._favour([member for member in self.members if member.fitness <= self._breeding.exact])
        moves = self._shortening if self._rng.random() < 0.75 else self._moves
        self.attempt(partial(moves[self._rng.integers(len(moves))], parent.form), parent)

    def plant(self, form: Sum) -> None:
        """Develop a form whose constants may be rough, from several guesses at them."""
        self.attempt(lambda: form)
        for _ in range(8):
            self.attempt(partial(self._edits.shake, form))

    def plant_sum(self, terms: int) -> None:
        """Develop the best sum of this many of the simplest monomials."""
        table = self.sample.table
        rows = slice(None, None, max(1, table.shape[1] // 1024))
        atoms, target = self.monomials.shelf(0).values * table[-1], table[-2] * table[-1]
        self.attempt(lambda: self.monomials.sum(*sparse_fit(atoms[:, rows], target[rows], terms)))

    def attempt(self, make: Callable[[], Sum], parent: Member | None = None) -> None:
        """Develop the form that `make` returns, unless that is the parent or its arithmetic breaks down."""
        with suppress(*FAILURES):
            form = make()
            if parent is None or form is not parent.form:
                self.develop(form, parent.error + self._breeding.exact if parent else math.inf)

    def develop(self, form: Sum, bar: float = math.inf) -> None:
        """Fit a form and offer it for membership; then do the same with ever shorter versions of it.

        Fitting gives up early on a form that will not get under `bar`.
        """
        table, breeding = self.sample.table, self._breeding
        sharing = self._centred and self._rng.random() < 0.6
        tolerance = 10 ** self._rng.uniform(-2.5, -0.3)
        for stage in range(12):
            tape = Tape(form).hold_ones() if self._centred else Tape(form)
            error = tape.fit(table, self._rounds, 2 * bar if stage else bar)
            if error == math.inf or not (form := simplify(tape.form, self._grammar)):
                return
            program, tape = to_program(form, self._grammar.functions), Tape(form).hold_ones()
            size = (program.nodes if program else len(tape.steps)) + breeding.surcharge * tape.choices
            powers, excess = tape.fitted_powers, size - breeding.max_size
            # A power next to 0 is a logarithm in disguise, and a huge one an exponential.
            if program and all(abs(powers) > 0.02) and tape.steepest_power <= _STEEPEST_POWER:
                self._offer(tape, program, size, error)
            goal = self.bar(size - 4 - (4 + breeding.surcharge) * len(powers))
            if error > max(goal, self._stride * (excess > 0), breeding.exact):
                return
            force = max(8 * len(powers), excess // 2 if excess > 12 else excess)
            if not shorten(tape, table, tolerance * error + breeding.exact / 4, force, sharing, self._rng):
                return
            form = simplify(tape.form, self._grammar)

    def _offer(self, tape: Tape, program: Program, size: int, error: float) -> None:
        """Let a form join if it is among the best of its size, and let the walker step to it."""
        exact, excess = self._breeding.exact, size - self._breeding.max_size
        if excess > _SPARE_NODES * (error <= exact) or np.count_nonzero(tape.free) > self._most_constants:
            return
        rivals = [member for member in self.members if member.size == size]
        worst = rivals[-1].fitness if len(rivals) == _KEPT_OF_EACH_SIZE else math.inf
        # Forms with the same error are the same function, and one of a size is enough until it is exact.
        is_new = error <= exact or all(abs(rival.error / error - 1) > 1e-4 for rival in rivals)
        may_join = is_new and error <= min(worst, max(self.bar(size * 2 // 3), exact))
        if not (may_join or error < self._stride):
            return
        member = self._member(tape, program, size, error)
        if member.fitness < self._stride:
            self._walker = member
        if may_join and member.fitness <= worst and member.fitness < math.inf:
            if worst < math.inf:
                self.members.remove(rivals[-1])
            self.members.insert(0, member)
            self.members.sort(key=lambda member: (member.fitness, member.size))
            self._bars[size:] = np.minimum(self._bars[size:], member.fitness)

    def _member(self, tape: Tape, program: Program, size: int, error: float) -> Member:
        fitness, risk = error, self.sample.probes.risk(program)
        if self.sample.rows.grouped:
            fitness = float(fold_errors(tape.linearise(self.sample.table), self.sample.bounds).sum())
        is_exact = error <= self._breeding.exact and risk < math.inf
        return Member(tape.form, size, error, self._breeding.exact if is_exact else fitness * risk, risk)

    def select(self) -> Member:
        """Return one of the best few members, at a random price on size or within a random size."""
        if self._breeding.seeks_laws:
            price = 0.25 * 8 ** self._rng.random()
            return self._favour(sorted(self.members, key=lambda m: math.log(m.fitness) + price * m.size))
        most = 3 + self._breeding.max_size * 1.1 * self._rng.random() ** 0.6
        return self._favour([member for member in self.members if member.size <= most])

    def _favour(self, ranked: list[Member]) -> Member:
        return ranked[(int(self._rng.geometric(0.25)) - 1) % len(ranked)]

    def _vary(self, form: Sum) -> Sum:
        draw = self._rng.random()
        if draw < self._breeding.p_crossover:
            return self._edits.cross(form, self.members[self._rng.integers(len(self.members))].form)
        if draw > 0.85 and not self._centred:
            # With its powers free, a form cannot mistake a wrong power for a missing term.
            return self._growth.moves[self._rng.integers(len(self._growth.moves))](self._edits.relax(form))
        return self._moves[self._rng.integers(len(self._moves))](form)
