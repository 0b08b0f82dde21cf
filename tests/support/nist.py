"""NIST's 27 nonlinear regressions, read from the folder beside SYMLAB_DATA_DIR."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

FOLDER = Path(os.environ.get("SYMLAB_DATA_DIR", ".")).parent / "benchmarks" / "nist"


class Certified(NamedTuple):
    """`table` has a row for each parameter: two starts, the value and the deviation."""

    formula: str
    columns: dict
    table: np.ndarray
    squares: float


def read(path):
    text = path.read_text()
    logarithm, formula = re.search(r"^ +(log\[)?y\]? += (.*?)\+ +e\s*$", text, re.S | re.M).groups()
    table = np.array([line.split() for line in re.findall(r"^ +b\d+ += (.*)", text, re.M)], dtype=float)
    names, *rows = (line.split() for line in text.rpartition("Data:")[2].strip().splitlines())
    columns = dict(zip(names, np.array(rows, dtype=float).T, strict=True))
    if logarithm:
        columns["y"] = np.log(columns["y"])
    squares = float(re.search(r"Residual Sum of Squares: +(\S+)", text)[1])
    return Certified(formula.replace("[", "(").replace("]", ")"), columns, table, squares)
