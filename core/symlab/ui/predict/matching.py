"""The controls that say which column of the events is which of the model's, and in what unit."""

from collections.abc import Sequence
from itertools import cycle

import streamlit as st

from symlab.figures.text import code
from symlab.model import Model
from symlab.study.predicting.matching import ColumnMatch, columns_read, match_table
from symlab.tables.table import Table
from symlab.ui.fields import Form


def match_columns(
    models: Sequence[Model], table: Table, unknown: str | None
) -> dict[str, ColumnMatch] | None:
    """Draw a column and a unit for each that the models read, and return them once all have a column."""
    own_units, found = columns_read(models, unknown), match_table(models, table, {}, {}, unknown)
    needs_a_look = any(match.column != name for name, match in found.items())
    titles, matches = {"": "choose"} | {column: column for column in table.columns}, {}
    # What was said of one table is not taken for the next.
    form, about = Form("columns", (table.name, list(found))), f" in {table.name}"
    with st.expander("Which column is which, and its unit", expanded=needs_a_look):
        for (name, match), place in zip(found.items(), cycle(st.columns(2)), strict=False):
            with place, st.container(horizontal=True, wrap=False):
                column = form.select(name + about, f"Column for {code(name)}", titles, match.column or "")
                unit = ""
                if own_units[name] and column:
                    stated, hint = table.unit(column) or "", f"{own_units[name]}, assumed"
                    field = f"unit of {column} as {name}{about}"
                    unit = form.text(
                        field, f"Unit for {code(name)}", stated, placeholder=hint, max_chars=30, width=150
                    )
            matches[name] = ColumnMatch(column or None, unit.strip())
    if missing := [name for name, match in matches.items() if match.column is None]:
        st.info(
            f"The model reads {', '.join(map(code, missing))}, which {code(table.name)} lacks. Say above which "
            "column is which, or choose other events."
        )
        return None
    return matches
