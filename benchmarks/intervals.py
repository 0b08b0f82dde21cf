"""How often the 90% interval holds the true position, over triples of SuperCDMS positions that no fit saw.

Each triple is a whole search with the default preset. The target is a mean coverage of 85% to 95%.
"""

import argparse
import itertools
import os
import tempfile
from typing import Any

import numpy as np

from common import report
from symlab.study.launching import run_search
from symlab.study.ranges import with_assignments
from symlab.study.settings import Settings, load_preset
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset

LEVEL = 0.9


def measure(data: Dataset, settings: Settings, workers: int | None) -> dict[str, Any]:
    """Return the coverage of a search's held-out positions, together and each."""
    results = run_search(data, settings, workers=workers)
    model, test = results.model, results.rows.test
    assert model.uncertainty
    width = model.uncertainty.half_widths[LEVEL]
    inside = np.abs(model.predict(data.X) - data.y) <= width
    by_position = {float(position): float(inside[data.y == position].mean()) for position in settings.holdout}
    return {"coverage": float(inside[test].mean()), "half width": width, "positions": by_position}


def summarise(measured: list[dict[str, Any]], ends: tuple[float, float]) -> list[dict[str, Any]]:
    def line(name: str, coverages: list[float]) -> dict[str, Any]:
        mean = float(np.mean(coverages)) if coverages else ""
        error = float(np.std(coverages, ddof=1) / np.sqrt(len(coverages))) if len(coverages) > 1 else ""
        return {"over": name, "count": len(coverages), "coverage": mean, "standard error": error}

    worst = min(measured, key=lambda entry: entry["coverage"])
    interior = [entry for entry in measured if not set(ends) & set(entry["positions"])]
    return [
        line("all triples", [entry["coverage"] for entry in measured])
        | {"median half width": float(np.median([entry["half width"] for entry in measured]))},
        line("triples without an end position", [entry["coverage"] for entry in interior]),
        line(f"the worst triple, {list(worst['positions'])}", [worst["coverage"]]),
        *(
            line(
                f"the end position {end:g}", [e["positions"][end] for e in measured if end in e["positions"]]
            )
            for end in ends
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triples", type=int, default=30, help="How many of the 286 to draw at random.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    data = load_dataset("supercdms")
    positions = np.unique(data.y).tolist()
    triples = np.random.default_rng(options.seed).permutation(list(itertools.combinations(positions, 3)))
    preset, measured = with_assignments(load_preset(), options.set), []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["SYMLAB_HOME"] = home
        for number, triple in enumerate(triples[: options.triples].tolist()):
            measured.append(measure(data, preset.with_changes(holdout=triple, seed=number), options.workers))
            print(measured[-1], flush=True)
    report("intervals", summarise(measured, (positions[0], positions[-1])))


if __name__ == "__main__":
    main()
