"""Reading a calibration backwards: from a measured target to the input that gave it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.likelihoods import Interval
from symlab.model import Model
from symlab.names import quoted, typed_column
from symlab.study.predicting.prediction import Predictions

# Solutions are looked for on so many steps over the fitted range, and on some beyond either end. Those grow until they
# reach so many times that range.
_STEPS, _STEPS_BEYOND, _FURTHEST = 256, 24, 10.0
_HALVINGS, _HALVINGS_OF_AN_END = 44, 14
_CELLS_AT_ONCE = 2**21
_MOST_LISTED = 4


def solvable_features(model: Model) -> list[str]:
    """Return the features that a model reads as numbers, and whose fitted range it knows."""
    groups = {equation.columns[index] for equation in model.equations for index in equation.levels}
    used = (model.features[index] for index in model.raw_program().variables)
    return [name for name in used if name not in groups and np.ptp(model.ranges.get(name, (0, 0)))]


def feature_to_solve_for(model: Model, typed: str) -> str:
    """Return the feature that a typed name means, or explain why the model cannot be solved for it."""
    if (name := typed_column(typed, names := solvable_features(model))) is None:
        raise InputError(
            f'The model cannot be solved for "{typed}". It can for {quoted(names) or "no column"}.'
        )
    return name


@dataclass(frozen=True, eq=False, kw_only=True)
class Inversion(Predictions):
    """Each row's prediction is the value of the feature `unknown` at which the model gives that row's target.

    Its interval holds every nearby value whose own interval holds the target, as Fieller's does. A solution in the
    fitted range comes before any beyond it.
    """

    unknown: str

    @property
    def subject(self) -> str:
        return self.unknown

    @property
    def _needed(self) -> list[int]:
        features = self.model.features
        return [*(i for i in super()._needed if features[i] != self.unknown), len(features)]

    @cached_property
    def _readings(self) -> Floats:
        return self.inputs[self.model.target]

    @cached_property
    def truth(self) -> None:
        return None

    @property
    def _level_of_errors(self) -> Floats:
        return self._readings

    def _at(self, x: Floats, rows: Ints) -> dict[str, Floats]:
        others = {name: cells[rows] for name, cells in self.inputs.items() if name != self.model.target}
        return others | {self.unknown: x}

    @cached_property
    def _grid(self) -> Floats:
        low, high = self.model.ranges[self.unknown]
        inside = np.linspace(low, high, _STEPS + 1)
        if 0 < 100 * low < high:
            inside = np.union1d(inside, np.geomspace(low, high, _STEPS + 1))
        beyond = (high - low) * np.geomspace(1 / _STEPS, _FURTHEST, _STEPS_BEYOND)
        below = low * np.geomspace(1e-6, 0.9, _STEPS_BEYOND) * (low > 0)
        return np.unique(np.r_[low - beyond, below[below > 0], inside, high + beyond])

    @cached_property
    @np.errstate(all="ignore")
    def _solutions(self) -> tuple[Ints, Floats]:
        """Each solution's row, in order, and its value."""
        grid, y, found = self._grid, self._readings, []
        shared = None if len(self.inputs) > 1 else self.model.predict({self.unknown: grid})
        for rows in np.array_split(np.arange(len(y)), len(y) * len(grid) // _CELLS_AT_ONCE + 1):
            curves = shared
            if curves is None:
                curves = self.model.predict(self._at(np.tile(grid, len(rows)), np.repeat(rows, len(grid))))
            sides = np.sign(curves.reshape(-1, len(grid)) - y[rows, None])
            row, step = np.nonzero((sides[:, :-1] == 0) | (sides[:, :-1] * sides[:, 1:] < 0))
            found.append((rows[row], step))
        rows, steps = np.hstack(found)

        def miss(x: Floats) -> Floats:
            return self.model.predict(self._at(x, rows)) - y[rows]

        first, last = miss(grid[steps]), miss(grid[steps + 1])
        x = _bisected(lambda x: miss(x) * first > 0, grid[steps], grid[steps + 1], _HALVINGS)
        # The curve also changes sides at a pole or a jump, without meeting the target.
        meets = np.abs(miss(x)) <= 1e-3 * np.abs(last - first)
        low, high = self.model.ranges[self.unknown]
        is_inside = meets & (low <= x) & (x <= high)
        kept = is_inside | (meets & ~np.isin(rows, rows[is_inside]))
        return rows[kept], x[kept]

    @cached_property
    def values(self) -> Floats:
        rows, x = self._solutions
        values = np.full(len(self._readings), np.nan)
        values[rows] = np.where(np.bincount(rows)[rows] == 1, x, np.nan)
        return values

    @cached_property
    @np.errstate(all="ignore")
    def interval(self) -> Interval | None:
        rows = np.flatnonzero(np.isfinite(self.values))
        ends = np.full((2, len(self.values)), np.nan)
        if not (self.model.has_likelihood or self.model.uncertainty):
            return None

        def holds(x: Floats, some: Ints) -> np.ndarray:
            errors, of_inputs = self.errors, {name: each[some] for name, each in self.input_errors.items()}
            errors = None if errors is None else errors[..., some]
            reach = self.model.interval(self._at(x, some), self.level, errors, of_inputs)
            assert reach is not None
            return (reach.lower <= self._readings[some]) & (self._readings[some] <= reach.upper)

        span = np.ptp(self.model.ranges[self.unknown])
        for side, sign in enumerate((-1, 1) if len(rows) else ()):
            x, distance = self.values[rows], np.full(len(rows), 1e-9 * span)
            growing = np.arange(len(rows))
            while len(growing := growing[holds(x[growing] + sign * distance[growing], rows[growing])]):
                distance[growing] *= 4
                distance[distance > _FURTHEST * span] = np.inf
                if not len(growing := growing[distance[growing] < np.inf]):
                    break
            near, far = x + sign * distance / 4, x + sign * distance
            end = _bisected(lambda x: holds(x, rows), near, far, _HALVINGS_OF_AN_END)
            ends[side, rows] = np.where(distance < np.inf, end, far)
        return Interval(*ends)

    @property
    def _compared_with_ranges(self) -> dict[str, Floats]:
        return self.inputs | {self.unknown: self.values}

    def _model_remarks(self) -> list[str]:
        said = [
            f'Each prediction is the value of "{self.unknown}" at which the model gives that row\'s target.'
        ]
        if self.interval:
            said.append(
                f"Its interval has the values at which a {self.level:.0%} interval would hold that reading."
            )
        return said + self._row_remarks()

    def _problems(self, rows: Ints) -> pd.Categorical:
        problems = np.full(len(rows), None, dtype=object)
        (owners, x), target = self._solutions, self.model.target
        for place in self._blame_cells(rows, problems):
            own = x[slice(*np.searchsorted(owners, [rows[place], rows[place] + 1]))]
            listed = ", ".join(f"{each:.6g}" for each in own[:_MOST_LISTED]) + ", …" * (
                len(own) > _MOST_LISTED
            )
            problems[place] = (
                f'There are several solutions for "{self.unknown}": {listed}.'
                if len(own)
                else f'There is no solution: the model never gives this "{target}".'
            )
        return pd.Categorical(problems)


def _bisected(
    is_near_side: Callable[[Floats], np.ndarray], near: Floats, far: Floats, halvings: int
) -> Floats:
    for _ in range(halvings if len(near) else 0):
        middle = (near + far) / 2
        stays = is_near_side(middle)
        near, far = np.where(stays, middle, near), np.where(stays, far, middle)
    return (near + far) / 2
