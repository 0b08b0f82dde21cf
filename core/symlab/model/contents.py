"""What a model consists of, and so what its file holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.expression.program import Program
from symlab.model.equation import Equation

_TYPICAL_ERRORS = 12


@dataclass(frozen=True)
class Derived:
    """A column computed by `program` from the raw columns named in `sources`."""

    name: str
    program: Program
    sources: tuple[str, ...]


@dataclass(frozen=True)
class Uncertainty:
    """The size of a model's errors, from `rows` out-of-fold residuals that were not used to choose it.

    The truth lies within `half_widths[level]` of a prediction in that share of events. `resolution` is the
    scatter from event to event, and `bias` the RMS of the offset that the events of an unseen group share.
    `bias` and `groups` are None after random folds, whose intervals hold at known positions only.
    A model with a likelihood has its own interval for each row, which `widening[level]` makes hold those rows.
    """

    half_widths: Mapping[float, float]
    resolution: float
    bias: float | None
    rows: int
    groups: int | None
    widening: Mapping[float, float] = field(default_factory=dict)

    def widening_at(self, level: float) -> float:
        levels = sorted(self.widening)
        return float(np.interp(level, levels, [self.widening[each] for each in levels])) if levels else 1.0


@dataclass(frozen=True)
class GivenErrors:
    """The columns that gave the training rows their errors, or else their `weights`, and how large those were.

    `typical` pairs some values of the equation, in rising order, with the error of the rows near each.
    """

    both: tuple[str, ...] = ()
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()
    weights: str | None = None
    typical: tuple[tuple[float, float], ...] = ()

    @staticmethod
    def typical_of(predicted: Floats, errors: Floats) -> tuple[tuple[float, float], ...]:
        order = np.argsort(predicted)[: np.isfinite(predicted).sum()]
        parts = np.array_split(order, min(_TYPICAL_ERRORS, len(order))) if len(order) else []
        return tuple(
            (float(np.median(predicted[p])), float(np.hypot.reduce(errors[p]) / len(p) ** 0.5)) for p in parts
        )

    @np.errstate(all="ignore")
    def at(self, predicted: Floats) -> Floats:
        """Return the error to expect of rows that come without one."""
        values, errors = np.transpose(self.typical)
        if values[0] > 0:
            values, predicted = np.log(values), np.log(np.maximum(predicted, values[0]))
        return np.exp(np.interp(predicted, values, np.log(errors)))


@dataclass(frozen=True)
class ModelContents:
    """The fields of a `Model`."""

    equations: tuple[Equation, ...]
    target: str
    derived: tuple[Derived, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    # Where it came from: the data's hash, the settings, the seed, and its labelled scores. Plain JSON.
    provenance: Mapping[str, Any] = field(default_factory=dict)
    # The lowest and highest value of each feature in the training rows.
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    uncertainty: Uncertainty | None = None
    # The target's mean in the training rows, which is what a row without a value is scored as.
    target_mean: float | None = None
    target_min: float | None = None
    given_errors: GivenErrors | None = None
    # Other forms that fit about as well as its one equation, each with the probability that it is the true one.
    rivals: tuple[tuple[float, Equation], ...] = ()
    # If the target is one of two classes, their names. The model gives the probability of the second.
    classes: tuple[str, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        """The raw input columns, in the order that arrays and the C export use."""
        sources = {column.name: column.sources for column in self.derived}
        columns = self.equations[0].columns
        return tuple(dict.fromkeys(name for column in columns for name in sources.get(column, (column,))))
