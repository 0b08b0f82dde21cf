"""Many programs as one graph, in which each distinct subtree is a single node."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Ints
from symlab.engine.classic.genes import PackedPopulation, arity
from symlab.fitting.compiled import compiled, helper

# The columns of `Graph.nodes`. A missing argument is node 0, which stands for nothing.
GENE, LEFT, RIGHT = range(3)


class Graph(NamedTuple):
    """A node comes after its arguments. `roots` holds each program's node."""

    nodes: Ints
    roots: Ints


def merge(population: PackedPopulation, share: bool = True) -> Graph:
    """Return the programs' graph; without `share`, one that keeps every tree apart."""
    genes = int(population.starts[-1] - population.starts[0])
    graph = Graph(
        np.empty((genes + 1, 3), dtype=np.int64), np.empty(len(population.starts) - 1, dtype=np.int64)
    )
    table = np.zeros(2 ** (genes + genes // 4).bit_length(), dtype=np.int32)
    stack = np.zeros(np.diff(population.starts).max() + 2, dtype=np.int64)
    return Graph(graph.nodes[: _merge(population, share, table, stack, graph)], graph.roots)


@compiled(_nrt=False)
def _merge(population: PackedPopulation, share: bool, table: Ints, stack: Ints, graph: Graph) -> int:
    nodes, count = graph.nodes, 1
    nodes[0, GENE] = nodes[0, LEFT] = nodes[0, RIGHT] = 0
    for program in range(len(graph.roots)):
        height = 0
        for gene in population.genes[population.starts[program] : population.starts[program + 1]]:
            arguments = arity(gene)
            height -= arguments
            left = stack[height] * (arguments > 0)
            right = stack[height + 1] * (arguments > 1)
            place = _find(table, nodes, gene, left, right)
            if table[place] == 0 or not share:
                nodes[count, GENE], nodes[count, LEFT], nodes[count, RIGHT] = gene, left, right
                table[place] = count
                count += 1
            stack[height] = table[place]
            height += 1
        graph.roots[program] = stack[0]
    return count


@helper(_nrt=False, forceinline=True)
def _find(table: Ints, nodes: Ints, gene: int, left: int, right: int) -> int:
    """Return this node's place in the hash table, or else the free place where it belongs."""
    mixed = gene * 0x2545F4914F6CDD1D + left * 0x61C8864680B583EB + right * 0x369DEA0F31A53F85
    place = (mixed >> 36) & (len(table) - 1)
    while table[place]:
        node = table[place]
        if (nodes[node, GENE] == gene) & (nodes[node, LEFT] == left) & (nodes[node, RIGHT] == right):
            break
        place = (place + 1) & (len(table) - 1)
    return place
