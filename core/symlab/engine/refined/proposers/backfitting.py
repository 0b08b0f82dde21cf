"""The proposers that fill a template: plain shapes at first, then a search for each hole (backfitting).

With a form for each group, the searches look at one group at a time, and what they find is fitted to all.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.proposer import Proposer
from symlab.engine.refined.templates.drafts import slots
from symlab.engine.refined.templates.groups import of_group
from symlab.engine.refined.templates.holes import Targets, hole_targets
from symlab.engine.refined.templates.template_fitter import TemplateFitter
from symlab.engine.refined.templates.views import HoleView, hole_views
from symlab.expression.algebra import simplify
from symlab.expression.forms import Sum, Term, inputs, renumbered, with_constants

_CANDIDATES_A_TURN, _GROUPS_AT_ONCE = 100, 3
# The views that go on after a search's first turn, its second, and so on.
_VIEWS_KEPT = (4, 3, 3, 2)


def _fitter(search: SearchLoop) -> TemplateFitter:
    assert isinstance(search.fitter, TemplateFitter)
    return search.fitter


class Seeds(Proposer):
    """Plain shapes in the holes, and what no search of a hole can try: other valleys of the template's parameters,
    and an offset in all groups.
    """

    name = "seeds"

    def __init__(self) -> None:
        self._varied = math.inf

    def open(self, search: SearchLoop) -> None:
        for draft in _fitter(search).seeds(search.rows):
            search.offer(draft)

    def is_ready(self, search: SearchLoop) -> bool:
        return search.hall.leader.score < self._varied - 2 and super().is_ready(search)

    def propose(self, search: SearchLoop) -> None:
        leader, fitter = search.hall.leader, _fitter(search).on(search.rows)
        known, draft, self._varied = fitter.known, leader.form, leader.score
        if known.group is None and known.template.unknowns and (guess := fitter.guessed(draft)):
            search.offer(guess)
        if known.group is not None and known.is_bare and known.dimensions is None:
            offset = Term(1e-3 * float(np.abs(search.fitter.values(leader, search.rows)).min()))
            forms = [(*draft.form(0, group), offset) for group in range(len(fitter.group_rows))]
            if all(term.factors for term in forms[0][:-1]):
                search.offer(draft.filled(0, forms, known.group), as_written=True)


@dataclass(eq=False)
class _HoleSearch:
    """A search of one hole on the rows of one group, or on all. `record` was the leader's score when it began."""

    hole: int
    group: int | None
    around: Candidate
    targets: Targets
    views: list[HoleView]
    record: float
    turns: int = 0


class Backfitting(Proposer):
    """Solves the template for a hole row by row, and runs the loop on those values with the proposers `inner`.

    `starts` are forms of the columns that the user gave to begin from.
    """

    name = "backfitting"

    def __init__(self, inner: Sequence[Callable[[], Proposer]], starts: Sequence[Sum]) -> None:
        self._inner, self._starts = inner, starts
        self._visits: Iterator[tuple[int | None, int]] = iter(())
        self._searches: list[_HoleSearch] = []
        self._tried: dict[tuple, float] = {}
        self._shapes: Counter[tuple] = Counter()
        # The searches in a row that have ended without a gain.
        self._calm = 0

    def open(self, search: SearchLoop) -> None:
        fitter = _fitter(search).on(search.rows)
        known, holes = fitter.known, range(len(fitter.known.template.holes))
        groups: list[int | None] = [None]
        if known.group is not None:
            groups[:0] = np.argsort([-len(rows) for rows in fitter.group_rows], kind="stable").tolist()
        self._visits = itertools.cycle(itertools.product(groups, holes))
        for form in self._starts if known.is_bare and known.dimensions is None else ():
            if set(inputs(form)) <= set(known.template.holes[0] or ()):
                with suppress(*FAILURES):
                    search.offer(
                        of_group(search.hall.leader.form, 0).filled(0, [simplify(form, search.rows.grammar)])
                    )
        self._searches = [self._begin(search) for _ in range(len(holes) * min(len(groups), _GROUPS_AT_ONCE))]
        self.propose(search)

    def is_ready(self, search: SearchLoop) -> bool:
        """It rests once every hole has been searched without a gain: in several groups, or from several candidates
        if the hole shares a variable with the known part and so might imitate it.
        """
        known = _fitter(search).known
        template = known.template
        shared = {i for hole in template.holes for i in hole or ()}.intersection(template.program.variables)
        needed = len(template.holes) + 3 * bool(shared and template.unknowns)
        return self._calm < (1 if search.hall.leader.is_exact else needed * (1 if known.group is None else 4))

    def is_owed_a_turn(self, search: SearchLoop) -> bool:
        return bool(self._searches) and self.is_ready(search)

    def claim(self, search: SearchLoop) -> float:
        return self.share

    def propose(self, search: SearchLoop) -> None:
        for place, each in enumerate(self._searches):
            if each.turns and not each.views:
                self._searches[place] = each = self._begin(search)
            self._advance(search, each)
        self._calm += not self._searches

    def _begin(self, search: SearchLoop) -> _HoleSearch:
        """Begin around the leader or, if the last searches changed nothing, around one of the others."""
        (group, hole), fitter, hall = next(self._visits), _fitter(search).on(search.rows), search.hall
        known, around = fitter.known, hall.leader
        if self._calm >= len(known.template.holes) and known.group is None:
            around = hall.members[search.rng.integers(min(len(hall.members), 8))]
        targets = hole_targets(fitter, around, hole, group, solve=not self._calm)

        def start(X: Floats, own: Targets) -> SearchLoop:
            kept = np.isfinite(own.values + np.log(own.sigma) + X.sum(axis=1))
            if kept.sum() < 2 or not (np.ptp(own.values[kept]) and np.ptp(X[kept], axis=0).any()):
                raise ArithmeticError("there is nothing to search for")
            logarithmic = known.is_bare and search.rows.knee < math.inf
            return search.smaller(X[kept], own.values[kept], own.sigma[kept], self._inner, logarithmic)

        views = list(hole_views(known, hole, targets, search.rows.grammar, start))
        places = {column: place for place, column in enumerate(known.template.holes[hole] or ())}
        for member in hall.members[:3] if views and known.dimensions is None and self._tried else ():
            with suppress(*FAILURES):
                views[-1].search.offer_given(renumbered(member.form.form(hole, group or 0), places))
        return _HoleSearch(hole, group, around, targets, views, hall.leader.score)

    def _advance(self, search: SearchLoop, own: _HoleSearch) -> None:
        """Give each view a turn, and end the search if they are finished or if its targets are outdated."""
        own.turns += 1
        for view in own.views:
            view.search.run(_CANDIDATES_A_TURN * (own.turns > 1))
            for form in view.new_forms():
                view.score = min(view.score, self._offer(search, own, form))
        going = [view for view in own.views if not view.search.has_waited(1)]
        own.views = sorted(going, key=lambda view: view.score)[
            : _VIEWS_KEPT[min(own.turns, len(_VIEWS_KEPT)) - 1]
        ]
        fitter, leader = _fitter(search).on(search.rows), search.hall.leader
        known, has_gained = fitter.known, leader.score < own.record - 2 or leader.rows is not own.around.rows
        # What one group has gained, the others have yet to build on.
        is_news = has_gained and known.group is not None
        if has_gained and (own.turns > 1 or not own.views):
            targets = hole_targets(fitter, leader, own.hole, own.group, solve=True)
            if leader.rows is not own.around.rows or targets.differ_from(own.targets):
                own.views, is_news = [], not (leader.is_exact and not own.views)
        if not own.views:
            self._calm = 0 if is_news else self._calm + 1

    def _offer(self, search: SearchLoop, own: _HoleSearch, form: Sum) -> float:
        """Offer the template with a form in the search's hole, unless that has been tried, and return its score."""
        known = _fitter(search).known
        holes, is_grouped = len(known.template.holes), known.group is not None
        around = search.hall.leader if holes > 1 else own.around
        constants = list(slots(form))
        shape = (
            own.hole,
            with_constants(form, (s.value if s.is_power and not s.value % 0.5 else 0.1 for s in constants)),
        )
        key = shape, *(f"{slot.value:.2g}" for slot in constants), around.score * (holes > 1), search.rows
        # Forms of one shape differ from group to group only in values, which are fitted anew anyway.
        if form and key not in self._tried and not (is_grouped and self._shapes[shape] > holes):
            self._shapes[shape] += 1
            draft = of_group(around.form, own.group or 0) if is_grouped else around.form
            found = search.offer(draft.filled(own.hole, [form]))
            self._tried[key] = found.score if found else math.inf
        return self._tried.get(key, math.inf)
