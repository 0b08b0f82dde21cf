"""Equations and models: what takes raw measurements and predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.expression.text import to_text
from symlab.names import find_column, quoted


@dataclass(frozen=True)
class Scaling:
    """Input i reaches a program as `(raw - center[i]) / scale[i]`."""

    center: tuple[float, ...]
    scale: tuple[float, ...]

    @classmethod
    def standard(cls, X: Floats) -> "Scaling":
        """Return each column's mean and population standard deviation; a constant column keeps its scale."""
        scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
        return cls(tuple(X.mean(axis=0).tolist()), tuple(scale.tolist()))

    def apply(self, X: Floats) -> Floats:
        return (X - np.array(self.center)) / np.array(self.scale)


@dataclass(frozen=True)
class Derived:
    """A column computed by `program` from the raw columns named in `sources`."""

    name: str
    program: Program
    sources: tuple[str, ...]


@dataclass(frozen=True)
class Equation:
    """A program with its column names and input scaling, so that it takes raw values."""

    program: Program
    columns: tuple[str, ...]
    scaling: Scaling | None = None

    @property
    def nodes(self) -> int:
        return self.program.nodes

    @property
    def depth(self) -> int:
        return self.program.depth

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(self.columns[index] for index in self.program.variables)

    def raw_program(self) -> Program:
        """Return the program with the scaling written out, which gives the same values on raw inputs."""
        if self.scaling is None:
            return self.program
        inputs = []
        for index, (center, scale) in enumerate(zip(self.scaling.center, self.scaling.scale, strict=True)):
            leaf = Program.variable(index)
            leaf = Program.apply("sub", leaf, Program.constant(center)) if center else leaf
            inputs.append(Program.apply("div", leaf, Program.constant(scale)) if scale != 1 else leaf)
        return self.program.substitute(inputs)

    def formula(self, digits: int | None = None) -> str:
        """Return it as text in raw values."""
        return to_text(self.raw_program(), self.columns, digits)

    def predict(self, data: Any) -> Floats:
        """Return a value for each row of a table, or of an array in `columns` order; NaN where it has none."""
        return _predict(self.raw_program(), self.columns, data)

    def __str__(self) -> str:
        return self.formula()


@dataclass(frozen=True)
class Model:
    """The mean of one or more equations over the same columns."""

    equations: tuple[Equation, ...]
    target: str
    derived: tuple[Derived, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    # Where it came from: the data's hash, the settings, the seed, and its labelled scores. Plain JSON.
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def features(self) -> tuple[str, ...]:
        """The raw input columns, in the order that arrays and the C export use."""
        sources = {column.name: column.sources for column in self.derived}
        columns = self.equations[0].columns
        return tuple(dict.fromkeys(name for column in columns for name in sources.get(column, (column,))))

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
        """Return a value for each row of a table, or of an array in `features` order; NaN where it has none."""
        return _predict(self.raw_program(), self.features, data)


def _predict(program: Program, columns: Sequence[str], data: Any) -> Floats:
    used = list(program.variables)
    X = _inputs(data, columns, used)
    values = program.evaluate(X)
    # A protected operator would turn a missing input into an ordinary number.
    computed = np.isfinite(values)
    for index in used:
        computed &= np.isfinite(X[:, index])
    return np.where(computed, values, np.nan)


def _inputs(data: Any, columns: Sequence[str], used: Sequence[int]) -> Floats:
    """Return `data` as an array in `columns` order. A table needs only the columns that are `used`."""
    if not hasattr(data, "keys"):
        X = np.asarray(data, dtype=np.float64)
        if X.ndim != 2 or X.shape[1] != len(columns):
            raise InputError(f"Expected an array with {len(columns)} columns, but its shape is {X.shape}.")
        return X
    names = list(data.keys())
    found = {index: find_column(columns[index], names) for index in used}
    if missing := [columns[index] for index, name in found.items() if name is None]:
        raise InputError(f"The table lacks {quoted(missing)}, which the model needs. It has {quoted(names)}.")
    X = np.zeros((len(data[names[0]]) if names else 0, len(columns)), order="F")
    for index, name in found.items():
        X[:, index] = data[name]
    return X
