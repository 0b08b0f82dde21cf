"""Fitting drafts to the real rows, and the length of their description."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.knowledge.drafts import FilledTemplate
from symlab.engine.method import Recipe
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.linearisation import inverse_root
from symlab.engine.refined.selection.description import structure_length
from symlab.engine.refined.selection.writing import rounded_constants
from symlab.engine.refined.tuning import PRIOR
from symlab.engine.refined.weighing import RoughFit, estimate, readings
from symlab.errors import InputError
from symlab.expression.formula import Formula, Unknown
from symlab.expression.program import Program
from symlab.fitting.formulas.constraint import MOST_PARAMETERS
from symlab.fitting.formulas.fit import fit_parameters
from symlab.fitting.formulas.found import with_errors
from symlab.fitting.formulas.objective import Constraint
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.tape import ProgramTape
from symlab.model import Equation, Parameters

_ROUNDS, _TOLERANCE, _FINAL_ROUNDS, _FINAL_TOLERANCE = 40, 1e-5, 200, 1e-11
_GUESSING_EFFORT = 0.4
# The error that rounding leaves, as a share of the target.
_ROUNDING = 1e-9
# A constant keeps the digits that change χ² by more than this.
_NEGLIGIBLE_CHI2 = 0.002
# A dimensionless constant is seldom further than so many e-folds from 1. Each further one costs so many nats.
_USUAL_SIZE, _UNUSUAL_SIZE = 4.0, 0.7
_GAUSS = math.log(2 * math.pi * math.e) / 2


def equivalent_rmse(surprise: float, rows: int) -> float:
    """Return the RMSE that, under constant noise, takes so many nats to state."""
    return math.exp(min(surprise / rows - _GAUSS, 700.0))


def digits(values: Floats, errors: Floats) -> Floats:
    """Return the nats that state each parameter as precisely as its standard error warrants."""
    return PRIOR.constant + np.log(np.fmax(np.abs(values) / errors / math.sqrt(12), 1.0))


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted draft. `surprise` is the nats that state its residuals, and `length` those and its own.

    Its `misfit` is on the cost of `fitted`. `errors` has the largest standard error of each of the draft's numbers.
    """

    draft: FilledTemplate
    fitted: RoughFit
    misfit: float
    surprise: float
    length: float
    errors: Floats

    @property
    def nodes(self) -> int:
        return self.draft.written.formula.program.nodes


class Judge:
    """`observed` has a column for each of the template's. `naming` lists those that may name groups."""

    def __init__(self, observed: Observations, known: Known, recipe: Recipe) -> None:
        self.observed, self.known, self._recipe = observed, known, recipe
        naming = {*known.template.group_columns, known.group} - {None}
        self.levels = observed.levels(Formula(Program(()), (), tuple(Unknown("", by) for by in naming)))
        y = observed.measurements.y
        size = min(math.exp(np.log(np.abs(y[y != 0])).mean()) if y.any() else 1.0, y.std() or math.inf)
        # Residuals that take fewer nats than this count as none.
        self.exact = len(y) * (math.log(size * max(recipe.values["stopping_criteria"], _ROUNDING)) + _GAUSS)

    def on(self, rows: Ints) -> "Judge":
        return Judge(self.observed[rows], self.known, self._recipe)

    def group_numbers(self, column: int) -> Ints:
        """Return each row's place among the groups of a column."""
        return np.searchsorted(list(self.levels[column].values()), self.observed.X[:, column])

    @cached_property
    def group_rows(self) -> list[Ints]:
        """The rows of each group that shares the form."""
        assert self.known.group is not None
        numbers = self.group_numbers(self.known.group)
        return [np.flatnonzero(numbers == group) for group in range(numbers.max() + 1)]

    def tape(self, draft: FilledTemplate) -> tuple[ProgramTape, Ints]:
        """Return the draft laid out, and for each of the tape's parameters the unknown that it belongs to."""
        formula, places, _, _ = draft.written
        program, positions = formula.write_out(self._values(draft), self.levels)
        free = [
            (positions[name], k)
            for k, unknown in enumerate(formula.unknowns)
            if draft.numbers[places[k]].is_free
            for name in unknown.members(self.levels)
        ]
        return ProgramTape(program, [where for where, _ in free]), np.array(
            [k for _, k in free], dtype=np.int64
        )

    def fit(self, draft: FilledTemplate, precisely: bool = False) -> Candidate | None:
        """Fit a draft whose values are near, together with its noise. Return None if some row has no value."""
        tape, owners = self.tape(draft)
        if len(owners) > min(MOST_PARAMETERS, len(self.observed)):
            return None
        effort = (_FINAL_ROUNDS, _FINAL_TOLERANCE) if precisely else (_ROUNDS, _TOLERANCE)
        found = estimate(
            tape, self.observed.X, readings(self.observed), self._recipe.knowledge.noise, *effort
        )
        return self._candidate(draft, tape, owners, found, tape.misfit(found.cost), found.length)

    def refit(self, draft: FilledTemplate, like: Candidate) -> Candidate | None:
        """Fit a draft quickly, with the noise of a candidate that is much like it."""
        (tape, owners), rows = self.tape(draft), len(self.observed)
        misfit = tape.descend(like.fitted.cost, _ROUNDS, _TOLERANCE).misfit

        def surprise(chi2: float) -> float:
            if like.fitted.noise.is_known and chi2 < rows:
                return (chi2 - rows) / 2
            return rows / 2 * math.log(max(chi2 / rows, 1e-6))

        rise = surprise(misfit) - surprise(like.misfit)
        return self._candidate(draft, tape, owners, like.fitted, misfit, like.surprise + rise)

    def guessed(self, draft: FilledTemplate, noise: str | None = None) -> FilledTemplate | None:
        """Return the draft with the best of its own values and of many guesses."""
        (formula, places, _, _), values = draft.written, self._values(draft)
        held = {
            unknown.name: Constraint.fixed(values[unknown.name])
            for unknown, place in zip(formula.unknowns, places, strict=True)
            if not draft.numbers[place].is_free
        }
        try:
            found = fit_parameters(
                formula, self.observed, noise or self._recipe.knowledge.noise, held, _GUESSING_EFFORT, values
            ).objective
        except InputError:
            return None
        return self.with_values(draft, found.tape.parameters, found.unknown_of)

    def with_values(self, draft: FilledTemplate, values: Floats, owners: Ints) -> FilledTemplate:
        """Return the draft with the parameters of its `tape`."""
        numbers, (_, places, signs, _) = list(draft.numbers), draft.written
        for k in np.unique(owners).tolist():
            numbers[places[k]] = numbers[places[k]]._replace(values=signs[k] * values[owners == k])
        return replace(draft, numbers=tuple(numbers))

    def bare_equation(self, draft: FilledTemplate) -> Equation:
        """Return the draft over the problem's columns. Physical constants are parameters that are not fitted."""
        formula, constants = draft.written.formula, self.known.constants
        inputs = len(formula.columns) - len(constants)
        over = replace(
            formula, columns=formula.columns[:inputs], unknowns=(*map(Unknown, constants), *formula.unknowns)
        )
        program, positions = over.write_out(constants | self._values(draft), self.levels)
        parameters = Parameters.unfitted(program, {name: where for name, where in positions.items() if where})
        labels = {
            over.columns[i]: tuple(self.observed.labels[i])
            for i in over.used_columns
            if i in self.observed.labels
        }
        return Equation(program, over.columns, None, parameters, None, labels, over.definitions)

    def equation(self, candidate: Candidate) -> Equation:
        """Return a candidate with its noise and its parameters' errors, and without digits that say nothing."""
        bare, found = self.bare_equation(candidate.draft), candidate.fitted
        assert bare.parameters is not None
        names, positions = bare.parameters.names, bare.parameters.positions
        fitted = [k for k, name in enumerate(names) if name not in self.known.constants]
        tape = ProgramTape(bare.program, [positions[k] for k in fitted])
        if fitted:
            noise = 1.0 if found.noise.is_known else candidate.misfit / len(self.observed)
            steps = np.sqrt(12 * _NEGLIGIBLE_CHI2 * noise / tape.information(found.cost).diagonal())
            simple = frozenset(abs(n.of_group(0)) for n in candidate.draft.numbers if n.price is not None)
            tape.parameters = rounded_constants(tape.parameters, steps, simple)
        parameters = replace(
            Parameters.unfitted(tape.program, dict(zip(names, positions, strict=True))),
            covariance=tuple(map(tuple, np.diag([1.0 * (k in fitted) for k in range(len(names))]).tolist())),
        )
        return with_errors(
            replace(bare, program=tape.program, parameters=parameters),
            self.observed,
            self._recipe.knowledge.noise,
        )

    def _values(self, draft: FilledTemplate) -> dict[str, float]:
        formula, places, signs, _ = draft.written
        return {
            name: sign * value
            for unknown, place, sign in zip(formula.unknowns, places, signs, strict=True)
            for name, value in zip(
                unknown.members(self.levels), draft.numbers[place].values.tolist(), strict=True
            )
        }

    def _candidate(
        self,
        draft: FilledTemplate,
        tape: ProgramTape,
        owners: Ints,
        found: RoughFit,
        misfit: float,
        surprise: float,
    ) -> Candidate | None:
        if not math.isfinite(misfit + surprise):
            return None
        rows, places = len(self.observed), draft.written.places
        draft, largest = self.with_values(draft, tape.parameters, owners), np.zeros(len(draft.numbers))
        variance = max(misfit / rows, found.noise.is_known, 1e-6) * math.exp(
            2 * max(self.exact - surprise, 0) / rows
        )
        information = (
            np.nan_to_num(tape.information(found.cost)) / variance if len(owners) else np.empty((0, 0))
        )
        root = inverse_root(information)
        errors = information.diagonal() ** (-PRIOR.cancellation / 2) * root.diagonal() ** (
            1 - PRIOR.cancellation
        )
        length = sum(number.price or 0.0 for number in draft.numbers)
        for k in np.unique(owners).tolist():
            own, place = owners == k, places[k]
            largest[place] = np.sqrt(np.square(root[:, own]).sum(axis=0)).max()
            length += self._number_length(draft, place, errors[own])
        for hole, allowed in enumerate(draft.template.holes):
            length += structure_length(draft.form(hole), max(len(allowed or ()), 1))
        nodes = draft.written.formula.program.nodes
        length = max(length, self._recipe.values["parsimony_coefficient"] * nodes * rows / 2 + length / 4)
        return Candidate(draft, found, misfit, surprise, max(surprise, self.exact) + length, largest)

    def _number_length(self, draft: FilledTemplate, place: int, errors: Floats) -> float:
        """Groups' own values are stated as their mean and their scatter about it, as random effects are."""
        values = draft.numbers[place].values
        size = float(np.median(np.abs(values)))
        length = 0.0
        if draft.slots[place].is_power:
            size = max(size, 1.0)
        elif draft.exact_powers and size and place >= len(draft.template.unknowns):
            length = _UNUSUAL_SIZE * max(abs(math.log(size)) - _USUAL_SIZE, 0.0)
        if len(values) == 1:
            return length + float(digits(np.array(size), errors[0]))
        scatter = values.std(ddof=1)
        each = np.log1p(np.nan_to_num(scatter / errors) ** 2) / 2 + 0.5
        return length + PRIOR.constant + float(digits(np.array(size), scatter) + each.sum())
