"""Really killing things, and really crowding the store."""

import json
import os
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from dashboard import Tab
from playwright.sync_api import expect
from processes import alive, worker_of
from searches import ENDLESS, TINY, TINY_OPTIONS, fingerprint, run_inline, smooth, symlab, wait_until

from symlab.study.execution import control
from symlab.study.launching import store_search
from symlab.study.results import open_results
from symlab.study.search import Search
from symlab.study.storage.store import Store

KILLS = int(os.environ.get("SYMLAB_KILLS", "3"))


def finished_fits(store, run_id):
    search = Search(store, store.run(run_id))
    keys = [fit.key for trial in search.trials() for fit in trial.fits.values() if fit.state == "done"]
    return {key: search.fit_store.equation(key) for key in keys}


def test_killing_the_worker_the_server_or_both_at_any_moment_loses_nothing(serve, visit):
    store, moments, server = Store(), random.Random(0), serve()
    settings = TINY.with_changes(trials=10_000, sampler="tpe", prune=True)
    run_id = store_search(store, smooth(), settings)
    for kill in range(KILLS):
        victims = ({"worker"}, {"server"}, {"server", "worker"})[kill % 3]
        server = server if server.process.poll() is None else serve()
        if not store.run(run_id).active:
            with visit(server) as tab:
                tab.open("runs")
                tab.click("Resume")
        worker, done = wait_until(lambda: worker_of(run_id)), store.run(run_id).fits_done
        if kill % 2 == 0:  # The other kills may catch the worker as it starts.
            wait_until(lambda done=done: store.run(run_id).fits_done > done)
        threading.Event().wait(moments.random())
        before, children = finished_fits(store, run_id), worker.children(recursive=True)
        if "server" in victims:
            server.process.kill()
            server.process.wait()
        if "worker" in victims:
            worker.kill()
            wait_until(lambda doomed=(worker, *children): not any(map(alive, doomed)))
            assert Store().run(run_id).state == "interrupted"
        else:
            done = store.run(run_id).fits_done
            wait_until(lambda done=done: store.run(run_id).fits_done > done)
        assert before.items() <= finished_fits(Store(), run_id).items()

    control.stop(store, run_id)
    settings = settings.with_changes(trials=len(Search(store, control.wait(store, run_id)).trials()) + 1)
    store.update(run_id, settings=settings.model_dump(mode="json"))
    assert symlab("resume", run_id).returncode == 0
    assert fingerprint(open_results(run_id)) == fingerprint(run_inline(smooth(), settings))


def test_ten_tabs_and_the_command_line_share_the_store_and_launches_queue(serve, visit):
    store, server = Store(), serve()
    runs = [run_inline(smooth(), trials=1, seed=seed, name=f"run {seed}").run for seed in range(2)]
    endless = store_search(store, smooth(), ENDLESS)
    control.launch(store, endless, workers=1)
    with visit(server) as first, ExitStack() as stack:
        tabs = [first, *(Tab(first.page.context, server) for _ in range(9))]
        command = stack.enter_context(ThreadPoolExecutor(1)).submit(
            symlab, "search", "E1", *TINY_OPTIONS, "--json"
        )
        stack.callback(control.stop, store, endless)
        for index, tab in enumerate(tabs):
            tab.open(f"equations?run={runs[index % 2].id}")
        wait_until(lambda: [run.state for run in store.active_runs()] == ["running", "queued"])
        for index, tab in enumerate(tabs):
            tab.click("Front", "tab")
            expect(tab.page.get_by_role("combobox", name="Run")).to_have_value(
                re.compile(f"^run {index % 2}")
            )
            assert tab.faults == []
    assert json.loads(command.result().stdout)["state"] == "finished"
