"""Rewriting a form without changing its values."""

import math
from dataclasses import dataclass

import numpy as np

from symlab.expression.forms import (
    BRACKET,
    Call,
    Defined,
    Factor,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    divided,
    raised,
    replaced,
    scaled,
    without,
)
from symlab.expression.operators import ODD, OPERATORS
from symlab.expression.parser import Definition

# For these, f(k·a) = k·f(a) when k is positive.
_HOMOGENEOUS = frozenset({BRACKET, "abs", "min", "max"})


@dataclass(frozen=True)
class Grammar:
    """The operators that an equation may use, the inputs that are positive on every row, and the user's functions."""

    functions: frozenset[str]
    positive: frozenset[int]
    definitions: tuple[Definition, ...] = ()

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
            for weight, factors in (term,) if _is_monomial(term.factors) else _simple_terms(term, grammar):
                weights[factors] = weights.get(factors, 0.0) + weight
    if not all(map(math.isfinite, weights.values())):
        raise ArithmeticError("a constant is not finite")
    terms = tuple([Term(weight, factors) for factors, weight in weights.items() if weight])
    return _share_weights(_absorb_log_scales(terms) if () in weights else terms)


def _is_monomial(factors: Product) -> bool:
    """Whether they are powers of different inputs, in order. Most terms are, and need no work."""
    previous = -1
    for base, exponent in factors:
        if isinstance(base, Call) or base <= previous or not exponent:
            return False
        previous = base
    return True


def _share_weights(form: Sum) -> Sum:
    """Turn k·a - k·b into k·(a - b)."""
    if len({abs(weight) for weight, _ in form}) == len(form):
        return form
    sharing: dict[float, list[Term]] = {}
    for index, term in enumerate(form):
        size = abs(term.weight)
        sharing.setdefault(size if term.factors and size != 1 else -1 - index, []).append(term)
    if len(sharing) == len(form):
        return form
    shared = []
    for terms in sharing.values():
        weight = max(term.weight for term in terms)
        shared.append(Term(weight, (bracket(divided(tuple(terms), weight)),)) if terms[1:] else terms[0])
    return tuple(shared)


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
    if kept[1:]:
        kept.sort(key=lambda factor: math.inf if isinstance(factor.base, Call) else factor.base)
        return (_without_minus(Term(weight, tuple(kept))),)
    return opened(opened((_without_minus(Term(weight, tuple(kept))),)))


def opened(form: Sum) -> Sum:
    """Return the sum with each shared weight written out for its terms."""
    terms: list[Term] = []
    for term in form:
        weight, factors = term
        if len(factors) == 1 and factors[0].exponent == 1 and (inside := contents(factors[0])):
            terms += scaled(inside, weight)
        else:
            terms.append(term)
    return tuple(terms)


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
    if name in _HOMOGENEOUS:
        arguments = tuple(map(opened, arguments))
    varying = [term for argument in arguments for term in argument if term.factors]
    if not varying:
        values = [np.float64(sum(term.weight for term in argument)) for argument in arguments]
        with np.errstate(all="ignore"):
            if isinstance(name, Defined):
                value = name.body.evaluate(np.array([values]))[0]
            else:
                value = values[0] if name == BRACKET else OPERATORS[name].numpy(*values)
        return Term(_power(float(value), exponent))
    if name == "exp" and (logs := [term for term in varying if _logged(term)]):
        rest = call(name, tuple(term for term in arguments[0] if term not in logs), exponent=exponent)
        powers = (bracket(_logged(term), term.weight * exponent) for term in logs)
        return _as_term(simplify(alone(rest, *powers), grammar))
    if name == "exp":
        offset = sum(term.weight for term in arguments[0] if not term.factors)
        if abs(offset * exponent) > 500:
            raise OverflowError("an exponential's scale is out of range")
        return Term(math.exp(offset * exponent), (call(name, tuple(varying), exponent=exponent),))
    if name == BRACKET and len(arguments[0]) == 1:
        return _power_of_term(varying[0], exponent, grammar)
    multiplier = 1.0
    if name == "log" and exponent == 1 and arguments[0] == ((1.0, varying[0].factors[:1]),):
        inner, power = varying[0].factors[0]
        least = 1.0 if grammar.is_positive(Factor(inner)) or power % 2 else 2.0
        return Term(power / least, (call(name, simplify(alone(Factor(inner, least)), grammar)),))
    if name in _HOMOGENEOUS:
        multiplier = 1.0 if any(abs(term.weight) == 1 for term in varying) else abs(varying[0].weight)
        arguments = tuple([_share_weights(divided(argument, multiplier)) for argument in arguments])
    if name == "step":
        arguments = (divided(opened(arguments[0]), abs(varying[0].weight)),)
        exponent = math.copysign(1.0, exponent)
    if exponent.is_integer():
        sign, name, arguments = _simple_signs(name, arguments, grammar)
        multiplier *= sign
    return Term(_power(multiplier, exponent), (Factor(Call(name, arguments), exponent),))


def _logged(term: Term) -> Sum:
    """Return what a term is a weight times the logarithm of, or nothing for any other term."""
    base = term.factors[0].base if len(term.factors) == 1 and term.factors[0].exponent == 1 else None
    return base.arguments[0] if isinstance(base, Call) and base.name == "log" else ()


def _as_term(form: Sum) -> Term:
    return form[0] if len(form) == 1 else Term(1.0, (bracket(form),))


def _power_of_term(term: Term, exponent: float, grammar: Grammar) -> Term:
    """Raise each factor on its own, as far as the signs allow: the root of x² is not x."""
    if exponent.is_integer():
        return Term(_power(term.weight, exponent), raised(term.factors, exponent))
    positive = tuple(factor for factor in term.factors if grammar.is_positive(factor))
    rest = tuple(factor for factor in term.factors if factor not in positive)
    if term.weight > 0 and len(rest) == 1 and rest[0].exponent == 2 and "abs" in grammar.functions:
        rest = (call("abs", alone(Factor(rest[0].base)), exponent=2.0),)
    elif term.weight < 0 or len(rest) > 1 or (rest and rest[0].exponent != 1):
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
    parity = ODD if name == BRACKET else (name if isinstance(name, Defined) else OPERATORS[name]).parity
    if parity and all(term.weight < 0 for term in inside if term.factors or name == BRACKET):
        sign, inside = sign * parity, scaled(inside, -1.0)
    return sign, name, (inside, *arguments[1:])


def _absorb_log_scales(form: Sum) -> Sum:
    """Move k from each w·log(k·x) into the sum's constant."""
    shift, terms = 0.0, []
    for weight, factors in form:
        if inside := _logged(Term(weight, factors)):
            scale = next(abs(term.weight) for term in inside if term.factors)
            shift += weight * math.log(scale)
            factors = (call("log", divided(inside, scale)),)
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


def cleared(factor: Factor) -> Factor:
    """Return a bracket with each input's lowest power moved outside it, which clears its fractions."""
    powers = [dict(term.factors) for term in contents(factor)]
    bases = dict.fromkeys(base for term in powers for base in term)
    common = tuple(Factor(base, min(term.get(base, 0.0) for term in powers)) for base in bases)
    return bracket((factored(contents(factor), common),), factor.exponent) if powers else factor


def completed_square(square: Term, cross: Term) -> Sum:
    """Return a·P² + b·P·Q as a·(P + k·Q)² - a·k²·Q². Odd powers in the first term stay outside."""
    outside = tuple(Factor(base, exponent) for base, exponent in square.factors if exponent % 2)
    root = tuple(Factor(base, exponent / 2) for base, exponent in square.factors if not exponent % 2)
    other = Term(cross.weight / square.weight / 2, cross.factors + raised(outside + root, -1.0))
    return (
        Term(square.weight, (*outside, bracket((Term(1.0, root), other), 2.0))),
        Term(-square.weight * other.weight**2, outside + raised(other.factors, 2.0)),
    )


def expanded(form: Sum, grammar: Grammar, most_steps: int = 30) -> Sum:
    """Return the form with its outer brackets multiplied out, one at a time."""
    for _ in range(most_steps):
        form = opened(form)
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
