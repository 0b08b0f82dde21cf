"""A fit whose parameters are moved by hand: how far each slider reaches, and the curve and χ² that follow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.fitting.formulas.constraint import Constraint
from symlab.study.fits.curves import FitPlot, fit_plot
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.workbench import edits

MOST_SLIDERS, _MOST_ROWS_DRAWN = 24, 400
# A slider reaches so many standard errors to either side, in so many steps.
_ERRORS, _STEPS = 20, 100


class Slider(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    step: float


class MovedCurve(NamedTuple):
    """For each series of the plot, the curve on its grid and the pulls of its rows. `chi2` counts every row."""

    curves: list[Floats]
    pulls: list[Floats]
    chi2: float


@dataclass(frozen=True, eq=False)
class Sliders:
    """The noise stays that of the fit, so χ² can be compared between any two settings of the sliders."""

    fit: Goodness
    constraints: Mapping[str, Constraint]

    @cached_property
    def plot(self) -> FitPlot:
        return fit_plot(self.fit, most_rows=_MOST_ROWS_DRAWN)

    @cached_property
    def sliders(self) -> list[Slider]:
        """One for each parameter that is not fixed. Without an error, it reaches from zero to twice the value."""
        found = []
        for name, (value, error) in (self.fit.model.equations[0].parameters or {}).items():
            limits = self.constraints.get(name, Constraint())
            step = (_ERRORS * (error or 0.0) or abs(value) or 1.0) / _STEPS
            # Whole steps lead from either end to the fitted value.
            below, above = (
                int(min(room / step, _STEPS)) for room in (value - limits.low, limits.high - value)
            )
            found += [Slider(name, value, value - below * step, value + above * step, step)] * (
                below + above > 0
            )
        return found[:MOST_SLIDERS]

    @cached_property
    def fitted(self) -> MovedCurve:
        return self.at({})

    @np.errstate(all="ignore")
    def at(self, values: Mapping[str, float]) -> MovedCurve:
        fit, equation = self.fit, self.fit.model.equations[0]
        moved = replace(edits.with_formula(equation, equation.written(), values), noise=fit.noise)
        model = replace(fit.model, equations=(moved,))
        found = goodness(model, fit.dataset, fit.rows)
        chi2 = found.chi2 if fit.chi2 is not None else float(found.pulls @ found.pulls)
        pulls = [found.pulls[series.drawn] for series in self.plot.series]
        return MovedCurve(self.plot.curves_of(model), pulls, np.nan if chi2 is None else chi2)
