"""Backfitting: each hole is searched as an ordinary problem, and what is found is judged in the whole template.

With a form for each group, the searches look at one group at a time, and what they find is judged on all.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Ints
from symlab.engine.knowledge.drafts import FilledTemplate, Number, form_of, slots
from symlab.engine.knowledge.groups import of_group
from symlab.engine.knowledge.holes import Targets, admission, hole_targets
from symlab.engine.knowledge.judge import Candidate, Judge, equivalent_rmse
from symlab.engine.knowledge.seeds import seed_forms
from symlab.engine.knowledge.shortlist import Shortlist
from symlab.engine.knowledge.views import HoleView, Viewer
from symlab.engine.method import Generation, Outcome, Problem, Recipe
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.population import FAILURES
from symlab.engine.refined.tuning import EFFORT
from symlab.errors import InputError
from symlab.expression.algebra import Grammar
from symlab.expression.forms import Sum, with_constants
from symlab.expression.operators import OPERATORS
from symlab.expression.program import Program
from symlab.fitting.formulas.observations import Observations
from symlab.model import Equation


@dataclass(frozen=True)
class Backfitting:
    """More of each finds harder forms, and costs every fit time."""

    # Groups that are searched side by side, and searches of groups without a gain before the end.
    groups_at_once: int = 3
    calm_groups: int = 4
    # Further searches from other candidates, where a hole might imitate the known part.
    second_opinions: int = 3
    # A search that works on outdated targets is given up after this many generations.
    least_generations: int = 2
    # The views that go on after the first generation, the second, and so on.
    views_kept: tuple[int, ...] = (4, 3, 3, 2)
    # The best candidates that a further search begins from.
    starts: int = 3


BACKFITTING = Backfitting()


@dataclass(eq=False)
class _Search:
    """A search of one hole on the rows of one group, or on all. `record` was the best length when it began."""

    hole: int
    group: int | None
    around: Candidate
    targets: Targets
    views: list[HoleView]
    record: float
    age: int = 0
    has_ended: bool = False


class InformedEvolution:
    @np.errstate(all="ignore")
    def __init__(self, observed: Observations, known: Known, recipe: Recipe, seed: int) -> None:
        self._recipe, self._known, self._rng = recipe, known, np.random.default_rng(seed)
        whole = Judge(replace(observed, X=known.inputs(observed.X)), known, recipe)
        self._shortlist = Shortlist(whole, recipe, self._rng)
        self._judge = self._shortlist.judge
        positive = frozenset(np.flatnonzero(whole.observed.X.min(axis=0) > 0).tolist())
        self._grammar = Grammar(frozenset(OPERATORS), positive, known.template.definitions)
        self._searches: list[_Search] = []
        self._tried: dict[tuple, float] = {}
        self._shapes: Counter[tuple] = Counter()
        # The searches in a row that have ended without changing anything.
        self._calm = 0
        groups = [None] if known.group is None else [*self._groups_by_size(), None]
        self._visits = itertools.cycle(itertools.product(groups, range(len(known.template.holes))))
        self._at_once = len(known.template.holes) * min(len(groups), BACKFITTING.groups_at_once)

    @property
    def solved(self) -> bool:
        """Whether the searches of every hole have ended without changing anything."""
        if not self._searches:
            return self._shortlist.leader is not None
        known, values = self._known, self._recipe.values
        template, needed = known.template, len(known.template.holes)
        if self._shortlist.best.surprise <= self._judge.exact:
            return bool(values["stopping_criteria"]) and self._calm > 0
        shares = {i for hole in template.holes for i in hole or ()}.intersection(template.program.variables)
        needed += BACKFITTING.second_opinions * bool(shares and template.unknowns)
        needed *= 1 if known.group is None else BACKFITTING.calm_groups
        return bool(values["stopping_criteria"]) and self._calm >= needed * (values["patience"] or math.inf)

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        if self._shortlist.leader is None:
            self._begin()
            self._searches = [self._search(*next(self._visits)) for _ in range(self._at_once)]
        for place, search in enumerate(self._searches):
            if search.has_ended:
                self._searches[place] = search = self._search(*next(self._visits))
            self._advance(search)
        best = self._shortlist.best
        error = equivalent_rmse(best.surprise, len(self._judge.observed))
        return Generation(
            error, best.nodes, float(np.mean([each.nodes for each in self._shortlist.candidates or [best]]))
        )

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        return self._shortlist.outcome(precisely=False)

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        return self._shortlist.outcome(precisely=True)

    def _begin(self) -> None:
        known, judge, template = self._known, self._judge, self._known.template
        numbers = (
            Number(np.ones(1 if by is None else len(judge.levels[by])), by) for _, by in template.unknowns
        )
        blank = FilledTemplate(
            template, ((),) * len(template.holes), tuple(numbers), known.dimensions is not None
        )
        functions = frozenset(self._recipe.functions)
        seeds = [
            [*seed_forms(known, hole, judge.observed.X, functions)] for hole in range(len(template.holes))
        ]
        for rank in range(max(map(len, seeds), default=1)):
            draft = blank if known.group is None else of_group(blank, 0)
            for hole, forms in enumerate(seeds):
                draft = draft.filled(hole, [forms[min(rank, len(forms) - 1)]])
            with suppress(*FAILURES):
                on = judge if known.group is None else judge.on(judge.group_rows[self._groups_by_size()[0]])
                if guess := on.guessed(draft):
                    self._shortlist.consider(guess)
        for form in self._given_starts() if known.is_bare and known.dimensions is None else ():
            self._shortlist.consider(blank.filled(0, [form]))
        if self._shortlist.leader is None:
            raise InputError(
                "The template has no value on some row, with any values of its parameters and holes that were "
                "tried; or it has more parameters than there are rows. Cut such rows, or change the template."
            )

    def _search(self, group: int | None, hole: int) -> _Search:
        """Begin around the leader or, if the last search changed nothing, around one of the others."""
        judge, known, best = self._judge, self._known, self._shortlist.best
        others = (
            self._shortlist.candidates
            if self._calm >= len(known.template.holes) and known.group is None
            else []
        )
        around = others[self._rng.integers(len(others))] if others else best
        rows = self._rows(group)
        targets = hole_targets(judge, around, hole, rows, solve=not self._calm)
        measured, whole = judge.observed.measurements[rows], None
        if known.is_bare:
            weights = (
                measured.weights if measured.errors is None else measured.errors_towards(measured.y) ** -2.0
            )
            whole = Problem(targets.X, measured.y, (), targets.groups, weights, measured.errors)
        starts = [
            each.draft.form(hole, group or 0)
            for each in self._shortlist.candidates[: BACKFITTING.starts]
            if self._searches
        ]
        starts += self._given_starts() if known.is_bare else []
        admits = self._recipe.admits and admission(
            self._recipe.admits, known, of_group(around.draft, group or 0), hole
        )
        viewer = Viewer(known, hole, self._recipe, self._grammar, admits)
        views = viewer.views(targets, whole, starts, int(self._rng.integers(2**31)))
        return _Search(hole, group, around, targets, views, best.length)

    def _given_starts(self) -> Iterator[Sum]:
        columns, hole = self._known.template.columns, self._known.template.holes[0] or ()
        for start in self._recipe.starts:
            if set(start.variables) <= {columns[index] for index in hole}:
                leaves = [Program.variable(columns.index(n) if n in columns else 0) for n in start.columns]
                with suppress(*FAILURES):
                    yield form_of(Equation(start.raw_program().substitute(leaves), columns), self._grammar)

    def _advance(self, search: _Search) -> None:
        """Make a generation in each view, and judge its forms while they are new and when it ends."""
        search.age += 1
        for view in list(search.views):
            view.evolution.step()
            if is_solved := view.evolution.solved:
                search.views.remove(view)
            if is_solved or search.age <= 3 or search.age % 3 == 0:
                outcome = view.evolution.finish() if is_solved else view.evolution.peek()
                for form in view.forms(outcome, every=is_solved or not self._known.is_bare):
                    view.length = min(view.length, self._offer(form, search))
        search.views.sort(key=lambda view: view.length)
        del search.views[BACKFITTING.views_kept[min(search.age, len(BACKFITTING.views_kept)) - 1] :]
        known, best = self._known, self._shortlist.best
        has_gained, is_outdated = best.length < search.record - EFFORT.least_gain, False
        may_restart = not search.views or search.age >= BACKFITTING.least_generations
        if has_gained and may_restart and not (known.is_bare and known.dimensions is None):
            targets = hole_targets(self._judge, best, search.hole, self._rows(search.group), solve=True)
            is_outdated = targets.differ_from(search.targets)
        if is_outdated or not search.views:
            search.has_ended = True
            self._shortlist.vary_the_best()
            is_exact = best.surprise <= self._judge.exact and not search.views
            # What one group has gained, the others have yet to build on.
            is_news = is_outdated or (has_gained and known.group is not None)
            is_news |= self._shortlist.best.length <= best.length - EFFORT.least_gain
            self._calm = 0 if is_news and not is_exact else self._calm + 1

    def _offer(self, form: Sum, search: _Search) -> float:
        """Judge a form in the hole of the search, and return its length."""
        is_grouped, template = self._known.group is not None, self._known.template
        around = self._shortlist.best if len(template.holes) > 1 else search.around
        shape = (
            search.hole,
            with_constants(form, (s.value if s.is_power and not s.value % 0.5 else 0.1 for s in slots(form))),
        )
        key = (
            shape,
            *(f"{slot.value:.2g}" for slot in slots(form)),
            around.length * (len(template.holes) > 1),
        )
        # Forms of one shape differ from group to group only in values, which are fitted anew anyway.
        if key not in self._tried and not (is_grouped and self._shapes[shape] > len(template.holes)):
            self._shapes[shape] += 1
            draft = of_group(around.draft, search.group or 0) if is_grouped else around.draft
            self._tried[key] = self._shortlist.consider(draft.filled(search.hole, [form]))
        return self._tried.get(key, math.inf)

    def _rows(self, group: int | None) -> Ints:
        return np.arange(len(self._judge.observed)) if group is None else self._judge.group_rows[group]

    def _groups_by_size(self) -> list[int]:
        rows = self._judge.group_rows
        return sorted(range(len(rows)), key=lambda group: -len(rows[group]))
