"""Turn measurements into short equations that a physicist can read and trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symlab.errors import InputError
    from symlab.estimator import SymbolicClassifier, SymbolicRegressor
    from symlab.figures.print_traces import plot_traces
    from symlab.formula_fit import fit_formula
    from symlab.model import Equation, Model
    from symlab.model.file import load_model
    from symlab.model.system import load_system
    from symlab.study.launching import run_search
    from symlab.study.settings import load_preset
    from symlab.tables.loading import load_dataset

__version__ = "0.6.0"
__all__ = [
    "Equation",
    "InputError",
    "Model",
    "SymbolicClassifier",
    "SymbolicRegressor",
    "fit_formula",
    "load_dataset",
    "load_model",
    "load_preset",
    "load_system",
    "plot_traces",
    "run_search",
]

# Resolved on first use, because scikit-learn alone takes seconds to import.
_MODULES = {
    "Equation": "model",
    "InputError": "errors",
    "Model": "model",
    "SymbolicClassifier": "estimator",
    "SymbolicRegressor": "estimator",
    "fit_formula": "formula_fit",
    "load_dataset": "tables.loading",
    "load_preset": "study.settings",
    "run_search": "study.launching",
    "load_model": "model.file",
    "load_system": "model.system",
    "plot_traces": "figures.print_traces",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'symlab' has no attribute {name!r}")
    return getattr(import_module(f"symlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
