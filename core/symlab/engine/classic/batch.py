"""Some programs on their way through the rows: their graph, their samples and their tallies."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.graph import LEFT, Graph, merge
from symlab.engine.classic.race import TILE, TILES_A_BYTE, RaceRows, Scratch, Tally, leave_out, race

# Batches of about this many genes, and bytes of masks, bound the memory whatever the population and rows.
_BATCH_GENES = 2**19
_BATCH_MASK_BYTES = 2**27


def batches(starts: Ints, rows: int) -> Iterator[slice]:
    """Cut a population into runs of programs that can be raced together."""
    first = 0
    while first < len(starts) - 1:
        last = int(np.searchsorted(starts[:-1], starts[first] + _BATCH_GENES))
        last = min(last, first + 1 + _BATCH_MASK_BYTES // _mask_bytes(rows))
        yield slice(first, last)
        first = last


class Lanes:
    """The threads that races run on, each with memory for values that lasts from one race to the next."""

    def __init__(self, threads: int) -> None:
        self.map = ThreadPoolExecutor(threads).map if threads > 1 else map
        self._values = [np.empty((0, 0))] * threads

    def scratches(self, graph: Graph, longest: int) -> list[Scratch]:
        """Return, for each thread, room for all shared nodes' values and for the longest program's stack."""
        uses = np.bincount(np.concatenate([graph.nodes[:, LEFT:].ravel(), graph.roots]))
        slots = int(np.count_nonzero(uses > 1)) + longest + 1
        if len(self._values[0]) < slots:
            self._values = [_aligned_tiles(slots + slots // 2) for _ in self._values]
        return [
            Scratch(values, np.arange(slots - 1, -1, -1), *np.zeros((4, len(graph.nodes)), dtype=np.int64))
            for values in self._values
        ]


class Batch:
    """Each program leaves out the `left_out` rows that its seed draws, and `sampled` is the weight of the rest."""

    def __init__(
        self,
        programs: PackedPopulation,
        seeds: Ints,
        rows: RaceRows,
        left_out: int,
        lanes: Lanes,
        share: bool,
    ) -> None:
        self._rows, self._lanes = rows, lanes
        self._graph = merge(programs, share)
        self._scratches = lanes.scratches(self._graph, int(np.diff(programs.starts).max()))
        self._masks = np.zeros((len(seeds), _mask_bytes(len(rows.y))), dtype=np.uint8)
        self.unsampled = np.zeros(len(seeds))
        leave_out(seeds.copy(), left_out, rows.weights, self._masks, self.unsampled)
        self.sampled = rows.weights.sum() - self.unsampled
        self.tally = Tally(*np.zeros((2, len(seeds))))

    def run(self, runners: Ints, start: int, stop: int, limits: Tally) -> None:
        """Add these rows to these programs' tallies, or make infinite the total of one that passes its limits."""

        def run_share(share: Ints, scratch: Scratch) -> None:
            race(self._graph, share, self._rows, start, stop, self._masks, limits, self.tally, scratch)

        by_root = runners[np.argsort(self._graph.roots[runners])]
        list(self._lanes.map(run_share, np.array_split(by_root, len(self._scratches)), self._scratches))


def _mask_bytes(rows: int) -> int:
    return -(-rows // (TILE * TILES_A_BYTE)) * TILE


def _aligned_tiles(count: int) -> Floats:
    """Return tiles that start on cache lines, spaced so that they do not compete for the same ones."""
    width = TILE + 8
    memory = np.empty(count * width + 8)
    first = -memory.ctypes.data % 64 // 8
    return memory[first : first + count * width].reshape(count, width)
