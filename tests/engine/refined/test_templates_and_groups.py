import numpy as np
import pytest

from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Knowledge, Problem
from symlab.errors import InputError
from symlab.expression.parser import parse


def search(problem, generations=12, **known):
    return fit(
        problem, METHODS["refined"].recipe({"generations": generations}, knowledge=Knowledge(**known)), 0
    )


def sampled(formula, noise=0.01, rows=200, **ranges):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.uniform(*ends, rows) for ends in ranges.values()])
    y = parse(formula, list(ranges)).evaluate(X)
    return Problem(X, y + noise * y.std() * rng.normal(size=rows), tuple(ranges))


def family(curve, groups=5, rows=30):
    rng = np.random.default_rng(2)
    run, t = np.repeat(np.arange(groups), rows), rng.uniform(0, 8, groups * rows)
    y = curve(t, run)
    return Problem(np.column_stack([t, run]), y + 0.01 * y.std() * rng.normal(size=len(y)), ("t", "run"))


def test_the_known_part_stays_as_typed_and_the_hole_keeps_to_its_variables():
    problem = sampled("sin(37*t)*exp(-t/0.73)*2.6*p/q", t=(0, 2), p=(1, 5), q=(1, 3), z=(0, 1))
    found = search(problem, template="sin(37*t)*exp(-t/tau)*?(p, q)")
    assert found.equation.formula(symbols=True) == "sin(37*t)*exp(-t/tau)*(c0*p/q)"
    tau, error = found.equation.parameters["tau"]
    assert abs(tau - 0.73) < 3 * error < 0.01
    for point in found.front:
        assert point.equation.formula(symbols=True).startswith("sin(37*t)*exp(-t/tau)")
        assert "z" not in point.equation.variables


@pytest.mark.parametrize(
    ("law", "template", "expected"),
    [
        ("2.6*exp(-t)*p^2", "A*exp(-t)*?(p)", {"A": 2.6}),
        ("1.7 + t + p^2", "b + t + ?(p)", {"b": 1.7}),
        ("1/(1 + exp(-(t - p^2)/0.83))", "1/(1 + exp(-?/T))", {"T": 0.83}),
    ],
)
def test_a_hole_repeats_no_parameter_of_the_template(law, template, expected):
    found = search(sampled(law, t=(0, 3), p=(0.5, 2)), template=template).equation
    assert found.values == pytest.approx(expected, rel=0.02)


def test_two_holes_are_filled_exactly():
    problem = sampled("x^2*exp(-t/1.3) + log(z)", noise=0, t=(0, 2), x=(1, 3), z=(1, 9))
    found = search(problem, template="?(x)*exp(-t/tau) + ?(z)").equation
    assert found.formula(6) == "x**2*exp(-t/1.3) + log(z)"


def test_a_definition_in_a_hole_is_shown_by_name():
    problem = sampled("t/(1 + (x - 2.3)^4)", t=(1, 2), x=(0, 5))
    found = search(problem, template="t*?(x)", definitions=("bump(u) = 1/(1 + u^4)",)).equation
    assert found.formula(2).endswith("t*bump(x - 2.3)") or found.formula(2).endswith("t*bump(2.3 - x)")


def test_groups_share_what_is_equal_and_keep_what_differs():
    amplitudes = np.array([1.3, 2.1, 4.4, 2.9, 3.3])
    found = search(family(lambda t, run: amplitudes[run] * np.exp(-t / 2.7)), 4, per_group="run").equation
    assert found.formula(symbols=True) == "c0[run]*exp(-c1*t)" and found.nodes == 7
    assert found.parameters.numbers == pytest.approx([*amplitudes, 1 / 2.7], rel=0.03)
    assert np.isnan(found.predict(np.array([[1.0, 9.0]]))).all()


def test_a_form_is_spelt_so_that_groups_share_a_threshold():
    slopes = np.array([1.3, 2.1, 4.4, 2.9, 3.3])
    found = search(family(lambda t, run: slopes[run] * (t - 3.37)), 2, per_group="run").equation
    assert found.formula(3) == "c0[run]*(t - 3.37)"


def test_a_group_beyond_those_compared_keeps_a_value_of_its_own():
    def curve(t, run):
        return (1 + 0.1 * run) * t + 1.7 + 3 * (run == 14)

    found = search(family(curve, groups=15, rows=8), 2, per_group="run").equation
    assert found.predict(np.array([[0.0, 0], [0.0, 14]])) == pytest.approx([1.7, 4.7], abs=0.2)


def test_a_template_may_say_by_hand_what_each_group_has():
    offsets = np.array([1.3, -2.1, 4.4, 0.2, 3.3])
    found = search(family(lambda t, run: offsets[run] + t**2), 3, template="b[run] + ?").equation
    assert found.formula(symbols=True) == "b[run] + t**2"


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({"template": "A*exp(-T/tau)*?"}, "names no column"),
        ({"template": "a + b"}, "names no column"),
        ({"template": "?(w)"}, "w"),
        ({"template": "run*?", "per_group": "run"}, "names the groups"),
        ({"template": "log(-t)*?"}, "no value on some row"),
        ({"per_group": "t"}, "at most 100"),
        ({"constants": ("c",)}, "serves only in a template"),
        ({"require": ("uses:run",), "per_group": "run"}, "may not use"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(known, cause):
    with pytest.raises(InputError, match=cause):
        search(family(lambda t, run: t + run), **known)


def test_the_papers_methods_refuse_a_template():
    with pytest.raises(InputError, match="cannot take a template"):
        METHODS["classic"].recipe(knowledge=Knowledge(template="A*?"))
