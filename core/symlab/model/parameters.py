"""An equation's fitted numbers, with their errors."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.program import Program

# An eigenvalue of the correlation matrix has few digits below the first of these, and none below the second.
_LEAST_STRENGTH, _ROUNDING = 1e-12, 1e-14


class Parameter(NamedTuple):
    """`error` is one standard error: 0 if the parameter was fixed, and None if the data do not determine it."""

    value: float
    error: float | None


@dataclass(frozen=True)
class Parameters(Mapping[str, Parameter]):
    """The parameters by name. Parameter k is the constants at `positions[k]` in the program's postfix list.

    One that the data do not determine has an infinite variance, and no covariance with the others. `freedom` is the
    degrees of freedom from which the errors' size was estimated, or None if the noise was known. Where the
    covariance `lacks_digits`, `shifts` holds the independent ones.

    `adjustments` names what the errors allow for beyond the fit's own covariance, such as "correlation". `beside`
    has the results that a reader should see next to these, by keys such as "least_squares" and "without_outliers".
    """

    names: tuple[str, ...]
    numbers: tuple[float, ...]
    positions: tuple[tuple[int, ...], ...]
    covariance: tuple[tuple[float, ...], ...]
    freedom: int | None = None
    shifts: tuple[tuple[float, ...], ...] = ()
    adjustments: tuple[str, ...] = ()
    beside: Mapping[str, Mapping[str, Parameter]] = field(default_factory=dict, compare=False)

    @classmethod
    def unfitted(cls, program: Program, positions: Mapping[str, tuple[int, ...]]) -> "Parameters":
        """Return names for a program's constants, of whose errors nothing is known yet."""
        numbers = tuple(float(program.postfix[places[0]]) for places in positions.values())  # type: ignore[arg-type]
        covariance = np.diag(np.full(len(numbers), math.inf)).tolist()
        return cls(tuple(positions), numbers, tuple(positions.values()), tuple(map(tuple, covariance)))

    def __getitem__(self, name: str) -> Parameter:
        if name not in self.names:
            raise KeyError(name)
        k = self.names.index(name)
        variance = self.covariance[k][k]
        return Parameter(self.numbers[k], math.sqrt(variance) if math.isfinite(variance) else None)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def errors(self) -> Floats:
        """Each standard error, with 0 also for a parameter that is not determined."""
        return np.sqrt(np.nan_to_num([row[k] for k, row in enumerate(self.covariance)], posinf=0.0))

    @property
    def correlation(self) -> Floats:
        """The correlation matrix, with NaN for parameters that are fixed or not determined."""
        errors = np.where(self.errors > 0, self.errors, np.nan)
        return np.reshape(self.covariance, (len(self), len(self))) / errors / errors[:, None]

    @property
    def lacks_digits(self) -> bool:
        """Whether they are correlated more closely than a covariance can say, as in a polynomial far from 0."""
        known = self.errors > 0
        return bool((np.linalg.eigvalsh(self.correlation[known][:, known]) <= _LEAST_STRENGTH).any())

    def independent_shifts(self) -> Floats:
        """Return a row for each way in which they move together by one σ, independently of the other ways."""
        if self.shifts:
            return np.array(self.shifts)
        strengths, directions = np.linalg.eigh(np.nan_to_num(self.correlation))
        return (directions * np.sqrt(strengths * (strengths > _ROUNDING))).T * self.errors

    def belong_to(self, program: Program) -> bool:
        """Return whether the program has each parameter's value at its positions."""
        pairs = zip(self.numbers, self.positions, strict=True)
        return all(program.postfix[p : p + 1] == (value,) for value, places in pairs for p in places)
