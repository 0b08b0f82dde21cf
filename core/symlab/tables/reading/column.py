"""One column as it is read, which turns out to hold numbers or text."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symlab.arrays import Floats, Ints
from symlab.tables.reading import numbers


class Column:
    """The numbers so far, and the row and text of each cell that holds something else."""

    def __init__(self) -> None:
        self.mark: str | None = None
        # Whether its first cells are mostly something other than numbers.
        self.is_text = False
        self._length = 0
        self._values: list[Floats] = []
        self._rows: list[Ints] = []
        self._texts: list[pa.Array] = []

    def add_numbers(self, values: Floats) -> None:
        """Add numbers that are each finite or NaN."""
        self._values.append(values)
        self._length += len(values)

    def add_text(self, cells: pa.Array, mark: str = ".", certain: bool = False) -> None:
        # Labels repeat, so each distinct cell is looked at once.
        encoded = cells.cast(pa.large_string()).fill_null("").dictionary_encode()
        texts, codes = numbers.trim(encoded.dictionary), encoded.indices.to_numpy()
        values = numbers.to_numbers(texts, mark, certain)
        values[np.isinf(values)] = np.nan
        rows = np.flatnonzero((np.isnan(values) & numbers.matches(texts, "."))[codes])
        if len(rows):
            self._rows.append(rows + self._length)
            self._texts.append(texts.take(codes[rows]))
        if not self._length:
            self.is_text = 2 * len(rows) > len(cells)
        self.add_numbers(values[codes])

    def finish(self) -> tuple[pd.Series, pd.Series | None]:
        """Return numbers and the unread cells by row or, if more cells are words than numbers, text."""
        values, self._values = np.concatenate(self._values), []
        if not self._rows:
            return pd.Series(values, copy=False), None
        texts, rows = pa.chunked_array(self._texts), np.concatenate(self._rows)
        distinct, counts = pc.value_counts(texts).flatten()
        if numbers.matches(distinct, "^(true|false)$", ignore_case=True).all():
            values[rows] = pc.equal(pc.utf8_lower(texts), "true").to_numpy()
            return pd.Series(values, copy=False), None
        words = ~numbers.matches(distinct, f"^({numbers.MISSING.pattern})$", ignore_case=True)
        read = np.flatnonzero(np.isfinite(values))
        cells = texts.to_pandas().set_axis(rows)
        if counts.to_numpy()[words].sum() <= len(read):
            return pd.Series(values, copy=False), cells
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            # Spell an accented letter one way, so that labels that look alike are one group.
            cells = cells.map(lambda label: unicodedata.normalize("NFC", label))
        if len(cells) < len(values):
            numbered = pa.array(values[read]).cast(pa.large_string()).to_pandas().set_axis(read)
            cells = pd.concat([cells, numbered]).reindex(range(len(values)))
        return cells.reset_index(drop=True), None
