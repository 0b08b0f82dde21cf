"""What pages share: the store, this tab's current dataset and run, and how errors appear.

A page is a function of its address and the store. The current run is always one on the current dataset.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import streamlit as st

from symlab import paths
from symlab.errors import InputError
from symlab.figures.text import plain, without_options
from symlab.study.storage.store import Run, Store, UnknownRun
from symlab.ui import address
from symlab.ui.access import read_only, shared

if TYPE_CHECKING:
    from symlab.study.results import Results
    from symlab.study.settings import Settings
    from symlab.tables.dataset import Dataset

__all__ = ["read_only", "shared"]

_STYLE = Path(__file__).with_name("style.css")

Kind = Literal["run", "model", "dataset"]


def begin(page: str) -> None:
    """Do what every page needs first."""
    st.html(_STYLE)
    # The cookie holds it now, and an address bar may be on a projector.
    st.query_params.pop("token", None)
    if read_only():
        st.sidebar.caption(":material/visibility: Read-only")
    address.read(page)
    if address.is_other_page():
        st.session_state["gone"] = []
    _take_run_from_address()
    _leave_deleted_runs()
    dataset_id()


def _take_run_from_address() -> None:
    """Follow a link or a reload to its run. A link brings the run's dataset too."""
    run_id, st.session_state["linked-run"] = address.get("run"), None
    if not (run_id and (address.is_link() or address.is_new_tab())):
        return
    try:
        run = store().run(run_id)
    except UnknownRun:
        note_gone("run", run_id)
        return
    st.session_state[f"run-{_family(run.kind)}"] = run.id
    if address.is_link():
        st.session_state["linked-run"] = run.id
        use_dataset(run.dataset)


def _leave_deleted_runs() -> None:
    for key in ("run-search", "run-skeletons"):
        if (run_id := st.session_state.get(key)) and not _exists("run", run_id):
            note_gone("run", st.session_state.pop(key))


def note_gone(kind: Kind, id: str) -> None:
    """Have the page say, until it is left, that something it showed is no longer there."""
    st.session_state["gone"] = list(dict.fromkeys([*st.session_state["gone"], (kind, id)]))[-2:]


def gone() -> list[tuple[Kind, str]]:
    """Return those of the things given to `note_gone` that have not been restored since."""
    return [(kind, id) for kind, id in st.session_state["gone"] if not _exists(kind, id)]


def _exists(kind: Kind, id: str) -> bool:
    with suppress(InputError):
        if kind == "run":
            return bool(store().run(id))
        from symlab.study.workbench import saved
        from symlab.tables import catalog

        return id in dict(saved.listed()) if kind == "model" else catalog.entry(id).is_listed
    return False


def linked_run() -> str | None:
    """Return the run that a link has just led to, as opposed to one that the tab carries along."""
    return st.session_state.get("linked-run")


def choose_dataset(dataset_id: str) -> None:
    """Show this page for another dataset. What its address said of the former one goes."""
    address.follow_link({})
    use_dataset(dataset_id)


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
    current = address.get("data")
    if current and is_usable(current):
        return current
    if current:
        note_gone("dataset", current)
    use_dataset(newest := _newest_dataset())
    return newest


def is_usable(dataset_id: str) -> bool:
    """Return whether a dataset is there to be shown. A deleted one is, for the runs and models that need it."""
    from symlab.study.storage import trash
    from symlab.tables import catalog

    with suppress(InputError):
        entry = catalog.entry(dataset_id)
        return entry.is_listed or entry.is_replaced or dataset_id in trash.needed_datasets(store())
    return False


def _newest_dataset() -> str:
    """Return the newest dataset that was loaded or searched, else SuperCDMS, else its simulation.

    Visitors who can start nothing get that of the newest search.
    """
    from symlab.tables import catalog, supercdms
    from symlab.tables.loading import load_dataset

    if read_only() and (runs := [run for run in store().runs("search") if run.fits_done]):
        return runs[0].dataset
    listed, searched = catalog.listed(), store().dataset_ids()
    if chosen := next((e for e in listed if e.kind != "simulated" or e.id in searched), None):
        return chosen.id
    if supercdms.is_available() and all(entry.kind != supercdms.NAME for entry in catalog.unlisted()):
        return catalog.keep(load_dataset(supercdms.NAME))
    return listed[0].id if listed else catalog.keep(load_dataset("simulated"))


def dataset() -> "Dataset":
    return load_kept(dataset_id())


def shows_traces() -> bool:
    """Return whether the current dataset has a time, and the address names no equation from elsewhere."""
    with suppress(InputError):
        return bool(dataset().time) and not {"model", "trial", "paper"} & set(st.query_params)
    return False


def use_dataset(dataset_id: str) -> None:
    """Make a kept dataset the one that this tab's pages use."""
    address.write("data", dataset_id)


def load_kept(dataset_id: str) -> "Dataset":
    from symlab.tables import catalog

    # The same rows may be kept again, under another name or description.
    return _load_kept(dataset_id, catalog.entry(dataset_id).kept_at)


@st.cache_resource(max_entries=3, show_spinner="Reading the data…")
def _load_kept(dataset_id: str, kept_at: float) -> "Dataset":
    from symlab.tables import catalog

    return catalog.load(dataset_id)


def say_if_simulated(kind: str) -> None:
    if kind == "simulated":
        st.badge("Simulated detector, not measured data", icon=":material/science:", color="orange")


def lead_to_search(lack: str, remedy: str = "") -> None:
    """Say what is missing. To one who may start a run, say the `remedy` too, and offer the ways to a first one."""
    st.info(lack if read_only() else f"{lack} {remedy}")
    if read_only():
        return
    with st.container(horizontal=True):
        st.page_link("pages/search.py", label="Go to Search", icon=":material/search:")
        st.page_link("pages/home.py", label="Or start with an example", icon=":material/play_arrow:")


def as_it_stands(run: Run) -> Run | None:
    """Return a run as it is now, or None if it is no longer active."""
    return next((other for other in store().active_runs() if other.id == run.id), None)


def _family(kind: str) -> str:
    """A search for differential equations is shown wherever a search is."""
    return "search" if kind == "dynamics" else kind


def runs_of(kind: str) -> list[Run]:
    return [run for run in store().runs() if _family(run.kind) == kind]


def current_run(kind: str = "search") -> Run | None:
    """Return the run on the current dataset that this tab last looked at, else the newest on it."""
    current = dataset_id()
    runs = [run for run in runs_of(kind) if run.dataset == current]
    last = st.session_state.get(f"run-{kind}")
    return next((run for run in runs if run.id == last), runs[0] if runs else None)


def use_run(run_id: str) -> None:
    """Make a run, and its dataset, the ones that this tab's pages show."""
    run = store().run(run_id)
    st.session_state[f"run-{_family(run.kind)}"] = run_id
    use_dataset(run.dataset)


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
