"""Elementary functions without branches, so that LLVM runs them on several rows at once.

A function is a few stages, each a pass over the rows that maps (argument, previous stage's value) to a value.
One long chain of dependent steps would leave the processor waiting; short ones overlap from row to row.

They use explicit fused multiply-adds and no `fastmath`, so NaN and infinity behave as in NumPy. Each
polynomial is a Chebyshev fit to the function and interval in its comment.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types

from symlab.expression.operators import THRESHOLD
from symlab.fitting.compiled import helper

# Adding this rounds to a whole number, which the low bits of the sum then hold.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Each constant as a sum of doubles, so that subtracting a large multiple of it loses nothing.
_PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
_LN2 = (math.log(2), 2.3190468138462996e-17)

# (sin(r)/r - 1)/r² in r², for |r| ≤ π/2.
_SINE = (
    *(-0.16666666666666666, 0.008333333333333316, -0.00019841269841254795, 2.7557319219115013e-06),
    *(-2.505210761086116e-08, 1.6058976915095007e-10, -7.643957622560617e-13, 2.7312868913092307e-15),
)
# 2·atanh(s)/s in s², for |s| ≤ 0.1716.
_ATANH = (
    *(2.0, 0.666666666666667, 0.3999999999989931, 0.2857142862606338, 0.22222211120449298),
    *(0.1818289017031397, 0.15331686868638428, 0.14616878919029822),
)
# (exp(r) - 1 - r)/r² in r, for |r| ≤ ln(2)/2.
_EXPONENTIAL = (
    *(0.5, 0.1666666666666667, 0.04166666666666667, 0.00833333333332612, 0.0013888888888883737),
    *(0.00019841269874873975, 2.480158732558584e-05, 2.755725533255441e-06, 2.7557273594799413e-07),
    *(2.510524515390137e-08, 2.0914707069612355e-09),
)
# tan(r)/r as a ratio of polynomials in r², from Lambert's continued fraction, for |r| ≤ π/4.
_TAN_ABOVE = (34459425.0, -4729725.0, 135135.0, -990.0, 1.0)
_TAN_BELOW = (34459425.0, -16216200.0, 945945.0, -13860.0, 45.0)

Stages = tuple[Callable[[float, float], float], ...]

inlined = helper(forceinline=True, _nrt=False)
# Numba's annotations count the typing context among the arguments of a call.
intrinsic: Any = extending.intrinsic


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    double = types.float64
    return double(double, double, double), lambda _, builder, __, arguments: builder.fma(*arguments)


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Estrin's scheme, whose short chains of dependent steps keep the processor busy."""

    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        power = arguments[0]
        terms = [builder.extract_value(arguments[1], index) for index in range(len(coefficients))]
        while len(terms) > 1:
            pairs = [
                builder.fma(high, power, low) for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return types.float64(types.float64, coefficients), build


def _reinterpreter(source: Any, target: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), build))


_bits = _reinterpreter(types.float64, types.int64)
_from_bits = _reinterpreter(types.int64, types.float64)


@inlined
def _less_turns(x: float, half_turns: float) -> float:
    return _fma(-half_turns, _PI[2], _fma(-half_turns, _PI[1], _fma(-half_turns, _PI[0], x)))


@inlined
def _negated_if_odd(r: float, rounded: float) -> float:
    return _from_bits(_bits(r) ^ (_bits(rounded) << 63))


@inlined
def _sine_angle(x: float, _: float) -> float:
    turns = _fma(x, 1 / math.pi, _ROUNDER)
    return _negated_if_odd(_less_turns(x, turns - _ROUNDER), turns)


@inlined
def _cosine_angle(x: float, _: float) -> float:
    turns = _fma(abs(x), 1 / math.pi, -0.5) + _ROUNDER
    return _negated_if_odd(-_less_turns(abs(x), turns - _ROUNDER + 0.5), turns)


@inlined
def _sine_near_zero(_: float, r: float) -> float:
    return _fma(r * r * r, _polynomial(r * r, _SINE), r)


@inlined
def _tangent_angle(x: float, _: float) -> float:
    return _less_turns(x, 0.5 * (_fma(x, 2 / math.pi, _ROUNDER) - _ROUNDER))


@inlined
def _tangent_near_zero(x: float, r: float) -> float:
    above, below = r * _polynomial(r * r, _TAN_ABOVE), _polynomial(r * r, _TAN_BELOW)
    odd = _bits(_fma(x, 2 / math.pi, _ROUNDER)) & 1
    return (-below if odd else above) / (above if odd else below)


@inlined
def is_huge_angle(x: float) -> bool:
    """Whether the count of half turns in `x` is too coarse for the stages here."""
    return abs(x) > 1e12


SIN = (_sine_angle, _sine_near_zero)
COS = (_cosine_angle, _sine_near_zero)
TAN = (_tangent_angle, _tangent_near_zero)


@inlined
def _mantissa_ratio(x: float, _: float) -> float:
    """Return s, where |x| = 2^k·m with m between √½ and √2, and ln(m) = 2·atanh(s)."""
    m = _from_bits(((_bits(x) - _ROOT_HALF_BITS) & (2**52 - 1)) + _ROOT_HALF_BITS)
    return (m - 1) / (m + 1)


@inlined
def _octaves(size: float) -> float:
    """Return that k. The bias keeps the shift unsigned, which is the kind that AVX2 has."""
    biased = np.uint64(_bits(size) + ((1023 << 52) - _ROOT_HALF_BITS)) >> np.uint64(52)
    return _from_bits(np.int64(biased) | _ROUNDER_BITS) - (_ROUNDER + 1023)


def logarithm(base: float, protected: bool) -> Stages:
    """Return the stages of a logarithm. The plain one is not for subnormal numbers."""
    coefficients = tuple(coefficient / math.log(base) for coefficient in _ATANH)
    per_octave = math.log(2) / math.log(base)

    @inlined
    def of_mantissa(_: float, s: float) -> float:
        return s * _polynomial(s * s, coefficients)

    @inlined
    def with_octaves(x: float, of_mantissa: float) -> float:
        size = abs(x)
        value = _fma(_octaves(size), per_octave, of_mantissa) if size < math.inf else size
        if protected:
            return value if size > THRESHOLD else 0.0
        return math.nan if x < 0 else -math.inf if x == 0 else value

    return _mantissa_ratio, of_mantissa, with_octaves


@inlined
def is_subnormal(x: float) -> bool:
    return (x != 0) & (abs(x) < 2.0**-1022)


@inlined
def _nearest(x: float) -> float:
    return (x + _ROUNDER) - _ROUNDER


@inlined
def _power_of_two(octaves: float) -> float:
    return _from_bits(_bits(octaves + (_ROUNDER + 1023)) << 52)


@inlined
def _less_octaves(x: float) -> float:
    octaves = _nearest(x * (1 / _LN2[0]))
    return _fma(-octaves, _LN2[1], _fma(-octaves, _LN2[0], x))


@inlined
def _exponent(x: float) -> float:
    """Return x, within the limits beyond which its exponential is infinity or zero anyway."""
    x = 710.0 if x > 710 else x
    return -746.0 if x < -746 else x


@inlined
def _expm1_near_zero(_: float, r: float) -> float:
    return _fma(r * r, _polynomial(r, _EXPONENTIAL), r)


@inlined
def _exp_from_expm1(x: float, rest: float) -> float:
    octaves = _nearest(_exponent(x) * (1 / _LN2[0]))
    # Two factors, because at the ends of the range 2^octaves is no double although the result is.
    half = _nearest(0.5 * octaves)
    return (1 + rest) * _power_of_two(half) * _power_of_two(octaves - half)


@inlined
def _tanh_exponent(x: float) -> float:
    return 40.0 if abs(x) > 20 else 2 * abs(x)


@inlined
def _tanh_from_expm1(x: float, rest: float) -> float:
    scale = _power_of_two(_nearest(_tanh_exponent(x) * (1 / _LN2[0])))
    grown = _fma(scale, rest, scale - 1)
    return math.copysign(grown / (grown + 2), x)


EXP = (inlined(lambda x, _: _less_octaves(_exponent(x))), _expm1_near_zero, _exp_from_expm1)
TANH = (inlined(lambda x, _: _less_octaves(_tanh_exponent(x))), _expm1_near_zero, _tanh_from_expm1)


@inlined
def _inverse_cube_root(x: float, _: float) -> float:
    # A third of the exponent gives |x|^(-1/3) within 4%, and a binomial series refines that.
    third = np.int64((np.uint64(_bits(abs(x))) >> np.uint64(32)) * np.uint64(0x55555555))
    inverse = _from_bits(0x553EF0FF289DD796 - third)
    miss = _fma(-abs(x) * inverse, inverse * inverse, 1.0)
    return _fma(inverse * miss, _polynomial(miss, (1 / 3, 2 / 9, 14 / 81)), inverse)


@inlined
def _cube_root(x: float, inverse: float) -> float:
    root = x * inverse * inverse
    miss = _fma(-abs(root), inverse, 1.0)
    root = _fma(root * miss, _polynomial(miss, (2 / 3, 5 / 9, 40 / 81)), root)
    return root if abs(x) < math.inf else x


@inlined
def cube_root_of_subnormal(x: float) -> float:
    return _cube_root(x * 2.0**54, _inverse_cube_root(x * 2.0**54, 0.0)) * 2.0**-18


CBRT = (_inverse_cube_root, _cube_root)
