"""The target's values, with all that the table says about how they were measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Mask

# Relative to a value, a residual below this is the rounding of floating point.
ROUNDING = 1e-14
# The step of the readings is judged on this many rows, and only if they take so many different values.
_ROWS_FOR_STEP, _FEWEST_LEVELS = 4096, 3
_MOST_DIGITS = 9
# Residuals are the rounding of a file's digits, or of an equation's constants, if they are below the first share of the
# values and below the second of their range.
_EXACT, _UNSEEN = 1e-7, 1e-6
_MOST_ROWS_WITH_COPIES = 100_000


@dataclass(frozen=True, eq=False)
class Measurements:
    """Values of the target, one for each row.

    Attributes:
        errors: Absolute errors: one for each row, or two rows with the errors below and above each measurement.
        weights: Where there are no errors, these say that a row's variance is 1/weight of the usual one.
        inputs: The table's other columns, by name. They tell which rows are neighbours.
        covariance: The matrix of the rows' errors, if they are correlated. `errors` are the roots of its diagonal.
        is_histogram: Whether the rows are bins, so that whole numbers in them are surely counts.
        is_binomial: Whether each value is a share of successes, and its weight the number of trials.
    """

    y: Floats
    errors: Floats | None = None
    weights: Floats | None = None
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    covariance: Floats | None = None
    is_histogram: bool = False
    is_binomial: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> "Measurements":
        if is_every_row(rows, len(self.y)):
            return self
        return replace(
            self,
            y=self.y[rows],
            errors=None if self.errors is None else self.errors[..., rows],
            weights=None if self.weights is None else self.weights[rows],
            inputs={name: values[rows] for name, values in self.inputs.items()},
            covariance=None if self.covariance is None else self.covariance[rows][:, rows],
        )

    def errors_towards(self, predicted: Floats) -> Floats:
        """Return each row's error on the side where the prediction lies. Without errors, return 1/sqrt(weight)."""
        if self.errors is None:
            return np.ones(len(self.y)) if self.weights is None else self.weights**-0.5
        if self.errors.ndim == 1:
            return self.errors
        return np.where(predicted < self.y, self.errors[0], self.errors[1])

    def is_met_by(self, predicted: Floats) -> bool:
        """Whether a curve meets every row but for rounding, so that there is no noise to test."""
        sizes = np.hypot(predicted, np.median(np.abs(predicted)))
        limits = np.minimum(_EXACT * sizes, _UNSEEN * np.ptp(self.y) + 100 * ROUNDING * sizes)
        return bool((np.abs(self.y - predicted) <= limits).all())

    @cached_property
    def varying_inputs(self) -> dict[str, Floats]:
        """The inputs that have a value on every row, and not always the same one."""
        return {name: x for name, x in self.inputs.items() if len(x) and 0 < np.ptp(x) < np.inf}

    @cached_property
    def copies(self) -> Mask:
        """The rows that only repeat another. There are some only if equal inputs always come with an equal target."""
        inputs, found = list(self.varying_inputs.values()), np.zeros(len(self.y), dtype=np.bool_)
        if inputs and len(self.y) <= _MOST_ROWS_WITH_COPIES:
            order = np.lexsort(inputs)
            is_repeat = np.all([np.diff(x[order]) == 0 for x in inputs], axis=0)
            found[order[1:]] = is_repeat & (not np.diff(self.y[order])[is_repeat].any())
        return found

    @cached_property
    def least_sigma(self) -> float:
        """No σ is smaller than this, so that a formula that is exact still has a finite likelihood."""
        sizes = np.abs(self.y[self.y != 0])
        return max(ROUNDING * float(sizes.min()), 1e-300) if len(sizes) else 1e-300

    @cached_property
    def step(self) -> float:
        """The step to which the readings were rounded, or 0 if they show none."""
        values = np.unique(self.y[:: len(self.y) // _ROWS_FOR_STEP + 1])
        if len(values) < _FEWEST_LEVELS:
            return 0.0
        largest = np.floor(np.log10(np.abs(values).max()))
        for step in (np.diff(values).min(), *10.0 ** (largest - np.arange(_MOST_DIGITS))):
            multiples = (values - values[0]) / step
            are_whole = np.abs(multiples - multiples.round()).max() < 1e-4
            if are_whole and multiples[-1] < 10.0**_MOST_DIGITS and np.diff(multiples).min() > 0.5:
                return float(step)
        return 0.0

    @cached_property
    def plateau(self) -> Mask:
        """The rows that share a reading far more often than others do, as empty bins or a full scale do."""
        values, repeats = np.unique(self.y, return_counts=True)
        return np.isin(self.y, values[repeats > 2 * np.sort(repeats)[-3:][0]])

    @cached_property
    def rounding_variance(self) -> Floats:
        """Each row's variance from rounding. Without this floor, σ would shrink to 0 on rows that are all alike.

        A plateau is known no more finely than the gap to the next reading.
        """
        steps = np.full(len(self.y), self.step)
        for level in np.unique(self.y[self.plateau]):
            steps[self.y == level] = np.abs(self.y[self.y != level] - level).min()
        return np.maximum(np.maximum(steps**2 / 12, (ROUNDING * self.y) ** 2), self.least_sigma**2)

    @cached_property
    def principal_errors(self) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of the rows' correlation matrix."""
        assert self.covariance is not None and self.errors is not None
        strengths, directions = np.linalg.eigh(self.covariance / self.errors / self.errors[:, None])
        return strengths, directions


def is_every_row(rows: np.ndarray | slice, count: int) -> bool:
    """Whether an index takes all of so many rows in their order, so that nothing need be copied or computed again."""
    if isinstance(rows, slice):
        return rows.indices(count) == (0, count, 1)
    return bool(rows.all() if rows.dtype == np.bool_ else np.array_equal(rows, np.arange(count)))
