"""Equations and models: what takes raw measurements and predicts."""

from symlab.model.equation import Equation, Scaling
from symlab.model.model import Derived, Model, Uncertainty
from symlab.model.noise import Noise
from symlab.model.parameters import Parameter, Parameters

__all__ = ["Derived", "Equation", "Model", "Noise", "Parameter", "Parameters", "Scaling", "Uncertainty"]
