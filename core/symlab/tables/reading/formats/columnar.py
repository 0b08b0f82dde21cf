"""What the formats share whose columns carry their own names and types."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symlab.errors import InputError
from symlab.names import quoted
from symlab.tables.reading.builder import Builder, assemble, distinct_names
from symlab.tables.reading.column import Contents
from symlab.tables.reading.layout import Block, Layout, Record
from symlab.tables.table import LARGEST_EXACT, Table

# An array with more numbers for each row is a waveform or an image, not a few quantities.
MOST_ELEMENTS = 100
# Steps of time that Arrow lacks, and how many of each make a second.
_FINE_STEPS = {"ps": 1e12, "fs": 1e15, "as": 1e18}


@contextmanager
def reporting_damage(format: str) -> Iterator[None]:
    """The formats' libraries report damage in many ways."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f"reading {format} needs {error.name}: pip install 'symlab[files]'.") from error
    except Exception as error:
        raise InputError(f"the {format} file is damaged or cut off.") from error


def flatten(name: str, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a column for each number or text in the rows of an array, named as `pos.x` and `amp[0]`."""
    if array.dtype.names:
        for field in array.dtype.names:
            yield from flatten(f"{name.rstrip('.')}.{field}" if name else field, array[field])
    elif array.dtype.kind in "biufSUMm" and np.prod(array.shape[1:]) <= MOST_ELEMENTS:
        for place in np.ndindex(array.shape[1:]):
            yield name + "".join(f"[{index}]" for index in place), array[:, *place]


def from_numpy(name: str, array: np.ndarray, decimal: str | None = None) -> Contents:
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="backslashreplace")
    native = np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    if array.dtype.kind in "Mm" and (step := np.datetime_data(array.dtype)[0]) not in ("ms", "us", "ns"):
        if array.dtype.kind == "m" and step in _FINE_STEPS:
            return Contents(pd.Series(array / np.ones((), array.dtype) / _FINE_STEPS[step]), unit="s")
        native = np.dtype(f"{array.dtype.kind}8[{'ns' if step in _FINE_STEPS else 's'}]")
    cells = pa.array(np.ma.getdata(array).astype(native), mask=np.ma.getmaskarray(array))
    return from_arrow(name, pa.chunked_array(cells), decimal)


def from_arrow(name: str, cells: pa.ChunkedArray, decimal: str | None) -> Contents:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    cells = cells.cast(kind)
    if pa.types.is_duration(kind):
        return Contents(cells.to_pandas().dt.total_seconds(), unit="s")
    is_short = pa.types.is_integer(kind) and all(
        abs(end.as_py() or 0) <= LARGEST_EXACT for end in pc.min_max(cells).values()
    )
    if is_short or any(test(kind) for test in (pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)):
        return Contents(cells.cast(pa.float64()).to_pandas())
    # As for a text file, digits in a column of strings are numbers. Decimals too round correctly that way.
    builder = Builder(Layout(1, 1, Record(0, [name])), None if pa.types.is_decimal(kind) else decimal)
    builder.add_cells(Block([cells.cast(pa.large_string()).combine_chunks()], np.arange(1, len(cells) + 1)))
    return builder.columns[0].finish()


def table_of(name: str, columns: Mapping[str, Contents], skipped: Sequence[str] = ()) -> Table:
    """Return a table that says which of its file's columns it lacks."""
    if not columns:
        raise InputError(
            f"no column holds one number for each row. It holds {quoted(skipped, 10) or 'nothing'}."
        )
    if not any(len(column.values) for column in columns.values()):
        raise InputError("the table has no rows.")
    names = distinct_names([column.strip() or "unnamed" for column in columns])
    note = f"These do not hold one number for each row, and were not read: {quoted(skipped, 10)}."
    return replace(
        assemble(name, dict(zip(names, columns.values(), strict=True))), notes=(note,) * bool(skipped)
    )
