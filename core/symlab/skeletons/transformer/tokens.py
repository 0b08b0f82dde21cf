"""The language that the transformer writes: skeletons with their constants left unsaid.

Every term of a sum has a weight, and every sum has an offset unless that would change nothing, so the tokens
`sin x` mean `c0*sin(c1*x + c2) + c3`. A cosine, or a sine with no phase, is therefore no rival label.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from symlab.expression.forms import BRACKET, Factor, Sum, Term, call

POWERS = ("x", "x2", "x3", "x4")
FUNCTIONS = ("sin", "exp", "log", "sqrt", "tanh", "abs", "inv", "square")
ARITY = dict.fromkeys(POWERS, 0) | dict.fromkeys(FUNCTIONS, 1) | {"mul": 2, "add": 2}
TOKENS = tuple(ARITY)
MAX_OPERATORS = 5
MAX_TOKENS = 2 * MAX_OPERATORS + 1
# These tokens are powers of a bracket. A product is one of two brackets.
EXPONENTS = {"sqrt": 0.5, "inv": -1.0, "square": 2.0, "cube": 3.0, "mul": 1.0}
# Scaling the argument of these only scales the result, so its first term needs no weight.
HOMOGENEOUS = ("abs", "inv", "square", "cube", "mul")
# The search around the transformer's proposals knows one function more than its vocabulary does.
SEARCHED = (*FUNCTIONS, "cube")
# A function of one of these is, or is very nearly, a shorter form.
REDUNDANT = {
    "inv": ("inv", "tanh"),
    "log": ("inv", "square"),
    "abs": ("abs", "square"),
    "sqrt": ("square",),
    "square": ("sqrt", "abs", "square"),
}


class TokenTree(NamedTuple):
    """A token and its arguments. An `add` holds all the terms of its sum."""

    token: str
    arguments: tuple["TokenTree", ...] = ()

    @property
    def terms(self) -> tuple["TokenTree", ...]:
        return self.arguments if self.token == "add" else (self,)

    @property
    def is_polynomial(self) -> bool:
        return all(term.token in POWERS for term in self.terms)

    def form(self, parent: str = "") -> Sum:
        """Return it with every constant that it implies, each 1."""
        terms = []
        for token, arguments in self.terms:
            name, exponent = (BRACKET, EXPONENTS[token]) if token in EXPONENTS else (token, 1.0)
            calls = tuple(call(name, each.form(token), exponent=exponent) for each in arguments)
            terms.append(Term(1.0, calls or (Factor(0, POWERS.index(token) + 1.0),)))
        return tuple(terms) if parent == "exp" else (*terms, Term(1.0))

    def prefix(self) -> tuple[str, ...]:
        """Return its tokens in prefix order."""
        head = ("add",) * (len(self.arguments) - 1) if self.token == "add" else (self.token,)
        return (*head, *(token for argument in self.arguments for token in argument.prefix()))


def combine(token: str, arguments: Iterable[TokenTree]) -> TokenTree:
    """Return the canonical form: sums are flat, no power comes twice, and arguments are in order."""
    if token == "add":
        terms = [term for argument in arguments for term in argument.terms]
        arguments = [*{t for t in terms if t.token in POWERS}, *(t for t in terms if t.token not in POWERS)]
    ordered = tuple(sorted(arguments, key=lambda form: [TOKENS.index(each) for each in form.prefix()]))
    return ordered[0] if token == "add" and len(ordered) == 1 else TokenTree(token, ordered)


def from_prefix(tokens: Iterable[str]) -> TokenTree:
    """Return the canonical form that a complete sequence of prefix tokens spells."""

    def read(stream: Iterator[str]) -> TokenTree:
        token = next(stream)
        return combine(token, [read(stream) for _ in range(ARITY[token])])

    return read(iter(tokens))


def compositions() -> list[TokenTree]:
    """Return every form that is one function of x, or one function of another."""
    inner = [TokenTree(function, (TokenTree("x"),)) for function in SEARCHED]
    nested = [TokenTree(function, (each,)) for function in SEARCHED for each in inner]
    return [
        form for form in (*inner, *nested) if form.arguments[0].token not in REDUNDANT.get(form.token, ())
    ]
