"""Equations and models: what takes raw measurements and predicts."""

from symlab.model.equation import Equation, Scaling
from symlab.model.model import Derived, Model, Uncertainty

__all__ = ["Derived", "Equation", "Model", "Scaling", "Uncertainty"]
