import json
import shlex

import pytest
from searches import TINY_OPTIONS, fingerprint, run_inline, scan, smooth, symlab
from typer.testing import CliRunner

from symlab import load_dataset, load_model
from symlab.cli import app
from symlab.errors import InputError
from symlab.study.execution import control
from symlab.study.launching import add_trials, finalise
from symlab.study.planning.command import repeat_command, repeatable
from symlab.study.results import open_results
from symlab.study.settings import Settings
from symlab.study.storage.store import Store


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def table(tmp_path):
    scan().frame.to_csv(path := tmp_path / "my scan.csv", index=False)
    return path


def test_a_search_prints_one_json_document_saves_its_model_and_is_listed(table, tmp_path):
    assert json.loads(invoke("runs", "--json")) == []
    done = symlab(
        "search", table, *TINY_OPTIONS, "--trials=2", "--max-nodes=15", "--json", "--out", tmp_path / "m.json"
    )
    found = json.loads(done.stdout)
    assert done.returncode == 0 and "Split by y" in done.stderr
    assert [equation["formula"] for equation in found["equations"]] == list(
        map(str, load_model(tmp_path / "m.json").equations)
    )
    assert max(equation["nodes"] for equation in found["equations"]) <= 15
    assert found["validation"].keys() & found["test"].keys() >= {"r2", "mae", "rmse"}
    (listed,) = json.loads(invoke("runs", "--json"))
    assert (listed["id"], listed["state"], listed["fits_done"]) == (found["run"], "finished", 10)
    assert json.loads(invoke("resume", found["run"], "--json")) == found
    assert "linear" in invoke("show", found["run"])
    invoke("delete", found["run"])
    assert "No runs" in invoke("runs")


def test_a_search_with_equal_errors_answers_first_and_is_plotted_with_its_cuts(tmp_path, capsys):
    smooth(60).frame.assign(dy=0.1).to_csv(path := tmp_path / "t.csv", index=False)
    dataset = load_dataset(path, errors="dy", cut="a > 1.5")
    results = run_inline(dataset, Settings(folds=2, trials=1, ranges={"generations": 1}))
    assert not results.by_likelihood
    assert invoke("show", results.run.id, "--out", tmp_path / "m.json").split("\n\n")[1].startswith("y = ")
    app(
        ["plot", str(tmp_path / "m.json"), str(path), "--out", str(tmp_path / "f.svg")], standalone_mode=False
    )
    assert f"{len(dataset.y)} rows; χ² = " in capsys.readouterr().err


def test_the_command_and_the_settings_file_of_a_time_limited_run_repeat_it_exactly(table, tmp_path):
    options = [
        "--preset=paper",
        "--set=generations=20000",
        "--set=population_size=50:90:log",
        "--set=init_depth=2:4",
    ]
    options += [
        "--holdout=3,9",
        "--folds=3",
        "--no-stop-r2",
        "--final",
        "--seed=7",
        "--cut=b > -2",
        "--time-limit=4",
    ]
    timed = open_results(json.loads(invoke("search", table, *options, "--json"))["run"])
    command = shlex.split(repeat_command(timed))
    assert not any(word.startswith("--time-limit") for word in command)
    again = json.loads(invoke(*command[1:], "--workers=1", "--json"))
    assert fingerprint(open_results(again["run"])) == fingerprint(timed)
    (file := tmp_path / "settings.toml").write_text(repeatable(timed).to_toml())
    from_file = json.loads(invoke("search", table, "--cut=b > -2", "--settings", file, "--json"))
    assert from_file["equations"] == again["equations"]


def test_a_run_takes_more_trials_and_a_final_fit_without_changing_what_it_had(table):
    store, first = Store(), json.loads(invoke("search", table, *TINY_OPTIONS, "--split=none", "--json"))
    assert first["test"] is None
    before = fingerprint(open_results(first["run"]))[1]
    # The run waits for the cores, so it cannot end too soon.
    with control.cores_lock(store, control.queue_of(store, first["run"])):
        add_trials(store, first["run"], 1)
        with pytest.raises(InputError, match="still at work"):
            add_trials(store, first["run"], 1)
    assert control.wait(store, first["run"]).fits_done == 10
    finalise(store, first["run"])
    control.wait(store, first["run"])
    after = open_results(first["run"])
    assert len(after.equations) == 1 and before.items() < fingerprint(after)[1].items()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset=fast"], 'no preset "fast"'),
        (["--method=magic"], 'no method "magic"'),
        (["--trials=0"], '"trials"'),
        (["--time-limit=-1"], '"time_limit"'),
        (["--split=random", "--holdout=3"], "Drop one"),
        (["--holdout=4"], 'no group "4"'),
        (["--out=nowhere/model.json"], "does not exist"),
        (["--replay=40"], "FIT=GENERATIONS"),
        (["--replay=1.1=0"], "FIT=GENERATIONS"),
        (["--method=classic", "--start=a"], "cannot start"),
        (["--start=a +"], "Character 4"),
    ],
)
def test_bad_options_are_refused_before_a_run_is_stored(table, options, cause):
    with pytest.raises(InputError, match=cause):
        invoke("search", table, *options)
    assert Store().runs() == []


def test_bad_input_exits_2_with_one_message():
    done = symlab("resume", "nothing")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == (
        'Error: There is no run "nothing". `symlab runs` lists them, and `symlab trash` the deleted ones.\n'
    )


@pytest.mark.parametrize("command", ["search", "skeletons", "show", "resume"])
def test_a_model_is_never_written_over_the_data(command, table, monkeypatch):
    monkeypatch.chdir(table.parent)
    with pytest.raises(InputError, match="which is not a symlab model"):
        invoke(command, table, "--out", table.name)


def test_a_data_folder_that_cannot_be_made_is_explained(table, monkeypatch):
    monkeypatch.setenv("SYMLAB_HOME", str(table))
    with pytest.raises(InputError, match="SYMLAB_HOME"):
        invoke("runs")


def test_the_model_is_saved_though_the_reader_of_the_output_has_gone(tmp_path, monkeypatch):
    def broken(document):
        raise BrokenPipeError

    found = run_inline(scan(), trials=1, folds=2)
    monkeypatch.setattr("symlab.cli.results.print_json", broken)
    with pytest.raises(BrokenPipeError):
        invoke("show", found.run.id, "--json", "--out", tmp_path / "m.json")
    assert load_model(tmp_path / "m.json").equations == found.model.equations
