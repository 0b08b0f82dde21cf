"""What counts against a program besides its error: poles, domain edges, and functions of functions."""

import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.expression.operators import Operator
from symlab.expression.program import Program, Variable

# Factors on the mean squared error. A law that is much better than its rivals still wins.
_POLE_AMONG_ROWS, _TROUBLE_NEARBY, _NESTED_FUNCTION = 1.5, 1.1, 1.01
_STRETCH = 0.15


def extreme_rows(X: Floats) -> Ints:
    """Return the rows that hold a column's lowest or highest value."""
    return np.unique(np.concatenate([X.argmin(axis=0), X.argmax(axis=0)]))


def stretched(X: Floats) -> Floats:
    """Return the rows moved further from their median, short of changing the sign of a one-signed column."""
    moved = X + _STRETCH * (X - np.median(X, axis=0))
    moved = np.where(X.min(axis=0) >= 0, np.maximum(moved, X / 2), moved)
    return np.where(X.max(axis=0) <= 0, np.minimum(moved, X / 2), moved)


def _nested_functions(program: Program) -> int:
    """Return how many functions have another among their arguments."""

    def count(operator: Operator, *arguments: tuple[bool, int]) -> tuple[bool, int]:
        inside = any(has_function for has_function, _ in arguments)
        is_function = not operator.symbol and operator.name not in ("neg", "square", "sqrt")
        return inside or is_function, sum(nested for _, nested in arguments) + (inside and is_function)

    return program.fold(lambda _: (False, 0), lambda _: (False, 0), count)[1]


class Probes(NamedTuple):
    """Measured rows, the extreme ones among them, and then as many stretched ones.

    `suspicion` is a factor for each use of each input.
    """

    X: Floats
    suspicion: Floats

    def risk(self, program: Program) -> float:
        """Return 1 for a plain and safe program, more for others, and infinity if a measured row fails."""
        uses = [node.index for node in program.postfix if isinstance(node, Variable)]
        return (
            self._hazard(program)
            * float(self.suspicion[uses].prod())
            * _NESTED_FUNCTION ** _nested_functions(program)
        )

    def _hazard(self, program: Program) -> float:
        divisors = []

        def call(operator: Operator, *arguments: Floats) -> Floats:
            if operator.name == "div":
                divisors.append(arguments[1])
            elif operator.name == "pow" and np.min(arguments[1]) < 0:
                divisors.append(arguments[0])
            elif operator.name == "tan":
                divisors.append(np.floor(arguments[0] / math.pi + 0.5) % 2 - 0.5)
            elif operator.name.startswith("log"):
                divisors.append(arguments[0] - 1e-3 * np.median(arguments[0]))
            return operator.numpy(*arguments)

        result = program.fold(lambda column: self.X[:, column], np.asarray, call)
        if not np.ndim(result):
            return 1.0
        measured, beyond = np.split(result, 2)
        if not np.isfinite(measured).all():
            return math.inf
        signs = [divisor > 0 for divisor in divisors if np.ndim(divisor)]
        if any(sign[: len(measured)].any() != sign[: len(measured)].all() for sign in signs):
            return _POLE_AMONG_ROWS
        tame = np.abs(beyond - measured).max() <= 3 * np.ptp(measured)
        return 1.0 if tame and all(sign.any() == sign.all() for sign in signs) else _TROUBLE_NEARBY
