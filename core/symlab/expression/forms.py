"""Forms: equations as sums of weighted products of powers, the shape in which the search edits them.

A form's constants are numbered depth first: a term's weight, then for each factor the constants inside it
and its exponent.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symlab.expression.operators import EVEN, ODD
from symlab.expression.program import Program

BRACKET = "()"


class Defined(str):
    """The name of a user's function, with the program that it stands for."""

    body: Program

    def __new__(cls, name: str, body: Program) -> "Defined":
        defined = super().__new__(cls, name)
        defined.body = body
        return defined

    @cached_property
    def parity(self) -> int:
        """`ODD` or `EVEN` if it has one argument and its values are so, and else 0."""
        if self.body.variables != (0,):
            return 0
        points = np.geomspace(0.013, 37, 16)[:, None]
        right, left = self.body.evaluate(points), self.body.evaluate(-points)
        alike = (sign for sign in (ODD, EVEN) if np.allclose(left, sign * right, 1e-9, 0, equal_nan=True))
        return next(alike, 0) * bool(np.isfinite(right).any())


class Call(NamedTuple):
    """An operator or a `Defined` function applied to sums, or under the name `BRACKET` a sum in brackets."""

    name: str
    arguments: tuple["Sum", ...]


class Factor(NamedTuple):
    """A power of an input column or of a call. The exponent is fitted unless it `is_round`."""

    base: int | Call
    exponent: float = 1.0


Product = tuple[Factor, ...]


class Term(NamedTuple):
    """A weighted product. With no factors it is a constant."""

    weight: float
    factors: Product = ()


Sum = tuple[Term, ...]
# The way down to a sum inside a form: a term, a factor and an argument at each level.
Path = tuple[tuple[int, int, int], ...]


def is_round(exponent: float) -> bool:
    return (2 * exponent).is_integer()


def call(name: str, *arguments: Sum, exponent: float = 1.0) -> Factor:
    return Factor(Call(name, arguments), exponent)


def bracket(inside: Sum, exponent: float = 1.0) -> Factor:
    return call(BRACKET, inside, exponent=exponent)


def alone(*factors: Factor) -> Sum:
    """Return the sum that is just this product."""
    return (Term(1.0, factors),)


def scaled(form: Sum, by: float) -> Sum:
    return tuple([Term(weight * by, factors) for weight, factors in form])


def divided(form: Sum, by: float) -> Sum:
    """Return `form / by`, in which a weight equal to `by` becomes exactly 1."""
    return form if by == 1 else tuple([Term(weight / by, factors) for weight, factors in form])


def raised(factors: Product, power: float) -> Product:
    return tuple([Factor(base, exponent * power) for base, exponent in factors])


def without(items: tuple, index: int) -> tuple:
    return items[:index] + items[index + 1 :]


def replaced(items: tuple, index: int, *new: object) -> tuple:
    return items[:index] + new + items[index + 1 :]


def sums(form: Sum, path: Path = ()) -> Iterator[tuple[Path, Sum]]:
    """Yield the form and every sum inside it, each with its path."""
    yield path, form
    for t, term in enumerate(form):
        for f, (base, _) in enumerate(term.factors):
            if isinstance(base, Call):
                for a, argument in enumerate(base.arguments):
                    yield from sums(argument, (*path, (t, f, a)))


def with_sum(form: Sum, path: Path, new: Sum) -> Sum:
    """Return the form with the sum at `path` replaced."""
    if not path:
        return new
    t, f, a = path[0]
    weight, factors = form[t]
    base, exponent = factors[f]
    assert isinstance(base, Call)
    arguments = replaced(base.arguments, a, with_sum(base.arguments[a], path[1:], new))
    return replaced(form, t, Term(weight, replaced(factors, f, Factor(Call(base.name, arguments), exponent))))


def with_constants(form: Sum, constants: Iterator[float]) -> Sum:
    """Return the form with every weight and exponent drawn from `constants`."""
    terms = []
    for term in form:
        weight, factors = next(constants), []
        for factor in term.factors:
            base = factor.base
            if isinstance(base, Call):
                base = Call(base.name, tuple([with_constants(inner, constants) for inner in base.arguments]))
            exponent = next(constants)
            factors.append(
                factor if base is factor.base and exponent == factor.exponent else Factor(base, exponent)
            )
        terms.append(Term(weight, tuple(factors)))
    return tuple(terms)


def substituted(form: Sum, replacement: Callable[[int], Sum]) -> Sum:
    """Return the form with each input replaced by a sum in brackets."""

    def substitute(base: int | Call) -> Call:
        if isinstance(base, Call):
            return Call(base.name, tuple(substituted(inner, replacement) for inner in base.arguments))
        return Call(BRACKET, (replacement(base),))

    return tuple(
        Term(weight, tuple(Factor(substitute(base), exponent) for base, exponent in factors))
        for weight, factors in form
    )


def renumbered(form: Sum, columns: Mapping[int, int]) -> Sum:
    """Return the form with each input under its new number."""

    def renumber(base: int | Call) -> int | Call:
        if isinstance(base, Call):
            return Call(base.name, tuple(renumbered(inner, columns) for inner in base.arguments))
        return columns[base]

    return tuple(
        Term(w, tuple(Factor(renumber(base), power) for base, power in factors)) for w, factors in form
    )


def inputs(form: Sum) -> list[int]:
    """Return the column behind each occurrence of an input."""
    bases = (base for _, inner in sums(form) for term in inner for base, _ in term.factors)
    return [base for base in bases if not isinstance(base, Call)]
