"""The list of runs, whatever their kind. It imports little, so that a worker starts quickly."""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from symlab import __version__, paths
from symlab.errors import InputError
from symlab.study.storage import database

ACTIVE = ("queued", "running")

_SELECT = """
SELECT id, kind, name, created, queued, state, message, seconds, stop, dataset, dataset_name, version,
    workers, scheduler, settings, summary,
    (SELECT count(*) FROM fits WHERE run = runs.id AND fits.state = 'done') AS fits_done
FROM runs
"""
# A run is in the trash while it has this attachment, which holds the time of its deletion.
_DELETED = "deleted"
_IS_DELETED = f"EXISTS (SELECT 1 FROM attachments WHERE run = runs.id AND name = '{_DELETED}')"
_JSON_COLUMNS = ("settings", "summary")
_NEARLY_FULL_BYTES = 1 << 20


class UnknownRun(InputError):
    """No run has this id."""


@dataclass(frozen=True)
class Run:
    """A run as it stood when it was read.

    `state` is queued, running, finished, stopped, failed or interrupted. `seconds` is the time it has worked.
    What `settings` and `summary` hold depends on `kind`.
    """

    id: str
    kind: str
    name: str
    created: float
    queued: float
    state: str
    message: str
    seconds: float
    stop: bool
    dataset: str
    dataset_name: str
    version: str
    workers: int | None
    scheduler: str | None
    settings: Mapping[str, Any]
    summary: Mapping[str, Any]
    fits_done: int

    @property
    def active(self) -> bool:
        return self.state in ACTIVE


class Store:
    """The runs in the user's data folder. It holds no connection, so threads and processes can share it."""

    def __init__(self) -> None:
        self.folder = paths.home()
        self.path = self.folder / "runs.sqlite"
        database.prepare(self.path)

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        return database.transaction(self.path)

    def create(
        self,
        kind: str,
        name: str,
        dataset: str,
        dataset_name: str,
        settings: Mapping[str, Any],
        attachments: Mapping[str, bytes] | None = None,
    ) -> str:
        """Store a run that `control.launch` can start, and return its id."""
        # The letter keeps an id such as 12e34567 from being read as a number.
        run_id, now = "r" + secrets.token_hex(4), time.time()
        with self.transaction() as connection:
            connection.execute(
                "INSERT INTO runs (id, kind, name, created, queued, state, dataset, dataset_name, version, settings)"
                " VALUES (?, ?, ?, ?, ?, 'stopped', ?, ?, ?, ?)",
                (run_id, kind, name, now, now, dataset, dataset_name, __version__, json.dumps(settings)),
            )
            rows = [(run_id, *item) for item in (attachments or {}).items()]
            connection.executemany("INSERT INTO attachments VALUES (?, ?, ?)", rows)
        return run_id

    def update(self, run_id: str, **columns: Any) -> None:
        """Set fields of a run, named as in `Run`."""
        values = [json.dumps(value) if name in _JSON_COLUMNS else value for name, value in columns.items()]
        with self.transaction() as connection:
            assignments = ", ".join(f"{name} = ?" for name in columns)
            connection.execute(f"UPDATE runs SET {assignments} WHERE id = ?", (*values, run_id))

    def run(self, run_id: str) -> Run:
        runs = self._read("id = ?", run_id)
        if not runs:
            raise UnknownRun(
                f'There is no run "{run_id}". `symlab runs` lists them, and `symlab trash` the deleted ones.'
            )
        return self._checked(runs[0])

    def runs(self, kind: str | None = None) -> list[Run]:
        """Return the runs of one kind, or of all, newest first."""
        runs = self._read("kind = coalesce(?, kind) ORDER BY created DESC", kind)
        return [self._checked(run) for run in runs]

    def runs_with(self, attachment: str) -> list[Run]:
        """Return the runs that have an attachment of this name, newest first."""
        clause = "id IN (SELECT run FROM attachments WHERE name = ?) ORDER BY created DESC"
        return [self._checked(run) for run in self._read(clause, attachment)]

    def active_runs(self) -> list[Run]:
        """Return the runs that are at work or waiting, in the order of the queue."""
        runs = self._read("state IN (?, ?) ORDER BY queued, id", *ACTIVE)
        return [run for run in runs if self.has_worker(run.id)]

    def deleted_runs(self) -> list[tuple[Run, float]]:
        """Return the runs in the trash, each with the time of its deletion."""
        runs = self._read("true", deleted=True)
        return [(run, float(self.attachment(run.id, _DELETED) or 0)) for run in runs]

    def dataset_ids(self, with_deleted: bool = False) -> set[str]:
        """Return the datasets that runs need."""
        with self.transaction() as connection:
            query = f"SELECT DISTINCT dataset FROM runs WHERE ? OR NOT {_IS_DELETED}"
            return {row[0] for row in connection.execute(query, (with_deleted,))}

    def attach(self, run_id: str, name: str, content: bytes) -> None:
        """Keep something bulky with a run, replacing what had that name."""
        with self.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)", (run_id, name, content))

    def attachment(self, run_id: str, name: str) -> bytes | None:
        with self.transaction() as connection:
            query = "SELECT content FROM attachments WHERE run = ? AND name = ?"
            row = connection.execute(query, (run_id, name)).fetchone()
        return row[0] if row else None

    def delete(self, run_id: str) -> None:
        """Move a run to the trash, where only `deleted_runs` finds it."""
        self.attach(run_id, _DELETED, repr(time.time()).encode())

    def restore(self, run_id: str) -> None:
        with self.transaction() as connection:
            connection.execute("DELETE FROM attachments WHERE run = ? AND name = ?", (run_id, _DELETED))

    def purge(self, run_id: str) -> None:
        """Remove a run for good, if it is in the trash."""
        with self.transaction() as connection:
            removed = connection.execute(
                f"DELETE FROM runs WHERE id = ? AND {_IS_DELETED}", (run_id,)
            ).rowcount
        if removed:
            shutil.rmtree(self.scratch(run_id), ignore_errors=True)

    def scratch(self, run_id: str) -> Path:
        """Return the folder for a run's locks and its worker's log."""
        return self.folder / "workers" / run_id

    def log(self, run_id: str) -> Path:
        return self.scratch(run_id) / "worker.log"

    def launch_lock(self, run_id: str) -> BaseFileLock:
        """Return the lock that a launcher holds until its worker has taken `worker_lock`."""
        return FileLock(self.scratch(run_id) / "launch.lock")

    def worker_lock(self, run_id: str) -> BaseFileLock:
        return FileLock(self.scratch(run_id) / "worker.lock")

    def has_worker(self, run_id: str) -> bool:
        # Two readers that tried a lock at once would each take the other for a worker.
        with FileLock(self.folder / "probe.lock"):
            return _held(self.launch_lock(run_id)) or _held(self.worker_lock(run_id))

    def _read(self, clause: str, *parameters: Any, deleted: bool = False) -> list[Run]:
        with self.transaction() as connection:
            query = f"{_SELECT} WHERE {_IS_DELETED} = ? AND {clause}"
            rows = connection.execute(query, (deleted, *parameters)).fetchall()
        try:
            return [
                Run(**(dict(row) | {name: json.loads(row[name]) for name in _JSON_COLUMNS})) for row in rows
            ]
        except (ValueError, TypeError) as error:
            raise database.DamagedStore(self.path, error) from error

    def _checked(self, run: Run) -> Run:
        """Return the run, as interrupted if it claims to be active and its worker is gone."""
        if not run.active or self.has_worker(run.id):
            return run
        # Its worker may have ended in good order since the row was read.
        run = next(iter(self._read("id = ?", run.id)), run)
        if not run.active:
            return run
        full = shutil.disk_usage(self.folder).free < _NEARLY_FULL_BYTES
        message = (
            str(database.DiskFull(self.folder)) if full else "Its worker died. Every finished fit is kept."
        )
        return replace(run, state="interrupted", message=message)


def _held(lock: BaseFileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
