"""Changing one thing in a description, and whatever else has to follow."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from symlab.tables.describing.derived import derived_name
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import Description
from symlab.tables.table import Table

_WORD = re.compile(r"""`(?:[^`]|``)+`|"[^"]*"|'[^']*'|\w+""")
_SIDES = ("errors", "errors_above", "errors_below")


def with_features(description: Description, shown: Sequence[str], chosen: Sequence[str]) -> Description:
    """Return the description for `chosen` features in place of `shown`. Removing some keeps the defaults."""
    removed = [column for column in shown if column not in chosen]
    description = _without_own_errors(description, removed)
    if not description.features and set(chosen) <= set(shown):
        return replace(description, exclude=(*description.exclude, *removed))
    return replace(description, features=tuple(chosen), exclude=())


def with_role(description: Description, role: str, column: str | None) -> Description:
    """Return the description with `column` as its target, groups or weights, and so with no other role."""
    if column is not None:
        description = _without_own_errors(description, [column])
    sides = {side: [c for c in getattr(description, side) if c != column] for side in _SIDES}
    changes = {
        side: () if role == "weights" and column else tuple(columns) for side, columns in sides.items()
    }
    features = tuple(feature for feature in description.features if feature != column)
    if role == "weights" and column:
        description = replace(description, covariance=None, out_of=None)
    return replace(description, features=features, **changes, **{role: column})  # type: ignore[arg-type]


def with_target(description: Description, shown: ErrorColumns, column: str, own: ErrorColumns) -> Description:
    """Return the description with another target. The `shown` errors were the old one's, and give way to its `own`."""
    if shown.of_target or own.of_target:
        chosen = replace(shown, both=own.both, above=own.above, below=own.below)
        description = with_errors(description, shown, chosen)
    return with_role(description, "target", column)


def with_errors(description: Description, shown: ErrorColumns, chosen: ErrorColumns) -> Description:
    """Return the description with `chosen` errors and bins in place of `shown`. Those removed are left out."""
    exclude = dict.fromkeys((*description.exclude, *shown.columns))
    return replace(
        description,
        features=tuple(column for column in description.features if column not in chosen.columns),
        exclude=tuple(column for column in exclude if column not in chosen.columns),
        weights=None if chosen.of_target else description.weights,
        out_of=None if chosen.of_target else description.out_of,
        errors=chosen.both,
        errors_above=chosen.above,
        errors_below=chosen.below,
        feature_errors=tuple(f"{feature}={column}" for feature, column in chosen.features.items()),
        bins=tuple(f"{feature}={low},{high}" for feature, (low, high) in chosen.bins.items()),
    )


def with_events(
    description: Description, column: str | None, ends: Sequence[str], is_unbinned: bool
) -> Description:
    """Return the description of a column's events in bins, or with no column, that of plain rows. Roles start anew."""
    entry = f"{column}={':'.join(ends)}" if column else None
    kept = {name: getattr(description, name) for name in ("cut", "derive", "unit", "drop_incomplete")}
    return Description(**kept, density=entry) if is_unbinned else Description(**kept, histogram=entry)


def with_trials(description: Description, column: str | None) -> Description:
    """Return the description in which the target counts successes out of `column`, and so has no other errors."""
    if column is None:
        return replace(description, out_of=None)
    return replace(with_role(description, "weights", column), weights=None, out_of=column)


def with_columns(description: Description, before: Table, after: Table) -> Description:
    """Return the description of a table whose column of values for each file was added, renamed or removed."""
    old, new = before.request.value_column, after.request.value_column
    if old is None or old == new:
        return description
    if new is None:
        return _without(description, [old])

    def renamed(entries: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            new if e == old else new + e[len(old) :] if e.startswith(f"{old}=") else e for e in entries
        )

    lists = {name: renamed(getattr(description, name)) for name in ("features", "exclude", "unit")}
    roles = {role: new for role in ("target", "groups", "weights") if getattr(description, role) == old}
    formulas = {
        name: tuple(_rename(text, old, new) for text in getattr(description, name))
        for name in ("cut", "derive")
    }
    return replace(description, **lists, **roles, **formulas)  # type: ignore[arg-type]


def _rename(formula: str, old: str, new: str) -> str:
    """Rename a column in a formula, but not inside another name or a label in quotes."""
    spelt = new if new.isidentifier() else "`" + new.replace("`", "``") + "`"

    def replaced(word: re.Match[str]) -> str:
        return spelt if word[0].strip("`").replace("``", "`").casefold() == old.casefold() else word[0]

    return _WORD.sub(replaced, formula)


def with_derived(description: Description, definitions: Sequence[str]) -> Description:
    """Return the description with these derived columns. A new one is a feature; a deleted one has no role."""
    before, after = (
        [derived_name(entry) for entry in entries] for entries in (description.derive, definitions)
    )
    gone, new = set(before) - set(after), [name for name in after if name not in before]
    description = _without(description, gone)
    features = (*description.features, *new) if description.features else ()
    return replace(description, derive=tuple(definitions), features=features)


def with_unit(description: Description, column: str, unit: str) -> Description:
    others = (entry for entry in description.unit if entry.rpartition("=")[0] != column)
    return replace(description, unit=(*others, f"{column}={unit.strip()}"))


def _without(description: Description, gone: Collection[str]) -> Description:
    """Return the description with no role or unit for columns that no longer exist."""
    roles = {role: None for role in ("target", "groups", "weights") if getattr(description, role) in gone}
    names = ("features", "exclude", *_SIDES)
    lists = {name: tuple(c for c in getattr(description, name) if c not in gone) for name in names}
    unit = tuple(entry for entry in description.unit if entry.rpartition("=")[0] not in gone)
    return replace(_without_own_errors(description, gone), unit=unit, **roles, **lists)  # type: ignore[arg-type]


def _without_own_errors(description: Description, columns: Collection[str]) -> Description:
    """Return the description without the features' errors and bins that involve any of `columns`."""

    def kept(entries: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            e for e in entries if not any(re.search(f"(^|[=,]){re.escape(c)}($|[=,])", e) for c in columns)
        )

    return replace(description, feature_errors=kept(description.feature_errors), bins=kept(description.bins))
