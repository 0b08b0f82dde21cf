import os
import shutil
import socket
import subprocess
import sys
import time

import pytest
from filelock import FileLock
from searches import ENDLESS, TINY, fingerprint, fits_at_work, run_inline, smooth, symlab, wait_until

from symlab.engine.warmup import warm_up
from symlab.fitting import cache
from symlab.study.execution import control
from symlab.study.launching import start_search
from symlab.study.results import open_results
from symlab.study.storage.store import Store

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")


@pytest.fixture
def unready(tmp_path):
    """A copy of the compiled code without its marker. While its lock is held, a worker seems to be compiling."""
    warm_up()
    folder = tmp_path / "numba" / "symlab" / cache.cache_folder().name
    shutil.copytree(
        cache.cache_folder(), folder, ignore=shutil.ignore_patterns("ready-*", "*.lock", "*.tmp.*")
    )
    return FileLock(folder / "compiling.lock")


@pytest.fixture
def cluster(tmp_path, unready):
    """A real scheduler and two worker processes on loopback, which cannot see the run store."""
    file, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL}
    common = [
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        f"--scheduler-file={file}",
    ]
    env = {
        **os.environ,
        "SYMLAB_HOME": str(tmp_path / "elsewhere"),
        "NUMBA_CACHE_DIR": str(tmp_path / "numba"),
    }
    dask = [sys.executable, "-m", "dask"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port=0", *common], **quiet)]
    processes += [
        subprocess.Popen([*dask, "worker", "--nthreads=1", "--no-nanny", *common], env=env, **quiet)
        for _ in range(2)
    ]
    try:
        with distributed.Client(scheduler_file=file, timeout=120) as client:
            client.wait_for_workers(2)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_compiles_off_the_clock_stops_and_finds_the_local_equations_though_a_worker_is_killed(
    cluster, unready, tmp_path
):
    (client, workers), store = cluster, Store()
    with unready:
        cold = start_search(store, smooth(), TINY, scheduler=client.scheduler.address)
        wait_until(lambda: "loading the engine" in store.run(cold).message)
        held_until = time.time() + 3
        wait_until(lambda: time.time() > held_until)
        assert store.run(cold).fits_done == 0
    run = control.wait(store, cold)
    assert run.state == "finished" and run.seconds < time.time() - run.queued - 2

    stopped = start_search(store, smooth(), ENDLESS, scheduler=client.scheduler.address)
    wait_until(lambda: len(fits_at_work(store, stopped)) == 2)
    control.stop(store, stopped)
    assert control.wait(store, stopped).state == "stopped"
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.executing)).values()))

    settings = TINY.with_changes(trials=5)
    run_id = start_search(store, smooth(), settings, scheduler=client.scheduler.address)
    wait_until(lambda: store.run(run_id).fits_done)
    workers[0].kill()
    assert control.wait(store, run_id).fits_done == 25
    assert fingerprint(open_results(run_id)) == fingerprint(run_inline(smooth(), settings))
    assert not (tmp_path / "elsewhere" / "runs.sqlite").exists()


def test_an_unreachable_scheduler_gets_a_clear_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = symlab("search", "E1", "--scheduler", address)
    assert done.returncode == 2
    assert f"No Dask scheduler answers at {address}" in done.stderr and "Traceback" not in done.stderr
