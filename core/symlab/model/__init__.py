"""Equations and models: what takes raw measurements and predicts."""

from symlab.model.contents import Derived, GivenErrors, Uncertainty
from symlab.model.equation import Equation, Scaling
from symlab.model.model import Model
from symlab.model.parameters import Parameter, Parameters

__all__ = [
    "Derived",
    "Equation",
    "GivenErrors",
    "Model",
    "Parameter",
    "Parameters",
    "Scaling",
    "Uncertainty",
]
