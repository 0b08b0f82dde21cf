"""A search at work."""

import time
from collections.abc import Callable
from functools import partial

import streamlit as st

from symlab.figures.search_figures import error_title, fit_name, front_figure, histories
from symlab.figures.text import duration, plain
from symlab.study.analysis.progress import Progress, progress
from symlab.study.execution import control
from symlab.study.search import Search
from symlab.study.storage.store import Run
from symlab.tables.summary import counted
from symlab.ui import session
from symlab.ui.actions import action_button, start_button
from symlab.ui.equation_view import show_found
from symlab.ui.live_charts import show_live
from symlab.ui.widgets import show_warnings

_REFRESH_SECONDS, _LOOK_SECONDS = 1.0, 0.05


def run_buttons(run: Run) -> None:
    """Draw Stop for an active run, and Resume for one that ended early."""
    if session.read_only():
        return
    store = session.store()
    if run.active:
        if action_button("Stop", run.id, icon=":material/stop:"):
            control.stop(store, run.id)
            st.rerun()
    elif run.state != "finished":
        resume = partial(control.launch, store, run.id)
        start_button("Resume", run.id, resume, type="secondary", icon=":material/play_arrow:")


def follow(
    run: Run, meanwhile: Callable[[Search], None] | None = None, until_first_fit: bool = False
) -> None:
    """Show a run's progress, refreshed while it is active. The page reruns when it ends, or as asked.

    `meanwhile` draws something to look at until the first equation comes.
    """
    page_drawn = False

    @st.fragment(run_every=_REFRESH_SECONDS if run.active else None)
    def refresh() -> None:
        now = session.as_it_stands(run)
        if run.active and (now is None or (until_first_fit and now.fits_done > run.fits_done)):
            st.rerun()
        if run.kind != "search":
            now = now or run
            (st.error if now.state == "failed" else st.info)(
                plain(now.message or f"This run is {now.state}.")
            )
            return
        search = Search(session.store(), now or run)
        search.dataset = session.load_kept(run.dataset)
        state = progress(search)
        _show(search, state)
        if run.active and not (state.fits or state.failures):
            if meanwhile:
                meanwhile(search)
            if page_drawn and _first_fit_comes(search):
                st.rerun(scope="fragment")

    refresh()
    page_drawn = True


def rerun_when_ended(run: Run) -> None:
    """Draw the page anew once an active run has ended."""

    @st.fragment(run_every=_REFRESH_SECONDS if run.active else None)
    def look() -> None:
        if run.active and session.as_it_stands(run) is None:
            st.rerun()

    look()


def _first_fit_comes(search: Search) -> bool:
    """Watch the store until the next refresh. Refreshing more often would take a core from the starting fits."""
    deadline = time.monotonic() + _REFRESH_SECONDS - 2 * _LOOK_SECONDS
    while time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)
        if any(trial.fits for trial in search.trials()):
            return True
    return False


def _show(search: Search, state: Progress) -> None:
    run = search.run
    st.progress(1.0 if run.state == "finished" else state.share, plain(_status(search, state)))
    if state.failures:
        st.warning(plain(f"{len(state.failures)} of the fits failed. {state.failures[0]}"))
    if run.state == "finished":
        show_warnings(session.results(run))
    if state.leader is None:
        return
    fits = {fit_name(key): fit for key, fit in state.fits.items()}
    leader, title = state.fits[state.leader], error_title(search)
    figures = (
        histories(fits, "fitness", title),
        histories(fits, "nodes", "nodes of the best"),
        front_figure(search, leader.front),
    )
    for index, (column, figure) in enumerate(zip(st.columns(3), figures, strict=True)):
        with column:
            show_live(figure, f"live-{index}")
    if not leader.equation.variables and search.dataset.y.min() < search.dataset.y.max():
        if run.active:
            st.caption("No equation does better than a constant so far.")
        return
    so_far, size = " so far" * run.active, counted(leader.equation.nodes, "node")
    st.caption(f"Best equation{so_far} on its training rows: {fit_name(state.leader)}, {size}")
    show_found(search, leader.equation, brief=True)


def _status(search: Search, state: Progress) -> str:
    run, fits = search.run, counted(search.run.fits_done, "fit")
    if not run.active:
        return f"{run.state.capitalize()} after {duration(run.seconds)}, with {fits}. {run.message}"
    if run.state == "queued":
        return "Queued behind earlier runs." if control.ahead_of(search.store, run) else "Starting…"
    if run.message or state.trial is None:
        return run.message or "Starting…"
    total = f" of {search.settings.trials}" if search.settings.trials else ""
    parts = [f"Trial {state.trial.number + 1}{total}"] * (search.settings.trials != 1)
    parts.append(f"{fits} done")
    if state.seconds_left is not None:
        parts.append(
            f"{'about' if search.settings.stop_r2 is None else 'at most'} {duration(state.seconds_left)} left"
        )
    return " · ".join(parts)
