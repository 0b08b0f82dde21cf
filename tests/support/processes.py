"""Finding the processes of a run."""

from contextlib import suppress

import psutil


def worker_of(run_id):
    for process in psutil.process_iter(["cmdline"]):
        if (process.info["cmdline"] or [])[-2:] == ["symlab.study.execution.worker", run_id]:
            return process
    return None


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def fit_processes(run_id):
    """They are the children of the worker's fork server."""
    return [fit for child in worker_of(run_id).children() for fit in child.children()]
