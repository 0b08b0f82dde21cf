"""A program's derivatives with respect to its constants, by one pass backwards over the tree."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.expression.operators import OPERATORS, THRESHOLD
from symlab.expression.program import Program, Variable


def _guarded(argument: Floats, slope: Floats) -> Floats:
    return np.where(np.abs(argument) > THRESHOLD, slope, 0.0)


# From an operator's value `v` and its arguments, its derivative by each argument.
_SLOPES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda v, a, b: (1.0, 1.0),
    "sub": lambda v, a, b: (1.0, -1.0),
    "mul": lambda v, a, b: (b, a),
    "div": lambda v, a, b: (1 / b, -v / b),
    "pow": lambda v, a, b: (b * a ** (b - 1), np.where(a > 0, v * np.log(a), 0.0)),
    "min": lambda v, a, b: (a <= b, a > b),
    "max": lambda v, a, b: (a >= b, a < b),
    "atan2": lambda v, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "neg": lambda v, a: (-1.0,),
    "abs": lambda v, a: (np.sign(a),),
    "square": lambda v, a: (2 * a,),
    "sqrt": lambda v, a: (0.5 / v,),
    "cbrt": lambda v, a: (1 / (3 * v * v),),
    "exp": lambda v, a: (v,),
    "log": lambda v, a: (1 / a,),
    "log2": lambda v, a: (1 / (a * math.log(2)),),
    "log10": lambda v, a: (1 / (a * math.log(10)),),
    "sin": lambda v, a: (np.cos(a),),
    "cos": lambda v, a: (-np.sin(a),),
    "tan": lambda v, a: (1 + v * v,),
    "asin": lambda v, a: (1 / np.sqrt(1 - a * a),),
    "acos": lambda v, a: (-1 / np.sqrt(1 - a * a),),
    "atan": lambda v, a: (1 / (1 + a * a),),
    "sinh": lambda v, a: (np.cosh(a),),
    "cosh": lambda v, a: (np.sinh(a),),
    "tanh": lambda v, a: (1 - v * v,),
    "pdiv": lambda v, a, b: (_guarded(b, 1 / b), _guarded(b, -v / b)),
    "psqrt": lambda v, a: (0.5 * np.sign(a) / v,),
    "plog": lambda v, a: (_guarded(a, 1 / a),),
    "plog2": lambda v, a: (_guarded(a, 1 / (a * math.log(2))),),
    "plog10": lambda v, a: (_guarded(a, 1 / (a * math.log(10))),),
}


def jacobian(program: Program, X: Floats, places: Sequence[int]) -> Floats:
    """Return a column of derivatives for the constant at each of these places in the postfix list.

    Where a derivative is not finite, as for `sqrt` at 0, it is given as 0.
    """
    values: list[Floats] = []
    arguments: list[list[int]] = []
    stack: list[int] = []
    with np.errstate(all="ignore"):
        for place, node in enumerate(program.postfix):
            arity = OPERATORS[node].arity if isinstance(node, str) else 0
            arguments.append([stack.pop() for _ in range(arity)][::-1])
            stack.append(place)
            if isinstance(node, str):
                values.append(OPERATORS[node].numpy(*(values[child] for child in arguments[place])))
            else:
                values.append(X[:, node.index] if isinstance(node, Variable) else np.asarray(node))
        slopes = {program.nodes - 1: np.ones(len(X))}
        for place, node in reversed(list(enumerate(program.postfix))):
            if isinstance(node, str):
                local = _SLOPES[node](values[place], *(values[child] for child in arguments[place]))
                above = slopes.pop(place)
                slopes |= {child: above * slope for child, slope in zip(arguments[place], local, strict=True)}
    return np.nan_to_num(np.column_stack([slopes[place] for place in places]), posinf=0, neginf=0)
