"""Putting together the search that suits what the user knows."""

import numpy as np

from symlab.engine.knowledge.evolution import InformedEvolution
from symlab.engine.knowledge.rules.evolution import RuledEvolution
from symlab.engine.method import Evolution, Problem, Recipe
from symlab.engine.refined.evolution import RefinedEvolution
from symlab.engine.refined.knowledge import read_knowledge
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods import Measurements
from symlab.likelihoods.kinds import kinds_for


def start_informed(problem: Problem, recipe: Recipe, seed: int) -> Evolution:
    known, observed = read_knowledge(problem, recipe.knowledge), _observations(problem)
    kinds_for(recipe.knowledge.noise, observed.measurements)
    is_free = not (recipe.knowledge.template or recipe.knowledge.per_group) and known.dimensions is None

    def start(recipe: Recipe) -> Evolution:
        if is_free and np.ptp(problem.y):
            return RefinedEvolution(problem, recipe, seed)
        return InformedEvolution(observed, known, recipe, seed)

    return start(recipe) if known.rules is None else RuledEvolution(start, recipe, known, observed)


def _observations(problem: Problem) -> Observations:
    weights = problem.weights if problem.errors is None else None
    rows = np.arange(len(problem.y)) if weights is None else np.flatnonzero(weights > 0)
    measured = Measurements(
        problem.y, problem.errors, None if weights is None else weights / weights[rows].mean()
    )
    labels = {problem.columns.index(name): texts for name, texts in problem.labels.items()}
    return Observations(problem.X, measured, problem.groups, labels)[rows]
