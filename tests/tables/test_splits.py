from dataclasses import replace

import numpy as np
import pytest
from searches import scan, smooth

from symlab.errors import InputError
from symlab.tables.loading import load_dataset
from symlab.tables.splits import TEST, Split, make_split


def test_the_papers_split_has_its_sizes_and_passes_no_groups(real_data):
    split = make_split(load_dataset("supercdms"), "random")
    assert np.bincount(split.labels + 1).tolist() == [2146, 1001, 1001, 1001, 1001, 1001]
    assert split.groups is None


def test_supercdms_is_tested_on_the_authors_three_positions(real_data):
    split = make_split(load_dataset("supercdms"))
    assert split.held_out == ["-41.9", "-29.5", "-12.502"]
    assert (split.labels == TEST).sum() == 1515


@pytest.mark.parametrize("seed", range(10))
def test_a_scan_holds_out_a_quarter_of_its_positions_from_the_interior_and_never_divides_one(seed):
    data = scan()
    split = make_split(data, seed=seed)
    held = set(data.y[split.labels == TEST])
    assert len(held) == 3 and not held & {data.y.min(), data.y.max()}
    assert all(len(set(split.labels[data.y == position])) == 1 for position in set(data.y))


def test_a_continuous_target_is_split_at_random_by_the_seed():
    first, again, other = (make_split(smooth(), seed=seed) for seed in (1, 1, 2))
    assert "Random" in first.description
    assert first.labels.tolist() == again.labels.tolist() != other.labels.tolist()


def test_no_test_rows_still_keeps_groups_together_and_each_can_be_a_fold():
    split = make_split(scan(), "none", folds=None)
    assert split.labels.tolist() == np.repeat(np.arange(12), 20).tolist()


def test_a_group_column_of_text_is_held_out_by_name_and_the_split_is_stored_whole():
    data = smooth(120)
    data = replace(data, frame=data.frame.assign(day=[f"Tag {n % 8} µ" for n in range(120)]), group="day")
    split = Split.from_bytes(make_split(data, "random", holdout=["tag 3 µ"]).to_bytes())
    assert split.held_out == ["Tag 3 µ"]
    assert np.flatnonzero(split.labels == TEST).tolist() == list(range(3, 120, 8))


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (smooth(9), {}, "5 folds need at least 10"),
        (smooth(), {"kind": "groups"}, "do not repeat"),
        (smooth(), {"folds": None}, "needs a split by group"),
        (scan(4), {"kind": "groups"}, "Use 3 folds"),
        (scan(), {"holdout": [2]}, 'no group "2"'),
    ],
)
def test_a_split_that_cannot_be_made_is_explained(data, options, cause):
    with pytest.raises(InputError, match=cause):
        make_split(data, **options)
