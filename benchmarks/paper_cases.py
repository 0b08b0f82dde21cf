"""One fold of one of the paper's three cases, as the benchmarks of `classic` fit it."""

import os
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlab.engine.classic.settings import CLASSIC
from symlab.engine.method import Problem, Recipe
from symlab.paths import app_root

# Four of the five folds of 70% of 7151 events.
FOLD_ROWS = 4004


def fold(seed: int, rows: int = FOLD_ROWS) -> tuple[Problem, Problem]:
    """Return random training rows of the SuperCDMS table, and the other rows."""
    frame = pd.read_csv(Path(os.environ["SYMLAB_DATA_DIR"]) / "reduced_data.csv").drop(columns="Row")
    X, y, columns = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy(), tuple(frame.columns[:-1])
    train, rest = np.split(np.random.default_rng(seed).permutation(len(y)), [rows])
    return Problem(X[train], y[train], columns), Problem(X[rest], y[rest], columns)


def case_recipe(case: int, **changes: Any) -> Recipe:
    """Return the hyperparameters of a case of Table 4, with any changes."""
    preset = app_root() / "data" / "presets" / f"paper-case-{case}.toml"
    return CLASSIC.recipe(tomllib.loads(preset.read_text(encoding="utf-8"))["ranges"] | changes)
