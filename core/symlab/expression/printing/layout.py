"""Cutting a long program into named parts and lines that fit a page. Widths are in characters."""

from collections.abc import Callable
from typing import NamedTuple

from symlab.expression.program import Node, Program, Variable
from symlab.expression.subtrees import Subtree, cut, distinct_subtrees
from symlab.expression.terms import summands

_SUMS = ("add", "sub")
_DEEPEST_BRACKETS = 6
_TALLEST_FRACTION = 2
_NARROWEST_REPEAT = 12
# What an operator adds to its arguments' widths, where that is not its name and two brackets.
_MARKS = {"add": 3, "sub": 3, "mul": 2, "div": 1, "pow": 1, "neg": 2, "square": 1, "abs": 1, "sqrt": 2}

LeafWidth = Callable[[Variable | float], float]


class _Size(NamedTuple):
    width: float
    brackets: int = 0
    fractions: int = 0
    is_sum: bool = False


_NAME = _Size(2)


def name_parts(program: Program, inputs: int, leaf_width: LeafWidth, width: float) -> list[Program]:
    """Return the program's named parts and then the whole, as `subtrees.cut` does.

    A part is named when it repeats in a program of more than one line, or when its line would not fit.
    """
    subtrees = distinct_subtrees(program)
    long = _width(program, leaf_width) > width
    sizes: dict[Subtree, _Size] = {}
    named: set[Subtree] = set()

    def measure(subtree: Subtree) -> _Size:
        if not isinstance(subtree.root, str):
            return _Size(leaf_width(subtree.root))
        return _combine(subtree.root, *(_NAME if part in named else sizes[part] for part in subtree.children))

    for subtree in subtrees:
        while (excess := _excess(subtree.root, measure(subtree), width)) and (
            inline := [child for child in subtree.children if child.children and child not in named]
        ):
            named.add(max(inline, key=lambda child: getattr(sizes[child], excess)))
        sizes[subtree] = measure(subtree)
        if long and subtree.children and subtree.uses > 1 and sizes[subtree].width >= _NARROWEST_REPEAT:
            named.add(subtree)
    return cut(subtrees, named, inputs)


def break_lines(program: Program, leaf_width: LeafWidth, width: float) -> list[list[Program]]:
    """Return the signed terms of the program's outermost sum, as many to a line as fit."""
    lines: list[list[Program]] = [[]]
    used = 0.0
    for negative, term in summands(program):
        needed = _width(term, leaf_width)
        if lines[-1] and used + needed > width:
            lines.append([])
            used = _MARKS["add"]
        lines[-1].append(Program.apply("neg", term) if negative else term)
        used += needed + _MARKS["add"]
    return lines


def _width(program: Program, leaf_width: LeafWidth) -> float:
    return program.fold(
        lambda index: _Size(leaf_width(Variable(index))),
        lambda value: _Size(leaf_width(value)),
        lambda operator, *sizes: _combine(operator.name, *sizes),
    ).width


def _combine(operator: str, *sizes: _Size) -> _Size:
    widths = [size.width for size in sizes]
    bracketed = (
        sum(size.is_sum for size in sizes) if operator in ("sub", "mul", "neg", "square", "pow") else 0
    )
    opens = bracketed > 0 or operator not in (*_SUMS, "div", "mul", "neg", "square")
    return _Size(
        (max(widths) if operator == "div" else sum(widths))
        + _MARKS.get(operator, len(operator) + 2)
        + bracketed,
        max(size.brackets for size in sizes) + (opens and operator != "sub"),
        max(size.fractions for size in sizes) + (operator == "div"),
        operator in _SUMS,
    )


def _excess(root: Node, size: _Size, width: float) -> str:
    """Return the field of `size` that is too great to read, if any is."""
    # A sum can be broken into lines, so it is its parent that has to make room.
    if root in _SUMS:
        return ""
    limits = {"fractions": _TALLEST_FRACTION, "brackets": _DEEPEST_BRACKETS, "width": width}
    return next((field for field, limit in limits.items() if getattr(size, field) > limit), "")
