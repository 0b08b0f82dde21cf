"""Predictions for rows that their equations never saw, and the bias and resolution of each group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints, Mask
from symlab.study.results import Results
from symlab.tables.groups import group_rows
from symlab.tables.splits import has_groups

# More groups than this cannot be told apart in a figure.
MOST_GROUPS_SHOWN = 60


@dataclass(frozen=True)
class HeldOut:
    """`parts` names the rows that have a prediction: validation rows, and test rows if there are any."""

    predicted: Floats
    residuals: Floats
    parts: dict[str, Mask]
    groups: Ints | None
    names: tuple[str, ...]


def held_out(results: Results) -> HeldOut:
    """Return the very predictions that the model's validation and test scores are of."""
    predicted, data = results.validation_predictions.copy(), results.dataset
    parts = {"validation": np.isin(results.rows.labels, results.validation_folds)}
    if results.test:
        parts["test"] = results.rows.test
        predicted[results.rows.test] = results.predicted[results.rows.test]
    return HeldOut(predicted, predicted - data.y, parts, *groups_shown(results))


def groups_shown(results: Results) -> tuple[Ints | None, tuple[str, ...]]:
    """Return each row's group, unless there are none or too many to draw, and the groups' names."""
    groups, names = results.split.groups, results.split.names
    if groups is None and has_groups(results.dataset):
        found = group_rows(results.dataset)
        groups, names = found.labels, tuple(found.names)
    return groups if len(names) <= MOST_GROUPS_SHOWN else None, names


def by_group(results: Results, held: HeldOut) -> pd.DataFrame:
    """Return each group's bias and resolution with their standard errors, in order of its mean target.

    After a random split the groups were all seen in training, and their test rows are used.
    """
    assert held.groups is not None
    y, labels, records = results.dataset.y, results.rows.labels, []
    usable = held.parts.get("test", held.parts["validation"])
    if results.split.grouped:
        usable = usable | held.parts["validation"]
    levels = np.bincount(held.groups, y) / np.bincount(held.groups)
    for group in np.unique(held.groups[usable]):
        rows = usable & (held.groups == group)
        residuals, fold = pd.Series(held.residuals[rows]).dropna(), int(labels[rows][0])
        seen = levels[np.unique(held.groups[results.rows.fitted_by(fold)])]
        records.append(
            {
                "label": group,
                "group": held.names[group],
                "level": levels[group],
                "part": "test" if "test" in held.parts and held.parts["test"][rows].all() else "validation",
                "unseen": results.split.grouped,
                "extrapolated": results.split.grouped and not seen.min() <= levels[group] <= seen.max(),
                "rows": rows.sum(),
                "failed": rows.sum() - len(residuals),
                "bias": residuals.mean(),
                "bias_error": residuals.sem(),
                "resolution": residuals.std(),
                "resolution_error": residuals.std() / np.sqrt(2 * max(1, len(residuals) - 1)),
            }
        )
    return pd.DataFrame(records).sort_values("level", ignore_index=True)
