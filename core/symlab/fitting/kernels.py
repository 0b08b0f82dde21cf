"""Every operator over a block of rows.

The kernels are compiled once, into one C function that `apply` calls by name. Callers therefore do not
compile, or cache, copies of their own.
"""

import math
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from symlab.arrays import Floats
from symlab.expression.operators import OPERATORS, THRESHOLD
from symlab.expression.special_functions import FADDEEVA_SCALE, FADDEEVA_SERIES, ROOT_PI, landau
from symlab.fitting.compiled import cached_with_source, helper
from symlab.fitting.elementary import (
    CBRT,
    COS,
    EXP,
    SIN,
    TAN,
    TANH,
    Stages,
    cube_root_of_subnormal,
    inlined,
    intrinsic,
    is_huge_angle,
    is_subnormal,
    logarithm,
)


def _unary(function: Callable[[float], float]) -> Any:
    scalar = inlined(function)

    def kernel(a: Any, b: Any, out: Any, rows: int) -> None:
        for row in range(rows):
            out[row] = scalar(a[row])

    return kernel


def _binary(function: Callable[[float, float], float]) -> Any:
    scalar = inlined(function)

    def kernel(a: Any, b: Any, out: Any, rows: int) -> None:
        for row in range(rows):
            out[row] = scalar(a[row], b[row])

    return kernel


def _staged(stages: Stages) -> Any:
    last, earlier = stages[-1], inlined(_staged(stages[:-1])) if len(stages) > 1 else None

    def kernel(a: Any, b: Any, out: Any, rows: int) -> None:
        if earlier is not None:
            earlier(a, b, out, rows)
        for row in range(rows):
            out[row] = last(a[row], out[row])

    return kernel


def _patched(stages: Stages, is_rare: Callable[[float], bool], slow: Callable[[float], float]) -> Any:
    """Return a kernel that redoes, one by one, the rare rows for which the stages are not valid."""
    fast, exact = inlined(_staged(stages)), inlined(slow)

    def kernel(a: Any, b: Any, out: Any, rows: int) -> None:
        fast(a, b, out, rows)
        rare = 0
        for row in range(rows):
            rare += is_rare(a[row])
        for row in range(rows if rare else 0):
            if is_rare(a[row]):
                out[row] = exact(a[row])

    return kernel


def _plain_log(base: float) -> Any:
    return _patched(logarithm(base, protected=False), is_subnormal, lambda a: math.log(a) / math.log(base))


def _bessel(name: str) -> Any:
    """Return the kernel that calls SciPy's compiled function of this name."""
    llvmlite.binding.add_symbol(
        f"symlab_{name}", get_cython_function_address("scipy.special.cython_special", name)
    )
    function: Any = types.ExternalFunction(f"symlab_{name}", types.float64(types.float64, types.intc))
    return _unary(lambda a: function(a, 0))


def _log_erfc(a: float) -> float:
    if a < 26:
        return math.log1p(-math.erf(a)) if a < 0.5 else math.log(math.erfc(a))
    return -a * a - math.log(ROOT_PI * (a + 0.5 / (a + 1 / (a + 1.5 / (a + 2 / a)))))


def _lambertw(a: float) -> float:
    """Halley's iteration (Corless et al., Adv. Comput. Math. 5, 1996)."""
    w = math.sqrt(2 * (math.e * a + 1)) - 1 if a < -0.25 else math.log1p(a) * (0.8 if a > 3 else 1.0)
    for _ in range(12 if -1 < w < math.inf else 0):
        miss = w - a * math.exp(-w) if a < 3 else (w + math.log(w / a)) * w
        w -= miss / (w + 1 - (w + 2) * miss / (2 * w + 2) * (a < 3))
    return w


@inlined
def _faddeeva(a: float, b: float) -> tuple[float, float]:
    """Return both parts of w(a + ib). Real arithmetic lets the processor take several rows at once."""
    norm = 1 / ((FADDEEVA_SCALE + b) ** 2 + a * a) if b >= 0 else math.nan
    over_real, over_imag = (FADDEEVA_SCALE + b) * norm, a * norm
    z_real, z_imag = 2 * FADDEEVA_SCALE * over_real - 1, 2 * FADDEEVA_SCALE * over_imag
    # Goertzel's recurrence sums a polynomial with real coefficients at a complex point.
    twice, square, last, before = 2 * z_real, z_real**2 + z_imag**2, 0.0, 0.0
    for k in range(len(FADDEEVA_SERIES)):
        last, before = twice * last + (FADDEEVA_SERIES[k] - square * before), last
    real, imag = last - z_real * before, z_imag * before
    real, imag = (
        2 * (real * over_real - imag * over_imag) + 1 / ROOT_PI,
        2 * (real * over_imag + imag * over_real),
    )
    return real * over_real - imag * over_imag, real * over_imag + imag * over_real


_KERNELS = {
    "add": _binary(lambda a, b: a + b),
    "sub": _binary(lambda a, b: a - b),
    "mul": _binary(lambda a, b: a * b),
    "div": _binary(lambda a, b: a / b),
    "smul": _binary(lambda a, b: 0.0 if a == 0 or b == 0 else a * b),
    "sdiv": _binary(lambda a, b: 0.0 if a == 0 else a / b),
    "pdiv": _binary(lambda a, b: a / b if abs(b) > THRESHOLD else 1.0),
    "min": _binary(lambda a, b: a if a != a else a if a < b else b),
    "max": _binary(lambda a, b: a if a != a else a if a > b else b),
    "pow": _binary(lambda a, b: a**b),
    "atan2": _binary(lambda a, b: math.atan2(a, b)),
    "neg": _unary(lambda a: -a),
    "abs": _unary(lambda a: abs(a)),
    "square": _unary(lambda a: a * a),
    "sqrt": _unary(lambda a: math.sqrt(a)),
    "psqrt": _unary(lambda a: math.sqrt(abs(a))),
    "cbrt": _patched(CBRT, is_subnormal, lambda a: cube_root_of_subnormal(a)),
    "exp": _staged(EXP),
    "log": _plain_log(math.e),
    "log2": _plain_log(2.0),
    "log10": _plain_log(10.0),
    "plog": _staged(logarithm(math.e, protected=True)),
    "plog2": _staged(logarithm(2.0, protected=True)),
    "plog10": _staged(logarithm(10.0, protected=True)),
    "sin": _patched(SIN, is_huge_angle, lambda a: math.sin(a)),
    "cos": _patched(COS, is_huge_angle, lambda a: math.cos(a)),
    "tan": _patched(TAN, is_huge_angle, lambda a: math.tan(a)),
    "tanh": _staged(TANH),
    "asin": _unary(lambda a: math.asin(a)),
    "acos": _unary(lambda a: math.acos(a)),
    "atan": _unary(lambda a: math.atan(a)),
    "sinh": _unary(lambda a: math.sinh(a)),
    "cosh": _unary(lambda a: math.cosh(a)),
    "asinh": _unary(lambda a: math.asinh(a)),
    "atanh": _unary(lambda a: math.atanh(a)),
    "erf": _unary(lambda a: math.erf(a)),
    "step": _unary(lambda a: 1.0 if a > 0 else 0.0 if a < 0 else a + 0.5),
    "equal": _binary(lambda a, b: 1.0 if a == b else 0.0),
    "lt": _binary(lambda a, b: 1.0 if a < b else 0.0 if a >= b else math.nan),
    "le": _binary(lambda a, b: 1.0 if a <= b else 0.0 if a > b else math.nan),
    "gt": _binary(lambda a, b: 1.0 if a > b else 0.0 if a <= b else math.nan),
    "ge": _binary(lambda a, b: 1.0 if a >= b else 0.0 if a < b else math.nan),
    "eq": _binary(lambda a, b: 1.0 if a == b else 0.0 if a < b or a > b else math.nan),
    "ne": _binary(lambda a, b: 0.0 if a == b else 1.0 if a < b or a > b else math.nan),
    "erfc": _unary(lambda a: math.erfc(a)),
    "log_erfc": _unary(_log_erfc),
    "expm1": _unary(lambda a: math.expm1(a)),
    "log1p": _unary(lambda a: math.log1p(a)),
    "gamma": _unary(lambda a: math.gamma(a)),
    "lgamma": _unary(lambda a: math.lgamma(a)),
    "sinc": _unary(lambda a: math.sin(a) / a if a != 0 else 1.0),
    "sign": _unary(lambda a: 1.0 if a > 0 else -1.0 if a < 0 else a),
    "j0": _bessel("j0"),
    "j1": _bessel("j1"),
    "lambertw": _unary(_lambertw),
    "landau_density": _unary(landau),
    "wofz_real": _binary(lambda a, b: _faddeeva(a, b)[0]),
    "wofz_imag": _binary(lambda a, b: _faddeeva(a, b)[1]),
}

NAMES = tuple(_KERNELS)
OPCODES = {name: opcode for opcode, name in enumerate(NAMES)}
ARITY = np.array([OPERATORS[name].arity for name in NAMES], dtype=np.int64)

_ROWS = types.CPointer(types.float64)
_KERNEL = types.void(_ROWS, _ROWS, _ROWS, types.int64)
_DISPATCH = types.void(types.int64, *_KERNEL.args)


@intrinsic
def _switch(_: Any, opcode: Any, a: Any, b: Any, out: Any, rows: Any) -> Any:
    """Jump to the kernel of an opcode."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        done = builder.append_basic_block()
        switch = builder.switch(arguments[0], done)
        for opcode, kernel in enumerate(_KERNELS.values()):
            case = builder.append_basic_block()
            switch.add_case(opcode, case)
            builder.position_at_end(case)
            context.compile_internal(builder, kernel, _KERNEL, arguments[1:])
            builder.branch(done)
        builder.position_at_end(done)

    return _DISPATCH, build


def _dispatch(opcode: int, a: Any, b: Any, out: Any, rows: int) -> None:
    _switch(opcode, a, b, out, rows)


with cached_with_source(_dispatch):
    _compiled_dispatch = numba.cfunc(_DISPATCH, cache=True, error_model="numpy")(_dispatch)
llvmlite.binding.add_symbol("symlab_kernels", _compiled_dispatch.address)
_call_dispatch: Any = types.ExternalFunction("symlab_kernels", _DISPATCH)


@helper(forceinline=True, _nrt=False)
def apply(opcode: int, a: Floats, b: Floats, out: Floats) -> None:
    """Fill `out` from compiled code. The arrays are contiguous, and `out` overlaps neither input.

    An operator of one argument ignores `b`.
    """
    _call_dispatch(opcode, a.ctypes, b.ctypes, out.ctypes, len(out))
