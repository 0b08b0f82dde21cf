"""Fitting a formula that has integrals, with as many points in each as its accuracy needs."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.expression.integrals import ACCURACY, POINTS, integrals_of, with_points
from symlab.expression.program import Program
from symlab.fitting.formulas.fit import Optimum

_ROWS_CHECKED = 256
# Far out in a tail, an integral is held to its accuracy times this share of its largest value.
_TAIL = 1e-3

# From a formula, the values to try first and whether to guess others, to its fit.
Fitter = Callable[[Formula, Mapping[str, float] | None, bool], Optimum]


def fit_accurately(
    formula: Formula, fit: Fitter, present: Mapping[str, float] | None, guess: bool
) -> Optimum:
    """Fit with the shortest sums, then with longer ones until doubling them changes nothing that matters."""
    if not integrals_of(formula.program):
        return fit(formula, present, guess)
    for points in POINTS:
        optimum = fit(replace(formula, program=with_points(formula.program, points)), present, guess)
        present, guess = optimum.equation.values, False
        X = optimum.objective.observed.sample(_ROWS_CHECKED).X
        if not (failing := _inaccurate(optimum.equation.program, X)):
            return optimum
    raise InputError(
        f"At the best fit, {failing}(…) is not right to {ACCURACY[failing]:g} even with {POINTS[-1]} points. Its first "
        "argument has a narrow peak, a jump or many oscillations. Split the range there, or change the variable."
    )


@np.errstate(all="ignore")
def _inaccurate(program: Program, X: Floats) -> str:
    """Return the name of an integral that twice the points would change by more than its accuracy, if there is one."""
    for written, integral, points in integrals_of(program):
        values, finer = written.evaluate(X), integral.written_out(2 * points).evaluate(X)
        sizes = np.abs(values) + _TAIL * np.nanmax(np.abs(values), initial=0)
        if (np.abs(finer - values) > ACCURACY[integral.name] / 2 * sizes).any():
            return integral.name
    return ""
