"""How often the skeletons and the merged equation are the true ones, from 10,000 rows and through the surrogate.

The merge, `refined` alone and Operon get the same rows and the same limit, in seconds of one core. Each
problem's outcome is kept in results/skeleton_recovery.jsonl as it ends, and is not run again.
"""

import argparse
import json
import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from common import RESULTS, report, timed
from skeleton_judging import is_true_equation, judge_skeleton
from skeleton_peers import after, operon, refined_alone
from skeleton_problems import random_problems
from symlab.engine.warmup import warm_up
from symlab.expression.program import Program
from symlab.expression.text import to_text
from symlab.skeletons.truth import true_skeleton
from symlab.skeletons.writing import skeleton_text
from symlab.study.skeleton_study import SkeletonStudy
from symlab.tables.describing import describe
from symlab.tables.problems import PROBLEMS, Problem

OUTCOMES = RESULTS / "skeleton_recovery.jsonl"
PEERS = {"refined alone": refined_alone, "Operon": operon}
SUITES = {
    "paper": lambda: [problem for name, problem in PROBLEMS.items() if name != "custom"],
    "custom": lambda: [PROBLEMS["custom"]],
    # The method was developed on formulas from another seed.
    "random": lambda: random_problems(20, seed=1),
}

Outcome = dict[str, Any]


def judge_variable(study: SkeletonStudy, problem: Problem, variable: int) -> Outcome:
    found = study.explain(problem.columns[variable])
    outcome: Outcome = {"found": found.skeleton, "right": False}
    if found.sets and found.candidates:
        outcome |= judge_skeleton(found.candidates[0].tree, found.sets.anchors, problem, variable)._asdict()
    return outcome | {"true": skeleton_text(true_skeleton(problem.program, variable).skeleton)}


def judge_equation(program: Program, seconds: float, problem: Problem) -> Outcome:
    formula = to_text(program, problem.columns, 5)
    return {"right": is_true_equation(program, problem), "seconds": round(seconds, 1), "formula": formula}


def run(method: str, problem: Problem, noise: float, seed: int, limit: float) -> Outcome:
    study = SkeletonStudy(describe(problem.table(seed=seed, noise=noise)), seed=seed)
    if method in PEERS:
        return judge_equation(*timed(lambda: PEERS[method](study, limit)), problem)
    _, explaining = timed(study.skeletons)
    model, merging = timed(lambda: study.merge(stop=after(limit)))
    return judge_equation(model.raw_program(), merging, problem) | {
        "skeleton seconds": round(explaining, 1),
        "skeletons": [judge_variable(study, problem, index) for index in range(len(problem.columns))],
    }


def kept_or_run(method: str, problem: Problem, noise: float, seed: int, limit: float) -> Outcome:
    key = {"method": method, "problem": problem.name, "noise": noise, "seed": seed, "limit": limit}
    kept = map(json.loads, OUTCOMES.read_text(encoding="utf-8").splitlines() if OUTCOMES.exists() else ())
    outcome = next((each for each in kept if each.items() >= key.items()), None)
    if outcome is None:
        outcome = key | {"true": problem.formula} | run(method, problem, noise, seed, limit)
        with OUTCOMES.open("a", encoding="utf-8") as file:
            print(json.dumps(outcome), file=file)
    return outcome


def has_spare_function(skeleton: Outcome) -> bool:
    """The authors' score also passes a form that holds the true one as a special case or a limit."""
    found, true = (len(re.findall("sin|cos|exp|log|sqrt|tanh", skeleton[side])) for side in ("found", "true"))
    return found > true


def tally(outcomes: Sequence[Outcome]) -> str:
    return f"{sum(outcome['right'] for outcome in outcomes)} of {len(outcomes)}"


def summarise(outcomes: dict[str, list[Outcome]]) -> Outcome:
    ours = outcomes["merge"]
    skeletons = [(o["problem"], index, each) for o in ours for index, each in enumerate(o["skeletons"], 1)]
    seconds = np.array([(o["skeleton seconds"], o["seconds"]) for o in ours])
    return {
        "skeletons": tally([each for _, _, each in skeletons]),
        "right, with a spare function": ", ".join(
            f"{name} x{i}" for name, i, each in skeletons if each["right"] and has_spare_function(each)
        ),
        **{method: tally(each) for method, each in outcomes.items()},
        "longest s (skeletons, merge)": "{:.0f}, {:.0f}".format(*seconds.max(axis=0)),
        "missed skeletons": ", ".join(f"{name} x{i}" for name, i, each in skeletons if not each["right"]),
        "missed merges": ", ".join(outcome["problem"] for outcome in ours if not outcome["right"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0, 0.01, 0.05])
    parser.add_argument("--peer-noise", nargs="*", type=float, help="run the peers at these levels only")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--limit", type=float, default=120.0, help="seconds for the merge and for each peer")
    options = parser.parse_args()
    warm_up()
    rows = []
    for noise, suite in product(options.noise, options.suites):
        methods = ["merge", *(PEERS if options.peer_noise is None or noise in options.peer_noise else ())]
        cases = list(product(SUITES[suite](), range(options.seeds)))
        outcomes = {
            method: [kept_or_run(method, problem, noise, seed, options.limit) for problem, seed in cases]
            for method in methods
        }
        rows.append({"suite": suite, "noise": noise, **summarise(outcomes)})
    report("skeleton_recovery", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
