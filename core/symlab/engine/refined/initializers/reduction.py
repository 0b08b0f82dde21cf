"""Searching in fewer variables: one view of the law after another, each until its search is stuck."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.random import Generator

from symlab.engine.refined.initializers.symmetry import View, scalings, shifts
from symlab.engine.refined.law_search import LawSearch
from symlab.engine.refined.population import FAILURES, Member
from symlab.engine.refined.sample import Loss, Sample, SampledRows
from symlab.engine.refined.scales import Scales, magnitude
from symlab.engine.refined.tuning import LAW_SEARCH
from symlab.expression.forms import Factor, Sum, alone, raised, scaled

_FEWEST_ROWS = 40
_VIEWS_A_SURVEY = 3
# Up to this many variables, this share of a view's children are rational guesses.
_FEW_VARIABLES, _RATIONAL_SHARE = 4, 0.6

# A generation's new forms, of the sample's inputs. None is a generation of rest.
Finds = list[Sum] | None


class Reduction:
    def __init__(self, sample: Sample, p_crossover: float, children: int, rng: Generator) -> None:
        self._sample, self._p_crossover, self._children, self._rng = sample, p_crossover, children, rng

    def generations(self) -> Iterator[Finds]:
        """Do one generation's work for each item. The more surveys have failed, the longer the rests."""
        for survey in count() if len(self._sample.rows.y) >= _FEWEST_ROWS else ():
            for view in self._survey(survey):
                with suppress(*FAILURES):
                    view = self._shifted(view)
                    if len(view.variables) <= max(_FEW_VARIABLES, len(self._sample.ranked) - 1):
                        yield from self._explore(view)
                yield None
            yield from [None] * (3 + 4 * survey)

    def _survey(self, number: int) -> list[View]:
        """Return views from a new surrogate: the first time the simplest, and later any, either way up."""
        views = []
        with suppress(*FAILURES):
            views = scalings(self._sample, self._rng, logged=number % 2 == 1)
        if not views:
            return [View((), tuple(alone(Factor(column)) for column in self._sample.ranked.tolist()))]
        drawn = [
            self._turned(views[(k - 1) % len(views)]) for k in self._rng.geometric(0.35, _VIEWS_A_SURVEY)
        ]
        return drawn if number else (views + drawn)[:_VIEWS_A_SURVEY]

    def _turned(self, view: View) -> View:
        """Return the view with some of its groups upside down."""
        groups = [variable[0].factors for variable in view.variables]
        turned = [
            raised(group, -1.0) if group[1:] and self._rng.random() < 0.5 else group for group in groups
        ]
        return View(view.prefix, tuple(alone(*group) for group in turned))

    def _shifted(self, view: View) -> View:
        """Return the view with its variables merged into sums, where they enter only so."""
        if not view.variables[1:]:
            return view
        sample, view = _seen(self._sample, view)
        merged = map(View((), view.variables).lifted, shifts(sample, self._rng))
        return View(view.prefix, tuple(merged) or view.variables)

    def _explore(self, view: View) -> Iterator[Finds]:
        sample, view = _seen(self._sample, view)
        search = LawSearch(
            sample, self._p_crossover, self._rng, _RATIONAL_SHARE * (len(view.variables) <= _FEW_VARIABLES)
        )
        search.open(thorough=False)
        search.open(thorough=True)
        reported: set[Member] = set()
        while not search.is_spent:
            search.search(self._children)
            fresh = [member for member in search.leaders() if member not in reported]
            reported.update(fresh)
            yield [view.lifted(scaled(member.form, sample.scales.target)) for member in fresh]


def _seen(sample: Sample, view: View) -> tuple[Sample, View]:
    """Return the rows through a view, with errors of the same size, and the view with variables of size 1."""
    X = np.column_stack([sample.values(variable)[: sample.count] for variable in view.variables])
    prefix, sizes = sample.values(alone(*view.prefix))[: sample.count], magnitude(X)
    rows = SampledRows(X / sizes, sample.y / prefix, 1 / np.abs(sample.weights * prefix), sample.rows.folds)
    grammar = replace(sample.scales.grammar, positive=frozenset(np.flatnonzero(X.min(axis=0) > 0).tolist()))
    scales = Scales(0 * sizes, np.ones_like(sizes), float(np.median(np.abs(rows.y))), grammar)
    knee = np.quantile(np.abs(rows.y), LAW_SEARCH.knee_quantile) if sample.loss.knee < np.inf else np.inf
    seen = Sample(rows, scales, Loss(float(knee), sample.loss.tails), sample.exact)
    if not np.isfinite(seen.cost.table**2).all() or len(seen.ranked) < len(view.variables):
        raise ArithmeticError("a variable of the view is constant, or has no value on a row")
    return seen, View(view.prefix, tuple(map(scaled, view.variables, (1 / sizes).tolist())))
