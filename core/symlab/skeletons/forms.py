"""Forms: skeletons with their constants left unsaid, which is the language that the transformer writes.

Every term of a sum has a weight, and every sum has an offset unless that would change nothing, so the tokens
`sin x` mean `c0*sin(c1*x + c2) + c3`. A cosine, or a sine with no phase, is therefore no rival label.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

POWERS = ("x", "x2", "x3", "x4")
FUNCTIONS = ("sin", "exp", "log", "sqrt", "tanh", "abs", "inv", "square")
ARITY = dict.fromkeys(POWERS, 0) | dict.fromkeys(FUNCTIONS, 1) | {"mul": 2, "add": 2}
TOKENS = tuple(ARITY)
MAX_OPERATORS = 5
MAX_TOKENS = 2 * MAX_OPERATORS + 1
# Scaling the argument of these only scales the result, so its first term needs no weight.
HOMOGENEOUS = ("abs", "inv", "square", "mul")
# Over a short range one of these is easily taken for another.
_INTERCHANGEABLE = ("sin", "exp", "log", "sqrt", "tanh", "inv")


class Form(NamedTuple):
    """A token and its arguments. An `add` holds all the terms of its sum."""

    token: str
    arguments: tuple["Form", ...] = ()

    @property
    def terms(self) -> tuple["Form", ...]:
        return self.arguments if self.token == "add" else (self,)

    @property
    def is_polynomial(self) -> bool:
        return all(term.token in POWERS for term in self.terms)

    def prefix(self) -> tuple[str, ...]:
        """Return its tokens in prefix order."""
        head = ("add",) * (len(self.arguments) - 1) if self.token == "add" else (self.token,)
        return (*head, *(token for argument in self.arguments for token in argument.prefix()))


def combine(token: str, arguments: Iterable[Form]) -> Form:
    """Return the canonical form: sums are flat, no power comes twice, and arguments are in order."""
    if token == "add":
        terms = [term for argument in arguments for term in argument.terms]
        arguments = [*{t for t in terms if t.token in POWERS}, *(t for t in terms if t.token not in POWERS)]
    ordered = tuple(sorted(arguments, key=lambda form: [TOKENS.index(each) for each in form.prefix()]))
    return ordered[0] if token == "add" and len(ordered) == 1 else Form(token, ordered)


def from_prefix(tokens: Iterable[str]) -> Form:
    """Return the canonical form that a complete sequence of prefix tokens spells."""

    def read(stream: Iterator[str]) -> Form:
        token = next(stream)
        return combine(token, [read(stream) for _ in range(ARITY[token])])

    return read(iter(tokens))


def relatives(form: Form, depth: int = 0) -> Iterator[Form]:
    """Yield the forms in which one function is another, or in which a function wraps the whole."""
    if form.token in FUNCTIONS:
        yield from (Form(other, form.arguments) for other in _INTERCHANGEABLE if other != form.token)
    for index, argument in enumerate(form.arguments):
        before, after = form.arguments[:index], form.arguments[index + 1 :]
        yield from (combine(form.token, (*before, each, *after)) for each in relatives(argument, depth + 1))
    if not depth and sum(token in FUNCTIONS for token in form.prefix()) == 1:
        yield from (Form(function, (form,)) for function in _INTERCHANGEABLE)
