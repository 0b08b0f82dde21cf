"""Sums of waves, lines or decays of one input, found a term at a time (Mallat and Zhang's matching pursuit)."""

from functools import partial
from itertools import combinations

import numpy as np

from symlab.engine.refined.mutations.shapes import bumps, decays, periodogram_peaks, rises, shape
from symlab.engine.refined.population import Population
from symlab.engine.refined.sample import Sample
from symlab.expression.forms import Factor, Sum, Term, alone, call
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape

_FAMILIES = (
    ("sin(u)", periodogram_peaks),
    ("exp(u)", decays),
    ("exp(-u**2)", bumps),
    ("1/(1 + u**2)", bumps),
    ("tanh(u)", rises),
)
# Rates, over the span of the input, of which every pair is tried.
_RATES = -np.geomspace(0.3, 100, 10)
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
        if "exp" in sample.scales.grammar.functions:
            population.attempt(partial(_two_decays, sample, column))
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


def _two_decays(sample: Sample, column: int) -> Sum:
    """Return two decays on a constant. Where they nearly cancel, neither is a gain alone."""
    x = sample.inputs[column, : sample.count]
    decay = Term(1.0, (call("exp", (Term(np.nan, (Factor(column),)),)),))
    tape = FormTape((decay, decay, Term(1.0)))
    rates = list(combinations(_RATES / np.ptp(x), 2))
    starts = np.tile(tape.constants, (len(rates), 1))
    starts[:, np.isnan(tape.constants)] = rates
    curve = Curves(sample.inputs[:, : sample.count].T, sample.y[None], sample.weights[None])
    tape.constants = starts[curve.screen(tape, starts).argmin()]
    return tape.form
