"""Targets that are outcomes of trials: one of two classes, or successes out of a number of trials."""

from dataclasses import replace

import numpy as np
import pandas as pd

from symlab.arrays import Mask
from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.names import quoted
from symlab.tables.request import Description
from symlab.tables.table import Table

# In fewer rows than this, two values may be chance.
_FEWEST_ROWS = 10
_MOST_NAMED_AS_CLASSES = 30
_ROWS_FOR_A_GLANCE = 1000


def classes_of(table: Table, target: str, rows: Mask, description: Description) -> tuple[str, ...]:
    """Return the two classes that these rows' target has, or none if it is a quantity.

    The second is the signal: the larger number, or the later text in the alphabet.
    """
    cells = table.frame[target]
    if not table.is_numeric(target):
        labels = sorted(cells[rows].dropna().unique(), key=str.casefold)
        if 2 < len(labels) <= min(_MOST_NAMED_AS_CLASSES, rows.sum() / 3):
            raise InputError(
                f'"{target}" has {len(labels)} classes ({quoted(labels, 5)}), and one equation can separate only two. '
                f'Keep two of them with a cut, such as {target} != "{labels[-1]}".'
            )
        return tuple(labels) if len(labels) == 2 else ()
    has_errors = (
        description.errors or description.errors_above or description.covariance or table.roles.errors
    )
    if (
        description.as_numbers
        or has_errors
        or description.bins
        or table.roles.bins
        or rows.sum() < _FEWEST_ROWS
    ):
        return ()
    values = cells.to_numpy()[rows]
    values = values[~np.isnan(values)]
    if len(pd.unique(values[:_ROWS_FOR_A_GLANCE])) > 2 or len(levels := pd.unique(values)) != 2:
        return ()
    return tuple(map(number_text, sorted(levels)))


def with_classes_numbered(table: Table, target: str, classes: tuple[str, ...]) -> Table:
    """Return the table with 0 and 1 for the classes, and NaN for any other value."""
    keys = pd.to_numeric(classes, errors="coerce") if table.is_numeric(target) else classes
    numbered = table.frame[target].map(dict(zip(keys, (0.0, 1.0), strict=True))).astype(np.float64)
    return replace(table, frame=table.frame.assign(**{target: numbered}))


def with_shares(table: Table, target: str, trials: str, rows: Mask) -> Table:
    """Return the table with the target as a share of its trials. It may be that share already."""
    successes, totals = table.numbers(target), table.numbers(trials)
    are_shares = (successes[rows] % 1 > 0).any() and not (successes[rows] > 1).any()
    with np.errstate(all="ignore"):
        shares = (
            successes
            if are_shares
            else np.where(totals == 0, np.where(successes == 0, 0, np.inf), successes / totals)
        )
    wrong = rows & ((shares < 0) | (shares > 1) | (totals % 1 > 0) | ((successes % 1 > 0) & ~are_shares))
    if wrong.any():
        first = int(wrong.argmax())
        raise InputError(
            f'{table.place(first).capitalize()}: "{target}" is {successes[first]:g} out of {totals[first]:g}. '
            f"Successes are a whole number from 0 up to the trials. Fix the {wrong.sum():,} such rows."
        )
    return replace(table, frame=table.frame.assign(**{target: shares}))
