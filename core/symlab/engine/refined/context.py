"""What one fit starts from: its rows, the scales that it sees them in, and the equations that it was given."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.copies import without_copies
from symlab.engine.method import Problem, Recipe
from symlab.engine.refined.sample import MOST_FOLDS, Loss, Sample, SampledRows
from symlab.engine.refined.scales import Scales, check_size, magnitude, origins
from symlab.engine.refined.tuning import EFFORT, LAW_SEARCH
from symlab.engine.refined.weighing import Readings
from symlab.errors import InputError
from symlab.expression.algebra import Grammar
from symlab.expression.conversion import from_program
from symlab.expression.forms import Factor, Sum, alone, substituted
from symlab.expression.parser import parse_definitions
from symlab.likelihoods import Measurements
from symlab.likelihoods.kinds import kinds_for
from symlab.model import Equation
from symlab.names import quoted

_MOST_START_NODES, _MOST_START_DEPTH = 1000, 100
_FEWEST_GROUPS = 3
# A row with less than this share of the heaviest weight counts as having none.
_LEAST_WEIGHT = 1e-100
# The error that rounding the search's rows can leave.
_ROUNDING = 1e-18
# These have no pole or edge, and follow a calibration's guide as closely as all the functions do.
_TAME_FUNCTIONS = frozenset({"add", "sub", "mul", "neg", "square", "tanh"})


class FitContext:
    """`X` and `measured` hold every row that counts. Finalists are judged on `rows`; the search sees fewer still."""

    def __init__(self, problem: Problem, recipe: Recipe, rng: Generator) -> None:
        self.columns, self.values, self.noise_kind = problem.columns, recipe.values, recipe.knowledge.noise
        self.is_wide = len(problem.columns) > EFFORT.law_columns
        self.exact = max(recipe.values["stopping_criteria"] ** 2, _ROUNDING)
        self.usual_weight, self.is_histogram = 1.0, problem.is_histogram
        self.every_input, self._admits, self.proposer = problem.X, recipe.admits, recipe.proposer
        self._take_rows(
            without_copies(problem, by_settings=True),
            EFFORT.judged_per_search_row * recipe.values["search_rows"],
            rng,
        )
        kinds_for(
            self.noise_kind,
            Measurements(
                self.measured.y, self.measured.errors, self.measured.weights, problem.measurements.inputs
            ),
        )
        check_size(self.rows.y, "the target")
        for name, column in zip(self.columns, self.rows.X.T, strict=True):
            check_size(column, quoted([name]))
        self.search_rows = self.rows.subset(recipe.values["search_rows"], rng)
        self.law_rows = self.search_rows.subset(LAW_SEARCH.rows, rng)
        self.law_rows = self.law_rows._replace(folds=0 * self.law_rows.folds)

        given = {node for start in recipe.starts for node in start.program.postfix if isinstance(node, str)}
        grammar = Grammar(
            frozenset(recipe.functions) | given, frozenset(), parse_definitions(recipe.knowledge.definitions)
        )
        X = self.rows.X
        self.raw = self._scales(np.zeros(X.shape[1]), grammar)
        self.shifted = self._scales(origin, grammar) if (origin := origins(X)).any() else None
        spread = np.where(np.ptp(X, axis=0) > 0, magnitude(X - X.mean(axis=0)), self.raw.scale)
        self.standard = Scales(X.mean(axis=0), spread, self.raw.target, grammar, True)
        self.tame = replace(
            self.standard, grammar=replace(grammar, functions=grammar.functions & (_TAME_FUNCTIONS | given))
        )
        self._starts = [self._start_form(start) for start in recipe.starts]

    def sample(self, rows: SampledRows, scales: Scales, loss: Loss, precise: bool = False) -> Sample:
        return Sample(rows, scales, loss, self.exact, precise)

    def starts(self, scales: Scales) -> Iterator[Sum]:
        """Yield the equations to start from, as forms in these scales."""
        for form in self._starts:
            with suppress(ArithmeticError):
                yield scales.adopt(form, self.raw.written)

    def admits(self, equation: Equation) -> bool:
        return self._admits is None or not equation.variables or self._admits(equation)

    def check(self, scales: Scales) -> Callable[[Sum], bool] | None:
        """Return the test of whether a form in these scales is admitted, unless all are."""
        written = scales.written
        return self._admits and (
            lambda form: self.admits(written.equation(written.adopt(form, scales), self.columns))
        )

    def _take_rows(self, problem: Problem, count: int, rng: Generator) -> None:
        self.X, self.measured, self.all_groups = (
            problem.X,
            Readings(problem.y, problem.errors),
            problem.groups,
        )
        if problem.weights is not None and problem.errors is None:
            shares = problem.weights / problem.weights.max()
            kept = np.flatnonzero(shares > _LEAST_WEIGHT)
            self.X, self.all_groups = (
                problem.X[kept],
                None if problem.groups is None else problem.groups[kept],
            )
            self.measured = Readings(problem.y[kept], weights=shares[kept] / shares[kept].mean())
            self.usual_weight = float(problem.weights.max() * shares[kept].mean())
        y, errors = self.measured.y, self.measured.errors
        sigma = self.measured.errors_towards(y) if errors is None else np.atleast_2d(errors).mean(axis=0)
        labels = np.zeros(len(y), dtype=np.int64) if self.all_groups is None else self.all_groups
        rows = SampledRows(self.X, y, sigma, labels).subset(count, rng)
        groups = np.unique(rows.folds, return_inverse=True)[1]
        folds = groups % MOST_FOLDS * (groups.max() + 1 >= _FEWEST_GROUPS)
        order = np.argsort(folds, kind="stable")
        self.rows = rows._replace(folds=folds).take(order)
        self.groups = groups[order] if groups.any() else None

    def _scales(self, origin: Floats, grammar: Grammar) -> Scales:
        X, y = self.rows.X - origin, self.rows.y
        positive = frozenset(np.flatnonzero(X.min(axis=0) > 0).tolist())
        # A typical size, since the largest values may be wild, or decades above the others.
        size = np.median(np.abs(y - np.median(y))) or magnitude(y - y.mean())
        return Scales(origin, magnitude(X), float(size), replace(grammar, positive=positive))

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
            self.standard.adopt(form, self.raw.written)
        except ArithmeticError:
            raise InputError("The equation to start from has a constant part with no finite value.") from None
        return form
