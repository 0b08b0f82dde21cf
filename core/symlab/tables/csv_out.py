"""CSV for download, which no spreadsheet will run as a formula."""

import io
import re

import pandas as pd
import pyarrow.csv

from symlab.expression.printing.text import PLAIN_NUMBER

# A spreadsheet set to another separator starts a new cell after a semicolon, a tab or a line break too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@＝＋－＠])""")
_NUMBER = re.compile(PLAIN_NUMBER)
_DEFUSED = re.compile(r"""(^|[;\t\r\n])'(?=[\s"]*[-=+@＝＋－＠])""")


def safe_csv(frame: pd.DataFrame) -> str:
    """Return a frame as CSV without its index. Numbers round-trip exactly, and NaN is an empty cell."""
    names = [defuse(name) for name in frame.columns]
    return _defused(frame).to_csv(index=False, header=names, lineterminator="\n")


def safe_rows(frame: pd.DataFrame) -> str:
    """Return what `safe_csv` does without a header. Arrow prints numbers ten times as fast as pandas."""
    table = pyarrow.Table.from_pandas(_defused(frame), preserve_index=False, nthreads=1)
    pyarrow.csv.write_csv(table, sink := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue().decode()


def defuse(cell: object) -> str:
    """Return a cell as text, with an apostrophe before whatever would start a formula."""
    text = re.sub(r"\r\n?", "\n", str(cell))
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def restore(name: str) -> str:
    """Return a column name as it was before `defuse`, so that a downloaded table reads back the same."""
    return _DEFUSED.sub(r"\1", name)


def _defused(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with its text made safe, and its columns numbered, since their names may repeat."""
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    for index, column in safe.items():
        if not pd.api.types.is_numeric_dtype(column):
            safe[index] = column.map(defuse, na_action="ignore")
    return safe
