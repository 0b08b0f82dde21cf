import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from searches import scan, smooth

from symlab.errors import InputError
from symlab.tables.dataset import Dataset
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
        (smooth(3), {}, "at least 4"),
        (smooth(5), {"kind": "random"}, "leave 3 for training"),
        (smooth(), {"kind": "groups"}, "do not repeat"),
        (smooth(), {"folds": None}, "needs a split by group"),
        (scan(4), {"holdout": [0, 1.5, 3]}, "Hold out fewer"),
        (scan(), {"holdout": [2]}, 'no group "2"'),
    ],
)
def test_a_split_that_cannot_be_made_is_explained(data, options, cause):
    with pytest.raises(InputError, match=cause):
        make_split(data, **options)


@pytest.mark.parametrize(("rows", "folds"), [(4, 4), (6, 5), (199, 5)])
def test_a_small_table_has_no_test_rows_and_as_many_folds_as_its_rows_allow(rows, folds):
    split = make_split(smooth(rows))
    assert (split.kind, set(split.labels)) == ("none", set(range(folds)))
    assert "Under 200 rows" in split.description


@pytest.mark.parametrize("kind", ["auto", "random", "blocks", "none"])
def test_copies_of_a_row_stay_together(kind):
    data = smooth(250)
    data = replace(data, frame=pd.concat([data.frame] * 4).sample(frac=1, random_state=0))
    split = make_split(data, kind)
    assert pd.Series(split.labels).groupby(data.y).nunique().max() == 1
    assert "750 rows are copies" in split.description


def series(t, y):
    other = np.random.default_rng(1).normal(size=len(y))
    return Dataset("series", pd.DataFrame({"t": t, "a": other, "y": y + 3 * other}), "y", ("t", "a"))


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_is_split_into_blocks_and_a_law_in_order_is_not(seed):
    rng = np.random.default_rng(seed)
    t, noise = np.sort(rng.uniform(0, 100, 600)), rng.normal(size=600)
    split = make_split(series(t, noise.cumsum()), seed=seed)
    assert (split.kind, np.sum(split.labels == TEST)) == ("blocks", 180)
    assert np.count_nonzero(np.diff(split.labels)) == 6 and TEST not in split.labels[[0, -1]]
    assert make_split(series(t, noise.cumsum()), "random").kind == "random"
    for law in (noise, np.sin(1.7 * t), t**2 + noise, 100 * np.exp(-((t - 66) ** 2) / 18) + noise):
        assert make_split(series(t, law)).kind == "random"


@pytest.mark.parametrize(
    ("files", "kind", "folds", "held"), [(2, "none", 5, 0), (3, "groups", 3, 0), (4, "groups", 3, 1)]
)
def test_files_that_were_each_given_a_position_are_the_groups(tmp_path, files, kind, folds, held):
    for number in range(files):
        smooth(20, number).frame.to_csv(tmp_path / f"{number}.csv", index=False)
    split = make_split(load_dataset(sorted(tmp_path.glob("*.csv")), values=range(files)))
    assert (split.kind, split.folds, len(split.held_out)) == (kind, folds, held)


def test_supercdms_is_still_split_by_position_when_a_cut_leaves_one_three_rows(real_data):
    data = load_dataset("supercdms", cut="PBrise < 2e-5")
    split = make_split(data)
    assert split.kind == "groups" and len(split.names) == len(set(data.y))
    assert np.bincount(split.groups).min() == 3


@pytest.mark.parametrize(("data", "kind"), [(scan(), "groups"), (smooth(), "random"), (smooth(50), "none")])
def test_a_split_that_was_stored_without_its_kind_shows_it(data, kind):
    with np.load(io.BytesIO(make_split(data).to_bytes())) as arrays:
        older = {**arrays, "text": np.bytes_('{"description": "", "names": []}')}
    np.savez(file := io.BytesIO(), **older)
    assert Split.from_bytes(file.getvalue()).kind == kind


def test_repeats_of_a_setting_that_fixes_the_target_stay_together():
    length = np.repeat(np.arange(1, 11) / 5, 30)
    split = make_split(Dataset("t", smooth(300).frame.assign(a=length, y=length**0.5), "y", ("a", "b")))
    assert (split.kind, pd.Series(split.labels).groupby(length).nunique().max()) == ("none", 1)
