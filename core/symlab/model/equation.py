"""An equation: a program that takes raw measurements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from symlab.arrays import Floats
from symlab.expression.blocks import evaluate_in_blocks
from symlab.expression.definitions import typed_nodes
from symlab.expression.formula import Formula, Levels, formula_of, levels_of
from symlab.expression.parser import Definition
from symlab.expression.program import Program
from symlab.expression.terms import merge_constants
from symlab.likelihoods import Likelihood
from symlab.model.inputs import Labels, input_columns
from symlab.model.parameters import Parameters

if TYPE_CHECKING:
    import sympy

    from symlab.expression.printing.typeset import Typeset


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

    def written_into(self, program: Program) -> Program:
        """Return a program over scaled inputs as one over raw inputs. Any further variables stay."""
        return self._through(program, lambda center, scale: (("sub", center, 0), ("div", scale, 1)))

    def undone_in(self, program: Program) -> Program:
        """Return a program over raw inputs as one over scaled inputs."""
        return self._through(program, lambda center, scale: (("mul", scale, 1), ("add", center, 0)))

    def _through(self, program: Program, steps: Callable[[float, float], tuple]) -> Program:
        leaves = [Program.variable(index) for index in range(max(program.variables, default=0) + 1)]
        for index, pair in enumerate(zip(self.center[: len(leaves)], self.scale, strict=False)):
            for operator, number, idle in steps(*pair):
                if number != idle:
                    leaves[index] = Program.apply(operator, leaves[index], Program.constant(number))
        return program.substitute(leaves)


@dataclass(frozen=True)
class Equation:
    """A program with its column names and input scaling, so that it takes raw values.

    One that was fitted by likelihood also has its `parameters`, and the `noise` of its rows. If some of its
    constants were rounded to simple numbers, `unrounded` is the same fit without that. `bins` names the columns with
    the edges of the bins over which the fit averaged it, by feature. If it `is_density`, a bin holds that mean
    times its size. `labels` are those of the columns of text that it reads, and `definitions` are shown by name.
    """

    program: Program
    columns: tuple[str, ...]
    scaling: Scaling | None = None
    parameters: Parameters | None = field(default=None, compare=False)
    noise: Likelihood | None = field(default=None, compare=False)
    labels: Labels = field(default_factory=dict, compare=False)
    definitions: tuple[Definition, ...] = ()
    unrounded: "Equation | None" = field(default=None, compare=False)
    bins: Mapping[str, tuple[str, str]] = field(default_factory=dict, compare=False)
    is_density: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        # `dataclasses.replace` would carry one program's fit over to another.
        if self.parameters and not self.parameters.belong_to(self.program):
            object.__setattr__(self, "parameters", None)
            object.__setattr__(self, "noise", None)
        if self.parameters is None:
            object.__setattr__(self, "unrounded", None)

    def at(self, numbers: Floats) -> "Equation":
        """Return it with other values for its parameters, and so without their errors."""
        postfix = list(self.program.postfix)
        for value, positions in zip(numbers.tolist(), self._positions.values(), strict=True):
            for position in positions:
                postfix[position] = value
        return replace(self, program=Program(tuple(postfix)), parameters=None, noise=None)

    def with_program(self, program: Program) -> "Equation":
        """Return it with another program, and so without what a fit found for this one."""
        return (
            self if program == self.program else replace(self, program=program, parameters=None, noise=None)
        )

    @cached_property
    def nodes(self) -> int:
        """Its program's nodes, but one for the likes of `A[run]`, and one for a line shape beside its arguments."""
        return typed_nodes(self._folded)

    @property
    def depth(self) -> int:
        return self._folded.depth

    @property
    def _folded(self) -> Program:
        has_groups = self.parameters and any("[" in name for name in self.parameters.names)
        return self.written(symbols=False).program if has_groups else self.program

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(self.columns[index] for index in self.program.variables)

    def raw_program(self) -> Program:
        """Return the program with the scaling written out, which gives the same values on raw inputs."""
        return self._on_raw_inputs(self.program)

    def _on_raw_inputs(self, program: Program) -> Program:
        return self.scaling.written_into(program) if self.scaling else program

    def in_raw_units(self) -> "Equation":
        """Return it without a scaling, which is merged into its constants: the same values up to rounding."""
        if self.scaling is None:
            return self
        program = merge_constants(self.raw_program())
        return replace(self, program=program, scaling=None, parameters=None, noise=None)

    def written(self, symbols: bool = True) -> Formula:
        """Return its program with names for its parameters: all, or without `symbols` only those like `A[run]`."""
        return formula_of(self.program, self.columns, self._positions, self.definitions, symbols)

    @property
    def _positions(self) -> dict[str, tuple[int, ...]]:
        fitted = self.parameters
        return dict(zip(fitted.names, fitted.positions, strict=True)) if fitted else {}

    @property
    def levels(self) -> Levels:
        """The groups that have parameters of their own."""
        return levels_of(self.program, self._positions) if "equal" in self.program.postfix else {}

    @property
    def values(self) -> dict[str, float]:
        """Its parameters' values by name."""
        return (
            dict(zip(self.parameters.names, self.parameters.numbers, strict=True)) if self.parameters else {}
        )

    def rewritten(self, formula: Formula, scaling: Scaling | None) -> "Equation":
        """Return it with its fit, as another formula that has the same unknowns and means the same."""
        program, positions = formula.write_out(self.values, self.levels)
        fitted = self.parameters
        if fitted:
            fitted = replace(fitted, positions=tuple(positions.get(name, ()) for name in fitted.names))
        return replace(self, program=program, columns=formula.columns, scaling=scaling, parameters=fitted)

    def formula(self, digits: int | None = None, *, symbols: bool = False) -> str:
        """Return it as text in raw values. With `symbols`, its parameters go by their names."""
        return self._written_raw(symbols).text(digits)

    def statement(self, target: str, digits: int | None = None, *, symbols: bool = False) -> str:
        """Return "target = formula", after any definitions that the formula uses."""
        return self._written_raw(symbols).text(digits, f"{target} = ")

    def _written_raw(self, symbols: bool) -> Formula:
        written = self.written(symbols)
        return replace(written, program=self._on_raw_inputs(written.program))

    def predict(self, data: Any) -> Floats:
        """Return a value, or NaN, for each row of a table or of an array in `columns` order."""
        program = self.raw_program()
        return evaluate_in_blocks(program, *input_columns(data, self.columns, program.variables, self.labels))

    def to_sympy(self) -> "sympy.Expr":
        """Return it unevaluated, in raw values, over plain symbols that have the columns' names."""
        from symlab.expression.printing.symbolic import to_sympy

        return to_sympy(self.raw_program().switched(), self.columns)

    def typeset(self, target: str = "y", *, raw: bool = False, **style: Any) -> "Typeset":
        """Return it as lines of mathematics; `style` takes the fields of `expression.typeset.Style`."""
        from symlab.expression.printing.typeset import Style, typeset

        scaling = list(zip(self.scaling.center, self.scaling.scale, strict=True)) if self.scaling else None
        look = Style(**style)
        written = self.written(look.symbols)
        program = written.program
        if raw and scaling:
            look = look.for_centers(scaling[index] for index in self.program.variables)
            program, scaling = merge_constants(self._on_raw_inputs(program)), None
        return typeset([program], self.columns, target, scaling, look, written.unknowns, self.definitions)

    def __str__(self) -> str:
        return self.formula()

    def _repr_latex_(self) -> str:
        return f"$${self.typeset(raw=True).latex()}$$"
