"""A worker that waits for its run."""

import subprocess
import sys

import psutil
import pytest
from processes import alive, worker_of
from searches import ENDLESS, TINY, fingerprint, smooth, wait_until

from symlab.engine.warmup import warm_up
from symlab.study.execution import control
from symlab.study.execution.spare import Spare
from symlab.study.launching import run_search, start_search
from symlab.study.storage.store import Store


def spares(parent=None):
    return [
        child for child in psutil.Process(parent).children() if alive(child) and "--spare" in child.cmdline()
    ]


@pytest.fixture
def waiting(monkeypatch):
    """The process of a spare worker, which the next launch finds."""
    warm_up()
    earlier = spares()
    monkeypatch.setattr(control, "SPARE", Spare())
    control.SPARE.prepare(TINY.method)
    (process,) = set(spares()) - set(earlier)
    yield process
    if alive(process):
        process.kill()


def test_a_spare_worker_takes_the_run_and_holds_its_lock(waiting):
    run_id = start_search(Store(), smooth(), ENDLESS, workers=1)
    assert worker_of(run_id) == waiting
    control.stop(Store(), run_id)
    assert control.wait(Store(), run_id).state == "stopped"


def test_it_changes_no_result(waiting):
    first = fingerprint(run_search(smooth(), TINY))
    wait_until(lambda: not alive(waiting))
    assert fingerprint(run_search(smooth(), TINY)) == first


def test_a_run_starts_although_the_spare_has_died(waiting):
    waiting.kill()
    assert run_search(smooth(), TINY).run.state == "finished"


def test_one_that_was_started_for_another_store_is_not_used(waiting, monkeypatch, tmp_path):
    monkeypatch.setenv("SYMLAB_HOME", str(tmp_path / "other"))
    assert run_search(smooth(), TINY).run.state == "finished"
    assert alive(waiting)


def test_it_ends_with_its_launcher():
    warm_up()
    script = (
        "from symlab.study.execution.spare import SPARE; SPARE.prepare('refined'); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as launcher:
        launcher.stdout.readline()
        (spare,) = spares(launcher.pid)
        wait_until(spare.children)
        family = [spare, *spare.children(recursive=True)]
        launcher.kill()
    wait_until(lambda: not any(map(alive, family)))
