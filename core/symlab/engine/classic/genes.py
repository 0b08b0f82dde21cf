"""Programs as flat arrays: one 64-bit gene a node, in postfix order.

A constant is the bits of its double. Operators and variables are the small negative integers, whose bits
no finite double has: -1 - opcode, and below those FIRST_VARIABLE - index.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symlab.arrays import Ints
from symlab.expression.program import Node, Program, Variable
from symlab.fitting.compiled import helper
from symlab.fitting.kernels import ARITY, NAMES, OPCODES

FIRST_VARIABLE = -1 - len(NAMES)
_LAST_VARIABLE = -(2**32)


class PackedPopulation(NamedTuple):
    """Program i is `genes[starts[i]:starts[i + 1]]`."""

    genes: Ints
    starts: Ints

    @classmethod
    def of(cls, programs: Sequence[Program]) -> "PackedPopulation":
        genes = [to_gene(node) for program in programs for node in program.postfix]
        starts = np.cumsum([0, *(program.nodes for program in programs)], dtype=np.int64)
        return cls(np.array(genes, dtype=np.int64), starts)

    def program(self, index: int) -> Program:
        genes = self.genes[self.starts[index] : self.starts[index + 1]]
        return Program(tuple(map(_to_node, genes.tolist(), genes.view(np.float64).tolist())))


@helper(_nrt=False)
def is_operator(gene: int) -> bool:
    return (gene > FIRST_VARIABLE) & (gene < 0)


@helper(_nrt=False)
def is_variable(gene: int) -> bool:
    return (gene >= _LAST_VARIABLE) & (gene <= FIRST_VARIABLE)


@helper(_nrt=False)
def arity(gene: int) -> int:
    return ARITY[-1 - gene] if is_operator(gene) else 0


def to_gene(node: Node) -> int:
    if isinstance(node, str):
        return -1 - OPCODES[node]
    return FIRST_VARIABLE - node.index if isinstance(node, Variable) else int(np.float64(node).view(np.int64))


def _to_node(gene: int, constant: float) -> Node:
    if is_operator(gene):
        return NAMES[-1 - gene]
    return Variable(FIRST_VARIABLE - gene) if is_variable(gene) else constant
