"""Right skeletons through the surrogate alone, from the transformer's proposals and from as many blind ones.

The formulas are drawn from `--draw`. Blind proposals are the training generator's commonest forms.
"""

import argparse
from collections import Counter
from functools import partial
from unittest import mock

from threadpoolctl import threadpool_limits

from common import report, timed
from skeleton_problems import random_problems
from skeleton_recovery import Outcome, judge_variable, tally
from symlab.engine.warmup import warm_up
from symlab.skeletons import ranking
from symlab.skeletons.training.generator import Generator
from symlab.skeletons.transformer.predictor import propose
from symlab.study.skeleton_study import SkeletonStudy
from symlab.tables.describing import describe
from symlab.tables.problems import KnownLaw


def explained(problems: list[KnownLaw], noise: float) -> list[Outcome]:
    outcomes = []
    for problem in problems:
        study = SkeletonStudy(describe(problem.table(seed=0, noise=noise)))
        outcomes += [judge_variable(study.explain(column), problem) for column in problem.columns]
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formulas", type=int, default=20)
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0, 0.05])
    options = parser.parse_args()
    warm_up()
    generator, problems = Generator(2, 2, 2), random_problems(options.formulas, seed=options.draw)
    census = Counter(generator.example(1).form for _ in range(5000))
    proposers = {"transformer": propose, "blind": lambda _, count: dict(census.most_common(count))}
    rows = []
    for noise in options.noise:
        for name, proposer in proposers.items():
            with mock.patch.object(ranking, "propose", proposer):
                found, seconds = timed(partial(explained, problems, noise))
            rows.append({"noise": noise, "proposals": name, "right": tally(found), "seconds": seconds})
    report("skeleton_proposals", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
