"""The best candidates so far, and the equations that they become on every row."""

import math
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from symlab.arrays import Ints
from symlab.engine.knowledge.drafts import FilledTemplate
from symlab.engine.knowledge.groups import for_each_group, loosened, of_group, respelt
from symlab.engine.knowledge.judge import Candidate, Judge, equivalent_rmse
from symlab.engine.knowledge.outcomes import Contender, outcome_of
from symlab.engine.knowledge.tidying import shared, tidied
from symlab.engine.method import Outcome, Recipe
from symlab.engine.refined.population import FAILURES
from symlab.engine.refined.tuning import EFFORT
from symlab.errors import InputError
from symlab.expression.forms import Term

# Forms are compared on this many groups, and the pick is then fitted to all.
_GROUPS_COMPARED = 12
# A candidate is tidied if it is within this many nats of the best, and this many more for each parameter.
_WORTH_TIDYING, _SAVED_A_PARAMETER = 12.0, 3.0
# Besides the front, so many of the briefest are kept.
_BRIEFEST_KEPT = 8


class Shortlist:
    """`candidates` are admitted ones, the briefest first. `judge` compares them on some of the `whole`'s rows."""

    def __init__(self, whole: Judge, recipe: Recipe, rng: Generator) -> None:
        self._whole, self._recipe, self._known = whole, recipe, whole.known
        rows = self._judged_rows(rng)
        self.judge = whole if len(rows) == len(whole.observed) else whole.on(rows)
        self.candidates: list[Candidate] = []
        # The briefest of all, which leads the way while none is admitted.
        self.leader: Candidate | None = None
        self._entries: WeakKeyDictionary[Candidate, Contender | None] = WeakKeyDictionary()
        self._varied: Candidate | None = None

    @property
    def best(self) -> Candidate:
        assert self.leader is not None
        return self.candidates[0] if self.candidates else self.leader

    def consider(self, draft: FilledTemplate) -> float:
        """Fit a draft, which under a form for each group has one group's values, and return its length."""
        with suppress(*FAILURES):
            if self._known.group is not None:
                draft = for_each_group(self.judge, loosened(draft), self.leader)
            return self._keep(self.judge.fit(draft))
        return math.inf

    def vary_the_best(self) -> None:
        """Try what no search of a hole can: other valleys of the template's parameters, and an offset in all groups."""
        known, best = self._known, self.best
        if best is self._varied:
            return
        self._varied = best
        with suppress(*FAILURES):
            if known.group is None and known.template.unknowns and (guess := self.judge.guessed(best.draft)):
                self.consider(guess)
            if known.group is not None and known.is_bare and known.dimensions is None:
                offset = Term(1e-3 * float(np.abs(best.fitted.predicted).min()))
                forms = [(*best.draft.form(0, group), offset) for group in range(len(self.judge.group_rows))]
                if all(term.factors for term in forms[0][:-1]):
                    self._keep(self.judge.fit(best.draft.filled(0, forms, known.group)))

    def outcome(self, precisely: bool) -> Outcome:
        """Return the pick and its front. If `precisely`, the pick is fitted to every row."""
        ranked = self.candidates or [self.best]
        for place, candidate in enumerate(ranked):
            if pick := self._entry(candidate, precisely=True) if precisely else self._cached_entry(candidate):
                return outcome_of(pick, [*filter(None, map(self._cached_entry, ranked[place + 1 :]))])
        raise InputError(
            "No equation was found that has a value on every row. Cut rows, or change the template."
        )

    def _keep(self, candidate: Candidate | None) -> float:
        if candidate is None:
            return math.inf
        best = self._shortened(candidate)
        if self.leader is None or best.length < self.leader.length:
            self.leader = best
        # Tidying may have cost a column that a rule asks for.
        if admitted := next(filter(self._admits, (best, candidate)), None):
            ranked = sorted([*self.candidates, admitted], key=lambda each: each.length)
            self.candidates = [
                each
                for place, each in enumerate(ranked)
                if place < _BRIEFEST_KEPT
                or all(other.nodes > each.nodes or other.surprise > each.surprise for other in ranked[:place])
            ]
        return best.length

    def _shortened(self, candidate: Candidate) -> Candidate:
        """One that is far behind is tidied only so that it repeats no parameter of the template."""
        judge, group, draft = self.judge, self._known.group, candidate.draft
        spare = _WORTH_TIDYING + _SAVED_A_PARAMETER * sum(len(n.values) for n in draft.numbers if n.is_free)
        is_close = not self.candidates or candidate.length < self.best.length + spare
        if group is None:
            return tidied(judge, candidate) if is_close or draft.template.unknowns else candidate
        if not is_close:
            return candidate
        others = (judge.refit(other, candidate) for other in respelt(draft, group, len(judge.group_rows)))
        return min(
            (tidied(judge, each) for each in (candidate, *filter(None, others))), key=lambda each: each.length
        )

    def _admits(self, candidate: Candidate) -> bool:
        """A template that is longer than `max_nodes` leaves all of those to its holes."""
        known, most, admits = (
            self._known.template.program.nodes,
            self._recipe.values["max_nodes"],
            self._recipe.admits,
        )
        if candidate.nodes > most + known * (known > most):
            return False
        return admits is None or admits(self.judge.bare_equation(candidate.draft))

    def _cached_entry(self, candidate: Candidate) -> Contender | None:
        if candidate not in self._entries:
            self._entries[candidate] = self._entry(candidate, precisely=False)
        return self._entries[candidate]

    def _entry(self, candidate: Candidate, precisely: bool) -> Contender | None:
        whole, judge = self._whole, self.judge
        error = equivalent_rmse(max(candidate.surprise, judge.exact), len(judge.observed))
        with suppress(*FAILURES):
            final: Candidate | None = candidate
            if whole.levels != judge.levels:
                # A group that was not looked at may have a value of its own where the others share one.
                final, judge = whole.fit(for_each_group(whole, of_group(candidate.draft, 0), None)), whole
                final = shared(whole, final) if final and precisely else final
            if final and precisely:
                final, judge = whole.fit(final.draft, precisely), whole
            return Contender(judge.equation(final), error, candidate.length) if final else None
        return None

    def _judged_rows(self, rng: Generator) -> Ints:
        """Return the rows that candidates are compared on, among which every group that counts has some."""
        whole, count = self._whole, EFFORT.judged_per_search_row * self._recipe.values["search_rows"]
        if self._known.group is not None:
            largest = sorted(whole.group_rows, key=len, reverse=True)[:_GROUPS_COMPARED]
            return np.sort(
                np.concatenate([rng.permutation(rows)[: count // 2 // len(largest)] for rows in largest])
            )
        order = rng.permutation(len(whole.observed))
        firsts = (
            np.unique(whole.group_numbers(column)[order], return_index=True)[1] for column in whole.levels
        )
        return np.unique(np.concatenate([order[:count], *(order[first] for first in firsts)]))
