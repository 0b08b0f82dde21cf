"""A program's distinct subtrees, and the program cut into named parts at some of them."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from symlab.expression.program import Node, Program, Variable


@dataclass(eq=False)
class Subtree:
    """A subtree, however often it occurs. `uses` counts the distinct places that take it as an argument."""

    root: Node
    children: tuple["Subtree", ...]
    uses: int = 0


def distinct_subtrees(program: Program) -> list[Subtree]:
    """Return each distinct subtree once, children before parents, so that the whole comes last."""
    seen: dict[tuple[str, tuple[Subtree, ...]], Subtree] = {}

    def intern(root: Node, *children: Subtree) -> Subtree:
        # By text, because 0.0 equals -0.0.
        return seen.setdefault((repr(root), children), Subtree(root, children))

    program.fold(lambda index: intern(Variable(index)), intern, lambda op, *rest: intern(op.name, *rest))
    for child, uses in Counter(child for subtree in seen.values() for child in subtree.children).items():
        child.uses = uses
    return list(seen.values())


def cut(subtrees: Sequence[Subtree], named: Container[Subtree], inputs: int) -> list[Program]:
    """Return a program for each named subtree, then one for the whole.

    In all of them variable `inputs + k` stands for part k, and a part refers to earlier parts only.
    """
    names: dict[Subtree, Variable] = {}
    programs: list[Program] = []
    for part in [*(subtree for subtree in subtrees[:-1] if subtree in named), subtrees[-1]]:
        postfix: list[Node] = []
        pending: list[Subtree | Node] = [part]
        while pending:
            item = pending.pop()
            if isinstance(item, Subtree):
                pending += [names[item]] if item in names else [item.root, *reversed(item.children)]
            else:
                postfix.append(item)
        names[part] = Variable(inputs + len(programs))
        programs.append(Program(tuple(postfix)))
    return programs
