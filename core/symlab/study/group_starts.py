"""Starts for a form that groups share. Fit processes import this, so it keeps clear of tables and settings."""

from dataclasses import replace

import numpy as np

from symlab.arrays import Ints
from symlab.engine.method import Problem, Recipe


def cells_of(table: Problem, columns: list[str]) -> Ints:
    """Number the rows by the groups that they have in these columns."""
    return np.unique(table.X[:, list(map(table.columns.index, columns))], axis=0, return_inverse=True)[1]


def with_group_starts(problem: Problem, recipe: Recipe, seed: int) -> Recipe:
    """Return a recipe for a form for each group, with the skeletons of the groups' own curves among its starts."""
    knowledge = recipe.knowledge
    if not knowledge.per_group or knowledge.template:
        return recipe
    from symlab.skeletons.merge.merging import group_starts

    found = group_starts(replace(problem, groups=cells_of(problem, [knowledge.per_group])), seed)
    allowed = {*recipe.functions, "add", "mul"}
    usable = (e for e in found if {node for node in e.program.postfix if isinstance(node, str)} <= allowed)
    return replace(recipe, starts=(*recipe.starts, *usable))
