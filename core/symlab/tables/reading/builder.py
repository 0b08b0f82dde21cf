"""Building a table from blocks of text cells, keeping no more of the text than is needed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.tables.reading import limits, numbers
from symlab.tables.reading.column import Column
from symlab.tables.reading.layout import Layout, Record, column_names
from symlab.tables.request import DECIMALS
from symlab.tables.table import Table

BLOCK_CELLS = 200_000
MAX_RAGGED = 100_000
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "grand total")


class Builder:
    """Collects the rows below a header. `decimal` is the user's choice of mark, if there is one."""

    def __init__(self, layout: Layout, decimal: str | None) -> None:
        if decimal is not None and DECIMALS.get(decimal, decimal) not in DECIMALS.values():
            raise InputError(f'the decimal mark must be point or comma, not "{decimal}".')
        self.layout, self.given = layout, decimal and DECIMALS.get(decimal, decimal)
        self.names = column_names(layout)
        self.columns = [Column() for _ in self.names]
        self.lines: list[Ints] = []
        self.widths: list[Ints] = []
        self.rows = self.comments = 0
        self.notes: dict[str, str] = {}

    @property
    def mark(self) -> str | None:
        """The decimal mark of most columns."""
        marks = Counter(column.mark for column in self.columns if column.mark)
        return self.given or max(marks, key=marks.__getitem__, default=None)

    def add_records(self, records: Iterable[Record]) -> None:
        """Add rows of any length, passing over comments and any repeat of the header."""
        width, rows = self.layout.width, filter(self._is_row, records)
        while batch := list(islice(rows, max(1, BLOCK_CELLS // width))):
            cells, widths = [], []
            for row in batch:
                count = len(row.cells)
                cells += row.cells if count == width else (row.cells + [""] * width)[:width]
                widths.append(count if count <= width else max(row.extent, width))
            block = pa.array(cells, pa.string())
            columns = [block.take(np.arange(index, len(cells), width)) for index in range(width)]
            self.add(columns, np.array([row.line for row in batch]), np.array(widths))

    def add(self, block: Sequence[Floats | pa.Array], lines: Ints, widths: Ints) -> None:
        """Add numbers or text for each column. `widths` is how many cells each row really had."""
        limits.check_shape("the table", self.rows + len(lines), len(block))
        self._find_marks(block, lines)
        mark = self.mark or "."
        for column, cells in zip(self.columns, block, strict=True):
            if isinstance(cells, pa.Array):
                column.add_text(cells, column.mark or mark, certain=self.given is not None)
            else:
                column.add_numbers(cells)
        self.lines.append(lines)
        self.widths.append(widths)
        self.rows += len(lines)

    def finish(self, name: str) -> Table:
        if not self.rows:
            raise InputError("there is a header, but no rows below it.")
        finished = [column.finish() for column in self.columns]
        # A trailing separator makes a column with neither a name nor a value.
        kept = [i for i, (values, _) in enumerate(finished) if self.names[i] or values.notna().any()]
        names = dict(zip(kept, self._distinct_names(kept), strict=True))
        spoilt = self._ragged([values for values, _ in finished]) | self._summary_row(finished)
        columns = {names[index]: finished[index][0] for index in kept}
        for values in columns.values() if spoilt else ():
            values.iloc[list(spoilt)] = np.nan
        if self.comments:
            self.notes["comments"] = f"Comment lines among the rows were passed over: {self.comments:,}."
        units = [cell.strip("[]() ") for cell in self.layout.units.cells] if self.layout.units else []
        return Table(
            name,
            pd.DataFrame(columns, copy=False),
            np.concatenate(self.lines),
            header_line=above.line if (above := self.layout.units or self.layout.header) else None,
            unread={names[index]: unread for index in kept if (unread := finished[index][1]) is not None},
            spoilt=spoilt,
            units={
                names[i]: unit for i, unit in enumerate(units) if i in names and unit not in ("", "-", "1")
            },
            notes=(*self.layout.notes, *self.notes.values()),
        )

    def _is_row(self, record: Record) -> bool:
        header, units = self.layout.header, self.layout.units
        if header and record.cells[:1] and record.cells[0] in header.cells[: self.layout.width]:
            if record.filled == header.filled:
                return False
            if record.cells[0] == "Row" or set(record.filled) == set(header.filled):
                raise InputError(f"line {record.line} is a second header, with other columns or their order.")
        self.comments += record.comment
        return not record.comment and (units is None or record.cells != units.cells)

    def _find_marks(self, block: Sequence[Floats | pa.Array], lines: Ints) -> None:
        """A column's own cells decide its decimal mark, or else those of the other columns do."""
        texts = {index: cells for index, cells in enumerate(block) if isinstance(cells, pa.Array)}
        if self.given or not (self.mark == "," or any(numbers.contains(c, ",") for c in texts.values())):
            return
        for index, cells in texts.items():
            self.columns[index].mark = self.columns[index].mark or numbers.decimal_clue(cells)
        mark = self.mark
        for index in (index for index in texts if not self.columns[index].mark):
            doubtful = numbers.with_two_readings(texts[index], "." if mark == "," else ",")
            for row in np.flatnonzero(doubtful)[:1]:
                name = self.names[index] or f"column{index + 1}"
                self._doubt(name, int(lines[row]), texts[index][row].as_py(), mark)

    def _doubt(self, name: str, line: int, cell: str, mark: str | None) -> None:
        cell = cell.strip(numbers.PADDING)
        whole = cell.replace(",", "").replace(".", "")
        if mark is None:
            raise InputError(
                f'column "{name}", line {line}: "{cell}" is ambiguous. Its comma could be a decimal mark '
                f"({cell.replace(',', '.')}) or a thousands separator ({whole}). Set the decimal mark "
                "(--decimal comma, or --decimal point)."
            )
        self.notes.setdefault(
            f"thousands in {name}", f'In "{name}", "{cell}" is read as {whole}, going by the other columns.'
        )

    def _distinct_names(self, kept: Sequence[int]) -> list[str]:
        if self.layout.header is None:
            self.notes["header"] = "No header was found, so the columns are numbered."
            return [f"column{number + 1}" for number in range(len(kept))]
        names = [self.names[index] or f"unnamed{number + 1}" for number, index in enumerate(kept)]
        distinct = distinct_names(names)
        for name in {name for name, new in zip(names, distinct, strict=True) if name != new}:
            self.notes[f"repeated {name}"] = f'Several columns are called "{name}", so they are numbered.'
        return distinct

    def _ragged(self, columns: Sequence[pd.Series]) -> dict[int, str]:
        """A row with too many cells, or without a cell for some number, may have any cell out of place."""
        filled = [i for i, values in enumerate(columns) if values.dtype == float and values.notna().any()]
        widths, width = np.concatenate(self.widths), self.layout.width
        rows = np.flatnonzero((widths > width) | (widths <= max(filled, default=-1)))
        if len(rows) > MAX_RAGGED:
            line = np.concatenate(self.lines)[rows[0]]
            raise InputError(f"{len(rows):,} rows, from line {line} on, do not have {width} cells each.")
        spoilt = {
            int(row): f"the row has {count} cells instead of {width}"
            if count > width
            else f"the row has {count} of its {width} cells"
            for row, count in zip(rows, widths[rows], strict=True)
        }
        if self.rows - 1 in spoilt and widths[-1] < width:
            spoilt[self.rows - 1] += ", as if the file were cut off"
        return spoilt

    def _summary_row(self, finished: Sequence[tuple[pd.Series, pd.Series | None]]) -> dict[int, str]:
        """Find a last row labelled Total or the like, in a column of text or among a column's numbers."""
        for values, unread in finished:
            texts = values if unread is None else unread
            last = texts.get(self.rows - 1)
            if (
                isinstance(last, str)
                and last.lower().rstrip(":") in _SUMMARIES
                and (texts == last).sum() == 1
            ):
                return {self.rows - 1: f'the row is labelled "{last}", so it is not a measurement'}
        return {}


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number every one of the columns that share a name, so that none is mistaken for the only one."""
    counts, taken, distinct = Counter(names), set(names), []
    for name in names:
        numbered = (f"{name}_{number}" for number in range(1, 2 * len(names) + 1))
        distinct.append(name if counts[name] == 1 else next(new for new in numbered if new not in taken))
        taken.add(distinct[-1])
    return distinct
