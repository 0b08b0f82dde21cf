"""One equation from the skeletons: `refined`, with a proposer that builds forms from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.settings import REFINED
from symlab.expression.conversion import to_program
from symlab.expression.operators import OPERATORS
from symlab.model import Equation
from symlab.skeletons.explanation import Explanation, explain_measured
from symlab.skeletons.measured import measured_sets
from symlab.skeletons.merge.proposers import SkeletonMerge, Substitutions
from symlab.skeletons.surrogate.surface import ResponseSurface

GENERATIONS = 12


def draft(
    surface: ResponseSurface,
    explanations: Sequence[Explanation],
    rows: Problem,
    seed: int,
    stop: Callable[[], bool],
) -> Equation:
    """Return what a default search finds with the skeletons among its proposers."""
    proposers = partial(SkeletonMerge, surface, explanations), Substitutions
    return fit(rows, replace(REFINED.recipe(), proposers=proposers), seed, stop=stop).equation


def refine(
    rows: Problem, starts: Sequence[Equation], seed: int, generations: int, stop: Callable[[], bool]
) -> Equation:
    return fit(rows, REFINED.recipe({"generations": generations}, starts=starts), seed, stop=stop).equation


def group_starts(rows: Problem, seed: int = 0) -> list[Equation]:
    """Return equations for a search with constants for each group, or none if the groups are not sweeps.

    They are the best skeletons of the swept variable, each with the constants of a typical group.
    """
    for variable in range(len(rows.columns)):
        if sets := measured_sets(rows, variable):
            forms = explain_measured(sets, variable, seed).typical_forms(variable)
            programs = (to_program(form, frozenset(OPERATORS)) for form in forms)
            return [Equation(program, rows.columns) for program in programs if program]
    return []
