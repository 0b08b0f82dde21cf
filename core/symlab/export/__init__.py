"""A model as code or mathematics for use elsewhere. Each format is one module with `write(model) -> str`."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from symlab.errors import InputError

if TYPE_CHECKING:
    from symlab.model import Equation, Model


class ExportFormat(NamedTuple):
    """`language` is the name that a syntax highlighter knows it by."""

    label: str
    module: str
    suffix: str
    language: str


FORMATS = {
    "python": ExportFormat("Python", "python", ".py", "python"),
    "c": ExportFormat("C and C++", "c", ".c", "c"),
    "root": ExportFormat("ROOT TFormula", "root", ".tformula.txt", "cpp"),
    "root-branches": ExportFormat("ROOT, by branch name", "root_branches", ".ttree.txt", "cpp"),
    "latex": ExportFormat("LaTeX", "latex", ".tex", "latex"),
    "sympy": ExportFormat("SymPy", "sympy_text", ".sympy.txt", "python"),
}


def export(model: "Model | Equation", format: str) -> str:
    """Return a model, or one equation, as text that takes raw values and has every constant in full.

    Args:
        model: A model, or an equation, whose target is then called y.
        format: "python", "c", "root", "root-branches", "latex" or "sympy".
    """
    from symlab.model import Equation, Model

    return _module(format).write(Model((model,), "y") if isinstance(model, Equation) else model)


def advice(model: "Model", format: str) -> str:
    """Return what the user must know to use the export of a model that is very large or reads text; else nothing."""
    module = _module(format)
    said = [module.advice(model)] if hasattr(module, "advice") else []
    takes_text = format == "python" or (format == "latex" and len(model.equations) == 1)
    for name, labels in () if takes_text else model.labels.items():
        numbers = ", ".join(f'{place} for "{label}"' for place, label in enumerate(labels))
        said.append(f'Here "{name}" is a number: {numbers}.')
    return " ".join(said).strip()


def _module(format: str) -> ModuleType:
    if format not in FORMATS:
        raise InputError(f'There is no format "{format}". Choose from: {", ".join(FORMATS)}.')
    return import_module(f"{__name__}.{FORMATS[format].module}")
