"""A hole as a problem of its own: what it would have to be on each row for the template to meet the target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.knowledge.drafts import FilledTemplate
from symlab.engine.knowledge.judge import Candidate, Judge
from symlab.engine.method import Problem
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.weighing import readings
from symlab.expression.program import Program
from symlab.model import Equation

_NEWTON_STEPS, _SLOPE_STEP = 25, 1e-5
# A row is solved once this share of its miss is left.
_SOLVED = 1e-6
# Targets have changed if they moved by this share of their scatter, or their σ by this much in the logarithm.
_MATERIAL_MOVE, _MATERIAL_REWEIGHTING = 0.3, 0.4


class Targets(NamedTuple):
    """What a hole should be on each row of `X`, to within `sigma`, and what it is at `present`.

    Unless `is_known`, `sigma` has an unknown factor. A row that says nothing about the hole has NaN.
    """

    X: Floats
    values: Floats
    sigma: Floats
    present: Floats
    is_known: bool
    groups: Ints | None

    def over(self, prefix: Floats) -> "Targets":
        """Return the targets of what multiplies the prefix."""
        return self._replace(
            values=self.values / prefix, sigma=self.sigma / np.abs(prefix), present=self.present / prefix
        )

    def problem(self, X: Floats, columns: tuple[str, ...]) -> Problem:
        """Return them as a problem in these inputs. Where the σ follow the values, the search finds that itself."""
        rows = np.isfinite(self.values + np.log(self.sigma) + X.sum(axis=1))
        sigma, groups = self.sigma[rows], None if self.groups is None else self.groups[rows]
        if self.is_known:
            return Problem(X[rows], self.values[rows], columns, groups, sigma**-2.0, sigma)
        spread = np.nanmin([np.log(sigma).std(), np.log(sigma / np.abs(self.present[rows])).std(), np.inf])
        weights = None if spread < _MATERIAL_REWEIGHTING / 2 else (np.median(sigma) / sigma) ** 2
        return Problem(X[rows], self.values[rows], columns, groups, weights)

    def differ_from(self, former: "Targets") -> bool:
        """Whether a search on the former targets is working on the wrong problem."""
        moves, misses = (np.abs(self.values - other) / self.sigma for other in (former.values, self.present))
        has_moved = np.nanmean(moves) > _MATERIAL_MOVE * np.nanmean(misses)
        return bool(has_moved or np.nanstd(np.log(self.sigma / former.sigma)) > _MATERIAL_REWEIGHTING)


def hole_targets(judge: Judge, candidate: Candidate, hole: int, rows: Ints, solve: bool) -> Targets:
    """Return a hole's targets, with the rest of the candidate as it is.

    The template is replaced by its tangent, which is unbiased near the truth. Far from it, it is better to `solve`.
    """
    draft, observed, fitted = candidate.draft, judge.observed[rows], candidate.fitted
    (_, places, signs, fillings), y = draft.written, observed.measurements.y
    unknowns = [
        sign
        * number.values[np.zeros_like(rows) if number.by is None else judge.group_numbers(number.by)[rows]]
        for sign, number in zip(signs, (draft.numbers[place] for place in places), strict=True)
    ]
    table, first = (
        np.column_stack([observed.X, *unknowns]),
        observed.X.shape[1] + len(draft.template.unknowns),
    )
    table = np.column_stack([table[:, :first], *(filling.evaluate(table) for filling in fillings)])
    present = table[:, first + hole].copy()

    def template(values: Floats) -> Floats:
        table[:, first + hole] = values
        return draft.template.program.evaluate(table)

    def slope(values: Floats) -> Floats:
        step = _SLOPE_STEP * (np.abs(values) + 1e-6 * (np.abs(present).mean() or 1.0))
        return (template(values + step) - template(values - step)) / (2 * step)

    predicted, slopes = template(present), slope(present)
    values = present + (y - predicted) / slopes
    if solve:
        solved, miss, damping = present, y - predicted, np.ones(len(y))
        for _ in range(_NEWTON_STEPS):
            tried = solved + damping * miss / slope(solved)
            gains = np.abs(left := y - template(tried)) < np.abs(miss)
            solved, miss = np.where(gains, tried, solved), np.where(gains, left, miss)
            damping = np.where(gains, np.minimum(2 * damping, 1), damping / 4)
        is_solved = np.abs(miss) <= _SOLVED * np.abs(y - predicted)
        values, slopes = np.where(is_solved, solved, values), np.where(is_solved, slope(solved), slopes)
    sigma = readings(observed).sigma(fitted.noise, predicted) / np.abs(slopes)
    groups = None if judge.levels else observed.groups
    return Targets(
        observed.X, values, sigma, present, fitted.noise.is_known and fitted.noise.scale == 1, groups
    )


def admission(
    admits: Callable[[Equation], bool], known: Known, draft: FilledTemplate, hole: int
) -> Callable[[Program], bool]:
    """Return the test of a program of the template's columns as a filling, in a draft with one group's values."""
    inputs, (_, places, signs, fillings) = known.constant_columns.start, draft.written
    values = (sign * draft.numbers[place].of_group(0) for place, sign in zip(places, signs, strict=True))
    leaves = [
        *map(Program.variable, range(inputs)),
        *map(Program.constant, (*known.constants.values(), *values)),
    ]
    template = draft.template

    def test(filling: Program) -> bool:
        filled = (each.substitute(leaves) for each in (*fillings[:hole], filling, *fillings[hole + 1 :]))
        program = template.program.substitute(
            [*leaves[: len(template.columns) + len(template.unknowns)], *filled]
        )
        return admits(Equation(program, template.columns[:inputs]))

    return test
