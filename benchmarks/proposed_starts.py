"""What the transformer's proposals are worth to the default search, on random functions of one variable.

A function is recovered from 300 rows if 90% of 2000 new rows are within a third of the noise (1e-6 of the target's
spread if there is none), by at most four nodes more than it has. Blind proposals are the generator's commonest forms.
"""

import argparse
from collections import Counter
from contextlib import nullcontext
from functools import partial
from unittest import mock

import numpy as np

from common import report, timed
from skeleton_problems import random_problems
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.skeletons import proposals
from symlab.skeletons.training.generator import Generator
from symlab.study.execution.starts import with_skeletons
from symlab.tables.problems import KnownLaw

_ROWS, _NEW_ROWS = 300, 2000


def attempt(law: KnownLaw, noise: float, with_proposals: bool) -> tuple[bool, float]:
    seen, new = np.split(law.table(rows=_ROWS + _NEW_ROWS).frame.to_numpy(), [_ROWS])
    spread = seen[:, -1].std()
    y = seen[:, -1] + noise * spread * np.random.default_rng(0).normal(size=_ROWS)
    problem, recipe = Problem(seen[:, :-1], y, ("x",)), METHODS["refined"].recipe()
    found, seconds = timed(
        partial(fit, problem, with_skeletons(problem, recipe, 0) if with_proposals else recipe, 0)
    )
    misses = np.abs(found.equation.predict(new[:, :-1]) - new[:, -1]) / spread
    is_short = found.equation.nodes <= law.program.nodes + 4
    return bool(is_short and np.mean(misses < max(1e-6, noise / 3)) > 0.9), seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--formulas", type=int, default=60)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    options = parser.parse_args()
    warm_up()
    laws, census, rows = random_problems(options.formulas, options.seed, curves=True), Generator(2, 2, 2), []
    commonest = Counter(census.example(1).form for _ in range(5000))
    blind = mock.patch.object(proposals, "propose", lambda _, count: dict(commonest.most_common(count)))
    for noise in options.noise:
        for name in ("none", "blind", "transformer"):
            with blind if name == "blind" else nullcontext():
                found, seconds = np.mean([attempt(law, noise, name != "none") for law in laws], axis=0)
            rows.append({"noise": noise, "proposals": name, "recovered %": 100 * found, "mean s": seconds})
    report("proposed_starts", rows)


if __name__ == "__main__":
    main()
