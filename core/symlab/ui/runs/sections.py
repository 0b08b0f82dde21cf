"""The parts of the Runs page."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import pandas as pd
import streamlit as st

from symlab.figures import tuning_figures
from symlab.figures.score_tables import compared_scores
from symlab.figures.search_figures import error_title, histories
from symlab.figures.text import code, duration, plain
from symlab.study.analysis.comparison import differences, incomparable
from symlab.study.analysis.tuning import trial_table
from symlab.study.execution import control
from symlab.study.results import NoResults, Results
from symlab.study.storage.store import Run
from symlab.ui import charts, live, session
from symlab.ui.widgets import show_table

_SCORE = "best trial's validation RMSE"


def listing(runs: Sequence[Run]) -> None:
    records = [
        {
            "name": run.name,
            "data": run.dataset_name,
            "method": run.settings.get("method", run.kind),
            "started": datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M"),
            "state": run.state,
            "fits": run.fits_done,
            "time": duration(run.seconds),
            _SCORE: (run.summary.get("validation") or {}).get("rmse"),
            "id": run.id,
        }
        for run in runs
    ]
    figure = st.column_config.NumberColumn(
        format="%.4g", help="Optimistic where it was used to choose among trials."
    )
    height = min(len(runs), 8) * 33 + 36
    st.dataframe(
        pd.DataFrame(records),
        height=height,
        hide_index=True,
        placeholder="",
        column_config={_SCORE: figure},
    )


def manage(run: Run) -> None:
    store, locked = session.store(), session.read_only()
    if run.message:
        st.info(plain(run.message))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name", run.name, 100, key=f"name-{run.id}-{run.name}", disabled=locked, width=360
        ).strip()
        if name and name != run.name and not locked:
            store.update(run.id, name=name)
            st.rerun()
        live.run_buttons(run)
        with st.popover("Delete", icon=":material/delete:", disabled=locked):
            st.markdown(f"Delete {code(run.name)} and its {run.fits_done} fits for good?")
            if st.button("Delete this run", type="primary", disabled=locked):
                control.delete(store, run.id)
                st.rerun()
        page = (
            "pages/skeletons.py"
            if run.kind == "skeletons"
            else "pages/search.py"
            if run.active
            else "pages/results.py"
        )
        if st.button("Open", icon=":material/open_in_new:", type="primary"):
            st.switch_page(page, query_params={"run": run.id})


def compare(runs: Sequence[Run]) -> None:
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
