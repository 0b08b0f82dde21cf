"""The parts that a law may have: each is a monomial times an unknown curve of one simple argument."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.parts.catalogue import Axis, Catalogue, Filling, solve_each, usual_length
from symlab.engine.refined.parts.gaps import Gap, orthonormal
from symlab.engine.refined.rows import Rows
from symlab.expression.forms import Factor, Product, Sum, Term, alone, inputs, substituted

_MOST_PARTS, _MOST_PAIRED = 120, 8
# How much less likely a part is for a multiplier that is one input, for a product as its argument, and for any other.
_TIMES_AN_INPUT, _OF_A_PRODUCT, _UNUSUAL = 1.0, 1.5, 2.5
# The nats that it takes to state a curve's offset.
_OFFSET_LENGTH = 8.0
# Beyond this, the functions of an argument would overflow.
_WIDEST_SPAN = 1e50


class Part(NamedTuple):
    multiplier: Product
    argument: Sum


def _likeliest_parts(rows: Rows) -> dict[Part, float]:
    """Return parts in the inputs that matter, each with its rarity, the commonest first."""
    columns, spreads = rows.ranked[:_MOST_PARTS].tolist(), rows.X.std(axis=0)
    divisors = rows.grammar.positive if "div" in rows.grammar.functions else frozenset()
    arguments = {alone(Factor(column)): 0.0 for column in columns}
    multipliers: dict[Product, float] = {(): 0.0}
    for column in columns[:_MOST_PAIRED]:
        multipliers |= {(Factor(column),): _TIMES_AN_INPUT, (Factor(column, 2.0),): _UNUSUAL}
        multipliers |= {(Factor(column, -1.0),): _UNUSUAL} if column in divisors else {}
    for a, b in combinations(columns[:_MOST_PAIRED], 2):
        multipliers[Factor(a), Factor(b)] = _UNUSUAL
        arguments[alone(Factor(a), Factor(b))] = _OF_A_PRODUCT
        if {a, b} <= divisors:
            arguments[alone(Factor(a), Factor(b, -1.0))] = _UNUSUAL
        for weight in (spreads[a] / spreads[b] * np.array([1, -1])).tolist():
            arguments[Term(1.0, (Factor(a),)), Term(weight, (Factor(b),))] = _UNUSUAL
    spans = {argument: np.ptp(rows.values(argument)) for argument in arguments}
    rarities = {
        Part(multiplier, argument): rarity + more
        for argument, rarity in arguments.items()
        if 0 < spans[argument] < _WIDEST_SPAN
        for multiplier, more in multipliers.items()
        # A power of the argument itself is a part of its curve.
        if not set(inputs(argument)) <= {base for base, _ in multiplier}
    }
    return dict(sorted(rarities.items(), key=lambda item: item[1])[:_MOST_PARTS])


class PartTable:
    """The parts on some rows. Each is known by its place in `parts`."""

    def __init__(self, rows: Rows) -> None:
        if not (rarities := _likeliest_parts(rows)):
            raise ArithmeticError("no input varies on these rows")
        self.rows, self.parts, self.rarities = rows, list(rarities), np.array(list(rarities.values()))
        self.common = int(np.sum(self.rarities <= _OF_A_PRODUCT))
        self._axes = {argument: Axis(self.values(argument)) for argument in {p.argument for p in self.parts}}
        self.multipliers = np.array([self.values(alone(*part.multiplier)) for part in self.parts])
        self._catalogues: dict[Sum, Catalogue] = {}

    def values(self, form: Sum) -> Floats:
        return self.rows.values(form)[: self.rows.count]

    def columns(self, part: int, degree: int) -> Floats:
        """Return the part's values with each polynomial up to this degree as its curve."""
        return self._axes[self.parts[part].argument].polynomials[: degree + 1] * self.multipliers[part]

    def promises(self, gap: Gap, degree: int, count: int, rng: Generator) -> Floats:
        """Return what each of the first parts would gain in the gap, as the logarithm of the ratio of errors.

        Rare parts are marked down, and all are blurred, so that a second look may choose another.
        """
        basis = orthonormal(gap.slopes)
        left = gap.target - basis @ gap.target @ basis
        columns = np.array([self.columns(part, degree) for part in range(min(count, len(self.parts)))])
        columns *= gap.reach
        overlaps = columns @ np.vstack([basis, left]).T
        grams, known, pulls = columns @ columns.mT, overlaps[..., :-1], overlaps[..., -1:]
        grams += 1e-9 * grams * np.eye(degree + 1) - known @ known.mT
        shares = (pulls * solve_each(grams, pulls, 0.0)).sum(axis=(1, 2)) / (left @ left)
        gains = -np.log1p(-np.clip(np.nan_to_num(shares), 0, 1 - 1e-9))
        return gains * np.exp(0.08 * (rng.normal(size=len(gains)) - self.rarities[: len(gains)]))

    def matches(self, part: int, gap: Gap, pairs: Generator | None = None) -> list[Filling]:
        """Return ways to fill a gap with this part, the best first: with one function as its curve, or with `pairs`.

        A curve may have an offset, which makes the multiplier a term of its own.
        """
        argument = self.parts[part].argument
        axis, reach, basis = self._axes[argument], gap.reach * self.multipliers[part], orthonormal(gap.slopes)
        if argument not in self._catalogues:
            self._catalogues[argument] = Catalogue(axis, self.rows.grammar.functions)
        system = np.vstack([axis.interpolation() * reach, gap.target])
        # The triangle of a QR decomposition poses the same least-squares problem with far fewer rows.
        small = np.asarray(np.linalg.qr((system - system @ basis.T @ basis).T, mode="r"))
        offset, found = small[:, :-1].sum(axis=1), []
        # The other constants may be able to supply the offset already.
        is_new = offset @ offset > 1e-10 * (reach @ reach)
        if not (is_new and pairs):
            found += self._matches_of(part, small, pairs, 0.0, has_offset=not is_new)
        if is_new:
            without_offset = small - np.outer(offset, offset @ small / (offset @ offset))
            found += self._matches_of(part, without_offset, pairs, _OFFSET_LENGTH, has_offset=True)
        return sorted(found, key=self.score)

    def _matches_of(
        self, part: int, small: Floats, pairs: Generator | None, extra: float, has_offset: bool
    ) -> list[Filling]:
        """`small` has a column for each node of the part's axis, and then the target."""
        (multiplier, argument), target = self.parts[part], small[:, -1]
        catalogue, problem = self._catalogues[argument], (small[:, :-1].T, target, argument)
        curves = catalogue.pairs(*problem, pairs) if pairs else catalogue.singles(*problem)
        offset: tuple[Product, ...] = ((),) if has_offset else ()
        return [
            Filling(error, length + extra, tuple(multiplier + each for each in products + offset))
            for error, length, products in [*curves, Filling(float(target @ target), 0.0, ())]
            if products + offset
        ]

    def curve(self, part: int, gap: Gap, degree: int) -> tuple[Floats, Floats, Floats]:
        """Return a part as a problem of its own: its argument, the curve that the gap asks for, and that curve's σ."""
        columns, reach = self.columns(part, degree) * gap.reach, gap.reach * self.multipliers[part]
        design = np.vstack([columns, orthonormal(gap.slopes)])
        coefficients = solve_each(design @ design.T, design @ gap.target, 1e-13)
        own = gap.target - coefficients[len(columns) :] @ design[len(columns) :]
        felt = np.abs(reach) > 1e-3 * np.median(np.abs(reach))
        x = self.values(self.parts[part].argument)
        return x[felt, None], own[felt] / reach[felt], 1 / np.abs(reach[felt])

    def match_of(self, part: int, gap: Gap, curve: Sum) -> Filling:
        """Return how well a part fills the gap with this curve, which is a form of its argument as input 0."""
        multiplier, argument = self.parts[part]
        terms = (*substituted(curve, lambda _: argument), Term(1.0))
        products = tuple(multiplier + term.factors for term in terms)
        columns = [self.values(alone(*product)) * gap.reach for product in products]
        basis = orthonormal(np.vstack([gap.slopes, *columns]))
        left = gap.target - basis @ gap.target @ basis
        return Filling(float(left @ left), usual_length(curve), products)

    def score(self, match: Filling) -> float:
        """Without noise any further term lowers the error a little, so the closer the fit, the dearer its length."""
        logged = math.log(match.error + self.rows.exact)
        return self.rows.count / 2 * logged + match.length * max(1.0, -logged / 10) ** 2
