"""HEPData's CSV: a block of rows for each measured quantity, each below comments that qualify it."""

import io
import re
from dataclasses import replace
from itertools import pairwise
from typing import IO

import numpy as np
import pandas as pd

from symlab.names import find_column
from symlab.tables.reading import limits
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.formats.text import read_text
from symlab.tables.reading.numbers import is_number
from symlab.tables.request import Description, Reading
from symlab.tables.table import Table

_START = re.compile(rb"#: (table_doi|data_file|keyword \w+):")
_QUALIFIER = re.compile(r'"?#: (.*?)"?[,;]+"?([^,;].*?)"?[,;]*')
_ABOUT_THE_TABLE = re.compile(r'"?#: (table_doi|name|description|data_file|keyword [^:]*):')


def is_hepdata(head: bytes) -> bool:
    return _START.search(head) is not None


def read_hepdata(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the chosen block, with its quantity, errors and bin edges in their roles."""
    content = stream.read(limits.MAX_HEPDATA_BYTES + 1)
    limits.check_bytes("this HEPData file", len(content), limit=limits.MAX_HEPDATA_BYTES)
    blocks = _blocks(lines := content.splitlines())
    chosen = choose("table", reading.table, list(blocks), holds=["comments"])
    # Blank lines stand in for all the others, so that rows keep their line numbers.
    text = b"\n" * blocks[chosen].start + b"\n".join(
        b"" if b"#:" in row[:3] else row for row in lines[blocks[chosen]]
    )
    table = read_text(name, io.BytesIO(text), replace(reading, skip=blocks[chosen].start))
    table = replace(table, detected=Reading())
    return record_choice(_with_roles(table), "table", chosen, list(blocks), asked=True)


def _blocks(lines: list[bytes]) -> dict[str, slice]:
    """Return the lines of each block's header and rows, under a name made of what sets it apart."""
    starts: dict[int, list[str]] = {}
    qualifiers: list[str] = []
    has_rows = after_gap = False
    for index, raw in enumerate(lines):
        line = raw.decode("utf-8-sig", errors="replace")
        cells = [cell.strip(' "') for cell in re.split("[,;\t]", line)]
        if cells[0].startswith("#:"):
            match = None if _ABOUT_THE_TABLE.match(line) else _QUALIFIER.fullmatch(line[:200])
            qualifiers += [f"{match[1]} {match[2]}"] if match else []
        elif any(map(is_number, cells)) and len(cells) > 1 and starts and not qualifiers:
            has_rows = True
        elif sum(map(bool, cells)) > 1 and (not starts or (has_rows and after_gap)):
            starts[index], qualifiers, has_rows = [*qualifiers, *cells], [], False
        after_gap = cells[0].startswith("#:") or not any(cells)
    shared = set.intersection(*map(set, starts.values())) if starts else set()
    names = [", ".join([word for word in words if word not in shared][:3]) for words in starts.values()]
    if len(set(names)) < len(names) or not all(names):
        names = [f"{number} {name}".strip() for number, name in enumerate(names, 1)]
    return {name: slice(*span) for name, span in zip(names, pairwise([*starts, len(lines)]), strict=True)}


def _with_roles(table: Table) -> Table:
    """The columns are the variables, each with any LOW and HIGH, then the quantity, then each error's + and -."""
    columns = table.columns
    sources = [column[:-2] for column in columns if column.endswith(" +") and f"{column[:-2]} -" in columns]
    above, below = (tuple(f"{source} {sign}" for source in sources) for sign in "+-")
    binned = [x for x in columns if all(find_column(f"{x} {edge}", columns) for edge in ("LOW", "HIGH"))]
    bins = [f"{x}={x} LOW,{x} HIGH" for x in binned]
    rest = [c for c in columns if c not in binned and not c.upper().endswith((" +", " -", " LOW", " HIGH"))]
    target = (list(filter(table.is_numeric, rest)) or columns)[-1]
    frame = table.frame.copy(deep=False)
    for column in (*above, *below):
        cells = table.typed.get(column, frame[column]).reindex(frame.index).astype("str").fillna("")
        shares = pd.to_numeric(cells.str.extract("(.*)%$")[0], errors="coerce").to_numpy(np.float64) / 100
        # A source that does not apply to a row is left empty there.
        otherwise = np.where(np.isnan(shares), np.where(cells.isin(["", "-"]), 0, np.nan), shares)
        given = table.numbers(column)
        frame[column] = np.where(np.isnan(given), otherwise * np.abs(table.numbers(target)), given)
    roles = Description(target=target, errors_above=above, errors_below=below, bins=tuple(bins))
    return replace(table, frame=frame, roles=roles)
