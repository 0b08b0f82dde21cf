"""What skeletons add to a fit. Fit processes import this, so the skeletons load only once they are wanted."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symlab.arrays import Ints
from symlab.engine.method import Problem, Recipe

if TYPE_CHECKING:
    from symlab.engine.refined.proposer import Proposer


def cells_of(table: Problem, columns: list[str]) -> Ints:
    """Number the rows by the groups that they have in these columns."""
    return np.unique(table.X[:, list(map(table.columns.index, columns))], axis=0, return_inverse=True)[1]


def with_skeletons(problem: Problem, recipe: Recipe, seed: int) -> Recipe:
    """Return the recipe with the transformer to consult, and for a form for each group, their skeletons as starts."""
    knowledge, recipe = recipe.knowledge, replace(recipe, proposers=(_transformer,))
    if not knowledge.per_group or knowledge.template:
        return recipe
    from symlab.skeletons.merge.merging import group_starts

    found = group_starts(replace(problem, groups=cells_of(problem, [knowledge.per_group])), seed)
    allowed = {*recipe.functions, "add", "mul"}
    usable = (e for e in found if {node for node in e.program.postfix if isinstance(node, str)} <= allowed)
    return replace(recipe, starts=(*recipe.starts, *usable))


def _transformer() -> "Proposer":
    from symlab.skeletons.proposer import TransformerProposals

    return TransformerProposals()
