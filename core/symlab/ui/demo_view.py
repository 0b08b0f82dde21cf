"""The screen that the demo ends on."""

import streamlit as st

from symlab.study.analysis.residuals import held_out
from symlab.study.results import Results
from symlab.ui import result_figures, theme
from symlab.ui.equation_view import show_equation
from symlab.ui.score_tables import published_beside
from symlab.ui.text import plain

_NEXT = {
    "results": ("All the scores", "monitoring"),
    "events": ("Step through events", "target"),
    "workbench": ("Edit and export it", "construction"),
    "data": ("Try your own data", "table"),
}


def conclusion(results: Results) -> None:
    with st.container(border=True):
        for equation in results.equations:
            show_equation(equation, results.dataset.target, width=90)
    left, right = st.columns(2)
    with left:
        theme.show(result_figures.parity(results, held_out(results), 320))
    with right:
        theme.show(result_figures.against_peers(results, 320))
    easy = " The authors' three are easy ones, so read both." if published_beside(results) else ""
    second = "The second score is over the training positions, each left out in its turn."
    st.caption(plain(f"{results.split.description} {second}{easy}"))
    with st.container(horizontal=True):
        for page, (label, icon) in _NEXT.items():
            query = {} if page == "data" else {"run": results.run.id}
            st.page_link(f"pages/{page}.py", label=label, icon=f":material/{icon}:", query_params=query)
