"""The search's own scales, in which no choice of the user's units can be seen."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import to_program
from symlab.expression.forms import Call, Factor, Sum, Term, inputs, renumbered, scaled, substituted
from symlab.model import Equation, Scaling

_BITS = 36
# A column this many times its range from zero, such as a date, is also tried from an origin of its own.
_FAR_FROM_ZERO = 30.0
# A standardised input is written with this many digits of its spread.
_WRITTEN_DIGITS = 3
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


def _rounded(values: Floats, sizes: Floats, digits: int) -> Floats:
    """Return each value to the decimal place at which its size has so many digits."""
    places = digits - 1 - np.floor(np.log10(sizes))
    return np.array([round(value, int(place)) for value, place in zip(values.tolist(), places, strict=True)])


def _rescaled(form: Sum, places: list[int], slopes: list[float]) -> Sum:
    """Return the form with each input i replaced by `slopes[i]` times the input `places[i]`."""
    terms = []
    for weight, factors in form:
        moved = []
        for base, exponent in factors:
            if isinstance(base, Call):
                base = Call(base.name, tuple([_rescaled(inner, places, slopes) for inner in base.arguments]))
            else:
                weight, base = weight * slopes[base] ** exponent, places[base]
            moved.append(Factor(base, exponent))
        terms.append(Term(weight, tuple(moved)))
    return tuple(terms)


def _with_positive(grammar: Grammar, X: Floats) -> Grammar:
    return replace(grammar, positive=frozenset(np.flatnonzero(X.min(axis=0) > 0).tolist()))


@dataclass(eq=False)
class Scales:
    """Input i of a form is `(X[:, order[i]] - center[i]) / scale[i]`, and its value is the target over `target`.

    With no centring, products, ratios and powers of the raw inputs stay as short as they are. An equation keeps the
    scaling if it is `standard`, and else only the centres.
    """

    order: Ints
    center: Floats
    scale: Floats
    target: float
    grammar: Grammar
    standard: bool = False
    # The search's plain scales have two variants. Each knows its source, and its centres and scales in that.
    standardised: "Scales | None" = field(default=None, init=False)
    shifted: "Scales | None" = field(default=None, init=False)
    source: "Scales | None" = None
    within_source: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, X: Floats, y: Floats, grammar: Grammar) -> "Scales":
        """Return scales in which the columns have a size of 1, and an order that comes from their values alone."""
        scale = magnitude(X)
        order = np.argsort((np.cos(np.arange(len(X))) @ (X / scale)).round(7), kind="stable")
        # A typical size, since the largest values may be outliers, or decades above the others.
        target = float(np.median(np.abs(y - np.median(y))) or magnitude(y - y.mean()))
        X = coarse((X / scale)[:, order])
        plain = cls(order, 0 * scale, scale[order], target, _with_positive(grammar, X))
        mean, low, span = X.mean(axis=0), X.min(axis=0), np.ptp(X, axis=0)
        spread = np.where(span > 0, magnitude(X - mean), 1.0)
        plain.standardised = plain._variant(X, mean, spread, standard=True)
        if (is_far := (np.abs(low) > _FAR_FROM_ZERO * span) & (span > 0)).any():
            plain.shifted = plain._variant(
                X, (low - span / len(X)) * is_far, np.where(is_far, span, 1.0), False
            )
        return plain

    def _variant(self, X: Floats, center: Floats, scale: Floats, standard: bool) -> "Scales":
        grammar = _with_positive(self.grammar, (X - center) / scale)
        raw = center * self.scale, scale * self.scale
        return Scales(self.order, *raw, self.target, grammar, standard, self, (center, scale))

    def from_source(self, inputs: Floats) -> Floats:
        """Return the inputs of the source as they are here, without a detour through the user's units."""
        assert self.within_source is not None
        return (inputs - self.within_source[0]) / self.within_source[1]

    @classmethod
    def unscaled(cls, columns: int, grammar: Grammar) -> "Scales":
        return cls(np.arange(columns), np.zeros(columns), np.ones(columns), 1.0, grammar)

    @cached_property
    def raw(self) -> "Scales":
        """The user's own columns and units."""
        signed = self.standard or self.center.any()
        positive = frozenset(() if signed else self.order[list(self.grammar.positive)].tolist())
        return Scales.unscaled(len(self.order), replace(self.grammar, positive=positive))

    @cached_property
    def written(self) -> "Scales":
        """The scales in which its equations are written: in the user's order, and with short numbers."""
        if not (self.standard or self.center.any()):
            return self.raw
        center, scale = self.center[self._places], self.scale[self._places]
        if self.standard:
            center, scale = (_rounded(each, scale, _WRITTEN_DIGITS) for each in (center, scale))
            return replace(self.raw, center=center, scale=scale, standard=True)
        return replace(self.raw, center=_rounded(center, scale, 1) * (center != 0))

    @cached_property
    def _places(self) -> Ints:
        """The input that each of the user's columns is."""
        return np.argsort(self.order)

    def inputs(self, X: Floats) -> Floats:
        """Return rows of the user's columns as a form reads them."""
        return (X[:, self.order] - self.center) / self.scale

    def columns(self, inputs: Floats) -> Floats:
        """Undo `inputs`."""
        return (inputs * self.scale + self.center)[:, self._places]

    def write(self, form: Sum) -> Sum:
        """Return a form in the `written` scales. Rounding a standard scaling changes its values slightly."""
        if not self.standard:
            return self.written.adopt(form, self)
        return simplify(
            scaled(renumbered(form, dict(enumerate(self.order.tolist()))), self.target), self.grammar
        )

    def equation(self, form: Sum, columns: tuple[str, ...]) -> Equation:
        """Return a form in written scales as an equation. Raises ArithmeticError if it needs a forbidden function."""
        if (program := to_program(form, self.grammar.functions)) is None:
            raise ArithmeticError("the form needs a function that is not allowed")
        used = inputs(form)
        is_scaled = used and (self.standard or self.center[used].any())
        scaling = Scaling(tuple(self.center.tolist()), tuple(self.scale.tolist())) if is_scaled else None
        return Equation(program, columns, scaling, definitions=self.grammar.definitions)

    def adopt(self, form: Sum, source: "Scales") -> Sum:
        """Return the form that gives here what `form` gives in the scales `source`."""

        def replacement(theirs: int) -> Sum:
            own = int(self._places[source.order[theirs]])
            shift = (self.center[own] - source.center[theirs]) / source.scale[theirs]
            return Term(float(self.scale[own] / source.scale[theirs]), (Factor(own),)), Term(float(shift))

        if self.center.any() or source.center.any():
            form = form if source is self else substituted(form, replacement)
        else:
            own = self._places[source.order]
            form = _rescaled(form, own.tolist(), (self.scale[own] / source.scale).tolist())
        return simplify(scaled(form, source.target / self.target), self.grammar)
