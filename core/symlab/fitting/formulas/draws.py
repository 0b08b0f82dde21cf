"""Guesses for a formula's parameters that suit the data's units.

The terms of a sum have one size, and a function's argument is near 1. Handing those sizes down the tree gives each
parameter a size of its own, as dimensional analysis would. All guesses are drawn at once, a row of an array each.
"""

import math
from collections.abc import Mapping

import numpy as np

from symlab.arrays import Floats
from symlab.expression.formula import Formula
from symlab.expression.operators import COMPARISONS, OPERATORS
from symlab.expression.program import Program, Variable

# Sizes are judged on this many rows.
_PROBES = 24
# The spreads, in e-folds, between a guess and the size that it should have. Each guess takes one of them.
_SPREADS = (0.5, 1.0, 2.0, 3.5)
_NEGATIVE, _NEGATIVE_EXPONENT = 0.2, 0.45
# How often a term that is only a number cancels the other on some row, as a peak's position does.
_CANCELLING = 0.55
_EXPONENTS = (0.3, 8.0)
_SUMS = ("add", "sub", "min", "max", "atan2", *COMPARISONS)
_POWERS = {"neg": 1.0, "abs": 1.0, "square": 2.0, "sqrt": 0.5, "psqrt": 0.5, "cbrt": 1 / 3}
_PRODUCTS = ("mul", "div", "pdiv")
_WAVES = ("sin", "cos", "tan", "sinc", "j0", "j1")


@np.errstate(all="ignore")
def draw_starts(
    formula: Formula, X: Floats, y: Floats, known: Mapping[int, Floats], count: int, rng: np.random.Generator
) -> Floats:
    """Return `count` rows with a value for each unknown. `known` has values for some, or NaN where a row needs one."""
    drawing = _Drawing(formula, X, y, known, count, rng)
    drawing.visit(formula.program, drawing.size_of(drawing.target))
    first = len(formula.columns)
    return np.hstack([drawing.values[first + number] for number in range(len(formula.unknowns))])


class _Drawing:
    """Values have a row for each guess and a column for each probed row of the data."""

    def __init__(
        self,
        formula: Formula,
        X: Floats,
        y: Floats,
        known: Mapping[int, Floats],
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.rng, self.shape, self.inputs = rng, (count, 1), len(formula.columns)
        # Half the probes stand where the target does something: on its peaks and in its dips.
        striking = np.abs(y - np.median(y)) / (np.ptp(y) or 1.0)
        chances = striking**2 + 1e-12
        rows = np.hstack(
            [
                rng.integers(len(y), size=(count, _PROBES // 2)),
                rng.choice(len(y), (count, _PROBES // 2), p=chances / chances.sum()),
            ]
        )
        self.values: dict[int, Floats] = {i: X[rows, i] for i in formula.used_columns}
        self.target = y[rows]
        self.spread = rng.choice(_SPREADS, self.shape)
        self.most_cycles = max([2, *(len(np.unique(X[:, i])) for i in formula.used_columns)]) / 2
        self.known = {self.inputs + k: np.broadcast_to(v, count)[:, None] for k, v in known.items()}
        self.values |= {index: values for index, values in self.known.items() if np.isfinite(values).all()}

    def on_some_row(self, values: Floats) -> Floats:
        values = np.broadcast_to(values, (self.shape[0], _PROBES))
        return np.take_along_axis(values, self.rng.integers(_PROBES, size=self.shape), axis=1)

    def size_of(self, values: Floats) -> Floats:
        size = np.abs(self.on_some_row(values))
        size = np.where(size > 0, size, np.abs(values).max(axis=1, keepdims=True))
        return np.where((size > 0) & (size < math.inf), size, 1.0)

    def near(self, size: Floats | float) -> Floats:
        return size * np.exp(self.spread * self.rng.normal(size=self.shape))

    def signs(self, negative: float) -> Floats:
        return np.where(self.rng.random(self.shape) < negative, -1.0, 1.0)

    def between(self, low: float, high: float) -> Floats:
        return np.exp(self.rng.uniform(math.log(low), math.log(high), self.shape))

    def is_open(self, part: Program) -> bool:
        """Whether a parameter that has no value yet can give this part any size."""
        root, arguments = part.postfix[-1], part.arguments()
        if not isinstance(root, str):
            return isinstance(root, Variable) and root.index not in self.values
        if root in _PRODUCTS or root in _SUMS:
            return (any if root in _PRODUCTS else all)(self.is_open(argument) for argument in arguments)
        return (root in _POWERS or root == "pow") and self.is_open(arguments[0])

    def varies(self, part: Program) -> bool:
        return any(index < self.inputs for index in part.variables)

    def visit(self, part: Program, wanted: Floats, across: bool = False) -> Floats:
        """Return the part's values, once its parameters have been chosen to bring it near `wanted`.

        With `across`, that is its change across the rows and not its size on one.
        """
        root, arguments = part.postfix[-1], list(part.arguments())
        if isinstance(root, Variable):
            if root.index not in self.values:
                known = self.known.get(root.index, wanted)
                self.values[root.index] = np.where(np.isnan(known), wanted, known)
            return self.values[root.index]
        if not isinstance(root, str):
            return np.full(self.shape, root)
        if root in _SUMS or root in _PRODUCTS:
            values = self._pair(root, arguments, wanted, across)
        elif root == "pow":
            size = self.between(*_EXPONENTS) * self.signs(_NEGATIVE_EXPONENT)
            if self.varies(arguments[1]):
                values = [self.visit(arguments[0], self.near(1.0)), self.visit(arguments[1], size)]
            else:
                exponent = self.visit(arguments[1], size)
                base = np.abs(wanted) ** (1 / exponent) if arguments[1].value else self.near(1.0)
                values = [self.visit(arguments[0], base), exponent]
        elif root in _POWERS:
            inner = wanted if root == "neg" else np.abs(wanted) ** (1 / _POWERS[root])
            values = [self.visit(arguments[0], inner, across)]
        elif root in _WAVES:
            # Every frequency up to Nyquist's needs trying, and the low ones are the likeliest.
            cycles = np.where(self.signs(0.4) < 0, self.most_cycles * self.rng.random(self.shape) ** 2, 0)
            cycles = np.where(cycles > 0, cycles, self.between(0.2, max(self.most_cycles / 4, 1)))
            reach = 2 * math.pi * cycles if self.varies(arguments[0]) else self.near(1.0)
            values = [self.visit(arguments[0], reach, across=True)]
        else:
            signs = self.signs(
                0 if "log" in root or "gamma" in root else _NEGATIVE_EXPONENT if root == "exp" else _NEGATIVE
            )
            values = [self.visit(argument, self.near(1.0) * signs) for argument in arguments]
        return OPERATORS[root].numpy(*values)

    def _pair(self, root: str, arguments: list[Program], wanted: Floats, across: bool) -> list[Floats]:
        """Visit first the argument that leaves less choice, and fit the other to it."""
        ranks = [(self.is_open(a), not self.varies(a)) for a in arguments]
        first = int(ranks[1] < ranks[0])
        other = arguments[1 - first]
        found = self.visit(arguments[first], wanted if root in _SUMS else self.near(1.0), across)
        if root in _PRODUCTS:
            reach = np.ptp(found, axis=1, keepdims=True) if across else 0.0
            size = np.where(reach > 0, reach, self.size_of(found))
            quotient = wanted * size if first else size / wanted
            size = wanted / size if root == "mul" else quotient
        elif across and not self.varies(other) and ranks[first][0]:
            size = self.rng.uniform(-math.pi, math.pi, self.shape)
        else:
            size = self.near(self.size_of(found)) * self.signs(_NEGATIVE)
            if not self.varies(other) and self.varies(arguments[first]):
                cancelling = self.on_some_row(found) * (-1.0 if root == "add" else 1.0)
                # Not exactly, or a quotient would have no value on that row.
                cancelling += 1e-6 * np.ptp(found, axis=1, keepdims=True)
                often = _CANCELLING if root == "add" else (1 + _CANCELLING) / 2
                size = np.where(self.rng.random(self.shape) < often, cancelling, size)
        values = [found, self.visit(other, size, across and self.varies(other))]
        return values[::-1] if first else values
