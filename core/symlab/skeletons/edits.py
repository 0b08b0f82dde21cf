"""Forms that are a term smaller or larger. The same edits come in the same order, whatever the constants."""

import math
from collections.abc import Iterator

from symlab.expression.forms import Call, Factor, Sum, Term, call, replaced, sums, with_sum, without

# The powers of x that an inner sum may gain, and that the outer one may.
_INNER_POWERS, _OUTER_POWERS = (1.0, 2.0), (1.0, 2.0, 3.0)


def reductions(form: Sum) -> Iterator[Sum]:
    """Yield the form without each of its terms, and with each wave as a sine or a cosine without a phase."""
    for path, inside in sums(form):
        for index, (weight, factors) in enumerate(inside):
            if len(inside) > 1:
                yield with_sum(form, path, without(inside, index))
            for place, (base, exponent) in enumerate(factors):
                if (
                    isinstance(base, Call)
                    and base.name in ("sin", "cos")
                    and not base.arguments[0][-1].factors
                ):
                    *angle, (phase, _) = base.arguments[0]
                    phase += (base.name == "cos") * math.pi / 2
                    for name, share in (("sin", math.cos(phase)), ("cos", math.sin(phase))):
                        sign = -1 if share < 0 and exponent % 2 == 1 else 1
                        wave = replaced(factors, place, call(name, tuple(angle), exponent=exponent))
                        yield with_sum(form, path, replaced(inside, index, Term(sign * weight, wave)))


def extensions(form: Sum) -> Iterator[Sum]:
    """Yield the form with one more power of x, of weight 0, in any of its sums."""
    for path, inside in sums(form):
        for power in ((Factor(0, exponent),) for exponent in (_INNER_POWERS if path else _OUTER_POWERS)):
            if all(term.factors != power for term in inside):
                yield with_sum(form, path, (*inside[:1], Term(0.0, power), *inside[1:]))
