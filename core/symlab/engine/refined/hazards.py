"""What counts against a form besides its error: poles, domain edges and ripples where there are no rows."""

import math

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.refined.rows import MOST_FOLDS, Rows, extreme_rows
from symlab.engine.refined.tuning import HAZARDS
from symlab.fitting.autodiff import INPUT, POWER, evaluate
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.cost import in_blocks
from symlab.fitting.kernels import OPCODES
from symlab.fitting.tape import Tape

_PROBE_ROWS, _PROBED_COLUMNS = 128, 48
# The golden section, which no whole number of waves divides.
_PART_WAY = 0.382
_ALIASED = 0.25
_FAR_FROM_EDGE = 1000.0
_TAN, _WAVES = OPCODES["tan"], tuple(OPCODES[name] for name in ("sin", "cos", "tan"))
_DIV = OPCODES["div"]
_LOGS = tuple(OPCODES[name] for name in ("log", "log2", "log10"))
# Compiled code reads plain numbers, not records.
_TROUBLE_NEARBY, _POLE, _RIPPLE = HAZARDS.trouble_nearby, HAZARDS.pole, HAZARDS.ripple
_RIPPLE_SIZE = HAZARDS.ripple_size
# An input all but names the group if it has less than this share of its variance within groups.
_WITHIN_GROUPS = 0.1


def _stretched(X: Floats) -> Floats:
    """Return the rows moved further from their median, short of changing the sign of a one-signed column."""
    moved = X + HAZARDS.stretch * (X - np.median(X, axis=0))
    moved = np.where(X.min(axis=0) >= -1e-9, np.maximum(moved, X / 2), moved)
    return np.where(X.max(axis=0) <= 1e-9, np.minimum(moved, X / 2), moved)


def _next_levels(X: Floats, among: Floats, columns: Ints) -> Floats:
    """Return the rows, each with one of these inputs moved to the next value that it takes `among` all the rows."""
    moved = X.copy()
    for turn, column in enumerate(columns.tolist()):
        levels, rows = np.unique(among[:, column]), slice(turn, None, len(columns))
        above = np.searchsorted(levels, X[rows, column]) + 1
        moved[rows, column] = levels[np.where(above < len(levels), above, max(len(levels) - 2, 0))]
    return moved


class Probes:
    """Points at which the rows' forms are tried: measured rows, points between them, and points beyond them."""

    def __init__(self, rows: Rows) -> None:
        self._rows, X, columns = rows, rows.X, rows.ranked[:_PROBED_COLUMNS]
        evenly = np.linspace(0, rows.count, _PROBE_ROWS, endpoint=False).astype(np.int64)
        measured = X[np.concatenate([extreme_rows(X[:, columns]), evenly])]
        neighbours, beyond = _next_levels(measured, X, columns), measured.copy()
        zero = -rows.scales.center[columns] / rows.scales.scale[columns]
        beyond[:, columns] = _stretched(measured[:, columns] - zero) + zero
        points = np.vstack([measured, beyond, neighbours, measured + _PART_WAY * (neighbours - measured)])
        self._count, self._columns = len(measured), in_blocks(points.T)
        self._usual_weight = float(np.median(rows.cost.table[-1, : rows.count]))

        X = rows.inputs[:, : rows.count]
        parts = np.split(X, rows.bounds[1:-1], axis=1)
        names_groups = np.mean([part.var(axis=1) for part in parts], axis=0) < _WITHIN_GROUPS * X.var(axis=1)
        self._suspicion = names_groups * (len(parts) < MOST_FOLDS) * HAZARDS.naming_a_group / len(parts)

    def suspicion(self, tape: Tape) -> float:
        """Return a factor on the error, for inputs that can fit a few groups' offsets by chance."""
        return math.exp(self._suspicion[tape.steps[tape.steps[:, 0] == INPUT, 1]].sum())

    def burdened(self, length: float, tape: Tape, error: float) -> float:
        """Return a description's length with its hazard. An equation too long for a law has no excuse for one.

        An exact one is long only by its digits, and what looks like a ripple in it is a narrow peak.
        """
        hazard = self.hazard(tape, error)
        if error <= self._rows.exact and hazard < math.inf:
            return length * (1 + min(hazard, HAZARDS.pole))
        return length * (1 + hazard * max(1.0, length / HAZARDS.longest_excused) ** 2)

    def hazard(self, tape: Tape, error: float) -> float:
        """Return the share by which the form's description lengthens, which is infinite if a measured row fails."""
        # Log-odds far from 0 all say the same, so they are compressed as large values are under relative noise.
        knee, noise = abs(self._rows.cost.knee), self._rows.variance(error) / self._usual_weight**2
        return float(_hazard(tape.steps, tape.constants, self._columns, self._count, knee, noise))


@compiled
def _hazard(tape: Ints, constants: Floats, probes: Floats, count: int, knee: float, noise: float) -> float:
    """The probes are `count` measured rows, and as many beyond them, next to them and between."""
    watched, found = np.empty(len(tape) + 1, np.int64), 0
    for step in range(len(tape)):
        if _is_watched(tape[step, 0], constants[tape[step, 3]]):
            watched[found], found = tape[step, 2 if tape[step, 0] == _DIV else 1], found + 1
    watched[found] = len(tape) - 1
    values = evaluate(tape, constants, probes, watched[: found + 1])
    worst, found = _hazard_of_value(values[found], count, knee, noise), 0
    for step in range(len(tape)):
        if _is_watched(tape[step, 0], constants[tape[step, 3]]):
            worst, found = max(worst, _hazard_of_argument(tape[step, 0], values[found], count)), found + 1
    return worst


@helper(_nrt=False)
def _is_watched(operation: int, constant: float) -> bool:
    return (
        operation in _WAVES
        or operation in _LOGS
        or operation == _DIV
        or (operation == POWER and constant < 0)
    )


@helper(_nrt=False)
def _hazard_of_value(value: Floats, count: int, knee: float, noise: float) -> float:
    for i in range(4 * count if knee < math.inf else 0):
        value[i] = math.copysign(
            math.log((abs(value[i]) + math.sqrt(value[i] ** 2 + knee**2)) / knee), value[i]
        )
    low, high = math.inf, -math.inf
    ripples = steps = furthest = 0.0
    for i in range(count):
        measured, beyond, neighbour, between = (
            value[i],
            value[count + i],
            value[2 * count + i],
            value[3 * count + i],
        )
        if not abs(measured) < math.inf:
            return math.inf
        step = abs(measured - neighbour)
        outside = abs(between - (measured + neighbour) / 2) - step / 2
        ripples += outside**2 if outside > 0 else 0.0
        steps += step**2 if step > 0 else 0.0
        furthest = max(furthest, abs(beyond - measured)) if abs(beyond) < math.inf else math.inf
        low, high = min(low, measured), max(high, measured)
    if ripples > max(_RIPPLE_SIZE**2 * steps, noise * count):
        return _RIPPLE
    return 0.0 if furthest <= 3 * (high - low) else _TROUBLE_NEARBY


@helper(_nrt=False)
def _hazard_of_argument(operation: int, argument: Floats, count: int) -> float:
    """Return the hazard of a wave, a logarithm or a divisor."""
    moves = aliased = 0
    for i in range(count if operation in _WAVES else 0):
        turn = abs(argument[2 * count + i] - argument[i])
        moves, aliased = moves + (turn != 0), aliased + (turn > math.pi)
    # Beyond Nyquist's limit a wave can tell a few levels apart by its ninth digit.
    if aliased > _ALIASED * moves:
        return _RIPPLE
    if operation in _WAVES and operation != _TAN:
        return 0.0
    if _meets_trouble(operation, argument, count, count):
        return _POLE
    return _TROUBLE_NEARBY * _meets_trouble(operation, argument, count, 2 * count)


@helper(_nrt=False)
def _meets_trouble(operation: int, argument: Floats, count: int, probes: int) -> bool:
    """Whether the first probes lie on both sides of a pole, or one is far nearer a logarithm's edge than most."""
    low, high, further = math.inf, -math.inf, 0
    for i in range(probes):
        value = -math.inf if math.isnan(argument[i]) else argument[i]
        low, high = min(low, value), max(high, value)
    if operation == _TAN:
        return np.floor(low / math.pi + 0.5) != np.floor(high / math.pi + 0.5)
    if operation in (POWER, _DIV):
        return low <= 0 < high
    for i in range(count):
        further += argument[i] >= _FAR_FROM_EDGE * low
    return 2 * further > count
