"""Two classes, efficiencies and exact tables, against scikit-learn, iminuit and SciPy."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from iminuit import Minuit
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from typer.testing import CliRunner

import symlab
from symlab import InputError, SymbolicClassifier, SymbolicRegressor, fit_formula, load_dataset, load_preset
from symlab.cli import app
from symlab.fitting.logistic import logistic_regression
from symlab.likelihoods.exactness import is_noiseless
from symlab.study.analysis.separation import cut_text, separations
from symlab.study.launching import check_search


def recoils(rows=3000, offset=5.0):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.2, 3, (2, rows))
    log_odds = 2.5 * a * b - offset
    kind = np.where(rng.random(rows) < special.expit(log_odds), "NR", "ER")
    return pd.DataFrame({"a": a, "b": b, "kind": kind}).sort_values("kind", ignore_index=True), log_odds


def test_a_target_of_two_texts_gives_short_log_odds_a_calibrated_probability_and_a_cut(tmp_path):
    frame, _ = recoils()
    dataset = load_dataset(frame, target="kind")
    results = symlab.run_search(dataset, load_preset(), workers=1)
    truth, model = special.expit(2.5 * frame["a"] * frame["b"] - 5), results.model
    assert model.classes == ("ER", "NR") and results.equations[0].nodes <= 6 + 2 * 7 and not results.warnings
    assert np.abs(model.predict(frame) - truth).mean() < 0.02
    labels, test = results.split.labels, results.rows.test
    assert np.ptp([dataset.y[labels == fold].mean() for fold in np.unique(labels)]) < 0.005
    assert results.test.nll == pytest.approx(log_loss(dataset.y[test], results.predicted[test]))
    assert results.test.nll < results.linear.test.nll
    found = separations(results).model
    assert found.area == pytest.approx(roc_auc_score(dataset.y[test], results.predicted[test]))
    kept = load_dataset(frame[test], target="kind", cut=cut_text(results, 1.5), as_numbers=True).frame["kind"]
    assert found.passing(1.5, False).value == pytest.approx((kept == 0).sum() / (dataset.y[test] == 0).sum())

    model.save(tmp_path / "model.json")
    frame.to_csv(tmp_path / "events.csv", index=False)
    printed = CliRunner().invoke(app, ["predict", str(tmp_path / "model.json"), str(tmp_path / "events.csv")])
    table = pd.read_csv(io.StringIO(printed.stdout))
    assert table["prediction"].to_numpy() == pytest.approx(model.predict(frame))
    assert (
        (table["lower_90"] >= 0) & (table["lower_90"] <= table["upper_90"]) & (table["upper_90"] <= 1)
    ).all()


def test_a_rare_class_in_a_long_table_keeps_its_true_probability():
    frame, _ = recoils(60_000, offset=20)
    found = SymbolicClassifier(random_state=0).fit(frame[["a", "b"]], frame["kind"])
    assert found.predict_proba(frame)[:, 1].sum() == pytest.approx((frame["kind"] == "NR").sum(), rel=0.02)
    truth = special.expit(2.5 * frame["a"] * frame["b"] - 20)
    assert log_loss(frame["kind"], found.predict_proba(frame)) < 1.03 * log_loss(frame["kind"], truth)


def test_classes_that_never_mix_get_finite_constants():
    X = np.random.default_rng(0).uniform(1, 2, (200, 2))
    found = SymbolicClassifier(random_state=0).fit(X, X[:, 0] > X[:, 1])
    assert found.score(X, X[:, 0] > X[:, 1]) > 0.97 and max(map(abs, found.equation_.values.values())) < 1e4


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_passes_scikit_learns_checks():
    check_estimator(SymbolicClassifier(generations=2, population_size=20, random_state=0), on_skip=None)


def test_the_baseline_is_scikit_learns_logistic_regression():
    frame, _ = recoils(300)
    X, y = StandardScaler().fit_transform(frame[["a", "b"]]), 1.0 * (frame["kind"] == "NR").to_numpy()
    peer = LogisticRegression(tol=1e-10).fit(X, y)
    assert logistic_regression(X, y, np.ones(300)).weights == pytest.approx(
        np.r_[peer.intercept_, peer.coef_[0]], abs=1e-4
    )


def test_more_classes_and_the_papers_methods_are_refused_with_the_reason():
    frame, _ = recoils(300)
    with pytest.raises(InputError, match="3 classes"):
        load_dataset(frame.assign(kind=np.resize(["p", "q", "r"], 300)), target="kind")
    with pytest.raises(InputError, match="binomial likelihood"):
        check_search(load_dataset(frame, target="kind"), load_preset("quick-classic"))
    assert not load_dataset(
        frame.assign(kind=frame["kind"].map({"ER": -3, "NR": 4})), as_numbers=True
    ).classes


def turn_on():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 60)
    trials = rng.integers(0, 60, 60)
    return {"x": x, "passed": rng.binomial(trials, special.expit((x - 4) / 0.8)), "total": trials}


def test_successes_out_of_trials_give_minuits_binomial_fit_and_a_search_finds_the_turn_on():
    data = turn_on()
    fit = fit_formula("1/(1 + exp(-(x - m)/w))", data, target="passed", out_of="total")

    def nll(m, w):
        return -stats.binom.logpmf(data["passed"], data["total"], special.expit((data["x"] - m) / w)).sum()

    nll.errordef = Minuit.LIKELIHOOD
    minuit = Minuit(nll, 4, 0.8).migrad().hesse()
    assert fit.parameters.numbers == pytest.approx(list(minuit.values), rel=1e-3)
    assert fit.parameters.errors == pytest.approx(list(minuit.errors), rel=0.01)
    assert (
        fit.nll == pytest.approx(minuit.fval, abs=0.02) and fit.noise.kind == "binomial" and not fit.warnings
    )
    found = symlab.run_search(load_dataset(data, target="passed", out_of="total"), load_preset(), workers=1)
    assert np.abs(found.model.predict(data) - special.expit((data["x"] - 4) / 0.8)).max() < 0.05
    with pytest.raises(InputError, match="out of"):
        load_dataset(data | {"passed": data["passed"] + 1}, target="passed", out_of="total")


@pytest.mark.parametrize(("function", "low"), [(special.k0, 0.1), (special.j0, 0.0)])
def test_a_tolerance_is_met_between_the_rows_too(function, low):
    x, dense = np.linspace(low, 6, 200), np.linspace(low, 6, 5000)
    found, truth = (
        SymbolicRegressor(tolerance=1e-3, random_state=0).fit(x[:, None], function(x)),
        function(dense),
    )
    sizes = np.maximum(np.abs(truth), 0.1 * (truth.min() < 0))
    assert np.abs((found.predict(dense[:, None]) - truth) / sizes).max() < 1e-3
    assert len(found.equation_.values) <= 8 and np.all(np.diff([point.error for point in found.front_]) < 0)


def searched(tmp_path, *options):
    x = np.linspace(0.05, 8, 150)
    pd.DataFrame({"x": x, "y": special.exp1(x)}).to_csv(tmp_path / "exact.csv", index=False)
    words = ["search", str(tmp_path / "exact.csv"), "--json", "--folds", "2", "--workers", "1", *options]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def test_an_exact_table_without_a_law_is_called_approximated_and_has_no_outliers(tmp_path):
    found = searched(tmp_path)
    assert "approximation" in found["warnings"][0] and "at x = " in found["warnings"][0]
    assert found["approximation"]["worst_error"] < 1e-3 and not found.get("wild_rows")


def test_a_tolerance_that_cannot_be_met_is_reported_with_the_best(tmp_path):
    found = searched(tmp_path, "--tolerance", "1e-9", "--max-nodes", "9")
    assert "was not met" in found["warnings"][0] and not found["approximation"]["is_met"]
    assert found["approximation"]["worst_error"] == min(point["worst_error"] for point in found["front"])


def test_a_table_with_even_slight_noise_is_not_taken_for_exact():
    rng, x = np.random.default_rng(0), np.linspace(1, 5, 300)
    assert is_noiseless(x[:, None], special.k0(x))
    assert is_noiseless(x[:, None], np.logaddexp(0, 8 * (x - 2.5)) ** 1.5)
    assert not is_noiseless(x[:, None], special.k0(x) * rng.normal(1, 1e-4, 300))
