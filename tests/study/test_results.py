import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from searches import run_inline, scan, smooth
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error

from symlab import __version__, load_model
from symlab.study.ranges import fitness_name
from symlab.study.results import choose, open_results
from symlab.study.settings import Sweep
from symlab.study.storage.keys import FitKey
from symlab.study.storage.store import Store


def validation_rmse(results, key):
    rows = results.split.labels == key.fold
    return root_mean_squared_error(
        results.dataset.y[rows], results.fit_store.equation(key).predict(results.dataset.X[rows])
    )


def test_after_random_folds_the_model_is_the_five_best_equations_of_the_three_best_trials():
    results = run_inline(smooth(), trials=6)
    errors = {key: validation_rmse(results, key) for key in results.scored}
    trials = sorted(range(6), key=lambda n: np.mean([errors[FitKey(n, fold)] for fold in range(5)]))[:3]
    best = sorted((key for key in errors if key.trial in trials), key=errors.get)[:5]
    assert [fit.key for fit in results.members] == best
    assert "optimistic" in results.validation_label


def test_after_grouped_folds_the_model_is_the_best_trial_by_its_pooled_predictions():
    results = run_inline(scan(), trials=4)
    training, y = ~results.rows.test, results.dataset.y
    pooled = [results.out_of_fold(trial.scored_fits)[training] for trial in results.all_trials]
    best = int(np.argmin([root_mean_squared_error(y[training], predicted) for predicted in pooled]))
    assert [fit.key for fit in results.members] == [FitKey(best, fold) for fold in range(5)]
    assert results.validation.r2 == pytest.approx(r2_score(y[training], pooled[best]))


def test_the_test_score_is_the_saved_models_and_honours_weights(tmp_path):
    data = smooth()
    data = replace(data, frame=data.frame.assign(w=np.linspace(1, 9, 200)), weight_column="w")
    results = run_inline(data)
    results.model.save(tmp_path / "model.json")
    test, train = data.frame[results.rows.test], data.frame[~results.rows.test]
    predicted = load_model(tmp_path / "model.json").predict(test)
    assert results.test.rmse == pytest.approx(
        root_mean_squared_error(test.y, predicted, sample_weight=test.w)
    )
    record = load_model(tmp_path / "model.json").provenance
    assert (record["data"]["hash"], record["seed"], record["version"]) == (
        results.run.dataset,
        0,
        __version__,
    )
    assert record["settings"]["trials"] == 2
    linear = LinearRegression().fit(train[["a", "b"]], train.y, train.w).predict(test[["a", "b"]])
    assert results.linear.test.rmse == pytest.approx(
        root_mean_squared_error(test.y, linear, sample_weight=test.w)
    )


def test_a_final_equation_carries_the_cross_validated_error_and_on_every_row_has_no_test():
    folds, training, everything = (run_inline(scan(), final=rows) for rows in ("none", "training", "all"))
    assert [len(results.equations) for results in (folds, training, everything)] == [5, 1, 1]
    assert training.validation == everything.validation == folds.validation
    assert "cross-validated" in training.validation_label
    assert (
        training.final.training.rows == (~folds.rows.test).sum()
        and training.test.rows == folds.rows.test.sum()
    )
    assert everything.final.training.rows == 240 and everything.summary()["test"] is None


def test_the_residuals_for_intervals_come_from_the_trial_that_wins_on_the_other_folds():
    results = run_inline(smooth(), trials=8)
    errors = np.array([[validation_rmse(results, FitKey(n, fold)) for fold in range(5)] for n in range(8)])
    for fold in range(5):
        winner, rows = (
            int(np.delete(errors, fold, axis=1).mean(axis=1).argmin()),
            results.split.labels == fold,
        )
        expected = results.fit_store.equation(FitKey(winner, fold)).predict(results.dataset.X[rows])
        assert results.unbiased_predictions[rows] == pytest.approx(expected)


def test_the_users_own_choice_of_equations_is_kept_until_it_is_withdrawn():
    results = run_inline(smooth())
    choose(Store(), results.run.id, [FitKey(1, 4)])
    assert open_results(results.run.id).model.equations == (results.fit_store.equation(FitKey(1, 4)),)
    choose(Store(), results.run.id, [])
    assert open_results(results.run.id).equations == results.equations


def test_a_constant_target_has_a_null_r2_in_json():
    data = smooth()
    summary = run_inline(replace(data, frame=data.frame.assign(y=2.5))).summary()
    assert json.loads(json.dumps(summary, allow_nan=False))["test"]["r2"] is None
    assert summary["equations"][0] == {"formula": "2.5", "nodes": 1}


def test_linear_regression_is_scored_on_the_same_folds_as_the_model_and_picking_folds_is_optimistic():
    results = run_inline(smooth(), trials=1, folds=10)
    X, y, labels = results.dataset.X, results.dataset.y, results.split.labels
    errors = []
    for fold in (fit.key.fold for fit in results.members):
        linear = LinearRegression().fit(X[~np.isin(labels, [-1, fold])], y[~np.isin(labels, [-1, fold])])
        errors.append(root_mean_squared_error(y[labels == fold], linear.predict(X[labels == fold])))
    assert len(errors) == 5 and results.linear_validation.rmse == pytest.approx(np.mean(errors))
    assert "optimistic" in results.validation_label


def test_one_grouped_fold_has_no_r2():
    run_id = run_inline(scan()).run.id
    choose(Store(), run_id, [FitKey(0, 1), FitKey(1, 1)])
    assert open_results(run_id).validation.r2 is None


def test_a_final_fit_that_was_stopped_is_not_the_model():
    results = run_inline(scan(), final="training")
    with Store().transaction() as connection:
        connection.execute("UPDATE fits SET state = 'partial' WHERE fold < 0")
    assert len(open_results(results.run.id).equations) == 5


@pytest.mark.parametrize(("metric", "power"), [("mse", 2), ("rmse", 1)])
def test_a_front_is_stored_by_its_metric_as_in_the_first_release_and_read_as_rmse(metric, power):
    sweep = Sweep(name="metric", values=("mean absolute error", metric))
    results = run_inline(smooth(), sweep=sweep, folds=2)
    training, front = results.rows.problem(0), results.fit_store.fit(FitKey(1, 0)).front
    errors = [root_mean_squared_error(training.y, point.equation.predict(training.X)) for point in front]
    with Store().transaction() as connection:
        (detail,) = connection.execute("SELECT detail FROM fits WHERE trial = 1 AND fold = 0").fetchone()
    stored = [error for _, error in json.loads(zlib.decompress(detail))["front"]]
    assert stored == pytest.approx(np.power(errors, power))
    assert [point.error for point in front] == pytest.approx(errors)
    assert fitness_name(results.settings) == "MAE or RMSE"
    assert fitness_name(results.settings.with_changes(sweep=None, ranges={"metric": metric})) == "RMSE"
