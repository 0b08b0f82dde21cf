"""The bridge to SymPy. Expressions are built unevaluated, or SymPy would turn `x/x` into 1."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sympy

from symlab.expression.operators import COMPARISONS, OPERATORS, THRESHOLD, Operator
from symlab.expression.program import Program


class NamedOperator(sympy.Function):
    """An operator that SymPy lacks. `lambdify` computes it, and `rewrite(Piecewise)` spells it out."""

    definition: ClassVar[Callable[..., sympy.Expr]]

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        return cls.definition(*arguments) if all(argument.is_Number for argument in arguments) else None

    def _eval_evalf(self, precision: int) -> sympy.Expr | None:
        return type(self).definition(*self.args)._eval_evalf(precision) if self.is_number else None

    def _eval_rewrite_as_Piecewise(self, *arguments: sympy.Expr, **_: Any) -> sympy.Expr:
        return type(self).definition(*arguments)

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        real = [sympy.Dummy(real=True) for _ in self.args]
        return type(self).definition(*real).diff(real[argindex - 1]).subs(zip(real, self.args, strict=True))


def _named(name: str, definition: Callable[..., sympy.Expr]) -> Callable[..., sympy.Expr]:
    def compute(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return OPERATORS[name].numpy(*arguments)[()]

    # SymPy's own cbrt is the complex root, and `lambdify` would find that under the same name.
    label = "real_cbrt" if name == "cbrt" else name
    members = {"definition": staticmethod(definition), "_imp_": staticmethod(compute)}
    return type(label, (NamedOperator,), {**members, "__module__": __name__})


def _protected_log(base: sympy.Expr, a: sympy.Expr) -> sympy.Expr:
    return sympy.Piecewise((sympy.log(abs(a), base), abs(a) > THRESHOLD), (0, True))


pdiv = _named("pdiv", lambda a, b: sympy.Piecewise((a / b, abs(b) > THRESHOLD), (1, True)))
psqrt = _named("psqrt", lambda a: sympy.sqrt(abs(a)))
plog = _named("plog", partial(_protected_log, sympy.E))
plog2 = _named("plog2", partial(_protected_log, 2))
plog10 = _named("plog10", partial(_protected_log, 10))
smul = _named("smul", lambda a, b: sympy.Piecewise((0, sympy.Eq(a, 0) | sympy.Eq(b, 0)), (a * b, True)))
sdiv = _named("sdiv", lambda a, b: sympy.Piecewise((0, sympy.Eq(a, 0)), (a / b, True)))
step = _named("step", sympy.Heaviside)
equal = _named("equal", lambda a, b: sympy.Piecewise((1, sympy.Eq(a - b, 0)), (0, True)))
real_cbrt = _named("cbrt", lambda a: sympy.Piecewise((-sympy.cbrt(-a), a < 0), (sympy.cbrt(a), True)))


def _holds(relation: Any, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    return sympy.Piecewise((1, relation(a, b)), (0, True))


def _faddeeva(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    return sympy.exp(-((a + sympy.I * b) ** 2)) * sympy.erfc(b - sympy.I * a)


_T = sympy.Dummy("t", positive=True)
_DEFINITIONS: dict[str, Callable[..., sympy.Expr]] = {
    **{name: partial(_holds, getattr(sympy, name.title())) for name in COMPARISONS},
    "log_erfc": lambda a: sympy.log(sympy.erfc(a)),
    "expm1": lambda a: sympy.exp(a) - 1,
    "log1p": lambda a: sympy.log(1 + a),
    "lgamma": lambda a: sympy.log(abs(sympy.gamma(a))),
    "j0": partial(sympy.besselj, 0),
    "j1": partial(sympy.besselj, 1),
    "lambertw": sympy.LambertW,
    "landau_density": lambda a: (
        sympy.Integral(sympy.exp(-_T * (sympy.log(_T) + a)) * sympy.sin(sympy.pi * _T), (_T, 0, sympy.oo))
        / sympy.pi
    ),
    "wofz_real": lambda a, b: sympy.re(_faddeeva(a, b)),
    "wofz_imag": lambda a, b: sympy.im(_faddeeva(a, b)),
}
# They need names in this module, or an expression could not be pickled.
globals().update({name: _named(name, definition) for name, definition in _DEFINITIONS.items()})

_add, _mul, _pow = (partial(kind, evaluate=False) for kind in (sympy.Add, sympy.Mul, sympy.Pow))


def _log(base: int, a: sympy.Expr) -> sympy.Expr:
    return _mul(sympy.log(a, evaluate=False), _pow(sympy.log(base), -1))


# The operators that are one SymPy function each.
_FUNCTIONS: dict[str, Any] = {
    **{name: function for name in OPERATORS if isinstance(function := getattr(sympy, name, None), type)},
    **{name: globals()[name] for name in _DEFINITIONS},
    "min": sympy.Min,
    "max": sympy.Max,
    "abs": sympy.Abs,
    "step": step,
    "equal": equal,
    "cbrt": real_cbrt,
    "smul": smul,
    "sdiv": sdiv,
    "pdiv": pdiv,
    "psqrt": psqrt,
    "plog": plog,
    "plog2": plog2,
    "plog10": plog10,
}
FORMS: dict[str, Callable[..., sympy.Expr]] = {
    "add": _add,
    "sub": lambda a, b: _add(a, _mul(-1, b)),
    "mul": _mul,
    "div": lambda a, b: _mul(a, _pow(b, -1)),
    "pow": _pow,
    "neg": lambda a: _mul(-1, a),
    "square": lambda a: _pow(a, 2),
    "sqrt": lambda a: _pow(a, sympy.S.Half),
    "log2": partial(_log, 2),
    "log10": partial(_log, 10),
    **{name: partial(function, evaluate=False) for name, function in _FUNCTIONS.items()},
}


def number(value: float) -> sympy.Expr:
    """Return a constant that SymPy prints with all its digits."""
    return sympy.Integer(int(value)) if value.is_integer() and abs(value) <= 100 else sympy.Float(repr(value))


def to_sympy(program: Program, names: Sequence[str]) -> sympy.Expr:
    """Return the program unevaluated, with variable i as the plain symbol called `names[i]`."""

    def build(operator: Operator, *arguments: sympy.Expr) -> sympy.Expr:
        # A long sum stays flat, because SymPy's printers recurse.
        if operator.name in ("add", "sub") and arguments[0].is_Add:
            return _add(
                *arguments[0].args, arguments[1] if operator.name == "add" else _mul(-1, arguments[1])
            )
        return FORMS[operator.name](*arguments)

    return program.fold(lambda index: sympy.Symbol(names[index]), number, build)
