"""The `gplearn` method: the library itself, stepped one generation at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gplearn.fitness import make_fitness
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor

from symlab.arrays import Floats
from symlab.engine.classic.base import PaperEvolution
from symlab.engine.classic.hyperparameters import PROBABILITIES
from symlab.engine.method import Generation, Problem, Recipe
from symlab.expression.operators import OPERATORS, PROTECTED_FORM
from symlab.expression.program import Program

_BUILT_IN = {"add", "sub", "mul", "div", "sqrt", "log", "abs", "neg", "min", "max", "sin", "cos", "tan"}
_SAME_NAME = (
    *("population_size", "generations", "tournament_size", "stopping_criteria", "max_samples"),
    *("parsimony_coefficient", "init_method", "p_point_replace"),
)


def make_regressor(recipe: Recipe, seed: int, rows: int) -> SymbolicRegressor:
    """Return gplearn's estimator, set up as the recipe says, for a table of this many rows."""
    values = recipe.values
    # gplearn refuses probabilities that exceed 1 by rounding alone.
    shrink = 1 - 1e-9 if np.cumsum([values[name] for name in PROBABILITIES])[-1] > 1 else 1
    const_range = (values["const_min"], values["const_max"])
    regressor = SymbolicRegressor(
        **{name: values[name] for name in _SAME_NAME},
        **{name: values[name] * shrink for name in PROBABILITIES},
        init_depth=(values["init_depth_min"], values["init_depth_max"]),
        const_range=const_range if any(const_range) else None,
        function_set=[_function(name) for name in recipe.functions],
        metric=make_fitness(function=_metric(values["metric"]), greater_is_better=False, wrap=False),
        low_memory=True,
        n_jobs=recipe.threads,
        random_state=seed % 2**32,
    )
    # gplearn rounds the sample down, and cannot score an empty one.
    return regressor.set_params(max_samples=min(1.0, max(values["max_samples"], 1.5 / rows)))


def to_program(prefix: list[Any]) -> Program:
    """Return one of gplearn's programs, a prefix list, as a program of ours with the same values."""
    stack: list[Program] = []
    for node in reversed(prefix):
        if isinstance(node, int):
            stack.append(Program.variable(node))
        elif isinstance(node, float):
            stack.append(Program.constant(node))
        else:
            stack.append(Program.apply(node.name, *(stack.pop() for _ in range(node.arity))))
    return stack[0].protected()


def _function(name: str) -> Any:
    if name in _BUILT_IN:
        return name
    operator = OPERATORS[PROTECTED_FORM.get(name, name)]
    with np.errstate(all="ignore"):
        return make_function(function=operator.numpy, name=name, arity=operator.arity, wrap=False)


def _metric(name: str) -> Callable[[Floats, Floats, Floats], float]:
    """Return gplearn's metric of this name, except that NaN, which would win, becomes infinity."""

    def metric(y: Floats, predicted: Floats, weights: Floats) -> float:
        misses = np.abs(predicted - y) if name == "mean absolute error" else (predicted - y) ** 2
        error = float((misses * weights).sum() / weights.sum())
        return math.inf if math.isnan(error) else math.sqrt(error) if name == "rmse" else error

    return metric


class GplearnEvolution(PaperEvolution):
    """gplearn cannot limit what it breeds, so `max_nodes` limits only what is returned."""

    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        super().__init__(problem, recipe)
        self._X, self._y = self.scaling.apply(problem.X), problem.y
        self._weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
        self._regressor = make_regressor(recipe, seed, len(problem.y))
        self._regressor.set_params(generations=0, warm_start=True)
        self._usable: list[Any] = []

    def step(self) -> Generation:
        regressor = self._regressor
        regressor.generations += 1
        with np.errstate(all="ignore"):
            regressor.fit(self._X, self._y, self._weights)
            self._usable = [
                program
                for program in regressor._programs[-1]
                if program.length_ <= self.values["max_nodes"] and math.isfinite(program.raw_fitness_)
            ]
            self._usable.sort(key=lambda program: program.raw_fitness_)
            self._extend_front()
        mean_nodes = regressor.run_details_["average_length"][-1]
        if not self._usable:
            return self.record(math.inf, 1, mean_nodes, None)
        best = self._usable[0]
        out_of_bag = best.oob_fitness_ if regressor.max_samples < 1 else None
        return self.record(
            best.raw_fitness_,
            best.length_,
            mean_nodes,
            out_of_bag,
            (best.parents or {"method": "random"})["method"].lower(),
        )

    def best(self) -> Program | None:
        return to_program(self._usable[0].program) if self._usable else None

    def _extend_front(self) -> None:
        """Score on all rows, and offer, the programs that beat every shorter one of their generation."""
        nodes = np.array([program.length_ for program in self._usable], dtype=np.int64)
        leading = np.flatnonzero(nodes == np.minimum.accumulate(nodes))
        programs = [self._usable[index] for index in leading]
        errors = np.array([program.raw_fitness(self._X, self._y, self._weights) for program in programs])
        self.keeper.offer(nodes[leading], errors, lambda i: self.equation(to_program(programs[i].program)))
