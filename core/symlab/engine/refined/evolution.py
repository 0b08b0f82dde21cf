"""One refined fit: the loop, run a generation at a time, and what it reports."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from symlab.engine.method import Generation, Improvement, Outcome, Problem, Recipe
from symlab.engine.refined.approximation import RelativeErrors, ToleranceRule
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.constraints.obeying import RuleConstraint
from symlab.engine.refined.knowledge import read_knowledge
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.picking import Picker
from symlab.engine.refined.preparation import (
    Preparation,
    for_a_template,
    for_an_approximation,
    for_free_forms,
    for_log_odds,
)
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.training import Training
from symlab.engine.refined.tuning import EFFORT
from symlab.likelihoods.exactness import is_noiseless
from symlab.likelihoods.kinds import AUTO

# Enough for each step to be drawn again from its text.
_DIGITS_IN_A_TRACE = 8


class RefinedEvolution:
    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        self._problem, self._recipe, self._values = problem, recipe, recipe.values
        self._rng, self._has_begun = np.random.default_rng(seed), False

    def _begin(self) -> None:
        problem, recipe, self._has_begun = self._problem, self._recipe, True
        self._known = known = (
            read_knowledge(problem, recipe.knowledge) if recipe.knowledge.binds_the_form else None
        )
        self._training = training = Training(problem, recipe)
        self._close_enough = self._values["stopping_criteria"] * training.measured.y.std()
        self._may_be_exact = False
        if known and not known.is_free:
            self._start(for_a_template(training, known, recipe, self._rng))
        elif recipe.knowledge.tolerance:
            self._start(for_an_approximation(training, recipe, self._rng))
        elif problem.is_binomial:
            self._start(for_log_odds(training, recipe, self._rng))
        else:
            self._start(for_free_forms(training, recipe, self._rng))
            self._may_be_exact = problem.errors is None and recipe.knowledge.noise == AUTO

    def _start(self, prepared: Preparation) -> None:
        self._prepared, plan, known, rules = prepared, prepared.plan, self._known, None
        if known and known.rules:
            rules = constraint = RuleConstraint(
                known.rules, self._training.observed, known.is_free, prepared.noise
            )
            plan = replace(
                plan,
                constraints=[
                    *plan.constraints,
                    lambda each: constraint.penalty(prepared.writer.sketch(each)),
                ],
            )
        self._search = SearchLoop(prepared.rows.subset(prepared.search_rows, self._rng), plan, self._rng)
        self._picker = Picker(self._search, prepared.writer, rules, self._problem.X, self._rmse)
        self._rule = None
        if isinstance(prepared.noise, RelativeErrors):
            admits = rules.admits if rules else lambda _: True
            self._rule = ToleranceRule(self._training, self._recipe.knowledge.tolerance, admits)
        for guess in dict.fromkeys(prepared.first_guesses):
            self._search.take(guess, "first guesses")
        if prepared.trace:
            taken = [
                gain
                for gain in self._search.trace[-1:]
                if gain.candidate.size != prepared.trace[-1].candidate.size
            ]
            self._search.trace[:] = [*(gain._replace(spent=0) for gain in prepared.trace), *taken]
        self._search.run(0)

    def _approximate_if_exact(self) -> None:
        """Once no law has turned up in a table without noise, go on for the best approximation instead."""
        search, training = self._search, self._training
        has_given_up = search.spent > EFFORT.candidates_for_an_exact_law or search.is_finished
        if self._may_be_exact and has_given_up and not search.prospects.is_law:
            self._may_be_exact = False
            if search.prospects.hope and is_noiseless(training.X, training.measured.y):
                prepared = for_an_approximation(training, self._recipe, self._rng)
                self._start(prepared)
                self._search.trace[:0] = search.trace
                for member in search.hall.front():
                    with suppress(*FAILURES):
                        self._search.offer(prepared.rows.scales.adopt(member.form, member.rows.scales))

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        """The first generation is the quick guesses alone, so that an equation is soon on screen."""
        if self._has_begun:
            self._search.run(self._values["population_size"])
            self._approximate_if_exact()
        else:
            self._begin()
        search, prepared = self._search, self._prepared
        # The noise does not depend on the user's rules, so a refused form may stand in too.
        stand_ins = [*search.hall.promising()[::2], *search.refused.members[:1]]
        if not prepared.made_up and prepared.noise.revise(stand_ins, search.fitter.values):
            search.move_to(self._reweighed())
        leader, sizes = search.hall.leader, [member.size for member in search.hall.members]
        return Generation(self._rmse(leader), leader.size, float(np.mean(sizes)))

    def _reweighed(self) -> Rows:
        rows = self._prepared.rows.subset(self._prepared.search_rows, self._rng)
        return replace(rows, screened=self._search.rows.ranked)

    def _rmse(self, candidate: Candidate) -> float:
        return float(np.hypot(candidate.rows.rmse(candidate.error), self._prepared.added_rmse))

    @property
    @np.errstate(all="ignore")
    def solved(self) -> bool:
        """Whether the leader has stood for long enough."""
        if not (self._has_begun and self._search.plan.proposers):
            return self._has_begun
        search, patience = self._search, self._values["patience"]
        if self._prepared.made_up:
            if self._rmse(search.hall.leader) <= self._close_enough:
                return True
        elif search.hall.leader.is_exact and self._values["stopping_criteria"]:
            return search.is_finished
        if self._recipe.knowledge.tolerance and self._rule and not self._rule.is_met(search.hall):
            patience *= 2
        return bool(patience) and search.has_waited(patience)

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        return self._for_the_target(self._picker.preview())

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        text = cache(self._text)
        trace = (
            Improvement(spent, proposer, found.size, self._rmse(found), text(found), text(parent))
            for spent, proposer, found, parent in self._search.trace
        )
        outcome = None
        if self._rule and not self._search.prospects.is_law:
            with suppress(*FAILURES):
                outcome = self._rule.choose(self._search.hall)
        return self._for_the_target(outcome or self._picker.choose(self._prepared.rows))._replace(
            trace=tuple(trace)
        )

    def _for_the_target(self, outcome: Outcome) -> Outcome:
        to_target = self._prepared.to_target
        front = tuple(replace(point, equation=to_target(point.equation)) for point in outcome.front)
        rivals = tuple(map(to_target, outcome.rivals))
        return outcome._replace(equation=to_target(outcome.equation), front=front, rivals=rivals)

    def _text(self, candidate: Candidate | None) -> str:
        with suppress(*FAILURES):
            sketch = candidate and self._prepared.writer.sketch(candidate)
            return self._prepared.to_target(sketch).formula(_DIGITS_IN_A_TRACE) if sketch else ""
        return ""
