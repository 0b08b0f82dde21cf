"""Finding users' definitions in a program, in which they are written out, so that they can be shown by name."""

from collections.abc import Sequence
from typing import NamedTuple

from symlab.expression.operators import Operator
from symlab.expression.parser import Definition
from symlab.expression.program import Program, Variable


class Use(NamedTuple):
    definition: Definition
    arguments: tuple[Program, ...]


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


def fold_definitions(
    programs: Sequence[Program], definitions: Sequence[Definition], inputs: int
) -> tuple[Sequence[Program], list[Use]]:
    """Return the programs with variable `inputs + k` in place of use k, and the uses.

    A use's arguments refer to earlier uses only.
    """
    uses: list[Use] = []
    # A later definition may be built on an earlier one, and is then the better name.
    candidates = [definition for definition in reversed(definitions) if definition.body.nodes > 1]
    folded: dict[Program, Program] = {}

    def visit(whole: Program, short: Program) -> tuple[Program, Program]:
        if whole not in folded:
            for definition in candidates:
                if found := match(definition.body, whole):
                    uses.append(Use(definition, tuple(folded[found[index]] for index in sorted(found))))
                    short = Program.variable(inputs + len(uses) - 1)
                    break
            folded[whole] = short
        return whole, folded[whole]

    def apply(operator: Operator, *arguments: tuple[Program, Program]) -> tuple[Program, Program]:
        return visit(*(Program.apply(operator.name, *side) for side in zip(*arguments, strict=True)))

    def leaf(program: Program) -> tuple[Program, Program]:
        return visit(program, program)

    if candidates:
        programs = [
            program.fold(lambda i: leaf(Program.variable(i)), lambda v: leaf(Program.constant(v)), apply)[1]
            for program in programs
        ]
    return programs, uses
