"""Excel workbooks."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.builder import Builder
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.layout import SAMPLE_ROWS, Block, Record, find_layout
from symlab.tables.reading.numbers import PADDING, has_two_readings
from symlab.tables.request import Reading
from symlab.tables.table import Table

_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)["']""")
_BLOCK = 2**22
_BLOCK_CELLS = 200_000


def read_workbook(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the chosen sheet, or else the first that holds rows of numbers."""
    _check_size(stream)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = workbook.sheet_names
        for sheet in sheets if reading.sheet is None else [choose("sheet", reading.sheet, sheets)]:
            cells = workbook.get_sheet_by_name(sheet, load_merged_cells=True)
            if (table := _read_sheet(name, cells, reading)) is not None:
                return record_choice(table, "sheet", sheet, sheets, asked=reading.sheet is not None)
    except CalamineError as error:
        raise InputError(f"the workbook is damaged or cut off ({error}).") from error
    raise InputError(f"there are no rows of numbers in {'that' if reading.sheet else 'any'} sheet.")


def _check_size(stream: IO[bytes]) -> None:
    """Calamine fills the whole rectangle that a sheet's cells span, however few they are."""
    with zipfile.ZipFile(stream) as archive:
        limits.check_bytes("the workbook", sum(part.file_size for part in archive.infolist()), unpacked=True)
        for part in archive.infolist():
            rows, columns, tail = 0, 0, b""
            with archive.open(part) as content:
                while "sheet" in part.filename.lower() and (block := content.read(_BLOCK)):
                    if found := _ADDRESS.findall(tail + block):
                        rows = max(rows, *(int(row[:20]) for row in {row for _, row in found}))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in found}))
                    limits.check_shape("a sheet", rows, columns, limits.MAX_SHEET_CELLS)
                    tail = block[-40:]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - 64, letters.upper()[:8], 0)


def _read_sheet(name: str, sheet: CalamineSheet, reading: Reading) -> Table | None:
    head = list(
        islice((record for record in _records(sheet) if record.filled), SAMPLE_ROWS + (reading.skip or 0))
    )
    layout = find_layout(head, reading.header, reading.skip)
    # A sheet of notes may well hold a number or two.
    if layout is None or (reading.sheet is None and sum(record.numbers for record in head) < 2):
        return None
    if layout.problem:
        raise InputError(layout.problem)
    builder = Builder(layout, reading.decimal)
    above = layout.units or layout.header
    records = _unmerged(islice(_records(sheet), above.line if above else layout.start - 1, None), sheet)
    while batch := list(islice(records, 1 + _BLOCK_CELLS // sheet.width)):
        columns = [pa.array(cells, pa.string()) for cells in zip(*(row.cells for row in batch), strict=True)]
        builder.add([Block(columns, np.array([row.line for row in batch]))])
    return replace(builder.finish(name), detected=Reading(header=layout.header is not None, skip=layout.skip))


def _records(sheet: CalamineSheet) -> Iterator[Record]:
    for line, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        yield Record(line, [_text(value) for value in row])


def _unmerged(records: Iterator[Record], sheet: CalamineSheet) -> Iterator[Record]:
    """A cell that is merged over rows holds for each of them."""
    margin = sheet.start[1] if sheet.start else 0
    starting: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        starting[top + 1] += [(left - margin, bottom + 1)] * (0 <= left - margin < sheet.width)
    held: dict[int, tuple[int, str]] = {}
    for record in records:
        held |= {column: (last, record.cells[column]) for column, last in starting.get(record.line, ())}
        for column, (last, cell) in held.items() if record.filled else ():
            record.cells[column] = cell if record.line <= last else record.cells[column]
        yield record


def _text(value: object) -> str:
    """Spell a number so that it reads back exactly, whatever the decimal mark of the cells that are text."""
    if not isinstance(value, float):
        return str(value).strip(PADDING)
    text = repr(value).removesuffix(".0")
    return text + "0" if len(text) < 9 and has_two_readings(text, ".") else text
