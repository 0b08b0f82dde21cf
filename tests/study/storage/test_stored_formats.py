"""What users stored with a released version opens in this one. A fixture here is never made anew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from searches import carry_out

from symlab.figures.report import html_report
from symlab.model.file import load_models
from symlab.study.planning.command import repeat_command
from symlab.study.results import Results, choose
from symlab.study.skeleton_run import SkeletonResults
from symlab.study.storage import trash
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog

FIXTURES = Path(__file__).parents[2] / "fixtures"
STORES = sorted(path for path in FIXTURES.glob("store-version-*") if path.is_dir())


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def expected(request, home):
    shutil.copytree(request.param, home)
    return json.loads(request.param.with_suffix(".json").read_text(encoding="utf-8"))


def test_every_stored_run_opens_whole_and_predicts_as_it_did(expected):
    store = Store()
    assert [run.id for run in store.runs()] == list(expected["runs"])
    for run in store.runs():
        then = expected["runs"][run.id]
        if run.state == "stopped":
            # Its model then took in a fold that was stopped part-way, which is now there only for the choosing.
            choose(store, run.id, [fit.key for fit in Results(store, run).best.begun_fits])
        results = SkeletonResults(store, run) if run.kind == "skeletons" else Results(store, run)
        assert (run.name, run.state, run.fits_done) == (then["name"], then["state"], then["fits_done"])
        assert results.model.predict(expected["rows"]) == pytest.approx(then["predictions"], rel=1e-12)
        assert results.summary()["validation"]["rmse"] == pytest.approx(then["validation_rmse"], rel=1e-12)
        if run.kind == "search":
            assert all(fit.front and fit.history for fit in map(results.fit_store.fit, results.scored))
            assert repeat_command(results).startswith("symlab search scan.csv")
            assert run.id in html_report(results)
    assert [
        len(catalog.load_source(entry.id, catalog.load(entry.id)).frame) for entry in catalog.listed()
    ] == [
        120,
        120,
    ]


def test_a_stopped_run_resumes(expected):
    (stopped,) = (run for run in Store().runs() if run.state == "stopped")
    Store().update(stopped.id, stop=False)
    assert carry_out(stopped.id).run.fits_done == 2 > stopped.fits_done


def test_runs_and_models_with_parameters_groups_and_several_targets_open_and_predict_as_they_did(home):
    shutil.copytree(FIXTURES / "store-with-parameters", home)
    expected = json.loads((FIXTURES / "store-with-parameters.json").read_text(encoding="utf-8"))
    store = Store()
    models = {
        run.id: (SkeletonResults if run.kind == "skeletons" else Results)(store, run).model
        for run in store.runs()
    }
    for path in (home / "models").glob("*.json"):
        models |= {f"{path.name}: {model.target}": model for model in load_models(path)}
    assert models.keys() == expected["models"].keys()
    for name, model in models.items():
        formula, *ends = expected["models"][name]
        assert model.equations[0].formula(symbols=True) == formula
        found = [model.predict(expected["rows"]), *model.interval(expected["rows"], 0.9)]
        np.testing.assert_allclose(found, ends, rtol=1e-9)


def test_what_was_put_in_the_trash_is_restored_whole(home):
    shutil.copytree(FIXTURES / "store-with-trash", home)
    expected = json.loads((FIXTURES / "store-version-1.json").read_text(encoding="utf-8"))
    store = Store()
    items = trash.contents(store)
    assert sorted(item.kind for item in items) == ["dataset", "dataset", "model", "run"]
    for item in items:
        trash.restore(store, item.kind, item.id)
    assert [run.id for run in store.runs()] == list(expected["runs"]) and len(catalog.listed()) == 2
    run_id = next(item.id for item in items if item.kind == "run")
    predictions = Results(store, store.run(run_id)).model.predict(expected["rows"])
    assert predictions == pytest.approx(expected["runs"][run_id]["predictions"], rel=1e-12)
    assert saved.load(saved.listed()[0].id) == load_models(FIXTURES / "model-version-1.json")[0]


def test_a_dataset_that_an_earlier_release_deleted_and_kept_for_its_runs_is_in_the_trash(home):
    shutil.copytree(FIXTURES / "store-version-1", home)
    record = next(home.glob("datasets/*/dataset.json"))
    record.write_text(json.dumps(json.loads(record.read_text(encoding="utf-8")) | {"listed": False}))
    (item,) = trash.contents(Store())
    trash.restore(Store(), item.kind, item.id)
    assert item.id == record.parent.name and len(catalog.listed()) == 2
