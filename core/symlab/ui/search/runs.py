"""The tab that lists, renames, stops, resumes, deletes and compares runs."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import pandas as pd
import streamlit as st

from symlab.figures import tuning_figures
from symlab.figures.score_tables import compared_scores
from symlab.figures.search_figures import error_title, histories
from symlab.figures.text import duration, plain
from symlab.study.analysis.comparison import differences, incomparable
from symlab.study.analysis.tuning import best_rmse, trial_table
from symlab.study.results import NoResults, Results
from symlab.study.storage.store import Run
from symlab.ui import charts, live, session
from symlab.ui.actions import action_button, while_shown
from symlab.ui.deleting import delete_button
from symlab.ui.fields import Form
from symlab.ui.widgets import show_table

_SCORE = "best trial's validation RMSE"
_MOST_COMPARED = 8


def show_runs(current: Run | None) -> None:
    runs = {run.id: run for run in session.store().runs()}
    if not runs:
        st.info("No run yet. Runs from the dashboard and from the command line both appear here.")
        return

    @st.fragment(run_every=2 if any(run.active for run in runs.values()) else None)
    def refresh() -> None:
        now = session.store().runs()
        if [(run.id, run.state) for run in now] != [(run.id, run.state) for run in runs.values()]:
            st.rerun()
        _listing(now)

    refresh()
    first = [current.id] if current else list(runs)[:1]
    titles = {run.id: session.run_title(run) for run in runs.values()}
    picked = Form("picked", first).multiselect(
        "runs",
        "Pick one run, or several to compare them",
        list(titles),
        first,
        format_func=titles.__getitem__,
        max_selections=_MOST_COMPARED,
    )
    if len(picked) == 1:
        _manage(runs[picked[0]])
    elif picked:
        _compare([runs[run_id] for run_id in picked])


def _listing(runs: Sequence[Run]) -> None:
    records = [
        {
            "name": run.name,
            "data": run.dataset_name,
            "method": run.settings.get("method", run.kind),
            "started": datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M"),
            "state": run.state,
            "fits": run.fits_done,
            "time": duration(run.seconds),
            _SCORE: best_rmse(session.store(), run),
            "id": run.id,
        }
        for run in runs
    ]
    figure = st.column_config.NumberColumn(
        format="%.4g",
        help="Weighted where the rows have errors or weights, and optimistic where it was used to choose among trials.",
    )
    height = min(len(runs), 8) * 33 + 36
    st.dataframe(
        pd.DataFrame(records),
        height=height,
        hide_index=True,
        placeholder="",
        column_config={_SCORE: figure},
    )


def _manage(run: Run) -> None:
    if run.message:
        st.info(plain(run.message))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not session.read_only():
            _change(run)
        if action_button("Open", run.id, icon=":material/open_in_new:", type="primary"):
            watched = run.active and not session.read_only()
            page = "skeletons" if run.kind == "skeletons" else "search" if watched else "results"
            st.switch_page(f"pages/{page}.py", query_params={"run": run.id})


def _change(run: Run) -> None:
    key = f"name-{run.id}-{run.name}"

    def rename() -> None:
        """A run needs a name, so an emptied field shows the former one again."""
        name = st.session_state[key] = st.session_state[key].strip() or run.name
        session.store().update(run.id, name=name)

    st.session_state.setdefault(key, run.name)
    st.text_input("Name", max_chars=100, key=key, width=360, on_change=while_shown("run-name", key, rename))
    live.run_buttons(run)
    delete_button("run", run.id, run.name)


def _compare(runs: Sequence[Run]) -> None:
    found: list[Results] = []
    for run in runs:
        with suppress(NoResults):
            found += [session.results(run)] if run.kind == "search" else []
    if len(found) < 2:
        st.info("Comparing needs two searches with finished fits.")
        return
    if reason := incomparable(found):
        st.warning(reason)
    show_table(compared_scores({_name(results): results for results in found}))
    left, right = st.columns(2)
    with left:
        tables = [(_name(results), trial_table(results.all_trials)) for results in found]
        charts.show(tuning_figures.best_so_far(tables, error_title(found[0], "best validation RMSE")))
    with right:
        fits = {_name(results): results.fit_store.fit(results.best.scored_fits[0].key) for results in found}
        charts.show(
            histories(fits, "fitness", error_title(found[0], "training error, best trial, fold 1"), 300)
        )
    st.subheader("What differed")
    table = differences(found).replace(r"(\.0*\d{6})\d+", r"\1…", regex=True)
    if table.empty:
        st.caption("Nothing: their settings are the same.")
    else:
        show_table(
            table.rename(columns={results.run.id: _name(results) for results in found}).reset_index(
                names="setting"
            )
        )


def _name(results: Results) -> str:
    return f"{results.run.name} ({results.run.id})"
