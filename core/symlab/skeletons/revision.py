"""What an equation in all the variables says about each variable.

Forms that the surrogate's curves cannot tell apart are often told apart by all the rows together. So where
the equation is the better witness, its own skeleton goes first.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symlab.expression.program import Program
from symlab.skeletons import editing
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.fitting import Curves, descend
from symlab.skeletons.growth import is_exact
from symlab.skeletons.ranking import describe
from symlab.skeletons.slicing import along
from symlab.skeletons.sums import Sum, evaluate
from symlab.skeletons.surrogate.surface import ResponseSurface

# An equation that is not exact may owe a long skeleton to terms that only patch it.
_LONGEST = 10
# How much worse than the surrogate on the validation rows, and than the best skeleton on the curves, is chance.
_ERROR_BY_CHANCE, _MISFIT_BY_CHANCE = 1.03, 0.3


@np.errstate(all="ignore")
def revise(
    explanations: Sequence[Explanation], program: Program, surface: ResponseSurface
) -> list[Explanation]:
    """Return the explanations, each led by the equation's skeleton where that is news and credible."""
    error = surface.error_of(program.evaluate(surface.validation.X))
    if error > _ERROR_BY_CHANCE * surface.error:
        return list(explanations)
    return [_revised(each, program, error, surface) for each in explanations]


def _revised(
    explanation: Explanation, program: Program, error: float, surface: ResponseSurface
) -> Explanation:
    if not ((sets := explanation.sets) and explanation.candidates):
        return explanation
    if (variable := surface.rows.columns.index(explanation.column)) not in program.variables:
        return explanation
    tree = along(program, variable, sets.anchors)
    if tree is None:
        return explanation
    curves, best = sets.curves(), explanation.candidates[0]
    if _says_the_same(best.tree, tree, curves):
        return explanation
    # The leader keeps the equation's inner constants, which all the rows have decided.
    leader, refitted = (describe(descend(tree, curves, steps).tree, sets) for steps in (0, 10))
    is_credible = editing.size(tree) <= _LONGEST and refitted.misfit < best.misfit + _MISFIT_BY_CHANCE
    if not (np.isfinite(leader.score) and (is_credible or is_exact(tree, error, surface.spread))):
        return explanation
    others = [each for each in explanation.candidates if each.skeleton != leader.skeleton]
    return replace(explanation, verdict="revised", candidates=(leader, *others))


def _says_the_same(old: Sum, new: Sum, curves: Curves) -> bool:
    """Return whether the old skeleton is no longer than the new one, and can follow its curves exactly."""
    if editing.outline(old) == editing.outline(new):
        return True
    own = curves._replace(y=np.where(curves.weights > 0, evaluate(new, curves.X), 0.0))
    # Weights are in units of the surrogate's error.
    follows = np.median(descend(old, own, 30).costs) < 1e-10 * len(curves.X)
    return bool(follows) and editing.size(old) <= editing.size(new) + 0.01
