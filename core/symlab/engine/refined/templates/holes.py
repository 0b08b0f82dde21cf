"""A hole as a problem of its own: what it would have to be on each row for the template to meet the target."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.templates.draft_fitter import DraftFitter

_NEWTON_STEPS, _SLOPE_STEP = 25, 1e-5
# A row is solved once this share of its miss is left.
_SOLVED = 1e-6
# Targets have changed if they moved by this share of their scatter, or their σ by this much in the logarithm.
_MATERIAL_MOVE, _MATERIAL_REWEIGHTING = 0.3, 0.4


class Targets(NamedTuple):
    """What a hole should be on each row of `X`, to within `sigma`, and what it is at `present`.

    `sigma` has an unknown factor. A row that says nothing about the hole has NaN.
    """

    X: Floats
    values: Floats
    sigma: Floats
    present: Floats

    def over(self, prefix: Floats) -> "Targets":
        """Return the targets of what multiplies the prefix."""
        return self._replace(
            values=self.values / prefix, sigma=self.sigma / np.abs(prefix), present=self.present / prefix
        )

    def differ_from(self, former: "Targets") -> bool:
        """Whether a search on the former targets is working on the wrong problem."""
        moves, misses = (np.abs(self.values - other) / self.sigma for other in (former.values, self.present))
        has_moved = np.nanmean(moves) > _MATERIAL_MOVE * np.nanmean(misses)
        return bool(has_moved or np.nanstd(np.log(self.sigma / former.sigma)) > _MATERIAL_REWEIGHTING)


def hole_targets(
    fitter: DraftFitter, candidate: Candidate, hole: int, group: int | None, solve: bool
) -> Targets:
    """Return a hole's targets on one group's rows or on all, with the rest of the candidate as it is.

    The template is replaced by its tangent, which is unbiased near the truth. Far from it, it is better to `solve`.
    """
    rows = np.arange(fitter.rows.count) if group is None else fitter.group_rows[group]
    draft, observed = candidate.form, fitter.rows.take(rows)
    (_, places, signs, fillings), y = draft.written, observed.y
    unknowns = [
        sign
        * number.values[np.zeros_like(rows) if number.by is None else fitter.group_numbers(number.by)[rows]]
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
    return Targets(observed.X, values, observed.sigma / np.abs(slopes), present)
