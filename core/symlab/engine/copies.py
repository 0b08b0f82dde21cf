"""Rows that say nothing new."""

from dataclasses import replace

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.method import Problem

_ROWS_LOOKED_AT = 4096
# Fewer settings than this could not tell one form from another.
_FEWEST_SETTINGS = 6


def without_copies(problem: Problem, by_settings: bool = False) -> Problem:
    """Return each measurement once, with the weight of all its copies.

    Rows are copies if equal inputs always come with an equal target; repeats that scatter are measurements of
    their own. `by_settings` also looks at the inputs that take few values alone: a reading that is the same at
    every repeat of a setting has been taken once, whatever else drifted meanwhile.
    """
    head = slice(_ROWS_LOOKED_AT)
    keys = problem.X if problem.groups is None else np.column_stack([problem.X, problem.groups])
    levels = 1 + np.count_nonzero(np.diff(np.sort(keys[head], axis=0), axis=0), axis=0)
    choices = [levels <= len(keys[head]) // 2] * (by_settings and problem.groups is None) + [levels > 0]
    for columns in choices:
        if columns.any() and _cells(keys[head][:, columns], problem.y[head]) is not None:
            cells = _cells(keys[:, columns], problem.y)
            if cells is not None and (columns.all() or cells.max() >= _FEWEST_SETTINGS - 1):
                return _merged(problem, cells)
    return problem


def _cells(keys: Floats, y: Floats) -> Ints | None:
    """Number the rows by their keys, if some keys repeat and the target never differs within one."""
    as_bytes = np.ascontiguousarray(keys).view(f"V{keys.shape[1] * keys.itemsize}").ravel()
    _, first, cells = np.unique(as_bytes, return_index=True, return_inverse=True)
    return cells if len(first) < len(y) and (y[first][cells] == y).all() else None


def _merged(problem: Problem, cells: Ints) -> Problem:
    first = np.sort(np.unique(cells, return_index=True)[1])
    weights = np.bincount(cells, problem.weights)[cells[first]].astype(np.float64)
    return replace(
        problem,
        X=problem.X[first],
        y=problem.y[first],
        groups=None if problem.groups is None else problem.groups[first],
        weights=weights if np.ptp(weights) else None,
        errors=None if problem.errors is None else problem.errors[..., first],
    )
