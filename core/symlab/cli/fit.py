"""The commands that fit a typed formula and draw a model: `fit` and `plot`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from symlab.cli.data import say_what_was_read, takes_data
from symlab.cli.models import ModelPath
from symlab.cli.options import NOISE_HELP, AsJson, Out
from symlab.cli.output import console, errors, print_json
from symlab.cli.results import print_comparison, print_system
from symlab.errors import InputError
from symlab.tables.request import DataRequest

if TYPE_CHECKING:
    import pandas as pd

_MOST_CORRELATED = 12


@takes_data
def fit(
    formula: Annotated[
        str,
        typer.Argument(
            metavar="FORMULA", help='Such as "A*exp(-t/tau) + c". Other names than columns are fitted.'
        ),
    ],
    data: DataRequest,
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=START[:LOW:HIGH]", help="A start and bounds; any may be empty. Repeatable."
        ),
    ] = None,
    fix: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold a parameter. Repeatable.")
    ] = None,
    constrain: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE+-ERROR", help="A parameter that is known from elsewhere. Repeatable."
        ),
    ] = None,
    quantity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FORMULA", help="A formula of the parameters, to get with its error. Repeatable."
        ),
    ] = None,
    versus: Annotated[
        list[str] | None, typer.Option(metavar="FORMULA", help="A rival to compare it with. Repeatable.")
    ] = None,
    figure: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Draw it with any rivals: .pdf, .svg or .png."),
    ] = None,
    noise: Annotated[str, typer.Option(metavar="KIND", help=NOISE_HELP)] = "auto",
    define: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME(ARGS)=FORMULA", help="A function of your own. Repeatable."),
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Add errors from the likelihood's profile.")
    ] = False,
    format: Annotated[
        str | None,
        typer.Option(metavar="latex|csv", help="Print only the table of parameters, in this form."),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Fit a formula's parameters to every row of a table, with their errors and χ²."""
    from symlab.expression.parser import parse_definitions
    from symlab.figures.parameter_table import correlation_table, parameter_table
    from symlab.formula_fit import fit_every_row
    from symlab.study.fits.columns import read_formula
    from symlab.study.fits.document import fit_document
    from symlab.study.fits.options import FitOptions
    from symlab.study.fits.verdict import FitVerdict
    from symlab.tables import catalog
    from symlab.tables.loading import load_dataset

    if format not in (None, "latex", "csv") or (format and as_json):
        raise InputError("--format takes latex or csv, and does not go with --json.")
    lists = {"param": param, "fix": fix, "constrain": constrain, "quantity": quantity}
    options = FitOptions(
        noise=noise, profile=profile, **{name: tuple(each or ()) for name, each in lists.items()}
    )
    dataset = load_dataset(data, formula=" + ".join([formula, *(versus or ())]))
    if dataset.time:
        from symlab.study.dynamics.result import fit_system

        if format:
            raise InputError("--format does not go with --time. Use --json, or --out and then symlab export.")
        say_what_was_read(dataset)
        found = fit_system(formula, dataset, options, define or (), versus or ())
        if figure:
            from symlab.figures.print_traces import plot_traces

            plot_traces(found).save(figure)
        return print_system(found, out, as_json)
    written = read_formula(formula, dataset, parse_definitions(define or ()))
    unused = {name: why for name, why in dataset.left_out.items() if name not in written.columns}
    say_what_was_read(replace(dataset, left_out=unused))
    result = fit_every_row(written, dataset, options, versus or ())
    if figure:
        result.plot(figure)
    if out:
        result.model.save(out)
        # So that the Workbench opens the model on its own rows.
        catalog.keep(dataset)
        errors.print(f"Saved the model as {out}", soft_wrap=True)
    verdict = FitVerdict(result.goodness)
    if as_json:
        print_json(
            fit_document(result.goodness)
            | ({"versus": result.comparison.document()} if result.comparison else {})
        )
    elif format:
        print(result.latex() if format == "latex" else result.csv(), end="")
    else:
        console.print(verdict.sentence + "\n", style="bold", soft_wrap=True)
        console.print(result.model.equations[0].statement(dataset.target, symbols=True), soft_wrap=True)
        _print_table(parameter_table(result.model))
        if len(correlations := correlation_table(result.model)) <= _MOST_CORRELATED:
            _print_table(correlations.rename(columns={"": "correlation"}))
        console.print("", verdict.summary, *verdict.remarks, sep="\n", soft_wrap=True)
        if result.comparison:
            print_comparison(result.comparison)
    for warning in verdict.warnings if as_json or format else ():
        errors.print(warning, soft_wrap=True)


def _print_table(table: "pd.DataFrame") -> None:
    if len(table):
        console.print(f"\n{table.to_string(index=False)}", soft_wrap=True)


@takes_data
def plot(
    model: ModelPath,
    data: DataRequest,
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="A name in .pdf, .svg or .png.")],
    against: Annotated[
        str | None, typer.Option(metavar="COL", help="The variable along x: by default the strongest.")
    ] = None,
    log_x: Annotated[
        bool | None, typer.Option("--log-x/--linear-x", help="By default, as the data suit.")
    ] = None,
    log_y: Annotated[
        bool | None, typer.Option("--log-y/--linear-y", help="By default, as the data suit.")
    ] = None,
    x_label: Annotated[str | None, typer.Option(metavar="TEXT", help="With mathematics in $…$.")] = None,
    y_label: Annotated[str | None, typer.Option(metavar="TEXT", help="With mathematics in $…$.")] = None,
) -> None:
    """Draw a table's rows with a model's curve, its bands and the pulls, for a journal's column."""
    from symlab.figures.print_figure import format_of, print_figure
    from symlab.model.file import load_model
    from symlab.study.fits.curves import fit_plot
    from symlab.study.fits.goodness import goodness
    from symlab.study.fits.reopening import dataset_for, description_of
    from symlab.study.fits.verdict import FitVerdict
    from symlab.tables.loading import load_table

    format_of(out)
    loaded = load_model(model, data.description.target)
    if (
        not data.description.covariance
        and (file := description_of(loaded).get("covariance"))
        and Path(file).is_file()
    ):
        data = replace(data, description=replace(data.description, covariance=file))
    dataset = dataset_for(loaded, load_table(data), data.description)
    say_what_was_read(replace(dataset, left_out={}))  # The model has chosen its columns.
    drawn = fit_plot(goodness(loaded, dataset), against, log_x, log_y)
    print_figure(drawn, x_label, y_label).save(out)
    verdict = FitVerdict(drawn.goodness)
    errors.print(verdict.sentence, f"{verdict.summary} {drawn.caption()}".strip(), sep="\n", soft_wrap=True)
