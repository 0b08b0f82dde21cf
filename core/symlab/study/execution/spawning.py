"""Where fit processes come from. This imports little, so that they start to load before the worker itself has."""

import multiprocessing
import os
import sys
from contextlib import suppress
from multiprocessing.context import ForkServerContext, SpawnContext

METHOD_VARIABLE = "SYMLAB_FIT_METHOD"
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
