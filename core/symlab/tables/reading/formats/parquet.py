"""Parquet."""

from contextlib import suppress
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.column import Contents
from symlab.tables.reading.formats.columnar import from_arrow, reporting_damage, table_of
from symlab.tables.request import Reading
from symlab.tables.table import Table


def read_parquet(name: str, stream: IO[bytes], reading: Reading) -> Table:
    from pyarrow import parquet

    with reporting_damage("Parquet"):
        metadata = parquet.read_metadata(stream)
        schema = metadata.schema.to_arrow_schema()
        flat = [field.name for field in schema if _is_flat(field.type)]
        limits.check_shape("the table", metadata.num_rows, len(flat))
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        limits.check_bytes("the file", sum(group.total_byte_size for group in groups), unpacked=True)
        if len(set(flat)) < len(flat):
            raise InputError("several columns have the same name.")
        # Left as dictionaries, repeated texts take no memory until their size is known. Deltas cannot be.
        parts = [group.column(index) for group in groups for index in range(group.num_columns)]
        deltas = {part.path_in_schema for part in parts if "DELTA" in "".join(part.encodings)}
        file = parquet.ParquetFile(stream, metadata=metadata, read_dictionary=list(set(flat) - deltas))
        columns, size = _range_indices(schema, metadata.num_rows), 0
        for column in flat:
            cells = file.read([column], use_threads=False).column(column)
            size += _text_size(cells)
            limits.check_bytes("the file", size, unpacked=True)
            with suppress(pa.ArrowInvalid):  # Bytes that are not text.
                columns[column] = from_arrow(column, cells, reading.decimal)
    return table_of(name, columns, [column for column in schema.names if column not in columns])


def _is_flat(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType)


def _range_indices(schema: pa.Schema, rows: int) -> dict[str, Contents]:
    """pandas keeps an evenly spaced index as a note, with no column. One that has a name is data."""
    found = {}
    with suppress(ValueError, LookupError, TypeError):  # The notes may be missing, or be another program's.
        for index in schema.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == rows:
                    found[str(index["name"])] = Contents(pd.Series(values, dtype=np.float64))
    return found


def _text_size(cells: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return 0
    sizes = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks)
    return sum(pc.sum(size).as_py() or 0 for size in sizes)
