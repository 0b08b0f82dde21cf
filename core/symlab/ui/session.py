"""What pages share: the store, this tab's current dataset and run, and how errors appear.

The current run is always one on the current dataset. Both stand in the address, from which a reload restores them.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from symlab import paths
from symlab.errors import InputError
from symlab.figures.text import plain, without_options
from symlab.study.storage.store import Run, Store, UnknownRun
from symlab.ui.access import read_only, shared

if TYPE_CHECKING:
    from symlab.study.results import Results
    from symlab.study.settings import Settings
    from symlab.tables.dataset import Dataset

__all__ = ["read_only", "shared"]

_STYLE = Path(__file__).with_name("style.css")
# What the address of every page holds: the current dataset, and the Search page's form.
_CARRIED = ("data", "search", "name", "workers")


def begin() -> None:
    """Do what every page needs first."""
    st.html(_STYLE)
    # The cookie holds it now, and an address bar may be on a projector.
    st.query_params.pop("token", None)
    if read_only():
        st.sidebar.caption(":material/visibility: Read-only")
    _read_address()
    dataset_id()
    for name in _CARRIED:
        write_address(name, carried(name))


def _read_address() -> None:
    """Follow the address in a new session. Later, follow only links: Back must not undo a choice."""
    state, address = st.session_state, st.query_params
    is_link, is_new = "data" not in address, "carried" not in state
    if is_new:
        state["carried"] = {name: address[name] for name in _CARRIED if name in address}
    state["linked-run"], state["arrived"] = None, is_link or is_new
    if (is_link or is_new) and (run_id := address.get("run")):
        try:
            run = store().run(run_id)
        except UnknownRun:
            st.warning("The run that the link names is not in this store. It may have been deleted.")
            return
        state[f"run-{run.kind}"] = run.id
        if is_link:
            state["linked-run"] = run.id
            carry("data", run.dataset)


def linked_run() -> str | None:
    """Return the run that a link has just led to, as opposed to one that the tab carries along."""
    return st.session_state.get("linked-run")


def has_arrived() -> bool:
    """Return whether a link or a reload has just led here, as opposed to a widget on the page."""
    return st.session_state["arrived"]


def carried(name: str) -> str | None:
    """Return a value that the address of every page holds."""
    return st.session_state["carried"].get(name)


def carry(name: str, value: str | None) -> None:
    st.session_state["carried"][name] = value
    write_address(name, value)


def write_address(name: str, value: str | None) -> None:
    if not value:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != value:
        st.query_params[name] = value


def link(parameters: Mapping[str, str]) -> None:
    """Make these the page's own part of the address. The open tab stays."""
    kept = {**{name: carried(name) for name in _CARRIED}, "tab": st.query_params.get("tab")}
    address = {name: value for name, value in kept.items() if value} | dict(parameters)
    if st.query_params.to_dict() != address:
        st.query_params.from_dict(address)


@contextmanager
def explained() -> Iterator[None]:
    """Show an `InputError` as a message in place of the rest of the block."""
    try:
        yield
    except InputError as error:
        show_error(error)


def show_error(error: InputError) -> None:
    sentence, _, excerpt = without_options(str(error)).partition("\n")
    st.error(plain(sentence), icon=":material/error:")
    if excerpt:
        st.code(excerpt, language=None)


def store() -> Store:
    return _store_in(paths.home())


@cache
def _store_in(folder: Path) -> Store:
    return Store()


def dataset_id() -> str:
    """Return the current dataset. A tab that has none takes the newest, and then keeps to it."""
    from symlab.tables import catalog

    current = carried("data")
    if current:
        with suppress(InputError):
            return catalog.entry(current).id
    use_dataset(newest := _newest_dataset())
    if current:
        name = plain(catalog.entry(newest).name)
        st.warning(f"This tab's dataset has been changed or deleted elsewhere, so it now uses {name}.")
    return newest


def _newest_dataset() -> str:
    """Return the newest dataset that was loaded or searched, else SuperCDMS, else its simulation."""
    from symlab.tables import catalog, supercdms
    from symlab.tables.loading import load_dataset

    listed, searched = catalog.listed(), store().dataset_ids()
    if chosen := next((e for e in listed if e.kind != "simulated" or e.id in searched), None):
        return chosen.id
    if supercdms.is_available():
        return catalog.keep(load_dataset(supercdms.NAME))
    return listed[0].id if listed else catalog.keep(load_dataset("simulated"))


def dataset() -> "Dataset":
    return load_kept(dataset_id())


def use_dataset(dataset_id: str) -> None:
    """Make a kept dataset the one that this tab's pages use."""
    if dataset_id != carried("data"):
        write_address("run", None)
    carry("data", dataset_id)


@st.cache_resource(max_entries=3, show_spinner="Reading the data…")
def load_kept(dataset_id: str) -> "Dataset":
    from symlab.tables import catalog

    return catalog.load(dataset_id)


def say_if_simulated(kind: str) -> None:
    if kind == "simulated":
        st.badge("Simulated detector, not measured data", icon=":material/science:", color="orange")


def lead_to_search(message: str) -> None:
    """Say what is missing, and offer the ways to a first run."""
    st.info(message)
    if read_only():
        return
    with st.container(horizontal=True):
        st.page_link("pages/search.py", label="Go to Search", icon=":material/search:")
        st.page_link("pages/home.py", label="Or start with an example", icon=":material/play_arrow:")


def as_it_stands(run: Run) -> Run | None:
    """Return a run as it is now, or None if it is no longer active."""
    return next((other for other in store().active_runs() if other.id == run.id), None)


def current_run(kind: str = "search") -> Run | None:
    """Return the run on the current dataset that this tab last looked at, else the newest on it."""
    current = dataset_id()
    runs = [run for run in store().runs(kind) if run.dataset == current]
    last = st.session_state.get(f"run-{kind}")
    return next((run for run in runs if run.id == last), runs[0] if runs else None)


def use_run(run_id: str) -> None:
    """Make a run, and its dataset, the ones that this tab's pages show."""
    run = store().run(run_id)
    st.session_state[f"run-{run.kind}"] = run_id
    carry("data", run.dataset)


def run_title(run: Run) -> str:
    return f"{run.name} · {datetime.fromtimestamp(run.created):%d %b %H:%M} · {run.id}"


def results(run: Run) -> "Results":
    """Return a search's results, shared between tabs until the run changes. It may raise `NoResults`."""
    from symlab.study.results import read_choice

    version = (run.id, run.name, run.state, run.fits_done, run.queued, read_choice(store(), run.id))
    return _results(run, version)


def other_targets(run_id: str) -> list["Results"]:
    """Return the results for the other targets that were searched with this run's."""
    from symlab.study.results import NoResults
    from symlab.study.storage.targets import runs_of_targets

    found = []
    for run in runs_of_targets(store(), run_id):
        with suppress(NoResults):
            found += [results(run)] if run.id != run_id else []
    return found


@st.cache_resource(max_entries=8, show_spinner=False)
def _results(_run: Run, version: object) -> "Results":
    from symlab.study.results import Results

    opened = Results(store(), _run)
    opened.dataset = load_kept(_run.dataset)
    return opened


def prepare_search(dataset_id: str, settings: "Settings", preset: str | None = None) -> None:
    """Open the Search page with this dataset and these settings filled in."""
    use_dataset(dataset_id)
    st.session_state["prepared-settings"] = settings, preset
    st.switch_page("pages/search.py", query_params={"tab": "new"})
