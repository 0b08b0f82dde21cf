"""Columns in memory: pandas' frames, astropy's tables, and mappings of arrays or quantities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from symlab.errors import InputError
from symlab.tables.table import Table
from symlab.units import unit_of


def read_columns(source: Any, extra: Mapping[str, Any]) -> Table:
    """Return whatever has named columns as a table, with their units. The `extra` ones go by position."""
    names = [str(name) for name in source.keys()]  # noqa: SIM118 (astropy's tables iterate over rows)
    try:
        given = [_gathered(cells) for _, cells in source.items()]
        frame = pd.DataFrame(dict(zip(names, map(_plain, given), strict=True))).reset_index(drop=True)
        frame = frame.assign(**{name: np.asarray(_plain(cells))[()] for name, cells in extra.items()})
    except ValueError as error:
        raise InputError(f"The columns do not make a table: {error}.") from None
    if len(set(names)) < len(names) or frame.empty:
        raise InputError("The table needs rows, and a name of its own for each column.")
    numeric = frame.select_dtypes(["number", "bool"], exclude=["complex", "timedelta"]).columns
    frame = frame.astype({name: np.float64 if name in numeric else "str" for name in frame})
    units = zip([*names, *extra], map(unit_of, [*given, *extra.values()]), strict=True)
    return Table("the table", frame, units={name: unit for name, unit in units if unit})


def _gathered(cells: Any) -> Any:
    """Make one quantity of a column that holds one in each cell, and text of `uncertainties`' numbers."""
    is_objects = isinstance(cells, list | tuple) or getattr(cells, "dtype", None) == np.dtype(object)
    first: Any = next(iter(cells), None) if is_objects else None
    if hasattr(first, "std_dev"):
        texts = [
            f"{cell.nominal_value!r}±{cell.std_dev!r}" if hasattr(cell, "std_dev") else None for cell in cells
        ]
        return pd.Series(texts, index=cells.index) if isinstance(cells, pd.Series) else texts
    if unit_of(first):
        gather: Any = getattr(type(first), "from_list", type(first))
        return gather(list(cells))
    return getattr(cells.array, "quantity", cells) if isinstance(cells, pd.Series) else cells


def _plain(cells: Any) -> Any:
    """Return the bare numbers of a quantity or of astropy's column, with a gap for each masked cell."""
    if not isinstance(cells, np.ndarray) and not unit_of(cells):
        return cells
    values = np.asarray(getattr(cells, "magnitude", getattr(cells, "unmasked", cells)))
    values = (
        np.char.decode(values) if values.dtype.kind == "S" else values.astype(values.dtype.newbyteorder("="))
    )
    return np.ma.array(values, mask=cells.mask) if np.any(getattr(cells, "mask", False)) else values
