"""Drafts of an equation: a template with a form in each hole, and values that may differ from group to group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.expression.forms import (
    BRACKET,
    Call,
    Factor,
    Sum,
    Term,
    alone,
    call,
    is_round,
    replaced,
    sums,
    with_constants,
    with_sum,
    without,
)
from symlab.expression.formula import Formula, Levels, Unknown
from symlab.expression.operators import Operator
from symlab.expression.program import Program
from symlab.expression.terms import as_program

# A factor on the first argument of these can be taken up outside them.
_SCALE_FREE = frozenset({BRACKET, "abs", "min", "max", "step", "pow", "log"})
_ONE = Program.constant(1)


class Origin(float):
    """Where a column that is far from zero, such as a date, is counted from. It is not fitted."""


class Number(NamedTuple):
    """One value, or one for each group of the column `by`. An exact one is no parameter.

    One with a `price` has been snapped to a simple value, which takes so many nats to say.
    """

    values: Floats
    by: int | None = None
    is_exact: bool = False
    price: float | None = None

    @property
    def is_free(self) -> bool:
        return not self.is_exact and self.price is None

    def of_group(self, group: int) -> float:
        return float(self.values[0 if self.by is None else group])


class Slot(NamedTuple):
    """A constant of a form. The `anchor` is the ±1 that settles the scale of a bracket."""

    value: float
    is_power: bool
    is_anchor: bool = False


class Written(NamedTuple):
    """A draft as a formula without holes. Unknown k is `signs[k]` times the draft's number `places[k]`."""

    formula: Formula
    places: list[int]
    signs: list[float]
    fillings: list[Program]


def slots(form: Sum, is_scale_free: bool = False) -> Iterator[Slot]:
    """Yield the form's constants in the order of `with_constants`."""
    anchor = next((term for term in form if is_scale_free and abs(term.weight) == 1), None)
    for term in form:
        yield Slot(term.weight, False, term is anchor or isinstance(term.weight, Origin))
        for base, exponent in term.factors:
            for place, argument in enumerate(base.arguments if isinstance(base, Call) else ()):
                yield from slots(argument, not place and base.name in _SCALE_FREE)  # type: ignore[union-attr]
            yield Slot(exponent, True)


@dataclass(frozen=True, eq=False)
class FilledTemplate:
    """`numbers` are the template's parameters, then the constants of each filling. The fillings give only shapes.

    Under `exact_powers`, as dimensions need, only a call of `pow` has a power that is fitted.
    """

    template: Formula
    fillings: tuple[Sum, ...]
    numbers: tuple[Number, ...]
    exact_powers: bool
    # Once it is fitted, the largest standard error of each number.
    errors: Floats = field(default_factory=lambda: np.empty(0))

    def span(self, hole: int) -> range:
        """Return the places of a filling's numbers."""
        sizes = [sum(1 for _ in slots(form)) for form in self.fillings[: hole + 1]]
        end = len(self.template.unknowns) + sum(sizes)
        return range(end - sizes[-1], end)

    @cached_property
    def slots(self) -> list[Slot]:
        return [Slot(0.0, False)] * len(self.template.unknowns) + [s for f in self.fillings for s in slots(f)]

    def form(self, hole: int, group: int = 0) -> Sum:
        """Return a filling with one group's values."""
        numbers = (self.numbers[place] for place in self.span(hole))
        return with_constants(self.fillings[hole], (number.of_group(group) for number in numbers))

    def with_number(self, place: int, number: Number) -> "FilledTemplate":
        return replace(self, numbers=replaced(self.numbers, place, number))

    def with_values(self, values: Floats, owners: Ints) -> "FilledTemplate":
        """Return it with other values of its parameters, each of which belongs to one of the `written` unknowns."""
        numbers, (_, places, signs, _) = list(self.numbers), self.written
        for k in np.unique(owners).tolist():
            numbers[places[k]] = numbers[places[k]]._replace(values=signs[k] * values[owners == k])
        return replace(self, numbers=tuple(numbers))

    def values(self, levels: Levels) -> dict[str, float]:
        """Return the values of the `written` unknowns by name."""
        formula, places, signs, _ = self.written
        return {
            name: sign * value
            for unknown, place, sign in zip(formula.unknowns, places, signs, strict=True)
            for name, value in zip(unknown.members(levels), self.numbers[place].values.tolist(), strict=True)
        }

    def filled(self, hole: int, forms: Sequence[Sum], by: int | None = None) -> "FilledTemplate":
        """Return it with another filling: one form, or a form of one shape for each group of the column `by`."""
        numbers = []
        for each in zip(*map(slots, forms), strict=True):
            values, (value, is_power, is_anchor) = np.array([slot.value for slot in each]), each[0]
            is_plain = self.exact_powers or is_round(value) if is_power else is_anchor or abs(value) == 1
            is_shared = by is None or not np.ptp(values)
            numbers.append(Number(values[:1], None, is_plain) if is_shared else Number(values, by))
        return self._with_filling(hole, forms[0], numbers)

    def without(self, place: int) -> "FilledTemplate | None":
        """Return it without the term or the factor whose weight or power this is, unless a sum would be left idle."""
        hole = next(hole for hole in range(len(self.fillings)) if place in self.span(hole))
        marked = with_constants(self.fillings[hole], map(float, self.span(hole)))
        for path, inside in sums(marked):
            for t, (weight, factors) in enumerate(inside):
                kept = tuple(factor for factor in factors if factor.exponent != place)
                rest = without(inside, t) if weight == place else replaced(inside, t, Term(weight, kept))
                if rest != inside and (any(term.factors for term in rest) if path else rest):
                    marked = with_sum(marked, path, rest)
                    places = [int(slot.value) for slot in slots(marked)]
                    shape = with_constants(marked, (self.slots[each].value for each in places))
                    return self._with_filling(hole, shape, [self.numbers[each] for each in places])
        return None

    def _with_filling(self, hole: int, shape: Sum, numbers: Sequence[Number]) -> "FilledTemplate":
        span = self.span(hole)
        every = (*self.numbers[: span.start], *numbers, *self.numbers[span.stop :])
        return replace(self, fillings=replaced(self.fillings, hole, shape), numbers=every)

    @cached_property
    def written(self) -> Written:
        """The fillings' parameters are c0, c1 and so on, each with the sign that makes it positive."""
        template, first = self.template, len(self.template.columns)
        places, signs = list(range(len(template.unknowns))), [1.0] * len(template.unknowns)
        pending = count(len(places))

        def parameter(place: int) -> tuple[float, Factor]:
            places.append(place)
            signs.append(-1.0 if np.median(self.numbers[place].values) < 0 else 1.0)
            return signs[-1], Factor(first + len(places) - 1)

        def named(term: Term) -> Term:
            weight, factors = self.numbers[place := next(pending)].of_group(0), list[Factor]()
            if not self.numbers[place].is_exact:
                weight, *factors = parameter(place)
            for base, _ in term.factors:
                if isinstance(base, Call):
                    base = Call(base.name, tuple(tuple(map(named, inner)) for inner in base.arguments))
                if self.numbers[place := next(pending)].is_exact:
                    factors.append(Factor(base, self.numbers[place].of_group(0)))
                else:
                    sign, power = parameter(place)
                    factors.append(call("pow", alone(Factor(base)), alone(power), exponent=sign))
            return Term(weight, tuple(factors))

        fillings = [as_program(tuple(map(named, form))) for form in self.fillings]
        own = [unknown.name for unknown in template.unknowns]
        taken = {name.lower() for name in (*template.columns, *own)}
        names = [*own, *(name for k in range(len(places) + len(taken)) if (name := f"c{k}") not in taken)]
        leaves = map(Program.variable, range(first + len(own)))
        formula = replace(
            template,
            program=_put_together(template, [*leaves], fillings),
            unknowns=tuple(Unknown(name, self.numbers[p].by) for name, p in zip(names, places, strict=False)),
            holes=(),
        )
        return Written(formula, places, signs, fillings)


def _put_together(template: Formula, leaves: list[Program], fillings: list[Program]) -> Program:
    """Return the template with its holes filled. A factor `?` goes if it is 1, and divides if it is 1/u."""

    def apply(operator: Operator, *parts: tuple[Program, bool]) -> tuple[Program, bool]:
        """Each part comes with whether it is a filling."""
        (first, _), (last, is_filling) = parts[0], parts[-1]
        if operator.name == "mul" and (_ONE, True) in parts:
            return last if parts[0] == (_ONE, True) else first, False
        is_inverse = is_filling and last.postfix[-1] == "div" and last.arguments()[0] == _ONE
        # A definition is shown by name only while it stays as written.
        if operator.name == "mul" and is_inverse and not template.definitions:
            return Program.apply("div", first, last.arguments()[1]), False
        return Program.apply(operator.name, *(part for part, _ in parts)), False

    every = [*leaves, *fillings]
    return template.program.fold(
        lambda i: (every[i], i >= len(leaves)), lambda n: (Program.constant(n), False), apply
    )[0]
