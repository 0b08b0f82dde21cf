"""A user wanders through the pages at random, in two tabs, and after each step the dashboard's promises hold.

`SYMLAB_WALK_MINUTES=60` walks on with new seeds for that long, and `SYMLAB_WALK_SEED` sets the first one.
"""

import itertools
import os
import time
import traceback

import pytest
from walk import Walk

from symlab.study.storage.store import Store
from symlab.ui import address
from symlab.ui.workbench import state

STEPS = 70
FIRST_SEED = int(os.environ.get("SYMLAB_WALK_SEED", "0"))
MINUTES = float(os.environ.get("SYMLAB_WALK_MINUTES", "0"))


def test_no_walk_loses_work_shows_one_thing_and_uses_another_or_raises(workers, tmp_path, monkeypatch):
    deadline, failures = time.monotonic() + 60 * MINUTES, []
    for seed in itertools.count(FIRST_SEED):
        monkeypatch.setenv("SYMLAB_HOME", str(tmp_path / f"home-{seed}"))
        walk = Walk(seed, workers)
        try:
            for _ in range(STEPS):
                walk.step()
        except Exception as error:
            error.add_note(f"SYMLAB_WALK_SEED={seed}, after:\n  " + "\n  ".join(walk.log))
            failures.append(error)
            print("\nFAULT", "".join(traceback.format_exception(error)), sep="\n")
        finally:
            workers.close()
        print(f"seed {seed}: {len(walk.log)} steps, {len(failures)} failures so far", flush=True)
        if time.monotonic() >= deadline:
            break
    if failures:
        raise ExceptionGroup("Some walks broke a promise.", failures)


@pytest.mark.parametrize("fault", ["deletes for good", "forgets the form", "fits other rows"])
def test_the_walk_s_checks_notice_a_broken_promise(fault, workers, monkeypatch):

    walk = Walk(0, workers)
    if fault == "deletes for good":
        delete = Store.delete
        monkeypatch.setattr(Store, "delete", lambda store, id: (delete(store, id), store.purge(id)))
        steps = [lambda: walk.tab.go("search", tab="runs"), lambda: walk.operate("Delete this run")]
    elif fault == "forgets the form":
        monkeypatch.setattr(
            address, "get", lambda name, get=address.get: None if name == "edits" else get(name)
        )
        steps = [lambda: walk.operate("Seed", "7")]
    else:
        monkeypatch.setattr(state, "_follow_heading", lambda work: None)
        steps = [
            lambda: walk.tab.go("workbench").type_formula("k*a"),
            walk.load,
            lambda: walk.tab.go("workbench"),
        ]
    for step in steps[:-1]:
        walk.step(step)
    with pytest.raises(AssertionError):
        walk.step(steps[-1])
