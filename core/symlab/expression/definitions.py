"""Finding definitions, line shapes and integrals in a program, where they are written out, to show them by name."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from symlab.expression.integrals import DUMMY, integral_in, may_hold_integrals
from symlab.expression.operators import COMPARISONS
from symlab.expression.parser import Definition, built_in
from symlab.expression.program import Node, Program, Variable
from symlab.expression.shapes import SHAPES

# The name of the use that stands for a variable of integration.
INTEGRATED = ""
# A model file may nest definitions more deeply than Python nests calls.
_DEEPEST = 150


class Use(NamedTuple):
    """A call with its arguments as they are typed. `definition` is the user's, or None for a function of ours."""

    name: str
    arguments: tuple[Program, ...]
    definition: Definition | None = None


def match(pattern: Program, program: Program) -> dict[int, Program] | None:
    """Return the subtree that each variable of the pattern stands for, or None if the program has another shape."""
    found: dict[int, Program] = {}
    pending = [(pattern, program)]
    while pending:
        wanted, part = pending.pop()
        root = wanted.postfix[-1]
        if isinstance(root, Variable):
            if found.setdefault(root.index, part) != part:
                return None
        elif root != part.postfix[-1]:
            return None
        else:
            pending += zip(wanted.arguments(), part.arguments(), strict=True)
    return found


@cache
def _own_nodes(body: Program) -> frozenset[Node]:
    return frozenset(node for node in body.postfix if not isinstance(node, Variable))


def fold_definitions(
    programs: Sequence[Program], definitions: Sequence[Definition], inputs: int
) -> tuple[Sequence[Program], list[Use]]:
    """Return the programs with variable `inputs + k` in place of use k, and the uses.

    A use's arguments refer to earlier uses only.
    """
    nodes, taken = (
        {node for program in programs for node in program.postfix},
        {each.name for each in definitions},
    )
    ours = [name for name in (*SHAPES, *["where"] * bool(nodes & COMPARISONS)) if name not in taken]
    # A later definition may be built on an earlier one, and is then the better name.
    candidates = [*reversed(definitions), *map(built_in, ours)]
    candidates = [each for each in candidates if each.body.nodes > 1 and _own_nodes(each.body) <= nodes]
    has_integrals = any(map(may_hold_integrals, programs))
    roots = {each.body.postfix[-1] for each in candidates} | ({"div"} if has_integrals else set())
    uses: dict[Use, Variable] = {}

    def variable_for(use: Use) -> Variable:
        return uses.setdefault(use, Variable(inputs + len(uses)))

    def use_in(part: Program, depth: int) -> Use | None:
        for each in candidates:
            if found := match(each.body, part):
                arguments = tuple(folded(found[index], depth) for index in sorted(found))
                return Use(each.name, arguments, each if each.name in taken else None)
        if not (has_integrals and (written := integral_in(part))):
            return None
        name, body, first, second = written[0]
        limits = folded(first, depth), folded(second, depth)
        if name == "smear" and first.nodes == 1 and first.postfix[0] not in body.postfix:
            return Use(name, (folded(body.replaced(DUMMY, first), depth), *limits))
        if name == "smear":
            return None
        dummy = Program((variable_for(Use(INTEGRATED, ())),))
        return Use(name, (folded(body.replaced(DUMMY, dummy), depth), dummy, *limits))

    def folded(program: Program, depth: int) -> Program:
        backwards, end, starts = list[Node](), program.nodes, program.subtree_starts()
        while end:
            node, start = program.postfix[end - 1], starts[end - 1]
            is_open = node in roots and depth < _DEEPEST
            use = use_in(Program(program.postfix[start:end]), depth + 1) if is_open else None
            backwards.append(variable_for(use) if use else node)
            end = start if use else end - 1
        return Program(tuple(reversed(backwards)))

    return [folded(program, 0) for program in programs] if roots else programs, list(uses)


def typed_nodes(program: Program) -> int:
    """Return its nodes, with one for a line shape, an integral or `where`, beside those of the arguments."""
    inputs = max(program.variables, default=0) + 1
    (whole,), uses = fold_definitions([program], (), inputs)
    sizes: list[int] = []

    def size(part: Program) -> int:
        return sum(
            sizes[n.index - inputs] if isinstance(n, Variable) and n.index >= inputs else 1
            for n in part.postfix
        )

    for use in uses:
        sizes.append(1 + sum(map(size, use.arguments)))
    return size(whole)


def free_name(taken: Sequence[str]) -> str:
    """Return a name for a variable of integration."""
    return next(
        name for name in ("u", "v", "w", *(f"u{k}" for k in range(len(taken) + 1))) if name not in taken
    )
