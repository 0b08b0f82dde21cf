"""The user's datasets, kept by content hash so that a run always reopens with the rows it was made on."""

import filecmp
import re
import shutil
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from symlab import paths
from symlab.errors import InputError
from symlab.tables import stored
from symlab.tables.dataset import Dataset
from symlab.tables.stored import content_id
from symlab.tables.summary import counted
from symlab.tables.table import Table

_ID = re.compile("[0-9a-f]{16}")


@dataclass(frozen=True)
class Entry:
    """What the list of datasets shows of one. Times are in seconds since 1970.

    One that is not `is_listed` is in the trash: it was deleted, or `is_replaced` by a later description.
    """

    id: str
    name: str
    kind: str
    rows: int
    target: str
    features: tuple[str, ...]
    kept_at: float
    is_listed: bool
    is_replaced: bool
    unlisted_at: float

    @property
    def outline(self) -> str:
        return f"{counted(self.rows, 'row')}, {self.target} from {counted(len(self.features), 'feature')}"


def keep(dataset: Dataset, alike: str | None = None) -> str:
    """Put a dataset on the list and return its id. Keeping it again only renews its name and origin.

    Rows that it has in common with the kept dataset `alike` are stored once.
    """
    id = content_id(dataset)
    try:
        with _lock(), tempfile.TemporaryDirectory(dir=_root(), prefix="partial-") as scratch:
            stored.write(dataset, Path(scratch) / id, _root() / id)
            if alike and alike != id:
                _share_files(_root() / id, _root() / alike, Path(scratch) / "link")
    except OSError as error:
        raise InputError(f"The dataset could not be kept: {error.strerror or error}.") from error
    return id


def _share_files(folder: Path, other: Path, scratch: Path) -> None:
    """Turn equal files into hard links, where the file system has those. No file is ever changed in place."""
    with suppress(OSError):
        for file in list(folder.glob("*.parquet")):
            if twin := next(
                (f for f in other.glob("*.parquet") if filecmp.cmp(file, f, shallow=False)), None
            ):
                scratch.hardlink_to(twin)
                scratch.replace(file)


def load(id: str) -> Dataset:
    """Return a kept dataset, whether or not it is still on the list."""
    return stored.read(_folder(id))


def load_source(id: str, dataset: Dataset) -> Table:
    """Return the table that the kept `dataset` was made from, so that it can be described anew."""
    return stored.read_source(_root() / id, dataset)


def entry(id: str) -> Entry:
    """Return what a kept dataset is, without reading its rows."""
    return _entry(id, stored.read_record(_folder(id)))


def listed() -> list[Entry]:
    """Return the datasets that are not in the trash, newest first."""
    entries = [_entry(id, record) for id, record in _records().items() if record["listed"]]
    return sorted(entries, key=lambda entry: -entry.kept_at)


def unlisted() -> list[Entry]:
    """Return the datasets in the trash."""
    return [_entry(id, record) for id, record in _records().items() if not record["listed"]]


def unlist(id: str, is_replaced: bool = False) -> None:
    """Move a dataset to the trash. Its rows stay, and can still be loaded."""
    _amend(id, listed=False, replaced=is_replaced, unlisted_at=time.time())


def restore(id: str) -> None:
    """Put a dataset back on the list, if it is in the trash."""
    if any(entry.id == id for entry in unlisted()):
        _amend(id, listed=True, replaced=False)


def purge(ids: Collection[str]) -> None:
    """Remove for good those of these datasets that are in the trash, and any half-written ones."""
    with _lock():
        for entry in unlisted():
            if entry.id in ids:
                (_root() / entry.id).rename(_root() / f"partial-{entry.id}")
        for folder in _root().glob("partial-*"):
            shutil.rmtree(folder, ignore_errors=True)


def _amend(id: str, **fields: object) -> None:
    with _lock():
        folder = _folder(id)
        stored.write_record(folder, stored.read_record(folder) | fields)


def _root() -> Path:
    folder = paths.home() / "datasets"
    folder.mkdir(exist_ok=True)
    return folder


def _folder(id: str) -> Path:
    if not _ID.fullmatch(id) or not (_root() / id).is_dir():
        raise InputError(f'There is no dataset "{id[:40]}". It may have been deleted.')
    return _root() / id


def _lock() -> FileLock:
    return FileLock(_root() / "catalog.lock")


def _records() -> dict[str, dict[str, Any]]:
    """Return the record of every dataset that this release can read."""
    records = {}
    for folder in _root().iterdir():
        with suppress(InputError):
            records[folder.name] = stored.read_record(_folder(folder.name))
    return records


def _entry(id: str, record: dict[str, Any]) -> Entry:
    plain = {name: record[name] for name in ("name", "kind", "rows", "target", "kept_at")}
    return Entry(
        id,
        features=tuple(record["features"]),
        is_listed=record["listed"],
        is_replaced=record.get("replaced", False),
        unlisted_at=record.get("unlisted_at", record["kept_at"]),
        **plain,
    )
