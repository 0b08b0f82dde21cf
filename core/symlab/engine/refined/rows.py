"""Rows: the measurements that forms are fitted and scored on, and how a miss on each of them counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.scales import Scales, coarse
from symlab.expression.algebra import Grammar
from symlab.expression.forms import Sum
from symlab.fitting.cost import Cost
from symlab.fitting.tape import FormTape

T = TypeVar("T")

MOST_FOLDS = 20
# In logarithms, a target that crosses zero is taken as linear on this share of its rows.
_UNDER_THE_KNEE = 0.05
# Under this error, a form has met the rows that all read alike.
_FLAT_ENOUGH = 0.05


def extreme_rows(X: Floats) -> Ints:
    """Return the rows that hold a column's lowest or highest value."""
    return np.unique(np.concatenate([X.argmin(axis=0), X.argmax(axis=0)]))


def some_rows(X: Floats, count: int, rng: Generator) -> Ints:
    """Return about `count` rows. The extreme ones are among them, since there a careless term goes wrong."""
    if len(X) <= count:
        return np.arange(len(X))
    extremes = rng.permutation(extreme_rows(X))[: count // 16]
    return np.union1d(rng.choice(len(X), count - len(extremes), replace=False), extremes)


@dataclass(frozen=True, eq=False)
class Rows:
    """Measurements in the search's `scales`, sorted by fold. A form applies to `X` directly and gives `y`.

    `sigma` is each row's scatter, up to a common factor unless it `is_known`. `knee` and `tails` are as for `Cost`.
    A form's misfit on the rows, its *error*, is relative to the target's spread or size, and errors below `exact`
    count as equal. `folds` numbers the groups that inner validation leaves out together; it is all 0 without groups.
    """

    X: Floats
    y: Floats
    sigma: Floats
    folds: Ints
    scales: Scales
    exact: float
    knee: float = math.inf
    tails: float = math.inf
    is_known: bool = False
    # The inputs that screening has kept, if there was any.
    screened: Ints | None = None
    _tools: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, X: Floats, y: Floats, sigma: Floats, folds: Ints, grammar: Grammar, exact: float) -> "Rows":
        """Return measurements in scales and in an order of their own.

        The numbers are rounded, so that other units or another order of the columns give the same bits.
        """
        scales = Scales.of(X, y, grammar)
        sigma = coarse(sigma / np.median(sigma))
        return cls(coarse(scales.inputs(X)), coarse(y / scales.target), sigma, folds, scales, exact)

    @property
    def count(self) -> int:
        return len(self.y)

    @property
    def grammar(self) -> Grammar:
        return self.scales.grammar

    @cached_property
    def grouped(self) -> bool:
        return bool(self.folds.any())

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(self, X=self.X[rows], y=self.y[rows], sigma=self.sigma[rows], folds=self.folds[rows])

    def subset(self, count: int, rng: Generator) -> "Rows":
        """Return about `count` of the rows, the extreme ones among them."""
        return self if self.count <= count else self.take(some_rows(self.X, count, rng))

    def tool(self, make: Callable[..., T], *arguments: Any) -> T:
        """Return `make(self, *arguments)`, which is made once and shared by all who work on these rows."""
        if make not in self._tools:
            self._tools[make] = make(self, *arguments)
        return self._tools[make]

    def in_logarithms(self, tails: float) -> "Rows":
        """Return them with misses that count in proportion to the target, under Student's distribution."""
        sizes = np.abs(self.y[self.y != 0]) if self.y.any() else np.ones(1)
        knee = float(np.quantile(sizes, _UNDER_THE_KNEE, method="lower"))
        # A target of one sign has no zero to cross, so it can be taken in logarithms to its very end.
        knee *= 1e-3 if abs(np.sign(self.y).mean()) > 0.95 and self.y.all() else 1.0
        is_relative = self.is_known or self.knee < math.inf
        sigma = self.sigma if is_relative else self.sigma * np.hypot(self.y, knee)
        return replace(self, sigma=sigma, knee=knee, tails=tails)

    def in_scales(self, scales: Scales) -> "Rows":
        """Return the same measurements as forms in other scales read them."""
        if scales is self.scales:
            return self
        if scales not in self._tools:
            own, ratio = self.scales, self.scales.target / scales.target
            X = scales.inputs(own.columns(self.X)) if scales.source is not own else scales.from_source(self.X)
            y, sigma, screened = (
                self.y * ratio,
                self.sigma * ratio,
                np.argsort(scales.order)[own.order[self.ranked]],
            )
            self._tools[scales] = replace(
                self, X=X, y=y, sigma=sigma, knee=self.knee * ratio, scales=scales, screened=screened
            )
        return self._tools[scales]

    @property
    def standardised(self) -> "Rows":
        """The rows with inputs of mean 0 and spread 1."""
        return self.in_scales(self.scales.standardised or self.scales)

    @property
    def origins(self) -> tuple["Rows", ...]:
        """The rows, and if some input is far from zero for its range, the rows with that counted from its start."""
        return (self, self.in_scales(self.scales.shifted)) if self.scales.shifted else (self,)

    @cached_property
    def weights(self) -> Floats:
        """What turns a small miss on each row into its residual."""
        return 1 / self.sigma / self._unit

    @cached_property
    def cost(self) -> Cost:
        return replace(Cost.of(self.X, self.y, 1 / self.weights, self.knee, self.tails), least=self.exact)

    @cached_property
    def inputs(self) -> Floats:
        """A row for each input, `in_blocks`."""
        return self.cost.table[:-2]

    def values(self, form: Sum) -> Floats:
        """Return a form's value on each measurement of `inputs`."""
        return FormTape(form).values(self.cost.table)

    def residuals(self, predicted: Floats) -> Floats:
        """Return the residuals that the cost gives to these values, one for each row."""
        if self.knee < math.inf:
            predicted = np.arcsinh(predicted / self.knee)
        target, weights = self.cost.table[-2:, : self.count]
        return (target - predicted) * weights

    def nll(self, error: float) -> float:
        """Return the negative logarithm of the likelihood of a form with this error, up to a constant.

        Known errors are taken as they are, so this is χ²/2. Rows on a plateau count only until it is roughly met.
        """
        error = max(error, self.exact)
        if self.is_known:
            return error * self._unit**2 / 2
        flat = self.count - self._telling
        return self._telling / 2 * math.log(error) + flat / 2 * math.log(error + _FLAT_ENOUGH)

    def variance(self, error: float) -> float:
        """Return the variance of one row's residual."""
        return self._unit**-2 if self.is_known else max(error, self.exact) / self._telling

    def rmse(self, error: float) -> float:
        """Return the RMSE, in the user's units, that is as likely under constant noise as this error is here."""
        usual_sigma = math.exp(np.log(self.sigma).mean())
        return math.sqrt(error / self.count) * self._unit * usual_sigma * self.scales.target

    @cached_property
    def _telling(self) -> int:
        """The rows that tell of the scatter. Those on a plateau, such as empty bins, are met by any flat form."""
        repeats = np.sort(np.unique(self.y, return_counts=True)[1])
        return self.count - int(repeats[-1] if len(repeats) > 2 and repeats[-1] > 2 * repeats[-2] else 0)

    @cached_property
    def _unit(self) -> float:
        """The root of the misfit that is an error of 1: a constant's, or that of missing each row by its size."""
        y, sigma = self.y, self.sigma
        if self.knee < math.inf:
            misses = np.hypot(y, self.knee) / sigma
        elif self.tails < math.inf:
            misses = np.full(len(y), np.quantile(np.abs(y - np.median(y)) / sigma, 0.8))
        else:
            misses = (y - np.average(y, weights=(sigma.min() / sigma) ** 2)) / sigma
        largest = np.abs(misses).max()
        return float(largest * np.linalg.norm(misses / largest) if largest else np.abs(y / sigma).max() or 1)

    @cached_property
    def bounds(self) -> Ints:
        """Where each fold starts, and where the last one ends."""
        return np.append(np.unique(self.folds, return_index=True)[1], self.count)

    @cached_property
    def ranked(self) -> Ints:
        """The inputs to search in: the distinct ones that vary, by how much they seem to bear on the target."""
        if self.screened is not None:
            return self.screened
        X, y = self.inputs, self.cost.table[-2]
        firsts = {X[column].tobytes(): column for column in np.flatnonzero(np.ptp(X, axis=1) > 0)[::-1]}
        columns = np.array(sorted(firsts.values()), dtype=np.int64)
        x, y = z_scores(X[columns]), z_scores(np.clip(y, *np.quantile(y, [0.02, 0.98], method="nearest")))
        squares = z_scores(x * x)
        links = [x @ y, squares @ y, squares @ z_scores(np.abs(y))]
        return columns[np.argsort(-(np.abs(links).max(axis=0) / len(y)).round(5), kind="stable")]


def z_scores(values: Floats) -> Floats:
    """Return each row of an array with a mean of 0 and a spread of 1."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / (centred.std(axis=-1, keepdims=True) + 1e-13)
