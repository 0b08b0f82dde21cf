"""The `classic` method: gplearn's algorithm on flat arrays."""

import numpy as np

from symlab.engine.classic.base import MOVES, PaperEvolution
from symlab.engine.classic.breeding import RANDOM, Plan, Rules, breed
from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.scoring import Scorer, Stakes
from symlab.engine.classic.selection import Tournaments
from symlab.engine.method import Generation, Problem, Recipe
from symlab.expression.program import Program

# Ordering the rows costs about a tenth of a generation, and an order stays good for several.
_GENERATIONS_AN_ORDER = 8


class ClassicEvolution(PaperEvolution):
    """`shortcuts` shares subtrees and gives up on hopeless programs, which changes only the time taken."""

    def __init__(self, problem: Problem, recipe: Recipe, seed: int, shortcuts: bool = True) -> None:
        super().__init__(problem, recipe)
        self._random = np.random.default_rng(seed)
        self._rules = Rules.of(recipe, problem.X.shape[1])
        # Shuffled, so that the first rows already tell good programs from bad ones.
        order = self._random.permutation(len(problem.y))
        columns = np.ascontiguousarray(self.scaling.apply(problem.X[order]).T, dtype=np.float64)
        weights = (
            np.ones(len(order)) if problem.weights is None else problem.weights[order].astype(np.float64)
        )
        self._scorer = Scorer(columns, problem.y[order].astype(np.float64), weights, recipe, shortcuts)
        self._shortcuts = shortcuts
        size = self.values["population_size"]
        self.population, self._spare = (
            PackedPopulation(
                np.empty(size * self._rules.max_nodes, dtype=np.int64), np.zeros(size + 1, dtype=np.int64)
            )
            for _ in range(2)
        )
        self._plan = Plan(np.full(size, RANDOM, dtype=np.int64), *np.zeros((2, size), dtype=np.int64))
        self._best: int | None = None
        self._generations = 0

    def step(self) -> Generation:
        if self._generations % _GENERATIONS_AN_ORDER == 0:
            # Most random programs give values near zero.
            self._scorer.put_hard_rows_first(self.best() or Program.constant(0))
        self._generations += 1
        seeds = self._random.integers(2**63, size=self.values["population_size"] + 1)
        breed(self.population, self._plan, self._rules, seeds[-1], self._spare)
        self.population, self._spare = self._spare, self.population
        tournaments = Tournaments(self.values, self._random)
        stakes = Stakes(tournaments.contenders, self.keeper.threshold) if self._shortcuts else None
        scores = self._scorer.score(self.population, seeds[:-1], stakes)
        ways, self._plan = self._plan.ways, tournaments.plan(self._scorer.fitness(scores))
        self.keeper.offer(scores.nodes, scores.overall, lambda i: self.equation(self.population.program(i)))
        best = int(np.argmin(scores.in_bag))
        self._best = best if scores.in_bag[best] < np.inf else None
        out_of_bag = scores.out_of_bag[best] if self._scorer.left_out else None
        return self.record(
            scores.in_bag[best], scores.nodes[best], float(scores.nodes.mean()), out_of_bag, MOVES[ways[best]]
        )

    def best(self) -> Program | None:
        return None if self._best is None else self.population.program(self._best)
