"""The tests of a curve's residuals against the noise: for outliers, for size, for a pattern and for correlation."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.likelihoods.base import Likelihood
from symlab.likelihoods.measurements import Measurements
from symlab.likelihoods.outliers import far_rows
from symlab.likelihoods.patterns import Pattern, Residuals, as_a_stretch, strongest_pattern
from symlab.likelihoods.serial import SerialNoise, serial_correlation
from symlab.likelihoods.smoother import find_sweeps

# χ² rejects a formula below this p-value, and a pattern is reported below this chance. With the tests for outliers
# and for correlation, the true formula is then warned of in one or two tables in a hundred.
REJECTED_BELOW, _PATTERN_BELOW = 1e-3, 7e-3
# A stretch whose chance is below this has no say in the shape of the noise.
_SUSPECT_BELOW = 0.005
# Correlation is reported from this many σ on. From the smaller number on, the errors allow for it.
_CLEARLY_CORRELATED, _SEEMS_CORRELATED = 3.3, 2.2
# Noise that stays correlated over most of the table cannot be told from a formula's misfit, and is called that.
_FEWEST_INDEPENDENT_ROWS = 8
_TRIALS_PER_INDEPENDENT_ROW = 20
_FAR_TOO_LARGE = 3.0
# Noise does not have this share of its power in one quarter of the rows, nor this share of its far rows side by side.
_MOSTLY = 0.7
# In a longer table, one feature cannot hide another.
_MOST_ROWS_MASKED = 200
# The axis along which rows are in the order of the curve's values.
PREDICTION = ""
MOST_SLOPES = 40
_MOST_AXES, _MOST_MIXED = 12, 4
# Of a larger table, stretches of neighbouring rows are tested.
_MOST_ROWS, _STRETCH = 40_000, 2_000


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What the residuals of a fit show.

    Attributes:
        pattern: Where the curve misses, if it does so beyond chance.
        serial: The noise's correlation from row to row, if there seems to be any.
        correlation: That of each residual with the next, if it is clear. Otherwise it is 0.
    """

    residuals: Residuals
    pattern: Pattern | None = None
    serial: SerialNoise | None = None
    correlation: float = 0.0

    @property
    def is_clean(self) -> bool:
        """Whether the residuals look like independent noise."""
        return self.pattern is None and not self.correlation


def rows_to_test(measured: Measurements, kept: Mask) -> Ints:
    """Return the kept rows without copies, or stretches of neighbours among them if they are very many."""
    rows, inputs = np.flatnonzero(kept & ~measured.copies), list(measured.varying_inputs.values())
    if len(rows) <= _MOST_ROWS:
        return rows
    rows = rows[np.argsort(inputs[0][rows], kind="stable")] if len(inputs) == 1 else rows
    starts = np.linspace(0, len(rows) - _STRETCH, _MOST_ROWS // _STRETCH).astype(np.int64)
    return np.sort(rows[(starts[:, None] + np.arange(_STRETCH)).ravel()])


@np.errstate(all="ignore")
def diagnose(
    noise: Likelihood,
    measured: Measurements,
    predicted: Floats,
    slopes: Floats | None = None,
    parameters: int = 0,
    groups: Ints | None = None,
) -> Diagnosis:
    """Test the residuals of all these rows for a pattern and for correlation.

    Args:
        slopes: A column for each parameter with the curve's derivative by it, which sharpens the tests.
        parameters: How many numbers were fitted.
        groups: Rows of one group may share an offset, which is then no pattern.
    """
    residuals = _whitened(noise, measured, predicted, slopes, parameters, groups)
    found, misses = Diagnosis(residuals), measured.y - predicted
    is_scan = groups is not None and len(np.unique(groups)) >= len(np.unique(measured.y))
    if is_scan or measured.is_met_by(predicted):
        return found
    axes = _axes(measured, predicted)
    pattern = strongest_pattern(residuals, axes)
    pattern = pattern if pattern and pattern.chance < _PATTERN_BELOW else None
    tests = [(*serial_correlation(residuals, order), order) for order in _orders(measured)]
    correlation, sigmas, order = max(tests, key=lambda test: test[1], default=(0.0, 0.0, np.arange(0)))
    if sigmas > _SEEMS_CORRELATED:
        found = replace(found, serial=(serial := SerialNoise.fitted(residuals, order)))
        pattern = pattern if pattern and _outlasts_correlation(pattern, residuals, serial) else None
    # Readings that are rounded more coarsely than they scatter leave a sawtooth, which is no fault of the formula.
    if not noise.is_known and misses.std() < 0.4 * measured.step and np.abs(misses).max() < measured.step:
        return found
    if not pattern and sigmas <= _CLEARLY_CORRELATED and len(misses) <= _MOST_ROWS_MASKED:
        pattern = _far_together(measured, residuals, axes)
    pattern = pattern and as_a_stretch(pattern, residuals, axes[pattern.axis])
    return replace(found, pattern=pattern, correlation=correlation * (sigmas > _CLEARLY_CORRELATED))


@np.errstate(all="ignore")
def suspect_stretch(
    noise: Likelihood, measured: Measurements, predicted: Floats, slopes: Floats | None, parameters: int
) -> Mask:
    """Return the rows in and around the stretch that misses most under this noise, if it is short and beyond chance."""
    residuals = _whitened(noise, measured, predicted, slopes, parameters, None)
    axes, found = _axes(measured, predicted), np.zeros(len(measured), dtype=np.bool_)
    pattern = strongest_pattern(residuals, axes, with_waves=False)
    if (
        pattern
        and pattern.chance < _SUSPECT_BELOW
        and (count := int(np.count_nonzero(pattern.shape))) < len(found) / 3
    ):
        order = np.argsort(axes[pattern.axis], kind="stable")
        first, margin = int(np.argmax(pattern.shape[order] != 0)), max(1, count // 3)
        found[order[max(first - margin, 0) : first + count + margin]] = True
    return found


def _whitened(
    noise: Likelihood,
    measured: Measurements,
    predicted: Floats,
    slopes: Floats | None,
    parameters: int,
    groups: Ints | None,
) -> Residuals:
    columns = np.column_stack([measured.y - predicted, *(() if slopes is None else slopes.T)])
    columns = np.nan_to_num(noise.whiten(measured, predicted, columns), posinf=0.0, neginf=0.0)
    columns[:, 0] = noise.residuals_to_test(measured, predicted, columns[:, 0])
    if not noise.is_known:
        # Where the shape of the noise is in doubt, a row must stand out under the shapes that may hold.
        columns *= (noise.sigma(measured, predicted) / noise.sigma_of_new_rows(measured, predicted))[:, None]
    if groups is not None:
        labels = np.unique(groups, return_inverse=True)[1]
        columns -= np.transpose(
            [(np.bincount(labels, each) / np.bincount(labels))[labels] for each in columns.T]
        )
        parameters += int(labels.max())
    pulls, basis = columns[:, 0], orthonormal(columns[:, 1:])
    skewness = noise.skewness(measured, predicted)
    freedom = len(pulls) - max(parameters, basis.shape[1])
    return Residuals(pulls - basis @ (pulls @ basis), basis, skewness, noise.is_known, freedom)


def orthonormal(columns: Floats) -> Floats:
    """Return orthonormal columns that span the same directions."""
    columns = columns[:, columns.any(axis=0)]
    if not columns.size:
        return columns
    basis, strengths, _ = np.linalg.svd(columns / np.abs(columns).max(axis=0), full_matrices=False)
    return basis[:, strengths > 1e-9 * strengths[0]]


def _axes(measured: Measurements, predicted: Floats) -> dict[str, Floats]:
    """Return the inputs. If there are several, add the curve's value, and their products about their medians."""
    inputs = dict(list(measured.varying_inputs.items())[:_MOST_AXES])
    if len(inputs) == 1:
        return inputs
    centred = {name: x - np.median(x) for name, x in list(inputs.items())[:_MOST_MIXED]}
    mixed = {f"{a} × {b}": centred[a] * centred[b] for a, b in combinations(centred, 2)}
    return {name: x for name, x in (inputs | {PREDICTION: predicted} | mixed).items() if np.ptp(x) > 0}


def _far_together(measured: Measurements, residuals: Residuals, axes: dict[str, Floats]) -> Pattern | None:
    """Return the worst of several short features, each of which makes the others pass for noise in a small table."""
    if residuals.is_known or residuals.freedom < 2 * len(measured) / 3:
        return None
    pulls = residuals.undragged()
    far, scale = far_rows(measured, pulls, len(pulls) - residuals.freedom)
    for name, x in axes.items() if far.sum() > 2 else ():
        order = np.argsort(x, kind="stable")
        sides = (np.sign(pulls) * far)[order]
        runs = np.split(order, np.flatnonzero(np.diff(sides)) + 1)
        runs = [run for run in runs if len(run) > 1 and far[run[0]]]
        if sum(map(len, runs)) > _MOSTLY * far.sum():
            run = max(runs, key=lambda run: abs(pulls[run].sum()))
            pull, shape = (
                pulls[run].sum() / scale / math.sqrt(len(run)),
                np.isin(np.arange(len(x)), run).astype(np.float64),
            )
            return Pattern(name, float(x[run[0]]), float(x[run[-1]]), None, float(pull), 0.0, shape)
    return None


def _orders(measured: Measurements) -> list[Ints]:
    """Return the orders in which noise may be correlated: that of the table's sweeps, and that of its rows."""
    sweeps, count = find_sweeps(measured), len(measured)
    swept = np.concatenate([sweep.rows for sweep in sweeps]) if sweeps else np.arange(count)
    orders = [np.r_[swept, np.setdiff1d(np.arange(count), swept)]] if sweeps else []
    # Rows that were sorted by the target are next to rows with like residuals, whatever the noise.
    steps = np.diff(measured.y)
    return orders + [np.arange(count)] * bool(steps.min(initial=0) < 0 < steps.max(initial=0))


def _outlasts_correlation(pattern: Pattern, residuals: Residuals, serial: SerialNoise) -> bool:
    """Whether a pattern is more than the correlated noise that is left beside it would make by chance."""
    # Correlation spreads the values of χ², but does not make them larger.
    if residuals.is_known and residuals.pulls @ residuals.pulls > _FAR_TOO_LARGE * residuals.freedom:
        return True
    order, quarter = serial.order, len(serial.order) // 4
    running = np.r_[0, np.cumsum(residuals.pulls[order] ** 2)]
    is_local = (running[quarter:] - running[: len(running) - quarter]).max() > _MOSTLY * running[-1]
    if is_local or serial.independent_rows < _FEWEST_INDEPENDENT_ROWS:
        return True
    rest = residuals.without(pattern.shape)
    if serial_correlation(rest, order)[1] < _SEEMS_CORRELATED:
        return True
    serial, shape = SerialNoise.fitted(rest, order), rest.basis[:, -1:]
    if serial.independent_rows < _FEWEST_INDEPENDENT_ROWS:
        return True
    square = (residuals.pulls @ shape[:, 0]) ** 2 / serial.covariance_of(shape)[0, 0]
    sigmas = math.sqrt(serial.freedom * math.log1p(square / serial.freedom))
    return (
        math.erfc(sigmas / math.sqrt(2)) * _TRIALS_PER_INDEPENDENT_ROW * serial.independent_rows
        < _PATTERN_BELOW
    )
