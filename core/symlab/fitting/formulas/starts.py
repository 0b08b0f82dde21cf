"""Finding the valley that the best fit lies in: from the user's starts, or from none."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from symlab.arrays import Floats
from symlab.expression.formula import Formula, Unknown
from symlab.expression.integrals import with_points
from symlab.expression.operators import SWITCHES
from symlab.fitting.cost import Cost
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.draws import draw_starts
from symlab.fitting.formulas.equivalents import plainest_equivalent
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.shape_starts import draw_peaks
from symlab.likelihoods import Likelihood

_ROWS_FOR_GUESSES = 384
# The guesses in a batch, for each parameter that is not linear and at most; and a batch's most steps times rows.
_GUESSES_EACH, _MOST_GUESSES, _FEWEST_GUESSES, _WORK_OF_A_BATCH = 200, 600, 8, 6e6
# Every guess gets a few rounds, and the best of them many.
_FIRST_ROUNDS, _FINALISTS, _FINAL_ROUNDS = 4, 8, 80
# Later batches keep part of the best guess and draw the rest anew, until so many in a row have gained nothing.
_REDRAWN, _PATIENCE, _MOST_BATCHES = 0.45, 3, 12
# A target whose large values are this many times its small ones is also fitted in logarithms.
_WIDE_RANGE = 20.0
_TAILS, _FEW_COUNTS = 2.0, 5
# A step's place is tried at these offsets, in units that shrink from its column's range by halves.
_OFFSETS, _HALVINGS = (-0.5, -0.25, 0.25, 0.5), 16


def costs(observed: Observations, noise: Likelihood) -> Iterator[Cost]:
    """Yield ways to count a miss that might lead to the best fit: the noise's own, in logarithms, and a robust one."""
    X, measured = observed.inputs(), observed.measurements
    y = measured.y
    small, large = np.quantile(np.abs(y[y != 0]), [0.05, 0.95]) if y.any() else (0, 0)
    is_relative = noise.knee < math.inf and small > 0
    # Before there is a curve, an empty bin weighs as one that has a count.
    sigma = measured.errors_towards(y) if is_relative else np.hypot(noise.sigma(measured, y), noise.spacing)
    sigma = sigma / np.median(sigma)
    yield Cost.of(X, y, sigma)
    if noise.spacing and np.median(y) < _FEW_COUNTS * noise.spacing:
        # Weights that come from so few counts pull a curve towards the empty bins.
        yield Cost.of(X, y)
    if is_relative or large > _WIDE_RANGE * small:
        knee = max(small, noise.knee) if is_relative else small
        yield Cost.of(X, y, np.hypot(y, knee), knee=knee)
        if is_relative or (not noise.is_known and y.min() * y.max() > 0):
            yield Cost.of(X, y, np.hypot(y, knee), knee=knee, tails=_TAILS)
        if is_relative:
            return
    yield Cost.of(X, y, sigma, tails=_TAILS)


def from_starts(
    objective: Objective, starts: Floats, observed: Observations, noise: Likelihood
) -> Iterator[Floats]:
    """Yield where the given starts lead, with the linear parameters solved for first and without."""
    tape, rounds = objective.tape, objective.rounds(len(observed))
    for cost in costs(observed, noise):
        threshold = math.inf
        for linear_first in (False, True)[: 1 + bool(tape.linear.any())]:
            tape.parameters = starts
            if (misfit := tape.descend(cost, rounds, 1e-9, threshold, linear_first).misfit) < threshold:
                threshold = misfit * (1 - 1e-3)
                yield tape.parameters


def from_guesses(objective: Objective, starts: Floats, noise: Likelihood, effort: float) -> Iterator[Floats]:
    """Yield the best guess under each cost. Those `starts` that are not NaN are part of every guess."""
    observed, rng = objective.observed, np.random.default_rng(0)
    groups = max(map(len, objective.levels.values()), default=1)
    observed = observed.sample(max(_ROWS_FOR_GUESSES, 8 * len(starts), 48 * groups))
    hard = len(np.unique(objective.unknown_of[np.isnan(starts) & ~objective.tape.linear]))
    count = min(
        _GUESSES_EACH * hard, _MOST_GUESSES, _WORK_OF_A_BATCH / len(objective.tape.steps) / len(observed)
    )
    seeds = [*_group_by_group(objective, starts, noise, effort)]
    for cost in costs(observed, noise):
        size = max(int(count * effort), _FEWEST_GUESSES)
        guesses = _guesses(objective, observed, np.tile(starts, (size, 1)), rng)
        misfit, best = _best_of(objective, cost, np.vstack([*seeds, guesses]))
        idle = 0
        for _ in range(_MOST_BATCHES if hard > 1 and misfit < math.inf else 0):
            if (idle := idle + 1) > min(_PATIENCE, hard - 1) * effort:
                break
            redrawn = (rng.random((size, len(objective.formula.unknowns))) < _REDRAWN)[
                :, objective.unknown_of
            ]
            guesses = _guesses(objective, observed, np.where(redrawn, starts, best), rng)
            if (found := _best_of(objective, cost, guesses))[0] < misfit * (1 - 1e-3):
                (misfit, best), idle = found, 0
        if misfit < math.inf:
            seeds.append(best)
            yield best
        # The other costs seldom lead anywhere new.
        effort = min(effort, 0.5)


def _guesses(objective: Objective, observed: Observations, kept: Floats, rng: np.random.Generator) -> Floats:
    """Return `kept` with a guess in place of each NaN. The parameters of one unknown share their guess."""
    unknowns, count = objective.formula.unknowns, len(kept)
    peaks = draw_peaks(objective.formula, observed.X, observed.measurements.y, count, rng)
    kept = np.where(np.isnan(kept), peaks[:, objective.unknown_of], kept)
    known = {
        number: np.array(objective.fixed[name])
        for number, (name, _) in enumerate(unknowns)
        if name in objective.fixed
    }
    known |= {int(number): kept[:, place] for place, number in enumerate(objective.unknown_of)}
    drawn = draw_starts(_roughly(objective.formula), observed.X, observed.measurements.y, known, count, rng)
    guesses, low, high = (
        np.where(np.isnan(kept), drawn[:, objective.unknown_of], kept),
        objective.low,
        objective.high,
    )
    with np.errstate(all="ignore"):
        guesses = np.where((guesses < low) | (guesses > high), -guesses, guesses)
        inside = np.where(np.isfinite(low), low + np.abs(guesses), high - np.abs(guesses))
        inside = np.where(np.isfinite(high - low), low + (high - low) * rng.random(guesses.shape), inside)
    return np.where((guesses < low) | (guesses > high), inside, guesses)


@lru_cache(maxsize=4)
def _roughly(formula: Formula) -> Formula:
    return replace(formula, program=with_points(formula.program, None))


def _best_of(objective: Objective, cost: Cost, guesses: Floats) -> tuple[float, Floats]:
    tape, misfits = objective.tape, np.empty(len(guesses))
    for rounds, tolerance, count in ((_FIRST_ROUNDS, 1e-2, len(guesses)), (_FINAL_ROUNDS, 1e-5, _FINALISTS)):
        for row in range(count) if rounds == _FIRST_ROUNDS else np.argsort(misfits)[:count]:
            tape.parameters = guesses[row]
            misfits[row] = tape.descend(cost, rounds, tolerance, linear_first=cost.knee == math.inf).misfit
            guesses[row] = tape.parameters
    return float(misfits.min()), guesses[misfits.argmin()]


def _group_by_group(
    objective: Objective, starts: Floats, noise: Likelihood, effort: float
) -> Iterator[Floats]:
    """Yield starts from fitting each group alone, if groups differ in a parameter that is not linear."""
    formula, observed = objective.formula, objective.observed
    grouped = np.array([formula.unknowns[number].by is not None for number in objective.unknown_of])
    if not (grouped & np.isnan(starts) & ~objective.tape.linear).any():
        return
    plain = replace(formula, unknowns=tuple(Unknown(unknown.name) for unknown in formula.unknowns))
    cells, cell_of = np.unique(observed.X[:, formula.group_columns], axis=0, return_inverse=True)
    if len(cells) > len(starts):
        return
    labels = {
        column: {number: label for label, number in level.items()}
        for column, level in objective.levels.items()
    }
    found = np.full((len(cells), len(starts)), np.nan)
    for cell, numbers in enumerate(cells.tolist()):
        own = {
            c: {labels[c][number]: number} for c, number in zip(formula.group_columns, numbers, strict=True)
        }
        names = {unknown.name: unknown.members(own)[0] for unknown in formula.unknowns}
        constraints: dict[str, Constraint] = {
            name: objective.constraints[member] for name, member in names.items()
        }
        alone = Objective(plain, observed[cell_of == cell], constraints)
        if (best := next(from_guesses(alone, alone.starts, noise, effort / 2), None)) is not None:
            places = [objective.free.index(names[name]) for name in alone.free]
            found[cell, places] = plainest_equivalent(alone, best, np.isnan(alone.starts))
    if np.isfinite(found).any(axis=0).all():
        yield np.nanmedian(found, axis=0)


def steps_placed(objective: Objective, values: Floats, observed: Observations, noise: Likelihood) -> Floats:
    """Return the values with each parameter that only places a switch moved by trial, since no slope can lead it."""
    if SWITCHES.isdisjoint(objective.formula.program.postfix):
        return values
    tape, cost = objective.tape, next(costs(observed, noise))
    tape.parameters = values
    flat, least = np.flatnonzero(tape.information(cost).diagonal() == 0), tape.misfit(cost)
    widest = np.ptp(observed.X[:, objective.formula.used_columns], axis=0).max(initial=0)
    for halving, k, offset in itertools.product(range(_HALVINGS), flat, _OFFSETS):
        tried = values.copy()
        tried[k] += offset * max(widest, abs(values[k])) / 2**halving
        tape.parameters = np.clip(tried, objective.low, objective.high)
        if (misfit := tape.descend(cost, _FIRST_ROUNDS).misfit) < least:
            least, values = misfit, tape.parameters
    return values
