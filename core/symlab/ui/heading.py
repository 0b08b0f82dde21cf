"""The top of every page: its title, and the one place to choose the current dataset and run."""

from datetime import datetime

import streamlit as st

from symlab.figures.text import plain
from symlab.study.results import NoResults, Results
from symlab.study.storage.store import Run
from symlab.tables import catalog
from symlab.ui import address, live, session
from symlab.ui.fields import switch


def show_heading(title: str, kind: str = "search", run_in_address: bool = True) -> Run | None:
    """Draw the heading and return the current run of this kind, if the current dataset has one.

    A page that writes the run into its address itself sets `run_in_address` to False.
    """
    dataset_id, run = session.dataset_id(), session.current_run(kind)
    if run:
        session.use_run(run.id)
    if run_in_address:
        address.write("run", run.id if run else None)
    entries = {entry.id: entry for entry in catalog.listed()}
    entries.setdefault(dataset_id, catalog.entry(dataset_id))
    datasets = {id: _dataset_title(entry) for id, entry in entries.items()}
    runs = {other.id: session.run_title(other) for other in session.runs_of(kind)}
    words, left, right = st.columns([3.4, 4, 4], vertical_alignment="bottom")
    words.title(title, anchor=False)
    with left:
        switch("Dataset", datasets, dataset_id, session.choose_dataset)
    with right:
        switch("Run", runs, run.id if run else None, _choose_run, placeholder="none on this dataset")
    session.say_if_simulated(entries[dataset_id].kind)
    return run


def _choose_run(run_id: str) -> None:
    address.follow_link({"run": run_id})


def _dataset_title(entry: catalog.Entry) -> str:
    """The id keeps titles distinct, since a box tells its options apart by their titles alone."""
    kept = f"{datetime.fromtimestamp(entry.kept_at):%d %b %H:%M}"
    state = "" if entry.is_listed else " (earlier description)" if entry.is_replaced else " (in the trash)"
    return f"{entry.name}{state} · {entry.outline} · {kept} · {entry.id[:6]}"


def open_results(run: Run | None) -> Results:
    """Return the current run's results. Without any, lead on and stop."""
    if run is None:
        other = " A run on other data can be chosen above." if session.store().runs("search") else ""
        session.lead_to_search(
            f"No search has run yet on this dataset.{other}", "Launch one, and its results appear here."
        )
        st.stop()
    if run.kind == "dynamics":
        _show_dynamics(run)
        st.stop()
    try:
        found = session.results(run)
    except NoResults:
        st.info(plain(f"This run is {run.state}. Its results appear here once a fit has finished."))
        live.run_buttons(run)
        live.follow(run, until_first_fit=True)
        st.stop()
    if run.state != "finished":
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(f"This run is {run.state}. These are the results of what it has finished.")
            live.run_buttons(run)
        live.rerun_when_ended(run)
    return found


def _show_dynamics(run: Run) -> None:
    from symlab.ui.dynamics.system_view import show_found_system

    if run.state == "finished":
        return show_found_system(run)
    live.run_buttons(run)
    live.follow(run)
