"""The bulk of a large text file, which is regular enough for pandas' parser."""

import io
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from symlab.arrays import Floats, Ints, Mask
from symlab.tables.reading.dialect import SCAN, Dialect

THREADS = 4
_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "-nan", "NULL", "null"]


class Bulk(NamedTuple):
    """Each column as numbers or text, with each row's line from 0 and its count of cells."""

    columns: list[Floats | pa.Array]
    lines: Ints
    widths: Ints
    line_count: int


class Plan(NamedTuple):
    """What the first rows showed: how many columns there are, which hold text, and the decimal mark."""

    dialect: Dialect
    width: int
    texts: tuple[int, ...]
    decimal: str


def parse_ahead(chunks: Iterable[bytes], plan: Plan) -> Iterator[tuple[bytes, Bulk | None]]:
    """Yield each chunk with its rows, in order, while threads parse the next few."""
    with ThreadPoolExecutor(min(THREADS, os.cpu_count() or 1)) as pool:
        jobs = ((chunk, pool.submit(_parse_bulk, chunk, plan)) for chunk in chunks)
        ahead = deque(islice(jobs, THREADS))
        while ahead:
            chunk, job = ahead.popleft()
            ahead.extend(islice(jobs, 1))
            yield chunk, job.result()


def _parse_bulk(data: bytes, plan: Plan) -> Bulk | None:
    """Return the rows of a chunk, or None if its lines have to be looked at one by one."""
    dialect, width = plan.dialect, plan.width
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    if dialect.separator in (SCAN, "") or any(code in data for code in b"#`\0\r"):
        return None
    if dialect.separator == " " and b"%" in data:
        return None
    # pandas would pad every row to the width of the first, which may have a trailing separator.
    if not 0 < dialect.count(data[: data.index(b"\n")].decode(errors="replace")) <= width + 1:
        return None
    frame = None if b"/" in data and b"//" in data else _parse(data, plan)
    if frame is None or frame.shape[1] < width or (width in frame and frame[width].notna().any()):
        return None
    # A line break inside quotes would put the lines' numbers out.
    if dialect.quote.encode() in data and len(frame) != len(_line_ends(data)):
        return None
    columns = [_cells(column) for _, column in islice(frame.items(), width)]
    numeric = [cells for cells in columns if isinstance(cells, np.ndarray)]
    valueless = np.ones(len(frame), dtype=bool)
    for values in numeric:
        if not (valueless := valueless & np.isnan(values)).any():
            break
    # pandas pads a short row in silence.
    doubtful = valueless | frame[width - 1].isna().to_numpy()
    texts: list[pa.Array] = [cells for cells in columns if isinstance(cells, pa.Array)]
    # A rule or a repeated header turns every column into text.
    if not numeric or any(len(cells.filter(valueless).drop_null()) for cells in texts):
        return None
    widths = _widths(data, dialect, doubtful, width)
    lines = np.flatnonzero(widths)
    if len(lines) < len(frame):
        columns = [cells.take(lines) for cells in columns]
    return Bulk(columns, lines, widths[lines], len(frame))


def _parse(data: bytes, plan: Plan) -> pd.DataFrame | None:
    dialect, texts = plan.dialect, plan.texts
    missing = {index: [""] if index in texts else _MISSING for index in range(plan.width + 1)}
    try:
        return pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if dialect.separator == " " else dialect.separator,
            quotechar=dialect.quote,
            decimal=plan.decimal,
            header=None,
            dtype=dict.fromkeys(texts, str) or None,
            na_values=missing if texts else _MISSING,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (ValueError, OverflowError):
        return None


def _cells(column: pd.Series) -> Floats | pa.Array:
    if column.dtype.kind in "fiu":
        values = column.to_numpy(dtype=np.float64)
        return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values
    return pa.chunked_array(pa.array(column.astype("str"))).combine_chunks()


def _line_ends(data: bytes) -> Ints:
    return np.flatnonzero(np.frombuffer(data, dtype=np.uint8) == ord("\n"))


def _widths(data: bytes, dialect: Dialect, doubtful: Mask, width: int) -> Ints:
    """Return how many cells each line has, counting only on the doubtful ones. A blank line has none."""
    widths = np.full(len(doubtful), width)
    if doubtful.any():
        ends = _line_ends(data)
        spans = zip(np.r_[0, ends[:-1] + 1][doubtful].tolist(), ends[doubtful].tolist(), strict=True)
        widths[doubtful] = [min(dialect.count(data[start:end].decode()), width) for start, end in spans]
    return widths
