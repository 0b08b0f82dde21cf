"""The user's datasets, kept by content hash so that a run always reopens with the rows it was made on.

A dataset is a folder with `dataset.json` (roles, units and origin) and `rows.parquet`. It appears under its
final name only when it is whole. The files named `source.*` hold what is needed besides to describe its table
anew: each row's line, the bad cells and, if some were cut or dropped, all the rows.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from pyarrow import parquet

from symlab import paths
from symlab.errors import InputError
from symlab.expression.program import Program, Variable
from symlab.model import Derived
from symlab.tables.dataset import Dataset
from symlab.tables.request import DataRequest
from symlab.tables.table import BadCell, Table

FORMAT = 1
_ID = re.compile("[0-9a-f]{16}")
_RECORD, _ROWS = "dataset.json", "rows.parquet"
_SOURCE, _SOURCE_ROWS, _SOURCE_LINES = "source.json", "source.rows.parquet", "source.lines.parquet"
_MAX_UNREAD = 1_000  # cells of a column whose text is kept


@dataclass(frozen=True)
class Entry:
    """What the list of datasets shows of one. `kept_at` is in seconds since 1970."""

    id: str
    name: str
    kind: str
    rows: int
    target: str
    features: tuple[str, ...]
    kept_at: float


def content_id(dataset: Dataset) -> str:
    """Return a hash of the rows and their roles, but not of the name or of where they came from."""
    digest = hashlib.sha256(json.dumps([_roles(dataset), list(dataset.frame)], sort_keys=True).encode())
    for _, column in dataset.frame.items():
        if pd.api.types.is_numeric_dtype(column):
            digest.update(np.ascontiguousarray(column, dtype="<f8").data)
        else:
            digest.update(json.dumps(column.fillna("").tolist(), default=str).encode())
    return digest.hexdigest()[:16]


def keep(dataset: Dataset) -> str:
    """Put a dataset on the list and return its id. Keeping it again only renews its name and origin."""
    id = content_id(dataset)
    try:
        with _lock(), tempfile.TemporaryDirectory(dir=_root(), prefix="partial-") as scratch:
            _write(dataset, Path(scratch) / id, _root() / id)
    except OSError as error:
        raise InputError(f"The dataset could not be kept: {error.strerror or error}.") from error
    return id


def load(id: str) -> Dataset:
    """Return a kept dataset, whether or not it is still on the list."""
    record = _read_record(id)
    return Dataset(
        **{name: record[name] for name in _PLAIN},
        frame=_read_frame(id, _ROWS),
        features=tuple(record["features"]),
        derived=tuple(_read_derived(column) for column in record["derived"]),
        notes=tuple(record["notes"]),
        bad_cells=tuple(BadCell(*cell) for cell in record["bad_cells"]),
        request=DataRequest.from_fields(record["request"]),
    )


def load_source(id: str, dataset: Dataset) -> Table:
    """Return the table that the kept `dataset` was made from, so that it can be described anew."""
    rows = dataset.frame.drop(columns=[column.name for column in dataset.derived])
    table = Table(dataset.name, rows, units=dataset.units, kind=dataset.kind, request=dataset.request)
    if not (_root() / id / _SOURCE).exists():
        return table
    source = json.loads((_root() / id / _SOURCE).read_text(encoding="utf-8"))
    return replace(
        table,
        frame=_read_frame(id, _SOURCE_ROWS) if source["has_rows"] else rows,
        lines=_read_frame(id, _SOURCE_LINES)["line"].to_numpy() if source["has_lines"] else None,
        unread={column: pd.Series(dict(cells)) for column, cells in source["unread"].items()},
        spoilt=dict(source["spoilt"]),
        files=tuple(map(tuple, source["files"])),
        units=source["units"],
        kind=source["kind"],
        notes=tuple(source["notes"]),
    )


def entry(id: str) -> Entry:
    """Return what a kept dataset is, without reading its rows."""
    return _entry(id, _read_record(id))


def listed() -> list[Entry]:
    """Return the datasets that have not been deleted, newest first."""
    entries = [_entry(id, record) for id, record in _records().items() if record["listed"]]
    return sorted(entries, key=lambda entry: -entry.kept_at)


def delete(id: str, in_use: Collection[str]) -> None:
    """Take a dataset off the list. Its rows go too, unless it is `in_use` by a run."""
    with _lock():
        record = _read_record(id)
        _write_json(_root() / id / _RECORD, record | {"listed": False})
    purge(in_use)


def purge(in_use: Collection[str]) -> None:
    """Remove the rows of deleted datasets that no run needs any longer, and any half-written ones."""
    with _lock():
        for id, record in _records().items():
            if not record["listed"] and id not in in_use:
                (_root() / id).rename(_root() / f"partial-{id}")
        for folder in _root().glob("partial-*"):
            shutil.rmtree(folder, ignore_errors=True)


_PLAIN = (
    "name", "target", "group", "units", "kind", "weight_column", "error_column", "left_out", "rows_cut",
    "rows_incomplete",
)  # fmt: skip


def _roles(dataset: Dataset) -> dict[str, Any]:
    names = ("target", "features", "group", "kind", "weight_column", "error_column")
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
    return {name: getattr(dataset, name) for name in names} | {"units": {**dataset.units}, "derived": derived}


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


def _root() -> Path:
    folder = paths.home() / "datasets"
    folder.mkdir(exist_ok=True)
    return folder


def _lock() -> FileLock:
    return FileLock(_root() / "shelf.lock")


def _records() -> dict[str, dict[str, Any]]:
    """Return the record of every dataset that this release can read."""
    records = {}
    for folder in _root().iterdir():
        try:
            records[folder.name] = _read_record(folder.name)
        except InputError:
            continue
    return records


def _read_record(id: str) -> dict[str, Any]:
    if not _ID.fullmatch(id) or not (_root() / id).is_dir():
        raise InputError(f'There is no dataset "{id[:40]}". It may have been deleted.')
    try:
        record = json.loads((_root() / id / _RECORD).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"The record of dataset {id} is damaged. Load its file again.") from error
    if record["format"] > FORMAT:
        raise InputError(f"Dataset {id} was kept by a newer symlab. Upgrade to open it.")
    return record


def _write(dataset: Dataset, draft: Path, folder: Path) -> None:
    draft.mkdir()
    if not _is_whole(folder / _ROWS):
        _write_frame(dataset.frame, draft / _ROWS)
    if dataset.table is not None:
        _write_source(draft, dataset.table, with_rows=len(dataset.table.frame) > len(dataset.frame))
    _write_json(draft / _RECORD, _record(dataset))
    if not folder.exists():
        draft.rename(folder)
        return
    for file in sorted(draft.iterdir(), key=lambda file: file.suffix == ".json"):
        file.replace(folder / file.name)


def _write_json(path: Path, document: dict[str, Any]) -> None:
    draft = path.with_suffix(".partial")
    with draft.open("w", encoding="utf-8") as file:
        json.dump(document, file, indent=1)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _write_source(folder: Path, table: Table, with_rows: bool) -> None:
    if with_rows:
        _write_frame(table.frame, folder / _SOURCE_ROWS)
    if table.lines is not None:
        _write_frame(pd.DataFrame({"line": table.lines}), folder / _SOURCE_LINES)
    unread = {column: list(cells.iloc[:_MAX_UNREAD].items()) for column, cells in table.unread.items()}
    about = {"files": table.files, "units": dict(table.units), "kind": table.kind, "notes": table.notes}
    parts = {"has_rows": with_rows, "has_lines": table.lines is not None}
    _write_json(folder / _SOURCE, about | parts | {"unread": unread, "spoilt": list(table.spoilt.items())})


def _entry(id: str, record: dict[str, Any]) -> Entry:
    plain = {name: record[name] for name in ("name", "kind", "rows", "target", "kept_at")}
    return Entry(id, features=tuple(record["features"]), **plain)


def _is_whole(path: Path) -> bool:
    try:
        parquet.read_metadata(path)
    except (OSError, ValueError):
        return False
    return True


def _read_frame(id: str, file: str) -> pd.DataFrame:
    try:
        return pd.read_parquet(_root() / id / file)
    except (OSError, ValueError) as error:
        raise InputError(f"The rows of dataset {id} are damaged. Load its file again.") from error


def _write_frame(frame: pd.DataFrame, path: Path) -> None:
    # Measured values hardly compress, and trying to would take most of the time.
    with path.open("wb") as file:
        frame.to_parquet(file, index=False, compression=None, use_dictionary=False)
        file.flush()
        os.fsync(file.fileno())
