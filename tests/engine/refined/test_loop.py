"""The loop and what is plugged into it: proposers, the budget, constraints and the trace."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from refined_rows import rows_of

from symlab.engine.evolve import fit
from symlab.engine.method import Problem
from symlab.engine.refined.budget import Budget
from symlab.engine.refined.candidate import Scoring
from symlab.engine.refined.description import tangle
from symlab.engine.refined.linearisation import fragility
from symlab.engine.refined.loop import SearchLoop, SearchPlan
from symlab.engine.refined.proposer import Proposer
from symlab.engine.refined.proposers import roster
from symlab.engine.refined.settings import REFINED
from symlab.expression.forms import inputs
from symlab.expression.parser import parse
from symlab.expression.terms import collected
from symlab.fitting.cost import Cost
from symlab.fitting.tape import FormTape

COLUMNS = ("a", "b", "c")
X = np.random.default_rng(0).uniform(1, 3, (200, 3))
NOISE = np.random.default_rng(1).normal(size=200)


def form_of(formula):
    return collected(parse(formula, COLUMNS))


def values_of(formula, X=X):
    return parse(formula, COLUMNS).evaluate(X)


def offering(*formulas):
    class Offering(Proposer):
        name = "offering"

        def propose(self, search):
            for formula in formulas:
                search.offer(form_of(formula))

    return Offering


def loop(y, *proposers, **changes):
    plan = SearchPlan(proposers, roster.PART, Scoring(0.001), 60, 0.05, **changes)
    return SearchLoop(rows_of(X, y), plan, np.random.default_rng(0))


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def test_a_proposed_form_is_fitted_and_shortened_and_the_trace_names_its_proposer():
    search = loop(values_of("2.5*a*exp(-0.7*b)"), offering("1.1*a*exp(-0.5*b) + 0.1*c"))
    search.run(10)
    leader = search.hall.leader
    assert leader.is_exact and sorted(inputs(leader.form)) == [0, 1]
    assert search.trace[-1].proposer == "offering"


def test_a_proposer_that_is_switched_off_offers_nothing():
    search = loop(values_of("2.5*a"), offering("a"), switched_off=frozenset({"offering"}))
    search.run(10)
    assert search.hall.leader.size == 1 and search.is_finished


def test_a_proposer_whose_arithmetic_fails_only_loses_its_turn():
    class Failing(Proposer):
        name = "failing"

        def propose(self, search):
            raise OverflowError

    search = loop(values_of("2.5*a"), Failing, offering("a"))
    search.run(10)
    assert search.hall.leader.is_exact


def test_what_a_constraint_refuses_stays_out_of_the_hall_of_fame():
    def without_b(candidate):
        return math.inf if 1 in inputs(candidate.form) else 0.0

    search = loop(values_of("a*b"), offering("a*b", "2*a"), constraints=[without_b])
    search.run(10)
    assert inputs(search.hall.leader.form) == [0] and search.refused.leader.is_exact


def test_a_smaller_problem_answers_in_the_units_it_was_given_and_is_charged_to_its_caller():
    search, y = loop(NOISE), values_of("4e-7*a/b^2")
    smaller = search.smaller(X * [1e5, 1, 1e-3], y, np.ones(200))
    smaller.run(50)
    assert rows_of(X * [1e5, 1, 1e-3], y).values(smaller.forms()[0])[:200] == pytest.approx(y, rel=1e-7)
    assert search.spent == smaller.spent > 0


def test_the_budget_favours_whoever_gains_and_starves_nobody():
    budget, turns = Budget(memory=300), Counter()
    for _ in range(1000):
        turns[claimant := budget.next({"gaining": 1, "idle": 1})] += 1
        budget.record(claimant, 1, 5.0 * (claimant == "gaining"))
    assert turns["gaining"] > 3 * turns["idle"] > 300


def test_the_budget_shares_work_and_not_turns():
    budget, work = Budget(memory=300), Counter()
    for _ in range(2000):
        claimant = budget.next({"slow": 1, "quick": 1})
        work[claimant] += (cost := 30 if claimant == "slow" else 1)
        budget.record(claimant, cost, 0.0)
    assert work["slow"] == pytest.approx(work["quick"], rel=0.05)


def test_a_fits_trace_leads_to_its_equation():
    y = values_of("sin(2*a)*b + c") + 0.01 * NOISE
    found = fit(Problem(X, y, COLUMNS), REFINED.recipe({"generations": 4}), 0)
    assert all(first.candidates <= second.candidates for first, second in pairwise(found.trace))
    last = found.trace[-1]
    assert last.proposer and last.error == pytest.approx(found.history[-1].fitness, rel=0.2)
    assert values_of(last.formula) == pytest.approx(y, abs=10 * last.error + 0.05)


@pytest.mark.parametrize("name", [each.name for each in (*roster.FIRST_GUESSES, *roster.WHOLE)])
def test_the_search_works_without_any_one_proposer(name):
    recipe = replace(REFINED.recipe({"generations": 3}), switched_off=frozenset({name}))
    found = fit(Problem(X, values_of("3*a*b") + 0.1 * NOISE, COLUMNS), recipe, 0)
    assert found.equation.predict(X) == pytest.approx(values_of("3*a*b"), abs=0.2)
    assert name not in {improvement.proposer for improvement in found.trace}


@pytest.mark.parametrize(("law", "noise"), [("sin(a*b) + c/(0.4 + a)", 0.2), ("a^1.3*exp(-b/c)", 0.01)])
def test_other_units_and_another_order_of_the_columns_give_the_same_search(law, noise):
    y, units, order = values_of(law) + noise * NOISE, np.array([37.0, 1e-4, 6e3]), [2, 0, 1]
    other, recipe = (X * units)[:, order], REFINED.recipe({"generations": 3})
    first = fit(Problem(X, y, COLUMNS), recipe, 0)
    second = fit(Problem(other, y, ("c", "a", "b")), recipe, 0)
    assert [g.fitness for g in second.history] == pytest.approx([g.fitness for g in first.history], rel=1e-6)
    # Only the rounding of constants to simple numbers depends on the units.
    assert second.equation.predict(other) == pytest.approx(first.equation.predict(X), abs=noise)


@pytest.mark.parametrize(
    ("formula", "knots"),
    [("2*a*b + exp(-c) + 3*log(a)", 0), ("a*b*c", 1), ("(1 + cos(a))^3", 2), ("sin(exp(a))", 2)],
)
def test_a_sum_of_short_terms_has_no_knots(formula, knots):
    assert tangle(form_of(formula)) == knots


def test_a_spike_on_one_row_is_fragile_and_a_smooth_term_is_not():
    cost = Cost.of(X, values_of("2*a") + 0.1 * NOISE)
    smooth, spiked = (
        form_of(f"2*a + 0.001*{term}") for term in ("b", f"exp(-1e7*(b - {float(X[0, 1]) + 1e-4})^2)")
    )
    assert fragility(FormTape(smooth), cost) == 1 < 1.03 < fragility(FormTape(spiked), cost)
