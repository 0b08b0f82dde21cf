"""A generation's errors: exact for every program that can matter, and infinite for the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.classic.genes import Population
from symlab.engine.classic.graph import LEFT, Graph, merge
from symlab.engine.classic.race import TILE, TILES_A_BYTE, Rows, Scratch, Tally, leave_out, race

# A generation is scored in batches of about this many genes and bytes of masks, which bounds the memory.
_BATCH_GENES = 2**19
_BATCH_MASK_BYTES = 2**27
# A limit is this much too generous, so that rounding never drops a program that ties with it.
_SLACK = 1 + 1e-9


@dataclass(frozen=True)
class Scores:
    """Each program's nodes, and its error on its sample, on the rows outside it, and on all rows."""

    nodes: Ints
    in_bag: Floats
    out_of_bag: Floats
    overall: Floats


class Scorer:
    """Scores generations on one table. Without `shortcuts`, it computes every node on every row."""

    def __init__(
        self, columns: Floats, y: Floats, weights: Floats, values: Mapping[str, Any], shortcuts: bool = True
    ) -> None:
        self.left_out = len(y) - max(1, int(values["max_samples"] * len(y)))
        self._rows = Rows(columns, y, weights, values["metric"] != "mean absolute error")
        self._weight = float(weights.sum())
        self._power = 2 if values["metric"] == "rmse" else 1
        self._parsimony = values["parsimony_coefficient"]
        self._shortcuts = shortcuts
        self._mask_bytes = -(-len(y) // (TILE * TILES_A_BYTE)) * TILE
        self._values = np.empty((0, 0))

    def fitness(self, scores: Scores) -> Floats:
        """Return what tournaments compare."""
        return scores.in_bag + self._parsimony * scores.nodes

    def score(self, population: Population, seeds: Ints, contenders: int, bar: Floats) -> Scores:
        """Score each program on the sample of rows that its seed draws.

        A program is given up once it cannot be among the `contenders` fittest, cannot have the lowest error,
        and cannot enter a front that asks an overall error below `bar[nodes]`.
        """
        nodes = np.diff(population.starts)
        scores = Scores(nodes, *np.full((3, len(nodes)), np.inf))
        with np.errstate(all="ignore"):
            for batch in self._batches(population.starts):
                programs = Population(population.genes, population.starts[batch.start : batch.stop + 1])
                self._score_batch(programs, seeds[batch].copy(), batch, scores, contenders, bar)
        return scores

    def _batches(self, starts: Ints) -> Iterator[slice]:
        first = 0
        while first < len(starts) - 1:
            last = int(np.searchsorted(starts[:-1], starts[first] + _BATCH_GENES))
            last = min(last, first + 1 + _BATCH_MASK_BYTES // self._mask_bytes)
            yield slice(first, last)
            first = last

    def _score_batch(
        self, programs: Population, seeds: Ints, batch: slice, scores: Scores, contenders: int, bar: Floats
    ) -> None:
        graph = merge(programs, self._shortcuts)
        scratch = self._scratch(graph, int(scores.nodes[batch].max()))
        masks, left_out = np.zeros((len(seeds), self._mask_bytes), dtype=np.uint8), np.zeros(len(seeds))
        leave_out(seeds, self.left_out, self._rows.weights, masks, left_out)
        tally, sampled = Tally(*np.zeros((2, len(seeds)))), self._weight - left_out

        def run(runners: Ints, start: int, stop: int) -> None:
            in_bag, overall = self._limits(scores, contenders, bar)
            limits = Tally(in_bag[batch] * sampled, overall[batch] * self._weight)
            by_root = runners[np.argsort(graph.roots[runners])]
            race(graph, by_root, self._rows, start, stop, masks, limits, tally, scratch)

        # The first tile names the favourites. They finish first, and so set tight limits for the others.
        rows = len(self._rows.y)
        run(np.arange(len(seeds)), 0, min(TILE, rows))
        promise = (
            self._error(tally.total, self._rows.weights[:TILE].sum()) + self._parsimony * scores.nodes[batch]
        )
        for runners in np.split(np.argsort(promise), [2 * contenders]):
            run(runners, TILE, rows)
            done = runners[tally.total[runners] < np.inf]
            scores.in_bag[batch][done] = self._error(tally.in_bag[done], sampled[done])
            scores.out_of_bag[batch][done] = self._error(
                tally.total[done] - tally.in_bag[done], left_out[done]
            )
            scores.overall[batch][done] = self._error(tally.total[done], self._weight)

    def _error(self, misses: Floats, weight: Floats | float) -> Floats:
        return np.where(weight > 0, misses / weight, np.inf) ** (1 / self._power)

    def _limits(self, scores: Scores, contenders: int, bar: Floats) -> tuple[Floats, Floats]:
        """Return the mean misses, in its sample and overall, beyond which each program no longer matters."""
        if not self._shortcuts:
            return np.full(len(scores.nodes), np.inf), np.full(len(scores.nodes), np.inf)
        last_contender = np.partition(self.fitness(scores), contenders - 1)[contenders - 1]
        in_bag = np.maximum(last_contender * _SLACK - self._parsimony * scores.nodes, scores.in_bag.min())
        bar = bar[: scores.nodes.max() + 1].copy()
        np.minimum.at(bar, scores.nodes, scores.overall)
        overall = np.minimum.accumulate(bar)[scores.nodes]
        return in_bag**self._power * _SLACK, overall**self._power * _SLACK

    def _scratch(self, graph: Graph, longest: int) -> Scratch:
        """Return room for every shared node's values at once, and for the longest program's stack."""
        uses = np.bincount(np.concatenate([graph.nodes[:, LEFT:].ravel(), graph.roots]))
        slots = np.count_nonzero(uses > 1) + longest + 1
        if len(self._values) < slots:
            self._values = _aligned_tiles(slots + slots // 2)
        per_node = np.zeros((4, len(graph.nodes)), dtype=np.int64)
        return Scratch(self._values, np.arange(slots)[::-1].copy(), *per_node)


def _aligned_tiles(count: int) -> Floats:
    """Return tiles that start on cache lines, spaced so that they do not compete for the same ones."""
    width = TILE + 8
    memory = np.empty(count * width + 8)
    first = -memory.ctypes.data % 64 // 8
    return memory[first : first + count * width].reshape(count, width)
