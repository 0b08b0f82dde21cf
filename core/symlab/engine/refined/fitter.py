"""From a proposed form to candidates: fitting its constants, shortening it, and measuring its description."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.description import description_length, tangle
from symlab.engine.refined.hall_of_fame import HallOfFame
from symlab.engine.refined.hazards import Probes
from symlab.engine.refined.linearisation import fragility, shorten, validation_errors
from symlab.engine.refined.mutations.switches import place_switches
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import FITTING, PRIOR
from symlab.expression.algebra import simplify
from symlab.expression.conversion import to_postfix
from symlab.expression.forms import Sum, Term
from symlab.fitting.tape import EXPONENT, FormTape, Tape

_MOST_SHORTENINGS = 12


class Proposal(NamedTuple):
    """A form whose constants may be rough, and the rows that it reads.

    Fitting gives up early on a form that will not match its `parent`. The proposer wants it scored if its error is
    under `wanted`, even if the hall of fame has no use for it. If it is meant `as_written`, the 1 in `cosh(u) - 1`
    stays so.
    """

    form: Any
    rows: Rows
    parent: Candidate | None = None
    wanted: float = math.inf
    as_written: bool = False


class Fitter(Protocol):
    """Knows one kind of form. Its candidates have no score yet."""

    def first(self, rows: Rows) -> Candidate:
        """Return the candidate that a search begins with."""

    def develop(self, proposal: Proposal, hall: HallOfFame) -> Iterator[Candidate]:
        """Yield the fitted form and ever shorter versions of it, as far as the hall or the proposer may want them."""

    def refit(self, candidate: Candidate, rows: Rows) -> Candidate:
        """Return a candidate fitted to other rows in the same scales."""

    def values(self, candidate: Candidate, rows: Rows) -> Floats:
        """Return its value on each of these rows."""


def assessed(
    form: Any, tape: Tape, rows: Rows, error: float, length: float, size: int, knots: int
) -> Candidate:
    """Return a fitted form as a candidate, with its hazards and its error on left-out groups. `knots` is its tangle."""
    probes, validation = rows.tool(Probes), error
    length = probes.burdened(length, tape, error)
    if rows.grouped and error > rows.exact:
        validation = validation_errors(tape, rows.cost, rows.bounds, error).sum() * probes.suspicion(tape)
    elif error > rows.exact and size > PRIOR.readable_size:
        validation *= fragility(tape, rows.cost)
    functions = int(np.count_nonzero(tape.steps[:, 0] >= 0))
    length = length if math.isfinite(length + validation) else math.inf
    return Candidate(form, rows, size, len(tape.linear), functions, knots, error, float(validation), length)


class SumFitter:
    """Fits free forms, in which every constant is a parameter."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng

    def first(self, rows: Rows) -> Candidate:
        tape = FormTape((Term(float(np.median(rows.y)) or 1.0),))
        return _candidate(tape, rows, tape.descend(rows.cost, FITTING.rounds).misfit, 1)

    def refit(self, candidate: Candidate, rows: Rows) -> Candidate:
        return refitted(candidate.form, rows, candidate.size)

    def values(self, candidate: Candidate, rows: Rows) -> Floats:
        return rows.in_scales(candidate.rows.scales).values(candidate.form)[: rows.count]

    def develop(self, proposal: Proposal, hall: HallOfFame) -> Iterator[Candidate]:
        form, rows, parent, wanted, as_written = proposal
        standard, rounds = rows.scales.standard, _rounds(rows)
        threshold = parent.error + rows.exact if parent else math.inf
        sharing = standard and self._rng.random() < FITTING.sharing_chance
        # What shortening may add to the error: from about what chance does, up to a half.
        tolerance = (1.5 / rows.count) ** self._rng.random() * max(0.5, 8 / rows.count)
        tape = FormTape(form).hold_ones() if standard or as_written else FormTape(form)
        for stage in range(_MOST_SHORTENINGS):
            error = tape.descend(rows.cost, rounds, threshold=2 * threshold if stage else threshold).misfit
            if error < math.inf and place_switches(tape, rows.cost):
                error = tape.descend(rows.cost, rounds).misfit
            # Whatever the algebra saves, a form keeps about so many nodes.
            fewest = max(len(tape.steps) * 2 // 3, len(tape.steps) * 4 // 3 - 16)
            if not error < max(wanted, hall.threshold(rows, fewest), 2 * rows.exact):
                return
            if not stage:
                form = simplify(fitted := tape.form, rows.grammar)
                tape = (tape if form == fitted else FormTape(form)).hold_ones()
            if not form:
                return
            postfix = to_postfix(form, rows.grammar.functions)
            size = len(postfix) if postfix else len(tape.steps)
            powers = np.abs(tape.constants[tape.roles == EXPONENT]).tolist()
            loose, excess = [power for power in powers if power % 0.5], size - hall.max_nodes
            is_sound = postfix and min(loose, default=1) > FITTING.flattest_power
            # A form with a constant for every row would fit anything.
            is_sound = is_sound and max(powers) <= FITTING.steepest_power and tape.free.sum() < rows.count
            if is_sound and (hall.may_take(rows, size, error) or (error < wanted and excess <= 0)):
                with suppress(*FAILURES):
                    yield _candidate(tape, rows, error, size)
            # Only a form that is too long is shortened for the proposer's sake.
            goal = max(hall.threshold(rows, size - 4 - 6 * len(loose)), wanted * (excess > 0), rows.exact)
            if error > goal:
                return
            force = max(8 * len(loose), excess // 2 if excess > 12 else excess)
            rise = shorten(tape, rows.cost, tolerance * error + rows.exact / 4, force, sharing, self._rng)
            if rise is None or (
                excess > 0
                and error + rise / 2 > max(hall.threshold(rows, size - excess - 4), wanted, 2 * rows.exact)
            ):
                return
            tape = FormTape(form := simplify(tape.form, rows.grammar)).hold_ones()


def refitted(form: Sum, rows: Rows, size: int) -> Candidate:
    """Return a form that has so many nodes as a candidate, with its structure as it is."""
    tape = FormTape(form).hold_ones()
    place_switches(tape, rows.cost)
    return _candidate(tape, rows, tape.descend(rows.cost, _rounds(rows)).misfit, size)


def _rounds(rows: Rows) -> int:
    """An exact law is worth following down a long valley. On many rows, more candidates pay better."""
    return max(min(FITTING.rounds, FITTING.row_rounds // rows.count), 6)


def _candidate(tape: FormTape, rows: Rows, error: float, size: int) -> Candidate:
    form: Sum = tape.form
    return assessed(form, tape, rows, error, description_length(form, tape, rows, error), size, tangle(form))
