"""The rows that a formula is fitted to, with all that is known of their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.expression.bins import mean_over_bins
from symlab.expression.formula import Formula, Levels
from symlab.expression.printing.text import number_text
from symlab.expression.program import Program
from symlab.likelihoods.measurements import Measurements, is_every_row

# An input's slope is taken over this share of its error.
_SLOPE_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Observations:
    """`X` has a column for each of a formula's, and the mappings go by a column's index.

    Errors are judged by leaving `groups` out in turn. A column of text holds each row's place among its `labels`.
    """

    X: Floats
    measurements: Measurements
    groups: Ints | None = None
    labels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    input_errors: Mapping[int, Floats] = field(default_factory=dict)
    # Each row's low and high edge.
    bins: Mapping[int, tuple[Floats, Floats]] = field(default_factory=dict)
    # Where the formula is a density and the rows are counts, the size of each row's bin.
    bin_sizes: Floats | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: np.ndarray | slice) -> "Observations":
        if is_every_row(rows, len(self)):
            return self
        return Observations(
            self.X[rows],
            self.measurements[rows],
            None if self.groups is None else self.groups[rows],
            self.labels,
            {index: errors[rows] for index, errors in self.input_errors.items()},
            {index: (low[rows], high[rows]) for index, (low, high) in self.bins.items()},
            None if self.bin_sizes is None else self.bin_sizes[rows],
        )

    def sample(self, count: int) -> "Observations":
        """Return about so many rows, in their order. The target's extremes are among them, and so is a narrow peak."""
        y, striking = self.measurements.y, count // 16
        if len(y) <= count:
            return self
        extremes = np.argpartition(-np.abs(y - np.median(y)), striking)[:striking]
        return self[
            np.union1d(np.random.default_rng(0).choice(len(y), count - striking, replace=False), extremes)
        ]

    def only_for(self, formula: Formula) -> "Observations":
        """Return them without the errors and bins of columns that are not among the formula's variables."""
        used = formula.program.variables
        errors = {index: errors for index, errors in self.input_errors.items() if index in used}
        bins = {index: edges for index, edges in self.bins.items() if index in used}
        measured = self.measurements
        if not measured.inputs:
            measured = replace(measured, inputs=dict(zip(formula.columns, self.X.T, strict=False)))
        # A group's own parameter cannot be judged with that group left out.
        groups = None if formula.group_columns else self.groups
        return replace(self, measurements=measured, input_errors=errors, bins=bins, groups=groups)

    def levels(self, formula: Formula) -> Levels:
        """Return the groups that occur in each column by which the formula has parameters."""

        def label(column: int, number: float) -> str:
            return self.labels[column][int(number)] if column in self.labels else number_text(number)

        return {
            column: {label(column, number): number for number in np.unique(self.X[:, column]).tolist()}
            for column in formula.group_columns
        }

    def inputs(self) -> Floats:
        """Return what `averaged` programs read: `X` with each bin's middle, each bin's half width, and any size."""
        sizes = [] if self.bin_sizes is None else [self.bin_sizes]
        if not (self.bins or sizes):
            return self.X
        inputs = np.column_stack([self.X, *((high - low) / 2 for low, high in self.bins.values()), *sizes])
        for index, (low, high) in self.bins.items():
            inputs[:, index] = (low + high) / 2
        return inputs

    def averaged(self, formula: Formula) -> Formula:
        """Return the formula's mean over each row's bins, times any `bin_sizes`, as a formula over `inputs`."""
        count, extra = len(formula.columns), len(self.bins) + (self.bin_sizes is not None)
        if not extra:
            return formula
        places = [*range(count), *range(count + extra, count + extra + len(formula.unknowns))]
        program = formula.program.substitute(list(map(Program.variable, places)))
        if self.bins:
            program = mean_over_bins(program, {index: count + place for place, index in enumerate(self.bins)})
        if self.bin_sizes is not None:
            program = Program.apply("mul", program, Program.variable(count + extra - 1))
        return replace(formula, program=program, columns=(*formula.columns, *("",) * extra))

    @np.errstate(all="ignore")
    def straightened(self, program: Program, inputs: Floats) -> tuple[Floats, Measurements]:
        """Return likelier true inputs than these, and the measurements moved along the curve's tangent to them.

        Fitting to those, again and again, is orthogonal distance regression (Britt and Luecke, Technometrics 15,
        1973). Each row's error grows by what its inputs' errors add along the tangent.
        """
        stated = self.inputs()

        def tangent(at: Floats) -> tuple[dict[int, Floats], Measurements]:
            rises, y, errors = {}, self.measurements.y, self.measurements.errors
            for index, error in self.input_errors.items():
                step = np.zeros_like(at)
                step[:, index] = _SLOPE_STEP * error
                change = program.evaluate(at + step) - program.evaluate(at - step)
                rises[index] = np.nan_to_num(change / (2 * _SLOPE_STEP), posinf=0.0, neginf=0.0)
                y = y - rises[index] * np.nan_to_num((stated[:, index] - at[:, index]) / error)
                errors = np.hypot(errors, rises[index])  # type: ignore[arg-type]
            return rises, replace(self.measurements, y=y, errors=errors)

        (rises, moved), predicted, likelier = tangent(inputs), program.evaluate(inputs), stated.copy()
        pull = (moved.y - predicted) / moved.errors_towards(predicted) ** 2
        for index, rise in rises.items():
            likelier[:, index] += self.input_errors[index] * rise * pull
        likelier = np.where(np.isfinite(program.evaluate(likelier))[:, None], likelier, inputs)
        return likelier, tangent(likelier)[1]
