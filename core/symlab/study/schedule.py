"""Which fit comes next. No decision here depends on the order in which fits finish."""

import statistics
from collections.abc import Callable, Collection, Sequence

from symlab.study.planning.ranges import draw
from symlab.study.scoring.scores import ranks
from symlab.study.settings import TRIALS_KEPT, Settings
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import Trial, rank_trials

FOLDS_BEFORE_PRUNING = 2
_TRIALS_BEFORE_PRUNING = 3
_FAILURES_THAT_END_A_SEARCH = 5


def stop_rule_is_met(settings: Settings, trials: Sequence[Trial]) -> bool:
    return _passed(settings, trials) >= TRIALS_KEPT


def _passed(settings: Settings, trials: Sequence[Trial]) -> int:
    """Return how many trials are above the stop rule's R²."""
    threshold = settings.stop_r2
    scores = [trial.validation for trial in trials if trial.state == "complete"]
    return sum(
        threshold is not None and s is not None and s.r2 is not None and s.r2 > threshold for s in scores
    )


class TrialSchedule:
    """The trials of a run. `save` is told of each new or newly pruned trial before anything depends on it."""

    def __init__(
        self,
        settings: Settings,
        trials: list[Trial],
        folds: int,
        grouped: bool,
        save: Callable[[Trial], None],
    ) -> None:
        self.settings, self.trials, self.folds, self.grouped, self.save = (
            settings,
            trials,
            folds,
            grouped,
            save,
        )
        self._first_open = 0

    def next_fit(self, busy: Collection[FitKey], may_draw: bool) -> FitKey | None:
        """Return a fit that can start now, drawing a new trial if `may_draw` and the rules allow one."""
        while self._first_open < len(self.trials) and self.trials[self._first_open].settled:
            self._first_open += 1
        for trial in self.trials[self._first_open : self.settings.trials]:
            for fold in range(self._folds_allowed(trial)):
                key = FitKey(trial.number, fold)
                if key not in busy and not (fold in trial.fits and trial.fits[fold].settled):
                    return key
        if self.trials and not (may_draw and self._wants_trial()):
            return None
        number = len(self.trials)
        trial = Trial(number, draw(self.settings, number, self._history()), self.folds, self.grouped)
        self.save(trial)
        self.trials.append(trial)
        return FitKey(number, 0)

    def _wants_trial(self) -> bool:
        settings = self.settings
        if settings.trials is not None and len(self.trials) >= settings.trials:
            return False
        latest = [trial.state for trial in self.trials if trial.settled][-_FAILURES_THAT_END_A_SEARCH:]
        if settings.trials is None and latest.count("failed") == _FAILURES_THAT_END_A_SEARCH:
            return False
        # A trial that the open ones could make needless would exist or not depending on the workers.
        if (
            settings.stop_r2 is not None
            and _passed(settings, self.trials) + sum(not t.settled for t in self.trials) >= TRIALS_KEPT
        ):
            return False
        return all(trial.settled for trial in self._known_to_sampler())

    def _known_to_sampler(self) -> list[Trial]:
        count = len(self.trials) - self.settings.lag + 1 if self.settings.sampler == "tpe" else 0
        return self.trials[: max(0, count)]

    def _history(self) -> list[tuple[dict, float]]:
        """Return the trials that TPE learns from. One that was pruned or failed counts as the worst."""
        known = self._known_to_sampler()
        order = [trial.number for trial in rank_trials(t for t in known if t.state == "complete")]
        places = {number: float(place) for place, number in enumerate(order)}
        return [(trial.values, places.get(trial.number, float(len(order)))) for trial in known]

    def _folds_allowed(self, trial: Trial) -> int:
        """Return how many of a trial's folds may run, pruning it if its first ones are worse than the median."""
        first = FOLDS_BEFORE_PRUNING
        if not self.settings.prune or trial.number < _TRIALS_BEFORE_PRUNING or self.folds <= first:
            return self.folds
        so_far = self.trials[: trial.number + 1]
        if trial.pruned or not all(t.settled_up_to(first) for t in so_far):
            return first
        *earlier, own = (t.validation_up_to(first) for t in so_far)
        keys = ranks([score for score in (*earlier, own) if score])
        if own and keys[:-1] and keys[-1] > statistics.median_high(keys[:-1]):
            trial.pruned = True
            self.save(trial)
            return first
        return self.folds
