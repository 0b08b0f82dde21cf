"""Delimited text, read a few megabytes at a time."""

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, repeat
from typing import IO, AnyStr, NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from symlab.errors import InputError
from symlab.tables.reading import limits, numbers
from symlab.tables.reading.builder import Builder
from symlab.tables.reading.bulk import Plan, parse_ahead
from symlab.tables.reading.dialect import Dialect, Format, find_format
from symlab.tables.reading.layout import SAMPLE_ROWS
from symlab.tables.request import Reading
from symlab.tables.table import Table

FIRST_CHUNK = 2**16
CHUNK = 2**23
CHUNK_PER_COLUMN = 2**13
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
ENCODING_SAMPLE = 2**21
SAMPLE_SIZE = 2**16
MAX_HEAD = 2**22
_CONTROL = bytes([*range(9), *range(14, 26), *range(28, 32)]).decode()


class _Recoded(NamedTuple):
    """Text as a stream of UTF-8 with line feeds."""

    text: io.TextIOWrapper

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode(errors="replace")

    def readline(self, size: int) -> bytes:
        return self.text.readline(size).encode(errors="replace")


def read_text(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the table in a seekable stream of CSV, of aligned columns or of what TTree::Scan prints."""
    encoding = reading.encoding or _encoding(stream)
    try:
        text = io.TextIOWrapper(stream, encoding, errors="backslashreplace")
    except LookupError as error:
        raise InputError(f'"{encoding}" is not an encoding. Try utf-8, utf-16 or cp1252.') from error
    found = _format(text, reading)
    _check_size(stream, found.layout.width)
    builder = Builder(found.layout, reading.decimal)
    # Nearly every large file is in UTF-8 already, and decoding it only to encode it again takes long.
    source = stream if encoding == "utf_8" and text.newlines in ("\n", "\r\n") else _Recoded(text)
    text.seek(0)
    for _ in range(found.layout.start - 1):
        source.readline(-1)
    size = max(CHUNK, found.layout.width * CHUNK_PER_COLUMN)
    _add_chunks(builder, _chunks(source, size, found.dialect.quote.encode()), found.dialect)
    text.detach()
    table = builder.finish(name)
    detected = Reading(
        separator=found.dialect.name,
        decimal="comma" if builder.mark == "," else "point",
        encoding=encoding.replace("_", "-"),
        header=found.layout.header is not None,
        skip=found.layout.skip,
    )
    doubts = () if builder.mark else _point_doubts(found)
    return replace(table, detected=detected, notes=(*table.notes, *doubts))


def _point_doubts(found: Format) -> tuple[str, ...]:
    """The spreadsheets that separate cells with semicolons also write a thousand as 1.000."""
    pointed = [cell for row in found.rows for cell in row.cells if "." in cell and numbers.is_number(cell)]
    if found.dialect.separator != ";" or {numbers.has_two_readings(cell, ".") for cell in pointed} != {True}:
        return ()
    return (
        f'The point in "{pointed[0]}" is read as a decimal mark. If it marks thousands, choose the comma.',
    )


def _encoding(stream: IO[bytes]) -> str:
    head = stream.read(ENCODING_SAMPLE) + stream.readline(ENCODING_SAMPLE)
    # In UTF-16 a line feed has a second byte, which `readline` left behind.
    head += b"\0" if len(head) > ENCODING_SAMPLE and len(head) % 2 else b""
    stream.seek(0)
    # The library's own ranking favours text that looks like prose, which a row of symbols does not.
    matches = from_bytes(head, cp_isolation=ENCODINGS, threshold=math.inf)
    if not matches:
        raise _not_text()
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _not_text() -> InputError:
    return InputError(
        "this is a binary file, or text in an unusual encoding (--encoding). The formats that can be read "
        "are CSV and other delimited text, xlsx, Parquet and ROOT, also inside a zip or a gzip."
    )


def _format(text: io.TextIOWrapper, reading: Reading) -> Format:
    lines = _first_lines(text, reading.skip or 0)
    if not "".join(lines).strip(numbers.PADDING):
        raise InputError("the file is empty.")
    if (found := find_format(lines, reading)) is None:
        start = next(line.strip() for line in lines if line.strip())
        raise InputError(f'there are no rows of numbers. The file starts with "{start[:60]}".')
    return found


def _first_lines(text: io.TextIOWrapper, skip: int) -> list[str]:
    """Return enough lines to see the table's shape, however long the comments above it are."""
    lines: list[str] = []
    total = size = rows = 0
    while rows < SAMPLE_ROWS and (rows < 10 or size < SAMPLE_SIZE) and (line := _read_line(text)):
        lines.append(line)
        total += len(line)
        if len(lines) > skip and line.strip() and not line.startswith(("#", "% ")):
            size, rows = size + len(line), rows + 1
            limits.check_shape("the table", 0, max(map(line.count, ",;\t|")) // 2)
        if total > MAX_HEAD or len(lines) > limits.MAX_SKIP + SAMPLE_ROWS:
            break
    if sum(line.count('"') for line in lines) % 2:
        lines += _rest_of_cell(lambda: _read_line(text), '"')
    return [line.rstrip("\n").lstrip("\ufeff") for line in lines]


def _read_line(text: io.TextIOWrapper) -> str:
    line = text.readline(limits.MAX_LINE + 1)
    if sum(map(line.count, _CONTROL)) > 2 + len(line) // 20:
        raise _not_text()
    return _within_limit(line)


def _within_limit(line: AnyStr) -> AnyStr:
    if len(line) > limits.MAX_LINE:
        raise InputError(f"a line is longer than the limit of {limits.MAX_LINE:,} characters.")
    return line


def _check_size(stream: IO[bytes], width: int) -> None:
    """Go through the whole file once without keeping anything, so that a refusal needs no memory."""
    stream.seek(0)
    size = lines = 0
    while block := stream.read(CHUNK):
        codes = np.frombuffer(block, dtype=np.uint8)
        size += len(block)
        lines += int(np.count_nonzero(codes == 10) or np.count_nonzero(codes == 13))
        limits.check_bytes("the file", size, unpacked=True)
        limits.check_shape("the table", lines - SAMPLE_ROWS, width)


def _chunks(source: IO[bytes] | _Recoded, size: int, quote: bytes) -> Iterator[bytes]:
    """Yield whole rows, each with its line end."""

    def next_line() -> bytes:
        return _within_limit(source.readline(limits.MAX_LINE + 1))

    for length in chain([FIRST_CHUNK], repeat(size)):
        if not (chunk := source.read(length)):
            return
        chunk += next_line()
        if quote in chunk and np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(quote)) % 2:
            chunk += b"".join(_rest_of_cell(next_line, quote))
        yield chunk if chunk.endswith(b"\n") else chunk + b"\n"


def _rest_of_cell(next_line: Callable[[], AnyStr], quote: AnyStr) -> Iterator[AnyStr]:
    """Yield lines up to the one that closes an open quote, unless that is far off."""
    for _ in range(100):
        yield (line := next_line())
        if not line or line.count(quote) % 2:
            return


def _add_chunks(builder: Builder, chunks: Iterator[bytes], dialect: Dialect) -> None:
    """The first rows are looked at one by one, for their decimal marks and their columns of text."""
    line = builder.layout.start
    while not builder.rows and (first := next(chunks, None)):
        line += _add_lines(builder, first, line, dialect)
    texts = tuple(index for index, column in enumerate(builder.columns) if column.is_text)
    for chunk, bulk in parse_ahead(chunks, Plan(dialect, builder.layout.width, texts, builder.mark or ".")):
        if bulk:
            builder.add(bulk.columns, bulk.lines + line, bulk.widths)
        line += bulk.line_count if bulk else _add_lines(builder, chunk, line, dialect)


def _add_lines(builder: Builder, chunk: bytes, line: int, dialect: Dialect) -> int:
    """Add the rows of a chunk that starts at `line`, and return how many lines it has."""
    lines = [line.decode(errors="backslashreplace") for line in chunk.splitlines()]
    builder.add_records(dialect.split(lines, line))
    return len(lines)
