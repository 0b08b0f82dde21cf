"""Setting test rows aside, and dealing the others into folds."""

import io
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from symlab.arrays import Ints
from symlab.errors import InputError
from symlab.tables import supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.groups import (
    FEWEST_POSITIONS,
    REPEATS,
    Groups,
    group_rows,
    has_setting,
    looks_like_scan,
    repeated_values,
)
from symlab.tables.serial import scatter_is_correlated

TEST = -1
MOST_FOLDS = 100
FEWEST_ROWS = 4
# With fewer rows than this, a test would say little, and the fit would miss them.
FEWEST_ROWS_FOR_A_TEST = 200

Kind = Literal["random", "groups", "blocks", "none"]

_HELD_OUT_SHARE = 0.25
_TEST_BLOCKS = 2


@dataclass(frozen=True, eq=False)
class Split:
    """`labels` gives each row's fold, or `TEST`. Under a grouped split, row i is in `names[groups[i]]`.

    A split of the kind "none" has no test rows, but its folds still keep groups, blocks and copies together.
    """

    labels: Ints
    description: str
    kind: Kind
    groups: Ints | None = None
    names: tuple[str, ...] = ()
    # Whether each fold is a stretch of consecutive rows.
    in_blocks: bool = False

    @property
    def folds(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def grouped(self) -> bool:
        return self.groups is not None

    @property
    def held_out(self) -> list[str]:
        """The names of the groups that are set aside for the test."""
        return (
            []
            if self.groups is None
            else [self.names[g] for g in np.unique(self.groups[self.labels == TEST])]
        )

    def to_bytes(self) -> bytes:
        arrays = {"labels": self.labels.astype(np.int8)}
        arrays |= {} if self.groups is None else {"groups": self.groups.astype(np.int32)}
        text = json.dumps(
            {
                "kind": self.kind,
                "description": self.description,
                "names": self.names,
                "in_blocks": self.in_blocks,
            }
        )
        np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, text=np.bytes_(text), **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Split":
        with np.load(io.BytesIO(content)) as arrays:
            text = json.loads(arrays["text"].item())
            groups = arrays["groups"].astype(np.int64) if "groups" in arrays else None
            labels = arrays["labels"].astype(np.int64)
        # Version 1 stored no kind.
        evident = "none" if TEST not in labels else "random" if groups is None else "groups"
        kind, in_blocks = text.get("kind", evident), text.get("in_blocks", False)
        return cls(labels, text["description"], kind, groups, tuple(text["names"]), in_blocks)


def has_groups(dataset: Dataset) -> bool:
    """Return whether `auto` holds out whole groups of this dataset."""
    if dataset.group is None:
        return not dataset.is_binomial and looks_like_scan(dataset)
    # A fold needs another group to train on and, where they are the target's values, two.
    return len(group_rows(dataset).values) > 1 + (dataset.group == dataset.target)


def make_split(
    dataset: Dataset,
    kind: str = "auto",
    *,
    holdout: Sequence[float | str] = (),
    folds: int | None = 5,
    test_fraction: float = 0.3,
    seed: int = 0,
    within: Ints | None = None,
) -> Split:
    """Return an auto, random, groups, blocks or none split, with fewer folds if there is too little for them.

    With `folds=None`, each group is a fold of its own. `within` numbers groups that have parameters of their own,
    each of which then gives its share of rows to every fold and to the test.
    """
    generator = np.random.default_rng(seed)
    if len(dataset.y) < FEWEST_ROWS:
        raise InputError(f"{dataset.name} has {len(dataset.y)} rows, but a fit needs at least {FEWEST_ROWS}.")
    if within is not None:
        if holdout or folds is None or kind in ("groups", "blocks"):
            raise InputError(
                "Each group has parameters of its own, so rows are held out at random within groups. "
                "Use the split auto, random or none, and name no groups to hold out."
            )
        return _by_row(dataset, kind, folds, test_fraction, generator, within)
    if holdout or kind == "groups":
        return _by_group(dataset, holdout, True, folds, generator, why="")
    if kind in ("auto", "none") and has_groups(dataset):
        return _by_group(dataset, (), kind == "auto", folds, generator, _why_groups(dataset))
    if folds is None:
        raise InputError("Leaving one group out at a time needs a split by group.")
    return _by_row(dataset, kind, folds, test_fraction, generator)


def _why_groups(dataset: Dataset) -> str:
    if dataset.group is None:
        return f' The values of "{dataset.target}" repeat and the inputs tell them apart, as in a calibration scan.'
    return " Each file was given a value of it." * (dataset.group == dataset.request.value_column)


def _by_row(
    dataset: Dataset,
    kind: str,
    folds: int,
    test_fraction: float,
    generator: np.random.Generator,
    within: Ints | None = None,
) -> Split:
    original = _originals(dataset)
    distinct, places = np.unique(original, return_inverse=True)
    rows, reasons = len(distinct), []
    if within is not None:
        reasons.append("Rows are held out within each group, since groups have parameters of their own.")
    elif dataset.group is not None and kind in ("auto", "none"):
        reasons.append(f'"{dataset.group}" has too few groups to hold any out.')
    if rows < len(original):
        reasons.append(f"{len(original) - rows:,} rows are copies, and stay with the rows that they repeat.")
    in_blocks = kind == "blocks"
    if (
        kind in ("auto", "none")
        and within is None
        and not dataset.classes
        and scatter_is_correlated(dataset.X[distinct], dataset.y[distinct])
    ):
        in_blocks = True
        reasons.append("The scatter is correlated from row to row, so rows would give their neighbours away.")
    if kind == "auto" and rows < FEWEST_ROWS_FOR_A_TEST:
        kind = "none"
        reasons.append(
            f"Under {FEWEST_ROWS_FOR_A_TEST} rows, all are fitted and the error is cross-validated."
        )
    tested = 0 if kind == "none" else math.ceil(round(rows * test_fraction, 9))
    if rows - tested < FEWEST_ROWS:
        raise InputError(
            f"{rows} rows leave {rows - tested} for training, but a fit needs at least {FEWEST_ROWS}. "
            "Set no test rows aside (--split none)."
        )
    folds = min(folds, rows - tested)
    if dataset.classes and within is None and not in_blocks:
        within = dataset.y.astype(np.int64)
        reasons.append("Each part has the same share of either class.")
    if within is None:
        labels = (_in_blocks if in_blocks else _at_random)(rows, tested, folds, generator)[places]
    else:
        labels = _within_groups(within[distinct], tested, folds, generator)[places]
    test = f"{np.sum(labels == TEST):,} of {len(labels):,} rows are set aside for the test"
    made: Kind = "none" if not tested else "blocks" if in_blocks else "random"
    title = {
        "none": "No test rows:",
        "blocks": f"Split into blocks: {test};",
        "random": f"Random split: {test};",
    }
    dealt = "folds of consecutive rows" if in_blocks else "random folds"
    return Split(labels, " ".join([f"{title[made]} {folds} {dealt}.", *reasons]), made, in_blocks=in_blocks)


def _originals(dataset: Dataset) -> Ints:
    """Return for each row the first one with the same inputs and target, unless too few would be left.

    Where a setting fixes the target, its repeats are copies, whatever the other inputs read.
    """
    levels = repeated_values(dataset.y)
    if (
        levels
        and not dataset.is_binomial
        and len(levels.values) >= FEWEST_ROWS
        and has_setting(dataset, levels)
    ):
        return np.unique(levels.labels, return_index=True)[1][levels.labels]
    original = np.arange(len(dataset.y))
    suspects = np.flatnonzero(dataset.frame[dataset.target].duplicated(keep=False))
    rows = dataset.frame[[*dataset.features, dataset.target]].iloc[suspects] + 0.0
    hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    _, first, same = np.unique(hashes, return_index=True, return_inverse=True)
    if len(original) - len(suspects) + len(first) >= FEWEST_ROWS:
        original[suspects] = suspects[first][same]
    return original


def _at_random(rows: int, tested: int, folds: int, generator: np.random.Generator) -> Ints:
    return generator.permutation(np.r_[np.full(tested, TEST), np.arange(rows - tested) % folds])


def _within_groups(groups: Ints, tested: int, folds: int, generator: np.random.Generator) -> Ints:
    """Deal the rows group after group, with the test's turns spread evenly. A group's first row is never one."""
    order, rows = np.lexsort([generator.permutation(len(groups)), groups]), len(groups)
    is_tested = (np.diff(np.arange(rows + 1) * tested // rows) > 0) & (
        np.diff(groups[order], prepend=-1) == 0
    )
    labels = np.full(rows, TEST)
    labels[order[~is_tested]] = np.arange(rows - is_tested.sum()) % folds
    return labels


def _in_blocks(rows: int, tested: int, folds: int, generator: np.random.Generator) -> Ints:
    """Each fold is one stretch of rows, and the test rows lie between folds. Long blocks share the least."""
    training = np.arange(rows - tested) * folds // (rows - tested)
    gaps = generator.choice(
        np.flatnonzero(np.diff(training)) + 1, min(_TEST_BLOCKS, folds - 1), replace=False
    )
    return np.insert(training, np.resize(gaps, tested), TEST)


def _by_group(
    dataset: Dataset,
    holdout: Sequence[float | str],
    test: bool,
    folds: int | None,
    generator: np.random.Generator,
    why: str,
) -> Split:
    groups = group_rows(dataset)
    column = dataset.group or dataset.target
    if dataset.group is None and np.median(groups.sizes) < 2:
        raise InputError(
            f'The values of "{column}" do not repeat, so they make no groups. Name a group column.'
        )
    by_target = np.argsort(np.bincount(groups.labels, dataset.y) / groups.sizes, kind="stable")
    is_published = dataset.kind == supercdms.NAME and dataset.group in (None, dataset.target)
    if not holdout and test and is_published:
        holdout = supercdms.HOLDOUT
    held = sorted({groups.find(value) for value in holdout})
    if test and not held and len(by_target) >= FEWEST_POSITIONS:
        held = _interior(by_target, groups.sizes, generator)
    elif test and not held:
        why += f" With fewer than {FEWEST_POSITIONS} groups, none can be spared for a test."
    training = by_target[~np.isin(by_target, held)]
    folds = _checked_folds(folds, len(training), len(held), column)
    # Dealt in order of the target, so that no fold takes a whole stretch of the range away.
    fold_of_group = np.full(len(by_target), TEST)
    fold_of_group[training] = np.arange(len(training)) % folds
    description = _describe(groups, column, held, folds) + why
    kind: Kind = "groups" if test else "none"
    return Split(fold_of_group[groups.labels], description, kind, groups.labels, tuple(groups.names))


def _interior(by_target: Ints, sizes: Ints, generator: np.random.Generator) -> list[int]:
    """Return about a quarter of the groups, spread over the range, and neither at its ends nor strays."""
    held = []
    for stretch in np.array_split(by_target[1:-1], round(len(by_target) * _HELD_OUT_SHARE)):
        drawn = generator.choice(stretch)
        is_stray = sizes[drawn] < min(REPEATS, np.median(sizes))
        held.append(int(stretch[np.argmax(sizes[stretch])] if is_stray else drawn))
    return sorted(held)


def _checked_folds(folds: int | None, training: int, held: int, column: str) -> int:
    if training < 2:
        raise InputError(
            f'"{column}" has {training + held} groups. Holding out {held} leaves {training}, too few for folds. '
            "Hold out fewer, or use a random split."
        )
    folds = min(folds or training, training)
    if folds > MOST_FOLDS:
        raise InputError(
            f"Leaving out each of {folds} groups makes more than {MOST_FOLDS} folds. Use fewer folds."
        )
    return folds


def _describe(groups: Groups, column: str, held: Sequence[int], folds: int) -> str:
    if not held:
        test = "no test rows"
    elif len(held) <= 8:
        test = f"{', '.join(groups.names[label] for label in held)} held out for the test"
    else:
        test = f"{len(held):,} groups held out for the test"
    return f"Split by {column}: {test}; {folds} folds over {len(groups.values) - len(held):,} groups."
