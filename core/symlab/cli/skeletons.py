"""`symlab skeletons`."""

from pathlib import Path
from typing import Annotated

import typer

from symlab.cli.data import open_dataset, takes_data
from symlab.cli.options import AsJson, Out
from symlab.cli.output import errors
from symlab.cli.runs import follow_and_report
from symlab.tables.request import DataRequest


@takes_data
def skeletons(
    data: DataRequest,
    merge: Annotated[
        bool, typer.Option("--merge", help="Merge them into one equation, as --out does too.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the surrogate, the sets and the fits.")] = 0,
    surrogate: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="A symlab model to explain, in place of a network.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Training steps of the network; 5000 by default.")
    ] = None,
    generations: Annotated[
        int | None, typer.Option(min=1, help="Generations of refined in the merge; 12 by default.")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Find how the target depends on each variable, as a stored run that the dashboard shows too."""
    from symlab.model.file import load_model
    from symlab.study.skeleton_run import SkeletonSettings, start_skeletons
    from symlab.study.storage.store import Store

    usual = SkeletonSettings()
    settings = SkeletonSettings(
        seed, merge or bool(out), steps or usual.steps, generations or usual.generations
    )
    store, stand_in = Store(), load_model(surrogate) if surrogate else None
    run_id = start_skeletons(store, open_dataset(data), settings, stand_in)
    errors.print(f"Run {run_id}.")
    follow_and_report(store, run_id, out, as_json)
