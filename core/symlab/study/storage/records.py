"""Trials and fits as a search records them, and the rules that rank them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from symlab.engine.method import Value
from symlab.study.scoring.scores import Score, across_folds, ranks
from symlab.study.settings import TRIALS_KEPT
from symlab.study.storage.keys import FitKey

EQUATIONS_COMBINED = 5


@dataclass(frozen=True)
class FitRecord:
    """A fit without its equations. `state` is running, partial, done or failed; `cut` means by the clock."""

    key: FitKey
    state: str
    generations: int = 0
    seconds: float = 0.0
    cut: bool = False
    nodes: int = 0
    depth: int = 0
    training: Score | None = None
    validation: Score | None = None
    test: Score | None = None
    error: str = ""

    @property
    def settled(self) -> bool:
        return self.state in ("done", "failed")

    @property
    def label(self) -> str:
        """Its key's label, and whether it is unfinished."""
        return self.key.label + " (stopped part-way)" * (self.state == "partial")


@dataclass
class Trial:
    """One draw of hyperparameters with its fits, by fold. Final fits are among them."""

    number: int
    values: dict[str, Value]
    folds: int
    grouped: bool
    pruned: bool = False
    fits: dict[int, FitRecord] = field(default_factory=dict)
    # Whether its fits repeat the generations that a clock once allowed them.
    replayed: bool = False

    @property
    def values_as_run(self) -> dict[str, Value]:
        """Its values, with the generations that its longest fit reached if a clock or a stop ended them."""
        fits = self.begun_fits
        if fits and (self.replayed or any(fit.cut or fit.state == "partial" for fit in fits)):
            return self.values | {"generations": max(fit.generations for fit in fits)}
        return self.values

    @property
    def fold_fits(self) -> list[FitRecord]:
        return [self.fits[fold] for fold in range(self.folds) if fold in self.fits]

    @property
    def begun_fits(self) -> list[FitRecord]:
        """The folds that have an equation and a score, even if they were stopped part-way."""
        return [fit for fit in self.fold_fits if fit.validation]

    @property
    def finished_fits(self) -> list[FitRecord]:
        return [fit for fit in self.begun_fits if fit.state == "done"]

    @property
    def scored_fits(self) -> list[FitRecord]:
        """The folds that the trial is judged by. Those stopped part-way stand in only while none has finished."""
        return self.finished_fits or self.begun_fits

    def settled_up_to(self, folds: int) -> bool:
        return all(fold in self.fits and self.fits[fold].settled for fold in range(folds))

    @property
    def settled(self) -> bool:
        return self.pruned or self.settled_up_to(self.folds)

    @property
    def state(self) -> str:
        """complete, pruned, failed or partial."""
        if self.pruned:
            return "pruned"
        if any(fit.state == "failed" for fit in self.fold_fits):
            return "failed"
        return "complete" if self.settled else "partial"

    def validation_up_to(self, folds: int) -> Score | None:
        fits = [fit for fit in self.scored_fits if fit.key.fold < folds]
        return combined_validation(fits, self.grouped) if fits else None

    @property
    def validation(self) -> Score | None:
        return self.validation_up_to(self.folds)

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fold_fits)


def combined_validation(fits: Iterable[FitRecord], grouped: bool) -> Score:
    return across_folds([(fit.key.fold, fit.validation) for fit in fits if fit.validation], grouped)


def rank_trials(trials: Iterable[Trial]) -> list[Trial]:
    """Return the complete trials, best first by their validation scores; without any, those that got furthest."""
    scored = [trial for trial in trials if trial.scored_fits]
    complete = [trial for trial in scored if trial.state == "complete"]
    rivals = complete or [trial for trial in scored if trial.finished_fits] or scored
    keys = ranks([combined_validation(trial.scored_fits, trial.grouped) for trial in rivals])
    places = {t.number: (-len(t.scored_fits), key, t.number) for t, key in zip(rivals, keys, strict=True)}
    return sorted(rivals, key=lambda trial: places[trial.number])


def rank_fits(fits: Iterable[FitRecord]) -> list[FitRecord]:
    """Return those of the fits that have validation rows, best first."""
    scored = {fit.key: (fit, fit.validation) for fit in fits if fit.validation}
    keys = ranks([score for _, score in scored.values()])
    return [scored[key][0] for _, key in sorted(zip(keys, scored, strict=True))]


def choose_fits(ranked: Sequence[Trial]) -> list[FitRecord]:
    """Return the fits whose equations make the model, judged on validation rows only."""
    # Picking single equations on the two or so groups of a fold would overfit.
    if ranked[0].grouped:
        return ranked[0].scored_fits
    return rank_fits(fit for trial in ranked[:TRIALS_KEPT] for fit in trial.scored_fits)[:EQUATIONS_COMBINED]
