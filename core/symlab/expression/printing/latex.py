"""One line of mathematics as LaTeX, through SymPy's printer, and the one place where names are escaped."""

import math
import re
import unicodedata
from collections.abc import Mapping
from itertools import groupby

import sympy
from sympy.printing.latex import LatexPrinter

from symlab.expression.operators import OPERATORS, THRESHOLD, Operator, spellings
from symlab.expression.printing.symbolic import FORMS
from symlab.expression.program import Program

_TEXT = {
    **{sign: "\\" + sign for sign in "{}$&#%_"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # These would join a neighbour into a dash or a quotation mark.
    **{sign: "{" + sign + "}" for sign in "-`'"},
}
_MATH = {
    **{letter: "\\" + unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"},
    **{letter: "\\" + unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"},
    "λ": r"\lambda",
    "Λ": r"\Lambda",
    "\N{MICRO SIGN}": r"\mu",
    "\N{OHM SIGN}": r"\Omega",
    **{raised: f"{{}}^{{{sign}}}" for raised, sign in zip("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", strict=True)},
    "°": r"{}^{\circ}",
    "±": r"\pm",
    "×": r"\times",
}
_GREEK = {command[1:] for command in _MATH.values() if command[1:].isalpha()} - {"pm", "times"}
_SYMBOL = re.compile(r"([^\W\d_]+)(?:_?([0-9]+)|_([^\W_]+))?")

# Operators that SymPy lacks, or would reorder or rewrite. A protected one goes by the name that is typed.
_NOTATION = spellings("latex")
_GUARD = r"\quad \text{{if }} \left|{}\right| > {}, \text{{ else }} {}"
_PROTECTIONS = {
    "pdiv": "a / b " + _GUARD.format("b", THRESHOLD, 1),
    "psqrt": r"\sqrt{\left|a\right|}",
    "plog": r"\ln\left|a\right| " + _GUARD.format("a", THRESHOLD, 0),
    "plog2": r"\log_{2}\left|a\right| " + _GUARD.format("a", THRESHOLD, 0),
    "plog10": r"\log_{10}\left|a\right| " + _GUARD.format("a", THRESHOLD, 0),
}

# Whether it is negated, and the rest. Signs move outward, so that none needs brackets.
_Signed = tuple[bool, sympy.Expr]


def escape(name: str) -> str:
    """Return LaTeX for mathematics mode that shows a user's text as it was typed."""
    pieces = []
    for mathematical, run in groupby(name, _MATH.__contains__):
        if mathematical:
            pieces += [_MATH[letter] for letter in run]
        else:
            text = "".join(_TEXT.get(letter, letter) if letter.isprintable() else " " for letter in run)
            pieces.append(r"\text{" + re.sub("(?<= ) ", r"\\ ", text) + "}")
    return pieces[0] if len(pieces) == 1 else "{" + "".join(pieces) + "}"


def symbol_latex(name: str) -> str | None:
    """Return a name such as `tau`, `p0` or `m_Z` as a paper sets it, or None if it is not that simple."""

    def letters(word: str) -> str | None:
        if word in _GREEK:
            return "\\" + word
        if not word.isascii():
            return _MATH.get(word)
        return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"

    if (stem := name.rstrip("'")) != name:
        symbol = symbol_latex(stem)
        return symbol and f"{{{symbol}{name[len(stem) :]}}}"
    match = _SYMBOL.fullmatch(name)
    parts = [letters(word) for word in match.groups() if word] if match else []
    if not parts or None in parts:
        return None
    return parts[0] if len(parts) == 1 else "{}_{{{}}}".format(*parts)


def number_latex(value: float, digits: int | None) -> str:
    """Return a number to `digits` significant figures, or exactly."""
    if value in (math.pi, math.inf):
        return r"\pi" if value == math.pi else r"\infty"
    text = repr(value) if digits is None else f"{value:.{digits}g}"
    mantissa, _, exponent = text.removesuffix(".0").partition("e")
    if not exponent:
        return mantissa
    power = f"10^{{{int(exponent)}}}"
    return power if mantissa == "1" else rf"{mantissa} \times {power}"


def protection_latex(name: str) -> tuple[str, str]:
    """Return the two sides of a protected operator's definition."""
    return _NOTATION[name].format(*"ab"[: OPERATORS[name].arity]), _PROTECTIONS[name]


def to_latex(program: Program, symbols: Mapping[int, str], digits: int | None) -> str:
    """Return the program on one line, with `symbols[i]`, which is LaTeX, for variable i."""
    signed = program.fold(
        lambda index: (False, sympy.Symbol(symbols[index])),
        lambda value: (value < 0, sympy.Symbol(number_latex(abs(value), digits))),
        _build,
    )
    return _Printer({"order": "none", "ln_notation": True, "inv_trig_style": "full"}).doprint(
        _apply_sign(signed)
    )


def _apply_sign(signed: _Signed) -> sympy.Expr:
    negative, expression = signed
    return FORMS["neg"](expression) if negative else expression


def _build(operator: Operator, *arguments: _Signed) -> _Signed:
    name, (negative, first), (last_negative, last) = operator.name, arguments[0], arguments[-1]
    if name == "neg":
        return not negative, first
    if name in ("mul", "div"):
        return negative != last_negative, FORMS[name](first, last)
    if name in ("add", "sub"):
        terms = [_apply_sign(arguments[0]), _apply_sign((last_negative != (name == "sub"), last))]
        return False, FORMS["add"](*(part for term in terms for part in sympy.Add.make_args(term)))
    form = sympy.Function(f"_{name}") if name in _NOTATION else FORMS[name]
    return False, form(*map(_apply_sign, arguments))


class _Printer(LatexPrinter):
    """Prints in the program's own order. Every leaf, numbers included, is a symbol named by its LaTeX."""

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return symbol.name

    def _print_Function(self, call: sympy.Function, exp: str | None = None) -> str:
        notation = _NOTATION.get(call.func.__name__.removeprefix("_"))
        return notation.format(*map(self._print, call.args)) if notation else super()._print_Function(call)

    def _print_Add(self, total: sympy.Add, order: str | None = None) -> str:
        first, *rest = map(self._print, total.args)
        return " ".join([first, *(term if term.startswith("-") else f"+ {term}" for term in rest)])

    def _print_Mul(self, product: sympy.Mul) -> str:
        left, right = product.args
        if left == -1:
            return f"- {self._factor(right)}"
        if right.is_Pow and right.exp == -1:
            return rf"\frac{{{self._print(left)}}}{{{self._print(right.base)}}}"
        first, second = self._factor(left), self._factor(right)
        # Only a leading number may go without a dot: two names side by side would read as one.
        leading_number = left.is_Symbol and first[0].isdigit()
        plain = leading_number and not second[0].isdigit() and not second.startswith((r"\frac", "{"))
        return first + (r"\, " if plain else r" \cdot ") + second

    def _print_Pow(self, power: sympy.Pow) -> str:
        base = self._print(power.base)
        if power.exp is sympy.S.Half:
            return rf"\sqrt{{{base}}}"
        bare = (power.base.is_Symbol and "^" not in base) or isinstance(power.base, sympy.Abs)
        return f"{base if bare else self._add_parens(base)}^{{{self._print(power.exp)}}}"

    def _factor(self, factor: sympy.Expr) -> str:
        return self._add_parens(self._print(factor)) if factor.is_Add else self._print(factor)
