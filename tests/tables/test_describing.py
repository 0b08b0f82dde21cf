"""Roles, defaults, cuts and derived columns."""

import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.model import Equation, Model
from symlab.tables.describing import IncompleteRows, editing
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.loading import load_dataset
from symlab.tables.request import DataRequest, Description
from symlab.tables.table import Table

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


def test_a_column_that_names_the_position_is_left_out_or_asked_about(load):
    columns = {"bias": np.sin(POSITION), "a": POSITION + A, "y": POSITION}
    assert "constant within every group" in load(columns).left_out["bias"]
    assert load(columns, features="bias,a").features == ("bias", "a")
    with pytest.raises(InputError, match=r'"stage" has one value for each.*Is it a setting'):
        load(columns | {"stage": POSITION**2})
    assert load(columns | {"stage": POSITION**2}, exclude="stage").features == ("a",)


def test_a_setting_stays_though_the_room_drifted_while_it_was_changed(load):
    length = np.repeat(np.arange(1, 11) / 5, 20)
    room = np.repeat([21.3, 21.3, 20.9, 20.2, 19.6, 19.4, 20.0, 19.7, 19.1, 19.6], 20) + A / 10
    dataset = load({"length": length, "temp": room, "period": np.round(2 * length**0.5, 2)})
    assert dataset.features == ("length", "temp") and "taken for a setting" in dataset.notes[0]
    with pytest.raises(InputError, match='"config" has one value'):
        load({"config": np.round(length * 5), "temp": room, "period": np.round(2 * length**0.5, 2)})


def test_a_setting_for_each_group_gives_nothing_away_when_the_target_varies_within_them(load):
    day = np.arange(200) // 50
    columns = {"day": [f"d{n}" for n in day], "run": day + 7, "V": 1.1 * day, "a": A, "y": 1.1 * day * A}
    assert load(columns, groups="day").features == ("V", "a")


@pytest.mark.parametrize("name", ["sigma", "σ [mV]", "err", "U_err", "std", "dU", "ΔU [mV]", "Uerr"])
def test_a_last_column_of_errors_is_neither_target_nor_feature_and_is_offered(load, name):
    dataset = load({"t": A, "U": B, name: abs(NOISE)})
    assert (dataset.target, dataset.features, dataset.errors) == ("U", ("t",), None)
    assert "--errors" in dataset.left_out[name]


def test_errors_on_both_axes_or_the_same_on_every_row_are_not_the_target(load):
    dataset = load({"t": A, "dt": abs(NOISE), "U": B, "dU": 0.05, "gain": 3.0})
    assert (dataset.target, dataset.features) == ("U", ("t",))
    assert "--errors" in dataset.left_out["dU"]


def test_a_change_of_a_quantity_is_not_its_error(load):
    assert load({"T": abs(A), "dT": abs(NOISE)}).target == "dT"
    assert load({"P": B, "T": A, "dT": 50 * abs(B)}).target == "dT"
    assert load({"P": B, "T": A, "dT": NOISE}).target == "dT"


def test_sigma_is_a_quantity_where_it_cannot_be_the_errors(load):
    assert load({"sigma": abs(A), "x": B, "f": NOISE}).features == ("sigma", "x")
    assert load({"E": A, "sigma": abs(B)}).target == "sigma"


BINNED = {
    "x": [1, 3], "lo": [0, 2], "hi, edge": [2, 4], "dx": [0.1, 0.2], "y": [5, 7],
    "s": [3, 6], "up": [4, 0], "down": [0, -8],
}  # fmt: skip


def test_error_sources_add_in_quadrature_on_each_side_and_features_have_errors_and_bins(load):
    assert load(BINNED, errors="s,up").errors.tolist() == [5, 6]
    options = {
        "errors_above": "up",
        "errors_below": "down",
        "feature_errors": "x=dx",
        "bins": "X=lo,hi, edge",
    }
    dataset = load(BINNED, errors="s", **options)
    assert (dataset.features, dataset.errors.tolist()) == (("x",), [4, 8])
    np.testing.assert_array_equal(dataset.error_bars, [[3, 10], [5, 6]])
    np.testing.assert_array_equal(dataset.bins["x"], [[0, 2], [2, 4]])
    assert (dataset.feature_errors["x"].tolist(), dataset.weights.tolist()) == ([0.1, 0.2], [1 / 16, 1 / 64])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"errors_above": "s"}, "both above and below"),
        ({"errors_above": "up", "errors_below": "s"}, "line 3: an error must be above zero"),
        ({"bins": "x=hi, edge,lo"}, "line 2: a bin must run from low to high"),
        ({"bins": "x=lo"}, "not FEATURE=LOW,HIGH"),
        ({"feature_errors": "y=dx"}, '"y" is not a feature'),
    ],
)
def test_errors_and_bins_that_make_no_sense_are_refused(load, options, cause):
    with pytest.raises(InputError, match=cause):
        load(BINNED, **options)


def test_editing_errors_and_renaming_the_column_of_values_lose_nothing_else():
    shown, chosen = ErrorColumns(("stat", "sys")), ErrorColumns(("stat",), bins={"x": ("lo", "hi")})
    edited = editing.with_errors(Description(features=("x", "lo"), weights="w"), shown, chosen)
    assert edited == Description(features=("x",), exclude=("sys",), errors=("stat",), bins=("x=lo,hi",))
    old, new, none = (Table("t", None, request=DataRequest(value_column=name)) for name in ("z", "z 0", None))
    described = Description(groups="z", cut=('z < az and s == "z"',), unit=("z=mm", "a=s"))
    assert editing.with_columns(described, old, new) == Description(
        groups="z 0", cut=('`z 0` < az and s == "z"',), unit=("z 0=mm", "a=s")
    )
    assert editing.with_columns(described, old, none) == Description(cut=described.cut, unit=("a=s",))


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


@pytest.mark.parametrize("form", ["{:.2f} mm", "{:.2f}%", "({:.2f})"])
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
