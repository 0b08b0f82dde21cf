"""Fits under each kind of noise, against SciPy, Minuit and simulation."""

import numpy as np
import pytest
from iminuit import Minuit
from scipy import stats
from scipy.optimize import curve_fit

from symlab.expression.parser import parse
from symlab.fitting.covariance import covariance
from symlab.fitting.estimation import estimate
from symlab.fitting.likelihood import Measurements, fit_noise
from symlab.fitting.tape import ProgramTape

x = np.linspace(0, 6, 200)


def decay(x, height, rate, floor):
    return height * np.exp(-rate * x) + floor


def fitted(measurements, kind="auto", bounds=None, groups=None):
    program = parse("150*exp(-(0.8*x)) + 3", ["x"])
    tape = ProgramTape(program, [[program.postfix.index(value)] for value in (150, 0.8, 3)], bounds)
    result = estimate(tape, x[:, None], measurements, kind)
    return tape.parameters, covariance(tape, result, groups), result


@pytest.mark.parametrize("absolute", [True, False])
def test_a_weighted_fit_has_scipys_values_and_covariance(absolute):
    rng = np.random.default_rng(0)
    sigma = rng.uniform(0.5, 3, len(x))
    y = decay(x, 200, 1, 5) + 2 * sigma * rng.normal(size=len(x))
    values, spread, _ = fitted(Measurements(y, sigma) if absolute else Measurements(y, weights=sigma**-2))
    expected, expected_spread = curve_fit(decay, x, y, (200, 1, 5), sigma, absolute_sigma=absolute)
    assert values == pytest.approx(expected, rel=1e-6)
    assert spread == pytest.approx(expected_spread, rel=1e-4)


def test_counts_are_recognised_and_fitted_as_minuit_fits_them():
    y = np.random.default_rng(1).poisson(decay(x, 200, 1, 0.5)).astype(float)
    values, spread, result = fitted(Measurements(y))
    minuit = Minuit(lambda *p: -2 * stats.poisson.logpmf(y, decay(x, *p)).sum(), 200, 1, 0.5)
    minuit.tol = 1e-4
    minuit.migrad().hesse()
    assert result.noise.kind == "poisson"
    assert values == pytest.approx(list(minuit.values), rel=1e-3)
    assert np.sqrt(spread.diagonal()) == pytest.approx(list(minuit.errors), rel=0.05)
    assert 2 * result.length == pytest.approx(minuit.fval, rel=1e-4)


def test_a_bound_holds_and_the_other_parameters_make_up_for_it():
    y = decay(x, 200, 1, 5) + np.random.default_rng(2).normal(size=len(x))
    bounds = [(0, np.inf), (0, 0.9), (-np.inf, np.inf)]
    expected = curve_fit(decay, x, y, (150, 0.8, 3), bounds=np.transpose(bounds))[0]
    assert fitted(Measurements(y), "constant", bounds)[0] == pytest.approx(expected, rel=1e-6)


def test_wild_rows_are_found_and_have_no_say():
    y = decay(x, 200, 1, 5) + np.random.default_rng(3).normal(size=len(x))
    expected = curve_fit(decay, np.delete(x, [7, 90]), np.delete(y, [7, 90]), (200, 1, 5))[0]
    y[[7, 90]] = -999, 20 + y[90]
    values, _, result = fitted(Measurements(y))
    assert np.flatnonzero(result.wild).tolist() == [7, 90]
    assert values == pytest.approx(expected, rel=1e-6)
    assert result.noise.describe().endswith("; 2 wild rows")


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("constant", lambda f, rng: f + rng.normal(0, 2, len(f))),
        ("relative", lambda f, rng: f * rng.normal(1, 0.05, len(f))),
        ("robust", lambda f, rng: f + rng.standard_t(2, len(f))),
        ("poisson", lambda f, rng: 1.0 * rng.poisson(f)),
    ],
)
def test_each_noise_is_recognised_and_its_errors_cover_68_percent(kind, draw):
    rng, truth, kinds, covered = np.random.default_rng(4), np.array([200, 1, 5]), [], []
    for _ in range(120):
        values, spread, result = fitted(Measurements(draw(decay(x, *truth), rng)))
        kinds.append(result.noise.kind)
        covered += list(np.abs(values - truth) < np.sqrt(spread.diagonal()))
    assert kinds.count(kind) > 108
    assert 0.61 < np.mean(covered) < 0.75


def test_the_error_on_the_side_of_the_curve_is_the_one_that_counts():
    measurements = Measurements(np.array([1.0, 1.0]), np.array([[0.1, 0.1], [0.5, 0.5]]))
    predicted = np.array([0.8, 2.0])
    assert measurements.pulls(fit_noise(measurements, predicted).noise, predicted) == pytest.approx([2, -2])


def test_errors_under_groups_are_those_of_refitting_without_each_group():
    rng, groups = np.random.default_rng(5), np.arange(len(x)) % 8
    y = decay(x, 200, 1, 5) + rng.normal(0, 1, 8)[groups] + rng.normal(0, 0.5, len(x))
    refits = [curve_fit(decay, x[groups != k], y[groups != k], (200, 1, 5))[0] for k in range(8)]
    spread = fitted(Measurements(y), "constant", groups=groups)[1]
    assert spread.diagonal() == pytest.approx(7 * np.var(refits, axis=0), rel=0.02)


def test_parameters_that_only_count_together_are_undetermined():
    program = parse("2*3*x + 4", ["x"])
    tape = ProgramTape(program, [[program.postfix.index(value)] for value in (2, 3, 4)])
    result = estimate(tape, x[:, None], Measurements(5 * x + np.random.default_rng(6).normal(size=len(x))))
    assert np.isinf(covariance(tape, result).diagonal()).tolist() == [True, True, False]
