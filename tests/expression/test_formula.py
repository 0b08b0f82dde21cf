"""The formula language: parameters, groups, holes and definitions."""

import numpy as np
import pytest

from symlab.errors import InputError
from symlab.expression.formula import Unknown, formula_of, parse_formula
from symlab.expression.parser import parse, parse_definitions
from symlab.model import Equation

COLUMNS = ("t", "x", "run")
LEVELS = {2: {"3": 3.0, "7": 7.0, "8": 8.0}}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2*pi*sqrt(x/g)", ["g"]),
        ("A*exp(-t/T) + e", ["A", "T", "e"]),
        ("e^(-(x - x0)^2/σ)", ["x0", "σ"]),
        ("y = a*X1 + X9", ["a", "X9"]),
        ("f(t) = a*t", ["a"]),
    ],
)
def test_a_name_that_is_not_exactly_a_column_is_a_parameter(text, names):
    assert [unknown.name for unknown in parse_formula(text, COLUMNS).unknowns] == names


def test_a_parameter_for_each_group_has_no_value_in_any_other_group():
    formula = parse_formula("A[run]*exp(-t/tau) + A[run]", COLUMNS)
    program, positions = formula.write_out({"A[3]": 2, "A[7]": 5, "A[8]": -1, "tau": 4}, LEVELS)
    X = np.array([[1.0, 0, 7], [2, 0, 3], [0, 0, 8], [1, 0, 4]])
    expected = np.array([5, 2, -1, np.nan]) * (np.exp(-X[:, 0] / 4) + 1)
    assert program.evaluate(X) == pytest.approx(expected, nan_ok=True)
    assert formula_of(program, COLUMNS, positions) == formula
    assert formula_of(program, COLUMNS, positions, symbols=False).text() == "A[run]*exp(-t/4) + A[run]"


def test_holes_are_filled_in_their_order():
    formula = parse_formula("?(x, t)*exp(-t/tau) + sin(?)", COLUMNS, holes=True)
    assert (formula.unknowns, formula.holes) == ((Unknown("tau"),), ((1, 0), None))
    assert formula.text() == "?(x, t)*exp(-t/tau) + sin(?)"
    program, positions = formula.write_out({"tau": 2}, {}, [parse("x + t", COLUMNS), parse("run", COLUMNS)])
    assert program == parse("(x + t)*exp(-t/2) + sin(run)", COLUMNS)
    assert [program.postfix[place] for place in positions["tau"]] == [2]


@pytest.mark.parametrize("separator", ["; ", "\n", ";\n"])
def test_definitions_are_written_out_and_shown_by_name(separator):
    given = parse_definitions(["gauss(u) = exp(-u^2/2)"])
    formula = parse_formula(
        f"peak(u, w) = gauss(u/w)/w{separator}-A*peak(x - m, s) + gauss(t)", COLUMNS, (), given
    )
    assert formula.program == parse_formula("-A*(exp(-((x - m)/s)^2/2)/s) + exp(-t^2/2)", COLUMNS).program
    assert formula.text().endswith("; -A*peak(x - m, s) + gauss(t)")
    assert parse_formula(formula.text(), COLUMNS) == formula
    latex = Equation(formula.write_out({}, {})[0], COLUMNS, definitions=formula.definitions).typeset().latex()
    assert latex.count(r"\mathrm{peak}") == latex.count(r"\mathrm{gauss}") == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A*?", "only a search can fill"),
        ("A[runs]*t", 'no column "runs"'),
        ("A[run]*t + A", "same .column., or none"),
        ("t[run]", "not a parameter"),
        ("A*`tt`", "no column"),
        ("A*sin x", "needs brackets"),
        ("g(u) = u*k; g(t)", "Add k to them"),
        ("g(u, v) = u*2; g(t, x)", "does not use its argument v"),
        ("g(u) = u*2; g(u) = u*3; g(t)", "defined twice"),
        ("g(u) = g(u); g(t)", "not a function"),
        ("exp(u) = u*2; exp(t)", "a function already"),
        ("log(y) = a*t", "left side can only be the target"),
        ("f0(u) = u*u;" + "".join(f"f{n + 1}(u) = f{n}(f{n}(u));" for n in range(30)) + "t", "written out"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, COLUMNS)
