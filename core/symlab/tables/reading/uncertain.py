"""Cells that hold a value with its error, such as 2.56(4) or 2.56 ± 0.04."""

from dataclasses import replace

import numpy as np
import pandas as pd

from symlab.names import split_name, with_unit
from symlab.tables.reading.numbers import UNCERTAIN
from symlab.tables.table import Table


def with_errors_apart(table: Table) -> Table:
    """Return the table with a column `V_error` behind each such column `V`, and suggested as its errors."""
    for column in table.columns:
        cells = table.typed.get(
            column, pd.Series() if table.is_numeric(column) else table.frame[column]
        ).dropna()
        error_column = with_unit(f"{split_name(column)[0]}_error", split_name(column)[1])
        if (
            2 * sum(bool(UNCERTAIN.fullmatch(cell)) for cell in cells[:100]) <= len(cells[:100])
            or error_column in table.columns
        ):
            continue
        texts = cells.str.replace(",", ".").str.replace("−", "-")
        parts = texts.str.extract(f"^{UNCERTAIN.pattern}$").reindex(table.frame.index)
        power = parts["power"].fillna("")
        # In brackets, digits without a point count in the value's last place.
        places = parts["value"].str.partition(".")[2].str.len() * ~parts["digits"].str.contains(
            ".", regex=False
        )
        values, errors, digits = (
            (parts[part] + power).astype(np.float64) for part in ("value", "error", "digits")
        )
        frame = table.frame.assign(
            **{column: values.fillna(pd.Series(table.numbers(column))).astype(np.float64)}
        )
        frame.insert(
            frame.columns.get_loc(column) + 1,
            error_column,
            errors.fillna(digits / 10.0**places).astype(np.float64),
        )
        table = replace(
            table,
            frame=frame,
            typed={**table.typed, column: cells[values[cells.index].isna()]},
            units={**table.units, **({error_column: table.units[column]} if column in table.units else {})},
            roles=replace(
                table.roles, feature_errors=(*table.roles.feature_errors, f"{column}={error_column}")
            ),
        )
    return table
