"""Several files as one table, such as a scan with a file for each position."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from symlab.errors import InputError
from symlab.expression.printing.text import PLAIN_NUMBER
from symlab.names import column_in_any_unit, find_column, quoted
from symlab.tables import supercdms
from symlab.tables.reading import limits
from symlab.tables.request import DataRequest
from symlab.tables.table import Table


def join(tables: Iterable[Table], request: DataRequest) -> Table:
    """Return the tables one below the other, with each file's value from the request in a new column."""
    values = _typed_values(request)
    parts: list[Table] = []
    for table in tables:
        parts.append(_align(table, parts[0]) if parts else table)
        limits.check_shape("The table", sum(len(part.frame) for part in parts), len(table.columns))
    table = _stack(parts) if len(parts) > 1 else parts[0]
    if values is None:
        return replace(table, request=request)
    is_detector = supercdms.has_columns(table.columns)
    name = (request.value_column or (supercdms.TARGET if is_detector else "position")).strip()
    if find_column(name, table.columns):
        raise InputError(f'The files already have a column "{name}". Name the new one (--value-column).')
    frame = table.frame.copy(deep=False)
    frame[name] = values.repeat([len(part.frame) for part in parts]).array
    return replace(table, frame=frame, request=replace(request, value_column=name))


def _typed_values(request: DataRequest) -> pd.Series | None:
    """Return a number for each file, or a label for each if none is a number."""
    count = len(request.sources)
    if not request.values:
        if request.value_column:
            raise InputError(f'Give a value of "{request.value_column}" for each file (--values).')
        return None
    texts = list(request.values) if len(request.values) == count > 1 else ",".join(request.values).split(",")
    texts = [text.strip().replace("−", "-") for text in texts]
    if len(texts) != count or not all(texts):
        raise InputError(f"Give one value for each of the {count} files, not {sum(map(bool, texts))}.")
    numeric = [re.fullmatch(PLAIN_NUMBER, text) is not None for text in texts]
    if all(numeric):
        return pd.Series([float(text) for text in texts])
    if any(numeric) or re.match(r"[-+]?\d+,\d", texts[0]):
        wrong = numeric.index(False)
        raise InputError(
            f'The value for {PurePath(request.sources[wrong]).name}, "{texts[wrong]}", is not a number. '
            "Write it with a decimal point and without a unit."
        )
    return pd.Series(texts)


def _align(table: Table, first: Table) -> Table:
    """Return a table with the first one's spelling, order and units of columns."""
    names = {
        column: column_in_any_unit(
            column, [c for c in first.columns if c == column or c not in table.columns]
        )
        for column in table.columns
    }
    extra = [column for column, name in names.items() if name is None]
    missing = [column for column in first.columns if column not in names.values()]
    if extra or missing or len(names) != len(first.columns):
        how = f"lacks {quoted(missing)}" if missing else f"also has {quoted(extra or table.columns)}"
        raise InputError(f"The files need the same columns, but unlike {first.name}, {table.name} {how}.")
    for column, name in names.items():
        table = table.in_unit(column, first.unit(str(name)), first.name)
    units = {str(names[column]): unit for column, unit in table.units.items()}
    typed = {str(names[column]): cells for column, cells in table.typed.items()}
    return replace(table, frame=table.frame.rename(columns=names)[first.columns], typed=typed, units=units)


def _shared_units(parts: Sequence[Table]) -> dict[str, str]:
    """Return the units that any of the files gives, or say where two disagree that the first file left open."""
    given: dict[str, tuple[str, str]] = {}
    for part in parts:
        for column, unit in part.units.items():
            other, file = given.setdefault(column, (unit, part.name))
            if other != unit:
                raise InputError(f'"{column}" is in {other} in {file}, but in {unit} in {part.name}.')
    return {column: unit for column, (unit, _) in given.items()}


def _stack(parts: Sequence[Table]) -> Table:
    starts = np.cumsum([0, *(len(part.frame) for part in parts[:-1])]).tolist()
    placed = list(zip(starts, parts, strict=True))
    columns, typed = {}, {}
    for column in parts[0].columns:
        pieces = [part.frame[column] for part in parts]
        cells = [(start, part.typed[column]) for start, part in placed if column in part.typed]
        # Text in one file must not turn the other files' numbers into text.
        if any(part.is_numeric(column) and part.frame[column].notna().any() for part in parts):
            pieces = [pd.Series(part.numbers(column)) for part in parts]
            cells += [(start, p.frame[column].dropna()) for start, p in placed if not p.is_numeric(column)]
        columns[column] = pd.concat(pieces, ignore_index=True)
        if cells:
            typed[column] = pd.concat([texts.set_axis(texts.index + start) for start, texts in cells])
    lines = [np.arange(1, len(part.frame) + 1) if part.lines is None else part.lines for part in parts]
    return replace(
        parts[0],
        name=f"{parts[0].name} and {len(parts) - 1} more",
        frame=pd.DataFrame(columns, copy=False),
        lines=None if all(part.lines is None for part in parts) else np.concatenate(lines),
        typed=typed,
        units=_shared_units(parts),
        spoilt={start + row: why for start, part in placed for row, why in part.spoilt.items()},
        empty_rows=tuple((start + row, line) for start, part in placed for row, line in part.empty_rows),
        files=tuple((start, part.name) for start, part in placed),
        notes=tuple(f"{part.name}: {note}" for part in parts for note in part.notes),
    )
