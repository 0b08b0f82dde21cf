"""DATA and its options, which every command that reads a table shares."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from symlab.cli.output import errors
from symlab.errors import InputError
from symlab.names import quoted
from symlab.tables.request import DECIMALS, SEPARATORS, DataRequest

if TYPE_CHECKING:
    from symlab.tables.dataset import Dataset

Command = Callable[..., None]

# Each option's type, its value's name and its help. They are named after the fields of a DataRequest.
_READING: dict[str, tuple[Any, str, str]] = {
    "separator": (str, "NAME", f"{', '.join(SEPARATORS)}, or any one character. Detected unless given."),
    "decimal": (str, "NAME", f"The decimal mark: {' or '.join(DECIMALS)}. Detected unless given."),
    "encoding": (str, "NAME", "Such as utf-8, utf-16 or cp1252. Detected unless given."),
    "header": (bool, "", "Whether a row names the columns. Detected unless given."),
    "skip": (int, "LINES", "Lines above the header, or above the first row. Detected unless given."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "tree": (str, "NAME", "The tree, histogram or graph of a ROOT file."),
    "table": (str, "NAME", "The table of an HDF5, NumPy, FITS or HEPData file, by name or from 1."),
    "member": (str, "NAME", "The file inside a zip."),
    "values": (list[str], "V,V,...", "A value for each file, such as its position, to fill a new column."),
    "value_column": (str, "COL", "The name of that column: position, or y for the SuperCDMS columns."),
}
_DESCRIBING: dict[str, tuple[Any, str, str]] = {
    "target": (
        list[str],
        "COL",
        "The column to predict: y or target if there is one, or else the last. search takes several.",
    ),
    "features": (list[str], "COL,...", "The columns to predict from: by default, all that look useful."),
    "exclude": (list[str], "COL,...", "Columns to leave out of the features."),
    "groups": (list[str], "COL", "The column whose equal values mark rows that are held out together."),
    "weights": (list[str], "COL", "The column of row weights."),
    "errors": (list[str], "COL,...", "The target's measurement errors σ. Several are added in quadrature."),
    "errors_above": (
        list[str],
        "COL,...",
        "Errors that count only above the value, such as HEPData's stat +.",
    ),
    "errors_below": (list[str], "COL,...", "Errors that count only below the value. Their sign is ignored."),
    "covariance": (
        str,
        "FILE",
        "The covariance matrix of the target's errors. Any --errors are added to it.",
    ),
    "feature_errors": (list[str], "FEATURE=COL", "A feature's own measurement errors. Repeatable."),
    "bins": (list[str], "FEATURE=LOW,HIGH", "The columns with the edges of a feature's bins. Repeatable."),
    "cut": (list[str], "CONDITION", 'Keep only the rows that meet it, such as "energy > 15". Repeatable.'),
    "derive": (list[str], "NAME=FORMULA", 'Add a column, such as "ratio = a / b". Repeatable.'),
    "unit": (list[str], "COL=UNIT", "A column's unit, such as y=mm. Repeatable."),
    "histogram": (
        str,
        "COL=LOW:HIGH:BINS",
        "Count the rows in bins of a column. A formula is events per unit of it.",
    ),
    "density": (str, "COL=LOW:HIGH", "As --histogram, but fit does an extended unbinned fit of the events."),
    "out_of": (
        str,
        "COL",
        "The column of trials. The target counts successes, and a formula is their share.",
    ),
    "time": (str, "COL", "The column of times. fit and search then work on differential equations."),
    "as_numbers": (bool, "", "Take a target with two values for a quantity, and not for two classes."),
    "drop_incomplete": (bool, "", "Drop the rows with an empty or non-numeric cell instead of stopping."),
}
# Typer would keep the last of several and say nothing, so these are taken as lists.
_GIVEN_ONCE = ("target", "groups", "weights")
_DATA_HELP = (
    "A table's file, several files with the same columns, kept:ID, or a built-in table such as supercdms, "
    "simulated, orbits or E1 … E13."
)


def takes_data(command: Command) -> Command:
    """Give a command DATA and the reading and describing options, which it gets as `data: DataRequest`."""
    return _expand(command, {"Reading": _READING, "Describing": _DESCRIBING})


def takes_targets(command: Command) -> Command:
    """As `takes_data`, for a command that also has `targets: list[str]`, with every --target."""
    return _expand(command, {"Reading": _READING, "Describing": _DESCRIBING}, several_targets=True)


def takes_table(command: Command) -> Command:
    """As `takes_data`, with the reading options only: for a command that keeps every row."""
    return _expand(command, {"Reading": _READING})


def open_dataset(data: DataRequest, formula: str | None = None) -> "Dataset":
    """Load a command's dataset, and say on standard error whatever was assumed or left out."""
    from symlab.tables.loading import load_dataset

    dataset = load_dataset(data, formula=formula)
    say_what_was_read(dataset)
    return dataset


def open_datasets(data: DataRequest, targets: list[str], formula: str | None, noise: str) -> list["Dataset"]:
    """As `open_dataset`, with a dataset of the same rows for each target."""
    from symlab.tables.loading import load_targets

    datasets = load_targets(data, targets, formula=formula)
    if noise not in ("auto", "binomial") and any(dataset.classes for dataset in datasets):
        # Whoever names another noise means a target of two values as numbers.
        datasets = load_targets(data, targets, formula=formula, as_numbers=True)
    say_what_was_read(*datasets)
    return datasets


def say_what_was_read(*datasets: "Dataset") -> None:
    from symlab.tables.summary import overview, remarks

    for remark in dict.fromkeys(text for data in datasets for text in (overview(data), *remarks(data))):
        errors.print(remark, soft_wrap=True)


def _only(option: str, columns: list[str]) -> str | None:
    if len(set(columns)) > 1:
        raise InputError(f"--{option} takes one column, but was given {quoted(columns)}. Run once for each.")
    return next(iter(columns), None)


def _expand(
    command: Command, panels: dict[str, dict[str, tuple[Any, str, str]]], several_targets: bool = False
) -> Command:
    """Typer reads a command's options from its signature, so put ours there in place of `data`."""
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    data = Annotated[list[str], typer.Argument(metavar="DATA", help=_DATA_HELP, show_default=False)]
    parameters = [
        keyword("sources", annotation=data)
        if name == "data"
        else parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(command).parameters.items()
        if name != "targets"
    ]
    shared = ["sources"]
    for panel, options in panels.items():
        for name, (kind, metavar, text) in options.items():
            flag = "--header/--no-header" if name == "header" else "--" + name.replace("_", "-")
            option = typer.Option(flag, metavar=metavar or None, help=text, rich_help_panel=panel)
            parameters.append(keyword(name, default=None, annotation=Annotated[kind | None, option]))
            shared.append(name)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        fields = {name: given.pop(name, None) for name in shared}
        if several_targets:
            given["targets"] = list(dict.fromkeys(fields.pop("target") or ()))
        single = {name: _only(name, fields.get(name) or []) for name in _GIVEN_ONCE}
        command(data=DataRequest.from_fields(fields | single), **given)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
