"""A stored run of four trials on one core and on two, from launch to end. Target: 1.8 times faster on two."""

import argparse
import os
import tempfile
import time
from typing import Any

import psutil

from common import report
from symlab.engine.warmup import warm_up
from symlab.study.execution import control
from symlab.study.launching import start_search
from symlab.study.results import Results
from symlab.study.search import Search
from symlab.study.settings import load_preset
from symlab.study.storage.store import Store
from symlab.tables.loading import load_dataset

CORES = psutil.Process().cpu_affinity() if hasattr(psutil.Process, "cpu_affinity") else []


def measure(preset: str, workers: int, seed: int) -> tuple[dict[str, Any], list[str]]:
    """Return a run's times, and all its equations. Where the system allows, it is held to `workers` cores."""
    if CORES:
        psutil.Process().cpu_affinity(CORES[:workers])
    store, dataset = Store(), load_dataset("supercdms")
    settings = load_preset(preset).with_changes(trials=4, seed=seed)
    start, first_progress = time.monotonic(), None
    for run in control.watch(store, start_search(store, dataset, settings, workers=workers)):
        if first_progress is None and any(trial.fits for trial in Search(store, run).trials()):
            first_progress = time.monotonic() - start
    row = {
        "seed": seed,
        "workers": workers,
        "s": time.monotonic() - start,
        "first progress, s": first_progress,
    }
    results = Results(store, run)
    # If this rises with two workers, the machine's cores slow each other down.
    row["s in fits"] = sum(fit.seconds for fit in results.scored.values())
    return row, [results.fit_store.equation(key).formula() for key in sorted(results.scored)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="paper-case-2")
    parser.add_argument("--seeds", type=int, default=3)
    options, rows = parser.parse_args(), []
    warm_up()
    with tempfile.TemporaryDirectory() as home:
        os.environ["SYMLAB_HOME"] = home
        for seed in range(options.seeds):
            (one, first), (two, second) = (measure(options.preset, workers, seed) for workers in (1, 2))
            rows += [one, two | {"times faster": one["s"] / two["s"], "same equations": first == second}]
    report("classic_cores", rows)


if __name__ == "__main__":
    main()
