"""The commands for stored runs, and following one to its end."""

import signal
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from symlab.cli.options import AsJson, Out, RunId, Scheduler, Workers
from symlab.cli.output import console, errors, print_json
from symlab.cli.results import print_run
from symlab.errors import InputError

if TYPE_CHECKING:
    from symlab.study.storage.store import Run, Store

_EXIT_AFTER_CTRL_C = 130


def runs(as_json: AsJson = False) -> None:
    """List the stored runs, newest first."""
    from rich.table import Column, Table

    from symlab.study.storage.store import Store

    stored = Store().runs()
    if as_json:
        fields = ("id", "state", "fits_done", "kind", "name", "dataset_name", "created", "seconds", "message")
        return print_json([{field: getattr(run, field) for field in fields} for run in stored])
    table = Table(
        Column("run", no_wrap=True),
        "name",
        "started",
        "state",
        "fits",
        "best trial's validation RMSE",
        box=None,
    )
    for run in stored:
        started = datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M")
        table.add_row(run.id, run.name, started, run.state, str(run.fits_done), _best_rmse(run))
    console.print(table if stored else "No runs yet. Start one with: symlab search simulated")


def show(run: RunId, out: Out = None, as_json: AsJson = False) -> None:
    """Print a run's equations and scores."""
    from symlab.study.storage.store import Store

    store = Store()
    print_run(store, store.run(run), out, as_json)


def report(run: RunId) -> None:
    """Print a search's report, as one HTML page that opens offline."""
    from symlab.figures.report import html_report
    from symlab.study.results import open_results

    print(html_report(open_results(run)))


def stop(run: RunId) -> None:
    """Stop a run, keeping what it has finished."""
    from symlab.study.execution import control
    from symlab.study.storage.store import Store
    from symlab.study.storage.targets import runs_of_targets

    every = runs_of_targets(store := Store(), run)
    for each in every:
        control.stop(store, each.id)
    for each in every:
        errors.print(f"Run {each.id} is {control.wait(store, each.id).state}.")


def resume(
    run: RunId, out: Out = None, workers: Workers = None, scheduler: Scheduler = None, as_json: AsJson = False
) -> None:
    """Go on with a stopped or interrupted run, or follow one that is at work."""
    from symlab.study.execution import control
    from symlab.study.storage.store import Store
    from symlab.study.storage.targets import runs_of_targets

    store = Store()
    for stored in runs_of_targets(store, run):
        if not stored.active and stored.state != "finished":
            control.launch(store, stored.id, workers=workers or stored.workers, scheduler=scheduler)
    follow_and_report(store, run, out, as_json)


def delete(run: RunId) -> None:
    """Move a run and its fits to the trash."""
    from symlab.study.execution import control
    from symlab.study.storage.store import Store

    control.delete(Store(), run)
    errors.print(f"Run {run} is in the trash. To undo this: symlab restore {run}")


def follow(store: "Store", run_id: str) -> "Run":
    """Show a run's progress until it ends, and return it. Ctrl-C stops it; a run that fails is an error."""
    from symlab.study.execution import control
    from symlab.study.storage.targets import runs_of_targets

    interrupts: list[int] = []
    earlier = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        shown = early = ""
        for run in control.watch(store, run_id):
            if interrupts and run.active and not run.stop:
                for each in runs_of_targets(store, run_id):
                    control.stop(store, each.id)
            if run.active and not early and (early := run.summary.get("equation", "")):
                errors.print(f"{run.seconds:5.0f} s  {early}, still to be cross-validated", soft_wrap=True)
            if (status := _status(run)) not in (shown, ""):
                errors.print(f"{run.seconds:5.0f} s  {(shown := status)}", soft_wrap=True)
    finally:
        signal.signal(signal.SIGINT, earlier)
    if run.state in ("failed", "interrupted"):
        raise InputError(f"Run {run.id} {run.state}. {run.message} To go on: symlab resume {run.id}")
    return run


def follow_and_report(store: "Store", run_id: str, out: Path | None, as_json: bool) -> None:
    from symlab.study.results import NoResults
    from symlab.study.storage.targets import runs_of_targets

    ended = [follow(store, each.id) for each in runs_of_targets(store, run_id)]
    run = next((each for each in ended if each.state != "finished"), ended[0])
    if run.state == "finished":
        return print_run(store, run, out, as_json)
    errors.print(f"To go on: symlab resume {run.id}")
    with suppress(NoResults):
        print_run(store, run, out, as_json)
    raise typer.Exit(_EXIT_AFTER_CTRL_C)


def _status(run: "Run") -> str:
    if run.state == "queued":
        ahead = run.message or "Waiting for earlier runs to end."
        return ahead if time.time() - run.queued > 1 else ""
    if run.state in ("failed", "interrupted") or not (run.message or run.fits_done):
        return ""
    best = f"; validation RMSE so far: {rmse}" if (rmse := _best_rmse(run)) else ""
    return run.message or f"fits done: {run.fits_done}{best}"


def _best_rmse(run: "Run") -> str:
    best = run.summary.get("validation")
    return f"{best['rmse']:.4g}" if best else ""
