"""`fit_formula`, `symlab fit` and `symlab plot`, against SciPy, Minuit and real LaTeX."""

import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from iminuit import Minuit
from iminuit.cost import LeastSquares
from programs import AWKWARD_NAMES
from scipy import stats

from symlab import InputError, fit_formula, load_model
from symlab.cli import app
from symlab.export import export
from symlab.figures.fit_figure import fit_figure
from symlab.figures.text import with_error
from symlab.study.fits.curves import fit_plot
from symlab.study.fits.document import fit_document

DECAY = "A*exp(-t/tau) + c"
t = np.linspace(0, 6, 14)
SIGMA = np.linspace(0.6, 0.3, 14)


def decay(t, A, tau, c):
    return A * np.exp(-t / tau) + c


def measured(seed=0):
    return {"t": t, "y": np.random.default_rng(seed).normal(decay(t, 9, 2, 1), SIGMA), "dy": SIGMA}


def minimised(cost, *start):
    minuit = Minuit(cost, *start)
    minuit.tol = 1e-5
    return minuit.migrad().hesse().minos()


def assert_is_minuits(result, minuit):
    assert result.parameters.numbers == pytest.approx(list(minuit.values), rel=1e-3)
    # Minuit's Hessian has the residuals' curvature too, which Fisher's information averages out.
    assert result.parameters.errors == pytest.approx(list(minuit.errors), rel=0.06)
    minos = [(-error.lower, error.upper) for error in minuit.merrors.values()]
    assert np.array(list(result.profile.values())) == pytest.approx(np.array(minos), rel=0.01)
    assert result.chi2 == pytest.approx(minuit.fval, rel=1e-5)
    assert result.p_value == pytest.approx(stats.chi2.sf(minuit.fval, 11), rel=1e-4)


def test_a_weighted_fit_has_minuits_values_errors_profile_and_chi2():
    data = measured()
    minuit = minimised(LeastSquares(t, data["y"], SIGMA, decay), 9, 2, 1)
    assert_is_minuits(fit_formula(DECAY, data, errors="dy", profile=True), minuit)


def test_a_fit_of_counts_has_minuits_values_errors_profile_and_chi2():
    counts = np.random.default_rng(1).poisson(decay(t, 90, 1, 3))

    def deviance(A, tau, c):
        return (
            2
            * (stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, decay(t, A, tau, c))).sum()
        )

    assert_is_minuits(fit_formula(DECAY, {"t": t, "n": counts}, profile=True), minimised(deviance, 90, 1, 3))


def test_the_errors_cover_68_percent_and_chi2_follows_its_distribution():
    fits = [
        fit_formula("a + b*t", measured(seed) | {"y": measured(seed)["y"] - decay(t, 9, 2, 1)}, errors="dy")
        for seed in range(150)
    ]
    covered = [abs(value) < error for fit in fits for value, error in fit.parameters.values()]
    assert np.mean(covered) == pytest.approx(0.68, abs=0.08)
    assert stats.kstest([fit.p_value for fit in fits], "uniform").pvalue > 0.01
    assert not any("settled" in remark for fit in fits for remark in fit.remarks())


def test_typed_numbers_are_exact_and_a_column_of_errors_leaves_its_name_free():
    length = np.linspace(0.2, 2, 9)
    data = {"L": length, "T": 2 * np.pi * np.sqrt(length / 9.81), "sigma": np.full(9, 0.01)}
    result = fit_formula("T = 2*pi*sqrt(L/sigma)", data, errors="sigma")
    assert result.formula == "2*pi*sqrt(L/sigma)" and result.parameters.numbers == pytest.approx([9.81])
    assert fit_formula("2*pi*sqrt(L/9.81)", data, errors="sigma").ndf == 9


def test_a_feature_may_be_named_without_its_unit():
    result = fit_formula(DECAY, {"t [µs]": t, "y": measured()["y"]})
    assert result.parameters == fit_formula(DECAY, {"t": t, "y": measured()["y"]}).parameters


def test_every_option_takes_a_name_without_its_unit():
    columns = {"t [s]": t, "V [mV]": measured()["y"], "dV [mV]": SIGMA, "T": t[::-1]}
    options = {"target": "V", "features": "t", "errors": "dV", "cut": "t > 0"}
    fit = fit_formula("fall(u) = exp(-u); V = A*fall(t/tau) + c", columns, **options)
    assert fit.chi2 == pytest.approx(fit_formula(DECAY, measured(), errors="dy", cut="t > 0").chi2)
    assert repr(fit).splitlines()[1].startswith("fall(u) = exp(-u); V [mV] = A*fall(")
    assert "V &= " in fit.latex() and r"\frac{t}{\tau}" in fit.latex()


def test_a_column_in_some_unit_comes_before_eulers_number():
    assert fit_formula("a*e", {"e [C]": t, "y": 2 * t}).parameters["a"].value == pytest.approx(2)


def test_errors_may_be_numbers_and_units_a_mapping():
    columns = {"t": t, "y": measured()["y"]}
    fit = fit_formula(DECAY, columns, errors=SIGMA, unit={"y": "mV"})
    assert (fit.chi2, fit.model.unit) == (
        pytest.approx(fit_formula(DECAY, measured(), errors="dy").chi2),
        "mV",
    )
    assert fit.model.predict(t) == pytest.approx(decay(t, *fit.parameters.numbers))
    even = fit_formula(DECAY, columns, errors=0.5)
    assert even.chi2 == pytest.approx((((columns["y"] - even.model.predict(t)) / 0.5) ** 2).sum())
    with pytest.raises(InputError, match="do not make a table"):
        fit_formula(DECAY, columns, errors=[1.0, 2.0])


@pytest.mark.parametrize("degree", [3, 4, 5])
def test_a_polynomial_far_from_zero_has_the_band_of_a_centred_one(degree, tmp_path):
    u = np.linspace(-1, 1, 40)
    rows = {"x": 1050 + 50 * u, "y": np.random.default_rng(0).normal(u**3, 0.1)}
    formula = " + ".join(f"p{k}*x^{k}" for k in range(degree + 1))
    fit_formula(formula, rows, errors=0.1).model.save(tmp_path / "m.json")
    lower, upper = load_model(tmp_path / "m.json").band(rows, stats.chi2.cdf(1, 1))
    basis = np.linalg.qr(np.vander(u, degree + 1)).Q
    assert (upper - lower) / 2 == pytest.approx(0.1 * np.linalg.norm(basis, axis=1), rel=0.02)


def test_it_says_which_parameters_are_undetermined_or_at_a_bound():
    result = fit_formula("A*B*exp(-t/tau) + c", measured(), errors="dy", bounds={"c": (1.5, 2)})
    assert [error is None for _, error in result.parameters.values()] == [True, True, False, False]
    assert 'not determine "A", "B"' in repr(result) and 'At a bound: "c"' in repr(result)
    assert json.dumps(fit_document(result.goodness), allow_nan=False).count("null") == 4


def test_under_groups_the_errors_are_those_of_leaving_groups_out():
    rng, run, x = np.random.default_rng(2), np.arange(200) % 8, np.linspace(0, 1, 200)
    y = 2 * x + rng.normal(size=8)[run] + rng.normal(0, 0.1, 200)
    result = fit_formula("a*x + b", {"x": x, "run": run, "y": y}, groups="run", noise="constant")
    refits = [np.polyfit(x[run != k], y[run != k], 1) for k in range(8)]
    assert result.parameters.errors == pytest.approx(7**0.5 * np.std(refits, axis=0), rel=0.01)


def test_bins_count_through_a_derived_column_and_in_the_pulls():
    low, high = 2.0 ** np.arange(6), 2.0 ** np.arange(1, 7)
    y = 5e4 * (low**-3 - high**-3) / 3 / (high - low)
    data = {"m": 1.5 * low, "low": low, "high": high, "y": y, "dy": y / 100}
    result = fit_formula("N*u^-n", data, errors="dy", bins="m=low,high", derive="u = m/10")
    assert result.parameters.numbers == pytest.approx([5, 4], rel=1e-6) and result.chi2 < 1e-6


def test_a_spectrums_interval_follows_its_errors_and_stays_positive():
    m = np.linspace(1, 12, 30)
    errors = 0.1 * np.sqrt(1e3 * np.exp(-m))
    model = fit_formula("N*exp(-k*m)", {"m": m, "y": 1e3 * np.exp(-m), "dy": errors}, errors="dy").model
    lower, upper = model.interval({"m": m}, 0.68)
    assert (upper - model.predict({"m": m}))[3:20] == pytest.approx(errors[3:20], rel=0.25)
    assert lower.min() == 0
    lower, upper = model.interval({"m": [1.0]}, 0.9, errors=[[10.0], [30.0]])
    assert (model.predict({"m": [1.0]}) - lower, upper - lower) == pytest.approx((49.4, 66), rel=0.01)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (4.7123e-6, 5.2e-8, "(4.712 ± 0.052)e-06"),
        (91.18764, 0.00996, "91.188 ± 0.010"),
        (-0.0004, 0.5, "0.00 ± 0.50"),
        (0.095100000027, 5.3e-11, "0.095100000027 ± 0.000000000053"),
        (12345.0, 678, "(1.234 ± 0.068)e+04"),
    ],
)
def test_a_value_is_rounded_as_its_error_warrants(value, error, text):
    assert with_error(value, error) == text


def awkward_fit():
    rng, labels = np.random.default_rng(3), ["50%", "a_b^2", "$x$ {", "=1+1]"]
    names = [name for name in AWKWARD_NAMES if name.isprintable() and name.isascii()][:10]
    names.append("Δt [µs]")
    data = {name: rng.normal(size=40) for name in names} | {"r_1&": np.repeat(labels, 10)}
    data["<y>$"] = np.sum([data[name] for name in names], axis=0) + rng.normal(0, 0.1, 40)
    terms = " + ".join(f"k_{n}*`{name.replace('`', '``')}`" for n, name in enumerate(names[1:]))
    return fit_formula(f"g_1(u) = tanh(u/9); σ*g_1(`{names[0]}`) + {terms} + a_b_c[`r_1&`]", data)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_formula_and_the_table_compile_in_latex(tmp_path):
    fits = [awkward_fit(), fit_formula(DECAY, measured(), errors="dy", profile=True, fix={"c": -1e-7})]
    body = "\n".join(rf"{fit.latex()}\[{export(fit.model, 'latex')}\]" for fit in fits)
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert run.returncode == 0, run.stdout[-1500:]
    assert r"\exp\left(- \frac{t}{\tau}\right)" in body and r"$c$ & $-10^{-7}$ (fixed)" in body


def test_users_text_stays_text_in_a_notebook_in_the_figure_and_in_csv():
    result = awkward_fit()
    assert "<y>" not in result._repr_html_() and "<math" in result._repr_html_()
    ElementTree.fromstring(result.plot(against="Δt [µs]").to_bytes("svg"))
    table = pd.read_csv(io.StringIO(result.csv()))
    assert table["value"].tolist() == list(result.parameters.numbers)


def test_the_figure_has_logarithmic_axes_over_decades_and_marks_an_outlier():
    x = np.geomspace(1, 1e3, 60)
    y = 3 * x**1.5 * np.random.default_rng(4).normal(1, 0.02, 60)
    y[20] = -999
    result = fit_formula("k*x^n", {"x": x, "y": y}, noise="robust")
    main, pulls = result.plot().axes
    assert (main.get_xscale(), main.get_yscale()) == ("log", "log") and 1 < main.get_ylim()[0] < 3
    assert result.plot(log_y=False).axes[0].get_yscale() == "linear"
    assert np.std(pulls.lines[3].get_ydata()) == pytest.approx(1, abs=0.1)
    assert [
        list(trace.x)
        for trace in fit_figure(fit_plot(result.goodness)).data
        if trace.name == "outlier, set aside"
    ] == [[x[20]]] * 2
    assert fit_formula(DECAY, measured(), errors="dy").plot().axes[0].get_yscale() == "linear"


def test_the_commands_fit_save_and_draw_with_the_fits_own_errors_and_cuts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(measured()).to_csv("d.csv", index=False)
    options = ["--errors", "dy", "--cut", "t > 0", "--param", "tau=:0:", "--fix", "c=1", "--out", "m.json"]
    app(["fit", DECAY, "d.csv", *options, "--json"], standalone_mode=False)
    found = json.loads(capsys.readouterr().out)
    expected = fit_formula(DECAY, "d.csv", errors="dy", cut="t > 0", fix={"c": 1})
    assert (found["noise"], found["warnings"], found["wild_rows"]) == ("errors", [], [])
    assert (found["chi2"], found["ndf"]) == (pytest.approx(expected.chi2), 11)
    assert found["covariance"] == pytest.approx(expected.covariance, rel=1e-5)
    assert load_model("m.json").equations[0].parameters["tau"]._asdict() == found["parameters"]["tau"]
    app(["plot", "m.json", "d.csv", "--out", "f.pdf"], standalone_mode=False)
    assert f"χ² = {expected.chi2:.1f} on 11 " in capsys.readouterr().err
    width = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (tmp_path / "f.pdf").read_bytes())[1]
    assert float(width) / 72 * 25.4 == pytest.approx(86, abs=0.5)


def test_groups_named_by_text_are_not_called_left_out_and_keep_their_names_in_latex(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    rows = {"side": ["left", "@0@"] * 7, "t": t, "y": t**2 * ([2, -3] * 7) + 1}
    pd.DataFrame(rows).to_csv("d.csv", index=False)
    app(["fit", "A[side]*u + 1", "d.csv", "--derive", "u = t^2", "--out", "m.json"], standalone_mode=False)
    assert "Left out" not in capsys.readouterr().err
    _, formula, *lines, _ = export(load_model("m.json"), "latex").splitlines()
    assert r"A\left[\text{side}\right]" in formula and r"\text{t}^{2}" in formula
    values = dict(
        re.match(r"A\\left\[\\text\{(.+?)\}\\right\] &= (- ?[\d.]+|[\d.]+)", line).groups() for line in lines
    )
    assert {name: float(text.replace(" ", "")) for name, text in values.items()} == pytest.approx(
        {"left": 2, "@0@": -3}
    )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (DECAY, {"start": {"tua": 1}}, 'no parameter "tua"'),
        (DECAY, {"start": {"tau": 5}, "bounds": {"tau": (0, 1)}}, "cannot start at 5"),
        (DECAY, {"start": {"c": 5}, "fix": {"c": 1}}, "given twice"),
        (DECAY, {"noise": "poisson"}, "needs counts"),
        (DECAY, {"feature_errors": "t=dy"}, "errors on the target"),
        ("a*x^b", {}, 'reads no column.*features are "t"'),
        ("a*y", {}, "is the target"),
        ("t = a*t", {}, "the target is"),
        ("a[t] + b*t", {}, "too few to fit 15"),
    ],
)
def test_what_cannot_be_fitted_is_explained(formula, options, message):
    with pytest.raises(InputError, match=message):
        fit_formula(formula, measured(), **options)
