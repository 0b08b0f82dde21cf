"""Fits under a given likelihood, against SciPy and Minuit."""

import numpy as np
import pytest
from iminuit import Minuit
from scipy import stats
from scipy.optimize import curve_fit

from symlab.expression.parser import parse
from symlab.fitting.covariance import covariance
from symlab.fitting.estimation import estimate
from symlab.fitting.tape import ProgramTape
from symlab.likelihoods import Measurements
from symlab.likelihoods.constant import ConstantNoise
from symlab.likelihoods.counting import Poisson
from symlab.likelihoods.given_errors import KnownCovariance, KnownErrors

x = np.linspace(0, 6, 200)


def decay(x, height, rate, floor):
    return height * np.exp(-rate * x) + floor


def fitted(measurements, noise, bounds=None, groups=None, start=None):
    program = parse("150*exp(-(0.8*x)) + 3", ["x"])
    tape = ProgramTape(program, [[program.postfix.index(value)] for value in (150, 0.8, 3)], bounds)
    tape.parameters = tape.parameters if start is None else start
    result = estimate(tape, x[:, None], measurements, noise)
    return tape.parameters, covariance(tape, result, groups), result


@pytest.mark.parametrize("absolute", [True, False])
def test_a_weighted_fit_has_scipys_values_and_covariance(absolute):
    rng = np.random.default_rng(0)
    sigma = rng.uniform(0.5, 3, len(x))
    y = decay(x, 200, 1, 5) + 2 * sigma * rng.normal(size=len(x))
    measured = Measurements(y, sigma) if absolute else Measurements(y, weights=sigma**-2)
    values, spread, _ = fitted(measured, KnownErrors() if absolute else ConstantNoise())
    expected, expected_spread = curve_fit(decay, x, y, (200, 1, 5), sigma, absolute_sigma=absolute)
    assert values == pytest.approx(expected, rel=1e-6)
    assert spread == pytest.approx(expected_spread, rel=1e-4)


@pytest.mark.parametrize("bounds", [None, [(0, np.inf), (0, 0.95), (-np.inf, np.inf)]])
def test_a_fit_with_a_covariance_has_scipys_values_and_covariance(bounds):
    matrix = 4 * np.exp(-np.abs(x - x[:, None])) + np.eye(len(x))
    y = np.random.default_rng(7).multivariate_normal(decay(x, 200, 1, 5), matrix)
    measured = Measurements(y, np.sqrt(matrix.diagonal()), covariance=matrix)
    values, spread, _ = fitted(measured, KnownCovariance(), bounds)
    limits = np.transpose(bounds) if bounds else (-np.inf, np.inf)
    expected, expected_spread = curve_fit(decay, x, y, (200, 0.9, 5), matrix, True, bounds=limits)
    assert values == pytest.approx(expected, rel=1e-5)
    assert spread == pytest.approx(expected_spread, rel=1e-3)


def test_counts_are_fitted_as_minuit_fits_them():
    y = np.random.default_rng(1).poisson(decay(x, 200, 1, 0.5)).astype(float)
    values, spread, result = fitted(Measurements(y), Poisson())
    minuit = Minuit(lambda *p: -2 * stats.poisson.logpmf(y, decay(x, *p)).sum(), 200, 1, 0.5)
    minuit.tol = 1e-4
    minuit.migrad().hesse()
    assert values == pytest.approx(list(minuit.values), rel=1e-3)
    assert np.sqrt(spread.diagonal()) == pytest.approx(list(minuit.errors), rel=0.05)
    assert 2 * result.nll == pytest.approx(minuit.fval, rel=1e-4)


def test_a_fit_of_few_counts_never_ends_worse_than_its_start():
    rng = np.random.default_rng(8)
    for _ in range(60):
        y, start = 1.0 * rng.poisson(decay(x, 0.6, 1, 0.01)), rng.lognormal(np.log([0.6, 1, 0.01]))
        values = fitted(Measurements(y), Poisson(), [(0, np.inf)] * 3, start=start)[0]
        assert (
            stats.poisson.logpmf(y, decay(x, *values)).sum()
            >= stats.poisson.logpmf(y, decay(x, *start)).sum()
        )


def test_a_bound_holds_and_the_other_parameters_make_up_for_it():
    y = decay(x, 200, 1, 5) + np.random.default_rng(2).normal(size=len(x))
    bounds = [(0, np.inf), (0, 0.9), (-np.inf, np.inf)]
    expected = curve_fit(decay, x, y, (150, 0.8, 3), bounds=np.transpose(bounds))[0]
    assert fitted(Measurements(y), ConstantNoise(), bounds)[0] == pytest.approx(expected, rel=1e-6)


def test_errors_under_groups_are_those_of_refitting_without_each_group():
    rng, groups = np.random.default_rng(5), np.arange(len(x)) % 8
    y = decay(x, 200, 1, 5) + rng.normal(0, 1, 8)[groups] + rng.normal(0, 0.5, len(x))
    refits = [curve_fit(decay, x[groups != k], y[groups != k], (200, 1, 5))[0] for k in range(8)]
    spread = fitted(Measurements(y), ConstantNoise(), groups=groups)[1]
    assert spread.diagonal() == pytest.approx(7 * np.var(refits, axis=0), rel=0.02)


def test_parameters_that_only_count_together_are_undetermined():
    program = parse("2*3*x + 4", ["x"])
    tape = ProgramTape(program, [[program.postfix.index(value)] for value in (2, 3, 4)])
    measured = Measurements(5 * x + np.random.default_rng(6).normal(size=len(x)))
    result = estimate(tape, x[:, None], measured, ConstantNoise())
    assert np.isinf(covariance(tape, result).diagonal()).tolist() == [True, True, False]
