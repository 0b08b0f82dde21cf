"""Where the table is among the first rows of a file or a sheet: titles, header, units and data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from symlab.arrays import Ints, Mask
from symlab.tables.csv_out import restore
from symlab.tables.reading.numbers import PADDING, is_missing, is_number
from symlab.units import is_unit

# How many of the first rows are looked at.
SAMPLE_ROWS = 300

# What stands in a row of units without being one that can be converted.
_LABEL = re.compile(
    r"\[.*\]|\(.*\)|([kM]?eV(ee|nr)|dBm?|ADC|pe|PE|a\.u\.|arb\.?( units?)?|units?|-)(/\w{1,4})?"
)
_COUNTER = re.compile("sequence|samples?|index", re.IGNORECASE)
_REMARKS = re.compile("comments?|notes?|remarks?", re.IGNORECASE)
_SENTENCE = re.compile(r"\S (on|at|by|in|of|the|with|from|for|and|is|was|were) \S")
# Names, units and further remarks take up at most so many lines above the rows.
_HEADER_LINES = 5
RULE = r"[-=+|:\s]*"
NO_UNIT = {"-", "–", "[-]", "(-)"}
_PROSE = re.compile(r"\S+ \S+ \S|^[0-9]+ | [0-9]+$")


class Record(NamedTuple):
    """A row that is not blank, with its cells trimmed. `line` counts from 1."""

    line: int
    cells: list[str]
    comment: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        """How many cells it has up to the last one that is not empty."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)

    @property
    def numbers(self) -> int:
        return sum(map(is_number, self.cells))

    @property
    def is_rule(self) -> bool:
        text = " ".join(self.cells)
        return ("---" in text or "===" in text) and re.fullmatch(RULE, text) is not None


class Block(NamedTuple):
    """Rows that have the same number of cells: the text of each column, and each row's line."""

    columns: list[pa.Array]
    lines: Ints

    def take(self, rows: Ints) -> "Block":
        return Block([cells.take(rows) for cells in self.columns], self.lines[rows])

    def only(self, rows: Mask) -> "Block":
        return self if rows.all() else self.take(np.flatnonzero(rows))

    def records(self) -> Iterator[Record]:
        for line, *cells in zip(
            self.lines.tolist(), *(cells.to_pylist() for cells in self.columns), strict=True
        ):
            yield Record(line, [(cell or "").strip(PADDING) for cell in cells])


@dataclass(frozen=True)
class Layout:
    """The rows start at line `start`, and have `width` cells. `problem` says why it cannot be trusted."""

    start: int
    width: int
    header: Record | None = None
    units: Record | None = None
    problem: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def skip(self) -> int:
        return (self.header.line if self.header else self.start) - 1


class _TableBody:
    """The shape that the rows of data share, judged from the last ones at hand."""

    def __init__(self, records: Sequence[Record]) -> None:
        counted = [(record, record.numbers) for record in records[-100:]]
        votes: Counter[int] = Counter()
        for record, numbers in reversed(counted):
            votes[len(record.cells)] += numbers
        self.width = votes.most_common(1)[0][0]
        self.rows = [record for record, numbers in counted if numbers and len(record.cells) == self.width]
        self.extent = Counter(row.extent for row in self.rows).most_common(1)[0][0]
        self.columns = list(zip(*(row.cells for row in self.rows), strict=True))
        self.used = sum(map(any, self.columns))
        self.numeric = [
            index
            for index, cells in enumerate(self.columns)
            if 2 * sum(map(is_number, cells)) > sum(not is_missing(cell) for cell in cells)
        ]
        full = [record for record, numbers in counted if numbers >= max(1, len(self.numeric))]
        self.widest = max(len(record.cells) for record in (*full, *self.rows))

    def fits(self, record: Record) -> bool:
        return len(record.cells) >= self.extent and record.extent <= self.widest

    def is_data(self, record: Record) -> bool:
        cells = [record.cells[index] for index in self.numeric if index < len(record.cells)]
        clean = all(is_number(cell) or is_missing(cell) for cell in cells)
        return self.fits(record) and clean and 2 * record.numbers >= max(1, len(self.numeric))

    def is_header(self, record: Record) -> bool:
        filled = record.filled
        words = [cell for cell in filled if not is_number(cell) and not is_missing(cell)]
        # A title fills the first cell only, whereas the header of an index and one column leaves it empty.
        is_title = self.used > 1 and record.extent == 1
        is_prose = record.comment and any(cell.endswith(":") or "=" in cell for cell in filled)
        is_prose |= (
            record.comment
            and all(" " not in cell for cell in filled)
            and bool(_SENTENCE.search(" ".join(filled)))
        )
        is_same = len(filled) > 1 and len(set(filled)) == 1
        full = 2 * len(filled) >= self.used and 2 * len(words) > len(filled)
        return self.fits(record) and full and not (is_title or is_prose or is_same)

    def is_remark(self, record: Record) -> bool:
        return not record.numbers and not any(map(is_missing, record.filled))

    def is_spoilt_row(self, record: Record) -> bool:
        """Recognise a row of labels and bad cells, which has as many words as a header, by its good cells."""
        measured = [cell for index, cell in enumerate(record.cells) if index in self.numeric]
        return 2 * sum(is_number(cell) or is_missing(cell) for cell in measured) >= len(measured) and any(
            not cell.isdigit() if is_number(cell) else index not in self.numeric and cell in column
            for index, (cell, column) in enumerate(zip(record.cells, self.columns, strict=False))
            if cell
        )

    def is_numbered_header(self, record: Record) -> bool:
        """Recognise the likes of ",0,1,2" and "0,1,2,y" from pandas, and "time,400,500,600"."""
        numbered = [index for index, cell in enumerate(record.cells[: self.width]) if is_number(cell)]
        names = [record.cells[index] for index in numbered]
        if not (
            names and self.fits(record) and all(map(str.isdigit, names)) and len(set(names)) == len(names)
        ):
            return False
        counts = names == [str(number) for number in range(len(names))]
        fractions = all(any(re.search("[.,]", cell) for cell in self.columns[i]) for i in numbered)
        if self.is_data(record):
            return counts and ((len(names) > 1 and not record.cells[0]) or (len(names) > 2 and fractions))
        return (counts or fractions) and not any(map(is_missing, record.filled))


def find_layout(records: Sequence[Record], header: bool | None, skip: int | None) -> Layout | None:
    """Return the layout of a file's first records, or None if they hold no number."""
    records = [record for record in records if record.line > (skip or 0)]
    rows = [record for record in records if not record.comment]
    if not any(record.numbers for record in rows[-100:]):
        return _without_numbers(rows) if header is not False else None
    records, notes = _without_side_notes(records, _TableBody(rows))
    body = _TableBody(rows := [record for record in records if not record.comment])
    first = next((row for row in rows if body.is_data(row)), body.rows[0])
    if header is False:
        return Layout(rows[0].line if skip is not None else _first_row(rows, body).line, body.width)
    found = records[0] if header and skip is not None else _find_header(records, first, body)
    if found is None and not header:
        return _without_header(rows, body)
    layout = _with_header(found or _first_row(rows, body), records, body)
    return replace(layout, notes=(*layout.notes, *notes))


def looks_like_a_unit(cell: str) -> bool:
    return is_unit(cell) or _LABEL.fullmatch(cell) is not None


def _without_side_notes(records: list[Record], body: _TableBody) -> tuple[list[Record], list[str]]:
    """Cut off names to the right of the rows that head no column: a place for remarks, or an instrument's settings."""
    end = max(row.extent for row in body.rows[-len(body.rows) // 2 :])
    for at, (above, below) in enumerate(pairwise(records[:SAMPLE_ROWS])):
        names, values = (record.cells[end : record.extent] for record in (above, below))
        if names and all(map(_REMARKS.fullmatch, names)) and len(above.cells) > body.widest:
            return [*records[:at], above._replace(cells=above.cells[:end]), *records[at + 1 :]], []
        if (
            names
            and len(names) == len(values) == below.numbers
            and not above.numbers
            and all(map(is_number, values))
        ):
            cut = [record._replace(cells=record.cells[:end]) for record in (above, below)]
            settings = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
            return [*records[:at], *cut, *records[at + 2 :]], [f"Line {below.line} also says: {settings}."]
    return records, []


def column_names(layout: Layout) -> list[str]:
    """Return the header's names, with an empty string for each column that has none."""
    cells = layout.header.cells[: layout.width] if layout.header else []
    names = [unicodedata.normalize("NFC", restore(re.sub(r"\s*\n\s*", " ", cell))) for cell in cells]
    return names + [""] * (layout.width - len(names))


def _without_numbers(rows: Sequence[Record]) -> Layout | None:
    """Rows whose every cell is bad still have to be reported, in their place."""
    if len(rows) < 2 or not all(is_missing(cell) for cell in rows[1].cells):
        return None
    return Layout(rows[0].line + 1, len(rows[0].cells), rows[0])


def _find_header(records: Sequence[Record], first: Record, body: _TableBody) -> Record | None:
    """Take the row above a row of units, or else the last row of names above the data.

    It may be a comment, as NumPy writes it.
    """
    for comment in (False, True):
        above = [record for record in records if record.line < first.line and record.comment == comment]
        candidates = [record for record in above if body.is_header(record)]
        candidates = [record for record in candidates if not body.is_spoilt_row(record)] or candidates
        for names, units in reversed(list(pairwise(above[-_HEADER_LINES:]))):
            has_names = names in candidates or (
                len(names.filled) == body.used and body.is_numbered_header(names)
            )
            if has_names and names.line + 1 == units.line and _is_units(units, names, body):
                return names
        if candidates:
            return candidates[-1]
        if not comment and (row := next(filter(body.is_numbered_header, [*above[-1:], first]), None)):
            return row
    return None


def _is_units(record: Record, above: Record, body: _TableBody) -> bool:
    known = [cell for cell in record.filled if looks_like_a_unit(cell) or _COUNTER.fullmatch(cell)]
    if len(known) < len(record.filled):
        # Beside a word that is no unit, the likes of "Volt" and "counts" are names too.
        known = [cell for cell in known if len(cell) < 4 or not cell.isalpha()]
    # No column is called "-", and no row of data has only words or only dashes.
    measured = {cell for index, cell in enumerate(record.cells) if index in body.numeric}
    if NO_UNIT & set(record.filled) and not record.numbers:
        return set(record.filled) <= NO_UNIT or not all(map(is_missing, measured))
    real = [
        cell for i, cell in enumerate(record.cells) if i in body.numeric and cell in set(known) - {"-", "1"}
    ]
    if not real or 2 * len(known) < len(record.filled) or set(filter(is_number, record.cells)) - {"1"}:
        return False
    # Single letters, such as L and T, may as well be the names below a title.
    below_title = any(_PROSE.search(cell) for cell in above.filled)
    return any(len(cell) > 1 for cell in real) or (len(known) == len(record.filled) and not below_title)


def _with_header(header: Record, records: Sequence[Record], body: _TableBody) -> Layout:
    below = next((record for record in records if record.line > header.line), None)
    units = below if below and _is_units(below, header, body) and not body.is_data(below) else None
    width = max(header.extent, body.extent, min(len(header.cells), body.width))
    rest = [record for record in records if record.line > (units or header).line]
    # Further lines of words, such as a remark on each column, may stand between the units and the rows.
    remarks = list(takewhile(body.is_remark, rest[:_HEADER_LINES])) if units else []
    start = next((record.line for record in rest[len(remarks) :]), records[-1].line + 1)
    above = [r for r in records if r.line == header.line - 1 and (header.comment or not r.comment)]
    rivals = filter(body.is_header, above)
    notes = tuple(f"Line {header.line} is taken as the header, and line {r.line} as a title." for r in rivals)
    if below and below.comment and not units and body.is_header(below):
        notes += (
            f"Line {header.line} is taken as the header. If line {below.line} is, skip the lines above it.",
        )
    notes += (f"Line {units.line} is taken as the units.",) if units else ()
    notes += tuple(f"Line {record.line} is taken as a remark." for record in remarks if not record.comment)
    layout = Layout(start, width, header, units, notes=notes)
    return layout if body.fits(header) else replace(layout, problem=_mismatch(header, body))


def _without_header(rows: Sequence[Record], body: _TableBody) -> Layout:
    first = _first_row(rows, body)
    layout = Layout(first.line, body.width)
    above = [row for row in rows if row.line == first.line - 1 and len(row.filled) > 1]
    if not above:
        return layout
    # Names such as Na and #hits look like missing values.
    if body.fits(above[0]):
        return _with_header(above[0], rows, body)
    # R names every column but the first, which holds the rows' names.
    labels = body.columns[0]
    counts = all(map(str.isdigit, labels)) and list(map(int, labels)) == sorted(set(map(int, labels)))
    if len(above[0].cells) == body.width - 1 and (counts or 0 not in body.numeric):
        return replace(layout, header=Record(above[0].line, ["", *above[0].cells]))
    return replace(layout, problem=_mismatch(above[0], body))


def _first_row(rows: Sequence[Record], body: _TableBody) -> Record:
    """Without a header, anything that might be a row counts as one, so that none is lost in silence."""
    for row in rows:
        values = sum(is_number(cell) or is_missing(cell) for cell in row.filled)
        if 2 * values > len(row.filled) or (len(row.cells) == body.width and row.numbers):
            return row
    return body.rows[0]


def _mismatch(header: Record, body: _TableBody) -> str:
    return (
        f"line {header.line} looks like a header of {header.extent} names, but the rows below it have "
        f'{body.extent} cells: "{" | ".join(header.filled)[:80]}" above "{" | ".join(body.rows[0].filled)[:80]}". '
        "Mend the header, set the separator (--separator), give the lines above the names (--header --skip), or say "
        "that there is no header (--no-header)."
    )
