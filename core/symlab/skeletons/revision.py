"""What an equation in all the variables says about each variable.

Forms that the surrogate's curves cannot tell apart are often told apart by all the rows together. So where
the equation is the better witness, its own skeleton goes first.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symlab.expression.program import Program
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.fitting import ROUNDS, descend
from symlab.skeletons.ranking import describe, misfit
from symlab.skeletons.sets import EXACT, LONGEST_LAW, Sets
from symlab.skeletons.skeleton import Skeleton
from symlab.skeletons.surrogate.surface import ResponseSurface

# An equation that is not exact may owe a long skeleton to terms that only patch it.
_LONGEST = 10
# How much worse than the surrogate on the validation rows, and than the best skeleton on the curves, is chance.
_ERROR_BY_CHANCE, _MISFIT_BY_CHANCE = 1.03, 0.3
# Curves are the same within this share of the surrogate's error.
_SAME = 1e-5


@np.errstate(all="ignore")
def revise(
    explanations: Sequence[Explanation], program: Program, surface: ResponseSurface
) -> list[Explanation]:
    """Return the explanations, each led by the equation's skeleton where that is news and credible."""
    error = surface.error_of(program.evaluate(surface.validation.X))
    if error > _ERROR_BY_CHANCE * surface.error:
        return list(explanations)
    return [_revised(each, program, surface, error < EXACT * surface.spread) for each in explanations]


def _revised(
    explanation: Explanation, program: Program, surface: ResponseSurface, is_exact: bool
) -> Explanation:
    if not ((sets := explanation.sets) and explanation.candidates) or sets.are_measured:
        return explanation
    new = Skeleton.along(program, surface.rows.columns.index(explanation.column), sets.anchors).with_offset()
    best = explanation.candidates[0].fitted
    if len(new.form) == 1 or _says_the_same(best, new, sets):
        return explanation
    # The leader keeps the equation's inner constants, which all the rows have decided.
    leader, refitted = (
        describe(descend(new, sets.curves, 1).skeleton, sets),
        descend(new, sets.curves).skeleton,
    )
    follows = new.size <= _LONGEST and misfit(refitted, sets) < misfit(best, sets) + _MISFIT_BY_CHANCE
    if not (np.isfinite(leader.score) and (follows or (is_exact and new.size <= LONGEST_LAW))):
        return explanation
    others = [each for each in explanation.candidates if each.skeleton != leader.skeleton]
    return replace(explanation, verdict="revised", candidates=(leader, *others))


def _says_the_same(old: Skeleton, new: Skeleton, sets: Sets) -> bool:
    """Return whether the old skeleton is no longer than the new one, and can follow its curves exactly."""
    own = replace(sets, y=np.where(np.isfinite(sets.y), sets.values(new), np.nan))
    if old.outline == new.outline or not np.isfinite(own.y).any(axis=1).all():
        return True
    follows = np.median(descend(old, own.curves, 5 * ROUNDS).misfits) < _SAME**2 * len(sets.x)
    return bool(follows) and old.size <= new.size + 0.01
