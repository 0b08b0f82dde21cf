"""Set up a search, launch it and watch it."""

from functools import partial

import streamlit as st

from symlab.figures.text import code, duration, plain
from symlab.study.analysis.progress import estimate_seconds
from symlab.study.launching import check_search, start_search
from symlab.study.ranges import check_ranges
from symlab.study.settings import from_toml
from symlab.tables.summary import counted
from symlab.ui import live, session
from symlab.ui.heading import show_heading
from symlab.ui.search.form import SearchForm, fill
from symlab.ui.starting import start_button

preparing = "prepared-settings" in st.session_state
if preparing or (watched := session.linked_run() or st.query_params.get("watch")):
    st.session_state["watched"] = None if preparing else watched


def watch(run_id: str) -> None:
    st.session_state["watched"] = st.query_params["watch"] = run_id
    session.use_run(run_id)


run = show_heading("Search")
store, dataset_id = session.store(), session.dataset_id()
dataset = session.load_kept(dataset_id)
form = SearchForm(dataset, dataset_id)

with st.container():
    if run and (run.id == st.session_state.get("watched") or (run.active and not preparing)):
        watch(run.id)
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**Run** {code(run.name)}", width="stretch")
                session.say_if_simulated(session.load_kept(run.dataset))
                live.run_buttons(run)
                if not run.active:
                    st.page_link("pages/results.py", label="See the results", icon=":material/monitoring:")
            live.follow(run)
        st.subheader("Another search")

with st.container(horizontal=True, vertical_alignment="center"):
    size = f"{counted(len(dataset.features), 'feature')} in {len(dataset.y):,} rows"
    st.markdown(f"Predict {code(dataset.target)} from {size} of {code(dataset.name)}")
    session.say_if_simulated(dataset)
    st.page_link("pages/data.py", label="Change the data", icon=":material/table:")

form.essentials()
form.inherited()
verdict = st.container()
with st.expander("What you know", expanded=form.knows_something):
    form.knowledge()
with st.expander("Hyperparameters and functions"):
    form.hyperparameters()
with st.expander("Split and folds"):
    form.splitting()
with st.expander("Trials, stop rule and seed"):
    form.trial_rules()
with st.expander("Name, workers and settings file"):
    left, middle, right = st.columns(3)
    with left:
        name = form.run_name()
    with middle:
        workers = form.workers()
    # A visitor from another machine must not make the server contact an address.
    scheduler = (
        None
        if session.shared()
        else right.text_input(
            "Dask scheduler", placeholder="tcp://host:8786", key="scheduler", persist_state="session"
        )
    )
    file = st.file_uploader("Load settings", "toml", disabled=session.read_only(), max_upload_size=1)
    if file and file.file_id != st.session_state.get("settings-file"):
        with session.explained():
            check_ranges(loaded := from_toml(file.getvalue()))
            fill(loaded)
            st.session_state["settings-file"] = file.file_id
            st.rerun()
    saving = st.container()

with verdict, session.explained():
    settings = form.settings
    form.keep_in_address()
    saving.download_button("Save these settings", settings.to_toml(), "settings.toml", on_click="ignore")
    split = check_search(dataset, settings)
    seconds = estimate_seconds(store, settings, split, workers)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        start = partial(start_search, store, dataset, settings, name, workers, scheduler or None)
        start_button("Launch", start, watch, icon=":material/rocket_launch:")
        bound = "Roughly" if settings.stop_r2 is None else "At most about"
        wait = f"{bound} {duration(seconds)}." if seconds else "It runs until the stop rule is met."
        st.caption(plain(f"{split.description} {wait}"))
