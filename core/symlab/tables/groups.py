"""Groups: rows that belong together, such as those taken at one source position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints, Mask
from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.tables.dataset import Dataset

# A calibration scan has this many positions, with this many rows at the least and at the median.
SCAN_POSITIONS = range(8, 61)
SCAN_LEAST_ROWS = 5
SCAN_MEDIAN_ROWS = 10
# Wide enough for a value that has been through single precision.
TOLERANCE = 2e-7


@dataclass(frozen=True, eq=False)
class Groups:
    """Row i belongs to the group `values[labels[i]]`. The values are sorted, and all numbers or all text."""

    labels: Ints
    values: tuple[float, ...] | tuple[str, ...]

    @cached_property
    def names(self) -> list[str]:
        """Each group's value as text, without the digits that storage in single precision adds."""
        return [value if isinstance(value, str) else _name(value) for value in self.values]

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.values))

    def find(self, value: float | str) -> int:
        """Return the label of the group that a typed value means."""
        text, names = str(value).strip(), self.names
        if text in names:
            return names.index(text)
        if isinstance(self.values[0], str):
            close = [label for label, name in enumerate(names) if name.casefold() == text.casefold()]
        else:
            known, number = np.array(self.values), pd.to_numeric(text.replace("−", "-"), errors="coerce")
            close = np.flatnonzero(_same(known, np.full_like(known, number), np.ptp(known))).tolist()
        if len(close) != 1:
            shown = ", ".join(names[:60]) + ", …" * (len(names) > 60)
            raise InputError(f'There is no group "{text}". The groups are {shown}.')
        return close[0]


def group_rows(dataset: Dataset) -> Groups:
    """Return the groups that the group column gives or, without one, that the target's values give."""
    return groups_of(dataset.frame[dataset.target if dataset.group is None else dataset.group])


def looks_like_scan(dataset: Dataset) -> bool:
    """Return whether the target takes from eight to a few dozen values that each repeat over many rows."""
    return scan_groups(dataset.frame[dataset.target]) is not None


def scan_groups(target: pd.Series) -> Groups | None:
    """Return the positions of a calibration scan, or None if the target does not look like one."""
    # A continuous target gives itself away in its first rows, which saves sorting them all.
    if len(groups_of(target.iloc[:1000]).values) >= SCAN_POSITIONS.stop:
        return None
    groups = groups_of(target)
    sizes = groups.sizes
    is_scan = (
        len(sizes) in SCAN_POSITIONS
        and sizes.min() >= SCAN_LEAST_ROWS
        and np.median(sizes) >= SCAN_MEDIAN_ROWS
    )
    return groups if is_scan else None


def groups_of(column: pd.Series) -> Groups:
    """Return a group for each value in a column. Numbers that differ only by rounding are one value."""
    labels, distinct = pd.factorize(column, sort=True)
    if not pd.api.types.is_numeric_dtype(column):
        return Groups(labels.astype(np.int64), tuple(map(str, distinct)))
    values = distinct.to_numpy(dtype=np.float64) + 0.0
    starts = np.r_[True, ~_same(values[:-1], values[1:], np.ptp(values))]
    merged = np.cumsum(starts) - 1
    chosen = values[starts].tolist()
    for index in np.flatnonzero(~starts):
        chosen[merged[index]] = min(chosen[merged[index]], float(values[index]), key=lambda v: len(repr(v)))
    return Groups(merged[labels].astype(np.int64), tuple(chosen))


def _name(value: float) -> str:
    name = number_text(value, 15 if value % 1 else None)
    is_single = value % 1 and abs(value) > 1e-30 and float(np.float32(value)) == value
    return number_text(float(str(np.float32(value)))) if is_single and len(name) > 12 else name


def _same(a: Floats, b: Floats, span: float) -> Mask:
    gap = np.abs(a - b)
    rounded = (gap <= TOLERANCE * np.abs(a)) & (gap <= 1e-5 * span) | (gap <= 1e-15 * span)
    # Run numbers and time stamps can be huge, and still differ by one.
    whole = (a == np.round(a)) & (b == np.round(b))
    return np.where(whole, a == b, rounded)
