"""Stepwise regression inside a form: any constant may come to depend on other variables.

Adding a term to any sum moves the prediction along a known direction, so one projection, which is Rao's score
test, rates every term in every place. The best are fitted, and terms that lose their use are dropped.
"""

import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.parts.gaps import orthonormal
from symlab.expression.algebra import contents
from symlab.expression.forms import Call, Factor, Sum, Term, bracket, sums, with_sum
from symlab.fitting.cost import Cost
from symlab.fitting.tape import EXPONENT, FormTape
from symlab.skeletons.edits import reductions
from symlab.skeletons.merge.dictionary import Dictionary
from symlab.skeletons.skeleton import outline, size, tape_for, tidy

# Student's tails keep a few rows near a pole from deciding everything.
TAILS = 4.0

_LARGEST = 28
_TERMS_FITTED = 2
# Rounds for a trial and for what is kept, and the gain at which they end.
_TRIAL_ROUNDS, _ROUNDS, _TOLERANCE = 4, 15, 3e-3


class _Rated(NamedTuple):
    """`misfit` is the logarithm of the error."""

    score: float
    misfit: float
    form: Sum


class Stepwise:
    """The score is the logarithm of the error, which counts as no less than `floor`, plus `price` times the size."""

    def __init__(self, cost: Cost, dictionary: Dictionary, floor: float, price: float) -> None:
        self.cost, self.dictionary, self.floor, self.price = cost, dictionary, floor, price
        self._terms: Floats = dictionary.values(cost.table)

    @np.errstate(all="ignore")
    def select(self, form: Sum, additions: int) -> Sum:
        """Fit the form, then add and drop terms while the score falls, adding at most `additions`."""
        best = current = self._pruned(self._fit(form))
        misses = 0
        for _ in range(additions):
            if not math.log(2 * self.floor) < current.misfit < math.inf or misses == 2:
                break
            # A term may pay only together with the next, so the first that does not pay stays for one round.
            current = min(
                map(self._fit, self._additions(current.form)), key=lambda each: each.score, default=current
            )
            if (pruned := self._pruned(current)).score < best.score - self.price / 4:
                best, current, misses = pruned, pruned, 0
            else:
                misses += 1
        return best.form

    def _fit(self, form: Sum, rounds: int = _ROUNDS) -> _Rated:
        tape = tape_for(form, outline(form))
        error = math.sqrt(tape.descend(self.cost, rounds, _TOLERANCE).misfit / self.cost.rows)
        form, misfit = tidy(tape.form), math.log(math.hypot(error, self.floor))
        return _Rated(misfit + self.price * size(outline(form)), misfit, form)

    def _pruned(self, rated: _Rated) -> _Rated:
        """Drop the term that is missed least, for as long as the score falls."""
        while rated.score < math.inf:
            trials = (self._fit(form, _TRIAL_ROUNDS) for form in reductions(rated.form) if form)
            smaller = min(trials, key=lambda each: each.score, default=None)
            if not smaller or not (smaller := self._fit(smaller.form)).score < rated.score:
                break
            rated = smaller
        return rated

    def _additions(self, form: Sum) -> list[Sum]:
        """Return the form with each of the few new terms that promise most."""
        spare, form = _LARGEST - size(outline(form)), _with_holes(form)
        tape = FormTape(form)
        residuals, slopes = tape.linearise(self.cost)
        is_hole = ((tape.constants == 0) & (tape.roles != EXPONENT))[tape.free]
        basis = orthonormal(slopes[~is_hole])
        residuals = residuals - residuals @ basis.T @ basis
        gains = []
        for slope in slopes[is_hole]:
            lengths = self._terms**2 @ slope**2
            novelty = lengths - ((self._terms @ (basis * slope).T) ** 2).sum(axis=1)
            overlaps = self._terms @ (residuals * slope)
            share = np.minimum(overlaps**2 / novelty / (residuals @ residuals), 1 - 1e-12)
            is_possible = (novelty > 1e-9 * lengths) & (self.dictionary.sizes <= spare)
            gains.append(
                np.where(is_possible, -np.log1p(-share) / 2 - self.price * self.dictionary.sizes, -np.inf)
            )
        places = list(sums(form))
        best = [
            divmod(int(index), len(self._terms))
            for index in np.argsort(-np.array(gains), axis=None)[:_TERMS_FITTED]
        ]
        return [
            _without_holes(
                with_sum(form, places[place][0], (*places[place][1], Term(0.0, self.dictionary.term(term))))
            )
            for place, term in best
            if gains[place][term] > -2 * self.price
        ]


def _with_holes(form: Sum) -> Sum:
    """Return an equal form in which each function's weight is a sum, and each sum starts with a term of weight 0."""
    terms = [Term(0.0)]
    for weight, factors in (term for term in form if term.weight):
        powers = tuple(factor for factor in factors if not isinstance(factor.base, Call))
        calls = [
            Factor(Call(base.name, tuple(map(_with_holes, base.arguments))), exponent)
            for base, exponent in factors
            if isinstance(base, Call)
        ]
        is_open = not calls or any(contents(each) and each.exponent == 1 for each in calls)
        terms.append(
            Term(weight, (*powers, *calls) if is_open else (bracket((Term(0.0), Term(1.0, powers))), *calls))
        )
    return tuple(terms)


def _without_holes(form: Sum) -> Sum:
    for path, _ in reversed(list(sums(form))):
        inside = next(inside for place, inside in sums(form) if place == path)
        form = with_sum(form, path, tuple(term for term in inside if term != Term(0.0)))
    return form
