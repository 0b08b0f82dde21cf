"""With no option set, the noise excuses no formula, the errors cover, and every output says so alike."""

import io
import json
import os
import shutil
import subprocess
import sys

import nist
import numpy as np
import pandas as pd
import pytest
import sympy
import uproot
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from symlab import InputError, fit_formula, load_dataset, load_model
from symlab.cli import app, main
from symlab.export import export
from symlab.figures.fit_figure import fit_figure
from symlab.study.fits.curves import fit_plot
from symlab.study.fits.document import fit_document
from symlab.study.predicting.prediction import Predictions
from symlab.tables import catalog
from symlab.tables.describing import describe
from symlab.tables.request import Description
from symlab.tables.table import Table

SHARED = nist.FOLDER.parents[1]
CASES, MEASUREMENTS = SHARED / "cases" / "fits", SHARED / "benchmarks" / "measurements"
needs_shared = pytest.mark.skipif(
    not CASES.is_dir() and not os.environ.get("CI"), reason="the shared tables are absent"
)
PEAK_ON_A_DECAY = "N/(s*sqrt(2*pi))*exp(-(m - M)^2/(2*s^2)) + B*exp(-(m - 100)/tau)"
x = np.linspace(0, 10, 60)


def values_of(fit):
    return {name: value for name, (value, _) in fit.parameters.items()}


def distances(fits, **truth):
    return np.array(
        [[abs(f.parameters[n].value - v) / f.parameters[n].error for n, v in truth.items()] for f in fits]
    )


@needs_shared
def test_the_z_peak_is_fitted_by_poissons_likelihood_and_the_first_word_is_that_it_is_no_gaussian():
    fit = fit_formula(PEAK_ON_A_DECAY, MEASUREMENTS / "z-histogram.csv")
    assert [values_of(fit)[name] for name in "NMs"] == pytest.approx([8007, 90.73, 2.54], rel=2e-3)
    assert repr(fit).startswith("χ² rejects this formula") and fit.noise.kind == "poisson"


@needs_shared
@pytest.mark.parametrize(
    ("file", "formula", "errors"),
    [
        ("peak-on-a-slope", "a + b*E", "dN"),
        ("late-step", "a + b*T", "dR"),
        ("two-populations", "a + b*x", "dy"),
        ("two-decays", "A*exp(-t/tau)", "dV"),
    ],
)
def test_every_row_counts_against_a_wrong_formula(file, formula, errors):
    table = pd.read_csv(CASES / f"{file}.csv")
    fit = fit_formula(formula, table, errors=errors)
    chi2 = (((table.iloc[:, 1] - fit.model.predict(table)) / table[errors]) ** 2).sum()
    assert (fit.chi2, fit.ndf) == (pytest.approx(chi2), len(table) - 2)
    assert fit.verdict.startswith("χ² rejects") and not fit.wild_rows


@needs_shared
@pytest.mark.parametrize(
    ("file", "formula", "options", "expected", "verdict"),
    [
        ("one-bin-line.csv", "B*exp(-(m - 100)/tau)", {}, {}, "p = 0.0002"),
        ("imperfect-shape.csv", "A/pi*s/((x - m)^2 + s^2)", {}, {"s": 1.161}, "show a pattern"),
        ("intrinsic-scatter.csv", "a + b*x", {"errors": "dy"}, {"b": 3.94}, "scatter more"),
        ("few-events.csv", "A*exp(-x/tau)", {}, {"tau": 2.01}, "describes"),
        ("histogram.root", "A*exp(-x/tau)", {}, {"tau": 2.69}, "describes"),
        ("low-counts.csv", PEAK_ON_A_DECAY, {"bins": "m=lo,hi"}, {"M": 124.46}, "describes the data: χ²"),
        ("etalon.csv", "I0/(1 + F*sin(a*x + b)^2)", {}, {"F": 34.8}, "describes"),
        ("etalon-even-steps.csv", "I0/(1 + F*sin(a*x + b)^2)", {}, {"a": 1.700}, "describes"),
        ("sharp-edge.csv", "h/(1 + exp(-(c + d*x)))", {}, {}, 'not determine "c", "d"'),
    ],
)
def test_a_table_that_trips_up_fitters_gives_its_right_result(file, formula, options, expected, verdict):
    fit = fit_formula(formula, CASES / file, **options)
    assert {name: values_of(fit)[name] for name in expected} == pytest.approx(expected, rel=3e-3)
    assert verdict in fit.verdict


@needs_shared
def test_the_profile_of_a_width_stops_at_zero():
    fit = fit_formula(PEAK_ON_A_DECAY, CASES / "bump.csv", profile=True)
    # A Gaussian that is narrower than the rows' spacing fits the two highest rows with χ² higher by only 0.72.
    assert fit.profile["s"] == pytest.approx((values_of(fit)["s"], 0.316), rel=0.01)


@needs_shared
def test_pantheon_with_its_covariance_has_scipys_numbers():
    table, systematics = pd.read_csv(MEASUREMENTS / "pantheon.csv"), MEASUREMENTS / "pantheon-systematics.csv"
    fit = fit_formula(
        "M + 5*log10(z*(1 + (1 - q0)*z/2 + k*z^2))", table, errors="dmb", covariance=systematics
    )

    def magnitude(z, M, q0, k):
        return M + 5 * np.log10(z * (1 + (1 - q0) * z / 2 + k * z**2))

    total = np.loadtxt(systematics, delimiter=",") + np.diag(table.dmb**2)
    values, spread = curve_fit(magnitude, table.z, table.mb, (24, -0.5, 0), total, True)
    assert fit.parameters.numbers == pytest.approx(values, rel=1e-4)
    assert fit.covariance == pytest.approx(spread, rel=1e-3)


@pytest.mark.parametrize("height", [8, 25, 1000])
@pytest.mark.parametrize("errors", [None, 1.0])
def test_a_peak_that_the_formula_lacks_is_placed_and_leaves_the_noise_as_it_is(height, errors):
    y = np.random.default_rng(0).normal(100 - 3 * x + height * np.exp(-((x - 6) ** 2) / 0.1), 1)
    wrong, right = (
        fit_formula(formula, {"x": x, "y": y}, errors=errors)
        for formula in ("a + b*x", "a + b*x + A*exp(-(x - m)^2/w)")
    )
    pattern = wrong.goodness.diagnosis.pattern
    assert 5 < pattern.low < 6 < pattern.high < 7 and "above the curve" in wrong.verdict
    assert wrong.noise.kind == right.noise.kind and not wrong.wild_rows and not right.warnings


def test_two_peaks_in_a_small_table_do_not_pass_for_each_others_noise():
    x = np.linspace(0, 10, 30)
    peaks = np.exp(-5 * (x - 3) ** 2) + np.exp(-5 * (x - 7) ** 2)
    fit = fit_formula("a + b*x", {"x": x, "y": np.random.default_rng(1).normal(peaks, 0.02)})
    assert "pattern" in fit.warnings[0] and fit.noise.kind == "constant"


def test_a_wave_that_the_formula_lacks_is_named_with_its_period():
    x = np.linspace(0, 10, 500)
    y = np.random.default_rng(1).normal(x + 0.7 * np.sin(2 * np.pi * x / 0.31), 1)
    assert 'a wave along "x" with a period of 0.31' in fit_formula("a + b*x", {"x": x, "y": y}).verdict


def test_with_constant_noise_the_default_is_scipys_least_squares():
    rng, alike = np.random.default_rng(2), []
    for _ in range(20):
        y = rng.normal(2 + 3 * x, 0.5)
        fit, (values, spread) = fit_formula("a + b*x", {"x": x, "y": y}), np.polyfit(x, y, 1, cov=True)
        is_alike = np.allclose(fit.covariance[::-1, ::-1], spread) and np.allclose(
            fit.parameters.numbers[::-1], values
        )
        assert is_alike or fit.parameters.beside, "any departure shows the plain result too"
        alike.append(is_alike)
    assert sum(alike) >= 16


@pytest.mark.parametrize(
    ("rows", "draw", "errors"),
    [
        pytest.param(40, lambda rng, n: rng.normal(0, 0.3, n), 0.03, id="intrinsic scatter"),
        pytest.param(300, lambda rng, n: lfilter([1], [1, -0.8], rng.normal(0, 0.1, n)), None, id="filtered"),
        pytest.param(60, lambda rng, n: rng.exponential(0.5, n) - 0.5, None, id="skewed"),
        pytest.param(60, lambda rng, n: rng.normal(0, np.geomspace(0.05, 1, n)), None, id="growing"),
        pytest.param(6, lambda rng, n: rng.normal(0, 0.3, n), None, id="six rows"),
    ],
)
def test_the_errors_cover_whatever_the_noise(rows, draw, errors):
    rng, x = np.random.default_rng(3), np.linspace(0, 10, rows)
    fits = [
        fit_formula("a + b*x", {"x": x, "y": 2 + 4 * x + draw(rng, rows)}, errors=errors) for _ in range(60)
    ]
    found = distances(fits, a=2, b=4)
    assert 0.52 < np.mean(found < 1) < 0.85 and np.mean(found > 3) < 0.07


@pytest.mark.parametrize(("factor", "offset"), [(1e-100, 0), (1e20, 0), (1e100, 0), (1, 32768), (1e-3, 1e3)])
@pytest.mark.parametrize("rows", [10, 60])
def test_the_errors_and_the_verdict_are_the_same_in_any_unit(factor, offset, rows):
    x = np.linspace(-1, 1, rows)
    y = np.random.default_rng(9).normal(0.1 * x, 0.01)
    first, second = (fit_formula("a + b*x", {"x": x, "y": each}) for each in (y, factor * y + offset))
    # An offset rules out a noise in proportion to the value, which a small table would keep in mind.
    assert second.parameters.errors / factor == pytest.approx(
        first.parameters.errors, rel=0.3 if offset else 1e-4
    )
    assert second.verdict == first.verdict


def with_a_blunder():
    y = np.random.default_rng(4).normal(2 + 3 * x, 0.5)
    y[50] += 20
    return pd.DataFrame({"x": x, "y": y, "dy": 0.5})


def test_a_fit_counts_an_outlier_and_shows_the_values_without_it_and_robust_sets_it_aside():
    table = with_a_blunder()
    whole, rest = (np.polyfit(rows.x, rows.y, 1)[::-1] for rows in (table, table.drop(50)))
    fit, robust = (fit_formula("a + b*x", table, errors="dy", noise=noise) for noise in ("auto", "robust"))
    assert fit.parameters.numbers == pytest.approx(whole) and robust.parameters.numbers == pytest.approx(rest)
    assert [value for value, _ in fit.parameters.beside["without_outliers"].values()] == pytest.approx(rest)
    assert (fit.parameters.errors > np.abs(whole - rest)).all()
    assert fit.wild_rows == robust.wild_rows and len(fit.wild_rows) == 1
    assert min(fit.chi2, robust.chi2) > 1000 and fit.ndf == robust.ndf == 58


@pytest.mark.parametrize("noise", ["auto", "robust"])
def test_every_output_says_the_same_about_warnings_outliers_and_errors(noise, tmp_path, capsys):
    with_a_blunder().to_csv(path := tmp_path / "d.csv", index=False)
    fit = fit_formula("a + b*x", path, errors="dy", noise=noise)
    printed = {}
    for name, options in {
        "text": [],
        "json": ["--json"],
        "latex": ["--format=latex"],
        "csv": ["--format=csv"],
    }.items():
        app(["fit", "a + b*x", str(path), "--errors=dy", f"--noise={noise}", *options], standalone_mode=False)
        printed[name] = " ".join(capsys.readouterr().out.split())
    for text in (*printed.values(), fit._repr_html_()):
        assert (
            "rejects this formula" in text and "line 52" in text and ("enlarged" in text) == (noise == "auto")
        )
    assert printed["text"].startswith(fit.verdict) and json.loads(printed["json"])["warnings"] == fit.warnings
    assert set(pd.read_csv(io.StringIO(fit.csv()))["verdict"]) == {fit.verdict}
    axes, label = fit.plot().axes[0], "Outlier, fitted" if noise == "auto" else "Outlier, set aside"
    assert "rejects this formula" in axes.get_title("left")
    assert label in [text.get_text() for text in axes.get_legend().get_texts()]
    assert label.lower() in [trace.name for trace in fit_figure(fit_plot(fit.goodness)).data]
    fit.model.save(tmp_path / "m.json")
    assert load_model(tmp_path / "m.json").equations[0].parameters.beside == fit.parameters.beside


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_verdict_that_holds_the_users_text_compiles_in_latex(tmp_path):
    name = r"50% \x_$ & {"
    table = with_a_blunder().assign(y=lambda rows: rows.y + 9 * (rows.x > 3)).rename(columns={"x": name})
    fit = fit_formula(f"a + b*`{name}`", table, errors="dy", unit={"y": "µV"})
    text = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{fit.latex()}\end{{document}}"
    (tmp_path / "a.tex").write_text(text)
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True, input=""
    )
    assert name in fit.verdict and run.returncode == 0, run.stdout[-1500:]


def test_a_branch_that_is_off_needs_no_value_in_the_fit_the_model_or_an_export():
    x = np.linspace(0, 2, 80)
    y = np.random.default_rng(5).normal(3 * np.maximum(1 - x / 1.3, 0) ** 0.35, 0.02)
    fit = fit_formula("A*step(Tc - x)*(1 - x/Tc)^b", {"x": x, "y": y})
    assert values_of(fit) == pytest.approx({"A": 3, "Tc": 1.3, "b": 0.35}, rel=0.03)
    expected = fit.model.predict({"x": x})
    assert not expected[x > 1.35].any() and "step(Tc - x)*(1" in fit.formula
    exec(export(fit.model, "python"), exported := {})
    assert exported["predict"]({"x": x}) == pytest.approx(expected)
    for expression in (sympy.sympify(export(fit.model, "sympy")), fit.model.equations[0].to_sympy()):
        with np.errstate(all="ignore"):
            assert sympy.lambdify("x", expression)(x) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_of_equivalent_answers_the_plainest_is_given(seed):
    rng, t = np.random.default_rng(seed), np.linspace(0, 12, 150)
    pulse = rng.normal(2 * (np.exp(-t / 3) - np.exp(-t / 0.4)), 0.02)
    fit = fit_formula("A*(exp(-t/fall) - exp(-t/rise))", {"t": t, "y": pulse})
    assert values_of(fit) == pytest.approx({"A": 2, "fall": 3, "rise": 0.4}, rel=0.1)
    fringes = rng.normal(3 / (1 + 20 * np.sin(1.1 * t + seed) ** 2), 0.03)
    fit = fit_formula("I/(1 + F*sin(a*t + b)^2)", {"t": t, "y": fringes})
    assert [values_of(fit)[name] for name in "IFa"] == pytest.approx([3, 20, 1.1], rel=0.1)


def test_a_fit_to_bins_predicts_and_is_scored_by_the_same_means(tmp_path):
    low = np.arange(100.0, 130, 3)
    means = 5000 * 4 / 3 * (np.exp(-(low - 100) / 4) - np.exp(-(low - 97) / 4))
    table = pd.DataFrame(
        {"m": low + 1.5, "lo": low, "hi": low + 3, "n": 1.0 * np.random.default_rng(6).poisson(means)}
    )
    fit = fit_formula("A*exp(-(m - 100)/tau)", table, bins="m=lo,hi")
    fit.model.save(tmp_path / "m.json")
    model, (A, tau) = load_model(tmp_path / "m.json"), fit.parameters.numbers
    expected = A * tau / 3 * (np.exp(-(low - 100) / tau) - np.exp(-(low - 97) / tau))
    predictions = Predictions(model, Table("new", table))
    for values in (
        fit.goodness.predicted,
        model.predict(table),
        predictions.values,
        np.mean(model.band(table), axis=0),
    ):
        assert values == pytest.approx(expected, rel=1e-6)
    assert predictions.score.rmse == pytest.approx(np.sqrt(np.mean((table.n - expected) ** 2)))
    assert model.predict({"m": [100.0]}) == pytest.approx([A])


def test_a_histogram_of_root_is_fitted_as_the_same_counts_in_a_table(tmp_path):
    counts, edges = np.histogram(np.random.default_rng(7).exponential(2.5, 150), 40, (0, 10))
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = counts.astype(float), edges
    table = {"x": (edges[1:] + edges[:-1]) / 2, "lo": edges[:-1], "hi": edges[1:], "y": counts}
    fit, expected = (
        fit_formula("A*exp(-x/tau)", tmp_path / "h.root"),
        fit_formula("A*exp(-x/tau)", table, bins="x=lo,hi"),
    )
    assert fit.noise.kind == "poisson" and fit.parameters.numbers == pytest.approx(
        expected.parameters.numbers
    )


@pytest.fixture
def correlated(tmp_path):
    t, matrix = np.arange(8.0), 0.3 * 0.6 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    y = np.random.default_rng(8).multivariate_normal(1 + 2 * t, matrix)
    pd.DataFrame({"t": t, "y": y}).to_csv(tmp_path / "d.csv", index=False)
    return tmp_path / "d.csv", matrix, t, y


@pytest.mark.parametrize(
    "write",
    [
        lambda matrix, path: np.savetxt(path, matrix),
        lambda matrix, path: pd.DataFrame(matrix).to_csv(path),
        lambda matrix, path: pd.DataFrame(matrix).to_csv(path, index=False),
        lambda matrix, path: pd.DataFrame(matrix, [*"abcdefgh"], [*"abcdefgh"]).to_csv(
            path, sep=";", decimal=","
        ),
        lambda matrix, path: np.savetxt(path, np.r_[8, matrix.ravel()]),
    ],
    ids=["numpy", "pandas", "pandas without index", "labels and commas", "one column"],
)
def test_a_covariance_is_read_as_it_is_saved_and_follows_the_cuts(correlated, write, tmp_path):
    path, matrix, t, y = correlated
    write(matrix, tmp_path / "c.txt")
    fit = fit_formula("a + b*t", path, covariance=tmp_path / "c.txt", errors=None, cut="t > 0")
    values, spread = curve_fit(
        lambda t, a, b: a + b * t, t[1:], y[1:], sigma=matrix[1:, 1:], absolute_sigma=True
    )
    assert fit.parameters.numbers == pytest.approx(values) and fit.covariance == pytest.approx(
        spread, rel=1e-5
    )


def test_a_kept_dataset_keeps_its_covariance_and_can_be_cut_anew(correlated):
    path, matrix, _, _ = correlated
    dataset = load_dataset(path, covariance=matrix, cut="t > 2")
    id = catalog.keep(dataset)
    assert id != catalog.keep(load_dataset(path, covariance=2 * matrix, cut="t > 2"))
    assert catalog.load(id).covariance == pytest.approx(matrix[3:, 3:])
    again = describe(catalog.load_source(id, catalog.load(id)), Description(covariance="the given matrix"))
    assert again.covariance == pytest.approx(matrix)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda matrix: matrix[1:, 1:], "7 × 7 numbers, but d.csv has 8 rows"),
        (np.triu, "row 1, column 2.*not symmetric"),
        (lambda matrix: matrix * np.nan, "not a number"),
        (np.ones_like, "not positive definite"),
    ],
)
def test_a_matrix_that_is_no_covariance_is_refused(correlated, spoil, message):
    with pytest.raises(InputError, match=message):
        load_dataset(correlated[0], covariance=spoil(correlated[1]))


@pytest.mark.parametrize("command", ["fit", "evaluate"])
def test_a_mistyped_option_is_called_one_and_a_formula_may_still_begin_with_a_minus(
    command, correlated, monkeypatch, capsys
):
    monkeypatch.setattr(sys, "argv", ["symlab", command, "-t", str(correlated[0]), "--covarience", "c.csv"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "has no option --covarience. Did you mean --covariance?" in capsys.readouterr().err
    app([command, "-t", str(correlated[0]), "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)


def test_the_json_of_a_fit_is_plain_even_where_nothing_is_known():
    for rows in ({"x": [1.0, 2.0], "y": [3.0, 5.0]}, {"x": x, "y": 0 * x}, {"x": x, "y": 1 + 2 * x}):
        document = json.loads(
            json.dumps(fit_document(fit_formula("a + b*x", rows).goodness), allow_nan=False)
        )
        assert "miss" not in document["verdict"] and not document["wild_rows"]
