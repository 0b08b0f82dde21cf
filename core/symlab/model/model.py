"""A model: one or more equations, with all that is needed to predict from a table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.expression.blocks import evaluate_in_blocks
from symlab.expression.program import Program
from symlab.model.equation import Equation
from symlab.model.inputs import input_columns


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
    """

    half_widths: Mapping[float, float]
    resolution: float
    bias: float | None
    rows: int
    groups: int | None


@dataclass(frozen=True)
class Model:
    """The mean of one or more equations over the same columns."""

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

    @property
    def features(self) -> tuple[str, ...]:
        """The raw input columns, in the order that arrays and the C export use."""
        sources = {column.name: column.sources for column in self.derived}
        columns = self.equations[0].columns
        return tuple(dict.fromkeys(name for column in columns for name in sources.get(column, (column,))))

    @property
    def unit(self) -> str:
        """The target's unit, if it has one."""
        return self.units.get(self.target, "")

    def raw_programs(self) -> list[Program]:
        """Return each equation as a program over `features`, with scaling and derived columns written out."""
        inputs = {name: Program.variable(index) for index, name in enumerate(self.features)}
        for column in self.derived:
            if column.name in self.equations[0].columns:
                inputs[column.name] = column.program.substitute([inputs[name] for name in column.sources])
        return [e.raw_program().substitute([inputs[name] for name in e.columns]) for e in self.equations]

    def raw_program(self) -> Program:
        """Return the one program over `features` that `predict` evaluates."""
        total = reduce(lambda left, right: Program.apply("add", left, right), self.raw_programs())
        count = len(self.equations)
        return Program.apply("div", total, Program.constant(count)) if count > 1 else total

    def predict(self, data: Any) -> Floats:
        """Return a value, or NaN, for each row of a table or of an array in `features` order."""
        program = self.raw_program()
        return evaluate_in_blocks(
            program, *input_columns(data, self.features, program.variables, self.target)
        )

    def with_ranges(self, training_rows: Any) -> "Model":
        """Return the model with `ranges` from a table of its features, and `target_mean` if the target is there."""
        columns = {name: np.asarray(training_rows[name], dtype=np.float64) for name in self.features}
        ranges = {name: (float(np.nanmin(x)), float(np.nanmax(x))) for name, x in columns.items()}
        mean = float(np.mean(training_rows[self.target])) if self.target in training_rows else None
        return replace(self, ranges=ranges, target_mean=mean)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a model file, which `symlab.load_model` reads."""
        from symlab.model.file import save_model

        save_model(self, path)
