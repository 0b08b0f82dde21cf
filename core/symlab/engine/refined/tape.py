"""A form laid out for the compiled least squares, and what can be asked of it."""

import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.engine.refined.descent import ADD_SCALED, BLOCK, INPUT, NONE, POWER, TIMES, descend, sweep
from symlab.expression.forms import BRACKET, Call, Factor, Sum, Term, with_constants
from symlab.fitting.kernels import OPCODES

# What a constant is: the weight of one of the form's own terms, a weight further in, or an exponent.
OUTER, INNER, EXPONENT = range(3)


def make_table(X: Floats, y: Floats, weights: Floats) -> Floats:
    """Return rows in the layout of `descent`, where a sum of squares is the weighted mean."""
    # The last block is filled with repeated rows of no weight.
    order = np.resize(np.arange(len(y)), -(-len(y) // BLOCK) * BLOCK)
    table = np.ascontiguousarray(np.vstack([X.T, y, np.sqrt(weights / weights.sum())])[:, order])
    table[-1, len(y) :] = 0.0
    return table


class Linearised(NamedTuple):
    """A form's weighted residuals, and a row of slopes for each free constant."""

    residuals: Floats
    slopes: Floats


class Tape:
    """A form's steps and constants. Round exponents are held; `free` may be narrowed before use."""

    def __init__(self, form: Sum) -> None:
        self._form = form
        self._steps: list[int] = []
        self._values: list[float] = []
        self._roles: list[int] = []
        self._spans: list[int] = []
        self._sum(form, OUTER)
        self.steps = np.array(self._steps, dtype=np.int64).reshape(-1, 4)
        # A spare constant at the end is what steps without one point to.
        self.constants = np.array([*self._values, 0.0])
        self.roles = np.array([*self._roles, EXPONENT])
        # For a weight, the number of factors that it multiplies, however deep.
        self.spans = np.array([*self._spans, 0])
        self.free: Mask = (self.roles != EXPONENT) | (self.constants % 0.5 != 0)

    @property
    def form(self) -> Sum:
        """The form with the constants as they are now."""
        return with_constants(self._form, iter(self.constants.tolist()))

    @property
    def choices(self) -> int:
        """The number of fitted constants and functions."""
        return int(np.count_nonzero(self.free) + np.count_nonzero(self.steps[:, 0] >= 0))

    @property
    def fitted_powers(self) -> Floats:
        return self.constants[self.free & (self.roles == EXPONENT)]

    @property
    def steepest_power(self) -> float:
        return float(np.abs(self.constants[self.roles == EXPONENT]).max())

    def hold_ones(self) -> "Tape":
        """Hold the inner weights that are ±1, which cost no node."""
        self.free &= (self.roles != INNER) | (np.abs(self.constants) != 1)
        return self

    def fit(self, table: Floats, rounds: int, bar: float = math.inf) -> float:
        """Fit the free constants and return the mean squared error, which is infinite if a row fails."""
        linear = self.roles[self.free] == OUTER
        return float(descend(self.steps, self.constants, self._places(), linear, table, rounds, bar))

    def linearise(self, table: Floats) -> Linearised:
        slopes = np.empty((np.count_nonzero(self.free), table.shape[1]))
        return Linearised(self._sweep(table, slopes), slopes)

    def residuals(self, table: Floats) -> Floats:
        return self._sweep(table, np.empty((0, table.shape[1])))

    def _sweep(self, table: Floats, slopes: Floats) -> Floats:
        work, residuals = np.empty((2 * len(self.steps) + 4, BLOCK)), np.empty(table.shape[1])
        sweep(self.steps, self.constants, self._places(), table, work, residuals, slopes)
        return residuals

    def _places(self) -> np.ndarray:
        return self.free.cumsum(dtype=np.int64) * self.free - 1

    def _step(self, operation: int, a: int = NONE, b: int = NONE, constant: int = NONE) -> int:
        self._steps += (operation, a, b, constant)
        return len(self._steps) // 4 - 1

    def _constant(self, value: float, role: int) -> int:
        self._values.append(value)
        self._roles.append(role)
        self._spans.append(0)
        return len(self._values) - 1

    def _sum(self, form: Sum, role: int) -> int:
        total = NONE
        for term in form:
            total = self._add(total, term, role)
        return total if form else self._step(ADD_SCALED)

    def _add(self, total: int, term: Term, role: int) -> int:
        weight, product = self._constant(term.weight, role), NONE
        for factor in term.factors:
            step = self._factor(factor)
            product = step if product == NONE else self._step(TIMES, product, step)
        self._spans[weight] = self._roles[weight:].count(EXPONENT)
        return self._step(ADD_SCALED, total, product, weight)

    def _factor(self, factor: Factor) -> int:
        base, exponent = factor
        if isinstance(base, Call):
            arguments = [self._sum(argument, INNER) for argument in base.arguments]
            step = arguments[0] if base.name == BRACKET else self._step(OPCODES[base.name], *arguments)
        else:
            step = self._step(INPUT, base)
        index = self._constant(exponent, EXPONENT)
        return step if exponent == 1 else self._step(POWER, step, NONE, index)


def values(form: Sum, table: Floats) -> Floats:
    """Return the form's value on each row of a table made by `plain_table`."""
    return -Tape(form).residuals(table)


def plain_table(table: Floats) -> Floats:
    """Return the same inputs with a target of 0 and weights of 1."""
    plain = table.copy()
    plain[-2], plain[-1] = 0.0, 1.0
    return plain
