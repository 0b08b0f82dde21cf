"""Sums of waves, lines or decays of one input, found a term at a time (Mallat and Zhang's matching pursuit)."""

from functools import partial

from symlab.engine.refined.mutations.shapes import bumps, decays, periodogram_peaks, rises, shape
from symlab.engine.refined.population import Population
from symlab.expression.forms import Factor, alone

_FAMILIES = (
    ("sin(u)", periodogram_peaks),
    ("exp(u)", decays),
    ("exp(-u**2)", bumps),
    ("1/(1 + u**2)", bumps),
    ("tanh(u)", rises),
)
_MOST_COLUMNS, _MOST_TERMS = 2, 5
# The pursuit of a family ends when a term takes less than this share off the error, or than chance would.
_LEAST_GAIN, _CHANCE = 0.1, 12


def pursue(population: Population) -> None:
    """Offer the population each family's sums, on a constant, of the inputs that matter most."""
    sample = population.sample
    if len(sample.ranked) > 2 * _MOST_COLUMNS:
        return
    enough = 1 - max(_LEAST_GAIN, min(_CHANCE / sample.count, 0.5))
    for column in sample.ranked[:_MOST_COLUMNS].tolist():
        for family in filter(None, (shape(*entry, sample.scales.grammar.functions) for entry in _FAMILIES)):
            form, error = population.constant.form, population.constant.error
            for _ in range(_MOST_TERMS):
                grown = population.attempt(
                    partial(population.growth.add_shape, form, family, alone(Factor(column)))
                )
                if population.is_exact:
                    return
                if not grown or grown[1] > enough * error:
                    break
                form, error = grown
