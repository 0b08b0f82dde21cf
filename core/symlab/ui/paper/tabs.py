"""The parts of the page that reproduces the paper."""

from collections.abc import Callable, Mapping

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from symlab.figures import theme
from symlab.figures.text import number, plain
from symlab.study.execution import control
from symlab.study.paper import published, reproduce
from symlab.study.results import Results
from symlab.study.storage.store import Run
from symlab.ui import charts, session
from symlab.ui.paper import tables
from symlab.ui.paper.tables import UNIT, Cases
from symlab.ui.starting import start_button
from symlab.ui.widgets import show_table

_FOLDS = 5
_REFRESH_SECONDS = 1.0


def follow(runs: Mapping[int, Run]) -> None:
    """Show the cases' progress. The page reruns whenever one of them ends."""
    store, active = session.store(), {run.id for run in runs.values() if run.active}

    def stop() -> None:
        for run_id in active:
            control.stop(store, run_id)

    @st.fragment(run_every=_REFRESH_SECONDS)
    def refresh() -> None:
        now = {run.id: run for run in store.active_runs()}
        if not active <= now.keys():
            st.rerun()
        for column, (case, earlier) in zip(st.columns(len(runs)), runs.items(), strict=True):
            run = now.get(earlier.id, earlier)
            doing = run.message or f"{run.state}, {run.fits_done} of {_FOLDS} folds"
            column.progress(min(1.0, run.fits_done / _FOLDS), plain(f"Case {case}: {doing}"))

    st.button("Stop", icon=":material/stop:", disabled=session.read_only(), on_click=stop)
    refresh()


def offer_to_resume(runs: Mapping[int, Run]) -> None:
    """Draw Resume, for those cases that ended early."""
    store, unfinished = session.store(), [run.id for run in runs.values() if run.state != "finished"]

    def resume() -> None:
        for run_id in unfinished:
            control.launch(store, run_id)

    if unfinished:
        start_button("Resume", resume, icon=":material/resume:")


def summary(cases: Cases) -> None:
    cards, chart = st.columns([2, 3], gap="large")
    with cards:
        for case, paper in enumerate(published.cases(), start=1):
            _verdict(case, paper.test_mean, cases.get(case))
    with chart:
        charts.show(_errors_by_case(cases))
    st.caption(
        f"A case counts as reproduced when its mean test RMSE and MAE are within {reproduce.TOLERANCE:.0%} of "
        "the paper's. The paper's cases are the best three of many trials, picked on their test scores, so "
        "a fresh run of the same settings tends to do worse. Another seed gives other equations."
    )


def _verdict(case: int, paper: Mapping[str, float], results: Results | None) -> None:
    def errors(rmse: float, mae: float) -> str:
        return f"RMSE {number(rmse, UNIT)}, MAE {number(mae, UNIT)}"

    with st.container(border=True, gap="xsmall"):
        badge, ours = ":gray-badge[no result yet]", ""
        if results:
            score = reproduce.mean_test_score(results)
            close = reproduce.is_reproduced(case, score)
            badge = ":green-badge[reproduced]" if close else ":orange-badge[not reproduced]"
            badge = badge if results.best.state == "complete" else ":gray-badge[unfinished]"
            ours = f"  \nsymlab: {errors(score.rmse, score.mae)}"
        st.markdown(f"**Case {case}** {badge}  \npaper: {errors(paper['rmse'], paper['mae'])}{ours}")


def _errors_by_case(cases: Cases) -> go.Figure:
    figure = theme.figure(
        y=f"test RMSE of each fold's equation [{UNIT}]", height=350, scattermode="group", scattergap=0.6
    )
    theirs = [(n, rmse) for n, case in enumerate(published.cases(), start=1) for rmse in case.test["rmse"]]
    ours = [
        (n, fit.test.rmse)
        for n, results in cases.items()
        for fit in reproduce.finished_fits(results)
        if fit.test
    ]
    for name, colour, points in (("paper", theme.PUBLISHED, theirs), ("symlab", theme.TEST, ours)):
        x, y = [f"Case {case}" for case, _ in points], [rmse for _, rmse in points]
        marker = {"color": colour, "size": 11, "opacity": 0.8}
        figure.add_scatter(x=x, y=y, name=name, mode="markers", marker=marker, offsetgroup=name)
    if linear := next((results.linear.test for results in cases.values()), None):
        line = {"color": theme.LINEAR, "dash": "dash", "width": 1.5}
        figure.add_hline(linear.rmse, line=line, name="linear regression", showlegend=True)
    return figure.update_yaxes(rangemode="tozero")


def hyperparameters(cases: Cases) -> None:
    show_table(tables.hyperparameters(cases))


def fold_scores(cases: Cases) -> None:
    st.caption(
        "As in the paper, each figure is the mean of a fold's training score and its validation score."
    )
    _for_each_case(cases, tables.fold_scores)


def sizes(cases: Cases) -> None:
    _for_each_case(cases, tables.sizes)


def held_out_scores(cases: Cases) -> None:
    st.caption(
        "Scores on the 30% of the rows that no fit saw. The paper's random split is not the same as ours."
    )
    _for_each_case(cases, tables.held_out_scores)


def combined_scores(cases: Cases) -> None:
    st.caption(
        "The five best equations, each scored on the entire dataset, which includes its training rows. Both "
        "sets of scores are optimistic: the paper picked its five on test rows, and we pick on validation rows."
    )
    show_table(tables.combined_scores(cases))
    if best := reproduce.best_fits(cases):
        names = "; ".join(f"Case {case}, fold {fit.key.fold + 1}" for case, fit in best)
        st.caption(f"Ours, in order: {names}.")


def _for_each_case(cases: Cases, table: Callable[[int, Results | None], pd.DataFrame]) -> None:
    for case in reproduce.CASES:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**Case {case}**", width="content")
            if case in cases:
                run = {"run": cases[case].run.id}
                st.page_link(
                    "pages/equations.py", label="Its equations", icon=":material/functions:", query_params=run
                )
        show_table(table(case, cases.get(case)))
