"""One refined fit: the loop, run a generation at a time, and what it reports."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from symlab.engine.method import Generation, Improvement, Outcome, Problem, Recipe
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.constraints.obeying import RuleConstraint
from symlab.engine.refined.knowledge import read_knowledge
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.picking import Picker
from symlab.engine.refined.preparation import for_a_template, for_free_forms
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.training import Training


class RefinedEvolution:
    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        self._problem, self._recipe, self._values = problem, recipe, recipe.values
        self._rng, self._has_begun = np.random.default_rng(seed), False

    def _begin(self) -> None:
        problem, recipe, self._has_begun = self._problem, self._recipe, True
        known = read_knowledge(problem, recipe.knowledge) if recipe.knowledge.binds_the_form else None
        training = Training(problem, recipe)
        if known and not known.is_free:
            self._prepared = prepared = for_a_template(training, known, recipe, self._rng)
        else:
            self._prepared = prepared = for_free_forms(training, recipe, self._rng)
        plan, rules = prepared.plan, None
        if known and known.rules:
            rules = constraint = RuleConstraint(known.rules, training.observed, known.is_free, prepared.noise)
            plan = replace(plan, constraints=[lambda each: constraint.penalty(prepared.writer.sketch(each))])
        self._search = SearchLoop(prepared.rows.subset(prepared.search_rows, self._rng), plan, self._rng)
        self._picker = Picker(self._search, prepared.writer, rules, problem.X, self._rmse)
        self._close_enough = self._values["stopping_criteria"] * training.measured.y.std()
        for guess in dict.fromkeys(prepared.first_guesses):
            self._search.take(guess, "first guesses")
        self._search.run(0)

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        """The first generation is the quick guesses alone, so that an equation is soon on screen."""
        if self._has_begun:
            self._search.run(self._values["population_size"])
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
        return bool(patience) and search.has_waited(patience)

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        return self._picker.glance()

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        text = cache(self._text)
        trace = (
            Improvement(spent, proposer, found.size, self._rmse(found), text(found), text(parent))
            for spent, proposer, found, parent in self._search.trace
        )
        return self._picker.choose(self._prepared.rows)._replace(trace=tuple(trace))

    def _text(self, candidate: Candidate | None) -> str:
        with suppress(*FAILURES):
            return self._prepared.writer.sketch(candidate).formula(4) if candidate else ""
        return ""
