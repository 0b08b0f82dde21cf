"""Symmetries: ways to see a law as a monomial times a function of fewer variables.

A law of physics keeps its form when units change, so it depends on a few dimensionless groups, and often on
a difference of two. No units are given here. Both are read from a surrogate's slopes.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.initializers.gaussian_process import fit_surrogate
from symlab.engine.refined.rows import Rows
from symlab.expression.forms import Factor, Product, Sum, Term, alone, bracket, substituted

_ROWS = 160
# A direction does not matter if the slopes along it are below this share of the steepest.
_FLAT = 0.01
# How far an estimated power may be from the round one that it stands for.
_SLACK = 0.1
_STEEPEST_POWER = 8


class View(NamedTuple):
    """The target as `prefix` times a function of `variables`."""

    prefix: Product
    variables: tuple[Sum, ...]

    def lifted(self, form: Sum) -> Sum:
        """Return what a form of the variables says about the target."""
        return alone(*self.prefix, bracket(substituted(form, self.variables.__getitem__)))


def scalings(rows: Rows, rng: Generator, logged: bool) -> list[View]:
    """Return the ways to replace the positive inputs by fewer products of their powers, the simplest first."""
    columns = np.sort(rows.ranked)
    is_positive = np.isin(columns, list(rows.grammar.positive))
    positive, others = columns[is_positive], columns[~is_positive]
    if not len(positive) or len(rows.ranked) < 2:
        return []
    X, y = _draw(rows, rng)
    logs = np.log(X[:, positive])
    coordinates = np.column_stack([logs, X[:, others]])
    surrogate = fit_surrogate(coordinates, logs, y, logged and y.min() * y.max() > 0)
    # A slope in proportion to the level is a power that the monomial lacks.
    lacking = surrogate.levels @ surrogate.slopes / (surrogate.levels @ surrogate.levels)
    lacking[len(positive) :] = 0.0
    slopes = (surrogate.slopes - np.outer(surrogate.levels, lacking)) * coordinates.std(axis=0)
    directions = _steep(slopes, len(positive)) / logs.std(axis=0)
    if len(directions) == len(positive):
        return []
    powers, kept = surrogate.powers + lacking[: len(positive)], [alone(Factor(c)) for c in others.tolist()]
    total = surrogate.slopes + np.outer(surrogate.levels, np.pad(surrogate.powers, (0, len(others))))
    costs: dict[View, float] = {}
    # As in Buckingham's theorem, each group has one input that is in no other group, nor in the prefix.
    for own in map(list, combinations(range(len(positive)), len(directions))):
        groups = _whole(np.linalg.pinv(directions[:, own]) @ directions)
        if groups is not None and (groups[:, own].diagonal() > 0).all():
            prefix = _rounded(powers - powers[own] / groups[:, own].diagonal() @ groups)
            cost = np.abs(groups).sum() + np.abs(prefix).sum() + 3 * np.count_nonzero(prefix % 0.5)
            by_variable = np.column_stack(
                [total[:, own] / np.exp(logs @ groups.T), total[:, len(positive) :]]
            )
            variables = sorted(alone(*_product(positive, group)) for group in groups)
            costs[View(_product(positive, prefix), (*variables, *kept))] = cost - 5 * _in_step(by_variable)
    return [view for view in sorted(costs, key=costs.__getitem__) if view.variables]


def shifts(rows: Rows, rng: Generator) -> tuple[Sum, ...]:
    """Return fewer weighted sums of the inputs that can take their place, if there are such."""
    (X, y), columns = _draw(rows, rng), np.sort(rows.ranked)
    surrogate = fit_surrogate(X[:, columns], X[:, :0], y, logged=False)
    spreads = X[:, columns].std(axis=0)
    slopes = surrogate.slopes * spreads
    directions = _steep(slopes, len(columns))
    if not 0 < len(directions) < len(columns):
        return ()
    choices = map(list, combinations(range(len(columns)), len(directions)))
    own = max(choices, key=lambda own: abs(np.linalg.det(directions[:, own])))
    return tuple(
        tuple(
            Term(float(weight / spread), (Factor(int(column)),))
            for weight, spread, column in zip(weights, spreads, columns, strict=True)
            if abs(weight) > 2 * _FLAT
        )
        for weights in np.linalg.solve(directions[:, own], directions)
    )


def _draw(rows: Rows, rng: Generator) -> tuple[Floats, Floats]:
    drawn = rng.permutation(rows.count)[:_ROWS]
    return rows.inputs[:, drawn].T, rows.y[drawn]


def _steep(slopes: Floats, among: int) -> Floats:
    """Return a row for each direction that matters, `among` so many of the first coordinates."""
    _, sizes, directions = np.linalg.svd(slopes[:, :among], full_matrices=False)
    return directions[sizes > _FLAT * np.linalg.norm(slopes, 2)]


def _in_step(slopes: Floats) -> bool:
    """Whether the slopes by some variables keep in proportion, as they do if only a sum of those matters."""
    return bool((np.linalg.svd(slopes / np.linalg.norm(slopes, axis=0), compute_uv=False) < 5 * _FLAT).any())


def _whole(groups: Floats) -> Floats | None:
    """Return each row's least multiple that is made of small whole numbers, or None if one has none."""
    multiples = groups[:, None] * np.arange(1, 5)[:, None]
    is_whole = (abs(multiples - multiples.round()) < _SLACK) & (abs(multiples) < _STEEPEST_POWER)
    fits = np.asarray(is_whole.all(axis=2))
    return multiples[np.arange(len(groups)), fits.argmax(axis=1)].round() if fits.any(axis=1).all() else None


def _rounded(powers: Floats) -> Floats:
    halves = (2 * powers).round() / 2
    return np.where(abs(powers - halves) < _SLACK, halves, powers)


def _product(columns: Ints, powers: Floats) -> Product:
    return tuple(
        Factor(c, power) for c, power in zip(columns.tolist(), powers.tolist(), strict=True) if power
    )
