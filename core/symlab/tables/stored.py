"""One dataset as a folder of files. Every later release must read this format.

`dataset.json` holds the roles, units and origin, and `rows.parquet` the rows. The files named `source.*` hold
what is needed besides to describe its table anew: each row's line, the bad cells and, if some were cut or
dropped, all the rows and which were kept. The folder's name is a hash of the rows and their roles, which is
checked on reading.

Format 1 knew one column of errors, `error_column`. Format 2 adds `error_columns` for anything more, and format 3
the covariance matrices of the rows and of their table. Format 4 adds the kinds of target in `_KINDS_OF_TARGET`, and
the events of an unbinned fit.
A dataset in the trash has "listed" false. It may say in "unlisted_at" since when, and in "replaced" whether a later
description took its place.
"""

import hashlib
import json
import math
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.program import Program, Variable
from symlab.files import replacing
from symlab.model import Derived
from symlab.shell import command_line
from symlab.tables.dataset import Dataset
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import DataRequest
from symlab.tables.table import BadCell, Table

FORMAT = 4
_RECORD, _ROWS = "dataset.json", "rows.parquet"
_SOURCE, _SOURCE_ROWS, _SOURCE_LINES = "source.json", "source.rows.parquet", "source.lines.parquet"
_SOURCE_KEPT = "source.kept.parquet"
_COVARIANCE, _SOURCE_COVARIANCE = "covariance.parquet", "source.covariance.parquet"
_EVENTS = "events.parquet"
_KINDS_OF_TARGET = ("is_histogram_of_events", "is_binomial", "classes", "time")
_LISTED = {"name", "kind", "rows", "target", "features", "kept_at", "listed"}
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError, pa.ArrowException)
_MAX_UNREAD = 1_000  # cells of a column whose text is kept
_PLAIN = (
    "name",
    "target",
    "group",
    "units",
    "kind",
    "weight_column",
    "left_out",
    "rows_cut",
    "rows_incomplete",
)


class DamagedDataset(InputError):
    """A dataset's files are not as they were written."""

    def __init__(self, folder: Path, name: str = "", request: DataRequest | None = None) -> None:
        origin = f"\nIt was loaded as: {command_line(request.words())}" if request and request.sources else ""
        super().__init__(
            f"The stored dataset {name or folder.name} is damaged ({folder}). Load its file again with the same "
            "roles, cuts and units, on the Data page or in a search: that mends it, and its runs open again."
            + origin
        )


def content_id(dataset: Dataset, nan: float = np.nan) -> str:
    """Return a hash of the rows and their roles, but not of their name or origin. Every NaN counts as `nan`."""
    digest = hashlib.sha256(json.dumps([_roles(dataset), list(dataset.frame)], sort_keys=True).encode())
    for _, column in dataset.frame.items():
        if pd.api.types.is_numeric_dtype(column):
            values = np.ascontiguousarray(column, dtype="<f8")
            digest.update(
                (np.where(lacking, nan, values) if (lacking := np.isnan(values)).any() else values).data
            )
        else:
            digest.update(json.dumps(column.fillna("").tolist(), default=str).encode())
    for numbers in (dataset.given_covariance, dataset.events):
        if numbers is not None:
            digest.update(np.ascontiguousarray(numbers, dtype="<f8").data)
    return digest.hexdigest()[:16]


def write(dataset: Dataset, draft: Path, folder: Path) -> None:
    """Write a dataset to `draft` and move it to `folder`, so that it appears there only when it is whole."""
    draft.mkdir()
    _write_frame(dataset.frame, draft / _ROWS)
    _write_matrix(dataset.given_covariance, draft / _COVARIANCE)
    if dataset.events is not None:
        _write_frame(pd.DataFrame({"event": dataset.events}), draft / _EVENTS)
    if dataset.table is not None:
        is_changed = dataset.is_histogram_of_events or dataset.is_binomial
        _write_source(draft, dataset.table, is_changed or len(dataset.table.frame) > len(dataset.frame))
    if dataset.table_rows is not None:
        _write_frame(pd.DataFrame({"row": dataset.table_rows}), draft / _SOURCE_KEPT)
    write_record(draft, _record(dataset))
    if not folder.exists():
        draft.rename(folder)
        return
    for file in sorted(draft.iterdir(), key=lambda file: file.suffix == ".json"):
        file.replace(folder / file.name)


def read(folder: Path) -> Dataset:
    record = read_record(folder)
    try:
        dataset = _dataset(folder, record)
        # Format 1 hashed the sign of a NaN, which Parquet does not keep.
        if any(content_id(dataset, nan) == folder.name for nan in (np.nan, -np.nan)):
            return dataset
    except _DAMAGE as error:
        raise DamagedDataset(folder, record["name"]) from error
    raise DamagedDataset(folder, dataset.name, dataset.request)


def _dataset(folder: Path, record: dict[str, Any]) -> Dataset:
    errors = record.get("error_columns") or {"both": filter(None, [record["error_column"]])}
    kept, was_cut = folder / _SOURCE_KEPT, record["rows_cut"] or record["rows_incomplete"]
    return Dataset(
        **{name: record[name] for name in _PLAIN},
        frame=_read_frame(folder / _ROWS),
        features=tuple(record["features"]),
        derived=tuple(_read_derived(column) for column in record["derived"]),
        error_columns=ErrorColumns.from_fields(errors),
        notes=tuple(record["notes"]),
        bad_cells=tuple(BadCell(*cell) for cell in record["bad_cells"]),
        request=DataRequest.from_fields(record["request"]),
        table_rows=_read_frame(kept)["row"].to_numpy() if was_cut and kept.exists() else None,
        given_covariance=_read_matrix(folder / _COVARIANCE),
        is_histogram_of_events=record.get("is_histogram_of_events", False),
        events=_read_frame(folder / _EVENTS)["event"].to_numpy() if (folder / _EVENTS).exists() else None,
        is_binomial=record.get("is_binomial", False),
        classes=tuple(record.get("classes", ())),
        time=record.get("time", ""),
    )


def read_source(folder: Path, dataset: Dataset) -> Table:
    """Return the table that the folder's `dataset` was made from."""
    rows = dataset.frame.drop(columns=[column.name for column in dataset.derived])
    table = Table(dataset.name, rows, units=dataset.units, kind=dataset.kind, request=dataset.request)
    if not (folder / _SOURCE).exists():
        return table
    try:
        return _source(folder, table)
    except _DAMAGE as error:
        raise DamagedDataset(folder, dataset.name, dataset.request) from error


def _source(folder: Path, table: Table) -> Table:
    source = json.loads((folder / _SOURCE).read_text(encoding="utf-8"))
    return replace(
        table,
        frame=_read_frame(folder / _SOURCE_ROWS) if source["has_rows"] else table.frame,
        lines=_read_frame(folder / _SOURCE_LINES)["line"].to_numpy() if source["has_lines"] else None,
        typed={column: pd.Series(dict(cells)) for column, cells in source["unread"].items()},
        spoilt=dict(source["spoilt"]),
        files=tuple(map(tuple, source["files"])),
        units=source["units"],
        kind=source["kind"],
        notes=tuple(source["notes"]),
        roles=DataRequest.from_fields(source.get("roles", {})).description,
        covariance=_read_matrix(folder / _SOURCE_COVARIANCE),
    )


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / _RECORD).read_text(encoding="utf-8"))
        is_newer = record["format"] > FORMAT
        if not is_newer and not record.keys() >= _LISTED:
            raise DamagedDataset(folder)
    except _DAMAGE as error:
        raise DamagedDataset(folder) from error
    if is_newer:
        raise InputError(f"Dataset {folder.name} was kept by a newer symlab. Upgrade to open it.")
    return record


def write_record(folder: Path, record: dict[str, Any]) -> None:
    _write_json(folder / _RECORD, record)


def _roles(dataset: Dataset) -> dict[str, Any]:
    names = ("target", "features", "group", "kind", "weight_column")
    # Not a model file's spelling of a program: this one is part of the hash that runs know a dataset by.
    derived = [
        {
            "name": column.name,
            "sources": column.sources,
            "postfix": [
                {"variable": n.index} if isinstance(n, Variable) else n for n in column.program.postfix
            ],
        }
        for column in dataset.derived
    ]
    roles = {name: getattr(dataset, name) for name in names} | {
        "units": {**dataset.units},
        "derived": derived,
    }
    roles |= {name: getattr(dataset, name) for name in _KINDS_OF_TARGET if getattr(dataset, name)}
    errors = dataset.error_columns
    if errors == ErrorColumns(errors.both[:1]):
        return roles | {"error_column": next(iter(errors.both), None)}
    return roles | {"error_columns": asdict(errors)}


def _record(dataset: Dataset) -> dict[str, Any]:
    return {name: getattr(dataset, name) for name in (*_PLAIN, "notes", "bad_cells")} | {
        **_roles(dataset),
        "format": FORMAT,
        "listed": True,
        "kept_at": time.time(),
        "rows": len(dataset.frame),
        "request": dataset.request.fields(),
    }


def _read_derived(column: dict[str, Any]) -> Derived:
    postfix = tuple(Variable(n["variable"]) if isinstance(n, dict) else n for n in column["postfix"])
    return Derived(column["name"], Program(postfix), tuple(column["sources"]))


def _write_source(folder: Path, table: Table, with_rows: bool) -> None:
    if with_rows:
        _write_frame(table.frame, folder / _SOURCE_ROWS)
    _write_matrix(table.covariance, folder / _SOURCE_COVARIANCE)
    if table.lines is not None:
        _write_frame(pd.DataFrame({"line": table.lines}), folder / _SOURCE_LINES)
    bad = {
        column: cells[np.isnan(table.numbers(column)[cells.index])] for column, cells in table.typed.items()
    }
    unread = {column: list(cells.iloc[:_MAX_UNREAD].items()) for column, cells in bad.items()}
    about = {"files": table.files, "units": dict(table.units), "kind": table.kind, "notes": table.notes}
    parts = {"has_rows": with_rows, "has_lines": table.lines is not None, "roles": vars(table.roles)}
    _write_json(folder / _SOURCE, about | parts | {"unread": unread, "spoilt": list(table.spoilt.items())})


def _write_matrix(matrix: Floats | None, path: Path) -> None:
    if matrix is not None:
        _write_frame(pd.DataFrame({"entry": matrix.ravel()}), path)


def _read_matrix(path: Path) -> Floats | None:
    if not path.exists():
        return None
    entries = _read_frame(path)["entry"].to_numpy()
    return entries.reshape(math.isqrt(len(entries)), -1)


def _read_frame(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path, page_checksum_verification=True)


def _write_frame(frame: pd.DataFrame, path: Path) -> None:
    # Measured values hardly compress, and trying to would take most of the time.
    with replacing(path) as file:
        frame.to_parquet(file, index=False, compression=None, use_dictionary=False, write_page_checksum=True)


def _write_json(path: Path, document: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1).encode())
