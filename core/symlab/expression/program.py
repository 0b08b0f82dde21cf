"""A program: an expression tree as a postfix sequence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from symlab.arrays import Floats
from symlab.expression.operators import OPERATORS, PROTECTED_FORM, SWITCHES, Operator

T = TypeVar("T")


@dataclass(frozen=True)
class Variable:
    """A leaf that reads one input column."""

    index: int


# An operator's name, a variable or a constant.
Node = str | Variable | float


@dataclass(frozen=True)
class Program:
    """An immutable tree. Every walk over it is a loop, so no depth can overflow the stack."""

    postfix: tuple[Node, ...]

    @classmethod
    def constant(cls, value: float) -> "Program":
        return cls((float(value),))

    @classmethod
    def variable(cls, index: int) -> "Program":
        return cls((Variable(int(index)),))

    @classmethod
    def apply(cls, operator: str, *arguments: "Program") -> "Program":
        return cls((*(node for argument in arguments for node in argument.postfix), operator))

    @property
    def nodes(self) -> int:
        return len(self.postfix)

    @property
    def depth(self) -> int:
        """The edges from the root to the deepest leaf, as gplearn counts them."""
        return self.fold(lambda _: 0, lambda _: 0, lambda _, *depths: 1 + max(depths))

    @property
    def variables(self) -> tuple[int, ...]:
        """The indices of the inputs that it reads, in order."""
        return tuple(sorted({node.index for node in self.postfix if isinstance(node, Variable)}))

    @property
    def value(self) -> float | None:
        """The number, if the whole program is one constant."""
        root = self.postfix[-1]
        return None if isinstance(root, str | Variable) else root

    def arguments(self) -> tuple["Program", ...]:
        """Return the subtrees under the root, of which a leaf has none."""
        root = self.postfix[-1]
        if not isinstance(root, str):
            return ()
        start, needed = self.nodes - 1, 1
        while needed:
            start -= 1
            node = self.postfix[start]
            needed += OPERATORS[node].arity - 1 if isinstance(node, str) else -1
        last = Program(self.postfix[start:-1])
        return (Program(self.postfix[:start]), last) if start else (last,)

    def subtree_starts(self) -> list[int]:
        """Return, for each node, where in the postfix list its subtree begins."""
        starts: list[int] = []
        for place, node in enumerate(self.postfix):
            for _ in range(OPERATORS[node].arity if isinstance(node, str) else 0):
                place = starts[place - 1]
            starts.append(place)
        return starts

    def replaced(self, part: "Program", new: "Program") -> "Program":
        """Return the program with every occurrence of a subtree replaced."""
        postfix: list[Node] = []
        for node in self.postfix:
            postfix.append(node)
            if node == part.postfix[-1] and tuple(postfix[-part.nodes :]) == part.postfix:
                postfix[-part.nodes :] = new.postfix
        return Program(tuple(postfix))

    def fold(
        self, variable: Callable[[int], T], constant: Callable[[float], T], operator: Callable[..., T]
    ) -> T:
        """Reduce the tree from its leaves; `operator` gets the `Operator`, then its arguments' results."""
        stack: list[T] = []
        for node in self.postfix:
            if isinstance(node, str):
                entry = OPERATORS[node]
                stack[-entry.arity :] = [operator(entry, *stack[-entry.arity :])]
            else:
                stack.append(variable(node.index) if isinstance(node, Variable) else constant(node))
        (result,) = stack
        return result

    def evaluate(self, X: Floats) -> Floats:
        """Return its value on each row of `X`, with NaN or infinity where the mathematics gives them."""

        def call(operator: Operator, *arguments: Floats) -> Floats:
            return operator.numpy(*arguments)

        with np.errstate(all="ignore"):
            values = self.switched().fold(lambda index: X[:, index], lambda value: np.asarray(value), call)
        return np.array(np.broadcast_to(values, len(X)), dtype=np.float64)

    def substitute(self, replacements: Sequence["Program"]) -> "Program":
        """Return the program with variable i replaced by `replacements[i]`."""
        postfix: list[Node] = []
        for node in self.postfix:
            postfix += replacements[node.index].postfix if isinstance(node, Variable) else (node,)
        return Program(tuple(postfix))

    def switched(self) -> "Program":
        """Return the program as it is evaluated: a branch that is switched off needs no value.

        Each product or quotient with a switch among its factors becomes one that is 0 wherever such a factor is.
        """
        if SWITCHES.isdisjoint(self.postfix):
            return self
        postfix, has_step = list(self.postfix), list[bool]()
        for place, node in enumerate(self.postfix):
            arguments = [has_step.pop() for _ in range(OPERATORS[node].arity if isinstance(node, str) else 0)]
            if (node == "mul" and any(arguments)) or (node == "div" and arguments[1]):
                postfix[place] = f"s{node}"
            has_step.append(node in SWITCHES or any(arguments))
        return Program(tuple(postfix))

    def protected(self) -> "Program":
        """Return the program with division, square roots and logarithms protected, as gplearn has them."""
        return Program(tuple(PROTECTED_FORM.get(n, n) if isinstance(n, str) else n for n in self.postfix))
