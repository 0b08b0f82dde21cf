"""From a table to a dataset: roles for the columns, and only the rows that count."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.errors import InputError
from symlab.expression.formula import columns_named
from symlab.expression.tokens import FormulaError
from symlab.model import Derived
from symlab.names import quoted
from symlab.tables import supercdms
from symlab.tables.covariance import check_positive
from symlab.tables.dataset import Dataset
from symlab.tables.describing import defaults
from symlab.tables.describing.cuts import apply_cut
from symlab.tables.describing.derived import add_derived
from symlab.tables.describing.histogram import read_binning
from symlab.tables.describing.outcomes import classes_of, with_classes_numbered, with_shares
from symlab.tables.describing.roles import Roles, check_values, choose_roles, error_columns, need_numbers
from symlab.tables.describing.traces import with_errors_paired
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import Description
from symlab.tables.table import BadCell, Table
from symlab.units import convert_errors, is_unit

MAX_LISTED = 1_000
_IDLE = "not in the formula, and empty on some rows"


class IncompleteRows(InputError):
    """Rows lack a value that the dataset needs. `cells` lists the first of them."""

    def __init__(
        self, count: int, total: int, cells: Sequence[BadCell], features: Sequence[str] = ()
    ) -> None:
        listed = [str(cell) for cell in cells[:10]] + ["…"] * (len(cells) > 10)
        head = f"{count:,} of {total:,} rows {'is' if count == 1 else 'are'} incomplete."
        advice = "Fix the cells, leave their column out (--exclude), or drop these rows (--drop-incomplete)."
        super().__init__("\n".join([head, *listed, advice]))
        self.count, self.cells, self.features = count, tuple(cells), tuple(features)


def describe(source: Table, description: Description | None = None, formula: str | None = None) -> Dataset:
    """Return the dataset that a description makes of a table.

    If it is for a `formula` or a template, a column that this does not read neither spoils a row nor raises a question.
    """
    description = description or Description()
    table, derived = add_derived(source, description.derive)
    if description.histogram or description.density:
        return _events_in_bins(source, table, description, derived)
    time = table.column(description.time) if description.time else ""
    if time:
        need_numbers(table, time, "the time")
    used = None if time or formula is None else columns_named(formula, table.columns)
    roles = choose_roles(
        table, with_errors_paired(table, description) if time else description, derived, used or ()
    )
    passes, fails, cut_columns, idle_cuts = _apply_cuts(table, description.cut)
    classes = () if description.out_of or time else classes_of(table, roles.target, ~fails, description)
    if classes and formula is not None and table.is_numeric(roles.target) and classes != ("0", "1"):
        description, classes = replace(description, as_numbers=True), ()
    if classes:
        table = with_classes_numbered(table, roles.target, classes)
    need_numbers(table, roles.target, "the target")
    if description.out_of and roles.weights:
        table = with_shares(table, roles.target, roles.weights, ~fails)
    features, left_out, doubts = _choose_features(table, ~fails, description, roles, derived, used)
    if time:
        features, left_out = (
            tuple(dict.fromkeys([time, *features])),
            {c: why for c, why in left_out.items() if c != time},
        )
    idle = [
        name for name in features if used and name not in used and (table.incomplete([name]) & ~fails).any()
    ]
    if idle and len(idle) < len(features):
        description = replace(description, exclude=(*description.exclude, *idle))
        features, left_out = (
            tuple(name for name in features if name not in idle),
            left_out | dict.fromkeys(idle, _IDLE),
        )
    roles = _for_features(roles, features, table, description)
    lacking = _lacking(table, features, roles, ~fails)
    # Where a cut cannot tell, a bad cell makes the row incomplete; a formula without a value just fails.
    lacking |= {c: table.incomplete([c]) & ~passes & ~fails for c in cut_columns if c not in lacking}
    incomplete = np.logical_or.reduce(list(lacking.values()))
    cells = _list_cells(table, lacking, derived)
    if cells and not description.drop_incomplete:
        raise IncompleteRows(int(incomplete.sum()), len(incomplete), cells, features)
    weightless = passes & (table.numbers(roles.weights) == 0) if roles.weights else np.zeros_like(passes)
    kept = passes & ~incomplete & ~weightless
    if not kept.any():
        raise InputError(f"No row of {table.name} is left after the cuts and without the incomplete rows.")
    check_values(table, roles, kept)
    frame = table.frame if kept.all() else table.frame[kept].reset_index(drop=True)
    published = kept.all() and roles.target == supercdms.TARGET
    dataset = Dataset(
        name=table.name,
        frame=frame,
        target=roles.target,
        features=features,
        group=roles.group,
        derived=derived,
        units=_units(table, description.unit),
        kind="" if table.kind == supercdms.NAME and not published else table.kind,
        weight_column=roles.weights,
        error_columns=roles.errors,
        left_out=left_out,
        notes=(*table.notes, *idle_cuts, *doubts, *defaults.feature_warnings(frame, features, roles.target)),
        rows_cut=int((~kept & ~incomplete).sum()),
        rows_incomplete=int(incomplete.sum()),
        bad_cells=cells,
        request=replace(table.request, description=description),
        table=source,
        table_rows=None if kept.all() else np.flatnonzero(kept),
        given_covariance=_covariance(source, description, kept),
        is_binomial=bool(classes or description.out_of),
        classes=classes,
        time=time,
    )
    if dataset.covariance is not None:
        check_positive(dataset.covariance)
    return replace(dataset, notes=(*dataset.notes, *_about_units(dataset)))


def _events_in_bins(
    source: Table, table: Table, description: Description, derived: Sequence[Derived]
) -> Dataset:
    binning = read_binning(table, description)
    passes, fails, cut_columns, idle_cuts = _apply_cuts(table, description.cut)
    lacking = {c: table.incomplete([c]) & ~passes & ~fails for c in cut_columns}
    lacking[binning.column] = table.incomplete([binning.column]) & ~fails
    incomplete, cells = np.logical_or.reduce(list(lacking.values())), _list_cells(table, lacking, derived)
    if cells and not (description.drop_incomplete and (passes & ~incomplete).any()):
        raise IncompleteRows(int(incomplete.sum()), len(incomplete), cells)
    values = table.numbers(binning.column)[passes & ~incomplete]
    edges = binning.edges(values)
    events = values[(edges[0] <= values) & (values <= edges[-1])]
    frame, unit = binning.frame(events, edges), _units(table, description.unit).get(binning.column)
    column, low, high, target = frame.columns
    said = f"{len(events):,} events lie between {edges[0]:g} and {edges[-1]:g}"
    said += f", and {len(values) - len(events):,} outside are left out" * (len(events) < len(values))
    said += f'. A formula gives events for each unit of "{column}"'
    said += (
        ", and is fitted to the events themselves; the bins only test and show it."
        if description.density
        else "."
    )
    return Dataset(
        name=table.name,
        frame=frame,
        target=target,
        features=(column,),
        units=dict.fromkeys((column, low, high), unit) if unit else {},
        error_columns=ErrorColumns(bins={column: (low, high)}),
        notes=(*table.notes, *idle_cuts, said),
        rows_cut=int((~passes & ~incomplete).sum()),
        rows_incomplete=int(incomplete.sum()),
        bad_cells=cells,
        request=replace(table.request, description=description),
        table=source,
        is_histogram_of_events=True,
        events=events if description.density else None,
    )


def _about_units(dataset: Dataset) -> Iterator[str]:
    """Yield which units are mere labels, and which errors were converted. Refuse errors that cannot be."""
    units, errors = dataset.units, dataset.error_columns
    if labels := {units[c] for c in (*dataset.features, dataset.target) if not is_unit(units.get(c, "1"))}:
        yield f"Kept as a label, and never converted: {quoted(sorted(labels), 5)}."
    for column, measured in (
        dict.fromkeys(errors.of_target, dataset.target) | {c: f for f, c in errors.features.items()}
    ).items():
        try:
            if convert_errors(np.ones(1), units.get(column), units.get(measured), np.zeros(1))[0] != 1:
                yield f'The errors "{column}" are in {units[column]}, and were converted to suit "{measured}".'
        except InputError as error:
            raise InputError(
                f'"{column}" is in {units[column]} and "{measured}" in {units[measured]}, and {error}.'
            ) from error
    if dataset.bin_sizes is not None:
        yield "The bins differ in size, so a formula gives events for each unit, and is multiplied by each bin's size."


def _covariance(table: Table, description: Description, kept: Mask) -> Floats | None:
    if not description.covariance:
        return None
    if description.weights:
        raise InputError("Give weights or a covariance matrix, not both.")
    if table.covariance is None:
        raise InputError(
            f'The covariance "{description.covariance}" was not read with {table.name}. Give it again.'
        )
    return table.covariance[kept][:, kept]


def _for_features(roles: Roles, features: Sequence[str], table: Table, description: Description) -> Roles:
    """Return the roles without the errors and bins that a file suggests for columns that are not features."""
    typed, errors = error_columns(table, description), roles.errors
    if strays := [column for column in (*typed.features, *typed.bins) if column not in features]:
        raise InputError(f'"{strays[0]}" is not a feature, so it can have no errors or bins of its own.')
    # Errors on a feature can be weighed only against errors on the target.
    wanted = features if errors.of_target or description.covariance else typed.features
    sigmas = {name: column for name, column in errors.features.items() if name in wanted}
    bins = {name: edges for name, edges in errors.bins.items() if name in features}
    return roles._replace(errors=replace(errors, features=sigmas, bins=bins))


def _apply_cuts(table: Table, cuts: Sequence[str]) -> tuple[Mask, Mask, list[str], list[str]]:
    """Return the rows that pass and that fail, the columns read, and a note for each cut that every row meets."""
    passes = np.ones(len(table.frame), dtype=bool)
    fails = ~passes
    columns: list[str] = []
    notes = []
    for cut in cuts:
        try:
            verdict, used = apply_cut(cut, table)
        except FormulaError as error:
            raise InputError(f"In the cut: {error}") from error
        passes, fails, columns = passes & verdict.passes, fails | verdict.fails, columns + used
        if not passes.any():
            raise InputError(f'No row is left after the cut "{cut}".')
        if verdict.passes.all():
            notes.append(f'The cut "{cut}" removes no row.')
    return passes, fails, columns, notes


def _choose_features(
    table: Table,
    rows: Mask,
    description: Description,
    roles: Roles,
    derived: Sequence[Derived],
    used: Collection[str] | None,
) -> tuple[tuple[str, ...], dict[str, str], list[str]]:
    """Return the features, why each other column without a role is not one, and notes on close calls."""
    # A value that each file was given marks its group, but may be a setting too.
    taken = roles.columns if description.groups else roles._replace(group=None).columns
    free = [column for column in table.columns if column not in taken]
    notes: list[str] = []
    sources = {column.name: column.sources for column in derived}
    leaks = {name: "computed from the target" for name in free if roles.target in sources.get(name, ())}
    reasons = dict.fromkeys(table.named(description.exclude), "left out by choice")
    if description.features:
        chosen = [
            c for c in table.named(description.features) if not (description.time and c == roles.target)
        ]
        for column in chosen:
            if column == roles.target or column in leaks:
                raise InputError(
                    f'"{column}" is {leaks.get(column, "the target")}, so it is no feature. '
                    "Leave it out, or choose another target (--target)."
                )
            need_numbers(table, column, "a feature")
        reasons |= {column: "not chosen" for column in free if column not in chosen}
    else:
        chosen = free
        if supercdms.has_columns(table.columns):
            chosen = [column for column in (*supercdms.FEATURES, *sources) if column in free]
            reasons = {c: "not among the paper's 19 features" for c in free if c not in chosen} | reasons
        origins = sources.get(roles.target, ())
        reasons |= dict.fromkeys(origins, "the target is computed from it")
        related = [name for name in free if set(origins) & set(sources.get(name, ()))]
        reasons |= dict.fromkeys(related, "computed from what the target is computed from")
        described = error_columns(table, table.roles).columns
        reasons = dict.fromkeys(described, "errors or bin edges that are not in use") | reasons
        frame = table.frame if rows.all() else table.frame[rows]
        candidates = [column for column in chosen if column not in reasons and column not in leaks]
        reasons |= defaults.unfit_columns(frame, candidates, roles.target)
        candidates = [column for column in candidates if column not in reasons]
        giveaways, notes = defaults.giveaways(frame, candidates, roles.target, roles.group, used)
        reasons |= giveaways
    reasons |= leaks
    features = tuple(column for column in chosen if column not in reasons)
    left_out = {column: reasons[column] for column in free if column in reasons}
    if not (features or description.time):
        why = "".join(f' "{column}": {reason}.' for column, reason in list(left_out.items())[:10])
        raise InputError(
            f'{table.name} has no column to predict "{roles.target}" from.{why} '
            "Choose the features (--features), or check the separator (--separator). If each row is an event, fit the "
            "column's distribution (--density or --histogram)."
        )
    return features, left_out, notes


def _lacking(table: Table, features: Sequence[str], roles: Roles, rows: Mask) -> dict[str, Mask]:
    """Return, for each column in use, which of `rows` have no value in it."""
    used = [column for column in table.columns if column in features or column in roles.columns]
    return {
        column: rows
        & (table.incomplete([column]) if table.is_numeric(column) else table.frame[column].isna().to_numpy())
        for column in used
    }


def _list_cells(table: Table, lacking: dict[str, Mask], derived: Sequence[Derived]) -> tuple[BadCell, ...]:
    """A derived column without a value is traced to the raw cell, if one is to blame."""
    sources = {column.name: column.sources for column in derived}
    places = [(int(r), column) for column, rows in lacking.items() for r in np.flatnonzero(rows)[:MAX_LISTED]]
    cells: dict[tuple[int, str], BadCell] = {}
    for row, column in sorted(places, key=lambda place: place[0])[:MAX_LISTED]:
        blamed = (name for name in sources.get(column, ()) if not np.isfinite(table.numbers(name)[row]))
        cell = table.bad_cell(row, next(blamed, column))
        if cell.column in sources:
            cell = cell._replace(problem="its formula has no value there")
        cells.setdefault((row, "" if row in table.spoilt else cell.column), cell)
    return tuple(cells.values())


def _units(table: Table, typed: Sequence[str]) -> dict[str, str]:
    """Typed units override those of the file, which override those in names such as `Δt [µs]`."""
    units = {column: table.unit(column) for column in table.columns}
    for entry in typed:
        name, equals, unit = entry.rpartition("=")
        if not equals:
            raise InputError(f'Write a unit as COLUMN=UNIT, such as y=mm, not "{entry}".')
        units[table.column(name)] = unit.strip()
    return {column: unit for column, unit in units.items() if unit}
