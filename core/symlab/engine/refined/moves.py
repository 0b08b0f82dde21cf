"""Moves: ways to make a new form from an old one.

Most open a hole, a term of weight 0. The slope of that weight tells how anything put there would move the
result, so a few matrix products score hundreds of atoms, and only a good one is fitted.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.algebra import cleared, completed_square, contents, factored, multiplied_out
from symlab.engine.refined.atoms import Arguments, Monomials, Shelf, shapes
from symlab.engine.refined.forms import (
    Call,
    Factor,
    Path,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    inputs,
    is_round,
    replaced,
    scaled,
    sums,
    with_sum,
    without,
)
from symlab.engine.refined.linear import Projection
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tape import Tape, values

T = TypeVar("T")

_HOLE = Term(0.0)
# Small enough to change no value, and large enough to make a constant a fitted one.
_HAIR = 1e-4
_SLICES = 8


class Site(NamedTuple):
    """A term inside a form, and the other terms of its sum."""

    form: Sum
    path: Path
    others: Sum
    term: Term

    def put(self, *terms: Term) -> Sum:
        """Return the form with these in the term's place."""
        return with_sum(self.form, self.path, self.others + terms)

    def with_factors(self, factors: Product) -> Sum:
        return self.put(Term(self.term.weight, factors))


class Mover:
    """The moves on one sample. A move that does not apply returns its form as it is."""

    def __init__(self, sample: Sample, monomials: Monomials, rng: Generator) -> None:
        self.sample, self.monomials, self.rng = sample, monomials, rng
        self.grammar = sample.units.grammar
        self.shapes = shapes(self.grammar.functions)
        rows = sample.table.shape[1]
        self.arguments = Arguments(monomials, rows)
        self._shapes_at_once = 7 if rows <= 512 else 3

    def add(self, form: Sum) -> Sum:
        """Add a term to one of the sums."""
        path, inside = ((), form) if self._chance(0.4) else self._pick(list(sums(form)))
        return self._fill(with_sum(form, path, (*inside, _HOLE)))

    def add_relative(self, form: Sum) -> Sum:
        """Add a term that shares factors with one that is there."""
        site = self._site(form)
        shared = site.term.factors if self._chance(0.5) else self._split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, shared)))

    def modulate(self, form: Sum) -> Sum:
        """Add a monomial times a shape, where neither would help without the other."""
        path, inside = ((), form) if self._chance(0.5) else self._pick(list(sums(form)))
        tape = Tape(with_sum(form, path, (*inside, _HOLE)))
        residuals, slopes = tape.linearise(self.sample.table)
        reach = slopes[tape.constants[tape.free] == 0][0]
        inner = alone(*self.monomials.draw(self.rng))
        # The best monomial is the one that explains most when it may have a weight for each slice of `inner`.
        ranks = values(inner, self.sample.plain).argsort(kind="stable").argsort()
        slices = ((ranks * _SLICES // len(ranks) == np.arange(_SLICES)[:, None]) * reach).astype(np.float32)
        shelves = [self.monomials.shelf(index) for index in range(min(self.monomials.shelves, 4))]
        atoms = np.vstack([shelf.values for shelf in shelves])
        gains = ((atoms @ (slices * residuals.astype(np.float32)).T) ** 2 / (atoms**2 @ slices.T**2)).sum(
            axis=1
        )
        hole = Term(0.0, self.monomials.atom(self._good(np.nan_to_num(gains, posinf=0.0))))
        return self._fill(with_sum(form, path, (*inside, hole)), inner)

    def swap(self, form: Sum) -> Sum:
        """Exchange some of a term's factors for others."""
        site = self._site(form)
        kept = site.term.factors if self._chance(0.3) else self._split(site.term.factors)[0]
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
        site, tangle = self._pick(
            [pair for pair in tangles if not pair[0].path or self._chance(0.3)] or tangles
        )
        columns = set(inputs(alone(tangle))) if self._chance(0.7) else set()
        kept = tuple(f for f in site.term.factors if f is not tangle and not set(inputs(alone(f))) <= columns)
        products = [term.factors for _, inside in sums(alone(tangle)) for term in inside]
        monomials = [
            tuple(Factor(b, float(round(p) or 1)) for b, p in f if isinstance(b, int)) for f in products
        ]
        inner = alone(*self._pick([monomial for monomial in monomials if monomial] or [()]))
        if self._chance(0.3):
            inner = alone(*(Factor(base, math.copysign(1.0, power)) for base, power in inner[0].factors))
        offset = (Term(_HAIR, kept),) * self._chance(0.3)
        return self._fill(
            site.put(*offset, site.term, Term(0.0, kept)), inner * self._chance(0.75), site.term
        )

    def straighten(self, form: Sum) -> Sum:
        """Replace a function by the straight line through its values."""
        site = self._site(form)
        calls = [factor for factor in site.term.factors if isinstance(factor.base, Call)]
        if not calls:
            return form
        factor = self._pick(calls)
        assert isinstance(factor.base, Call)
        argument = self._pick(factor.base.arguments)
        x, y = values(argument, self.sample.plain), values(alone(factor), self.sample.plain)
        slope = float((x - x.mean()) @ y / x.var() / len(x))
        line = bracket((*scaled(argument, slope), Term(float(y.mean() - slope * x.mean()))))
        return site.with_factors(tuple(line if other is factor else other for other in site.term.factors))

    def wrap(self, form: Sum) -> Sum:
        """Put some of a term's factors inside a function, or give their argument another function."""
        site = self._site(form, bundle=0.3)
        kept, inner = self._split(site.term.factors)
        inside = alone(*inner)
        if len(inner) == 1 and isinstance(inner[0].base, Call) and self._chance(0.8):
            inside = tuple(term for term in inner[0].base.arguments[0] if term.factors)
        if not inner:
            return form
        offset = (Term(_HAIR, kept),) * self._chance(0.4)
        return self._fill(site.put(*offset, site.term, Term(0.0, kept)), inside, site.term)

    def correct(self, form: Sum) -> Sum:
        """Multiply a term by a power of (1 + something), or by an exponential."""
        site = self._site(form, bundle=0.3)
        correction = bracket((Term(1.0), _HOLE), self._pick((1.0, -1.0, -1.0, -1.0, -0.5, 0.5, 2.0, -2.0)))
        if "exp" in self.grammar.functions and self._chance(0.2):
            correction = call("exp", (_HOLE,))
        return self._fill(site.with_factors((*site.term.factors, correction)))

    def shift(self, form: Sum) -> Sum:
        """Turn a factor x into (x + something)."""
        site = self._site(form)
        if not site.term.factors:
            return form
        index = self._pick(range(len(site.term.factors)))
        base, exponent = site.term.factors[index]
        inner = self._pick((1.0, 1.0, 2.0, exponent))
        shifted = bracket((*alone(Factor(base, inner)), _HOLE), exponent / inner)
        return self._fill(site.with_factors(replaced(site.term.factors, index, shifted)))

    def relax(self, form: Sum) -> Sum:
        """Let a term's weight and powers be fitted, those of the positive inputs that it lacks too."""
        site = self._site(form, bundle=0.15)
        factors = tuple(
            Factor(factor.base, factor.exponent + _HAIR) if self._can_be_fitted(factor) else factor
            for factor in site.term.factors
        )
        bases = {factor.base for factor in factors}
        absent = [c for c in self.monomials.columns[:8].tolist() if c in self.grammar.positive - bases]
        return site.put(Term(site.term.weight * (1 + _HAIR), (*factors, *(Factor(c, _HAIR) for c in absent))))

    def bump(self, form: Sum) -> Sum:
        """Change one power."""
        site = self._site(form)
        if not site.term.factors:
            return form
        index = self._pick(range(len(site.term.factors)))
        base, exponent = site.term.factors[index]
        power = self._pick((exponent + 1, exponent - 1, exponent + 0.5, exponent - 0.5, -exponent))
        return site.with_factors(replaced(site.term.factors, index, Factor(base, power)))

    def drop(self, form: Sum) -> Sum:
        """Remove a term or a factor."""
        site = self._site(form)
        if not site.term.factors or (site.others and self._chance(0.4)):
            return site.put()
        index = self._pick(range(len(site.term.factors)))
        typical = float(values(alone(site.term.factors[index]), self.sample.plain).mean())
        return site.put(Term(site.term.weight * typical, without(site.term.factors, index)))

    def factorise(self, form: Sum) -> Sum:
        """Take factors of one term out of all the terms that have one of them, or out of the whole sum."""
        site = self._site(form)
        if not (site.term.factors and site.others):
            return form
        base, everything = self._pick(site.term.factors).base, self._chance(0.4)
        sharing = [term for term in site.others if everything or base in dict(term.factors)]
        common = self._split(site.term.factors)[1] if self._chance(0.3) else site.term.factors
        if self._chance(0.7):
            common = tuple(f for f in common if all(f.base in dict(term.factors) for term in sharing))
        rest = tuple(term for term in site.others if term not in sharing)
        return with_sum(form, site.path, (*rest, factored((site.term, *sharing), common)))

    def rebalance(self, form: Sum) -> Sum:
        """Multiply a bracket out, or move a factor of one of its terms outside it."""
        site = self._site(form)
        brackets = [index for index, factor in enumerate(site.term.factors) if contents(factor)]
        if not brackets:
            return form
        if self._chance(0.25):
            return site.with_factors(tuple(map(cleared, site.term.factors)))
        index = self._pick(brackets)
        factor = site.term.factors[index]
        if factor.exponent in (1, 2) and self._chance(0.5):
            return site.put(*multiplied_out(site.term, index))
        common = self._pick(contents(factor)).factors
        common = common if self._chance(0.5) else self._split(common)[1]
        moved = bracket((factored(contents(factor), common),), factor.exponent)
        return site.with_factors(replaced(site.term.factors, index, moved))

    def complete(self, form: Sum) -> Sum:
        """Complete the square on a term and one that shares a factor with it."""
        site = self._site(form)
        squared = {base for base, exponent in site.term.factors if not exponent % 2}
        crosses = [term for term in site.others if any(base in squared for base, _ in term.factors)]
        if not crosses:
            return form
        cross = self._pick(crosses)
        rest = tuple(term for term in site.others if term is not cross)
        return with_sum(form, site.path, rest + completed_square(site.term, cross))

    def shake(self, form: Sum) -> Sum:
        """Move the weights of an inner sum, to leave a local minimum."""
        path, inside = self._pick(list(sums(form)))
        width = self._pick((0.1, 0.5, 1.0))
        shaken = tuple(Term(weight * self.rng.normal(1, width), factors) for weight, factors in inside)
        return with_sum(form, path, shaken) if path else form

    def cross(self, form: Sum, donor: Sum) -> Sum:
        """Add a term of another form, or multiply a term by one of its factors."""
        given = self._pick(donor)
        if given.factors and self._chance(0.3):
            site = self._site(form, bundle=0.3)
            return site.with_factors((*site.term.factors, self._pick(given.factors)))
        return form + scaled((given,), 0.1)

    def _chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.random() * len(choices))]

    def _good(self, gains: np.ndarray) -> int:
        """Return the index of the best gain, or of a near one."""
        return int(np.argmax(gains * self.rng.random(len(gains)) ** self._pick((0.0, 0.1, 0.5))))

    def _site(self, form: Sum, bundle: float = 0.0) -> Site:
        """Pick a term. With the chance `bundle` it is made of all the terms of a sum, or of some."""
        terms = [(path, inside, index) for path, inside in sums(form) for index in range(len(inside))]
        path, inside, index = self._pick(terms)
        if len(inside) > 1 and self._chance(bundle):
            share = self._pick((1.0, 0.5))
            taken = tuple(t for t in inside if t is inside[index] or self._chance(share))
            return Site(form, path, tuple(t for t in inside if t not in taken), Term(1.0, (bracket(taken),)))
        return Site(form, path, without(inside, index), inside[index])

    def _split(self, factors: Product) -> tuple[Product, Product]:
        """Divide factors at random, with at least one in the second part."""
        if not factors:
            return (), ()
        share, surely = self._pick((0.0, 0.0, 0.5, 1.0)), self._pick(factors)
        taken = tuple(factor for factor in factors if factor is surely or self._chance(share))
        return tuple(factor for factor in factors if factor not in taken), taken

    def _can_be_fitted(self, factor: Factor) -> bool:
        if isinstance(factor.base, Call):
            return (
                is_round(factor.exponent) and values(alone(Factor(factor.base)), self.sample.plain).min() > 0
            )
        return is_round(factor.exponent) and factor.base in self.grammar.positive

    def _shelves(self, form: Sum, inner: Sum, left: Floats, reach: Floats) -> list[Shelf]:
        """Return atoms to try: shapes of `inner`, or else monomials or shapes of a likely argument."""
        if not self.shapes or (not inner and self._chance(0.5)):
            return [self.monomials.draw_shelf(self.rng)]
        if not inner and self._chance(0.25):
            inner = alone(*self._split(self._site(form, bundle=0.3).term.factors)[1])
        elif not inner and self._chance(0.25):
            inner = alone(*self.monomials.draw(self.rng))
        elif not inner:
            inner = self.arguments.forms[self._good(self.arguments.gains(left, reach))]
        x = values(inner, self.sample.plain)
        chosen = dict.fromkeys(self._pick(self.shapes) for _ in range(self._shapes_at_once))
        return [shape.shelf(inner, x, self.rng) for shape in chosen]

    def _fill(self, form: Sum, inner: Sum = (), leaving: Term | None = None) -> Sum:
        """Put one of the best atoms in the form's hole. `leaving`, the term before the hole, makes way."""
        tape = Tape(form)
        hole = int(np.flatnonzero(tape.free & (tape.constants == 0))[0])
        first = hole - (len(Tape((leaving,)).constants) - 1 if leaving else 0)
        if self.sample.units.centred and self._chance(0.6):
            tape.hold_ones().free[first] = True
        residuals, slopes = tape.linearise(self.sample.table)
        slope = dict(zip(np.flatnonzero(tape.free).tolist(), slopes, strict=True))
        if leaving:
            residuals = residuals + leaving.weight * slope[first]
        staying = np.array([not first <= index <= hole for index in slope])
        projection = Projection(residuals, slopes[staying])

        shelves = self._shelves(form, inner, projection.left, slope[hole])
        gains = np.concatenate([projection.gains(shelf.values, slope[hole]) for shelf in shelves])
        row = self._good(gains)
        for shelf in shelves:
            if row < len(shelf.values):
                break
            row -= len(shelf.values)
        weight, step = projection.step(shelf.values[row] * slope[hole])

        # The step is right to first order only, and a long one may leave an operator's domain.
        moving = np.flatnonzero(tape.free)[staying]
        start, tried = tape.constants[moving], []
        for length in (1.0,) if leaving else (1.0, 0.4, 0.1):
            tape.constants[moving] = start + length * step
            child = _plug(tape.form, length * weight, shelf.atom(row), bool(leaving))
            error = np.square(Tape(child).residuals(self.sample.table)).sum()
            tried.append((error if np.isfinite(error) else np.inf, len(tried), child))
            if error < residuals @ residuals:
                break
        return min(tried)[2]


def _plug(form: Sum, weight: float, atom: Product, replacing: bool) -> Sum:
    """Give the hole, which is the last term of its sum, a weight and an atom."""
    path, inside = next((path, inside) for path, inside in sums(form) if inside and not inside[-1].weight)
    return with_sum(form, path, (*inside[: -1 - replacing], Term(weight, inside[-1].factors + atom)))


Move = Callable[[Mover, Sum], Sum]

# Each move is listed in proportion to how often it is tried.
SHORTENING: tuple[Move, ...] = (
    Mover.drop,
    Mover.straighten,
    Mover.factorise,
    Mover.rebalance,
    Mover.complete,
)
GROWING: tuple[Move, ...] = (
    *[Mover.add] * 4,
    *[Mover.swap] * 4,
    *[Mover.wrap] * 3,
    *[Mover.correct] * 3,
    *[Mover.add_relative] * 2,
    *[Mover.modulate] * 2,
    *[Mover.redo] * 4,
    Mover.shift,
)
MOVES: tuple[Move, ...] = (
    *GROWING,
    *SHORTENING,
    Mover.drop,
    Mover.relax,
    Mover.relax,
    Mover.bump,
    Mover.shake,
)
