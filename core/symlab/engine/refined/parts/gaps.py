"""Gaps: what is left to explain at one place of a form, once some of its terms are taken out."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.parts.catalogue import unit_rows
from symlab.engine.refined.rows import Rows
from symlab.expression.algebra import opened, simplify
from symlab.expression.forms import Path, Product, Sum, Term, alone, inputs, sums, with_sum
from symlab.fitting.tape import FormTape


class Gap(NamedTuple):
    """A linear problem: whatever fills the gap is multiplied by `reach`, and should then match `target`.

    All other constants may adjust meanwhile, and each moves the result along its row of `slopes`.
    """

    target: Floats
    slopes: Floats
    reach: Floats

    def basis(self) -> Floats:
        """Return orthonormal rows that span the slopes."""
        unit = unit_rows(np.nan_to_num(self.slopes, posinf=0.0, neginf=0.0))
        values, vectors = np.linalg.eigh(unit @ unit.T)
        kept = values > 1e-13
        return (vectors[:, kept] / np.sqrt(values[kept])).T @ unit


def weighted(products: tuple[Product, ...], rows: Rows, target: Floats, reach: Floats) -> Sum:
    """Return the products with the weights that bring their sum, times `reach`, closest to the target."""
    columns = np.array([rows.values(alone(*product))[: rows.count] * reach for product in products])
    if not np.isfinite(sizes := np.linalg.norm(columns, axis=1)).all() or not sizes.all():
        raise ArithmeticError("a term has no value on some row")
    weights = np.linalg.lstsq(columns.T / sizes, target)[0] / sizes
    return tuple(map(Term, weights.tolist(), products))


class Removal(NamedTuple):
    """The sum at `path` in a form, divided into terms that stay and terms that leave."""

    form: Sum
    path: Path
    staying: Sum
    leaving: Sum

    @classmethod
    def draw(cls, form: Sum, rng: Generator) -> "Removal":
        """Choose a sum, the longer the likelier, and from it no term, one, two, or all that have the same inputs."""
        places = list(sums(form := opened(form)))
        chances = np.array([len(inputs(inside)) ** 2 + 0.1 for _, inside in places])
        path, inside = places[rng.choice(len(places), p=chances / chances.sum())]
        varying = [term for term in opened(inside) if term.factors]
        leaving = [varying[i] for i in rng.permutation(len(varying))[: rng.choice([0, 1, 1, 1, 2])]]
        if leaving and rng.random() < 0.5:
            leaving = [term for term in varying if set(inputs((term,))) == set(inputs((leaving[0],)))]
        return cls(form, path, tuple(term for term in opened(inside) if term not in leaving), tuple(leaving))

    def gap(self, rows: Rows) -> Gap:
        """The form is linearised with the leaving terms still in it, and a term of weight 0 after them."""
        tape = FormTape(with_sum(self.form, self.path, (*self.staying, *self.leaving, Term(0.0))))
        residuals, slopes = (each[..., : rows.count] for each in tape.linearise(rows.cost))
        free = np.flatnonzero(tape.free)
        last = free[tape.constants[free] == 0][0]
        first = last - sum(1 + len(term.factors) for _, inside in sums(self.leaving) for term in inside)
        reach = slopes[free == last][0]
        target = residuals + rows.values(self.leaving)[: rows.count] * reach
        return Gap(target, slopes[(free < first) | (free > last)], reach)

    def filled(self, products: tuple[Product, ...], gap: Gap, rows: Rows) -> Sum:
        new = weighted(products, rows, gap.target, gap.reach)
        return simplify(with_sum(self.form, self.path, (*self.staying, *new)), rows.grammar)
