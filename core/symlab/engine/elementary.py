"""Elementary functions without branches, so that LLVM runs them on several rows at once.

They use explicit fused multiply-adds and no `fastmath`, so NaN and infinity behave as in NumPy. Each
polynomial is a Chebyshev fit to the function and interval in its comment.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from symlab.engine.compiled import helper
from symlab.expression.operators import THRESHOLD

# Adding this rounds to a whole number, which the low bits of the sum then hold.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_SMALLEST_NORMAL = 2.0**-1022
# Each constant as a sum of doubles, so that subtracting a large multiple of it loses nothing.
_PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)
_LN2 = (math.log(2), 2.3190468138462996e-17)
# Beyond this the count of half turns is too coarse, so `sin`, `cos` and `tan` are not valid.
LARGEST_ANGLE = 1e12

# (sin(r)/r - 1)/r² in r², for |r| ≤ π/2.
_SINE = (
    *(-0.16666666666666666, 0.008333333333333316, -0.00019841269841254795, 2.7557319219115013e-06),
    *(-2.505210761086116e-08, 1.6058976915095007e-10, -7.643957622560617e-13, 2.7312868913092307e-15),
)
# (2·atanh(s)/s - 2)/s² in s², for |s| ≤ 0.1716.
_ATANH = (
    *(0.666666666666667, 0.3999999999989931, 0.2857142862606338, 0.22222211120449298),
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

inlined = helper(forceinline=True, _nrt=False)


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
def _sine_near_zero(r: float, parity: float) -> float:
    r = _from_bits(_bits(r) ^ (_bits(parity) << 63))
    return _fma(r * r * r, _polynomial(r * r, _SINE), r)


@inlined
def sin(x: float) -> float:
    turns = _fma(x, 1 / math.pi, _ROUNDER)
    return _sine_near_zero(_less_turns(x, turns - _ROUNDER), turns)


@inlined
def cos(x: float) -> float:
    x = abs(x)
    turns = _fma(x, 1 / math.pi, -0.5) + _ROUNDER
    return _sine_near_zero(-_less_turns(x, turns - _ROUNDER + 0.5), turns)


@inlined
def tan(x: float) -> float:
    quarters = _fma(x, 2 / math.pi, _ROUNDER)
    r = _less_turns(x, 0.5 * (quarters - _ROUNDER))
    above, below = r * _polynomial(r * r, _TAN_ABOVE), _polynomial(r * r, _TAN_BELOW)
    odd = _bits(quarters) & 1
    return (-below if odd else above) / (above if odd else below)


@inlined
def _log_of_normal(x: float, unit: float, per_octave: float, octaves_less: float) -> float:
    """Return unit·ln(x / 2^octaves_less) for a normal x, given per_octave = unit·ln(2)."""
    # x = 2^octaves · m, with m between √½ and √2. The bias keeps the shift unsigned, which AVX2 has.
    biased = np.int64(np.uint64(_bits(x) + ((1023 << 52) - _ROOT_HALF_BITS)) >> np.uint64(52))
    m = _from_bits(_bits(x) - ((biased - 1023) << 52))
    octaves = _from_bits(biased | _ROUNDER_BITS) - (_ROUNDER + 1023 + octaves_less)
    s = (m - 1) / (m + 1)
    return _fma(octaves, per_octave, s * unit * _fma(s * s, _polynomial(s * s, _ATANH), 2.0))


@inlined
def log(x: float, ln_base: float) -> float:
    tiny = x < _SMALLEST_NORMAL
    value = _log_of_normal(x * 2.0**54 if tiny else x, 1 / ln_base, _LN2[0] / ln_base, 54.0 if tiny else 0.0)
    value = value if x < math.inf else x
    return math.nan if x < 0 else -math.inf if x == 0 else value


@inlined
def protected_log(x: float, ln_base: float) -> float:
    x = abs(x)
    value = _log_of_normal(x, 1 / ln_base, _LN2[0] / ln_base, 0.0)
    value = value if x < math.inf else x
    return value if x > THRESHOLD else 0.0


@inlined
def _octaves_and_rest(x: float) -> tuple[float, float]:
    """Return k and e such that exp(x) = 2^k · (1 + e)."""
    octaves = _fma(x, 1 / _LN2[0], _ROUNDER) - _ROUNDER
    r = _fma(-octaves, _LN2[1], _fma(-octaves, _LN2[0], x))
    return octaves, _fma(r * r, _polynomial(r, _EXPONENTIAL), r)


@inlined
def _power_of_two(octaves: float) -> float:
    return _from_bits(_bits(octaves + (_ROUNDER + 1023)) << 52)


@inlined
def exp(x: float) -> float:
    x = 710.0 if x > 710 else x
    octaves, rest = _octaves_and_rest(-746.0 if x < -746 else x)
    # Two factors, because at the ends of the range 2^octaves is no double although the result is.
    half = _fma(octaves, 0.5, _ROUNDER) - _ROUNDER
    return (1 + rest) * _power_of_two(half) * _power_of_two(octaves - half)


@inlined
def tanh(x: float) -> float:
    octaves, rest = _octaves_and_rest(40.0 if abs(x) > 20 else 2 * abs(x))
    scale = _power_of_two(octaves)
    grown = _fma(scale, rest, scale - 1)
    return math.copysign(grown / (grown + 2), x)


@inlined
def cbrt(x: float) -> float:
    tiny = abs(x) < _SMALLEST_NORMAL
    size = abs(x) * (2.0**54 if tiny else 1.0)
    # A third of the exponent gives size^(-1/3) within 4%; two steps of a binomial series then refine it.
    third = np.int64((np.uint64(_bits(size)) >> np.uint64(32)) * np.uint64(0x55555555))
    inverse = _from_bits(0x553EF0FF289DD796 - third)
    miss = _fma(-size * inverse, inverse * inverse, 1.0)
    inverse = _fma(inverse * miss, _polynomial(miss, (1 / 3, 2 / 9, 14 / 81)), inverse)
    root = size * inverse * inverse
    miss = _fma(-root, inverse, 1.0)
    root = _fma(root * miss, _polynomial(miss, (2 / 3, 5 / 9, 40 / 81)), root)
    return math.copysign(root * (2.0**-18 if tiny else 1.0) if size < math.inf else size, x)
