"""A covariance matrix of the target's errors, in the order of a table's rows."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.tables.reading.files import Upload, read_file
from symlab.tables.request import Reading
from symlab.tables.table import Table

MOST_ROWS = 2000
# A matrix that was written with few digits is symmetric, and positive, only to this share of the errors.
_ROUNDING = 1e-3
_SINGULAR = 1e-10


def read_covariance(file: Path | Upload, table: Table) -> Table:
    """Return the table with the matrix in a file, which is read like any table.

    Labels of rows and columns are passed over. The numbers may also stand in one column, after their count of rows,
    as cosmologists publish them.
    """
    rows = _checked_size(table)
    matrix = read_file(file, Reading())
    numbers = matrix.frame[[name for name in matrix.columns if matrix.is_numeric(name)]].to_numpy(
        dtype=np.float64
    )
    if numbers.shape[1] == 1 and len(numbers) - rows**2 in (0, 1):
        numbers = numbers[-(rows**2) :].reshape(rows, rows)
    # Whatever is one too many is a first row or column of labels, if it counts the others.
    for axis in (1, 0):
        if numbers.shape[axis] == rows + 1 and (np.diff(numbers.take(0, axis)[-rows:]) == 1).all():
            numbers = np.delete(numbers, 0, axis)
    return with_covariance(table, numbers, f'"{file.name}"')


def with_covariance(table: Table, matrix: Any, name: str = "The covariance") -> Table:
    """Return the table with this matrix, or explain why it cannot be the covariance of its rows."""
    rows = _checked_size(table)
    try:
        numbers = np.array(matrix, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a file's name, or a square matrix of numbers.") from None
    if numbers.shape != (rows, rows):
        raise InputError(
            f"{name} has {' × '.join(map(str, numbers.shape)) or 'one'} numbers, but {table.name} has {rows:,} rows. "
            f"It needs {rows} × {rows}, in the order of the table's rows before any cut."
        )
    sizes = np.sqrt(np.abs(numbers.diagonal()))
    faults = {
        "is not a number": ~np.isfinite(numbers),
        "is a negative variance": np.diag(numbers.diagonal() < 0),
        "differs from its mirror image, so the matrix is not symmetric": np.abs(numbers - numbers.T)
        > _ROUNDING * sizes * sizes[:, None],
    }
    for fault, places in faults.items():
        if places.any():
            row, column = np.argwhere(places)[0] + 1
            raise InputError(f"{name}, row {row}, column {column}: the entry {fault}.")
    return replace(table, covariance=(numbers + numbers.T) / 2)


def check_positive(covariance: Floats) -> None:
    """Refuse a covariance, with any other errors added, by which some combination of the rows has no variance."""
    sizes = np.sqrt(covariance.diagonal())
    least = np.linalg.eigvalsh(covariance / sizes / sizes[:, None])[0] if sizes.all() else 0.0
    if not _SINGULAR < least < math.inf:
        raise InputError(
            "The covariance is not positive definite: some combination of the rows has no variance, or a negative one. "
            "If the matrix holds only the systematic errors, give the statistical ones too (--errors)."
        )


def _checked_size(table: Table) -> int:
    if (rows := len(table.frame)) > MOST_ROWS:
        raise InputError(f"A covariance matrix may have {MOST_ROWS:,} rows, but {table.name} has {rows:,}.")
    return rows
