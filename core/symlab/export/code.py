"""What the code exports share: constants worked out, a program as short steps, and a description."""

import math
import re
import string
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symlab import __version__
from symlab.expression.operators import OPERATORS, Operator, spellings
from symlab.expression.printing.text import to_infix
from symlab.expression.program import Node, Program
from symlab.expression.subtrees import Subtree, cut, distinct_subtrees
from symlab.model import Model

CAN_GIVE_NAN = frozenset(
    {name for name, entry in OPERATORS.items() if entry.fails} - {"div"} | {"exp", "sinh", "cosh"}
)
_ONE_CALL = re.compile(r"[\w.]+\([^()]*\)")
_NODES_A_STEP = 14
_SMALLEST_REPEAT = 3


@dataclass(frozen=True)
class Language:
    """How a language writes operators (see `to_infix`), infinity and NaN."""

    templates: Mapping[str, str]
    infinity: str
    nan: str

    def number(self, value: float) -> str:
        if math.isnan(value):
            return self.nan
        return repr(value).replace("inf", self.infinity)

    def expression(self, program: Program, names: Sequence[str]) -> str:
        return to_infix(program, names, self.number, self.templates)

    def copies(self, operator: Operator) -> list[int]:
        """Return how many times an operator's text holds each of its arguments."""
        template = self.templates.get(operator.name, "{0}{1}")
        fields = [field for _, field, _, _ in string.Formatter().parse(template)]
        return [fields.count(str(index)) + fields.count("ab"[index]) for index in range(operator.arity)]

    def written_nodes(self, program: Program) -> int:
        """Return the program's size as one expression, in which every nested protection doubles a part."""

        def total(operator: Operator, *sizes: int) -> int:
            return 1 + sum(copies * size for copies, size in zip(self.copies(operator), sizes, strict=True))

        return program.fold(lambda _: 1, lambda _: 1, total)

    def steps(
        self, program: Program, names: Sequence[str], prefix: str = "u", alone: Container[str] = ()
    ) -> tuple[list[tuple[str, str]], str]:
        """Return short assignments, as names and expressions, and the expression that ends them.

        They do the program's arithmetic in its own order, and a repeated part only once. An operator in
        `alone` ends a step.
        """
        subtrees = distinct_subtrees(program)
        sizes: dict[Subtree, int] = {}
        named: set[Subtree] = set()
        for subtree in subtrees:
            copies = self.copies(OPERATORS[subtree.root]) if isinstance(subtree.root, str) else []
            named |= {
                part for part, n in zip(subtree.children, copies, strict=True) if n > 1 and part.children
            }
            sizes[subtree] = 1 + sum(1 if child in named else sizes[child] for child in subtree.children)
            if (
                sizes[subtree] >= (_SMALLEST_REPEAT if subtree.uses > 1 else _NODES_A_STEP)
                or subtree.root in alone
            ):
                named.add(subtree)
        parts = cut(subtrees, named, len(names))
        steps = [f"{prefix}{number}" for number in range(1, len(parts))]
        known = [*names, *steps]
        *texts, result = (self.expression(part, known) for part in parts)
        return list(zip(steps, texts, strict=True)), result


def exported_program(model: Model) -> Program:
    """Return what `predict` evaluates, with its constant parts worked out.

    Languages disagree about those: `1/0` is an error in Python, and `sqrt(-1)` is imaginary in SymPy.
    """
    postfix: list[Node] = []
    for node in model.raw_program().switched().postfix:
        arguments = postfix[-OPERATORS[node].arity :] if isinstance(node, str) else []
        if arguments and all(isinstance(argument, float) for argument in arguments):
            postfix[-len(arguments) :] = Program((*arguments, node)).evaluate(np.empty((1, 0))).tolist()
        else:
            postfix.append(node)
    return Program(tuple(postfix))


def with_helpers(language: str, prefix: str) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    """Return a language's templates, and the arguments and body of a helper for each that is not one plain call."""
    templates, helpers = spellings(language), {}
    for name, template in templates.items():
        if not _ONE_CALL.fullmatch(template):
            arity = OPERATORS[name].arity
            helpers[name] = "ab"[:arity], template.format("a", "b", a="a", b="b")
            templates[name] = f"{prefix}{name}({', '.join(['{0}', '{1}'][:arity])})"
    return templates, helpers


def nesting(program: Program) -> int:
    """Return the program's depth, with a sum of many terms as one level, since it needs no brackets."""

    def level(operator: Operator, left: int, right: int = 0) -> int:
        return max(left + (operator.name not in ("add", "sub")), right + 1)

    return program.fold(lambda _: 0, lambda _: 0, level)


def describe(model: Model, column: Callable[[int], str]) -> list[str]:
    """Return lines for a comment. Names are quoted and escaped, so that none can end it."""

    def label(name: str) -> str:
        return repr(name) + (f" in {model.units[name]!r}" if model.units.get(name) else "")

    count = len(model.equations)
    kind = "one equation" if count == 1 else f"the mean of {count} equations"
    used = model.raw_program().variables
    return [
        f"Predicts {label(model.target)} by {kind}. Written by symlab {__version__}.",
        "The result is NaN where an input is not finite or the equation has no value.",
        "Inputs, in raw values:",
        *(
            f"  {column(index)}  {label(name)}{'' if index in used else ' (not used)'}"
            + "".join(f", {place} for {text!r}" for place, text in enumerate(model.labels.get(name, ())))
            for index, name in enumerate(model.features)
        ),
    ]
