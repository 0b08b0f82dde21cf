"""The tab that sets up a search, launches it and watches it."""

import streamlit as st

from symlab.errors import InputError
from symlab.figures.text import code, duration, plain
from symlab.study.analysis.progress import estimate_seconds
from symlab.study.launching import check_search, start_searches, with_targets
from symlab.study.planning.ranges import check_ranges, narrowed_ranges
from symlab.study.settings import from_toml
from symlab.study.storage.store import Run
from symlab.ui import live, session
from symlab.ui.actions import action_button, start_button
from symlab.ui.search.form import SearchForm, fill
from symlab.ui.search.range_table import range_table


def show_setup(run: Run | None) -> None:
    with st.container():
        _show_watched(run)
    store, dataset_id = session.store(), session.dataset_id()
    dataset = session.load_kept(dataset_id)
    if dataset.time:
        from symlab.ui.dynamics.forms import show_search_form

        return show_search_form(_watch)
    form = SearchForm(dataset)
    form.essentials()
    # What comes and goes has a container, or the sections below it would move and fold shut.
    with st.container():
        form.offer_undo()
        form.inherited()
    verdict = st.container()
    with st.container():
        form.changes |= range_table(form)
        draws = st.container()
        form.knowledge()
    with st.expander("Folds, seeds and stop rule"):
        form.splitting()
        form.trial_rules()
    with st.expander("Name, workers, further targets and settings file"):
        with st.container(horizontal=True):
            name, workers, targets = form.run_name(), form.workers(), form.other_targets()
            # Neither a link nor a visitor from another machine may make the server contact an address.
            scheduler = not session.shared() and st.text_input(
                "Dask scheduler", placeholder="tcp://host:8786", key="scheduler", persist_state="session"
            )
        _load_settings()
        saving = st.container()

    with verdict, session.explained():
        settings = form.settings
        check_ranges(settings)
        if narrowed := narrowed_ranges(settings):
            spans = ", ".join(
                f"{code(name)} from {low:.2g} to {high:.2g}" for name, (low, high) in narrowed.items()
            )
            draws.caption(
                f"The probabilities must sum to at most 1, so nine trials in ten will draw {spans}."
            )
        saving.download_button("Save these settings", settings.to_toml(), "settings.toml", on_click="ignore")
        split = check_search(dataset, settings)
        seconds = estimate_seconds(store, settings, split, workers)

        def start() -> str:
            datasets = with_targets(dataset_id, dataset, targets)
            return start_searches(store, datasets, settings, name, workers, scheduler or None)[0]

        row = st.container(horizontal=True, vertical_alignment="center")
        button, words = row.container(width=130), row.container()
        bound = "Roughly" if settings.stop_r2 is None else "At most about"
        wait = f"{bound} {duration(seconds)}." if seconds else "It runs until the stop rule is met."
        words.caption(plain(f"{split.description} {wait}"))
        with button:
            start_button(
                "Launch", dataset_id, start, _watch, icon=":material/rocket_launch:", width="stretch"
            )


def _watch(run_id: str) -> None:
    st.session_state["watched"] = st.query_params["watch"] = run_id
    session.use_run(run_id)


def _show_watched(run: Run | None) -> None:
    """Show the run that this tab launched or was led to, or that is at work, unless another is being prepared."""
    preparing = "prepared-settings" in st.session_state
    if preparing or (linked := session.linked_run() or st.query_params.get("watch")):
        st.session_state["watched"] = None if preparing else linked
    if not run or not (run.id == st.session_state.get("watched") or (run.active and not preparing)):
        return
    _watch(run.id)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**Run** {code(run.name)}", width="stretch")
            live.run_buttons(run)
            if not run.active and action_button(
                "See the results", run.id, type="primary", icon=":material/monitoring:"
            ):
                st.switch_page("pages/results.py")
        live.follow(run)
    st.subheader("Another search")


def _load_settings() -> None:
    """Draw a place to drop a settings file. It is emptied at once, so a refusal goes with the next click."""
    state = st.session_state
    serial = state.get("settings-serial", 0)
    file = st.file_uploader("Load settings", "toml", key=f"settings-{serial}", max_upload_size=1)
    if file:
        try:
            check_ranges(loaded := from_toml(file.getvalue()))
            fill(loaded)
        except InputError as error:
            state["settings-refusal"] = error.with_traceback(None)
        state["settings-serial"] = serial + 1
        st.rerun()
    if refusal := state.pop("settings-refusal", None):
        session.show_error(refusal)
