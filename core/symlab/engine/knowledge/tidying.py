"""Shortening a candidate: sharing parameters among groups, and snapping them to simple values."""

import math
from collections.abc import Iterator

import numpy as np

from symlab.engine.knowledge.drafts import FilledTemplate, Number
from symlab.engine.knowledge.judge import Candidate, Judge, digits
from symlab.engine.refined.selection.snapping import simple_numbers
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.forms import is_round
from symlab.fitting.tape import FormTape

# A weight that others can take up is led to 1 by steps of this factor, since they may not be linear.
_STRIDE, _MOST_STRIDES = 2.0, 60
# Groups are tried with one value if theirs differ by less than this many of the largest standard error.
_SHARING_REACH = 12.0


def tidied(judge: Judge, candidate: Candidate) -> Candidate:
    """Return the briefest that sharing and snapping lead to."""
    before = candidate
    candidate = _snapped(judge, shared(judge, candidate))
    if candidate is before:
        return before
    return judge.fit(shared(judge, candidate).draft) or before


def shared(judge: Judge, candidate: Candidate) -> Candidate:
    """Give the groups one value of each number in turn, the least scattered first, where that is briefer."""
    own = {place for place, unknown in enumerate(candidate.draft.template.unknowns) if unknown.by is not None}
    untried = {place for place, n in enumerate(candidate.draft.numbers) if n.by is not None} - own
    while untried:
        numbers = candidate.draft.numbers
        scatter, place = min((np.ptp(numbers[p].values) / candidate.errors[p], p) for p in sorted(untried))
        untried.remove(place)
        if not scatter > _SHARING_REACH:
            one = Number(np.median(numbers[place].values, keepdims=True))
            tried = judge.refit(candidate.draft.with_number(place, one), candidate)
            candidate = tried if tried and tried.length < candidate.length else candidate
    return candidate


def _snapped(judge: Judge, candidate: Candidate) -> Candidate:
    """A constant that only duplicates a parameter of the template is free to go anywhere, so it goes to 1 or 0."""
    while True:
        for _, place, value, price in sorted(_offers(candidate), reverse=True):
            tried = _moved(judge, candidate, place, value, price)
            if tried and tried.length < candidate.length:
                rise = max(tried.surprise, judge.exact) - max(candidate.surprise, judge.exact)
                if 2 * rise < PRIOR.furthest_snap**2 + len(candidate.draft.numbers[place].values) - 1:
                    candidate = tried
                    break
        else:
            return candidate


def _offers(candidate: Candidate) -> Iterator[tuple[float, int, float, float]]:
    """Yield the nats that a snap might gain, the number's place, the simple value, and its price."""
    draft = candidate.draft
    for hole in range(len(draft.fillings)):
        tape = FormTape(draft.form(hole))
        for index, place in enumerate(draft.span(hole)):
            number, error = draft.numbers[place], candidate.errors[place]
            if not number.is_free:
                continue
            saved = float(digits(number.values, error).max())
            simple = [(0.0, 0.0)] if number.by is not None else [*simple_numbers(tape, index)]
            if number.by is None and not draft.slots[place].is_power and not abs(number.values[0]) > error:
                simple += [(1.0, 1.0), (-1.0, 1.1)]
            for value, price in simple:
                distance = np.abs(number.values - value).max() / error
                if distance < PRIOR.furthest_snap and (gain := saved - price - distance**2 / 2) > 0:
                    yield gain, place, value, price


def _moved(judge: Judge, candidate: Candidate, place: int, value: float, price: float) -> Candidate | None:
    def held(draft: FilledTemplate, value: float) -> FilledTemplate:
        is_plain = is_round(value) if draft.slots[place].is_power else abs(value) == 1
        return draft.with_number(
            place, Number(np.array([value]), None, is_plain, None if is_plain else price)
        )

    if value == 0:
        shorter = candidate.draft.without(place)
        return judge.refit(shorter, candidate) if shorter else None
    present, direct = (
        candidate.draft.numbers[place].of_group(0),
        judge.refit(held(candidate.draft, value), candidate),
    )
    strides = math.ceil(abs(math.log(value / present, _STRIDE))) if value * present > 0 else 0
    if (direct and direct.length < candidate.length) or not 1 < strides <= _MOST_STRIDES:
        return direct
    walked = candidate
    for stop in np.geomspace(present, value, strides + 1)[1:].tolist():
        tried = judge.refit(held(walked.draft, stop), candidate)
        if not tried or tried.surprise > max(candidate.surprise, judge.exact) + PRIOR.furthest_snap**2:
            return None
        walked = tried
    return walked
