"""A model's predictions for a table: one for every row, each with its interval and what is wrong with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.expression.operators import Operator
from symlab.model import Model
from symlab.names import find_column, match_columns
from symlab.study.intervals import interval_caveat
from symlab.study.scores import Score, score
from symlab.tables.csv_out import safe_csv, safe_rows
from symlab.tables.table import Table

DEFAULT_LEVEL = 0.9
_BLOCK_ROWS = 50_000
_LARGEST_EXACT = 2**53
# Reading a bad cell's text is slow, so only this many in a block are quoted.
_MOST_QUOTED_CELLS = 500
_FAILURES = {
    "div": "a division by zero",
    "sqrt": "the square root of a negative number",
    "pow": "a power that is not a finite real number",
    **dict.fromkeys(("log", "log2", "log10"), "the logarithm of zero or a negative number"),
    **{name: f"{name} of a number outside -1 to 1" for name in ("asin", "acos")},
}


@dataclass(frozen=True, eq=False)
class Predictions:
    """`level` is the share of events that an interval should hold. Columns are matched by name."""

    model: Model
    table: Table
    level: float = DEFAULT_LEVEL
    weights: Floats | None = None

    @cached_property
    def sources(self) -> dict[str, str]:
        """The table's column for each feature that the model reads."""
        features = (*self.model.features, self.model.target)
        found = match_columns(features, self.model.raw_program().variables, self.table.columns)
        return {features[index]: column for index, column in found.items()}

    @cached_property
    def inputs(self) -> dict[str, Floats]:
        return {feature: self.table.numbers(column) for feature, column in self.sources.items()}

    @cached_property
    def values(self) -> Floats:
        """A prediction for each row, or NaN."""
        return self.model.predict(self.inputs or np.zeros((len(self.table.frame), len(self.model.features))))

    @property
    def half_width(self) -> float | None:
        """The distance from a prediction to either end of its interval, if the model has intervals."""
        widths = self.model.uncertainty.half_widths if self.model.uncertainty else {}
        if widths and self.level not in widths:
            levels = ", ".join(f"{100 * level:g}" for level in widths)
            raise InputError(f"This model has no {100 * self.level:g}% interval. Its levels are: {levels}.")
        return widths.get(self.level)

    @cached_property
    def outside(self) -> pd.Categorical:
        """For each row, the column that lies furthest outside its training range, if any does."""
        furthest, codes = np.zeros(len(self.values)), np.full(len(self.values), -1)
        for code, (feature, x) in enumerate(self.inputs.items()):
            if feature in self.model.ranges:
                low, high = self.model.ranges[feature]
                with np.errstate(all="ignore"):
                    distance = np.maximum(low - x, x - high) / (high - low)
                further = distance > furthest
                furthest[further], codes[further] = distance[further], code
        return pd.Categorical.from_codes(codes, list(self.inputs))

    @cached_property
    def truth(self) -> Floats | None:
        """The target, with NaN where a cell lacks it, if the table has that column and any value in it."""
        others = [column for column in self.table.columns if column not in self.sources.values()]
        column = find_column(self.model.target, others)
        y = None if column is None else self.table.numbers(column)
        return y if y is not None and np.isfinite(y).any() else None

    @cached_property
    def score(self) -> Score | None:
        """The score on the rows that have the target. One without a prediction counts as the training mean."""
        if self.truth is None:
            return None
        known = np.isfinite(self.truth)
        mean = self.truth[known].mean() if self.model.target_mean is None else self.model.target_mean
        return score(
            self.truth[known], self.values[known], mean, None if self.weights is None else self.weights[known]
        )

    @property
    def coverage(self) -> float | None:
        """The share of the rows with a target whose interval holds it."""
        if self.truth is None or self.half_width is None:
            return None
        return float(np.mean(np.abs(self.values - self.truth)[np.isfinite(self.truth)] <= self.half_width))

    def remarks(self) -> list[str]:
        """Return a sentence for each thing that a reader of the predictions should know."""
        count, failed, outside = len(self.values), np.isnan(self.values).sum(), self.outside.notna().sum()
        said, uncertainty = [], self.model.uncertainty
        if uncertainty is not None:
            sizes = {
                f"{self.level:.0%} interval ±": self.half_width,
                "event-by-event resolution ": uncertainty.resolution,
                "bias shared by a position ": uncertainty.bias,
            }
            unit = self.model.unit
            figures = (f"{name}{size:.3g} {unit}".strip() for name, size in sizes.items() if size is not None)
            said.append("; ".join(figures) + ".")
        said.append(interval_caveat(uncertainty))
        if failed:
            said.append(f'{failed:,} of {count:,} rows could not be computed: see the column "problem".')
        if outside:
            said.append(f'{outside:,} of {count:,} rows lie outside the training range: see "outside_range".')
        return said + self.table_remarks()

    def table_remarks(self) -> list[str]:
        """Return what was assumed in reading the table, and where it does not suit the model or the output."""
        said = list(self.table.notes)
        for feature, column in self.sources.items():
            ours, theirs = self.model.units.get(feature), self.table.units.get(column)
            if ours and theirs and ours != theirs:
                said.append(
                    f'"{column}" is in {theirs}, but the model takes it in {ours}. Nothing was converted.'
                )
        if gap := self.table.first_gap():
            said.append(
                f"Lines that hold no row of their own, such as the one after {gap}, have no line in the "
                "output. To match the rows, copy a column that names them (--keep)."
            )
        return said

    def frame(self, rows: Ints, keep: Sequence[str] = ()) -> pd.DataFrame:
        """Return the results for some rows, followed by the table's `keep` columns."""
        values = self.values[rows]
        columns: dict[str, object] = {"prediction": values}
        if (half_width := self.half_width) is not None:
            percent = f"{100 * self.level:g}"
            columns |= {f"lower_{percent}": values - half_width, f"upper_{percent}": values + half_width}
        columns |= {"outside_range": self.outside[rows], "problem": self._problems(rows)}
        for column in map(self.table.column, keep):
            name = column
            while name in columns:
                name += "_input"
            columns[name] = self._copied(column, rows)
        return pd.DataFrame(columns)

    def _copied(self, column: str, rows: Ints) -> object:
        """Return a column's cells, with whole numbers, such as an event's, in all their digits."""
        cells = self.table.frame[column].to_numpy()[rows]
        whole = (
            self.table.is_numeric(column) and not ((cells % 1 > 0) | (np.abs(cells) > _LARGEST_EXACT)).any()
        )
        return pd.array(cells, dtype="Int64") if whole else cells

    def csv(self, keep: Sequence[str] = ()) -> Iterator[str]:
        """Yield the CSV in pieces, with a line for each row of the table."""
        count = len(self.values)
        for column in map(self.table.column, keep):
            sizes = np.abs(self.table.numbers(column))
            if self.table.is_numeric(column) and _LARGEST_EXACT < np.nanmax(sizes, initial=0) < 2.0**64:
                raise InputError(
                    f'"{column}" has more digits than can be copied exactly. Leave --keep out and join by row.'
                )
        yield safe_csv(self.frame(np.arange(0), keep))
        for start in range(0, count, _BLOCK_ROWS):
            yield safe_rows(self.frame(np.arange(start, min(start + _BLOCK_ROWS, count)), keep))

    def _problems(self, rows: Ints) -> pd.Categorical:
        """Return why each row has no prediction: its first bad cell, or else the first operator to fail."""
        problems = np.full(len(rows), None, dtype=object)
        failed = np.flatnonzero(np.isnan(self.values[rows]))
        for feature, column in self.sources.items():
            bad = ~np.isfinite(self.inputs[feature][rows[failed]])
            problems[failed[bad]] = f'Column "{column}" has no number here.'
            for index in failed[bad][:_MOST_QUOTED_CELLS]:
                problems[index] = str(self.table.bad_cell(int(rows[index]), column))
            failed = failed[~bad]
        if len(failed):
            problems[failed] = self._failures(rows[failed])
        return pd.Categorical(problems)

    def _failures(self, rows: Ints) -> list[str]:
        reasons: list[str] = [""]

        # A value goes with the number of the reason that it is not finite, or 0.
        def apply(operator: Operator, *arguments: tuple[Floats, Ints]) -> tuple[Floats, Ints]:
            values = operator.numpy(*(value for value, _ in arguments))
            reasons.append(
                f"The equation meets {_FAILURES.get(operator.name, 'a number too large to hold')}."
            )
            first, last = arguments[0][1], arguments[-1][1]
            reason = np.where(first, first, np.where(last, last, len(reasons) - 1))
            return values, np.where(np.isfinite(values), 0, reason)

        fine, features = np.zeros(len(rows), dtype=np.int64), self.model.features
        with np.errstate(all="ignore"):
            _, numbers = self.model.raw_program().fold(
                lambda index: (self.inputs[features[index]][rows], fine),
                lambda value: (np.asarray(value), fine),
                apply,
            )
        return [reasons[number] for number in numbers]
