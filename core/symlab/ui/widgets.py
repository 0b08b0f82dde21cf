"""Small widgets that several pages share."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from symlab.figures.score_tables import published_beside
from symlab.figures.text import html_table, number, plain
from symlab.study.results import Results
from symlab.study.scores import METRICS, heading
from symlab.study.storage.keys import FitKey


def show_table(table: pd.DataFrame) -> None:
    """Show a table of text. `st.table` would parse each cell as Markdown, which is slow."""
    st.html(html_table(table))


def open_tab(titles: Sequence[str], key: str) -> str:
    """Draw a row of tabs and return the open one, so that only its content is computed."""
    tabs = st.tabs(titles, key=key, on_change="rerun")
    return next((title for title, tab in zip(titles, tabs, strict=True) if tab.open), titles[0])


def show_headline(results: Results) -> None:
    """Show the model's RMSE on test and validation rows, each beside what it has to beat."""
    unit, linear = results.dataset.unit, results.linear
    cards = []
    if results.test and linear.test:
        held = results.split.held_out
        where = (
            f"{len(held)} unseen positions"
            if held and results.dataset.group in (None, results.dataset.target)
            else results.test_label
        )
        beside = [f"linear regression: {number(linear.test.rmse, unit)}"]
        beside += [f"{f.name}: {number(f.rmse, unit)}" for f in published_beside(results)[:1]]
        cards.append((f"RMSE on {where}", results.test, beside))
    beside = [f"linear regression: {number(results.linear_validation.rmse, unit)}"]
    cards.append((f"RMSE, {results.validation_label}", results.validation, beside))
    for column, (title, score, notes) in zip(st.columns(len(cards), border=True), cards, strict=True):
        failed = [f"{score.failed:,} rows not computable, scored as the mean"] if score.failed else []
        column.metric(plain(title), plain(number(score.rmse, unit)))
        column.caption(plain(" · ".join(notes + failed)))


def show_trials(table: pd.DataFrame, unit: str) -> None:
    """Show `tuning.trial_table`."""
    titles = {name: f"validation {heading(name, unit)}" for name in METRICS} | {"noise": "± from folds"}
    config = {
        name: st.column_config.NumberColumn(titles.get(name), format="%.4g")
        for name in table.select_dtypes("float")
    }
    st.dataframe(table, hide_index=True, column_config=config)


def link_to_workbench(results: Results, key: FitKey, nodes: int | None = None) -> None:
    """Link to a fit's equation, or to the point of its front with this many nodes."""
    parameters = {"run": results.run.id, "trial": key.trial, "fold": key.fold} | (
        {"nodes": nodes} if nodes else {}
    )
    query = {name: str(value) for name, value in parameters.items()}
    st.page_link(
        "pages/workbench.py",
        label="Open in the workbench",
        icon=":material/construction:",
        query_params=query,
    )
