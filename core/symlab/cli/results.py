"""Printing what a run has found, and saving its model."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from symlab.cli.output import console, errors, print_json

if TYPE_CHECKING:
    from symlab.model import Equation
    from symlab.study.results import Results
    from symlab.study.skeleton_run import SkeletonResults
    from symlab.study.storage.store import Run, Store

Found = TypeVar("Found", "Results", "SkeletonResults")


def print_run(store: "Store", run: "Run", out: Path | None, as_json: bool) -> None:
    from symlab.study.results import Results

    if run.kind == "skeletons":
        from symlab.cli.skeletons import report_run

        return report_run(store, run, out, as_json)
    print_and_save(Results(store, run), _print_results, out, as_json)


def print_and_save(found: Found, show: Callable[[Found], None], out: Path | None, as_json: bool) -> None:
    """Print results and save their model, even if whatever reads the output has stopped, as `head` does."""
    try:
        if as_json:
            print_json(found.summary())
        else:
            show(found)
    finally:
        if out and found.model:
            found.model.save(out)
            errors.print(f"Saved the model as {out}", soft_wrap=True)


def print_equation(target: str, equation: "Equation") -> None:
    from symlab.tables.summary import counted

    size = counted(equation.nodes, "node")
    console.print(f"\n{target} = {equation.formula(digits=6)}\n  ({size})", soft_wrap=True)


def _print_results(results: "Results") -> None:
    from rich.table import Column, Table

    from symlab.study.scores import METRICS, heading

    target = results.dataset.target
    console.print(results.origin)
    for equation in results.equations:
        print_equation(target, equation)
    rows = [
        ("model", results.validation_label, results.validation),
        ("linear", "the same", results.linear_validation),
    ]
    if results.test and results.linear.test:
        rows += [("model", results.test_label, results.test), ("linear", "the same", results.linear.test)]
    unit = results.dataset.unit
    table = Table("", "rows", *(Column(heading(name, unit), justify="right") for name in METRICS), box=None)
    for model, label, score in rows:
        failed = f"; {score.failed} not computable" if score.failed else ""
        figures = ("undefined" if value is None else f"{value:.5g}" for value in score.metrics().values())
        table.add_row(model, label + failed, *figures)
    console.print("", table)
