"""Candidates as equations to read: in the user's units, in their shortest spelling, and with simple constants."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.line_shapes import has_peaks, peak_names, with_named_peaks
from symlab.engine.refined.mutations.switches import place_switches
from symlab.engine.refined.noise import SearchNoise
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.snapping import tidied
from symlab.engine.refined.surveys import leniency, with_plain_terms
from symlab.engine.refined.training import Training
from symlab.engine.refined.tuning import PRIOR
from symlab.errors import InputError
from symlab.expression.conversion import to_postfix, written_out
from symlab.expression.forms import Sum, inputs, is_round, renumbered, sums
from symlab.fitting.cost import in_blocks
from symlab.fitting.formulas.found import fit_found, to_the_step, with_errors
from symlab.fitting.tape import FormTape
from symlab.model import Equation, Parameters
from symlab.names import split_name

# A weight this near to 1 is worth testing for being 1.
_NEAR_ONE = 0.1
# A form of standardised inputs is tried in raw ones if it then has at most this many nodes too many.
_SAVED_BY_TIDYING = 4


class Writer(Protocol):
    """Turns one kind of candidate into equations. ArithmeticError means that it cannot be written."""

    def sketch(self, candidate: Candidate) -> Equation:
        """Return it as an equation, as cheaply as possible."""

    def equation(self, candidate: Candidate) -> Equation:
        """Return it as an equation for the front."""

    def entrants(self, finalists: list[Candidate], max_nodes: int) -> tuple[list[Candidate], float]:
        """Return the candidates to pick from, and the leniency with which they are to be scored."""

    def polished(self, candidate: Candidate) -> Candidate:
        """Return it with the size and the length that it has in its shortest spelling."""

    def finished(self, candidate: Candidate, max_nodes: int) -> Iterator[Equation]:
        """Yield the ways to write it with parameters that are fitted to every row, the most readable first."""


def with_final_values(
    equation: Equation, training: Training, noise: SearchNoise, simple: Collection[float]
) -> Equation:
    """Return an equation with its final values, their errors and its noise. Values of a `simple` size stay."""
    rounded = [name for name, value in equation.values.items() if abs(value) in simple]
    try:
        return fit_found(equation, training.observed, noise.asked, rounded, noise.kind)
    except InputError as error:
        raise ArithmeticError from error


class SumWriter:
    """Writes free forms."""

    def __init__(self, training: Training, noise: SearchNoise) -> None:
        self._training, self._noise = training, noise

    def sketch(self, candidate: Candidate) -> Equation:
        scales = candidate.rows.scales
        return scales.written.equation(scales.write(candidate.form), self._training.columns)

    def equation(self, candidate: Candidate) -> Equation:
        form, scales = _with_peaks_by_name(*as_written(candidate))
        return scales.equation(form, self._training.columns)

    def entrants(self, finalists: list[Candidate], max_nodes: int) -> tuple[list[Candidate], float]:
        entrants, lenient = list(finalists), leniency(finalists[0])
        for finalist in finalists if lenient else ():
            with suppress(*FAILURES):
                entrants += filter(None, [with_plain_terms(finalist, max_nodes)])
        return entrants, lenient

    def polished(self, candidate: Candidate) -> Candidate:
        """A constant that is 1 in the user's units costs no node, and decides between forms that are nearly tied."""
        scales = candidate.rows.scales
        if scales.standard:
            return candidate
        form = scales.write(candidate.form)
        weights = (abs(term.weight) for _, inside in sums(form) for term in inside)
        if not (candidate.is_exact or any(0 < abs(weight - 1) < _NEAR_ONE for weight in weights)):
            return candidate
        rows = candidate.rows.in_scales(scales.written)
        snapped = tidied(form, rows.cost, rows.grammar, rows.is_known * rows.variance(0.0))
        if not candidate.is_exact:
            rise = rows.nll(snapped.misfit) - rows.nll(candidate.error)
            return replace(
                candidate,
                length=candidate.length - min(max(snapped.saved - rise, 0), snapped.saved, 2 * PRIOR.rivalry),
            )
        if snapped.misfit > 2 * rows.exact or not (
            postfix := to_postfix(snapped.form, rows.grammar.functions)
        ):
            return candidate
        return replace(candidate, form=snapped.form, rows=rows, size=len(postfix))

    def finished(self, candidate: Candidate, max_nodes: int) -> Iterator[Equation]:
        """Raw inputs come before standardised ones, so that no column's spread stands in for a parameter."""
        scales = candidate.rows.scales
        if scales.standard and scales.source:
            with suppress(*FAILURES):
                raw = scales.source.shifted or scales.source
                form = raw.adopt(candidate.form, scales)
                if len(to_postfix(form, raw.grammar.functions) or ()) <= max_nodes + _SAVED_BY_TIDYING:
                    yield self._fitted(replace(candidate, form=form, rows=candidate.rows.in_scales(raw)))
        yield self._fitted(candidate)

    def _fitted(self, candidate: Candidate) -> Equation:
        (form, scales), simple = _with_peaks_by_name(*as_written(candidate)), frozenset[float]()
        # A peak's place and width are measurements, however near they lie to simple numbers.
        if not (scales.standard or has_peaks(form)):
            form, simple = self._tidied(form, scales)
        return with_final_values(
            named_form(form, scales, self._training.columns), self._training, self._noise, simple
        )

    def _tidied(self, form: Sum, scales: Scales) -> tuple[Sum, frozenset[float]]:
        """Return it as every row has it, and the sizes of its constants that are simple numbers."""
        # Of a large table, only the columns that the form reads are copied.
        used, measured = sorted(set(inputs(form))), self._training.measured
        X, places = self._training.X[:, used] - scales.center[used], {c: k for k, c in enumerate(used)}
        tape = FormTape(renumbered(form, places))
        cost = self._noise.cost(X, measured, tape.values(in_blocks(X.T))[: len(X)])
        place_switches(tape, cost)
        positive = frozenset(np.flatnonzero((X > 0).all(axis=0)).tolist())
        snapped = tidied(
            tape.form, cost, replace(scales.grammar, positive=positive), self._noise.rows.is_known
        )
        return renumbered(snapped.form, dict(enumerate(used))), snapped.simple


class GuidedWriter(SumWriter):
    """Writes forms that follow a calibration's guide. Their constants are shrunk on purpose, so they stay."""

    def entrants(self, finalists: list[Candidate], max_nodes: int) -> tuple[list[Candidate], float]:
        return finalists, 0.0

    def finished(self, candidate: Candidate, max_nodes: int) -> Iterator[Equation]:
        form, rows = as_written(candidate)
        tape = FormTape(form).hold_ones()
        tape.constants[tape.free] = to_the_step(
            tape.constants[tape.free], np.inf * tape.constants[tape.free] ** 2
        )
        yield with_errors(
            named_form(tape.form, rows.scales, self._training.columns),
            self._training.observed,
            self._noise.asked,
        )


def as_written(candidate: Candidate) -> tuple[Sum, Rows]:
    """Return its form and its rows in the scales in which it is written."""
    scales = candidate.rows.scales
    form, rows = scales.write(candidate.form), candidate.rows.in_scales(scales.written)
    if scales.standard:
        # The constants make up for the rounding of the scaling.
        tape = FormTape(form).hold_ones()
        tape.descend(rows.cost, 3)
        return tape.form, rows
    # A steep power of a column that is far from zero underflows on its way to the user's units.
    meant = candidate.rows.values(candidate.form)
    if not np.allclose(rows.values(form) / scales.target, meant, 0.01, 1e-3 * np.median(np.abs(meant))):
        raise ArithmeticError("the form has other values in the user's units")
    return form, rows


def _with_peaks_by_name(form: Sum, rows: Rows) -> tuple[Sum, Scales]:
    """Return a written form and its scales. One with peaks is in raw values, where their places can be read off."""
    scales = rows.scales
    named = with_named_peaks(form, rows.X, scales.grammar)
    if named is form or not (scales.standard or scales.center.any()):
        return named, scales
    return with_named_peaks(
        scales.raw.adopt(named, scales), scales.columns(rows.X), scales.grammar
    ), scales.raw


def named_form(form: Sum, scales: Scales, columns: tuple[str, ...]) -> Equation:
    """Return a written form as an equation, with a name for each fitted constant: all but ±1 and round powers."""
    equation = scales.equation(form, columns)
    postfix = to_postfix(form, scales.grammar.functions) or []
    fitted: dict[int | None, list[int]] = {
        position: []
        for position, (node, after) in enumerate(zip(postfix, [*postfix[1:], ""], strict=True))
        if isinstance(node, float)
        and (len(postfix) == 1 or not (is_round(node) if after == "pow" else abs(node) == 1))
    }
    for position, origin in enumerate(written_out(postfix)[1]):
        fitted.get(origin, []).append(position)
    roles = peak_names(equation.program, len(equation.columns)) if has_peaks(form) else {}
    taken, numbered = (
        {split_name(name)[0] for name in equation.columns},
        constant_names(len(fitted), equation.columns),
    )
    positions: dict[str, tuple[int, ...]] = {}
    for places in fitted.values():
        name = roles.get(equation.program.postfix[places[0]])  # type: ignore[arg-type]
        if name is None or name in taken or name in positions:
            name = next(each for each in numbered if each not in positions)
        positions[name] = tuple(places)
    return replace(equation, parameters=Parameters.unfitted(equation.program, positions))


def with_named_constants(equation: Equation) -> Equation:
    """Return it with a parameter for each constant but ±1 and round powers, none of them fitted yet."""
    places = [
        (place,)
        for place, (node, after) in enumerate(pairwise([*equation.program.postfix, ""]))
        if isinstance(node, float) and not (is_round(node) if after == "pow" else abs(node) == 1)
    ]
    named = dict(zip(constant_names(len(places), equation.columns), places, strict=True))
    return replace(equation, parameters=Parameters.unfitted(equation.program, named))


def constant_names(count: int, columns: tuple[str, ...]) -> tuple[str, ...]:
    prefix, taken = "c", {column.lower() for column in columns}
    while any(f"{prefix}{k}" in taken for k in range(count)):
        prefix += "_"
    return tuple(f"{prefix}{k}" for k in range(count))
