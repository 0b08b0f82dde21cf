"""Proposers that run the loop on a smaller problem: afresh on fewer rows, or in fewer variables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.initializers.symmetry import View, scalings, shifts
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.proposer import StepwiseProposer
from symlab.engine.refined.proposers.breeding import Mutation, Shortening
from symlab.engine.refined.proposers.guessing import Angles, RandomRegressions, Ratios
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import EFFORT
from symlab.expression.forms import Factor, alone, raised

_CANDIDATES_A_TURN = 25


def _fresh_finds(inner: SearchLoop) -> Iterator[list[Candidate]]:
    """Run a search a turn at a time until it is finished, and yield the promising forms that are new."""
    reported: set[Candidate] = set()
    while not (reported and inner.is_finished):
        inner.run(_CANDIDATES_A_TURN)
        fresh = [member for member in inner.hall.promising() if member not in reported]
        reported.update(fresh)
        yield fresh


def _law_rows(search: SearchLoop) -> Rows:
    """Return a few of the rows. A long leader that leaves only noise has smoothed them, so its values stand in."""
    rows, leader = search.rows.subset(EFFORT.law_rows, search.rng), search.hall.leader
    if not (search.has_pattern or leader.is_exact) and search.rng.random() < 0.5:
        rows = replace(rows, y=search.fitter.values(leader, rows), is_known=False)
    return replace(rows, folds=0 * rows.folds, screened=search.rows.ranked)


class FreshStarts(StepwiseProposer):
    """Searches anew from a single guess, so as not to end where the usual guesses lead.

    The searches take turns to count misses as the noise has them, in logarithms, and by plain least squares, since
    a form that is still far from the law is judged poorly by the noise.
    """

    name, share, delay = "fresh starts", 1.5, 50.0

    def turns(self, search: SearchLoop) -> Iterator[None]:
        for restart in count():
            with suppress(*FAILURES):
                own = _law_rows(search)
                rows = (
                    own.in_logarithms(EFFORT.forgiving_tails)
                    if restart % 6 == 2 or own.knee < np.inf
                    else own
                )
                if restart % 6 == 5 and not own.is_known:
                    rows = replace(own, sigma=np.ones(own.count), knee=np.inf, tails=np.inf)
                proposers = (RandomRegressions, Mutation, Angles, Shortening) if restart else None
                for finds in _fresh_finds(search.on(rows, proposers)):
                    for member in finds:
                        search.take(member)
                    yield
            yield


class Reduction(StepwiseProposer):
    """Searches for the law as a monomial times a function of fewer variables, in one view after another."""

    name, share, delay = "reduction", 3.0, 100.0
    _FEWEST_ROWS, _MOST_INPUTS, _VIEWS_A_SURVEY = 40, 10, 3
    # What a surrogate costs, in candidates.
    _SURROGATE_WORK = 60

    def is_ready(self, search: SearchLoop) -> bool:
        has_room = search.rows.count >= self._FEWEST_ROWS and len(search.rows.ranked) <= self._MOST_INPUTS
        return has_room and super().is_ready(search)

    def claim(self, search: SearchLoop) -> float:
        return self.share * search.prospects.hope**2 + 1e-9

    def turns(self, search: SearchLoop) -> Iterator[None]:
        for survey in count():
            rows = _law_rows(search)
            for view in self._survey(search, rows, survey):
                with suppress(*FAILURES):
                    yield from self._explore(search, rows, view)
                yield

    def _survey(self, search: SearchLoop, rows: Rows, number: int) -> list[View]:
        """Return views from a new surrogate: the first time the simplest, and later any, either way up."""
        views, rng = [], search.rng
        # The more surveys have failed, the longer the next one waits.
        search.postpone(self, 300 * number)
        search.spend(self._SURROGATE_WORK * (len(rows.ranked) > 1))
        with suppress(*FAILURES):
            views = scalings(rows, rng, logged=number % 2 == 1)
        if not views:
            return [View((), tuple(alone(Factor(column)) for column in rows.ranked.tolist()))]

        def turned(view: View) -> View:
            groups = [variable[0].factors for variable in view.variables]
            flipped = (raised(group, -1.0) if group[1:] and rng.random() < 0.5 else group for group in groups)
            return View(view.prefix, tuple(alone(*group) for group in flipped))

        drawn = [turned(views[(k - 1) % len(views)]) for k in rng.geometric(0.35, self._VIEWS_A_SURVEY)]
        return drawn if number else (views + drawn)[: self._VIEWS_A_SURVEY]

    def _explore(self, search: SearchLoop, rows: Rows, view: View) -> Iterator[None]:
        """Merge the view's variables into sums where they enter only so, and search through it."""
        inner = self._through(search, rows, view)
        if view.variables[1:]:
            search.spend(self._SURROGATE_WORK)
            scales = inner.rows.scales
            merged = (
                replace(scales.raw, target=scales.target).adopt(s, scales)
                for s in shifts(inner.rows, search.rng)
            )
            if variables := tuple(map(View((), view.variables).lifted, merged)):
                inner = self._through(search, rows, view := View(view.prefix, variables))
        if len(view.variables) < len(rows.ranked) or Ratios().is_ready(inner):
            for finds in _fresh_finds(inner):
                for member in finds:
                    form = inner.rows.scales.raw.adopt(member.form, member.rows.scales)
                    search.offer(view.lifted(form), wanted=0.0)
                yield

    def _through(self, search: SearchLoop, rows: Rows, view: View) -> SearchLoop:
        def values(form: tuple) -> Floats:
            return rows.values(form)[: rows.count]

        X, prefix = np.column_stack(list(map(values, view.variables))), values(alone(*view.prefix))
        proposers = (*search.plan.for_parts, Ratios)
        return search.smaller(X, rows.y / prefix, rows.sigma / np.abs(prefix), proposers, rows.knee < np.inf)
