"""Finding the processes of a run."""

from contextlib import suppress
from pathlib import Path

import psutil


def worker_of(run_id):
    for process in psutil.process_iter(["cmdline"]):
        if "symlab.study.execution.worker" in (process.info["cmdline"] or []):
            with suppress(psutil.NoSuchProcess):
                if any(
                    Path(file.path).parts[-2:] == (run_id, "worker.lock") for file in process.open_files()
                ):
                    return process
    return None


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def fit_processes(run_id):
    """They are the children of the worker's fork server."""
    return [fit for child in worker_of(run_id).children() for fit in child.children()]
