"""A skeleton: one form, with separate constants for each set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from symlab.arrays import Floats
from symlab.expression.algebra import Grammar, opened, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import BRACKET, Call, Factor, Sum, Term, bracket, is_round, sums, with_constants
from symlab.expression.operators import OPERATORS
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program, Variable
from symlab.fitting.tape import FormTape

# In an outline, this stands for any constant that is fitted.
ANY = 1e9 + 0.1

# Without the cosine, simplifying does not turn one set's sine into a cosine and leave the next one's.
_GRAMMAR = Grammar(frozenset({"abs"}), frozenset())
# What a variable adds to a form's size, and each step of its power.
_VARIABLE, _POWER = 0.3, 0.1


@dataclass(frozen=True, eq=False)
class Skeleton:
    """`constants` has a row for each set, laid out as a `FormTape` of `form` has them."""

    form: Sum
    constants: Floats

    @classmethod
    def of(cls, forms: Sequence[Sum]) -> "Skeleton":
        """Join the sets' forms. One that differs from most in more than its constants takes another's."""
        tapes = [FormTape(form) for form in forms]
        layouts = [(tape.steps.tobytes(), tape.free.tobytes()) for tape in tapes]
        usual = layouts.index(Counter(layouts).most_common(1)[0][0])
        alike = (index if layout == layouts[usual] else usual for index, layout in enumerate(layouts))
        return cls(forms[usual], np.array([tapes[index].constants for index in alike]))

    @classmethod
    def along(cls, program: Program, variable: int, anchors: Floats) -> "Skeleton":
        """Return a program as a function of one variable, with the others at each anchor in turn."""
        inputs = [list(map(Program.constant, anchor)) for anchor in anchors]
        for each in inputs:
            each[variable] = Program.variable(0)
        return cls.of([tidy(from_program(program.substitute(each))) for each in inputs])

    @property
    def forms(self) -> list[Sum]:
        return [with_constants(self.form, iter(row)) for row in self.constants.tolist()]

    @cached_property
    def outline(self) -> Sum:
        # A weight is then positive only if it is so in every set.
        return outline(with_constants(self.form, iter(self.constants.min(axis=0).tolist())))

    @cached_property
    def size(self) -> float:
        return size(self.outline)

    def tape(self) -> FormTape:
        return tape_for(self.form, self.outline)

    def program(self) -> Program:
        return with_placeholders(self.outline)

    def tidied(self) -> "Skeleton":
        return Skeleton.of([with_offset(tidy(form)) for form in self.forms])

    def with_offset(self) -> "Skeleton":
        return Skeleton.of(list(map(with_offset, self.forms)))


def outline(form: Sum, is_scale_free: bool = False) -> Sum:
    """Return the form with `ANY` for each constant, but for round exponents and for scales that change nothing."""
    terms: list[Term] = []
    for _, factors in form:
        outlined = []
        for base, exponent in factors:
            if isinstance(base, Call):
                is_positive = bool(base.arguments[0]) and base.arguments[0][0].weight > 0
                adds_scale = base.name == "log" and factors == ((base, 1),) and not form[-1].factors
                keeps_scale = base.name == "abs" or (base.name == BRACKET and exponent.is_integer())
                is_free = keeps_scale or (is_positive and (adds_scale or base.name == BRACKET))
                base = Call(base.name, tuple(outline(inner, is_free) for inner in base.arguments))
            outlined.append(Factor(base, exponent if is_round(exponent) else ANY))
        terms.append(Term(1.0 if is_scale_free and not terms else ANY, tuple(outlined)))
    return tuple(terms)


def size(outlined: Sum) -> float:
    """Return an outline's complexity: 1 for each constant and each function, and a little for each variable."""
    total = 0.0
    for weight, factors in (term for _, inside in sums(outlined) for term in inside):
        total += weight == ANY
        for base, exponent in factors:
            if isinstance(base, Call):
                total += (base.name != BRACKET) + (exponent != 1) + (exponent not in (-1, 0.5, 1, 2, 3))
            elif exponent.is_integer():
                total += _VARIABLE + _POWER * abs(exponent) + (exponent < 0)
            else:
                total += _VARIABLE + _POWER + 1 + (exponent != 0.5)
    return total


def tape_for(form: Sum, outlined: Sum) -> FormTape:
    """Return the form's tape, on which the constants that its outline has are free."""
    tape = FormTape(form)
    tape.free = FormTape(outlined).constants == ANY
    return tape


def tidy(form: Sum) -> Sum:
    """Return it simplified, in an order that does not depend on its constants. It stays as it is if that fails."""
    with suppress(ArithmeticError, ValueError):
        return _ordered(simplify(form, _GRAMMAR))
    return form


def with_offset(form: Sum) -> Sum:
    return form if form and not form[-1].factors else (*form, Term(0.0))


def _ordered(form: Sum) -> Sum:
    """Put powers first, the highest leading, then functions, then the offset."""

    def place(term: Term) -> tuple[bool, list[str], float]:
        names = [base.name for base, _ in term.factors if isinstance(base, Call)]
        return not term.factors, names, -sum(exponent for _, exponent in term.factors)

    return tuple(sorted((Term(w, tuple(_inside(factors))) for w, factors in opened(form)), key=place))


def _inside(factors: Iterable[Factor]) -> Iterator[Factor]:
    for base, exponent in factors:
        match base:
            case Call("exp", ((Term(power, (Factor(Call("log", (inner,)), 1),)),),)):
                yield bracket(_ordered(inner), power * exponent)
            case Call(name, arguments):
                yield Factor(Call(name, tuple(map(_ordered, arguments))), exponent)
            case _:
                yield Factor(base, exponent)


def with_placeholders(outlined: Sum) -> Program:
    """Return the program in which variable 0 is x and the others are the constants, in reading order."""
    program, numbers = to_program(outlined, frozenset(OPERATORS)), count(1)
    assert program
    return Program(tuple(Variable(next(numbers)) if node == ANY else node for node in program.postfix))


def skeleton_text(program: Program) -> str:
    """Return a program with placeholders as SymPy reads it, such as `c0*tanh(c1*x) + c2`."""
    return to_text(program, ["x", *(f"c{index}" for index in range(max(program.variables, default=0)))])
