"""Nested sums of products: a skeleton with its constants, or a merged equation as it takes shape.

A weight is a column with an entry for each set, so that one tree stands for all the sets' curves.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.skeletons.transformer.tokens import HOMOGENEOUS, POWERS, TokenTree


class Power(NamedTuple):
    variable: int
    exponent: int


class Call(NamedTuple):
    """A function of a sum. "group" is a pair of brackets."""

    function: str
    argument: "Sum"


class Term(NamedTuple):
    """A weight times factors. No weight means a fixed 1, and no factors an offset."""

    weight: Floats | None
    factors: tuple[Power | Call, ...] = ()

    @property
    def scale(self) -> Floats:
        return ONE if self.weight is None else self.weight


Sum = tuple[Term, ...]
# The way down to an inner sum: at each level, a term's index and the index of a call in it.
Path = tuple[tuple[int, int], ...]

ONE = np.ones((1, 1))

# Each function, and its derivative from its argument and its value.
FUNCTIONS: dict[str, tuple[Callable[..., Floats], Callable[..., Floats]]] = {
    "group": (lambda u: u, lambda u, f: ONE),
    "sin": (np.sin, lambda u, f: np.cos(u)),
    "cos": (np.cos, lambda u, f: -np.sin(u)),
    "exp": (np.exp, lambda u, f: f),
    "log": (np.log, lambda u, f: 1 / u),
    "sqrt": (np.sqrt, lambda u, f: np.where(f > 0, 0.5 / f, 0.0)),
    "tanh": (np.tanh, lambda u, f: 1 - f * f),
    "abs": (np.abs, lambda u, f: np.sign(u)),
    "inv": (np.reciprocal, lambda u, f: -f * f),
    "square": (np.square, lambda u, f: 2 * u),
    "cube": (lambda u: u * u * u, lambda u, f: 3 * u * u),
    # These two let a fit step across the edge of a domain.
    "log abs": (lambda u: np.log(np.abs(u)), lambda u, f: 1 / u),
    "sqrt abs": (lambda u: np.sqrt(np.abs(u)), lambda u, f: np.where(f > 0, np.sign(u) * 0.5 / f, 0.0)),
}


def from_form(form: TokenTree, parent: str = "") -> Sum:
    """Return the form with every constant that it implies, each 1 for now."""
    terms = []
    for index, term in enumerate(form.terms):
        function = "group" if term.token == "mul" else term.token
        calls = tuple(Call(function, from_form(argument, term.token)) for argument in term.arguments)
        weight = None if index == 0 and parent in HOMOGENEOUS else ONE
        terms.append(Term(weight, calls or (Power(0, POWERS.index(term.token) + 1),)))
    return tuple(terms) if parent == "exp" else (*terms, Term(ONE))


def walk(tree: Sum, path: Path = (), function: str = "") -> Iterator[tuple[Path, str, Sum]]:
    """Yield each sum with its path and the function around it, inner ones first."""
    for i, term in enumerate(tree):
        for j, factor in enumerate(term.factors):
            if isinstance(factor, Call):
                yield from walk(factor.argument, (*path, (i, j)), factor.function)
    yield path, function, tree


def replaced(tree: Sum, path: Path, inner: Sum, function: str | None = None) -> Sum:
    """Return the tree with the sum at `path` replaced, and the function around it too if one is given."""
    if not path:
        return inner
    (i, j), rest = path[0], path[1:]
    weight, factors = tree[i]
    old = factors[j]
    assert isinstance(old, Call)
    call = Call((not rest and function) or old.function, replaced(old.argument, rest, inner, function))
    return (*tree[:i], Term(weight, (*factors[:j], call, *factors[j + 1 :])), *tree[i + 1 :])


def mapped(tree: Sum, change: Callable[[Term], Term]) -> Sum:
    """Return the tree with `change` applied to every term, in the order of `walk`."""
    factors = [
        tuple(
            Call(f.function, mapped(f.argument, change)) if isinstance(f, Call) else f for f in term.factors
        )
        for term in tree
    ]
    return tuple(change(Term(term.weight, each)) for term, each in zip(tree, factors, strict=True))


def constants(tree: Sum) -> Floats:
    """Return (sets, constants), in the order of `walk`: the outermost sum's weights come last."""
    weights = [term.weight for _, _, terms in walk(tree) for term in terms if term.weight is not None]
    return np.hstack(np.broadcast_arrays(*weights))


def with_constants(tree: Sum, values: Floats) -> Sum:
    columns = iter(values.T[:, :, None])
    return mapped(tree, lambda term: term if term.weight is None else Term(next(columns), term.factors))


def with_rows(tree: Sum, sets: Ints) -> Sum:
    """Return the tree with the constants of the given sets, counting round and round."""
    values = constants(tree)
    return with_constants(tree, values[sets % len(values)])


class Trace:
    """A sum evaluated on the columns of `X`, keeping what its derivatives need. Values are (sets, rows)."""

    def __init__(self, tree: Sum, X: Floats) -> None:
        self.tree = tree
        self.weights = [term.scale for term in tree]
        self.inner: dict[tuple[int, int], tuple[Trace, Floats]] = {}
        self.factors = [
            [self._factor((i, j), factor, X) for j, factor in enumerate(term.factors)]
            for i, term in enumerate(tree)
        ]
        self.products = [_product(values) if values else np.ones((1, len(X))) for values in self.factors]

    def values(self) -> Floats:
        parts = [weight * product for weight, product in zip(self.weights, self.products, strict=True)]
        return sum(parts[1:], parts[0])

    def slopes(self, slope: Floats = ONE) -> Iterator[tuple["Trace", Floats]]:
        """Yield each sum's trace, in the order of `walk`, with the whole tree's derivative by that sum."""
        for (i, j), (trace, argument) in self.inner.items():
            call, values = self.tree[i].factors[j], self.factors[i]
            assert isinstance(call, Call)
            derivative = FUNCTIONS[call.function][1](argument, values[j])
            yield from trace.slopes(
                _product([slope * self.weights[i], derivative, *values[:j], *values[j + 1 :]])
            )
        yield self, slope

    def jacobian(self) -> list[Floats]:
        """Return the derivative by each constant."""
        return [
            slope * product
            for trace, slope in self.slopes()
            for term, product in zip(trace.tree, trace.products, strict=True)
            if term.weight is not None
        ]

    def _factor(self, place: tuple[int, int], factor: Power | Call, X: Floats) -> Floats:
        if isinstance(factor, Power):
            return _product([X[None, :, factor.variable]] * factor.exponent)
        trace = Trace(factor.argument, X)
        self.inner[place] = trace, trace.values()
        return FUNCTIONS[factor.function][0](self.inner[place][1])


def evaluate(tree: Sum, X: Floats) -> Floats:
    """Return (sets, rows), with NaN or infinity where the mathematics gives them."""
    with np.errstate(all="ignore"):
        return Trace(tree, X).values()


def _product(values: list[Floats]) -> Floats:
    product = values[0]
    for value in values[1:]:
        product = product * value
    return product
