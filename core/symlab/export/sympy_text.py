"""Text that `sympy.sympify` reads with nothing else defined."""

import builtins
import keyword
from dataclasses import replace

import sympy

from symlab.export.code import Language, exported_program, nesting
from symlab.expression.operators import THRESHOLD, Operator
from symlab.expression.program import Program
from symlab.model import Model

_BASES = {"plog": "", "plog2": ", 2", "plog10": ", 10"}
_PIECEWISE = Language(
    {
        "abs": "Abs({0})",
        "min": "Min({0}, {1})",
        "max": "Max({0}, {1})",
        "log2": "log({0}, 2)",
        "log10": "log({0}, 10)",
        "cbrt": "(sign({0})*cbrt(Abs({0})))",
        "psqrt": "sqrt(Abs({0}))",
        "pdiv": f"Piecewise(({{a}}/{{b}}, Abs({{1}}) > {THRESHOLD}), (1, True))",
        **{
            name: f"Piecewise((log(Abs({{0}}){base}), Abs({{0}}) > {THRESHOLD}), (0, True))"
            for name, base in _BASES.items()
        },
    },
    "oo",
    "nan",
)
# SymPy takes exponential time over a Piecewise in the condition of another. Anything to the power 0 is 1.
_STEPPED = replace(
    _PIECEWISE,
    templates={
        **_PIECEWISE.templates,
        "pdiv": f"(({{a}}/{{b}})**Heaviside(Abs({{1}}) - {THRESHOLD}, 0))",
        **{
            name: f"log(Abs({{0}})**Heaviside(Abs({{0}}) - {THRESHOLD}, 0){base})"
            for name, base in _BASES.items()
        },
    },
)
# Beyond these, SymPy takes minutes over one expression, or Python refuses the brackets.
_MOST_NODES, _DEEPEST = 10_000, 60
_TAKEN = {*dir(sympy), *dir(builtins), *keyword.kwlist}


def write(model: Model) -> str:
    """Return one expression or, for a program too large for that, steps and a result as `sympy.cse` does."""
    program = exported_program(model)
    names = [_symbol(name) for name in model.features]
    if _is_one_expression(program):
        return (_STEPPED if _nested_conditions(program) > 1 else _PIECEWISE).expression(program, names) + "\n"
    prefix = "u"
    while any(name.startswith(prefix) for name in model.features):
        prefix += "_"
    steps, result = _PIECEWISE.steps(program, names, lambda number: f"{prefix}{number}")
    return f"([{', '.join(f'({name}, {text})' for name, text in steps)}], {result})\n"


def advice(model: Model) -> str:
    """Return what the user has to know to use this model's text, which is usually nothing."""
    if _is_one_expression(exported_program(model)):
        return ""
    return (
        "This model is too large for one expression, so it comes in steps: "
        "steps, result = sympify(text), then lambdify(symbols, result, cse=lambda _: (steps, result))."
    )


def _symbol(name: str) -> str:
    return name if name.isidentifier() and name.isascii() and name not in _TAKEN else f"Symbol({name!r})"


def _is_one_expression(program: Program) -> bool:
    return nesting(program) <= _DEEPEST and _PIECEWISE.written_nodes(program) <= _MOST_NODES


def _nested_conditions(program: Program) -> int:
    def count(operator: Operator, *inner: int) -> int:
        return max(inner) + (operator.name == "pdiv" or operator.name in _BASES)

    return program.fold(lambda _: 0, lambda _: 0, count)
