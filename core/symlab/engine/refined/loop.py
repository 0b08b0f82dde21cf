"""The one loop: proposers take turns to offer forms, and the hall of fame keeps the best."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.budget import Budget
from symlab.engine.refined.candidate import FAILURES, Candidate, Scoring
from symlab.engine.refined.fitter import Fitter, Proposal, SumFitter
from symlab.engine.refined.hall_of_fame import HallOfFame
from symlab.engine.refined.proposer import Proposer
from symlab.engine.refined.prospects import Prospects, prospects
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import EFFORT
from symlab.expression.forms import Sum

Roster = Sequence[Callable[[], Proposer]]


@dataclass(frozen=True)
class SearchPlan:
    """What is plugged into a search. A smaller problem gets the proposers `for_parts`, unless it names its own.

    A constraint returns the nats that a candidate loses by it, which are infinite if it is refused.
    """

    proposers: Roster
    for_parts: Roster
    scorer: Scoring
    max_nodes: int
    p_crossover: float
    switched_off: frozenset[str] = frozenset()
    constraints: Sequence[Callable[[Candidate], float]] = ()
    fitter: Callable[[Generator], Fitter] = SumFitter


class Gain(NamedTuple):
    """An entry of the trace: a leader that is clearly better than the last, found after so many candidates."""

    spent: int
    proposer: str
    candidate: Candidate
    parent: Candidate | None


class SearchLoop:
    """A search on some rows. Work is counted in candidates, never in seconds, so a seed repeats.

    `refused` keeps the best of the candidates that a constraint has kept out of the `hall`.
    """

    def __init__(
        self, rows: Rows, plan: SearchPlan, rng: Generator, outer: "SearchLoop | None" = None
    ) -> None:
        self.plan, self.rng, self.fitter, self._outer = plan, rng, plan.fitter(rng), outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.spent, self.trace = 0.0, list[Gain]()
        self._proposers = [p for p in (make() for make in plan.proposers) if p.name not in plan.switched_off]
        self._budget, self._unopened = Budget[Proposer](EFFORT.memory), list(self._proposers)
        self._turn, self._gained, self._last_gain, self._record = "", 0.0, 0.0, math.inf
        self._prospects: tuple[Candidate, Prospects] | None = None
        self._begin_with(rows, self.fitter.first(rows))

    # The loop.

    def run(self, candidates: float) -> None:
        """Work on for about so many candidates. The first call begins with every proposer's first guesses."""
        end = self.spent + candidates
        while self._unopened:
            proposer = self._unopened.pop(0)
            self.postpone(proposer, proposer.delay)
            self._let_work(proposer, proposer.open)
        while self.spent < end and not (self.hall.leader.is_exact and self.is_finished):
            claims = {each: each.claim(self) for each in self._proposers if each.is_ready(self)}
            if not claims:
                self._last_gain = -math.inf
                break
            proposer, before = self._budget.next(claims), self.spent
            self._gained = 0.0
            while self.spent < before + EFFORT.turn and (self.spent == before or proposer.is_ready(self)):
                self._let_work(proposer, proposer.propose, EFFORT.least_work)
            self._budget.record(proposer, self.spent - before, self._gained)

    def _let_work(self, proposer: Proposer, work: Callable[["SearchLoop"], None], least: float = 0.0) -> None:
        """Let a proposer take one step, which counts as at least so many candidates."""
        self._turn, before = proposer.name, self.spent
        with suppress(*FAILURES):
            work(self)
        self.spend(max(before + least - self.spent, 0.0))

    def offer(
        self, form: Any, parent: Candidate | None = None, rows: Rows | None = None, **options: Any
    ) -> Candidate | None:
        """Fit a form, let it and its shorter versions try for the hall of fame, and return the best of them.

        It reads `rows`, which by default are its parent's or else the search's. The options are those of `Proposal`.
        """
        self.spend(1)
        options.setdefault("wanted", 0.0 if parent else math.inf)
        proposal = Proposal(form, rows or (parent.rows if parent else self.rows), parent, **options)
        found = []
        with suppress(*FAILURES):
            for candidate in self.fitter.develop(proposal, self.hall):
                found.append(self._consider(candidate, parent))
        return min(found, key=lambda candidate: candidate.score, default=None)

    def _consider(self, candidate: Candidate, parent: Candidate | None) -> Candidate:
        """Score a candidate, and let it into the hall if it is good enough and the constraints admit it."""
        candidate, leader = replace(candidate, score=self.plan.scorer(candidate)), self.hall.leader
        if not self.hall.has_room_for(candidate):
            return candidate
        if penalty := sum(constraint(candidate) for constraint in self.plan.constraints):
            if penalty == math.inf and self.refused.has_room_for(candidate):
                self.refused.add(candidate)
            candidate = replace(candidate, score=candidate.score + penalty)
        if not penalty or self.hall.has_room_for(candidate):
            self.hall.add(candidate)
        self._gained += max(leader.score - candidate.score, 0.0)
        least = max(EFFORT.least_gain, EFFORT.least_relative_gain * self.rows.count / 2)
        # Between exact forms, every node counts.
        if candidate.score < self._record - (0.5 if candidate.is_exact else least):
            self._record, self._last_gain = candidate.score, self.spent
            self.trace.append(Gain(round(self.spent), self._turn, candidate, parent))
        return candidate

    # When it ends.

    @property
    def prospects(self) -> Prospects:
        leader = self.hall.leader
        if not self._prospects or self._prospects[0] is not leader:
            self._prospects = leader, prospects(leader, self.fitter.values(leader, leader.rows))
        return self._prospects[1]

    @property
    def has_pattern(self) -> bool:
        """Whether the leader's residuals still show a pattern."""
        return self.prospects.has_pattern

    @property
    def is_finished(self) -> bool:
        """Whether the leader has stood for as long as its prospects ask. A smaller problem is given up sooner."""
        sooner = min(EFFORT.patience_of_a_part / self.prospects.patience, 1)
        return self.has_waited(sooner if self.depth else 1)

    @property
    def idle(self) -> float:
        """The candidates since the last gain that was worth the name."""
        return self.spent - self._last_gain

    def has_waited(self, patience: float) -> bool:
        """Whether the leader has stood for so many times as long as its prospects ask."""
        is_due = self.idle >= patience * self.prospects.patience
        return is_due and not any(proposer.is_owed_a_turn(self) for proposer in self._proposers)

    # What else a proposer may do.

    def spend(self, candidates: float) -> None:
        """Count work, here and in the searches that this one is a part of."""
        self.spent += candidates
        if self._outer:
            self._outer.spend(candidates)

    def postpone(self, proposer: Proposer, candidates: float) -> None:
        """Make a proposer save up so much work before its next turn."""
        self._budget.delay(proposer, candidates)

    def take(self, candidate: Candidate, proposer: str = "") -> None:
        """Offer what another search has found in the same inputs."""
        self._turn = proposer or self._turn
        rows = self.rows.in_scales(candidate.rows.scales)
        self.offer(candidate.form, rows=rows, wanted=0.0, as_written=True)

    def move_to(self, rows: Rows) -> None:
        """Go on with the same measurements under another noise, or with other inputs. That is no gain in itself."""
        members, last_gain, trace = (
            [*self.hall.members, *self.refused.members],
            self._last_gain,
            self.trace[:],
        )
        refitted = []
        for member in members:
            with suppress(*FAILURES):
                refitted.append(self.fitter.refit(member, rows.in_scales(member.rows.scales)))
        shortest, *others = sorted(refitted, key=lambda member: member.size) or [self.fitter.first(rows)]
        self._begin_with(rows, shortest)
        for candidate in others:
            self._consider(candidate, None)
        self._last_gain, self.trace = last_gain, trace

    def _begin_with(self, rows: Rows, first: Candidate) -> None:
        """The first member stays even if a constraint refuses it, but behind every other."""
        self.rows, self.hall, self.refused = (
            rows,
            HallOfFame(self.plan.max_nodes),
            HallOfFame(self.plan.max_nodes),
        )
        penalty = sum(constraint(first) for constraint in self.plan.constraints)
        self._record = min(self.plan.scorer(first) + penalty, 1e300)
        self.hall.add(replace(first, score=self._record))

    # Smaller problems.

    def on(self, rows: Rows, proposers: Roster | None = None) -> "SearchLoop":
        """Return the same loop on these rows, free of constraints. Its work counts as this search's."""
        proposers, scorer = (
            self.plan.for_parts if proposers is None else proposers,
            Scoring(self.plan.scorer.parsimony),
        )
        plan = replace(self.plan, proposers=proposers, scorer=scorer, constraints=(), fitter=SumFitter)
        return SearchLoop(rows, plan, self.rng, self)

    def smaller(
        self, X: Floats, y: Floats, sigma: Floats, proposers: Roster | None = None, logarithmic: bool = False
    ) -> "SearchLoop":
        """Return the same loop on other data. If it is `logarithmic`, the target is fitted in logarithms."""
        if not np.isfinite(X.sum() + y.sum() + np.log(sigma).sum()):
            raise ArithmeticError("a row of the smaller problem has no value")
        rows = Rows.of(X, y, sigma, np.zeros(len(y), dtype=np.int64), self.rows.grammar, self.rows.exact)
        knee = rows.in_logarithms(math.inf).knee if logarithmic else math.inf
        return self.on(replace(rows, knee=knee, tails=self.rows.tails), proposers)

    def forms(self) -> list[Sum]:
        """Return the promising forms, the best first, in the units of the data that `smaller` was given."""
        forms = []
        for member in self.hall.promising():
            with suppress(*FAILURES):
                forms.append(self.rows.scales.raw.adopt(member.form, member.rows.scales))
        return forms

    def offer_given(self, form: Sum) -> Candidate | None:
        """Offer a form that is in the units of the data that `smaller` was given."""
        return self.offer(self.rows.scales.adopt(form, self.rows.scales.raw))
