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
        is_plain_argument = path and len(list(sums(terms))) == 1 and len(_columns(terms)) < 2
        if is_plain_argument:
            continue
        found.append(Removal(form, path, terms, ()))
        for term in (each for each in terms if each.factors):
            for chosen in ([term], [each for each in terms if _columns((each,)) == _columns((term,))]):
                powers = {
                    factor for each in chosen for factor in each.factors if isinstance(factor.base, int)
                }
                leaving = tuple(each for each in terms if each in chosen or set(each.factors) <= powers)
                found.append(
                    Removal(form, path, tuple(each for each in terms if each not in leaving), leaving)
                )
    # No single part can take the place of a whole form in many inputs.
    return [each for each in dict.fromkeys(found) if each.path or each.staying or len(_columns(form)) < 3]


def _columns(form: Sum) -> set[int]:
    return set(inputs(form))


def _bracketed(factors: Product) -> Product:
    calls = [factor for factor in factors if isinstance(factor.base, Call)]
    return tuple(bracket(alone(f)) if calls[1:] and f in calls and not contents(f) else f for f in factors)
