"""What counts against a form besides its error: poles, domain edges and ripples where there are no rows."""

import math

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.refined.sample import MOST_FOLDS, Sample, extreme_rows
from symlab.engine.refined.tuning import HAZARDS
from symlab.fitting.autodiff import INPUT, POWER
from symlab.fitting.cost import in_blocks
from symlab.fitting.kernels import OPCODES
from symlab.fitting.tape import FormTape

_PROBE_ROWS, _PROBED_COLUMNS = 128, 48
# The golden section, which no whole number of waves divides.
_PART_WAY = 0.382
_ALIASED = 0.25
_TAN, _WAVES = OPCODES["tan"], {OPCODES[name] for name in ("sin", "cos", "tan")}
_WATCHED = _WAVES | {OPCODES[name] for name in ("log", "log2", "log10")}
# An input all but names the group if it has less than this share of its variance within groups.
_WITHIN_GROUPS = 0.1


def stretched(X: Floats) -> Floats:
    """Return the rows moved further from their median, short of changing the sign of a one-signed column."""
    moved = X + HAZARDS.stretch * (X - np.median(X, axis=0))
    moved = np.where(X.min(axis=0) >= 0, np.maximum(moved, X / 2), moved)
    return np.where(X.max(axis=0) <= 0, np.minimum(moved, X / 2), moved)


def _next_levels(X: Floats, among: Floats, columns: Ints) -> Floats:
    """Return the rows, each with one of these inputs moved to the next value that it takes `among` all the rows."""
    moved = X.copy()
    for turn, column in enumerate(columns.tolist()):
        levels, rows = np.unique(among[:, column]), slice(turn, None, len(columns))
        above = np.searchsorted(levels, X[rows, column]) + 1
        moved[rows, column] = levels[np.where(above < len(levels), above, max(len(levels) - 2, 0))]
    return moved


class Probes:
    """Points at which a sample's forms are tried: measured rows, points between them, and points beyond them."""

    def __init__(self, sample: Sample, measured: Floats) -> None:
        self._sample, columns = sample, sample.ranked[:_PROBED_COLUMNS]
        evenly = np.linspace(0, len(measured), _PROBE_ROWS, endpoint=False).astype(np.int64)
        rows = measured[np.concatenate([extreme_rows(measured[:, columns]), evenly])]
        neighbours = _next_levels(rows, measured, columns)
        points = np.vstack([rows, stretched(rows), neighbours, rows + _PART_WAY * (neighbours - rows)])
        self._count, self._columns = len(rows), in_blocks(sample.scales.inputs(points).T)
        self._usual_weight = float(np.median(sample.cost.table[-1, : sample.count]))

        X = sample.inputs[:, : sample.count]
        parts = np.split(X, sample.bounds[1:-1], axis=1)
        names_groups = np.mean([part.var(axis=1) for part in parts], axis=0) < _WITHIN_GROUPS * X.var(axis=1)
        self._suspicion = names_groups * (len(parts) < MOST_FOLDS) * HAZARDS.naming_a_group / len(parts)

    def suspicion(self, tape: FormTape) -> float:
        """Return a factor on the error, for inputs that can fit a few groups' offsets by chance."""
        return math.exp(self._suspicion[tape.steps[tape.steps[:, 0] == INPUT, 1]].sum())

    def burdened(self, length: float, tape: FormTape, error: float) -> float:
        """Return a description's length with its hazard. An equation too long for a law has no excuse for one."""
        return length * (1 + self.hazard(tape, error) * max(1.0, length / HAZARDS.longest_excused) ** 2)

    def hazard(self, tape: FormTape, error: float) -> float:
        """Return the share by which the form's description lengthens, which is infinite if a measured row fails."""
        operations, arguments, _, constants = tape.steps.T
        kinds = [
            (operation, argument)
            for operation, argument, constant in zip(
                operations.tolist(), arguments.tolist(), tape.constants[constants].tolist(), strict=True
            )
            if operation in _WATCHED or (operation == POWER and constant < 0)
        ]
        steps = np.array([len(operations) - 1, *(argument for _, argument in kinds)])
        values = tape.step_values(self._columns, steps)[:, : 4 * self._count].reshape(len(steps), 4, -1)
        if not np.isfinite(values[0, 0]).all():
            return math.inf
        knee = self._sample.cost.knee
        measured, beyond, neighbour, between = values[0] if knee == math.inf else np.arcsinh(values[0] / knee)
        outside = np.fmax(np.abs(between - (measured + neighbour) / 2) - np.abs(measured - neighbour) / 2, 0)
        usual_step = np.square(measured - neighbour)
        noise = self._sample.variance(error) / self._usual_weight**2
        if outside @ outside > max(HAZARDS.ripple_size**2 * np.nansum(usual_step), noise * self._count):
            return HAZARDS.ripple
        worst = 0.0 if np.abs(beyond - measured).max() <= 3 * np.ptp(measured) else HAZARDS.trouble_nearby
        for (operation, _), argument in zip(kinds, values[1:], strict=True):
            worst = max(worst, _hazard_at(operation, argument))
        return worst


def _hazard_at(operation: int, argument: Floats) -> float:
    """Return the hazard of a wave, a logarithm or a divisor, from its argument on each kind of probe."""
    measured, _, neighbour, _ = argument
    if operation in _WAVES:
        turns = np.abs(neighbour - measured)
        # Beyond Nyquist's limit a wave can tell a few levels apart by its ninth digit.
        if np.count_nonzero(turns > math.pi) > _ALIASED * np.count_nonzero(turns):
            return HAZARDS.ripple
        if operation != _TAN:
            return 0.0
        sides = np.floor(argument[:2] / math.pi + 0.5)
    else:
        sides = argument[:2] > (0 if operation == POWER else 1e-3 * np.median(measured))
    return (
        HAZARDS.pole
        if sides[0].min() != sides[0].max()
        else HAZARDS.trouble_nearby * (sides.min() != sides.max())
    )
