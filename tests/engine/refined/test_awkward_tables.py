"""Small and awkward tables, on which a short wrong answer is tempting."""

import numpy as np
import pytest

from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.settings import REFINED


def search(x, y, errors=None, seed=0):
    return fit(Problem(x[:, None], y, ("x",), errors=errors), REFINED.recipe(), seed)


def is_a_line(equation):
    values = equation.predict(np.array([[1.0], [2.0], [3.0]]))
    return values[1] == pytest.approx((values[0] + values[2]) / 2, rel=1e-9) and values[0] != values[1]


@pytest.mark.parametrize("seed", range(3))
def test_two_lines_that_meet_are_found_on_a_dozen_rows(seed):
    x, between = np.arange(1.0, 13), np.linspace(1, 12, 45)
    equation = search(x, np.maximum(2 + 0.8 * x, 6.1 * x - 19.2), seed=seed).equation
    assert equation.predict(between[:, None]) == pytest.approx(
        np.maximum(2 + 0.8 * between, 6.1 * between - 19.2)
    )


def test_zeros_and_then_a_plateau_give_a_step():
    x = np.arange(30.0)
    equation = search(x, (x > 13) * np.random.default_rng(0).normal(4, 0.6, 30)).equation
    assert equation.predict(np.array([[3.0], [11], [16], [28]])) == pytest.approx([0, 0, 4, 4], abs=0.6)


@pytest.mark.parametrize("place", [7.5, 12.5, 16.5])
def test_a_step_from_zero_keeps_its_place_and_loses_its_offset(place):
    x = np.arange(30.0)
    equation = search(x, (x > place) * np.random.default_rng(1).normal(3, 0.3, 30)).equation
    assert equation.nodes <= 6
    assert equation.predict(x[:, None]) == pytest.approx(3 * (x > place), abs=0.3)


def test_given_errors_are_not_inflated_to_favour_a_constant():
    x = np.linspace(0.3, 9, 12)
    y = 5 + 0.6 * np.sin(1.1 * x) + np.random.default_rng(0).normal(0, 0.1, 12)
    equation = search(x, y, np.full(12, 0.1)).equation
    assert np.sum(((equation.predict(x[:, None]) - y) / 0.1) ** 2) < 24


def test_a_flat_band_that_widens_gets_no_oscillation():
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 100, 600)
    equation = search(x, 1 + (0.03 + 1 / x) * rng.normal(size=600)).equation
    assert equation.nodes == 1 and set(equation.noise.inputs) == {"x"}


def test_a_lifetime_that_equals_the_columns_spread_is_still_a_parameter():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 80)
    equation = search(x, 3.3 * np.exp(-x / x.std()) + rng.normal(0, 0.04, 80)).equation
    assert equation.scaling is None and len(equation.parameters) == 2
    assert all(error > 0 for _, error in equation.parameters.values())


def test_a_line_on_few_rows_is_mostly_the_pick_or_a_rival():
    kept = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 10, 15)
        found = search(x, 2.3 + 0.7 * x + rng.normal(0, 0.4, 15), seed=seed)
        kept += any(map(is_a_line, (found.equation, *found.rivals)))
        assert len(found.rival_excess) == len(found.rivals)
    assert kept >= 6


def test_a_measured_amplitude_near_pi_is_not_called_pi():
    called = 0
    for seed in range(4):
        x = np.linspace(1, 20, 20)
        y = 3 * x**0.52 * np.random.default_rng(seed).normal(1, 0.03, 20)
        called += "pi" in search(x, y, seed=seed).equation.formula()
    assert not called
