"""One equation from the skeletons: `refined`, from starts that are built from them."""

from collections.abc import Callable, Sequence

from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.settings import REFINED
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import Sum
from symlab.expression.operators import OPERATORS
from symlab.model import Equation
from symlab.skeletons.explanation import Explanation, explain_measured
from symlab.skeletons.measured import measured_sets
from symlab.skeletons.merge.continuation import build_starts
from symlab.skeletons.merge.local_search import search_around
from symlab.skeletons.sets import EXACT, LONGEST_LAW
from symlab.skeletons.skeleton import outline, size, tidy
from symlab.skeletons.surrogate.surface import ResponseSurface

GENERATIONS = 12

_STARTS = 5
_GENERATIONS_TO_CHOOSE = 2


def draft(
    surface: ResponseSurface,
    explanations: Sequence[Explanation],
    rows: Problem,
    seed: int,
    stop: Callable[[], bool],
) -> Equation:
    """Return what `refined` makes of the skeletons and, unless that is exact, of the forms around its answer."""
    starts = build_starts(surface, explanations, seed, stop)[:_STARTS]
    first = refine(rows, _equations(starts, rows), seed, GENERATIONS, stop)
    form, error = (
        tidy(from_program(first.raw_program())),
        surface.error_of(first.predict(surface.validation.X)),
    )
    if stop() or (error < EXACT * surface.spread and size(outline(form)) <= LONGEST_LAW):
        return first
    starts = search_around([form, *starts], surface, seed, stop)[:_STARTS]
    return refine(rows, [*_equations(starts, rows), first], seed, _GENERATIONS_TO_CHOOSE, stop)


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
            return _equations(explain_measured(sets, variable, seed).typical_forms(variable), rows)
    return []


def _equations(forms: Sequence[Sum], rows: Problem) -> list[Equation]:
    return [
        Equation(program, rows.columns)
        for form in forms
        if (program := to_program(form, frozenset(OPERATORS)))
    ]
