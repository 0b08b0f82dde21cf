"""Moves: ways to make a new form from an old one.

Most open a hole, a term of weight 0. The slope of that weight tells how anything put there would move the
result, so a few matrix products score hundreds of atoms, and only a good one is fitted.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from symlab.engine.refined.algebra import contents, factored, multiplied_out
from symlab.engine.refined.atoms import Monomials, Shelf, shapes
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

    def add(self, form: Sum) -> Sum:
        """Add a term to one of the sums."""
        path, inside = ((), form) if self._chance(0.4) else self._pick(list(sums(form)))
        return self._fill(with_sum(form, path, (*inside, _HOLE)), self._shelves(form))

    def add_relative(self, form: Sum) -> Sum:
        """Add a term that shares factors with one that is there."""
        site = self._site(form)
        shared = site.term.factors if self._chance(0.5) else self._split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, shared)), self._shelves(form))

    def swap(self, form: Sum) -> Sum:
        """Exchange some of a term's factors for others."""
        site = self._site(form)
        kept = site.term.factors if self._chance(0.3) else self._split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, kept)), self._shelves(form), site.term)

    def wrap(self, form: Sum) -> Sum:
        """Put some of a term's factors inside a function, or give their argument another function."""
        site = self._site(form, bundle=0.3)
        kept, inner = self._split(site.term.factors)
        inside = alone(*inner)
        if len(inner) == 1 and isinstance(inner[0].base, Call) and self._chance(0.8):
            inside = tuple(term for term in inner[0].base.arguments[0] if term.factors)
        if not (inner and self.shapes):
            return form
        offset = (Term(_HAIR, kept),) * self._chance(0.4)
        shelves = [self._shaped(inside) for _ in range(3)]
        return self._fill(site.put(*offset, site.term, Term(0.0, kept)), shelves, site.term)

    def correct(self, form: Sum) -> Sum:
        """Multiply a term by a power of (1 + something), or by an exponential."""
        site = self._site(form, bundle=0.3)
        correction = bracket((Term(1.0), _HOLE), self._pick((1.0, -1.0, -1.0, -1.0, -0.5, 0.5, 2.0, -2.0)))
        if "exp" in self.grammar.functions and self._chance(0.2):
            correction = call("exp", (_HOLE,))
        return self._fill(site.with_factors((*site.term.factors, correction)), self._shelves(form))

    def shift(self, form: Sum) -> Sum:
        """Turn a factor x into (x + something)."""
        site = self._site(form)
        if not site.term.factors:
            return form
        index = self._pick(range(len(site.term.factors)))
        base, exponent = site.term.factors[index]
        inner = self._pick((1.0, 1.0, 2.0, exponent))
        shifted = bracket((*alone(Factor(base, inner)), _HOLE), exponent / inner)
        return self._fill(site.with_factors(replaced(site.term.factors, index, shifted)), self._shelves(form))

    def relax(self, form: Sum) -> Sum:
        """Let a term's powers be fitted, those of the positive inputs that it lacks too."""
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
        """Remove a term, a factor, or the function around an argument."""
        site = self._site(form)
        if not site.term.factors or (site.others and self._chance(0.4)):
            return site.put()
        index = self._pick(range(len(site.term.factors)))
        base, exponent = site.term.factors[index]
        if isinstance(base, Call) and self._chance(0.5):
            bare = bracket(self._pick(base.arguments), self._pick((1.0, exponent)))
            return site.with_factors(replaced(site.term.factors, index, bare))
        return site.with_factors(without(site.term.factors, index))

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
        index = self._pick(brackets)
        factor = site.term.factors[index]
        if factor.exponent in (1, 2) and self._chance(0.5):
            return site.put(*multiplied_out(site.term, index))
        common = self._pick(contents(factor)).factors
        common = common if self._chance(0.5) else self._split(common)[1]
        moved = bracket((factored(contents(factor), common),), factor.exponent)
        return site.with_factors(replaced(site.term.factors, index, moved))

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

    def _shelves(self, form: Sum) -> list[Shelf]:
        """Return some atoms to try: monomials, or shapes of monomials and of pieces of the form."""
        if not self.shapes or self._chance(0.55):
            return [self.monomials.draw_shelf(self.rng)]
        inners = [alone(*self.monomials.draw(self.rng)) for _ in range(4)]
        if self._chance(0.5) and (piece := self._split(self._site(form, bundle=0.3).term.factors)[1]):
            inners[0] = alone(*piece)
        return [self._shaped(inner) for inner in inners]

    def _shaped(self, inner: Sum) -> Shelf:
        return self._pick(self.shapes).shelf(inner, values(inner, self.sample.plain), self.rng)

    def _fill(self, form: Sum, shelves: list[Shelf], leaving: Term | None = None) -> Sum:
        """Put one of the best atoms in the form's hole. `leaving`, the term before the hole, makes way."""
        tape = Tape(form)
        hole = int(np.flatnonzero(tape.free & (tape.constants == 0))[0])
        residuals, slopes = tape.linearise(self.sample.table)
        slope = dict(zip(np.flatnonzero(tape.free).tolist(), slopes, strict=True))
        first = hole - (len(Tape((leaving,)).constants) - 1 if leaving else 0)
        if leaving:
            residuals = residuals + leaving.weight * slope[first]
        staying = np.array([not first <= index <= hole for index in slope])
        projection = Projection(residuals, slopes[staying])

        gains = np.concatenate([projection.gains(shelf.values, slope[hole]) for shelf in shelves])
        row = int(np.argmax(gains * self.rng.random(len(gains)) ** self._pick((0.0, 0.1, 0.5))))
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
SHORTENING: tuple[Move, ...] = (Mover.drop, Mover.factorise, Mover.rebalance)
GROWING: tuple[Move, ...] = (
    *[Mover.add] * 4,
    *[Mover.swap] * 4,
    *[Mover.wrap] * 3,
    *[Mover.correct] * 3,
    *[Mover.add_relative] * 2,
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
