"""Roles, defaults, cuts and derived columns."""

import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.model import Equation, Model
from symlab.tables import editing
from symlab.tables.describing import IncompleteRows
from symlab.tables.loading import load_dataset
from symlab.tables.request import Description

RNG = np.random.default_rng(0)
A, B, NOISE = RNG.normal(size=(3, 200))
POSITION = np.repeat(np.arange(10) * -4.5, 20)


@pytest.fixture
def load(tmp_path):
    def load_columns(columns, index=False, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=index)
        return load_dataset(tmp_path / "t.csv", **options)

    return load_columns


def test_indices_constants_text_and_empty_columns_are_left_out_with_a_reason(load):
    columns = {"Row": np.arange(200) % 90, "a": A, "bias": 4.0, "source": "Am", "gain": np.nan, "y": B}
    dataset = load(columns, index=True)
    assert dataset.features == ("a",)
    assert dataset.left_out == {
        "unnamed1": "an index",
        "Row": "an index",
        "bias": "constant",
        "source": "text",
        "gain": "empty",
    }


@pytest.mark.parametrize("name", ["x", "t", "N", "I"])
def test_an_evenly_spaced_input_is_not_an_index(load, name):
    assert load({name: np.arange(200), "a": A, "y": B}).features == (name, "a")


def test_a_refractive_index_is_not_an_index(load):
    assert load({"index": 1.5 + A / 100, "y": B}).features == ("index",)


def test_a_column_that_gives_the_position_away_is_left_out_unless_chosen(load):
    columns = {"stage": POSITION**2, "a": POSITION + A, "y": POSITION}
    assert load(columns).features == ("a",)
    assert "constant within every group" in load(columns).left_out["stage"]
    assert load(columns, features="stage,a").features == ("stage", "a")


def test_a_column_that_is_constant_within_the_named_groups_is_left_out(load):
    dataset = load(
        {"day": [f"d{n // 50}" for n in range(200)], "T": np.arange(200) // 50, "a": A, "y": B}, groups="day"
    )
    assert (dataset.group, dataset.features) == ("day", ("a",))


def test_the_real_input_survives_when_the_target_merely_has_few_values(load):
    assert load({"x": POSITION, "y": POSITION**2}).features == ("x",)
    assert load({"run": POSITION * -2, "x": POSITION, "z": NOISE, "y": POSITION**2}).features == ("x", "z")


def test_a_copy_of_the_target_is_pointed_out(load):
    dataset = load({"y_cm": B / 10, "close": B + NOISE / 100, "y": B})
    assert [note.split()[:2] for note in dataset.notes] == [['"y_cm"', "duplicates"]]


@pytest.mark.parametrize(
    ("names", "target"),
    [("a Y b", "Y"), ("a target b", "target"), ("a b c", "c"), ("a b b_err", "b"), ("a b event", "b")],
)
def test_the_target_is_y_or_the_last_measurement(load, names, target):
    assert load(dict(zip(names.split(), (A, B, NOISE), strict=True))).target == target


@pytest.mark.parametrize("form", ["{:.2f} mm", "{:.2f}%", "({:.2f})", "{:.2f} ± 0.1"])
def test_numbers_with_something_attached_do_not_shift_the_target(load, form):
    with pytest.raises(InputError, match=r'"depth" holds text.*line 2'):
        load({"a": A, "b": B, "depth": [form.format(value) for value in abs(NOISE)]})


def test_incomplete_rows_stop_the_loading_until_they_are_dropped(load):
    columns = {"a": [1, "n.a.", 3, 4, 5], "unused": [None, 1, 2, 3, 4], "y": [1, 2, 3, None, 5.5]}
    with pytest.raises(IncompleteRows, match=r'2 of 5 rows.*\n.*"a", line 3: "n.a.".*\n.*"y", line 5'):
        load(columns, exclude="unused")
    dataset = load(columns, exclude="unused", drop_incomplete=True)
    assert (dataset.y.tolist(), dataset.rows_incomplete, len(dataset.bad_cells)) == ([1, 3, 5.5], 2, 2)


def test_errors_and_weights_become_row_weights_and_no_features(load):
    columns = {"a": [1, 2, 4], "y": [1, 5, 3], "s": [0.5, 2, 1]}
    assert load(columns).weights is None
    assert load(columns, weights="s").weights.tolist() == [0.5, 2, 1]
    assert load(columns, errors="s").weights.tolist() == [4, 0.25, 1]
    assert load(columns, errors="s").features == ("a",)
    assert load(columns | {"s": [1, 0, 1]}, weights="s").y.tolist() == [1, 3]


def test_units_come_from_names_or_are_typed(load):
    dataset = load({"Δt [µs]": A, "hits[2]": B, "y": NOISE}, unit="Y=mm")
    assert [dataset.label(name) for name in dataset.frame] == ["Δt [µs]", "hits[2]", "y [mm]"]
    assert dataset.units == {"Δt [µs]": "µs", "y": "mm"}


@pytest.mark.parametrize(
    ("cut", "rows"),
    [
        ("a > 0.5", A > 0.5),
        ("-1 < a <= b", (A > -1) & (A <= B)),
        ("a > 0 && b < 0 || a < -1", (A > 0) & (B < 0) | (A < -1)),
        ("a > 0 and (b < 0 or b > 1)", (A > 0) & ((B < 0) | (B > 1))),
        ("not (a + b) * 2 > 1", (A + B) * 2 <= 1),
        ("!((abs(a) > 1) | (max(a, b) < 0))", (abs(A) <= 1) & (np.maximum(A, B) >= 0)),
        ('source == "Am 241" and a > 0', (B > 0) & (A > 0)),
        ("source != 'Am 241'", B <= 0),
        ("energy == 13.95", A > 0),
        ("sqrt(a) < 1", (A >= 0) & (A < 1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_cut_keeps_the_rows_that_numpy_keeps(load, cut, rows):
    energy = np.where(A > 0, 13.95, 17.74).astype(np.float32).astype(float)
    columns = {"a": A, "b": B, "source": np.where(B > 0, "Am 241", "Co"), "energy": energy, "y": NOISE}
    dataset = load(columns, cut=cut)
    assert (dataset.y.tolist(), dataset.rows_cut) == (NOISE[rows].tolist(), (~rows).sum())


def test_a_bad_cell_matters_only_where_the_cuts_do_not_remove_its_row(load):
    columns = {"a": [1, None, 3, 4], "q": [1, 0, None, 1], "y": [1, 2, 3, 4]}
    dataset = load(columns, features="a", cut="q > 0", drop_incomplete=True)
    assert (dataset.y.tolist(), dataset.rows_cut) == ([1, 4], 1)
    assert [(cell.column, cell.place) for cell in dataset.bad_cells] == [("q", "line 4")]


def test_a_model_computes_derived_columns_from_raw_inputs(load):
    dataset = load({"a": A, "b": B, "y": NOISE}, derive=["s = a + b", "a/b share = (a - b) / s"])
    np.testing.assert_array_equal(dataset.frame["a/b share"], (A - B) / (A + B))
    model = Model((Equation(Program.variable(3), dataset.features),), "y", dataset.derived)
    np.testing.assert_array_equal(model.predict({"b": B, "a": A}), (A - B) / (A + B))


def test_nothing_computed_from_the_target_is_a_feature(load):
    columns, derive = {"a": A, "b": B, "y": NOISE}, ["r = y - a", "s = 2*r"]
    assert load(columns, derive=derive).features == ("a", "b")
    assert "y" not in load(columns, derive="size = abs(y)", target="size").features
    assert load(columns, derive="ratio = y / a", target="ratio").features == ("b",)
    with pytest.raises(InputError, match='"s" is computed from the target'):
        load(columns, derive=derive, features="a,s")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "z"}, 'no column "z". It has "a"'),
        ({"target": "label"}, "holds text"),
        ({"features": "a,y"}, "is the target"),
        ({"exclude": "a"}, 'no column to predict "y" from'),
        ({"errors": "a", "derive": "b = 2*a"}, 'Column "a", line 2: an error must be above zero'),
        ({"weights": "a", "derive": "b = 2*a"}, "cannot be negative"),
        ({"weights": "a", "errors": "a"}, "not both"),
        ({"cut": "a"}, "needs a comparison"),
        ({"cut": "a > 99"}, "No row is left"),
        ({"cut": "label > 1"}, "holds text"),
        ({"cut": "__import__('os') > 1"}, "not a function"),
        ({"cut": "(" * 500 + "a > 1" + ")" * 500}, "nested"),
        ({"derive": "a = 2*a"}, "already a column"),
        ({"derive": "r = log(a)"}, 'Column "r", line 2: its formula has no value'),
        ({"derive": ["d0 = a*a", *(f"d{n + 1} = d{n}*d{n}" for n in range(40))]}, "nodes"),
        ({"unit": "mm"}, "COLUMN=UNIT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_description_that_cannot_work_says_why(load, options, cause):
    with pytest.raises(InputError, match=cause):
        load({"a": [-1, 2, 3], "label": ["p", "q", "r"], "y": [1, 2, 4]}, **options)


def test_editing_one_part_of_a_description_keeps_the_rest_valid():
    automatic = editing.with_features(Description(), ["a", "b"], ["a"])
    assert automatic == Description(exclude=("b",))
    chosen = editing.with_features(automatic, ["a"], ["a", "b", "c"])
    chosen = editing.with_derived(editing.with_role(chosen, "target", "c"), ["r = a / b"])
    assert chosen == Description(target="c", features=("a", "b", "r"), derive=("r = a / b",))
    weighted = editing.with_unit(editing.with_role(chosen, "weights", "r"), "r", "s")
    assert editing.with_derived(weighted, []) == Description(target="c", features=("a", "b"))
