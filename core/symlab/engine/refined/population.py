"""A population: the best forms of each size on one sample, and their breeding."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.linearisation import shorten, validation_errors
from symlab.engine.refined.mutations.edits import Edits
from symlab.engine.refined.mutations.growth import Growth
from symlab.engine.refined.mutations.identities import Identities
from symlab.engine.refined.mutations.monomials import Monomials
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.mutations.switches import place_switches
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.selection.description import description_length
from symlab.engine.refined.selection.risk import Probes
from symlab.engine.refined.tuning import MUTATION_WEIGHTS, POPULATION
from symlab.expression.algebra import simplify
from symlab.expression.conversion import to_postfix
from symlab.expression.forms import Sum, Term
from symlab.fitting.tape import EXPONENT, FormTape

# What a wild candidate can raise on its way to being discarded.
FAILURES = (ArithmeticError, np.linalg.LinAlgError)

_MOST_SHORTENINGS = 12
_GUESSES_AT_A_START = 8
# Under long tails, the squared error of an exact form may be this many times its misfit.
_ROUNDING_UNDER_TAILS = 1e6
# No node takes fewer nats than this to describe.
_LEAST_NATS_A_NODE = 0.7

Mutation = Callable[[Sum], Sum]


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted form. `length` is that of its description, hazards included.

    `validation` is its error on left-out groups, if there are any. `fitness` is that, raised by as much as the
    length exceeds the least for its size; so a form beats another of its size if it describes the rows more briefly.
    """

    form: Sum
    size: int
    parameters: int
    error: float
    validation: float
    length: float
    fitness: float


@dataclass(frozen=True)
class Breeding:
    """A form's size is its nodes, plus `surcharge` for each fitted constant and each function."""

    max_size: int
    p_crossover: float
    surcharge: int = 0


class Population:
    """`measured` holds the raw inputs of the real rows, near which a form must behave. `admits` may bar a form."""

    def __init__(
        self,
        sample: Sample,
        measured: np.ndarray,
        breeding: Breeding,
        rng: Generator,
        admits: Callable[[Sum], bool] | None = None,
    ) -> None:
        self._admits = admits
        self.sample, self._breeding, self._rng, self._choose = sample, breeding, rng, Chooser(rng)
        self._grammar, self._standard = sample.scales.grammar, sample.scales.standard
        self.probes, self._edits = Probes(sample, measured), Edits(sample, self._choose)
        many = sample.count > POPULATION.many_rows
        self._rounds = POPULATION.rounds_on_many_rows if many else POPULATION.rounds
        self._found()

    @cached_property
    def monomials(self) -> Monomials:
        count = min(POPULATION.monomial_cells // self.sample.inputs.shape[1], POPULATION.most_monomials)
        return Monomials(self.sample, count)

    @cached_property
    def growth(self) -> Growth:
        return Growth(self.sample, self.monomials, self._choose)

    @cached_property
    def _growing(self) -> list[Mutation]:
        return _by_weight(self.growth)

    @cached_property
    def _mutations(self) -> list[Mutation]:
        return self._growing + _by_weight(self._edits)

    def _found(self) -> None:
        """Begin with the constant as the only member."""
        self.members: list[Member] = []
        # The fitness under which a form becomes the annealed one.
        self._acceptable = 0.0
        self._bars = [math.inf] * (self._breeding.max_size + POPULATION.spare_nodes + 1)
        tape = FormTape((Term(float(np.median(self.sample.y)) or 1.0),))
        self._offer(tape, 1, tape.descend(self.sample.cost, self._rounds).misfit)
        self._annealed = self.constant = self.best

    @property
    def best(self) -> Member:
        return self.members[0]

    @property
    def is_exact(self) -> bool:
        return self.best.fitness <= self.sample.exact

    @property
    def misses_no_row(self) -> bool:
        residuals = FormTape(self.best.form).residuals(self.sample.cost)
        return bool(residuals @ residuals <= _ROUNDING_UNDER_TAILS * self.sample.exact)

    def front(self) -> list[Member]:
        """Return the members that no other beats on both size and fitness, the best first."""
        front: list[Member] = []
        for member in self.members:
            if not front or member.size < front[-1].size:
                front.append(member)
        return front

    def briefest(self, within: float) -> list[Member]:
        """Return the members that describe the rows within so many nats of the briefest."""
        lengths = {member: self.sample.surprise(member.error) + member.length for member in self.members}
        least = min(lengths.values())
        return sorted((m for m in lengths if lengths[m] <= least + within), key=lengths.__getitem__)

    def bar(self, size: int) -> float:
        """Return the best fitness within this size."""
        return self._bars[max(0, min(size, len(self._bars) - 1))]

    def breed(self, most_size: float) -> None:
        """Make one child: of a member that is good for some size up to `most_size`, or of the annealed one.

        That one may step to a slightly worse form, and so leave a local optimum that the best cannot.
        """
        if not self._choose.chance(POPULATION.annealed_share):
            most = 3 + most_size * self._rng.random() ** 0.6
            self.breed_from(
                self._choose.favourite([member for member in self.members if member.size <= most])
            )
            return
        leader = next(member for member in self.members if member.size <= most_size)
        if self._annealed.fitness > leader.fitness * POPULATION.most_rise or self._annealed.size > most_size:
            self._annealed = leader
        self._acceptable = self._annealed.fitness * (1 + self._rng.exponential(POPULATION.temperature))
        self.breed_from(self._annealed)
        self._acceptable = 0.0

    def breed_from(self, parent: Member) -> None:
        self.attempt(partial(self._vary, parent.form), parent)

    def condense(self, ranked: list[Member]) -> None:
        """Try one way to write one of the first of these members more briefly."""
        parent = self._choose.favourite(ranked)
        identities = Identities(self._grammar, self._choose).moves
        shortening = (*self._edits.shortening, *identities, self.growth.replace_series)
        moves = shortening if self._choose.chance(0.75) else self._mutations
        self.attempt(partial(self._choose.pick(moves), parent.form), parent)

    def convert(self, member: Member) -> None:
        """Try every way to write one of a member's functions in terms of another."""
        for conversion in Identities(self._grammar, self._choose).conversions(member.form):
            self.attempt(conversion, member)

    def plant(self, form: Sum) -> None:
        """Develop a form whose constants may be rough, from several guesses at them."""
        self.attempt(lambda: form)
        for _ in range(_GUESSES_AT_A_START):
            self.attempt(partial(self._edits.perturb, form))

    def plant_sum(self, terms: int) -> None:
        """Develop the best sum of this many of the simplest monomials."""
        sample = self.sample
        rows = slice(None, sample.count, max(1, sample.count // POPULATION.many_rows))
        atoms, weights = self.monomials.batch(0).values[:, rows], sample.weights[rows]
        self.attempt(
            lambda: self.monomials.sum(*sparse_fit(atoms * weights, sample.y[rows] * weights, terms))
        )

    def attempt(self, make: Callable[[], Sum], parent: Member | None = None) -> tuple[Sum, float] | None:
        """Develop the form that `make` returns, unless that is the parent or its arithmetic breaks down."""
        try:
            form = make()
            if parent is None or form is not parent.form:
                return self.develop(form, parent.error + self.sample.exact if parent else math.inf)
        except FAILURES:
            pass
        return None

    def develop(self, form: Sum, bar: float = math.inf, as_written: bool = False) -> tuple[Sum, float] | None:
        """Fit a form and offer it for membership; then do the same with ever shorter versions of it.

        Fitting gives up early on a form that will not get under `bar`. If it is meant `as_written`, the 1 in
        `cosh(u) - 1` stays so. Returns the first fit and its error.
        """
        sample, breeding, first = self.sample, self._breeding, None
        sharing = self._standard and self._choose.chance(0.6)
        # What shortening may add to the error: from about what chance does, up to a half.
        tolerance = (1.5 / sample.count) ** self._rng.random() * max(0.5, 8 / sample.count)
        for stage in range(_MOST_SHORTENINGS):
            tape = FormTape(form).hold_ones() if self._standard or as_written else FormTape(form)
            error = tape.descend(sample.cost, self._rounds, bar=2 * bar if stage else bar).misfit
            if error < math.inf and place_switches(tape, sample.cost):
                error = tape.descend(sample.cost, self._rounds).misfit
            # A child that is far worse than its parent, and than the best of half its steps, has no future.
            if not error < max(2 * bar, self.bar(len(tape.steps) // 2)):
                break
            if not (form := simplify(tape.form, self._grammar)):
                break
            first = first or (form, error)
            postfix, tape = to_postfix(form, self._grammar.functions), FormTape(form).hold_ones()
            size = len(postfix) if postfix else len(tape.steps)
            if breeding.surcharge:
                size += breeding.surcharge * int(tape.free.sum() + (tape.steps[:, 0] >= 0).sum())
            powers = np.abs(tape.constants[tape.roles == EXPONENT])
            fitted, excess = [power for power in powers.tolist() if power % 0.5], size - breeding.max_size
            if (
                postfix
                and min(fitted, default=1) > POPULATION.flattest_power
                and powers.max() <= POPULATION.steepest_power
            ):
                self._offer(tape, size, error)
            goal = self.bar(size - 4 - (4 + breeding.surcharge) * len(fitted))
            if error > max(goal, self._acceptable * (excess > 0), sample.exact):
                break
            force = max(8 * len(fitted), excess // 2 if excess > 12 else excess)
            if not shorten(
                tape, sample.cost, tolerance * error + sample.exact / 4, force, sharing, self._rng
            ):
                break
            form = simplify(tape.form, self._grammar)
        return first

    def _offer(self, tape: FormTape, size: int, error: float) -> None:
        """Let a form join if it is among the best of its size, and let the annealing step to it."""
        exact, excess = self.sample.exact, size - self._breeding.max_size
        may_join = error <= max(self.bar(size * 2 // 3), exact)
        if excess > POPULATION.spare_nodes * (error <= exact) or not (may_join or error < self._acceptable):
            return
        rivals = [member for member in self.members if member.size == size]
        worst = rivals[-1].fitness if len(rivals) == POPULATION.kept_of_each_size else math.inf
        # Forms with the same error are the same function, and one of a size is enough until it is exact.
        may_join &= error <= worst and (
            error <= exact or all(abs(rival.error / error - 1) > 1e-4 for rival in rivals)
        )
        # A form with a constant for every row would fit anything.
        if not (may_join or error < self._acceptable) or (size > 1 and tape.free.sum() >= self.sample.count):
            return
        member = self._member(tape, size, error)
        if self._admits and member.fitness <= max(worst, self._acceptable) and not self._admits(member.form):
            return
        if member.fitness < self._acceptable:
            self._annealed = member
        if may_join and member.fitness <= worst and (member.fitness < math.inf or size == 1):
            if worst < math.inf:
                self.members.remove(rivals[-1])
            self.members.insert(0, member)
            self.members.sort(key=lambda member: (member.fitness, member.size))
            self._bars[size:] = [min(bar, member.fitness) for bar in self._bars[size:]]

    def _member(self, tape: FormTape, size: int, error: float) -> Member:
        sample, validation, length = self.sample, error, math.inf
        with suppress(*FAILURES):
            length = self.probes.burdened(description_length(tape, sample, error), tape, error)
            if sample.rows.grouped:
                validation = validation_errors(tape, sample.cost, sample.bounds, error).sum()
                validation *= self.probes.suspicion(tape)
        excess = max(0.0, length - _LEAST_NATS_A_NODE * size)
        fitness = (
            validation * math.exp(min(2 * excess / sample.count, 50.0)) if length < math.inf else math.inf
        )
        if error <= sample.exact and length < math.inf:
            validation, fitness = error, sample.exact
        return Member(tape.form, size, int(tape.free.sum()), error, float(validation), length, float(fitness))

    def _vary(self, form: Sum) -> Sum:
        draw = self._rng.random()
        if draw < self._breeding.p_crossover:
            return self._edits.cross(form, self._choose.pick(self.members).form)
        if draw > 1 - POPULATION.freed_share and not self._standard:
            # With its powers free, a form cannot mistake a wrong power for a missing term.
            return self._choose.pick(self._growing)(self._edits.free_powers(form))
        return self._choose.pick(self._mutations)(form)


def _by_weight(mutator: Growth | Edits) -> list[Mutation]:
    """Return its mutations, each repeated in proportion to how often it is tried."""
    names = [field.name for field in fields(MUTATION_WEIGHTS) if hasattr(mutator, field.name)]
    return [
        getattr(mutator, name) for name in names for _ in range(round(4 * getattr(MUTATION_WEIGHTS, name)))
    ]
