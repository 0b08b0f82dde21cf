"""Atoms, the many small expressions among which a mutation looks for the one that a form lacks: the monomials."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from symlab.arrays import Floats, Ints
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.scales import Scales
from symlab.expression.conversion import to_program
from symlab.expression.forms import Factor, Product, Sum, Term, alone, scaled
from symlab.fitting.compiled import compiled

# How unlikely each power of an input is; a monomial's cost is the sum over its inputs.
_POWER_COSTS = {1.0: 1.0, -1.0: 1.2, 2.0: 1.8, -2.0: 2.1, 0.5: 2.6, -0.5: 2.8, 3.0: 2.9, -3.0: 3.3, 4.0: 3.6}
_MOST_COLUMNS = 24
# There are at most so many monomials, and they have at most so many values.
_MOST_MONOMIALS, _CELLS = 4096, 2_100_000
_BATCH = 256
_ARGUMENT_CELLS = 50_000
_STEPS = 16

_PowerCosts = tuple[tuple[float, float], ...]


class Atoms(NamedTuple):
    """Atoms' values and their squares, a row each, and the way to build the atom of a row."""

    values: NDArray[np.float32]
    squares: NDArray[np.float32]
    atom: Callable[[int], Product]

    @classmethod
    def of(cls, values: np.ndarray, atom: Callable[[int], Product]) -> "Atoms":
        single = values.astype(np.float32, copy=False)
        return cls(single, single * single, atom)


class Monomials:
    """The simplest products of powers of the rows' inputs, simplest first."""

    def __init__(self, rows: Rows) -> None:
        count = min(_CELLS // rows.inputs.shape[1], _MOST_MONOMIALS)
        self._table, self._ranked = rows.inputs, rows.ranked
        self.columns = self._ranked[:_MOST_COLUMNS]
        costs = tuple(_power_costs(self._table[column], rows.scales) for column in self.columns)
        self.exponents = _simplest(costs, count)
        self.batches = -(-len(self.exponents) // _BATCH)
        self._batches: dict[int, Atoms] = {}

    def atom(self, index: int) -> Product:
        powers = zip(self.columns.tolist(), self.exponents[index].tolist(), strict=True)
        return tuple(Factor(column, power) for column, power in powers if power)

    def sum(self, chosen: Ints, weights: Floats) -> Sum:
        pairs = zip(weights.tolist(), chosen.tolist(), strict=True)
        return tuple(Term(weight, self.atom(index)) for weight, index in pairs)

    def values(self, start: int, stop: int, rows: Ints | slice = slice(None)) -> Floats:
        return _products(np.ascontiguousarray(self._table[self.columns][:, rows]), self.exponents[start:stop])

    def draw_batch(self, rng: Generator) -> Atoms:
        if len(self._ranked) > _MOST_COLUMNS and rng.random() < 0.3:
            columns = rng.permutation(self._ranked)[:_BATCH]
            return Atoms.of(self._table[columns], lambda row: (Factor(int(columns[row])),))
        return self.batch(int((self.batches + 1) ** (rng.random() ** 2)) - 1)

    def batch(self, index: int) -> Atoms:
        if index not in self._batches:
            start = index * _BATCH
            values = self.values(start, start + _BATCH)
            self._batches[index] = Atoms.of(values, lambda row: self.atom(start + row))
        return self._batches[index]

    def draw(self, rng: Generator) -> Product:
        """Return one that is not constant: often a single input, otherwise the simpler the likelier."""
        if len(self.exponents) == 1 or rng.random() < 0.4:
            return (Factor(int(self._ranked[int(len(self._ranked) * rng.random() ** 1.3)])),)
        low, high = min(len(self.columns), len(self.exponents) - 1), min(len(self.exponents), 1000)
        return self.atom(int(low * (high / low) ** rng.random()))


class Arguments:
    """Simple things that an unknown function may depend on: monomials, and sums and differences of two."""

    def __init__(self, rows: Rows) -> None:
        monomials, count = rows.tool(Monomials), rows.inputs.shape[1]
        values = monomials.values(1, 1 + max(len(monomials.columns), _ARGUMENT_CELLS // count))
        self.forms = [alone(*monomials.atom(1 + index)) for index in range(len(values))]
        rows_of_values = list(values)
        for a, b in combinations(range(min(len(monomials.columns), 6)), 2):
            # Quantities that are added to each other often cover similar ranges.
            for weight in np.array([1.0, -1.0]) * values[a].std() / values[b].std():
                self.forms.append(self.forms[a] + scaled(self.forms[b], float(weight)))
                rows_of_values.append(values[a] + weight * values[b])
        self._orders = np.argsort(np.reshape(rows_of_values, (-1, count)), axis=1, kind="stable")

    def gains(self, residuals: Floats, reach: Floats) -> Floats:
        """Return what a step function of each would explain, where it moves the result by `reach`."""
        return _step_gains(self._orders, residuals * reach, reach * reach)


@compiled
def _step_gains(orders: Ints, pulls: Floats, weights: Floats) -> Floats:
    gains, width = np.empty(len(orders)), orders.shape[1] // _STEPS
    for argument in range(len(orders)):
        gains[argument] = 0.0
        for step in range(_STEPS):
            pull, weight = 0.0, 1e-300
            for place in range(step * width, (step + 1) * width):
                pull += pulls[orders[argument, place]]
                weight += weights[orders[argument, place]]
            gains[argument] += pull * pull / weight
    return gains


@compiled
def _products(columns: Floats, exponents: Floats) -> Floats:
    """Return a product of powers of the columns for each row of `exponents`, which are whole or half."""
    values = np.empty((len(exponents), columns.shape[1]))
    for atom in range(len(exponents)):
        out = values[atom]
        for i in range(len(out)):
            out[i] = 1.0
        for column in range(len(columns)):
            x, power = columns[column], exponents[atom, column]
            for i in range(len(out) if power != math.floor(power) else 0):
                out[i] *= math.sqrt(x[i])
            for _ in range(math.floor(power)):
                for i in range(len(out)):
                    out[i] *= x[i]
            for _ in range(-math.floor(power)):
                for i in range(len(out)):
                    out[i] /= x[i]
    return values


@lru_cache(16)
def _simplest(costs: tuple[_PowerCosts, ...], count: int) -> Floats:
    """Return the exponents of the cheapest monomials, a row each, from what each input's powers cost."""
    totals, exponents = np.zeros(1), np.zeros((1, 0))
    for powers, prices in (np.array(column).T for column in costs):
        every = np.add.outer(totals, prices).ravel().round(6)
        kept = np.argsort(every, kind="stable")[:count]
        earlier, chosen = np.divmod(kept, len(powers))
        totals, exponents = every[kept], np.column_stack([exponents[earlier], powers[chosen]])
    return exponents


def _power_costs(column: Floats, scales: Scales) -> _PowerCosts:
    costs, low, high, has_zero = [(0.0, 0.0)], column.min(), column.max(), not column.all()
    for power, cost in _POWER_COSTS.items():
        no_root = not power.is_integer() and low < 0
        no_inverse = power < 0 and (scales.standard or has_zero)
        if not (no_root or no_inverse) and to_program(alone(Factor(0, power)), scales.grammar.functions):
            costs.append((power, cost + 1.5 * (power < 0 and low < 0 < high)))
    return tuple(costs)
