"""Each way of making a program is compared with gplearn's own, as a distribution."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from symlab.engine.classic import breeding
from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.reference import make_regressor, to_program
from symlab.engine.classic.selection import Tournaments
from symlab.engine.classic.settings import CLASSIC

CHILDREN = 4000
VARIABLES = 4


def recipe(**values):
    small = {"init_depth_min": 1, "init_depth_max": 3, "p_point_replace": 0.2, "max_nodes": 100}
    return CLASSIC.recipe(small | values, ["add", "div", "sin"])


def gplearn_programs(recipe):
    """Two of gplearn's programs of five to nine nodes, which also know how to make others."""
    regressor = make_regressor(recipe, 0, 5).set_params(generations=1, population_size=60)
    population = regressor.fit(np.eye(5, VARIABLES), np.arange(5))._programs[0]
    return [program for program in population if 5 <= program.length_ <= 9][:2]


def our_children(recipe, way, parents):
    plan = breeding.Plan(np.full(CHILDREN, way), np.zeros(CHILDREN, int), np.ones(CHILDREN, int))
    new = PackedPopulation(np.zeros(CHILDREN * recipe.values["max_nodes"], int), np.zeros(CHILDREN + 1, int))
    old = PackedPopulation.of([to_program(parent.program) for parent in parents])
    breeding.breed(old, plan, breeding.Rules.of(recipe, VARIABLES), 1, new)
    return [new.program(index) for index in range(CHILDREN)]


def shape(program):
    return tuple("c" if isinstance(node, float) else node for node in program.postfix)


def assert_same_distribution(ours, theirs):
    ours, theirs = Counter(ours), Counter(theirs)
    common = [kind for kind, count in (ours + theirs).items() if count >= 20]
    assert len(common) > 2
    table = np.array([[side[kind] for kind in common] + [1 + side.total()] for side in (ours, theirs)])
    table[:, -1] -= table[:, :-1].sum(axis=1)
    assert chi2_contingency(table).pvalue > 1e-3


@pytest.mark.parametrize(
    "values",
    [{}, {"init_method": "grow"}, {"init_method": "full"}, {"const_min": 0, "const_max": 0}],
    ids=str,
)
def test_random_programs_are_drawn_as_gplearn_draws_them(values):
    parents, state = gplearn_programs(recipe(**values)), np.random.RandomState(0)
    theirs = [to_program(parents[0].build_program(state)) for _ in range(CHILDREN)]
    ours = our_children(recipe(**values), breeding.RANDOM, parents)
    assert_same_distribution(map(shape, ours), map(shape, theirs))
    assert_same_distribution([(p.nodes, p.depth) for p in ours], [(p.nodes, p.depth) for p in theirs])


@pytest.mark.parametrize(
    ("way", "operator"),
    [
        (breeding.CROSSOVER, lambda parent, donor, state: parent.crossover(donor.program, state)),
        (breeding.SUBTREE, lambda parent, _, state: parent.subtree_mutation(state)),
        (breeding.HOIST, lambda parent, _, state: parent.hoist_mutation(state)),
        (breeding.POINT, lambda parent, _, state: parent.point_mutation(state)),
    ],
    ids=["crossover", "subtree", "hoist", "point"],
)
def test_a_variation_operator_gives_children_as_gplearns_does(way, operator):
    parents, state = gplearn_programs(recipe()), np.random.RandomState(0)
    theirs = [to_program(operator(*parents, state)[0]) for _ in range(CHILDREN)]
    assert_same_distribution(map(shape, our_children(recipe(), way, parents)), map(shape, theirs))


def test_constants_fill_their_range():
    wide = recipe(const_min=-9000, const_max=1000)
    children = our_children(wide, breeding.RANDOM, gplearn_programs(wide))
    constants = [node for child in children for node in child.postfix if isinstance(node, float)]
    assert np.percentile(constants, [0, 50, 100]) == pytest.approx([-9000, -4000, 1000], abs=300)


@pytest.mark.parametrize("way", [breeding.CROSSOVER, breeding.SUBTREE, breeding.RANDOM])
def test_no_child_is_longer_than_the_cap(way):
    children = our_children(recipe(max_nodes=9, init_depth_max=15), way, gplearn_programs(recipe()))
    assert max(child.nodes for child in children) == 9
    assert all(child.depth < child.nodes for child in children)


@pytest.mark.parametrize("size", [1, 7, 300])
def test_tournaments_are_won_as_when_contenders_are_drawn_one_by_one(size):
    rng = np.random.default_rng(0)
    fitness = rng.integers(25, size=100).astype(float)
    values = recipe(population_size=100, tournament_size=size, p_crossover=0.97).values
    plans = [Tournaments(values, rng).plan(fitness) for _ in range(100)]
    contenders = rng.integers(100, size=(10_000, size))
    winners = contenders[np.arange(10_000), fitness[contenders].argmin(axis=1)]
    assert_same_distribution(np.concatenate([plan.parents for plan in plans]), winners)
    assert_same_distribution(np.concatenate([p.donors[p.ways == breeding.CROSSOVER] for p in plans]), winners)


def test_the_operators_are_used_with_their_probabilities_and_the_rest_are_copies():
    shares = {
        "p_crossover": 0.1,
        "p_subtree_mutation": 0.2,
        "p_hoist_mutation": 0.3,
        "p_point_mutation": 0.15,
    }
    tournaments = Tournaments(recipe(population_size=50_000, **shares).values, np.random.default_rng(0))
    ways = tournaments.plan(np.zeros(50_000)).ways
    assert np.bincount(ways) / 50_000 == pytest.approx([*shares.values(), 0.25], abs=0.01)
