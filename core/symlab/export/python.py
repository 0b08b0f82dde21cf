"""A Python module that needs NumPy, and SciPy if the model has a special function."""

from collections.abc import Sequence

from symlab.export.code import Language, describe, exported_program, with_helpers
from symlab.expression.operators import spellings
from symlab.model import Model

_TEMPLATES, _HELPERS = with_helpers("python", "")
_LANGUAGE = Language(_TEMPLATES, "np.inf", "np.nan")
_FROM_SCIPY = {
    module: {name for name, template in spellings("python").items() if f"{module}." in template}
    for module in ("special", "stats")
}


def _cells(model: Model, column: str) -> str:
    if column not in model.labels:
        return f"columns[{column!r}]"
    places = {label: place for place, label in enumerate(model.labels[column])}
    return f"[{places!r}.get(str(label), -1) for label in columns[{column!r}]]"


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
        *(f"    {name} = np.asarray({_cells(model, column)}, dtype=np.float64)" for name, column in used),
        '    with np.errstate(all="ignore"):',
        *(f"        {name} = {text}" for name, text in steps),
        f"        y = {result}{rows}",
        f"    return np.where({finite}, y, np.nan)",
    ]
    # Python would take a name such as "coding: x" in the first two lines for the file's encoding.
    comment = "\n".join(
        f"# {line}" for line in ["-*- coding: utf-8 -*-", *describe(model, names.__getitem__)]
    )
    imports, *helpers = preamble([model])
    return "\n\n\n".join([f"{comment}\n\n{imports}", *helpers, "\n".join(function)]) + "\n"


def steps_of(model: Model, names: Sequence[str], prefix: str) -> tuple[list[tuple[str, str]], str]:
    return _LANGUAGE.steps(exported_program(model), names, prefix)


def preamble(models: Sequence[Model]) -> list[str]:
    """Return the imports that these models need, and then each helper."""
    nodes = {node for model in models for node in exported_program(model).postfix}
    helpers = [
        f"def {name}({', '.join(parameters)}):\n    return {body}"
        for name, (parameters, body) in _HELPERS.items()
        if name in nodes
    ]
    imports = "import math\n\n" * any("math." in helper for helper in helpers) + "import numpy as np"
    if modules := [name for name, spelt in _FROM_SCIPY.items() if spelt & nodes]:
        imports += f"\nfrom scipy import {', '.join(modules)}"
    return [imports, *helpers]


def advice(model: Model) -> str:
    """Return what the module needs besides NumPy, which is usually nothing."""
    nodes = model.raw_program().postfix
    if _FROM_SCIPY["stats"].intersection(nodes):
        return "This module needs SciPy 1.15 or later, for Landau's density."
    return "This module needs SciPy." * bool(_FROM_SCIPY["special"].intersection(nodes))
