"""Line shapes, integrals, unbinned fits, constraints, quantities and rivals, against iminuit and SciPy."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from iminuit import Minuit, cost
from matplotlib.figure import Figure
from scipy import integrate, optimize, special, stats
from typer.testing import CliRunner

from symlab import InputError, SymbolicRegressor, fit_formula, load_dataset, load_model
from symlab.cli import app
from symlab.study.fits.quantities import quantities_of
from symlab.tables import catalog

x = np.linspace(0, 20, 160)


def minimised(likelihood, *start, **limits):
    minuit = Minuit(likelihood, *start)
    minuit.tol, minuit.strategy = 1e-4, 2
    return minuit.migrad().hesse()


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    return result.stdout


def quadrature(function, low, high):
    return np.array([integrate.quad(function, low, end, epsrel=1e-11)[0] for end in high])


CURVES = {
    "N*gauss(x, m, s) + c": (lambda x, N, m, s, c: N * stats.norm.pdf(x, m, s) + c, (9, 7, 0.8, 1)),
    "N*lorentz(x, m, g) + c": (lambda x, N, m, g, c: N * stats.cauchy.pdf(x, m, g) + c, (9, 7, 0.8, 1)),
    "N*voigt(x, m, s, g)": (lambda x, N, m, s, g: N * special.voigt_profile(x - m, s, g), (20, 7, 0.8, 0.5)),
    "N*emg(x, m, s, t)": (lambda x, N, m, s, t: N * stats.exponnorm.pdf(x, t / s, m, s), (20, 7, 0.8, 2)),
    "N*crystalball(x, m, s, a, n)": (
        lambda x, N, m, s, a, n: N * stats.crystalball.pdf(x, a, n, m, s),
        (90, 13, 0.8, 1.1, 3),
    ),
    "N*smear(step(x - m)*exp((m - x)/t)/t, x, s)": (
        lambda x, N, m, t, s: N * stats.exponnorm.pdf(x, t / s, m, s),
        (20, 7, 2, 0.8),
    ),
    "A*integral(u^3/expm1(u), u, 0, x/T)": (
        lambda x, A, T: A * quadrature(lambda u: u**3 / np.expm1(u), 0, (x + 1e-9) / T),
        (1, 2.5),
    ),
    "a*j0(k*x) + b*j1(k*x)": (lambda x, a, k, b: a * special.j0(k * x) + b * special.j1(k * x), (2, 1.3, 1)),
    "a*sinc(k*(x - m))": (lambda x, a, k, m: a * np.sinc(k * (x - m) / np.pi), (2, 1.3, 8)),
    "a*erfc((x - m)/w)": (lambda x, a, m, w: a * special.erfc((x - m) / w), (2, 9, 2)),
    "a*lambertw(k*x) + log1p(b*x)": (
        lambda x, a, k, b: a * special.lambertw(k * x).real + np.log1p(b * x),
        (5, 4, 0.2),
    ),
    "a*x^k*exp(-x)/gamma(k + 1)": (lambda x, a, k: a * stats.gamma.pdf(x, k + 1), (20, 4.5)),
    "where(x < m, a, a + b*(x - m))": (
        lambda x, m, a, b: np.where(x < m, a, a + b * (x - m)),
        (8.05, 1, 0.5),
    ),
}


@pytest.mark.parametrize("formula", CURVES)
def test_without_starts_a_fit_gives_scipys_values_and_errors(formula):
    (curve, truth), places = CURVES[formula], x[1:]
    y = np.random.default_rng(1).normal(curve(places, *truth), 0.03)
    values, covariance = optimize.curve_fit(curve, places, y, truth, np.full(len(y), 0.03), True)
    fitted = fit_formula(formula, {"x": places, "y": y}, errors=0.03, noise="errors").parameters
    errors = np.sqrt(covariance.diagonal())
    assert np.abs(fitted.numbers - values) / errors == pytest.approx(0, abs=0.02)
    assert fitted.errors == pytest.approx(errors, rel=0.01)


def test_an_integral_that_the_sums_cannot_follow_is_refused():
    with pytest.raises(InputError, match="not right to"):
        fit_formula("a*integral(sin(1000*u)^2, u, 0, x)", {"x": x, "y": x / 2}, start={"a": 1})


DENSITY = "N*gauss(m, mu, s) + B*exp(-m/L)"


def events(count, seed=0):
    rng = np.random.default_rng(seed)
    return np.r_[rng.normal(4, 0.3, rng.poisson(count / 4)), rng.exponential(5, rng.poisson(count))]


def extended(m):
    def density(m, N, mu, s, B, L):
        area = N * (stats.norm.cdf(10, mu, s) - stats.norm.cdf(1, mu, s)) + B * L * (
            np.exp(-1 / L) - np.exp(-10 / L)
        )
        return area, N * stats.norm.pdf(m, mu, s) + B * np.exp(-m / L)

    return cost.ExtendedUnbinnedNLL(m[(m >= 1) & (m <= 10)], density)


@pytest.mark.parametrize("count", [200, 20_000])
def test_an_unbinned_fit_is_minuits(count):
    m = events(count)
    fit = fit_formula(DENSITY, {"m": m}, density="m=1:10", profile=count < 1000)
    minuit = minimised(extended(m), count / 4, 4, 0.3, count / 5, 5)
    assert (np.array(fit.parameters.numbers) - minuit.values) / minuit.errors == pytest.approx(0, abs=0.01)
    assert fit.parameters.errors == pytest.approx(list(minuit.errors), rel=0.01)
    assert fit.nll == pytest.approx(minuit.fval / 2, abs=0.01) and not fit.warnings
    for name, sides in fit.profile.items():
        error = minuit.minos(name).merrors[name]
        assert sides == pytest.approx((-error.lower, error.upper), rel=0.02)


def test_a_histogram_of_events_makes_a_shapes_factor_its_yield_and_is_kept_with_them():
    m = events(4000)
    binned = fit_formula(DENSITY, {"m": m}, histogram="m=1:10:45")
    assert binned.goodness.dataset.y.tolist() == np.histogram(m, 45, (1, 10))[0].tolist()
    assert binned.parameters["N"].value == pytest.approx(1000, rel=0.12)
    dataset = load_dataset({"m": m}, density="m=1:10")
    kept = catalog.load(id := catalog.keep(dataset))
    assert np.array_equal(kept.events, dataset.events) and len(catalog.load_source(id, kept).frame) == len(m)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("gauss(m, mu, s)", {"density": "m=1:10"}, "by a yield"),
        (DENSITY, {"density": "m=500:600"}, "No events"),
        (DENSITY, {"histogram": "m=1:10:0"}, "number of bins"),
        (DENSITY, {"density": "m=one:ten"}, "COL=LOW:HIGH"),
        (DENSITY, {"density": "m=1:10", "constrain": "s=0.3"}, "VALUE"),
        (DENSITY, {"density": "m=1:10", "quantity": "w = 2*sigma"}, "not a parameter"),
        (DENSITY, {"density": "m=1:10", "versus": "N*gauss(m)"}, "takes 3 arguments"),
    ],
)
def test_a_mistake_is_named(formula, options, cause):
    with pytest.raises(InputError, match=cause):
        fit_formula(formula, {"m": events(200)}, **options)


def decay(x, A, tau, c):
    return A * np.exp(-x / tau) + c


DECAY = {"x": x, "y": np.random.default_rng(0).normal(decay(x, 3, 9, 1), 0.2)}


def test_a_constraint_is_minuits_and_quantities_follow_the_covariance():
    fit = fit_formula(
        "A*exp(-x/tau) + c",
        DECAY,
        errors=0.2,
        constrain={"c": (1.0, 0.05)},
        quantity=["area = A*tau", "half = area/2"],
    )
    both = cost.LeastSquares(x, DECAY["y"], 0.2, decay) + cost.NormalConstraint("c", 1.0, 0.05)
    minuit = minimised(both, 3, 9, 1)
    assert fit.parameters.numbers == pytest.approx(list(minuit.values), rel=1e-4)
    assert fit.parameters.errors == pytest.approx(list(minuit.errors), rel=0.03)
    assert (fit.chi2, fit.ndf) == (pytest.approx(minuit.fval), minuit.ndof)
    (A, tau, _), quantities = fit.parameters.numbers, fit.quantities
    slopes = np.array([tau, A, 0])
    assert quantities["half"][:2] == pytest.approx(
        (A * tau / 2, np.sqrt(slopes @ fit.covariance @ slopes) / 2)
    )


def test_a_constraint_settles_what_the_rows_cannot():
    fit = fit_formula(
        "a*b*x", {"x": x, "y": 6 * x + DECAY["y"] - decay(x, 3, 9, 1)}, constrain=["b = 2 ± 0.1"]
    )
    assert fit.parameters["a"] == pytest.approx((3, 0.15), rel=0.01)


def test_rivals_get_chi2_aic_bic_and_only_nested_ones_a_local_significance():
    y = DECAY["y"] + 0.25 * np.exp(-((x - 12) ** 2) / 2)
    fit = fit_formula(
        "A*exp(-x/tau) + c + N*gauss(x, 12, 1)",
        {"x": x, "y": y},
        errors=0.2,
        versus=["A*exp(-x/tau) + c", "a + b*x"],
    )
    first, null, line = fit.comparison.entrants
    assert line.chi2 == pytest.approx(np.polyfit(x, y, 1, full=True)[1][0] / 0.04)
    assert null.aic - first.aic == pytest.approx(null.chi2 - first.chi2 - 2)
    assert null.bic - first.bic == pytest.approx(null.chi2 - first.chi2 - np.log(len(x)))
    (test,) = (each for each in fit.comparison.nested if each.smaller == 1)
    assert test.significance == pytest.approx(
        np.sqrt(null.chi2 - first.chi2)
    ) and "local significance" in repr(fit)
    assert not fit_formula("a*exp(-x/b) + c", DECAY, errors=0.2, versus="a + b*sin(x)").comparison.nested


def test_without_errors_nested_formulas_get_fishers_test():
    (test,) = fit_formula("a + b*x", {"x": x[-40:], "y": DECAY["y"][-40:]}, versus="a").comparison.nested
    assert test.p_value == pytest.approx(stats.linregress(x[-40:], DECAY["y"][-40:]).pvalue)


def test_a_fit_draws_on_the_users_axes_and_predicts():
    fit, figure = fit_formula("A*exp(-x/tau) + c", DECAY, errors=0.2, versus="a + b*x"), Figure()
    main, lower = figure.subplots(2)
    assert fit.plot(ax=(main, lower)) is figure and lower.get_ylabel() == "Pull"
    assert "formula 2" in [text.get_text() for text in main.get_legend().get_texts()]
    assert fit.predict([0.0, 1.0]) == pytest.approx(decay(np.arange(2), *fit.parameters.numbers))


def test_a_calibration_is_read_backwards_and_errors_on_inputs_widen_intervals(tmp_path):
    rng, model, table = np.random.default_rng(0), tmp_path / "model.json", tmp_path / "new.csv"
    fit_formula(
        "a - b*(x - m)^2", {"x": x, "y": rng.normal(9 - (x - 4) ** 2 / 30, 0.05)}, errors=0.05
    ).model.save(model)
    truth = rng.uniform(10, 19, 500)
    pd.DataFrame({"y": np.r_[rng.normal(9 - (truth - 4) ** 2 / 30, 0.05), 8.8, 12, -1]}).to_csv(
        table, index=False
    )
    found = pd.read_csv(io.StringIO(command("predict", model, table, "--solve-for", "x")))
    assert np.mean((found["lower_90"][:500] < truth) & (truth < found["upper_90"][:500])) == pytest.approx(
        0.9, abs=0.04
    )
    assert "several" in found["problem"][500] and "no solution" in found["problem"][501]
    assert found["outside_range"][502] == "x" or "several" in found["problem"][502]
    pd.DataFrame({"x": [19.0], "dx": [0.5]}).to_csv(table, index=False)
    widened = pd.read_csv(io.StringIO(command("predict", model, table, "--feature-errors", "x=dx")))
    assert (widened["upper_90"] - widened["prediction"])[0] == pytest.approx(
        1.645 * np.hypot(0.5, 0.05), rel=0.02
    )


def test_the_command_gives_quantities_and_rivals_as_json_and_saves_an_integral(tmp_path):
    pd.DataFrame(DECAY).to_csv(table := tmp_path / "decay.csv", index=False)
    formula, model = "c - A*integral(exp(-u/tau), u, 0, x)", tmp_path / "model.json"
    found = json.loads(
        command(
            "fit", formula, table, "--quantity", "k = 1/tau", "--versus", "a + b*x", "--json", "--out", model
        )
    )
    assert found["quantities"]["k"]["value"] == pytest.approx(1 / found["parameters"]["tau"]["value"])
    assert [each["delta_bic"] > 0 for each in found["versus"]["formulas"]] == [False, True]
    assert load_model(model).equations[0].formula(symbols=True) == found["formula"] == formula


@pytest.mark.parametrize(
    ("shape", "curve"),
    [
        ("gauss", stats.norm(661.7, 3.9).pdf),
        ("voigt", lambda E: special.voigt_profile(E - 661.7, 2, 1.5)),
        ("emg", stats.exponnorm(2.5, 661.7, 2).pdf),
    ],
)
def test_a_search_names_a_peak_with_its_place_and_area(shape, curve):
    E = np.linspace(630, 690, 150)
    counts = np.random.default_rng(0).poisson(50_000 * curve(E) + 40)
    found = SymbolicRegressor(random_state=0).fit(pd.DataFrame({"E": E}), counts)
    assert f"area*{shape}(E, mu, sigma" in found.equation_.formula(symbols=True)
    assert found.equation_.values["mu"] == pytest.approx(661.7, abs=0.1)
    assert found.equation_.values["area"] == pytest.approx(50_000, rel=0.03)


def test_a_search_gives_a_lifetime_and_a_period_and_its_front_and_figure_can_be_shown():
    y = np.random.default_rng(0).normal(3.3 * np.exp(-x / 7.7) * np.cos(2 * np.pi * x / 3.1), 0.02)
    found = SymbolicRegressor(random_state=0).fit(x[:, None], y)
    quantities = quantities_of(found.model_)
    assert (quantities["lifetime"].value, quantities["period"].value) == pytest.approx((7.7, 3.1), rel=0.02)
    assert repr(found.front_).splitlines()[0].split() == ["nodes", "error", "equation"]
    assert len(found.plot(x[:, None], y).axes) == 2
