"""The table of operators. Programs and model files refer to an operator by its name here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symlab.arrays import Floats

# At or below this magnitude gplearn's protected operators give a made-up value.
THRESHOLD = 0.001

EVEN, ODD = 1, -1


@dataclass(frozen=True)
class Operator:
    """All that is known of one operator, apart from its compiled kernel.

    `slopes` has its derivative by each argument, as a formula in the arguments `a` and `b` and the value `v`.
    `fails` says where it has no value. `symbol` is its infix sign, `aliases` are other names that may be typed,
    and `protects` names the plain operator that it stands in for.

    `spellings` has a template for each of c, python, root, sympy and latex that does not write it as
    `name(arguments)`: `{0}` and `{1}` are the arguments, or `{a}` and `{b}` where they may need brackets.
    """

    name: str
    numpy: Callable[..., Floats]
    slopes: tuple[str, ...]
    parity: int = 0
    fails: str = ""
    symbol: str | None = None
    aliases: tuple[str, ...] = ()
    protects: str | None = None
    spellings: Mapping[str, str] = field(default_factory=dict, compare=False)
    arity: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "arity", len(self.slopes))


def _function(
    name: str, numpy: Callable[..., Floats], slope: str, root: str, latex: str = "", **more: Any
) -> Operator:
    """Return a function of one argument that NumPy has, and that ROOT's TMath calls `root`."""
    # TMath's, because TTree::Draw's own sqrt, log, exp and asin make up a value outside their domains.
    spellings = {"python": f"np.{numpy.__name__}({{0}})", "root": f"TMath::{root}({{0}})"}
    spellings |= more.pop("spellings", {}) | ({"latex": latex + r"\left({0}\right)"} if latex else {})
    return Operator(name, numpy, (slope,), spellings=spellings, **more)


def _extremum(name: str, numpy: Callable[..., Floats], sign: str, slopes: tuple[str, str]) -> Operator:
    spellings = {
        # C's own fmin and fmax would hide a NaN.
        "c": f"isnan({{0}}) || {{a}} {sign} {{b}} ? {{a}} : {{b}}",
        "python": f"np.{numpy.__name__}({{0}}, {{1}})",
        "root": f"TMath::{name.title()}({{0}}, {{1}})",
        "sympy": f"{name.title()}({{0}}, {{1}})",
        "latex": rf"\{name}\left({{0}}, {{1}}\right)",
    }
    return Operator(name, numpy, slopes, spellings=spellings)


def _switched(
    name: str, numpy: Callable[..., Floats], slopes: tuple[str, str], sign: str, is_off: str
) -> Operator:
    """Return the product or quotient that is 0 wherever a factor is, even if the other has no value there."""

    def switched(a: Floats, b: Floats) -> Floats:
        return np.where((a == 0) | ((b == 0) & (name == "mul")), 0.0, numpy(a, b))

    conditions = is_off.split(" || ")
    spellings = {
        "c": f"{is_off} ? 0.0 : {{a}} {sign} {{b}}",
        "root": f"({is_off} ? 0.0 : {{a}} {sign} {{b}})",
        "python": f"np.where({' | '.join(f'({each})' for each in conditions)}, 0.0, np.{numpy.__name__}({{0}}, {{1}}))",
        "sympy": "Piecewise((0, {}), ({{a}} {} {{b}}, True))".format(
            " | ".join(f"Eq({each.removesuffix(' == 0')}, 0)" for each in conditions), sign
        ),
        "latex": rf"\mathrm{{{{s{name}}}}}\left({{0}}, {{1}}\right)",
    }
    return Operator(
        f"s{name}", switched, slopes, fails="a division by zero" * (name == "div"), spellings=spellings
    )


def _logarithms(base: str) -> tuple[Operator, Operator]:
    """Return the plain and the protected logarithm to a base, which is empty for e."""
    name, log = f"log{base}", getattr(np, f"log{base}")
    over, index = (f"/log({base})", f"_{{{{{base}}}}}") if base else ("", "")
    plain = _function(
        name,
        log,
        f"1/a{over}",
        name.title(),
        rf"\log{index}" if base else "",
        fails="the logarithm of zero or a negative number",
        aliases=() if base else ("ln",),
        spellings={"sympy": f"(log({{0}}){over})"} if base else {},
    )
    return plain, Operator(
        f"p{name}",
        lambda a: np.where(np.abs(a) > THRESHOLD, log(np.abs(a)), 0.0),
        (f"step(abs(a) - {THRESHOLD})/a{over}",),
        protects=name,
        spellings={
            "c": f"fabs({{0}}) > {THRESHOLD} ? {name}(fabs({{0}})) : 0.0",
            "python": f"np.where(np.abs({{0}}) > {THRESHOLD}, np.{name}(np.abs({{0}})), 0.0)",
            "root": f"TMath::{name.title()}(pow(abs({{0}}), abs({{0}}) > {THRESHOLD}))",
            "sympy": f"Piecewise((log(Abs({{0}})){over}, Abs({{0}}) > {THRESHOLD}), (0, True))",
            "latex": rf"\mathrm{{{{plog}}}}{index}\left({{0}}\right)",
        },
    )


def _erf(a: Floats) -> Floats:
    # SciPy takes longer to load than most predictions take.
    from scipy.special import erf

    return erf(a)


_BEYOND_ONE = "{} of a number outside -1 to 1"

_TABLE = (
    Operator("add", np.add, ("1", "1"), symbol="+"),
    Operator("sub", np.subtract, ("1", "-1"), symbol="-"),
    Operator("mul", np.multiply, ("b", "a"), symbol="*"),
    Operator("div", np.divide, ("1/b", "-v/b"), fails="a division by zero", symbol="/"),
    _switched("mul", np.multiply, ("b", "a"), "*", "{a} == 0 || {b} == 0"),
    _switched("div", np.divide, ("1/b", "-v/b"), "/", "{a} == 0"),
    Operator(
        "pow",
        np.power,
        ("b*a^(b - 1)", "v*log(a)"),
        fails="a power that is not a finite real number",
        symbol="**",
        aliases=("power",),
        spellings={"c": "pow({0}, {1})", "python": "np.power({0}, {1})", "root": "TMath::Power({0}, {1})"},
    ),
    _extremum("min", np.minimum, "<", ("step(b - a)", "step(a - b)")),
    _extremum("max", np.maximum, ">", ("step(a - b)", "step(b - a)")),
    Operator(
        "atan2",
        np.arctan2,
        ("b/(a^2 + b^2)", "-a/(a^2 + b^2)"),
        aliases=("arctan2",),
        spellings={
            "python": "np.arctan2({0}, {1})",
            "root": "TMath::ATan2({0}, {1})",
            "latex": r"\mathrm{{atan2}}\left({0}, {1}\right)",
        },
    ),
    Operator("neg", np.negative, ("-1",)),
    _function(
        "abs",
        np.abs,
        "2*step(a) - 1",
        "Abs",
        parity=EVEN,
        aliases=("fabs",),
        spellings={"c": "fabs({0})", "sympy": "Abs({0})"},
    ),
    _function("square", np.square, "2*a", "Sq", spellings={"c": "{a}*{a}"}),
    _function("sqrt", np.sqrt, "0.5/v", "Sqrt", fails="the square root of a negative number"),
    Operator(
        "cbrt",
        np.cbrt,
        ("1/(3*v^2)",),
        parity=ODD,
        spellings={
            "python": "np.cbrt({0})",
            "sympy": "(sign({0})*cbrt(Abs({0})))",
            "latex": r"\sqrt[3]{{{0}}}",
        },
    ),
    _function("exp", np.exp, "v", "Exp", r"\exp"),
    *_logarithms(""),
    *_logarithms("2"),
    *_logarithms("10"),
    _function("sin", np.sin, "cos(a)", "Sin", parity=ODD),
    _function("cos", np.cos, "-sin(a)", "Cos", parity=EVEN),
    _function("tan", np.tan, "1 + v^2", "Tan", parity=ODD),
    _function(
        "asin",
        np.arcsin,
        "1/sqrt(1 - a^2)",
        "ASin",
        parity=ODD,
        fails=_BEYOND_ONE.format("asin"),
        aliases=("arcsin",),
    ),
    _function(
        "acos", np.arccos, "-1/sqrt(1 - a^2)", "ACos", fails=_BEYOND_ONE.format("acos"), aliases=("arccos",)
    ),
    _function("atan", np.arctan, "1/(1 + a^2)", "ATan", parity=ODD, aliases=("arctan",)),
    _function("sinh", np.sinh, "cosh(a)", "SinH", parity=ODD),
    _function("cosh", np.cosh, "sinh(a)", "CosH", parity=EVEN),
    _function("tanh", np.tanh, "1 - v^2", "TanH", parity=ODD),
    _function(
        "asinh", np.arcsinh, "1/sqrt(1 + a^2)", "ASinH", r"\mathrm{{asinh}}", parity=ODD, aliases=("arcsinh",)
    ),
    _function(
        "atanh",
        np.arctanh,
        "1/(1 - a^2)",
        "ATanH",
        r"\mathrm{{atanh}}",
        parity=ODD,
        fails=_BEYOND_ONE.format("atanh"),
        aliases=("arctanh",),
    ),
    _function(
        "erf",
        _erf,
        "2/sqrt(pi)*exp(-a^2)",
        "Erf",
        r"\mathrm{{erf}}",
        parity=ODD,
        spellings={"python": "np.vectorize(math.erf, otypes=[float])({0})"},
    ),
    # Heaviside's switch: 0 below zero, 1 above it, and 1/2 at it.
    Operator(
        "step",
        lambda a: np.heaviside(a, 0.5),
        ("0",),
        aliases=("heaviside",),
        spellings={
            "c": "{a} > 0 ? 1.0 : {a} < 0 ? 0.0 : {a} + 0.5",
            "python": "np.heaviside({0}, 0.5)",
            # The last term passes a NaN on.
            "root": "(0.5*({a} > 0) + 0.5*({a} >= 0) + 0*TMath::TanH({0}))",
            # SymPy's own Heaviside would make 1 of a NaN.
            "sympy": "((1 + sign({0}))/2)",
            "latex": r"\theta\left({0}\right)",
        },
    ),
    # Kronecker's delta, which picks a group's own parameter.
    Operator(
        "equal",
        lambda a, b: 1.0 * np.equal(a, b),
        ("0", "0"),
        spellings={
            "c": "{a} == {b} ? 1.0 : 0.0",
            "python": "1.0*np.equal({0}, {1})",
            "root": "(1.0*({a} == {b}))",
            "sympy": "Piecewise((1, Eq({a} - {b}, 0)), (0, True))",
            "latex": r"\delta\left({0}, {1}\right)",
        },
    ),
    Operator(
        "pdiv",
        lambda a, b: np.where(np.abs(b) > THRESHOLD, np.divide(a, b), 1.0),
        (f"step(abs(b) - {THRESHOLD})/b", f"-step(abs(b) - {THRESHOLD})*v/b"),
        protects="div",
        spellings={
            "c": f"fabs({{1}}) > {THRESHOLD} ? {{a}}/{{b}} : 1.0",
            "python": f"np.where(np.abs({{1}}) > {THRESHOLD}, np.divide({{0}}, {{1}}), 1.0)",
            # TTree::Draw misreads one ?: inside another. Anything to the power of a false condition is 1.
            "root": f"pow({{a}}/{{b}}, abs({{1}}) > {THRESHOLD})",
            "sympy": f"Piecewise(({{a}}/{{b}}, Abs({{1}}) > {THRESHOLD}), (1, True))",
            "latex": r"\mathrm{{pdiv}}\left({0}, {1}\right)",
        },
    ),
    Operator(
        "psqrt",
        lambda a: np.sqrt(np.abs(a)),
        ("0.5*v/a",),
        protects="sqrt",
        spellings={
            "c": "sqrt(fabs({0}))",
            "python": "np.sqrt(np.abs({0}))",
            "root": "sqrt(abs({0}))",
            "sympy": "sqrt(Abs({0}))",
            "latex": r"\mathrm{{psqrt}}\left({0}\right)",
        },
    ),
)

OPERATORS = {operator.name: operator for operator in _TABLE}
PROTECTED_FORM = {operator.protects: name for name, operator in OPERATORS.items() if operator.protects}


def spellings(language: str) -> dict[str, str]:
    """Return the templates of the operators that a language writes in a way of its own."""
    return {entry.name: entry.spellings[language] for entry in _TABLE if language in entry.spellings}
