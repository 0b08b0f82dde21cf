"""The columns that are something other than a feature: target, groups, weights, errors and bin edges."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symlab.arrays import Mask
from symlab.errors import InputError
from symlab.model import Derived
from symlab.names import quoted, typed_column
from symlab.tables.describing.defaults import default_target
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import Description
from symlab.tables.table import Table

# Beyond these bounds 1/σ² would leave the range of floating point.
_USABLE_ERRORS = (1e-150, 1e150)


class Roles(NamedTuple):
    target: str
    group: str | None
    weights: str | None
    errors: ErrorColumns

    @property
    def columns(self) -> set[str]:
        return {self.target, *filter(None, (self.group, self.weights)), *self.errors.columns}


def choose_roles(
    table: Table, description: Description, derived: Sequence[Derived] = (), used: Collection[str] = ()
) -> Roles:
    """Return the columns that a description names, and for the other roles those that the table suggests."""
    if description.out_of and (description.weights or description.errors or description.covariance):
        raise InputError("--out-of says how precise each row is, so it does not go with weights or errors.")
    names = (description.target, description.groups, description.weights or description.out_of)
    target, group, weights = (None if name is None else table.column(name) for name in names)
    errors = error_columns(table, description)
    if weights and errors.of_target:
        raise InputError("Give weights or measurement errors, not both.")
    features = table.named(description.features)
    per_file = table.request.value_column if table.request.values else None
    taken = {group, weights, *errors.columns, *errors.features, *errors.bins, *features}
    if description.time:
        if target == (time := table.column(description.time)):
            raise InputError(f'"{time}" is the time, so it cannot be a target too.')
        # Every trace is measured, so those that were chosen as features may serve as the target.
        taken = taken - set(features) | {time}
        target = target or next((name for name in reversed(features) if name != time), None)
    target = target or (table.roles.target if table.roles.target not in taken else None)
    if target is None and per_file and table.is_numeric(per_file) and per_file not in features:
        target = per_file
    target = target or default_target(table, taken | {column.name for column in derived}, used)
    spoken_for = {target, group, weights, *features, *table.named(description.exclude)}
    errors = _with_suggested(errors, table, spoken_for, None if weights else target)
    for role, columns in (
        ("trials" if description.out_of else "weights", [weights]),
        ("errors or bin edges", errors.columns),
    ):
        for column in filter(None, columns):
            need_numbers(table, column, f"the {role}")
    if target in (weights, *errors.columns):
        raise InputError(f'"{target}" is the target, so it cannot be the weights, errors or bin edges too.')
    return Roles(target, group or per_file, weights, errors)


def error_columns(table: Table, description: Description) -> ErrorColumns:
    """Return the columns that a description names as errors and bin edges."""
    both, above, below = map(
        table.named, (description.errors, description.errors_above, description.errors_below)
    )
    sigmas = dict(_for_feature(table, entry, "FEATURE=COLUMN", 1) for entry in description.feature_errors)
    edges = dict(_for_feature(table, entry, "FEATURE=LOW,HIGH", 2) for entry in description.bins)
    bins = {feature: (low, high) for feature, (low, high) in edges.items()}
    return ErrorColumns(both, above, below, {feature: column for feature, (column,) in sigmas.items()}, bins)


def need_numbers(table: Table, column: str, role: str) -> None:
    if not table.is_numeric(column):
        example = next(iter(table.bad_cells([column], 1)), "")
        raise InputError(f'"{column}" holds text, so it cannot be {role}. {example}'.strip())


def check_values(table: Table, roles: Roles, rows: Mask) -> None:
    """Refuse weights, errors and bin edges that make no sense in any of `rows`."""

    def refuse(wrong: Mask, columns: Sequence[str], rule: str) -> None:
        if (wrong := wrong & rows).any():
            first = int(np.argmax(wrong))
            values = " and ".join(f"{table.numbers(column)[first]:g}" for column in columns)
            raise InputError(
                f"Column {quoted(columns)}, {table.place(first)}: {rule}, but it is {values}. "
                f"Fix the {wrong.sum():,} such rows, or cut them."
            )

    errors = roles.errors
    if roles.weights:
        refuse(table.numbers(roles.weights) < 0, [roles.weights], "a weight cannot be negative")
    if not errors.both and bool(errors.above) != bool(errors.below):
        raise InputError("Give the errors both above and below (--errors-above, --errors-below).")
    for column in (*errors.both, *errors.features.values()):
        refuse(table.numbers(column) < 0, [column], "an error must be above zero")
    for sigma in errors.sigmas(table.numbers) if errors.of_target else ():
        unusable = (sigma < _USABLE_ERRORS[0]) | (sigma > _USABLE_ERRORS[1])
        refuse(unusable, errors.of_target, "an error must be above zero")
    for low, high in errors.bins.values():
        refuse(table.numbers(low) > table.numbers(high), [low, high], "a bin must run from low to high")


def _with_suggested(
    given: ErrorColumns, table: Table, taken: set[str | None], target: str | None
) -> ErrorColumns:
    """Add the errors and bins that the file's format names, unless the user gave others or left them out."""
    own = error_columns(table, table.roles)
    taken = taken | set(given.columns)
    if target and target in own.features:
        own = replace(own, both=(own.features[target],), above=(), below=())
    if target and (target == table.roles.target or target in own.features) and not given.of_target:
        both, above, below = (
            tuple(c for c in side if c not in taken) for side in (own.both, own.above, own.below)
        )
        given = replace(given, both=both, above=above, below=below)
    sigmas = {name: column for name, column in own.features.items() if column not in taken}
    bins = {name: edges for name, edges in own.bins.items() if taken.isdisjoint(edges)}
    return replace(given, features=sigmas | dict(given.features), bins=bins | dict(given.bins))


def _for_feature(table: Table, entry: str, form: str, count: int) -> tuple[str, tuple[str, ...]]:
    """Read "feature=column" or "feature=low,high". The names may hold those signs themselves."""
    for feature, rest in _divisions(entry, "="):
        for names in [(rest,)] if count == 1 else _divisions(rest, ","):
            if all(typed_column(name, table.columns) for name in (feature, *names)):
                return table.column(feature), tuple(map(table.column, names))
    raise InputError(f'"{entry}" is not {form} with columns of {table.name}. It has {quoted(table.columns)}.')


def _divisions(text: str, sign: str) -> list[tuple[str, str]]:
    return [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == sign]
