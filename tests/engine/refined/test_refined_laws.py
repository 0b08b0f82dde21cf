"""The ways to a hard law: its symmetries, relations in few variables, and identities."""

from contextlib import suppress

import numpy as np
import pytest
from refined_rows import rows_of

from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.candidate import FAILURES
from symlab.engine.refined.initializers.rational import RationalGuesses
from symlab.engine.refined.initializers.symmetry import scalings, shifts
from symlab.engine.refined.mutations.identities import Identities
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.settings import REFINED
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.parser import parse
from symlab.fitting.tape import FormTape

FUNCTIONS = frozenset(REFINED.default_functions)


def table(formula, columns, low=1.0, high=3.0, rows=120, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(low, high, (rows, len(columns)))
    return Problem(X, parse(formula, columns).evaluate(X) * rng.normal(1, noise, rows), tuple(columns))


def sample_of(problem):
    return rows_of(problem.X, problem.y)


@pytest.mark.parametrize("noise", [0.0, 0.001])
def test_the_dimensionless_group_of_a_law_is_found_without_units(noise):
    sample = sample_of(table("d**2*atan(a*b/c**2)", "abcd", noise=noise))
    view = scalings(sample, np.random.default_rng(0), logged=False)[0]
    assert view.prefix == ((3, 2),)
    assert [variable[0].factors for variable in view.variables] in (
        [((0, 1), (1, 1), (2, -2))],
        [((0, -1), (1, -1), (2, 2))],
    )


def test_inputs_that_enter_as_a_difference_are_merged():
    sample = sample_of(table("tanh(a - 2*b + c**2)", "abc", -1, 1))
    (a, b), (c,) = sorted(shifts(sample, np.random.default_rng(0)), key=len, reverse=True)
    assert [term.factors[0].base for term in (a, b, c)] == [0, 1, 2]
    assert b.weight / a.weight == pytest.approx(-2, abs=0.01)


def test_a_law_without_symmetry_has_no_view():
    sample, rng = sample_of(table("sin(a) + a*b + b**2", "ab")), np.random.default_rng(0)
    assert not scalings(sample, rng, logged=False)
    assert not shifts(sample, rng)


@pytest.mark.parametrize(
    "law", ["(cos(1.7*a) + b)/(4 + b*cos(1.7*a))", "b/(1 + b*exp(-1.3*a))", "(b + 1)/log(0.2*a)"]
)
def test_a_ratio_in_a_function_of_unknown_slope_is_solved(law):
    sample = sample_of(table(law, "ab"))
    relations = RationalGuesses(sample, np.random.default_rng(0))

    def error():
        with suppress(*FAILURES), np.errstate(all="ignore"):
            return FormTape(relations.draw()).descend(sample.cost, 30).misfit
        return 1.0

    assert any(error() < 1e-14 for _ in range(2000))


@pytest.mark.parametrize(
    ("long", "nodes"),
    [("2*a*cos(0.5*b)**2 - a", 4), ("a**2 + b**2 - 2*a*b", 4), ("a*(1 + tan(b)**2) + b - a", 9)],
)
def test_identities_shorten_a_form_and_keep_its_values(long, nodes):
    grammar, problem = Grammar(FUNCTIONS, frozenset({0, 1})), table(long, "ab")
    form = simplify(from_program(parse(long, "ab")), grammar)
    moves = Identities(grammar, Chooser(np.random.default_rng(0))).moves
    programs = [to_program(move(form), FUNCTIONS) for move in moves * 40]
    same = [program for program in programs if np.allclose(program.evaluate(problem.X), problem.y)]
    assert min(program.nodes for program in same) <= nodes < parse(long, "ab").nodes


def test_a_law_that_needs_fewer_variables_is_found_alike_in_any_units():
    law, units = "d/(1 + a/b*exp(-c*e))", np.array([1e3, 1, 1e-6, 7, 1e5])
    problem, beyond = table(law, "abcde", 0.5, 2), table(law, "abcde", 2, 3, seed=1)
    recipe = REFINED.recipe({"generations": 60})
    first, second = (fit(Problem(problem.X * u, problem.y, problem.columns), recipe, 0) for u in (1, units))
    assert first.equation.predict(beyond.X) == pytest.approx(beyond.y, rel=1e-9)
    assert second.equation.predict(beyond.X * units) == pytest.approx(beyond.y, rel=1e-9)
    assert first.history[2].fitness == pytest.approx(second.history[2].fitness, abs=1e-7)


def test_noise_that_grows_with_the_target_does_not_lengthen_the_pick():
    problem = table("3*a*b/(c*d**2)", "abcd", 1, 5, rows=1000, noise=0.01)
    assert fit(problem, REFINED.recipe({"generations": 4}), 0).equation.formula(1) == "3*a*b/(c*d**2)"
