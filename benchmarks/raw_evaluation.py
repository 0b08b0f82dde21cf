"""Node-rows a second on the same trees: `classic`, gplearn and Operon, each on one core.

Every tree is evaluated on every row. Operon computes in float32 and has no protected operators, so it gets
its nearest ones. `classic` computes in float64, and its time includes adding up each tree's error.
"""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyoperon
from gplearn._program import _Program

from common import report, timed
from paper_cases import CASES, case_recipe, one_fold
from symlab.arrays import Floats
from symlab.engine.classic.evolution import ClassicEvolution
from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.reference import make_regressor
from symlab.engine.classic.scoring import Scorer
from symlab.expression.operators import Operator
from symlab.expression.program import Program
from symlab.model import Scaling

# In pyoperon 0.6, Fmax gives the minimum and Fmin the maximum.
OPERON = {"pdiv": "Div", "min": "Fmax", "max": "Fmin", "psqrt": "Sqrtabs"}
OPERON |= dict.fromkeys(["plog", "plog2", "plog10"], "Logabs")

Evaluation = Callable[[], object]


def population(case: int, generations: int) -> list[Program]:
    evolution = ClassicEvolution(one_fold(), case_recipe(case), 0)
    for _ in range(generations):
        evolution.step()
    return [evolution.population.program(index) for index in range(evolution.values["population_size"])]


def with_classic(programs: Sequence[Program], X: Floats, share: bool) -> Evaluation:
    recipe, genes = case_recipe(1, max_samples=1), PackedPopulation.of(programs)
    scorer = Scorer(np.ascontiguousarray(X.T), np.zeros(len(X)), np.ones(len(X)), recipe, share)
    return lambda: scorer.score(genes, np.zeros(len(programs), dtype=np.int64))


def with_gplearn(programs: Sequence[Program], X: Floats) -> Evaluation:
    regressor = make_regressor(case_recipe(1, generations=1, population_size=1), 0, len(X)).fit(X, X[:, 0])
    functions = {function.name: function for function in regressor._function_set}

    def prefix(operator: Operator, *arguments: list[Any]) -> list[Any]:
        return [
            functions[operator.protects or operator.name],
            *(node for nodes in arguments for node in nodes),
        ]

    trees = [_Program.__new__(_Program) for _ in programs]
    for tree, program in zip(trees, programs, strict=True):
        tree.program = program.fold(lambda index: [index], lambda value: [value], prefix)
    return lambda: [tree.execute(X)[0] for tree in trees]


def with_operon(programs: Sequence[Program], X: Floats) -> Evaluation:
    dataset = pyoperon.Dataset(np.asfortranarray(X, dtype=np.float32))
    hashes = {variable.Index: variable.Hash for variable in dataset.Variables}

    def variable(index: int) -> list[Any]:
        node = pyoperon.Node(pyoperon.NodeType.Variable, hashes[index])
        node.Value = 1
        return [node]

    def postfix(operator: Operator, *arguments: list[Any]) -> list[Any]:
        kind = getattr(pyoperon.NodeType, OPERON.get(operator.name, operator.name.capitalize()))
        return [*(node for nodes in reversed(arguments) for node in nodes), pyoperon.Node(kind)]

    nodes = [
        program.fold(variable, lambda value: [pyoperon.Node.Constant(value)], postfix) for program in programs
    ]
    trees = [pyoperon.Tree(tree).UpdateNodes() for tree in nodes]
    values = np.zeros(len(trees) * len(X), dtype=np.float32)
    return lambda: pyoperon.EvaluateTrees(trees, dataset, pyoperon.Range(0, len(X)), values, 1)


def compare(name: str, programs: Sequence[Program]) -> dict[str, Any]:
    X = Scaling.standard(one_fold().X).apply(one_fold().X)
    nodes = sum(program.nodes for program in programs)

    def rate(evaluation: Evaluation, repeats: int = 5) -> float:
        return nodes * len(X) / min(timed(evaluation)[1] for _ in range(repeats)) / 1e9

    return {
        "trees (10⁹ node-rows a second)": name,
        "mean nodes": nodes / len(programs),
        "gplearn": rate(with_gplearn(programs, X), 1),
        "Operon": rate(with_operon(programs, X)),
        "classic, each tree alone": rate(with_classic(programs, X, share=False)),
        "classic, subtrees shared": rate(with_classic(programs, X, share=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generation", type=int, default=100, help="when the evolved trees are taken")
    generation = parser.parse_args().generation
    trees = {"random, Case 2": population(2, 1)}
    trees |= {f"evolved, Case {case}": population(case, generation) for case in CASES}
    with np.errstate(all="ignore"):
        report("raw_evaluation", [compare(name, programs) for name, programs in trees.items()])


if __name__ == "__main__":
    main()
