"""What `refined` gives, with no option set, on noisy, wild, small and awkward tables."""

import numpy as np
import pandas as pd
import pytest

from symlab.engine.evolve import fit
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.settings import REFINED
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.likelihoods import Measurements
from symlab.likelihoods.outliers import find_outliers


def search(X, y, errors=None, noise="auto", **values):
    X = np.reshape(X, (len(y), -1)).astype(float)
    problem = Problem(X, y, tuple("x" if X.shape[1] == 1 else "abcde"[: X.shape[1]]), errors=errors)
    return fit(problem, REFINED.recipe(values, knowledge=Knowledge(noise)), 0)


def operators(equation):
    return sorted(node for node in equation.program.postfix if isinstance(node, str))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_bad_cell_is_wild_and_leaves_the_law_alone(rng):
    X = rng.uniform(1, 5, (500, 2))
    y = 2 * X.prod(axis=1) + rng.normal(0, 0.05, 500)
    y[123] = -999
    equation = search(X, y).equation
    assert equation.formula(3) == "2*a*b"
    assert (equation.noise.kind, equation.noise.wild) == ("robust", 1)
    assert equation.noise.scale == pytest.approx(0.05, rel=0.1)
    assert np.flatnonzero(find_outliers(Measurements(y), y - equation.predict(X))).tolist() == [123]


@pytest.mark.parametrize("pedestal", [0, 3.5])
def test_a_peak_among_equal_readings_is_found_in_its_short_form(rng, pedestal):
    x = np.linspace(0, 30, 100)
    law = 40 * np.exp(-((x - 12) ** 2) / 2)
    equation = search(x, pedestal + np.round(law * rng.normal(1, 0.03, 100), 1)).equation
    assert equation.nodes <= 12 and not equation.noise.wild
    assert equation.predict(x[:, None]) == pytest.approx(pedestal + law, rel=0.06, abs=0.1)


def test_three_spikes_are_wild_and_a_narrow_peak_is_not(rng):
    x = rng.uniform(0, 6, 100)
    law = 2.5 * np.exp(-0.7 * x) + 0.5
    equation = search(x, law + rng.normal(0, 0.03, 100) + np.r_[6, 7.5, 9, np.zeros(97)]).equation
    assert equation.noise.wild == 3
    assert equation.predict(x[:, None]) == pytest.approx(law, abs=0.02)

    x = rng.uniform(0, 1000, 600)
    equation = search(x, 5 + 100 * np.exp(-((x - 661.7) ** 2) / 18) + rng.normal(size=600)).equation
    assert equation.noise.kind == "constant"
    assert "gauss(x, 662, " in equation.formula(3)


def test_relative_noise_is_found_and_the_constant_has_its_error(rng):
    x = 10 ** rng.uniform(1, 3, 300)
    equation = search(x, 4.427e-12 * x**2 * rng.normal(1, 0.01, 300)).equation
    ((value, error),) = equation.parameters.values()
    assert operators(equation) == ["mul", "square"]
    assert value == pytest.approx(4.427e-12, rel=0.002)
    assert error / value == pytest.approx(0.01 / 300**0.5, rel=0.15)
    assert equation.noise.describe() in [
        f"about {share}% of the value" for share in (0.95, 0.96, 0.97, 0.98, 0.99, 1)
    ]


def test_a_law_that_spans_fifteen_decades_is_not_taken_for_a_constant(rng):
    X = 10 ** rng.uniform(0, 2, (500, 4)) * rng.choice([-1, 1], (500, 4)) ** [1, 0, 0, 1]
    law = parse("3e10*a*sqrt(c^2 + d^2)/b^5", "abcd")
    equation = search(X, law.evaluate(X) * rng.normal(1, 0.01, 500)).equation
    assert equation.predict(X) == pytest.approx(law.evaluate(X), rel=0.004)


def test_counts_are_fitted_as_counts(rng):
    x = np.linspace(0, 20, 150)
    equation = search(x, 1.0 * rng.poisson(300 * np.exp(-x / 3))).equation
    assert (equation.noise.kind, operators(equation)) == ("poisson", ["exp", "mul", "mul"])


def test_the_dijet_spectrum_gets_one_equation_that_keeps_its_chi2_when_rounded(data_dir):
    table = pd.read_csv(data_dir.parent / "benchmarks/measurements/dijet.csv")
    x, y, errors = table.to_numpy().T[:3]
    equation = search(x, y, errors).equation
    rounded = parse(equation.formula(5), ["x"]).evaluate(x[:, None])
    assert equation.noise.kind == "errors"
    assert np.sum(((rounded - y) / errors) ** 2) < 48


def test_six_planets_give_keplers_law():
    axes = np.array([0.387, 0.723, 1.0, 1.524, 5.203, 9.537])
    days = np.array([87.97, 224.7, 365.26, 686.98, 4332.6, 10759])
    assert search(axes, days).equation.formula(3) == "365*x**1.5"


def test_four_rows_are_enough_for_a_line():
    assert search([1, 2, 3, 4], np.array([2.1, 3.9, 6.05, 8.0])).equation.formula(1) == "2*x"


def test_a_grid_gives_the_power_law_alone(rng):
    X = np.array([(a, b) for a in (1, 2, 5, 10, 30) for b in (0.5, 1, 3, 8)])
    equation = search(X, 1.9 * X[:, 0] ** 0.28 * X[:, 1] ** -0.55 * rng.normal(1, 0.05, 20)).equation
    assert set(operators(equation)) <= {"mul", "div", "pow", "sqrt"}


def test_sixty_rows_of_a_decay_give_one_exponential(rng):
    x = rng.uniform(0, 10, 60)
    assert operators(search(x, 3 * np.exp(-x / 2) + rng.normal(0, 0.05, 60)).equation) == [
        "exp",
        "mul",
        "mul",
    ]


def test_inputs_with_few_levels_give_an_equation_that_is_smooth_and_survives_rounding(rng):
    X = rng.integers(1, 6, (600, 2)).astype(float)
    effects = rng.normal(size=(2, 6))
    y = effects[0, X[:, 0].astype(int)] + effects[1, X[:, 1].astype(int)] + rng.normal(0, 0.1, 600)
    equation = search(X, y, generations=10).equation
    assert parse(equation.formula(5), "ab").evaluate(X) == pytest.approx(equation.predict(X), abs=0.03)
    path = equation.predict(np.linspace([1, 3], [5, 3], 400))
    assert np.count_nonzero(np.diff(np.sign(np.diff(path)))) <= 4
    assert np.ptp(path) < 2 * np.ptp(y)


def test_the_constants_come_from_every_row(rng):
    x = rng.uniform(1, 5, 200_000)
    y = 2.718 * x + 0.3141 + rng.normal(size=len(x))
    (slope, offset), spread = np.polyfit(x, y, 1, cov=True)
    found = sorted(search(x, y, search_rows=256).equation.parameters.values())
    assert [value for value, _ in found] == pytest.approx([offset, slope], abs=0.5 * spread[0, 0] ** 0.5)
    assert [error for _, error in found] == pytest.approx(np.sqrt(spread.diagonal())[::-1], rel=1e-3)


def test_forms_that_few_rows_cannot_tell_apart_are_rivals(rng):
    x = np.linspace(2, 3, 8)
    result = search(x, 3.7 * x**1.25 * rng.normal(1, 0.04, 8))
    assert result.rivals
    for rival in result.rivals:
        assert rival.predict(x[:, None]) == pytest.approx(result.equation.predict(x[:, None]), rel=0.15)


@pytest.mark.parametrize("kind", ["constant", "relative", "poisson", "robust"])
def test_the_noise_that_is_asked_for_is_the_one_fitted(kind, rng):
    x = rng.uniform(1, 10, 80)
    equation = search(x, 1.0 * rng.poisson(40 * x), noise=kind, generations=3).equation
    assert equation.noise.kind == kind
    assert equation.predict(x[:, None]) == pytest.approx(40 * x, rel=0.06)


def test_poisson_noise_is_refused_for_anything_but_counts():
    with pytest.raises(InputError, match="needs counts"):
        search(np.arange(9.0), np.arange(9.0) / 2, noise="poisson")


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("law", "low", "high", "nodes"),
    [
        ("sin(1.7*a)", 0, 100, 4),
        ("a*sin(24*pi*a)", 0, 1, 6),
        ("2*sin(1.3*a) + 0.7*cos(4.1*a + 0.5)", 0, 40, 15),
        ("100*exp(0.05*(a - 1.7e9)/86400)", 1.7e9, 1.705e9, 6),
        ("5*(exp(-0.3*a) - exp(-1.4*a))", 0, 12, 13),
        ("step(a - 0.5)*b^2 + step(0.5 - a)*2*b", 0, [1, 4], 16),
        ("min(a, b)*c", 1, [5, 5, 5], 5),
        ("1/(1/a + b/c)", 1, [5, 5, 5], 7),
        ("a*(b - c)*d/e", 1, [5] * 5, 9),
    ],
)
def test_everyday_shapes_are_found_in_a_short_form(law, low, high, nodes, noise, rng):
    X = rng.uniform(low, high, (300, np.size(high)))
    y = parse(law, "abcde"[: X.shape[1]]).evaluate(X)
    equation = search(X, y + noise * y.std() * rng.normal(size=300)).equation
    assert equation.nodes <= nodes
    assert equation.predict(X) == pytest.approx(y, abs=max(1e-8, noise) * y.std())


def test_a_reading_that_never_changes_between_repeats_counts_once(rng):
    length = np.repeat(np.linspace(0.2, 2, 10), 12)
    X = np.column_stack([length, 20 + 0.02 * np.arange(120) + rng.normal(0, 0.1, 120)])
    assert search(X, (2.006 * np.sqrt(length)).round(2)).equation.formula(2) == "2*sqrt(a)"


def test_copies_of_noise_do_not_make_a_law(rng):
    assert (
        search(np.tile(rng.normal(size=(80, 3)), (4, 1)), np.tile(rng.normal(size=80), 4)).equation.nodes == 1
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_spike_is_built_for_a_lone_wild_row(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (350, 2))
    y = 2 * X.prod(axis=1) + rng.normal(0, 0.05, 350) + np.r_[-(1000.0 ** (seed + 1)), np.zeros(349)]
    assert search(X, y).equation.formula(3) == "2*a*b"


def test_the_noise_is_stated_for_a_weight_of_one(rng):
    x, weights = rng.uniform(1, 5, 400), rng.uniform(50, 400, 400)
    problem = Problem(x[:, None], 3 * x + 2 * rng.normal(size=400) / weights**0.5, ("x",), weights=weights)
    assert fit(problem, REFINED.recipe(), 0).equation.noise.scale == pytest.approx(2, rel=0.1)
