"""The extended unbinned fit of a list of events (Barlow, NIM A 297, 1990): -ln L = ∫f dx - Σ ln f(x).

A fine histogram finds the valley and Newton's method ends in it. Only the last steps read every event.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.fitting.cost import Cost
from symlab.fitting.covariance import shifts_from
from symlab.fitting.estimation import estimate
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.curve_fit import CurveFit
from symlab.fitting.formulas.equivalents import plainest_equivalent
from symlab.fitting.formulas.errors import Errors, for_misfit
from symlab.fitting.formulas.fit import Optimum, check_fit, equation_of, named_results, without_value
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.valleys import Valleys
from symlab.likelihoods import Measurements
from symlab.likelihoods.counting import Poisson
from symlab.likelihoods.kinds import AUTO

# The histogram that finds the valley has this many events in a bin, and between so many bins.
_EVENTS_IN_A_BIN, _BINS = 10, (40, 360)
# For the curvature and the first steps, the events in each of so many cells stand together at their mean.
_CELLS = 8192
_PANELS, _POINTS_IN_A_PANEL = 256, 8
_MOST_STEPS, _MOST_HALVINGS = 60, 25
# The fit ends once a step promises less of -ln L than this. The curvature is taken over this share of an error.
_SETTLED, _STEP = 1e-7, 1e-3


class EventList(NamedTuple):
    """The values of one column, all between `low` and `high`."""

    x: Floats
    low: float
    high: float

    def cells(self, count: int) -> np.ndarray:
        return np.minimum(((self.x - self.low) * (count / (self.high - self.low))).astype(np.intp), count - 1)


class EventLikelihood:
    """-ln L of events at `x`, each of which may stand for several, under an objective's formula."""

    def __init__(self, objective: Objective, events: EventList, x: Floats, counts: Floats | float) -> None:
        self._objective, self._tape, self._counts = objective, objective.tape, counts
        places, weights = np.polynomial.legendre.leggauss(_POINTS_IN_A_PANEL)
        half = (events.high - events.low) / _PANELS / 2
        grid = events.low + half * (2 * np.arange(_PANELS)[:, None] + 1 + places).ravel()
        self._weights = np.tile(weights * half, _PANELS)
        self._events, self._grid = (Cost.of(each[:, None], np.zeros(len(each))) for each in (x, grid))

    def _density(self, cost: Cost) -> Floats:
        return self._tape.values(cost.table)[: cost.rows]

    def area(self) -> float:
        """A density that dips below 0 pays for that part too, which leads a fit back."""
        return float(np.abs(self._density(self._grid)) @ self._weights)

    def nll(self, values: Floats) -> float:
        self._tape.parameters = values
        self._at_events = self._density(self._events)
        total = self.area() - float(np.sum(self._counts * np.log(self._at_events))) + self._tape.penalty() / 2
        return total if math.isfinite(total) else math.inf

    def slopes(self) -> tuple[Floats, Floats]:
        """After `nll`, return its gradient, and the sum of the outer products of the events' own gradients."""
        rows, tape = self._events.rows, self._tape
        self._events.table[-2, :rows], self._events.table[-1, :rows] = (
            2 * self._at_events,
            np.sqrt(self._counts) / self._at_events,
        )
        gram, priors = tape.normal_equations(self._events), tape.linearised_priors()
        of_area = tape.linearise(self._grid).slopes @ (np.sign(self._density(self._grid)) * self._weights)
        gradient = of_area - gram[-1, :-1] - priors.slopes @ priors.residuals
        return gradient, gram[:-1, :-1] + priors.slopes @ priors.slopes.T

    def curvature(self, values: Floats) -> Floats:
        """Return the matrix of second derivatives, or the outer products wherever that is not positive."""
        self.nll(values)
        gradient, products = self.slopes()
        sizes = np.sqrt(np.fmax(products.diagonal(), 1e-300))
        steps, rows = np.where(values + _STEP / sizes > self._objective.high, -_STEP, _STEP) / sizes, []
        for step, direction in zip(steps, np.eye(len(values)), strict=True):
            if self.nll(values + step * direction) == math.inf:
                return products
            rows.append((self.slopes()[0] - gradient) / step)
        hessian = (np.array(rows) + np.transpose(rows)) / 2
        is_positive = np.linalg.eigvalsh(np.nan_to_num(hessian / sizes / sizes[:, None]))[0] > 1e-6
        return hessian if is_positive else products

    def descend(self, values: Floats, curvature: Floats | None = None) -> tuple[Floats, float, bool]:
        """Return the best values near these, their -ln L, and whether it has settled. A `curvature` is not renewed."""
        low, high, least = self._objective.low, self._objective.high, self.nll(values)
        for _ in range(_MOST_STEPS if least < math.inf and len(values) else 0):
            gradient = self.slopes()[0]
            moving = np.where(gradient > 0, values > low, values < high)
            matrix = self.curvature(values) if curvature is None else curvature
            shifts, step = (
                shifts_from(matrix[np.ix_(moving, moving)], keeps_loose=True)[0],
                np.zeros(len(values)),
            )
            step[moving] = -shifts.T @ (shifts @ gradient[moving])
            if -step @ gradient < 2 * _SETTLED:
                return values, least, True
            for halving in range(_MOST_HALVINGS):
                tried = np.clip(values + step / 2**halving, low, high)
                if (nll := self.nll(tried)) < least:
                    values, least = tried, nll
                    break
            else:
                return values, least, bool(-step @ gradient < 0.1)
        return values, least, not len(values)


@dataclass(frozen=True, eq=False)
class EventOptimum(Optimum):
    """Its `estimate` and its diagnosis are of the histogram that is drawn, and its objective is of the bare formula."""

    events: EventList

    def least_deviance(self, objective: Objective, start: Floats) -> float:
        return 2 * _descend(objective, self.events, [start])[1]


def _merged(objective: Objective, events: EventList) -> EventLikelihood:
    if len(events.x) <= _CELLS:
        return EventLikelihood(objective, events, events.x, 1.0)
    cells = events.cells(_CELLS)
    counts, sums = np.bincount(cells), np.bincount(cells, events.x)
    return EventLikelihood(
        objective, events, sums[counts > 0] / counts[counts > 0], counts[counts > 0].astype(float)
    )


def _descend(
    objective: Objective, events: EventList, starts: list[Floats], merged: EventLikelihood | None = None
) -> tuple[Floats, float, bool]:
    merged = merged or _merged(objective, events)
    found = min(map(merged.descend, starts), key=lambda each: round(each[1], 2))
    if len(events.x) > _CELLS and found[1] < math.inf:
        every = EventLikelihood(objective, events, events.x, 1.0)
        found = every.descend(found[0], merged.curvature(found[0]) if len(found[0]) else None)
    objective.tape.parameters = found[0]
    return found


@np.errstate(all="ignore")
def fit_events(
    formula: Formula,
    drawn: Observations,
    events: EventList,
    noise: str,
    constraints: Mapping[str, Constraint],
    present: Mapping[str, float] | None,
    guess: bool,
) -> EventOptimum:
    """Return the best fit of a formula of one column to its events. `drawn` is the histogram that tests it.

    The other arguments are as for `fit_parameters`.
    """
    if noise not in (AUTO, Poisson.law):
        raise InputError(
            f'Events are counted, so their noise cannot be "{noise}". Drop --noise, or give poisson.'
        )
    if len(formula.columns) > 1 or formula.group_columns:
        raise InputError(
            f'The events are values of "{formula.columns[0]}", so a density can read only that column.'
        )
    check_fit(formula, drawn := drawn.only_for(formula), noise, constraints)
    count = int(np.clip(len(events.x) / _EVENTS_IN_A_BIN, *_BINS))
    width, counts = (events.high - events.low) / count, np.bincount(events.cells(count), minlength=count)
    middles = events.low + width * (np.arange(count)[:, None] + 0.5)
    fine = Observations(middles, Measurements(counts.astype(float)), bin_sizes=np.full(count, width))
    valleys = Valleys(Objective(formula, fine, constraints), Poisson())
    valleys.explore(present or {}, guess, 1.0)
    if valleys.best is None:
        raise InputError(without_value(valleys.objective))
    objective = Objective(formula, replace(fine, bin_sizes=None), constraints)
    is_guessed = np.isnan(objective.starts) & [
        guess or name not in (present or {}) for name in objective.free
    ]
    starts = [plainest_equivalent(objective, valleys.best[0], is_guessed)]
    merged = _merged(objective, events)
    starts += valleys.found if len(events.x) < _CELLS or merged.nll(starts[0]) == math.inf else []
    values, nll, converged = _descend(objective, events, starts, merged)
    if merged.area() < min(1.001, len(events.x) / 5):
        raise InputError(
            f"The formula must give events for each unit of {formula.columns[0]}, but its area is at most 1 "
            f"for {len(events.x):,} events. Multiply each shape by a yield, as in N*gauss(x, mu, sigma)."
        )
    if nll == math.inf:
        raise InputError(
            "With every value that was tried, the formula is not above 0 at some event. Give it starts."
        )
    binned = Objective(formula, drawn, constraints)
    binned.tape.parameters = values
    fitted = estimate(
        binned.tape, drawn.inputs(), drawn.measurements, Poisson(holds_at_least=False), rounds=0
    )
    none = np.zeros(len(drawn), dtype=np.bool_)
    diagnosis = CurveFit(binned, [Poisson], values, fitted, none).diagnosis
    errors = plain = Errors(*shifts_from(merged.curvature(values) if len(values) else np.empty((0, 0))), None)
    if noise == AUTO and diagnosis.pattern and len(values):
        merged.nll(values)
        errors = for_misfit(plain, plain.shifts @ merged.slopes()[1] @ plain.shifts.T)
    beside = {"plain": named_results(objective, values, plain)} if errors.adjustments else {}
    equation = replace(equation_of(objective, values, errors, beside), noise=fitted.noise)
    return EventOptimum(
        equation, replace(fitted, nll=nll, converged=converged), objective, none, diagnosis, events
    )
