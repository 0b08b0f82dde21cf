import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from symlab import load_model
from symlab.cli import app
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Equation, Model


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def table(tmp_path):
    t, n = np.random.default_rng(0).uniform(0.5, 4, (2, 600))
    pd.DataFrame({"Δt [µs]": t, "N": n, "y": n * np.exp(-t)}).to_csv(
        path := tmp_path / "decay.csv", index=False
    )
    return path


def saved_model(path, formula, *columns):
    Model((Equation(parse(formula, columns), columns),), "y").save(path)
    return path


def test_it_prints_the_skeletons_and_the_formula_and_saves_an_ordinary_model(table, tmp_path):
    stand_in = saved_model(tmp_path / "law.json", "N/exp(`Δt [µs]`)", "N", "Δt [µs]")
    out = tmp_path / "merged.json"
    found = json.loads(invoke("skeletons", table, "--surrogate", stand_in, "--merge", "--out", out, "--json"))
    assert found["skeletons"] == {"Δt [µs]": "c0*exp(c1*x) + c2", "N": "c0*x + c1"}
    assert load_model(out).predict({"Δt [µs]": [9.0], "N": [7.0]}) == pytest.approx(7 * np.exp(-9))
    assert json.loads(invoke("evaluate", found["formula"], table, "--json"))["rmse"] < 1e-8
    assert "def predict" in invoke("export", out, "--format", "python")
    assert [run["state"] for run in json.loads(invoke("runs", "--json"))] == ["finished"]
    assert "c0*exp(c1*x) + c2" in (shown := invoke("show", found["run"])) and "test rows" in shown


def test_a_surrogate_that_needs_other_columns_is_refused_before_any_run(table, tmp_path):
    with pytest.raises(InputError, match='lacks "pressure"'):
        invoke("skeletons", table, "--surrogate", saved_model(tmp_path / "m.json", "pressure", "pressure"))
    assert json.loads(invoke("runs", "--json")) == []


def test_predicting_skeletons_needs_no_pytorch():
    script = """
import sys, numpy as np
import symlab.study.skeleton_run
from symlab.skeletons.transformer.predictor import propose
x = np.linspace(0, 1, 50)
print(*next(iter(propose([(x, 2 * x)], 1))).prefix(), "torch" in sys.modules)
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "x False\n"
    )
