"""A program's terms: as they are written, or as `algebra` collects them.

`merge_constants` stands apart from that algebra because it must keep every row that has no value so: x/x is not 1.
"""

import math
from collections.abc import Sequence

import numpy as np

from symlab.expression.algebra import Grammar, opened, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import Sum
from symlab.expression.operators import OPERATORS, Operator
from symlab.expression.program import Node, Program

_ANYTHING = Grammar(frozenset(OPERATORS), frozenset())
_ONE = Program.constant(1)

# A coefficient, and what it multiplies: the constant 1 if there is nothing else.
Scaled = tuple[float, Program]


def collected(program: Program) -> Sum:
    """Return the program's terms, with constant factors multiplied in and like terms made one.

    It has the program's value wherever that has one. Raises ArithmeticError if a constant part has none.
    """
    try:
        return opened(simplify(from_program(program), _ANYTHING))
    except RecursionError:
        raise ArithmeticError("it is nested too deeply") from None


def as_program(form: Sum) -> Program:
    program = to_program(form, _ANYTHING.functions)
    assert program is not None
    return program


def additive_terms(program: Program) -> list[Program]:
    """Return terms that add up to the program: `2*(x - y) + x` gives `3*x` and `-2*y`."""
    try:
        return [as_program((term,)) for term in collected(program)]
    except ArithmeticError:
        return signed_summands(program)


def signed_summands(program: Program) -> list[Program]:
    """Return the terms as they are written, each with its sign."""
    return [Program.apply("neg", term) if subtracted else term for subtracted, term in summands(program)]


def summands(program: Program) -> list[tuple[bool, Program]]:
    """Return the operands of the outermost chain of + and -, each with whether it is subtracted."""
    found = []
    pending = [(False, program)]
    while pending:
        subtracted, part = pending.pop()
        if part.postfix[-1] in ("add", "sub"):
            left, right = part.arguments()
            pending += [(subtracted != (part.postfix[-1] == "sub"), right), (subtracted, left)]
        else:
            found.append((subtracted, part))
    return found


def sum_of(terms: Sequence[Program]) -> Program:
    """Return the sum of the terms, which is 0 if there are none."""
    postfix: list[Node] = list(terms[0].postfix) if terms else [0.0]
    for term in terms[1:]:
        negated = term.postfix[-1] == "neg"
        postfix += (*term.postfix[:-1], "sub") if negated else (*term.postfix, "add")
    return Program(tuple(postfix))


def scaled(coefficient: float, program: Program) -> Program:
    """Return `coefficient` times the program, in the fewest nodes."""
    if program.value is not None:
        return Program.constant(coefficient * program.value)
    if abs(coefficient) == 1:
        return program if coefficient > 0 else Program.apply("neg", program)
    return Program.apply("mul", Program.constant(coefficient), program)


def split_coefficient(program: Program) -> Scaled:
    """Return the program's constant factor and the rest, in which constants are merged likewise."""
    return program.fold(lambda index: (1.0, Program.variable(index)), lambda value: (value, _ONE), _merge)


def merge_constants(program: Program) -> Program:
    """Return the program with its constant parts worked out and each product's constants made one."""
    return scaled(*split_coefficient(program))


def _merge(operator: Operator, *arguments: Scaled) -> Scaled:
    constant = all(rest == _ONE for _, rest in arguments)
    if constant or operator.name in ("mul", "div", "neg", "square"):
        factors = [factor for factor, _ in arguments]
        with np.errstate(all="ignore"):
            coefficient = float(operator.numpy(*np.array(factors)))
        if math.isfinite(coefficient) and (constant or coefficient != 0):
            return coefficient, _ONE if constant else _product(operator, [rest for _, rest in arguments])
    return 1.0, Program.apply(operator.name, *(scaled(*argument) for argument in arguments))


def _product(operator: Operator, rests: list[Program]) -> Program:
    """Return what is left of a product, a quotient, a negation or a square without its coefficients."""
    if operator.name == "neg" or rests[-1] == _ONE:
        return rests[0]
    if operator.name == "mul" and rests[0] == _ONE:
        return rests[1]
    return Program.apply(operator.name, *rests)
