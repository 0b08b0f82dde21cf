"""The lowest valley of a formula's likelihood, from the user's starts or from none."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.fitting.estimation import Estimate
from symlab.fitting.formulas import starts
from symlab.fitting.formulas.objective import Objective
from symlab.likelihoods import Likelihood

_DEEPEST_GUESSED = 200
# Valleys are compared on this many rows, and the first wins unless the -ln L of another is lower by this much.
_ROWS_FOR_RIVALS, _CLEARLY_LOWER = 4096, 0.01


@dataclass(eq=False)
class Valleys:
    """The places that the starts and guesses have led to.

    `found` has where each way of counting a miss ended, among them the robust ones. `best` is the lowest under `noise`.
    """

    objective: Objective
    noise: Likelihood
    found: list[Floats] = field(default_factory=list)
    best: tuple[Floats, Estimate] | None = None

    def __post_init__(self) -> None:
        self.rows = self.objective.observed.sample(max(_ROWS_FOR_RIVALS, 16 * len(self.objective.free)))

    def explore(self, present: Mapping[str, float], guess: bool, effort: float) -> None:
        """Try the `present` values, then the user's starts with guesses for the rest, then guesses alone.

        The second step is taken only with `guess`, and the third never, unless all before have led nowhere.
        Without any `effort`, nothing is guessed.
        """
        objective = self.objective
        can_guess = objective.formula.program.depth <= _DEEPEST_GUESSED
        hinted = np.clip(
            [present.get(name, np.nan) for name in objective.free], objective.low, objective.high
        )
        hinted = np.where(np.isnan(objective.starts), hinted, objective.starts)
        if np.isnan(hinted).any() and not can_guess:
            raise InputError("This formula is nested too deeply to guess its parameters. Give each a start.")
        tried: list[Floats] = []
        for known, is_wanted in ((hinted, True), (objective.starts, guess), (hinted * np.nan, False)):
            is_new = not any(np.array_equal(known, other, equal_nan=True) for other in tried)
            if is_new and (is_wanted or self._leads_nowhere()):
                tried.append(known)
                if not np.isnan(known).any():
                    self.descend_from([known, *starts.from_starts(objective, known, self.rows, self.noise)])
                elif can_guess and effort:
                    self.descend_from(starts.from_guesses(objective, known, self.noise, effort))

    def descend_from(self, candidates: Iterable[Floats]) -> None:
        objective, tried = self.objective, list[Floats]()
        for start in candidates:
            if any(np.allclose(start, other, 1e-4, 0) for other in tried):
                continue
            self.found.append(starts.steps_placed(objective, start, self.rows, self.noise))
            fitted = objective.settle(self.found[-1], self.noise, self.rows)
            tried += [start, objective.tape.parameters]
            if fitted.nll < (self.best[1].nll - _CLEARLY_LOWER if self.best else math.inf):
                self.best = objective.tape.parameters, fitted

    def lowest_under(self, noise: Likelihood, also: Floats) -> Floats:
        """Return the best values under another noise, from `also` and from these valleys."""
        other = Valleys(self.objective, noise)
        other.descend_from([also, *self.found])
        return other.best[0] if other.best else also

    def _leads_nowhere(self) -> bool:
        """Whether no descent ended, or the best ended where some parameter has no effect, as a peak far away has."""
        if self.best is None:
            return True
        (values, fitted), tape = self.best, self.objective.tape
        tape.parameters = values
        effects = np.sqrt(tape.information(fitted.cost).diagonal()) * np.where(values, np.abs(values), 1)
        return not fitted.converged or not (effects > 1e-9 * effects.max(initial=0)).all()
