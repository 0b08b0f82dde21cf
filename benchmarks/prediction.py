"""`symlab predict` on a million rows, beside pandas reading the same file. The target is 10 s and 1 GB."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow.csv

from common import report
from symlab.engine.evolve import find_method, fit
from symlab.engine.method import Problem
from symlab.model import Model
from symlab.study.scoring.intervals import estimate_uncertainty
from symlab.study.settings import load_preset
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset


def five_equations(data: Dataset, preset: str) -> Model:
    """Return a model of the preset's usual size, fitted on few rows, since its accuracy does not matter here."""
    settings = load_preset(preset)
    recipe = find_method(settings.method).recipe({"generations": 5, **settings.ranges})
    fits = (
        fit(Problem(data.X[seed::10], data.y[seed::10], data.features), recipe, seed) for seed in range(5)
    )
    model = Model(tuple(result.equation for result in fits), data.target)
    uncertainty = estimate_uncertainty(model.predict(data.X) - data.y)
    return Model(model.equations, data.target, uncertainty=uncertainty).with_ranges(data.frame)


def watch(arguments: list[str], output: Path) -> dict[str, float]:
    """Run Python, and return its seconds by the clock and on the processor, and its greatest memory."""
    start, peak, cpu = time.perf_counter(), 0, 0.0
    with output.open("wb") as file:
        process = psutil.Popen([sys.executable, *arguments], stdout=file, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return {"seconds": time.perf_counter() - start, "processor seconds": cpu, "MB": peak / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    data, rows = load_dataset("simulated"), list[dict[str, Any]]()
    with tempfile.TemporaryDirectory() as scratch:
        events, output = Path(scratch) / "events.csv", Path(scratch) / "predictions.csv"
        frame = data.frame.iloc[np.random.default_rng(0).integers(len(data.y), size=options.rows)]
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), events)
        commands = {
            "pandas.read_csv alone": ["-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", str(events)]
        }
        for preset in ("quick", "paper-case-2"):
            model, path = five_equations(data, preset), Path(scratch) / f"{preset}.json"
            model.save(path)
            name = f"symlab predict, {preset}, {sum(equation.nodes for equation in model.equations)} nodes"
            commands[name] = ["-m", "symlab", "predict", str(path), str(events)]
        for name, arguments in commands.items():
            runs = [watch(arguments, output) for _ in range(options.repeats)]
            rows.append(
                {"command": name, **{key: float(np.median([run[key] for run in runs])) for key in runs[0]}}
            )
        megabytes = events.stat().st_size / 1e6
    report(
        "prediction",
        [row | {"× pandas": row["seconds"] / rows[0]["seconds"], "file MB": megabytes} for row in rows],
    )


if __name__ == "__main__":
    main()
