"""What the code that carries out a run may ask of its worker."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from symlab.fitting.cache import is_compiled
from symlab.study.execution.spawning import start_module
from symlab.study.storage.store import Run, Store

COMPILING = "Compiling the engine. This happens once and takes about half a minute."

_SECONDS_BETWEEN_CHECKS = 0.1


class Stopped(Exception):
    """The user asked the run to end."""


class Job:
    """A run in the hands of its worker, with a clock that goes on from where an earlier worker left it."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run
        self._origin = time.monotonic() - run.seconds - max(0.0, time.time() - run.queued)
        self._next_check = 0.0
        self._stop = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def give_back(self, seconds: float) -> None:
        """Turn the clock back, for work that has to be done again."""
        self._origin += seconds

    def request_stop(self) -> None:
        self._stop = True

    def stop_requested(self) -> bool:
        """Return whether the run should end. It is cheap enough to ask in a loop."""
        if not self._stop and time.monotonic() >= self._next_check:
            self._stop |= bool(self.store.run(self.run.id).stop)
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        return self._stop

    def report(self, **fields: Any) -> None:
        """Store the time worked, with any other fields of the run, such as `message` and `summary`."""
        self.store.update(self.run.id, seconds=self.seconds, **fields)

    def idle(self) -> None:
        """Wait a moment, or raise `Stopped`."""
        if self.stop_requested():
            raise Stopped
        time.sleep(_SECONDS_BETWEEN_CHECKS)

    @contextmanager
    def clock_paused(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self._origin += time.monotonic() - start

    def await_compilation(self) -> None:
        """Return once the engine is compiled. The first compilation does not count against a time limit."""
        if is_compiled():
            return
        self.report(message=COMPILING)
        with self.clock_paused():
            compiler = start_compiling()
            while compiler.poll() is None:
                self.idle()
        self.report(message="")


def start_compiling() -> "subprocess.Popen[bytes]":
    """Compile the engine into its disk cache, in the background."""
    return start_module("symlab.engine.warmup", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
