"""The table of operators. Programs and model files refer to an operator by its name here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.expression import special_functions as special
from symlab.expression.special_functions import from_scipy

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


def _comparison(name: str, numpy: np.ufunc, sign: str, latex: str) -> Operator:
    """Return the operator that is 1 where a comparison holds and 0 where it does not. It passes a NaN on."""
    spellings = {
        "c": f"isnan({{0}}) || isnan({{1}}) ? NAN : {{a}} {sign} {{b}}",
        "python": f"np.where(np.isnan({{0}}) | np.isnan({{1}}), np.nan, {{a}} {sign} {{b}})",
        "root": f"(({{a}} {sign} {{b}}) + 0*TMath::TanH({{0}})*TMath::TanH({{1}}))",
        "sympy": f"Piecewise((1, {name.title()}({{a}} - {{b}}, 0)), (0, True))",
        "latex": rf"\left[{{0}} {latex} {{1}}\right]",
    }

    def compare(a: Floats, b: Floats) -> Floats:
        return np.where(np.isnan(a) | np.isnan(b), np.nan, numpy(a, b))

    return Operator(name, compare, ("0", "0"), symbol=sign, spellings=spellings)


def _special(
    name: str, numpy: Callable[..., Floats], slopes: str, spellings: str, latex: str = "", **more: Any
) -> Operator:
    """Return a special function. Semicolons part its slopes, and its spellings in C, Python, ROOT and SymPy.

    A spelling that is only a name is called with the arguments.
    """
    arguments = ", ".join(["{0}", "{1}"][: slopes.count(";") + 1])
    texts = (text if "{" in text else f"{text}({arguments})" for text in spellings.split("; "))
    written = dict(zip(("c", "python", "root", "sympy"), texts, strict=True))
    latex = latex or r"\mathrm{{" + name.replace("_", r"\_") + "}}"
    written["latex"] = rf"{latex}\left({arguments}\right)"
    return Operator(name, numpy, tuple(slopes.split("; ")), spellings=written, **more)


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
        from_scipy("erf"),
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
    _comparison("lt", np.less, "<", "<"),
    _comparison("le", np.less_equal, "<=", r"\leq"),
    _comparison("gt", np.greater, ">", ">"),
    _comparison("ge", np.greater_equal, ">=", r"\geq"),
    _comparison("eq", np.equal, "==", "="),
    _comparison("ne", np.not_equal, "!=", r"\neq"),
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

# The slopes of ln Γ and of Landau's density are central differences, which are right to nine figures.
_DIGAMMA = "(lgamma(1.000001*a) - lgamma(0.999999*a))/(2e-6*a)"
_FADDEEVA = "exp(-({a} + I*{b})**2)*erfc({b} - I*{a})"
_SPECIAL = (
    _special(
        "erfc",
        from_scipy("erfc"),
        f"{-2 / special.ROOT_PI}*exp(-a^2)",
        "erfc; special.erfc; TMath::Erfc; erfc",
    ),
    _special(
        "log_erfc",
        special.log_erfc,
        f"{-2 / special.ROOT_PI}*exp(-a^2 - v)",
        "symlab_log_erfc; np.log(2) + special.log_ndtr(-np.sqrt(2)*{a}); "
        "({a} < 26 ? TMath::Log(TMath::Erfc({0})) : -{a}*{a} "
        "- TMath::Log(sqrt(TMath::Pi())*({a} + 0.5/({a} + 1/{a})))); "
        "log(erfc({0}))",
        r"\ln\mathrm{{erfc}}",
    ),
    _special(
        "expm1",
        np.expm1,
        "v + 1",
        "expm1; np.expm1; (2*TMath::Exp({a}/2)*TMath::SinH({a}/2)); (exp({0}) - 1)",
    ),
    _special(
        "log1p",
        np.log1p,
        "1/(1 + a)",
        "log1p; np.log1p; (2*TMath::ATanH({a}/(2 + {a}))); log(1 + {0})",
        fails="the logarithm of zero or a negative number",
    ),
    _special(
        "gamma",
        from_scipy("gamma"),
        f"v*{_DIGAMMA}",
        "tgamma; special.gamma; TMath::Gamma; gamma",
        r"\Gamma",
        fails="a pole of the gamma function",
        aliases=("tgamma",),
    ),
    _special(
        "lgamma",
        from_scipy("gammaln"),
        _DIGAMMA,
        "lgamma; special.gammaln; TMath::LnGamma; log(Abs(gamma({0})))",
        r"\ln\Gamma",
        fails="a pole of the gamma function",
        aliases=("gammaln", "lngamma"),
    ),
    _special(
        "sinc",
        special.sinc,
        "sdiv(cos(a) - v, a)",
        "{a} == 0 ? 1.0 : sin({0})/{a}; np.sinc({a}/np.pi); ((TMath::Sin({0}) + ({a} == 0))/({a} + ({a} == 0))); sinc",
        parity=EVEN,
    ),
    _special(
        "sign",
        np.sign,
        "0",
        "{a} > 0 ? 1.0 : {a} < 0 ? -1.0 : {a}; np.sign; (({a} > 0) - ({a} < 0) + 0*TMath::TanH({0})); sign",
        r"\mathrm{{sgn}}",
        parity=ODD,
        aliases=("sgn",),
    ),
    _special(
        "j0",
        from_scipy("j0"),
        "-j1(a)",
        "j0; special.j0; TMath::BesselJ0; besselj(0, {0})",
        "J_{{0}}",
        parity=EVEN,
        aliases=("besselj0",),
    ),
    _special(
        "j1",
        from_scipy("j1"),
        "j0(a) - sdiv(v, a) - equal(a, 0)/2",
        "j1; special.j1; TMath::BesselJ1; besselj(1, {0})",
        "J_{{1}}",
        parity=ODD,
        aliases=("besselj1",),
    ),
    _special(
        "lambertw",
        special.lambertw,
        "exp(-v)/(1 + v)",
        "symlab_lambertw; np.where({a} >= -1/np.e, special.lambertw({0}).real, np.nan); symlab_lambertw; "
        "re(LambertW({0}))",
        "W",
        fails="Lambert's function of a number below -1/e",
    ),
    _special(
        "landau_density",
        special.landau,
        "(landau_density(a + 1e-5) - landau_density(a - 1e-5))/2e-5",
        "symlab_landau_density; stats.landau.pdf({0}, np.log(np.pi/2), np.pi/2); TMath::Landau; "
        "(Integral(exp(-Symbol('_t')*(log(Symbol('_t')) + {a}))*sin(pi*Symbol('_t')), (Symbol('_t'), 0, oo))/pi)",
    ),
    # The two parts of Faddeeva's function of a + ib. The first is Voigt's profile.
    _special(
        "wofz_real",
        lambda a, b: special.wofz(a, b).real,
        f"2*(b*wofz_imag(a, b) - a*v); 2*(a*wofz_imag(a, b) + b*v) - {2 / special.ROOT_PI}",
        "symlab_wofz_real; np.where({b} >= 0, special.wofz({a} + 1j*{b}).real, np.nan); "
        f"(sqrt(TMath::Pi())*TMath::Voigt({{0}}, sqrt(0.5), 2*{{b}}, 5)); re({_FADDEEVA}, evaluate=False)",
        r"\mathrm{{Re}}\,w",
        fails="a negative width",
    ),
    _special(
        "wofz_imag",
        lambda a, b: special.wofz(a, b).imag,
        f"{2 / special.ROOT_PI} - 2*(a*v + b*wofz_real(a, b)); 2*(b*v - a*wofz_real(a, b))",
        "symlab_wofz_imag; np.where({b} >= 0, special.wofz({a} + 1j*{b}).imag, np.nan); symlab_wofz_imag; "
        f"im({_FADDEEVA}, evaluate=False)",
        r"\mathrm{{Im}}\,w",
        fails="a negative width",
    ),
)

OPERATORS = {operator.name: operator for operator in (*_TABLE, *_SPECIAL)}
SPECIAL_FUNCTIONS = frozenset(operator.name for operator in _SPECIAL)
COMPARISONS = frozenset(("lt", "le", "gt", "ge", "eq", "ne"))
# A product with one of these among its factors is 0 where that is, whatever the other factor is.
SWITCHES = COMPARISONS | {"step"}
PROTECTED_FORM = {operator.protects: name for name, operator in OPERATORS.items() if operator.protects}


def spellings(language: str) -> dict[str, str]:
    """Return the templates of the operators that a language writes in a way of its own."""
    return {
        entry.name: entry.spellings[language] for entry in OPERATORS.values() if language in entry.spellings
    }
