"""Groups: rows that belong together, such as those taken at one source position."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints, Mask
from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.tables.dataset import Dataset

# A value repeats if it has this many rows, and a target does if this share of its rows have such values.
REPEATS = 5
REPEATING_SHARE = 0.8
# One position to test on and three to cross-validate. Fewer values are classes.
FEWEST_POSITIONS = 4
# A rare value within this share of the usual spacing from a position is a slip for that position.
SLIP = 0.05
# The inputs tell a target's values apart if this share of their variance lies between the values.
TELLING = 0.75
# A measured quantity thins out: its rarest value has less than this share of the usual rows.
THIN = 0.25
MOST_ROWS, MOST_FEATURES = 5_000, 100
# Wide enough for a value that has been through single precision.
TOLERANCE = 2e-7


@dataclass(frozen=True, eq=False)
class Groups:
    """Row i belongs to the group `values[labels[i]]`. The values are sorted, and all numbers or all text."""

    labels: Ints
    values: tuple[float, ...] | tuple[str, ...]

    @cached_property
    def names(self) -> list[str]:
        """Each group's value as text, without the digits that storage in single precision adds."""
        return [value if isinstance(value, str) else _name(value) for value in self.values]

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.values))

    def find(self, value: float | str) -> int:
        """Return the label of the group that a typed value means."""
        text, names = str(value).strip(), self.names
        if text in names:
            return names.index(text)
        if isinstance(self.values[0], str):
            close = [label for label, name in enumerate(names) if name.casefold() == text.casefold()]
        else:
            known, number = np.array(self.values), pd.to_numeric(text.replace("−", "-"), errors="coerce")
            close = np.flatnonzero(_same(known, np.full_like(known, number), np.ptp(known))).tolist()
        if len(close) != 1:
            shown = ", ".join(names[:60]) + ", …" * (len(names) > 60)
            raise InputError(f'There is no group "{text}". The groups are {shown}.')
        return close[0]


def group_rows(dataset: Dataset) -> Groups:
    """Return the groups that the group column gives or, without one, that the target's values give."""
    if dataset.group is not None:
        return groups_of(dataset.frame[dataset.group])
    return repeated_values(dataset.y) or groups_of(dataset.frame[dataset.target])


# A page asks several times as it is drawn.
_SCANS: "WeakKeyDictionary[Dataset, bool]" = WeakKeyDictionary()


def looks_like_scan(dataset: Dataset) -> bool:
    """Return whether the target was set to each of some values, and the inputs are measured responses to it.

    A score or a count repeats too, but its inputs are far from fixing it, or it has the marks of rounding. So does
    a target that is computed from settings, but those stay the same for each of its values.
    """
    if dataset not in _SCANS:
        _SCANS[dataset] = _is_scan(dataset)
    return _SCANS[dataset]


def _is_scan(dataset: Dataset) -> bool:
    groups = repeated_values(dataset.y)
    if groups is None or len(groups.values) < FEWEST_POSITIONS or _is_rounded(groups):
        return False
    inputs = dataset.frame[list(dataset.features)]
    return not has_setting(dataset, groups) and share_between(inputs, groups) >= TELLING


def has_setting(dataset: Dataset, groups: Groups) -> bool:
    """Return whether a feature changes from group to group, but never within one."""
    inputs = (dataset.frame[name] for name in dataset.features)
    return any(constant_within(column, groups) and column.min() < column.max() for column in inputs)


def repeated_values(target: Floats) -> Groups | None:
    """Return a group for each of the target's values, if most rows share theirs with several others."""
    # A continuous target gives itself away in its first rows, which saves sorting them all.
    if 2 * len(np.unique(target[:MOST_ROWS])) > len(target[:MOST_ROWS]):
        return None
    groups = groups_of(pd.Series(target))
    values, common = np.array(groups.values), np.flatnonzero(groups.sizes >= REPEATS)
    if len(common) < 2 or groups.sizes[common].sum() < REPEATING_SHARE * len(target):
        return None
    positions = values[common]
    nearest = common[np.searchsorted((positions[1:] + positions[:-1]) / 2, values)]
    slips = np.abs(values - values[nearest]) <= SLIP * np.median(np.diff(positions))
    kept, merged = np.unique(np.where(slips, nearest, np.arange(len(values))), return_inverse=True)
    return Groups(merged[groups.labels], tuple(values[kept].tolist()))


def constant_within(column: pd.Series, groups: Groups) -> bool:
    """Return whether a column has one value in each group."""
    for rows in (slice(MOST_ROWS), slice(None)):
        by_group = column.iloc[rows].groupby(groups.labels[rows])
        low, high = by_group.min(), by_group.max()
        if (high - low > 1e-12 * high.abs()).any():
            return False
    return True


def share_between(inputs: pd.DataFrame, groups: Groups, linear: bool = False) -> float:
    """Return the largest share of its variance that any mix of the inputs has between the groups, beyond chance.

    That is the first squared canonical correlation, here of ranks. If `linear`, only the part counts that rises
    or falls with the groups' values.
    """
    rows = np.random.default_rng(0).permutation(len(inputs))[:MOST_ROWS]
    labels = np.unique(groups.labels[rows], return_inverse=True)[1]
    ranks = inputs.iloc[rows, : min(MOST_FEATURES, max(1, len(rows) // 10))].rank().astype(float)
    basis, strengths, _ = np.linalg.svd((ranks - ranks.mean()).fillna(0).to_numpy(), full_matrices=False)
    basis = basis[:, strengths > 1e-9 * strengths.max()]
    if linear:
        order = pd.Series(labels).rank().to_numpy() - (len(rows) + 1) / 2
        between = (order / np.linalg.norm(order))[None] @ basis
    else:
        between = pd.DataFrame(basis).groupby(labels).sum().to_numpy() / np.sqrt(np.bincount(labels))[:, None]
    chance = (basis.shape[1] + len(between) - 1) / len(rows)
    return float(1 - (1 - np.linalg.svd(between, compute_uv=False).max(initial=0) ** 2) / (1 - chance))


def _is_rounded(groups: Groups) -> bool:
    """Rounding or counting gives evenly spaced values that thin out, and that are not taken one after another."""
    steps = np.diff(np.array(groups.values))
    even = np.allclose(steps / steps.min(), np.round(steps / steps.min()), atol=1e-3, rtol=0)
    even = even and np.median(steps) < 1.5 * steps.min()
    in_runs = REPEATS * np.count_nonzero(np.diff(groups.labels)) <= len(groups.labels)
    usual = np.median(groups.sizes[groups.labels])
    return bool(even and not in_runs and groups.sizes.min() < THIN * usual)


def groups_of(column: pd.Series) -> Groups:
    """Return a group for each value in a column. Numbers that differ only by rounding are one value."""
    labels, distinct = pd.factorize(column, sort=True)
    if not pd.api.types.is_numeric_dtype(column):
        return Groups(labels.astype(np.int64), tuple(map(str, distinct)))
    values = distinct.to_numpy(dtype=np.float64) + 0.0
    starts = np.r_[True, ~_same(values[:-1], values[1:], np.ptp(values))]
    merged = np.cumsum(starts) - 1
    chosen = values[starts].tolist()
    for index in np.flatnonzero(~starts):
        chosen[merged[index]] = min(chosen[merged[index]], float(values[index]), key=lambda v: len(repr(v)))
    return Groups(merged[labels].astype(np.int64), tuple(chosen))


def _name(value: float) -> str:
    name = number_text(value, 15 if value % 1 else None)
    is_single = value % 1 and abs(value) > 1e-30 and float(np.float32(value)) == value
    return number_text(float(str(np.float32(value)))) if is_single and len(name) > 12 else name


def _same(a: Floats, b: Floats, span: float) -> Mask:
    gap = np.abs(a - b)
    rounded = (gap <= TOLERANCE * np.abs(a)) & (gap <= 1e-5 * span) | (gap <= 1e-15 * span)
    # Run numbers and time stamps can be huge, and still differ by one.
    whole = (a == np.round(a)) & (b == np.round(b))
    return np.where(whole, a == b, rounded)
