"""The process that carries out one run: `python -P -m symlab.study.execution.worker RUN`.

With `--spare METHOD` in place of the run, it loads what such a search needs and then reads the run from its input.
"""

import gc
import os
import signal
import sys
import traceback
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module

from symlab.errors import InputError
from symlab.study.execution import spawning
from symlab.study.execution.control import ahead_of, cores_lock, queue_of
from symlab.study.execution.job import Job, Stopped
from symlab.study.storage.store import Store

# Each has `execute(job) -> str`, which returns a closing message or raises `Stopped`.
MODULES = {
    "search": "symlab.study.execution.search_run",
    "skeletons": "symlab.study.skeleton_run",
    "dynamics": "symlab.study.dynamics.run",
}
_NEEDED_BY_A_SEARCH = ("symlab.study.execution.coordinator", "joblib", "pyarrow.parquet")


def main(run_id: str) -> None:
    store = Store()
    with store.worker_lock(run_id):
        _answer_launcher()
        spawning.log_to(store.log(run_id))
        job = Job(store, store.run(run_id))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: job.request_stop())
        state, message = _carry_out(job)
        job.report(state=state, message=message)


def _answer_launcher() -> None:
    """Send the line that the launcher waits for."""
    with suppress(OSError):  # It may have been killed meanwhile.
        os.write(sys.stdout.fileno(), b"\n")


def _wait_for_run(method: str) -> str:
    """Return the id of the run to carry out, or nothing if the launcher has ended without one."""
    spawning.prepare(method)
    for module in _NEEDED_BY_A_SEARCH:
        import_module(module)
    return sys.stdin.readline().strip()


def _carry_out(job: Job) -> tuple[str, str]:
    try:
        with _turn(job):
            job.report(state="running")
            return "finished", import_module(MODULES[job.run.kind]).execute(job)
    except Stopped:
        return "stopped", "Stopped on request. Everything finished is kept."
    except InputError as error:
        return "failed", str(error)
    except Exception as error:
        traceback.print_exc()
        return "failed", f"{type(error).__name__}: {error}"


def _turn(job: Job) -> AbstractContextManager[object]:
    """Wait until the runs queued earlier on this machine have ended, and return the hold on its cores."""
    if job.run.scheduler:
        return nullcontext()
    with job.clock_paused():
        while ahead_of(job.store, job.run):
            job.idle()
        return cores_lock(job.store, queue_of(job.store, job.run.id)).acquire()


if __name__ == "__main__":
    gc.set_threshold(100_000)
    if given := _wait_for_run(sys.argv[2]) if sys.argv[1] == "--spare" else sys.argv[1]:
        main(given)
