"""`symlab skeletons`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from symlab.cli.data import open_dataset, takes_data
from symlab.cli.options import AsJson, Out
from symlab.cli.output import console, errors
from symlab.cli.results import print_and_save, print_equation
from symlab.cli.runs import follow_and_report
from symlab.errors import InputError
from symlab.tables.request import DataRequest

if TYPE_CHECKING:
    from symlab.study.skeleton_run import SkeletonResults
    from symlab.study.skeleton_study import Scores
    from symlab.study.storage.store import Run, Store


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


def report_run(store: "Store", run: "Run", out: Path | None, as_json: bool) -> None:
    """Print what a skeleton run has found, and save its merged model if asked."""
    from symlab.study.skeleton_run import SkeletonResults

    results = SkeletonResults(store, run)
    if out and run.state == "finished" and not results.model:
        raise InputError(f"Run {run.id} has no merged equation to save. Use symlab skeletons --merge.")
    print_and_save(results, _print_results, out, as_json)


def _print_results(results: "SkeletonResults") -> None:
    from rich.table import Column, Table

    console.print(results.split.description, soft_wrap=True)
    _print_scores("Surrogate", results.surrogate_scores)
    table = Table("variable", Column("skeleton", overflow="fold"), "correlation", "score", "", box=None)
    for explanation in results.explanations:
        rows = [
            (candidate.skeleton, f"{candidate.correlation:.5f}", f"{candidate.score:.2f}")
            for candidate in explanation.candidates[:3]
        ] or [(explanation.skeleton, "", "")]
        table.add_row(explanation.column, *rows[0], explanation.verdict)
        for row in rows[1:]:
            table.add_row("", *row, "runner-up", style="dim")
    console.print("", table)
    if model := results.model:
        (equation,) = model.equations
        print_equation(model.target, equation)
        _print_scores("Equation", model.provenance["scores"])


def _print_scores(subject: str, scores: "Scores") -> None:
    for part in scores.values():
        r2 = "undefined" if part["r2"] is None else f"{part['r2']:.6g}"
        failed = f"; {part['failed_rows']} rows not computable" if part["failed_rows"] else ""
        figures = f"R² {r2}, RMSE {part['rmse']:.4g} (linear regression: {part['linear']['rmse']:.4g})"
        console.print(f"{subject} on {part['rows']}: {figures}{failed}", soft_wrap=True)
