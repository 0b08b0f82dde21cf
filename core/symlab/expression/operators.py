"""The table of operators. Programs and model files refer to an operator by its name here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats

# At or below this magnitude gplearn's protected operators give a made-up value.
THRESHOLD = 0.001


@dataclass(frozen=True)
class Operator:
    """One operator. `symbol` is its infix sign; `protects` names the plain operator it stands in for."""

    name: str
    arity: int
    numpy: Callable[..., Floats]
    symbol: str | None = None
    protects: str | None = None


def _protected_log(log: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    return lambda a: np.where(np.abs(a) > THRESHOLD, log(np.abs(a)), 0.0)


OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for operator in (
        Operator("add", 2, np.add, "+"),
        Operator("sub", 2, np.subtract, "-"),
        Operator("mul", 2, np.multiply, "*"),
        Operator("div", 2, np.divide, "/"),
        Operator("pow", 2, np.power, "**"),
        Operator("min", 2, np.minimum),
        Operator("max", 2, np.maximum),
        Operator("atan2", 2, np.arctan2),
        Operator("neg", 1, np.negative),
        Operator("abs", 1, np.abs),
        Operator("square", 1, np.square),
        Operator("sqrt", 1, np.sqrt),
        Operator("cbrt", 1, np.cbrt),
        Operator("exp", 1, np.exp),
        Operator("log", 1, np.log),
        Operator("log2", 1, np.log2),
        Operator("log10", 1, np.log10),
        Operator("sin", 1, np.sin),
        Operator("cos", 1, np.cos),
        Operator("tan", 1, np.tan),
        Operator("asin", 1, np.arcsin),
        Operator("acos", 1, np.arccos),
        Operator("atan", 1, np.arctan),
        Operator("sinh", 1, np.sinh),
        Operator("cosh", 1, np.cosh),
        Operator("tanh", 1, np.tanh),
        Operator(
            "pdiv", 2, lambda a, b: np.where(np.abs(b) > THRESHOLD, np.divide(a, b), 1.0), protects="div"
        ),
        Operator("psqrt", 1, lambda a: np.sqrt(np.abs(a)), protects="sqrt"),
        Operator("plog", 1, _protected_log(np.log), protects="log"),
        Operator("plog2", 1, _protected_log(np.log2), protects="log2"),
        Operator("plog10", 1, _protected_log(np.log10), protects="log10"),
    )
}

PROTECTED_FORM = {operator.protects: name for name, operator in OPERATORS.items() if operator.protects}
