"""Fitting a draft's numbers to some rows, and the length of its description."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.description import constant_length, structure_length, tangle
from symlab.engine.refined.fitter import assessed
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.linearisation import inverse_root
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.templates.drafts import FilledTemplate
from symlab.engine.refined.tuning import PRIOR
from symlab.errors import InputError
from symlab.expression.formula import Levels
from symlab.fitting.formulas.constraint import MOST_PARAMETERS
from symlab.fitting.formulas.fit import fit_parameters
from symlab.fitting.formulas.objective import Constraint
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.tape import INNER, ProgramTape
from symlab.likelihoods import Measurements

_ROUNDS, _TOLERANCE, _GUESSING_EFFORT = 40, 1e-5, 0.4
# A dimensionless constant is seldom further than so many e-folds from 1. Each further one costs so many nats.
_USUAL_SIZE, _UNUSUAL_SIZE = 4.0, 0.7


def nats(candidate: Candidate) -> float:
    """Return the length of the description of a draft and its residuals, by which its spellings are compared."""
    return candidate.rows.nll(candidate.error) + candidate.length


class DraftFitter:
    """`rows` are in the user's units, with a column for each of the template's. `levels` are their groups."""

    def __init__(self, rows: Rows, known: Known, levels: Levels) -> None:
        self.rows, self.known, self.levels = rows, known, levels

    def on(self, chosen: Ints) -> "DraftFitter":
        rows = self.rows.take(chosen)
        return DraftFitter(rows, self.known, self.known.levels(rows.X))

    def group_numbers(self, column: int) -> Ints:
        """Return each row's place among the groups of a column."""
        return np.searchsorted(list(self.levels[column].values()), self.rows.X[:, column])

    @cached_property
    def group_rows(self) -> list[Ints]:
        """The rows of each group that shares the form."""
        assert self.known.group is not None
        numbers = self.group_numbers(self.known.group)
        return [np.flatnonzero(numbers == group) for group in range(numbers.max() + 1)]

    def tape(self, draft: FilledTemplate) -> tuple[ProgramTape, Ints]:
        """Return the draft laid out, and for each of the tape's parameters the unknown that it belongs to."""
        formula, places, _, _ = draft.written
        program, positions = formula.write_out(draft.values(self.levels), self.levels)
        free = [
            (positions[name], k)
            for k, unknown in enumerate(formula.unknowns)
            if draft.numbers[places[k]].is_free
            for name in unknown.members(self.levels)
        ]
        owners = np.array([k for _, k in free], dtype=np.int64)
        return ProgramTape(program, [where for where, _ in free]), owners

    def fit(self, draft: FilledTemplate) -> Candidate | None:
        """Fit a draft whose values are near. Return None if some row has no value."""
        rows, (tape, owners) = self.rows, self.tape(draft)
        if len(owners) > min(MOST_PARAMETERS, rows.count):
            return None
        if not (error := tape.descend(rows.cost, _ROUNDS, _TOLERANCE).misfit) < math.inf:
            return None
        information = np.nan_to_num(tape.information(rows.cost)) / rows.variance(error)
        root, places = inverse_root(information), draft.written.places
        alone, given_earlier = information.diagonal() ** -0.5, root.diagonal()
        errors = alone**PRIOR.cancellation * given_earlier ** (1 - PRIOR.cancellation)
        draft, largest = draft.with_values(tape.parameters, owners), np.zeros(len(draft.numbers))
        length = sum(number.price or 0.0 for number in draft.numbers)
        for k in np.unique(owners).tolist():
            largest[places[k]] = np.sqrt(np.square(root[:, owners == k]).sum(axis=0)).max()
            length += _number_length(draft, places[k], errors[owners == k])
        forms = [draft.form(hole) for hole in range(len(draft.fillings))]
        for form, allowed in zip(forms, draft.template.holes, strict=True):
            length += structure_length(form, max(len(allowed or ()), 1))
        draft = replace(draft, errors=largest)
        size = draft.written.formula.program.nodes
        return assessed(draft, tape, rows, error, length, size, sum(map(tangle, forms)))

    def guessed(self, draft: FilledTemplate) -> FilledTemplate | None:
        """Return the draft with the best of its own values and of many guesses."""
        (formula, places, _, _), values, rows = draft.written, draft.values(self.levels), self.rows
        held = {
            unknown.name: Constraint.fixed(values[unknown.name])
            for unknown, place in zip(formula.unknowns, places, strict=True)
            if not draft.numbers[place].is_free
        }
        weights = (rows.sigma.min() / rows.sigma) ** 2
        observed = Observations(rows.X, Measurements(rows.y, weights=weights), None, self.known.labels)
        try:
            found = fit_parameters(formula, observed, "constant", held, _GUESSING_EFFORT, values).objective
        except InputError:
            return None
        return draft.with_values(found.tape.parameters, found.unknown_of)


def _number_length(draft: FilledTemplate, place: int, errors: Floats) -> float:
    """Groups' own values are stated as their mean and their scatter about it, as random effects are."""
    values = draft.numbers[place].values
    size, length = float(np.median(np.abs(values))), 0.0
    if draft.slots[place].is_power:
        size = max(size, 1.0)
    elif draft.exact_powers and size and place >= len(draft.template.unknowns):
        length = _UNUSUAL_SIZE * max(abs(math.log(size)) - _USUAL_SIZE, 0.0)
    if len(values) == 1:
        return length + constant_length(size, INNER, errors[0])
    scatter = values.std(ddof=1)
    each = np.log1p(np.nan_to_num(scatter / errors) ** 2) / 2 + 0.5
    return length + PRIOR.constant + constant_length(size, INNER, scatter) + float(each.sum())
