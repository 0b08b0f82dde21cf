"""A program as infix text: a formula that the parser reads back to the same values, or a line of code."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from symlab.expression.operators import COMPARISONS, Operator
from symlab.expression.program import Program

SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
PRECEDENCE = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}
# A number as programs write it. The patterns suit both `re` and Arrow.
UNSIGNED_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
PLAIN_NUMBER = f"[-+]?{UNSIGNED_NUMBER}"

_Piece = tuple[str, int]


def to_text(program: Program, names: Sequence[str], digits: int | None = None) -> str:
    """Return the formula, with exact constants unless `digits` limits their significant figures."""
    return to_infix(program, [name_text(name) for name in names], partial(number_text, digits=digits), {})


def to_infix(
    program: Program, names: Sequence[str], number: Callable[[float], str], templates: Mapping[str, str]
) -> str:
    """Return the program in some language, in which the operators in `templates` are written differently.

    A template has `{0}` and `{1}` for its arguments, or `{a}` and `{b}` where they may need brackets.
    """

    def constant(value: float) -> _Piece:
        text = number(value)
        return text, SIGN if text.startswith("-") else ATOM

    def operator(entry: Operator, *arguments: _Piece) -> _Piece:
        if entry.name not in templates:
            return _operator(entry, *arguments)
        a, b = _wrap(arguments[0], ATOM), _wrap(arguments[-1], ATOM)
        return templates[entry.name].format(*(text for text, _ in arguments), a=a, b=b), ATOM

    return program.fold(lambda index: (names[index], ATOM), constant, operator)[0]


def number_text(value: float, digits: int | None = None) -> str:
    """Return the shortest text that reads back as `value`, or `value` to `digits` significant figures."""
    if digits is None:
        text = repr(float(value)).removesuffix(".0")
        # A long row of zeros is easier to read as an exponent.
        is_round = text.endswith("00000") and abs(value) >= 1e6
        return f"{value:.{len(text.strip('-0'))}g}" if is_round else text
    rounded = f"{value:.{digits}g}"
    return rounded if abs(value) >= 1e6 else number_text(float(rounded))


def name_text(name: str) -> str:
    """Return a column name as a formula spells it: in backticks unless it is a plain word."""
    return name if name.isidentifier() and name.isascii() else "`" + name.replace("`", "``") + "`"


def _wrap(piece: _Piece, least: int) -> str:
    return piece[0] if piece[1] >= least else f"({piece[0]})"


def _operator(operator: Operator, *arguments: _Piece) -> _Piece:
    if operator.name == "neg":
        return "-" + _wrap(arguments[0], POWER), SIGN
    if operator.name == "square":
        return _wrap(arguments[0], ATOM) + "**2", POWER
    if operator.symbol is None:
        return f"{operator.name}({', '.join(text for text, _ in arguments)})", ATOM
    left, right = arguments
    if operator.name in COMPARISONS:
        return f"({left[0]} {operator.symbol} {right[0]})", ATOM
    symbol, level = operator.symbol, PRECEDENCE[operator.symbol]
    if level == POWER:
        return f"{_wrap(left, ATOM)}**{_wrap(right, ATOM)}", POWER
    if level == PRODUCT:
        return f"{_wrap(left, PRODUCT)}{symbol}{_wrap(right, POWER)}", PRODUCT
    # Brackets on the right stay even in a sum: floating-point addition is not associative.
    term = _wrap(right, PRODUCT)
    if term.startswith("-"):
        symbol, term = "-" if symbol == "+" else "+", term[1:]
    return f"{left[0]} {symbol} {term}", SUM
