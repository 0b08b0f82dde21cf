"""Printing what a run has found, and saving its model."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from symlab.cli.output import console, errors, print_json
from symlab.errors import InputError

if TYPE_CHECKING:
    from symlab.model import Equation
    from symlab.study.results import Results
    from symlab.study.skeleton_run import SkeletonResults
    from symlab.study.skeleton_study import Scores
    from symlab.study.storage.store import Run, Store

Found = TypeVar("Found", "Results", "SkeletonResults")


def print_run(store: "Store", run: "Run", out: Path | None, as_json: bool) -> None:
    from symlab.study.results import Results

    if run.kind == "search":
        return _print_and_save(Results(store, run), _print_search, out, as_json)
    from symlab.study.skeleton_run import SkeletonResults

    found = SkeletonResults(store, run)
    if out and run.state == "finished" and not found.model:
        raise InputError(f"Run {run.id} has no merged equation to save. Use symlab skeletons --merge.")
    _print_and_save(found, _print_skeletons, out, as_json)


def _print_and_save(found: Found, show: Callable[[Found], None], out: Path | None, as_json: bool) -> None:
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


def _print_equation(target: str, equation: "Equation") -> None:
    from symlab.tables.summary import counted

    size = counted(equation.nodes, "node")
    console.print(f"\n{target} = {equation.formula(digits=6)}\n  ({size})", soft_wrap=True)


def _print_search(results: "Results") -> None:
    from rich.table import Column, Table

    from symlab.study.scores import METRICS, heading

    target = results.dataset.target
    console.print(results.origin)
    for equation in results.equations:
        _print_equation(target, equation)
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


def _print_skeletons(results: "SkeletonResults") -> None:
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
        _print_equation(model.target, equation)
        _print_scores("Equation", model.provenance["scores"])


def _print_scores(subject: str, scores: "Scores") -> None:
    for part in scores.values():
        r2 = "undefined" if part["r2"] is None else f"{part['r2']:.6g}"
        failed = f"; {part['failed_rows']} rows not computable" if part["failed_rows"] else ""
        figures = f"R² {r2}, RMSE {part['rmse']:.4g} (linear regression: {part['linear']['rmse']:.4g})"
        console.print(f"{subject} on {part['rows']}: {figures}{failed}", soft_wrap=True)
