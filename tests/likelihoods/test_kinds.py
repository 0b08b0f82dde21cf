"""Each kind of noise, against SciPy's distributions and against its own simulated data."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import integrate, stats

from symlab import InputError, fit_formula, load_model
from symlab.likelihoods import Likelihood, Measurements, kinds
from symlab.likelihoods.constant import ConstantNoise
from symlab.likelihoods.counting import Binomial, Poisson, ScaledCounts
from symlab.likelihoods.given_errors import ExtraScatter, KnownCovariance, KnownErrors
from symlab.likelihoods.relative import RelativeNoise
from symlab.likelihoods.varying import VaryingNoise

x = np.linspace(0, 1, 400)
f = 0.2 + 0.6 * x
ERRORS = 0.01 + 0.05 * x
MATRIX = np.outer(ERRORS, ERRORS) * 0.7 ** np.abs(np.subtract.outer(np.arange(400), np.arange(400)))
PLAIN, WITH_ERRORS = Measurements(f, inputs={"x": x}), Measurements(f, ERRORS)
# Each noise, the true values with what is known of them, and SciPy's distribution of a measurement.
CASES = {
    "constant": (ConstantNoise(scale=0.1), PLAIN, stats.norm(f, 0.1)),
    "long tails": (ConstantNoise(scale=0.1, tails=3), PLAIN, stats.t(3, f, 0.1)),
    "relative": (RelativeNoise(scale=0.03, share=0.1), PLAIN, stats.norm(f, np.hypot(0.03, 0.1 * f))),
    "varying": (
        VaryingNoise(scale=0.1, column="x", knots=(0, 1), sizes=(1, 9)),
        PLAIN,
        stats.norm(f, 0.1 * 9**x),
    ),
    "errors": (KnownErrors(), WITH_ERRORS, stats.norm(f, ERRORS)),
    "scatter": (ExtraScatter(scatter=0.04), WITH_ERRORS, stats.norm(f, np.hypot(ERRORS, 0.04))),
    "covariance": (
        KnownCovariance(),
        replace(WITH_ERRORS, covariance=MATRIX),
        stats.multivariate_normal(f, MATRIX),
    ),
    "poisson": (Poisson(holds_at_least=False), Measurements(50 * f), stats.poisson(50 * f)),
    "scaled counts": (
        ScaledCounts(one_count=0.03, holds_at_least=False),
        Measurements(1.5 * f),
        stats.poisson(50 * f),
    ),
    "binomial": (Binomial(trials=80, holds_at_least=False), PLAIN, stats.binom(80, f)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_likelihood_is_scipys(name):
    noise, expected, distribution = CASES[name]
    y = noise.simulate(expected, np.random.default_rng(0))
    logs = distribution.logpmf((y / noise.spacing).round()) if noise.spacing else distribution.logpdf(y)
    nll = noise.nll(replace(expected, y=y), expected.y).sum() - len(y) * np.log(noise.spacing or 1)
    assert nll == pytest.approx(-np.sum(logs), rel=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_an_interval_holds_its_share_of_simulated_rows(name):
    (noise, expected, _), rng = CASES[name], np.random.default_rng(1)
    with np.errstate(divide="ignore"):
        lower, upper = noise.interval(expected, 0 * f, 0.9, None)
        rows = np.array([noise.simulate(expected, rng) for _ in range(30)])
    assert np.mean((lower <= rows) & (rows <= upper)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("name", CASES)
def test_a_noise_comes_back_from_its_json(name):
    noise = replace(CASES[name][0], wild=2, for_new_rows=((1.0, CASES["varying"][0]),))
    assert kinds.likelihood_from_json(json.loads(json.dumps(noise.to_json()))) == noise


@pytest.mark.parametrize(
    "damaged",
    [
        {"law": "pink"},
        {"law": "constant", "scale": -1},
        {"law": "varying", "knots": [1, 0], "sizes": [1, 1]},
        3,
    ],
)
def test_a_damaged_noise_is_refused(damaged):
    with pytest.raises(ValueError):
        kinds.likelihood_from_json(damaged)


@pytest.mark.parametrize("mean", [0.1, 1.0, 4.0])
def test_the_p_value_of_many_bins_with_few_counts_is_uniform(mean):
    rng, means = np.random.default_rng(2), np.full(3000, mean)
    chances = [Poisson().p_value(Measurements(1.0 * rng.poisson(means)), means, 3000) for _ in range(200)]
    assert stats.kstest(chances, "uniform").pvalue > 1e-3


def test_the_deviance_of_relative_noise_is_wedderburns_integral():
    noise, y, curve = (
        RelativeNoise(scale=0.3, share=0.2),
        np.array([5.0, -2.0, 1.0001]),
        np.array([1.0, 3.0, 1.0]),
    )
    parts = [
        integrate.quad(lambda t, a=a: 2 * (a - t) / (0.09 + 0.04 * t * t), b, a)[0]
        for a, b in zip(y, curve, strict=True)
    ]
    assert noise.deviance(Measurements(y), curve) == pytest.approx(sum(parts))


def test_the_error_on_the_side_of_the_curve_is_the_one_that_counts():
    measured = Measurements(np.array([1.0, 1.0]), np.array([[0.1, 0.1], [0.5, 0.5]]))
    assert KnownErrors().pulls(measured, np.array([0.8, 2.0])) == pytest.approx([2, -2])


@pytest.mark.parametrize(
    ("noise", "errors", "message"),
    [
        ("pink", None, "Choose from: auto, errors, scatter"),
        ("scatter", None, "needs the rows' errors"),
        ("relative", 0.1, "have their own errors"),
        ("binomial", None, "one denominator"),
    ],
)
def test_a_noise_that_the_rows_cannot_have_is_refused(noise, errors, message):
    with pytest.raises(InputError, match=message):
        fit_formula("a*x", {"x": x, "y": 2 * f + np.sin(99 * x)}, noise=noise, errors=errors)


def test_the_manuals_recipe_adds_a_kind_of_noise(monkeypatch, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class ShotNoise(Likelihood):
        law = "shot"

        @classmethod
        def candidates(cls, sample):
            yield cls(), 1.0

        def _sigma(self, measured, predicted):
            return self.scale * np.sqrt(np.abs(predicted))

        def _words(self, unit):
            return f"{self.scale:.2g} times the root of the value"

    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, ShotNoise))
    truth = 900 * np.exp(-8 * x)
    rows = {"x": x, "y": np.random.default_rng(3).normal(truth, 0.1 * np.sqrt(truth))}
    assert fit_formula("A*exp(-k*x)", rows).noise.kind == "shot"
    fit_formula("A*exp(-k*x)", rows, noise="shot").model.save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    assert "times the root of the value" in model.equations[0].noise.describe()
    lower, upper = model.interval({"x": [0.5]}, 0.68)
    assert (upper - lower) / 2 == pytest.approx(0.1 * np.sqrt(900 * np.exp(-4)), rel=0.1)


@pytest.mark.parametrize("seconds", [7.0, 60.0, 0.25])
def test_a_rate_gives_the_fit_of_its_counts(seconds):
    t = np.linspace(0, 30, 100)
    counts = np.random.default_rng(0).poisson(400 * np.exp(-t / 4))
    whole, rate = (
        fit_formula("A*exp(-t/tau)", {"t": t, "y": y}).model.equations[0].parameters
        for y in (counts, counts / seconds)
    )
    assert np.multiply(rate.numbers, [seconds, 1]) == pytest.approx(whole.numbers, rel=1e-3)
    assert np.multiply(rate.errors, [seconds, 1]) == pytest.approx(whole.errors, rel=1e-2)
