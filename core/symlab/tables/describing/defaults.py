"""Which column is the target and which are features, when the user does not say."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.names import split_name
from symlab.tables import supercdms
from symlab.tables.groups import TELLING, constant_within, groups_of, repeated_values, share_between
from symlab.tables.reading.layout import looks_like_a_unit
from symlab.tables.reading.numbers import is_number
from symlab.tables.table import Table
from symlab.units import split_origin

IN_GROUPS = "constant within every group, so it gives the group away"
LIKE_ERRORS = "probably errors, to be chosen as such (--errors)"
# Other inputs could be the whole story if they explain this share of the target's variance.
SUFFICIENT = 0.9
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
_DRESSED = re.compile(rf"[(<>~$€] ?{_VALUE}\)?|{_VALUE} ?(?:[-€]|(?P<unit>\D.*))")
_ERROR_NAME = re.compile(
    r"(.*[ _.])?(err|errors?|unc|uncert|uncertainty|stderr|stdev|std|sem|stat|syst?)([ _.].*| ?[-+])?"
    r"|[deσ]y|yerr|(sigma|σ|d)[ _]y",
    re.IGNORECASE,
)
# Also the name of a width, a stress or a cross-section, so it means errors only behind the target.
_SIGMA_NAME = re.compile(r"(.*[ _])?(sigma|sig|sd|σ)([ _].*)?", re.IGNORECASE)
# Such as dV, ΔV or Verr, which mean errors only behind a column V.
_ERROR_OF = re.compile(r"(?:[dδΔσ]|delta|err|sig(?:ma)?)[ _]?(?P<after>.+)|(?P<before>.+?)[eE]rr(?:or)?")
_WEIGHT_NAME = re.compile(r"(.*[ _])?weights?([ _].*)?", re.IGNORECASE)


class SettingOrLabel(InputError):
    """A column changes only when the target does, and the data cannot tell whether it is the cause."""

    def __init__(self, column: str, target: str, others: Sequence[str]) -> None:
        super().__init__(
            f'"{column}" has one value for each value of "{target}". Is it a setting that "{target}" depends on? '
            "Then choose it as a feature (--features). If it only names the run or the position, leave it "
            "out (--exclude)."
        )
        self.column, self.others = column, tuple(others)


class ErrorsOrTarget(InputError):
    """Three columns without names look like x, y and the errors of y."""

    def __init__(self, value: str, error: str) -> None:
        super().__init__(
            f'The columns have no names, and "{error}" is small and positive. If it holds the errors of "{value}", '
            f"choose it as those (--errors {error}). If not, choose the target (--target)."
        )
        self.value, self.error = value, error


def default_target(table: Table, taken: Collection[str | None], used: Collection[str] = ()) -> str:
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
    patterns = (_INDEX_NAME, _RUN_NAME, _ERROR_NAME, _WEIGHT_NAME)
    measured = [
        column
        for column in numeric
        if not any(name.fullmatch(split_name(column)[0]) for name in patterns)
        and not split_origin(table.units.get(column, ""))[1]
    ]
    measured = [column for column in measured if _reason(table.frame[column]) != "constant"] or measured
    # Without its errors, the table must still have a target and a feature.
    plain = [column for column in measured if not _holds_errors(table.frame, column, behind_target=False)]
    measured = plain if plain and len(plain) + len(set(taken) - {None}) > 1 else measured
    # As errors, a last "sigma" needs a target and a feature before it.
    inputs = len(measured) + len(set(taken) - {None})
    if len(measured) > 1 and inputs > 2 and _holds_errors(table.frame, measured[-1], behind_target=True):
        measured.pop()
    if table.detected.header is False and len(measured) == 3 and measured[1] not in used:
        x, y, last = (table.numbers(column) for column in measured)
        if abs(np.sign(np.diff(x)).sum()) == len(x) - 1 and last.min() > 0 and np.median(last) < y.std() / 2:
            raise ErrorsOrTarget(*measured[1:])
    # A formula does not read its own target.
    return ([column for column in measured if column not in used] or measured or numeric)[-1]


def unfit_columns(frame: pd.DataFrame, candidates: Sequence[str], target: str) -> dict[str, str]:
    """Return those of `candidates` that should not be features by default, each with the reason."""
    reasons = {column: reason for column in candidates if (reason := _reason(frame[column]))}
    behind = frame.columns[frame.columns.get_loc(target) :]
    errors = [column for column in candidates if _holds_errors(frame, column, column in behind)]
    is_rest = any(column not in reasons and column not in errors for column in candidates)
    return reasons | dict.fromkeys(errors if is_rest else (), LIKE_ERRORS)


def giveaways(
    frame: pd.DataFrame,
    candidates: Sequence[str],
    target: str,
    group: str | None,
    used: Collection[str] | None,
) -> tuple[dict[str, str], list[str]]:
    """Return the columns that only name the group, each with the reason, and a note for each close call.

    A column with one value in each group gives nothing away while the target varies within groups. Where the
    target does not, the column is a setting that causes it, unless the other inputs can account for the target.
    Where a formula has `used` only some of the columns, that says which are settings.
    """
    frame = frame.dropna(subset=[target, group or target])
    if not len(frame):
        return {}, []
    groups = groups_of(frame[group]) if group else repeated_values(frame[target].to_numpy())
    if groups is None or len(groups.values) < 2 or np.median(groups.sizes) < 2:
        return {}, []
    fixed = [column for column in candidates if constant_within(frame[column], groups)]
    varying = [column for column in candidates if column not in fixed]
    labels = [column for column in fixed if _RUN_NAME.fullmatch(column)]
    doubtful = [column for column in fixed if column not in labels]
    notes = []
    if doubtful and varying and group == target:
        labels = fixed
    elif doubtful and varying and constant_within(frame[target], groups):
        levels = groups_of(frame[target]) if group else groups
        accounted = share_between(frame[varying], levels, linear=True) >= SUFFICIENT
        for column in doubtful if share_between(frame[varying], levels) >= TELLING else ():
            by_level = frame[column].groupby(levels.labels).first()
            if accounted and not (by_level.is_monotonic_increasing or by_level.is_monotonic_decreasing):
                labels.append(column)
            elif used is not None and not set(candidates) <= set(used):
                labels += [column] * (column not in used)
            elif accounted or not (by_level % 1).any():
                raise SettingOrLabel(column, target, varying)
            else:
                notes.append(
                    f'"{column}" is taken for a setting that "{target}" depends on, since the other inputs do not '
                    "account for it. If it only names the run or the position, leave it out."
                )
    return dict.fromkeys(labels, IN_GROUPS), notes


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
        elif _ERROR_NAME.fullmatch(column) or _WEIGHT_NAME.fullmatch(column):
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
    found = filter(None, map(_DRESSED.fullmatch, cells))
    dressed = [match[0] for match in found if not match["unit"] or looks_like_a_unit(match["unit"])]
    return dressed[0] if dressed and 2 * (len(dressed) + sum(map(is_number, cells))) > len(cells) else None


def _holds_errors(frame: pd.DataFrame, column: str, behind_target: bool) -> bool:
    name, values = split_name(column)[0], frame[column]
    is_named = (
        _ERROR_NAME.fullmatch(name)
        or (behind_target and _SIGMA_NAME.fullmatch(name))
        or _is_error_of_another(frame, column)
    )
    return bool(is_named and values.dtype == np.float64 and (values.min() >= 0 or values.max() <= 0))


def _is_error_of_another(frame: pd.DataFrame, column: str) -> bool:
    """Whether it is named after an earlier column and is small beside that one's spread."""
    named = _ERROR_OF.fullmatch(split_name(column)[0])
    if not named or frame[column].dtype != np.float64:
        return False
    return any(
        frame[other].dtype == np.float64 and frame[column].abs().median() < frame[other].std()
        for other in frame.columns[: frame.columns.get_loc(column)]
        if split_name(other)[0] == (named["after"] or named["before"])
    )


def _is_copy(values: Floats, target: Floats) -> bool:
    if len(values) < 3 or np.ptp(values) == 0 or np.ptp(target) == 0:
        return False
    return bool(abs(np.corrcoef(values / np.ptp(values), target / np.ptp(target))[0, 1]) > 1 - 1e-8)
