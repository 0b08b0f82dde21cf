import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from searches import run_inline, scan, smooth
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error

from symlab import __version__, load_model
from symlab.figures.score_tables import compared_scores, part_title
from symlab.figures.text import number
from symlab.study.analysis.events import Events
from symlab.study.analysis.residuals import held_out
from symlab.study.paper import demo, reproduce
from symlab.study.planning.ranges import fitness_name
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


def test_a_label_names_one_score_and_the_parity_plot_shows_what_it_scores():
    results = run_inline(smooth(), trials=3)
    assert len({fit.key.fold for fit in results.members}) < len(results.members)
    titles = [part_title(results, trial, "validation").lower() for trial in results.ranked]
    assert len({results.validation_label, *titles}) == 4
    held, y, labels = held_out(results), results.dataset.y, results.split.labels
    folds = [labels == fold for fold in np.unique(labels[held.parts["validation"]])]
    plotted = np.mean([root_mean_squared_error(y[rows], held.predicted[rows]) for rows in folds])
    assert results.validation.rmse == pytest.approx(plotted)


def test_the_list_of_runs_and_their_comparison_give_the_same_score():
    results = run_inline(smooth(), trials=3)
    listed = number(results.run.summary["validation"]["rmse"])
    assert compared_scores({"run": results})["RMSE"].tolist() == [listed] != [number(results.validation.rmse)]


def test_the_interval_is_that_of_the_equations_in_the_model():
    run = run_inline(smooth(2000), trials=3, folds=2)
    errors, widths = {key: validation_rmse(run, key) for key in run.scored}, []
    for key in (min(errors, key=errors.get), max(errors, key=errors.get)):
        choose(Store(), run.run.id, [key])
        results = open_results(run.run.id)
        model, new = results.model, smooth(4000, seed=1)
        misses, width = np.abs(model.predict(new.X) - new.y), model.uncertainty.half_widths[0.9]
        assert np.mean(misses <= width) == pytest.approx(0.9, abs=0.04)
        assert model.uncertainty.resolution == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.15)
        assert Events(results).event(0).half_width == width
        widths.append(width)
    assert widths[1] > 1.3 * widths[0]


def test_the_json_gives_the_kind_of_split_and_each_trial_with_its_folds():
    results = run_inline(scan(), folds=3)
    summary = json.loads(json.dumps(results.summary(), allow_nan=False))
    assert summary["split_kind"] == "groups" and len(summary["trials"]) == 2
    assert 40 <= summary["trials"][1]["values"]["population_size"] <= 80
    scores = [fold["validation"] for fold in summary["trials"][1]["folds"]]
    assert [s["rmse"] for s in scores] == pytest.approx(
        [validation_rmse(results, FitKey(1, f)) for f in range(3)]
    )
    assert [score["r2"] for score in scores] == [None] * 3


@pytest.mark.parametrize(("rows", "split", "kind"), [(60, "auto", "none"), (200, "blocks", "blocks")])
def test_a_small_table_has_no_test_score_and_blocks_are_called_blocks(rows, split, kind):
    summary = run_inline(smooth(rows), split=split, trials=1).summary()
    assert summary["split_kind"] == kind
    assert summary["test"] is None if kind == "none" else summary["test"]["label"] == "test rows in blocks"


def test_a_stopped_fold_is_no_result_for_the_papers_tables():
    run_id = run_inline(smooth(), trials=1).run.id
    with Store().transaction() as connection:
        connection.execute("UPDATE fits SET state = 'partial' WHERE fold > 1")
    results = open_results(run_id)
    assert {fit.key.fold for _, fit in reproduce.best_fits({1: results})} == {0, 1}
    done = [results.scored[FitKey(0, fold)].test.rmse for fold in (0, 1)]
    assert reproduce.mean_test_score(results).rmse == pytest.approx(np.mean(done))


def test_the_demo_is_found_under_any_name():
    run_id = run_inline(smooth(), trials=1, folds=2, name="my talk").run.id
    assert demo.latest_demo(Store()) is None
    Store().attach(run_id, "demo", b"yes")
    assert demo.latest_demo(Store()).id == run_id


@pytest.mark.parametrize("data", [smooth, scan])
def test_folds_that_were_stopped_part_way_count_in_no_model_and_no_score(data):
    run_id = run_inline(data(), trials=2).run.id
    with Store().transaction() as connection:
        connection.execute("UPDATE fits SET state = 'partial' WHERE fold > 1 OR trial = 1")
    stopped = open_results(run_id)
    with Store().transaction() as connection:
        connection.execute("DELETE FROM fits WHERE state = 'partial'")
    without = open_results(run_id)
    assert {fit.key for fit in stopped.members} == {FitKey(0, 0), FitKey(0, 1)}
    assert "mean of 2 equations" in stopped.origin and "2 of 5 folds" in stopped.validation_label
    assert (stopped.validation, stopped.test) == (without.validation, without.test)
    assert stopped.uncertainty == without.uncertainty


def test_while_no_fold_has_finished_the_stopped_ones_are_shown_and_called_so():
    run_id = run_inline(smooth(), trials=1, folds=2).run.id
    with Store().transaction() as connection:
        connection.execute("UPDATE fits SET state = 'partial'")
    results = open_results(run_id)
    assert all(
        "stopped part-way" in said
        for said in (results.origin, results.validation_label, *results.warnings[-1:])
    )
