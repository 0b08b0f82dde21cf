"""A worker that is started before its run exists, so that the engine has loaded by the time that it is wanted."""

import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from symlab.fitting.cache import is_compiled
from symlab.study.execution.spawning import WORKER_MODULE, start_module
from symlab.study.storage.machines import queue_name


class Spare:
    """This process's spare worker, if it has one. That ends with this process, unless it was given a run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: tuple[subprocess.Popen[bytes], tuple] | None = None
        self._renews = False

    def prepare(self, method: str, renew: bool = False) -> None:
        """Have a worker wait for a search by this method. With `renew`, another follows when that search has ended."""
        with self._lock:
            self._renews = renew
            if self._waiting and self._waiting[1] == _circumstances(method):
                return
            if self._waiting:
                _dismiss(self._waiting[0])
            self._waiting = None
            if is_compiled():
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
                self._waiting = (
                    start_module(WORKER_MODULE, "--spare", method, **pipes),
                    _circumstances(method),
                )

    def take_on(self, run_id: str, method: str) -> bool:
        """Give the waiting worker a run, if it suits, and return whether it now holds the run's lock."""
        with self._lock:
            if not self._waiting or self._waiting[1] != _circumstances(method):
                return False
            (worker, _), self._waiting = self._waiting, None
        assert worker.stdin and worker.stdout
        with suppress(OSError), worker.stdin:
            worker.stdin.write(f"{run_id}\n".encode())
        with worker.stdout:
            has_answered = bool(worker.stdout.readline())
        if self._renews:
            threading.Thread(target=self._follow, args=(worker, method), daemon=True).start()
        return has_answered

    def _follow(self, worker: "subprocess.Popen[bytes]", method: str) -> None:
        worker.wait()
        self.prepare(method, renew=True)


def _circumstances(method: str) -> tuple:
    """Return what a worker keeps from the moment that it was started."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("SYMLAB_")}
    return method, settings, Path.cwd(), queue_name()


def _dismiss(worker: "subprocess.Popen[bytes]") -> None:
    assert worker.stdin and worker.stdout
    worker.kill()
    worker.stdin.close()
    worker.stdout.close()


SPARE = Spare()
