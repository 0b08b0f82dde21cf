"""How often the skeletons and the merged equation are the true ones, from 10,000 rows and through the surrogate.

The merge, `refined` alone and Operon get the same rows and the same limit, in seconds of one core. The
cross-check is the merge's first part, so its time counts towards that limit. Every skeleton,
score and formula goes to results/skeleton_recovery.jsonl.
"""

import argparse
import re
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import peers
from common import report, timed
from skeleton_judging import is_true_equation, judge_skeleton
from skeleton_problems import random_problems
from symlab.engine.warmup import warm_up
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.model import Equation
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.skeleton import skeleton_text
from symlab.skeletons.truth import true_skeleton
from symlab.study.skeleton_study import VALIDATION_FOLD, SkeletonStudy
from symlab.tables.describing import describe
from symlab.tables.problems import PROBLEMS, KnownLaw

# Operon counts its length otherwise, and is given more room.
PEERS = {
    "refined alone": partial(peers.refined, max_nodes=60),
    "Operon": partial(peers.operon, max_nodes=100, standardise=False),
}
SUITES = {
    "paper": lambda: [problem for name, problem in PROBLEMS.items() if name != "custom"],
    "custom": lambda: [PROBLEMS["custom"]],
    # The method was developed on formulas from other seeds.
    "random": lambda: random_problems(20, seed=2027),
}
STAGES = ("through the surrogate", "cross-checked", "after the merge")

Outcome = dict[str, Any]


def judge_variable(found: Explanation, problem: KnownLaw) -> Outcome:
    variable = problem.columns.index(found.column)
    outcome: Outcome = {"found": found.skeleton, "right": False}
    if found.sets and found.candidates:
        outcome |= judge_skeleton(found.candidates[0].fitted, found.sets.anchors, problem, variable)._asdict()
    rows = np.column_stack([domain.draw(np.random.default_rng(0), 8) for domain in problem.domains])
    return outcome | {"true": skeleton_text(true_skeleton(problem.program, variable, rows))}


def judge_equation(program: Program, seconds: float, problem: KnownLaw) -> Outcome:
    formula = to_text(program, problem.columns, 5)
    return {"right": is_true_equation(program, problem), "seconds": round(seconds, 1), "formula": formula}


def choose(front: Sequence[Equation], study: SkeletonStudy) -> Program:
    """Return the equation that does best on the validation rows, at a small price a node."""
    held = study.split.labels == VALIDATION_FOLD
    X, y = study.dataset.X[held], study.dataset.y[held]
    costs = [np.log(peers.rmse(each.predict(X), y) + 1e-6 * y.std()) + 0.002 * each.nodes for each in front]
    return front[int(np.argmin(costs))].raw_program()


def run(method: str, problem: KnownLaw, noise: float, seed: int, limit: float) -> Outcome:
    study = SkeletonStudy(describe(problem.table(seed=seed, noise=noise)), seed=seed)
    if method in PEERS:
        equations, seconds = timed(lambda: PEERS[method](study.training, limit, seed=seed))
        return judge_equation(choose(equations, study), seconds, problem)

    def explanations() -> list[Explanation]:
        return [study.explain(column) for column in problem.columns]

    first, explaining = timed(explanations)
    stop = peers.after(limit)
    _, checking = timed(lambda: study.cross_check(stop))
    checked = explanations()
    model, merging = timed(lambda: study.merge(stop=stop))
    stages = dict(zip(STAGES, (first, checked, explanations()), strict=True))
    distinct = {id(each): each for stage in stages.values() for each in stage}
    judged = {key: judge_variable(each, problem) for key, each in distinct.items()}
    return judge_equation(model.raw_program(), checking + merging, problem) | {
        "problem": problem.name,
        "true": problem.formula,
        "stage seconds": [round(each, 1) for each in (explaining, checking, merging)],
        **{name: [judged[id(each)] for each in stage] for name, stage in stages.items()},
    }


def has_spare_function(skeleton: Outcome) -> bool:
    """The authors' score also passes a form that holds the true one as a special case or a limit."""
    found, true = (len(re.findall("sin|cos|exp|log|sqrt|tanh", skeleton[side])) for side in ("found", "true"))
    return found > true


def tally(outcomes: Sequence[Outcome]) -> str:
    return f"{sum(outcome['right'] for outcome in outcomes)} of {len(outcomes)}"


def summarise(outcomes: dict[str, list[Outcome]]) -> Outcome:
    ours = outcomes["merge"]
    seconds = np.array([outcome["stage seconds"] for outcome in ours])
    row: Outcome = {}
    for stage in STAGES:
        judged = [(f"{o['problem']} x{i}", each) for o in ours for i, each in enumerate(o[stage], 1)]
        row[stage] = tally([each for _, each in judged])
        row[f"{stage}: missed"] = ", ".join(name for name, each in judged if not each["right"])
        row[f"{stage}: right, with a spare function"] = ", ".join(
            name for name, each in judged if each["right"] and has_spare_function(each)
        )
    return row | {
        **{method: tally(each) for method, each in outcomes.items()},
        "missed merges": ", ".join(outcome["problem"] for outcome in ours if not outcome["right"]),
        "median s of each stage": "{:.0f}, {:.0f}, {:.0f}".format(*np.median(seconds, axis=0)),
        "longest s of each stage": "{:.0f}, {:.0f}, {:.0f}".format(*seconds.max(axis=0)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0, 0.01, 0.05])
    parser.add_argument("--peer-noise", nargs="*", type=float, help="run the peers at these levels only")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--limit", type=float, default=120.0, help="seconds for the merge and for each peer")
    parser.add_argument("--resume", action="store_true", help="keep the outcomes of an earlier run")
    options = parser.parse_args()
    notebook = peers.Notebook("skeleton_recovery", options.resume)

    def outcome(method: str, problem: KnownLaw, noise: float, seed: int) -> Outcome:
        key = f"{method}, {problem.name}, noise {noise:g}, seed {seed}, {options.limit:g} s"
        return notebook.result(key, lambda: run(method, problem, noise, seed, options.limit))

    warm_up()
    rows = []
    for noise, suite in product(options.noise, options.suites):
        methods = ["merge", *(PEERS if options.peer_noise is None or noise in options.peer_noise else ())]
        cases = list(product(SUITES[suite](), range(options.seeds)))
        outcomes = {
            method: [outcome(method, problem, noise, seed) for problem, seed in cases] for method in methods
        }
        rows.append({"suite": suite, "noise": noise, **summarise(outcomes)})
    report("skeleton_recovery", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
