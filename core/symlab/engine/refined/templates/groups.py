"""One form for several groups: fitting it to each, and spelling it so that they can share parameters."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.templates.draft_fitter import DraftFitter
from symlab.engine.refined.templates.drafts import FilledTemplate, Number, slots
from symlab.expression.algebra import completed_square, contents, opened
from symlab.expression.forms import (
    Sum,
    Term,
    bracket,
    divided,
    raised,
    replaced,
    sums,
    with_constants,
    with_sum,
)
from symlab.fitting.cost import Cost

_ROUNDS, _TOLERANCE = 30, 1e-4
# A group's fit is in the wrong valley if its misfit a row is this many times the best group's.
_ASTRAY = 2.5
# A form is given up once, guesses and all, it leaves a group with this many times the leader's misfit.
_HOPELESS = 2.0
_MOST_SPELLINGS, _SPELLINGS_TRIED = 60, 2
# Groups whose values differ by less than this share are as good as equal.
_LEAST_SCATTER = 0.003


def of_group(draft: FilledTemplate, group: int) -> FilledTemplate:
    """Return the draft with one group's values alone."""
    numbers = (
        number._replace(values=np.array([number.of_group(group)]), by=None) for number in draft.numbers
    )
    return replace(draft, numbers=tuple(numbers))


def loosened(draft: FilledTemplate) -> FilledTemplate:
    """Return the draft with every weight free, since what is 1 in one group need not be so in another."""
    numbers = (
        number if slot.is_power or slot.is_anchor else Number(number.values)
        for number, slot in zip(draft.numbers, draft.slots, strict=True)
    )
    return replace(draft, numbers=tuple(numbers))


def for_each_group(fitter: DraftFitter, draft: FilledTemplate, leader: Candidate | None) -> FilledTemplate:
    """Return a draft that has one value of each number, with each group's own best values of those that are free."""
    tape, owners = fitter.tape(draft)
    every, rows = fitter.rows, fitter.group_rows
    bars = np.full(len(rows), math.inf)
    if leader:
        residuals = fitter.tape(leader.form)[0].residuals(every.cost)
        bars = np.array([np.mean(residuals[each] ** 2) for each in rows]) + every.exact
    costs = [Cost.of(every.X[i], every.y[i], 1 / every.weights[i], every.knee, every.tails) for i in rows]
    values, misfits = np.tile(tape.parameters, (len(rows), 1)), np.full(len(rows), math.inf)

    def descend(group: int, start: Floats) -> None:
        tape.parameters = start
        misfit = tape.descend(costs[group], _ROUNDS, _TOLERANCE).misfit / len(rows[group])
        if misfit < 0.99 * misfits[group]:
            values[group], misfits[group] = tape.parameters, misfit

    def astray() -> list[int]:
        least = np.sort(misfits)[len(rows) // 8]
        return np.flatnonzero(~(misfits < np.minimum(_ASTRAY * least, _HOPELESS * bars))).tolist()

    for group in range(len(rows)):
        descend(group, values[group])
    for group in astray() if (misfits < _HOPELESS * bars).any() else ():
        for other in np.argsort(misfits)[: len(rows) // 2][:4]:
            descend(group, values[other].copy())
        if group in astray() and (guess := fitter.on(rows[group]).guessed(draft)):
            signs, numbers = np.array(draft.written.signs), [guess.numbers[p] for p in draft.written.places]
            descend(group, (signs * [number.of_group(0) for number in numbers])[owners])
        if misfits[group] > _HOPELESS * bars[group]:
            break
    numbers = [
        number._replace(by=fitter.known.group) if number.is_free else number for number in draft.numbers
    ]
    for k, column in zip(owners.tolist(), values.T, strict=True):
        place = draft.written.places[k]
        numbers[place] = numbers[place]._replace(values=draft.written.signs[k] * column)
    return replace(draft, numbers=tuple(numbers))


def respelt(draft: FilledTemplate, by: int, groups: int) -> Iterator[FilledTemplate]:
    """Yield the spellings of each filling in which the groups' values scatter least, if less than they do now.

    Groups may share x0 in k*(x - x0), and nothing in k*x - b.
    """
    for hole in range(len(draft.fillings)):
        first = tuple(draft.form(hole, group) for group in range(groups))
        found = {first: _scatter(first)}
        for _ in range(2):
            for forms in list(found):
                for spelling in zip(*map(_spellings, forms), strict=False):
                    if len(found) == _MOST_SPELLINGS:
                        break
                    if spelling not in found and len({*map(_shape, spelling)}) == 1:
                        found[spelling] = _scatter(spelling)
        better = {
            round(scatter, 6): forms
            for forms, scatter in reversed(found.items())
            if scatter < found[first] - 0.1
        }
        for scatter in sorted(better)[:_SPELLINGS_TRIED]:
            yield draft.filled(hole, better[scatter], by)


def _shape(form: Sum) -> Sum:
    return with_constants(form, iter(float, 1.0))


def _scatter(forms: tuple[Sum, ...]) -> float:
    """Return about the nats a group that it takes to state their values."""
    table = np.array([[slot.value for slot in slots(form)] for form in forms])
    varying = table[:, np.ptp(table, axis=0) > 0]
    return float(np.log1p(varying.std(axis=0) / np.abs(varying).mean(axis=0) / _LEAST_SCATTER).sum())


def _spellings(form: Sum) -> Iterator[Sum]:
    """Yield forms with the same values. Which ones, and in which order, depends only on the form's shape."""
    for path, inside in sums(form):
        for terms in _sum_spellings(inside):
            yield with_sum(form, path, terms)


def _sum_spellings(inside: Sum) -> Iterator[Sum]:
    yield opened(inside)
    for t, (weight, factors) in enumerate(inside):
        if inside[1:]:
            yield (Term(weight, (bracket(divided(inside, weight or 1.0)),)),)
        for f, factor in enumerate(factors):
            for scale in (abs(term.weight) or 1.0 for term in contents(factor)):
                rescaled = bracket(divided(contents(factor), scale), factor.exponent)
                outside = float(weight * np.float64(scale) ** factor.exponent)
                yield replaced(inside, t, Term(outside, replaced(factors, f, rescaled)))
        for cross in inside:
            if factors and raised(cross.factors, 2.0) == factors:
                with suppress(ArithmeticError):
                    square, left = completed_square(inside[t], cross)
                    rest = [
                        term for term in inside if term.factors not in (factors, cross.factors, left.factors)
                    ]
                    like = sum(term.weight for term in inside if term.factors == left.factors)
                    yield square, *rest, Term(left.weight + like, left.factors)
