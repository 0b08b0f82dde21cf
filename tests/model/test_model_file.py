import json
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from programs import AWKWARD_NAMES, deep_program, random_program

import symlab
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.model import Equation, Model, Scaling, Uncertainty
from symlab.model.file import MAX_BYTES, equation_from_json, equation_to_json, model_from_text, model_to_text

# Every later release must open this file, so it never changes.
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model-version-1.json"
TEXT = VERSION_1.read_text(encoding="utf-8")


def test_a_version_1_file_opens_and_predicts_as_it_always_has():
    model = symlab.load_model(VERSION_1)
    expected = [(4e-5 * 4 + math.log(1.5) + 3 / -3 + 2) / 2, (0 + 0 + 1 + 2) / 2]
    assert model.predict({"Δt [µs]": [3, 1], "a": [-6, 0], "b": [2, 1]}) == pytest.approx(expected, rel=1e-15)
    assert model.uncertainty == Uncertainty({0.68: 2.0, 0.9: 3.5}, 1.25, 1.5, 500, 10)
    assert (model.units["y"], model.ranges["b"], model.target_mean, model.provenance["seed"]) == (
        "mm",
        (1, 2),
        -20.5,
        7,
    )


def test_a_saved_model_comes_back_exactly(tmp_path):
    rng, count = np.random.default_rng(0), len(AWKWARD_NAMES)
    scaling = Scaling.standard(rng.normal(size=(5, count)) * 1e-7)
    programs = [
        deep_program(6000),
        Program.constant(5e-324),
        *(random_program(rng, 60, count) for _ in range(20)),
    ]
    large = Model(tuple(Equation(program, AWKWARD_NAMES, scaling) for program in programs), "=y")
    for model in (large, symlab.load_model(VERSION_1)):
        model.save(tmp_path / "model.json")
        assert symlab.load_model(tmp_path / "model.json") == model
    assert all(equation_from_json(json.loads(json.dumps(equation_to_json(e)))) == e for e in large.equations)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_still_opens(encoding):
    assert model_from_text(TEXT.replace("\n", "\r\n").encode(encoding)) == model_from_text(TEXT)


def test_an_undefined_score_is_null():
    model = replace(model_from_text(TEXT), provenance={"r2": math.nan})
    assert json.loads(model_to_text(model))["provenance"] == {"r2": None}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 99', "newer symlab.*Upgrade"),
        ('"version": 1', '"version": "1"', "not a whole number"),
        ('"symlab-model"', '"other"', "not a symlab model file"),
        ('"classic"}}\n}', "", "not JSON"),
        ('"plog"', '"system"', r"equations\[0\].program\[4\], 'system' is not an operator"),
        ("4e-05", "NaN", "finite number"),
        ("4e-05", "true", "finite number"),
        ("4e-05, ", "", "lacks an argument"),
        (', "add"', "", "not one expression"),
        ('"x1", "plog"', '"x7", "plog"', "reads x7"),
        ("[0.5, 2.0]", "[0.5, 0]", "a scale is 0"),
        ("[0.5, 2.0]", "[0.5]", "one scale for each column"),
        ('"a", "b"],\n  "eq', '"b", "a"],\n  "eq', '"features" is not'),
        ('"target": "y",', "", "at target, field required"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_clear_message(old, new, words):
    assert old in TEXT
    with pytest.raises(InputError, match=words):
        model_from_text(TEXT.replace(old, new, 1))


def test_randomly_damaged_files_are_refused_or_else_usable():
    rng, raw, opened = random.Random(0), TEXT.encode(), 0
    for _ in range(1500):
        at = rng.randrange(len(raw))
        try:
            model = model_from_text(
                raw[:at] + bytes([rng.choice(b'0-9e",:[]{}x \xff')]) + raw[at + rng.randint(0, 3) :]
            )
        except InputError:
            continue
        opened += 1
        assert model.predict(np.ones((2, len(model.features)))).shape == (2,)
    assert 50 < opened < 1000


def test_a_file_that_is_missing_huge_or_endlessly_nested_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        symlab.load_model(tmp_path / "absent.json")
    with pytest.raises(InputError, match="20 MB"):
        model_from_text(b" " * (MAX_BYTES + 1))
    with pytest.raises(InputError, match="not JSON"):
        model_from_text("[" * 200_000)


def test_a_save_that_fails_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        model_from_text(TEXT).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_saving_over_a_private_file_keeps_it_private_and_over_a_folder_is_refused(tmp_path):
    path = tmp_path / "model.json"
    path.touch(0o600)
    mode = path.stat().st_mode
    model_from_text(TEXT).save(path)
    assert path.stat().st_mode == mode
    with pytest.raises(InputError, match="Name a file"):
        model_from_text(TEXT).save(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_keeps_its_predictions_and_intervals_under_every_noise(version):
    stored = json.loads((VERSION_1.parent / f"noises-version-{version}.json").read_text(encoding="utf-8"))
    for name, entry in stored["models"].items():
        model, rows = model_from_text(json.dumps(entry["model"])), stored["rows"]
        for each in (model, model_from_text(model_to_text(model))):
            found = [each.predict(rows), *each.interval(rows, 0.9), *each.band(rows)]
            np.testing.assert_allclose(found, entry["expected"], rtol=1e-7, err_msg=name)
