"""Adding up programs' errors, one tile of rows at a time, and dropping the programs that fall behind.

Within a tile every node of the graph is computed once, and its values are kept only until its last use.
So the memory does not grow with the rows, and what a child shares with its parent costs it nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from symlab.arrays import Floats, Ints
from symlab.engine.classic.chance import below
from symlab.engine.classic.genes import FIRST_VARIABLE, is_operator, is_variable
from symlab.engine.classic.graph import GENE, LEFT, RIGHT, Graph
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.kernels import apply

TILE = 512
# One byte of a mask serves the same row of this many tiles, which lets the sum run on several rows at once.
TILES_A_BYTE = 8

Bytes = NDArray[np.uint8]


class RaceRows(NamedTuple):
    """The training rows, with one row of `columns` for each input. Misses are squared, or taken absolute."""

    columns: Floats
    y: Floats
    weights: Floats
    squared: bool


class Tally(NamedTuple):
    """Each program's weighted misses so far: on its own sample of rows, and on all of them."""

    in_bag: Floats
    total: Floats


class Scratch(NamedTuple):
    """Working space: tiles of values, a stack of the unused ones, and four numbers for each node."""

    values: Floats
    free: Ints
    order: Ints
    uses: Ints
    uses_left: Ints
    slots: Ints


@compiled(_nrt=False)
def leave_out(seeds: Ints, count: int, weights: Floats, masks: Bytes, left_out_weights: Floats) -> None:
    """Mark `count` distinct rows in each program's mask (Floyd's algorithm), and add up their weights."""
    for program in range(len(seeds)):
        state, mask = seeds[program : program + 1], masks[program]
        for last in range(len(weights) - count, len(weights)):
            row = below(state, last + 1)
            byte, bit = _mask_place(row)
            if mask[byte] & bit:
                row = last
                byte, bit = _mask_place(row)
            mask[byte] |= bit
            left_out_weights[program] += weights[row]


@helper(_nrt=False)
def _mask_place(row: int) -> tuple[int, int]:
    tile = row // TILE
    return tile // TILES_A_BYTE * TILE + row % TILE, 1 << tile % TILES_A_BYTE


@compiled(_nrt=False)
def race(
    graph: Graph,
    runners: Ints,
    rows: RaceRows,
    start: int,
    stop: int,
    masks: Bytes,
    limits: Tally,
    tally: Tally,
    scratch: Scratch,
) -> None:
    """Add rows `start:stop` to the tallies of `runners`, which are programs in the order of their roots.

    A program's total becomes infinite once it passes both of its limits, or a row cannot be computed.
    `runners` is used up.
    """
    active = scratch.order[_count_uses(graph, runners, scratch) :]
    for first in range(start, stop, TILE):
        running = 0
        for program in runners:
            behind = (
                tally.in_bag[program] > limits.in_bag[program]
                and tally.total[program] > limits.total[program]
            )
            if behind or not tally.total[program] < np.inf:
                tally.total[program] = np.inf
                scratch.uses[graph.roots[program]] -= 1
            else:
                runners[running] = program
                running += 1
        runners = runners[:running]
        active = active[_prune(graph.nodes, active, scratch) :]
        _run_tile(graph, runners, active, rows, first, min(first + TILE, stop), masks, tally, scratch)


@helper(_nrt=False)
def _count_uses(graph: Graph, runners: Ints, scratch: Scratch) -> int:
    """Count each node's uses, list the used nodes at the end of `order`, and return where they start."""
    uses, first = scratch.uses, len(graph.nodes)
    for node in range(len(graph.nodes)):
        uses[node] = 0
    for program in runners:
        uses[graph.roots[program]] += 1
    for node in range(len(graph.nodes) - 1, 0, -1):
        if uses[node]:
            uses[graph.nodes[node, LEFT]] += 1
            uses[graph.nodes[node, RIGHT]] += 1
            first -= 1
            scratch.order[first] = node
    return first


@helper(_nrt=False)
def _prune(nodes: Ints, active: Ints, scratch: Scratch) -> int:
    """Move the nodes that still have a use to the end of `active`, and return where they start."""
    uses, first = scratch.uses, len(active)
    for place in range(len(active) - 1, -1, -1):
        node = active[place]
        if uses[node]:
            first -= 1
            active[first] = node
        else:
            uses[nodes[node, LEFT]] -= 1
            uses[nodes[node, RIGHT]] -= 1
    return first


@helper(_nrt=False)
def _run_tile(
    graph: Graph,
    runners: Ints,
    active: Ints,
    rows: RaceRows,
    first: int,
    last: int,
    masks: Bytes,
    tally: Tally,
    scratch: Scratch,
) -> None:
    # Every slot is given back by the end of a tile, so `free` always starts full.
    free, done = len(scratch.free), 0
    byte, bit = _mask_place(first)
    y, weights = rows.y[first:last], rows.weights[first:last]
    for node in active:
        free -= 1
        scratch.slots[node], scratch.uses_left[node] = scratch.free[free], scratch.uses[node]
        out = scratch.values[scratch.free[free]][: last - first]
        gene, left, right = graph.nodes[node, GENE], graph.nodes[node, LEFT], graph.nodes[node, RIGHT]
        if is_operator(gene):
            apply(-1 - gene, scratch.values[scratch.slots[left]], scratch.values[scratch.slots[right]], out)
            free = _release(right, free, scratch) if right else free
            free = _release(left, free, scratch)
        else:
            _load(gene, rows.columns, first, out)
        while done < len(runners) and graph.roots[runners[done]] == node:
            program = runners[done]
            in_bag, total = _misses(out, y, weights, rows.squared, masks[program][byte:], bit)
            tally.in_bag[program] += in_bag
            tally.total[program] += total
            free = _release(node, free, scratch)
            done += 1


@helper(_nrt=False, forceinline=True)
def _release(node: int, free: int, scratch: Scratch) -> int:
    """Count one use of a node, give its slot back if that was the last, and return the free slots."""
    scratch.uses_left[node] -= 1
    scratch.free[free] = scratch.slots[node]
    return free + (scratch.uses_left[node] == 0)


@helper(_nrt=False)
def _load(gene: int, columns: Floats, first: int, out: Floats) -> None:
    if is_variable(gene):
        column = columns[FIRST_VARIABLE - gene][first:]
        for row in range(len(out)):
            out[row] = column[row]
    else:
        constant = np.int64(gene).view(np.float64)
        for row in range(len(out)):
            out[row] = constant


@helper(_nrt=False, fastmath={"reassoc"})
def _misses(
    values: Floats, y: Floats, weights: Floats, squared: bool, mask: Bytes, bit: int
) -> tuple[float, float]:
    in_bag = total = 0.0
    for row in range(len(values)):
        miss = abs(values[row] - y[row])
        miss *= weights[row] * miss if squared else weights[row]
        in_bag += 0.0 if mask[row] & bit else miss
        total += miss
    return in_bag, total
