"""Random programs and the four variation operators, with gplearn's probabilities."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Ints
from symlab.engine.classic.chance import below, uniform
from symlab.engine.classic.genes import FIRST_VARIABLE, PackedPopulation, arity, is_operator, to_gene
from symlab.engine.method import Recipe
from symlab.expression.operators import PROTECTED_FORM
from symlab.fitting.compiled import compiled, helper

# How a child is made. The first four are in the order of their probabilities.
CROSSOVER, SUBTREE, HOIST, POINT, COPY, RANDOM = range(6)

_FULL_SHARE = {"grow": 0.0, "half and half": 0.5, "full": 1.0}


class Rules(NamedTuple):
    """What programs are made of. `functions` holds genes."""

    functions: Ints
    variables: int
    leaf_kinds: int
    const_min: float
    const_max: float
    depth_min: int
    depth_max: int
    full_share: float
    p_point_replace: float
    max_nodes: int

    @classmethod
    def of(cls, recipe: Recipe, variables: int) -> "Rules":
        values = recipe.values
        return cls(
            np.array([to_gene(PROTECTED_FORM.get(name, name)) for name in recipe.functions], dtype=np.int64),
            variables,
            variables + bool(values["const_min"] or values["const_max"]),
            float(values["const_min"]),
            float(values["const_max"]),
            values["init_depth_min"],
            values["init_depth_max"],
            _FULL_SHARE[values["init_method"]],
            float(values["p_point_replace"]),
            values["max_nodes"],
        )


class Plan(NamedTuple):
    """For each child: how it is made, and the indices of its parent and of the donor in a crossover."""

    ways: Ints
    parents: Ints
    donors: Ints


@compiled
def breed(old: PackedPopulation, plan: Plan, rules: Rules, seed: int, new: PackedPopulation) -> None:
    """Write the planned children into `new`, which has room for `max_nodes` genes a child."""
    state = np.empty(1, dtype=np.int64)
    state[0] = seed
    scratch = np.empty(rules.max_nodes, dtype=np.int64)
    depths = np.empty(rules.depth_max + 2, dtype=np.int64)
    _breed(old, plan, rules, state, scratch, depths, new)


@helper(_nrt=False)
def _breed(
    old: PackedPopulation,
    plan: Plan,
    rules: Rules,
    state: Ints,
    scratch: Ints,
    depths: Ints,
    new: PackedPopulation,
) -> None:
    for index in range(len(plan.ways)):
        way = plan.ways[index]
        child = new.genes[new.starts[index] : new.starts[index] + rules.max_nodes]
        parent = old.genes[old.starts[plan.parents[index]] : old.starts[plan.parents[index] + 1]]
        donor = old.genes[old.starts[plan.donors[index]] : old.starts[plan.donors[index] + 1]]
        if way == SUBTREE or way == RANDOM:  # noqa: SIM109
            donor = scratch[: _random_program(rules, state, depths, scratch)]
        if way <= HOIST:
            start, end = _random_subtree(parent, state)
            donor = parent[start:end] if way == HOIST else donor
            first, last = _random_subtree(donor, state)
            nodes = _graft(parent, start, end, donor[first:last], child)
        else:
            nodes = _copy(donor if way == RANDOM else parent, child)
        if way == POINT:
            _mutate_points(child[:nodes], rules, state)
        new.starts[index + 1] = new.starts[index] + nodes


@helper(_nrt=False)
def _random_program(rules: Rules, state: Ints, depths: Ints, out: Ints) -> int:
    """Write a "full" or a "grow" program and return its nodes. Branches end early where `out` is full."""
    full = uniform(state) < rules.full_share
    limit = rules.depth_min + below(state, rules.depth_max - rules.depth_min + 1)
    # gplearn's odds of growing on are one function better than the functions' share of all choices.
    growth = 1.0 if full else (len(rules.functions) + 1) / (len(rules.functions) + rules.variables)
    nodes, unfilled, depths[0] = 0, 1, 0
    while unfilled:
        unfilled -= 1
        depth = depths[unfilled]
        gene = rules.functions[below(state, len(rules.functions))]
        grows = depth == 0 or (depth < limit and uniform(state) < growth)
        if grows and nodes + 1 + unfilled + arity(gene) <= len(out):
            depths[unfilled] = depths[unfilled + 1] = depth + 1
            unfilled += arity(gene)
        else:
            gene = _random_leaf(rules, state)
        out[nodes] = gene
        nodes += 1
    # Prefix order, reversed, is the postfix order of the mirrored tree, which is just as likely.
    for left in range(nodes // 2):
        out[left], out[nodes - 1 - left] = out[nodes - 1 - left], out[left]
    return nodes


@helper(_nrt=False)
def _random_leaf(rules: Rules, state: Ints) -> int:
    kind = below(state, rules.leaf_kinds)
    if kind < rules.variables:
        return FIRST_VARIABLE - kind
    constant = rules.const_min + (rules.const_max - rules.const_min) * uniform(state)
    return int(np.float64(constant).view(np.int64))


@helper(_nrt=False)
def _random_subtree(program: Ints, state: Ints) -> tuple[int, int]:
    """Return the slice of a subtree. Each operator is nine times as likely to be its root as each leaf."""
    root = below(state, len(program))
    while not is_operator(program[root]) and uniform(state) * 9 >= 1:
        root = below(state, len(program))
    start, missing = root, arity(program[root])
    while missing:
        start -= 1
        missing += arity(program[start]) - 1
    return start, root + 1


@helper(_nrt=False)
def _graft(parent: Ints, start: int, end: int, branch: Ints, child: Ints) -> int:
    """Write the parent with a slice replaced, or unchanged if that would not fit, and return the nodes."""
    if len(parent) - (end - start) + len(branch) > len(child):
        return _copy(parent, child)
    nodes = _copy(parent[:start], child)
    nodes += _copy(branch, child[nodes:])
    return nodes + _copy(parent[end:], child[nodes:])


@helper(_nrt=False)
def _copy(source: Ints, target: Ints) -> int:
    for index in range(len(source)):
        target[index] = source[index]
    return len(source)


@helper(_nrt=False)
def _mutate_points(program: Ints, rules: Rules, state: Ints) -> None:
    for index in range(len(program)):
        if uniform(state) < rules.p_point_replace:
            wanted = arity(program[index])
            gene = _random_leaf(rules, state)
            while arity(gene) != wanted:
                gene = rules.functions[below(state, len(rules.functions))]
            program[index] = gene
