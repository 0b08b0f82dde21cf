"""Shortening a candidate: sharing parameters among groups, and snapping them to simple values."""

import math
from collections.abc import Iterator

import numpy as np

from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.description import constant_length
from symlab.engine.refined.snapping import simple_numbers
from symlab.engine.refined.templates.draft_fitter import DraftFitter, nats
from symlab.engine.refined.templates.drafts import FilledTemplate, Number
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.forms import is_round
from symlab.fitting.tape import INNER, FormTape

# A weight that others can take up is led to 1 by steps of this factor, since they may not be linear.
_STRIDE, _MOST_STRIDES = 2.0, 60
# Groups are tried with one value if theirs differ by less than this many of the largest standard error.
_SHARING_REACH = 12.0


def tidied(fitter: DraftFitter, candidate: Candidate) -> Candidate:
    """Return the candidate of least description length that sharing and snapping lead to."""
    snapped = _snapped(fitter, candidate := shared(fitter, candidate))
    return candidate if snapped is candidate else shared(fitter, snapped)


def shared(fitter: DraftFitter, candidate: Candidate) -> Candidate:
    """Give the groups one value of each number in turn, the least scattered first, where that is briefer."""
    own = {place for place, unknown in enumerate(candidate.form.template.unknowns) if unknown.by is not None}
    untried = {place for place, n in enumerate(candidate.form.numbers) if n.by is not None} - own
    while untried:
        numbers = candidate.form.numbers
        scatter, place = min(
            (np.ptp(numbers[p].values) / candidate.form.errors[p], p) for p in sorted(untried)
        )
        untried.remove(place)
        if not scatter > _SHARING_REACH:
            one = Number(np.median(numbers[place].values, keepdims=True))
            tried = fitter.fit(candidate.form.with_number(place, one))
            candidate = tried if tried and nats(tried) < nats(candidate) else candidate
    return candidate


def _snapped(fitter: DraftFitter, candidate: Candidate) -> Candidate:
    """A constant that only duplicates a parameter of the template is free to go anywhere, so it goes to 1 or 0."""
    while True:
        for _, place, value, price in sorted(_offers(candidate), reverse=True):
            tried = _moved(fitter, candidate, place, value, price)
            if tried and nats(tried) < nats(candidate):
                rise = _rise(candidate, tried)
                if 2 * rise < PRIOR.furthest_snap**2 + len(candidate.form.numbers[place].values) - 1:
                    candidate = tried
                    break
        else:
            return candidate


def _rise(before: Candidate, after: Candidate) -> float:
    return before.rows.nll(after.error) - before.rows.nll(before.error)


def _offers(candidate: Candidate) -> Iterator[tuple[float, int, float, float]]:
    """Yield the nats that a snap might gain, the number's place, the simple value, and its price."""
    draft = candidate.form
    for hole in range(len(draft.fillings)):
        tape = FormTape(draft.form(hole))
        for index, place in enumerate(draft.span(hole)):
            number, error = draft.numbers[place], candidate.form.errors[place]
            if not number.is_free:
                continue
            saved = constant_length(np.abs(number.values).max(), INNER, error)
            simple = [(0.0, 0.0)] if number.by is not None else [*simple_numbers(tape, index, error)]
            if number.by is None and not draft.slots[place].is_power and not abs(number.values[0]) > error:
                simple += [(1.0, 1.0), (-1.0, 1.1)]
            for value, price in simple:
                distance = np.abs(number.values - value).max() / error
                if distance < PRIOR.furthest_snap and (gain := saved - price - distance**2 / 2) > 0:
                    yield gain, place, value, price


def _moved(
    fitter: DraftFitter, candidate: Candidate, place: int, value: float, price: float
) -> Candidate | None:
    def held(draft: FilledTemplate, value: float) -> FilledTemplate:
        is_plain = is_round(value) if draft.slots[place].is_power else abs(value) == 1
        return draft.with_number(
            place, Number(np.array([value]), None, is_plain, None if is_plain else price)
        )

    if value == 0:
        shorter = candidate.form.without(place)
        return fitter.fit(shorter) if shorter else None
    present, direct = (
        candidate.form.numbers[place].of_group(0),
        fitter.fit(held(candidate.form, value)),
    )
    strides = math.ceil(abs(math.log(value / present, _STRIDE))) if value * present > 0 else 0
    if (direct and nats(direct) < nats(candidate)) or not 1 < strides <= _MOST_STRIDES:
        return direct
    walked = candidate
    for stop in np.geomspace(present, value, strides + 1)[1:].tolist():
        tried = fitter.fit(held(walked.form, stop))
        if not tried or _rise(candidate, tried) > PRIOR.furthest_snap**2:
            return None
        walked = tried
    return walked
