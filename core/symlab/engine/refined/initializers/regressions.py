"""First guesses by regression: of logarithms on logarithms, and sparse ones on many monomials.

Many laws are a short sum of monomials once the target is squared, inverted or logged, or once it is
multiplied by a denominator.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.initializers.matching import Matcher
from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.mutations.monomials import Monomials
from symlab.engine.refined.mutations.shapes import shapes_up_to_powers
from symlab.engine.refined.rows import Rows
from symlab.expression.forms import Call, Factor, Product, Sum, Term, alone, bracket, call, raised
from symlab.fitting.cost import in_blocks
from symlab.fitting.tape import FormTape

_ROWS = 192
_MOST_LOGGED_COLUMNS = 12
# A row whose miss is this many times the median one has half its weight.
_FAR = 5.0
# The signs of some inputs give the target's if they do on this share of the rows.
_SIGNS_AGREE = 0.9
_BEST_SHAPES, _MOST_SINGLES = 8, 5
_NUDGE = 1e-4
_SWITCH_MONOMIALS, _MOST_SWITCH_COLUMNS = 10, 4
_POWERS = (1.0, 1.0, 1.0, 2.0, -1.0, -2.0, 0.5, -0.5)
_POWERS_WITH_ANGLES = (1.0, 1.0, 1.0, -1.0, 2.0, 2.0, -2.0)


class Regressions:
    def __init__(self, rows: Rows, rng: Generator) -> None:
        monomials = rows.tool(Monomials)
        self._rows, self._monomials, self._rng = rows, monomials, rng
        self._drawn = drawn = np.sort(rng.permutation(rows.count)[:_ROWS])
        self._X, self._y, self._weights = rows.inputs[:, drawn], rows.y[drawn], rows.weights[drawn]
        self._columns = [c for c in monomials.columns[:_MOST_LOGGED_COLUMNS].tolist() if self._X[c].all()]
        self._logs = np.vstack([np.ones(len(drawn)), np.log(np.abs(self._X[self._columns]))])
        self._log_y = np.log(
            np.maximum(np.abs(self._y), 1e-6 * np.abs(self._y[self._y != 0]).min(initial=1.0))
        )
        # A logarithm is as precise as the value is large against its noise.
        precision = np.abs(self._y) * self._weights
        base = np.minimum(precision / (np.quantile(precision, 0.6) + 1e-300), 1.0)
        self._log_weights = base
        for _ in range(4):
            self._regression = np.linalg.pinv((self._logs * self._log_weights).T) * self._log_weights
            self._log_weights = base * _trust(self._unexplained(self._log_y) * base)
        self._shapes = shapes_up_to_powers(rows.grammar.functions, rows.grammar.definitions)
        self._positive = rows.grammar.positive
        self._odd = self._odd_columns()
        self._sign = math.copysign(1.0, np.median(self._y))
        whole, up = (monomials.exponents % 1 == 0).all(axis=1), (monomials.exponents >= 0).all(axis=1)
        self._families = [np.flatnonzero(family) for family in (whole & up, whole, np.ones_like(up))]
        self._bends = self._find_bends(self._log_y)
        self._singles: list[Product] = [(Factor(column),) for column in self._columns[:_MOST_SINGLES]]

    @cached_property
    def _atoms(self) -> Floats:
        return self._monomials.values(0, len(self._monomials.exponents), self._drawn)

    def trust(self, form: Sum) -> None:
        """Under long tails, weigh down the rows that a form misses by far, which least squares would chase."""
        if self._rows.tails < math.inf:
            misses = FormTape(form).residuals(self._rows.cost)[self._drawn]
            self._weights = self._rows.weights[self._drawn] * _trust(misses) ** 2

    def quick(self) -> Iterator[Callable[[], Sum]]:
        """Yield the guesses that every search begins with, the cheapest first."""
        yield self.monomial
        for power in (1.0, 2.0):
            yield partial(self._sum, self._families[0][:30], (), power)
        yield partial(self._sum, self._families[1][:170], self._round_powers(), 1.0)
        for form in self._shaped(self._bends[0], self._log_y)[:4] if self._bends else ():
            yield partial(tuple, form)

    def thorough(self) -> Iterator[Callable[[], Sum]]:
        """Yield the guesses that follow those."""
        plain, whole, every = self._families
        for inner in dict.fromkeys([*self._bends[1:], *self._singles]):
            for form in self._shaped(inner, self._log_y)[: 4 if inner in self._bends else 2]:
                yield partial(tuple, form)
        for among, power in (
            (plain[:170], 1.0),
            (plain[:170], 2.0),
            (whole[:2000], 1.0),
            (every[:1000], 1.0),
        ):
            yield partial(self._sum, among, (), power)
        for (over, under), power in product(((70, 106), (12, 160)), (1.0, 2.0)):
            yield partial(self._ratio, plain[:over], whole[:under], (), power)
        for column in self._monomials.columns[:_MOST_SWITCH_COLUMNS].tolist():
            yield partial(self._switch, column)

    def monomial(self) -> Sum:
        """Return the product of powers that a regression of logarithms gives."""
        return self._sized(self._product(self._power_law()[0], signed=True))

    def draw(self) -> Sum:
        """Return a guess of a random kind, from the simplest monomials or from many."""
        kind, rng = self._rng.random(), self._rng
        if kind < 0.25:
            bent = kind < 0.1 and self._bends
            inner = self._bends[rng.integers(len(self._bends))] if bent else self._monomials.draw(rng)
            forms = self._shaped(inner, self._log_y)
            return forms[(rng.geometric(0.4) - 1) % len(forms)] if forms else self.monomial()
        prefix = self._round_powers(drawn=True)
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
        """Take one input or two for angles, and return a root of a sum of monomials of the others times waves."""
        rng = self._rng
        angles = rng.permutation(self._monomials.columns)[: 1 + (rng.random() < 0.25)].tolist()
        prefix = tuple(factor for factor in self._round_powers(drawn=True) if factor.base not in angles)
        spent = [factor.base for factor in prefix if rng.random() < 0.8]
        among = self._without([*angles, *spent])[rng.integers(1, 3)][: int(30 * 10 ** rng.random())]
        waves: list[Product] = [()]
        for angle in angles:
            argument = (Term(0.4 * 4 ** rng.random() / float(self._X[angle].std()), (Factor(angle),)),)
            waves += [(call(name, argument),) for name in ("cos", "sin")]
        power = _POWERS_WITH_ANGLES[rng.integers(len(_POWERS_WITH_ANGLES))]
        target, weights = self._transformed(prefix, power)
        atoms = np.vstack([self._atoms[among] * self._rows.values(alone(*w))[self._drawn] for w in waves])
        chosen, found = sparse_fit(atoms * weights, target * weights, int(rng.integers(3, 7)), most=9)
        terms = zip(self._monomials.sum(among[chosen % len(among)], found), chosen // len(among), strict=True)
        inside = tuple(Term(term.weight, term.factors + waves[kind]) for term, kind in terms)
        return (Term(self._sign, (*prefix, bracket(inside, 1 / power))),)

    def like(self, form: Sum) -> list[Sum]:
        """Return shapes that follow a form's own values, which have none of the noise that hides them in the rows."""
        tape, nudges = FormTape(form), 1 + _NUDGE * np.eye(len(self._X))[self._columns, :, None]
        values = [tape.values(in_blocks(self._X * by))[: len(self._y)] for by in (1.0, *nudges)]
        log_values, *nudged = logs = np.log(np.abs(values))
        if not (nudged and np.isfinite(logs).all()):
            return []
        # The local powers of a monomial times a function of another vary only as the powers in that other.
        powers = (nudged - log_values) * self._log_weights
        powers -= np.outer(
            powers @ self._log_weights / (self._log_weights @ self._log_weights), self._log_weights
        )
        inners = self._along(np.linalg.svd(powers, full_matrices=False)[0][:, 0])[:2]
        return [guess for inner in inners for guess in self._shaped(inner, log_values, is_plain=True)]

    def _sized(self, factors: Product) -> Sum:
        """Return the factors with the weight that makes them as large as the target on the median row."""
        ratios = self._y / self._rows.values(alone(*factors))[self._drawn]
        ratios = ratios[np.isfinite(ratios) & (self._log_weights > 0.3)]
        return (Term(float(np.median(ratios)) or 1.0 if len(ratios) else 1.0, factors),)

    def _odd_columns(self) -> set[int] | None:
        """Return the inputs whose signs, multiplied, give the target's; or None if no choice of them does."""
        signed = [column for column in self._columns if column not in self._positive]
        choices = np.arange(2 ** len(signed))[:, None] >> np.arange(len(signed)) & 1
        signs = 1 - 2 * (choices @ (self._X[signed] < 0) % 2)
        agreement = np.abs(signs @ (np.sign(self._y) * self._log_weights)) / self._log_weights.sum()
        best = choices[agreement.argmax()]
        return (
            {c for c, odd in zip(signed, best, strict=True) if odd}
            if agreement.max() > _SIGNS_AGREE
            else None
        )

    def _switch(self, column: int) -> Sum:
        """Return two short sums, one for each side of the value of an input at which the regression changes most."""
        rows = self._rows
        order = np.argsort(rows.inputs[column, : rows.count], kind="stable")
        x, y, weights = rows.inputs[column, order], rows.y[order], rows.weights[order]
        among = self._families[0][:_SWITCH_MONOMIALS]
        atoms = self._monomials.values(0, among[-1] + 1, order)[among] * weights
        table = np.vstack([atoms / np.linalg.norm(atoms, axis=1, keepdims=True), y * weights]).T
        below = np.cumsum(table[:, :, None] * table[:, None, :], axis=0)
        sides = np.stack([below[:-1], below[-1] - below[:-1]]) + 1e-11 * np.diag(below[-1].diagonal())
        errors = (np.linalg.cholesky(sides)[..., -1, -1] ** 2).sum(axis=0)
        if len(x) < 4 * len(among) or "step" not in rows.grammar.functions or errors.min() > errors[0] / 3:
            raise ArithmeticError("there is no switch")
        place = float(x[np.where(x[1:] > x[:-1], errors, np.inf).argmin() :][:2].mean())
        parts = []
        for sign in (1.0, -1.0):
            side = sign * (x - place) > 0
            chosen, found = sparse_fit(atoms[:, side], (y * weights)[side], 3)
            switch = call("step", (Term(sign, (Factor(column),)), Term(-sign * place)))
            parts.append(Term(1.0, (switch, bracket(self._monomials.sum(among[chosen], found)))))
        return tuple(parts)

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
        design = np.vstack([logs[i] * logs[j], self._logs]) * self._log_weights
        curvature[i, j] = np.linalg.lstsq(design.T, log_y * self._log_weights)[0][: len(i)]
        sizes, directions = np.linalg.eigh(curvature + curvature.T)
        return self._along(directions[:, np.abs(sizes).argmax()] / spreads)

    def _along(self, direction: Floats) -> list[Product]:
        """Return simple monomials whose powers are about in this proportion."""
        direction = direction / direction[np.abs(direction).argmax()]
        plain, doubled = self._product(np.round(direction)), self._product(np.round(2 * direction))
        return [
            raised(monomial, sign) for monomial in dict.fromkeys((plain, doubled)) for sign in (1.0, -1.0)
        ]

    def _shaped(self, inner: Product, log_y: Floats, is_plain: bool = False) -> list[Sum]:
        """Return the best products of a monomial and a power of a shape of `inner`, by logarithms.

        If it `is_plain`, that power is 1 or -1.
        """
        x = self._values(inner)
        if not (np.isfinite(x).all() and np.ptp(x)):
            return []
        matcher = Matcher(alone(*inner), x, log_y, self._unexplained, self._log_weights, is_plain)
        return [
            self._sized(self._product(self._regression[1:] @ match.rest) + raised(match.atom(), match.power))
            for match in matcher.best(self._shapes, self._rng)[:_BEST_SHAPES]
        ]

    def _power_law(self) -> tuple[Floats, Floats]:
        """Return each column's exponent and its standard error."""
        scatter = np.std(self._unexplained(self._log_y) * self._log_weights)
        spreads = np.linalg.norm(self._regression / np.maximum(self._log_weights, 1e-3), axis=1)
        return (self._regression @ self._log_y)[1:], scatter * spreads[1:]

    def _product(self, exponents: Floats, signed: bool = False) -> Product:
        """Return a monomial. An input of both signs gets a whole power: if `signed`, one that gives the right sign."""
        factors = []
        for column, power in zip(self._columns, exponents.tolist(), strict=True):
            if column not in self._positive:
                odd = signed and self._odd is not None and column in self._odd
                power = float(
                    2 * round((power - odd) / 2) + odd if signed and self._odd is not None else round(power)
                )
            factors += [Factor(column, power)] * bool(power)
        return tuple(factors)

    def _round_powers(self, drawn: bool = False) -> Product:
        """Return a monomial to divide out: the powers that the target seems to follow, or if `drawn` some of them."""
        exponents, errors = self._power_law()
        near = np.abs(exponents - np.round(2 * exponents) / 2) < 2.5 * errors + 0.01
        taken = (
            self._rng.random(len(near)) < np.where(near, 0.9, 0.3) * (self._rng.random() < 0.6)
            if drawn
            else near
        )
        return self._product(np.where(near, np.round(2 * exponents) / 2, np.round(exponents)) * taken)

    def _values(self, monomial: Product) -> Floats:
        return math.prod((self._X[base] ** power for base, power in monomial), start=np.ones(len(self._y)))

    def _unexplained(self, logs: Floats) -> Floats:
        """Return what no product of powers accounts for in some logarithms."""
        return logs - logs @ self._regression.T @ self._logs

    def _exponential(self, among: Ints) -> Sum:
        """Return a monomial times the exponential of a sum."""
        among = among[1:]
        atoms, target = self._unexplained(self._atoms[among]), self._unexplained(self._log_y)
        chosen, weights = self._sparse(atoms * self._log_weights, target * self._log_weights)
        exponents = self._regression @ (self._log_y - weights @ self._atoms[among[chosen]])
        factors = (*self._product(exponents[1:]), call("exp", self._monomials.sum(among[chosen], weights)))
        return self._sized(factors)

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


def _trust(misses: Floats) -> Floats:
    """Return the root of Cauchy's weight for each miss."""
    return 1 / np.hypot(
        1, np.nan_to_num(misses / (_FAR * np.median(np.abs(misses)) + 1e-7 * np.abs(misses).max()))
    )
