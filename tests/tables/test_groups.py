import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows, groups_of, looks_like_scan

RNG = np.random.default_rng(0)
A, B, NOISE = RNG.normal(size=(3, 1500))


def measured_at(y, response=lambda y: y, noise=0.1):
    y = np.asarray(y, dtype=float)
    return response(y) + noise * y.std() * A[: len(y)], y


TARGETS = {
    "four positions": (True, *measured_at(np.repeat([0, 1, 2, 3], 30))),
    "a hundred positions": (True, *measured_at(np.repeat(np.arange(100), 12))),
    "positions in turn": (True, *measured_at(np.tile(np.arange(48) / 7, 30))),
    "a position with three rows": (True, *measured_at(np.repeat(np.arange(9), [50] * 4 + [3] + [50] * 4))),
    "a stray row": (True, *measured_at(np.r_[np.repeat(np.arange(10), 50), 11])),
    "a symmetric response": (True, *measured_at(np.repeat(np.arange(-5, 6), 30), np.abs)),
    "two classes": (False, *measured_at(np.repeat([0, 1], 100))),
    "pairs": (False, *measured_at(np.repeat(np.arange(20), 2))),
    "a continuous target": (False, *measured_at(NOISE)),
    "a rating": (False, A, np.clip(np.round(5.5 + 0.7 * A + NOISE), 1, 10)),
    "a sorted rating": (False, A[np.argsort(A + NOISE)], np.sort(np.round(A + NOISE))),
    "counts": (False, A, RNG.poisson(8 * np.exp(0.7 * A)).astype(float)),
    "a coarse reading": (False, A, np.round(A + 0.1 * NOISE, 1)),
    "a function of a setting": (False, np.repeat(np.arange(10.0), 20), np.repeat(np.arange(10.0), 20) ** 1.5),
}


def dataset(a, y):
    return Dataset("t", pd.DataFrame({"a": a, "b": B[: len(y)], "y": y}), "y", ("a", "b"))


@pytest.mark.parametrize("name", TARGETS)
def test_a_scan_is_a_target_that_was_set_and_that_the_inputs_respond_to(name):
    is_scan, a, y = TARGETS[name]
    assert looks_like_scan(dataset(a, y)) == is_scan


def test_a_mistyped_position_stays_with_its_fellows():
    a, y = measured_at(np.repeat([0, -4, -10, -12.5, -18], 40))
    y[50] += 0.01
    assert group_rows(dataset(a, y)).sizes.tolist() == [40] * 5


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
