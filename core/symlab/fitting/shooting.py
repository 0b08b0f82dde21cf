"""Fitting a system's parameters and starting values to trajectories, by multiple shooting (Bock, 1981).

The trajectories are cut into short stretches with free starts, on which even a poor guess stays near the rows. The
stretches then grow until each is a whole trajectory, or until chaos makes longer ones meaningless.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.covariance import shifts_from
from symlab.fitting.integration import Integrator

_NUDGE = 1e-7
_GROWTH, _SHORTEST, _FIRST_STRETCHES = 3, 5, 12
# A stretch is too long once a change of its start grows so many times.
_CHAOS = 3e3
MOST_SUBSTEPS = 512
# The steps are fine enough once halving them moves no row by this many σ.
_FINE_ENOUGH = 0.05


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Rows in order of time within each trajectory. `bounds` are where each trajectory begins, and the last one ends.

    `measured` and `weights` have a column for each state, with the weight 1/σ, or 0 where it is not measured.
    `inputs` has two rows for each row: the known inputs there, and half way to the next.
    """

    times: Floats
    measured: Floats
    weights: Floats
    inputs: Floats
    bounds: Ints

    def stretches(self, length: int) -> tuple[Ints, Mask]:
        """Return a row of row numbers for each stretch of about this length, and which of those count."""
        parts = [
            part
            for first, end in zip(self.bounds, self.bounds[1:], strict=False)
            for part in np.array_split(np.arange(first, end), max(round((end - first) / length), 1))
        ]
        places = np.arange(max(map(len, parts)))
        return np.array([p[np.minimum(places, len(p) - 1)] for p in parts]), np.array(
            [places < len(p) for p in parts]
        )

    @cached_property
    def longest(self) -> int:
        return int(np.diff(self.bounds).max())


@dataclass(frozen=True, eq=False)
class Shot:
    """Parameters, and the state on every row. Each stretch of the given `length` starts from that on its first row."""

    parameters: Floats
    states: Floats
    length: int = _SHORTEST
    substeps: int = 1
    chi2: float = math.inf
    # How many times a change of a stretch's start grows, at most.
    growth: float = 1.0


class Shooting:
    """`low` and `high` bound the parameters. The starting values of the states `held` are not fitted."""

    def __init__(
        self, integrator: Integrator, rows: Trajectories, low: Floats, high: Floats, held: Sequence[int] = ()
    ) -> None:
        self.integrator, self.rows, self._low, self._high, self.held = integrator, rows, low, high, list(held)
        self.most_substeps = MOST_SUBSTEPS

    def hold(self, parameters: Floats) -> None:
        """Fit only the starts from here on."""
        self._low = self._high = parameters

    @np.errstate(all="ignore")
    def fit(
        self, guess: Shot, tolerance: float = 1e-3, rounds: int = 30, threshold: float = math.inf
    ) -> Shot:
        """Return the fit on the longest stretches that make sense, or give up once χ² is above the `threshold`."""
        length = (
            max(self.rows.longest // _FIRST_STRETCHES, _SHORTEST)
            if guess.length == _SHORTEST
            else guess.length
        )
        shot = self.descend(replace(guess, length=min(length, max(guess.length, 40))), tolerance, rounds)
        while shot.length < self.rows.longest and shot.chi2 < threshold and shot.growth**1.5 < _CHAOS:
            length = shot.length * (_GROWTH if shot.growth**_GROWTH < _CHAOS else 2)
            longer = self.descend(replace(shot, length=min(length, self.rows.longest)), tolerance, rounds)
            # Where longer stretches lose track of a sensitive solution, the shorter ones are the fit.
            if longer.growth > _CHAOS and not longer.chi2 < 2 * shot.chi2:
                break
            shot = longer
        return shot

    @np.errstate(all="ignore")
    def descend(self, shot: Shot, tolerance: float = 1e-3, rounds: int = 30) -> Shot:
        """Levenberg-Marquardt at one length. `tolerance` is the share of χ² below which a gain ends it."""
        stretches = _Stretches(self, shot.length)
        starts, parameters, substeps = shot.states[stretches.rows[:, 0]], shot.parameters, shot.substeps
        sizes, damping = self._sizes(shot), 1e-4
        for _ in range(2):
            substeps = stretches.enough_substeps(starts, parameters, substeps)
            chi2 = stretches.chi2(stretches.solve(starts, parameters, substeps))
            for _ in range(rounds if chi2 < math.inf else 0):
                gram, growth = stretches.normal_equations(starts, parameters, substeps, sizes)
                before, pulls = chi2, gram[:, -1, len(sizes) : -1].sum(axis=0)
                stuck = len(sizes) + np.flatnonzero(parameters == np.where(pulls > 0, self._high, self._low))
                gram[:, stuck] = gram[:, :, stuck] = 0.0
                while damping < 1e8:
                    moves, step = _solved(gram, len(parameters), damping)
                    tried = starts + moves, np.clip(parameters + step, self._low, self._high)
                    if (lower := stretches.chi2(stretches.solve(*tried, substeps))) < chi2:
                        (starts, parameters), chi2, damping = tried, lower, max(damping / 10, 1e-12)
                        break
                    damping *= 30
                if not chi2 < before * (1 - tolerance):
                    break
            if not (rounds and chi2 < math.inf):
                return replace(
                    shot, chi2=chi2, substeps=substeps, growth=math.inf if chi2 == math.inf else 1.0
                )
            if (finer := stretches.enough_substeps(starts, parameters, substeps)) == substeps:
                break
            substeps, damping = finer, 1e-4
        solution, states = stretches.solve(starts, parameters, substeps), np.empty_like(shot.states)
        states[stretches.rows[stretches.counts]] = solution[stretches.counts]
        return Shot(parameters, states, shot.length, substeps, stretches.chi2(solution), growth)

    @np.errstate(all="ignore")
    def errors(self, shot: Shot, is_fixed: Mask) -> tuple[Floats, Mask, Floats]:
        """Return the parameters' independent shifts, which of them are not determined, and the errors of each start."""
        stretches, count = _Stretches(self, shot.length), len(shot.parameters)
        starts = shot.states[stretches.rows[:, 0]]
        gram = stretches.normal_equations(starts, shot.parameters, shot.substeps, self._sizes(shot))[0][
            :, :-1, :-1
        ]
        own = len(starts[0])
        gram[:, own + np.flatnonzero(is_fixed)] = gram[:, :, own + np.flatnonzero(is_fixed)] = 0.0
        inverses = np.array(
            [shifts.T @ shifts for shifts, _ in (shifts_from(each[:own, :own], True) for each in gram)]
        )
        links = inverses @ gram[:, :own, own:]
        information = (gram[:, own:, own:] - gram[:, own:, :own] @ links).sum(axis=0)
        # What is left of a parameter's information once the starts have taken theirs may be mere rounding.
        is_idle = information.diagonal() < 1e-9 * gram[:, own:, own:].sum(axis=0).diagonal()
        shifts, loose = (
            shifts_from(information * np.outer(~is_idle, ~is_idle)) if count else (np.empty((0, 0)), is_idle)
        )
        return (
            shifts,
            loose & ~is_fixed,
            np.sqrt(inverses.diagonal(axis1=1, axis2=2) + ((links @ shifts.T) ** 2).sum(axis=2)),
        )

    def _sizes(self, shot: Shot) -> Floats:
        spread = np.nan_to_num(np.abs(shot.states).mean(axis=0), posinf=0.0)
        return np.where(spread > 0, spread, 1.0)


class _Stretches:
    def __init__(self, shooting: Shooting, length: int) -> None:
        data, self._integrator = shooting.rows, shooting.integrator
        self._most = shooting.most_substeps
        self.rows, self.counts = data.stretches(length)
        halves = np.repeat(2 * self.rows, 2, axis=1)[:, :-1] + np.arange(2 * self.rows.shape[1] - 1) % 2
        self._times, self._inputs = data.times[self.rows], data.inputs[halves]
        self._measured, self._weights = (
            data.measured[self.rows],
            data.weights[self.rows] * self.counts[:, :, None],
        )
        self._is_free = np.ones((len(self.rows), data.measured.shape[1]))
        self._is_free[
            np.ix_(np.flatnonzero(np.isin(self.rows[:, 0], data.bounds)), np.array(shooting.held, int))
        ] = 0.0

    def solve(self, starts: Floats, parameters: Floats, substeps: int) -> Floats:
        begins = np.hstack([starts, np.tile(parameters, (len(starts), 1))])
        return self._integrator.solve(self._times, self._inputs, np.arange(len(starts)), begins, substeps)

    def chi2(self, solution: Floats) -> float:
        total = float((((solution - self._measured) * self._weights) ** 2).sum())
        return total if total < math.inf else math.inf

    def enough_substeps(self, starts: Floats, parameters: Floats, substeps: int) -> int:
        """Return how many are needed. While a solution is far from the rows, it need not be as exact as they are."""
        coarse = self.solve(starts, parameters, substeps)
        while substeps < self._most:
            fine = self.solve(starts, parameters, 2 * substeps)
            usual = math.sqrt(max(self.chi2(fine) / np.count_nonzero(self._weights), 1.0))
            if usual < math.inf and np.abs((fine - coarse) * self._weights).max() < _FINE_ENOUGH * usual:
                break
            # A solution that blows up does so however fine the steps, and a stiff one stops doing so.
            if usual == math.inf and substeps >= 8 and not self._outlasts(fine, starts, parameters):
                break
            coarse, substeps = fine, 2 * substeps
        return substeps

    def _outlasts(self, fine: Floats, starts: Floats, parameters: Floats) -> bool:
        """Whether the finest steps get further than these, on the first stretch that fails."""
        failing = int(np.argmin(np.isfinite(fine).all(axis=(1, 2))))
        end = min(int(np.isfinite(fine[failing]).all(axis=1).sum()) + 3, fine.shape[1])
        begin = np.r_[starts[failing], parameters][None]
        times, inputs = self._times[:, :end], self._inputs[:, : 2 * end - 1]
        return end < 12 and bool(
            np.isfinite(self._integrator.solve(times, inputs, np.array([failing]), begin, self._most)).all()
        )

    def normal_equations(
        self, starts: Floats, parameters: Floats, substeps: int, sizes: Floats
    ) -> tuple[Floats, float]:
        """Return each stretch's Gram matrix of the slopes by its start and the parameters, and last the residuals.

        Also return how many times a change of a start grows.
        """
        count, own = starts.shape
        nudges = _NUDGE * np.r_[sizes, np.where(parameters, np.abs(parameters), 1e-2)]
        begins = np.hstack([starts, np.tile(parameters, (count, 1))])[:, None] + np.vstack(
            [np.diag(nudges), 0 * nudges]
        )
        lanes = np.repeat(np.arange(count), len(nudges) + 1)
        found = self._integrator.solve(
            self._times, self._inputs, lanes, begins.reshape(len(lanes), -1), substeps
        )
        found = found.reshape(count, len(nudges) + 1, -1, own)
        found[:, :-1] = np.nan_to_num(
            (found[:, :-1] - found[:, -1:]) / nudges[:, None, None], posinf=0.0, neginf=0.0
        )
        growth = np.median(np.abs(found[:, :own] * (sizes[:, None, None] / sizes)).max(axis=(1, 2, 3)))
        found[:, :own] *= self._is_free[:, :, None, None]
        found[:, -1] = self._measured - found[:, -1]
        weighed = (found * self._weights[:, None]).reshape(count, len(nudges) + 1, -1)
        return np.nan_to_num(weighed @ weighed.transpose(0, 2, 1), posinf=1e300, neginf=-1e300), float(growth)


def _solved(gram: Floats, count: int, damping: float) -> tuple[Floats, Floats]:
    """Return the damped step of each start and of the parameters. The starts are eliminated stretch by stretch."""
    own = gram.shape[1] - count - 1
    scales = np.sqrt(gram.diagonal(axis1=1, axis2=2)) + 1e-150
    scales[:, own:] = np.r_[np.sqrt((scales[:, own:-1] ** 2).sum(axis=0)), 1.0]
    scaled = gram / scales[:, :, None] / scales[:, None]
    try:
        links = np.linalg.solve(scaled[:, :own, :own] + damping * np.eye(own), scaled[:, :own, own:])
        reduced = (scaled[:, own:, own:] - scaled[:, own:, :own] @ links).sum(axis=0)
        step = np.linalg.solve(reduced[:-1, :-1] + damping * np.eye(count), reduced[:-1, -1])
    except np.linalg.LinAlgError:
        return np.full((len(gram), own), np.nan), np.zeros(count)
    return (links[:, :, -1] - links[:, :, :-1] @ step) / scales[:, :own], step / scales[0, own:-1]
