"""The compiled values and derivatives, against the program evaluator."""

import numpy as np
import pytest
from scipy import stats

from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.fitting.cost import Cost
from symlab.fitting.tape import FormTape, ProgramTape

COLUMNS = ("a", "b", "p")
X = np.random.default_rng(0).uniform([-1, -1, 0.2], 1, (150, 3))
COST = Cost.of(X, np.zeros(len(X)))


def tape_of(formula, *constants):
    program = parse(formula, COLUMNS)
    return ProgramTape(
        program, [[i for i, node in enumerate(program.postfix) if node == c] for c in constants]
    )


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operators_derivatives_agree_with_finite_differences(name):
    arguments = ", ".join(["0.75*a", "0.5*b"][: OPERATORS[name].arity])
    tape = tape_of(f"p*{name}({arguments}) + 0.5*p^0.75", 0.75, 0.5)
    start, slopes = tape.parameters, tape.linearise(COST).slopes[:, : len(X)]
    np.testing.assert_allclose(tape.values(COST.table)[: len(X)], tape.program.evaluate(X), 1e-12)
    for slope, nudge in zip(slopes, np.eye(2) * 1e-6, strict=True):
        tape.parameters = start + nudge
        above = tape.program.evaluate(X)
        tape.parameters = start - nudge
        expected = (above - tape.program.evaluate(X)) / 2e-6
        rows = np.isfinite(expected)
        assert rows.sum() > 40
        np.testing.assert_allclose(slope[rows], expected[rows], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("knee", [np.inf, 0.3])
def test_a_forms_slopes_match_differences_of_its_program(knee):
    functions = frozenset(OPERATORS)
    formula = "2*p**1.3*sin(0.7*a + 0.2)/(3 + 0.5*b) + 0.4*max(0.3*a, b) + 1.5*log(p + 0.3*b**2)"
    tape = FormTape(simplify(from_program(parse(formula, COLUMNS)), Grammar(functions, frozenset({2}))))
    slopes = tape.linearise(Cost.of(X, np.zeros(len(X)), knee=knee)).slopes[:, : len(X)]

    def seen():
        values = to_program(tape.form, functions).evaluate(X)
        return values if knee == np.inf else knee * np.arcsinh(values / knee)

    before = seen()
    for slope, index in zip(slopes, np.flatnonzero(tape.free), strict=True):
        tape.constants[index] += 1e-7
        assert slope == pytest.approx((seen() - before) / 1e-7, abs=1e-4)
        tape.constants[index] -= 1e-7


def test_the_parameters_that_enter_linearly_are_known():
    tape = tape_of("2*exp(-a/3)*4 + 5*b/6 - 7", 2.0, 3.0, 4.0, 5.0, 6.0, 7.0)
    assert tape.linear.tolist() == [True, False, False, True, False, True]


@pytest.mark.parametrize("tails", [1.0, 4.0])
def test_a_misfit_under_long_tails_is_that_of_students_likelihood(tails):
    y = np.random.default_rng(1).standard_t(2, len(X))
    scale = stats.t.fit(y, f0=tails, floc=0)[2]
    surprise = -stats.t.logpdf(y, tails, scale=scale).mean()
    misfit = tape_of("0*a").misfit(Cost.of(X, y, tails=tails))
    assert misfit / len(y) == pytest.approx(np.exp(2 * surprise) / (2 * np.pi * np.e), rel=1e-5)
