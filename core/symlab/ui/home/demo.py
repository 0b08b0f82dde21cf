"""The demo: what is shown while it works, and the screen that it ends on."""

import streamlit as st

from symlab.figures import result_figures
from symlab.figures.detector import detector_figure
from symlab.figures.score_tables import published_beside
from symlab.figures.text import plain
from symlab.study.analysis.residuals import held_out
from symlab.study.results import Results
from symlab.study.search import Search
from symlab.study.storage.store import Run
from symlab.ui import charts, session
from symlab.ui.equation_view import show_equation

_NEXT = {
    "results": ("All the scores", "monitoring"),
    "events": ("Step through events", "target"),
    "workbench": ("Edit and export", "construction"),
    "data": ("Your own data", "table"),
}


def open_demo(started: tuple[str, str]) -> None:
    """Take what `start_demo` returns."""
    run_id, st.session_state["demo-obstacle"] = started
    session.use_run(run_id)
    session.link({"run": run_id})


def introduction(search: Search) -> None:
    words, drawing = st.columns([6, 5], gap="large", vertical_alignment="center")
    words.markdown(
        "Three source positions are **held out**: nothing in the search sees them.\n\n"
        "Five **folds** each leave out two of the other ten, to learn how well an equation carries over to a new "
        "position. A **final** fit then takes all ten.\n\n"
        "Each fit keeps a **front**: its best equation at every size."
    )
    tested = [float(position) for position in search.split.held_out]
    with drawing:
        charts.show(detector_figure(held_out=tested, height=440))


def conclusion(results: Results) -> None:
    with st.container(border=True, gap=None):
        for index, equation in enumerate(results.equations):
            show_equation(equation, results.dataset.target, key=str(index))
    left, right = st.columns(2)
    with left:
        charts.show(result_figures.parity(results, held_out(results), 320))
    with right:
        charts.show(result_figures.against_peers(results, 320))
    easy = " The authors' three are easy ones, so read both." if published_beside(results) else ""
    second = "The second score is over the training positions, each left out in its turn."
    st.caption(plain(f"{results.split.description} {second}{easy}"))


def next_steps(run: Run) -> None:
    with st.container(horizontal=True, horizontal_alignment="right", gap=None):
        for page, (label, icon) in _NEXT.items():
            query = {"run": run.id}
            st.page_link(f"pages/{page}.py", label=label, icon=f":material/{icon}:", query_params=query)
