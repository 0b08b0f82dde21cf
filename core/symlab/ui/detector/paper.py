"""Running the paper's three cases, and our tables beside the published ones."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from symlab.figures import theme
from symlab.figures.text import number, plain
from symlab.study.execution import control
from symlab.study.paper import published, reproduce
from symlab.study.results import NoResults, Results
from symlab.study.settings import MAX_SEED, load_preset
from symlab.study.storage.store import Run
from symlab.tables import catalog, supercdms
from symlab.tables.loading import load_dataset
from symlab.ui import charts, session
from symlab.ui.actions import action_button, start_button
from symlab.ui.detector import tables
from symlab.ui.detector.tables import UNIT, Cases
from symlab.ui.fields import Form
from symlab.ui.widgets import show_table

_FOLDS = 5
_REFRESH_SECONDS = 1.0


def show_cases() -> None:
    store = session.store()
    runs, shown, cases = reproduce.latest_cases(store), reproduce.shown_cases(store), {}
    st.markdown(
        f"{published.CITATION} found SuperCDMS interaction positions with gplearn, and reports three sets of "
        "hyperparameters. Each takes five folds on a random 70:30 split, and all three a minute or two."
    )
    if any(run.active for run in runs.values()):
        _follow(runs)
    elif not session.read_only():
        _offer_to_run(runs)
    for case, run in shown.items():
        with suppress(NoResults):
            if reproduce.finished_fits(results := session.results(run)):
                cases[case] = results
    if earlier := [str(case) for case, run in shown.items() if run.id != runs[case].id]:
        st.caption(f"Until its newer run has finished, an earlier one stands for Case {', '.join(earlier)}.")
    if any(reproduce.has_other_generations(case, run) for case, run in shown.items()):
        st.warning("These runs do not have the paper's number of generations, so they are no test of it.")
    _summary(cases)
    for title, show in _TABLES.items():
        with st.expander(title, key=title, on_change="rerun") as table:
            if table.open:
                show(cases)


def _follow(runs: Mapping[int, Run]) -> None:
    """Show the cases' progress. The page reruns whenever one of them ends."""
    store, active = session.store(), {run.id for run in runs.values() if run.active}

    @st.fragment(run_every=_REFRESH_SECONDS)
    def refresh() -> None:
        now = {run.id: run for run in store.active_runs()}
        if not active <= now.keys():
            st.rerun()
        for column, (case, earlier) in zip(st.columns(len(runs)), runs.items(), strict=True):
            run = now.get(earlier.id, earlier)
            doing = run.message or f"{run.state}, {run.fits_done} of {_FOLDS} folds"
            column.progress(min(1.0, run.fits_done / _FOLDS), plain(f"Case {case}: {doing}"))

    if not session.read_only() and action_button("Stop", "paper", icon=":material/stop:"):
        for run_id in active:
            control.stop(store, run_id)
    refresh()


def _offer_to_run(runs: Mapping[int, Run]) -> None:
    """Draw the buttons that run the cases, and that resume those which ended early."""
    if not reproduce.has_data():
        st.info(
            "This needs the real SuperCDMS table. Until then, the tables show the published figures alone."
        )
        st.page_link("pages/data.py", label="Get it on the Data page", icon=":material/table:")
        return
    store, unfinished = session.store(), [run.id for run in runs.values() if run.state != "finished"]

    def resume() -> None:
        for run_id in unfinished:
            control.launch(store, run_id)

    with st.container(horizontal=True):
        if unfinished:
            start_button("Resume", unfinished, resume, icon=":material/resume:")
        button = st.container(width="content")
        with st.popover("Options", icon=":material/tune:"):
            form = Form("options", reproduce.next_seed(runs))
            seed = form.number("seed", "Seed", reproduce.next_seed(runs), int, 0, MAX_SEED)
            generations = form.number(
                "generations", "Generations", None, int, 1, 10_000, placeholder="as in the paper"
            )
        if st.button("Set up the paper's random search", icon=":material/search:"):
            session.prepare_search(catalog.keep(load_dataset(supercdms.NAME)), load_preset("paper"), "paper")
    is_valid = form.is_valid()
    with button:
        start = partial(reproduce.start_cases, store, seed or 0, generations)
        start_button(
            "Run the three cases", "paper", start, icon=":material/play_arrow:", disabled=not is_valid
        )


def _summary(cases: Cases) -> None:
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
        y=f"test RMSE of each fold's equation [{UNIT}]", height=320, scattermode="group", scattergap=0.6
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


def _fold_scores(cases: Cases) -> None:
    st.caption(
        "As in the paper, each figure is the mean of a fold's training score and its validation score."
    )
    _for_each_case(cases, tables.fold_scores)


def _held_out_scores(cases: Cases) -> None:
    st.caption(
        "Scores on the 30% of the rows that no fit saw. The paper's random split is not the same as ours."
    )
    _for_each_case(cases, tables.held_out_scores)


def _combined_scores(cases: Cases) -> None:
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


_TABLES: dict[str, Callable[[Cases], None]] = {
    "Table 4: settings": lambda cases: show_table(tables.hyperparameters(cases)),
    "Table 5: folds": _fold_scores,
    "Table 6: size": lambda cases: _for_each_case(cases, tables.sizes),
    "Table 7: test rows": _held_out_scores,
    "Table 8: best five": _combined_scores,
}
