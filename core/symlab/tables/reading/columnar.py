"""Formats whose columns carry their own names and types: Parquet and ROOT."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symlab.errors import InputError
from symlab.names import quoted
from symlab.tables.reading import limits
from symlab.tables.reading.builder import Builder, distinct_names
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.layout import Layout, Record
from symlab.tables.request import Reading
from symlab.tables.table import Table

_ROOT_TABLES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple", "ROOT::Experimental::RNTuple")
_ROOT_NUMBERS = {"bool", "float", "double", "Float16_t", "Double32_t"} | {
    f"{prefix}{sign}int{bits}_t" for prefix in ("", "std::") for sign in ("", "u") for bits in (8, 16, 32, 64)
}

# By name, each column's values and the cells that could not be read.
_Columns = dict[str, tuple[pd.Series, pd.Series | None]]


def read_parquet(name: str, stream: IO[bytes], reading: Reading) -> Table:
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(stream)
        schema = metadata.schema.to_arrow_schema()
        flat = [field.name for field in schema if _is_flat(field.type)]
        limits.check_shape("the table", metadata.num_rows, len(flat))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_bytes("the file", sum(group.total_byte_size for group in groups), unpacked=True)
        if len(set(flat)) < len(flat):
            raise InputError("several columns have the same name.")
        # Left as dictionaries, repeated texts take no memory until their size is known.
        file = parquet.ParquetFile(stream, metadata=metadata, read_dictionary=flat)
        columns, size = _range_indices(schema, metadata.num_rows), 0
        for column in flat:
            cells = file.read([column], use_threads=False).column(column)
            size += _text_size(cells)
            limits.check_bytes("the file", size, unpacked=True)
            with suppress(pa.ArrowInvalid):  # Bytes that are not text.
                columns[column] = _from_arrow(column, cells, reading.decimal)
    except (pa.ArrowException, OSError) as error:
        raise InputError("the Parquet file is damaged or cut off.") from error
    return _table(name, columns, schema.names)


def read_root(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the branches of a tree that hold one number for each entry."""
    import uproot

    try:
        # Given a name instead of a stream, uproot would follow addresses and "file:object" paths.
        file = uproot.open(stream, array_cache=None)
        kinds = file.classnames(cycle=False)
        trees = [key for key, kind in kinds.items() if kind in _ROOT_TABLES]
        chosen = choose("tree", reading.tree, trees)
        tree = file[chosen]
        branches = tree.typenames()
        flat = [branch for branch, kind in branches.items() if kind in _ROOT_NUMBERS]
        limits.check_shape("the tree", tree.num_entries, len(flat))
        arrays = {branch: _branch(tree, branch) for branch in flat}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # uproot reports damage in many ways
        raise InputError("the ROOT file is damaged or cut off.") from error
    columns: _Columns = {b: (pd.Series(x, copy=False), None) for b, x in arrays.items() if x is not None}
    return record_choice(_table(name, columns, branches), "tree", chosen, trees, asked=True)


def _is_flat(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType)


def _range_indices(schema: pa.Schema, rows: int) -> _Columns:
    """pandas keeps an evenly spaced index as a note, with no column. One that has a name is data."""
    found: _Columns = {}
    with suppress(ValueError, LookupError, TypeError):  # The notes may be missing, or be another program's.
        for index in schema.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == rows:
                    found[str(index["name"])] = pd.Series(values, dtype=np.float64), None
    return found


def _branch(tree: Any, name: str) -> np.ndarray | None:
    """A number's type does not show that it is a member of a list of objects."""
    array = tree[name].array()
    return array.to_numpy().astype(np.float64) if array.ndim == 1 and not array.fields else None


def _text_size(cells: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return 0
    sizes = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks)
    return sum(pc.sum(size).as_py() or 0 for size in sizes)


def _from_arrow(name: str, cells: pa.ChunkedArray, decimal: str | None) -> tuple[pd.Series, pd.Series | None]:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)
    if any(test(kind) for test in tests):
        return cells.cast(kind).cast(pa.float64(), safe=False).to_pandas(), None
    # As for a text file, digits in a column of strings are numbers. Decimals too round correctly that way.
    builder = Builder(Layout(1, 1, Record(0, [name])), None if pa.types.is_decimal(kind) else decimal)
    text = cells.cast(kind).cast(pa.large_string()).combine_chunks()
    builder.add([text], np.arange(1, len(text) + 1), np.ones(len(text), dtype=np.int64))
    return builder.columns[0].finish()


def _table(name: str, columns: _Columns, offered: Sequence[str]) -> Table:
    if not columns:
        raise InputError("no column holds one number for each row.")
    if not any(len(values) for values, _ in columns.values()):
        raise InputError("the table has no rows.")
    skipped = [column for column in offered if column not in columns]
    names = distinct_names([column.strip() or "unnamed" for column in columns])
    named = dict(zip(names, columns.values(), strict=True))
    return Table(
        name,
        pd.DataFrame({column: values for column, (values, _) in named.items()}, copy=False),
        unread={column: unread for column, (_, unread) in named.items() if unread is not None},
        notes=(f"These do not hold one number for each row, and were not read: {quoted(skipped, 10)}.",)
        * bool(skipped),
    )
