"""The search that the home page's button runs."""

from symlab.errors import InputError
from symlab.study.launching import start_search
from symlab.study.planning.ranges import middle
from symlab.study.settings import load_preset
from symlab.study.storage.store import Run, Store
from symlab.tables import supercdms
from symlab.tables.loading import load_dataset

_NAME = "demo"

# A slow machine cuts the fits short, so that the demo still ends within a minute.
_TIME_LIMIT = 50


def start_demo(store: Store) -> tuple[str, str]:
    """Start it on the SuperCDMS table, or on the simulated detector if that cannot be had; say why if so."""
    try:
        dataset, obstacle = load_dataset(supercdms.NAME), ""
    except InputError as error:
        dataset, obstacle = load_dataset("simulated"), str(error)
    quick = load_preset()
    ranges = {"generations": middle(quick)["generations"], **quick.ranges}
    settings = quick.with_changes(time_limit=_TIME_LIMIT, ranges=ranges)
    run_id = start_search(store, dataset, settings, _NAME)
    store.attach(run_id, _NAME, b"yes")
    return run_id, obstacle


def latest_demo(store: Store) -> Run | None:
    return next(iter(demos(store)), None)


def demos(store: Store) -> list[Run]:
    return store.runs_with(_NAME)
