"""Sums of like terms of one input, found one at a time (Mallat and Zhang's matching pursuit)."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.fitter import refitted
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.mutations.growth import Growth
from symlab.engine.refined.mutations.shapes import (
    Shape,
    bumps,
    corners,
    decays,
    edges,
    jumps,
    periodogram_peaks,
    rises,
    shape,
)
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.proposer import OpeningProposer
from symlab.engine.refined.rows import Rows
from symlab.expression.forms import Factor, Sum, Term, alone, call
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape

_FAMILIES = (
    ("sin(u)", periodogram_peaks),
    ("exp(u)", decays),
    ("exp(-u**2)", bumps),
    ("1/(1 + u**2)", bumps),
    ("tanh(u)", rises),
    ("step(u)", jumps),
    ("log(u)", edges),
)
# Rates, over the span of the input, of which every pair is tried.
_RATES = -np.geomspace(0.3, 100, 10)
_MOST_INPUTS, _MOST_TERMS = 2, 5
# The pursuit of a family ends when a term takes less than this share off the error, or than chance would.
_LEAST_GAIN, _CHANCE = 0.1, 12


class Pursuit(OpeningProposer):
    """Offers each family's sums, on a constant, of the inputs that matter most; and a line, straight or with bends."""

    name = "pursuit"

    def open(self, search: SearchLoop) -> None:
        for rows in search.rows.origins if len(search.rows.ranked) <= 2 * _MOST_INPUTS else ():
            functions = rows.grammar.functions
            for column in rows.ranked[:_MOST_INPUTS].tolist():
                if "exp" in functions and not search.hall.leader.is_exact:
                    with suppress(*FAILURES):
                        search.offer(_two_decays(rows, column), rows=rows, wanted=0.0)
                for family in filter(None, (shape(*entry, functions) for entry in _FAMILIES)):
                    with suppress(*FAILURES):
                        _pursue(search, search.fitter.first(rows), family, column)
                search.offer(line := (Term(1.0), Term(0.5, (Factor(column),))), rows=rows)
                if bend := shape("abs(u)", corners, functions):
                    with suppress(*FAILURES):
                        _pursue(search, refitted(line, rows, 5), bend, column)


def _pursue(search: SearchLoop, last: Candidate, family: Shape, column: int) -> None:
    rows, growth = last.rows, Growth(last.rows, Chooser(search.rng))
    enough = 1 - max(_LEAST_GAIN, min(_CHANCE / rows.count, 0.5))
    for _ in range(_MOST_TERMS):
        if search.hall.leader.is_exact:
            return
        form = growth.add_shape(last.form, family, alone(Factor(column)))
        grown = search.offer(form, rows=rows, wanted=enough * last.error)
        if not grown or grown.error > enough * last.error:
            return
        last = grown


def _two_decays(rows: Rows, column: int) -> Sum:
    """Return two decays on a constant. Where they nearly cancel, neither is a gain alone."""
    decay = Term(1.0, (call("exp", (Term(np.nan, (Factor(column),)),)),))
    tape = FormTape((decay, decay, Term(1.0)))
    rates = list(combinations(_RATES / np.ptp(rows.X[:, column]), 2))
    starts = np.tile(tape.constants, (len(rates), 1))
    starts[:, np.isnan(tape.constants)] = rates
    tape.constants = starts[Curves(rows.X, rows.y[None], rows.weights[None]).screen(tape, starts).argmin()]
    return tape.form
