"""Moves that bring something new into a form.

Each opens a hole, a term of weight 0. The slope of that weight tells how anything put there would move the
result, so a few matrix products score hundreds of atoms, and only a good one is fitted.
"""

import math

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.linearisation import Projection
from symlab.engine.refined.mutations.atoms import Arguments, Monomials, Shelf, shapes
from symlab.engine.refined.mutations.sites import HAIR, Dice, Site
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tape import Tape, values
from symlab.expression.forms import (
    Call,
    Factor,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    inputs,
    is_round,
    replaced,
    sums,
    with_sum,
    without,
)

_HOLE = Term(0.0)
_SLICES = 8


class Growth:
    """A move that does not apply returns its form as it is."""

    def __init__(self, sample: Sample, monomials: Monomials, dice: Dice) -> None:
        self._sample, self._monomials, self._dice = sample, monomials, dice
        self._grammar = sample.units.grammar
        self._shapes = shapes(self._grammar.functions)
        rows = sample.table.shape[1]
        self._arguments = Arguments(monomials, rows)
        self._shapes_at_once = 7 if rows <= 512 else 3
        # Each move is listed in proportion to how often it is tried.
        self.moves = (
            *[self.add] * 4,
            *[self.swap] * 4,
            *[self.wrap] * 3,
            *[self.correct] * 3,
            *[self.add_relative] * 2,
            *[self.modulate] * 2,
            *[self.redo] * 4,
            self.shift,
        )

    def add(self, form: Sum) -> Sum:
        """Add a term to one of the sums."""
        path, inside = ((), form) if self._dice.chance(0.4) else self._dice.pick(list(sums(form)))
        return self._fill(with_sum(form, path, (*inside, _HOLE)))

    def add_relative(self, form: Sum) -> Sum:
        """Add a term that shares factors with one that is there."""
        site = self._dice.site(form)
        shared = site.term.factors if self._dice.chance(0.5) else self._dice.split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, shared)))

    def modulate(self, form: Sum) -> Sum:
        """Add a monomial times a shape, where neither would help without the other."""
        path, inside = ((), form) if self._dice.chance(0.5) else self._dice.pick(list(sums(form)))
        tape = Tape(with_sum(form, path, (*inside, _HOLE)))
        residuals, slopes = tape.linearise(self._sample.table)
        reach = slopes[tape.constants[tape.free] == 0][0]
        inner = alone(*self._monomials.draw(self._dice.rng))
        # The best monomial is the one that explains most when it may have a weight for each slice of `inner`.
        ranks = values(inner, self._sample.plain).argsort(kind="stable").argsort()
        slices = ((ranks * _SLICES // len(ranks) == np.arange(_SLICES)[:, None]) * reach).astype(np.float32)
        shelves = [self._monomials.shelf(index) for index in range(min(self._monomials.shelves, 4))]
        atoms = np.vstack([shelf.values for shelf in shelves])
        overlaps = atoms @ (slices * residuals.astype(np.float32)).T
        gains = (overlaps**2 / (atoms**2 @ slices.T**2)).sum(axis=1)
        hole = Term(0.0, self._monomials.atom(self._dice.good(np.nan_to_num(gains, posinf=0.0))))
        return self._fill(with_sum(form, path, (*inside, hole)), inner)

    def swap(self, form: Sum) -> Sum:
        """Exchange some of a term's factors for others."""
        site = self._dice.site(form)
        kept = site.term.factors if self._dice.chance(0.3) else self._dice.split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, kept)), leaving=site.term)

    def redo(self, form: Sum) -> Sum:
        """Replace a tangle, with all else that its term says about the same inputs, by one shape."""
        tangles = [
            (Site(form, path, without(inside, index), term), factor)
            for path, inside in sums(form)
            for index, term in enumerate(inside)
            for factor in term.factors
            if isinstance(factor.base, Call) or not is_round(factor.exponent)
        ]
        if not tangles:
            return form
        site, tangle = self._dice.pick(
            [pair for pair in tangles if not pair[0].path or self._dice.chance(0.3)] or tangles
        )
        columns = set(inputs(alone(tangle))) if self._dice.chance(0.7) else set()
        kept = tuple(f for f in site.term.factors if f is not tangle and not set(inputs(alone(f))) <= columns)
        products = [term.factors for _, inside in sums(alone(tangle)) for term in inside]
        monomials = [
            tuple(Factor(b, float(round(p) or 1)) for b, p in f if isinstance(b, int)) for f in products
        ]
        inner = alone(*self._dice.pick([monomial for monomial in monomials if monomial] or [()]))
        if self._dice.chance(0.3):
            inner = alone(*(Factor(base, math.copysign(1.0, power)) for base, power in inner[0].factors))
        offset = (Term(HAIR, kept),) * self._dice.chance(0.3)
        return self._fill(
            site.put(*offset, site.term, Term(0.0, kept)), inner * self._dice.chance(0.75), site.term
        )

    def wrap(self, form: Sum) -> Sum:
        """Put some of a term's factors inside a function, or give their argument another function."""
        site = self._dice.site(form, bundle=0.3)
        kept, inner = self._dice.split(site.term.factors)
        inside = alone(*inner)
        if len(inner) == 1 and isinstance(inner[0].base, Call) and self._dice.chance(0.8):
            inside = tuple(term for term in inner[0].base.arguments[0] if term.factors)
        if not inner:
            return form
        offset = (Term(HAIR, kept),) * self._dice.chance(0.4)
        return self._fill(site.put(*offset, site.term, Term(0.0, kept)), inside, site.term)

    def correct(self, form: Sum) -> Sum:
        """Multiply a term by a power of (1 + something), or by an exponential."""
        site = self._dice.site(form, bundle=0.3)
        correction = bracket(
            (Term(1.0), _HOLE), self._dice.pick((1.0, -1.0, -1.0, -1.0, -0.5, 0.5, 2.0, -2.0))
        )
        if "exp" in self._grammar.functions and self._dice.chance(0.2):
            correction = call("exp", (_HOLE,))
        return self._fill(site.with_factors((*site.term.factors, correction)))

    def shift(self, form: Sum) -> Sum:
        """Turn a factor x into (x + something)."""
        if not (picked := self._dice.factor(form)):
            return form
        site, index, (base, exponent) = picked
        inner = self._dice.pick((1.0, 1.0, 2.0, exponent))
        shifted = bracket((*alone(Factor(base, inner)), _HOLE), exponent / inner)
        return self._fill(site.with_factors(replaced(site.term.factors, index, shifted)))

    def _shelves(self, form: Sum, inner: Sum, left: Floats, reach: Floats) -> list[Shelf]:
        """Return atoms to try: shapes of `inner`, or else monomials or shapes of a likely argument."""
        if not self._shapes or (not inner and self._dice.chance(0.5)):
            return [self._monomials.draw_shelf(self._dice.rng)]
        if not inner and self._dice.chance(0.25):
            inner = alone(*self._dice.split(self._dice.site(form, bundle=0.3).term.factors)[1])
        elif not inner and self._dice.chance(0.25):
            inner = alone(*self._monomials.draw(self._dice.rng))
        elif not inner:
            inner = self._arguments.forms[self._dice.good(self._arguments.gains(left, reach))]
        x = values(inner, self._sample.plain)
        chosen = dict.fromkeys(self._dice.pick(self._shapes) for _ in range(self._shapes_at_once))
        return [shape.shelf(inner, x, self._dice.rng) for shape in chosen]

    def _scan(self, shelves: list[Shelf], projection: Projection, reach: Floats) -> tuple[Product, Floats]:
        """Return one of the best atoms, and how it would move the result."""
        row = self._dice.good(np.concatenate([projection.gains(shelf.values, reach) for shelf in shelves]))
        for shelf in shelves:
            if row < len(shelf.values):
                break
            row -= len(shelf.values)
        return shelf.atom(row), shelf.values[row] * reach

    def _fill(self, form: Sum, inner: Sum = (), leaving: Term | None = None) -> Sum:
        """Put one of the best atoms in the form's hole. `leaving`, the term before the hole, makes way."""
        tape = Tape(form)
        hole = int(np.flatnonzero(tape.free & (tape.constants == 0))[0])
        first = hole - (len(Tape((leaving,)).constants) - 1 if leaving else 0)
        if self._sample.units.centred and self._dice.chance(0.6):
            tape.hold_ones().free[first] = True
        residuals, slopes = tape.linearise(self._sample.table)
        slope = dict(zip(np.flatnonzero(tape.free).tolist(), slopes, strict=True))
        if leaving:
            residuals = residuals + leaving.weight * slope[first]
        staying = np.array([not first <= index <= hole for index in slope])
        projection = Projection(residuals, slopes[staying])

        atom, column = self._scan(
            self._shelves(form, inner, projection.left, slope[hole]), projection, slope[hole]
        )
        weight, step = projection.step(column)

        # The step is right to first order only, and a long one may leave an operator's domain.
        moving = np.flatnonzero(tape.free)[staying]
        start = tape.constants[moving]
        tried: list[tuple[float, int, Sum]] = []
        for length in (1.0,) if leaving else (1.0, 0.4, 0.1):
            tape.constants[moving] = start + length * step
            child = _plug(tape.form, length * weight, atom, bool(leaving))
            error = np.square(Tape(child).residuals(self._sample.table)).sum()
            tried.append((error if np.isfinite(error) else np.inf, len(tried), child))
            if error < residuals @ residuals:
                break
        return min(tried)[2]


def _plug(form: Sum, weight: float, atom: Product, replacing: bool) -> Sum:
    """Give the hole, which is the last term of its sum, a weight and an atom."""
    path, inside = next((path, inside) for path, inside in sums(form) if inside and not inside[-1].weight)
    return with_sum(form, path, (*inside[: -1 - replacing], Term(weight, inside[-1].factors + atom)))
