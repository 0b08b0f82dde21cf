"""The tabs of the Equations page."""

from functools import partial

import numpy as np
import streamlit as st

from symlab.figures import score_tables
from symlab.figures.search_figures import front_figure
from symlab.figures.text import code, plain
from symlab.model import Equation
from symlab.study.analysis.fronts import marked, validation_errors
from symlab.study.launching import finalise, finalise_equation
from symlab.study.results import Results
from symlab.study.results import choose as choose_fits
from symlab.study.scoring.scores import likelihood_leads
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import FitRecord, rank_fits
from symlab.tables.summary import counted
from symlab.ui import address, charts, live, session
from symlab.ui.actions import action_button, start_button
from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equation_view import choose_notation, show_found, show_mean
from symlab.ui.fields import Form, choose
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
    fits = _fits_by_label(results)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        titles = {label: fit.label for label, fit in fits.items()}
        key = fits[choose("fit", "Fit (trial.fold)", titles, width=220)].key
    points = results.fit_store.fit(key).front
    if not points:
        st.info("This fit has no front.")
        return
    sizes = {str(point.equation.nodes): point.equation for point in points}
    with row:
        titles = {size: counted(int(size), "node") for size in sizes}
        equation = sizes[
            choose("nodes", "Size", titles, str(points[marked(points)[0]].equation.nodes), width=140)
        ]
        st.caption("The best equation at each size. Click a point to read it; the marked one is shown first.")
    if key != results.members[0].key:
        address.write("nodes", str(equation.nodes))
    chart = f"front-{results.run.id}-{key.label}"

    def take_click() -> None:
        for point in st.session_state[chart].selection.points[:1]:
            address.write("nodes", str(int(point["x"])))

    figure = front_figure(results, points, validation_errors(results, key, points), 320)
    charts.show(figure, chart, on_select=take_click, selection_mode="points")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{counted(equation.nodes, 'node')}**")
        link_to_workbench(results, key, equation.nodes)
        if not session.read_only():
            query = {"run": results.run.id, "tab": "choose", "fit": key.label, "nodes": str(equation.nodes)}
            st.page_link(
                "pages/equations.py", label="Finalise it", icon=":material/flag:", query_params=query
            )
    show_found(results, equation)


def _fits_by_label(results: Results) -> dict[str, FitRecord]:
    """Return every fit that has an equation, the model's first."""
    return {fit.key.label: fit for fit in (*results.members, *results.scored.values())}


def _picked_on_front(results: Results) -> tuple[FitRecord, Equation] | None:
    """Return the point of a front that the address names, with its fit."""
    fit = _fits_by_label(results).get(st.query_params.get("fit", results.members[0].key.label))
    points = results.fit_store.fit(fit.key).front if fit and "nodes" in st.query_params else ()
    picked = [point.equation for point in points if str(point.equation.nodes) == st.query_params["nodes"]]
    return (fit, picked[0]) if fit and picked else None


def choose_or_finalise(results: Results) -> None:
    _finalise(results)
    st.subheader("Combine other equations")
    st.caption("Only validation scores are shown, so that the test rows stay a fair test.")
    scores = {key: fit.validation for key, fit in results.scored.items() if fit.validation}
    ranked, unit = [fit.key for fit in rank_fits(results.scored.values())], results.dataset.unit
    by_likelihood = likelihood_leads(list(scores.values()))
    figures = {key: " ".join(score_tables.leading_figure(scores[key], unit, by_likelihood)) for key in ranked}
    titles = {
        key.label: f"fit {results.scored[key].label} · {figures[key]} · {counted(results.scored[key].nodes, 'node')}"
        for key in ranked
    }
    now = [fit.key.label for fit in results.members if fit.key.label in titles]
    earlier = [fit.key.label for fit in results.picked if fit.key.label in titles]
    picked = Form("combining", (results.run.id, earlier or now)).multiselect(
        "fits", "Equations, best first", list(titles), earlier or now, format_func=titles.__getitem__
    )
    with st.container(horizontal=True):
        keys = [key for key in ranked if key.label in picked]
        _choose_button("Use these", results, keys, bool(picked) and set(picked) != set(now))
        _choose_button("Back to the default", results, [], bool(results.chosen))


def _choose_button(label: str, results: Results, keys: list[FitKey], enabled: bool) -> None:
    if action_button(label, results.run.id, disabled=not enabled):
        choose_fits(session.store(), results.run.id, keys)
        st.rerun()


def _finalise(results: Results) -> None:
    st.subheader("Finalise")
    if results.run.active:
        live.follow(results.run)
        return
    form, picked = Form("finalising", results.run.id), _picked_on_front(results)
    kinds = {"search": "One more search, with the best trial's hyperparameters"}
    if picked:
        size = counted(picked[1].nodes, "node")
        kinds = {"picked": f"The equation picked on the Front: {size} of fit {picked[0].label}", **kinds}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = form.select("from", "Take it from", kinds, next(iter(kinds)), width=420)
        rows = form.select("rows", "Fit it on", _FINAL_ROWS, "training", width=280)
        if picked and kind == "picked":
            start = partial(finalise_equation, results, picked[1], rows)
            start_button("Finalise", (results.run.id, picked[0].key, picked[1].nodes), start, _show_model)
        else:
            done = bool(results.final) and results.settings.final_rows == rows
            search = partial(finalise, session.store(), results.run.id, rows)
            start_button("Finalise", results.run.id, search, disabled=done)
    if picked and kind == "picked":
        st.caption(
            "Its form stays, and its parameters are fitted anew, on each fold too. That makes a run of its own on "
            "the same split, and this one stays as it is."
        )
        show_found(results, picked[1])
        return
    st.caption(
        "The equation that it finds carries that trial's cross-validated error. To keep the form of one that you "
        "have seen, pick it on the Front."
    )
    if results.final and not results.found_nothing:
        show_found(results, results.equations[0])


def _show_model(run_id: str) -> None:
    st.query_params.from_dict({"run": run_id})
