"""Sets: curves of the surrogate along which one variable moves and the others stay at a real row."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from symlab.arrays import Floats, Mask
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.model import Scaling
from symlab.skeletons.features import GRID, POINTS
from symlab.skeletons.fitting import Curves
from symlab.skeletons.surrogate import Regressor

SETS = 8
# An error below this share of the target's spread is rounding.
EXACT = 1e-9

_ANCHORS_A_SET = 4
_MOST_NEIGHBOURS = 3000
_PROBES = 25
# The share of values at either end that is too thin to trust.
_TAIL = 0.002


@dataclass(frozen=True)
class Sets:
    """One variable's curves, (sets, points), over a shared `x`. A curve is NaN where it leaves the data.

    `anchors` are the rows at which the other variables stay, and `errors` the surrogate's likely errors.
    """

    x: Floats
    y: Floats
    anchors: Floats
    errors: Floats

    def pairs(self) -> list[tuple[Floats, Floats]]:
        return [(self.x[np.isfinite(y)], y[np.isfinite(y)]) for y in self.y]

    def curves(self) -> Curves:
        return Curves(self.x[:, None], np.nan_to_num(self.y), np.isfinite(self.y) / self.errors)


class Terrain:
    """The rows that a surrogate knows, and what it says along each variable near them."""

    def __init__(self, surrogate: Regressor, rows: Problem, validation: Problem, rng: np.random.Generator):
        self.surrogate, self.validation = surrogate, validation
        chosen = rng.permutation(len(rows.y))[: 4 * _MOST_NEIGHBOURS]
        self.X, self.spread = rows.X[chosen], float(rows.y.std())
        self.residuals = self.predict(self.X) - rows.y[chosen]
        self.validation_misses = np.abs(self.predict(validation.X) - validation.y)
        known = np.isfinite(self.validation_misses)
        if not known.any():
            raise InputError("The surrogate gives no number for any validation row. Choose another model.")
        weights = None if validation.weights is None else validation.weights[known]
        self.error = max(
            float(np.average(self.validation_misses[known], weights=weights)), 1e-7 * self.spread
        )
        self.scaling = Scaling.standard(self.X)
        Z = self.scaling.apply(self.X)
        self.precision = np.linalg.inv(Z.T @ Z / len(Z) + 1e-6 * np.eye(Z.shape[1]))
        self.neighbours = self._whiten(self.X[:_MOST_NEIGHBOURS])
        gaps = cdist(self.neighbours[:200], self.neighbours)
        self.error_share = self._error_share(Z)
        self.reach = max(2 * np.quantile(np.where(gaps > 0, gaps, gaps.max()).min(axis=1), 0.95), 0.2)

    def predict(self, X: Floats) -> Floats:
        values = np.asarray(self.surrogate.predict(X), dtype=np.float64).reshape(len(X))
        return np.where(np.isfinite(values), values, np.nan)

    def error_of(self, predicted: Floats) -> float:
        """Return the mean error of predictions for the validation rows. A row with none counts as the spread."""
        misses = np.abs(predicted - self.validation.y)
        misses = np.where(np.isfinite(misses), misses, self.spread)
        return float(np.average(misses, weights=self.validation.weights))

    @property
    def is_noisy(self) -> bool:
        """Whether the surrogate's error is mostly noise in the rows, and large enough to matter."""
        return self.error_share < 0.45 and self.error > 0.002 * self.spread

    def can_vary(self, variable: int) -> bool:
        """Return whether the variable has any freedom once the others are fixed."""
        return bool(self.precision[variable, variable] < 1e5)

    def effect(self, variable: int, rng: np.random.Generator) -> tuple[float, bool]:
        """Return how far the prediction moves when the variable alone is redrawn, and whether that is real."""
        X = self.validation.X.copy()
        X[:, variable] += rng.choice(self._freedom(self.X, variable), len(X)) - self._freedom(X, variable)
        levels = np.unique(self.X[:, variable])
        X[:, variable] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, X[:, variable])]
        redrawn = self.predict(X)
        effect = float(np.mean(np.nan_to_num(np.abs(redrawn - self.predict(self.validation.X)))))
        harm = np.nan_to_num(np.abs(redrawn - self.validation.y) - self.validation_misses)
        is_clear = effect > self.error or harm.mean() > 2.5 * harm.std() / len(harm) ** 0.5
        return effect, bool(is_clear and effect > min(2 * self.error, 0.01 * self.spread))

    def sets(self, variable: int, rng: np.random.Generator, count: int = SETS) -> Sets | None:
        """Return sets along which the variable's effect is clear, or None if it has no room to move."""
        anchors = self.X[rng.permutation(len(self.X))[: count * _ANCHORS_A_SET]]
        low, high = self._stretches(anchors, variable)
        x = self._grid(variable, low.min(), high.max())
        y = self.predict(_lines(anchors, variable, x)).reshape(len(anchors), -1)
        inside = (x >= low[:, None]) & (x <= high[:, None]) & np.isfinite(y)
        usable = np.flatnonzero(inside.sum(axis=1) >= min(max(2, len(x) // 2), 8))
        if not len(usable):
            return None
        y = np.where(inside, y, np.nan)
        errors = self._errors(variable, x, anchors)
        # A weak curve is mostly the surrogate's error, and the very clearest ones are all alike.
        clarity = np.nanstd(y[usable], axis=1) / errors[usable].mean(axis=1)
        clearest = usable[np.argsort(-clarity)][: 2 * count]
        chosen = clearest[:: 2 if len(clearest) == 2 * count else 1][:count]
        used = inside[chosen].any(axis=0)
        return Sets(x[used], y[chosen][:, used], anchors[chosen], errors[chosen][:, used])

    def _whiten(self, X: Floats) -> Floats:
        return self.scaling.apply(X) @ np.linalg.cholesky(self.precision)

    def _freedom(self, X: Floats, variable: int) -> Floats:
        """Return the part of the variable that a linear regression on the others leaves."""
        weights = self.precision[variable] / self.precision[variable, variable]
        return self.scaling.apply(X) @ weights * self.scaling.scale[variable]

    def _stretches(self, anchors: Floats, variable: int) -> tuple[Floats, Floats]:
        """Return how far down and up the variable can go from each anchor while real rows are near."""
        least, most = _bounds(self.X[:, variable])
        down, up = _bounds(self._freedom(self.X, variable))
        expected = anchors[:, variable] - self._freedom(anchors, variable)
        slack = 0.05 * (up - down)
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
        nearest = np.argpartition(cdist(Z[:400], Z), 1, axis=1)[:, :2]
        agreement = np.nan_to_num(np.sign(self.residuals[nearest]).prod(axis=1)).mean()
        return float(np.clip(agreement, 0.04, 1) ** 0.5)

    def _errors(self, variable: int, x: Floats, anchors: Floats) -> Floats:
        """Return the surrogate's likely error, raised where the rows show it doing worse, as near a pole."""
        known = np.isfinite(self.residuals)
        X, misses = self.X[known], np.abs(self.residuals[known]) + 1e-7 * self.spread
        misses /= misses.mean()
        bins = np.array_split(np.argsort(X[:, variable]), np.clip(len(X) // 60, 1, POINTS))
        by_bin = np.array([misses[rows].mean() for rows in bins])
        by_x = np.interp(
            x, [X[rows, variable].mean() for rows in bins], np.maximum(by_bin, np.median(by_bin))
        )
        others = [np.delete(self.scaling.apply(each), variable, axis=1) for each in (anchors, X)]
        by_set = misses[np.argsort(cdist(*others), axis=1)[:, :100]].mean(axis=1)
        return self.error_share * self.error * by_x * np.maximum(by_set, 0.5)[:, None]


def _bounds(values: Floats) -> Floats:
    return np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")


def _lines(anchors: Floats, variable: int, x: Floats) -> Floats:
    X = np.repeat(anchors, len(x), axis=0)
    X[:, variable] = np.tile(x, len(anchors))
    return X
