"""What the estimator is handed, as rows for the engine."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from symlab.arrays import Floats, Ints
from symlab.engine.copies import without_copies
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.model.inputs import Labels, label_numbers
from symlab.names import quoted, split_name

_EPOCH, _SECOND = "1970-01-01T00:00:00Z", pd.Timedelta(seconds=1)


def unmasked(values: Any) -> Any:
    """Refuse masked entries, whose hidden values scikit-learn would use."""
    if np.ma.isMaskedArray(values) and values.mask.any():
        raise InputError("Some values are masked. Drop their rows first.")
    return values


def in_seconds(X: Any) -> tuple[Any, dict[int, str]]:
    """Return a table with its dates and durations in seconds, whatever their resolution, and those columns' units."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM" and X.ndim == 2:
        table, units = in_seconds(pd.DataFrame(X))
        return table.to_numpy(), units
    kinds = [dtype.kind for dtype in X.dtypes] if isinstance(X, pd.DataFrame) else []
    units = {i: f"s since {_EPOCH}" if kind == "M" else "s" for i, kind in enumerate(kinds) if kind in "mM"}
    X = X.copy() if units else X
    for index in units:
        times = X.iloc[:, index]
        elapsed = pd.to_datetime(times, utc=True) - pd.Timestamp(_EPOCH) if kinds[index] == "M" else times
        X.isetitem(index, (elapsed / _SECOND).to_numpy(dtype=np.float64, na_value=np.nan))
    return X, units


def with_numbered_labels(X: Any, known: Labels | None = None) -> tuple[Any, dict[int, tuple[str, ...]]]:
    """Return a table in which a cell of text is its place among its column's labels, and those labels.

    They are the `known` ones, by column, or else those that occur.
    """
    if not isinstance(X, pd.DataFrame):
        return X, {}
    labels, X = {}, X.copy()
    for index, name in enumerate(X.columns):
        cells = X.iloc[:, index]
        if name in known if known else not pd.api.types.is_numeric_dtype(cells):
            labels[index] = known[name] if known else tuple(sorted(cells.dropna().astype(str).unique()))
            X.isetitem(index, np.where(cells.isna(), np.nan, label_numbers(cells, labels[index])))
    return X, labels


def texts(given: Any, name: str) -> tuple[str, ...]:
    entries = (
        (given,) if isinstance(given, str) else tuple(given) if isinstance(given, Iterable) else (given,)
    )
    if given is not None and not all(isinstance(entry, str) for entry in entries):
        raise InputError(f"{name} is {given!r}, but must be a list of texts.")
    return () if given is None else entries


def ranges(domain: Any) -> dict[str, tuple[float, float]]:
    try:
        return {str(name): (float(low), float(high)) for name, (low, high) in dict(domain or {}).items()}
    except (TypeError, ValueError):
        raise InputError(f'domain is {domain!r}, but must be like {{"x": (0, 10)}}.') from None


def read_units(given: Any, columns: Sequence[str], target: str) -> tuple[dict[str, str], str | None]:
    """Return the columns' units and the target's. Those that are given override those in names such as `t [s]`."""
    if not isinstance(given := given or {}, Mapping) or not all(
        isinstance(unit, str) for unit in given.values()
    ):
        raise InputError(f'units is {given!r}, but must be like {{"t": "s", "{target}": "m"}}.')
    # An unnamed target is y, and so may a coordinate be.
    own = [name for name in (target, "y", "y_target") if name not in columns]
    if strange := [name for name in given if name not in (*columns, *own)]:
        raise InputError(f"units names {quoted(strange)}, but the columns are {quoted([*columns, own[0]])}.")
    units = {name: unit for name in columns if (unit := given.get(name) or split_name(name)[1])}
    return units, next((given[name] for name in own if name in given), split_name(target)[1])


def as_problem(
    X: Floats, y: Floats, columns: tuple[str, ...], weights: Any, groups: Any, errors: Any
) -> Problem:
    """Return the rows in a fixed order, so that neither their order, nor a repeat in place of a weight, matters."""
    if weights is not None and errors is not None:
        raise InputError(
            "Give sample_weight or errors, not both: errors already say how much each row counts."
        )
    weights = np.ones(len(y)) if weights is None else _per_row(weights, len(y), "sample_weight")
    if (weights < 0).any() or not weights.any():
        raise InputError("sample_weight may not be negative, and some weight must be above zero.")
    if errors is not None:
        is_pair = np.ndim(errors) == 2 or (isinstance(errors, tuple) and len(errors) == 2)
        sides = np.array([_per_row(side, len(y), "errors") for side in (errors if is_pair else [errors])])
        if len(sides) > 2 or (sides <= 0).any():
            raise InputError("errors must be above zero: one for each row, or a pair (below, above) of such.")
        weights, errors = sides.mean(axis=0) ** -2.0, sides if len(sides) == 2 else sides[0]
    labels = _group_numbers(groups, y)
    rows = np.flatnonzero(weights > 0)
    table = np.ascontiguousarray(np.column_stack([X, y, labels, weights])[rows], dtype=np.float64)
    rows = rows[np.argsort(table.view(f"V{table.shape[1] * table.itemsize}").ravel(), kind="stable")]
    numbers = np.unique(labels[rows], return_inverse=True)[1].astype(np.int64)
    return without_copies(
        Problem(
            X[rows],
            y[rows],
            columns,
            numbers if numbers.any() else None,
            weights[rows] if np.ptp(weights[rows]) else None,
            None if errors is None else errors[..., rows],
        )
    )


def _per_row(values: Any, rows: int, name: str) -> Floats:
    values = np.full(rows, values) if isinstance(values, Real) else unmasked(values)
    checked = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if checked.shape != (rows,):
        raise InputError(f"{name} has the shape {checked.shape}, but there are {rows} rows.")
    return np.asarray(checked)


def _group_numbers(groups: Any, y: Floats) -> Ints:
    if groups is None:
        return np.zeros(len(y), dtype=np.int64)
    check_consistent_length(y, groups)
    labels = pd.factorize(column_or_1d(np.asarray(groups)), sort=True)[0]
    if (labels < 0).any():
        raise InputError(f"groups has no label for row {labels.argmin()}. Give every row one.")
    return labels
