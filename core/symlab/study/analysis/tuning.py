"""What the trials of a run say about its hyperparameters. Everything here is from validation rows."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from symlab.engine.method import Value
from symlab.errors import InputError
from symlab.study.planning.ranges import drawn_ranges, optuna_study
from symlab.study.scoring.scores import likelihood_leads
from symlab.study.search import Search
from symlab.study.settings import Range, Settings, Sweep, load_preset
from symlab.study.storage.records import Trial, rank_trials
from symlab.study.storage.store import Run, Store

FEWEST_TRIALS_TO_JUDGE = 6

_BEST_SHARE = 0.25
# Added on both sides of the best trials' values, as a share of the old range.
_MARGIN = 0.1


def varied(settings: Settings) -> list[str]:
    """Return the hyperparameters that differ between trials."""
    return [*drawn_ranges(settings), *([settings.sweep.name] if settings.sweep else [])]


def best_rmse(store: Store, run: Run) -> float | None:
    """Return the best trial's validation RMSE so far, over finished folds only."""
    if run.kind != "search" or run.state != "stopped":
        return (run.summary.get("validation") or {}).get("rmse")
    # The summary that an earlier release stored for a stopped run took in unfinished folds.
    with suppress(InputError):
        for trial in rank_trials(Search(store, run).trials())[:1]:
            return trial.validation.rmse if trial.validation and trial.finished_fits else None
    return None


def trial_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Return a row for each trial, varied values first. `noise` is its RMSE's standard error over folds."""
    names = sorted(
        trials[0].values, key=lambda name: len({trial.values_as_run[name] for trial in trials}) == 1
    )
    records, by_likelihood = [], likelihood_leads([score for trial in trials if (score := trial.validation)])
    for trial in trials:
        fits, score = trial.scored_fits, trial.validation
        errors = pd.Series([fit.validation.rmse for fit in fits if fit.validation], dtype=float)
        metrics = score.metrics() if score else dict.fromkeys(("r2", "mae", "rmse"), math.nan)
        metrics = ({"nll": score.nll if score else math.nan} if by_likelihood else {}) | metrics
        nodes = pd.Series([fit.nodes for fit in fits], dtype=float).mean()
        with np.errstate(all="ignore"):
            figures = {**metrics, "noise": errors.sem(), "nodes": nodes, "seconds": trial.seconds}
        records.append(
            {
                "trial": trial.number + 1,
                "state": trial.state,
                **figures,
                **{n: trial.values_as_run[n] for n in names},
            }
        )
    return pd.DataFrame(records)


def importances(settings: Settings, trials: Sequence[Trial]) -> dict[str, float]:
    """Return each drawn hyperparameter's share in making a trial one of the best, by Optuna's PED-ANOVA."""
    from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

    ranked = rank_trials(trials)
    if len(ranked) < FEWEST_TRIALS_TO_JUDGE or not drawn_ranges(settings):
        return {}
    study = optuna_study(settings, [(trial.values, float(place)) for place, trial in enumerate(ranked)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
        return dict(get_param_importances(study, evaluator=evaluator))


def over_ranges(settings: Settings) -> Settings:
    """Return settings on the same split whose trials are drawn from the method's usual ranges."""
    usual = load_preset("tune" if settings.method == "refined" else "paper")
    return settings.with_changes(replay={}, **usual.model_dump(include={"ranges", "trials", "sampler"}))


def narrowed(settings: Settings, trials: Sequence[Trial]) -> Settings:
    """Return settings with a new seed, whose ranges just cover the best quarter of the trials."""
    ranked = rank_trials(trials)
    if len(ranked) < FEWEST_TRIALS_TO_JUDGE:
        raise InputError(
            f"Narrowing the ranges needs {FEWEST_TRIALS_TO_JUDGE} complete trials. Add some first."
        )
    best = ranked[: max(3, math.ceil(_BEST_SHARE * len(ranked)))]
    ranges = {
        name: _narrow(span, [t.values[name] for t in best]) for name, span in drawn_ranges(settings).items()
    }
    return settings.with_changes(ranges=settings.ranges | ranges, seed=settings.seed + 1, replay={})


def _narrow(span: Range, values: Sequence[Value]) -> Range:
    forward, back = (np.log, np.exp) if span.log else (np.asarray, np.asarray)
    inside = forward(np.clip(np.array(values, dtype=float), span.low, span.high))
    margin = _MARGIN * (forward(span.high) - forward(span.low))
    low, high = float(back(inside.min() - margin)), float(back(inside.max() + margin))
    low, high = (
        (math.floor(low), math.ceil(high)) if isinstance(values[0], int) else (_tidy(low), _tidy(high))
    )
    return Range(low=max(span.low, low), high=min(span.high, high), log=span.log)


def _tidy(value: float) -> float:
    return float(f"{value:.4g}")


def swept(settings: Settings, base: Trial, name: str, values: Sequence[Value], seeds: int) -> Settings:
    """Return settings that try each value `seeds` times, with everything else as in the `base` trial."""
    if not values:
        raise InputError(f"Give the values of {name} to try, separated by commas.")
    ranges = {other: value for other, value in base.values_as_run.items() if other != name}
    changes: dict[str, object] = {
        "time_limit": None,
        "stop_r2": None,
        "prune": False,
        "replay": {},
        "final": "none",
    }
    sweep = Sweep(name=name, values=tuple(values))
    return settings.with_changes(ranges=ranges, sweep=sweep, trials=len(values) * seeds, **changes)
