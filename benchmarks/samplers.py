"""TPE against random search at equal time, and whether more trials help, on held-out SuperCDMS positions.

Each seed holds out its own three positions. Trial n depends only on earlier trials, so the first trials of
a run are exactly what a shorter run would have made, and one run answers for every budget.
"""

import argparse
import os
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from common import report
from symlab.model import Model
from symlab.study.launching import run_search
from symlab.study.planning.ranges import with_assignments
from symlab.study.results import Results
from symlab.study.settings import load_preset
from symlab.study.storage.records import Trial, choose_fits, rank_trials
from symlab.tables import supercdms
from symlab.tables.loading import load_dataset

SAMPLERS = ("random", "tpe")


def relative_errors(results: Results, trials: Sequence[Trial]) -> tuple[float, float]:
    """Return the validation and test RMSE of the model from these trials, over linear regression's."""
    ranked = rank_trials(trials)
    equations = tuple(results.fit_store.equation(fit.key) for fit in choose_fits(ranked))
    test = results.score(Model(equations, "y").predict(results.dataset.X), results.rows.test)
    assert test and results.linear.test and ranked[0].validation
    return ranked[0].validation.rmse / results.linear_validation.rmse, test.rmse / results.linear.test.rmse


def within(results: Results, seconds: float) -> list[Trial]:
    spent = accumulate(trial.seconds for trial in results.all_trials)
    return [trial for trial, total in zip(results.all_trials, spent, strict=True) if total <= seconds]


def summarise(name: str, errors: Sequence[tuple[float, float]]) -> dict[str, Any]:
    validation, test = zip(*errors, strict=True)
    return {
        "search": name,
        "validation / linear": statistics.mean(validation),
        "test / linear": statistics.mean(test),
        "its standard error": statistics.stdev(test) / len(test) ** 0.5,
        "by seed": " ".join(f"{value:.2f}" for value in test),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="tune")
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    dataset, errors = load_dataset("supercdms"), defaultdict(list)
    base = with_assignments(load_preset(options.preset), options.set).with_budget(options.trials, None)
    with tempfile.TemporaryDirectory() as os.environ["SYMLAB_HOME"]:
        for seed in range(options.seeds):
            holdout = np.random.default_rng(seed).choice(supercdms.POSITIONS, 3, replace=False).tolist()
            settings = base.with_changes(seed=seed, holdout=holdout, stop_r2=None, prune=False)
            runs = {
                s: run_search(dataset, settings.with_changes(sampler=s), workers=options.workers)
                for s in SAMPLERS
            }
            seconds = min(sum(trial.seconds for trial in run.all_trials) for run in runs.values())
            for sampler, results in runs.items():
                errors[f"{sampler}, equal time"].append(relative_errors(results, within(results, seconds)))
            for count in (2**power for power in range(options.trials.bit_length())):
                errors[f"random, {count} trials"].append(
                    relative_errors(runs["random"], runs["random"].all_trials[:count])
                )
            print(seed, {name: values[-1] for name, values in errors.items()}, flush=True)
    report("samplers", [summarise(name, values) for name, values in errors.items()])


if __name__ == "__main__":
    main()
