"""Functions of one argument, and the search for the one or two of them whose sum matches an unknown curve.

Every function is held by its values at a few Chebyshev nodes of the argument, from which interpolation gives its
value on any row. A least-squares problem on all the rows then shrinks to one on the nodes, where hundreds of
functions can be fitted at once.
"""

import math
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.description import structure_length
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_postfix
from symlab.expression.forms import (
    Factor,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    inputs,
    scaled,
    substituted,
)
from symlab.expression.parser import parse
from symlab.fitting.autodiff import BLOCK
from symlab.fitting.cost import in_blocks
from symlab.fitting.tape import FormTape

# The values at the nodes, and those a small step further, fill one block of the compiled kernels.
_NODES, _STEP = BLOCK // 2, 1e-7
_FROM_NODES = np.linalg.inv(chebvander(chebpts1(_NODES), _NODES - 1).T)

# Shapes by their parameters: with none, with a slope inside u, and with a slope and an offset.
_SHAPES = (
    "u",
    "exp(u), 1/(exp(u)-1), tanh(u), 1/cosh(u), cosh(u), sinh(u), asinh(u), erf(u), sin(u), cos(u), atan(u), asin(u), "
    "1/(1+u), 1/(1+u)**2, sqrt(1+u), 1/sqrt(1+u), log(1+u), sqrt(u-1), log(u-1)",
    "sin(u), tanh(u), atan(u), exp(-u**2), 1/(1+u**2), abs(u), u**2",
)
# The more else a family has, the fewer functions of x its u may be: by the shape's parameters and the power of x.
_INNERS = ({0: 5, 1: 5, -1: 5}, {0: 3, 1: 3, -1: 1}, {0: 2, 1: 1, -1: 1})
# The nats that a parameter usually takes to state.
_PARAMETER_LENGTH = 5.0
# The least range of a shape's argument, and the share of the grid points from which pairs may start.
_LEAST_RANGE, _THINNING = 0.05, 0.4
# The families that are fitted alone, and for how many rounds; the same for pairs, of which fewer go on each round.
_SINGLES, _SINGLE_ROUNDS, _PAIRED, _PAIR_ROUNDS = 40, 6, 36, 18


class Filling(NamedTuple):
    """Products whose weighted sum leaves this squared error, and about how many nats it takes to state them."""

    error: float
    length: float
    products: tuple[Product, ...]


def usual_length(curve: Sum) -> float:
    """Return about how many nats it takes to state a function of one input, before its constants are fitted."""
    return structure_length(curve, 1) + _PARAMETER_LENGTH * int(FormTape(curve).hold_ones().free.sum())


class _Family(NamedTuple):
    """The functions `x**power * shape(slope*inner + offset)` of x, which is input 0 of `inner` and u of `shape`."""

    shape: Sum
    parameters: int
    inner: Sum
    power: int

    def product(self, slope: float, offset: float, argument: Sum) -> Product:
        u = scaled(substituted(self.inner, lambda _: argument), slope)
        u += (Term(offset),) * (self.parameters == 2)
        return (bracket(argument, float(self.power)),) * bool(self.power) + (
            bracket(substituted(self.shape, lambda _: u)),
        )


@cache
def _families(functions: frozenset[str], is_positive: bool) -> dict[_Family, float]:
    """Return the families that these functions can write, each with its length."""
    grammar, x = Grammar(functions, frozenset({0} if is_positive else ())), alone(Factor(0))
    # The exponential reads one more than the other shapes, since exp(slope*log(x)) is a fitted power.
    inners = [x, alone(Factor(0, 2.0))]
    inners += [alone(Factor(0, -1.0)), alone(call("log", x)), alone(Factor(0, 0.5))] * is_positive
    inners += [alone(call("abs", x))] * (not is_positive)
    distinct: dict[Sum, _Family] = {}
    for parameters, texts in enumerate(_SHAPES):
        for text, power in product(texts.split(", "), (0, 1, -1)[: 2 + is_positive]):
            shape = simplify(from_program(parse(text, ["u"])), grammar)
            most = _INNERS[parameters][power] + (text == "exp(u)" and not power)
            for inner in inners[:most]:
                family = _Family(shape, parameters, inner, power)
                written = simplify((Term(0.6, family.product(0.7 if parameters else 1.0, 0.8, x)),), grammar)
                if inputs(written) and to_postfix(written, functions):
                    distinct.setdefault(written, family)
    return {family: usual_length(written) for written, family in distinct.items()}


class Axis:
    """An argument's range, stretched near 0 if it is positive, since powers and logarithms bend most there."""

    def __init__(self, values: Floats) -> None:
        self.is_positive = bool(values.min() > 0)
        power = 1.0 if not self.is_positive else 0.5 if np.median(values) > values.max() / 4 else 0.1
        low, high = values.min() ** power, values.max() ** power
        self.nodes: Floats = (low + (high - low) * (chebpts1(_NODES) + 1) / 2) ** (1 / power)
        # Chebyshev's polynomials on the rows, a row for each degree.
        self.polynomials: Floats = chebvander(2 * (values**power - low) / (high - low) - 1, _NODES - 1).T

    def interpolation(self) -> Floats:
        """Return the matrix (nodes, rows) that takes a function's values at the nodes to those on the rows."""
        return _FROM_NODES @ self.polynomials


class Catalogue:
    """Every family on one axis, each on a grid of its parameters."""

    def __init__(self, axis: Axis, functions: frozenset[str]) -> None:
        lengths = _families(functions, axis.is_positive)
        self._families, self._lengths = list(lengths), np.array(list(lengths.values()))
        shapes, parameters, inners, powers = zip(*self._families, strict=True)
        distinct = list(dict.fromkeys(shapes))
        self._tapes, self._shape_of = (
            list(map(FormTape, distinct)),
            np.array(list(map(distinct.index, shapes))),
        )
        at_nodes = {
            inner: FormTape(inner).values(in_blocks(axis.nodes[None]))[:_NODES] for inner in set(inners)
        }
        self._inners, self._prefixes = (
            np.array([at_nodes[inner] for inner in inners]),
            axis.nodes ** np.c_[[*powers]],
        )
        self._is_free = np.c_[[*parameters]] > np.arange(2)
        grids = {key: _grid(at_nodes[key[0]], key[1]) for key in set(zip(inners, parameters, strict=True))}
        points = [grids[key] for key in zip(inners, parameters, strict=True)]
        family, grid = np.repeat(np.arange(len(points)), list(map(len, points))), np.concatenate(points)
        values = self._evaluate(family, grid)[0]
        usable = np.abs(values).max(axis=1) < 1e30
        self._family, self._grid, self._values = family[usable], grid[usable], values[usable]

    def singles(self, matrix: Floats, target: Floats, argument: Sum) -> list[Filling]:
        """Return functions f of the argument for which a multiple of `f(nodes) @ matrix` is near the target."""
        order = np.argsort(-np.abs(unit_rows(self._values @ matrix) @ target), kind="stable")
        best_of_each = order[np.sort(np.unique(self._family[order], return_index=True)[1])]
        return self._fitted(best_of_each[:_SINGLES, None], matrix, target, argument, _SINGLE_ROUNDS)

    def pairs(self, matrix: Floats, target: Floats, argument: Sum, rng: Generator) -> list[Filling]:
        """Return pairs of functions likewise, among families and grid points that differ from call to call."""
        is_plain = np.array([not each.power and each.inner == alone(Factor(0)) for each in self._families])
        drawn = np.argsort(self._lengths / 2 - 5 * is_plain + rng.normal(0, 1.5, len(is_plain)))[:_PAIRED]
        is_tried = (rng.random(len(self._family)) < _THINNING) | ~self._is_free[self._family, 0]
        among = np.flatnonzero(np.isin(self._family, drawn) & is_tried)
        seen = unit_rows(self._values[among] @ matrix)
        cosines, own = seen @ seen.T, seen @ target
        gains = own[:, None] ** 2 + (own - cosines * own[:, None]) ** 2 / np.maximum(1 - cosines**2, 1e-9)
        bounds = list(pairwise([*np.unique(self._family[among], return_index=True)[1], len(among)]))
        # Each grid point's best partner in each family, and then the best of those for each pair of families.
        partners = np.column_stack([start + gains[:, start:end].argmax(axis=1) for start, end in bounds])
        best = np.take_along_axis(gains, partners, axis=1)
        firsts = np.array([start + best[start:end].argmax(axis=0) for start, end in bounds])
        i, j = np.triu_indices(len(bounds))
        points = among[np.column_stack([firsts[i, j], partners[firsts[i, j], j]])]
        return self._fitted(points, matrix, target, argument, _PAIR_ROUNDS)

    def _fitted(
        self, points: Ints, matrix: Floats, target: Floats, argument: Sum, rounds: int
    ) -> list[Filling]:
        """Fit from each row of grid points by Levenberg-Marquardt, with the weights projected out (Kaufman, 1975)."""
        families, parameters, (count, width) = self._family[points], self._grid[points], points.shape
        errors, damping, trial = np.full(count, math.inf), np.full((count, 1), 1e-5), parameters
        normal, gradient = np.zeros((count, 2 * width, 2 * width)), np.zeros((count, 2 * width, 1))
        for done in range(rounds):
            flat, count = families.ravel(), len(families)
            values, slopes = self._evaluate(flat, trial.reshape(-1, 2))
            columns = (values @ matrix).reshape(count, width, -1)
            solver = solve_each(columns @ columns.mT, columns, 1e-14)
            weights = solver @ target
            left = target - (weights[:, None] @ columns)[:, 0]
            tangents = np.stack([slopes * self._inners[flat], slopes], axis=1).reshape(-1, _NODES) @ matrix
            tangents *= (self._is_free[flat] * weights.reshape(-1, 1)).reshape(-1, 1)
            tangents = tangents.reshape(count, 2 * width, -1)
            tangents -= tangents @ solver.mT @ columns
            # A function of a tiny range is a polynomial in disguise, with huge weights that cancel.
            bends = np.abs(trial[..., 0]) * np.ptp(self._inners[families], axis=2) > _LEAST_RANGE
            better = ((tried := (left**2).sum(axis=1)) < errors) & bends.all(axis=1)
            errors[better], parameters[better] = tried[better], trial[better]
            normal[better], gradient[better] = (
                (tangents @ tangents.mT)[better],
                (tangents @ left[..., None])[better],
            )
            damping *= np.where(better, 0.1, 100.0)[:, None]
            kept = np.argsort(errors)[: max(count * 3 // 4, _SINGLES) if done > 3 else None]
            state = families, parameters, errors, damping, normal, gradient
            families, parameters, errors, damping, normal, gradient = (each[kept] for each in state)
            trial = parameters + solve_each(normal, gradient, damping + 1e-13).reshape(parameters.shape)
        return [
            Filling(error, self._lengths[own].sum(), self._products(own, values, argument))
            for error, own, values in zip(
                errors.tolist(), families.tolist(), parameters.tolist(), strict=True
            )
            if error < math.inf
        ]

    def _products(
        self, families: list[int], parameters: list[list[float]], argument: Sum
    ) -> tuple[Product, ...]:
        pairs = zip(families, parameters, strict=True)
        return tuple(
            self._families[family].product(slope, offset, argument) for family, (slope, offset) in pairs
        )

    def _evaluate(self, families: Ints, parameters: Floats) -> tuple[Floats, Floats]:
        """Return each function's values at the nodes, and their slopes by the offset."""
        u = parameters[:, :1] * self._inners[families] + parameters[:, 1:]
        both, shapes = np.hstack([u, u + _STEP]), self._shape_of[families]
        for index in set(shapes.tolist()):
            own = shapes == index
            both[own] = self._tapes[index].values(both[own].reshape(1, -1)).reshape(-1, BLOCK)
        values, prefixes = both[:, :_NODES], self._prefixes[families]
        return values * prefixes, (both[:, _NODES:] - values) * prefixes / _STEP


def _grid(inner: Floats, parameters: int) -> Floats:
    """Return slopes and offsets that lay a shape's bend over the values of its inner function."""
    if parameters == 2:
        places = np.linspace(inner.min(), inner.max(), 9)
        slopes = np.repeat(np.geomspace(1.5, 20, 7) / np.ptp(inner), len(places))
        return np.column_stack([slopes, -slopes * np.tile(places, 7)])
    slopes = np.geomspace(0.2 / np.abs(inner).max(), 4 / np.quantile(np.abs(inner), 0.3), 16)
    return np.outer(np.append(slopes, -slopes[:12]) if parameters else 1.0, [1.0, 0.0])


def unit_rows(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-150)


def solve_each(grams: Floats, sides: Floats, ridge: Floats | float) -> Floats:
    """Solve one or many small normal equations, each with its diagonal raised by the share `ridge`."""
    grams, diagonal = np.where(np.isfinite(grams), grams, 0.0), np.arange(grams.shape[-1])
    grams[..., diagonal, diagonal] = grams[..., diagonal, diagonal] * (1 + ridge) + 1e-200
    return np.asarray(np.linalg.solve(grams, sides), dtype=np.float64)
