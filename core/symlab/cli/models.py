"""The commands that use a model or a formula: `predict`, `export` and `evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from symlab.cli.data import open_dataset, takes_data, takes_table
from symlab.cli.options import AsJson
from symlab.cli.output import console, errors, print_json
from symlab.errors import InputError
from symlab.export import FORMATS
from symlab.tables.request import DataRequest

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, as `search --out` writes.")]


@takes_table
def predict(
    model: ModelPath,
    data: DataRequest,
    level: Annotated[
        float,
        typer.Option(metavar="PERCENT", help="The share of rows that an interval holds, such as 68 or 95."),
    ] = 90,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy this column to the output. Repeatable.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COL", help="The table's column for one that the model reads. Repeatable."),
    ] = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=UNIT", help="The unit in which the table gives it. Repeatable."),
    ] = None,
    feature_errors: Annotated[
        list[str] | None,
        typer.Option(metavar="FEATURE=COL", help="An input's errors, which widen the intervals. Repeatable."),
    ] = None,
    solve_for: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Read the model backwards: find this input from each row's target."),
    ] = None,
) -> None:
    """Print a CSV with a prediction for each row of a table, its interval, and any reason to doubt it."""
    from symlab.model.file import load_models
    from symlab.study.predicting.inversion import Inversion, feature_to_solve_for
    from symlab.study.predicting.matching import columns_read, match_table, matched_table, named_entries
    from symlab.study.predicting.prediction import Predictions
    from symlab.tables.loading import load_table

    first, *others = models = load_models(model)
    if solve_for and others:
        raise InputError("--solve-for takes a model of one target, but this file has several.")
    unknown = feature_to_solve_for(first, solve_for) if solve_for else None
    table, names = load_table(data), list(columns_read(models, unknown))
    columns = named_entries(column or (), names, "--column NAME=COL")
    columns = {name: table.column(typed) for name, typed in columns.items()}
    matches = match_table(
        models, table, columns, named_entries(unit or (), names, "--unit NAME=UNIT"), unknown
    )
    table = matched_table(models, table, matches)
    asked = first, table, level / 100, None, tuple(others), tuple(feature_errors or ())
    predictions = Inversion(*asked, unknown=unknown) if unknown else Predictions(*asked)
    remarks = predictions.remarks()
    sys.stdout.writelines(predictions.csv(keep or ()))
    for remark in remarks:
        errors.print(remark, soft_wrap=True)


def simulate(
    model: ModelPath,
    start: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="A state at the first time; by default as fitted. Repeatable."
        ),
    ] = None,
    times: Annotated[
        str | None, typer.Option(metavar="START:STOP:COUNT", help="By default, the span that was fitted.")
    ] = None,
) -> None:
    """Integrate differential equations from `search --time` or `fit --time`, and print the solution as a CSV."""
    import pandas as pd

    from symlab.model.system import load_system
    from symlab.study.dynamics.simulation import read_start, read_times
    from symlab.tables.csv_out import safe_csv

    system = load_system(model)
    solution = system.simulate(read_times(times, system), read_start(start or ()))
    sys.stdout.write(safe_csv(pd.DataFrame(solution)))


def export(
    model: ModelPath,
    format: Annotated[str, typer.Option(metavar="|".join(FORMATS), help="What to write it as.")] = "python",
    equation: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the model's Nth equation, not their mean.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="Which one, if the file has several targets.")
    ] = None,
) -> None:
    """Print a model as code or mathematics that takes raw values."""
    from dataclasses import replace

    from symlab import export as exports
    from symlab.export.systems import export_system
    from symlab.model.file import load_model
    from symlab.model.system import is_system_file, load_system

    if is_system_file(model):
        return print(export_system(load_system(model), format.lower()), end="")
    loaded = load_model(model, target)
    if equation is not None:
        if equation > len(loaded.equations):
            raise InputError(f"--equation is {equation}, but the model has only {len(loaded.equations)}.")
        loaded = replace(loaded, equations=(loaded.equations[equation - 1],))
    sys.stdout.write(exports.export(loaded, format.lower()))
    if advice := exports.advice(loaded, format.lower()):
        errors.print(advice, soft_wrap=True)


@takes_data
def evaluate(
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help='Such as "2*X1 + ln(PBrise)^2".')],
    data: DataRequest,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Standardise each input first, over all the rows.")
    ] = False,
    protected: Annotated[
        bool,
        typer.Option("--protected", help="Protect division, square roots and logarithms as gplearn does."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a typed formula on every row of a table."""
    from symlab.study.scoring.scores import METRICS
    from symlab.study.workbench.formula import evaluate_formula

    score = evaluate_formula(formula, open_dataset(data), standardize, protected)
    if score.failed:
        errors.print(
            f"{score.failed:,} of {score.rows:,} rows have no value and are scored as the target's mean."
        )
    if as_json:
        print_json({**score.metrics(), "rows": score.rows, "failed_rows": score.failed})
        return
    console.print(f"Entire dataset, {score.rows:,} rows, including any that the formula was fitted on:")
    for name, value in score.metrics().items():
        console.print(
            f"  {'weighted ' * score.is_weighted}{METRICS[name]:<5}{'undefined' if value is None else f'{value:.6g}'}"
        )
