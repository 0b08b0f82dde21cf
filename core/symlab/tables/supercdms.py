"""The published SuperCDMS table: its columns, where it comes from, and how to recognise it."""

import hashlib
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from symlab import paths
from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.tables.table import Table

NAME = "supercdms"
TITLE = "SuperCDMS"
CHANNELS = "ABCDF"
# In the paper's order, X0 to X18. Channel A has no start, because the others are measured from it.
FEATURES = tuple(
    f"P{channel}{quantity}"
    for quantity in ("start", "rise", "fall", "width")
    for channel in CHANNELS
    if (channel, quantity) != ("A", "start")
)
TARGET = "y"
UNITS = dict.fromkeys(FEATURES, "s") | {TARGET: "mm"}
MEANINGS = {
    "start": "when the pulse reaches 20% of its peak, relative to channel A",
    "rise": "time from 20% to 50% of the peak",
    "fall": "time from 40% down to 20% of the peak",
    "width": "width at 80% of the peak",
}
POSITIONS = (
    0.0, -3.969, -9.988, -12.502, -17.992, -19.7, -21.034, -24.077, -29.5, -36.116, -39.4, -41.01, -41.9,
)  # fmt: skip
# The positions that the data's authors test on.
HOLDOUT = (-12.502, -29.5, -41.9)
RADIUS = 50.0  # mm
TIMEOUT = 30  # seconds without an answer


@dataclass(frozen=True)
class Download:
    """A table's entry in data/datasets.toml."""

    title: str
    credit: str
    doi: str
    file: str
    url: str
    sha256: str
    rows: int
    rows_sha256: str


@cache
def entry() -> Download:
    registry = tomllib.loads((paths.app_root() / "data" / "datasets.toml").read_text(encoding="utf-8"))
    return Download(**registry[NAME])


def is_available() -> bool:
    """Return whether the table is on this machine, so that loading it needs no download."""
    return _local_copy() is not None


def fetch() -> Path:
    """Return the table's file, downloading it first unless it is on this machine."""
    if (path := _local_copy()) is not None:
        return path
    import pooch

    source = entry()
    advice = "Or get the table from Kaggle (fairumn/cdms-dataset) and load it like any other file."
    pooch.get_logger().setLevel("WARNING")
    download = pooch.HTTPDownloader(timeout=TIMEOUT)
    try:
        return Path(pooch.retrieve(source.url, source.sha256, source.file, _downloads(), downloader=download))
    except OSError as error:
        raise InputError(
            f"The SuperCDMS table could not be downloaded from {source.url} ({type(error).__name__}). "
            f"Check the connection and try again. {advice}"
        ) from error
    except ValueError as error:
        raise InputError(
            f"What {source.url} sent is not the published table: its SHA-256 checksum differs, so it was "
            f"discarded. Try again. {advice}"
        ) from error


def has_columns(columns: Iterable[str]) -> bool:
    """Return whether a table has the paper's 19 features."""
    return set(FEATURES) <= set(columns)


def recognise(table: Table) -> Table:
    """Give the SuperCDMS columns, if the table has them, their usual spelling and their units.

    The published rows have one name, whatever file they came in, since they are one entry on the list.
    """
    folded = [column.casefold() for column in table.columns]
    usual = {name.casefold(): name for name in (*FEATURES, TARGET, "Row")}
    names = {
        column: usual[key]
        for column, key in zip(table.columns, folded, strict=True)
        if key in usual and folded.count(key) == 1
    }
    if not has_columns(names.values()):
        return table
    table = replace(
        table,
        frame=table.frame.rename(columns=names),
        typed={names.get(column, column): cells for column, cells in table.typed.items()},
        units={names.get(column, column): unit for column, unit in table.units.items()},
    )
    units = {column: unit for column, unit in UNITS.items() if column in table.columns}
    table = replace(table, units={**units, **table.units})
    return replace(table, name=TITLE, kind=NAME) if _is_published(table) else table


def fingerprint(values: Floats) -> str:
    """Return a hash of the rows that ignores their order and any rounding beyond single precision."""
    with np.errstate(over="ignore"):
        single = values.astype("<f4") + np.float32(0)
    return hashlib.sha256(single[np.lexsort(single.T)].tobytes()).hexdigest()


def _is_published(table: Table) -> bool:
    if len(table.frame) != entry().rows or TARGET not in table.columns:
        return False
    values = np.column_stack([table.numbers(column) for column in (*FEATURES, TARGET)])
    return fingerprint(values) == entry().rows_sha256


def _downloads() -> Path:
    return paths.home() / "downloads"


def _local_copy() -> Path | None:
    for folder in (os.environ.get("SYMLAB_DATA_DIR"), _downloads()):
        path = Path(folder or "") / entry().file
        if folder and path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == entry().sha256:
            return path
    return None
