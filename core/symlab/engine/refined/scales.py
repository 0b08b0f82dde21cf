"""The search's own scales, in which no choice of the user's units can be seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.tuning import EFFORT
from symlab.errors import InputError
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import to_program
from symlab.expression.forms import Factor, Sum, Term, inputs, scaled, substituted
from symlab.model import Equation, Scaling

_BITS = 36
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
    """Round each column to about eleven digits of its spread, so that rescaled data give the same bits."""
    offset = np.abs(values).min(axis=0) / np.maximum(np.ptp(values, axis=0), 1e-300)
    bits = _BITS + np.log2(1 + np.minimum(offset, 2.0**14)).astype(np.int32)
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(mantissas, bits)), exponents - bits)


def magnitude(values: Floats) -> Floats:
    """Return each column's root mean square, or 1 for zeros, without overflow."""
    largest = np.abs(values).max(axis=0)
    largest = np.where(largest > 0, largest, 1.0)
    return largest * np.where(values.any(axis=0), np.sqrt(np.mean((values / largest) ** 2, axis=0)), 1.0)


def origins(X: Floats) -> Floats:
    """Return a round number just below each column that is far from zero for its range, and 0 for the others."""
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    is_far = (np.abs(low) > EFFORT.far_from_zero * span) & (span > 0)
    digits = -np.floor(np.log10(np.where(is_far, span, 1.0)))
    return np.array([round(x - 0.5 * 10.0**-d, int(d)) for x, d in zip(low, digits, strict=True)]) * is_far


@dataclass(frozen=True, eq=False)
class Scales:
    """The search sees input i as `(raw - center[i]) / scale[i]`, and the target divided by `target`.

    With no centring, products, ratios and powers of the raw inputs stay as short as they are. Equations keep the
    scaling if it is `standard`, and else only the centres.
    """

    center: Floats
    scale: Floats
    target: float
    grammar: Grammar
    standard: bool = False

    @cached_property
    def written(self) -> "Scales":
        """The scales in which its equations are written."""
        scale = self.scale if self.standard else np.ones(len(self.scale))
        return Scales(self.center, scale, 1.0, self.grammar, self.standard)

    @cached_property
    def scaling(self) -> Scaling | None:
        """The scaling of an equation whose program reads the inputs as they are here, if they are not raw."""
        is_raw = not self.center.any() and (self.scale == 1).all()
        return None if is_raw else Scaling(tuple(self.center.tolist()), tuple(self.scale.tolist()))

    def inputs(self, X: Floats) -> Floats:
        return (X - self.center) / self.scale

    def equation(self, form: Sum, columns: tuple[str, ...]) -> Equation:
        """Return a form in written scales as an equation. Raises ArithmeticError if it needs a forbidden function."""
        if (program := to_program(form, self.grammar.functions)) is None:
            raise ArithmeticError("the form needs a function that is not allowed")
        used = inputs(form)
        scaling = self.scaling if used and (self.standard or self.center[used].any()) else None
        return Equation(program, columns, scaling, definitions=self.grammar.definitions)

    def adopt(self, form: Sum, source: "Scales") -> Sum:
        """Return the form that gives here what `form` gives in the scales `source`."""

        def replacement(column: int) -> Sum:
            shift = (self.center[column] - source.center[column]) / source.scale[column]
            slope = self.scale[column] / source.scale[column]
            return Term(float(slope), (Factor(column),)), Term(float(shift))

        if source.center is not self.center or source.scale is not self.scale:
            form = substituted(form, replacement)
        return simplify(scaled(form, source.target / self.target), self.grammar)
