"""HEPData's CSV: a block of rows for each measured quantity, each below comments that qualify it."""

import io
import re
from dataclasses import replace
from typing import IO

import numpy as np
import pandas as pd

from symlab.tables.reading import limits
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.text import read_text
from symlab.tables.request import Description, Reading
from symlab.tables.table import Table

_START = re.compile(rb'(\xef\xbb\xbf)?"?#: (table_doi|name|description|data_file):')
_QUALIFIER = re.compile(r'"?#: (.*?)"?[,;]+"?([^,;].*?)"?[,;]*')
_ABOUT_THE_TABLE = re.compile(r'"?#: (table_doi|name|description|data_file|keyword [^:]*):')


def is_hepdata(head: bytes) -> bool:
    return _START.match(head) is not None


def read_hepdata(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the chosen block, with its quantity, errors and bin edges in their roles."""
    content = stream.read(limits.MAX_HEPDATA_BYTES + 1)
    limits.check_bytes("this HEPData file", len(content), limit=limits.MAX_HEPDATA_BYTES)
    blocks = _blocks(lines := content.splitlines())
    chosen = choose("table", reading.table, list(blocks), holds=["comments"])
    # Blank lines stand in for all the others, so that rows keep their line numbers.
    text = b"\n" * blocks[chosen].start + b"\n".join(lines[blocks[chosen]])
    table = read_text(name, io.BytesIO(text), replace(reading, header=True, skip=blocks[chosen].start))
    table = replace(table, detected=Reading())
    return record_choice(_with_roles(table), "table", chosen, list(blocks), asked=True)


def _blocks(lines: list[bytes]) -> dict[str, slice]:
    """Return the lines of each block's header and rows, under a name made of what sets it apart."""
    found: list[tuple[list[str], slice]] = []
    qualifiers: list[str] = []
    for index, raw in enumerate(lines):
        line = raw.decode("utf-8-sig", errors="replace")
        if line.lstrip('"').startswith("#:"):
            match = None if _ABOUT_THE_TABLE.match(line) else _QUALIFIER.fullmatch(line[:200])
            qualifiers += [f"{match[1]} {match[2]}"] if match else []
        elif line.strip(" ,;") and found and found[-1][1].stop == index:
            found[-1] = found[-1][0], slice(found[-1][1].start, index + 1)
        elif line.strip(" ,;"):
            found.append(
                ([*qualifiers, *(cell.strip('"') for cell in line.split(","))], slice(index, index + 1))
            )
            qualifiers = []
    names = [
        ", ".join([word for word in words if any(word not in other for other, _ in found)][:3])
        for words, _ in found
    ]
    if len(set(names)) < len(names) or not all(names):
        names = [f"{number} {name}".strip() for number, name in enumerate(names, 1)]
    return {name: rows for name, (_, rows) in zip(names, found, strict=True)}


def _with_roles(table: Table) -> Table:
    """The columns are the variables, each with any LOW and HIGH, then the quantity, then each error's + and -."""
    columns = table.columns
    sources = [column[:-2] for column in columns if column.endswith(" +") and f"{column[:-2]} -" in columns]
    above, below = (tuple(f"{source} {sign}" for source in sources) for sign in "+-")
    target = [column for column in columns if column not in (*above, *below)][-1]
    bins = [f"{x}={x} LOW,{x} HIGH" for x in columns if {f"{x} LOW", f"{x} HIGH"} <= set(columns)]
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
