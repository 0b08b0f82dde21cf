"""How lines of text divide into cells. Arrow's CSV parser does it, for a file's first lines and for all others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from symlab.arrays import Ints
from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.layout import Block, Record
from symlab.tables.reading.numbers import is_number
from symlab.tables.request import SEPARATORS

# The separator of what ROOT's TTree::Scan prints.
SCAN = " * "

# Stands in for a separator that is not one character. No text holds it.
_STAND_IN = "\x1f"
# A line that starts with a spreadsheet's error, or with the #### of a narrow column, is a row.
_COMMENT = r"#(?!N/A|NV\b|NAME\?|[A-Z/0]{3,6}!|#+[,;\t])|//|```"
# As MATLAB and COMSOL write. With another separator, a column may be called "% loss".
_PERCENT_COMMENT = "|%+[ \t]"


class Dialect(NamedTuple):
    """A separator of " " stands for any run of blanks, and "" for a file with one column."""

    separator: str
    quote: str = '"'

    @property
    def name(self) -> str:
        names = {character: name for name, character in SEPARATORS.items()} | {SCAN: "scan"}
        return names.get(self.separator, self.separator)

    def records(self, lines: Sequence[str], first: int) -> list[Record]:
        """Return a record for each line that holds something, comments too. The first is line number `first`."""
        rows, comments = self.without_comments("\n".join([*lines, ""]).encode())
        # A comment may be the header, but its quotes need not match.
        said = [comments.get(index, b"").replace(b'"', b"") for index in range(len(lines) + 1)]
        said = [line if len(re.findall(b"[,;| \t]+", line)) <= limits.MAX_COLUMNS else b"" for line in said]
        records = [
            record._replace(comment=is_comment)
            for is_comment, text in ((False, rows), (True, b"\n".join(said)))
            for block in self.split(text, first)
            for record in block.records()
        ]
        return sorted(record for record in records if record.filled and not record.is_rule)

    def without_comments(self, text: bytes) -> tuple[bytes, dict[int, bytes]]:
        """Return the text with its comment lines left blank, and what they say, by line from 0."""
        aligned = self.separator == " "
        if self.separator == SCAN or not any(sign in text for sign in b"#/`" + b"%" * aligned):
            return text, {}
        marker = re.compile(rf"\s*({_COMMENT}{_PERCENT_COMMENT * aligned})[#\s]*".encode())
        lines, comments = text.split(b"\n"), {}
        for index, found in enumerate(map(marker.match, lines)):
            if found:
                lines[index], comments[index] = b"", lines[index][found.end() :]
        return b"\n".join(lines), comments

    def split(self, text: bytes, first: int, width: int = 1) -> list[Block]:
        """Return the rows in whole lines of UTF-8, in a block for each count of cells. Most have `width` cells."""
        text = self._regular(text)
        if not text or text.isspace():
            return []
        columns, odd = self._parse(text, width)
        by_width = defaultdict(list)
        for row in odd:
            by_width[row.actual_columns].append(row)
        usual = np.delete(np.arange(len(columns[0]) + len(odd)), [row.number - 1 for row in odd])
        blocks = [Block(columns, usual)]
        for count, rows in by_width.items():
            again = self._parse("".join(f"{row.text}\n" for row in rows).encode(), count)[0]
            blocks.append(Block(again, np.array([row.number - 1 for row in rows])))
        lengths = np.diff(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), prepend=-1) - 1
        starts = np.arange(len(usual) + len(odd))
        if len(starts) < len(lengths):
            starts += self._line_breaks_before(blocks, text, first)
        # In a file with one column, a blank line is an empty cell.
        is_row = (lengths[starts] > 0) | (width == 1)
        return [Block(columns, starts[rows] + first).only(is_row[rows]) for columns, rows in blocks]

    def _regular(self, text: bytes) -> bytes:
        """Return the same lines with one character between cells, and no blank before a quote."""
        if self.separator == SCAN:
            return b"\n".join(map(_scan_row, text.split(b"\n")))
        if self.separator == " ":
            text = (
                re.sub(r" *(±|\+/-) *".encode(), rb"\1", text) if b"\xb1" in text or b"+/-" in text else text
            )
            return _single_blanks(re.sub(b" # .*", b"", text) if b"#" in text else text)
        if self.separator and self.quote.encode() in text and f" {self.quote}".encode() in text:
            return re.sub(f"(?m)(^|{re.escape(self.separator)}) +(?={self.quote})".encode(), rb"\1", text)
        return text

    def _parse(self, text: bytes, width: int) -> tuple[list[pa.Array], list[csv.InvalidRow]]:
        """Return the columns of the rows that have `width` cells, with nulls for empty ones, and the other rows."""
        limits.check_shape("the table", 0, width - 1)
        names, odd = [str(index) for index in range(width)], []

        def set_aside(row: csv.InvalidRow) -> str:
            odd.append(row)
            return "skip"

        is_plain = len(self.separator) == 1
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self.separator if is_plain else _STAND_IN,
                quote_char=is_plain and self.quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table
        ], odd

    def _line_breaks_before(self, blocks: Sequence[Block], text: bytes, first: int) -> Ints:
        """Return how many line breaks the cells above each row hold, and refuse a quote that swallows rows."""
        breaks = np.zeros(sum(len(rows) for _, rows in blocks), dtype=np.int64)
        for columns, rows in blocks:
            breaks[rows] = sum(pc.count_substring(cells, "\n").fill_null(0).to_numpy() for cells in columns)
        before, lines = np.cumsum(breaks) - breaks, text.decode().split("\n")
        for row in np.flatnonzero(breaks):
            start = row + before[row]
            own = lines[start : start + breaks[row] + 1]
            swallowed = any(sum(map(is_number, line.split(self.separator))) > 1 for line in own[1:-1])
            if swallowed or "".join(own).count(self.quote) % 2:
                raise InputError(f"line {first + start} has a quote that is never closed.")
        return before


def _single_blanks(text: bytes) -> bytes:
    text = text.replace("\xa0".encode(), b" ") if b"\xa0" in text else text
    codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    # A blank is needed only before a cell, and not before a line's first.
    blank = codes == ord(" ")
    codes = codes[np.r_[~blank[:-1] | (codes[1:] > ord(" ")), True]]
    leading = np.flatnonzero(np.r_[True, codes[:-1] == ord("\n")] & (codes == ord(" ")))
    return (np.delete(codes, leading) if len(leading) else codes).tobytes()


def _scan_row(line: bytes) -> bytes:
    # At the prompt between pages, the next row follows on the same line.
    line = line.rpartition(b"==> ")[2].strip()
    # A row that was cut off loses its last cell, which may be half a number.
    cells = (line[1:] + b" ").split(SCAN.encode())[:-1] if line.startswith(b"* ") else []
    return _STAND_IN.encode().join(cells)
