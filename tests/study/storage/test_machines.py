import os
import time
from types import SimpleNamespace

import pytest
from searches import ENDLESS, TINY, smooth, wait_until

from symlab.errors import InputError
from symlab.study.execution import control
from symlab.study.execution.local import usable_cores
from symlab.study.launching import start_search
from symlab.study.storage import machines
from symlab.study.storage.store import Store


@pytest.fixture
def go_to(monkeypatch):
    return lambda name: monkeypatch.setattr(machines.socket, "gethostname", lambda: name)


def mount(monkeypatch, home, options):
    mounts = [
        SimpleNamespace(mountpoint="/", fstype="nfs", opts="rw,nolock"),
        SimpleNamespace(mountpoint=str(home.parent.resolve()), fstype="nfs4", opts=options),
    ]
    monkeypatch.setattr(machines.psutil, "disk_partitions", lambda all: mounts)


def test_runs_on_two_machines_that_share_a_home_do_not_wait_for_each_other(go_to):
    store = Store()
    go_to("node-1")
    endless = start_search(store, smooth(), ENDLESS, workers=1)
    behind = start_search(store, smooth(), TINY, workers=1)
    wait_until(lambda: store.run(endless).state == "running")
    go_to("node-2")
    assert control.wait(store, start_search(store, smooth(), TINY, workers=1)).state == "finished"
    assert [store.run(run_id).state for run_id in (endless, behind)] == ["running", "queued"]


def test_two_jobs_on_different_cores_of_one_machine_have_queues_of_their_own(monkeypatch):
    names = set()
    for cores in ({0, 1}, {2, 3}, {1, 0}):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: cores, raising=False)
        names.add(machines.queue_name())
    assert len(names) == 2


def test_where_locks_stay_on_their_machine_one_machine_at_a_time_has_the_store(home, go_to, monkeypatch):
    mount(monkeypatch, home, "rw,local_lock=all")
    go_to("node-1")
    store = Store()
    go_to("node-2")
    with pytest.raises(InputError, match=r"node-1 has used .*local_lock=all"):
        Store()
    go_to("node-1")
    assert store.runs() == []

    (lease,) = home.glob("used-by-*")
    os.utime(lease, (time.time() - 200,) * 2)
    go_to("node-2")
    assert Store().runs() == []
    go_to("node-1")
    with pytest.raises(InputError, match="node-2 has used"):
        store.runs()


def test_where_locks_reach_every_machine_all_may_use_the_store(home, go_to, monkeypatch):
    mount(monkeypatch, home, "rw,local_lock=none")
    for name in ("node-1", "node-2"):
        go_to(name)
        assert Store().runs() == []


def test_cores_are_counted_within_the_limits_that_joblib_knows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert usable_cores() == 1
