"""Backfitting: each hole is searched as an ordinary problem, and what is found is judged in the whole template.

With a form for each group, the searches look at one group at a time, and what they find is judged on all.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from symlab.arrays import Ints
from symlab.engine.knowledge.drafts import Draft, Number, form_of, slots
from symlab.engine.knowledge.groups import for_each_group, loosened, of_group, respelt
from symlab.engine.knowledge.holes import Targets, hole_targets
from symlab.engine.knowledge.judge import Candidate, Judge, equivalent_rmse
from symlab.engine.knowledge.outcomes import Entry, outcome_of
from symlab.engine.knowledge.reading import Known
from symlab.engine.knowledge.seeds import seed_forms
from symlab.engine.knowledge.tidying import shared, tidied
from symlab.engine.knowledge.views import View, Viewer
from symlab.engine.method import Generation, Outcome, Problem, Recipe
from symlab.engine.refined.population import FAILURES
from symlab.engine.refined.tuning import EFFORT
from symlab.errors import InputError
from symlab.expression.algebra import Grammar
from symlab.expression.forms import Sum, Term, with_constants
from symlab.expression.operators import OPERATORS
from symlab.expression.program import Program
from symlab.fitting.formulas.observations import Observations
from symlab.model import Equation


@dataclass(frozen=True)
class Backfitting:
    """More of each finds harder forms, and costs every fit time."""

    # Forms are compared on this many groups, and the pick is then fitted to all.
    groups: int = 12
    # Groups that are searched side by side, and searches of groups without a gain before the end.
    groups_at_once: int = 3
    calm_groups: int = 4
    # Further searches from other candidates, where a hole might imitate the known part.
    second_opinions: int = 3
    # A search that works on outdated targets is given up after this many generations.
    least_generations: int = 2
    # The views that go on after the first generation, the second, and so on.
    views_kept: tuple[int, ...] = (4, 3, 3, 2)
    # Candidates are tidied if they are within this many nats of the best, besides what their parameters take.
    worth_tidying: float = 12.0
    starts: int = 3


BACKFITTING = Backfitting()


@dataclass(eq=False)
class _Search:
    """A search of one hole on the rows of one group, or on all. `record` was the best length when it began."""

    hole: int
    group: int | None
    around: Candidate
    targets: Targets
    views: list[View]
    record: float
    age: int = 0
    has_ended: bool = False


class InformedEvolution:
    @np.errstate(all="ignore")
    def __init__(self, observed: Observations, known: Known, recipe: Recipe, seed: int) -> None:
        self._recipe, self._known, self._rng = recipe, known, np.random.default_rng(seed)
        self._whole = Judge(replace(observed, X=known.inputs(observed.X)), known, recipe)
        rows = self._judged_rows()
        self._judge = self._whole if len(rows) == len(self._whole.observed) else self._whole.on(rows)
        positive = frozenset(np.flatnonzero(self._whole.observed.X.min(axis=0) > 0).tolist())
        self._grammar = Grammar(frozenset(OPERATORS), positive, known.template.definitions)
        # The best that are admitted, and the best of all, which may only lead the way.
        self._candidates: list[Candidate] = []
        self._leader: Candidate | None = None
        self._searches: list[_Search] = []
        self._tried: dict[tuple, float] = {}
        self._shapes: Counter[tuple] = Counter()
        self._entries: WeakKeyDictionary[Candidate, Entry | None] = WeakKeyDictionary()
        self._calm = 0
        groups = [None] if known.group is None else [*self._groups_by_size(), None]
        self._visits = itertools.cycle(itertools.product(groups, range(len(known.template.holes))))
        self._at_once = len(known.template.holes) * min(len(groups), BACKFITTING.groups_at_once)

    @property
    def solved(self) -> bool:
        """Whether the searches of every hole have ended without changing anything."""
        if self._leader is None or not self._searches:
            return self._leader is not None
        known, values = self._known, self._recipe.values
        template, needed = known.template, len(known.template.holes)
        if self._leader.surprise <= self._judge.exact:
            return bool(values["stopping_criteria"]) and self._calm > 0
        shares = {i for hole in template.holes for i in hole or ()}.intersection(template.program.variables)
        needed += BACKFITTING.second_opinions * bool(shares and template.unknowns)
        needed *= 1 if known.group is None else BACKFITTING.calm_groups
        return bool(values["stopping_criteria"]) and self._calm >= needed * (values["patience"] or math.inf)

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        if self._leader is None:
            self._begin()
            self._searches = [self._search(*next(self._visits)) for _ in range(self._at_once)]
        for place, search in enumerate(self._searches):
            if search.has_ended:
                self._searches[place] = search = self._search(*next(self._visits))
            self._advance(search)
        best = self._best()
        error = equivalent_rmse(best.surprise, len(self._judge.observed))
        return Generation(
            error, best.nodes, float(np.mean([each.nodes for each in self._candidates or [best]]))
        )

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        return self._outcome(precisely=False)

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        return self._outcome(precisely=True)

    def _begin(self) -> None:
        known, judge, template = self._known, self._judge, self._known.template
        numbers = (
            Number(np.ones(1 if by is None else len(judge.levels[by])), by) for _, by in template.unknowns
        )
        blank = Draft(template, ((),) * len(template.holes), tuple(numbers), known.dimensions is not None)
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
                    self._consider(guess)
        for form in self._given_starts() if known.is_bare and known.dimensions is None else ():
            with suppress(*FAILURES):
                self._consider(blank.filled(0, [form]))
        if self._leader is None:
            raise InputError(
                "The template has no value on some row, with any values of its parameters and holes that were "
                "tried; or it has more parameters than there are rows. Cut such rows, or change the template."
            )

    def _search(self, group: int | None, hole: int) -> _Search:
        """Begin around the leader or, if the last search changed nothing, around one of the others."""
        judge, known, best = self._judge, self._known, self._best()
        others = self._candidates if self._calm >= len(known.template.holes) and known.group is None else []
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
            for each in self._candidates[: BACKFITTING.starts]
            if self._searches
        ]
        starts += self._given_starts() if known.is_bare else []
        viewer = Viewer(known, hole, self._recipe, self._grammar, self._admission(around.draft, hole, group))
        views = viewer.views(targets, whole, starts, int(self._rng.integers(2**31)))
        return _Search(hole, group, around, targets, views, best.length)

    def _given_starts(self) -> Iterator[Sum]:
        columns, hole = self._known.template.columns, self._known.template.holes[0] or ()
        for start in self._recipe.starts:
            if set(start.variables) <= {columns[index] for index in hole}:
                leaves = [Program.variable(columns.index(n) if n in columns else 0) for n in start.columns]
                with suppress(*FAILURES):
                    yield form_of(Equation(start.raw_program().substitute(leaves), columns), self._grammar)

    def _admission(self, draft: Draft, hole: int, group: int | None) -> Callable[[Program], bool] | None:
        """Return the test of a program in a hole of the draft, unless all are admitted."""
        admits, known = self._recipe.admits, self._known
        if admits is None:
            return None
        inputs, one = known.constant_columns.start, of_group(draft, group or 0)
        columns = [*map(Program.variable, range(inputs)), *map(Program.constant, known.constants.values())]
        _, places, signs, fillings = one.written
        values = [
            Program.constant(sign * one.numbers[p].of_group(0)) for p, sign in zip(places, signs, strict=True)
        ]

        def test(filling: Program) -> bool:
            filled = (
                each.substitute(columns + values)
                for each in (*fillings[:hole], filling, *fillings[hole + 1 :])
            )
            program = draft.template.program.substitute(
                [*columns, *values[: len(draft.template.unknowns)], *filled]
            )
            return admits(Equation(program, draft.template.columns[:inputs]))

        return test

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
        best, is_outdated = self._best(), False
        has_gained = best.length < search.record - EFFORT.least_gain
        if has_gained and (not search.views or search.age >= BACKFITTING.least_generations):
            targets = hole_targets(self._judge, best, search.hole, self._rows(search.group), solve=True)
            is_plain = self._known.is_bare and self._known.dimensions is None
            is_outdated = not is_plain and targets.differ_from(search.targets)
        if is_outdated or not search.views:
            search.has_ended = True
            self._vary(best)
            is_calm = self._best().length > best.length - EFFORT.least_gain and not is_outdated
            is_exact = best.surprise <= self._judge.exact and not search.views
            self._calm = (
                self._calm + 1
                if is_exact or (is_calm and not (has_gained and self._known.group is not None))
                else 0
            )

    def _offer(self, form: Sum, search: _Search) -> float:
        """Judge a form in the hole of the search, and return its length."""
        is_grouped, template = self._known.group is not None, self._known.template
        around = self._best() if len(template.holes) > 1 else search.around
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
            self._tried[key] = math.inf
            draft = of_group(around.draft, search.group or 0) if is_grouped else around.draft
            with suppress(*FAILURES):
                self._tried[key] = self._consider(draft.filled(search.hole, [form]))
        return self._tried.get(key, math.inf)

    def _vary(self, best: Candidate) -> None:
        """Try what no search of a hole can: other valleys of the template's parameters, and an offset in all groups."""
        known, draft = self._known, best.draft
        if ("varied", best.length) in self._tried:
            return
        self._tried["varied", best.length] = best.length
        with suppress(*FAILURES):
            if known.group is None and known.template.unknowns and (guess := self._judge.guessed(draft)):
                self._consider(guess)
            if known.group is not None and known.is_bare and known.dimensions is None:
                offset = Term(1e-3 * float(np.abs(best.fitted.predicted).min()))
                forms = [(*draft.form(0, group), offset) for group in range(len(self._judge.group_rows))]
                if all(term.factors for term in forms[0][:-1]):
                    self._keep(self._judge.fit(draft.filled(0, forms, known.group)))

    def _consider(self, draft: Draft) -> float:
        """Fit a draft, which under a form for each group has one group's values, and return its length."""
        if self._known.group is not None:
            draft = for_each_group(self._judge, loosened(draft), self._leader)
        return self._keep(self._judge.fit(draft))

    def _keep(self, candidate: Candidate | None) -> float:
        if candidate is None:
            return math.inf
        judge, group, draft = self._judge, self._known.group, candidate.draft
        spare = BACKFITTING.worth_tidying + 3 * sum(len(n.values) for n in draft.numbers if n.is_free)
        is_close = not self._candidates or candidate.length < self._candidates[0].length + spare
        found = [candidate]
        if is_close and group is not None:
            found += filter(
                None, (judge.refit(d, candidate) for d in respelt(draft, group, len(judge.group_rows)))
            )
        if is_close or (draft.template.unknowns and group is None):
            found = [min((tidied(judge, each) for each in found), key=lambda each: each.length)]
        best = found[0]
        if self._leader is None or best.length < self._leader.length:
            self._leader = best
        # Tidying may have cost a column that a rule asks for.
        if admitted := next(filter(self._admits, (best, candidate)), None):
            ranked = sorted([*self._candidates, admitted], key=lambda each: each.length)
            self._candidates = [
                each
                for place, each in enumerate(ranked)
                if place < 8
                or all(o.nodes > each.nodes or o.surprise > each.surprise for o in ranked[:place])
            ]
        return best.length

    def _admits(self, candidate: Candidate) -> bool:
        template, admits = self._known.template, self._recipe.admits
        if candidate.nodes > max(self._recipe.values["max_nodes"], template.program.nodes):
            return False
        return admits is None or admits(self._judge.bare_equation(candidate.draft))

    def _best(self) -> Candidate:
        assert self._leader is not None
        return self._candidates[0] if self._candidates else self._leader

    def _outcome(self, precisely: bool) -> Outcome:
        ranked = self._candidates or [self._best()]
        for place, candidate in enumerate(ranked):
            if pick := self._entry(candidate, precisely=True) if precisely else self._cached_entry(candidate):
                others = filter(None, map(self._cached_entry, ranked[place + 1 :]))
                return outcome_of(pick, list(others), lambda _: True)
        raise InputError(
            "No equation was found that has a value on every row. Cut rows, or change the template."
        )

    def _cached_entry(self, candidate: Candidate) -> Entry | None:
        if candidate not in self._entries:
            self._entries[candidate] = self._entry(candidate, precisely=False)
        return self._entries[candidate]

    def _entry(self, candidate: Candidate, precisely: bool) -> Entry | None:
        """Return a candidate as an equation for every group; if `precisely`, fitted to every row."""
        whole, judge = self._whole, self._judge
        error = equivalent_rmse(max(candidate.surprise, judge.exact), len(judge.observed))
        with suppress(*FAILURES):
            final: Candidate | None = candidate
            if whole.levels != judge.levels:
                # A group that was not looked at may have a value of its own where the others share one.
                final, judge = whole.fit(for_each_group(whole, of_group(candidate.draft, 0), None)), whole
                final = shared(whole, final) if final and precisely else final
            if final and precisely:
                final, judge = whole.fit(final.draft, precisely), whole
            return Entry(judge.equation(final), error, candidate.length) if final else None
        return None

    def _rows(self, group: int | None) -> Ints:
        return np.arange(len(self._judge.observed)) if group is None else self._judge.group_rows[group]

    def _groups_by_size(self) -> list[int]:
        rows = self._judge.group_rows
        return sorted(range(len(rows)), key=lambda group: -(len(rows[group]) * 8 // max(map(len, rows)) // 4))

    def _judged_rows(self) -> Ints:
        """Return the rows that candidates are compared on, among which every group that counts has its share."""
        whole, count = self._whole, EFFORT.judged_per_search_row * self._recipe.values["search_rows"]
        if self._known.group is not None:
            largest = sorted(whole.group_rows, key=len, reverse=True)[: BACKFITTING.groups]
            return np.sort(
                np.concatenate([self._rng.permutation(r)[: count // 2 // len(largest)] for r in largest])
            )
        order = self._rng.permutation(len(whole.observed))
        firsts = (
            np.unique(whole.group_numbers(column)[order], return_index=True)[1] for column in whole.levels
        )
        return np.unique(np.concatenate([order[:count], *(order[first] for first in firsts)]))
