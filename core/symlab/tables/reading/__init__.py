"""Files as tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from symlab.errors import InputError
from symlab.tables.request import Reading
from symlab.tables.table import Table


class Upload(NamedTuple):
    """A file that is held in memory."""

    name: str
    content: bytes


def read_file(file: Path | Upload, reading: Reading) -> Table:
    """Return the table in a comma-separated file."""
    if not isinstance(file, Path) or not file.is_file():
        raise InputError(f"There is no file {file}.")
    frame = pd.read_csv(file, engine="pyarrow")
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), np.float64))
    return Table(file.name, frame, np.arange(len(frame)) + 2)
