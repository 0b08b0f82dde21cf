from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from symlab.expression.parser import parse
from symlab.model import Equation, Model
from symlab.model_file import model_to_text
from symlab.skeletons.storing import explanation_from_json
from symlab.skeletons.sums import evaluate
from symlab.study.job import Job, Stopped
from symlab.study.skeleton_run import KIND, SkeletonResults, SkeletonSettings, execute
from symlab.study.skeleton_study import SkeletonStudy, split_for_skeletons
from symlab.study.store import Store
from symlab.tables import shelf
from symlab.tables.dataset import Dataset

STORED_IN_FORMAT_1 = """{"column": "t", "verdict": "fits", "effect": 0.5,
  "sets": {"x": [0, 1], "y": [[3, NaN]], "anchors": [[0.2]], "errors": [[0.1, 0.1]]},
  "candidates": [{"tree": [[[[2]], [["exp", [[[[-1]], [[0, 1]]]]]]], [[[1]], []]],
                  "score": 0.7, "error": 0.01, "correlation": 0.999}]}"""


def test_an_explanation_stored_by_the_first_release_opens():
    explanation = explanation_from_json(STORED_IN_FORMAT_1)
    assert explanation.skeleton == "c0*exp(c1*x) + c2"
    assert evaluate(explanation.candidates[0].tree, np.array([[1.0]])).item() == pytest.approx(2 / np.e + 1)


def test_a_stopped_run_keeps_its_variables_and_resumes_to_the_result_of_an_unbroken_one():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (200, 2)), columns=["a", "b"])
    dataset = Dataset("sum", frame.assign(y=frame.a + frame.b**2), "y", ("a", "b"))
    store, unbroken = Store(), SkeletonStudy(dataset, steps=100)
    settings, split = asdict(SkeletonSettings(steps=100)), {"split": unbroken.split.to_bytes()}
    run_id = store.create(KIND, "sum", shelf.keep(dataset), "sum", settings, split)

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
    run_id = store.create(KIND, "wave", shelf.keep(dataset), "wave", settings, stored)
    execute(Job(store, store.run(run_id)))
    results = SkeletonResults(store, store.run(run_id))
    expected = 3 * b + np.exp(0.3 * np.sin(3 * a))
    np.testing.assert_allclose(results.model.predict(3 * dataset.X), expected, atol=1e-6)
    assert results.unrevised[0].skeleton == "c0*sin(c1*x) + c2"
    assert results.summary()["skeletons"]["a"].startswith("c0*exp(c1*sin(")
    assert [each.verdict for each in results.explanations] == ["revised", "fits"]
