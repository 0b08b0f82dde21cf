"""Differential equations, against SciPy's integrator and its least squares."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from typer.testing import CliRunner

import symlab
from symlab import InputError, fit_formula, load_dataset, load_preset
from symlab.cli import app
from symlab.engine.refined.settings import REFINED
from symlab.study.dynamics.search import search_system
from symlab.study.dynamics.traces import Traces

SWING = "x'' = -k*sin(x) - g*x'"


def solved(rates, start, times):
    return solve_ivp(rates, times[[0, -1]], start, "LSODA", times, rtol=1e-10, atol=1e-12).y


def swing(times, k=4.0, g=0.2, x0=2.0, v0=0.0):
    return solved(lambda t, y: (y[1], -k * np.sin(y[0]) - g * y[1]), (x0, v0), times)[0]


def pendulum(seed=0, rows=200):
    rng = np.random.default_rng(seed)
    t = np.r_[0, np.sort(np.linspace(0.1, 15, rows - 1) + rng.uniform(-0.03, 0.03, rows - 1))]
    return {"t": t, "x": rng.normal(swing(t), 0.03)}


def searched(data, targets=(), **options):
    return search_system(Traces.of(load_dataset(data, time="t", **options)), targets, REFINED.recipe(), 0)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_a_typed_equation_gets_scipys_values_and_errors_on_uneven_times_without_starts():
    data = pendulum()
    values, covariance = curve_fit(swing, data["t"], data["x"], [4, 0.2, 2, 0.01], epsfcn=1e-10)
    fit = fit_formula(SWING, data, time="t", noise="constant")
    found = np.array([fit.parameters[name] for name in ("k", "g", "x(0)", "x'(0)")])
    assert np.abs(found[:, 0] - values).max() < 1e-3 and not fit.warnings
    assert found[:, 1] == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.03)


def test_the_errors_cover_the_true_values():
    fits = [fit_formula(SWING, pendulum(seed, 100), time="t").parameters for seed in range(40)]
    pulls = [
        (fit[name].value - true) / fit[name].error
        for fit in fits
        for name, true in {"k": 4, "g": 0.2, "x(0)": 2}.items()
    ]
    assert 0.8 < np.sqrt(np.mean(np.square(pulls))) < 1.25


def test_each_trace_gets_the_errors_that_are_named_after_it_and_each_parameter_its_unit(tmp_path):
    t, rng = np.linspace(0, 10, 100), np.random.default_rng(0)
    x, v = solved(lambda t, y: (y[1], -4 * y[0] - 0.3 * y[1]), (1, 0), t)
    data = {
        "t [s]": t,
        "x [m]": rng.normal(x, 0.02),
        "dx": 0.02 + 0 * t,
        "v [m/s]": rng.normal(v, 0.1),
        "v_err": 0.1 + 0 * t,
    }
    for errors in (["dx"], ["dx", "v_err"], ["v_err", "dx"]):
        fit = fit_formula("x' = v; v' = -k*x - g*v", data, time="t", errors=errors)
        assert fit.noises["x"].is_known and fit.noises["v"].is_known == (len(errors) > 1) and not fit.warnings
    assert fit.units == {"k": "1/s^2", "g": "1/s", "x(0)": "m", "v(0)": "m/s"}
    (solution,) = (line for line in symlab.plot_traces(fit).axes[0].lines[:2] if line.get_marker() != ".")
    assert np.interp(t, *solution.get_data()) == pytest.approx(x, abs=0.02)
    with pytest.raises(InputError, match="could belong to any"):
        load_dataset(data | {"noise": data["dx"]}, time="t", errors="noise")
    with pytest.raises(InputError, match="--time"):
        fit_formula("x'' = -k*x", data)


def test_a_wrong_equation_is_said_to_miss():
    assert "pattern" in fit_formula("x'' = -k*x - g*x'", pendulum(), time="t").verdict


def test_a_state_may_be_unmeasured():
    t = np.linspace(0, 12, 120)
    daughter = solved(lambda t, y: (-0.9 * y[0], 0.9 * y[0] - 0.25 * y[1]), (5, 0), t)[1]
    data = {"t": t, "d": np.random.default_rng(0).normal(daughter, 0.02)}
    fit = fit_formula("p' = -a*p; d' = a*p - b*d", data, time="t", fix={"p(0)": 5})
    assert [fit.parameters[name].value for name in "ab"] == pytest.approx([0.9, 0.25], rel=0.03)


def test_a_long_chaotic_trace_is_fitted_in_stretches():
    t = np.linspace(0, 30, 1500)
    rows = solved(
        lambda t, y: (10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]),
        (1, 3, 20),
        t,
    )
    data = {"t": t} | dict(zip("xyz", np.random.default_rng(0).normal(rows, 0.3), strict=True))
    fit = fit_formula("x' = s*(y - x); y' = x*(r - z) - y; z' = x*y - b*z", data, time="t")
    assert [fit.parameters[name].value for name in "srb"] == pytest.approx([10, 28, 8 / 3], rel=0.01)
    assert len(fit.system.pieces) > 1 and not fit.warnings


def test_a_stiff_system_is_fitted():
    t = np.linspace(0, 5, 100)
    rows = solved(lambda t, y: (-0.7 * y[0], 900 * (y[0] ** 2 - y[1])), (2, 4), t)
    data = {"t": t} | dict(zip("xy", np.random.default_rng(0).normal(rows, 0.01), strict=True))
    fit = fit_formula("x' = -a*x; y' = 900*(b*x^2 - y)", data, time="t")
    assert [fit.parameters[name].value for name in "ab"] == pytest.approx([0.7, 1], rel=0.02)


@pytest.mark.parametrize(
    ("equations", "change", "cause"),
    [
        ("x' = 1000 + x^2", {}, "blows up|stiff"),
        (SWING, {"t": np.repeat(np.arange(100.0), 2)}, "more than once"),
        (SWING, {"x": np.sin(2.2 * np.arange(200))}, "rows in a period"),
        ("x = a*t", {}, "write each equation as"),
        ("q' = -q", {}, "is a column"),
        ("x'' = -k*sinn(x)", {}, "In the equation for x''"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(equations, change, cause):
    with pytest.raises(InputError, match=cause):
        fit_formula(equations, pendulum() | change, time="t")


def test_a_search_finds_the_second_order_equation_and_its_file_is_simulated_and_exported(tmp_path):
    table, model = tmp_path / "swing.csv", tmp_path / "swing.json"
    pd.DataFrame(pendulum()).to_csv(table, index=False)
    (equation,) = json.loads(run("search", table, "--time", "t", "--json", "--out", model))["equations"]
    assert equation["target"] == "x''" and "sin(x)" in equation["formula"] and equation["nodes"] <= 10
    t = np.linspace(0, 5, 11)
    printed = pd.read_csv(
        io.StringIO(run("simulate", model, "--start", "x=1", "--start", "x'=0", "--times", "0:5:11"))
    )
    assert printed["x"].to_numpy() == pytest.approx(swing(t, x0=1), abs=0.02)
    exec(run("export", model), module := {})
    assert solved(module["rhs"], (1, 0), t)[0] == pytest.approx(printed["x"], abs=1e-6)
    assert "{x''} &=" in run("export", model, "--format", "latex")
    with pytest.raises(InputError, match="simulate"):
        symlab.load_model(model)


def test_trajectories_share_their_equations_and_some_are_left_out_for_the_score():
    t, rng = np.linspace(0, 8, 60), np.random.default_rng(0)
    frames = [
        pd.DataFrame(
            {"run": name, "t": t, "n": rng.normal(solved(lambda t, y: y - 0.2 * y**2, [n], t)[0], 0.02)}
        )
        for name, n in zip("abcd", (0.2, 1, 9, 3), strict=True)
    ]
    dataset = load_dataset(pd.concat(frames).sample(frac=1, random_state=0), time="t", groups="run")
    found = symlab.run_search(dataset, load_preset())
    solution = found.system.simulate(t, {"n": 7})["n"]
    assert solution == pytest.approx(solved(lambda t, y: y - 0.2 * y**2, [7], t)[0], rel=0.01)
    assert found.summary()["test"]["rows"] == 60 and found.summary()["test"]["rmse"]["n"] < 0.03


def test_columns_that_are_no_targets_drive_the_equations():
    t = np.linspace(0, 20, 300)

    def drive(t):
        return np.sin(t) + np.cos(0.37 * t)

    charge = solved(lambda t, y: 2 * drive(t) - 0.8 * y, [0], t)[0]
    found = searched({"t": t, "u": drive(t), "q": np.random.default_rng(0).normal(charge, 0.01)}, ["q"])
    assert found.system.inputs == ("u",) and found.system.states == ("q",)
    assert found.system.sides[0].program.evaluate(np.array([[0.0, 1, 3]])) == pytest.approx(5.2, rel=0.01)


def test_a_simulation_that_blows_up_says_where():
    t = np.linspace(0, 0.8, 40)
    system = fit_formula("x' = a*x^2", {"t": t, "x": 1 / (1 - t)}, time="t").system
    with pytest.raises(InputError, match=r"t = (1|0\.9999)"):
        system.simulate([0, 2])


def test_a_file_of_version_1_opens_and_simulates():
    system = symlab.load_system(Path(__file__).parents[1] / "fixtures" / "system-version-1.json")
    assert system.simulate([0, 1, 2], {"x": 8})["x"] == pytest.approx([8, 4, 2], rel=1e-5)
