"""One column as it is read, which turns out to hold numbers, times or text."""

import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symlab.arrays import Floats, Ints
from symlab.tables.reading import numbers
from symlab.units import since

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MOMENT = f"^{_DATE}([T ][0-9]{{2}}:[0-9]{{2}}[0-9:.]*( ?(Z|[-+][0-9:]+))?)?$"


class Contents(NamedTuple):
    """A column's numbers or text and, by row, the cells that its numbers do not reproduce."""

    values: pd.Series
    typed: pd.Series | None = None
    unit: str | None = None


class Column:
    """The numbers so far, and the row and text of each cell that holds something else or something more."""

    def __init__(self) -> None:
        self.mark: str | None = None
        self._length = 0
        self._values: list[Floats] = []
        self._rows: list[Ints] = []
        self._texts: list[pa.Array] = []

    def add(self, cells: pa.Array, mark: str = ".", certain: bool = False) -> None:
        cells = numbers.trim(cells) if numbers.contains(cells, " ") else cells
        marked = numbers.are_marked_missing(cells)
        unmarked = pc.if_else(marked, pa.scalar(None, cells.type), cells) if marked.any() else cells
        if (values := numbers.plain_numbers(unmarked, mark)) is not None:
            rows = np.flatnonzero(marked | numbers.are_codes(cells))
            texts = cells.take(rows)
        else:
            # Labels repeat, so each distinct cell is looked at once.
            encoded = cells.fill_null("").dictionary_encode()
            distinct, codes = numbers.trim(encoded.dictionary), encoded.indices.to_numpy()
            values = numbers.to_numbers(distinct, mark, certain)
            values[np.isinf(values)] = np.nan
            is_kept = (np.isnan(values) & numbers.matches(distinct, ".")) | numbers.are_codes(distinct)
            rows = np.flatnonzero(is_kept[codes])
            values, texts = values[codes], distinct.take(codes[rows])
        if len(rows):
            self._rows.append(rows + self._length)
            self._texts.append(texts.cast(pa.large_string()))
        self._values.append(values)
        self._length += len(values)

    def finish(self) -> Contents:
        """Return numbers or, if more cells are words than numbers, times or text."""
        values, self._values = np.concatenate(self._values), []
        if not self._rows:
            return Contents(pd.Series(values, copy=False))
        texts, rows = pa.chunked_array(self._texts), np.concatenate(self._rows)
        distinct, counts = pc.value_counts(texts.filter(np.isnan(values[rows]))).flatten()
        if len(distinct) and numbers.matches(distinct, "^(true|false)$", ignore_case=True).all():
            values[rows] = np.fmax(values[rows], pc.equal(pc.utf8_lower(texts), "true").to_numpy())
            return Contents(pd.Series(values, copy=False))
        words = counts.to_numpy() * ~numbers.matches(
            distinct, f"^({numbers.MISSING.pattern})$", ignore_case=True
        )
        read, cells = np.flatnonzero(np.isfinite(values)), texts.to_pandas().set_axis(rows)
        if words.sum() <= len(read):
            return Contents(pd.Series(values, copy=False), cells)
        if 2 * words[numbers.matches(distinct, _MOMENT)].sum() > words.sum() and (
            times := _times(cells, len(values))
        ):
            return times
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            # Spell an accented letter one way, so that labels that look alike are one group.
            cells = cells.map(lambda label: unicodedata.normalize("NFC", label))
        if len(cells) < len(values):
            read = np.setdiff1d(read, rows, assume_unique=True)
            numbered = pa.array(values[read]).cast(pa.large_string()).to_pandas().set_axis(read)
            cells = pd.concat([cells, numbered]).reindex(range(len(values)))
        return Contents(cells.reset_index(drop=True))


def _times(cells: pd.Series, rows: int) -> Contents | None:
    """Count from the midnight before the first: in seconds, or in days if all are at midnight. No zone is UTC."""
    moments = pd.to_datetime(
        cells.where(cells.str.match(_DATE)), format="ISO8601", utc=True, errors="coerce"
    ).dropna()
    if moments.empty:
        return None
    origin = moments.min().normalize()
    unit, step = ("d", "1D") if (moments == moments.dt.normalize()).all() else ("s", "1s")
    return Contents(
        ((moments - origin) / pd.Timedelta(step)).reindex(range(rows)), cells, since(unit, origin)
    )
