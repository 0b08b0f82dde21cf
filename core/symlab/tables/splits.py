"""Setting test rows aside, and dealing the others into folds."""

import io
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symlab.arrays import Ints
from symlab.errors import InputError
from symlab.tables import supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.groups import Groups, group_rows, looks_like_scan

TEST = -1
MOST_FOLDS = 100

_HELD_OUT_SHARE = 0.25
_FEWEST_ROWS_IN_A_FOLD = 2


@dataclass(frozen=True, eq=False)
class Split:
    """`labels` gives each row's fold, or `TEST`. Under a grouped split, row i is in `names[groups[i]]`."""

    labels: Ints
    description: str
    groups: Ints | None = None
    names: tuple[str, ...] = ()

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
        text = json.dumps({"description": self.description, "names": self.names})
        np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, text=np.bytes_(text), **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Split":
        with np.load(io.BytesIO(content)) as arrays:
            text = json.loads(arrays["text"].item())
            groups = arrays["groups"].astype(np.int64) if "groups" in arrays else None
            return cls(arrays["labels"].astype(np.int64), text["description"], groups, tuple(text["names"]))


def has_groups(dataset: Dataset) -> bool:
    """Return whether `auto` holds out whole groups of this dataset."""
    return dataset.group is not None or looks_like_scan(dataset)


def make_split(
    dataset: Dataset,
    kind: str = "auto",
    *,
    holdout: Sequence[float | str] = (),
    folds: int | None = 5,
    test_fraction: float = 0.3,
    seed: int = 0,
) -> Split:
    """Return an auto, random, groups or none split. With `folds=None`, each group is a fold of its own."""
    generator = np.random.default_rng(seed)
    if holdout or kind == "groups" or (kind != "random" and has_groups(dataset)):
        return _by_group(dataset, holdout, bool(holdout) or kind != "none", folds, generator)
    if folds is None:
        raise InputError("Leaving one group out at a time needs a split by group.")
    return _at_random(len(dataset.y), 0 if kind == "none" else test_fraction, folds, generator)


def _at_random(rows: int, test_fraction: float, folds: int, generator: np.random.Generator) -> Split:
    tested = math.ceil(round(rows * test_fraction, 9))
    if rows - tested < _FEWEST_ROWS_IN_A_FOLD * folds:
        raise InputError(
            f"{rows} rows leave {rows - tested} for training, but {folds} folds need at least "
            f"{_FEWEST_ROWS_IN_A_FOLD * folds}. Use fewer folds, no test rows, or more data."
        )
    labels = generator.permutation(np.r_[np.full(tested, TEST), np.arange(rows - tested) % folds])
    test = f"{tested:,} of {rows:,} rows are set aside for the test" if tested else "no test rows"
    return Split(labels, f"Random split: {test}; {folds} random folds.")


def _by_group(
    dataset: Dataset,
    holdout: Sequence[float | str],
    test: bool,
    folds: int | None,
    generator: np.random.Generator,
) -> Split:
    groups = group_rows(dataset)
    column = dataset.group or dataset.target
    if dataset.group is None and np.median(groups.sizes) < 2:
        raise InputError(
            f'The values of "{column}" do not repeat, so they make no groups. Name a group column.'
        )
    by_target = np.argsort(np.bincount(groups.labels, dataset.y) / groups.sizes, kind="stable")
    if not holdout and test and dataset.kind == supercdms.NAME and dataset.group is None:
        holdout = supercdms.HOLDOUT
    if holdout:
        held = sorted({groups.find(value) for value in holdout})
    else:
        held = _interior(by_target, folds or 2, generator) if test else []
    training = by_target[~np.isin(by_target, held)]
    folds = _checked_folds(folds, len(training), len(held), column)
    # Dealt in order of the target, so that no fold takes a whole stretch of the range away.
    fold_of_group = np.full(len(by_target), TEST)
    fold_of_group[training] = np.arange(len(training)) % folds
    description = _describe(groups, column, held, folds)
    return Split(fold_of_group[groups.labels], description, groups.labels, tuple(groups.names))


def _interior(by_target: Ints, folds: int, generator: np.random.Generator) -> list[int]:
    """Return about a quarter of the groups, spread over the range and never at its ends."""
    interior = by_target[1:-1] if len(by_target) > 2 else by_target
    count = max(1, min(round(len(by_target) * _HELD_OUT_SHARE), len(by_target) - folds))
    return sorted(int(generator.choice(stretch)) for stretch in np.array_split(interior, count))


def _checked_folds(folds: int | None, training: int, held: int, column: str) -> int:
    folds = max(training, 2) if folds is None else folds
    if training < folds:
        advice = f"Use {training} folds (--folds)" if training >= 2 else "Hold out fewer"
        raise InputError(
            f'"{column}" has {training + held} groups. Holding out {held} leaves {training}, too few for '
            f"{folds} folds. {advice}, or use a random split."
        )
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
