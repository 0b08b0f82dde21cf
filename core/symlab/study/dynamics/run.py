"""A search for differential equations as a stored run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from symlab.engine.refined.settings import REFINED
from symlab.errors import InputError
from symlab.model.system import system_from_text
from symlab.study.execution import control
from symlab.study.execution.job import Job, Stopped
from symlab.study.settings import Range, Settings, read_settings
from symlab.study.storage.store import Run, Store
from symlab.tables import catalog
from symlab.tables.dataset import Dataset

if TYPE_CHECKING:
    from symlab.study.dynamics.result import SystemFit

KIND = "dynamics"
# The settings that such a search can honour.
_USED = {"description", "functions", "seed", "noise", "ranges", "sampler", "trials", "time_limit"}


def start_dynamics(
    store: Store, dataset: Dataset, settings: Settings, states: Sequence[str] = (), name: str = ""
) -> str:
    """Store a run for a dataset with a time, queue it, and return its id. Without `states`, every trace is one."""
    if unused := [
        key
        for key, value in settings.model_dump(exclude=_USED).items()
        if value != read_settings({}).model_dump()[key]
    ]:
        raise InputError(
            f'A search for differential equations takes the refined method, and no "{unused[0]}".'
        )
    from symlab.study.dynamics.traces import Traces

    Traces.of(dataset, settings.noise).states(states)
    fields = settings.model_dump(mode="json", include=_USED) | {"states": list(states)}
    name = name.strip() or f"differential equations of {dataset.name}"
    run_id = store.create(KIND, name, catalog.keep(dataset), dataset.name, fields, {})
    control.launch(store, run_id)
    return run_id


def open_system(store: Store, run: Run) -> "SystemFit":
    """Return what a stored run has found."""
    from symlab.study.dynamics.result import SystemFit
    from symlab.study.dynamics.traces import Traces

    if not (text := store.attachment(run.id, "system")):
        raise InputError(
            run.message if run.state == "failed" else f"Run {run.id} is {run.state}, and has no equations."
        )
    system = system_from_text(text)
    return SystemFit(system, Traces.of(catalog.load(run.dataset), system.provenance["noise"]))


def execute(job: Job) -> str:
    job.await_compilation()
    from symlab.study.dynamics.search import search_system
    from symlab.study.dynamics.traces import Traces

    fields = dict(job.run.settings)
    states, settings = fields.pop("states"), read_settings(fields)

    def report(message: str) -> None:
        if job.stop_requested():
            raise Stopped
        job.report(message=message)

    values = {name: value for name, value in settings.ranges.items() if not isinstance(value, Range)}
    traces = Traces.of(catalog.load(job.run.dataset), settings.noise)
    found = search_system(traces, states, REFINED.recipe(values, settings.functions), settings.seed, report)
    job.store.attach(job.run.id, "system", found.system.to_text().encode())
    return ""
