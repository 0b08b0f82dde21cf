"""Samples: the rows that a form is fitted and scored on, and how their misses count."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.scales import Scales, coarse
from symlab.engine.refined.weighing import Readings
from symlab.expression.forms import Sum
from symlab.fitting.cost import Cost
from symlab.fitting.tape import FormTape
from symlab.model import Equation

MOST_FOLDS = 20
# An empty bin of a histogram weighs as one in which this many counts are expected.
_FEWEST_COUNTS = 0.3


def extreme_rows(X: Floats) -> Ints:
    """Return the rows that hold a column's lowest or highest value."""
    return np.unique(np.concatenate([X.argmin(axis=0), X.argmax(axis=0)]))


class SampledRows(NamedTuple):
    """Measurements in the user's units, sorted by fold. `sigma` is their errors, or else 1/sqrt(weight)."""

    X: Floats
    y: Floats
    sigma: Floats
    # Numbers the groups that inner validation leaves out together. It is all 0 without groups.
    folds: Ints

    @property
    def grouped(self) -> bool:
        return bool(self.folds.any())

    def take(self, rows: np.ndarray) -> "SampledRows":
        return SampledRows(*(column[rows] for column in self))

    def subset(self, count: int, rng: Generator) -> "SampledRows":
        """Return about `count` rows. The extreme ones are among them, since there a careless term goes wrong."""
        if len(self.y) <= count:
            return self
        extremes = rng.permutation(extreme_rows(self.X))[: count // 16]
        return self.take(np.union1d(rng.choice(len(self.y), count - len(extremes), replace=False), extremes))


class Loss(NamedTuple):
    """A guess at the noise, as the search uses it. `knee`, in the target's units, and `tails` are as for `Cost`.

    The scatter grows as sqrt(knee² + y²) if it is `relative`, and as the root of what `counts` predicts if that is
    given. If it `is_known`, it has no unknown factor.
    """

    knee: float = math.inf
    tails: float = math.inf
    relative: bool = False
    counts: Equation | None = None
    is_known: bool = False

    def sigma(self, rows: SampledRows) -> Floats:
        if self.counts:
            return np.sqrt(np.fmax(self.counts.predict(rows.X), _FEWEST_COUNTS))
        return rows.sigma * np.hypot(rows.y, self.knee) if self.relative else rows.sigma


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in the search's scales. A misfit on them, or *error*, is relative to the target's spread or size.

    Errors below `exact` count as equal. Inputs are rounded, so that a change of units gives the same search,
    unless the sample is `precise`.
    """

    rows: SampledRows
    scales: Scales
    loss: Loss
    exact: float
    precise: bool = False

    @property
    def count(self) -> int:
        return len(self.rows.y)

    @cached_property
    def y(self) -> Floats:
        return self._rounded(self.rows.y / self.scales.target)

    @cached_property
    def weights(self) -> Floats:
        """What turns a small miss on each row into its residual."""
        return self._rounded(self.scales.target / self.loss.sigma(self.rows) / self._unit)

    @cached_property
    def cost(self) -> Cost:
        knee = self.loss.knee / self.scales.target
        knee = float(self._rounded(np.array([knee]))[0]) if knee < math.inf else knee
        X = self._rounded(self.scales.inputs(self.rows.X))
        return replace(Cost.of(X, self.y, 1 / self.weights, knee, self.loss.tails), least=self.exact)

    @cached_property
    def inputs(self) -> Floats:
        """A row for each input, `in_blocks`."""
        return self.cost.table[:-2]

    def values(self, form: Sum) -> Floats:
        """Return a form's value on each measurement of `inputs`."""
        return FormTape(form).values(self.cost.table)

    def surprise(self, error: float) -> float:
        """Return the negative logarithm of the likelihood, up to a constant.

        Where the scatter is larger than known errors say, they are scaled up to it.
        """
        error = max(error, self.exact)
        if self.loss.is_known and (chi2 := error * self._unit**2) < self.count:
            return (chi2 - self.count + self.count * math.log(self.count / self._unit**2)) / 2
        return self._telling / 2 * math.log(error)

    def variance(self, error: float) -> float:
        """Return the variance of one row's residual."""
        return max(error, self.exact, self.loss.is_known * self.count / self._unit**2) / self._telling

    def rmse(self, error: float) -> float:
        """Return the RMSE, in the target's units, that is as likely under constant noise as this error is here."""
        return math.sqrt(error / self.count) * self._unit * self._usual_sigma

    @cached_property
    def _telling(self) -> int:
        """The rows that tell of the scatter. Those on a plateau are met by any form that is flat there."""
        return self.count if self.loss.is_known else int((Readings(self.rows.y).plateau == 0).sum())

    @cached_property
    def _usual_sigma(self) -> float:
        return math.exp(np.log(self.loss.sigma(self.rows)).mean())

    @cached_property
    def _unit(self) -> float:
        """The root of the misfit that is an error of 1: a constant's, or that of missing each row by its size."""
        y, sigma = self.rows.y, self.loss.sigma(self.rows)
        if self.loss.knee < math.inf:
            misses = np.hypot(y, self.loss.knee) / sigma
        elif self.loss.tails < math.inf:
            misses = np.full(len(y), np.quantile(np.abs(y - np.median(y)) / sigma, 0.8))
        else:
            misses = (y - np.average(y, weights=(sigma.min() / sigma) ** 2)) / sigma
        largest = np.abs(misses).max()
        return (
            float(largest * np.linalg.norm(misses / largest))
            if largest
            else float(np.abs(y / sigma).max() or 1.0)
        )

    def _rounded(self, values: Floats) -> Floats:
        return values if self.precise else coarse(values)

    @cached_property
    def bounds(self) -> Ints:
        """Where each fold starts, and where the last one ends."""
        return np.append(np.unique(self.rows.folds, return_index=True)[1], self.count)

    @cached_property
    def ranked(self) -> Ints:
        """The distinct columns that vary, by how much they seem to bear on the target's mean or spread."""
        X, y = self.inputs, self.cost.table[-2]
        firsts = {X[column].tobytes(): column for column in np.flatnonzero(np.ptp(X, axis=1) > 0)[::-1]}
        columns = np.array(sorted(firsts.values()), dtype=np.int64)
        x, y = _standard(X[columns]), _standard(np.clip(y, *np.quantile(y, [0.02, 0.98], method="nearest")))
        squares = _standard(x * x)
        links = [x @ y, squares @ y, squares @ _standard(np.abs(y))]
        return columns[np.argsort(-np.abs(links).max(axis=0).round(5), kind="stable")]


def _standard(values: Floats) -> Floats:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12)
