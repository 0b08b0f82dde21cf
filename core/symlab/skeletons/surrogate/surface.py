"""The surrogate's curves, along which one variable moves and the others stay at a real row."""

from typing import Any, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from symlab.arrays import Floats, Mask
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.likelihoods import Measurements
from symlab.model import Scaling
from symlab.skeletons.sets import SETS, Sets
from symlab.skeletons.surrogate.dependence import tied_variables
from symlab.skeletons.surrogate.rows import noise_around, stacked, subset, wild_rows
from symlab.skeletons.transformer.features import GRID, POINTS

# How many rows stand for the table: in all, as neighbours, and where a rough figure will do.
_MOST_ROWS, _MOST_NEIGHBOURS, _ROWS_TO_PROBE = 12_000, 3000, 400
_ANCHORS_A_SET, _FEWEST_POINTS = 4, 8
# A variable moves over all but the thin `_TAIL` of its values, and `_SLACK` of its free range further than the
# other variables suggest. It is tried at `_PROBES` places for rows within reach: twice the usual gap between them.
_TAIL, _SLACK, _PROBES, _LEAST_REACH = 0.002, 0.05, 25, 0.2
# The surrogate's error counts as at least these shares: of the spread, of the residuals, and of its mean over rows.
_LEAST_ERROR, _LEAST_ERROR_SHARE, _LEAST_LOCAL_ERROR = 1e-7, 0.2, 0.5
_ROWS_IN_A_BIN, _ROWS_NEAR_AN_ANCHOR = 60, 100
# An effect is real at this many standard errors, and matters from this share of the spread.
_SIGNIFICANCE, _LEAST_EFFECT = 2.5, 0.01


class Regressor(Protocol):
    """Anything fitted that maps an array of raw inputs to the target: scikit-learn's, or a symlab model."""

    def predict(self, X: Floats, /) -> Any: ...


class ResponseSurface:
    """The rows that a surrogate knows, without the wild ones, and what it says along each variable near them.

    Under `noise`, rows differ in scatter. `error` and `spread` count every row as if it had the usual scatter.
    """

    def __init__(self, surrogate: Regressor, rows: Problem, validation: Problem, rng: np.random.Generator):
        self.surrogate = surrogate
        rows, validation = (self._with_values(each, rng) for each in (rows, validation))
        both = stacked(rows, validation)
        predicted = self.predict(both.X)
        wild = wild_rows(both, predicted)
        self.rows = subset(rows, ~wild[: len(rows.y)])
        self.validation = subset(validation, ~wild[len(rows.y) :] | wild[len(rows.y) :].all())
        self.wild, self.X = int(wild.sum()), self.rows.X
        self.noise = noise_around(Measurements(both.y[~wild]), predicted[~wild])
        self._least_size = np.quantile(np.abs(both.y[both.y != 0]), _TAIL) if both.y.any() else 1.0
        self._usual_scatter = 1.0
        self._usual_scatter = float(np.median(self.scatter(predicted)))
        self._validation_sigma, sigma = self.sigma(self.validation), self.sigma(self.rows)
        centre = np.average(self.rows.y, weights=sigma**-2)
        self.spread = float(np.sqrt(np.mean(((self.rows.y - centre) / sigma) ** 2)))
        self.error = max(self.error_of(self.predict(self.validation.X)), _LEAST_ERROR * self.spread)
        self._residuals = (self.predict(self.X) - self.rows.y) / sigma
        self._weights = (self.scatter(self.predict(self.X)) / sigma) ** 2
        self.scaling = Scaling.standard(self.X)
        Z = self.scaling.apply(self.X)
        self.precision = np.linalg.inv(Z.T @ Z / len(Z) + 1e-6 * np.eye(Z.shape[1]))
        self.is_tied = tied_variables(self.X[:_MOST_NEIGHBOURS])
        self.neighbours = self._whiten(self.X[:_MOST_NEIGHBOURS])
        gaps = cdist(self.neighbours[:_ROWS_TO_PROBE], self.neighbours)
        self.reach = max(
            2 * np.quantile(np.where(gaps > 0, gaps, gaps.max()).min(axis=1), 0.95), _LEAST_REACH
        )
        self.error_share = self._error_share(Z)

    def predict(self, X: Floats) -> Floats:
        values = np.asarray(self.surrogate.predict(X), dtype=np.float64).reshape(len(X))
        return np.where(np.isfinite(values), values, np.nan)

    def sigma(self, rows: Problem) -> Floats:
        """Return each row's scatter beside the usual: by its errors or its weight, or else by the noise."""
        scatter = self.scatter(self.predict(rows.X))
        return scatter if rows.weights is None else np.sqrt(np.mean(rows.weights * scatter**2) / rows.weights)

    def error_of(self, predicted: Floats) -> float:
        """Return the mean error of predictions for the validation rows. A row with none counts as the spread."""
        misses = np.abs(predicted - self.validation.y) / self._validation_sigma
        return float(np.where(np.isfinite(misses), misses, self.spread).mean())

    @property
    def is_noisy(self) -> bool:
        """Whether the surrogate's error is mostly noise in the rows, and large enough to matter."""
        return self.error_share < 0.45 and self.error > 0.002 * self.spread

    def effect(self, variable: int, rng: np.random.Generator) -> tuple[float, bool]:
        """Return how far the prediction moves when the variable alone is redrawn, and whether that is real."""
        X, y, sigma = self.validation.X.copy(), self.validation.y, self._validation_sigma
        before = self.predict(X)
        X[:, variable] += rng.choice(self._free_part(self.X, variable), len(X)) - self._free_part(X, variable)
        levels = np.unique(self.X[:, variable])
        X[:, variable] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, X[:, variable])]
        after = self.predict(X)
        moves = np.nan_to_num(np.abs(after - before))
        harm = np.nan_to_num(np.abs(after - y) - np.abs(before - y)) / sigma
        size = np.mean(moves / sigma)
        is_clear = size > self.error or harm.mean() > _SIGNIFICANCE * harm.std() / len(harm) ** 0.5
        return float(moves.mean()), bool(is_clear and size > min(2 * self.error, _LEAST_EFFECT * self.spread))

    def sets(self, variable: int, rng: np.random.Generator, count: int = SETS) -> Sets | None:
        """Return sets along which the variable's effect is clear, or None if it has no room to move."""
        if self.is_tied[variable]:
            return None
        anchors = self.X[rng.permutation(len(self.X))[: count * _ANCHORS_A_SET]]
        low, high = self._stretches(anchors, variable)
        x = self._grid(variable, low.min(), high.max())
        y = self.predict(_lines(anchors, variable, x)).reshape(len(anchors), -1)
        inside = (x >= low[:, None]) & (x <= high[:, None]) & np.isfinite(y)
        usable = np.flatnonzero(inside.sum(axis=1) >= min(max(2, len(x) // 2), _FEWEST_POINTS))
        if not len(usable):
            return None
        y = np.where(inside, y, np.nan)
        errors = self._errors(variable, x, anchors) * self.scatter(y)
        # A weak curve is mostly the surrogate's error, and the very clearest ones are all alike.
        clarity = np.nanstd(y[usable], axis=1) / errors[usable].mean(axis=1, where=inside[usable])
        clearest = usable[np.argsort(-clarity)][: 2 * count]
        chosen = clearest[:: 2 if len(clearest) == 2 * count else 1][:count]
        used = inside[chosen].any(axis=0)
        return Sets(x[used], y[chosen][:, used], anchors[chosen], errors[chosen][:, used], self.rows.columns)

    def _with_values(self, rows: Problem, rng: np.random.Generator) -> Problem:
        some = subset(rows, rng.permutation(len(rows.y))[:_MOST_ROWS])
        known = np.isfinite(self.predict(some.X))
        if not known.any():
            raise InputError("The surrogate gives no number for these rows. Choose another model.")
        return subset(some, known)

    def scatter(self, predicted: Floats) -> Floats:
        """Return the noise at these values, beside the median."""
        sizes = np.fmax(np.abs(predicted), self._least_size).ravel()
        sigma = np.hypot(self.noise.sigma(Measurements(sizes), sizes), self.noise.spacing / 2)
        return sigma.reshape(np.shape(predicted)) / self._usual_scatter

    def _whiten(self, X: Floats) -> Floats:
        return self.scaling.apply(X) @ np.linalg.cholesky(self.precision)

    def _free_part(self, X: Floats, variable: int) -> Floats:
        """Return the part of the variable that a linear regression on the others leaves."""
        weights = self.precision[variable] / self.precision[variable, variable]
        return self.scaling.apply(X) @ weights * self.scaling.scale[variable]

    def _stretches(self, anchors: Floats, variable: int) -> tuple[Floats, Floats]:
        """Return how far down and up the variable can go from each anchor while real rows are near."""
        least, most = _bounds(self.X[:, variable])
        down, up = _bounds(self._free_part(self.X, variable))
        expected = anchors[:, variable] - self._free_part(anchors, variable)
        slack = _SLACK * (up - down)
        low, high = (np.clip(expected + step, least, most) for step in (down - slack, up + slack))
        for index, anchor in enumerate(anchors):
            probes = np.linspace(low[index], high[index], _PROBES)
            if self._is_discrete(variable):
                probes = self._grid(variable, low[index], high[index])
            far = probes[~self._is_near(_lines(anchor[None], variable, probes))]
            own = anchor[variable]
            run = probes[
                (probes > far[far < own].max(initial=-np.inf))
                & (probes < far[far >= own].min(initial=np.inf))
            ]
            low[index], high[index] = (run[0], run[-1]) if len(run) else (own, own)
        return low, high

    def _is_near(self, X: Floats) -> Mask:
        return cdist(self._whiten(X), self.neighbours).min(axis=1) <= self.reach

    def _is_discrete(self, variable: int) -> bool:
        return len(np.unique(self.X[:, variable])) <= min(POINTS, len(self.X) // 2)

    def _grid(self, variable: int, low: float, high: float) -> Floats:
        if not self._is_discrete(variable):
            return low + (high - low) * GRID
        levels = np.unique(self.X[:, variable])
        return levels[(levels >= low) & (levels <= high)]

    def _error_share(self, Z: Floats) -> float:
        """Return the share of the residuals that is the surrogate's fault: unlike noise, neighbours share it."""
        nearest = np.argpartition(cdist(Z[:_ROWS_TO_PROBE], Z), 1, axis=1)[:, :2]
        agreement = np.sign(self._residuals[nearest]).prod(axis=1).mean()
        return float(np.clip(agreement, _LEAST_ERROR_SHARE**2, 1) ** 0.5)

    def _errors(self, variable: int, x: Floats, anchors: Floats) -> Floats:
        """Return the surrogate's likely error, raised where the rows show it doing worse, as near a pole."""
        X, misses = self.X, np.abs(self._residuals) + _LEAST_ERROR * self.spread
        misses /= misses.mean()
        bins = np.array_split(np.argsort(X[:, variable]), np.clip(len(X) // _ROWS_IN_A_BIN, 1, POINTS))
        by_bin = np.array([misses[rows].mean() / self._weights[rows].mean() ** 0.5 for rows in bins])
        by_x = np.interp(
            x, [X[rows, variable].mean() for rows in bins], np.maximum(by_bin, np.median(by_bin))
        )
        others = [np.delete(self.scaling.apply(each), variable, axis=1) for each in (anchors, X)]
        near = np.argsort(cdist(*others), axis=1)[:, :_ROWS_NEAR_AN_ANCHOR]
        by_set = misses[near].mean(axis=1) / self._weights[near].mean(axis=1) ** 0.5
        return self.error_share * self.error * by_x * np.maximum(by_set, _LEAST_LOCAL_ERROR)[:, None]


def _bounds(values: Floats) -> Floats:
    return np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")


def _lines(anchors: Floats, variable: int, x: Floats) -> Floats:
    X = np.repeat(anchors, len(x), axis=0)
    X[:, variable] = np.tile(x, len(anchors))
    return X
