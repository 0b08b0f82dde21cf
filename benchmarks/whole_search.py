"""The default search, from the command to its JSON on every core, beside that of an earlier release.

EARLIER is a folder with that release's source, as `git archive c9777c9` gives it for 0.2.0. A table is anything that
`symlab search` takes. The error is on the test rows of a random split, or of the default one for `supercdms`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from common import report


def symlab(source: Path, home: str, *arguments: str) -> bytes:
    places = {"PYTHONPATH": str(source.resolve() / "core"), "SYMLAB_HOME": home}
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, env=os.environ | places, capture_output=True, check=True).stdout


def search(source: Path, table: str, seed: int) -> dict[str, float]:
    split = [] if table == "supercdms" else ["--split=random", f"--split-seed={seed}"]
    with tempfile.TemporaryDirectory() as home:
        symlab(source, home, "symlab.engine.warmup")
        start = time.monotonic()
        output = symlab(
            source, home, "symlab", "search", table, "--final", f"--seed={seed}", "--json", *split
        )
        return {"seconds": time.monotonic() - start, "RMSE": json.loads(output)["test"]["rmse"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("earlier", type=Path)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows = []
    for table in options.tables:
        now, before = (
            pd.DataFrame([search(source, table, seed) for seed in range(options.seeds)]).median()
            for source in (Path(__file__).parents[1], options.earlier)
        )
        faster = {"times faster": before["seconds"] / now["seconds"]}
        rows.append({"table": Path(table).stem, **now, **before.add_prefix("earlier "), **faster})
    report("whole_search", rows)


if __name__ == "__main__":
    main()
