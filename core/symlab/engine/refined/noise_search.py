"""Finding the noise while the equation is still unknown.

A wrong guess at the noise hides the law, so the search begins under several. The noise around whichever form
then describes the rows most briefly, residuals included, becomes the one that the search works under.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from weakref import WeakSet

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.context import FitContext
from symlab.engine.refined.patterns import Neighbours, paired
from symlab.engine.refined.population import FAILURES, Member, Population
from symlab.engine.refined.sample import Loss, SampledRows
from symlab.engine.refined.selection.empirical import are_tied, leaves_much
from symlab.engine.refined.tuning import EFFORT, LAW_SEARCH
from symlab.engine.refined.weighing import Noise, NoiseFit, Readings, fit_noise_around_wild_rows
from symlab.model import Equation

# The search changes its loss once the rows' weights would change by this much, as the RMS of their logarithms.
_MATERIAL_CHANGE = 0.3
# Noise is mild if the logarithm of its σ varies by less than this, and the mean squared pull is
# less than this many times the median one.
_MILD_SPREAD, _MILD_TAILS = 1.6, 10.0
# Least squares are ruled by a few rows if this share of them has this share of the squared error.
_WORST_ROWS, _RULING = 0.02, 0.7
# Relative noise under this share is too fine to be mere misfit.
_FINE = 0.025
# A row is met if it is missed by less than this share.
_MET = 1e-7
_BACKGROUND_PARAMETERS, _PEAK_OVER_BACKGROUND = 2, 1e4


class NoiseSearch:
    """`loss` is the best guess so far, and `guesses` are those that the search begins under.

    What a long equation leaves, or one whose residuals show a pattern, is mostly its own misfit, and weighing that
    as noise would trade large errors for small ones. So there a mild noise `is_overruled`, and the
    loss is plain least squares.
    """

    def __init__(self, context: FitContext) -> None:
        self._kind, self._rows = context.noise_kind, context.search_rows
        rows, is_known = self._rows, context.measured.errors is not None
        weights = None if is_known or context.measured.weights is None else rows.sigma**-2.0
        self._measured = Readings(rows.y, rows.sigma if is_known else None, weights)
        if self._kind == "auto" and not context.measured.are_counts and self._measured.are_counts:
            self._measured = Readings(rows.y, weights=np.ones(len(rows.y)))
        sizes = np.abs(rows.y[rows.y != 0]) if rows.y.any() else np.ones(1)
        self._least_knee = float(np.quantile(sizes, LAW_SEARCH.knee_quantile, method="lower"))
        # A target of one sign has no zero to cross, so it can be taken in logarithms to its very end.
        self._least_knee *= 1e-3 if abs(np.sign(rows.y).mean()) > 0.95 and rows.y.all() else 1.0
        plain = Loss(is_known=is_known)
        tails = LAW_SEARCH.tails if self._kind in ("auto", "robust") else math.inf
        logarithmic = Loss(self._least_knee, tails, relative=not is_known, is_known=is_known)
        self.guesses = {"constant": [plain], "relative": [logarithmic]}.get(self._kind, [logarithmic, plain])
        self.loss = self._likeliest = self.guesses[-1]
        self.is_overruled, self._has_peak, self._kept = False, False, len(rows.y)
        self.is_empirical, self._has_tied_inputs = False, are_tied(rows.X)
        self._length, self.has_pattern, self._columns = math.inf, True, context.columns
        self._neighbours = Neighbours(rows.X)
        self._considered: WeakSet[Member] = WeakSet()
        self._reference: Equation | None = None
        self._found: NoiseFit | None = None

    def consider(self, members: Iterable[tuple[Member, Population]]) -> None:
        """Take the noise around whichever member gives the shortest description so far, residuals included."""
        for member, population in members:
            if member not in self._considered:
                self._considered.add(member)
                scales = population.sample.scales
                with suppress(*FAILURES):
                    form = scales.written.adopt(member.form, scales)
                    self._consider(scales.written.equation(form, self._columns), member)

    def _consider(self, equation: Equation, member: Member) -> None:
        predicted = equation.predict(self._rows.X)
        misses = self._rows.y - predicted
        sides = np.sign(misses) * ~(np.abs(misses) < _MET * np.abs(predicted))
        if self._kind == "auto" and member.parameters <= _BACKGROUND_PARAMETERS and self._is_a_peak(sides):
            self._kind, self._length, self._has_peak = "constant", math.inf, True
        found = fit_noise_around_wild_rows(
            self._measured, predicted, self._kind, member.parameters, impartial=True
        )
        if not sides.any():
            found = found._replace(noise=replace(found.noise, tails=None, wild=0))
        if found.length + member.length < self._length:
            self._length, self._found, self._reference = found.length + member.length, found, equation
            self._predicted, self._is_long = predicted, member.parameters > EFFORT.law_parameters
            self.has_pattern = self._finds_pattern(found.noise)
            self.is_empirical = (
                self._has_tied_inputs and not found.noise.is_known and leaves_much(self._rows.y, predicted)
            )

    def update(self) -> bool:
        """Bring `loss` up to date with the best noise, and return whether it has changed."""
        if self._found is None:
            return False
        noise = self._found.noise
        loss = Loss(
            tails=noise.tails or (LAW_SEARCH.tails if noise.wild else math.inf), is_known=noise.is_known
        )
        if noise.law == "relative":
            loss = loss._replace(knee=max(noise.scale / noise.share, self._least_knee * 1e-3), relative=True)
        elif noise.law == "poisson":
            loss = loss._replace(counts=self._reference)
        self._likeliest, spread = loss, np.log(loss.sigma(self._rows) / self._rows.sigma).std()
        is_mild = spread < _MILD_SPREAD and not 0 < noise.share < _FINE
        pulls = np.abs(self._measured.pulls(noise, self._predicted))
        is_mild &= not noise.is_known and np.mean(pulls**2) < _MILD_TAILS * np.median(pulls) ** 2
        self.is_overruled = self._has_peak or (
            self._kind == "auto" and loss != Loss() and is_mild and (self._is_long or self.has_pattern)
        )
        loss = Loss() if self.is_overruled else loss
        change = np.log(loss.sigma(self._rows) / self.loss.sigma(self._rows)).std()
        is_alike = (loss.tails == math.inf, loss.is_known) == (
            self.loss.tails == math.inf,
            self.loss.is_known,
        )
        kept = len(self.tame_rows(self._rows, lone=True).y)
        if (
            is_alike
            and change < _MATERIAL_CHANGE
            and abs(kept - self._kept) <= (len(self._rows.y) - kept) // 3
        ):
            return False
        self.loss, self._kept = loss, kept
        return True

    @property
    def is_coarse(self) -> bool:
        """Whether the rows scatter by several per cent of their values, and that is mostly misfit."""
        return self.is_overruled and self._found is not None and self._found.noise.share > _FINE

    @property
    def may_hide_a_law(self) -> bool:
        """Whether the inputs were set one by one, and the best equation is plainly not the whole truth."""
        return self.has_pattern and not self._has_tied_inputs

    @property
    def allows_squares(self) -> bool:
        """Whether the user has left the noise open, and no few rows would rule a fit by least squares."""
        squares = np.sort(((self._rows.y - self._predicted) / self._rows.sigma) ** 2)
        worst = squares[-math.ceil(_WORST_ROWS * len(squares)) :]
        return self._kind == "auto" and bool(worst.sum() < _RULING * squares.sum())

    def loss_for_laws(self) -> Loss:
        """Return the best guess, made to forgive the misses of a form that is still far from the law."""
        loss = self._likeliest
        if loss.relative:
            return loss._replace(knee=max(loss.knee, self._least_knee), tails=self.guesses[0].tails)
        return loss

    def tame_rows(self, rows: SampledRows, lone: bool = False) -> SampledRows:
        """Return the rows without those that are wild around the best equation.

        With `lone`, a wild row stays if the next along some input is wild too, since the two may be a peak.
        """
        if self._found is None or self._reference is None or self._found.noise.kind != "robust":
            return rows
        noise, predicted = self._found.noise, np.nan_to_num(self._reference.predict(rows.X))
        wild = Readings(rows.y, weights=rows.sigma**-2.0).wild_rows(noise, predicted)
        if lone:
            wild = wild & bool(noise.wild) & ~paired(rows.X, np.sign(rows.y - predicted) * wild)
        return rows.take(~wild) if wild.any() else rows

    def _is_a_peak(self, sides: Floats) -> bool:
        """Whether a background meets most rows exactly, and those that it misses, on these sides, lie together.

        Long tails would let it pass for exact, unless the readings are rounded. Least squares does not, and is safe
        for a target that keeps within a few decades.
        """
        sizes, missed = np.abs(self._rows.y), sides != 0
        return bool(
            0 < missed.mean() < 0.5
            and sizes.max() < _PEAK_OVER_BACKGROUND * sizes[~missed].min()
            and self._measured.plateau.max() < _MET * np.median(sizes)
            and paired(self._rows.X, sides)[missed].mean() > 0.5
        )

    def _finds_pattern(self, noise: Noise) -> bool:
        pulls = self._measured.pulls(noise, self._predicted)
        is_chi2_high = noise.is_known and pulls @ pulls > len(pulls) + math.sqrt(len(pulls))
        return bool(is_chi2_high or self._neighbours.share(pulls, self._predicted))
