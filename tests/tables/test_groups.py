import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.tables.groups import groups_of, scan_groups


@pytest.mark.parametrize(
    ("target", "is_scan"),
    [
        (np.repeat(np.arange(8), 30), True),
        (np.tile(np.arange(48) / 7, 30), True),
        (np.repeat(np.arange(7), 30), False),
        (np.repeat(np.arange(100), 30), False),
        (np.repeat(np.arange(20), 2), False),
        (np.r_[np.repeat(np.arange(10), 50), 11], False),
        (np.random.default_rng(0).normal(size=500), False),
    ],
)
def test_a_scan_has_eight_to_a_few_dozen_values_that_each_repeat(target, is_scan):
    assert (scan_groups(pd.Series(target, dtype=float)) is not None) == is_scan


def test_spellings_of_one_position_are_one_group():
    groups = groups_of(
        pd.Series([-21.034000000000002, 0.0, -21.034, float(np.float32(-21.034)), -0.0, -21.035])
    )
    assert (groups.names, groups.labels.tolist()) == (["-21.035", "-21.034", "0"], [1, 2, 1, 1, 2, 0])
    assert groups.find("-21.034000000000002") == groups.find(-21.034) == 1


def test_single_precision_positions_are_named_as_they_were_typed():
    assert groups_of(pd.Series(np.float32([-3.969, 12.5]), dtype=float)).names == ["-3.969", "12.5"]


@pytest.mark.parametrize(
    "values", [[1e12, 1e12 + 1, 3e12], [1e-12, 2e-12, 1], [1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.3]]
)
def test_close_but_different_values_stay_apart(values):
    assert groups_of(pd.Series(values)).labels.tolist() == [0, 1, 2]


def test_text_labels_are_groups_and_an_unknown_one_is_named():
    groups = groups_of(pd.Series(["Tue", "Mon", "Tue"]))
    assert (groups.labels.tolist(), groups.find(" tue")) == ([1, 0, 1], 1)
    with pytest.raises(InputError, match=r'no group "Wed".*Mon, Tue'):
        groups.find("Wed")
