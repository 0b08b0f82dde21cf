"""Solving a law in parts, and screening the inputs that come before."""

from dataclasses import replace

import numpy as np
import pytest

from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.candidate import Scoring
from symlab.engine.refined.loop import SearchLoop, SearchPlan
from symlab.engine.refined.parts.gaps import Gap, removals
from symlab.engine.refined.parts.layouts import LayoutSearch
from symlab.engine.refined.parts.table import PartTable
from symlab.engine.refined.proposers import roster
from symlab.engine.refined.proposers.parts import Replacement, Separation
from symlab.engine.refined.proposers.readmission import Readmission
from symlab.engine.refined.proposers.waves import Waves
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.screening import screen
from symlab.engine.refined.settings import REFINED
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import alone, inputs
from symlab.expression.parser import parse
from symlab.skeletons.proposer import TransformerProposals

FUNCTIONS = frozenset(REFINED.default_functions)
NAMES = "xyzabcdefghijklmnopqrstuvw"


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def draw(columns, count=300, low=0.3, high=3.0):
    return np.random.default_rng(0).uniform(low, high, (count, columns))


def form_of(formula):
    return from_program(parse(formula, NAMES))


def values_of(form, X):
    return to_program(form, FUNCTIONS).evaluate(X)


def rows_of(formula, X, noise=0.0, functions=FUNCTIONS):
    y = values_of(form_of(formula), X) * np.random.default_rng(1).normal(1, noise, len(X))
    return Rows.of(X, y, np.ones(len(y)), np.zeros(len(y), int), Grammar(functions, frozenset()), 1e-14)


def search_by(proposer, rows, start=None, for_parts=roster.PART):
    search = SearchLoop(
        rows, SearchPlan((proposer,), for_parts, Scoring(0.001), 60, 0.05), np.random.default_rng(0)
    )
    if start:
        search.offer_given(form_of(start))
    return search


def finds(search, formula, candidates):
    """Whether its leader comes to be the formula, also beyond the rows."""
    for _ in range(candidates // 50):
        if not search.hall.leader.is_exact:
            search.run(50)
    leader, X = search.hall.leader, draw(search.rows.X.shape[1], low=2.0, high=4.0)
    found = values_of(search.rows.scales.raw.adopt(leader.form, leader.rows.scales), X)
    return np.allclose(found, values_of(form_of(formula), X), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "formula",
    [
        "1.3*y*tanh(0.8*x) + 2.1*z/(0.7 + z) - 0.6*x*exp(-1.4*z)",
        "0.9*exp(-(x - 1.4)**2) + 1.7*z*y**1.3 + 0.5*sin(1.9*x*y)",
        "(1.2*log(0.6 + x) + 0.8*z*exp(-0.9*y))*(2.2*y/(1.1 + y) + 0.7*x*z**1.6)",
        "1/(0.4*x*sqrt(0.7 + y) + 1.5*exp(-0.8*z))",
    ],
)
def test_separation_alone_solves_sums_and_products_of_parts(formula):
    assert finds(search_by(Separation, rows_of(formula, draw(3))), formula, 10_000)


def test_a_part_that_is_no_common_function_is_solved_by_a_search_of_its_own():
    formula = "0.7*x*y + exp(1.1*sin(1.7*z))"
    search = search_by(Separation, rows_of(formula, draw(3)), for_parts=(*roster.PART, TransformerProposals))
    assert finds(search, formula, 5000)


def test_a_layout_names_the_parts_of_a_sum_before_any_function_is_known():
    rows = rows_of("y*exp(sin(x)) + atan(z)**3", draw(3))
    table, columns = PartTable(rows), rows.scales.order
    layouts = LayoutSearch(table, rows.y, rows.weights, 1, np.random.default_rng(0))
    assert sum(layouts.steps()) > 0 and layouts.is_convincing
    parts = [table.parts[part] for part in layouts.best.sums[0]]
    found = {
        (*(columns[base] for base, _ in each.multiplier), *columns[inputs(each.argument)]) for each in parts
    }
    assert found == {(1, 0), (2,)}


def test_a_match_leaves_the_error_of_least_squares_on_all_the_rows():
    rows = rows_of("log(0.4 + x) + y", draw(2), noise=0.01)
    table = PartTable(rows)
    gap = Gap(rows.y * rows.weights, rows.X.T[:1] * rows.weights, rows.weights)
    for match in table.matches(0, gap)[:5] + table.matches(1, gap)[:5]:
        columns = [table.values(alone(*product)) * rows.weights for product in match.products]
        design = np.column_stack([*gap.slopes, *columns])
        left = gap.target - design @ np.linalg.lstsq(design, gap.target)[0]
        assert match.error == pytest.approx(left @ left, rel=1e-3)


def test_parts_use_only_the_functions_that_are_allowed():
    allowed = frozenset({"add", "mul", "sub", "exp"})
    rows = rows_of("y*tanh(x) + log(y)", draw(2), functions=allowed)
    table, gap = PartTable(rows), Gap(rows.y * rows.weights, rows.weights[None], rows.weights)
    for product in (p for part in range(4) for match in table.matches(part, gap) for p in match.products):
        assert to_program(simplify(alone(*product), rows.grammar), allowed)


def test_a_gap_that_is_filled_with_what_left_it_gives_the_same_values():
    formula = "(2*x + y*exp(-z) + 1)*sin(x + 2*y)*log(1 + z) - 3*z"
    rows = rows_of(formula, draw(3))
    form = rows.scales.adopt(form_of(formula), rows.scales.raw)
    taken = [removal for removal in removals(form) if removal.leaving]
    assert len({removal.path for removal in taken}) >= 4
    for removal in taken:
        filled = removal.filled(tuple(term.factors for term in removal.leaving), removal.gap(rows), rows)
        np.testing.assert_allclose(rows.values(filled)[: rows.count], rows.y, atol=1e-6)


def test_replacement_mends_a_wrong_function_inside_a_product():
    formula = "(x + 1.5*y*tanh(0.9*z))*(2 + log(0.5 + y))"
    search = search_by(Replacement, rows_of(formula, draw(3)), "(x + y*z**0.4)*(2 + log(0.5 + y))")
    assert finds(search, formula, 2000)


def test_a_fast_wave_of_two_inputs_is_found_in_what_a_form_leaves():
    formula = "2*x*y + sin((x + 1)*(y - 2))"
    assert finds(search_by(Waves, rows_of(formula, draw(2, 120, -3, 3)), "2*x*y"), formula, 1000)


def screened(formula, X):
    rows = rows_of(formula, X, noise=0.01)
    return set(rows.scales.order[screen(rows, np.random.default_rng(0))].tolist())


@pytest.mark.parametrize(
    "formula", ["x*y**2/(z*a)", "sqrt(x**2 + y**2 - 2*x*y*cos(z - a))", "(x - 3)*(y - 3) + z/a"]
)
def test_screening_keeps_every_input_of_a_law_and_few_idle_ones(formula):
    kept = screened(formula, draw(26, 500, 1, 5))
    assert kept >= {0, 1, 2, 3} and len(kept) <= 10


def test_screening_prefers_an_input_to_its_noisy_copy():
    X = draw(6, 500, 1, 5)
    X[:, 3:] = X[:, :3] + 0.1 * (X[:, 3:] - 3)
    kept = screened("x*y/z", X)
    assert kept >= {0, 1, 2} and len(kept) <= 4


def test_screening_keeps_all_the_inputs_if_it_explains_nothing():
    assert len(screened("sin(997*x*y)", draw(12, 500))) == 12


@pytest.mark.parametrize("effect", ["z", "sin(4*z)**2"])
def test_an_input_that_screening_missed_comes_back_and_no_idle_one_with_it(effect):
    rows = rows_of(f"x*y*(1 + 0.02*{effect})", draw(12, 500), noise=0.001)
    places = np.argsort(rows.scales.order)
    search = search_by(Readmission, replace(rows, screened=places[:2]), "x*y")
    search.run(20)
    assert set(search.rows.ranked.tolist()) == set(places[:3].tolist())


def test_a_default_fit_finds_a_sum_of_parts_among_idle_columns():
    X, form = draw(15, 500), form_of("1.4*y*exp(-0.7*x) + 2*z/(0.6 + z) - 0.8*x*y**1.4")
    equation = fit(Problem(X, values_of(form, X), tuple(NAMES[:15])), REFINED.recipe(), 0).equation
    np.testing.assert_allclose(equation.predict(2 * X), values_of(form, 2 * X), atol=1e-5)
    assert set(equation.variables) == {"x", "y", "z"}


@pytest.mark.parametrize("functions", [("add", "mul"), ("add", "sub", "mul", "div", "exp")])
@pytest.mark.parametrize("proposer", [Separation, Replacement, Waves])
def test_awkward_columns_and_few_functions_break_no_proposer(proposer, functions):
    X = draw(5, 60)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 1] > 1.5, 1 / X[:, 0], np.exp(-100 * X[:, 3]), 7.0
    search = search_by(proposer, rows_of("x*y + sin(3*x)", X, 0.05, frozenset(functions)), "x*y")
    before = search.hall.leader.score
    search.run(200)
    assert search.hall.leader.score <= before
    assert all(to_program(member.form, frozenset(functions)) for member in search.hall.members)
