"""Saying which column of a table is which of a model's, and in what unit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from symlab.errors import InputError
from symlab.model import Model
from symlab.names import find_column, quoted, split_name, typed_column
from symlab.tables.table import Table


class ColumnMatch(NamedTuple):
    """A table's column, if one is known, and the unit that its numbers are in."""

    column: str | None
    unit: str


def columns_read(models: Sequence[Model], unknown: str | None = None) -> dict[str, str]:
    """Return the columns that these models read, each with its unit. To solve for an `unknown`, the target is read."""
    return {
        (model.target if name == unknown else name): model.units.get(
            model.target if name == unknown else name, ""
        )
        for model in models
        for name in (model.features[index] for index in model.raw_program().variables)
    }


def match_table(
    models: Sequence[Model],
    table: Table,
    columns: Mapping[str, str],
    units: Mapping[str, str],
    unknown: str | None = None,
) -> dict[str, ColumnMatch]:
    """Return a match for each column that the models read: the one in `columns`, or else the one of that name.

    A name matches with or without its unit. `units` has those that the user states, by the model's name.
    """
    own = {name for model in models for name in (*model.features, model.target)}
    matches = {}
    for name in columns_read(models, unknown):
        # A model with the columns "e" and "E" must not read both from a table's "E".
        free = [column for column in table.columns if column == name or column not in own]
        alike = [column for column in free if split_name(column)[0] == split_name(name)[0]]
        column = columns.get(name) or find_column(name, free) or (alike[0] if len(alike) == 1 else None)
        matches[name] = ColumnMatch(column, units.get(name) or (column and table.unit(column)) or "")
    return matches


def matched_table(models: Sequence[Model], table: Table, matches: Mapping[str, ColumnMatch]) -> Table:
    """Return the table with each matched column under the model's name too, and a note on what that assumes."""
    found = {name: match.column for name, match in matches.items() if match.column}
    if missing := [name for name in matches if name not in found]:
        raise InputError(
            f"The table lacks {quoted(missing)}, which the model needs. It has {quoted(table.columns)}. "
            "Say which column is which (--column)."
        )
    own_units = {name: unit for model in models for name, unit in model.units.items()}
    frame = table.frame.copy(deep=False)
    typed, units, notes = dict(table.typed), dict(table.units), list(table.notes)
    for name, column in found.items():
        unit = matches[name].unit
        if column == name or (find_column(name, [column]) and name not in table.columns):
            units |= {column: unit} if unit else {}
            continue
        frame[name], units[name] = table.frame[column], unit or own_units.get(name, "")
        typed[name] = table.typed.get(column, pd.Series(index=np.arange(0), dtype="str"))
        assumed = f" It is taken to be in {own_units.get(name)}. If it is not, state its unit (--unit)."
        notes.append(
            f'The column "{column}" is taken for "{name}".' + assumed * bool(own_units.get(name) and not unit)
        )
    return replace(table, frame=frame, typed=typed, units=units, notes=tuple(notes))


def named_entries(entries: Sequence[str], names: Sequence[str], form: str) -> dict[str, str]:
    """Read entries such as "L=length", whose left side is one of `names`, with or without its unit."""
    read = {}
    for entry in entries:
        left, _, right = entry.rpartition("=")
        name = typed_column(left, names) if left else None
        if name is None or not right.strip():
            raise InputError(f'Write {form}, not "{entry}". The model reads {quoted(names)}.')
        read[name] = right.strip()
    return read
