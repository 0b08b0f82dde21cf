"""The parts of the Skeletons page."""

from functools import lru_cache, partial

import pandas as pd
import streamlit as st

from symlab.expression.program import Program
from symlab.figures.score_tables import linear_cell, metric_cells, text_table
from symlab.figures.skeleton_figures import sets_figure
from symlab.figures.text import code, duration, metric_text, number, plain
from symlab.model import Model
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.sets import SETS
from symlab.skeletons.truth import known_formula, true_skeleton
from symlab.study.skeleton_run import SkeletonResults, start_merge
from symlab.study.skeleton_study import Scores
from symlab.study.storage.store import Run
from symlab.study.workbench import saved
from symlab.tables.dataset import Dataset
from symlab.tables.summary import counted
from symlab.ui import charts, live, session
from symlab.ui.actions import action_button, start_button
from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equation_view import show_equation
from symlab.ui.widgets import show_table

_SETS_AT_FIRST = 4
_VARIABLES_AT_ONCE = 4
# Outliers spoil R², but not the error beside the spread, which runs of format 1 lack.
_TRUSTED_R2, _TRUSTED_ERROR = 0.9, 0.2


def show_progress(run: Run) -> None:
    """Show how far an unfinished run is. The page reruns when there is more to show."""

    @st.fragment(run_every=1.0 if run.active else None)
    def refresh() -> None:
        now = session.as_it_stands(run) or run
        if run.active and (now is run or now.message != run.message):
            st.rerun()
        status = now.message or "Waiting to start…"
        status = status if run.active else f"{run.state.capitalize()}. {run.message}"
        st.progress(now.summary.get("share", 0.0), plain(f"{status} · {duration(now.seconds)}"))

    bar, buttons = st.columns([6, 1], vertical_alignment="bottom")
    with bar:
        refresh()
    with buttons:
        live.run_buttons(run)


def show_surrogate(results: SkeletonResults, dataset: Dataset) -> None:
    for note in results.notes:
        st.caption(plain(note))
    if not (scores := results.surrogate_scores.get("validation")):
        return
    unit = dataset.unit
    kind = "a symlab model" if results.stand_in else "a neural network"
    figures = f"RMSE {number(scores['rmse'], unit)}, R² {metric_text('r2', scores['r2'])}"
    linear = f"Linear regression: RMSE {number(scores['linear']['rmse'], unit)}."
    st.caption(plain(f"The surrogate is {kind}: {figures} on {scores['rows']}. {linear}"))
    if (scores["r2"] or 0) < _TRUSTED_R2 and scores.get("relative_error", 1) > _TRUSTED_ERROR:
        st.warning(
            "The surrogate misses much of the target. The skeletons describe it, so read them with care."
        )


def show_merge(results: SkeletonResults, dataset: Dataset) -> None:
    """Show the merged equation, or the button that asks for it."""
    run, model = results.run, results.model
    if model:
        with st.container(border=True):
            _show_model(model, dataset, run)
    elif run.state == "finished" and not session.read_only():
        with st.container(horizontal=True, vertical_alignment="center"):
            merge = partial(start_merge, session.store(), run.id)
            start_button("Merge into one equation", run.id, merge, icon=":material/merge:")
            st.caption("Joins the skeletons, and fits the result on the real rows.")


def _show_model(model: Model, dataset: Dataset, run: Run) -> None:
    (equation,) = model.equations
    st.markdown(f"**Merged equation**, {counted(equation.nodes, 'node')}")
    show_equation(equation, model.target, dataset=dataset)
    if equation.noise:
        st.caption(plain(f"Noise: {equation.noise.describe(dataset.unit)}."))
    show_table(_score_table(model.provenance["scores"], dataset.unit))
    if not session.read_only() and action_button(
        "Open in the workbench", run.id, icon=":material/construction:"
    ):
        session.use_dataset(run.dataset)
        address = {"model": saved.save(model, f"merged {run.name}"), "member": "0"}
        st.switch_page("pages/workbench.py", query_params=address)
    with st.expander("Download and export"):
        show_downloads(model, run.name, "skeleton-model")


def _score_table(scores: Scores, unit: str) -> pd.DataFrame:
    records = [
        {
            "rows": part["rows"],
            **metric_cells(part, unit, part["failed_rows"]),
            **linear_cell(part["linear"]["rmse"], unit),
        }
        for part in scores.values()
    ]
    return text_table(records)


def show_variables(results: SkeletonResults, dataset: Dataset) -> None:
    """Show every variable or, where there are many, a table of them and the one that is chosen."""
    explanations, key = results.explanations, f"skeleton-{results.run.id}"
    if len(dataset.features) > _VARIABLES_AT_ONCE and explanations:
        by_name = {each.column: each for each in sorted(explanations, key=lambda each: -each.effect)}
        with st.expander(f"All {len(by_name)} variables, strongest first"):
            _show_overview(list(by_name.values()), dataset)
        explanations = [by_name[st.selectbox("Variable", by_name, key=f"{key}-variable", width=320)]]
    for explanation in explanations:
        with st.container(border=True):
            _show_variable(explanation, dataset, f"{key}-{dataset.features.index(explanation.column)}")


def _show_overview(explanations: list[Explanation], dataset: Dataset) -> None:
    unit = dataset.unit
    records = [
        {
            "variable": code(each.column),
            "mean effect": plain(number(each.effect, unit)),
            "skeleton": _mathematics(each.candidates[0].fitted.program()) if each.candidates else "",
            "verdict": each.verdict,
        }
        for each in explanations
    ]
    st.table(pd.DataFrame(records), hide_index=True, border="horizontal")


def _show_variable(explanation: Explanation, dataset: Dataset, key: str) -> None:
    left, right = st.columns([6, 5], gap="medium")
    candidates, chosen = explanation.candidates, 0
    with right:
        st.subheader(plain(f"{dataset.target} against {explanation.column}"), anchor=False)
        if explanation.remark:
            st.info(explanation.remark)
        if candidates:
            chosen = _choose_candidate(explanation, dataset.unit, key)
        if formula := known_formula(dataset):
            truth = true_skeleton(
                formula, dataset.features.index(explanation.column), dataset.X[:: len(dataset.y) // SETS]
            )
            st.markdown(f"True skeleton: {_mathematics(truth)}")
    if sets := explanation.sets:
        with left:
            chart = st.container()
            with st.container(horizontal=True, vertical_alignment="center"):
                points = "measured" if sets.are_measured else "the surrogate"
                st.caption(f"Points: {points}, with the other variables fixed. Lines: the skeleton.")
                count = len(sets.y) if st.toggle("All sets", key=f"{key}-all") else _SETS_AT_FIRST
            with chart:
                candidate = candidates[chosen] if candidates else None
                charts.show(sets_figure(dataset, explanation.column, sets, candidate, count), f"{key}-figure")


def _choose_candidate(explanation: Explanation, unit: str, key: str) -> int:
    candidates = explanation.candidates[:4]
    captions = [
        plain(
            f"score {each.score:.2f} · correlation {each.correlation:.5f} · MAE {number(each.error, unit, 2)}"
        )
        for each in candidates
    ]
    return st.radio(
        f"Candidates, best first, with $x$ for {code(explanation.column)}",
        range(len(candidates)),
        format_func=lambda index: _mathematics(candidates[index].fitted.program()),
        captions=captions,
        key=f"{key}-candidate",
        help="The score is the logarithm of the error plus a price for each constant and function. Lower is better.",
    )


@lru_cache(maxsize=1024)
def _mathematics(skeleton: Program) -> str:
    from symlab.expression.printing.latex import to_latex

    symbols = {index: f"c_{{{index - 1}}}" if index else "x" for index in skeleton.variables}
    return f"${to_latex(skeleton, symbols, 4)}$"
