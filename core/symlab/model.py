"""Equations and models: what takes raw measurements and predicts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.blocks import evaluate_in_blocks
from symlab.expression.program import Program
from symlab.expression.terms import merge_constants
from symlab.expression.text import to_text
from symlab.names import match_columns, quoted

if TYPE_CHECKING:
    import sympy

    from symlab.expression.typeset import Typeset


@dataclass(frozen=True)
class Scaling:
    """Input i reaches a program as `(raw - center[i]) / scale[i]`."""

    center: tuple[float, ...]
    scale: tuple[float, ...]

    @classmethod
    def standard(cls, X: Floats) -> "Scaling":
        """Return each column's mean and population standard deviation; a constant column keeps its scale."""
        low, high = X.min(axis=0), X.max(axis=0)
        # Dividing by a power of two is exact, and keeps the squares of huge or tiny values in range.
        unit = np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1] - 1)
        scaled = X / unit
        center = np.where(high > low, scaled.mean(axis=0) * unit, low)
        scale = np.where(high > low, scaled.std(axis=0) * unit, 1.0)
        return cls(tuple(center.tolist()), tuple(scale.tolist()))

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

    def in_raw_units(self) -> "Equation":
        """Return it without a scaling, which is merged into its constants: the same values up to rounding."""
        return Equation(merge_constants(self.raw_program()), self.columns) if self.scaling else self

    def formula(self, digits: int | None = None) -> str:
        """Return it as text in raw values."""
        return to_text(self.raw_program(), self.columns, digits)

    def predict(self, data: Any) -> Floats:
        """Return a value, or NaN, for each row of a table or of an array in `columns` order."""
        program = self.raw_program()
        return evaluate_in_blocks(program, *_inputs(data, self.columns, program.variables))

    def to_sympy(self) -> "sympy.Expr":
        """Return it unevaluated, in raw values, over plain symbols that have the columns' names."""
        from symlab.expression.symbolic import to_sympy

        return to_sympy(self.raw_program(), self.columns)

    def typeset(self, target: str = "y", *, raw: bool = False, **style: Any) -> "Typeset":
        """Return it as lines of mathematics; `style` takes the fields of `expression.typeset.Style`."""
        from symlab.expression.typeset import Style, typeset

        scaling = list(zip(self.scaling.center, self.scaling.scale, strict=True)) if self.scaling else None
        if raw and scaling:
            precise = Style(**style).for_centers(scaling[index] for index in self.program.variables)
            return typeset([self.in_raw_units().program], self.columns, target, None, precise)
        return typeset([self.program], self.columns, target, scaling, Style(**style))

    def __str__(self) -> str:
        return self.formula()

    def _repr_latex_(self) -> str:
        return f"$${self.typeset(raw=True).latex()}$$"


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
        return evaluate_in_blocks(program, *_inputs(data, self.features, program.variables, self.target))

    def with_ranges(self, training_rows: Any) -> "Model":
        """Return the model with `ranges` from a table of its features, and `target_mean` if the target is there."""
        columns = {name: np.asarray(training_rows[name], dtype=np.float64) for name in self.features}
        ranges = {name: (float(np.nanmin(x)), float(np.nanmax(x))) for name, x in columns.items()}
        mean = float(np.mean(training_rows[self.target])) if self.target in training_rows else None
        return replace(self, ranges=ranges, target_mean=mean)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a model file, which `symlab.load_model` reads."""
        from symlab.model_file import save_model

        save_model(self, path)


def _inputs(
    data: Any, columns: Sequence[str], used: Sequence[int], *target: str
) -> tuple[int, dict[int, Floats]]:
    """Return the number of rows and each used column. Whatever names its columns is read by name."""
    names = _column_names(data)
    if names is None:
        X = _numbers(data, "The array")
        if X.ndim != 2 or X.shape[1] != len(columns):
            raise InputError(f"Expected an array with {len(columns)} columns, but its shape is {X.shape}.")
        return len(X), {index: X[:, index] for index in used}
    found = match_columns((*columns, *target), used, names)
    inputs = {index: np.atleast_1d(_numbers(data[name], f'Column "{name}"')) for index, name in found.items()}
    shapes = {column.shape for column in inputs.values()} or {(np.size(data[names[0]]) if names else 0,)}
    if len(shapes) > 1 or len(shape := shapes.pop()) > 1:
        raise InputError(f"The columns {quoted(found.values())} must each occur once, with a value a row.")
    return shape[0], inputs


def _column_names(data: Any) -> list[str] | None:
    """Return the names in a mapping, a data frame, an Arrow table or a structured array."""
    names: Any
    if hasattr(data, "keys"):
        names = list(data.keys())
    else:
        fields = getattr(getattr(data, "dtype", None), "names", None)
        names = fields or getattr(data, "column_names", None) or getattr(data, "columns", None)
    # A frame made from a bare array has numbers for names.
    unnamed = names is None or (not isinstance(data, Mapping) and list(names) == list(range(len(names))))
    return None if unnamed else list(names)


def _numbers(values: Any, what: str) -> Floats:
    # NumPy would convert these in silence: to ticks of some clock, to the real part, and to what a mask hides.
    if getattr(getattr(values, "dtype", None), "kind", None) in ("m", "M", "c"):
        raise InputError(f"{what} holds {values.dtype} values. Convert them to real numbers first.")
    try:
        numbers = np.asarray(values, dtype=np.float64)
        return np.where(values.mask, np.nan, numbers) if np.ma.isMaskedArray(values) else numbers
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} holds something that is not a number: {error}.") from None
