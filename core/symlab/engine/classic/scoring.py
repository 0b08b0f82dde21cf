"""A generation's errors: exact for every program that can matter, and infinite for the rest."""

from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.classic.batch import Batch, Lanes, batches
from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.race import TILE, RaceRows, Tally
from symlab.engine.method import Recipe
from symlab.expression.program import Program

# A limit is this much too generous, so that rounding never drops a program that ties with it.
_SLACK = 1 + 1e-9
_FAVOURITES_A_CONTENDER = 2


@dataclass(frozen=True)
class Scores:
    """Each program's nodes, and its error on its sample, on the rows outside it, and on all rows."""

    nodes: Ints
    in_bag: Floats
    out_of_bag: Floats
    overall: Floats


@dataclass(frozen=True)
class Stakes:
    """A program matters if it is among the `contenders` fittest, has the lowest error on its sample, or has an
    overall error below `threshold[nodes]`, which puts it on the front."""

    contenders: int
    threshold: Floats


class Scorer:
    """Scores generations on one table, whose rows it reorders in place. `columns` has a row for each input."""

    def __init__(
        self, columns: Floats, y: Floats, weights: Floats, recipe: Recipe, share: bool = True
    ) -> None:
        values = recipe.values
        self.left_out = len(y) - max(1, int(values["max_samples"] * len(y)))
        self._rows = RaceRows(columns, y, weights, values["metric"] != "mean absolute error")
        self._weight = float(weights.sum())
        self._power = 2 if values["metric"] == "rmse" else 1
        self._parsimony = values["parsimony_coefficient"]
        self._lanes = Lanes(recipe.threads)
        self._share = share

    def fitness(self, scores: Scores) -> Floats:
        """Return what tournaments compare."""
        return scores.in_bag + self._parsimony * scores.nodes

    def put_hard_rows_first(self, program: Program) -> None:
        """Order the rows after the first tile by a program's misses, so that its heirs pass their limits early."""
        columns, y, weights, _ = self._rows
        with np.errstate(all="ignore"):
            misses = np.abs(program.evaluate(columns.T) - y) * weights
        order = TILE + np.argsort(-misses[TILE:], kind="stable")
        for values in (*columns, y, weights):
            values[TILE:] = values[order]

    def score(self, population: PackedPopulation, seeds: Ints, stakes: Stakes | None = None) -> Scores:
        """Score each program on the sample that its seed draws. With `stakes`, give up on what cannot matter."""
        nodes = np.diff(population.starts)
        scores = Scores(nodes, *np.full((3, len(nodes)), np.inf))
        for part in batches(population.starts, len(self._rows.y)):
            programs = PackedPopulation(population.genes, population.starts[part.start : part.stop + 1])
            batch = Batch(programs, seeds[part], self._rows, self.left_out, self._lanes, self._share)
            with np.errstate(all="ignore"):
                self._race(batch, part, scores, stakes)
        return scores

    def _race(self, batch: Batch, part: slice, scores: Scores, stakes: Stakes | None) -> None:
        """Let the first tile name the favourites. They finish first, and so set tight limits for the others."""
        rows, tally, everyone = len(self._rows.y), batch.tally, np.arange(len(batch.sampled))
        batch.run(everyone, 0, min(TILE, rows), self._limits(batch, part, scores, None))
        promise = (
            self._error(tally.total, self._rows.weights[:TILE].sum()) + self._parsimony * scores.nodes[part]
        )
        favourites = _FAVOURITES_A_CONTENDER * stakes.contenders if stakes else len(everyone)
        for runners in np.split(np.argsort(promise), [favourites]):
            batch.run(runners, TILE, rows, self._limits(batch, part, scores, stakes))
            done = runners[tally.total[runners] < np.inf]
            in_bag, total = tally.in_bag[done], tally.total[done]
            scores.in_bag[part][done] = self._error(in_bag, batch.sampled[done])
            scores.out_of_bag[part][done] = self._error(total - in_bag, batch.unsampled[done])
            scores.overall[part][done] = self._error(total, self._weight)

    def _error(self, misses: Floats, weight: Floats | float) -> Floats:
        return np.where(weight > 0, misses / weight, np.inf) ** (1 / self._power)

    def _limits(self, batch: Batch, part: slice, scores: Scores, stakes: Stakes | None) -> Tally:
        """Return the tallies beyond which the batch's programs cannot matter, given the scores so far."""
        nodes = scores.nodes[part]
        if stakes is None:
            return Tally(*np.full((2, len(nodes)), np.inf))
        last_contender = np.partition(self.fitness(scores), stakes.contenders - 1)[stakes.contenders - 1]
        in_bag = np.maximum(last_contender * _SLACK - self._parsimony * nodes, scores.in_bag.min())
        threshold = stakes.threshold[: scores.nodes.max() + 1].copy()
        np.minimum.at(threshold, scores.nodes, scores.overall)
        overall = np.minimum.accumulate(threshold)[nodes]
        return Tally(
            in_bag**self._power * _SLACK * batch.sampled, overall**self._power * _SLACK * self._weight
        )
