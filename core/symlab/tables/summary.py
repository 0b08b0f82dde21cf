"""A dataset in figures and in words."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from symlab.names import quoted
from symlab.tables import simulated
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows, looks_like_scan
from symlab.tables.request import Reading

MAX_CORRELATED_CELLS = 4_000_000


def statistics(dataset: Dataset) -> pd.DataFrame:
    """Return the mean, sample standard deviation, minimum and maximum of each feature and of the target."""
    rows = {}
    for name in (*dataset.features, dataset.target):
        values = dataset.frame[name].to_numpy(dtype=np.float64)
        low, high = values.min(), values.max()
        # Scaling by a power of two is exact, and keeps the squares of huge or tiny values in range.
        exponent = np.frexp(max(-low, high))[1]
        scaled = np.ldexp(values, -exponent)
        spread = np.ldexp(scaled.std(ddof=1), exponent) if high > low else 0.0
        rows[name] = {"mean": np.ldexp(scaled.mean(), exponent), "std": spread, "min": low, "max": high}
    return pd.DataFrame.from_dict(rows, orient="index")


def correlations(dataset: Dataset) -> pd.DataFrame:
    """Return Pearson's r between the features and the target; on a sample of the rows if they are many."""
    names = [*dataset.features, dataset.target]
    values = sample(dataset, MAX_CORRELATED_CELLS // len(names))[names].to_numpy(dtype=np.float64)
    with np.errstate(all="ignore"):
        values = values - values.mean(axis=0)
        values /= np.ptp(values, axis=0)
        products = values.T @ values
        norms = np.sqrt(np.diag(products))
        return pd.DataFrame(np.clip(products / np.outer(norms, norms), -1, 1), index=names, columns=names)


def sample(dataset: Dataset, rows: int) -> pd.DataFrame:
    """Return at most `rows` rows, drawn at random but always the same, in their order."""
    frame = dataset.frame
    if len(frame) <= rows:
        return frame
    return frame.iloc[np.sort(np.random.default_rng(0).choice(len(frame), rows, replace=False))]


def inspection(dataset: Dataset) -> dict[str, Any]:
    """Return what `symlab inspect --json` prints."""
    return {
        "rows": len(dataset.frame),
        "target": dataset.target,
        "features": list(dataset.features),
        "stats": statistics(dataset).to_dict(orient="index"),
        "groups": dataset.group,
        "errors": asdict(dataset.error_columns),
        "units": dict(dataset.units),
        "left_out": dict(dataset.left_out),
        "rows_cut": dataset.rows_cut,
        "rows_incomplete": dataset.rows_incomplete,
        "bad_cells": [str(cell) for cell in dataset.bad_cells],
        "notes": list(dataset.notes),
    }


def overview(dataset: Dataset) -> str:
    """Return a sentence with a dataset's size, target and groups."""
    parts = [counted(len(dataset.frame), "row"), counted(len(dataset.features), "feature")]
    parts.append(f'target "{dataset.target}"')
    if dataset.time:
        traces = [
            name
            for name in dataset.frame
            if name in (*dataset.features, dataset.target) and name != dataset.time
        ]
        parts[1:] = [f'traces of {quoted(traces, 8)} in "{dataset.time}"']
    elif dataset.classes:
        sizes = (
            f'{int((dataset.y == number).sum()):,} of "{name}"' for number, name in enumerate(dataset.classes)
        )
        parts[-1] += f" with two classes ({' and '.join(sizes)}, which is the signal)"
    elif dataset.is_binomial:
        parts[-1] += f' as a share of "{dataset.weight_column}"'
    if dataset.group == dataset.target:
        parts[-1] += f" with {counted(len(group_rows(dataset).values), 'value')}, each a group"
    elif dataset.group is not None:
        parts.append(f'{counted(len(group_rows(dataset).values), "group")} by "{dataset.group}"')
    elif not dataset.is_binomial and looks_like_scan(dataset):
        parts[-1] += f" with {len(group_rows(dataset).values)} values, as in a calibration scan"
    errors = dataset.error_columns
    parts += [f'weights from "{dataset.weight_column}"'] * bool(
        dataset.weight_column and not dataset.request.description.out_of
    )
    parts += [f'errors on "{feature}"' for feature in errors.features]
    parts += [f'bins of "{feature}"' for feature in errors.bins]
    parts += [f"errors from {quoted(errors.of_target, 6)}"] * bool(errors.of_target)
    parts += ["a covariance matrix"] * (dataset.given_covariance is not None)
    return f"{dataset.name}: {', '.join(parts)}."


def remarks(dataset: Dataset) -> list[str]:
    """Return a sentence for each thing that was assumed, dropped or left out."""
    said = ["These events are simulated, not measured."] * (dataset.kind == simulated.NAME)
    said += dataset.notes
    if dataset.rows_cut:
        cause = "Cuts and zero weights" if dataset.weight_column else "Cuts"
        said.append(f"{cause} removed {counted(dataset.rows_cut, 'row')}.")
    if dataset.rows_incomplete:
        said.append(f"Dropped {counted(dataset.rows_incomplete, 'incomplete row')}:")
        said += [f"  {cell}" for cell in dataset.bad_cells[:10]] + ["  …"] * (len(dataset.bad_cells) > 10)
    return said + [f"Left out {quoted(names)}: {why}." for why, names in left_out_by_reason(dataset).items()]


def left_out_by_reason(dataset: Dataset) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for column, reason in dataset.left_out.items():
        columns.setdefault(reason, []).append(column)
    return columns


def how_read(detected: Reading) -> str:
    """Return such as "separator comma, decimal point", or nothing for a format without settings."""
    settings = {name: value for name, value in vars(detected).items() if value and name != "header"}
    return ", ".join([f"{k} {v}" for k, v in settings.items()] + ["no header"] * (detected.header is False))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
