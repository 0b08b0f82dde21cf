"""Small widgets that several pages share."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from symlab.figures.score_tables import ABOUT_LIKELIHOOD, leading_figure, published_beside, without_wild_rows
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


def show_warnings(results: Results) -> None:
    """Say so if the search failed, or if its equation misses something."""
    if results.warnings:
        (st.error if results.failure else st.warning)(plain(" ".join(results.warnings)))


def show_headline(results: Results) -> None:
    """Show the model's leading figure on test and validation rows, each beside what it has to beat."""
    unit, linear = results.dataset.unit, results.linear
    cards = []
    if results.test and linear.test:
        held = results.split.held_out
        where = f"{len(held)} unseen positions" if held and results.is_scan else results.test_label
        cards.append((f" on {where}", results.test, linear.test, published_beside(results)[:1]))
    cards.append((f", {results.validation_label}", results.validation, results.linear_validation, []))
    for column, (rows, score, rival, published) in zip(
        st.columns(len(cards), border=True), cards, strict=True
    ):
        (name, ours), (_, theirs) = (leading_figure(s, unit, results.by_likelihood) for s in (score, rival))
        notes = [f"linear regression: {theirs}"]
        if results.by_likelihood:
            notes.append(without_wild_rows(score, unit) or f"RMSE {number(score.rmse, unit)}")
        notes += [f"{figure.name}: {number(figure.rmse, unit)}" for figure in published]
        notes += [f"{score.failed:,} rows not computable, scored as the mean"] if score.failed else []
        column.metric(
            plain(name + rows), plain(ours), help=ABOUT_LIKELIHOOD if results.by_likelihood else None
        )
        column.caption(plain(" · ".join(notes)))


def show_trials(table: pd.DataFrame, unit: str) -> None:
    """Show `tuning.trial_table`."""
    titles = {name: f"validation {heading(name, unit)}" for name in ("nll", *METRICS)} | {
        "noise": "± from folds"
    }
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
