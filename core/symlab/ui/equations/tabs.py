"""The tabs of the Equations page."""

import numpy as np
import streamlit as st

from symlab.figures import score_tables
from symlab.figures.search_figures import front_figure
from symlab.figures.text import code, plain
from symlab.study.analysis.fronts import marked, validation_errors
from symlab.study.launching import finalise
from symlab.study.results import Results, choose
from symlab.study.scores import likelihood_leads
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import rank_fits
from symlab.tables.summary import counted
from symlab.ui import charts, live, session
from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equation_view import choose_notation, show_found, show_mean
from symlab.ui.widgets import link_to_workbench, show_headlines, show_table, show_warnings

_FINAL_ROWS = {"training": "All training rows", "all": "Every row, which leaves no test"}


def model(results: Results) -> None:
    show_warnings(results)
    if results.found_nothing:
        return
    equations, several = results.equations, len(results.equations) > 1
    with st.container(border=True):
        place = st.container()
        if several:
            show_mean(results.dataset.target, len(equations))
        st.caption(results.origin)
        show_headlines(results)
    notation = choose_notation("notation", any(e.scaling for e in equations), results.is_evolved)
    for index, (fit, equation) in enumerate(zip(results.members, equations, strict=True), start=1):
        with st.container(border=True) if several else place:
            show_found(results, equation, notation, member=index if several else None, key=str(index))
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(plain(score_tables.member_facts(results, fit, equation)), width="stretch")
                link_to_workbench(results, fit.key)
    with st.expander("Scores and variables of each equation", key="members", on_change="rerun") as folded:
        if folded.open:
            _scores_and_variables(results)
    st.subheader("Take it away")
    show_downloads(results.model, results.run.name, "model")


def _scores_and_variables(results: Results) -> None:
    if results.test:
        st.markdown(f"**{results.test_label.capitalize()}**")
        show_table(score_tables.member_scores(results, ~results.fitted))
    st.markdown(
        "**Entire dataset**, as in the paper's Table 8. It includes the training rows, so it is optimistic."
    )
    show_table(score_tables.member_scores(results, np.ones_like(results.fitted)))
    show_table(score_tables.variable_use(results))
    used = {name for equation in results.equations for name in equation.variables}
    if unused := [name for name in results.dataset.features if name not in used]:
        st.markdown("Not used: " + ", ".join(map(code, unused)))


def front(results: Results) -> None:
    keys = list(dict.fromkeys([*(fit.key for fit in results.members), *results.scored]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = st.selectbox("Fit (trial.fold)", keys, format_func=lambda key: key.label, width=200)
        st.caption("The best equation at each size. Click a point to read it; the marked one is shown first.")
    points = results.fit_store.fit(key).front
    if not points:
        st.info("This fit has no front.")
        return
    figure = front_figure(results, points, validation_errors(results, key, points), 320)
    event = charts.show(
        figure, f"front-{results.run.id}-{key.label}", on_select="rerun", selection_mode="points"
    )
    clicked = [
        point["point_index"]
        for point in event.selection.points
        if point["curve_number"] < len(figure.data) - 1
    ]
    equation = points[min(clicked[0], len(points) - 1) if clicked else marked(points)[0]].equation
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{counted(equation.nodes, 'node')}**")
        link_to_workbench(results, key, equation.nodes)
    show_found(results, equation)


def choose_or_finalise(results: Results) -> None:
    _finalise(results)
    st.subheader("Combine other equations")
    st.caption("Only validation scores are shown, so that the test rows stay a fair test.")
    scores = {key: fit.validation for key, fit in results.scored.items() if fit.validation}
    ranked, unit = [fit.key for fit in rank_fits(results.scored.values())], results.dataset.unit
    by_likelihood = likelihood_leads(list(scores.values()))
    figures = {key: " ".join(score_tables.leading_figure(scores[key], unit, by_likelihood)) for key in ranked}
    titles = {
        key.label: f"fit {key.label} · {figures[key]} · {counted(results.scored[key].nodes, 'node')}"
        for key in ranked
    }
    now = [fit.key.label for fit in results.members if fit.key.label in titles]
    earlier = [fit.key.label for fit in results.picked if fit.key.label in titles]
    picked = st.multiselect("Equations, best first", list(titles), earlier or now, titles.__getitem__)
    with st.container(horizontal=True):
        keys = [key for key in ranked if key.label in picked]
        _choose_button("Use these", results, keys, bool(picked) and set(picked) != set(now))
        _choose_button("Back to the default", results, [], bool(results.chosen))


def _choose_button(label: str, results: Results, keys: list[FitKey], enabled: bool) -> None:
    if st.button(label, disabled=not enabled):
        choose(session.store(), results.run.id, keys)
        st.rerun()


def _finalise(results: Results) -> None:
    st.subheader("Finalise")
    if results.run.active:
        live.follow(results.run)
        return
    st.caption(
        "Fit one equation with the best trial's hyperparameters. It carries that trial's cross-validated error."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        rows = st.selectbox("Fit it on", list(_FINAL_ROWS), format_func=_FINAL_ROWS.__getitem__, width=320)
        done = bool(results.final) and results.settings.final_rows == rows
        if st.button("Finalise", type="primary", disabled=done):
            finalise(session.store(), results.run.id, rows)
            st.rerun()
    if results.final and not results.found_nothing:
        show_found(results, results.equations[0])
