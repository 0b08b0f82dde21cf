"""CSV for download, which no spreadsheet will run as a formula."""

import re

import pandas as pd

# A spreadsheet set to another separator starts a new cell after a semicolon, a tab or a line break too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@＝＋－＠])""")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DEFUSED = re.compile(r"""(^|[;\t\r\n])'(?=[\s"]*[-=+@＝＋－＠])""")


def safe_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """Return a frame as CSV without its index. Numbers round-trip exactly, and NaN is an empty cell."""
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    for index, column in safe.items():
        if not pd.api.types.is_numeric_dtype(column):
            safe[index] = column.astype(object).map(defuse, na_action="ignore")
    names = [defuse(name) for name in frame.columns]
    return safe.to_csv(index=False, header=names if header else False, lineterminator="\n")


def defuse(cell: object) -> str:
    """Return a cell as text, with an apostrophe before whatever would start a formula."""
    text = re.sub(r"\r\n?", "\n", str(cell))
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def restore(name: str) -> str:
    """Return a column name as it was before `defuse`, so that a downloaded table reads back the same."""
    return _DEFUSED.sub(r"\1", name)
