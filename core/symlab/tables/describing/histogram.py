"""A list of events as a histogram."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.names import split_name
from symlab.tables.describing.roles import need_numbers
from symlab.tables.request import Description
from symlab.tables.table import Table

EVENTS = "events"
MOST_BINS = 100_000
_FEWEST_DRAWN, _MOST_DRAWN = 10, 150
_NOT_WITH_EVENTS = (
    *(
        "groups",
        "weights",
        "errors",
        "errors_above",
        "errors_below",
        "covariance",
        "feature_errors",
        "bins",
        "out_of",
    ),
)


class Binning(NamedTuple):
    """Whatever is None is chosen from the events."""

    column: str
    low: float | None
    high: float | None
    bins: int | None

    def edges(self, values: Floats) -> Floats:
        low = values.min() if self.low is None else self.low
        high = values.max() if self.high is None else self.high
        count = int(np.count_nonzero((low <= values) & (values <= high)))
        if not (count and low < high):
            raise InputError(
                f'No events of "{self.column}" spread between {low:g} and {high:g}. They run from {values.min():g} to '
                f"{values.max():g}."
            )
        return np.linspace(low, high, (self.bins or _bins_to_draw(count, high - low)) + 1)

    def frame(self, events: Floats, edges: Floats) -> pd.DataFrame:
        """Return a row for each bin: its middle, its low and high edge, and its count."""
        counts = np.histogram(events, len(edges) - 1, (edges[0], edges[-1]))[0]
        stem = split_name(self.column)[0]
        columns = (self.column, f"{stem}_low", f"{stem}_high", EVENTS + "_counted" * (self.column == EVENTS))
        cells = ((edges[:-1] + edges[1:]) / 2, edges[:-1], edges[1:], 1.0 * counts)
        return pd.DataFrame(dict(zip(columns, cells, strict=True)))


def _bins_to_draw(events: int, reach: float) -> int:
    """Prefer bins of a round width, which do not beat against the last digit of the events."""
    wanted = min(max(1.5 * events**0.4, _FEWEST_DRAWN), _MOST_DRAWN)
    decade = 10.0 ** math.floor(math.log10(reach / wanted))
    counts = (reach / decade / step for step in (1, 2, 2.5, 5, 10))
    whole = [
        round(count) for count in counts if abs(count - round(count)) < 1e-6 and 0.6 < count / wanted < 1.7
    ]
    return min(whole, key=lambda count: abs(count - wanted), default=round(wanted))


def typed_binning(entry: str) -> tuple[str, list[str]]:
    """Return the column's name in COL=LOW:HIGH:BINS, and at least three texts for the numbers."""
    name, _, numbers = entry.rpartition("=") if "=" in entry else (entry, "", "")
    texts = numbers.replace("−", "-").split(":")
    return name, texts + [""] * (3 - len(texts))


def read_binning(table: Table, description: Description) -> Binning:
    if description.histogram and description.density:
        raise InputError(
            "--histogram is for a binned fit and --density for an unbinned one. Give one of the two."
        )
    option = "--histogram" if description.histogram else "--density"
    if others := [name for name in _NOT_WITH_EVENTS if getattr(description, name)]:
        raise InputError(
            f"{option} counts each row as one event, so it does not go with --{others[0].replace('_', '-')}."
        )
    entry = description.histogram or description.density or ""
    name, texts = typed_binning(entry)
    try:
        low, high, bins = (float(text) if text.strip() else None for text in texts)
    except ValueError:
        low = high = bins = math.nan
    if not all(math.isfinite(number or 0) for number in (low, high, bins)) or (texts[0] and ":" not in entry):
        usage = (
            "COL=LOW:HIGH:BINS, such as m=60:120:30"
            if description.histogram
            else "COL=LOW:HIGH, such as m=60:120"
        )
        raise InputError(f'Write {option} as {usage}, not "{entry[:100]}".')
    if bins is not None and not (bins.is_integer() and 1 <= bins <= MOST_BINS):
        raise InputError(f"The number of bins must be a whole number from 1 to {MOST_BINS:,}, not {bins:g}.")
    need_numbers(table, column := table.column(name), "counted in bins")
    return Binning(column, low, high, None if bins is None else int(bins))
