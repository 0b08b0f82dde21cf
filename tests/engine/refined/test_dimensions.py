import numpy as np
import pytest
from scipy import constants

from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.engine.refined.constraints.units.quantities import read_constant
from symlab.errors import InputError
from symlab.expression.formula import parse_formula
from symlab.model import Equation, Parameters


def search(columns, y, units, target_unit, generations=4, **known):
    knowledge = Knowledge(**{"require": ("units",), "units": units, "target_unit": target_unit} | known)
    problem = Problem(np.column_stack(list(columns.values())), y, tuple(columns))
    return fit(problem, METHODS["refined"].recipe({"generations": generations}, knowledge=knowledge), 0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_units_alone_give_the_pendulum_from_four_rows(rng):
    L, g, m = rng.uniform(1, 9, (3, 4))
    period = 2 * np.pi * np.sqrt(L / g) * rng.normal(1, 0.02, 4)
    found = search({"L": L, "g": g, "m": m}, period, {"L": "m", "g": "m/s^2", "m": "kg"}, "s").equation
    assert found.formula(symbols=True) == "c0*sqrt(L/g)" and found.values["c0"] == pytest.approx(
        6.28, rel=0.03
    )


def test_a_named_constant_is_converted_to_the_columns_units_and_is_not_fitted(rng):
    t, v = rng.uniform(1, 5, 50), rng.uniform(3e4, 2.7e5, 50)
    y = t / np.sqrt(1 - (1000 * v / constants.c) ** 2) * rng.normal(1, 0.01, 50)
    found = search({"t": t, "v": v}, y, {"t": "ns", "v": "km/s"}, "ns", constants=("c",)).equation
    assert found.formula(symbols=True) == "t/sqrt(1 - (v/c)**2)"
    assert found.parameters["c"] == (pytest.approx(299792.458, rel=1e-12), 0)


@pytest.mark.parametrize("known", [{}, {"template": "A*?"}, {"require": ("units", "positive")}])
def test_every_equation_scales_with_a_change_of_units_even_if_the_rows_do_not(rng, known):
    x, L, t = rng.uniform(1, 4, (3, 60))
    y = x**1.3 + np.sin(L) + t
    found = search({"x": x, "L": L, "t": t}, y, {"x": "m", "L": "m", "t": "s"}, "m/s", **known)
    X = np.column_stack([x, L, t])
    for equation in (found.equation, *found.rivals, *(point.equation for point in found.front)):
        assert equation.predict(X * [100, 100, 7]) == pytest.approx(equation.predict(X) * 100 / 7), equation


def test_a_template_may_use_a_constant_and_settles_its_holes_unit(rng):
    m, z, h = rng.uniform(1, 4, (3, 40))
    y = m * constants.g * (z + h) * rng.normal(1, 0.01, 40)
    units = {"m": "kg", "z": "m", "h": "m"}
    found = search({"m": m, "z": z, "h": h}, y, units, "J", constants=("g",), template="m*g*?(z, h)")
    assert found.equation.formula(symbols=True) in ("m*g*(z + h)", "m*g*(h + z)")


@pytest.mark.parametrize(
    ("text", "value"),
    [("h", constants.h), ("G", constants.G), ("k_B", constants.k), ("e", constants.e), ("L = 2.5 cm", 0.025)],
)
def test_constants_have_their_values(text, value):
    assert read_constant(text)[1].size == pytest.approx(value, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("units", "target_unit", "known", "cause"),
    [
        ({"x": "m", "t": "s"}, "kg", {}, "No product of"),
        ({"x": "m"}, None, {}, 'needs a unit for "t", the target'),
        ({"x": "m", "t": "degC"}, "m", {}, "arbitrary zero"),
        ({"x": "m", "t": "wobbles"}, "m", {}, "not a known one"),
        ({"x": "m", "t": "s"}, "m", {"template": "(x + t)*?"}, "do not agree"),
        ({"x": "m", "t": "s"}, "m", {"constants": ("q",)}, "not a constant"),
        ({"x": "m", "t": "s"}, "m", {"constants": ("t = 1 s",)}, "is taken"),
    ],
)
def test_units_that_cannot_work_are_explained(rng, units, target_unit, known, cause):
    x, t = rng.uniform(1, 2, (2, 20))
    with pytest.raises(InputError, match=cause):
        search({"x": x, "t": t}, x * t, units, target_unit, **known)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A*exp(-t/tau) + b", {"A": "mV", "tau": "µs", "b": "mV"}),
        ("a*x^2/t + k*sin(w*t + phi)", {"a": "µs mV/cm^2", "k": "mV", "w": "1/µs", "phi": ""}),
        ("a*x^p", {"a": "mV/cm^1.5", "p": ""}),
        ("a*b*t + k*u", {}),
    ],
)
def test_each_parameter_has_the_unit_that_the_columns_settle(text, expected):
    program, positions = parse_formula(text, ["t", "x", "u"]).write_out({"p": 1.5}, {})
    equation = Equation(program, ("t", "x", "u"), parameters=Parameters.unfitted(program, positions))
    assert parameter_units(equation, {"t": "us", "x": "cm"}, "mV") == expected
