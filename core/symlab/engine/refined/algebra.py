"""Rewriting a form without changing its values."""

import math
from dataclasses import dataclass

import numpy as np

from symlab.engine.refined.forms import (
    BRACKET,
    Call,
    Factor,
    Product,
    Sum,
    Term,
    bracket,
    call,
    divided,
    raised,
    replaced,
    scaled,
    without,
)
from symlab.expression.operators import OPERATORS

_ODD = frozenset({"sin", "tan", "tanh", "sinh", "asin", "atan", "cbrt"})
_EVEN = frozenset({"cos", "cosh", "abs"})
# For these, f(k·a) = k·f(a) when k is positive.
_HOMOGENEOUS = frozenset({BRACKET, "abs", "min", "max"})


@dataclass(frozen=True)
class Grammar:
    """The operators that an equation may use, and the inputs that are positive on every row."""

    functions: frozenset[str]
    positive: frozenset[int]

    def is_positive(self, factor: Factor) -> bool:
        base, exponent = factor
        if not exponent.is_integer():
            return True
        return base.name in ("exp", "cosh", "abs") if isinstance(base, Call) else base in self.positive


def simplify(form: Sum, grammar: Grammar) -> Sum:
    """Return the form with like terms and factors merged, and with no weight that another can absorb.

    Raises ArithmeticError if a constant overflows or has no real value.
    """
    weights: dict[Product, float] = {}
    for term in form:
        if term.weight:
            for weight, factors in _simple_terms(term, grammar):
                weights[factors] = weights.get(factors, 0.0) + weight
    if not all(map(math.isfinite, weights.values())):
        raise ArithmeticError("a constant is not finite")
    terms = tuple([Term(weight, factors) for factors, weight in weights.items() if weight])
    return _absorb_log_scales(terms) if () in weights else terms


def _simple_terms(term: Term, grammar: Grammar) -> Sum:
    weight = term.weight
    exponents: dict[int | Call, float] = {}
    growth: Sum = ()
    for factor in term.factors:
        factors: Product = (factor,)
        if isinstance(factor.base, Call) and factor.exponent:
            multiplier, factors = _simple_call(factor.base, factor.exponent, grammar)
            weight *= multiplier
        for base, exponent in factors:
            if isinstance(base, Call) and base.name == "exp":
                growth += scaled(base.arguments[0], exponent)
            else:
                exponents[base] = exponents.get(base, 0.0) + exponent
    if growth := growth and simplify(growth, grammar):
        exponents[Call("exp", (growth,))] = 1.0
    kept = [Factor(base, exponent) for base, exponent in exponents.items() if exponent]
    kept.sort(key=lambda factor: math.inf if isinstance(factor.base, Call) else factor.base)
    if len(kept) == 1 and kept[0].exponent == 1 and (inside := contents(kept[0])):
        return scaled(inside, weight)
    return (_without_minus(Term(weight, tuple(kept))),)


def contents(factor: Factor) -> Sum:
    """Return the sum inside a bracket, or nothing for any other factor."""
    base = factor.base
    return base.arguments[0] if isinstance(base, Call) and base.name == BRACKET else ()


def _without_minus(term: Term) -> Term:
    """Turn -k·x·(a - b) into k·x·(b - a)."""
    if term.weight < 0:
        for index, factor in enumerate(term.factors):
            inside = contents(factor)
            if factor.exponent % 2 == 1 and any(inner.weight < 0 for inner in inside):
                flipped = bracket(scaled(inside, -1.0), factor.exponent)
                return Term(-term.weight, replaced(term.factors, index, flipped))
    return term


def _power(value: float, exponent: float) -> float:
    if value < 0 and not exponent.is_integer():
        raise ArithmeticError("a fractional power of a negative constant")
    return float(value**exponent)


def _simple_call(base: Call, exponent: float, grammar: Grammar) -> Term:
    """Return a power of a call as a weight times factors."""
    name, arguments = base.name, tuple([simplify(argument, grammar) for argument in base.arguments])
    varying = [term for argument in arguments for term in argument if term.factors]
    if not varying:
        values = [np.float64(sum(term.weight for term in argument)) for argument in arguments]
        with np.errstate(all="ignore"):
            value = values[0] if name == BRACKET else OPERATORS[name].numpy(*values)
        return Term(_power(float(value), exponent))
    if name == "exp":
        offset = sum(term.weight for term in arguments[0] if not term.factors)
        if abs(offset * exponent) > 500:
            raise OverflowError("an exponential's scale is out of range")
        return Term(math.exp(offset * exponent), (call(name, tuple(varying), exponent=exponent),))
    if name == BRACKET and len(arguments[0]) == 1:
        return _power_of_term(varying[0], exponent, grammar)
    multiplier = 1.0
    if name in _HOMOGENEOUS:
        multiplier = 1.0 if any(abs(term.weight) == 1 for term in varying) else abs(varying[0].weight)
        arguments = tuple([divided(argument, multiplier) for argument in arguments])
    if exponent.is_integer():
        sign, name, arguments = _simple_signs(name, arguments, grammar)
        multiplier *= sign
    return Term(_power(multiplier, exponent), (Factor(Call(name, arguments), exponent),))


def _power_of_term(term: Term, exponent: float, grammar: Grammar) -> Term:
    """Raise each factor on its own, as far as the signs allow: the root of x² is not x."""
    if exponent.is_integer():
        return Term(_power(term.weight, exponent), raised(term.factors, exponent))
    positive = tuple(factor for factor in term.factors if grammar.is_positive(factor))
    rest = tuple(factor for factor in term.factors if factor not in positive)
    if term.weight < 0 or len(rest) > 1 or (rest and rest[0].exponent != 1):
        rest = (bracket((Term(math.copysign(1.0, term.weight), rest),)),)
    return Term(_power(abs(term.weight), exponent), raised(positive + rest, exponent))


def _simple_signs(
    name: str, arguments: tuple[Sum, ...], grammar: Grammar
) -> tuple[float, str, tuple[Sum, ...]]:
    """Return a sign and a call whose product is the given call, with the least phase and no leading minus."""
    sign, inside = 1.0, arguments[0]
    if name in ("sin", "cos") and {"sin", "cos"} <= grammar.functions:
        phase = sum(term.weight for term in inside if not term.factors)
        if quarters := round(phase / (math.pi / 2)):
            inside = simplify((*inside, Term(-quarters * math.pi / 2)), grammar)
            quarters += name == "cos"
            sign, name = (-1.0 if quarters % 4 > 1 else 1.0), ("cos" if quarters % 2 else "sin")
    symmetric = name == BRACKET or name in _ODD or name in _EVEN
    if symmetric and all(term.weight < 0 for term in inside if term.factors or name == BRACKET):
        sign, inside = (sign if name in _EVEN else -sign), scaled(inside, -1.0)
    return sign, name, (inside, *arguments[1:])


def _absorb_log_scales(form: Sum) -> Sum:
    """Move k from each w·log(k·x) into the sum's constant."""
    shift, terms = 0.0, []
    for weight, factors in form:
        base = factors[0].base if len(factors) == 1 and factors[0].exponent == 1 else None
        if isinstance(base, Call) and base.name == "log":
            scale = next(abs(term.weight) for term in base.arguments[0] if term.factors)
            shift += weight * math.log(scale)
            factors = (call("log", divided(base.arguments[0], scale)),)
        terms.append(Term(weight, factors))
    return tuple([term if term.factors else Term(term.weight + shift) for term in terms]) if shift else form


def multiplied_out(term: Term, index: int) -> Sum:
    """Return the term with one power of the bracket at `index` distributed over the other factors."""
    factor = term.factors[index]
    rest = (*without(term.factors, index), Factor(factor.base, factor.exponent - 1))
    return tuple(Term(term.weight * weight, rest + factors) for weight, factors in contents(factor))


def factored(terms: Sum, common: Product) -> Term:
    """Return the terms as one: `common` times a bracket."""
    inverse = raised(common, -1.0)
    return Term(1.0, (*common, bracket(tuple(Term(weight, factors + inverse) for weight, factors in terms))))


def expanded(form: Sum, grammar: Grammar, most_terms: int = 40) -> Sum:
    """Return the form with its outer brackets multiplied out, until it has about `most_terms` terms."""
    while len(form) < most_terms:
        brackets = (
            (t, f)
            for t, term in enumerate(form)
            for f, factor in enumerate(term.factors)
            if contents(factor) and factor.exponent in (1, 2, 3, 4)
        )
        if (found := next(brackets, None)) is None:
            break
        t, f = found
        form = simplify(replaced(form, t, *multiplied_out(form[t], f)), grammar)
    return form
