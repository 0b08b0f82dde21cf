"""Where processes come from. This imports little, so that those for fits start to load before their worker has."""

import multiprocessing
import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.context import ForkServerContext, SpawnContext
from pathlib import Path
from typing import Any

METHOD_VARIABLE = "SYMLAB_FIT_METHOD"
WORKER_MODULE = "symlab.study.execution.worker"
ENGINE_MODULE = "symlab.study.execution.preload"

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def prepare(method: str) -> "ForkServerContext | SpawnContext":
    """Return what starts this worker's fit processes. On Linux each is a copy of one that loads the engine now."""
    # A fit uses one thread, and BLAS would start one for each core of the host in every process.
    os.environ |= {METHOD_VARIABLE: method} | dict.fromkeys(_THREAD_VARIABLES, "1")
    # The system libraries of macOS do not survive a fork.
    if sys.platform == "linux":
        from multiprocessing import forkserver

        with suppress(OSError):  # Its socket is in TMPDIR, which may be missing or have too long a name.
            forkserver.set_forkserver_preload(
                [ENGINE_MODULE, "symlab.study.execution.local", "symlab.study.execution.job"]
            )
            forkserver.ensure_running()
            return multiprocessing.get_context("forkserver")
    return multiprocessing.get_context("spawn")


def start_module(module: str, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
    """Run a module in a process that a Ctrl-C or a closed terminal does not reach."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **{"stdin": subprocess.DEVNULL, **streams},
    )
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def log_to(file: Path) -> None:
    """Append all that this process prints from now on to a file."""
    with file.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
