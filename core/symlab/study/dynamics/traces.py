"""A dataset as traces in time: in order, trajectory by trajectory, with each column's noise and its smooth curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.fitting.shooting import Trajectories
from symlab.likelihoods import Measurements
from symlab.likelihoods.choice import survey_noise
from symlab.names import quoted, split_name
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows

FEWEST_ROWS, MOST_ROWS, MOST_STATES = 8, 50_000, 12
_DEGREE, _PENALISED_DIFFERENCE, _ROWS_OF_A_SPLINE, _OVERLAP = 5, 3, 300, 40
# A trace with less noise than this share of its spread is interpolated. No σ counts as less than the second share.
_CLEAN, FINEST = 3e-4, 1e-6


@dataclass(frozen=True, eq=False)
class Traces:
    """`rows` are the dataset's, in order of time within each trajectory. Columns go by their names without units.

    `bounds` are where each of the trajectories `labels` begins, and where the last one ends.
    """

    dataset: Dataset
    rows: Ints
    bounds: Ints
    labels: tuple[str, ...]
    noise: str = "auto"

    @classmethod
    def of(cls, dataset: Dataset, noise: str = "auto") -> "Traces":
        groups = group_rows(dataset) if dataset.group else None
        numbers = groups.labels if groups else np.zeros(len(dataset.y), dtype=np.int64)
        rows = np.lexsort([dataset.numbers(dataset.time), numbers])
        bounds = np.r_[0, np.flatnonzero(np.diff(numbers[rows])) + 1, len(rows)]
        traces = cls(dataset, rows, bounds, tuple(groups.names) if groups else ("",), noise)
        if len(rows) > MOST_ROWS:
            raise InputError(
                f"Differential equations take at most {MOST_ROWS:,} rows, not {len(rows):,}. Cut some."
            )
        for label, part in zip(traces.labels, traces.parts, strict=True):
            times, name = traces.times[part], f'The trajectory "{label}"' if label else "The trace"
            if len(times) < FEWEST_ROWS:
                raise InputError(f"{name} has {len(times)} rows, but needs at least {FEWEST_ROWS}.")
            if not np.diff(times).all():
                raise InputError(
                    f"{name} has {traces.time} = {times[np.diff(times).argmin()]:g} more than once. If the rows are "
                    "several trajectories, name the column that tells them apart (--groups)."
                )
        return traces

    @cached_property
    def columns(self) -> dict[str, str]:
        """The dataset's column for each name: the time first, then the others in the table's order."""
        data = self.dataset
        full = [
            data.time,
            *(
                c
                for c in data.frame
                if c in (*data.features, data.target) and c not in (data.time, data.group)
            ),
        ]
        bare = [split_name(name)[0] for name in full]
        return dict(zip(bare if len(set(bare)) == len(bare) else full, full, strict=True))

    @property
    def time(self) -> str:
        return next(iter(self.columns))

    @property
    def names(self) -> list[str]:
        return list(self.columns)[1:]

    def states(self, targets: Sequence[str]) -> list[str]:
        """Return the names of the columns that are to get equations: the `targets`, or else all."""
        bare = {column: name for name, column in self.columns.items()}
        names = (
            each for name in targets for each in ([name] if name in {*bare, *self.names} else name.split(","))
        )
        states = list(dict.fromkeys(bare.get(name, name.strip()) for name in names)) or self.names
        if strays := [name for name in states if name not in self.names]:
            raise InputError(
                f"{quoted(strays)} is no trace of this table. The traces are {quoted(self.names)}."
            )
        if len(states) > MOST_STATES:
            raise InputError(
                f"A system may have at most {MOST_STATES} states. Name those that it has (--target)."
            )
        return states

    @cached_property
    def times(self) -> Floats:
        return self.values(self.time)

    @property
    def parts(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    def values(self, name: str) -> Floats:
        return self.dataset.numbers(self.columns[name])[self.rows]

    def measurements(self, name: str) -> Measurements:
        data, column = self.dataset, self.columns[name]
        errors = data.errors if column == data.target else data.feature_errors.get(column)
        inputs: dict[str, Any] = {
            self.time: self.times,
            "trajectory": np.repeat(np.arange(len(self.labels)), np.diff(self.bounds)) + 0.0,
        }
        return Measurements(self.values(name), None if errors is None else errors[self.rows], inputs=inputs)

    def take(self, parts: Sequence[slice]) -> "Traces":
        """Return some stretches as traces of their own."""
        labels = tuple(
            self.labels[int(np.searchsorted(self.bounds, part.start, "right")) - 1] for part in parts
        )
        rows = [self.rows[part] for part in parts]
        return replace(self, rows=np.concatenate(rows), bounds=np.cumsum([0, *map(len, rows)]), labels=labels)

    @cached_property
    @np.errstate(all="ignore")
    def _smoothed(self) -> dict[str, tuple[Floats, Floats]]:
        found = {}
        for name in self.names:
            measured = self.measurements(name)
            survey, y = survey_noise(measured, self.noise), measured.y
            least = FINEST * (y.std() or 1.0)
            noise = survey.noise
            shape = (
                noise.relative_sigma(measured, survey.smoothed)
                if survey.is_settled
                else measured.errors_towards(y)
            )
            shape = np.maximum(shape, 0.03 * np.median(shape))
            curves = np.hstack([_smooth(self.times[part], y[part], 1 / shape[part]) for part in self.parts])
            scatter = np.sqrt(np.mean(((y - curves[0, ::2]) / shape) ** 2))
            found[name] = curves, np.maximum(shape * (1.0 if noise.is_known else scatter), least)
        return found

    def smooth(self, name: str, derivative: int = 0, halves: bool = False) -> Floats:
        """Return a column's smooth curve or its derivative on each row, and with `halves` between the rows too.

        A name such as x' means the derivative of x.
        """
        stem = name if name in self.columns else name.rstrip("'")
        return self._smoothed[stem][0][derivative + len(name) - len(stem), :: 2 - halves]

    def sigma(self, name: str) -> Floats:
        """Return each row's scatter around the smooth curve."""
        return self._smoothed[name][1]

    def is_clean(self, name: str) -> bool:
        """Whether a column, or the one that it is the derivative of, shows no noise."""
        name = name if name in self.columns else name.rstrip("'")
        return bool(np.median(self.sigma(name)) < 10 * FINEST * self.values(name).std())

    def turns(self, name: str) -> int:
        """Return how often a column's smooth curve turns round, in the trajectory where it does so most."""

        def count(curve: Floats, least: float) -> int:
            ends = curve[np.r_[0, np.flatnonzero(np.diff(np.sign(np.diff(curve)))) + 1, -1]]
            swings = np.diff(ends)
            return int(np.count_nonzero(np.diff(np.sign(swings[np.abs(swings) > least]))))

        least = max(3 * float(np.median(self.sigma(name))), 0.01 * np.ptp(self.values(name)))
        return max(count(self.smooth(name)[part], least) for part in self.parts)

    def trajectories(self, states: Sequence[str], inputs: Sequence[str]) -> Trajectories:
        """Return the rows for a fit. A state that is no column is not measured."""
        none = np.zeros(len(self.rows))
        measured = [self.values(name) if name in self.columns else none for name in states]
        weights = [1 / self.sigma(name) if name in self.columns else none for name in states]
        known = np.reshape([self.smooth(name, halves=True) for name in inputs], (len(inputs), 2 * len(none)))
        return Trajectories(self.times, np.transpose(measured), np.transpose(weights), known.T, self.bounds)


def _smooth(times: Floats, y: Floats, weights: Floats) -> Floats:
    """Return a smooth curve and its first two derivatives, at each time and half way to the next."""
    places, found = np.ravel([times, np.r_[(times[1:] + times[:-1]) / 2, times[-1]]], "F"), []
    for rows in np.array_split(np.arange(len(y)), len(y) // _ROWS_OF_A_SPLINE + 1):
        around = slice(max(rows[0] - _OVERLAP, 0), rows[-1] + 1 + _OVERLAP)
        spline = _spline(times[around], y[around], weights[around] / weights.mean(), float(y.std()))
        found.append([spline(places[2 * rows[0] : 2 * rows[-1] + 2], nu) for nu in range(3)])
    return np.hstack(found)


def _spline(times: Floats, y: Floats, weights: Floats, spread: float) -> BSpline:
    """Return Eilers and Marx's penalised spline (Stat. Sci. 11, 1996), or for clean rows the interpolating one."""
    roughest = np.abs(y - make_interp_spline(times[::2], y[::2], min(7, len(y[::2]) - 1))(times))[1:-1:2]
    if np.median(roughest) < _CLEAN * spread:
        return make_interp_spline(times, y, 7)
    count = max(len(y) * 2 // 3, 4)
    knots = times[0] + np.ptp(times) * (1 + 1e-9) * np.arange(-_DEGREE, count + _DEGREE + 1) / count
    design = BSpline.design_matrix(times, knots, _DEGREE).toarray() * weights[:, None]
    differences = np.diff(np.eye(design.shape[1]), _PENALISED_DIFFERENCE, axis=0)
    root = np.linalg.inv(np.linalg.cholesky(design.T @ design + differences.T @ differences))
    kept, basis = np.linalg.eigh(root @ design.T @ design @ root.T)
    basis, kept = root.T @ basis, np.clip(kept, 0, 1)
    gains = 1 / (kept + np.geomspace(1e-5, 1e9, 57)[:, None] * (1 - kept))
    coefficients = (gains * (y * weights @ design @ basis)) @ basis.T
    squares = ((coefficients @ design.T - y * weights) ** 2).sum(axis=1)
    # Generalised cross-validation, with each degree of freedom counted 1.2 times against chance wiggles.
    freedom = np.maximum(len(y) - 1.2 * (gains * kept).sum(axis=1), 1e-3)
    return BSpline(knots, coefficients[np.argmin(squares / freedom**2)], _DEGREE)
