"""Loading what the user names: files, uploads or a built-in table."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symlab.errors import InputError
from symlab.tables import catalog, simulated, supercdms
from symlab.tables.covariance import read_covariance, with_covariance
from symlab.tables.dataset import Dataset
from symlab.tables.describing import describe
from symlab.tables.examples import EXAMPLE_TABLES, example_table
from symlab.tables.problems import PROBLEMS
from symlab.tables.reading.choice import ChoiceNeeded, record_choice
from symlab.tables.reading.files import Upload, read_file
from symlab.tables.reading.formats.memory import read_columns
from symlab.tables.reading.joining import join
from symlab.tables.reading.uncertain import with_errors_apart
from symlab.tables.request import DataRequest, Description, Reading
from symlab.tables.table import Table

BUILT_IN = (supercdms.NAME, simulated.NAME, *PROBLEMS, *EXAMPLE_TABLES)
# Before a kept dataset's id, this names the table that it was made from.
KEPT = "kept:"
_MOST_MEMBERS_TRIED, _MOST_BYTES_TRIED = 30, 2**23
_GIVEN_ERRORS, _GIVEN_COVARIANCE = "given errors", "the given matrix"

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | DataRequest


def load_dataset(
    source: Source | pd.DataFrame | Mapping[str, Any], *, formula: str | None = None, **options: Any
) -> Dataset:
    """Return the dataset for a path, several paths, a built-in name, a whole request or columns in memory.

    The options are the command line's. One that may be repeated there takes a text or a list of texts.

    Args:
        source: A file, a list of files with the same columns, a pandas frame, an astropy table, a mapping from
            name to column, or "supercdms", "simulated", "E1" and so on.
        formula: What it is to be fitted with, if that is known. Gaps in the columns that it does not read are harmless.
        target: The column to predict; by default `y`, or else the last measured one.
        features, exclude: The columns to predict from, or to leave out.
        groups: The column that marks rows which are held out together.
        errors, errors_above, errors_below: Columns of the target's absolute σ, added in quadrature.
            With columns in memory, `errors` may also be one number, or one for each row.
        covariance: The covariance matrix of the target's errors, or a file with it. Any `errors` are added to it.
        feature_errors, bins: Such as "x=dx" and "x=low,high".
        weights: The column of row weights.
        cut, derive, unit: Such as "energy > 15", "ratio = a/b" and "t=ms" or {"t": "ms"}.
        drop_incomplete: Drop rows with an empty or unreadable cell, instead of refusing the table.
        histogram, density: Such as "m=60:120:30" and "m=60:120", if the rows are events. `density` is unbinned.
        out_of: The column of trials, if the target counts successes.
        time: The column of times, if the other columns are to get differential equations.
        as_numbers: Take a target with two values for a quantity, and not for two classes.
        values, value_column: A value for each file, and the name of the column that they fill.
        separator, decimal, encoding, header, skip: How to read text; detected unless given.
        sheet, tree, table, member: Which table of a workbook, a ROOT file, another container or a zip.

    Raises:
        InputError: With the cause, and the line and column where there is one.
    """
    matrix = options.get("covariance")
    is_matrix = not isinstance(matrix, str | os.PathLike | None)
    if matrix is not None:
        options |= {"covariance": None if is_matrix else os.fspath(matrix)}
    if hasattr(source, "keys"):
        table, description = _from_columns(source, options)
    else:
        request = _request(source, options)
        table, description = load_table(request), request.description
    if is_matrix:
        table, description = (
            with_covariance(table, matrix),
            replace(description, covariance=_GIVEN_COVARIANCE),
        )
    return describe(table, description, formula)


def load_targets(
    source: Source, targets: Sequence[str], *, formula: str | None = None, **options: Any
) -> list[Dataset]:
    """Return a dataset for each target, or for the default one. They share their rows, and no target is a feature."""
    request = _request(source, options)
    return describe_targets(load_table(request), request.description, targets, formula)


def describe_targets(
    table: Table, shared: Description, targets: Sequence[str], formula: str | None = None
) -> list[Dataset]:
    """As `load_targets`, for a table that has been read."""
    if len(targets) < 2:
        return [describe(table, replace(shared, target=next(iter(targets), shared.target)), formula)]
    if shared.errors or shared.covariance or shared.errors_above or shared.errors_below:
        raise InputError("Errors belong to one target, but several were given. Search for each on its own.")
    if both := [target for target in targets if target in ",".join(shared.features).split(",")]:
        raise InputError(f'"{both[0]}" is a target, so it is no feature. Leave it out of one of the two.')
    datasets = [
        describe(
            table,
            replace(shared, target=target, exclude=(*shared.exclude, *(t for t in targets if t != target))),
            formula,
        )
        for target in targets
    ]
    first, *others = datasets
    for other in others:
        if not np.array_equal(first.table_rows, other.table_rows):  # type: ignore[arg-type]
            raise InputError(
                f'"{first.target}" and "{other.target}" are incomplete on different rows, so they cannot share a '
                "split. Cut those rows, or search for each on its own."
            )
    reasons = dict.fromkeys(targets, "another target")
    return [
        replace(data, left_out={c: reasons.get(c, why) for c, why in data.left_out.items()})
        for data in datasets
    ]


def load_table(source: Source, **options: Any) -> Table:
    """Return every row of a source in its place, with no roles and no cuts. Naming supercdms downloads it."""
    request = _request(source, options)
    name = _built_in_name(request)
    if name is None:
        return _with_its_covariance(_read(_distinct_paths(request.sources), request), request)
    if name.startswith(KEPT):
        id = name.removeprefix(KEPT)
        table = catalog.load_source(id, catalog.load(id))
        return replace(table, request=replace(table.request, description=Description()))
    if name == supercdms.NAME:
        table = replace(_read([supercdms.fetch()], DataRequest()), name=supercdms.TITLE)
    elif name in EXAMPLE_TABLES:
        table = example_table(name)
    else:
        table = simulated.simulate() if name == simulated.NAME else PROBLEMS[name].table()
    return _with_its_covariance(replace(table, request=DataRequest((name,))), request)


def read_uploads(uploads: Sequence[Upload], request: DataRequest) -> Table:
    """Return the table in files that are held in memory. No name in them is ever opened as a path."""
    return _read(uploads, replace(request, sources=tuple(upload.name for upload in uploads)))


def _from_columns(source: Any, options: dict[str, Any]) -> tuple[Table, Description]:
    _refuse_unknown(options, vars(Description()))
    errors, extra = np.asarray(getattr(options.get("errors"), "magnitude", options.get("errors"))), {}
    if errors.size and errors.dtype.kind in "iuf":
        extra, options = {_GIVEN_ERRORS: options["errors"]}, options | {"errors": _GIVEN_ERRORS}
    request = DataRequest.from_fields(options)
    return _with_its_covariance(with_errors_apart(read_columns(source, extra)), request), request.description


def _with_its_covariance(table: Table, request: DataRequest) -> Table:
    file = request.description.covariance
    return read_covariance(Path(file).expanduser(), table) if file else table


def _distinct_paths(sources: Sequence[str]) -> list[Path]:
    paths = [Path(source).expanduser() for source in sources]
    for path, count in Counter(map(os.path.realpath, paths)).items():
        if count > 1:
            raise InputError(
                f"{Path(path).name} is named more than once, so its rows could be both fitted and tested on."
            )
    return paths


def _read(files: Sequence[Path | Upload], request: DataRequest) -> Table:
    if not files:
        raise InputError("Give a file to read.")
    return supercdms.recognise(
        join((with_errors_apart(_named(_read_file(file, request.reading))) for file in files), request)
    )


def _named(table: Table) -> Table:
    """Return a table whose name also says which of its file's sheets, trees or blocks it is."""
    settings = (setting for setting in ("sheet", "tree", "table") if len(table.choices.get(setting, ())) > 1)
    parts = [getattr(table.detected, setting) for setting in settings]
    return replace(table, name=f"{table.name} ({', '.join(parts)})") if parts else table


def _read_file(file: Path | Upload, reading: Reading) -> Table:
    """Kaggle's archive may hold other files beside the SuperCDMS table, under any names, so look for it."""
    try:
        return read_file(file, reading)
    except ChoiceNeeded as choice:
        small = [
            member for member in choice.choices if choice.sizes.get(member, math.inf) < _MOST_BYTES_TRIED
        ]
        found: dict[str, Table] = {}
        for member in small[:_MOST_MEMBERS_TRIED] if reading.member is None else ():
            with suppress(InputError):
                table = supercdms.recognise(read_file(file, replace(reading, member=member)))
                found |= {member: table} if supercdms.has_columns(table.columns) else {}
        published = [member for member, table in found.items() if table.kind]
        if not published and len(found) != 1:
            raise
        member = min(published or found, key=choice.sizes.__getitem__)
        return record_choice(found[member], "member", member, choice.choices, asked=False)


def _request(source: Source, options: dict[str, Any]) -> DataRequest:
    if not isinstance(source, DataRequest):
        paths = [source] if isinstance(source, str | os.PathLike) else list(source)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError('The columns need names. Give a file, a frame, or such as {"x": x, "y": y}.')
        source = DataRequest(tuple(os.fspath(path) for path in paths))
    fields = source.fields()
    _refuse_unknown(options, fields)
    return DataRequest.from_fields(fields | options)


def _refuse_unknown(options: Mapping[str, Any], fields: Mapping[str, Any]) -> None:
    if unknown := [name for name in options if name not in fields]:
        raise TypeError(f"{unknown[0]!r} is not an option. The options are {', '.join(fields)}.")


def _built_in_name(request: DataRequest) -> str | None:
    """A file that happens to have a built-in table's name comes first."""
    if len(request.sources) != 1 or os.path.isfile(request.sources[0]):  # noqa: PTH113 (never raises)
        return None
    if request.sources[0].startswith(KEPT):
        return request.sources[0]
    return next((name for name in BUILT_IN if name.casefold() == request.sources[0].casefold()), None)
