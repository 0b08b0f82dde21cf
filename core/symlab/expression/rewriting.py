"""The shortest way to write a form, among those that factoring and multiplying out lead to."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, count

from symlab.expression.algebra import Grammar, cleared, contents, factored, multiplied_out, opened, simplify
from symlab.expression.conversion import to_postfix
from symlab.expression.forms import (
    Call,
    Factor,
    Sum,
    Term,
    bracket,
    call,
    raised,
    replaced,
    scaled,
    sums,
    with_sum,
    without,
)
from symlab.expression.operators import ODD, OPERATORS

# The search ends after this many forms without a shorter one.
_PATIENCE = 6
_MOST_TERMS = 8
_OPPOSITES = {"min": "max", "max": "min"}


def shortest(form: Sum, grammar: Grammar) -> Sum:
    """Return a form with the same values in as few nodes as a best-first search finds."""

    def rank(form: Sum) -> tuple[float, int]:
        """Of forms of one size, that with the fewest divisions and constants reads best."""
        postfix = to_postfix(form, grammar.functions) or []
        return len(postfix) or float("inf"), sum(node == "div" or isinstance(node, float) for node in postfix)

    order, best, idle = count(), (rank(form), 0, form), 0
    waiting, seen = [best], {form}
    while waiting and idle < _PATIENCE:
        entry = heapq.heappop(waiting)
        best, idle = (entry, 0) if entry[0] < best[0] else (best, idle + 1)
        for rewritten in _rewritings(entry[2], grammar):
            with suppress(ArithmeticError):
                if (simple := simplify(rewritten, grammar)) not in seen:
                    seen.add(simple)
                    heapq.heappush(waiting, (rank(simple), 1 + next(order), simple))
    return min([best, *waiting])[2]


def _rewritings(form: Sum, grammar: Grammar) -> Iterator[Sum]:
    for path, inside in sums(form):
        for t, term in enumerate(inside):
            for terms in _term_rewritings(term, grammar):
                yield with_sum(form, path, replaced(inside, t, *terms))
        terms = opened(inside)
        for shared in dict.fromkeys(factor for term in terms[:_MOST_TERMS] for factor in term.factors):
            sharing = tuple(term for term in terms if shared.base in dict(term.factors))
            for part in dict.fromkeys([sharing, *combinations(sharing[:4], 2)]) if sharing[1:] else ():
                common = tuple(
                    f for f in part[0].factors if f.base != shared.base and all(f in t.factors for t in part)
                )
                rest = tuple(term for term in terms if term not in part)
                yield with_sum(form, path, (*rest, factored(part, (shared, *common))))


def _is_positive_product(form: Sum, grammar: Grammar) -> bool:
    return len(form) == 1 and form[0].weight > 0 and all(map(grammar.is_positive, form[0].factors))


def _inner_rewritings(function: Call, grammar: Grammar) -> Iterator[tuple[float, Sum]]:
    """Yield other arguments of a function, each with the factor that makes up for it."""
    inside = function.arguments[0]
    if function.name in OPERATORS and OPERATORS[function.name].parity == ODD:
        yield -1.0, scaled(inside, -1.0)
    if function.name == "log" and len(inside) == 1 and inside[0].weight > 0:
        is_positive = all(grammar.is_positive(Factor(base)) for base, _ in inside[0].factors)
        for power in sorted({-1.0, *(exponent for _, exponent in inside[0].factors if is_positive)}):
            yield power, (Term(inside[0].weight ** (1 / power), raised(inside[0].factors, 1 / power)),)


def _term_rewritings(term: Term, grammar: Grammar) -> Iterator[Sum]:
    weight, factors = term
    for index, factor in enumerate(factors):
        inside, others = contents(factor), without(factors, index)
        if inside[1:]:
            yield (Term(weight, (*others, cleared(factor))),)
            if factor.exponent == 1:
                yield multiplied_out(term, index)
            # A factor moves out of the bracket, or into it.
            moved = [inner.factors for inner in inside] + [(f,) for inner in inside for f in inner.factors]
            moved += [(Factor(base, -power / factor.exponent),) for base, power in others]
            for common in dict.fromkeys(filter(None, moved)):
                if factor.exponent.is_integer() or all(map(grammar.is_positive, common)):
                    yield (Term(weight, (*others, bracket((factored(inside, common),), factor.exponent))),)
        elif isinstance(base := factor.base, Call) and factor.exponent.is_integer():
            for by, inner in _inner_rewritings(base, grammar):
                yield (
                    Term(
                        weight * by**factor.exponent,
                        (*others, call(base.name, inner, exponent=factor.exponent)),
                    ),
                )
            if base.name in _OPPOSITES and all(
                _is_positive_product(each, grammar) for each in base.arguments
            ):
                inverses = (
                    (Term(1 / each[0].weight, raised(each[0].factors, -1.0)),) for each in base.arguments
                )
                yield (
                    Term(
                        weight, (*others, call(_OPPOSITES[base.name], *inverses, exponent=-factor.exponent))
                    ),
                )
            for k, other in enumerate(others if base.name in _OPPOSITES and factor.exponent == 1 else ()):
                if grammar.is_positive(other):
                    arguments = tuple(tuple(Term(w, (*f, other)) for w, f in each) for each in base.arguments)
                    yield (Term(weight, (*without(others, k), Factor(Call(base.name, arguments)))),)
