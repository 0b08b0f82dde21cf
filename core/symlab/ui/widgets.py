"""Small widgets that several pages share."""

import re
from collections.abc import Mapping
from typing import TypeVar

import pandas as pd
import streamlit as st

from symlab.figures.score_tables import ABOUT_LIKELIHOOD, headlines
from symlab.figures.text import html_table, plain
from symlab.study.results import Results
from symlab.study.storage.keys import FitKey
from symlab.ui import address

View = TypeVar("View")


def show_table(table: pd.DataFrame) -> None:
    """Show a table of text. `st.table` would parse each cell as Markdown, which is slow."""
    st.html(html_table(table))


def open_tab(views: Mapping[str, View], page: str) -> View:
    """Draw a tab for each title, and return the open one's view, so that only its content is computed.

    The address names the open tab by the first word of its title.
    """
    key, titles = f"{page}-tab", {_word(title): title for title in views}
    if address.leads(key) or st.session_state.get(key) not in views:
        st.session_state[key] = titles.get(st.query_params.get("tab", ""), next(iter(views)))
    st.tabs(list(views), key=key, on_change="rerun")
    title = st.session_state[key]
    address.write("tab", None if title == next(iter(views)) else _word(title))
    return views[title]


def _word(title: str) -> str:
    return re.split(r"\W", title.lower())[0]


def choose_view(views: Mapping[str, View], key: str) -> View:
    """Draw a switch between figures, and return the chosen one's view."""
    titles = list(views)
    chosen = st.segmented_control(
        "Figure",
        titles,
        default=titles[0],
        required=True,
        key=f"{key}-{titles}",
        label_visibility="collapsed",
    )
    return views[chosen]


def show_warnings(results: Results) -> None:
    """Say so if the search failed, or if its equation misses something."""
    if results.warnings:
        (st.error if results.failure else st.warning)(plain(" ".join(results.warnings)))


def show_headlines(results: Results) -> None:
    """Say the model's scores in a sentence each, beside what they have to beat."""
    sentences = (f"**{plain(figure)}**{plain(rest)}" for figure, rest in headlines(results))
    st.markdown(
        "\n\n".join(sentences),
        help=ABOUT_LIKELIHOOD if results.by_likelihood and not results.dataset.classes else None,
    )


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
