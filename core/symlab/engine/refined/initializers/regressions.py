"""Openings: first guesses that linear algebra finds at once, where breeding would take many steps.

Many laws are a short sum of monomials once the target is squared, inverted or logged, or once it is
multiplied by a denominator.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.mutations.atoms import Monomials, shapes
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tape import values
from symlab.expression.forms import Call, Factor, Product, Sum, Term, alone, bracket, call, raised, sums

_ROWS = 192
_POWERS = (1.0, 1.0, 1.0, 2.0, -1.0, -2.0, 0.5, -0.5)


class Openings:
    def __init__(self, sample: Sample, monomials: Monomials, rng: Generator) -> None:
        self._monomials, self._rng = monomials, rng
        rows = np.sort(rng.permutation(len(sample.rows.y))[:_ROWS])
        self._rows, self._plain = rows, sample.plain
        self._X, self._y, self._weights = sample.table[:-2, rows], *sample.table[-2:, rows]
        self._atoms = monomials.values(0, len(monomials.exponents))[:, rows]
        self._columns = [column for column in monomials.columns[:12].tolist() if self._X[column].all()]
        self._logs = np.vstack([np.ones(len(rows)), np.log(np.abs(self._X[self._columns]))])
        self._log_y = np.log(np.maximum(np.abs(self._y), 1e-30))
        self._regression = np.linalg.pinv(self._logs.T)
        self._shapes = tuple(dict.fromkeys(shapes(sample.units.grammar.functions)))
        self._positive = sample.units.grammar.positive
        self._sign = math.copysign(1.0, np.median(self._y))
        whole, up = (monomials.exponents % 1 == 0).all(axis=1), (monomials.exponents >= 0).all(axis=1)
        self._families = [np.flatnonzero(family) for family in (whole & up, whole, np.ones_like(up))]
        self._bends = self._find_bends(self._log_y)

    def first(self) -> Iterator[Callable[[], Sum]]:
        """Yield the openings that every search tries, the cheapest first."""
        plain, whole, every = self._families
        yield self.monomial
        for among, power in product((plain[:30], plain[:170]), (1.0, 2.0)):
            yield partial(self._sum, among, (), power)
        for among in (whole[:2000], every[:2000]):
            yield partial(self._sum, among, (), 1.0)
        for inner in self._bends:
            for form in self._shaped(inner, self._log_y)[:6]:
                yield partial(tuple, form)
        for (over, under), power in product(((70, 106), (12, 160)), (1.0, 2.0)):
            yield partial(self._ratio, plain[:over], whole[:under], (), power)

    def monomial(self) -> Sum:
        """Return the product of powers that a regression of logarithms gives."""
        return (Term(1.0, self._product(self._power_law()[0])),)

    def draw(self) -> Sum:
        """Return an opening of a random kind, from the simplest monomials or from many."""
        kind, rng = self._rng.random(), self._rng
        if kind < 0.25:
            bent = kind < 0.1 and self._bends
            inner = self._bends[rng.integers(len(self._bends))] if bent else self._monomials.draw(rng)
            forms = self._shaped(inner, self._log_y)
            return forms[(rng.geometric(0.4) - 1) % len(forms)] if forms else self.monomial()
        prefix = self._prefix()
        families = self._without([factor.base for factor in prefix] if rng.random() < 0.5 else [])
        family = families[rng.integers(len(families))]
        among = family[: int(20 * min(len(family) / 20 + 1, 100) ** rng.random())]
        if kind < 0.35:
            return self._exponential(among)
        if kind < 0.65:
            over = among[:500] if rng.random() < 0.5 else families[0][: rng.integers(8, 70)]
            return self._ratio(over, among[:500], prefix, 1.0 if rng.random() < 0.6 else 2.0)
        return self._sum(among, prefix, _POWERS[rng.integers(len(_POWERS))])

    def angled(self) -> Sum:
        """Take one input for an angle, and return a sum of monomials of the others times waves of it."""
        rng, columns = self._rng, self._monomials.columns
        angle = int(columns[rng.integers(len(columns))])
        prefix = tuple(factor for factor in self._prefix() if factor.base != angle)
        spent = [factor.base for factor in prefix if rng.random() < 0.8]
        among = self._without([angle, *spent])[rng.integers(1, 3)][: int(30 * 10 ** rng.random())]
        slope = 0.4 * 4 ** rng.random() / float(self._X[angle].std())
        power = (1.0, 1.0, -1.0)[rng.integers(3)]
        argument = (Term(slope, (Factor(angle),)),)
        waves = ((), (call("cos", argument),), (call("sin", argument),))
        u, (target, weights) = slope * self._X[angle], self._transformed(prefix, power)
        atoms = np.vstack([self._atoms[among] * wave for wave in (1.0, np.cos(u), np.sin(u))])
        chosen, found = sparse_fit(atoms * weights, target * weights, int(rng.integers(3, 7)), most=9)
        terms = zip(self._monomials.sum(among[chosen % len(among)], found), chosen // len(among), strict=True)
        inside = tuple(Term(term.weight, term.factors + waves[kind]) for term, kind in terms)
        return (Term(self._sign, (*prefix, bracket(inside, 1 / power))),)

    def around(self, form: Sum) -> list[Sum]:
        """Take a piece of a form for a factor of the law, and return guesses at the rest."""
        pieces = [
            alone(f)
            for _, inside in sums(form)
            for t in inside
            for f in t.factors
            if isinstance(f.base, Call)
        ]
        pieces += [inside[:count] for _, inside in sums(form) for count in {2, len(inside)} if inside[1:]]
        if not pieces:
            return []
        piece = pieces[self._rng.integers(len(pieces))]
        log_rest = self._log_y - np.log(np.abs(values(piece, self._plain)[self._rows]))
        if not np.isfinite(log_rest).all():
            return []
        inners = self._find_bends(log_rest)[:2]
        rests = [rest for inner in inners for rest in self._shaped(inner, log_rest)[:3]]
        return [alone(bracket(piece), *rest[0].factors) for rest in rests]

    def _without(self, spent: list[int | Call]) -> list[Ints]:
        """Return the families without some inputs. One whose power is right need appear nowhere else."""
        gone = self._monomials.exponents[:, [column in spent for column in self._monomials.columns.tolist()]]
        return [family[~gone[family].any(axis=1)] for family in self._families]

    def _find_bends(self, log_y: Floats) -> list[Product]:
        """Return monomials along which the target departs from a power law.

        If y is a monomial times a function of another, log y curves in one direction of the log inputs.
        """
        if not self._columns:
            return []
        logs = self._logs[1:] - self._logs[1:].mean(axis=1, keepdims=True)
        spreads = logs.std(axis=1) + 1e-9
        logs, (i, j) = logs / spreads[:, None], np.triu_indices(len(logs))
        curvature = np.zeros((len(logs), len(logs)))
        curvature[i, j] = np.linalg.lstsq(np.vstack([logs[i] * logs[j], self._logs]).T, log_y)[0][: len(i)]
        sizes, directions = np.linalg.eigh(curvature + curvature.T)
        direction = directions[:, np.abs(sizes).argmax()] / spreads
        direction /= direction[np.abs(direction).argmax()]
        plain, doubled = self._product(np.round(direction)), self._product(np.round(2 * direction))
        return [raised(monomial, sign) for monomial in (plain, doubled) for sign in (1.0, -1.0)]

    def _shaped(self, inner: Product, log_y: Floats) -> list[Sum]:
        """Return for each shape of `inner` its best product with a monomial, by logarithms; the best first."""
        found = []
        for shape in self._shapes:
            shelf = shape.shelf(alone(*inner), self._values(inner), self._rng)
            rests = log_y - np.log(np.abs(shelf.values))
            # Absolute errors, since the logarithm of a wave is wild near its zeros.
            errors = np.nan_to_num(np.abs(self._unexplained(rests)).mean(axis=1), nan=math.inf)
            if errors[row := int(errors.argmin())] < 1e30:
                monomial = self._product(self._regression[1:] @ rests[row])
                found.append((errors[row], alone(*monomial, *shelf.atom(row))))
        return [form for _, form in sorted(found, key=lambda pair: pair[0])]

    def _power_law(self) -> tuple[Floats, Floats]:
        """Return each column's exponent and its standard error."""
        exponents = self._regression @ self._log_y
        scatter = np.std(self._log_y - exponents @ self._logs)
        return exponents[1:], scatter * np.linalg.norm(self._regression, axis=1)[1:]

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
        return logs - logs @ self._regression.T @ self._logs

    def _exponential(self, among: Ints) -> Sum:
        """Return a monomial times the exponential of a sum."""
        among = among[1:]
        chosen, weights = self._sparse(self._unexplained(self._atoms[among]), self._unexplained(self._log_y))
        exponents = self._regression @ (self._log_y - weights @ self._atoms[among[chosen]])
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
        divisor = self._values(prefix)
        y = self._sign * self._y / divisor
        size = np.abs(y) + (0.05 * np.median(np.abs(y)) if power > 1 else 0.0)
        weights = self._weights * np.abs(divisor) * size ** (1 - power)
        return (y if power.is_integer() else size) ** power, weights

    def _sparse(self, atoms: Floats, target: Floats) -> tuple[Ints, Floats]:
        return sparse_fit(atoms, target, int(self._rng.integers(2, 6)), thorough=True)
