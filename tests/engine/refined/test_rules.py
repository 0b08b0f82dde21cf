import itertools

import numpy as np
import pytest

from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.constraints.domain import Box
from symlab.engine.refined.constraints.enclosure import slope_bounds, value_bounds
from symlab.engine.refined.constraints.rules import nesting
from symlab.errors import InputError
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.expression.program import Program


def search(X, y, generations=5, errors=None, seed=0, **known):
    problem = Problem(X, y, ("x", "z")[: X.shape[1]], errors=errors)
    recipe = METHODS["refined"].recipe({"generations": generations}, knowledge=Knowledge(**known))
    return fit(problem, recipe, seed)


def random_program(rng, depth):
    if not depth:
        return (
            Program.variable(rng.integers(2)) if rng.random() < 0.7 else Program.constant(rng.integers(-3, 4))
        )
    name = rng.choice([name for name, operator in OPERATORS.items() if not operator.protects])
    return Program.apply(
        str(name), *(random_program(rng, rng.integers(depth)) for _ in range(OPERATORS[name].arity))
    )


@np.errstate(all="ignore")
def test_bounds_hold_every_value_and_every_slope_in_their_box():
    rng, bounded = np.random.default_rng(0), 0
    for _ in range(1500):
        program, low = random_program(rng, 3), rng.uniform(-4, 3, (1, 2))
        high = low + rng.exponential(1, (1, 2))
        points = rng.uniform(low, high, (200, 2))
        moved = np.column_stack([rng.uniform(low[0, 0], high[0, 0], 200), points[:, 1]])
        values = program.evaluate(points)
        slopes = (program.evaluate(moved) - values) / (moved - points)[:, 0]
        least, most = value_bounds(program, low, high)
        if np.isfinite(least + most).all() and np.abs(values).max() < 1e6:
            bounded += 1
            assert (values >= least - 1e-9).all() and (values <= most + 1e-9).all(), program
            least, most = slope_bounds(program, 0, low, high)
            assert not ((slopes < least - 1e-4) | (slopes > most + 1e-4)).any(), program
    assert bounded > 700


def test_a_fault_too_narrow_for_any_grid_is_found():
    box = Box(np.array([0.0, 1.0]), np.array([10.0, 2.0]))
    dip = parse("x + z - 9*exp(-((x - 3.14159)/1e-5)^2)", ["x", "z"])
    pole = parse("z/(x - 3.14159)^2", ["x", "z"])
    assert box.is_positive(dip, False) and box.is_increasing(dip, 0, False) and box.is_finite(pole, False)
    assert not (box.is_positive(dip, True) or box.is_increasing(dip, 0, True) or box.is_finite(pole, True))
    tame = parse("sqrt(x)*z + x*z/(x + z) + step(x - 2)", ["x", "z"])
    assert box.is_finite(tame, True) and box.is_positive(tame, True) and box.is_increasing(tame, 0, True)


@pytest.mark.parametrize(
    ("formula", "depth"), [("sqrt(x)^3", 0), ("exp(-x^2)", 1), ("sin(2^x)", 2), ("log(2)*x", 0)]
)
def test_nesting_counts_functions_of_variables(formula, depth):
    assert nesting(parse(formula, ["x"])) == depth


LAWS = ["sin(2*x)*z", "x^2 - 3*x + 2*z", "z/(4.2 - x)", "sqrt(3.5 - x) - 1/z", "exp(sin(x))", "log(x)/z"]
RULES = [("increasing:x",), ("decreasing:x", "uses:z"), ("positive",), ("nesting:0", "increasing:z"), ()]


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 7])
def test_no_returned_equation_breaks_a_rule_on_a_dense_grid(seed):
    rng = np.random.default_rng(seed)
    X, rules = rng.uniform([0.5, 1], [3, 2], (60, 2)), RULES[seed % len(RULES)]
    y = parse(LAWS[seed % len(LAWS)], ["x", "z"]).evaluate(X) + rng.normal(0, 0.02 * (seed % 2), 60)
    template = "A*z + ?(x)" if seed == 7 else None
    found = search(X, y, 4, seed=seed, require=rules, domain={"x": (0, 5)}, template=template)
    grid = np.array(
        list(itertools.product(np.linspace(0, 5, 1001), np.linspace(*np.sort(X[:, 1])[[0, -1]], 21)))
    )
    for equation in (found.equation, *found.rivals, *(point.equation for point in found.front)):
        values = equation.predict(grid).reshape(1001, 21)
        holds = {
            "increasing:x": np.diff(values, axis=0).min() > -1e-9,
            "decreasing:x": np.diff(values, axis=0).max() < 1e-9,
            "increasing:z": np.diff(values, axis=1).min() > -1e-9,
            "positive": values.min() >= 0,
            "uses:z": "z" in equation.variables,
            "nesting:0": not {"sin", "cos", "exp", "log", "tanh", "abs"} & set(equation.program.postfix),
        }
        assert np.isfinite(values).all() and all(holds[rule] for rule in rules), equation


def test_a_rule_binds_an_exact_fit_and_the_result_says_so():
    X = np.linspace(0, 3, 50)[:, None]
    found = search(X, (X[:, 0] - 1) ** 2, require=("increasing:x",))
    assert (np.diff(found.equation.predict(np.linspace(0, 3, 3001)[:, None])) >= -1e-12).all()
    assert '"increasing:x"' in found.remarks[0]


def test_a_column_that_is_asked_for_is_used_and_the_result_says_if_it_was_not_needed():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (60, 2))
    found = search(X, 3 * X[:, 0] + rng.normal(0, 0.02, 60), require=("uses:z",))
    assert found.equation.nodes <= 8
    assert "z" in found.equation.variables and "do not call for" in found.remarks[0]


def test_a_law_that_obeys_is_found_as_without_the_rules():
    X = np.random.default_rng(0).uniform(1, 3, (80, 2))
    y = X[:, 0] ** 2 / X[:, 1]
    assert search(X, y, require=("increasing:x", "positive")).equation == search(X, y).equation


def test_a_form_that_ends_short_of_the_domain_keeps_its_shape_and_moves_its_end():
    rng, x = np.random.default_rng(0), np.geomspace(1500, 8500, 42)
    truth = 2e19 * (1 - x / 12000) ** 7.3 / x**5.25
    errors = 0.06 * np.sqrt(truth * truth[0]) * 0.02
    y = truth + errors * rng.normal(size=42)
    found = search(x[:, None], y, 15, errors, domain={"x": (1500, 13000)}).equation
    assert (np.diff(found.predict(np.linspace(1500, 13000, 500)[:, None])) < 0).all()
    assert np.sum(((found.predict(x[:, None]) - y) / errors) ** 2) < 55 and len(found.parameters) <= 4


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({"require": ("convex:x",)}, "no rule"),
        ({"require": ("increasing",)}, "no rule"),
        ({"require": ("increasing:w",)}, "not a feature"),
        ({"require": ("nesting:a",)}, "whole number"),
        ({"require": ("increasing:x", "decreasing:x")}, "both increase and decrease"),
        ({"require": ("positive",)}, "negative on every row"),
        ({"require": ("nesting:1",), "template": "exp(sin(x))*?"}, "template itself nests 2"),
        ({"require": ("uses:z",), "template": "A*?(x)"}, "may not use"),
        ({"domain": {"x": (3, 1)}}, "lower one first"),
        ({"domain": {"x": (-1, 3)}, "template": "log(x) + ?(z)"}, "obeys every rule"),
    ],
)
def test_a_rule_that_cannot_be_met_is_explained(known, cause):
    X = np.random.default_rng(0).uniform(1, 3, (30, 2))
    with pytest.raises(InputError, match=cause):
        search(X, -X.sum(axis=1), 1, **known)
