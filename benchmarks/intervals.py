"""How often the 90% interval of a whole search, with the default preset, holds rows that no fit saw.

`quarters` counts new rows in each quarter of the range, under four kinds of noise; 84% to 96% is right.
`positions` counts the events of triples of SuperCDMS positions; a mean of 85% to 95% is right.
"""

import argparse
import itertools
import os
import tempfile
from typing import Any

import numpy as np
import pandas as pd

from common import report
from symlab.study.launching import run_search
from symlab.study.planning.ranges import with_assignments
from symlab.study.predicting.prediction import Predictions
from symlab.study.settings import Settings, load_preset
from symlab.tables.dataset import Dataset
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.loading import load_dataset
from symlab.tables.table import Table

LEVEL = 0.9
NOISES = ("constant", "10% relative", "given, 0.05 and 1", "counts")
NEW_ROWS = 20_000


def decay(noise: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return measurements of a decay from 500 to 12, with a column of errors if the noise is given."""
    x = rng.uniform(0, 8, rows)
    truth = 490 * np.exp(-x / 1.5) + 10
    if noise == "counts":
        return pd.DataFrame({"x": x, "y": rng.poisson(truth).astype(float)})
    if noise.startswith("given"):
        sigma = rng.choice([0.05, 1.0], rows)
        return pd.DataFrame({"x": x, "y": rng.normal(truth, sigma), "err": sigma})
    return pd.DataFrame({"x": x, "y": rng.normal(truth, 3.0 if noise == "constant" else 0.1 * truth)})


def quarters(noise: str, rows: int, settings: Settings, workers: int | None) -> list[float]:
    """Return the coverage in each quarter of the range of x, as `symlab predict` gives it."""
    rng = np.random.default_rng(settings.seed)
    frame, new = decay(noise, rows, rng), decay(noise, NEW_ROWS, rng)
    errors = ErrorColumns(("err",) if "err" in frame else ())
    model = run_search(
        Dataset(noise, frame, "y", ("x",), error_columns=errors), settings, workers=workers
    ).model
    parts = (part.reset_index(drop=True) for _, part in new.groupby(new["x"] // 2))
    return [Predictions(model, Table("new", part), LEVEL).coverage or 0.0 for part in parts]


def by_quarter(preset: Settings, options: argparse.Namespace) -> list[dict[str, Any]]:
    lines = []
    for noise, rows in itertools.product(NOISES, options.rows):
        seeds = range(options.seed, options.seed + options.seeds)
        found = np.array([quarters(noise, rows, preset.with_changes(seed=s), options.workers) for s in seeds])
        means = {f"quarter {n}": float(mean) for n, mean in enumerate(found.mean(axis=0), start=1)}
        lines.append(
            {
                "noise": noise,
                "rows": rows,
                **means,
                "lowest": float(found.min()),
                "highest": float(found.max()),
            }
        )
        print(lines[-1], flush=True)
    return lines


def measure(data: Dataset, settings: Settings, workers: int | None) -> dict[str, Any]:
    """Return the coverage of a search's held-out positions, together and each."""
    results = run_search(data, settings, workers=workers)
    model, test = results.model, results.rows.test
    interval = model.interval(data.frame, LEVEL)
    assert interval
    width = float(np.median((interval.upper - interval.lower)[test]) / 2)
    inside = (interval.lower <= data.y) & (data.y <= interval.upper)
    each = {float(position): float(inside[data.y == position].mean()) for position in settings.holdout}
    return {"coverage": float(inside[test].mean()), "half width": width, "positions": each}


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


def by_position(preset: Settings, options: argparse.Namespace) -> list[dict[str, Any]]:
    data, measured = load_dataset("supercdms"), []
    positions = np.unique(data.y).tolist()
    triples = np.random.default_rng(options.seed).permutation(list(itertools.combinations(positions, 3)))
    for number, triple in enumerate(triples[: options.triples].tolist()):
        measured.append(measure(data, preset.with_changes(holdout=triple, seed=number), options.workers))
        print(measured[-1], flush=True)
    return summarise(measured, (positions[0], positions[-1]))


def main() -> None:
    tests = {"quarters": by_quarter, "positions": by_position}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", nargs="+", choices=tests, default=list(tests))
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[60, 400], help="Rows to search, for quarters."
    )
    parser.add_argument("--seeds", type=int, default=10, help="Tables of each kind, for quarters.")
    parser.add_argument("--triples", type=int, default=30, help="How many of the 286 to draw at random.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    preset = with_assignments(load_preset(), options.set)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["SYMLAB_HOME"] = home
        for name in options.tests:
            report(f"intervals-{name}", tests[name](preset, options))


if __name__ == "__main__":
    main()
