"""Proposers that change a parent: to find a law, to fit ever closer, or to spell the leader more briefly."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

import numpy as np

from symlab.engine.refined.budget import Budget
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.mutations.edits import Edits
from symlab.engine.refined.mutations.growth import Growth
from symlab.engine.refined.mutations.identities import Identities
from symlab.engine.refined.mutations.monomials import Monomials
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.proposer import Proposer
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import BREEDING, EFFORT, MUTATION_WEIGHTS
from symlab.expression.forms import Sum

_WEIGHTS = asdict(MUTATION_WEIGHTS)
_GROWING = [name for name in _WEIGHTS if hasattr(Growth, name)]


def _greedy_mutations(rows: Rows, choose: Chooser) -> dict[str, Callable[..., Sum]]:
    return _mutations(rows, choose, is_greedy=True)


def _mutations(rows: Rows, choose: Chooser, is_greedy: bool = False) -> dict[str, Callable[..., Sum]]:
    growth, edits = Growth(rows, choose, is_greedy), Edits(rows, choose)
    every = {name: getattr(growth if name in _GROWING else edits, name) for name in _WEIGHTS}
    return every | {"cross": edits.cross}


def law_like_parent(search: SearchLoop) -> Candidate:
    """Return one of the best few forms of raw inputs, at a random price of size."""
    members = [member for member in search.hall.members if not member.rows.scales.standard]
    price = BREEDING.usual_price * 3 ** search.rng.uniform(-0.85, 1.25)
    return Chooser(search.rng).favourite(search.hall.by_merit(members, price))


class _Breeder(Proposer):
    """Makes a child by one mutation. The mutations share its turns by what each has lately gained."""

    def __init__(self) -> None:
        self._budget = Budget[str](EFFORT.memory_of_mutations)

    def breed(self, search: SearchLoop, parent: Candidate, wanted: float = 0.0) -> Candidate | None:
        choose = Chooser(search.rng)
        mutations, form, child = (
            parent.rows.tool(_greedy_mutations if parent.parameters > 6 else _mutations, choose),
            parent.form,
            None,
        )
        name = self._budget.next(_WEIGHTS)
        with suppress(*FAILURES):
            if choose.chance(search.plan.p_crossover):
                form = mutations["cross"](form, choose.pick(search.hall.on(parent.rows) or [parent]).form)
            elif name in _GROWING and not parent.rows.scales.standard and choose.chance(BREEDING.freed_share):
                # With its powers free, a form cannot mistake a wrong power for a missing term.
                form = mutations[name](mutations["free_powers"](form))
            else:
                form = mutations[name](form)
            child = None if form is parent.form else search.offer(form, parent, wanted=wanted)
        self._budget.record(name, 1.0, max(parent.score - child.score, 0.0) if child else 0.0)
        return child


class Mutation(_Breeder):
    """Breeds from short forms that fit well for their size, as laws do."""

    name, share = "mutation", 2.0

    def claim(self, search: SearchLoop) -> float:
        return self.share * max(search.prospects.hope, 0.1)

    def propose(self, search: SearchLoop) -> None:
        self.breed(search, law_like_parent(search))


class Annealing(_Breeder):
    """Breeds from the best forms. One line of descent may step to a worse form, and so leave a local optimum."""

    name, share = "annealing", 0.5

    def __init__(self) -> None:
        super().__init__()
        self._current: Candidate | None = None

    def rows(self, search: SearchLoop) -> Rows:
        leader = search.hall.leader.rows
        return search.rows if leader.scales.standard else leader

    def members(self, search: SearchLoop) -> list[Candidate]:
        """Return the members that it breeds from, the best first."""
        return search.hall.on(self.rows(search))

    def open(self, search: SearchLoop) -> None:
        """Begin from the best sums of a few of the simplest monomials."""
        rows = self.rows(search)
        for terms in (3, 6, search.plan.max_nodes // 3) if not search.hall.leader.is_exact else ():
            monomials, some = rows.tool(Monomials), slice(None, rows.count, max(1, rows.count // 1024))
            atoms, weights = monomials.batch(0).values[:, some], rows.weights[some]
            found = sparse_fit(atoms * weights, rows.y[some] * weights, min(terms, rows.count // 20 + 3))
            search.offer(monomials.sum(*found), rows=rows)

    def is_ready(self, search: SearchLoop) -> bool:
        return super().is_ready(search) and bool(self.members(search))

    def claim(self, search: SearchLoop) -> float:
        """One who is behind the leader claims less, by the ratio of their errors."""
        behind = max(self.members(search)[0].score - search.hall.leader.score, 0.0) / search.rows.count
        return self.share * max(math.exp(-BREEDING.falling_behind * behind), EFFORT.least_hope)

    def propose(self, search: SearchLoop) -> None:
        members, choose, current = self.members(search), Chooser(search.rng), self._current
        if not choose.chance(BREEDING.annealed_share):
            longest = 3 + (1.5 * members[0].size + 12) * search.rng.random() ** 0.6
            self.breed(search, choose.favourite([m for m in members if m.size <= longest] or members))
            return
        best, rows = members[0], members[0].rows
        # The nats that the score rises by, for each share that the error rises by.
        nats = (rows.nll(best.error * math.exp(0.01)) - rows.nll(best.error)) / 0.01
        if not current or current.rows is not rows or current.score > best.score + BREEDING.most_rise * nats:
            current = best
        # It grows warmer the longer nothing is gained.
        rise = search.rng.exponential(BREEDING.temperature * min(0.3 + search.idle / EFFORT.memory / 2, 1))
        child = self.breed(search, current, current.error * (1 + rise))
        is_accepted = child and child.score < current.score + rise * nats and self.accepts(child)
        self._current = child if is_accepted else current

    def accepts(self, child: Candidate) -> bool:
        """Whether the line of descent may step to a child that fits well enough."""
        return True


class ShortTerms(Annealing):
    """Anneals sums of short terms in one or two variables each, which are the easiest to read."""

    name, share = "short terms", 0.3

    def members(self, search: SearchLoop) -> list[Candidate]:
        current = [self._current] if self._current and self._current.rows is search.rows else []
        plain = (member for member in search.hall.on(search.rows) if not member.tangle)
        return sorted([*current, *plain], key=lambda member: member.score)

    def open(self, search: SearchLoop) -> None:
        """Begin from the best sum of products of up to two inputs."""
        rows = search.rows
        if not search.hall.leader.is_exact:
            monomials = rows.tool(Monomials)
            short = np.flatnonzero(np.count_nonzero(monomials.exponents[:256], axis=1) <= 2)
            atoms = monomials.batch(0).values[short, : rows.count] * rows.weights
            terms = min(search.plan.max_nodes // 6, rows.count // 20 + 3)
            chosen, found = sparse_fit(atoms, rows.y * rows.weights, terms)
            self._current = search.offer(monomials.sum(short[chosen], found))

    def claim(self, search: SearchLoop) -> float:
        """It matters only where there is no law to find."""
        return super().claim(search) * (1 + EFFORT.least_hope - search.prospects.hope)

    def accepts(self, child: Candidate) -> bool:
        return not child.tangle


class StandardisedAnnealing(Annealing):
    """Anneals forms of standardised inputs, in which many inputs go further within the same nodes."""

    name = "standardised annealing"

    def rows(self, search: SearchLoop) -> Rows:
        return search.rows.standardised


class Shortening(Proposer):
    """Looks for a shorter way to write the leader, once that is exact or leaves only noise."""

    name, share = "shortening", 2.0
    # The tries for each node of an exact form, and of any other that is no longer than this.
    _TRIES_IF_EXACT, _TRIES, _LONGEST = 4, 3, 35

    def __init__(self) -> None:
        self._score, self._tries = math.inf, 0

    def open(self, search: SearchLoop) -> None:
        while search.hall.leader.is_exact and self.is_ready(search):
            with suppress(*FAILURES):
                self.propose(search)

    def is_ready(self, search: SearchLoop) -> bool:
        leader = search.hall.leader
        if leader.size <= 5 or not (
            leader.is_exact or (leader.size <= self._LONGEST and not search.has_pattern)
        ):
            return False
        is_new = abs(leader.score - self._score) > 0.5
        return is_new or self._tries < leader.size * (
            self._TRIES_IF_EXACT if leader.is_exact else self._TRIES
        )

    def claim(self, search: SearchLoop) -> float:
        return self.share * (10 if search.hall.leader.is_exact else 0.3)

    def propose(self, search: SearchLoop) -> None:
        leader, choose = search.hall.leader, Chooser(search.rng)
        identities = Identities(leader.rows.grammar, choose)
        if abs(leader.score - self._score) > 0.5:
            self._score, self._tries = leader.score, 0
            for conversion in identities.conversions(leader.form):
                search.offer(conversion(), leader)
        self._tries += 1
        mutations = leader.rows.tool(_mutations, choose)
        shortening = [*Edits(leader.rows, choose).shortening, *identities.moves, mutations["replace_series"]]
        move = choose.pick(shortening if choose.chance(0.75) else [mutations[name] for name in _WEIGHTS])
        parent = choose.favourite([m for m in search.hall.on(leader.rows) if m.is_exact] or [leader])
        if (form := move(parent.form)) is not parent.form:
            search.offer(form, parent)
