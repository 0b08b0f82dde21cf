"""Openings: first guesses that linear algebra finds at once, where breeding would take many steps.

Many laws are a short sum of monomials once the target is squared, inverted or logged, or once it is
multiplied by a denominator.
"""

import math

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.atoms import Monomials
from symlab.engine.refined.forms import Factor, Product, Sum, Term, bracket, call
from symlab.engine.refined.sample import Sample

_ROWS = 128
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
        self._positive = sample.units.grammar.positive
        self._most_terms = max(1, min(12, len(rows) // 4))

    def monomial(self) -> Sum:
        """Return the product of powers that a regression of logarithms gives."""
        return (Term(1.0, self._product(self._power_law()[0])),)

    def plain(self, count: int) -> Sum:
        """Return the best short sum among the `count` simplest monomials."""
        return self._terms(*self._sparse(self._atoms[:count] * self._weights, self._y * self._weights))

    def draw(self) -> Sum:
        """Return an opening of a random kind, from the simplest monomials or from many."""
        count = int(30 * (len(self._atoms) / 30 + 1) ** self._rng.random())
        kind = self._rng.random()
        if kind < 0.15:
            return self._exponential(count)
        prefix, values = self._prefix()
        y, weights = self._y / values, self._weights * np.abs(values)
        if kind < 0.45:
            return (Term(1.0, (*prefix, *self._rational(y, weights, min(count, 1000)))),)
        power = _POWERS[self._rng.integers(len(_POWERS))]
        sign = math.copysign(1.0, np.median(y))
        transformed = (sign * y) ** power if power.is_integer() else np.abs(y) ** power
        # To first order, an error in the transformed target then counts as it would in the target.
        weights = weights * np.abs(y) ** (1 - power)
        inside = self._terms(*self._sparse(self._atoms[:count] * weights, transformed * weights))
        return (Term(sign, (*prefix, bracket(inside, 1 / power))),)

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

    def _prefix(self) -> tuple[Product, Floats]:
        """Return a monomial to divide out, and its values: powers that the target seems to follow."""
        exponents, errors = self._power_law()
        near = np.abs(exponents - np.round(2 * exponents) / 2) < 2.5 * errors + 1e-6
        taken = self._rng.random(len(near)) < np.where(near, 0.9, 0.3) * (self._rng.random() < 0.75)
        prefix = self._product(np.where(near, np.round(2 * exponents) / 2, np.round(exponents)) * taken)
        return prefix, math.prod(
            (self._X[base] ** power for base, power in prefix), start=np.ones(len(self._y))
        )

    def _exponential(self, count: int) -> Sum:
        """Return a monomial times the exponential of a sum."""
        basis = np.linalg.qr(self._logs.T)[0]
        atoms = self._atoms[:count] - self._atoms[:count] @ basis @ basis.T
        atoms[0] = 0.0
        chosen, weights = self._sparse(atoms, self._log_y - self._log_y @ basis @ basis.T)
        exponents = np.linalg.lstsq(self._logs.T, self._log_y - weights @ self._atoms[chosen])[0]
        factors = (*self._product(exponents[1:]), call("exp", self._terms(chosen, weights)))
        return (Term(math.copysign(math.exp(exponents[0]), np.median(self._y)), factors),)

    def _rational(self, y: Floats, weights: Floats, count: int) -> Product:
        """Return P/(1 + Q), from y = P - y·Q."""
        atoms = self._atoms[:count]
        chosen, found = self._sparse(np.vstack([atoms, -y * atoms[1:]]) * weights, y * weights)
        above = chosen < len(atoms)
        below = (Term(1.0), *self._terms(chosen[~above] - len(atoms) + 1, found[~above]))
        return bracket(self._terms(chosen[above], found[above])), bracket(below, -1.0)

    def _terms(self, chosen: np.ndarray, weights: Floats) -> Sum:
        pairs = zip(weights.tolist(), chosen.tolist(), strict=True)
        return tuple(Term(weight, self._monomials.atom(index)) for weight, index in pairs)

    def _sparse(self, atoms: Floats, target: Floats) -> tuple[np.ndarray, Floats]:
        return sparse_fit(atoms, target, self._most_terms, int(self._rng.integers(1, 6)))


def sparse_fit(atoms: Floats, target: Floats, most: int, inexact: int) -> tuple[np.ndarray, Floats]:
    """Return a few rows of `atoms` and their weights: up to `most` if they give `target`, else `inexact`.

    Similar atoms mislead a greedy choice, so it takes too many, gives the weakest back, and repeats.
    """
    lengths = np.linalg.norm(atoms, axis=1)
    if not (np.isfinite(target).all() and target.any()):
        raise ArithmeticError("there is nothing to fit")
    atoms = np.where(((lengths > 0) & (lengths < math.inf))[:, None], atoms / lengths[:, None], 0.0)
    exact = 1e-14 * (target @ target)
    chosen: list[int] = []
    for kept in (most // 3, most // 2, inexact):
        chosen, error = _extend(atoms, target, chosen, 2 * most, exact)
        chosen = _trim(atoms, target, chosen, most if error <= exact else max(1, kept), 10 * exact)
        if error <= exact:
            break
    return np.array(chosen), np.linalg.lstsq(atoms[chosen].T, target)[0] / lengths[chosen]


def _extend(
    atoms: Floats, left: Floats, start: list[int], size: int, exact: float
) -> tuple[list[int], float]:
    """Take `start`, and then each time the atom that lowers the error most."""
    chosen: list[int] = []
    basis, fresh, overlaps = np.empty((0, len(left))), np.ones(len(atoms)), atoms @ left
    preference = 1 - 0.1 * np.arange(len(atoms)) / len(atoms)
    while len(chosen) < size and left @ left > exact:
        gains = np.where(fresh > 1e-11, overlaps**2 / fresh * preference, 0.0)
        if not gains.any():
            break
        index = start[len(chosen)] if len(chosen) < len(start) else int(gains.argmax())
        direction = atoms[index] - (basis @ atoms[index]) @ basis
        direction -= (basis @ direction) @ basis
        direction /= np.linalg.norm(direction)
        along, share = atoms @ direction, direction @ left
        basis, left = np.vstack([basis, direction]), left - share * direction
        fresh, overlaps = fresh - along**2, overlaps - share * along
        chosen.append(index)
    if not chosen:
        raise ArithmeticError("no atom helps")
    return chosen, float(left @ left)


def _trim(atoms: Floats, target: Floats, chosen: list[int], size: int, negligible: float) -> list[int]:
    """Give back the atom that is missed least, down to `size` and then while one is not missed at all."""
    chosen = list(chosen)
    while len(chosen) > 1:
        basis, triangle = np.linalg.qr(atoms[chosen].T)
        inverse = np.linalg.inv(triangle)
        rises = (inverse @ (target @ basis)) ** 2 / np.square(inverse).sum(axis=1)
        if len(chosen) <= size and rises.min() > negligible:
            break
        chosen.pop(int(rises.argmin()))
    return chosen
