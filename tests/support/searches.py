"""Small datasets and searches, and a way to run one inside the test's own process."""

import random
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd

from symlab.study.execution.coordinator import Coordinator
from symlab.study.execution.job import Job
from symlab.study.execution.refitting import RefitRunner
from symlab.study.execution.tasks import perform
from symlab.study.launching import store_search
from symlab.study.results import open_results
from symlab.study.search import Search
from symlab.study.settings import Range, Settings
from symlab.study.storage.store import Store
from symlab.tables.dataset import Dataset

TINY = Settings(
    method="classic",
    trials=2,
    ranges={
        "population_size": Range(low=40, high=80),
        "generations": 4,
        "parsimony_coefficient": Range(low=0, high=0.01),
    },
)
ENDLESS = TINY.with_changes(ranges={"population_size": 50, "generations": 10**9})
TINY_OPTIONS = ["--method=classic", "--set=population_size=40:80", "--set=generations=4"]


def smooth(rows=200, seed=0):
    generator = np.random.default_rng(seed)
    a, b = generator.uniform(1, 3, (2, rows))
    frame = pd.DataFrame({"a": a, "b": b, "y": a * b + generator.normal(0, 0.1, rows)})
    return Dataset("smooth", frame, "y", ("a", "b"))


def scan(positions=12, events=20, seed=0):
    generator = np.random.default_rng(seed)
    y = np.repeat(np.arange(positions) * 1.5, events)
    frame = pd.DataFrame(
        {"a": y + generator.normal(0, 0.5, len(y)), "b": generator.normal(size=len(y)), "y": y}
    )
    return Dataset("scan", frame, "y", ("a", "b"))


class InlineRunner:
    """Holds `slots` tasks at once and finishes them in a random order."""

    def __init__(self, rows, slots, seed=0):
        self.rows, self.slots, self.tasks, self.random, self.submitted = (
            rows,
            slots,
            [],
            random.Random(seed),
            [],
        )

    @property
    def has_room(self):
        return len(self.tasks) < self.slots

    def submit(self, task):
        self.tasks.append(task)
        self.submitted.append(task)

    def reports(self, timeout):
        task = self.tasks.pop(self.random.randrange(len(self.tasks)))
        return [perform(task, self.rows, lambda report: None)]


def carry_out(run_id, slots=1, runner=InlineRunner):
    store = Store()
    run = store.run(run_id)
    search = Search(store, run)
    message = Coordinator(Job(store, run), search, runner(search.rows, slots)).run()
    store.update(run_id, state="finished", message=message)
    return open_results(run_id)


def run_inline(dataset, settings=TINY, slots=1, runner=InlineRunner, name="", **changes):
    return carry_out(store_search(Store(), dataset, settings.with_changes(**changes), name), slots, runner)


def run_of_form(dataset, formula, name=""):
    """A run that ends with this formula, fitted, whatever a search would find."""
    store = Store()
    run_id = store_search(store, dataset, Settings(trials=1, folds=2, refit=formula), name)
    return carry_out(run_id, runner=lambda *_: RefitRunner(Search(store, store.run(run_id))))


def fingerprint(results):
    """Every trial's values and state, and every equation."""
    trials = [(trial.values, trial.state) for trial in results.all_trials]
    return trials, {key: results.fit_store.equation(key) for key in results.scored}


def fits_at_work(store, run_id):
    trials = Search(store, store.run(run_id)).trials()
    return [fit for trial in trials for fit in trial.fits.values() if fit.state == "running"]


def symlab(*arguments, **options):
    command = [sys.executable, "-m", "symlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def wait_until(condition, seconds=120):
    """Wait for another process to bring something about, and return it."""
    deadline, pause = time.monotonic() + seconds, threading.Event()
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        pause.wait(0.02)
    return value
