"""Whatever is deleted comes back whole, and only emptying the trash removes anything."""

import json
from dataclasses import replace

import pytest
from searches import fingerprint, run_inline, smooth

from symlab.cli import app
from symlab.errors import InputError
from symlab.study.results import open_results
from symlab.study.storage import trash
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog


@pytest.fixture
def results():
    return run_inline(smooth(), trials=1, folds=2)


def test_a_run_a_model_and_a_dataset_come_back_as_they_were_however_often_they_are_deleted(results):
    store, model_id, before = Store(), saved.save(results.model, "mine"), fingerprint(results)
    things = [("run", results.run.id), ("model", model_id), ("dataset", results.run.dataset)]
    lists = (store.runs(), saved.listed(), [entry.id for entry in catalog.listed()])
    for kind, id in things * 2:
        trash.delete(store, kind, id)
    assert store.runs() == saved.listed() == catalog.listed() == []
    assert {(item.kind, item.id) for item in trash.contents(store)} == set(things)
    for kind, id in things * 2:
        trash.restore(store, kind, id)
    assert (store.runs(), saved.listed(), [entry.id for entry in catalog.listed()]) == lists
    assert fingerprint(open_results(results.run.id)) == before and trash.contents(store) == []
    assert saved.load(model_id).equations == results.model.equations


def test_emptying_removes_only_what_was_named_and_is_still_in_the_trash(results, home):
    store, second, third = Store(), *(run_inline(smooth(), trials=1, folds=2).run.id for _ in range(2))
    trash.delete(store, "run", results.run.id)
    trash.delete(store, "run", second)
    named = trash.contents(store)
    trash.restore(store, "run", second)
    trash.delete(store, "run", third)
    trash.empty(store, named)
    assert [run.id for run in store.runs()] == [second]
    assert [item.id for item in trash.contents(store)] == [third]


@pytest.mark.parametrize("user", ["run", "model"])
def test_rows_stay_for_as_long_as_a_run_or_a_model_needs_them_even_from_the_trash(results, user, home):
    store, ids = Store(), {"run": results.run.id, "model": saved.save(results.model, "mine")}
    for kind, id in (*ids.items(), ("dataset", results.run.dataset)):
        trash.delete(store, kind, id)
    trash.empty(store, [item for item in trash.contents(store) if item.kind != user])
    assert len(catalog.load(results.run.dataset).y) == 200
    trash.empty(store, trash.contents(store))
    assert trash.contents(store) == list(home.rglob("*.parquet")) == list(home.glob("models/*")) == []


def test_a_new_description_takes_the_place_only_of_one_that_nothing_needs(results):
    store = Store()
    second, third = (catalog.keep(replace(smooth(), features=(name,))) for name in "ab")
    trash.replace_dataset(store, results.run.dataset)
    trash.replace_dataset(store, second)
    assert {entry.id for entry in catalog.listed()} == {results.run.dataset, third}
    assert catalog.load(second).features == ("a",)
    assert "an earlier description" in trash.find(store, "dataset", second).remark


def test_the_command_line_deletes_lists_restores_and_empties(results, capsys):
    def listed():
        capsys.readouterr()
        app(["trash", "--json"], standalone_mode=False)
        return [item["id"] for item in json.loads(capsys.readouterr().out)]

    run_id = results.run.id
    app(["delete", run_id], standalone_mode=False)
    assert listed() == [run_id]
    app(["restore", run_id], standalone_mode=False)
    assert listed() == [] and Store().run(run_id) == results.run
    app(["delete", run_id], standalone_mode=False)
    app(["trash", "--empty"], standalone_mode=False)
    with pytest.raises(InputError, match="not in the trash"):
        app(["restore", run_id], standalone_mode=False)
