"""The description length of a formula: its parts, and the digits that its constants need.

After Bartlett, Desmond and Ferreira, "Exhaustive Symbolic Regression" (arXiv:2211.11461). A constant that works
only to nine digits is as dear as it should be, and so is one that merely cancels another.
"""

import math

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.linearisation import inverse_root
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.forms import BRACKET, Call, Defined, Sum, is_round
from symlab.fitting.tape import EXPONENT, FormTape

_LEAST_EFFECT = 1e-3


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
            if isinstance(base.name, Defined):
                length += PRIOR.defined_function
            else:
                length += (
                    PRIOR.functions.get(base.name, PRIOR.other_function) if is_function else PRIOR.bracket
                )
            length += PRIOR.nested_function * (nested and is_function)
            length += sum(structure_length(inner, columns, nested or is_function) for inner in base.arguments)
    return length


def constant_lengths(tape: FormTape, errors: Floats) -> Floats:
    """Return the nats for each free constant, if it is stated as precisely as these standard errors warrant."""
    sizes = np.abs(tape.constants[tape.free])
    sizes = np.where(tape.roles[tape.free] == EXPONENT, np.maximum(sizes, 1.0), sizes)
    return PRIOR.constant + np.log(np.fmax(sizes / errors / math.sqrt(12), 1.0))


@np.errstate(all="ignore")
def description_length(tape: FormTape, sample: Sample, error: float) -> float:
    """Return the nats that it takes to state a fitted form."""
    information = tape.information(sample.cost)
    alone, given_earlier = information.diagonal() ** -0.5, inverse_root(information).diagonal()
    errors = (
        math.sqrt(sample.variance(error))
        * alone**PRIOR.cancellation
        * given_earlier ** (1 - PRIOR.cancellation)
    )
    # A switch has no slope by its place, which the rows on either side fix.
    errors = np.where(errors < math.inf, errors, np.abs(tape.constants[tape.free]) / sample.count)
    effects = np.clip(np.abs(tape.constants[tape.free]) / alone, _LEAST_EFFECT, 1.0)
    digits = float(np.sum(constant_lengths(tape, errors) - PRIOR.smallness * np.log(effects)))
    return (
        structure_length(tape.form, max(len(sample.ranked), 1))
        + digits
        + PRIOR.scaling * sample.scales.standard
    )
