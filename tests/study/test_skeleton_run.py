from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from symlab.expression.parser import parse
from symlab.model import Equation, Model
from symlab.model.file import model_to_text
from symlab.skeletons.storing import explanation_from_json
from symlab.study import skeleton_study
from symlab.study.execution.job import Job, Stopped
from symlab.study.skeleton_run import KIND, SkeletonResults, SkeletonSettings, execute
from symlab.study.skeleton_study import SkeletonStudy, split_for_skeletons
from symlab.study.storage.store import Store
from symlab.tables import catalog
from symlab.tables.dataset import Dataset

STORED_IN_FORMAT_1 = """{"column": "t", "verdict": "fits", "effect": 0.5,
  "sets": {"x": [0, 1], "y": [[3, NaN]], "anchors": [[0.2]], "errors": [[0.1, 0.1]]},
  "candidates": [{"tree": [[[[2]], [["exp", [[[[-1]], [[0, 1]]]]]]], [[[1]], []]],
                  "score": 0.7, "error": 0.01, "correlation": 0.999}]}"""


def test_an_explanation_stored_by_the_first_release_opens():
    explanation = explanation_from_json(STORED_IN_FORMAT_1)
    assert explanation.skeleton == "c0*exp(c1*x) + c2"
    assert explanation.sets.values(explanation.candidates[0].fitted)[0] == pytest.approx([3, 2 / np.e + 1])


def test_a_stopped_run_keeps_its_variables_and_resumes_to_the_result_of_an_unbroken_one():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (200, 2)), columns=["a", "b"])
    dataset = Dataset("sum", frame.assign(y=frame.a + frame.b**2), "y", ("a", "b"))
    store, unbroken = Store(), SkeletonStudy(dataset, steps=100)
    settings, split = asdict(SkeletonSettings(steps=100)), {"split": unbroken.split.to_bytes()}
    run_id = store.create(KIND, "sum", catalog.keep(dataset), "sum", settings, split)

    class StopsAfterOneVariable(Job):
        def stop_requested(self):
            return store.attachment(run_id, "variable 0") is not None

    with pytest.raises(Stopped):
        execute(StopsAfterOneVariable(store, store.run(run_id)))
    assert list(SkeletonResults(store, store.run(run_id)).summary()["skeletons"]) == ["a"]
    execute(Job(store, store.run(run_id)))
    resumed = SkeletonResults(store, store.run(run_id)).summary()
    assert resumed["skeletons"] == unbroken.skeletons() and resumed["formula"] is None
    assert resumed["variables"]["b"]["candidates"][0]["score"] == unbroken.explain("b").candidates[0].score


def test_the_merge_finds_a_function_that_the_surrogate_hides_and_the_run_keeps_the_revised_skeleton():
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 400))
    dataset = Dataset(
        "wave", pd.DataFrame({"a": a, "b": b, "y": b + np.exp(0.3 * np.sin(a))}), "y", ("a", "b")
    )
    blurred = Model((Equation(parse("b + 0.3*sin(a) + 1.02", "ab"), ("a", "b")),), "y")
    stored = {"split": split_for_skeletons(dataset).to_bytes(), "surrogate": model_to_text(blurred).encode()}
    store, settings = Store(), asdict(SkeletonSettings(merge=True, generations=1))
    run_id = store.create(KIND, "wave", catalog.keep(dataset), "wave", settings, stored)
    execute(Job(store, store.run(run_id)))
    results = SkeletonResults(store, store.run(run_id))
    expected = 3 * b + np.exp(0.3 * np.sin(3 * a))
    np.testing.assert_allclose(results.model.predict(3 * dataset.X), expected, atol=1e-6)
    assert results.drafts is None
    assert results.unrevised[0].skeleton == "c0*sin(c1*x) + c2"
    assert results.summary()["skeletons"]["a"].startswith("c0*exp(c1*sin(")
    assert [each.verdict for each in results.explanations] == ["revised", "fits"]


def test_without_a_merge_the_rows_revise_a_skeleton_and_a_later_merge_reuses_the_drafts(monkeypatch):
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 400))
    frame = pd.DataFrame({"a": a, "b": b, "y": b + np.exp(0.3 * np.sin(a))})
    dataset, store = Dataset("wave", frame, "y", ("a", "b")), Store()
    blurred = Equation(parse("b + 0.3*sin(a) + 1.02", "ab"), ("a", "b"))
    monkeypatch.setattr(skeleton_study, "train_surrogate", lambda *arguments: blurred)
    split = {"split": split_for_skeletons(dataset).to_bytes()}
    run_id = store.create(KIND, "wave", catalog.keep(dataset), "wave", asdict(SkeletonSettings()), split)
    execute(Job(store, store.run(run_id)))
    checked = SkeletonResults(store, store.run(run_id))
    assert checked.unrevised[0].skeleton == "c0*sin(c1*x) + c2" and checked.model is None
    assert checked.summary()["skeletons"]["a"].startswith("c0*exp(c1*sin(")

    monkeypatch.delattr(skeleton_study, "draft")
    merging = replace(store.run(run_id), settings=asdict(SkeletonSettings(merge=True, generations=1)))
    execute(Job(store, merging))
    merged = SkeletonResults(store, merging).model
    np.testing.assert_allclose(merged.predict(3 * dataset.X), 3 * b + np.exp(0.3 * np.sin(3 * a)), atol=1e-6)
