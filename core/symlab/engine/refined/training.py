"""A fit's training rows: checked, without copies, and as the search sees them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.copies import without_copies
from symlab.engine.method import Problem, Recipe
from symlab.engine.refined.rows import MOST_FOLDS, Rows, some_rows
from symlab.engine.refined.scales import check_size
from symlab.errors import InputError
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program
from symlab.expression.forms import Factor, Sum, alone, substituted
from symlab.expression.parser import parse_definitions
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods.measurements import Measurements
from symlab.model import Equation
from symlab.names import quoted

_MOST_START_NODES, _MOST_START_DEPTH = 1000, 100
_FEWEST_GROUPS = 3
# A row with less than this share of the heaviest weight counts as having none.
_LEAST_WEIGHT = 1e-100
# The error that rounding the search's rows can leave.
_ROUNDING = 1e-18


class Training:
    """`observed` holds every row that counts, in the user's units. `starts` are the user's equations as forms."""

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        knowledge, self.columns = recipe.knowledge, problem.columns
        if not problem.is_binomial:
            problem = without_copies(problem, by_settings=not (knowledge.template or knowledge.per_group))
        measured, kept = problem.measurements, slice(None)
        if measured.weights is not None:
            kept = np.flatnonzero(measured.weights / measured.weights.max() > _LEAST_WEIGHT)  # type: ignore[assignment]
        labels = {problem.columns.index(name): texts for name, texts in problem.labels.items()}
        self.observed = Observations(problem.X, measured, problem.groups, labels)[kept]
        self.X, self.measured, self.groups = self.observed.X, self.observed.measurements, self.observed.groups
        self.starts = [self._start_form(start) for start in recipe.starts]
        given = {node for start in recipe.starts for node in start.program.postfix if isinstance(node, str)}
        definitions = parse_definitions(recipe.knowledge.definitions)
        self.grammar = Grammar(frozenset(recipe.functions) | given, frozenset(), definitions)
        self.exact = max(recipe.values["stopping_criteria"] ** 2, _ROUNDING)

    def draw(self, count: int, rng: Generator) -> Ints:
        """Return the numbers of about so many rows, sorted by fold."""
        drawn = some_rows(self.X, count, rng)
        return drawn[np.argsort(self.folds(drawn), kind="stable")]

    def group_numbers(self, drawn: Ints) -> Ints:
        """Number the groups of these rows from 0."""
        return np.unique(0 * drawn if self.groups is None else self.groups[drawn], return_inverse=True)[1]

    def folds(self, drawn: Ints) -> Ints:
        groups = self.group_numbers(drawn)
        return groups % MOST_FOLDS * (groups.max() + 1 >= _FEWEST_GROUPS)

    def rows(self, drawn: Ints, y: Floats | None = None) -> Rows:
        """Return these rows in the search's scales, under least squares. `y` stands in for their target."""
        X, measured = self.X[drawn], self.measured[drawn]
        check_size(measured.y, "the target")
        for name, column in zip(self.columns, X.T, strict=True):
            check_size(column, quoted([name]))
        sigma = np.atleast_2d(
            measured.errors_towards(measured.y) if measured.errors is None else measured.errors
        )
        y = measured.y if y is None else y
        return Rows.of(X, y, sigma.mean(axis=0), self.folds(drawn), self.grammar, self.exact)

    def seen(self, rows: Rows, drawn: Ints) -> Measurements:
        """Return the measurements of these rows with the inputs that are searched in, in the search's order."""
        names = [self.columns[column] for column in rows.scales.order[rows.ranked]]
        return replace(self.measured, inputs={name: self.measured.inputs[name] for name in names})[drawn]

    def _start_form(self, start: Equation) -> Sum:
        """Return an equation to start from as a form of raw values, not yet simplified."""
        if missing := [name for name in start.variables if name not in self.columns]:
            raise InputError(
                f"The equation to start from uses {quoted(missing)}, which is not a feature here."
            )
        program = start.raw_program()
        if program.nodes > _MOST_START_NODES or program.depth > _MOST_START_DEPTH:
            raise InputError(
                f"The equation to start from has {program.nodes} nodes and is {program.depth} deep; "
                f"the limits are {_MOST_START_NODES} and {_MOST_START_DEPTH}."
            )
        form = substituted(
            from_program(program), lambda i: alone(Factor(self.columns.index(start.columns[i])))
        )
        try:
            simplify(form, Grammar(frozenset(), frozenset()))
        except ArithmeticError:
            raise InputError("The equation to start from has a constant part with no finite value.") from None
        return form
