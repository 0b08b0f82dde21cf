"""The user's datasets, kept by content hash so that a run always reopens with the rows it was made on."""

import re
import shutil
import tempfile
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
from symlab.tables.table import Table

_ID = re.compile("[0-9a-f]{16}")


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


def keep(dataset: Dataset) -> str:
    """Put a dataset on the list and return its id. Keeping it again only renews its name and origin."""
    id = content_id(dataset)
    try:
        with _lock(), tempfile.TemporaryDirectory(dir=_root(), prefix="partial-") as scratch:
            stored.write(dataset, Path(scratch) / id, _root() / id)
    except OSError as error:
        raise InputError(f"The dataset could not be kept: {error.strerror or error}.") from error
    return id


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
    """Return the datasets that have not been deleted, newest first."""
    entries = [_entry(id, record) for id, record in _records().items() if record["listed"]]
    return sorted(entries, key=lambda entry: -entry.kept_at)


def delete(id: str, in_use: Collection[str]) -> None:
    """Take a dataset off the list. Its rows go too, unless it is `in_use` by a run."""
    with _lock():
        folder = _folder(id)
        stored.write_record(folder, stored.read_record(folder) | {"listed": False})
    purge(in_use)


def purge(in_use: Collection[str]) -> None:
    """Remove the rows of deleted datasets that no run needs any longer, and any half-written ones."""
    with _lock():
        for id, record in _records().items():
            if not record["listed"] and id not in in_use:
                (_root() / id).rename(_root() / f"partial-{id}")
        for folder in _root().glob("partial-*"):
            shutil.rmtree(folder, ignore_errors=True)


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
    return Entry(id, features=tuple(record["features"]), **plain)
