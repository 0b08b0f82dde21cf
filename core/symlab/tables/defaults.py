"""Which column is the target and which are features, when the user does not say."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.tables import supercdms
from symlab.tables.groups import Groups, groups_of, scan_groups
from symlab.tables.reading.layout import UNIT
from symlab.tables.reading.numbers import is_number
from symlab.tables.table import Table

IN_GROUPS = "constant within every group, so it gives the group away"
# Enough rows to rule out nearly every column before a test runs over all of them.
SAMPLE = 2_000

_NUMBERED = r"[ _.-]?(id|no\.?|nr\.?|num|number|index|idx|#)"
_INDEX_NAME = re.compile(
    rf"(row|index|idx|id|entry|event|evt|instance|record|sample|serial|line|obs|counter)({_NUMBERED})?"
    r"|#|no\.|nr\.?|.*[ _.]id|unnamed.*|level_0|__index_level_\d+__|rownames?",
    re.IGNORECASE,
)
_RUN_NAME = re.compile(rf"(run|file|series|scan|batch|spill)({_NUMBERED})?", re.IGNORECASE)
_VALUE = r"[-+−]?[0-9][0-9.,]{0,30}([eE][-+]?[0-9]+)?"
_DRESSED = re.compile(
    rf"[(<>~$€] ?{_VALUE}\)?|{_VALUE} ?([-€]|(±|\+/?-) ?{_VALUE}|\([0-9]+\)|(?![0-9]){UNIT})"
)
_ERROR_NAME = re.compile(r"(.*[ _])?(err|error|unc|uncertainty|weights?)([ _].*)?|[dσ]y|yerr", re.IGNORECASE)


def default_target(table: Table, taken: Collection[str | None]) -> str:
    """Return the column called y or target, or else the last numeric one that could be a measurement."""
    numeric = [
        column
        for column in table.columns
        if column not in taken
        and table.frame[column].notna().any()
        and (table.is_numeric(column) or _dressed_number(table.frame[column]))
    ]
    for name in ("y", "target"):
        named = [column for column in table.columns if column.casefold() == name]
        if named:
            return name if name in named else named[0]
    if supercdms.has_columns(table.columns):
        numeric = [column for column in numeric if column not in (*supercdms.FEATURES, "Row", "energy")]
        numeric = [column for column in numeric if not column.endswith("amp")]
        if not numeric:
            raise InputError(f'{table.name} has the SuperCDMS features but no "y". Choose a target.')
    if not numeric:
        raise InputError(f"{table.name} has no column of numbers to predict. Check how it was read.")
    patterns = (_INDEX_NAME, _RUN_NAME, _ERROR_NAME)
    measured = [column for column in numeric if not any(name.fullmatch(column) for name in patterns)]
    return (measured or numeric)[-1]


def unfit_columns(
    frame: pd.DataFrame, candidates: Sequence[str], target: str, group: str | None
) -> dict[str, str]:
    """Return those of `candidates` that should not be features by default, each with the reason."""
    reasons = {column: reason for column in candidates if (reason := _reason(frame[column]))}
    rest = [column for column in candidates if column not in reasons]
    key = frame[target if group is None else group].dropna()
    if rest and len(key):
        groups = scan_groups(key) if group is None else groups_of(key)
        if groups is not None and np.median(groups.sizes) > 1:
            labelled = frame if len(key) == len(frame) else frame.loc[key.index]
            reasons |= dict.fromkeys(_giveaways(labelled, rest, groups, group is None), IN_GROUPS)
    return reasons


def feature_warnings(frame: pd.DataFrame, features: Sequence[str], target: str) -> list[str]:
    """Return a sentence for each feature that is probably not meant as one."""
    sample = frame.iloc[:: max(1, len(frame) // SAMPLE)]
    warnings = []
    for column in features:
        values = sample[column].to_numpy()
        if _is_copy(values, sample[target].to_numpy()):
            warnings.append(
                f'"{column}" duplicates the target "{target}", up to a scale and an offset. '
                "Leave it out unless that is the relation you are looking for."
            )
        elif _ERROR_NAME.fullmatch(column):
            warnings.append(f'"{column}" is a feature. If it holds errors or weights, choose it as those.')
        elif len(features) > 1 and values[0] in (0, 1) and (np.diff(frame[column]) == 1).all():
            warnings.append(f'"{column}" is a feature that counts the rows. Leave it out if it is an index.')
    return warnings


def _reason(column: pd.Series) -> str | None:
    if column.dtype != np.float64:
        example = _dressed_number(column)
        return f'text, since cells such as "{example}" are not plain numbers' if example else "text"
    values = column.to_numpy()
    lowest = np.fmin.reduce(values)
    if np.isnan(lowest):
        return "empty"
    if lowest == np.fmax.reduce(values):
        return "constant"
    # Values alone cannot tell an index from an evenly spaced x, nor a name from a refractive index.
    if _INDEX_NAME.fullmatch(str(column.name)) and not (values % 1 > 0).any():
        return "an index"
    return None


def _dressed_number(column: pd.Series) -> str | None:
    """Return a cell such as "12 mm", "5%" or "(3.2)", if most of a text column is numbers or like that."""
    cells = column.iloc[:SAMPLE].dropna().tolist()[:100]
    dressed = [cell for cell in cells if _DRESSED.fullmatch(cell)]
    return dressed[0] if dressed and 2 * (len(dressed) + sum(map(is_number, cells))) > len(cells) else None


def _giveaways(frame: pd.DataFrame, columns: Sequence[str], groups: Groups, by_target: bool) -> list[str]:
    """Return the columns that are constant within every group, unless they are the real inputs.

    A target with few values may simply be a function of a few settings. That shows in that no other column
    differs from group to group.
    """
    fixed = [column for column in columns if _constant_within(frame[column], groups)]
    varying = [column for column in columns if column not in fixed]
    if fixed and varying and not by_target:
        return fixed
    if fixed and any(_differs_between(frame[column], groups) for column in varying):
        return fixed
    return [column for column in fixed if _RUN_NAME.fullmatch(column)]


def _constant_within(column: pd.Series, groups: Groups) -> bool:
    for rows in (slice(SAMPLE), slice(None)):
        by_group = column.iloc[rows].groupby(groups.labels[rows])
        low, high = by_group.min(), by_group.max()
        if (high - low > 1e-12 * high.abs()).any():
            return False
    return True


def _differs_between(column: pd.Series, groups: Groups) -> bool:
    """Return whether the groups' means differ by far more than chance: an analysis of variance."""
    by_group = column.groupby(groups.labels)
    between = (by_group.count() * (by_group.mean() - column.mean()) ** 2).sum() / (len(groups.values) - 1)
    return bool(between > 5 * by_group.var().mean())


def _is_copy(values: Floats, target: Floats) -> bool:
    if len(values) < 3 or np.ptp(values) == 0 or np.ptp(target) == 0:
        return False
    return bool(abs(np.corrcoef(values / np.ptp(values), target / np.ptp(target))[0, 1]) > 1 - 1e-8)
