"""The places in a form that mutations change, and the random choices that they make."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from symlab.expression.forms import (
    Factor,
    Path,
    Product,
    Sum,
    Term,
    bracket,
    sums,
    with_sum,
    without,
)

T = TypeVar("T")

# Small enough to change no value, and large enough to make a constant a fitted one.
NUDGE = 1e-4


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


class Chooser:
    def __init__(self, rng: Generator) -> None:
        self.rng = rng

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.random() * len(choices))]

    def favourite(self, ranked: Sequence[T]) -> T:
        """Return one of the first few."""
        return ranked[(int(self.rng.geometric(0.25)) - 1) % len(ranked)]

    def good(self, gains: np.ndarray) -> int:
        """Return the index of the best gain, or of a near one."""
        return int(np.argmax(gains * self.rng.random(len(gains)) ** self.pick((0.0, 0.1, 0.5))))

    def site(self, form: Sum, bundle: float = 0.0) -> Site:
        """Pick a term. With the chance `bundle` it is made of all the terms of a sum, or of some."""
        terms = [(path, inside, index) for path, inside in sums(form) for index in range(len(inside))]
        path, inside, index = self.pick(terms)
        if len(inside) > 1 and self.chance(bundle):
            share = self.pick((1.0, 0.5))
            taken = tuple(t for t in inside if t is inside[index] or self.chance(share))
            return Site(form, path, tuple(t for t in inside if t not in taken), Term(1.0, (bracket(taken),)))
        return Site(form, path, without(inside, index), inside[index])

    def factor(self, form: Sum) -> tuple[Site, int, Factor] | None:
        """Pick a term, and return it with the index of one of its factors and that factor, if it has any."""
        site = self.site(form)
        return (site, *self.pick(list(enumerate(site.term.factors)))) if site.term.factors else None

    def split(self, factors: Product) -> tuple[Product, Product]:
        """Divide factors at random, with at least one in the second part."""
        if not factors:
            return (), ()
        share, surely = self.pick((0.0, 0.0, 0.5, 1.0)), self.pick(factors)
        taken = tuple(factor for factor in factors if factor is surely or self.chance(share))
        return tuple(factor for factor in factors if factor not in taken), taken
