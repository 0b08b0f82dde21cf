import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from processes import alive, fit_processes, worker_of
from searches import ENDLESS, TINY, fingerprint, fits_at_work, run_inline, smooth, symlab, wait_until

from symlab.errors import InputError
from symlab.study.execution import control
from symlab.study.launching import start_search
from symlab.study.results import open_results
from symlab.study.storage.store import Store

# Small fits without end, so that a run is still at work whenever its fault comes.
MANY = TINY.with_changes(trials=10**9)


def test_a_killed_worker_leaves_no_fit_computing_and_the_next_run_in_the_queue_takes_over():
    store = Store()
    first = start_search(store, smooth(), ENDLESS, workers=2)
    second = start_search(store, smooth(), TINY, workers=1)
    wait_until(lambda: len(fits_at_work(store, first)) == 2)
    assert [run.state for run in store.runs()] == ["queued", "running"]
    children = worker_of(first).children(recursive=True)
    worker_of(first).kill()
    wait_until(lambda: not any(map(alive, children)))
    assert store.run(first).state == "interrupted"
    assert control.wait(store, second).state == "finished"


def test_a_killed_fit_process_is_replaced_and_changes_nothing():
    store = Store()
    run_id = start_search(store, smooth(), MANY, workers=1)
    wait_until(lambda: store.run(run_id).fits_done)
    fit_processes(run_id)[0].kill()
    done = store.run(run_id).fits_done
    wait_until(lambda: store.run(run_id).fits_done > done + 10)
    control.stop(store, run_id)
    assert control.wait(store, run_id).state == "stopped"
    # Only the last trial was cut short by the stop.
    trials, equations = fingerprint(open_results(run_id))
    whole = {key: equation for key, equation in equations.items() if key.trial < len(trials) - 1}
    assert (trials[:-1], whole) == fingerprint(run_inline(smooth(), MANY, trials=len(trials) - 1))


def test_fit_processes_start_afresh_where_they_cannot_be_forked(tmp_path, monkeypatch):
    """As they always do on macOS and Windows. Here the fork server's socket would have too long a name."""
    (folder := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    store = Store()
    run_id = start_search(store, smooth(), TINY, workers=2)
    assert control.wait(store, run_id).state == "finished"
    assert fingerprint(open_results(run_id)) == fingerprint(run_inline(smooth(), TINY))


def test_ctrl_c_stops_the_run_and_keeps_the_best_it_has(tmp_path):
    store, options = Store(), ["--method=classic", "--set=generations=1000000000", "--workers=1", "--json"]
    command = [sys.executable, "-m", "symlab", "search", "E1", *options, "--out", tmp_path / "model.json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    (run,) = wait_until(store.runs)
    wait_until(lambda: fits_at_work(store, run.id))
    children = worker_of(run.id).children(recursive=True)
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, json.loads(output)["state"]) == (130, "stopped")
    assert f"symlab resume {run.id}" in errors and "Traceback" not in errors
    assert [fit.state for fit in open_results(run.id).members] == ["partial"]
    assert (tmp_path / "model.json").exists()
    wait_until(lambda: not any(map(alive, children)))


@pytest.fixture
def small_disk(home):
    home.mkdir()
    if (
        sys.platform != "linux"
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", home], check=False).returncode
    ):
        pytest.skip("needs the right to mount a small file system")
    yield home
    subprocess.run(["umount", "--lazy", home], check=True)


def test_a_full_disk_gives_a_clear_message_and_damages_nothing(small_disk):
    store = Store()
    run_id = start_search(store, smooth(), MANY, workers=1)
    done = wait_until(lambda: store.run(run_id).fits_done)
    with (small_disk / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError, match="No space"):
        while True:
            filler.write(bytes(4096))
    run = control.wait(store, run_id)
    assert "is full" in run.message and run.fits_done >= done
    with pytest.raises(InputError, match="No space left"):
        start_search(store, smooth(seed=1), TINY)
    (small_disk / "filler").unlink()
    settings = MANY.with_changes(trials=len(open_results(run_id).all_trials) + 1)
    store.update(run_id, settings=settings.model_dump(mode="json"))
    assert symlab("resume", run_id).returncode == 0
    assert fingerprint(open_results(run_id)) == fingerprint(run_inline(smooth(), settings))


def test_a_store_from_a_newer_release_or_a_damaged_one_is_refused_untouched():
    path = Store().path
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer symlab"):
        Store()
    path.write_bytes(b"something else" * 100)
    with pytest.raises(InputError, match="is damaged"):
        Store()
    assert path.read_bytes() == b"something else" * 100
