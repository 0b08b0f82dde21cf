"""Snapping constants to 1, fractions, multiples of π and short decimals, where that shortens the description."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symlab.engine.refined.description import constant_length, power_length
from symlab.engine.refined.linearisation import inverse_root
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import to_program
from symlab.expression.forms import Sum
from symlab.expression.rewriting import shortest
from symlab.fitting.cost import Cost
from symlab.fitting.tape import EXPONENT, INNER, FormTape
from symlab.likelihoods.measurements import ROUNDING

_ROUNDS, _TOLERANCE = 30, 1e-7
_LARGEST_DENOMINATOR, _LONGEST_REWRITTEN = 32, 45
# A rewritten form is the same fit if χ² has risen by less than this.
_SAME_FIT = 20
_EXACT_ENOUGH = 1e-5


class Snapped(NamedTuple):
    """A form, its misfit, the sizes of its constants that are now simple, and the nats that those of ±1 save."""

    form: Sum
    misfit: float
    simple: frozenset[float]
    saved: float


def tidied(form: Sum, cost: Cost, grammar: Grammar, known_variance: float = 0.0) -> Snapped:
    """Return the form in its shortest spelling and with snapped constants. Each can make way for the other."""
    # Residuals in units of the target's size keep the squares of slopes in range, whatever its unit.
    size = float(np.linalg.norm(np.hypot(cost.table[-2], cost.knee < math.inf) * cost.table[-1]))
    cost = replace(
        cost, table=np.vstack([cost.table[:-1], cost.table[-1] / size]), least=(10 * ROUNDING) ** 2
    )
    parameters = FormTape(form).hold_ones().free.sum()

    def variance(misfit: float) -> float:
        return max(misfit / max(cost.rows - parameters, 1), known_variance / size**2, cost.least)

    best = snap(form, cost, grammar, variance)
    program = to_program(best.form, grammar.functions)
    if program and program.nodes <= _LONGEST_REWRITTEN:
        second = snap(shortest(best.form, grammar), cost, grammar, variance)
        if second.misfit < best.misfit + _SAME_FIT * variance(best.misfit):
            best = second._replace(saved=best.saved)
    return best._replace(misfit=best.misfit * size**2)


def snap(form: Sum, cost: Cost, grammar: Grammar, variance: Callable[[float], float]) -> Snapped:
    """Make the constants simple numbers, best first, and refit the others. `variance` is a row's, given the misfit."""
    tape = FormTape(form).hold_ones()
    misfit, saved, simple = tape.descend(cost, _ROUNDS, _TOLERANCE).misfit, 0.0, set()
    noise, untried = variance(misfit), tape.free.copy()
    while untried.any() and misfit < math.inf:
        errors = np.sqrt(noise * np.square(inverse_root(tape.information(cost))).sum(axis=0))
        free = np.flatnonzero(tape.free)
        lengths = map(constant_length, tape.constants[free], tape.roles[free], errors)
        offers = [
            (length - price - distance**2 / 2, length - price, index, number)
            for index, error, length in zip(free.tolist(), errors.tolist(), lengths, strict=True)
            if untried[index] and error < 1e100
            for number, price in simple_numbers(tape, index, error)
            if abs(distance := (number - tape.constants[index]) / error) < PRIOR.furthest_snap
        ]
        gain, saving, index, number = max(offers, default=(0, 0, 0, 0))
        if not gain > 0:
            break
        before = tape.constants.copy()
        tape.constants[index], tape.free[index], untried[index] = number, False, False
        tried = tape.descend(cost, _ROUNDS, _TOLERANCE).misfit
        if (tried - misfit) / noise < min(2 * saving, PRIOR.furthest_snap**2):
            misfit, saved = tried, saved + saving * (abs(number) == 1)
            simple.add(abs(number))
        else:
            tape.constants[:], tape.free[index] = before, True
    return Snapped(simplify(tape.form, grammar), misfit, frozenset(simple), saved)


def simple_numbers(tape: FormTape, index: int, error: float) -> Iterator[tuple[float, float]]:
    """Yield numbers that a constant with this error might stand for, each with the nats that it takes to say so.

    A short decimal is short only in the user's units, so it stands only for a constant that is all but exact.
    """
    value, role = float(tape.constants[index]), tape.roles[index]
    yield 0.0, 0.0
    if role == EXPONENT:
        yield round(2 * value) / 2, power_length(round(2 * value) / 2)
    elif role == INNER or tape.spans[index]:
        # An offset has the target's unit, so 1 is no likelier for it than 2.
        yield math.copysign(1.0, value), PRIOR.unit_constant
    for digits in range(1, 13) if error < _EXACT_ENOUGH * abs(value) else ():
        yield float(f"{value:.{digits}g}"), PRIOR.simple_constant + digits * math.log(10)
    for unit in (1.0, math.pi, 1 / math.pi) if 1e-2 < abs(value) < 1e3 else ():
        for denominator in (1, 4, _LARGEST_DENOMINATOR):
            if fraction := Fraction(value / unit).limit_denominator(denominator):
                price = 1.5 * math.log(abs(fraction.numerator) * fraction.denominator)
                price += PRIOR.pi * (unit != 1)
                yield unit * fraction.numerator / fraction.denominator, PRIOR.simple_constant + price
