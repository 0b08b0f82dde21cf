"""What pages share: the store, the address, this tab's current dataset and run, and how errors appear.

A page is a function of its address and the store. The current run is always one on the current dataset.
"""

from collections.abc import Collection, Iterator, Mapping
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
from symlab.ui.access import read_only, shared

if TYPE_CHECKING:
    from symlab.study.results import Results
    from symlab.study.settings import Settings
    from symlab.tables.dataset import Dataset

__all__ = ["read_only", "shared"]

_STYLE = Path(__file__).with_name("style.css")
# What the address of every page holds: the current dataset, and the Search page's form.
_CARRIED = ("data", "search", "edits", "launch")

Kind = Literal["run", "model", "dataset"]


def begin(page: str) -> None:
    """Do what every page needs first."""
    st.html(_STYLE)
    # The cookie holds it now, and an address bar may be on a projector.
    st.query_params.pop("token", None)
    if read_only():
        st.sidebar.caption(":material/visibility: Read-only")
    _read_address(page)
    _leave_deleted_runs()
    dataset_id()
    for name in _CARRIED:
        write_address(name, addressed(name))


def _read_address(page: str) -> None:
    """Follow the address in a new session. Later, follow only links: Back must not undo a choice."""
    state, address = st.session_state, st.query_params
    by_link, is_new = "data" not in address, "carried" not in state
    if is_new:
        state["carried"] = {name: address[name] for name in _CARRIED if name in address}
    if state.get("page") != page:
        state["gone"] = []
    state["arrived"] = state.pop("chose-dataset", False) or by_link or state.get("page") != page
    if state["arrived"]:
        state["led-by-address"] = set()
    state["page"], state["by-link"], state["linked-run"] = page, by_link, None
    if (by_link or is_new) and (run_id := address.get("run")):
        try:
            run = store().run(run_id)
        except UnknownRun:
            note_gone("run", run_id)
            return
        state[f"run-{run.kind}"] = run.id
        if by_link:
            state["linked-run"] = run.id
            write_address("data", run.dataset)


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


def is_link() -> bool:
    """Return whether a link has just led here. The sidebar's are links too."""
    return st.session_state["by-link"]


def has_arrived() -> bool:
    """Return whether a link, a reload, Back or the heading has just led here, as opposed to a control below it."""
    return st.session_state["arrived"]


def follows_address(control: str) -> bool:
    """Return True the first time that a control asks after an arrival, when it should show what the address says."""
    led = st.session_state["led-by-address"]
    is_first = control not in led
    led.add(control)
    return is_first


def addressed(name: str) -> str | None:
    """Return a value of the address."""
    return st.session_state["carried"].get(name) if name in _CARRIED else st.query_params.get(name)


def write_address(name: str, value: str | None) -> None:
    if name in _CARRIED:
        st.session_state["carried"][name] = value
    if not value:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != value:
        st.query_params[name] = value


def link(parameters: Mapping[str, str], replacing: Collection[str]) -> None:
    """Put these parameters in the address, in place of those with any of the names `replacing`."""
    before = st.query_params.to_dict()
    address = {name: value for name, value in before.items() if name not in replacing} | dict(parameters)
    if address != before:
        st.query_params.from_dict(address)


def follow_link(parameters: Mapping[str, str]) -> None:
    """Have the next drawing of this page be as if a link with these parameters had led to it. The open tab stays."""
    tab = st.query_params.get("tab")
    st.query_params.from_dict(({"tab": tab} if tab else {}) | dict(parameters))


def choose_dataset(dataset_id: str) -> None:
    """Show this page for another dataset. What its address said of the former one goes."""
    follow_link({})
    use_dataset(dataset_id)
    st.session_state["chose-dataset"] = True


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
    current = addressed("data")
    if current and is_usable(current):
        return current
    if current:
        note_gone("dataset", current)
    use_dataset(newest := _newest_dataset())
    return newest


def is_usable(dataset_id: str) -> bool:
    """Return whether a dataset is there to be shown. A deleted one is, for the runs and models that need it."""
    from symlab.study import trash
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


def use_dataset(dataset_id: str) -> None:
    """Make a kept dataset the one that this tab's pages use."""
    write_address("data", dataset_id)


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
