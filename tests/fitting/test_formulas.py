"""Fits of typed formulas, against NIST's certified values, SciPy, Minuit and simulation."""

import os
from dataclasses import replace

import nist
import numpy as np
import pytest
from scipy.optimize import curve_fit, least_squares

from symlab.errors import InputError
from symlab.export import export
from symlab.expression.formula import parse_formula
from symlab.expression.parser import parse
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.fit import fit_parameters
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods import Measurements
from symlab.model import Model
from symlab.model.file import model_from_text, model_to_text


def fit(text, x, y, errors=None, noise="auto", constraints=None, **more):
    observed = Observations(np.reshape(x, (len(y), -1)), Measurements(y, errors), **more)
    formula = parse_formula(text, ["x", "run"][: observed.X.shape[1]])
    return fit_parameters(formula, observed, noise, constraints).equation


@pytest.mark.skipif(not nist.FOLDER.is_dir() and not os.environ.get("CI"), reason="NIST's files are absent")
def test_nists_problems_give_the_certified_results_from_both_starts_and_from_none():
    problems = {path.stem: nist.read(path) for path in nist.FOLDER.glob("*.dat")}
    assert len(problems) == 27
    for name, (text, columns, table, squares) in problems.items():
        y, names = columns.pop("y"), [f"b{number + 1}" for number in range(len(table))]
        formula = parse_formula(text, list(columns))
        observed = Observations(np.column_stack(list(columns.values())), Measurements(y))
        for starts in table.T[:2]:
            constraints = dict(zip(names, map(Constraint, starts), strict=True))
            found = fit_parameters(formula, observed, "constant", constraints).equation.parameters
            assert [found[b].value for b in names] == pytest.approx(table[:, 2], rel=1e-5, abs=0), name
            assert [found[b].error for b in names] == pytest.approx(table[:, 3], rel=1e-2, abs=0), name
        guessed = fit_parameters(formula, observed, "constant").equation
        assert ((guessed.predict(columns) - y) ** 2).sum() < 1.01 * squares, name


@pytest.mark.parametrize(
    ("text", "truth", "low", "high", "noise"),
    [
        ("A*exp(-x/tau) + c", {"A": 3e-9, "tau": 4.7e-6, "c": 2e-10}, 0, 3e-5, 3e-11),
        ("N/((x^2 - M^2)^2 + M^2*G^2)", {"N": 2e42, "M": 91.19e9, "G": 2.5e9}, 60e9, 120e9, 0.5),
        ("c + A*exp(-(x - m)^2/(2*s^2))", {"c": 5, "A": 100, "m": 661.7, "s": 3}, 0, 1000, 1),
        ("A*sin(w*x + p)*exp(-x/T)", {"A": 2, "w": 1700, "p": -2, "T": 0.08}, 0, 0.1, 0.05),
        ("a/(1 + exp(-(x - x0)/w))", {"a": 7, "x0": 1.7e9 + 4e4, "w": 3e3}, 1.7e9, 1.7e9 + 1e5, 0.1),
        ("a*(1 - x/13000)^b/(x/13000)^c", {"a": 2e-3, "b": 8, "c": 5}, 1500, 8000, 0.001),
        ("a*(1 - x/Tc)^b", {"a": 2e5, "Tc": 1043, "b": 0.36}, 300, 1040, 1e3),
    ],
)
def test_starts_are_found_in_any_units(text, truth, low, high, noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(low, high, 600)
    y = parse_formula(text, ["x"]).write_out(truth, {})[0].evaluate(x[:, None]) + rng.normal(0, noise, len(x))
    found = fit(text, x, y).parameters
    assert all(
        abs(found[name].value - value) < 4 * found[name].error < abs(value) for name, value in truth.items()
    )


def test_an_outlier_does_not_attract_the_peak_that_is_fitted_without_it():
    rng, x = np.random.default_rng(1), np.linspace(0, 10, 200)
    y = 4 * np.exp(-((x - 3) ** 2)) + rng.normal(0, 0.1, 200)
    y[150] = 999
    beside = fit("A*exp(-(x - m)^2/w)", x, y).parameters.beside["without_outliers"]
    assert [value for value, _ in beside.values()] == pytest.approx([4, 3, 1], rel=0.05)
    equation = fit("A*exp(-(x - m)^2/w)", x, y, noise="robust")
    assert equation.parameters.numbers == pytest.approx([4, 3, 1], rel=0.05)
    assert equation.noise.wild == 1


@pytest.mark.parametrize(("degree", "low", "span"), [(4, 1000, 100), (1, 1.7e9, 60)])
def test_a_polynomial_far_from_zero_has_numpys_coefficients_and_errors(degree, low, span):
    x = np.linspace(low, low + span, 50)
    y = np.cos(3 * (x - low) / span) + np.random.default_rng(7).normal(0, 0.01, 50)
    found = fit(" + ".join(f"c{n}*x^{n}" for n in range(degree + 1)), x, y, noise="constant").parameters
    centred, spread = np.polyfit((x - low) / span, y, degree, cov=True)
    assert found.numbers[-1] * span**degree == pytest.approx(centred[0], rel=1e-5)
    assert found.errors[-1] * span**degree == pytest.approx(spread[0, 0] ** 0.5, rel=1e-4)


@pytest.mark.parametrize("text", ["A*exp(-x/w)", "A*exp(-(x - 12)^2/w)"])
@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda means, rng: rng.poisson(10 * means) / 10, id="normalised"),
        pytest.param(lambda means, rng: np.round(means * rng.normal(1, 0.03, 100), 1), id="rounded"),
        pytest.param(lambda means, rng: (means > 0.5) * means * rng.normal(1, 0.05, 100), id="suppressed"),
    ],
)
def test_many_equal_readings_do_not_make_the_others_wild(text, read):
    x, truth = np.linspace(0, 30, 100), {"A": 40, "w": 2}
    means = parse_formula(text, ["x"]).write_out(truth, {})[0].evaluate(x[:, None])
    for seed in range(3):
        equation = fit(text, x, read(means, np.random.default_rng(seed)))
        assert equation.noise.wild < 4 and equation.values == pytest.approx(truth, rel=0.15)


@pytest.mark.parametrize("text", ["A*exp(-x/w)", "A*exp(-(x - 12)^2/w)"])
def test_empty_bins_leave_a_histogram_to_poissons_likelihood(text):
    x, truth = np.linspace(0, 30, 100), {"A": 40, "w": 2}
    means = parse_formula(text, ["x"]).write_out(truth, {})[0].evaluate(x[:, None])
    for seed in range(3):
        equation = fit(text, x, 1.0 * np.random.default_rng(seed).poisson(means))
        assert equation.noise.kind == "poisson" and equation.values == pytest.approx(truth, rel=0.25)


def test_a_step_is_placed_between_the_right_rows():
    rng = np.random.default_rng(6)
    x = rng.uniform(300, 900, 3000)
    equation = fit("a*step(x - m) + b", x, 2.0 * (x > 450) + rng.normal(0, 0.1, 3000))
    assert ((x > equation.values["m"]) == (x > 450)).all()


def test_fixed_and_bounded_parameters_give_what_scipy_gives():
    rng, x = np.random.default_rng(2), np.linspace(0, 5, 40)
    y, errors = 9 * np.exp(-x / 2) + 1 + rng.normal(0, 0.1, 40), np.full(40, 0.1)
    found = fit("A*exp(-x/tau) + c", x, y, errors, constraints={"c": Constraint.fixed(1)}).parameters
    values, spread = curve_fit(lambda x, a, t: a * np.exp(-x / t) + 1, x, y, (9, 2), errors, True)
    assert found.numbers == pytest.approx([*values, 1], rel=1e-6)
    assert np.array(found.covariance) == pytest.approx(np.pad(spread, (0, 1)), rel=1e-4)
    found = fit("A*exp(-x/tau) + c", x, y, errors, constraints={"tau": Constraint(None, 0, 1.9)}).parameters
    values = curve_fit(lambda x, a, t, c: a * np.exp(-x / t) + c, x, y, bounds=(0, [99, 1.9, 99]))[0]
    assert found.numbers == pytest.approx(values, rel=1e-6)


def test_errors_on_x_give_the_orthogonal_distance_fit():
    rng, true_x = np.random.default_rng(3), np.linspace(1, 5, 30)
    dx, dy = rng.uniform(0.05, 0.2, 30), np.full(30, 0.3)
    x, y = rng.normal(true_x, dx), rng.normal(2 * true_x**1.7, dy)
    found = fit("a*x^b", x, y, dy, input_errors={0: dx}).parameters
    full = least_squares(lambda p: np.r_[(y - p[0] * p[2:] ** p[1]) / dy, (x - p[2:]) / dx], [2, 1.7, *x])
    assert found.numbers == pytest.approx(full.x[:2], rel=1e-4)
    assert found.errors == pytest.approx(
        np.sqrt(np.linalg.inv(full.jac.T @ full.jac).diagonal()[:2]), rel=1e-3
    )


def test_a_steep_spectrum_is_averaged_over_each_bin():
    edges = np.geomspace(1, 100, 9)
    low, high = edges[:-1], edges[1:]
    y = 7 * (low**-4 - high**-4) / 4 / (high - low)
    found = fit("a*x^-n", np.sqrt(low * high), y, 0.01 * y, bins={0: (low, high)}).parameters
    assert found.numbers == pytest.approx([7, 5], rel=1e-6)


def test_groups_with_labels_have_their_own_peaks_and_keep_them_in_files_and_exports():
    rng, labels = np.random.default_rng(4), tuple("abcdefgh")
    run, x, places = np.repeat(np.arange(8), 50), rng.uniform(0, 100, 400), rng.uniform(10, 90, 8)
    y = (run + 2) * np.exp(-(((x - places[run]) / 6) ** 2)) + rng.normal(0, 0.05, 400)
    equation = fit("A[run]*exp(-((x - m[run])/s)^2)", np.c_[x, run], y, labels={1: labels})
    assert [equation.parameters[f"m[{label}]"].value for label in labels] == pytest.approx(places, abs=0.5)
    model = model_from_text(model_to_text(Model((equation,), "y")))
    assert model.equations[0].formula(1) == "A[run]*exp(-((x - m[run])/6)**2)"
    assert r"A\left[\text{run}\right]" in model.equations[0].typeset().latex()
    exec(export(model, "python"), exported := {})
    for predict in (model.predict, exported["predict"]):
        values = predict({"x": places[[1, 1]], "run": ["b", "z"]})
        assert values == pytest.approx([3, np.nan], abs=0.1, nan_ok=True)


def test_an_edited_program_keeps_nothing_of_the_fit():
    x = np.arange(1.0, 9)
    equation = fit("a*x", x, 2.5 * x + np.sin(x))
    longer = parse(f"{equation.formula()} + x", ["x"])
    for edited in (equation.with_program(longer), replace(equation, program=parse("3*x", ["x"]))):
        assert edited.parameters is edited.noise is None


@pytest.mark.parametrize(
    ("rows", "draw"),
    [
        (8, lambda f, rng: f + rng.normal(0, 2, f.shape)),
        (60, lambda f, rng: f * rng.normal(1, 0.1, f.shape)),
        (60, lambda f, rng: 1.0 * rng.poisson(f)),
    ],
)
def test_intervals_and_bands_cover_what_they_say_in_each_part_of_the_range(rows, draw):
    rng, x, new = np.random.default_rng(5), np.linspace(0, 3, rows), np.linspace(0, 3, 40)
    truth, measured, curve = 900 * np.exp(-new), [], []
    for _ in range(100):
        constraints = {"A": Constraint(900), "k": Constraint(1)}
        model = Model((fit("A*exp(-k*x)", x, draw(900 * np.exp(-x), rng), constraints=constraints),), "y")
        (low, high), y = model.interval({"x": new}), draw(truth, rng)
        measured.append((low <= y) & (y <= high))
        low, high = model.band({"x": new}, 0.68)
        curve.append((low <= truth) & (truth <= high))
    assert np.reshape(measured, (-1, 4, 10)).mean(axis=(0, 2)) == pytest.approx([0.9] * 4, abs=0.05)
    assert np.mean(curve) == pytest.approx(0.68, abs=0.09)


def test_a_formula_without_a_value_names_a_row():
    with pytest.raises(InputError, match="where x = -1"):
        fit("a*log(x)", np.array([-1.0, 1, 2, 3]), np.array([1.5, 1, 2, 3]))
