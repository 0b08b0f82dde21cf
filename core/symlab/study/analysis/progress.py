"""How far a search has got, and how long one will take."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from symlab.engine.evolve import Fit
from symlab.study.execution.local import usable_cores
from symlab.study.planning.ranges import middle
from symlab.study.search import Search
from symlab.study.settings import Settings
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import Trial, rank_trials
from symlab.study.storage.store import Store
from symlab.tables.splits import TEST, Split

# Seconds for each program and row of a generation, until the store holds this machine's own fits.
_FIRST_GUESS = {"refined": 3.5e-7, "classic": 4e-9, "gplearn": 1.4e-6}
# Breeding and tidying a refined equation take as long as scoring it on this many rows.
_ROWS_OF_OVERHEAD = 2000
_START_SECONDS = 2.0
# A fit that ends when it has stopped gaining runs about so many generations for each unit of patience.
_USUAL_GENERATIONS = 10
_RUNS_CONSULTED = 3


@dataclass(frozen=True)
class Progress:
    """`fits` are those of `trial`: the earliest one at work or, when none is, the best."""

    share: float
    seconds_left: float | None
    trial: Trial | None
    fits: Mapping[FitKey, Fit]
    failures: Sequence[str]

    @property
    def leader(self) -> FitKey | None:
        """The final fit or, without one, the fit with the lowest training error so far."""
        return min(
            self.fits, key=lambda key: (not key.final, self.fits[key].history[-1].fitness), default=None
        )


def progress(search: Search) -> Progress:
    trials, settings, run = search.trials(), search.settings, search.run
    at_work = [trial for trial in trials if any(fit.state == "running" for fit in trial.fits.values())]
    shown = next(iter(at_work or rank_trials(trials)), None)
    keys = [fit.key for fit in shown.fits.values() if fit.state != "failed"] if shown else []
    planned = (settings.trials or math.inf) * search.split.folds + (settings.final_fold is not None)
    share = 0 if settings.fills_time else sum(map(_fits_done, trials)) / planned
    share = min(1.0, max(share, run.seconds / (settings.time_limit or math.inf)))
    left = run.seconds * (1 - share) / share if share > 0 and run.seconds > _START_SECONDS else None
    failures = [f"Fit {fit.key.label}: {fit.error}" for t in trials for fit in t.fits.values() if fit.error]
    return Progress(share, left, shown, search.fit_store.fits(keys), failures)


def _fits_done(trial: Trial) -> float:
    if trial.pruned:
        return trial.folds
    return sum(
        1 if fit.settled else fit.generations / int(trial.values["generations"])
        for fit in trial.fits.values()
    )


def estimate_seconds(
    store: Store, settings: Settings, split: Split, workers: int | None = None
) -> float | None:
    """Return about how long a search will take, or None if only its stop rule ends it."""
    if settings.trials is None or settings.fills_time:
        return settings.time_limit
    values = middle(settings)
    generations = min(
        int(values["generations"]), _USUAL_GENERATIONS * float(values.get("patience", 0)) or math.inf
    )
    fit_seconds = _rate(store, settings.method) * _work(values, split) * generations
    fits = settings.trials * split.folds + (settings.final_fold is not None)
    rounds = math.ceil(fits / (workers or usable_cores()))
    return min(_START_SECONDS + rounds * fit_seconds, settings.time_limit or math.inf)


def _work(values: Mapping[str, Any], split: Split) -> float:
    rows = int((split.labels != TEST).sum()) * (1 - 1 / split.folds)
    if "search_rows" in values:
        rows = min(rows, values["search_rows"]) + _ROWS_OF_OVERHEAD
    return float(values.get("population_size", 1) * rows)


def _rate(store: Store, method: str) -> float:
    """Return the seconds for a unit of work in this method's latest runs."""
    runs = [run for run in store.runs("search") if run.settings["method"] == method and run.fits_done]
    rates = [
        fit.seconds / fit.generations / _work(trial.values, search.split)
        for search in (Search(store, run) for run in runs[:_RUNS_CONSULTED])
        for trial in search.trials()[:10]
        for fit in trial.scored_fits
        if fit.seconds > 1  # A shorter fit is mostly its start.
    ]
    return statistics.median(rates) if rates else _FIRST_GUESS[method]
