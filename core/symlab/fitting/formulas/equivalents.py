"""Of the values of a formula's parameters that give one and the same curve, those that a physicist would quote.

They have the lowest frequencies that fit alike, phases within ±π, and as few minus signs as can be.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.expression.program import Program
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.formulas.objective import Objective
from symlab.fitting.tape import ProgramTape

_WAVES = ("sin", "cos", "tan")
_MOST_ROWS, _MOST_PARAMETERS_PAIRED = 4096, 16
# Two curves are the same if they differ by less than this share. A file's steps are even only to its last digit.
_SAME, _SAME_ALIAS = 1e-9, 1e-4


class SameCurve:
    """The test of whether other values give the curve that these give."""

    def __init__(self, objective: Objective, values: Floats) -> None:
        self.objective, self.X = objective, objective.observed[:_MOST_ROWS].inputs()
        if len(objective.observed) > _MOST_ROWS and objective.formula.group_columns:
            self.X = objective.observed.sample(_MOST_ROWS).inputs()
        self._columns = in_blocks(self.X.T)
        self.curve = self._of(values)

    def __call__(self, values: Floats, tolerance: float = _SAME) -> bool:
        inside = ((self.objective.low <= values) & (values <= self.objective.high)).all()
        limit = tolerance * (
            np.abs(self.curve) + 1e-3 * np.ptp(self.curve) + (tolerance > _SAME) * self.curve.std()
        )
        return bool(inside and (np.abs(self._of(values) - self.curve) <= limit).all())

    def refitted(self, values: Floats) -> Floats:
        """Return the values near these that come closest to the curve."""
        tape = self.objective.tape
        tape.parameters = np.clip(values, self.objective.low, self.objective.high)
        tape.descend(Cost.of(self.X, self.curve), 30, 1e-12)
        return tape.parameters

    def _of(self, values: Floats) -> Floats:
        self.objective.tape.parameters = values
        return self.objective.tape.values(self._columns)[: len(self.X)]


@np.errstate(all="ignore")
def plainest_equivalent(objective: Objective, values: Floats, guessed: Mask) -> Floats:
    """Return the plainest values for the same curve. Only the `guessed` ones move: a start of the user's stands."""
    if not guessed.any():
        return values
    same = SameCurve(objective, values)
    for wave in range(sum(map(objective.tape.program.postfix.count, _WAVES))):
        aliases = (each for each in _lower_aliases(same, values, guessed, wave) if same(each, _SAME_ALIAS))
        if (alias := next(aliases, None)) is not None:
            values, same = alias, SameCurve(objective, alias)
    phases = _phases(same, values, guessed)
    signed = [k for k in np.flatnonzero(guessed).tolist() if k not in phases]
    values = _with_fewer_signs(same, values, signed, phases)
    if len(values) <= _MOST_PARAMETERS_PAIRED and (values[signed] < 0).any():
        better = (each for each in _rearranged(same, values, signed, phases) if same(each, 1e-7))
        fewest = min(better, key=lambda each: (each[signed] < 0).sum(), default=values)
        values = fewest if (fewest[signed] < 0).sum() < (values[signed] < 0).sum() else values
    values = values.copy()
    values[phases] = [math.remainder(phase, 2 * math.pi) for phase in values[phases]]
    return np.where((objective.low <= values) & (values <= objective.high), values, same.refitted(values))


def _lower_aliases(same: SameCurve, values: Floats, guessed: Mask, wave: int) -> Iterator[Floats]:
    """Yield values at which the argument of one wave turns as slowly from row to row as its samples allow."""
    objective = same.objective
    objective.tape.parameters = values
    program = objective.tape.program
    end = [place for place, node in enumerate(program.postfix) if node in _WAVES][wave]
    argument = Program(program.postfix[: end + 1]).arguments()[-1]
    places = objective.tape.places[end - argument.nodes : end]
    moving = [k for k in np.unique(places).tolist() if k >= 0 and guessed[k]]
    if not (moving and argument.variables):
        return
    phases = argument.evaluate(same.X)
    order = np.argsort(phases)
    for period, sign in ((math.pi, 1), (math.pi, -1), (2 * math.pi, 1), (2 * math.pi, -1)):
        slow = sign * np.unwrap(phases[order], period=period)
        if np.ptp(slow) < np.ptp(phases) - 1:
            tape = ProgramTape(argument, [np.flatnonzero(places == k).tolist() for k in moving])
            slow -= period * np.round(slow[np.argmin(np.abs(same.X[order, argument.variables[0]]))] / period)
            tape.descend(Cost.of(same.X[order], slow), 100, 1e-12)
            tried = values.copy()
            tried[moving] = tape.parameters
            yield same.refitted(tried)


def _phases(same: SameCurve, values: Floats, guessed: Mask) -> list[int]:
    if set(_WAVES).isdisjoint(same.objective.formula.program.postfix):
        return []
    steps = {k: 1.0 * (np.arange(len(values)) == k) for k in np.flatnonzero(guessed).tolist()}
    return [k for k, step in steps.items() if same(values + 2 * math.pi * step) and not same(values + step)]


def _with_fewer_signs(same: SameCurve, values: Floats, signed: list[int], phases: list[int]) -> Floats:
    """Try each negative parameter with the other sign: alone, with a partner, or with a phase turned."""
    linear = same.objective.tape.linear

    def changed(flipped: tuple[int, ...], phase: int | None = None, turn: float = 0.0) -> Floats:
        tried = values.copy()
        tried[list(flipped)] *= -1
        if phase is not None:
            tried[phase] = math.remainder(tried[phase] + turn, 2 * math.pi)
        return tried

    for k in sorted(signed, key=lambda k: bool(linear[k])):
        if values[k] >= 0:
            continue
        # A linear parameter may turn negative to let a width or a frequency turn positive.
        partners = [j for j in signed if j != k and (values[j] < 0 or linear[j] > linear[k])]
        flips = [(k,), *((k, j) for j in partners if len(values) <= _MOST_PARAMETERS_PAIRED)]
        tries = [changed(flip) for flip in flips]
        tries += [
            changed((k, *also), p, turn) for p in phases for also in ((), (p,)) for turn in (0.0, math.pi)
        ]
        values = next(filter(same, tries), values)
    return values


def _rearranged(same: SameCurve, values: Floats, signed: list[int], phases: list[int]) -> Iterator[Floats]:
    """Yield where a refit leads once two parameters have changed places, or once a phase has made a quarter turn."""
    positive = values.copy()
    positive[signed] = np.abs(values[signed])
    for pair in combinations([k for k in signed if not same.objective.tape.linear[k]], 2):
        tried = positive.copy()
        tried[list(pair)] = positive[list(pair[::-1])]
        yield same.refitted(tried)
    for phase in phases:
        yield same.refitted(positive + math.pi / 2 * (np.arange(len(values)) == phase))
