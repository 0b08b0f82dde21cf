"""The search's own units, in which no choice of the user's units can be seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.forms import Factor, Sum, Term, scaled, substituted
from symlab.model import Scaling

_BITS = 28
# Beyond this size or its inverse, a number has no square in double precision.
_LARGEST = 1e150


def check_size(values: Floats, name: str) -> None:
    """Refuse a column so large or so small that equations of it would need constants out of range."""
    largest = float(np.abs(values).max())
    if largest and not 1 / _LARGEST <= largest <= _LARGEST:
        raise InputError(
            f"The largest value of {name} has a size of {largest:.3g}, and the refined method needs one "
            f"from {1 / _LARGEST:g} to {_LARGEST:g}. Change its units, or drop rows that hold a placeholder."
        )


def coarse(values: Floats) -> Floats:
    """Round each column to about eight digits of its spread, so that rescaled data give the same bits."""
    offset = np.abs(values).min(axis=0) / np.maximum(np.ptp(values, axis=0), 1e-300)
    bits = _BITS + np.log2(1 + np.minimum(offset, 2.0**20)).astype(np.int32)
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(mantissas, bits)), exponents - bits)


def magnitude(values: Floats) -> Floats:
    """Return each column's root mean square, or 1 for zeros, without overflow."""
    largest = np.abs(values).max(axis=0)
    largest = np.where(largest > 0, largest, 1.0)
    return largest * np.where(values.any(axis=0), np.sqrt(np.mean((values / largest) ** 2, axis=0)), 1.0)


@dataclass(frozen=True, eq=False)
class Units:
    """The search sees input i as `(raw - center[i]) / scale[i]`, and the target divided by `target`.

    With no centring, products, ratios and powers of the raw inputs stay as short as they are.
    """

    center: Floats
    scale: Floats
    target: float
    grammar: Grammar
    centred: bool = False

    @cached_property
    def scaling(self) -> Scaling | None:
        """The scaling of an equation whose program reads the inputs as they are here, if they are centred."""
        return Scaling(tuple(self.center.tolist()), tuple(self.scale.tolist())) if self.centred else None

    def inputs(self, X: Floats) -> Floats:
        return coarse((X - self.center) / self.scale)

    def adopt(self, form: Sum, source: "Units") -> Sum:
        """Return the form that gives here what `form` gives in the units `source`."""

        def replacement(column: int) -> Sum:
            shift = (self.center[column] - source.center[column]) / source.scale[column]
            slope = self.scale[column] / source.scale[column]
            return Term(float(slope), (Factor(column),)), Term(float(shift))

        return simplify(scaled(substituted(form, replacement), source.target / self.target), self.grammar)
