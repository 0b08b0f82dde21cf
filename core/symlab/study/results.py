"""What a search found: its model, and the scores that may honestly be claimed for it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.errors import InputError
from symlab.model import Equation, Model, Uncertainty
from symlab.study.baselines import Baseline, linear_baseline
from symlab.study.intervals import estimate_uncertainty, optimism
from symlab.study.provenance import provenance
from symlab.study.scores import Score, across_folds
from symlab.study.search import Search, score_rows
from symlab.study.storage.keys import FitKey
from symlab.study.storage.records import FitRecord, Trial, choose_fits, combined_validation, rank_trials
from symlab.study.storage.store import Run, Store


class NoResults(InputError):
    """The run has no scored fit."""


class Results(Search):
    """A search as it stood when it was opened. Each figure is computed on first use."""

    def __init__(self, store: Store, run: Run) -> None:
        super().__init__(store, run)
        self.all_trials = self.trials()
        self.ranked = rank_trials(self.all_trials)
        if not self.ranked:
            raise NoResults(f"Run {run.id} is {run.state} and has no finished fit. {run.message}".strip())
        self.best = self.ranked[0]
        self.scored = {
            fit.key: fit for trial in self.all_trials for fit in trial.fits.values() if fit.training
        }
        keys, in_use = read_choice(store, run.id)
        # The user's last pick is remembered while another model is in use; `chosen` is then empty.
        self.picked = [self.scored[key] for key in keys if key in self.scored]
        self.chosen = self.picked if in_use else []

    @property
    def final(self) -> FitRecord | None:
        """The finalised fit, if that is the model."""
        if self.chosen or self.settings.final_fold is None:
            return None
        fit = self.best.fits.get(self.settings.final_fold)
        return fit if fit and fit.state == "done" else None

    @property
    def members(self) -> list[FitRecord]:
        """The fits whose equations make the model: the user's choice, the final one, or the best ones."""
        return self.chosen or ([self.final] if self.final else choose_fits(self.ranked))

    @property
    def origin(self) -> str:
        """A sentence on what the model is made of."""
        if self.final:
            return f"The model is one equation, fitted on {'every row' if self.fitted.all() else 'all training rows'}."
        count = len(self.members)
        source = (
            "chosen by hand"
            if self.chosen
            else "from the best trial"
            if self.split.grouped
            else "best on validation rows"
        )
        return f"The model is {f'the mean of {count} equations' if count > 1 else 'one equation'}, {source}."

    @cached_property
    def equations(self) -> list[Equation]:
        return [self.fit_store.equation(fit.key) for fit in self.members]

    @cached_property
    def model(self) -> Model:
        model = self.model_of(self.equations, self.fitted)
        scores = {"validation": {"rows": self.validation_label, **self.validation.metrics()}}
        if self.test:
            scores["test"] = {"rows": self.test_label, **self.test.metrics()}
        record = {**model.provenance, "fits": [fit.key.label for fit in self.members], "scores": scores}
        return replace(model, provenance=record, uncertainty=self.uncertainty)

    def model_of(self, equations: Sequence[Equation], fitted: Mask | None = None) -> Model:
        """Return a model of any equations over this run's features, without scores or intervals."""
        data = self.dataset
        record = provenance(data, self.run.dataset, self.run.id, self.settings.model_dump(mode="json"))
        record["split"] = self.split.description
        model = Model(tuple(equations), data.target, data.derived, data.units, record)
        return model.with_ranges(
            data.frame.loc[~self.rows.test if fitted is None else fitted, [*model.features, data.target]]
        )

    @cached_property
    def fitted(self) -> Mask:
        """The rows that went into the model."""
        return self.rows.fitted_by(self.final.key.fold) if self.final else ~self.rows.test

    @cached_property
    def predicted(self) -> Floats:
        """The model's prediction for every row."""
        return Model(tuple(self.equations), self.dataset.target).predict(self.dataset.X)

    def score(self, predicted: Floats, rows: Mask) -> Score | None:
        """Score some rows of a prediction for every row."""
        return score_rows(self.rows, predicted, rows, self.fitted)

    @property
    def _validated(self) -> list[FitRecord]:
        """The fits whose validation rows judge the model. A final equation has none, and takes its trial's."""
        return self.best.scored_fits if self.final else self.members

    @cached_property
    def validation_folds(self) -> list[int]:
        return sorted({fit.key.fold for fit in self._validated})

    @cached_property
    def validation_predictions(self) -> Floats:
        """What `validation` scores, the plots show and the intervals rest on. It is NaN outside its folds."""
        return self.out_of_fold(self._validated)

    @cached_property
    def validation(self) -> Score:
        """The score of the model's equations on the rows that each left out."""
        if len(self._validated) == len(self.validation_folds):
            return combined_validation(self._validated, self.split.grouped)
        rows, predicted = self.rows, self.validation_predictions
        scores = {
            fold: score_rows(rows, predicted, rows.labels == fold, rows.fitted_by(fold))
            for fold in self.validation_folds
        }
        return across_folds([(fold, score) for fold, score in scores.items() if score], self.split.grouped)

    @cached_property
    def linear_validation(self) -> Score:
        """Linear regression's score on the very folds that `validation` is from."""
        return self.linear.validation(self.validation_folds)

    @property
    def validation_label(self) -> str:
        """The rows of `validation`. It has the best trial's label only if it is that trial's score."""
        if {fit.key for fit in self._validated} == {fit.key for fit in self.best.scored_fits}:
            return "cross-validated on " * bool(self.final) + self.trial_label(self.best, bool(self.chosen))
        folds = ", ".join(str(fold + 1) for fold in self.validation_folds)
        plural = "s" * (len(self.validation_folds) > 1)
        return (
            f"rows that the model's equations left out, in fold{plural} {folds}{self._optimism(chosen=True)}"
        )

    def trial_label(self, trial: Trial, chosen: bool = False) -> str:
        """Return the rows of a trial's validation score."""
        label = "left-out groups" if self.split.grouped else "validation rows"
        label += " in blocks" * (self.split.kind == "blocks")
        label += f" of trial {trial.number + 1}" if len(self.all_trials) > 1 else ""
        count = len(trial.scored_fits)
        label += f", {count} of {self.split.folds} folds" if trial.state != "complete" else ""
        return label + self._optimism(chosen or len(self.ranked) > 1)

    def _optimism(self, chosen: bool) -> str:
        if self.settings.starts:
            return " (optimistic: its starting equation may have seen them)"
        return " (optimistic: used to choose)" if chosen else ""

    @cached_property
    def test(self) -> Score | None:
        """The model's score on the test rows, unless there are none or it was fitted on them."""
        return self.score(self.predicted, ~self.fitted)

    @property
    def test_label(self) -> str:
        label = "test rows of unseen groups" if self.split.grouped else "test rows"
        label += " in blocks" * (self.split.kind == "blocks")
        return label + " (its starting equation may have seen them)" * bool(self.settings.starts)

    @cached_property
    def linear(self) -> Baseline:
        return linear_baseline(self.rows)

    def out_of_fold(self, fits: Sequence[FitRecord]) -> Floats:
        """Return for each row the mean prediction of those fits that left it out, or NaN if none did."""
        predicted = np.full(len(self.rows.labels), np.nan)
        for fold in {fit.key.fold for fit in fits}:
            rows = self.rows.labels == fold
            equations = tuple(self.fit_store.equation(fit.key) for fit in fits if fit.key.fold == fold)
            predicted[rows] = Model(equations, self.dataset.target).predict(self.dataset.X[rows])
        return predicted

    @cached_property
    def unbiased_predictions(self) -> Floats:
        """Out-of-fold predictions that chose nothing: each fold's come from the best trial on the others."""
        winners = [_best_without(self.ranked, fold) for fold in range(self.split.folds)]
        return self.out_of_fold([fit for fit in winners if fit])

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        """From the residuals of the model's own equations, widened by what choosing gains in this run."""
        y = self.dataset.y
        flattery = optimism(self.out_of_fold(choose_fits(self.ranked)) - y, self.unbiased_predictions - y)
        return estimate_uncertainty(flattery * (self.validation_predictions - y), self.split.groups)

    def summary(self) -> dict[str, Any]:
        """Return what `symlab search --json` prints."""
        return {
            "run": self.run.id,
            "state": self.run.state,
            "split": self.split.description,
            "split_kind": self.split.kind,
            "equations": [
                {"formula": equation.formula(), "nodes": equation.nodes} for equation in self.equations
            ],
            "validation": _metrics(self.validation, self.validation_label),
            "test": _metrics(self.test, self.test_label),
            "linear": {
                "validation": _metrics(self.linear_validation),
                "test": _metrics(self.test and self.linear.test),
            },
            "trials": [_trial_summary(trial) for trial in self.all_trials],
        }


def open_results(run_id: str, store: Store | None = None) -> Results:
    store = store or Store()
    return Results(store, store.run(run_id))


def choose(store: Store, run_id: str, keys: Sequence[FitKey]) -> None:
    """Make these fits' equations the run's model. With none, the default returns and the pick is remembered."""
    if keys:
        store.attach(store.run(run_id).id, "chosen", json.dumps(list(keys)).encode())
    store.attach(store.run(run_id).id, "chosen-set-aside", b"" if keys else b"yes")


def read_choice(store: Store, run_id: str) -> tuple[list[FitKey], bool]:
    """Return the fits that the user last picked, and whether they are the model."""
    keys = [FitKey(*key) for key in json.loads(store.attachment(run_id, "chosen") or "[]")]
    return keys, not store.attachment(run_id, "chosen-set-aside")


def _best_without(trials: Sequence[Trial], fold: int) -> FitRecord | None:
    others = [replace(t, fits={f: fit for f, fit in t.fits.items() if f != fold}) for t in trials]
    ranked = rank_trials(others)
    winner = next(t for t in trials if t.number == ranked[0].number) if ranked else trials[0]
    fit = winner.fits.get(fold)
    return fit if fit and fit.validation else None


def _trial_summary(trial: Trial) -> dict[str, Any]:
    folds = [
        {
            "fold": fit.key.fold + 1,
            **{name: getattr(fit, name) for name in ("state", "generations", "nodes", "depth")},
            "training": _metrics(fit.training),
            "validation": _metrics(
                fit.validation and across_folds([(fit.key.fold, fit.validation)], trial.grouped)
            ),
            "test": _metrics(fit.test),
        }
        for fit in trial.fold_fits
    ]
    return {
        "trial": trial.number + 1,
        "state": trial.state,
        "values": trial.values_as_run,
        "validation": _metrics(trial.validation),
        "folds": folds,
    }


def _metrics(score: Score | None, label: str = "") -> dict[str, Any] | None:
    if score is None:
        return None
    return {
        **score.metrics(),
        "rows": score.rows,
        "failed_rows": score.failed,
        **({"label": label} if label else {}),
    }
