"""The tabs of the Equations page."""

import numpy as np
import streamlit as st

from symlab.figures import score_tables
from symlab.figures.search_figures import error_title, front_figure
from symlab.figures.text import code, plain
from symlab.study.analysis.fronts import marked, validation_errors
from symlab.study.analysis.verdict import RIVALS
from symlab.study.launching import finalise
from symlab.study.results import Results, choose
from symlab.study.scores import likelihood_leads
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import rank_fits
from symlab.tables.summary import counted
from symlab.ui import charts, live, session
from symlab.ui.equation_view import choose_notation, show_equation
from symlab.ui.fit_view import show_fit_figure, show_parameters
from symlab.ui.widgets import link_to_workbench, show_table, show_warnings

_FINAL_ROWS = {"training": "All training rows", "all": "Every row, which leaves no test"}


def members(results: Results) -> None:
    show_warnings(results)
    if not results.found_nothing:
        _own_equations(results)
        _fit(results)
    for other in session.other_targets(results.run.id):
        with st.container(border=True):
            link = f"Target {code(other.dataset.target)}, on the same split"
            st.page_link("pages/equations.py", label=link, query_params={"run": other.run.id})
            show_warnings(other)
            for index, equation in enumerate(() if other.found_nothing else other.equations):
                show_equation(equation, other.dataset.target, key=f"{other.run.id}-{index}")


def _fit(results: Results) -> None:
    """Show the parameters and the rivals beside the curve and the pulls."""
    if not (good := results.goodness):
        return
    numbers, figure = (st.container(), None) if results.is_scan else st.columns([2, 3], gap="large")
    with numbers:
        if results.equations[0].parameters:
            named = results.equations[0].typeset(
                results.dataset.target, symbols=True, width=50 if figure else 100
            )
            st.latex(named.latex(named.equation + named.parts), width="content")
        show_parameters(good, "model")
        if results.rivals:
            st.markdown(RIVALS)
        for index, rival in enumerate(results.rivals):
            show_equation(rival, results.dataset.target, raw=True, width=50, key=f"rival-{index}")
    if figure:
        with figure:
            show_fit_figure(good, f"model-{results.run.id}")


def _own_equations(results: Results) -> None:
    (name, ours), (_, linear) = (
        score_tables.leading_figure(score, results.dataset.unit, results.by_likelihood)
        for score in (results.validation, results.linear_validation)
    )
    st.markdown(
        plain(f"{results.origin} {name}, {results.validation_label}: {ours}. Linear regression: {linear}.")
    )
    notation = choose_notation("notation", scaled=any(equation.scaling for equation in results.equations))
    for index, (fit, equation) in enumerate(zip(results.members, results.equations, strict=True), start=1):
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                sizes = counted(fit.nodes, "node"), counted(len(equation.variables), "variable")
                facts = " · ".join([f"fit {fit.key.label}", *sizes])
                st.markdown(f"**Equation {index}** :gray[· {facts}]", width="stretch")
                link_to_workbench(results, fit.key)
            show_equation(equation, results.dataset.target, *notation, key=str(index))


def scores(results: Results) -> None:
    if results.test:
        st.subheader(results.test_label.capitalize())
        show_table(score_tables.member_scores(results, ~results.fitted))
    st.subheader("Entire dataset")
    st.caption("As in the paper's Table 8. This includes the training rows, so it is optimistic.")
    show_table(score_tables.member_scores(results, np.ones_like(results.fitted)))


def variables(results: Results) -> None:
    table = score_tables.variable_use(results)
    unused = [
        name for name in results.dataset.features if not any(name in e.variables for e in results.equations)
    ]
    show_table(table)
    if unused:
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
    figure = front_figure(points, error_title(results), validation_errors(results, key, points), 320)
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
        st.markdown(f"**{equation.nodes} nodes**")
        link_to_workbench(results, key, equation.nodes)
    show_equation(equation, results.dataset.target)


def choose_or_finalise(results: Results) -> None:
    _finalise(results)
    st.subheader("Combine other equations")
    st.caption("Only validation scores are shown, so that the test rows stay a fair test.")
    scores = {key: fit.validation for key, fit in results.scored.items() if fit.validation}
    ranked, unit = [fit.key for fit in rank_fits(results.scored.values())], results.dataset.unit
    by_likelihood = likelihood_leads(list(scores.values()))
    figures = {key: " ".join(score_tables.leading_figure(scores[key], unit, by_likelihood)) for key in ranked}
    titles = {
        key.label: f"fit {key.label} · {figures[key]} · {results.scored[key].nodes} nodes" for key in ranked
    }
    now = [fit.key.label for fit in results.members if fit.key.label in titles]
    earlier = [fit.key.label for fit in results.picked if fit.key.label in titles]
    picked = st.multiselect("Equations, best first", list(titles), earlier or now, titles.__getitem__)
    with st.container(horizontal=True):
        keys = [key for key in ranked if key.label in picked]
        _choose_button("Use these", results, keys, bool(picked) and set(picked) != set(now))
        _choose_button("Back to the default", results, [], bool(results.chosen))


def _choose_button(label: str, results: Results, keys: list[FitKey], enabled: bool) -> None:
    if st.button(label, disabled=session.read_only() or not enabled):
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
        if st.button("Finalise", type="primary", disabled=session.read_only() or done):
            finalise(session.store(), results.run.id, rows)
            st.rerun()
    if results.final and not results.found_nothing:
        show_equation(results.equations[0], results.dataset.target)
