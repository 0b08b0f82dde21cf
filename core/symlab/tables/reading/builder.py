"""Building a table from blocks of text cells, keeping no more of the text than is needed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symlab.arrays import Ints
from symlab.errors import InputError
from symlab.tables.reading import limits, numbers
from symlab.tables.reading.column import Column, Contents
from symlab.tables.reading.layout import NO_UNIT, RULE, Block, Layout, Record, column_names
from symlab.tables.request import DECIMALS
from symlab.tables.table import Table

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
        self.empty_lines: list[int] = []
        self.rows = 0
        self.notes: dict[str, str] = {}

    @property
    def mark(self) -> str | None:
        """The decimal mark of most columns."""
        marks = Counter(column.mark for column in self.columns if column.mark)
        return self.given or max(marks, key=marks.__getitem__, default=None)

    def add(self, blocks: Sequence[Block]) -> None:
        """Add the rows of blocks of any width, in the order of their lines."""
        fitted = [self._fitted(block) for block in map(self._without_furniture, blocks) if len(block.lines)]
        if not fitted:
            return
        block, widths = fitted[0]
        if len(fitted) > 1:
            columns = zip(*(block.columns for block, _ in fitted), strict=True)
            lines = np.concatenate([block.lines for block, _ in fitted])
            order = np.argsort(lines)
            block = Block([pa.concat_arrays(cells) for cells in columns], lines).take(order)
            widths = np.concatenate([widths for _, widths in fitted])[order]
        self.add_cells(block)
        self.widths.append(widths)

    def add_cells(self, block: Block) -> None:
        """Add rows that have a cell for each column, whatever they hold."""
        limits.check_shape("the table", self.rows + len(block.lines), len(block.columns))
        self._find_marks(block.columns, block.lines)
        mark = self.mark or "."
        for column, cells in zip(self.columns, block.columns, strict=True):
            column.add(cells, column.mark or mark, certain=self.given is not None)
        self.lines.append(block.lines)
        self.rows += len(block.lines)

    def finish(self, name: str) -> Table:
        if not self.rows:
            raise InputError("there is a header, but no rows below it.")
        finished = [column.finish() for column in self.columns]
        spoilt = self._ragged([column.values for column in finished]) | self._summary_row(finished)
        for index, cell in enumerate(self.layout.units.cells[: len(finished)] if self.layout.units else []):
            if (unit := _unbracketed(cell)) not in ("", "1", *NO_UNIT) and finished[index].unit is None:
                finished[index] = finished[index]._replace(unit=unit)
        # A trailing separator makes a column with neither a name nor a value.
        kept = [i for i, column in enumerate(finished) if self.names[i] or column.values.notna().any()]
        kept = self._without_margin(kept, finished)
        table = assemble(
            name, dict(zip(self._distinct_names(kept), (finished[i] for i in kept), strict=True))
        )
        if spoilt:
            table.frame.iloc[list(spoilt)] = np.nan
        lines = np.concatenate(self.lines)
        # Blank lines at the end of a file with one column are just its end.
        empty = sorted(line for line in self.empty_lines if len(kept) > 1 or line < lines[-1])
        return replace(
            table,
            lines=lines,
            spoilt=spoilt,
            empty_rows=tuple(zip(np.searchsorted(lines, empty).tolist(), empty, strict=True)),
            notes=(*self.layout.notes, *self.notes.values()),
        )

    def _without_margin(self, kept: list[int], finished: Sequence[Contents]) -> list[int]:
        """Without a header, an instrument's settings may stand beside the first rows, set off by an empty column."""
        gap = max(set(range(max(kept, default=0))) - set(kept), default=0)
        is_margin = (
            gap and 0 in kept and finished[0].values.dtype != float and pd.isna(finished[0].values.iloc[-1])
        )
        if self.layout.header or not is_margin:
            return kept
        self.notes["margin"] = (
            f"The first {gap} columns are taken for settings beside the rows, and were not read."
        )
        return [index for index in kept if index > gap]

    def _without_furniture(self, block: Block) -> Block:
        """Pass over empty rows, rules, and any repeat of the header. Nearly every row is cleared by its first cell."""
        above = [
            cell for record in (self.layout.header, self.layout.units) if record for cell in record.cells
        ]
        suspects = np.arange(len(block.lines))
        for cells in block.columns[: 1 if above[:1] == ["Row"] else None]:
            if len(suspects):
                cells = numbers.trim(cells.take(suspects)).fill_null("")
                is_name = pc.is_in(cells, pa.array(above, pa.string())).to_numpy(False)
                suspects = suspects[is_name | numbers.matches(cells, f"^{RULE}$")]
        is_row = np.ones(len(block.lines), dtype=bool)
        is_row[suspects] = (
            [self._is_row(record) for record in block.take(suspects).records()] if len(suspects) else []
        )
        return block.only(is_row)

    def _is_row(self, record: Record) -> bool:
        header, units = self.layout.header, self.layout.units
        if not record.filled:
            self.empty_lines += [record.line] * (len(record.cells) >= self.layout.width)
            return False
        if header and record.cells[0] in header.cells[: self.layout.width]:
            if record.filled == header.filled:
                return False
            if record.cells[0] == "Row" or set(record.filled) == set(header.filled):
                raise InputError(f"line {record.line} is a second header, with other columns or their order.")
        repeats_units = units and record.cells == units.cells and not set(record.filled) <= NO_UNIT
        return not record.is_rule and not repeats_units

    def _fitted(self, block: Block) -> tuple[Block, Ints]:
        """Return a block that is cut or padded to the table's width, and how many cells each row really has."""
        width, rows = self.layout.width, len(block.lines)
        widths = np.full(rows, min(len(block.columns), width))
        for count, cells in enumerate(block.columns[width:], width + 1):
            widths[numbers.matches(numbers.trim(cells), ".")] = count
        return Block((block.columns + [pa.nulls(rows, pa.string())] * width)[:width], block.lines), widths

    def _find_marks(self, block: Sequence[pa.Array], lines: Ints) -> None:
        """A column's own cells decide its decimal mark, or else those of the other columns do."""
        if self.given or not (self.mark == "," or any(numbers.contains(cells, ",") for cells in block)):
            return
        texts = {i: c for i, c in enumerate(block) if numbers.contains(c, ",") or numbers.contains(c, ".")}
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

    def _summary_row(self, finished: Sequence[Contents]) -> dict[int, str]:
        """Find a last row labelled Total or the like, in a column of text or among a column's numbers."""
        for values, typed, _ in finished:
            texts = values if typed is None else typed
            last = texts.get(self.rows - 1)
            if (
                isinstance(last, str)
                and last.lower().rstrip(":") in _SUMMARIES
                and (texts == last).sum() == 1
            ):
                return {self.rows - 1: f'the row is labelled "{last}", so it is not a measurement'}
        return {}


def assemble(name: str, columns: Mapping[str, Contents]) -> Table:
    return Table(
        name,
        pd.DataFrame({column: values for column, (values, _, _) in columns.items()}, copy=False),
        typed={column: typed for column, (_, typed, _) in columns.items() if typed is not None},
        units={column: unit for column, (_, _, unit) in columns.items() if unit},
    )


def _unbracketed(cell: str) -> str:
    return cell[1:-1].strip() if cell[:1] + cell[-1:] in ("[]", "()") else cell


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number every one of the columns that share a name, so that none is mistaken for the only one."""
    counts, taken, distinct = Counter(names), set(names), []
    for name in names:
        numbered = (f"{name}_{number}" for number in range(1, 2 * len(names) + 1))
        distinct.append(name if counts[name] == 1 else next(new for new in numbered if new not in taken))
        taken.add(distinct[-1])
    return distinct
