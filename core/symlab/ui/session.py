"""What pages share: the store, the dataset in use, the run being looked at, and how errors appear."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from symlab import paths
from symlab.errors import InputError
from symlab.figures.text import plain
from symlab.study.storage.store import Run, Store
from symlab.ui.access import read_only, shared

if TYPE_CHECKING:
    from symlab.study.results import Results
    from symlab.study.settings import Settings
    from symlab.tables.dataset import Dataset

__all__ = ["read_only", "shared"]

_STYLE = Path(__file__).with_name("style.css")


def begin() -> None:
    """Do what every page needs first."""
    st.html(_STYLE)
    # The cookie holds it now, and an address bar may be on a projector.
    st.query_params.pop("token", None)
    if read_only():
        st.sidebar.caption(":material/visibility: Read-only")


@contextmanager
def explained() -> Iterator[None]:
    """Show an `InputError` as a message in place of the rest of the block."""
    try:
        yield
    except InputError as error:
        sentence, _, excerpt = str(error).partition("\n")
        st.error(plain(sentence), icon=":material/error:")
        if excerpt:
            st.code(excerpt, language=None)


def store() -> Store:
    return _store_in(paths.home())


@cache
def _store_in(folder: Path) -> Store:
    return Store()


def dataset_id() -> str:
    """Return the dataset in use: this tab's choice, else the newest kept, else SuperCDMS or its simulation."""
    from symlab.tables import catalog, supercdms
    from symlab.tables.loading import load_dataset

    listed = catalog.listed()
    if st.session_state.get("dataset") in {entry.id for entry in listed} | store().dataset_ids():
        return str(st.session_state["dataset"])
    if chosen := next((entry for entry in listed if entry.kind != "simulated"), None):
        return chosen.id
    if supercdms.is_available():
        return catalog.keep(load_dataset(supercdms.NAME))
    return listed[0].id if listed else catalog.keep(load_dataset("simulated"))


def dataset() -> "Dataset":
    return load_kept(dataset_id())


def use_dataset(dataset_id: str) -> None:
    """Make a kept dataset the one that this tab's pages use."""
    st.session_state["dataset"] = dataset_id


@st.cache_resource(max_entries=3, show_spinner="Reading the data…")
def load_kept(dataset_id: str) -> "Dataset":
    from symlab.tables import catalog

    return catalog.load(dataset_id)


def say_if_simulated(data: "Dataset") -> None:
    if data.kind == "simulated":
        st.badge("Simulated detector, not measured data", icon=":material/science:", color="orange")


def lead_to_search(message: str) -> None:
    """Say what is missing, and offer the ways to a first run."""
    st.info(message)
    with st.container(horizontal=True):
        st.page_link("pages/search.py", label="Go to Search", icon=":material/search:")
        st.page_link("pages/home.py", label="Or start with the demo", icon=":material/play_arrow:")


def as_it_stands(run: Run) -> Run | None:
    """Return a run as it is now, or None if it is no longer active."""
    return next((other for other in store().active_runs() if other.id == run.id), None)


def current_run(kind: str = "search") -> Run | None:
    """Return the run that the link names, else the one that this tab last looked at, else the newest."""
    runs = {run.id: run for run in store().runs(kind)}
    linked = st.query_params.get("run")
    if linked and linked not in runs:
        st.warning("The run that the link names is not in this store. It may have been deleted.")
    wanted = (linked, st.session_state.get(f"run-{kind}"), *runs)
    return next((runs[run_id] for run_id in wanted if run_id in runs), None)


def use_run(run_id: str, kind: str = "search") -> None:
    """Make a run the one that this tab's pages and its link show."""
    st.session_state[f"run-{kind}"] = st.query_params["run"] = run_id


def select_run(kind: str = "search") -> Run | None:
    """Draw the choice of run and return it, or return None if there is none."""
    run = current_run(kind)
    if run is None:
        return None
    use_run(run.id, kind)
    titles = {other.id: run_title(other) for other in store().runs(kind)}
    key = f"select-{kind}"
    st.session_state[key] = run.id
    st.selectbox(
        "Run",
        titles,
        format_func=titles.__getitem__,
        key=key,
        on_change=lambda: use_run(st.session_state[key], kind),
        label_visibility="collapsed",
    )
    return run


def run_title(run: Run) -> str:
    return f"{run.name} · {datetime.fromtimestamp(run.created):%d %b %H:%M} · {run.id}"


def results(run: Run) -> "Results":
    """Return a search's results, shared between tabs until the run changes. It may raise `NoResults`."""
    version = (run.id, run.name, run.state, run.fits_done, run.queued, store().attachment(run.id, "chosen"))
    return _results(run, version)


@st.cache_resource(max_entries=8, show_spinner=False)
def _results(_run: Run, version: object) -> "Results":
    from symlab.study.results import Results

    opened = Results(store(), _run)
    opened.dataset = load_kept(_run.dataset)
    return opened


def open_results(title: str) -> "Results":
    """Draw a page's title and its choice of run, and return the results; without any, lead on and stop."""
    from symlab.study.results import NoResults

    heading, choice = st.columns([2, 3], vertical_alignment="bottom")
    heading.title(title)
    with choice:
        run = select_run()
    if run is None:
        lead_to_search("No search has run yet. Launch one, and its results appear here.")
        st.stop()
    try:
        found = results(run)
    except NoResults:
        st.info(plain(f"This run is {run.state} and has no finished fit. {run.message}"))
        st.page_link(
            "pages/search.py",
            label="See it on Search",
            icon=":material/search:",
            query_params={"run": run.id},
        )
        st.stop()
    say_if_simulated(found.dataset)
    if run.state != "finished":
        st.warning(f"This run is {run.state}. These are the results of what it has finished.")
    return found


def prepare_search(dataset_id: str, settings: "Settings") -> None:
    """Open the Search page with this dataset and these settings filled in."""
    use_dataset(dataset_id)
    st.session_state["prepared-settings"] = settings
    st.switch_page("pages/search.py")
