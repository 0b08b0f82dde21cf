"""Text that `sympy.sympify` reads with nothing else defined."""

import builtins
import keyword
from dataclasses import replace

import sympy

from symlab.export.code import CAN_GIVE_NAN, Language, exported_program, nesting
from symlab.expression.operators import COMPARISONS, THRESHOLD, Operator, spellings
from symlab.expression.program import Program
from symlab.model import Model

_BASES = {"plog": "", "plog2": "/log(2)", "plog10": "/log(10)"}
# SymPy makes 0 of x - x, and cannot then compile a division by it. Above the threshold, 1e-300 changes nothing.
_QUOTIENT = "{a}/({1} + 1e-300)"
_SPELLINGS = spellings("sympy")
_PLAIN = Language(_SPELLINGS | {"sdiv": _SPELLINGS["sdiv"].replace("{a} / {b}", _QUOTIENT)}, "oo", "nan")
_STEPS = replace(
    _PLAIN, templates={**_PLAIN.templates, "pdiv": _PLAIN.templates["pdiv"].replace("{a}/{b}", _QUOTIENT)}
)


def _held(function: str, *arguments: str) -> str:
    return f"{function}({', '.join(arguments)}, evaluate=False)"


def _above_threshold(argument: str) -> str:
    """Return text whose value is 1 or 0. Anything to the power 0 is 1, which is what protection needs."""
    return _held("Max", "0", _held("sign", f"{_held('Abs', argument)} - {THRESHOLD}"))


# SymPy takes exponential time to simplify nested Abs, Max, Min and Piecewise, so here it is given no chance.
_HELD = Language(
    {
        **_PLAIN.templates,
        "abs": _held("Abs", "{0}"),
        "min": _held("Min", "{0}", "{1}"),
        "max": _held("Max", "{0}", "{1}"),
        "cbrt": f"({_held('sign', '{0}')}*cbrt({_held('Abs', '{0}')}))",
        "psqrt": f"sqrt({_held('Abs', '{0}')})",
        "pdiv": f"({_held('Pow', _QUOTIENT, _above_threshold('{1}'))})",
        **{
            name: f"({_held('log', _held('Pow', _held('Abs', '{0}'), _above_threshold('{0}')))}{base})"
            for name, base in _BASES.items()
        },
    },
    "oo",
    "nan",
)
_CONDITIONAL = {"pdiv", *_BASES}
_SLOW = {
    "abs",
    "min",
    "max",
    "cbrt",
    "psqrt",
    "step",
    "equal",
    "smul",
    "sdiv",
    "sign",
    *COMPARISONS,
    *_CONDITIONAL,
}
# Beyond these, SymPy takes too long over one expression, or Python refuses the brackets.
_MOST_NODES, _DEEPEST = 10_000, 40
_TAKEN = {*dir(sympy), *dir(builtins), *keyword.kwlist}


def write(model: Model) -> str:
    """Return one expression or, for a program too large for that, steps and a result as `sympy.cse` does."""
    program = exported_program(model)
    names = [_symbol(name) for name in model.features]
    if language := _language(program):
        return language.expression(program, names) + "\n"
    prefix = "u"
    while any(name.startswith(prefix) for name in model.features):
        prefix += "_"
    steps, result = _STEPS.steps(program, names, prefix, alone=_SLOW)
    return f"([{', '.join(f'({name}, {text})' for name, text in steps)}], {result})\n"


def advice(model: Model) -> str:
    """Return what the user has to know to use this model's text, which is usually nothing."""
    if _language(exported_program(model)):
        return ""
    return (
        "This model is too large for one expression, so it comes in steps: "
        "steps, result = sympify(text), then lambdify(symbols, result, cse=lambda _: (steps, result))."
    )


def _symbol(name: str) -> str:
    return name if name.isidentifier() and name.isascii() and name not in _TAKEN else f"Symbol({name!r})"


def _language(program: Program) -> Language | None:
    """Return the plainest way to write the program as one expression, if there is one."""

    def slow_depth(operator: Operator, *inner: int) -> int:
        return max(inner) + (operator.name in _SLOW)

    if nesting(program) > _DEEPEST or _HELD.written_nodes(program) > _MOST_NODES:
        return None
    # SymPy would divide by the 0 that a protected logarithm has in one of its pieces.
    may_divide_by_zero = "div" in program.postfix and not _BASES.keys().isdisjoint(program.postfix)
    if program.fold(lambda _: 0, lambda _: 0, slow_depth) <= 1 and not may_divide_by_zero:
        return _PLAIN
    # Only Piecewise gives a protection's made-up value for NaN.
    mixed = _CONDITIONAL.intersection(program.postfix) and CAN_GIVE_NAN.intersection(program.postfix)
    return None if mixed else _HELD
