"""Gaps: what is left to explain at one place of a form, once some of its terms are taken out."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.parts.catalogue import unit_rows
from symlab.engine.refined.rows import Rows
from symlab.expression.algebra import contents, opened, simplify
from symlab.expression.forms import Call, Path, Product, Sum, Term, alone, bracket, inputs, sums, with_sum
from symlab.fitting.tape import FormTape


class Gap(NamedTuple):
    """A linear problem: whatever fills the gap is multiplied by `reach`, and should then match `target`.

    All other constants may adjust meanwhile, and each moves the result along its row of `slopes`.
    """

    target: Floats
    slopes: Floats
    reach: Floats


def orthonormal(slopes: Floats) -> Floats:
    """Return orthonormal rows that span the given ones."""
    unit = unit_rows(np.nan_to_num(slopes, posinf=0.0, neginf=0.0))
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


def removals(form: Sum) -> list[Removal]:
    """Return the ways to open a gap: in any sum, beside its terms or in place of one, or of all with the same inputs.

    A function that shares its term with another counts as a sum of its own. A term that leaves takes along those
    that may be its offset: a constant, or a part of its own monomial.
    """
    form, found = tuple(Term(weight, _bracketed(factors)) for weight, factors in opened(form)), []
    for path, inside in sums(form):
        terms = opened(inside)
        if (
            path
            and not any(isinstance(base, Call) for term in terms for base, _ in term.factors)
            and len(set(inputs(terms))) < 2
        ):
            continue
        singles = [[term] for term in terms if term.factors]
        alike = (
            [t for t in terms if set(inputs((t,))) == set(inputs((term,)))] for term in terms if term.factors
        )
        for leaving in ([], *singles, *alike):
            shared = {factor for term in leaving for factor in term.factors if isinstance(factor.base, int)}
            gone = tuple(t for t in terms if t in leaving or (leaving and set(t.factors) <= shared))
            if path or len(gone) < len(terms) or len(set(inputs(gone))) < 3:
                found.append(Removal(form, path, tuple(t for t in terms if t not in gone), gone))
    return list(dict.fromkeys(found))


def _bracketed(factors: Product) -> Product:
    calls = [factor for factor in factors if isinstance(factor.base, Call)]
    return tuple(bracket(alone(f)) if calls[1:] and f in calls and not contents(f) else f for f in factors)
