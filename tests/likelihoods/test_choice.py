"""The noise that a table shows by itself, and the rule for outliers."""

import numpy as np
import pytest

from symlab.likelihoods import Measurements
from symlab.likelihoods.choice import survey_around, survey_noise
from symlab.likelihoods.outliers import find_outliers

x = np.linspace(0, 10, 200)
DECAY = 300 * np.exp(-x / 2.5)
PEAK_AND_STEP = 40 + 60 * np.exp(-((x - 4) ** 2) / 0.05) + 20 * (x > 7)


def table(y, **inputs):
    return Measurements(1.0 * y, inputs=inputs or {"x": x})


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("constant", lambda rng: rng.normal(DECAY, 2)),
        ("constant", lambda rng: rng.normal(PEAK_AND_STEP, 1)),
        ("constant", lambda rng: DECAY + rng.exponential(2, 200)),
        ("constant", lambda rng: rng.normal(120, 7, 200).round()),
        ("constant", lambda rng: rng.normal(120, 16, 200).round()),
        ("relative", lambda rng: DECAY * rng.normal(1, 0.05, 200)),
        ("varying", lambda rng: rng.normal(np.sin(3 * x), 0.02 * 10 ** (x / 10))),
        ("poisson", lambda rng: rng.poisson(DECAY)),
        ("poisson", lambda rng: rng.poisson(DECAY / 500)),
        ("poisson", lambda rng: rng.poisson(PEAK_AND_STEP)),
        ("binomial", lambda rng: rng.binomial(40, 1 / (1 + np.exp(8 - 1.5 * x))) / 40),
    ],
)
def test_a_table_shows_its_noise_without_any_formula(kind, draw):
    rng = np.random.default_rng(0)
    assert [survey_noise(table(draw(rng))).noise.kind for _ in range(20)].count(kind) >= 17


def test_the_noise_is_the_same_in_other_units_and_in_another_order_of_rows():
    rng = np.random.default_rng(1)
    y, order = DECAY * rng.normal(1, 0.05, 200), rng.permutation(200)
    first, second = survey_noise(table(y)).noise, survey_noise(table(1e-9 * y[order], t=3e7 * x[order])).noise
    assert second.share == pytest.approx(first.share, rel=1e-6) == pytest.approx(0.05, rel=0.2)


def test_each_run_of_a_table_is_a_sweep_of_its_own():
    rng, run = np.random.default_rng(2), np.repeat([1.0, 2, 3], 200)
    survey = survey_noise(table(rng.normal(run * np.tile(DECAY, 3), 0.5), x=np.tile(x, 3), run=run))
    assert survey.is_settled and survey.noise.scale == pytest.approx(0.5, rel=0.15)


def test_a_curve_stands_in_only_where_rows_have_no_neighbours():
    rng = np.random.default_rng(3)
    a, b, c = 10 ** rng.uniform(0, 3, (3, 300))
    measured = table(a * b / c * rng.normal(1, 0.01, 300), a=a, b=b, c=c)
    assert not survey_noise(measured).is_settled
    assert survey_around(measured, a * b / c, 1).noise.share == pytest.approx(0.01, rel=0.15)


def test_long_tails_count_only_if_they_are_on_both_sides():
    rng = np.random.default_rng(4)
    assert survey_noise(table(DECAY + rng.standard_t(2, 200))).tails
    assert not survey_noise(table(DECAY + rng.normal(size=200))).tails
    assert not survey_noise(table(DECAY + rng.lognormal(size=200))).tails


def test_a_slipped_decimal_is_an_outlier_but_a_peak_and_a_step_are_not():
    y = np.random.default_rng(5).normal(PEAK_AND_STEP, 0.3)
    assert not survey_noise(table(y)).outliers.any()
    y[[30, 170]] *= 10
    assert np.flatnonzero(survey_noise(table(y)).outliers).tolist() == [30, 170]


@pytest.mark.parametrize(
    ("far", "expected"),
    [([20, 90], [20, 90]), ([20, 21, 22], []), (list(range(0, 200, 10)), [])],
    ids=["lone", "together", "too many"],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_outliers_are_lone_and_few(far, expected, is_known):
    pulls = np.random.default_rng(6).normal(size=200)
    pulls[far] = 12
    assert np.flatnonzero(find_outliers(table(pulls), pulls, 2, is_known)).tolist() == expected
