"""Matching a column name as someone typed or saved it."""

import re
from collections.abc import Iterable, Sequence

from symlab.errors import InputError

_IN_NAME = re.compile(r"(.*\S)\s*\[([^\[\]]*[^\[\]\d][^\[\]]*)\]|(.*\S)\s+\(([^()]{1,12})\)")
_WHOLE_POWER = re.compile(r"\s?(?:\^|\*\*)\s?(-?[0-9]+)(?![0-9.])")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """Return the column called `name`, or else the only one that differs from it in case or padding.

    The case of a unit always counts, since meV is not MeV.
    """
    columns = list(columns)
    if name in columns:
        return name
    close = [column for column in columns if _spelling(str(column)) == _spelling(name)]
    if len(close) > 1:
        raise InputError(f'"{name}" could be any of the columns {quoted(close)}. Spell it exactly.')
    return close[0] if close else None


def _spelling(column: str) -> tuple[str, str | None]:
    name, unit = split_name(column.strip())
    return name.casefold(), unit


def column_in_any_unit(name: str, columns: Sequence[str]) -> str | None:
    """As `find_column`, or else return the only one that has the same name with another unit: `t [ms]` for `t [s]`."""
    alike = [column for column in columns if split_name(str(column))[0] == split_name(name)[0]]
    return find_column(name, columns) or (alike[0] if len(alike) == 1 and split_name(alike[0])[1] else None)


def typed_column(name: str, columns: Sequence[str]) -> str | None:
    """As `find_column`, for a name that someone typed and so may lack its unit: `t` for `t [s]`."""
    bare = [column for column in columns if split_name(column)[0] == name.strip()]
    return bare[0] if len(bare) == 1 and name not in columns else find_column(name, columns)


def match_columns(columns: Sequence[str], used: Iterable[int], names: Sequence[str]) -> dict[int, str]:
    """Return which of a table's `names` holds each of the `used` columns, or say which are missing."""
    found = {}
    for index in used:
        # A model with the columns "e" and "E" must not read both from a table's "E", nor "t" from its target "T".
        candidates = [name for name in names if name == columns[index] or name not in columns]
        found[index] = column_in_any_unit(columns[index], candidates)
    if missing := [columns[index] for index, name in found.items() if name is None]:
        raise InputError(f"The table lacks {quoted(missing)}, which the model needs. It has {quoted(names)}.")
    return {index: name for index, name in found.items() if name is not None}


def split_name(column: str) -> tuple[str, str | None]:
    """Return the name and the unit in the likes of `Δt [µs]`."""
    match = _IN_NAME.fullmatch(column)
    return (match[1] or match[3], match[2] or match[4]) if match else (column, None)


def with_unit(name: str, unit: str | None) -> str:
    """Return a column's name with its unit, as a header has it."""
    return f"{name} [{unit}]" if unit and not name.endswith((f"[{unit}]", f"({unit})")) else name


def label_of(name: str, unit: str | None) -> str:
    """Return a name as an axis shows it: with this unit in place of any in the name, and with raised powers."""
    stem, own = split_name(name)
    if not unit or (own != unit and not name.endswith("]")):
        stem = name
    return with_unit(stem, unit and raised_powers(unit))


def raised_powers(unit: str) -> str:
    """Return m/s² for m/s^2."""
    return _WHOLE_POWER.sub(lambda power: power[1].translate(_RAISED), unit)


def quoted(names: Iterable[str], limit: int = 30) -> str:
    """Return names in quotes for a message, cut off after `limit` of them."""
    names = list(names)
    shown = ", ".join(f'"{name}"' for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"
