"""A table as it was read: every row in its place, and what is wrong with any cell."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints, Mask
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.names import quoted, split_name, typed_column
from symlab.tables.request import DataRequest, Description, Reading
from symlab.units import convert_column

# Up to here, a double holds every whole number.
LARGEST_EXACT = 2**53


class BadCell(NamedTuple):
    """A cell that holds no usable value. `row` counts from 0; `place` is such as "line 212"."""

    row: int
    place: str
    column: str
    problem: str

    def __str__(self) -> str:
        return f'Column "{self.column}", {self.place}: {self.problem}.'


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of float64, with NaN for a bad cell, and columns of text. `kind` is as for a Dataset."""

    name: str
    frame: pd.DataFrame
    # Each row's line in its file. A format without lines has none, and its rows are counted from 1.
    lines: Ints | None = None
    # By column and row, the text of the cells that their number does not reproduce: bad ones, codes and dates.
    typed: Mapping[str, pd.Series] = field(default_factory=dict)
    # By row, why none of its cells could be trusted.
    spoilt: Mapping[int, str] = field(default_factory=dict)
    # Rows whose cells are all empty are not in the frame. For each, the row that it stood before, and its line.
    empty_rows: tuple[tuple[int, int], ...] = ()
    # The first row and the name of each file, when several were joined.
    files: tuple[tuple[int, str], ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    kind: str = ""
    request: DataRequest = field(default_factory=DataRequest)
    detected: Reading = field(default_factory=Reading)
    # The sheets, trees or members that could have been read, by the name of that setting.
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # The target, errors and bins, where the format says which columns those are.
    roles: Description = field(default_factory=Description)
    # A matrix with a row and a column for each of the frame's rows. A description says whether it is used.
    covariance: Floats | None = None

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, name: str) -> str:
        """Return the column that `name` means, whatever its case or padding, and with or without its unit."""
        column = typed_column(name, self.columns)
        if column is None:
            raise InputError(f'{self.name} has no column "{name}". It has {quoted(self.columns)}.')
        return column

    def named(self, entries: Iterable[str]) -> tuple[str, ...]:
        """Return the columns that entries mean. An entry is a column's name, or several with commas between."""
        lists = [[entry] if typed_column(entry, self.columns) else entry.split(",") for entry in entries]
        return tuple(dict.fromkeys(self.column(name) for names in lists for name in names if name.strip()))

    def unit(self, column: str) -> str | None:
        """Return a column's unit: the one that the file gives, or else the one in a name such as `Δt [µs]`."""
        return self.units.get(column) or split_name(column)[1]

    def in_unit(self, column: str, wanted: str | None, owner: str) -> "Table":
        """Return the table with a column converted to the unit that `owner` has for it, if both state one."""
        given = self.unit(column)
        if not (given and wanted) or given == wanted or not self.is_numeric(column):
            return self
        values = convert_column(self.numbers(column), column, given, wanted, owner)
        # That times count from another midnight is no news.
        said = [] if " since " in given else [f'"{column}" was converted from {given} to {wanted}.']
        frame, units = self.frame.assign(**{column: values}), {**self.units, column: wanted}
        return replace(self, frame=frame, units=units, notes=(*self.notes, *said))

    def is_numeric(self, column: str) -> bool:
        return self.frame[column].dtype == np.float64

    def numbers(self, column: str) -> Floats:
        """Return a column as numbers, with NaN wherever it holds none. Even a text column may hold some."""
        if self.is_numeric(column):
            return self.frame[column].to_numpy()
        return pd.to_numeric(self.frame[column], errors="coerce").to_numpy(np.float64, na_value=np.nan)

    def evaluate(self, program: Program) -> Floats:
        """Return the value of a program over `columns`; NaN on a row that lacks one of its inputs."""
        used = [self.columns[index] for index in program.variables]
        X = np.empty((len(self.frame), len(used)), order="F")
        for index, column in enumerate(used):
            X[:, index] = self.numbers(column)
        values = compact(program).evaluate(X)
        return np.where(np.isfinite(X).all(axis=1), values, np.nan)

    def incomplete(self, columns: Iterable[str]) -> Mask:
        """Return which rows lack a finite number in any of `columns`."""
        rows = np.zeros(len(self.frame), dtype=bool)
        for column in columns:
            rows |= ~np.isfinite(self.numbers(column))
        return rows

    def bad_cells(self, columns: Iterable[str], limit: int = 1000) -> list[BadCell]:
        """Return the first `limit` cells of `columns` that hold no finite number, in the file's order."""
        cells = [
            (int(row), column)
            for column in columns
            for row in np.flatnonzero(self.incomplete([column]))[:limit]
        ]
        return [self.bad_cell(*cell) for cell in sorted(cells, key=lambda cell: cell[0])[:limit]]

    def bad_cell(self, row: int, column: str) -> BadCell:
        """Return where a cell without a number is, and what it holds instead."""
        value = self.typed.get(column, {}).get(row, self.frame[column].iat[row])
        problem = (
            "the cell is empty or has no value" if pd.isna(value) else f'"{str(value)[:60]}" is not a number'
        )
        return BadCell(row, self.place(row), column, self.spoilt.get(row, problem))

    def with_empty_rows(self) -> "Table":
        """Return the table with each empty row in its place, so that a result for each row lines up with the file."""
        if not self.empty_rows or self.lines is None:
            return self
        before, lines = np.array(self.empty_rows).T
        rows = np.insert(np.arange(len(self.frame)), before, -1)
        moved = np.flatnonzero(rows >= 0)
        return replace(
            self,
            frame=self.frame.reindex(rows).reset_index(drop=True),
            lines=np.insert(self.lines, before, lines),
            typed={column: cells.set_axis(moved[cells.index]) for column, cells in self.typed.items()},
            spoilt={int(moved[row]): why for row, why in self.spoilt.items()},
            files=tuple((int(moved[row]) if row else 0, file) for row, file in self.files),
            empty_rows=(),
        )

    def place(self, row: int) -> str:
        """Return where a row came from, such as "line 212" or "line 7 of run3.csv"."""
        first, file = max((entry for entry in self.files if entry[0] <= row), default=(0, ""))
        where = f"row {row - first + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{where} of {file}" if file else where


def compact(program: Program) -> Program:
    """Return a program with the variables that it reads renumbered from 0, in order."""
    used = program.variables
    numbers = {index: number for number, index in enumerate(used)}
    return program.substitute([Program.variable(numbers.get(i, 0)) for i in range(max(used, default=0) + 1)])
