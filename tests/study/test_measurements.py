"""What a search says about real measurements: their noise, wild rows, intervals, and its own failures."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from searches import InlineRunner, carry_out, fingerprint, run_inline, smooth

from symlab import fit_formula
from symlab.errors import InputError
from symlab.export import export
from symlab.expression.parser import parse
from symlab.figures import result_figures, score_tables
from symlab.figures.parameter_table import parameter_table
from symlab.figures.report import html_report
from symlab.fitting.formulas.found import fit_found
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods import Measurements
from symlab.likelihoods.constant import ConstantNoise
from symlab.model import Equation, Model, Parameters
from symlab.model.file import load_model, load_models, model_from_text, model_to_text, save_models
from symlab.study.analysis.events import Events
from symlab.study.analysis.residuals import held_out
from symlab.study.fits.goodness import goodness
from symlab.study.fits.verdict import FitVerdict
from symlab.study.launching import check_search, store_searches
from symlab.study.planning.command import repeat_command
from symlab.study.predicting.prediction import Predictions
from symlab.study.results import open_targets, summary_of_targets
from symlab.study.scoring.intervals import estimate_uncertainty, widened
from symlab.study.scoring.scores import ranks, score, with_likelihood
from symlab.study.search import split_rows
from symlab.study.settings import load_preset
from symlab.study.storage.store import Store
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset, load_targets
from symlab.tables.splits import Split, make_split
from symlab.tables.table import Table

SHORT = load_preset().with_changes(folds=2, ranges={"generations": 2, "population_size": 20})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def written(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(path := tmp_path / "table.csv", index=False)
    return path


def test_refined_ends_with_one_equation_that_is_fitted_first_whatever_the_workers():
    runners = []

    def runner(rows, slots):
        runners.append(InlineRunner(rows, slots))
        return runners[-1]

    alone, together = (run_inline(smooth(60), SHORT, slots, runner) for slots in (1, 3))
    assert [each.submitted[0].key.final for each in runners] == [True, True]
    assert fingerprint(alone) == fingerprint(together)
    assert alone.members == [alone.final] and alone.final.training.rows == 60 and not alone.warnings
    assert load_preset("paper").final_fold is None and SHORT.with_method("classic").final_fold is None


def test_a_noise_that_cannot_be_is_refused_before_launch():
    with pytest.raises(InputError, match="needs counts"):
        check_search(smooth(), SHORT.with_changes(noise="poisson"))
    with pytest.raises(InputError, match="cannot take noise"):
        check_search(smooth(), SHORT.with_method("classic").with_changes(noise="relative"))


def test_wild_rows_are_named_by_their_line_in_the_file_even_after_a_cut(tmp_path, rng):
    x = np.linspace(1, 5, 260)
    y = 3 * x + rng.normal(0, 0.05, 260)
    labels = make_split(load_dataset(written(tmp_path, x=x, y=y), cut="x > 1.2"), "random", folds=2).labels
    cut = int((x <= 1.2).sum())
    wild = cut + np.r_[np.flatnonzero(labels >= 0)[[30, 90]], np.flatnonzero(labels < 0)[40]]
    y[wild] = -999
    data = load_dataset(written(tmp_path, x=x, y=y), cut="x > 1.2")
    results = run_inline(data, SHORT, split="random", noise="robust")
    summary = results.summary()
    assert summary["wild_rows"] == [f"line {row + 2}" for row in sorted(wild)]
    assert (
        summary["noise"] == "robust" and not summary["failed"] and "--noise=robust" in repeat_command(results)
    )
    assert summary["test"]["rmse"] > 50
    assert summary["test"]["rmse_without_wild_rows"] == pytest.approx(0.05, rel=0.25)
    assert score_tables.model_scores(results).columns[2] == "log-loss"
    (crosses,) = (
        t for t in result_figures.parity(results, held_out(results)).data if "outlier" in (t.name or "")
    )
    assert len(crosses.x) == 3 and min(crosses.x) > 0
    assert f"Outliers among the test rows: line {wild[2] + 2}." in html_report(results)


def test_one_wild_row_does_not_change_which_equation_ranks_first(rng):
    truth = np.linspace(1, 5, 100)
    y = truth + rng.normal(0, 0.05, 100)
    clean = Measurements(y.copy())
    y[7] = -999
    bent = np.where(np.arange(100) == 7, -900, truth + 0.5)
    right, wrong = (
        with_likelihood(
            score(y, predicted, 3.0), Measurements(y), predicted, ConstantNoise(scale=sigma), truth
        )
        for predicted, sigma in ((truth, 0.05), (bent, 0.5))
    )
    assert right.rmse > wrong.rmse and ranks([right, wrong])[0] < ranks([right, wrong])[1]
    usual = with_likelihood(score(clean.y, truth, 3.0), clean, truth, ConstantNoise(scale=0.05), truth)
    assert usual.nll == pytest.approx(-stats.norm.logpdf(clean.y, truth, 0.05).mean(), abs=0.02)
    assert not usual.uneven


def test_given_errors_give_chi2_and_each_row_its_own_interval(tmp_path, rng):
    x, sigma = rng.uniform(1, 10, 150), rng.choice([0.05, 1.0], 150)
    y = 2.345 * x + sigma * rng.normal(size=150)
    results = run_inline(load_dataset(written(tmp_path, x=x, y=y, err=sigma), errors="err"), SHORT)
    summary = json.loads(json.dumps(results.summary(), allow_nan=False))
    chi2 = np.sum(((y - results.predicted) / sigma) ** 2)
    assert (summary["noise"], summary["ndf"]) == ("errors", 149) and summary["chi2"] == pytest.approx(chi2)
    assert summary["p_value"] == pytest.approx(stats.chi2.sf(chi2, 149))
    (slope,) = summary["parameters"].values()
    assert slope["error"] == pytest.approx(np.sum((x / sigma) ** 2) ** -0.5, rel=0.01)
    assert summary["equations"][0]["formula"] in [point["formula"] for point in summary["front"]]

    results.model.save(tmp_path / "model.json")
    model, new = load_model(tmp_path / "model.json"), pd.DataFrame({"x": [5.0, 5.0], "err": [0.05, 1.0]})
    frame = Predictions(model, Table("new", new)).frame(np.arange(2))
    assert list(frame["upper_90"] - frame["prediction"]) == pytest.approx(1.645 * new["err"], rel=0.1)
    assert any('lacks "err"' in remark for remark in Predictions(model, Table("new", new[["x"]])).remarks())
    assert Events(results).event(0).half_width == pytest.approx(1.645 * sigma[0], rel=0.1)


def test_reading_and_printing_a_small_search_loads_no_slow_library(tmp_path, rng):
    path = written(tmp_path, x=(x := rng.uniform(1, 5, 40)), y=2.3 * x + rng.normal(0, 0.1, 40))
    run = run_inline(load_dataset(path), SHORT).run
    script = f"""
import sys
from dataclasses import replace
from symlab.cli import app
for words in ["inspect", {str(path)!r}], ["show", "{run.id}"]:
    app(words, standalone_mode=False)
print(*(name for name in ("numba", "sympy", "scipy", "clevercsv", "plotly", "optuna") if name in sys.modules))
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "±" in printed and "Noise: about 0." in printed and printed.endswith("\n\n")


def test_the_final_equation_is_averaged_over_bins(tmp_path, rng):
    low, high = np.arange(12.0), np.arange(1.0, 13)
    means = 1000 * 2 * (np.exp(-low / 2) - np.exp(-high / 2))
    y = means * (1 + 0.001 * rng.normal(size=12))
    path = written(tmp_path, x=low + 0.5, lo=low, hi=high, y=y, err=0.001 * means)
    results = run_inline(load_dataset(path, errors="err", bins="x=lo,hi"), SHORT)
    # At the bins' centres the height would be 1010.
    assert results.model.predict({"x": [0.0]}) == pytest.approx([1000], abs=2)


def test_a_search_that_finds_nothing_says_so_but_a_constant_target_is_no_failure(rng):
    frame = pd.DataFrame({"x": rng.uniform(1, 2, 80), "y": rng.normal(size=80)})
    noise, flat = (run_inline(Dataset("d", f, "y", ("x",)), SHORT) for f in (frame, frame.assign(y=4.0)))
    assert noise.summary()["failed"] and "The search failed" in html_report(noise)
    assert not flat.summary()["failed"] and flat.summary()["formula"] == "4"


def test_a_pattern_in_the_residuals_is_told_from_noise_and_from_copies(rng):
    def said(x, y):
        model = Model((Equation(parse("2*x", ("x",)), ("x",)),), "y")
        return " ".join(
            FitVerdict(goodness(model, Dataset("d", pd.DataFrame({"x": x, "y": y}), "y", ("x",)))).warnings
        )

    for _ in range(10):
        x = rng.uniform(1, 10, 200)
        y = 2 * x + rng.normal(0, 0.1, 200)
        assert not said(x, y) and not said(np.repeat(x, 4), np.repeat(y, 4))
        assert "show a pattern" in said(x, y + 0.2 * np.sin(3 * x))


def test_intervals_widen_only_as_far_as_left_out_rows_demand(rng):
    pulls = rng.normal(size=4000)
    found = estimate_uncertainty(pulls)
    for understated in (0.7, 2.0):
        misses = {level: understated * pulls / stats.norm.ppf((1 + level) / 2) for level in found.half_widths}
        assert widened(found, misses).widening_at(0.9) == pytest.approx(max(1, understated), rel=0.05)


def test_the_bias_that_a_group_shares_stays_in_the_interval(rng):
    run, x = np.repeat(np.arange(16), 20), rng.uniform(1, 10, 320)
    frame = pd.DataFrame(
        {"run": run, "x": x, "y": 3 * x + rng.normal(0, 1, 16)[run] + rng.normal(0, 0.1, 320)}
    )
    results = run_inline(Dataset("d", frame, "y", ("x",), "run"), SHORT)
    lower, upper = results.model.interval({"x": [5.0]})
    assert 1.2 < (upper - lower)[0] / 2 < 3.5 and results.model.uncertainty.bias > 0.5


def test_fits_take_blocks_as_groups_but_the_split_has_none():
    split = make_split(data := smooth(), "blocks")
    rows = split_rows(data, Split.from_bytes(split.to_bytes()))
    assert not split.grouped and len(np.unique(rows.problem(0).groups)) == 4
    assert split_rows(data, make_split(data, "random")).problem(0).groups is None


def test_several_targets_share_a_split_and_are_predicted_in_one_table(tmp_path, rng):
    a, b = rng.uniform(1, 3, (2, 40))
    datasets = load_targets(written(tmp_path, a=a, b=b, u=a * b, v=a / b), ["u", "v"])
    assert [data.features for data in datasets] == [("a", "b")] * 2
    run_ids = store_searches(Store(), datasets, SHORT)
    first, second = map(carry_out, run_ids)
    assert np.array_equal(first.split.labels, second.split.labels)
    every = open_targets(run_ids[1])
    found = {entry["target"]: entry["formula"] for entry in summary_of_targets(every)["equations"]}
    assert found == {"u": "a*b", "v": "a/b"}
    save_models([results.model for results in every], path := tmp_path / "model.json")
    u, v = load_models(path)
    table = Table("new", pd.DataFrame({"a": [2.0], "b": [4.0]}))
    frame = Predictions(u, table, other_targets=(v,)).frame(np.arange(1))
    assert (frame["prediction_u"][0], frame["prediction_v"][0]) == (8, 0.5)
    assert export(load_model(path, "v"), "latex") == export(v, "latex")
    with pytest.raises(InputError, match="a model for each of"):
        load_model(path)


def test_a_rounded_power_is_shown_unrounded_and_the_amplitudes_error_allows_for_it(rng):
    x, distances = np.geomspace(1, 100, 20), []
    root = Equation(program := parse("3.2*sqrt(x)", ("x",)), ("x",))
    root = replace(root, parameters=Parameters.unfitted(program, {"c0": (0,)}))
    for _ in range(30):
        y = 3 * x**0.52 * rng.normal(1, 0.04, 20)
        found = fit_found(root, Observations(x[:, None], Measurements(y)), "relative")
        (amplitude, error), power = found.parameters["c0"], found.unrounded.parameters["power of x"]
        assert found.formula(symbols=True) == "c0*sqrt(x)" and abs(power.value - 0.52) < 5 * power.error
        distances.append(error / (amplitude * 0.04 / 20**0.5))
    # With the power free, the amplitude is about twice as uncertain as the mean of 20 rows.
    assert np.median(distances) == pytest.approx(1.9, rel=0.2)
    table = parameter_table(model_from_text(model_to_text(Model((found,), "y"))))
    assert list(table.parameter) == ["c0", "power of x"] and table.unrounded.str.contains("±").all()


def test_an_interval_holds_the_disagreement_of_the_rivals(tmp_path):
    x = np.linspace(1, 2, 15)
    model = fit_formula("a*x", {"x": x, "y": 2 * x + 0.01 * np.sin(40 * x)}, noise="constant").model
    replace(model, rivals=((0.25, Equation(parse("2*x + (x - 1.5)^2", ("x",)), ("x",))),)).save(
        tmp_path / "m.json"
    )
    lower, upper = load_model(tmp_path / "m.json").band({"x": [1.5, 11.5]}, 0.68)
    assert (upper - lower) / 2 == pytest.approx([0, 0.25**0.5 * 100], rel=0.05, abs=0.01)


def test_a_flat_band_gets_no_oscillation_and_intervals_that_follow_its_noise(tmp_path, rng):
    E = rng.uniform(5, 100, 2000)
    results = run_inline(load_dataset(written(tmp_path, E=E, Y=rng.normal(1, 0.03 + 1 / E))), SHORT)
    assert results.summary()["noise"] == "varying" and results.equations[0].nodes <= 5
    new = pd.DataFrame({"E": [6.0, 20.0, 90.0]})
    lower, upper = Predictions(results.model, Table("new", new)).interval
    assert (upper - lower) / 2 == pytest.approx(1.645 * (0.03 + 1 / new.E), rel=0.25)


def test_rows_that_share_one_value_do_not_make_outliers_of_the_rest(tmp_path, rng):
    y = np.where(rng.random(600) < 0.55, 15.845, rng.uniform(10, 20, 600))
    summary = run_inline(load_dataset(written(tmp_path, x=rng.normal(size=600), y=y)), SHORT).summary()
    assert summary["failed"] and len(summary["wild_rows"]) <= 30 and summary["test"]["rmse"] > 1


def test_a_search_with_a_covariance_picks_and_fits_under_the_whole_matrix(tmp_path, rng):
    x, matrix = np.linspace(1, 5, 40), 1.0 + 0.01 * np.eye(40)
    y = rng.multivariate_normal(6 + 0.7 * x, matrix)
    summary = run_inline(load_dataset(written(tmp_path, x=x, y=y), covariance=matrix), SHORT).summary()
    # Each row's error is larger than the whole rise, but all rows share most of it.
    assert summary["chi2"] < 80 and not summary["failed"] and summary["noise"] == "errors"
    assert summary["validation"]["weighted"]
