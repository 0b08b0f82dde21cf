"""Atoms: the many small expressions among which a move looks for the one that an equation lacks."""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from symlab.arrays import Floats, Ints
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import Factor, Product, Sum, Term, alone, bracket, scaled, substituted
from symlab.expression.parser import parse
from symlab.expression.program import Program

# How unlikely each power of an input is; a monomial's cost is the sum over its inputs.
_POWER_COSTS = {1.0: 1.0, -1.0: 1.2, 2.0: 1.8, -2.0: 2.1, 0.5: 2.6, -0.5: 2.8, 3.0: 2.9, -3.0: 3.3, 4.0: 3.6}
_MOST_COLUMNS = 24
_SHELF = 256
_ARGUMENT_CELLS = 50_000
_STEPS = 16


class Shelf(NamedTuple):
    """Atoms' values, a row each, and the way to build the atom of a row."""

    values: NDArray[np.float32]
    atom: Callable[[int], Product]


class Monomials:
    """The `count` simplest products of powers, simplest first. `ranked` lists the columns, best first."""

    def __init__(self, table: Floats, ranked: Ints, grammar: Grammar, centred: bool, count: int) -> None:
        self._table, self._ranked = table, ranked
        self.columns = ranked[:_MOST_COLUMNS]
        costs, self.exponents = np.zeros(1), np.zeros((1, 0))
        for column in self.columns:
            powers = {0.0: 0.0} | _power_costs(table[column], grammar, centred)
            totals = np.add.outer(costs, list(powers.values())).ravel().round(6)
            kept = np.argsort(totals, kind="stable")[:count]
            earlier, chosen = np.divmod(kept, len(powers))
            costs = totals[kept]
            self.exponents = np.column_stack([self.exponents[earlier], np.array(list(powers))[chosen]])
        self.shelves = -(-len(costs) // _SHELF)
        self._shelves: dict[int, Shelf] = {}

    def atom(self, index: int) -> Product:
        powers = zip(self.columns.tolist(), self.exponents[index].tolist(), strict=True)
        return tuple(Factor(column, power) for column, power in powers if power)

    def sum(self, chosen: Ints, weights: Floats) -> Sum:
        pairs = zip(weights.tolist(), chosen.tolist(), strict=True)
        return tuple(Term(weight, self.atom(index)) for weight, index in pairs)

    def values(self, start: int, stop: int) -> Floats:
        exponents = self.exponents[start:stop]
        values = np.ones((len(exponents), self._table.shape[1]))
        for column, powers in zip(self.columns, exponents.T, strict=True):
            for power in np.unique(powers[powers != 0]):
                values[powers == power] *= self._table[column] ** power
        return values

    def draw_shelf(self, rng: Generator) -> Shelf:
        if len(self._ranked) > _MOST_COLUMNS and rng.random() < 0.3:
            columns = rng.permutation(self._ranked)[:_SHELF]
            return Shelf(self._table[columns].astype(np.float32), lambda row: (Factor(int(columns[row])),))
        return self.shelf(int((self.shelves + 1) ** (rng.random() ** 2)) - 1)

    def shelf(self, index: int) -> Shelf:
        if index not in self._shelves:
            start = index * _SHELF
            values = self.values(start, start + _SHELF).astype(np.float32)
            self._shelves[index] = Shelf(values, lambda row: self.atom(start + row))
        return self._shelves[index]

    def draw(self, rng: Generator) -> Product:
        """Return one that is not constant: often a single input, otherwise the simpler the likelier."""
        if len(self.exponents) == 1 or rng.random() < 0.4:
            return (Factor(int(self._ranked[int(len(self._ranked) * rng.random() ** 1.3)])),)
        low, high = min(len(self.columns), len(self.exponents) - 1), min(len(self.exponents), 1000)
        return self.atom(int(low * (high / low) ** rng.random()))


class Arguments:
    """Simple things that an unknown function may depend on: monomials, and sums and differences of two."""

    def __init__(self, monomials: Monomials, rows: int) -> None:
        values = monomials.values(1, 1 + max(len(monomials.columns), _ARGUMENT_CELLS // rows))
        self.forms = [alone(*monomials.atom(1 + index)) for index in range(len(values))]
        rows_of_values = list(values)
        for a, b in combinations(range(min(len(monomials.columns), 6)), 2):
            # Quantities that are added to each other often cover similar ranges.
            for weight in np.array([1.0, -1.0]) * values[a].std() / values[b].std():
                self.forms.append(self.forms[a] + scaled(self.forms[b], float(weight)))
                rows_of_values.append(values[a] + weight * values[b])
        self._orders = np.argsort(np.reshape(rows_of_values, (-1, rows)), axis=1, kind="stable")

    def gains(self, residuals: Floats, reach: Floats) -> Floats:
        """Return what a step function of each would explain, where it moves the result by `reach`."""
        shape = (len(self.forms), _STEPS, -1)
        overlaps = (residuals * reach)[self._orders].reshape(shape).sum(axis=2)
        lengths = (reach * reach)[self._orders].reshape(shape).sum(axis=2)
        return (overlaps**2 / (lengths + 1e-300)).sum(axis=1)


def _power_costs(column: Floats, grammar: Grammar, centred: bool) -> dict[float, float]:
    costs = {}
    for power, cost in _POWER_COSTS.items():
        no_root = not power.is_integer() and column.min() < 0
        no_inverse = power < 0 and (centred or not column.all())
        if not (no_root or no_inverse) and to_program(alone(Factor(0, power)), grammar.functions):
            costs[power] = cost + 1.5 * (power < 0 and column.min() < 0 < column.max())
    return costs


# Each grid gives the slopes and offsets at which to try a shape of u = slope·x + offset.
_Grid = Callable[[Floats, Generator], tuple[Floats, Floats]]


def _waves(x: Floats, rng: Generator) -> tuple[Floats, Floats]:
    slopes = (np.arange(24) + rng.random()) * (0.15 if rng.random() < 0.6 else 0.4) / x.std()
    if rng.random() < 0.1:
        slopes = slopes + slopes[-1]
    if rng.random() < 0.6:
        # With no phase to fit, the slopes must be close enough to keep the phase at the rows.
        slopes = (np.arange(48) + rng.random()) * 0.3 / math.sqrt(np.mean(x * x))
        return np.tile(slopes, 2), np.repeat([0.0, math.pi / 2], 48)
    return np.tile(slopes, 4), np.repeat(np.arange(4) * math.pi / 4, 24)


def _from_zero(x: Floats, rng: Generator) -> tuple[Floats, Floats]:
    slopes = 0.15 * 1.4 ** (np.arange(14) + rng.random()) / np.abs(x).max()
    return np.concatenate([slopes, -slopes]), np.zeros(28)


def _within_one(x: Floats, rng: Generator) -> tuple[Floats, Floats]:
    return (1 - 0.6 ** (np.arange(10) + rng.random())) / np.abs(x).max(), np.zeros(10)


def _steps(x: Floats, rng: Generator) -> tuple[Floats, Floats]:
    slopes = np.repeat(0.4 * 2.0 ** (np.arange(4) + rng.random()), 12) / x.std()
    return slopes, -slopes * np.append(x[rng.integers(len(x), size=44)], [0.0] * 4).reshape(12, 4).T.ravel()


def _corners(x: Floats, rng: Generator) -> tuple[Floats, Floats]:
    return np.ones(16), -np.append(x[rng.integers(len(x), size=15)], 0.0)


def _edges(x: Floats, rng: Generator) -> tuple[Floats, Floats]:
    gaps = 0.02 * 2.0 ** (np.arange(8) + rng.random()) * x.std()
    return np.repeat([1.0, -1.0], [9, 8]), np.concatenate([[0.0], gaps - x.min(), gaps + x.max()])


# Formula, grid, and how often it is tried.
_SHAPES: tuple[tuple[str, _Grid, float], ...] = (
    ("sin(u)", _waves, 5),
    ("cos(u)", _waves, 1),
    ("sin(u)**2", _waves, 1),
    ("1/sin(u)", _from_zero, 0.3),
    ("1/sin(u)**2", _from_zero, 0.4),
    ("exp(u)", _from_zero, 3),
    ("exp(u) - 1", _from_zero, 0.7),
    ("1/(exp(u) - 1)", _from_zero, 1),
    ("1/(exp(u) + 1)", _steps, 0.3),
    ("exp(-u**2)", _steps, 1),
    ("1/(1 + u**2)", _steps, 1),
    ("tanh(u)", _steps, 2.5),
    ("tanh(u)", _from_zero, 0.7),
    ("atan(u)", _steps, 0.4),
    ("tan(u)", _from_zero, 0.4),
    ("sinh(u)", _from_zero, 0.3),
    ("cosh(u)", _from_zero, 0.3),
    ("1/cosh(u)", _from_zero, 0.3),
    ("asin(u)", _within_one, 0.7),
    ("acos(u)", _within_one, 0.2),
    ("u**2", _corners, 1.5),
    ("abs(u)", _corners, 1.5),
    ("cbrt(u)", _corners, 0.3),
    ("max(u, 0)", _corners, 0.7),
    ("min(u, 0)", _corners, 0.7),
    ("log(u)", _edges, 2),
    ("log(u**2)", _corners, 0.4),
    ("log2(u)", _edges, 0.2),
    ("log10(u)", _edges, 0.2),
    ("sqrt(1 - u**2)", _within_one, 0.4),
    ("1/sqrt(1 - u**2)", _within_one, 0.6),
    ("sqrt(1 + u**2)", _from_zero, 0.3),
    ("1/sqrt(1 + u**2)", _from_zero, 0.3),
    ("u", _edges, 0.1),
    ("sqrt(u)", _edges, 1.5),
    ("1/u", _edges, 1.5),
    ("1/sqrt(u)", _edges, 1),
)


class Shape(NamedTuple):
    program: Program
    grid: _Grid

    def shelf(self, inner: Sum, x: Floats, rng: Generator) -> Shelf:
        """Return this shape of `inner`, whose values are `x`, at many slopes and offsets."""
        slopes, offsets = self.grid(x, rng)
        u = np.outer(slopes.astype(np.float32), x.astype(np.float32)) + offsets.astype(np.float32)[:, None]

        def atom(row: int) -> Product:
            argument = scaled(inner, float(slopes[row])) + (Term(float(offsets[row])),) * bool(offsets[row])
            return (bracket(substituted(from_program(self.program), lambda _: argument)),)

        values = self.program.fold(
            lambda _: u, partial(np.array, dtype=np.float32), lambda op, *a: op.numpy(*a)
        )
        return Shelf(values, atom)


@cache
def shapes(functions: frozenset[str]) -> tuple[Shape, ...]:
    """Return the shapes that `functions` can write, each repeated in proportion to how often it is tried."""
    allowed = []
    for formula, grid, frequency in _SHAPES:
        program = parse(formula, ["u"])
        if to_program(simplify(from_program(program), Grammar(functions, frozenset())), functions):
            allowed += [Shape(program, grid)] * round(10 * frequency)
    return tuple(allowed)
