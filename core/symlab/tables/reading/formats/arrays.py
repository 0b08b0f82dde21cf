"""Files of named arrays: NumPy, HDF5 and FITS. The last two need the extra `files`."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np

from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.formats.columnar import flatten, from_numpy, reporting_damage, table_of
from symlab.tables.request import Reading
from symlab.tables.table import Table


def read_npy(name: str, stream: IO[bytes], reading: Reading) -> Table:
    with reporting_damage("NumPy"):
        return _chosen(name, {"array": _load(stream)}, reading)


def read_npz(name: str, stream: IO[bytes], reading: Reading) -> Table:
    stream.seek(0)
    with reporting_damage("NumPy"), np.load(stream) as file:
        return _chosen(name, {key: _load(file.zip.open(f"{key}.npy")) for key in file.files}, reading)


def read_hdf5(name: str, stream: IO[bytes], reading: Reading) -> Table:
    with reporting_damage("HDF5"):
        import h5py

        arrays: dict[str, Any] = {}

        def collect(path: str, item: Any) -> None:
            # A dataset may point into other files, which nobody has chosen to open.
            if (
                isinstance(item, h5py.Dataset)
                and item.shape is not None
                and not (item.external or item.is_virtual)
            ):
                arrays[path] = item

        with h5py.File(stream) as file:
            file.visititems(collect)
            return _chosen(name, _with_pandas_frames(arrays), reading)


def read_fits(name: str, stream: IO[bytes], reading: Reading) -> Table:
    with reporting_damage("FITS"), warnings.catch_warnings(action="ignore"):
        from astropy.io import fits
        from astropy.table import Table as FitsTable

        units = {
            unit.name or str(number): unit for number, unit in enumerate(fits.open(stream, memmap=False))
        }
        tables = [key for key, unit in units.items() if type(unit) in (fits.BinTableHDU, fits.TableHDU)]
        holds = [f"{key} (an image of {unit.shape})" for key, unit in units.items() if key not in tables]
        chosen = choose("table", reading.table, tables, holds)
        limits.check_shape("the table", units[chosen].header["NAXIS2"], len(units[chosen].columns))
        columns = FitsTable.read(units[chosen], unit_parse_strict="silent").columns
        table = _table(name, {key: np.ma.asanyarray(column.data) for key, column in columns.items()}, reading)
        given = {c.name: c.unit for c in units[chosen].columns if c.unit and c.name in table.columns}
    return record_choice(replace(table, units={**table.units, **given}), "table", chosen, tables, asked=True)


def _load(stream: IO[bytes]) -> np.ndarray:
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" in str(error):
            raise InputError(
                "it holds pickled Python objects, which could run code. Save plain arrays."
            ) from error
        raise


def _with_pandas_frames(arrays: dict[str, Any]) -> dict[str, Any]:
    """`DataFrame.to_hdf` keeps the columns of each type in a block, and their names beside it."""
    frames = {path.rpartition("/")[0] for path, item in arrays.items() if "pandas_type" in item.parent.attrs}
    found = {path: item for path, item in arrays.items() if path.rpartition("/")[0] not in frames}
    for path, block in arrays.items():
        if path not in found and path.endswith("_values") and block.ndim == 2 and block.dtype.kind in "fiub":
            limits.check_shape("the table", *block.shape)
            names = np.char.decode(arrays[path.removesuffix("values") + "items"][()].astype("S"))
            found |= {
                f"{path.rpartition('/')[0]}/{n}": cells for n, cells in zip(names, block[()].T, strict=True)
            }
    return found or arrays


def _chosen(name: str, arrays: Mapping[str, Any], reading: Reading) -> Table:
    """A table is an array of records, a matrix, or the arrays of one length in a group."""
    tables: dict[str, dict[str, Any]] = {}
    groups: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for path, array in arrays.items():
        if array.ndim == 1 and array.dtype.names:
            tables[path] = {"": array}
        elif array.ndim in (1, 2):
            group, _, column = path.rpartition("/")
            groups[group, len(array)][column] = array
    for (group, rows), columns in groups.items():
        label = f"{group}/{next(iter(columns))}".lstrip("/") if len(columns) == 1 else group or "/"
        tables[f"{label} ({rows} rows)" if label in tables else label] = columns
    # A lone list beside real tables is some setting.
    wide = [
        key for key, parts in tables.items() if len(parts) > 1 or "" in parts or min(parts.values()).ndim > 1
    ]
    holds = [f"{path} {array.shape}" for path, array in arrays.items()]
    chosen = choose("table", reading.table, wide or list(tables), holds)
    return record_choice(
        _table(name, tables[chosen], reading), "table", chosen, wide or list(tables), asked=True
    )


def _table(name: str, arrays: Mapping[str, Any], reading: Reading) -> Table:
    rows = len(next(iter(arrays.values())))
    limits.check_shape("the table", rows, len(arrays))
    limits.check_bytes("the table", sum(math.prod(a.shape) * a.dtype.itemsize for a in arrays.values()), True)
    if len(arrays) == 1 and (matrix := next(iter(arrays.values()))).ndim == 2:
        limits.check_shape("the table", *matrix.shape)
        arrays = {f"column{number}": values for number, values in enumerate(matrix[()].T, 1)}
    flat = {key: dict(flatten(key, _read(array))) for key, array in arrays.items()}
    limits.check_shape("the table", rows, sum(map(len, flat.values())))
    columns = {
        c: from_numpy(c, values, reading.decimal) for parts in flat.values() for c, values in parts.items()
    }
    return table_of(name, columns, [key for key, parts in flat.items() if not parts])


def _read(array: Any) -> np.ndarray:
    """HDF5 gives its texts of varying length as objects."""
    is_text = (array.dtype.metadata or {}).get("vlen") in (str, bytes)
    return array[()].astype("S") if is_text else array[()]
