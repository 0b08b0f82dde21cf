"""The process in which SymPy simplifies: it reads an equation's JSON, and prints a line for each other form."""

import json
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import reduce

import sympy

from symlab.expression.operators import COMPARISONS, OPERATORS, SPECIAL_FUNCTIONS, Operator
from symlab.expression.printing.symbolic import FORMS, number
from symlab.expression.program import Program
from symlab.expression.terms import merge_constants, sum_of
from symlab.model.file import equation_from_json, equation_to_json

# SymPy sees these as unknown functions. It would take minutes over them, or mistake their meaning.
_OPAQUE = {
    "min",
    "max",
    "abs",
    "cbrt",
    "step",
    "equal",
    "log2",
    "log10",
    *COMPARISONS,
    *SPECIAL_FUNCTIONS,
    *(n for n, op in OPERATORS.items() if op.protects),
}
_NEVER_NEGATIVE = ("abs", "psqrt")
_IGNORE_SIGN = ("abs", "psqrt", "plog", "plog2", "plog10")
# Quickest first, since time may run out.
_STRATEGIES: tuple[Callable[[sympy.Expr], sympy.Expr], ...] = (
    lambda expression: expression,
    sympy.factor_terms,
    lambda expression: sympy.collect(expression, sorted(expression.free_symbols, key=str)),
    sympy.expand_mul,
    sympy.expand,
    sympy.simplify,
)


def evaluated(program: Program) -> sympy.Expr:
    """Return the program with SymPy's automatic rules applied, over the real symbols x0, x1, …."""
    return merge_constants(program).fold(lambda index: sympy.Symbol(f"x{index}", real=True), number, _apply)


def _apply(operator: Operator, *arguments: sympy.Expr) -> sympy.Expr:
    name, first, last = operator.name, arguments[0], arguments[-1]
    if name not in _OPAQUE:
        form = FORMS[name](*arguments)
        return form.func(*(part.func(*part.args) if part.args else part for part in form.args))
    if name in _IGNORE_SIGN:
        first = first.args[0] if first.func.__name__ == "_abs" else first
        arguments = (-first if first.could_extract_minus_sign() else first,)
    if (name in ("min", "max") and first == last) or (
        name == "abs" and first.func.__name__[1:] in _NEVER_NEGATIVE
    ):
        return first
    if name == "pdiv" and (first == last or last == 0):
        return sympy.S.One
    if name in ("min", "max"):
        arguments = tuple(sympy.ordered(arguments))
    return sympy.Function(f"_{name}", real=True)(*arguments)


def to_program(expression: sympy.Expr) -> Program:
    """Return the program for an expression, or raise ValueError if no program can hold it."""
    if expression.is_Symbol:
        return Program.variable(int(expression.name[1:]))
    if expression.is_Atom:
        if not (expression.is_real and math.isfinite(expression)):
            raise ValueError(f"{expression} is not a finite real number")
        return Program.constant(float(expression))
    if expression.is_Add:
        terms = sorted(expression.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
        return sum_of([_signed(term) for term in terms])
    if expression.is_Mul or (expression.is_Pow and expression.exp.is_negative):
        return _product(expression)
    arguments = [to_program(argument) for argument in expression.args]
    name = expression.func.__name__.lstrip("_").lower()
    if name == "pow" and (special := {2.0: "square", 0.5: "sqrt"}.get(arguments[1].value or 0)):
        return Program.apply(special, arguments[0])
    if name not in OPERATORS or OPERATORS[name].arity != len(arguments):
        raise ValueError(f"there is no operator {name}")
    return Program.apply(name, *arguments)


def _signed(term: sympy.Expr) -> Program:
    return Program.apply("neg", to_program(-term)) if term.could_extract_minus_sign() else to_program(term)


def _product(expression: sympy.Expr) -> Program:
    above, below = [], []
    for factor in sympy.Mul.make_args(expression):
        if factor.is_Pow and factor.exp.is_negative:
            below.append(to_program(factor.base**-factor.exp))
        else:
            above.append(to_program(factor))
    top = reduce(lambda left, right: Program.apply("mul", left, right), above or [Program.constant(1)])
    return reduce(lambda left, right: Program.apply("div", left, right), below, top)


def main() -> None:
    equation = equation_from_json(json.load(sys.stdin))

    def offer(program: Program) -> None:
        print(json.dumps(equation_to_json(equation.with_program(program))), flush=True)

    for strategy in _STRATEGIES:
        # SymPy raises errors of every kind, and each only means that this strategy has nothing to offer.
        with suppress(Exception):
            offer(to_program(strategy(evaluated(equation.program))))


if __name__ == "__main__":
    main()
