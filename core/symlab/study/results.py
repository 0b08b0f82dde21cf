"""What a search found: its model, and the scores that may honestly be claimed for it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.evolve import Fit
from symlab.engine.method import NO_NOISE, FrontTable
from symlab.errors import InputError
from symlab.likelihoods import Likelihood
from symlab.model import Equation, Model, Uncertainty
from symlab.study.analysis import verdict
from symlab.study.analysis.approximation import Approximation
from symlab.study.fits.columns import with_rows
from symlab.study.fits.comparison import Comparison, compare, fit_rivals
from symlab.study.fits.document import fit_document
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.fits.options import FitOptions
from symlab.study.fits.verdict import FitVerdict
from symlab.study.scoring.baselines import Baseline, linear_baseline
from symlab.study.scoring.intervals import estimate_uncertainty, optimism, widened
from symlab.study.scoring.scores import Score, across_folds, left_out_outliers, likelihood_leads
from symlab.study.search import Search, score_rows
from symlab.study.storage.keys import FitKey
from symlab.study.storage.provenance import provenance
from symlab.study.storage.records import FitRecord, Trial, choose_fits, combined_validation, rank_trials
from symlab.study.storage.store import Run, Store
from symlab.study.storage.targets import runs_of_targets
from symlab.study.workbench.edits import with_parameters
from symlab.tables import catalog
from symlab.tables.dataset import Dataset

_ROWS_THAT_CHECK = 20_000


class NoResults(InputError):
    """The run has no scored fit."""


class FrontEntry(NamedTuple):
    """An equation of the front, with its RMSE on its training rows."""

    equation: Equation
    rmse: float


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
            else "stopped part-way"
            if not self.best.finished_fits
            else "from the best trial"
            if self.split.grouped
            else "best on validation rows"
        )
        return f"The model is {f'the mean of {count} equations' if count > 1 else 'one equation'}, {source}."

    @cached_property
    def equations(self) -> list[Equation]:
        return [self.fit_store.equation(fit.key) for fit in self.members]

    @cached_property
    def _unchecked_model(self) -> Model:
        """The model before any left-out row has had a say."""
        model = self.model_of(self.equations, self.fitted)
        if model.has_likelihood:
            model = replace(model, rivals=self._first_fit.probable_rivals)
        groups = self.rows.problem(self.members[0].key.fold).groups if model.has_likelihood else None
        if groups is not None and (count := len(np.unique(groups))) > 2:
            return replace(model, provenance={**model.provenance, "error_groups": count})
        return model

    @cached_property
    def model(self) -> Model:
        model = self._unchecked_model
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
        return with_rows(model, data, np.flatnonzero(~self.rows.test if fitted is None else fitted))

    @cached_property
    def fitted(self) -> Mask:
        """The rows that went into the model."""
        return self.rows.fitted_by(self.final.key.fold) if self.final else ~self.rows.test

    @cached_property
    def predicted(self) -> Floats:
        """The model's prediction for every row."""
        if len(self.equations) == 1:
            return self.values_of(self.equations[0])
        return Model(tuple(self.equations), self.dataset.target).predict(self.rows.table.X)

    def score(self, predicted: Floats, rows: Mask, noise: Likelihood | None = None) -> Score | None:
        """Score some rows of a prediction for every row."""
        return score_rows(self.rows, predicted, rows, self.fitted, noise)

    @property
    def noise(self) -> Likelihood | None:
        """The noise around the model, if that is one equation whose scores have a likelihood."""
        return self.noise_to_score(self.equations[0]) if len(self.equations) == 1 else None

    @cached_property
    def goodness(self) -> Goodness | None:
        """The model against the rows that it was fitted on, if it has a likelihood."""
        if not self._unchecked_model.has_likelihood:
            return None
        found = goodness(self._unchecked_model, self.dataset, np.flatnonzero(self.fitted))
        if not (found.outliers.any() or (self.test and self.test.wild)):
            return found
        return replace(found, dataset=self.with_table)

    @cached_property
    def approximation(self) -> Approximation | None:
        """The model's relative errors, if it approximates an exact table."""
        if self.is_evolved or not (self.settings.tolerance or NO_NOISE in self._first_fit.remarks):
            return None
        return Approximation(self.dataset, self.predicted, self.fitted, self.settings.tolerance)

    @cached_property
    def with_table(self) -> Dataset:
        """The dataset with its table, which alone knows each row's line, and may be much larger."""
        return replace(self.dataset, table=catalog.load_source(self.run.dataset, self.dataset))

    @cached_property
    def wild(self) -> Mask:
        """The outliers, among the rows that were fitted and among the test rows."""
        wild, unseen = np.zeros_like(self.fitted), ~self.fitted
        if self.goodness:
            wild[self.fitted] = self.goodness.outliers
        if self.noise and self.test and self.test.wild:
            wild[unseen] = left_out_outliers(
                self.rows.table.measurements[unseen], self.predicted[unseen], self.noise
            )
        return wild

    @property
    def found_nothing(self) -> bool:
        """Whether the model is a constant, although the target is not."""
        varies = np.ptp(self.dataset.y[self.fitted & ~self.wild]) > 0
        return bool(varies and not any(equation.variables for equation in self.equations))

    @cached_property
    def failure(self) -> str:
        """A sentence that says that the search failed, if it did."""
        if not any(equation.variables for equation in self.equations):
            return verdict.NOTHING_FOUND * self.found_nothing
        rows = np.isin(self.rows.labels, self.validation_folds) & ~self.wild
        y, labels = self.dataset.y, self.rows.labels
        # Where groups differ in their level, no constant could have known that of a left-out one.
        means = np.array(
            [y[self.rows.fitted_by(fold) & ~self.wild].mean() for fold in range(self.split.folds)]
        )
        constants = means[labels[rows]] if self.split.grouped else None
        holds = verdict.beats_a_constant(y[rows], self.validation_predictions[rows], constants)
        return "" if holds else verdict.NO_BETTER

    @cached_property
    def warnings(self) -> list[str]:
        """A sentence for each reason not to take the model for the law."""
        said = [self.failure, self.final.error if self.final else ""]
        if stopped := [fit.key.label for fit in self._validated if fit.state == "partial"]:
            said.append(
                f"The validation score is from fits that were stopped part-way ({', '.join(stopped)}), so it says "
                "little of what the search can do."
            )
        if self.approximation and not (self.approximation.tolerance and self.approximation.is_met):
            said.append(self.approximation.sentence)
        elif self.knowledge.binds_the_form:
            said += self._first_fit.remarks
        if self.goodness and not self.failure:
            said += FitVerdict(self.goodness).warnings
        return list(filter(None, said))

    @property
    def verdict(self) -> str:
        """The sentence that comes first: the gravest warning, or else that the equation describes the data."""
        if self.approximation and not self.warnings:
            return self.approximation.sentence
        if self.warnings or self.goodness is None:
            return next(iter(self.warnings), "")
        return FitVerdict(self.goodness).sentence

    def remarks(self) -> list[str]:
        """Return a sentence for each thing that a reader of the parameters should know, beside the `warnings`."""
        if self.goodness is None:
            return []
        tested = np.flatnonzero(self.wild & ~self.fitted)
        among_tested = (
            [f"Outliers among the test rows: {self.goodness.places(tested)}."] if len(tested) else []
        )
        return FitVerdict(self.goodness).notes + among_tested

    @cached_property
    def _first_fit(self) -> Fit:
        return self.fit_store.fit(self.members[0].key)

    @property
    def rivals(self) -> tuple[Equation, ...]:
        """Other forms that fit about as well as the model's one equation."""
        return self._first_fit.rivals if len(self.members) == 1 and not self.found_nothing else ()

    def worst_error(self, equation: Equation) -> float:
        """Return an equation's largest relative error on any row."""
        return Approximation(self.dataset, self.values_of(equation), self.fitted, None).worst.size

    def comparison(self, formulas: Sequence[str] = ()) -> Comparison | None:
        """Return the model beside its rivals and any typed formulas, on the rows that it was fitted on."""
        formulas = (*self.settings.versus, *formulas)
        if self.goodness is None or not (self.rivals or formulas):
            return None
        found = [self.model_of([with_parameters(rival)], self.fitted) for rival in self.rivals]
        return compare(self.goodness, [*found, *fit_rivals(self.goodness, formulas, FitOptions())])

    @cached_property
    def front(self) -> Sequence[FrontEntry]:
        """The best equation at each size, in the fit of the model's first equation."""
        rows, entries = self.rows.fitted_by(self.members[0].key.fold), list[FrontEntry]()
        for point in self._first_fit.front:
            score = score_rows(self.rows, self.values_of(point.equation), rows, rows)
            assert score
            # A fit may have ranked its front on a sample of the rows.
            gains = not entries or score.rmse < entries[-1].rmse
            if gains or self.by_likelihood or self.approximation or point.equation == self.equations[0]:
                entries.append(FrontEntry(point.equation, score.rmse))
        return FrontTable(entries)

    @property
    def by_likelihood(self) -> bool:
        """Whether the likelihood stands before the other scores, because a few rows rule those."""
        scores = [score for score in (self.validation, self.test) if score]
        if self.noise is None or self.validation.nll is None:
            return likelihood_leads(scores)
        is_even = self.noise.is_even(self.rows.table.measurements) and not self.noise.tails
        return not is_even or any(score.wild for score in scores)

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
        if trial.state != "complete":
            label += f", {len(trial.scored_fits)} of {self.split.folds} folds"
            label += "" if trial.finished_fits else ", stopped part-way"
        return label + self._optimism(chosen or len(self.ranked) > 1)

    def _optimism(self, chosen: bool) -> str:
        if self.settings.starts:
            return " (optimistic: its starting equation may have seen them)"
        if self.settings.refit:
            return " (optimistic: its form may have been chosen on them)"
        return " (optimistic: used to choose)" if chosen else ""

    @cached_property
    def test(self) -> Score | None:
        """The model's score on the test rows, unless there are none or it was fitted on them."""
        return self.score(self.predicted, ~self.fitted, self.noise)

    @property
    def test_label(self) -> str:
        label = "test rows of unseen groups" if self.split.grouped else "test rows"
        label += " in blocks" * (self.split.kind == "blocks")
        return label + " (its starting equation may have seen them)" * bool(self.settings.starts)

    @cached_property
    def linear(self) -> Baseline:
        return linear_baseline(self.rows, with_noise=self.validation.nll is not None)

    def out_of_fold(self, fits: Sequence[FitRecord]) -> Floats:
        """Return for each row the mean prediction of those fits that left it out, or NaN if none did."""
        predicted = np.full(len(self.rows.labels), np.nan)
        for fold in {fit.key.fold for fit in fits}:
            rows = self.rows.labels == fold
            equations = tuple(self.fit_store.equation(fit.key) for fit in fits if fit.key.fold == fold)
            predicted[rows] = Model(equations, self.dataset.target).predict(self.rows.table.X[rows])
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
        residuals, groups = flattery * (self.validation_predictions - y), self.split.groups
        if groups is None:
            residuals[self.wild] = np.nan
        found = estimate_uncertainty(residuals, groups)
        if self.dataset.is_binomial:
            return None
        if found is None or not self._unchecked_model.has_likelihood:
            return found
        rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(residuals)))[:_ROWS_THAT_CHECK]
        misses = {level: self._misses(residuals[rows], rows, level) for level in found.half_widths}
        return widened(found, misses, None if groups is None else groups[rows])

    @np.errstate(all="ignore")
    def _misses(self, residuals: Floats, rows: Ints, level: float) -> Floats:
        """Return residuals as multiples of how far the model's own interval reaches on their side."""
        reach = self.reach(rows, level, self._unchecked_model)
        assert reach is not None and self.goodness
        # An interval of counts ends on a whole number, and holds whatever rounds to it.
        return residuals / (np.where(residuals > 0, *reach) + self.goodness.noise.spacing / 2)

    def reach(self, rows: Ints, level: float, model: Model | None = None) -> tuple[Floats, Floats] | None:
        """Return how far the model's interval reaches below and above its prediction on some rows, if it has one."""
        model, data, measured = model or self.model, self.dataset, self.rows.table.measurements[rows]
        if not (model.has_likelihood or (model.uncertainty and level in model.uncertainty.half_widths)):
            return None
        errors = measured.errors if measured.weights is None else measured.weights**-0.5
        frame = data.frame.iloc[rows]
        values, interval = model.predict(frame), model.interval(frame, level, errors)
        assert interval
        return values - interval.lower, interval.upper - values

    def summary(self) -> dict[str, Any]:
        """Return it all as plain data."""
        return {
            "run": self.run.id,
            "state": self.run.state,
            "target": self.dataset.target,
            "failed": bool(self.failure),
            "warnings": self.warnings,
            "split": self.split.description,
            "split_kind": self.split.kind,
            "equations": [
                {"formula": equation.formula(), "nodes": equation.nodes} for equation in self.equations
            ],
            **self._fit_summary(),
            "rivals": [{"formula": rival.formula(), "nodes": rival.nodes} for rival in self.rivals],
            **({"versus": found.document()} if self.settings.versus and (found := self.comparison()) else {}),
            **({"approximation": self.approximation.document()} if self.approximation else {}),
            **({"classes": list(self.dataset.classes)} if self.dataset.classes else {}),
            "front": [
                {"formula": equation.formula(), "nodes": equation.nodes, "rmse": rmse}
                | ({"worst_error": self.worst_error(equation)} if self.approximation else {})
                for equation, rmse in self.front
            ],
            "validation": _metrics(self.validation, self.validation_label),
            "test": _metrics(self.test, self.test_label),
            "linear": {
                "validation": _metrics(self.linear_validation),
                "test": _metrics(self.test and self.linear.test),
            },
            "trials": [_trial_summary(trial) for trial in self.all_trials],
        }

    def _fit_summary(self) -> dict[str, Any]:
        if good := self.goodness:
            wild = [good.place(row) for row in np.flatnonzero(self.wild).tolist()]
            return fit_document(good) | {
                "verdict": self.verdict,
                "warnings": self.warnings,
                "wild_rows": wild,
            }
        first, *others = self.equations
        unknown: dict[str, Any] = {
            "parameters": {},
            "covariance": [],
            **dict.fromkeys(("chi2", "ndf", "p_value")),
        }
        alone = {} if others else {"formula": first.formula(), **unknown}
        return alone | {"noise": first.noise.kind if first.noise else "constant"}


def open_results(run_id: str, store: Store | None = None) -> Results:
    store = store or Store()
    return Results(store, store.run(run_id))


def open_targets(run_id: str, store: Store | None = None) -> list[Results]:
    """Return a run's results, with those of the other targets that were searched with it and have any."""
    store, found = store or Store(), []
    for run in runs_of_targets(store, run_id):
        with suppress(NoResults):
            found.append(Results(store, run))
    return found or [open_results(run_id, store)]


def summary_of_targets(every: Sequence[Results]) -> dict[str, Any]:
    """Return what `symlab search --json` prints: one target's summary, or each of several under "targets"."""
    first, *others = summaries = [results.summary() for results in every]
    if not others:
        return first
    equations = [{"target": each["target"], **entry} for each in summaries for entry in each["equations"]]
    shared = {name: first[name] for name in ("run", "split", "split_kind")}
    return shared | {"equations": equations, "targets": summaries}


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
    return fit if fit in winner.scored_fits else None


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
        **({"weighted": True} if score.is_weighted else {}),
        **({} if score.nll is None else {"nll": score.nll}),
        **({"wild_rows": score.wild, "rmse_without_wild_rows": score.tame_rmse} if score.wild else {}),
        **({"label": label} if label else {}),
    }
