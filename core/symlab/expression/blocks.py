"""A program's values on many rows, a block at a time and with each repeated part computed once."""

from collections.abc import Mapping

import numpy as np

from symlab.arrays import Floats
from symlab.expression.program import Program
from symlab.expression.subtrees import cut, distinct_subtrees

# Few enough rows for a program's intermediate values to stay in the processor's cache.
_BLOCK_ROWS = 16_384


def evaluate_in_blocks(program: Program, rows: int, inputs: Mapping[int, Floats]) -> Floats:
    """Return each row's value, or NaN where that or an input is not finite. Variable i is `inputs[i]`."""
    program = program.switched()
    parts, width = [program], max(inputs, default=-1) + 1
    if rows > _BLOCK_ROWS:
        subtrees = distinct_subtrees(program)
        parts = cut(subtrees, {tree for tree in subtrees if tree.uses > 1 and tree.children}, width)
    values = np.empty(rows)
    block = np.empty((min(rows, _BLOCK_ROWS), width + len(parts)), order="F")
    for start in range(0, rows, _BLOCK_ROWS):
        X, some = block[: rows - start], slice(start, start + _BLOCK_ROWS)
        for index, column in inputs.items():
            X[:, index] = column[some]
        for index, part in enumerate(parts, width):
            X[:, index] = part.evaluate(X)
        # The inputs count too: a protected operator would turn a missing one into an ordinary number.
        values[some] = np.where(np.isfinite(X[:, [*inputs, -1]]).all(axis=1), X[:, -1], np.nan)
    return values
