"""Rival formulas side by side: a field for the user's own, the table, and one figure."""

from collections.abc import Callable, Sequence

import streamlit as st

from symlab.figures.parameter_table import comparison_table
from symlab.figures.text import plain
from symlab.study.fits.comparison import Comparison
from symlab.ui import session
from symlab.ui.fields import Form
from symlab.ui.fit_view import show_curve
from symlab.ui.widgets import show_table


def show_comparison(compare: Callable[[Sequence[str]], Comparison | None], subject: object, key: str) -> None:
    """Draw it. `compare` fits the typed formulas, and is called again only once they or the `subject` change."""
    typed = Form("versus").multiselect(
        "formulas",
        "Compare with formulas of your own",
        [],
        accept_new_options=True,
        placeholder="Type a formula, such as a + b*X0, and press Enter",
        help="Each is fitted to the same rows, under the same noise.",
    )
    with session.explained():
        kept = st.session_state.get(f"{key}-comparison")
        if kept is None or kept[0] != (subject, typed):
            with st.spinner("Fitting…"):
                kept = st.session_state[f"{key}-comparison"] = (subject, typed), compare(typed)
        if comparison := kept[1]:
            table, figure = st.columns(2, gap="medium")
            with table:
                show_table(comparison_table(comparison))
                st.markdown(plain(" ".join(comparison.sentences())))
            with figure:
                show_curve(comparison.entrants[0].goodness, f"{key}-versus", comparison.curves)
