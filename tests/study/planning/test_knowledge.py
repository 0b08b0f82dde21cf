"""What the user knows, through a stored search, its command, its model file and the estimator."""

import shlex

import numpy as np
import pandas as pd
import pytest
from searches import fingerprint, run_inline
from typer.testing import CliRunner

from symlab import SymbolicRegressor, load_model
from symlab.cli import app
from symlab.errors import InputError
from symlab.export import export
from symlab.figures.parameter_table import parameter_table
from symlab.figures.report import html_report
from symlab.study import launching
from symlab.study.analysis.stability import variable_importance
from symlab.study.fits.by_group import group_parameters
from symlab.study.launching import check_search
from symlab.study.planning.command import repeat_command
from symlab.study.predicting.prediction import Predictions
from symlab.study.settings import from_toml, load_preset
from symlab.tables.loading import load_dataset

SHORT = load_preset().with_changes(folds=2, ranges={"generations": 2, "population_size": 20})
HEIGHTS = {"left": 1.3, "mid": 2.1, "right": 4.4}


@pytest.fixture
def frame():
    rng, detector = np.random.default_rng(0), np.repeat(list(HEIGHTS), 70)
    t, height = rng.uniform(0, 8, 210), pd.Series(detector).map(HEIGHTS)
    U = height * np.exp(-t / 2.7) + rng.normal(0, 0.02, 210)
    return pd.DataFrame({"detector": detector, "bias": 10 * height, "t [s]": t, "U [V]": U})


@pytest.fixture
def dataset(frame, tmp_path):
    frame.to_csv(path := tmp_path / "decays.csv", index=False)
    return load_dataset(path, groups="detector", features=["t [s]"])


def test_a_form_for_each_group_is_validated_within_groups_saved_and_predicted(dataset, tmp_path):
    results = run_inline(dataset, SHORT, per_group=True)
    shares = pd.crosstab(dataset.frame["detector"], results.split.labels).to_numpy()
    assert shares.shape == (3, 3) and shares.min() >= 20 and results.test.rmse < 0.025
    assert parameter_table(results.model)["unit"].tolist() == ["V", "V", "V", "1/s"]
    (found,) = group_parameters(results.goodness)
    assert found.parameters["c0"][0] == pytest.approx(found.settings["bias"] / 10, rel=0.02)
    assert "c0" in html_report(results) and set(variable_importance(results).index) == {"t [s]", "detector"}

    results.model.save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    assert model.provenance["settings"]["per_group"]
    (tmp_path / "new.csv").write_text("t [s],detector,U [V]\n0,right,1\n0,spare,2\n1,mid,3\n2,mid,4\n")
    predictions = Predictions(model, load_dataset(tmp_path / "new.csv").table)
    assert predictions.values[0] == pytest.approx(4.4, rel=0.02)
    assert "no parameters for this value" in predictions.frame(np.arange(2))["problem"].iloc[1]
    exec(export(model, "python"), scope := {})
    assert scope["predict"]({"t [s]": [0.0], "detector": ["right"]}) == pytest.approx(predictions.values[:1])


def test_the_command_and_the_settings_file_repeat_all_that_was_known(dataset, monkeypatch):
    settings = SHORT.with_changes(
        template="A[detector]*fall(t/tau)*?(t)",
        definitions=["fall(u) = exp(-u)"],
        require=["decreasing:t", "units"],
        domain={"t": (0, 12.5)},
        constants=["T = 2 ms"],
    )
    results, launched = run_inline(dataset, settings), []
    assert results.equations[0].formula(symbols=True).endswith("A[detector]*fall(`t [s]`/tau)")
    assert from_toml(settings.to_toml().encode()) == settings

    def launch(store, datasets, settings, *others):
        launched.append(run_inline(datasets[0], settings))
        raise SystemExit

    monkeypatch.setattr(launching, "start_searches", launch)
    CliRunner().invoke(app, shlex.split(repeat_command(results))[1:], catch_exceptions=False)
    assert launched[0].knowledge == results.knowledge and fingerprint(launched[0]) == fingerprint(results)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"per_group": True, "split": "groups"}, "within groups"),
        ({"template": "A*?", "starts": ["2"]}, "where the search begins"),
        ({"template": "bias*?"}, "not a feature"),
        ({"template": "`U [V]`*?"}, "is the target"),
        ({"definitions": ["f(u) = 2*"]}, "Character"),
        ({"require": ["increasing:w"]}, "not a feature"),
        ({"require": ["units"]}, "No product"),
        ({"method": "classic", "ranges": {}, "require": ["positive"]}, "cannot take rules"),
    ],
)
def test_what_cannot_work_is_refused_before_launch(dataset, changes, cause):
    with pytest.raises(InputError, match=cause):
        check_search(dataset, SHORT.with_changes(**changes))


def test_the_estimator_takes_a_column_of_text_as_groups(frame):
    X = frame[["t [s]", "detector"]]
    fitted = SymbolicRegressor(template="A*?(t)", per_group="detector", generations=2, random_state=0)
    fitted.fit(X, frame["U [V]"])
    assert fitted.equation_.values["A[mid]"] == pytest.approx(2.1, rel=0.02)
    new = pd.DataFrame({"detector": ["right", "spare"], "t [s]": [0.0, 0.0]})
    for predicted in (fitted.predict(new), fitted.model_.predict(new)):
        assert predicted == pytest.approx([4.4, np.nan], rel=0.02, nan_ok=True)


def test_the_estimator_takes_units_and_warns_of_a_rule_that_the_rows_contradict():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (30, 2)), columns=["L", "v"])
    units = {"L": "m", "v": "m/s", "y": "s"}
    assert str(SymbolicRegressor(require=["units"], units=units).fit(X, (X.L / X.v).to_numpy())) == "L/v"
    with pytest.warns(UserWarning, match="decreasing:L"):
        SymbolicRegressor(require="decreasing:L", generations=3, random_state=0).fit(X, X.L / X.v)
