"""Loading a large table, as a ratio to `pandas.read_csv` on the same file. The target is at most 2."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from common import report, timed
from symlab.tables.loading import load_dataset

COLUMNS = 20


def table(rows: int, seed: int) -> pd.DataFrame:
    """Return 19 features and a noisy target that depends on four of them."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, COLUMNS - 1))).rename(columns=lambda index: f"x{index + 1}")
    frame["y"] = 2 * frame.x1 * frame.x2 + 3 * np.sin(frame.x3) - frame.x4 + rng.normal(0, 0.1, rows)
    return frame


def to_csv(frame: pd.DataFrame) -> bytes:
    """Arrow writes the same digits as pandas, in a tenth of the time."""
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.Table.from_pandas(frame), sink, csv.WriteOptions(include_header=False))
    return ",".join(frame.columns).encode() + b"\n" + sink.getvalue().to_pybytes()


def forms(frame: pd.DataFrame) -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    """Yield each form's name, its bytes, and what pandas has to be told about it."""
    yield "17 digits", to_csv(frame), {}
    short = to_csv(frame.round(4))
    yield "4 decimals", short, {}
    yield "decimal commas", short.translate(bytes.maketrans(b",.", b";,")), {"sep": ";", "decimal": ","}
    yield "runs of spaces", short.replace(b",", b"   "), {"sep": r"\s+"}
    holes = np.random.default_rng(0).random(frame.shape) < 0.001
    yield "0.1% empty cells", to_csv(frame.round(4).mask(holes)), {}
    yield "a quoted text column", to_csv(frame.round(4).assign(x19="Am 241")), {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="count processor time, over all threads")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    measured: dict[str, list[tuple[float, float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for seed in range(options.seeds):
            for name, content, told in forms(table(options.rows, seed)):
                megabytes = path.write_bytes(content) / 1e6
                theirs = timed(partial(pd.read_csv, path, **told), clock)[1]
                ours = timed(partial(load_dataset, path, drop_incomplete=True), clock)[1]
                measured.setdefault(name, []).append((megabytes, theirs, ours))
    rows = []
    for name, runs in measured.items():
        medians = dict(zip(("MB", "pandas (s)", "symlab (s)"), np.median(runs, axis=0).tolist(), strict=True))
        ratios = [ours / theirs for _, theirs, ours in runs]
        rows.append({"form": name, **medians, "ratio": statistics.median(ratios), "worst": max(ratios)})
    report("loading", rows)


if __name__ == "__main__":
    main()
