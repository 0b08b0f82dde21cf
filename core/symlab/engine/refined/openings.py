"""Openings: first guesses that linear algebra finds at once, where breeding would take many steps.

Many laws are a short sum of monomials once the target is squared, inverted or logged, or once it is
multiplied by a denominator.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.atoms import Monomials, shapes
from symlab.engine.refined.forms import Factor, Product, Sum, Term, alone, bracket, call, raised
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.sparse import sparse_fit

_ROWS = 192
_POWERS = (1.0, 1.0, 1.0, 2.0, -1.0, -2.0, 0.5, -0.5)


class Openings:
    def __init__(self, sample: Sample, monomials: Monomials, rng: Generator) -> None:
        self._monomials, self._rng = monomials, rng
        rows = np.sort(rng.permutation(len(sample.rows.y))[:_ROWS])
        self._X, self._y, self._weights = sample.table[:-2, rows], *sample.table[-2:, rows]
        self._atoms = monomials.values(0, len(monomials.exponents))[:, rows]
        self._columns = [column for column in monomials.columns[:12].tolist() if self._X[column].all()]
        self._logs = np.vstack([np.ones(len(rows)), np.log(np.abs(self._X[self._columns]))])
        self._log_y = np.log(np.maximum(np.abs(self._y), 1e-30))
        self._basis = np.linalg.qr(self._logs.T)[0]
        self._shapes = tuple(dict.fromkeys(shapes(sample.units.grammar.functions)))
        self._positive = sample.units.grammar.positive
        self._sign = math.copysign(1.0, np.median(self._y))
        whole, up = (monomials.exponents % 1 == 0).all(axis=1), (monomials.exponents >= 0).all(axis=1)
        self._families = [np.flatnonzero(family) for family in (whole & up, whole, np.ones_like(up))]
        self._bends = self._find_bends()

    def first(self) -> list[Callable[[], Sum]]:
        """Return the openings that every search tries."""
        sums = [partial(self._polynomial, power, count) for power in (1.0, 2.0) for count in (30, 300)]
        sums += [partial(self._sum, family[:2000], (), 1.0) for family in self._families[1:]]
        shaped = [partial(self._shaped, inner) for inner in self._bends * 2]
        plain, whole, _ = self._families
        ratios = [
            partial(self._ratio, *sides, (), 1.0) for sides in ((plain[:88],) * 2, (plain[:12], whole[:160]))
        ]
        return [self.monomial, *sums, *shaped, *ratios]

    def monomial(self) -> Sum:
        """Return the product of powers that a regression of logarithms gives."""
        return (Term(1.0, self._product(self._power_law()[0])),)

    def _polynomial(self, power: float, count: int) -> Sum:
        """Return the root of a short sum, from the `count` simplest monomials with no divisor or root."""
        return self._sum(self._families[0][:count], (), power)

    def draw(self) -> Sum:
        """Return an opening of a random kind, from the simplest monomials or from many."""
        kind = self._rng.random()
        if kind < 0.1 and self._bends:
            return self._shaped(self._bends[self._rng.integers(len(self._bends))])
        if kind < 0.25:
            return self._shaped(self._monomials.draw(self._rng))
        family = self._families[self._rng.integers(len(self._families))]
        among = family[: int(20 * min(len(family) / 20 + 1, 100) ** self._rng.random())]
        if kind < 0.35:
            return self._exponential(among)
        if kind < 0.65:
            over = among[:500] if self._rng.random() < 0.4 else self._families[0][: self._rng.integers(8, 40)]
            return self._ratio(over, among[:500], self._prefix(), 1.0 if self._rng.random() < 0.7 else 2.0)
        return self._sum(among, self._prefix(), _POWERS[self._rng.integers(len(_POWERS))])

    def _find_bends(self) -> list[Product]:
        """Return monomials along which the target departs from a power law.

        If y is a monomial times a function of another, log y curves in one direction of the log inputs.
        """
        if not self._columns:
            return []
        logs = self._logs[1:] - self._logs[1:].mean(axis=1, keepdims=True)
        spreads = logs.std(axis=1) + 1e-9
        logs, (i, j) = logs / spreads[:, None], np.triu_indices(len(logs))
        curvature = np.zeros((len(logs), len(logs)))
        curvature[i, j] = np.linalg.lstsq(np.vstack([logs[i] * logs[j], self._logs]).T, self._log_y)[0][
            : len(i)
        ]
        sizes, directions = np.linalg.eigh(curvature + curvature.T)
        direction = directions[:, np.abs(sizes).argmax()] / spreads
        direction /= direction[np.abs(direction).argmax()]
        plain, doubled = self._product(np.round(direction)), self._product(np.round(2 * direction))
        return [raised(monomial, sign) for monomial in (plain, doubled) for sign in (1.0, -1.0)]

    def _shaped(self, inner: Product) -> Sum:
        """Return a monomial times a shape of the monomial `inner`, one of the best by their logarithms."""
        found = []
        for shape in self._shapes:
            shelf = shape.shelf(alone(*inner), self._values(inner), self._rng)
            rests = self._log_y - np.log(np.abs(shelf.values))
            # Absolute errors, since the logarithm of a wave is wild near its zeros.
            errors = np.nan_to_num(np.abs(self._unexplained(rests)).mean(axis=1), nan=math.inf)
            row = int(errors.argmin())
            found.append((errors[row] * self._rng.lognormal(0, 0.4), len(found), rests[row], shelf, row))
        if not found or not (best := min(found))[0] < 1e30:
            raise ArithmeticError("no shape has a value on every row")
        _, _, rest, shelf, row = best
        exponents = np.linalg.lstsq(self._logs.T, rest)[0][1:]
        return (Term(1.0, self._product(exponents) + shelf.atom(row)),)

    def _power_law(self) -> tuple[Floats, Floats]:
        """Return each column's exponent and its standard error."""
        inverse = np.linalg.pinv(self._logs.T)
        exponents = inverse @ self._log_y
        scatter = np.std(self._log_y - exponents @ self._logs)
        return exponents[1:], scatter * np.linalg.norm(inverse, axis=1)[1:]

    def _product(self, exponents: Floats) -> Product:
        powers = zip(self._columns, exponents.tolist(), strict=True)
        rounded = ((c, power if c in self._positive else float(round(power))) for c, power in powers)
        return tuple(Factor(column, power) for column, power in rounded if power)

    def _prefix(self) -> Product:
        """Return a monomial to divide out: powers that the target seems to follow."""
        exponents, errors = self._power_law()
        near = np.abs(exponents - np.round(2 * exponents) / 2) < 2.5 * errors + 1e-6
        taken = self._rng.random(len(near)) < np.where(near, 0.9, 0.3) * (self._rng.random() < 0.6)
        return self._product(np.where(near, np.round(2 * exponents) / 2, np.round(exponents)) * taken)

    def _values(self, monomial: Product) -> Floats:
        return math.prod((self._X[base] ** power for base, power in monomial), start=np.ones(len(self._y)))

    def _unexplained(self, logs: Floats) -> Floats:
        """Return what no product of powers accounts for in some logarithms."""
        return logs - logs @ self._basis @ self._basis.T

    def _exponential(self, among: Ints) -> Sum:
        """Return a monomial times the exponential of a sum."""
        among = among[1:]
        chosen, weights = self._sparse(self._unexplained(self._atoms[among]), self._unexplained(self._log_y))
        exponents = np.linalg.lstsq(self._logs.T, self._log_y - weights @ self._atoms[among[chosen]])[0]
        factors = (*self._product(exponents[1:]), call("exp", self._monomials.sum(among[chosen], weights)))
        return (Term(math.copysign(math.exp(exponents[0]), self._sign), factors),)

    def _sum(self, among: Ints, prefix: Product, power: float) -> Sum:
        """Return `prefix` times a root of a sum."""
        target, weights = self._transformed(prefix, power)
        chosen, found = self._sparse(self._atoms[among] * weights, target * weights)
        return (Term(self._sign, (*prefix, bracket(self._monomials.sum(among[chosen], found), 1 / power))),)

    def _ratio(self, over: Ints, under: Ints, prefix: Product, power: float) -> Sum:
        """Return `prefix` times a root of P/(1 + Q), which is linear in P and Q once multiplied out."""
        target, weights = self._transformed(prefix, power)
        atoms = np.vstack([self._atoms[over], -target * self._atoms[under[1:]]])
        chosen, found = self._sparse(atoms * weights, target * weights)
        monomials, in_p = np.concatenate([over, under[1:]])[chosen], chosen < len(over)
        above = self._monomials.sum(monomials[in_p], found[in_p])
        below = (Term(1.0), *self._monomials.sum(monomials[~in_p], found[~in_p]))
        return (Term(self._sign, (*prefix, bracket(alone(bracket(above), bracket(below, -1.0)), 1 / power))),)

    def _transformed(self, prefix: Product, power: float) -> tuple[Floats, Floats]:
        """Return a power of the target over `prefix`, and weights that undo its distortion of the errors."""
        values = self._values(prefix)
        y = self._sign * self._y / values
        size = np.abs(y) + (0.05 * np.median(np.abs(y)) if power > 1 else 0.0)
        return (y if power.is_integer() else size) ** power, self._weights * np.abs(values) * size ** (
            1 - power
        )

    def _sparse(self, atoms: Floats, target: Floats) -> tuple[Ints, Floats]:
        return sparse_fit(atoms, target, int(self._rng.integers(2, 6)), thorough=True)
