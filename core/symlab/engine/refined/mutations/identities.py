"""Mutations that write an exact law in another way, which may be shorter. Refitting shows whether it still holds."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from symlab.engine.refined.mutations.sites import Chooser, Site
from symlab.expression.algebra import Grammar, contents, expanded, multiplied_out, simplify
from symlab.expression.conversion import from_program
from symlab.expression.forms import (
    Call,
    Sum,
    Term,
    bracket,
    raised,
    replaced,
    substituted,
    sums,
    with_sum,
    without,
)
from symlab.expression.parser import parse

# A function, a power of it, and what that equals. Those that give u or a step hold only for some u.
_RULES = tuple(
    (name, power, from_program(parse(formula, ["u"])))
    for name, power, formula in (
        ("abs", 1, "u"),
        *((name, 1, "u") for name in ("sin", "tan", "sinh", "tanh", "asin", "atan", "asinh", "atanh")),
        ("tanh", 1, "2*step(u) - 1"),
        ("sin", 2, "0.5 - 0.5*cos(2*u)"),
        ("cos", 2, "0.5 + 0.5*cos(2*u)"),
        ("sin", 2, "1 - cos(u)**2"),
        ("cos", 2, "1 - sin(u)**2"),
        ("cos", 1, "1 - 2*sin(0.5*u)**2"),
        ("tan", 2, "1/cos(u)**2 - 1"),
        ("sinh", 2, "0.5*cosh(2*u) - 0.5"),
        ("cosh", 1, "1 + 2*sinh(0.5*u)**2"),
    )
)


class Identities:
    """A mutation that does not apply returns its form as it is."""

    def __init__(self, grammar: Grammar, choose: Chooser) -> None:
        self._grammar, self._choose = grammar, choose
        self.moves = (self.convert, self.square, self.unroot)

    def convert(self, form: Sum) -> Sum:
        """Write a function in terms of another."""
        conversions = list(self.conversions(form))
        return self._choose.pick(conversions)() if conversions else form

    def conversions(self, form: Sum) -> Iterator[Callable[[], Sum]]:
        """Yield what makes each form that `convert` can give."""
        for path, inside in sums(form):
            for t, term in enumerate(inside):
                site = Site(form, path, without(inside, t), term)
                for (index, (base, exponent)), (name, power, formula) in product(
                    enumerate(term.factors), _RULES
                ):
                    if isinstance(base, Call) and base.name == name and not exponent % power:
                        yield partial(
                            self._converted, site, index, base.arguments[0], formula, exponent / power
                        )

    def _converted(self, site: Site, index: int, argument: Sum, formula: Sum, exponent: float) -> Sum:
        new = bracket(substituted(formula, lambda _: argument), exponent)
        term = Term(site.term.weight, replaced(site.term.factors, index, new))
        return simplify(site.put(*multiplied_out(term, index)), self._grammar)

    def square(self, form: Sum) -> Sum:
        """Take a sum of three terms for the square of a sum of two."""
        path, inside = self._choose.pick(list(sums(form)))
        terms = expanded(inside, self._grammar)
        if len(terms) != 3:
            return form
        cross = self._choose.pick(terms)
        a, b = (term for term in terms if term is not cross)
        if a.weight * b.weight < 0:
            return form
        ratio = math.copysign(math.sqrt(b.weight / a.weight), cross.weight * a.weight)
        root = (Term(1.0, raised(a.factors, 0.5)), Term(ratio, raised(b.factors, 0.5)))
        return simplify(with_sum(form, path, (Term(a.weight, (bracket(root, 2.0),)),)), self._grammar)

    def unroot(self, form: Sum) -> Sum:
        """Take the root of each factor of a product on its own, as if none changed sign."""
        if not (picked := self._choose.factor(form)):
            return form
        site, index, factor = picked
        if len(inside := contents(factor)) != 1 or inside[0].weight < 0:
            return form
        factors = replaced(site.term.factors, index, *raised(inside[0].factors, factor.exponent))
        return site.put(Term(site.term.weight * inside[0].weight ** factor.exponent, factors))
