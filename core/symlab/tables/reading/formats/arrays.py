"""Files of named arrays: NumPy, HDF5 and FITS. The last two need the extra `files`."""

import math
import pickletools
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np

from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.builder import distinct_names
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

        hdus = list(fits.open(stream, memmap=False))
        names = [hdu.name or str(number) for number, hdu in enumerate(hdus)]
        keys = [
            f"{name},{hdu.ver}" if names.count(name) > 1 else name
            for name, hdu in zip(names, hdus, strict=True)
        ]
        units = dict(zip(distinct_names(keys), hdus, strict=True))
        tables = [key for key, unit in units.items() if type(unit) in (fits.BinTableHDU, fits.TableHDU)]
        holds = [f"{key} (an image of {unit.shape})" for key, unit in units.items() if key not in tables]
        hdu = units[chosen := choose("table", reading.table, tables, holds)]
        limits.check_shape("the table", hdu.header["NAXIS2"], len(hdu.columns))
        table = _table(name, {column.name: _with_nulls(hdu.data, column) for column in hdu.columns}, reading)
        stated = {column.name: column.unit for column in hdu.columns}
        given = {name: unit for name in table.columns if (unit := stated.get(name.partition("[")[0]))}
    return record_choice(replace(table, units={**table.units, **given}), "table", chosen, tables, asked=True)


def _with_nulls(rows: Any, column: Any) -> np.ndarray:
    """Astropy scales a column, but the standard defines its nulls by what is stored, before any scaling."""
    stored = rows.view(np.ndarray)[column.name]
    if column.ascii:
        is_null = np.isin(np.char.strip(stored), [b"", str(column.null or "").strip().encode()])
    else:
        is_null = stored == (
            0 if column.format.endswith("L") else np.nan if column.null is None else column.null
        )
    values = np.asarray(rows[column.name])
    return np.ma.array(values, mask=is_null.reshape(values.shape) if is_null.size == values.size else False)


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
    """`DataFrame.to_hdf` keeps the columns of each type in a block, and their names beside it.

    pandas' own reader unpickles those names, which could run code.
    """
    frames = {path.rpartition("/")[0] for path, item in arrays.items() if "pandas_type" in item.parent.attrs}
    found = {path: item for path, item in arrays.items() if not any(path.startswith(f"{f}/") for f in frames)}
    blocks: list[tuple[Any, np.ndarray]]
    for frame in frames:
        if (table := arrays.get(f"{frame}/table")) is not None:
            limits.check_bytes("the table", table.nbytes, unpacked=True)
            labels = [*_pickled_texts(table.parent, "info"), "index"]
            index = {labels[labels.index("index_name") + 1] if "index_name" in labels else "": table["index"]}
            blocks = [
                (_pickled_texts(table, f"{field}_kind"), table[field]) for field in table.dtype.names[1:]
            ]
        else:
            axis = arrays.get(f"{frame}/axis1")
            index = {_attribute(axis, "name").removesuffix("N."): axis}
            paths = [
                p
                for p, a in arrays.items()
                if p.startswith(f"{frame}/block") and p.endswith("_values") and a.ndim == 2
            ]
            limits.check_bytes("the table", sum(arrays[path].nbytes for path in paths), unpacked=True)
            blocks = [
                (np.char.decode(arrays[p.removesuffix("values") + "items"][()].astype("S")), arrays[p][()])
                for p in paths
            ]
        columns = {name: values for name, values in index.items() if name}
        for names, block in blocks:
            columns |= dict(zip(names, block.reshape(len(block), -1).T, strict=False))
        order = _pickled_texts(table.parent, "non_index_axes") if table is not None else []
        order = order or [name.decode() for name in arrays.get(f"{frame}/axis0", np.empty(0))[()].astype("S")]
        found |= {f"{frame}/{name}": columns[name] for name in (*index, *order) if name in columns}
    return found or arrays


def _pickled_texts(item: Any, attribute: str) -> list[str]:
    """Return the texts in a pickled attribute. It is only scanned, and never run."""
    steps = pickletools.genops(_attribute(item, attribute).encode() or b".")
    return [str(value) for step, value, _ in steps if step.name == "UNICODE"]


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
        arrays = {f"column{number}": values for number, values in enumerate(_read(matrix).T, 1)}
    flat = {key: dict(flatten(key, _read(array))) for key, array in arrays.items()}
    limits.check_shape("the table", rows, sum(map(len, flat.values())))
    columns = {
        c: from_numpy(c, values, reading.decimal) for parts in flat.values() for c, values in parts.items()
    }
    table = table_of(name, columns, [key for key, parts in flat.items() if not parts])
    units = {key: _attribute(array, "units") for key, array in arrays.items() if key in table.columns}
    return replace(table, units={**table.units, **{key: unit for key, unit in units.items() if unit}})


def _attribute(item: Any, name: str) -> str:
    value = getattr(item, "attrs", {}).get(name, "")
    return (
        value.decode(errors="replace")
        if isinstance(value, bytes)
        else value
        if isinstance(value, str)
        else ""
    )


def _read(array: Any) -> np.ndarray:
    """Return an array's values, by the CF conventions for gaps and packing if it has their attributes."""
    if (array.dtype.metadata or {}).get("vlen") in (str, bytes):
        return array[()].astype("S")
    values, attributes = array[()], getattr(array, "attrs", {})
    if values.dtype.kind in "iuf" and {"_FillValue", "missing_value", "scale_factor", "add_offset"} & {
        *attributes
    }:
        gaps = np.hstack([attributes.get(name, []) for name in ("_FillValue", "missing_value")]).astype(
            values.dtype
        )
        scaled = values * np.float64(attributes.get("scale_factor", 1)) + np.float64(
            attributes.get("add_offset", 0)
        )
        return np.where(np.isin(values, gaps), np.nan, scaled)
    return values
