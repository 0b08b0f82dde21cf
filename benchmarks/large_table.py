"""A default search on a million rows by 20 columns against its time limit, and the pages on that run."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from streamlit.testing.v1 import AppTest

from common import report, timed
from loading import table, to_csv
from symlab import paths
from symlab.engine.warmup import warm_up
from symlab.study.storage.store import Store

PAGES = ("data", "search", "results", "equations")


def search(file: Path, limit: float, seed: int) -> dict[str, float]:
    """Time the whole command, which also loads the file and scores the model. The noise is 0.1."""
    command = [sys.executable, "-m", "symlab", "search", str(file), "--time-limit", str(limit), "--json"]
    done, seconds = timed(
        lambda: subprocess.run([*command, "--seed", str(seed)], capture_output=True, check=True),
        time.perf_counter,
    )
    answer = json.loads(done.stdout)
    searched = Store().run(answer["run"]).seconds
    return {
        "limit (s)": limit,
        "run (s)": searched,
        "command (s)": seconds,
        "test RMSE": answer["test"]["rmse"],
    }


def dashboard(folder: Path) -> AppTest:
    """AppTest cannot run an `st.App`, so a copy of app.py calls its `main` instead."""
    shutil.copytree(paths.app_root() / "pages", folder / "pages")
    script = (paths.app_root() / "app.py").read_text(encoding="utf-8")
    (folder / "app.py").write_text(script.replace("app = st.App(", "main()  # "), encoding="utf-8")
    return AppTest.from_file(str(folder / "app.py"), default_timeout=120)


def page_seconds(app: AppTest, name: str) -> dict[str, float]:
    """Time a page's script when it first opens, imports included, and when a widget reruns it."""
    page = app.switch_page(f"pages/{name}.py")
    first, again = (timed(page.run, time.perf_counter)[1] for _ in range(2))
    if page.exception or page.error or page.title[0].value.lower() != name:
        raise RuntimeError(f"The {name} page did not open: {[*page.exception, *page.error]}")
    return {"first (s)": first, "again (s)": again}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time-limit", type=float, default=30)
    options = parser.parse_args()
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SYMLAB_HOME"], file, rows = folder, Path(folder) / "table.csv", []
        for seed in range(options.seeds):
            file.write_bytes(to_csv(table(options.rows, seed)))
            rows.append({"what": f"search, seed {seed}", **search(file, options.time_limit, seed)})
        app = dashboard(Path(folder))
        rows += [{"what": f"{name} page", **page_seconds(app, name)} for name in PAGES]
    report("large_table", rows)


if __name__ == "__main__":
    main()
