"""Printing what a run has found, and saving its model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from symlab.cli.output import console, errors, print_json
from symlab.errors import InputError

if TYPE_CHECKING:
    from symlab.model import Equation, Model
    from symlab.study.dynamics.result import SystemFit
    from symlab.study.fits.comparison import Comparison
    from symlab.study.results import Results
    from symlab.study.skeleton_run import SkeletonResults
    from symlab.study.skeleton_study import Scores
    from symlab.study.storage.store import Run, Store

_FRONT_POINTS_SHOWN = 8

_DIGITS = 6


def print_run(store: "Store", run: "Run", out: Path | None, as_json: bool) -> None:
    from symlab.study.results import open_targets, summary_of_targets

    if run.kind == "search":
        every = open_targets(run.id, store)
        with _saving([results.model for results in every] if out else [], out):
            if as_json:
                return print_json(summary_of_targets(every))
            for number, results in enumerate(every):
                if len(every) > 1:
                    console.print(
                        "\n" * bool(number) + f"Target {results.dataset.target}, run {results.run.id}",
                        style="bold",
                    )
                _print_search(results)
        return None
    if run.kind == "dynamics":
        from symlab.study.dynamics.run import open_system

        return print_system(open_system(store, run), out, as_json)
    from symlab.study.skeleton_run import SkeletonResults

    found = SkeletonResults(store, run)
    if out and run.state == "finished" and not found.model:
        raise InputError(f"Run {run.id} has no merged equation to save. Use symlab skeletons --merge.")
    with _saving([found.model] if found.model else [], out):
        return print_json(found.summary()) if as_json else _print_skeletons(found)


def print_system(fit: "SystemFit", out: Path | None, as_json: bool) -> None:
    if out:
        fit.system.save(out)
        errors.print(f"Saved the equations as {out}", soft_wrap=True)
    if not as_json:
        return console.print(repr(fit), soft_wrap=True)
    print_json(fit.summary())
    for warning in fit.warnings:
        errors.print(warning, soft_wrap=True)


@contextmanager
def _saving(models: Sequence["Model"], out: Path | None) -> Iterator[None]:
    """Save the models afterwards, even if whatever reads the output has stopped, as `head` does."""
    from symlab.model.file import save_models

    try:
        yield
    finally:
        if out and models:
            save_models(models, out)
            errors.print(f"Saved the model as {out}", soft_wrap=True)


def _print_equation(target: str, equation: "Equation", digits: int = _DIGITS) -> None:
    from symlab.tables.summary import counted

    size = counted(equation.nodes, "node")
    console.print(f"{equation.statement(target, digits=digits)}\n  ({size})\n", soft_wrap=True)


def _print_search(results: "Results") -> None:
    from symlab.study.analysis import printed

    for warning in results.warnings or filter(None, [results.verdict]):
        console.print(warning + "\n" * (not results.found_nothing), style="bold", soft_wrap=True)
    if not results.found_nothing:
        for equation in results.equations:
            shown, digits = printed.as_printed(equation, results.dataset, results.is_evolved)
            _print_equation(results.dataset.target, shown, max(_DIGITS, digits))
        console.print(results.origin)
        _print_fit(results)
    elif results.goodness:
        console.print(f"Noise: {results.goodness.noise.describe(results.dataset.unit)}.", soft_wrap=True)
    _print_search_scores(results)
    if results.dataset.classes and not results.found_nothing:
        _print_cut(results)
    if len(results.equations) == 1 and len(results.front) > 1:
        _print_front(results)


def _print_fit(results: "Results") -> None:
    from symlab.figures.parameter_table import parameter_table
    from symlab.study.analysis.verdict import RIVALS
    from symlab.study.fits.verdict import FitVerdict

    if not (good := results.goodness):
        return
    if len(table := parameter_table(good.model)):
        formula = results.equations[0].formula(_DIGITS, symbols=True)
        console.print(
            f"\nAs {formula}, with\n{table.to_string(index=False, header=len(table.columns) > 2)}",
            soft_wrap=True,
        )
    console.print("", FitVerdict(good).summary, *results.remarks(), sep="\n", soft_wrap=True)
    if results.rivals:
        console.print("", RIVALS, sep="\n", soft_wrap=True)
    if comparison := results.comparison():
        print_comparison(comparison)


def _print_cut(results: "Results") -> None:
    import pandas as pd

    from symlab.study.analysis.separation import cut_text, readout, separations

    found = separations(results)
    said = f'The equation is the probability of "{results.dataset.classes[1]}". That is above one half where'
    table = pd.DataFrame(readout(found, 0.0)).to_string(index=False)
    console.print(
        "", said, f"  {cut_text(results, 0.0)}", f"On {found.rows}:", table, sep="\n", soft_wrap=True
    )


def print_comparison(comparison: "Comparison") -> None:
    from symlab.figures.parameter_table import comparison_table

    table = comparison_table(comparison)
    # Formulas differ much in length, so they come last.
    lines = table.drop(columns="formula").to_string(index=False).splitlines()
    lines = [
        f"{line}  {formula}" for line, formula in zip(lines, ["formula", *table["formula"]], strict=True)
    ]
    console.print("", *lines, "", *comparison.sentences(), sep="\n", soft_wrap=True)


def _print_search_scores(results: "Results") -> None:
    from rich.table import Column, Table

    from symlab.figures.score_tables import ABOUT_LIKELIHOOD, without_outliers
    from symlab.study.scoring.scores import METRICS, heading

    rows = [
        ("model", results.validation_label, results.validation),
        (peer := results.dataset.baseline.split()[0], "the same", results.linear_validation),
    ]
    if results.test and results.linear.test:
        rows += [("model", results.test_label, results.test), (peer, "the same", results.linear.test)]
    unit, names = results.dataset.unit, ["nll"] * results.by_likelihood + list(METRICS)
    columns = (
        Column(heading(name, unit, results.validation.is_weighted), justify="right", no_wrap=True)
        for name in names
    )
    table = Table("", Column("rows", min_width=15), *columns, box=None)
    for model, label, score in rows:
        label += f"; {score.failed} not computable" if score.failed else ""
        label += (
            f"; RMSE {score.rmse:.3g}{without_outliers(score, unit)}"
            if score.wild and model == "model"
            else ""
        )
        values = (getattr(score, name) for name in names)
        table.add_row(model, label, *("undefined" if value is None else f"{value:.5g}" for value in values))
    console.print("", table)
    if results.by_likelihood and not results.dataset.classes:
        console.print(ABOUT_LIKELIHOOD, style="dim", soft_wrap=True)


def _print_front(results: "Results") -> None:
    from symlab.figures.score_tables import front_table

    front = front_table(results, _FRONT_POINTS_SHOWN)
    console.print("\nThe best equation at each size:")
    width = len(front.columns[2])
    for mark, nodes, rmse, formula in [front.columns, *front.to_numpy()]:
        console.print(f"{mark:1} {nodes:>5}  {rmse:>{width}}  {formula}", no_wrap=True, overflow="ellipsis")


def _print_skeletons(results: "SkeletonResults") -> None:
    from rich.table import Column, Table

    table = Table("variable", Column("skeleton", overflow="fold"), "correlation", "score", "", box=None)
    for explanation in results.explanations:
        rows = [
            (candidate.skeleton, f"{candidate.correlation:.5f}", f"{candidate.score:.2f}")
            for candidate in explanation.candidates[:3]
        ] or [(explanation.skeleton, "", "")]
        table.add_row(explanation.column, *rows[0], explanation.verdict)
        for row in rows[1:]:
            table.add_row("", *row, "runner-up", style="dim")
    console.print(table, "")
    if model := results.model:
        (equation,) = model.equations
        _print_equation(model.target, equation)
        _print_scores("Equation", model.provenance["scores"])
    _print_scores("Surrogate", results.surrogate_scores)
    console.print(results.split.description, *results.notes, sep="\n", soft_wrap=True)


def _print_scores(subject: str, scores: "Scores") -> None:
    for part in scores.values():
        r2 = "undefined" if part["r2"] is None else f"{part['r2']:.6g}"
        failed = f"; {part['failed_rows']} rows not computable" if part["failed_rows"] else ""
        figures = f"R² {r2}, RMSE {part['rmse']:.4g} (linear regression: {part['linear']['rmse']:.4g})"
        console.print(f"{subject} on {part['rows']}: {figures}{failed}", soft_wrap=True)
