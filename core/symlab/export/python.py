"""A Python module that needs NumPy only."""

from symlab.export.code import Language, describe, exported_program
from symlab.expression.operators import OPERATORS, THRESHOLD
from symlab.model import Model

_BY_NUMPY = [
    entry for entry in OPERATORS.values() if not (entry.protects or entry.symbol or entry.name == "neg")
]
_LANGUAGE = Language(
    {
        **{e.name: f"np.{e.numpy.__name__}({'{0}, {1}' if e.arity == 2 else '{0}'})" for e in _BY_NUMPY},
        "pow": "np.power({0}, {1})",
    },
    "np.inf",
    "np.nan",
)
_PROTECTIONS = {
    "pdiv": f"def pdiv(a, b):\n    return np.where(np.abs(b) > {THRESHOLD}, np.divide(a, b), 1.0)",
    "psqrt": "def psqrt(a):\n    return np.sqrt(np.abs(a))",
    **{
        f"p{log}": f"def p{log}(a):\n    return np.where(np.abs(a) > {THRESHOLD}, np.{log}(np.abs(a)), 0.0)"
        for log in ("log", "log2", "log10")
    },
}


def write(model: Model) -> str:
    """Return a module that defines `predict(columns)`."""
    program = exported_program(model)
    names = [f"x{index}" for index in range(len(model.features))]
    steps, result = _LANGUAGE.steps(program, names)
    used = [(names[index], model.features[index]) for index in program.variables]
    finite = " & ".join(["np.isfinite(y)", *(f"np.isfinite({name})" for name, _ in used)])
    rows = "" if used else " + np.zeros(np.shape(columns[next(iter(columns.keys()))]))"
    function = [
        "def predict(columns):",
        '    """Return an array of predictions for a mapping from column name to array of raw values."""',
        *(f"    {name} = np.asarray(columns[{column!r}], dtype=np.float64)" for name, column in used),
        '    with np.errstate(all="ignore"):',
        *(f"        {name} = {text}" for name, text in steps),
        f"        y = {result}{rows}",
        f"    return np.where({finite}, y, np.nan)",
    ]
    # Python would take a name such as "coding: x" in the first two lines for the file's encoding.
    comment = "\n".join(
        f"# {line}" for line in ["-*- coding: utf-8 -*-", *describe(model, names.__getitem__)]
    )
    protections = [text for name, text in _PROTECTIONS.items() if name in program.postfix]
    return "\n\n\n".join([f"{comment}\n\nimport numpy as np", *protections, "\n".join(function)]) + "\n"
