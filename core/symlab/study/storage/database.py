"""The SQLite file that holds the runs."""

import errno
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from zipfile import BadZipFile

from symlab import paths
from symlab.errors import InputError, ReadOnly
from symlab.study.storage import machines

FORMAT_VERSION = 1

# Columns that hold JSON or bulk come last in each table, so that listings need not read past them.
_SCHEMA = f"""
PRAGMA query_only = OFF;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, created REAL NOT NULL, queued REAL NOT NULL,
    state TEXT NOT NULL, message TEXT NOT NULL DEFAULT '', seconds REAL NOT NULL DEFAULT 0,
    stop INTEGER NOT NULL DEFAULT 0, dataset TEXT NOT NULL, dataset_name TEXT NOT NULL, version TEXT NOT NULL,
    workers INTEGER, scheduler TEXT, settings TEXT NOT NULL, summary TEXT NOT NULL DEFAULT '{{}}'
);
CREATE TABLE IF NOT EXISTS attachments (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (run, name)
);
CREATE TABLE IF NOT EXISTS trials (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, number INTEGER NOT NULL,
    pruned INTEGER NOT NULL DEFAULT 0, hyperparameters TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
CREATE TABLE IF NOT EXISTS fits (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, trial INTEGER NOT NULL, fold INTEGER NOT NULL,
    state TEXT NOT NULL, summary TEXT NOT NULL, equation TEXT, detail BLOB,
    PRIMARY KEY (run, trial, fold)
);
CREATE INDEX IF NOT EXISTS fits_by_state ON fits (run, state);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class DiskFull(InputError):
    """Nothing more can be stored; what was stored before is intact."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"The disk that holds {folder} is full. Nothing stored was lost. Free some space and retry."
        )


class DamagedStore(InputError):
    """The list of runs cannot be read."""

    def __init__(self, path: Path, cause: Exception) -> None:
        super().__init__(
            f"The run store {path} is damaged: {cause}. To go on, put a backup in its place, or rename the file "
            "and symlab starts an empty one. Your datasets and saved models are kept apart, and stay."
        )


@contextmanager
def decoding(run_id: str) -> Iterator[None]:
    """Explain a record of one run that is not as it was written."""
    try:
        yield
    except (ValueError, TypeError, LookupError, EOFError, zlib.error, BadZipFile) as error:
        raise InputError(
            f"The records of run {run_id} are damaged. Other runs are not affected. To go on, delete it "
            f"(symlab delete {run_id}) and search again."
        ) from error


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        # Text that is not UTF-8 has no code, and a garbled schema shows as a missing table or column.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise DamagedStore(path, error) from error
        if code == sqlite3.SQLITE_READONLY and paths.read_only():
            raise ReadOnly from error
        raise


@contextmanager
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(folder) from error
        raise
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise DiskFull(folder) from error
        raise


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose changes are committed together or not at all."""
    machines.claim(path.parent)
    # The rollback journal, unlike the write-ahead log, can be read on a full disk and on a network drive.
    with (
        explaining_full_disk(path.parent),
        _explaining_damage(path),
        closing(sqlite3.connect(path, timeout=60)) as connection,
    ):
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA query_only = {paths.read_only()}")
        with connection:
            yield connection


def prepare(path: Path) -> None:
    """Create the store if it is new, and refuse one that this release cannot read."""
    try:
        with transaction(path) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                connection.executescript(_SCHEMA)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The run store {path} cannot be opened: {error}. "
            "Check its permissions, or name another folder in SYMLAB_HOME."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(f"The run store {path} has format {version}, from a newer symlab. Upgrade symlab.")
