"""The description length of a formula: its parts, and the digits that its constants need.

After Bartlett, Desmond and Ferreira, "Exhaustive Symbolic Regression" (arXiv:2211.11461). A constant that works
only to nine digits is as dear as it should be, and so is one that merely cancels another.
"""

import math

from symlab.arrays import Floats, Ints
from symlab.engine.refined.linearisation import inverse_root
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.forms import BRACKET, Call, Defined, Sum, is_round
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.tape import EXPONENT, FormTape

_LEAST_EFFECT = 1e-3
# Compiled code reads plain numbers, not records.
_CONSTANT, _CANCELLATION, _SMALLNESS = PRIOR.constant, PRIOR.cancellation, PRIOR.smallness


def power_length(exponent: float) -> float:
    """Return the nats that it takes to state a round power."""
    return PRIOR.powers.get(exponent) or PRIOR.other_power + math.log(1 + 2 * abs(exponent)) + 2 * (
        exponent % 1
    )


def structure_length(form: Sum, columns: int, nested: bool = False) -> float:
    """Return the nats that it takes to state a form of so many possible inputs, apart from its constants."""
    length = PRIOR.further_term * (len(form) - 1)
    for term in form:
        length += PRIOR.term
        for base, exponent in term.factors:
            power = power_length(exponent) if is_round(exponent) else 0.0
            length += PRIOR.factor + power * (PRIOR.nested_power if nested else 1)
            if not isinstance(base, Call):
                length += math.log(columns)
                continue
            is_function = base.name != BRACKET
            if type(base.name) is Defined:
                length += PRIOR.defined_function
            else:
                length += (
                    PRIOR.functions.get(base.name, PRIOR.other_function) if is_function else PRIOR.bracket
                )
            length += PRIOR.nested_function * (nested and is_function)
            for inner in base.arguments:
                length += structure_length(inner, columns, nested or is_function)
    return length


def tangle(form: Sum) -> int:
    """Return how far a form is from a sum of short terms: its knots.

    Each input of a term beyond its second is one knot. A function inside a function or a power is two.
    """
    return sum(max(inputs - 2, 0) + 2 * nested for inputs, _, nested in (_parts((term,)) for term in form))


def _parts(form: Sum) -> tuple[int, int, int]:
    """Return how often it reads an input, calls a function, and calls one inside another."""
    inputs = calls = nested = 0
    for term in form:
        for base, exponent in term.factors:
            if not isinstance(base, Call):
                inputs += 1
                continue
            for inner_inputs, inner_calls, inner_nested in map(_parts, base.arguments):
                inputs, calls = inputs + inner_inputs, calls + inner_calls
                nested += inner_nested if base.name == BRACKET and exponent == 1 else inner_calls
            calls += base.name != BRACKET
    return inputs, calls, nested


@helper
def constant_length(value: float, role: int, error: float) -> float:
    """Return the nats for a constant, if it is stated as precisely as its standard error warrants."""
    steps = max(abs(value), 1.0 if role == EXPONENT else 0.0) / error / math.sqrt(12)
    return _CONSTANT + (math.log(steps) if steps > 1 else 0.0)


def description_length(form: Sum, tape: FormTape, rows: Rows, error: float) -> float:
    """Return the nats that it takes to state a fitted form."""
    free, noise = tape.free, math.sqrt(rows.variance(error))
    return (
        structure_length(form, max(len(rows.ranked), 1))
        + _digits(tape.constants[free], tape.roles[free], tape.information(rows.cost), noise, rows.count)
        + PRIOR.scaling * rows.scales.standard
    )


@compiled
def _digits(values: Floats, roles: Ints, information: Floats, noise: float, rows: int) -> float:
    root, total = inverse_root(information), 0.0
    for i in range(len(values)):
        alone, given_earlier, size = 1 / math.sqrt(information[i, i]), root[i, i], abs(values[i])
        error = noise * alone**_CANCELLATION * given_earlier ** (1 - _CANCELLATION)
        # A switch has no slope by its place, which the rows on either side fix.
        total += constant_length(size, roles[i], error if error < math.inf else size / rows)
        total -= _SMALLNESS * math.log(min(max(size / alone, _LEAST_EFFECT), 1.0))
    return total
