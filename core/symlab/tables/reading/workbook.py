"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.builder import Builder
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.layout import SAMPLE_ROWS, Record, find_layout
from symlab.tables.reading.numbers import PADDING, has_two_readings
from symlab.tables.request import Reading
from symlab.tables.table import Table

_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)["']""")
_BLOCK = 2**22


def read_workbook(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the chosen sheet, or else the first that holds rows of numbers."""
    _check_size(stream)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = workbook.sheet_names
        for sheet in sheets if reading.sheet is None else [choose("sheet", reading.sheet, sheets)]:
            cells = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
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
    records = _records(sheet)
    head = list(islice(records, SAMPLE_ROWS + (reading.skip or 0)))
    layout = find_layout(head, reading.header, reading.skip)
    # A sheet of notes may well hold a number or two.
    if layout is None or (reading.sheet is None and sum(record.numbers for record in head) < 2):
        return None
    if layout.problem:
        raise InputError(layout.problem)
    builder = Builder(layout, reading.decimal)
    builder.add_records(record for record in chain(head, records) if record.line >= layout.start)
    return replace(builder.finish(name), detected=Reading(header=layout.header is not None, skip=layout.skip))


def _records(sheet: CalamineSheet) -> Iterator[Record]:
    for line, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        if any(cells := [_text(value) for value in row]):
            yield Record(line, cells)


def _text(value: object) -> str:
    """Spell a number so that it reads back exactly, whatever the decimal mark of the cells that are text."""
    if not isinstance(value, float):
        return str(value).strip(PADDING)
    text = repr(value).removesuffix(".0")
    return text + "0" if len(text) < 9 and has_two_readings(text, ".") else text
