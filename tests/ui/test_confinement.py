"""Confinement is for good, so each attempt is made in another process: this file, run as a script."""

import io
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
from searches import ENDLESS, TINY, run_inline, scan, smooth

import symlab
from symlab.engine.warmup import warm_up
from symlab.figures.report import html_report
from symlab.study.execution import control
from symlab.study.launching import start_search
from symlab.study.results import open_results
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog


def attempts(run_id, private, port):
    results = open_results(run_id)
    return {
        "read": {
            "report": lambda: html_report(open_results(run_id)),
            "active runs": lambda: Store().active_runs()[0],
            "a fit and its figure": lambda: (
                symlab.fit_formula("k*a + c", results.dataset).plot().savefig(io.BytesIO(), format="pdf")
            ),
        },
        "refused": {
            "search": lambda: start_search(Store(), scan(seed=1), TINY),
            "resume": lambda: control.launch(Store(), run_id),
            "rename": lambda: Store().update(run_id, name="mine"),
            "delete": lambda: control.delete(Store(), run_id),
            "delete data": lambda: catalog.unlist(results.run.dataset),
            "save": lambda: saved.save(results.model, "mine"),
            "write": lambda: private.write_text(""),
            "remove": private.unlink,
            "load": lambda: symlab.load_dataset(private),
            "load by a detour": lambda: pd.read_csv(Store().folder / ".." / private.name),
            "process": lambda: subprocess.run([sys.executable, "-V"], check=True),
            "connect": lambda: socket.create_connection(("127.0.0.1", port)),
        },
    }


def test_a_confined_server_reads_its_store_and_does_nothing_else(tmp_path, home):
    warm_up()
    run = run_inline(scan()).run
    saved.listed()
    active = start_search(Store(), smooth(), ENDLESS, workers=1)
    (private := tmp_path / "private.csv").write_text("x,y\n1,2\n2,4\n3,6\n4,9\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, __file__, run.id, private, str(listener.getsockname()[1])]
        env = os.environ | {"SYMLAB_READ_ONLY": "1"}
        env["PYTHONPATH"] = os.pathsep.join(
            [str(Path(__file__).parents[1] / "support"), env.get("PYTHONPATH", "")]
        )
        outcomes = json.loads(subprocess.check_output(command, env=env, cwd=tmp_path, timeout=120))

    assert set(outcomes["read"].values()) == {""}, outcomes["read"]
    assert [name for name, message in outcomes["refused"].items() if "read-only" not in message] == []
    assert {other.id for other in Store().runs()} == {run.id, active} and Store().run(run.id) == run
    assert (len(catalog.listed()), saved.listed()) == (2, []) and private.read_text()


def test_work_without_end_is_cut_short():
    script = """if True:
        import itertools, threading
        from symlab.ui.confinement import confine
        confine(0.3)
        threading.Thread(target=lambda: any(number < 0 for number in itertools.count())).start()
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=True
    )
    assert "longer than a public dashboard allows" in done.stderr


def test_a_thread_that_was_there_before_is_confined_too_and_so_is_any_that_draws_a_page(tmp_path):
    script = """if True:
        from concurrent.futures import ThreadPoolExecutor
        from symlab.ui.confinement import begin_page, confine
        early = ThreadPoolExecutor(1)
        early.submit(int).result()
        confine()
        print(early.submit(open, "early", "w").exception())
        begin_page()
        open("main", "w")
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, timeout=60
    )
    assert "read-only" in done.stdout and "read-only" in done.stderr
    assert not (tmp_path / "early").exists() and not (tmp_path / "main").exists()


def main(run_id, private, port):
    import matplotlib.font_manager  # noqa: F401

    from symlab.ui.confinement import confine

    def outcome(attempt):
        def make():
            try:
                attempt()
            except symlab.InputError as error:
                messages.append(str(error))
            else:
                messages.append("")

        messages = []
        (thread := threading.Thread(target=make)).start()
        thread.join()
        return messages[0]

    outcomes = {}
    kinds = attempts(run_id, Path(private), int(port))
    confine()
    for kind, named in kinds.items():
        outcomes[kind] = {name: outcome(attempt) for name, attempt in named.items()}
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
