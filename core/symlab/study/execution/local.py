"""Running fits in processes on this machine."""

import multiprocessing
import os
import signal
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from symlab.errors import InputError
from symlab.study.execution.spawning import ENGINE_MODULE, log_to
from symlab.study.execution.tasks import SplitRows, Task, TaskReport, perform
from symlab.study.storage.keys import FitKey

_ATTEMPTS = 2


@dataclass
class _Slot:
    process: BaseProcess
    pipe: Connection
    ready: bool = False
    task: Task | None = None


class LocalRunner:
    """A process for each slot, over plain pipes, so that one can be killed at any moment and replaced."""

    def __init__(self, context: Any, slots: int, log: Path) -> None:
        """`context` comes from `spawning.prepare`."""
        self._start, self.slots = partial(_start, context, log), slots
        # One process loads the engine while the worker loads the rows. A fork server is that one.
        self._slots = [self._start()] if context.get_start_method() == "spawn" else []
        self._attempts: Counter[FitKey] = Counter()
        self._failed_starts = 0

    @property
    def has_room(self) -> bool:
        return any(slot.ready and slot.task is None for slot in self._slots)

    def load(self, rows: SplitRows) -> None:
        self._rows = rows
        self._slots += [self._start() for _ in range(self.slots - len(self._slots))]

    def submit(self, task: Task) -> None:
        slot = next(slot for slot in self._slots if slot.ready and slot.task is None)
        slot.task = task
        _send(slot, task)

    def reports(self, timeout: float) -> list[TaskReport]:
        waiting = wait([slot.pipe for slot in self._slots], timeout)
        news = [self._receive(index) for index, slot in enumerate(self._slots) if slot.pipe in waiting]
        return [report for report in news if report]

    def close(self) -> None:
        for slot in self._slots:
            slot.process.kill()
        for slot in self._slots:
            slot.process.join()

    def _receive(self, index: int) -> TaskReport | None:
        slot = self._slots[index]
        try:
            report: TaskReport | None = slot.pipe.recv()
        except (EOFError, OSError):
            return self._replace(index)
        if report is None:
            slot.ready = True
            _send(slot, self._rows)
            if slot.task:
                _send(slot, slot.task)
        elif report.state != "running":
            slot.task = None
        return report

    def _replace(self, index: int) -> TaskReport | None:
        """Start a process in place of one that died, and give its fit another try."""
        dead = self._slots[index]
        dead.process.join()
        self._failed_starts = 0 if dead.ready else self._failed_starts + 1
        if self._failed_starts > _ATTEMPTS * self.slots:
            raise InputError(f"The fit processes die as they start, with exit code {dead.process.exitcode}.")
        self._slots[index] = self._start()
        if dead.task is None:
            return None
        self._attempts[dead.task.key] += 1
        if self._attempts[dead.task.key] < _ATTEMPTS:
            self._slots[index].task = dead.task
            return None
        cause = f"Its process died with exit code {dead.process.exitcode}, perhaps for lack of memory."
        return TaskReport(dead.task.key, "failed", error=cause)


def usable_cores() -> int:
    """Return the cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _start(context: Any, log: Path) -> _Slot:
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, log), daemon=True)
    try:
        process.start()
    except (EOFError, BrokenPipeError, ConnectionError) as error:
        raise InputError("The fit processes die as they start, perhaps for lack of memory.") from error
    theirs.close()
    return _Slot(process, ours)


def _send(slot: _Slot, message: SplitRows | Task) -> None:
    # If the process has died, the next read from its pipe finds out.
    with suppress(OSError):
        slot.pipe.send(message)


def _serve(pipe: Connection, log: Path) -> None:
    log_to(log)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Loading the engine would otherwise take the first fit's share of a time limit.
    import_module(ENGINE_MODULE)
    pipe.send(None)
    rows = pipe.recv()
    while True:
        pipe.send(perform(pipe.recv(), rows, pipe.send))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
