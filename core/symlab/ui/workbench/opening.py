"""The dialog that opens an equation in the workbench."""

from functools import partial

import streamlit as st

from symlab.figures.text import code, metric_text
from symlab.study.scoring.scores import heading
from symlab.study.workbench import saved, sources
from symlab.tables.summary import counted
from symlab.ui import session
from symlab.ui.actions import action_button
from symlab.ui.deleting import delete_button
from symlab.ui.equation_picking import Choice, model_titles, upload_model
from symlab.ui.fields import select_or_none
from symlab.ui.workbench.state import open_address


@st.dialog("Open an equation", width="medium")
def open_dialog() -> None:
    views = {"A run": _run, "A model file": _model, "A new formula": _typed, "The paper": _paper}
    source = st.segmented_control("From", list(views), default="A run", required=True)
    with session.explained():
        views[source]()


def _pick(kind: str, label: str) -> Choice | None:
    titles = {choice: title for choice, title in model_titles().items() if choice.kind == kind}
    return st.selectbox(label, titles, format_func=titles.__getitem__) if titles else None


def _run() -> None:
    choice = _pick("run", "Run")
    if choice is None:
        session.lead_to_search("No search has finished a fit yet.")
        return
    results = session.results(session.store().run(choice.id))
    members, measure = (
        [fit.key for fit in results.members],
        heading("rmse", "", results.validation.is_weighted),
    )
    titles = {
        key: f"{fit.label} · {counted(fit.nodes, 'node')}"
        + (f" · validation {measure} {metric_text('rmse', fit.validation.rmse)}" if fit.validation else "")
        + (" · in the model" if key in members else "")
        for key, fit in ((key, results.scored[key]) for key in [*members, *results.scored])
    }
    key = st.selectbox("Fit (trial.fold)", titles, format_func=titles.__getitem__)
    sizes = [point.equation.nodes for point in results.fit_store.fit(key).front]
    own, title = "The fit's own equation", partial(counted, noun="node")
    nodes = select_or_none("Or a point of its front", sizes, None, own, format_func=title)
    if action_button("Open", choice, type="primary"):
        open_address({"run": choice.id, "trial": key.trial, "fold": key.fold, "nodes": nodes})


def _model() -> None:
    if uploaded := upload_model("workbench-upload"):
        open_address({"model": uploaded.id})
    choice = _pick("model", "Saved model")
    if choice is None:
        st.caption("No model has been saved.")
        return
    member, model = 0, None
    with session.explained():
        model = choice.load()
    if model and len(model.equations) > 1:
        titles = [
            f"{number} · {counted(equation.nodes, 'node')}"
            for number, equation in enumerate(model.equations, 1)
        ]
        member = st.selectbox("Equation", range(len(titles)), format_func=titles.__getitem__)
    with st.container(horizontal=True):
        if action_button("Open", choice, type="primary", disabled=model is None):
            open_address({"model": choice.id, "member": member})
        delete_button("model", choice.id, dict(saved.listed()).get(choice.id, choice.id))


def _typed() -> None:
    st.markdown(f"Start from nothing on the dataset in use, {code(session.dataset().name)}.")
    if st.button("Open", type="primary"):
        open_address({"dataset": session.dataset_id()})


def _paper() -> None:
    st.markdown("The paper's Equation 4, as a published reference. It was trained on all 13 positions.")
    if not sources.has_published_equation(session.dataset()):
        st.info("It is for the whole SuperCDMS table, which is not the dataset in use.")
        if not session.read_only():
            st.page_link("pages/data.py", label="Go to Data", icon=":material/table:")
    elif st.button("Open", type="primary"):
        open_address({"dataset": session.dataset_id(), "paper": 4})
