"""Replacing a part of a form by a·f(b·u + c) + d: swapping a function, removing one, or putting one around a part.

The new part starts out close to the one that it replaces, so the rest of the fit is not lost.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.forms import (
    BRACKET,
    Call,
    Factor,
    Path,
    Sum,
    Term,
    alone,
    bracket,
    call,
    inputs,
    raised,
    sums,
    with_sum,
    without,
)
from symlab.expression.operators import OPERATORS
from symlab.fitting.tape import FormTape


class Bend(NamedTuple):
    """A power of an operator, and where it bends.

    Its argument is laid over a stretch of a `width` whose logarithm is within the given range. That starts at a
    distance from 0 if it `has_edge`, and otherwise holds a point that is within `leeway` of 0.
    """

    name: str
    exponent: float = 1.0
    width: tuple[float, float] = (0.0, 0.0)
    leeway: float = 0.0
    has_edge: bool = False


FUNCTIONS = (
    Bend(BRACKET),
    Bend("sin", width=(-0.7, 2.0), leeway=math.pi),
    Bend("tanh", width=(-0.7, 2.0), leeway=1.5),
    Bend("exp", width=(-0.7, 2.0)),
    Bend("abs"),
    *(Bend(BRACKET, exponent, leeway=1.0) for exponent in (2.0, 3.0)),
    Bend("log", has_edge=True),
    *(Bend(BRACKET, exponent, has_edge=True) for exponent in (0.5, -1.0)),
)
# The range of the logarithm of the distance from an edge, and the share of starts that have no offset.
_GAPS, _WITHOUT_OFFSET = (-4.0, 1.0), 0.15


class Substitution(NamedTuple):
    """The sum at `path` becomes `kept` plus `times` a function of `argument`, which stands in for `part`."""

    form: Sum
    path: Path
    kept: Sum
    times: Sum
    part: Sum
    argument: Sum

    @np.errstate(all="ignore")
    def starts(
        self, function: Bend, columns: Floats, count: int, rng: np.random.Generator
    ) -> tuple[Sum, Floats]:
        """Return the new form and rows of its constants: random b and c, with the a and d that suit them."""
        u, part = (FormTape(each).values(columns) for each in (self.argument, self.part))
        known = np.isfinite(u + part)
        u, part = (u[known], part[known]) if known.any() else (u, part)
        b, c = _placings(function, u, count, rng)
        values = b * u + c if function.name == BRACKET else OPERATORS[function.name].numpy(b * u + c)
        values = values**function.exponent
        mean = values.mean(axis=1, keepdims=True)
        a = ((values - mean) * part).mean(axis=1, keepdims=True) / values.var(axis=1, keepdims=True)
        inner = Term(math.nan, (bracket(self.argument),)), Term(math.nan)
        new: Sum = Term(math.nan, (call(function.name, inner, exponent=function.exponent),)), Term(math.nan)
        new = alone(bracket(self.times), bracket(new)) if self.times else new
        form = with_sum(self.form, self.path, (*new, *self.kept))
        starts = np.tile(FormTape(form).constants, (count, 1))
        starts[:, np.isnan(starts[0])] = np.nan_to_num(np.hstack([a, b, c, part.mean() - a * mean]))
        return form, starts


def substitutions(form: Sum) -> Iterator[Substitution]:
    """Yield the same places in the same order, whatever the constants."""
    for path, inside in sums(form):
        varying = [index for index, term in enumerate(inside) if term.factors]
        bunches = [
            varying,
            *([index] for index in varying),
            *(without(tuple(varying), i) for i in range(len(varying))),
        ]
        for bunch in dict.fromkeys(tuple(each) for each in bunches if each):
            kept = tuple(term for index, term in enumerate(inside) if index not in bunch)
            part = tuple(inside[index] for index in bunch)
            yield Substitution(form, path, kept, (), part, part)
            # All that a sum holds of one variable may be one function of it in disguise.
            if len(set(columns := inputs(part))) == 1 and len(list(sums(part))) + len(columns) > 2:
                yield Substitution(form, path, kept, (), part, alone(Factor(columns[0])))
        for column in dict.fromkeys(
            f.base for term in inside for f in term.factors if isinstance(f.base, int)
        ):
            # A variable is taken out of all the terms that hold it, at once.
            sharing = [term for term in inside if dict(term.factors).get(column, 0) >= 1]
            if len(sharing) > 1:
                kept, part = tuple(term for term in inside if term not in sharing), alone(Factor(column))
                times = tuple(Term(weight, (*factors, Factor(column, -1.0))) for weight, factors in sharing)
                yield Substitution(form, path, kept, times, part, part)
        for index, (weight, factors) in enumerate(inside):
            if len(factors) > 1 and any(exponent == 2 for _, exponent in factors):
                # A square may have lost an offset, and so have come apart into its factors.
                root = alone(*raised(factors, 0.5))
                yield Substitution(form, path, without(inside, index), (), (inside[index],), root)
            for place, (base, exponent) in enumerate(factors):
                times, part = (
                    alone(*without(factors, place)) * (len(factors) > 1),
                    (Term(weight, (factors[place],)),),
                )
                inner = base.arguments[0] if isinstance(base, Call) else alone(Factor(base))
                if isinstance(base, Call) or exponent != 1:
                    argument = tuple(term for term in inner if term.factors)
                    yield Substitution(form, path, without(inside, index), times, part, argument)
                if times:
                    yield Substitution(form, path, without(inside, index), times, part, part)


def _placings(function: Bend, u: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return scales and offsets that lay the values over a stretch where the function bends."""

    def uniform(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (count, 1))

    width, rises = np.exp(uniform(*function.width)), uniform(-1, 1) > 0
    start = (
        np.exp(uniform(*_GAPS))
        if function.has_edge
        else function.leeway * uniform(-1, 1) - width * uniform(0, 1)
    )
    scale = np.where(rises, width, -width) / np.ptp(u)
    offset = start - scale * np.where(rises, u.min(), u.max())
    return scale, np.where(uniform(0, 1) < _WITHOUT_OFFSET, 1e-9, offset)
