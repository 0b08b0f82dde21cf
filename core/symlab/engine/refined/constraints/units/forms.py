"""Forms whose terms agree in dimension, and whose constants have none."""

from collections.abc import Sequence
from math import lcm

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.constraints.units.products import Basis, Powers, simplest_product
from symlab.expression.forms import (
    BRACKET,
    Call,
    Factor,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    is_round,
    substituted,
)

_KEEPING = frozenset({BRACKET, "abs", "min", "max"})


def factors_of(powers: Powers) -> Product:
    """Return a product whose fractional powers stand under one root, since only together need they be positive."""
    root = lcm(*(power.denominator for _, power in powers))
    whole = tuple(Factor(index, float(power)) for index, power in powers if power.denominator == 1)
    under = (Factor(index, float(power * root)) for index, power in powers if power.denominator > 1)
    return whole if root == 1 else (*whole, bracket(alone(*under), 1 / root))


def in_columns(form: Sum, basis: Basis) -> Sum:
    """Return the prefix times a form of the dimensionless groups."""
    inside = substituted(_with_calls_of_pow(form), lambda index: alone(*factors_of(basis.groups[index])))
    return alone(*factors_of(basis.prefix), bracket(inside))


def _with_calls_of_pow(form: Sum) -> Sum:
    """A fitted power must stay on its whole group, and never be handed out to the columns."""

    def rewritten(base: int | Call, exponent: float) -> Factor:
        if isinstance(base, Call):
            base = Call(base.name, tuple(map(_with_calls_of_pow, base.arguments)))
        return (
            Factor(base, exponent)
            if is_round(exponent)
            else call("pow", alone(Factor(base)), (Term(exponent),))
        )

    return tuple(Term(weight, tuple(rewritten(*factor) for factor in factors)) for weight, factors in form)


class Completion:
    """Makes a form consistent by taking physical constants out of its weights. `values` has one for each of them."""

    def __init__(self, dimensions: Floats, constants: Sequence[int], values: Sequence[float]) -> None:
        self._dimensions, self._values = dimensions, dict(zip(constants, values, strict=True))

    def completed(self, form: Sum, wanted: Floats) -> Sum:
        """Return a form with the same values and this dimension. Raises ArithmeticError if there is none."""
        return self._sum(_with_calls_of_pow(form), wanted)[0]

    def _sum(self, form: Sum, wanted: Floats | None) -> tuple[Sum, Floats]:
        """A sum that may have any dimension takes that of a term without a weight."""
        parts = [[self._factor(factor) for factor in term.factors] for term in form]
        has = [sum((dimension for _, dimension in part), 0 * self._dimensions[0]) for part in parts]
        if wanted is None:
            wanted = has[min(range(len(form)), key=lambda t: abs(form[t].weight) != 1)]
        terms = []
        for (weight, _), part, dimension in zip(form, parts, has, strict=True):
            lacking = simplest_product(self._dimensions, list(self._values), wanted - dimension)
            if lacking is None:
                raise ArithmeticError("no product of the constants has the dimension that a weight needs")
            size = float(np.prod([self._values[index] ** float(power) for index, power in lacking]))
            terms.append(Term(weight / size, (*factors_of(lacking), *(factor for factor, _ in part))))
        return tuple(terms), wanted

    def _factor(self, factor: Factor) -> tuple[Factor, Floats]:
        base, exponent = factor
        if not isinstance(base, Call):
            return factor, exponent * self._dimensions[base]
        none = 0 * self._dimensions[0]
        first, dimension = self._sum(base.arguments[0], None if base.name in {*_KEEPING, "step"} else none)
        arguments = first, *(self._sum(argument, dimension)[0] for argument in base.arguments[1:])
        return Factor(Call(base.name, arguments), exponent), exponent * dimension * (base.name in _KEEPING)
