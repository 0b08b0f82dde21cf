"""Delimited text, read a few megabytes at a time."""

import io
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from statistics import mode
from typing import IO

import numpy as np
from charset_normalizer import from_bytes

from symlab.errors import InputError
from symlab.tables.reading import limits, numbers
from symlab.tables.reading.builder import Builder
from symlab.tables.reading.detection import TextFormat, find_format
from symlab.tables.reading.layout import SAMPLE_ROWS, Block
from symlab.tables.request import Reading
from symlab.tables.table import Table

CHUNK = 2**21
CHUNK_PER_COLUMN = 2**13
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
ENCODING_SAMPLE = 2**21
SAMPLE_SIZE = 2**16
MAX_HEAD = 2**22
_NOT_TEXT = (
    "this is a binary file, or text in an unusual encoding (--encoding). The formats that can be read are CSV "
    "and other delimited text, xlsx, Parquet, ROOT, HDF5, NumPy and FITS, also inside a zip or a gzip."
)
_CONTROL = bytes([*range(9), *range(14, 26), *range(28, 32)]).decode()


def read_text(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the table in a seekable stream of CSV, of aligned columns or of what TTree::Scan prints."""
    encoding = reading.encoding or _encoding(stream)
    try:
        text = io.TextIOWrapper(stream, encoding, errors="backslashreplace")
    except LookupError as error:
        raise InputError(f'"{encoding}" is not an encoding. Try utf-8, utf-16 or cp1252.') from error
    found = _format(text, reading)
    _check_size(stream, found.layout.width)
    builder, comments = Builder(found.layout, reading.decimal), 0
    pieces = _pieces(text, found)
    # A thread splits the next piece into cells while those of the last become numbers.
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while piece := coming.result():
            coming = pool.submit(next, pieces, None)
            builder.add(piece[0])
            comments += piece[1]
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
    passed = (f"Comment lines among the rows were passed over: {comments:,}.",) * bool(comments)
    return replace(table, detected=detected, notes=(*table.notes, *passed, *doubts))


def first_lines(content: bytes, encoding: str | None, count: int) -> list[str]:
    """Return the first lines of a text file, as far as they can be read, for the user to point at the names."""
    with suppress(InputError, LookupError):
        text = io.TextIOWrapper(
            io.BytesIO(content), encoding or _encoding(io.BytesIO(content)), errors="replace"
        )
        return [
            line.rstrip("\n").lstrip("\ufeff") for line in islice(iter(partial(_read_line, text), ""), count)
        ]
    return []


def _point_doubts(found: TextFormat) -> tuple[str, ...]:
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
        raise InputError(_NOT_TEXT)
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _format(text: io.TextIOWrapper, reading: Reading) -> TextFormat:
    lines = _first_lines(text, reading.skip or 0)
    if not "".join(lines).strip(numbers.PADDING):
        raise InputError("the file is empty.")
    if (found := find_format(lines, reading)) is None:
        opening = next(line.strip() for line in lines if line.strip())
        raise InputError(f'there are no rows of numbers. The file starts with "{opening[:60]}".')
    # Empty rows between the header and the first that holds something are rows too.
    start = found.layout.start
    while found.layout.header and not lines[start - 2].strip(numbers.PADDING + found.dialect.separator):
        start -= 1
    return found._replace(layout=replace(found.layout, start=start))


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
        lines += _rest_of_cell(text, '"')
    return [line.rstrip("\n").lstrip("\ufeff") for line in lines]


def _read_line(text: io.TextIOWrapper) -> str:
    line = text.readline(limits.MAX_LINE + 1)
    if sum(map(line.count, _CONTROL)) > 2 + len(line) // 20:
        raise InputError(_NOT_TEXT)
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


def _pieces(text: io.TextIOWrapper, found: TextFormat) -> Iterator[tuple[list[Block], int]]:
    """Yield the rows of each piece of the file, and how many comments it has."""
    width = mode([len(row.cells) for row in found.rows] or [1])
    for line, chunk in _chunks(text, found):
        rows, comments = found.dialect.without_comments(chunk)
        blocks = found.dialect.split(rows, line, width)
        yield [block.only(~np.isin(block.lines - line, list(comments))) for block in blocks], len(comments)


def _chunks(text: io.TextIOWrapper, found: TextFormat) -> Iterator[tuple[int, bytes]]:
    """Yield whole rows as UTF-8, after the number of their first line. A small first piece settles decimal marks."""
    line, size, quote = found.layout.start, SAMPLE_SIZE, found.dialect.quote
    text.seek(0)
    for _ in range(line - 1):
        text.readline()
    while chunk := text.read(size):
        chunk += "" if chunk.endswith("\n") else _read_line(text)
        if quote in chunk and chunk.count(quote) % 2:
            chunk += "".join(_rest_of_cell(text, quote))
        encoded = (chunk if chunk.endswith("\n") else chunk + "\n").encode(errors="replace")
        yield line, encoded
        line += int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))
        size = max(CHUNK, found.layout.width * CHUNK_PER_COLUMN)


def _rest_of_cell(text: io.TextIOWrapper, quote: str) -> Iterator[str]:
    """Yield lines up to the one that closes an open quote, unless that is far off."""
    for _ in range(100):
        yield (line := _read_line(text))
        if not line or line.count(quote) % 2:
            return
