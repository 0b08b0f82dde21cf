"""The columns that a model reads, from whatever holds them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.names import match_columns, quoted, split_name, with_unit
from symlab.units import convert_column, unit_of

# For each column of text, its labels. A program sees a label as its place among them, from 0.
Labels = Mapping[str, tuple[str, ...]]
# What it sees for any other label. No group has this number, so the row has no value.
UNKNOWN_LABEL = -1.0


def input_columns(
    data: Any,
    columns: Sequence[str],
    used: Sequence[int],
    labels: Labels,
    *target: str,
    units: Mapping[str, str] | None = None,
) -> tuple[int, dict[int, Floats]]:
    """Return the number of rows and each used column. Whatever names its columns is read by name.

    A column that states another unit than `units`, or than the name in `columns`, is converted.
    """
    names = column_names(data)
    if names is None:
        X = _numbers(data, "The array")
        X = X[:, None] if X.ndim == 1 == len(columns) else X
        if X.ndim != 2 or X.shape[1] != len(columns):
            raise InputError(
                f"Expected an array with the columns {quoted(columns)}, but its shape is {X.shape}."
            )
        return len(X), {index: X[:, index] for index in used}
    # A quantity under the name "E" is matched as "E [keV]" would be.
    bare = {split_name(column)[0] for column in columns}.difference(columns)
    stated = [with_unit(name, unit_of(data[name])) if name in bare else name for name in names]
    matches = match_columns((*columns, *target), used, stated)
    found = {index: names[stated.index(name)] for index, name in matches.items()}
    inputs = {
        index: label_numbers(data[name], labels[columns[index]])
        if columns[index] in labels
        else _in_unit(data[name], name, columns[index], units or {})
        for index, name in found.items()
    }
    shapes = {column.shape for column in inputs.values()} or {(np.size(data[names[0]]) if names else 0,)}
    if len(shapes) > 1 or len(shape := shapes.pop()) > 1:
        raise InputError(f"The columns {quoted(found.values())} must each occur once, with a value a row.")
    return shape[0], inputs


def _in_unit(cells: Any, name: str, own_name: str, units: Mapping[str, str]) -> Floats:
    given = unit_of(cells) or (split_name(name)[1] if name != own_name else None)
    values = np.atleast_1d(_numbers(getattr(cells, "magnitude", cells), f'Column "{name}"'))
    return convert_column(values, name, given, units.get(own_name) or split_name(own_name)[1], "the model")


def label_numbers(cells: Any, labels: Sequence[str]) -> Floats:
    """Return each cell's place among the labels. A table in which they all look like numbers holds them as such."""
    places = {label: float(place) for place, label in enumerate(labels)}
    texts = (number_text(c) if isinstance(c, float) else str(c) for c in np.atleast_1d(cells).tolist())
    return np.array([places.get(text, UNKNOWN_LABEL) for text in texts], dtype=np.float64)


def column_names(data: Any) -> list[str] | None:
    """Return the names in a mapping, a data frame, an Arrow table or a structured array."""
    names: Any
    if hasattr(data, "keys"):
        names = list(data.keys())
    else:
        fields = getattr(getattr(data, "dtype", None), "names", None)
        names = fields or getattr(data, "column_names", None) or getattr(data, "columns", None)
    # A frame made from a bare array has numbers for names.
    unnamed = names is None or (not isinstance(data, Mapping) and list(names) == list(range(len(names))))
    return None if unnamed else list(names)


def _numbers(values: Any, what: str) -> Floats:
    # NumPy would convert these in silence: to ticks of some clock, to the real part, and to what a mask hides.
    if getattr(getattr(values, "dtype", None), "kind", None) in ("m", "M", "c"):
        raise InputError(f"{what} holds {values.dtype} values. Convert them to real numbers first.")
    try:
        numbers = np.asarray(values, dtype=np.float64)
        return np.where(values.mask, np.nan, numbers) if np.ma.isMaskedArray(values) else numbers
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} holds something that is not a number: {error}.") from None
