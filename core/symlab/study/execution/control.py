"""Starting, stopping and deleting runs of any kind."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from symlab.errors import InputError
from symlab.study.execution.spare import SPARE
from symlab.study.execution.spawning import WORKER_MODULE, start_module
from symlab.study.storage.database import explaining_full_disk
from symlab.study.storage.machines import queue_name
from symlab.study.storage.store import Run, Store

_POLL_SECONDS = 0.05


def launch(store: Store, run_id: str, **changes: Any) -> None:
    """Give a run a worker that outlives the caller, after setting the fields in `changes`."""
    run = store.run(run_id)
    with explaining_full_disk(store.folder), store.launch_lock(run_id):
        try:
            with store.worker_lock(run_id).acquire(timeout=1):
                (store.scratch(run_id) / "queue").write_text(queue_name(), encoding="utf-8")
                store.update(run_id, state="queued", queued=time.time(), stop=False, message="", **changes)
        except Timeout:
            raise InputError(f"Run {run_id} is still at work. Wait for it, or stop it first.") from None
        with store.log(run_id).open("wb") as log:
            is_local_search = run.kind == "search" and not changes.get("scheduler", run.scheduler)
            if is_local_search and SPARE.take_on(run_id, run.settings["method"]):
                return
            worker = start_module(WORKER_MODULE, run_id, stdout=subprocess.PIPE, stderr=log)
        assert worker.stdout
        with worker.stdout:
            worker.stdout.readline()  # It answers once it holds the worker's lock.


def queue_of(store: Store, run_id: str) -> str:
    """Return the name of the cores that a run was last launched on."""
    with suppress(FileNotFoundError):
        return (store.scratch(run_id) / "queue").read_text(encoding="utf-8")
    return ""


def ahead_of(store: Store, run: Run) -> list[Run]:
    """Return the active runs that were queued for the same cores before this one. A cluster's runs do not queue."""
    queue = queue_of(store, run.id)
    earlier = takewhile(lambda other: other.id != run.id, [] if run.scheduler else store.active_runs())
    return [other for other in earlier if not other.scheduler and queue_of(store, other.id) == queue]


def cores_lock(store: Store, queue: str) -> BaseFileLock:
    """Return the lock that the run at the head of a queue holds."""
    return FileLock(store.folder / "queues" / f"{queue}.lock")


def stop(store: Store, run_id: str) -> None:
    """Ask a run to end, keeping what it has."""
    store.update(run_id, stop=True)


def watch(store: Store, run_id: str) -> Iterator[Run]:
    """Yield the run several times a second while it is active, and once more when it has ended."""
    while (run := store.run(run_id)).active:
        yield run
        time.sleep(_POLL_SECONDS)
    yield run


def wait(store: Store, run_id: str) -> Run:
    """Return the run once it has ended."""
    for run in watch(store, run_id):
        if not run.active:
            break
    return run


def delete(store: Store, run_id: str) -> None:
    """Stop a run and move it to the trash."""
    if store.run(run_id).active:
        stop(store, run_id)
        wait(store, run_id)
    store.delete(run_id)
