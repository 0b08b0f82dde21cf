"""Changing one thing in a description, and whatever else has to follow."""

from collections.abc import Sequence
from dataclasses import replace

from symlab.tables.derived import derived_name
from symlab.tables.request import Description


def with_features(description: Description, shown: Sequence[str], chosen: Sequence[str]) -> Description:
    """Return the description for `chosen` features in place of `shown`. Removing some keeps the defaults."""
    removed = [column for column in shown if column not in chosen]
    if not description.features and set(chosen) <= set(shown):
        return replace(description, exclude=(*description.exclude, *removed))
    return replace(description, features=tuple(chosen), exclude=())


def with_role(description: Description, role: str, column: str | None) -> Description:
    """Return the description with `column` as its target, groups, weights or errors, and so no feature."""
    changes: dict[str, str | None] = (
        {"weights": None, "errors": None} if role in ("weights", "errors") else {}
    )
    features = tuple(feature for feature in description.features if feature != column)
    return replace(description, features=features, **changes | {role: column})  # type: ignore[arg-type]


def with_derived(description: Description, definitions: Sequence[str]) -> Description:
    """Return the description with these derived columns. A new one is a feature; a deleted one has no role."""
    before, after = (
        [derived_name(entry) for entry in entries] for entries in (description.derive, definitions)
    )
    gone, new = set(before) - set(after), [name for name in after if name not in before]
    for role in ("target", "groups", "weights", "errors"):
        if getattr(description, role) in gone:
            description = with_role(description, role, None)
    features = [column for column in description.features if column not in gone]
    return replace(
        description,
        derive=tuple(definitions),
        features=(*features, *new) if features else (),
        exclude=tuple(column for column in description.exclude if column not in gone),
        unit=tuple(entry for entry in description.unit if entry.rpartition("=")[0] not in gone),
    )


def with_unit(description: Description, column: str, unit: str) -> Description:
    others = (entry for entry in description.unit if entry.rpartition("=")[0] != column)
    return replace(description, unit=(*others, f"{column}={unit.strip()}"))
