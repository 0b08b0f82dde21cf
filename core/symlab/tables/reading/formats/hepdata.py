"""HEPData's CSV and YAML: a block of rows for each measured quantity, each below comments that qualify it."""

import io
import re
from dataclasses import replace
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pandas as pd

from symlab.names import find_column, with_unit
from symlab.tables.reading import limits
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.formats.columnar import reporting_damage
from symlab.tables.reading.formats.text import read_text
from symlab.tables.reading.numbers import is_number
from symlab.tables.request import Description, Reading
from symlab.tables.table import Table

_START = re.compile(rb"#: (table_doi|name|description|data_file|keyword \w+):")
_YAML = re.compile(rb"^(in)?dependent_variables:", re.MULTILINE)
# A description may go on over lines that are no comments, up to the next comment.
_DESCRIPTION = re.compile(
    rb'(?m)^"?#: description:.*\n(?:(?!"?#:)(?![-\d.,;\teE+%\s]*\d[,;\t][-\d.,;\teE+%\s]*$).*\n)+(?="?#:)'
)
_QUALIFIER = re.compile(r'"?#: (.*?)"?[,;]+"?([^,;].*?)"?[,;]*')
_ABOUT_THE_TABLE = re.compile(r'"?#: (table_doi|name|description|data_file|keyword [^:]*):')


def is_hepdata(head: bytes) -> bool:
    return bool(_START.search(head) or _YAML.search(head))


def read_hepdata(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the chosen block, with its quantity, errors and bin edges in their roles."""
    content = stream.read(limits.MAX_HEPDATA_BYTES + 1)
    limits.check_bytes("this HEPData file", len(content), limit=limits.MAX_HEPDATA_BYTES)
    content = _yaml_as_csv(content) if _YAML.search(content[:512]) else content
    content = _DESCRIPTION.sub(lambda found: b"#:\n" * found[0].count(b"\n"), content)
    blocks = _blocks(lines := content.splitlines())
    chosen = choose("table", reading.table, list(blocks), holds=["comments"])
    # Blank lines stand in for all the others, so that rows keep their line numbers.
    text = b"\n" * blocks[chosen].start + b"\n".join(
        b"" if b"#:" in row[:3] else row for row in lines[blocks[chosen]]
    )
    table = read_text(name, io.BytesIO(text), replace(reading, skip=blocks[chosen].start))
    table = replace(table, detected=Reading())
    return record_choice(_with_roles(table), "table", chosen, list(blocks), asked=True)


def _yaml_as_csv(content: bytes) -> bytes:
    import yaml

    def heading(variable: Any) -> str:
        return with_unit(str(variable["header"]["name"]), variable["header"].get("units"))

    def cells(variable: Any, value: Any) -> dict[str, Any]:
        name = heading(variable)
        found = {
            name: value["value"] if "value" in value else (float(value["low"]) + float(value["high"])) / 2
        }
        found |= {f"{name} {edge.upper()}": value[edge] for edge in ("low", "high") if edge in value}
        for number, error in enumerate(value.get("errors", ()), 1):
            sides = error.get("asymerror") or dict.fromkeys(
                ("plus", "minus"), str(error["symerror"]).lstrip("-")
            )
            label = error.get("label", f"error {number}")
            found |= {f"{label} +": sides["plus"], f"{label} -": sides["minus"]}
        return found

    text = ""
    with reporting_damage("HEPData"):
        document = yaml.safe_load(content)
        for quantity in document["dependent_variables"]:
            text += "".join(f"#: {each['name']},{each['value']}\n" for each in quantity.get("qualifiers", ()))
            parts = [
                pd.DataFrame([cells(v, each) for each in v["values"]])
                for v in (*document["independent_variables"], quantity)
            ]
            text += pd.concat(parts, axis=1).to_csv(index=False, lineterminator="\n") + "\n"
    return text.encode()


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
    for plus, minus in zip(above, below, strict=True):
        # A negative "plus" lowers the value, so that source goes by its signs. Otherwise "minus" is a size.
        shifts, is_signed = frame[[plus, minus]], frame[plus] < 0
        frame[plus] = frame[plus].mask(is_signed, shifts.max(axis=1).clip(lower=0))
        frame[minus] = frame[minus].mask(is_signed, shifts.min(axis=1))
    roles = Description(target=target, errors_above=above, errors_below=below, bins=tuple(bins))
    return replace(table, frame=frame, roles=roles)
