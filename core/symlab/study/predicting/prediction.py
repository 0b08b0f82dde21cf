"""A model's predictions for a table: one for every row, each with its interval and what is wrong with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.expression.operators import Operator
from symlab.likelihoods import Interval
from symlab.model import Model
from symlab.model.inputs import label_numbers
from symlab.names import find_column, match_columns, quoted, split_name, typed_column
from symlab.study.fits.reopening import description_of
from symlab.study.scoring.intervals import about_intervals
from symlab.study.scoring.scores import Score, score
from symlab.tables.csv_out import safe_csv, safe_rows
from symlab.tables.describing.outcomes import with_classes_numbered
from symlab.tables.describing.roles import error_columns
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import Description
from symlab.tables.table import LARGEST_EXACT, Table
from symlab.units import convert_column, convert_errors, split_origin

DEFAULT_LEVEL = 0.9
_BLOCK_ROWS = 50_000
# Reading a bad cell's text is slow, so only this many in a block are quoted.
_MOST_QUOTED_CELLS = 500


@dataclass(frozen=True, eq=False)
class Predictions:
    """`level` is the share of events that an interval should hold. Columns are matched by name."""

    model: Model
    table: Table
    level: float = DEFAULT_LEVEL
    weights: Floats | None = None
    # Their predictions stand beside this model's, in the same table.
    other_targets: tuple[Model, ...] = ()
    # Entries FEATURE=COLUMN for the errors of the table's inputs, beside any that the model or the file names.
    feature_errors: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", self.table.with_empty_rows())

    @cached_property
    def _columns(self) -> dict[str, str]:
        """The table's columns, by the model's name for each: its `t [ms]` may be the table's `t [s]`."""
        model, columns = self.model, self.table.columns
        known = (*model.features, model.target, *self._error_names, *model.optional_columns)
        names = dict(zip(columns, columns, strict=True))
        for name in (name for name in known if name not in columns):
            alike = [c for c in columns if c not in known and split_name(c)[0] == split_name(name)[0]]
            if len(alike) == 1 and self.table.unit(alike[0]):
                names[alike[0]] = name
        return {name: column for column, name in names.items()}

    @property
    def _error_names(self) -> list[str]:
        """The columns that gave the training rows their errors or weights."""
        given = self.model.given_errors
        return [*given.both, *given.above, *given.below, *filter(None, [given.weights])] if given else []

    @cached_property
    def sources(self) -> dict[str, str]:
        """The table's column for each feature that the model reads."""
        features = (*self.model.features, self.model.target)
        found = match_columns(features, self._needed, list(self._columns))
        return {features[index]: self._columns[name] for index, name in found.items()}

    @property
    def subject(self) -> str:
        """The column that is predicted."""
        return self.model.target

    @property
    def _needed(self) -> list[int]:
        """The columns that the table must have, by their places among the model's features and its target."""
        return list(self.model.raw_program().variables)

    @cached_property
    def input_errors(self) -> dict[str, Floats]:
        """Each row's σ, in the model's units, for the inputs that have a column of errors."""
        table, columns = self.table, dict[str, str]()
        for entry in description_of(self.model).get("feature_errors", ()):
            feature, _, column = entry.rpartition("=")
            name, found = typed_column(feature, list(self.sources)), typed_column(column, table.columns)
            columns |= {self.sources[name]: found} if name and found else {}
        columns |= error_columns(table, Description(feature_errors=table.roles.feature_errors)).features
        columns |= error_columns(table, Description(feature_errors=self.feature_errors)).features
        return {
            feature: np.abs(
                convert_errors(
                    table.numbers(columns[source]),
                    table.unit(columns[source]) or table.unit(source),
                    self.model.units.get(feature),
                    self.inputs[feature],
                )
            )
            for feature, source in self.sources.items()
            if source in columns and feature != self.model.target
        }

    @cached_property
    def inputs(self) -> dict[str, Floats]:
        """The values of each feature that the model reads, in the model's units. Labels stay text."""
        return {
            feature: self.table.frame[column].to_numpy()
            if feature in self.model.labels
            else self._converted(column, feature)
            for feature, column in self.sources.items()
        }

    def _numbers(self, feature: str) -> Floats:
        """Return a feature as the equation sees it, which for text is each label's number."""
        labels = self.model.labels.get(feature)
        return self.inputs[feature] if labels is None else label_numbers(self.inputs[feature], labels)

    @cached_property
    def errors(self) -> Floats | None:
        """Each row's error below and above, if the table has the columns that gave the training rows theirs."""
        if not (given := self.model.given_errors):
            return None
        sources = ErrorColumns(given.both, given.above, given.below)
        found = {
            name: find_column(name, list(self._columns))
            for name in sources.of_target or [given.weights or ""]
        }
        columns = {name: self._columns[match] for name, match in found.items() if match}
        if len(columns) < len(found) or not all(map(self.table.is_numeric, columns.values())):
            return None
        if given.weights and not sources.of_target:
            weights = self.table.numbers(columns[given.weights])
            return np.where(weights > 0, weights, np.nan) ** -0.5
        return np.array(sources.sigmas(lambda name: self._errors_in(columns[name], name)))

    @property
    def _level_of_errors(self) -> Floats:
        """The values of which an error in per cent is a share."""
        return self.values if self.truth is None else np.where(np.isnan(self.truth), self.values, self.truth)

    def _errors_in(self, column: str, name: str) -> Floats:
        unit, values = self.table.unit(column) or self.model.units.get(name), self._level_of_errors
        try:
            return convert_errors(
                self.table.numbers(column), unit, self.model.unit or self.model.units.get(name), values
            )
        except InputError as error:
            raise InputError(
                f'The errors "{column}" are in {unit} and the target in {self.model.unit}, and {error}.'
            ) from error

    def _converted(self, column: str, name: str) -> Floats:
        theirs, ours = self.table.unit(column), self.model.units.get(name)
        if theirs and not ours and split_origin(theirs)[1]:
            raise InputError(f'"{column}" holds dates, but the model takes it as plain numbers. Give those.')
        return convert_column(self.table.numbers(column), column, theirs, ours, "the model")

    @cached_property
    def values(self) -> Floats:
        """A prediction for each row, or NaN."""
        return self.model.predict(self._rows)

    @property
    def _rows(self) -> object:
        found = {name: find_column(name, list(self._columns)) for name in self.model.optional_columns}
        columns = {name: self._columns[match] for name, match in found.items() if match}
        optional = {name: self._converted(c, name) for name, c in columns.items() if self.table.is_numeric(c)}
        return optional | self.inputs or np.zeros((len(self.table.frame), len(self.model.features)))

    @cached_property
    def interval(self) -> Interval | None:
        """Each row's interval, if the model has intervals."""
        return self.model.interval(self._rows, self.level, self.errors, self.input_errors)

    @cached_property
    def outside(self) -> pd.Categorical:
        """For each row, the column that lies furthest outside its training range, if any does."""
        furthest, codes = np.zeros(len(self.values)), np.full(len(self.values), -1)
        for code, (feature, x) in enumerate(self._compared_with_ranges.items()):
            if feature in self.model.ranges:
                low, high = self.model.ranges[feature]
                with np.errstate(all="ignore"):
                    distance = np.maximum(low - x, x - high) / (high - low)
                further = distance > furthest
                furthest[further], codes[further] = distance[further], code
        return pd.Categorical.from_codes(codes, list(self._compared_with_ranges))

    @property
    def _compared_with_ranges(self) -> dict[str, Floats]:
        return self.inputs

    @cached_property
    def truth(self) -> Floats | None:
        """The target, with NaN where a cell lacks it, if the table has that column and any value in it."""
        others = [name for name, column in self._columns.items() if column not in self.sources.values()]
        name = find_column(self.model.target, others)
        if name is None:
            return None
        if self.model.classes:
            y = with_classes_numbered(self.table, self._columns[name], self.model.classes).numbers(
                self._columns[name]
            )
        else:
            y = self._converted(self._columns[name], self.model.target)
        return y if np.isfinite(y).any() else None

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
        if self.truth is None or self.interval is None or self.model.classes:
            return None
        inside = (self.interval.lower <= self.truth) & (self.truth <= self.interval.upper)
        return float(np.mean(inside[np.isfinite(self.truth)]))

    def remarks(self) -> list[str]:
        """Return a sentence for each thing that a reader of the predictions should know."""
        if not self.other_targets:
            return self._model_remarks() + self.table_remarks()
        said = [
            f"{each.model.target}: {remark}" for each in self._targets for remark in each._model_remarks()
        ]
        return said + list(dict.fromkeys(remark for each in self._targets for remark in each.table_remarks()))

    @cached_property
    def _targets(self) -> list["Predictions"]:
        return [self, *(Predictions(model, self.table, self.level) for model in self.other_targets)]

    def _model_remarks(self) -> list[str]:
        said, uncertainty = [], self.model.uncertainty
        if uncertainty and self.interval and not (self.model.has_likelihood and uncertainty.bias is None):
            sizes = {
                f"{self.level:.0%} interval ±": None
                if self.model.has_likelihood
                else uncertainty.half_widths[self.level],
                "event-by-event resolution ": uncertainty.resolution,
                "bias shared by a position ": uncertainty.bias,
            }
            unit = self.model.unit
            figures = (f"{name}{size:.3g} {unit}".strip() for name, size in sizes.items() if size is not None)
            said.append("; ".join(figures) + ".")
        return [*said, about_intervals(self.model, self.level), *self._row_remarks()]

    def _row_remarks(self) -> list[str]:
        count, failed, outside = len(self.values), np.isnan(self.values).sum(), self.outside.notna().sum()
        said = []
        if self.input_errors and self.interval:
            said.append(f"The intervals include the errors of {quoted(self.input_errors)}.")
        if failed:
            said.append(f'{failed:,} of {count:,} rows could not be computed: see the column "problem".')
        if outside:
            said.append(f'{outside:,} of {count:,} rows lie outside the training range: see "outside_range".')
        return said

    def table_remarks(self) -> list[str]:
        """Return what was assumed in reading the table, and what was converted."""
        said = list(self.table.notes)
        if self.errors is not None and (gaps := int(np.isnan(np.atleast_2d(self.errors)).any(axis=0).sum())):
            said.append(
                f"{quoted(self._error_names)} has no number on {gaps:,} of {len(self.values):,} rows, whose intervals "
                "take errors like those of the training rows."
            )
        if self.model.given_errors and self.errors is None:
            lacking = quoted(self._error_names)
            cause = (
                f"The table lacks {lacking}" if lacking else "The model was fitted with a covariance matrix"
            )
            said.append(f"{cause}, so the intervals take errors like those of the training rows.")
        for feature, edges in self.model.equations[0].bins.items():
            has_edges = all(find_column(edge, list(self._columns)) for edge in edges)
            if self.model.equations[0].is_density:
                said.append(
                    f'Each prediction is the number of events in its bin of "{feature}".'
                    if has_edges
                    else f'The table lacks {quoted(edges)}, so each prediction is events for each unit of "{feature}".'
                )
                continue
            said.append(
                f'Each prediction is the mean over its bin of "{feature}", as in the fit.'
                if has_edges
                else f'The table lacks {quoted(edges)}, so each prediction is the value at "{feature}" and not the '
                "mean over a bin, as it was in the fit."
            )
        for feature, column in self.sources.items():
            ours, theirs = self.model.units.get(feature), self.table.unit(column)
            if ours and theirs and ours != theirs:
                said.append(f'"{column}" was converted from {theirs} to {ours}, as the model takes it.')
        return said

    def frame(self, rows: Ints, keep: Sequence[str] = ()) -> pd.DataFrame:
        """Return the results for some rows, followed by the table's `keep` columns."""
        columns = {
            f"{name}_{each.model.target}" if self.other_targets else name: cells
            for each in self._targets
            for name, cells in each._results(rows).items()
        }
        for column in map(self.table.column, keep):
            name = column
            while name in columns:
                name += "_input"
            columns[name] = self._copied(column, rows)
        return pd.DataFrame(columns)

    def _results(self, rows: Ints) -> dict[str, object]:
        columns: dict[str, object] = {"prediction": self.values[rows]}
        if interval := self.interval:
            percent = f"{100 * self.level:g}"
            columns |= {f"lower_{percent}": interval.lower[rows], f"upper_{percent}": interval.upper[rows]}
        return columns | {"outside_range": self.outside[rows], "problem": self._problems(rows)}

    def can_copy(self, column: str) -> bool:
        """Return whether all of a column's digits are known. A kept dataset has rounded its 17-digit ids."""
        if not self.table.is_numeric(column) or column in self.table.typed:
            return True
        sizes = np.abs(self.table.numbers(column))
        return bool(self.table.lines is not None or not LARGEST_EXACT < np.nanmax(sizes, initial=0) < 2.0**64)

    def _copied(self, column: str, rows: Ints) -> object:
        """Return a column's cells, with codes, dates and whole numbers as they were typed."""
        cells = self.table.frame[column].iloc[rows]
        if self.table.is_numeric(column) and not ((cells % 1 > 0) | (cells.abs() > LARGEST_EXACT)).any():
            cells = cells.astype("Int64")
        if column in self.table.typed:
            cells = self.table.typed[column].reindex(rows).fillna(cells.astype("str").str.removesuffix(".0"))
        return cells.array

    def csv(self, keep: Sequence[str] = ()) -> Iterator[str]:
        """Yield the CSV in pieces, with a line for each row of the table."""
        count = len(self.values)
        yield safe_csv(self.frame(np.arange(0), keep))
        for start in range(0, count, _BLOCK_ROWS):
            yield safe_rows(self.frame(np.arange(start, min(start + _BLOCK_ROWS, count)), keep))

    def _problems(self, rows: Ints) -> pd.Categorical:
        """Return why each row has no prediction: its first bad cell, or else the first operator to fail."""
        problems = np.full(len(rows), None, dtype=object)
        if len(failed := self._blame_cells(rows, problems)):
            problems[failed] = self._failures(rows[failed])
        return pd.Categorical(problems)

    def _blame_cells(self, rows: Ints, problems: np.ndarray) -> Ints:
        """Fill in the problems that lie in the table, and return the places of the other rows without a value."""
        failed = np.flatnonzero(np.isnan(self.values[rows]))
        equation = self.model.equations[0]
        for index, levels in equation.levels.items():
            if (feature := equation.columns[index]) in self.sources:
                unknown = ~np.isin(self._numbers(feature)[rows[failed]], list(levels.values()))
                problems[failed[unknown]] = f'The model has no parameters for this value of "{feature}".'
                failed = failed[~unknown]
        for feature, column in self.sources.items():
            bad = ~np.isfinite(self._numbers(feature)[rows[failed]])
            problems[failed[bad]] = f'Column "{column}" has no number here.'
            for index in failed[bad][:_MOST_QUOTED_CELLS]:
                problems[index] = str(self.table.bad_cell(int(rows[index]), column))
            failed = failed[~bad]
        return failed

    def _failures(self, rows: Ints) -> list[str]:
        reasons: list[str] = [""]

        # A value goes with the number of the reason that it is not finite, or 0.
        def apply(operator: Operator, *arguments: tuple[Floats, Ints]) -> tuple[Floats, Ints]:
            values = operator.numpy(*(value for value, _ in arguments))
            reasons.append(f"The equation meets {operator.fails or 'a number too large to hold'}.")
            first, last = arguments[0][1], arguments[-1][1]
            reason = np.where(first, first, np.where(last, last, len(reasons) - 1))
            return values, np.where(np.isfinite(values), 0, reason)

        fine, features = np.zeros(len(rows), dtype=np.int64), self.model.features
        with np.errstate(all="ignore"):
            _, numbers = self.model.raw_program().fold(
                lambda index: (self._numbers(features[index])[rows], fine),
                lambda value: (np.asarray(value), fine),
                apply,
            )
        return [reasons[number] for number in numbers]
