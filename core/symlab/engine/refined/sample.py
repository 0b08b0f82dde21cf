"""Samples: the rows that a form is fitted and scored on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.method import Problem
from symlab.engine.refined.risk import Probes, extreme_rows
from symlab.engine.refined.scales import Units, coarse
from symlab.engine.refined.tape import make_table, plain_table

_MOST_FOLDS = 20
_FEWEST_GROUPS = 3
_CHANCE_PER_USE = 6.0
# A row with less than this share of the heaviest weight counts as having none.
_LEAST_WEIGHT = 1e-100


class Rows(NamedTuple):
    """Measurements in the user's units, sorted by the fold that inner validation leaves them out in."""

    X: Floats
    y: Floats
    weights: Floats
    folds: Ints
    # Whether the folds are made of whole groups.
    grouped: bool

    def subset(self, count: int, rng: Generator) -> "Rows":
        chosen, factors = _choose(self.X, self.y, count, rng)
        weights = self.weights[chosen] * factors
        return Rows(self.X[chosen], self.y[chosen], weights, self.folds[chosen], self.grouped)


def _choose(X: Floats, y: Floats, count: int, rng: Generator) -> tuple[Ints, Floats]:
    """Return about `count` rows, with a factor on the weight of each that keeps means unbiased.

    The extreme rows are among them, since those are where a careless term goes wrong.
    """
    if len(X) <= count:
        return np.arange(len(X)), np.ones(len(X))
    extremes = np.union1d(extreme_rows(X), extreme_rows(y[:, None]))
    drawn = rng.choice(len(X), count - min(len(extremes), count // 8), replace=False)
    chosen = np.union1d(drawn, rng.permutation(extremes)[: count // 8])
    return chosen, np.where(np.isin(chosen, extremes), len(drawn) / len(X), 1.0)


def draw_rows(problem: Problem, count: int, rng: Generator) -> tuple[Rows, Ints | None]:
    """Return at most `count` of the problem's rows and their groups, if there are enough groups to use."""
    if problem.weights is None:
        chosen, weights = _choose(problem.X, problem.y, count, rng)
    else:
        shares = problem.weights / problem.weights.max()
        counted = np.flatnonzero(shares > _LEAST_WEIGHT)
        chosen, weights = _choose(problem.X[counted], problem.y[counted], count, rng)
        chosen, weights = counted[chosen], weights * shares[counted[chosen]]
    groups = None if problem.groups is None else np.unique(problem.groups[chosen], return_inverse=True)[1]
    if groups is not None and groups.max() + 1 < _FEWEST_GROUPS:
        groups = None
    folds = (rng.permutation(len(chosen)) if groups is None else groups) % _MOST_FOLDS
    order = np.argsort(folds, kind="stable")
    chosen = chosen[order]
    rows = Rows(problem.X[chosen], problem.y[chosen], weights[order], folds[order], groups is not None)
    return rows, None if groups is None else groups[order]


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in the search's units. `outskirts` holds the raw rows that `Probes` describes."""

    rows: Rows
    units: Units
    outskirts: Floats

    @cached_property
    def table(self) -> Floats:
        target = coarse(self.rows.y / self.units.target)
        return make_table(self.units.inputs(self.rows.X), target, coarse(self.rows.weights))

    @cached_property
    def plain(self) -> Floats:
        return plain_table(self.table)

    @cached_property
    def probes(self) -> Probes:
        return Probes(np.asfortranarray(self.units.inputs(self.outskirts)), self._suspicion())

    def _suspicion(self) -> Floats:
        """An input that hardly varies within groups can fit their few offsets by chance, so it costs more."""
        X = self.table[:-2, : len(self.rows.y)]
        parts = np.split(X, self.bounds[1:-1], axis=1)
        within = np.mean([part.var(axis=1) for part in parts], axis=0)
        names_groups = self.rows.grouped & (within < 0.1 * X.var(axis=1)) & (len(parts) < _MOST_FOLDS)
        return np.exp(names_groups * _CHANCE_PER_USE / len(parts))

    @cached_property
    def bounds(self) -> Ints:
        """Where each fold starts, and where the last one ends."""
        return np.append(np.unique(self.rows.folds, return_index=True)[1], len(self.rows.y))

    @cached_property
    def ranked(self) -> Ints:
        """The distinct columns that vary, by how much they seem to bear on the target's mean or spread."""
        X, y = self.table[:-2], self.table[-2]
        firsts = {X[column].tobytes(): column for column in np.flatnonzero(np.ptp(X, axis=1) > 0)[::-1]}
        columns = np.array(sorted(firsts.values()), dtype=np.int64)
        x, y = _standard(X[columns]), _standard(y)
        links = [x @ y, _standard(x * x) @ y, _standard(x * x) @ _standard(np.abs(y))]
        return columns[np.argsort(-np.abs(links).max(axis=0).round(5), kind="stable")]


def _standard(values: Floats) -> Floats:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-12)
