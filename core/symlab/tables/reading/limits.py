"""The largest tables that symlab reads."""

from symlab.errors import InputError

MAX_BYTES = 2 * 10**9  # of a file, packed or unpacked
MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 250_000_000
MAX_SHEET_CELLS = 25_000_000  # a workbook is held whole, at 32 bytes a cell
MAX_HEPDATA_BYTES = 5 * 10**7  # held whole
MAX_SKIP = 50_000  # lines above the header
MAX_LINE = 1_000_000  # characters


def check_bytes(name: str, size: int, unpacked: bool = False, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        raise InputError(
            f"{name} {'unpacks to more than' if unpacked else 'is larger than'} the limit of "
            f"{limit / 1e9:g} GB. Save fewer rows or columns."
        )


def check_shape(name: str, rows: int, columns: int, max_cells: int | None = None) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, max_cells or MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{name} has more than the limit of {limit:,} {what}. Save a part of it.")
