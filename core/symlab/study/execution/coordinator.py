"""Handing out fits, sharing the time, and recording what comes back."""

import math
from dataclasses import replace

from symlab.engine.evolve import Fit, find_method
from symlab.engine.method import ENDLESS
from symlab.errors import InputError
from symlab.study.execution.job import Job, Stopped
from symlab.study.execution.refitting import with_what_the_search_ignores
from symlab.study.execution.tasks import Runner, Task, TaskReport
from symlab.study.planning.ranges import derive_seed
from symlab.study.schedule import TrialSchedule, stop_rule_is_met
from symlab.study.search import Search, score_fit
from symlab.study.settings import TRIALS_KEPT
from symlab.study.storage.keys import FINAL_FOLDS, FitKey
from symlab.study.storage.records import FitRecord, rank_trials

_POLL_SECONDS = 0.1
_PROGRESS_WRITES_A_SECOND = 8


class Coordinator:
    def __init__(self, job: Job, search: Search, runner: Runner) -> None:
        self.job, self.search, self.runner, self.settings = job, search, runner, search.settings
        self.trials = search.trials()
        unfinished = [fit for trial in self.trials for fit in trial.fits.values() if not fit.settled]
        job.give_back(max((fit.seconds for fit in unfinished), default=0))
        search.fit_store.discard_unfinished(self.trials)
        split = search.split
        self.schedule = TrialSchedule(
            self.settings, self.trials, split.folds, split.grouped, search.fit_store.save_trial
        )
        # The latest report of each fit that is at work, or None before its first.
        self.busy: dict[FitKey, TaskReport | None] = {}
        self._message = ""
        self._summary: dict[str, object] = {}
        self._next_write: dict[FitKey, float] = {}
        # A lone trial is the best one, so its final fit, which is the answer and takes longest, goes first.
        # A replay may take that fit's length from the folds.
        self._final_goes_first = self.settings.trials == 1 and not self.settings.replay
        self.limit = _time_for_fits(self.settings.time_limit, search.dataset.X.size)

    def run(self) -> str:
        try:
            self._work()
        finally:
            postponed = self.search.restore_plan()
        if postponed:
            raise Stopped
        return self._closing_message()

    def _work(self) -> None:
        while self._hand_out():
            if self.job.stop_requested():
                for report in filter(None, list(self.busy.values())):
                    self._record(replace(report, state="partial"))
                raise Stopped
            for report in self.runner.reports(_POLL_SECONDS):
                (self._show_progress if report.state == "running" else self._record)(report)

    def _hand_out(self) -> bool:
        """Fill the free slots, and return whether there is still work."""
        while self.runner.has_room:
            fold = self.schedule.next_fit(self.busy, self._has_time_for_trial())
            key = self._final_fit(folds_are_left=fold is not None) or fold
            if key is None:
                return bool(self.busy)
            self.runner.submit(self._task(key))
            self.busy[key] = None
        if not self.runner.slots and self.job.seconds > self.limit:
            raise InputError("The time limit passed while the cluster had no workers.")
        message = "" if self.runner.slots else "Waiting for the cluster's workers."
        if message != self._message:
            self._message = message
            self.job.report(message=message)
        return True

    def _final_fit(self, folds_are_left: bool) -> FitKey | None:
        fold, may_rank = self.settings.final_fold, not (folds_are_left or self.busy)
        if self._final_goes_first and len(self.trials) == 1:
            ranked = self.trials
        else:
            ranked = rank_trials(self.trials) if may_rank else []
        if fold is None or not ranked or fold in ranked[0].fits:
            return None
        key = FitKey(ranked[0].number, fold)
        return None if key in self.busy else key

    def _task(self, key: FitKey) -> Task:
        trial = self.trials[key.trial]
        values = dict(trial.values)
        if self.settings.fills_time:
            values["generations"] = ENDLESS
        elif key.final and any(fit.cut or fit.key.label in self.settings.replay for fit in trial.fold_fits):
            # The cross-validated error describes fits of this length.
            values["generations"] = max(fit.generations for fit in trial.fold_fits)
        values["generations"] = self.settings.replay.get(key.label, values["generations"])
        if "patience" in values and (self.settings.fills_time or key.label in self.settings.replay):
            values["patience"] = 0
        recipe = find_method(self.settings.method).recipe(
            values, self.settings.functions, self.search.starts, self.search.knowledge
        )
        seed = derive_seed(self.settings.seed, key.trial, key.fold + 1 - min(FINAL_FOLDS.values()))
        return Task(key, recipe, seed, self._share_of_time(key))

    def _share_of_time(self, key: FitKey) -> float:
        """Return the seconds that let every remaining fold of this trial have as many."""
        if key.final and not self._final_goes_first:
            return self.limit - self.job.seconds
        trial, final = self.trials[key.trial], self.settings.final_fold
        unsettled = trial.folds - sum(fit.settled for fit in trial.fold_fits)
        unsettled += self._final_goes_first and final is not None and final not in trial.fits
        return self._time_for_trials() / math.ceil(unsettled / max(1, self.runner.slots))

    def _time_for_trials(self) -> float:
        left = self.limit - self.job.seconds
        if self.settings.final_fold is None or self._final_goes_first or left == math.inf:
            return left
        rounds = math.ceil(self.search.split.folds / max(1, self.runner.slots))
        longest = max((fit.seconds for fit in self._settled_fits()), default=math.inf)
        return left - min(self.limit / (rounds + 1), 2 * longest)

    def _has_time_for_trial(self) -> bool:
        """Whether there is time for a trial of at least half the usual length, without starving open ones."""
        if self.limit == math.inf:
            return True
        fits = self._settled_fits()
        if any(fit.cut for fit in fits):
            return False
        usual = sum(fit.seconds for fit in fits) / max(1, len(fits))
        return self._time_for_trials() > usual * self.search.split.folds / max(1, self.runner.slots) / 2

    def _settled_fits(self) -> list[FitRecord]:
        return [fit for trial in self.trials for fit in trial.fold_fits if fit.settled]

    def _show_progress(self, report: TaskReport) -> None:
        """Store a running fit's progress, but never so often that the store holds a large cluster up."""
        self.busy[report.key] = report
        now = self.job.seconds
        if now >= self._next_write.get(report.key, 0):
            self._next_write[report.key] = now + len(self.busy) / _PROGRESS_WRITES_A_SECOND
            self.search.fit_store.save_fit(_as_record(report), report.fit)
            self.job.report()

    def _record(self, report: TaskReport) -> None:
        if report.fit and report.key.final and report.state == "done":
            report = self._refitted(report, report.fit)
        record = _as_record(report)
        if report.fit:
            equation = report.fit.equation
            values, noise = self.search.values_of(equation), self.search.noise_to_score(equation)
            record = replace(record, **score_fit(self.search.rows, report.key.fold, lambda _: values, noise))
        self.search.fit_store.save_fit(record, report.fit)
        del self.busy[report.key]
        self.trials[report.key.trial].fits[report.key.fold] = record
        best = next((trial.validation for trial in rank_trials(self.trials) if trial.finished_fits), None)
        self._summary |= {"trials": len(self.trials), "validation": best.metrics() if best else None}
        if report.key.final and self.busy and report.fit and report.fit.equation.variables:
            self._summary["equation"] = report.fit.equation.statement(self.search.dataset.target, digits=4)
        self.job.report(summary=self._summary)

    def _refitted(self, report: TaskReport, fit: Fit) -> TaskReport:
        try:
            return replace(report, fit=with_what_the_search_ignores(self.search, report.key.fold, fit))
        except InputError as error:
            return replace(
                report,
                error=f"It is fitted at the rows' centres, without bins, errors on x or correlations. {error}",
            )

    def _closing_message(self) -> str:
        failed = [fit for trial in self.trials for fit in trial.fits.values() if fit.state == "failed"]
        if not rank_trials(self.trials):
            raise InputError(f"Every fit failed. The first: {failed[0].error}")
        notes = []
        if stop_rule_is_met(self.settings, self.trials):
            notes.append(
                f"The stop rule was met: {TRIALS_KEPT} trials have a validation R² above {self.settings.stop_r2:g}."
            )
        if failed:
            notes.append(f"{len(failed)} of the fits failed. The first: {failed[0].error}")
        return " ".join(notes)


def _time_for_fits(time_limit: float | None, cells: int) -> float:
    """Keep a little of the limit back for the last generation, and for scoring and reporting on every row."""
    if time_limit is None:
        return math.inf
    return time_limit - min(0.05 * time_limit, 2.0) - min(0.2 * time_limit, 1.5e-7 * cells)


def _as_record(report: TaskReport) -> FitRecord:
    record = FitRecord(report.key, report.state, seconds=report.seconds, cut=report.cut, error=report.error)
    if report.fit is None:
        return record
    equation = report.fit.equation
    return replace(record, generations=len(report.fit.history), nodes=equation.nodes, depth=equation.depth)
