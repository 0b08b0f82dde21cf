"""The ground of one fit: its rows, its units, and the way back to the user's."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from symlab.engine.method import Problem, Recipe
from symlab.engine.refined.risk import extreme_rows, stretched
from symlab.engine.refined.sample import Rows, Sample, draw_rows
from symlab.engine.refined.scales import Units, check_size, magnitude
from symlab.engine.refined.snapping import tidy
from symlab.engine.refined.tape import make_table, values
from symlab.errors import InputError
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import Factor, Sum, alone, inputs, scaled, substituted
from symlab.model import Equation
from symlab.names import quoted

# Few laws have more inputs than this, so on a wider table the scout gets little of the time.
_LAW_COLUMNS = 10
_SCOUT_ROWS = 256
_PROBE_ROWS = 200
_MOST_START_NODES, _MOST_START_DEPTH = 1000, 100
# These have no pole or edge, and follow a guide as closely as all the functions do.
_TAME_FUNCTIONS = frozenset({"add", "sub", "mul", "neg", "square", "tanh"})


class Ground:
    """`rows` are those that constants are last fitted on; the search itself uses fewer."""

    def __init__(self, problem: Problem, recipe: Recipe, count: int, rng: Generator) -> None:
        self._problem, self._columns = problem, problem.columns
        self.is_wide = len(problem.columns) > _LAW_COLUMNS
        self.rows, self.groups = draw_rows(problem, count, rng)
        X, y = self.rows.X, self.rows.y
        check_size(y, "the target")
        for name, column in zip(self._columns, X.T, strict=True):
            check_size(column, quoted([name]))
        operators = {
            node for start in recipe.starts for node in start.program.postfix if isinstance(node, str)
        }
        functions = frozenset(recipe.functions) | operators
        grammar = Grammar(functions, frozenset(np.flatnonzero(X.min(axis=0) > 0).tolist()))
        zeros, mean, unit = np.zeros(X.shape[1]), X.mean(axis=0), float(magnitude(y - y.mean()))
        self.users = Units(zeros, zeros + 1, 1.0, grammar)
        self.raw = Units(zeros, magnitude(X), unit, grammar)
        spread = np.where(np.ptp(X, axis=0) > 0, magnitude(X - mean), self.raw.scale)
        self.standard = Units(mean, spread, unit, Grammar(functions, frozenset()), centred=True)
        tame = Grammar(functions & (_TAME_FUNCTIONS | operators), frozenset())
        self.tame = replace(self.standard, grammar=tame)
        probes = X[np.union1d(extreme_rows(X), rng.permutation(len(X))[:_PROBE_ROWS])]
        self._outskirts = np.vstack([probes, stretched(probes)])
        self._few = self.rows.subset(_SCOUT_ROWS, rng)
        self._checks = self.samples(self._few)

    def sample(self, rows: Rows, units: Units) -> Sample:
        return Sample(rows, units, self._outskirts)

    def samples(self, rows: Rows) -> dict[Units, Sample]:
        """Return the rows in all the units that an island may have."""
        return {units: self.sample(rows, units) for units in (self.raw, self.standard, self.tame)}

    def scouting_sample(self) -> Sample:
        """Return a few rows, weighted so that the largest targets do not drown the others."""
        y = np.abs(self._few.y) / self.raw.target
        weights = self._few.weights / (1 + (y / max(np.median(y), 1e-30)) ** 2)
        spread = np.sqrt(np.cov(self._few.y / self.raw.target, aweights=weights, bias=True))
        units = replace(self.raw, target=self.raw.target * (float(spread) or 1.0))
        return self.sample(self._few._replace(weights=weights, grouped=False), units)

    def equation(self, form: Sum, units: Units, clean: bool) -> Equation | None:
        """Return a form as an equation of raw values, with tidy constants if it fits `clean` data."""
        equation = self._write(form, units, clean)
        if equation is None:
            return None
        # A steep power of a column that is far from zero underflows on its way to the user's units.
        meant = values(form, self._checks[units].plain)[: len(self._few.y)]
        return (
            equation if np.allclose(equation.predict(self._few.X) / units.target, meant, 0.01, 0.01) else None
        )

    def has_every_value(self, equation: Equation) -> bool:
        """Whether an equation can be computed on every training row, those that the search left out too."""
        defined, weights = np.isfinite(equation.predict(self._problem.X)), self._problem.weights
        return bool((defined if weights is None else defined[weights > 0]).all())

    def _write(self, form: Sum, units: Units, clean: bool) -> Equation | None:
        if units.centred and inputs(form):
            program = to_program(scaled(form, units.target), units.grammar.functions)
            return Equation(program, self._columns, units.scaling) if program else None
        form = self.users.adopt(form, units)
        if clean:
            table = make_table(self._few.X, self._few.y, self._few.weights)
            # A term that the first pass removes can leave constants to merge.
            form = tidy(tidy(form, table, self.users.grammar), table, self.users.grammar)
        program = to_program(form, units.grammar.functions)
        return Equation(program, self._columns) if program else None

    def start_form(self, start: Equation) -> Sum:
        """Return an equation to start from as a form in the user's units."""
        if missing := [name for name in start.variables if name not in self._columns]:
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
            from_program(program), lambda i: alone(Factor(self._columns.index(start.columns[i])))
        )
        try:
            return simplify(form, self.users.grammar)
        except ArithmeticError:
            raise InputError("The equation to start from has a constant part with no finite value.") from None
