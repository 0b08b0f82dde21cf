"""A model: one or more equations, with all that is needed to predict from a table."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.bins import mean_over_bins
from symlab.expression.blocks import evaluate_in_blocks
from symlab.expression.program import Program
from symlab.likelihoods import Interval, Measurements
from symlab.likelihoods.base import quantile
from symlab.model.contents import ModelContents
from symlab.model.equation import Equation
from symlab.model.groups import RowParameters
from symlab.model.inputs import Labels, column_names, input_columns
from symlab.model.intervals import curve_error, curve_shifts
from symlab.names import column_in_any_unit

# For each binned feature, by its index, the rows' low and high edges.
_Edges = dict[int, list[Floats]]
# An input's slope is taken over this share of its error.
_SLOPE_STEP = 1e-3


@dataclass(frozen=True)
class Model(ModelContents):
    """The mean of one or more equations over the same columns."""

    @property
    def unit(self) -> str:
        """The target's unit, if it has one."""
        return self.units.get(self.target, "")

    @property
    def labels(self) -> Labels:
        """The labels of each column of text that it reads."""
        return self.equations[0].labels

    def raw_programs(self) -> list[Program]:
        """Return each equation as a program over `features`, with scaling and derived columns written out."""
        return [equation.raw_program().substitute(self.column_programs()) for equation in self.equations]

    def column_programs(self) -> list[Program]:
        """Return each column that its equations read, as a program over `features`."""
        inputs = {name: Program.variable(index) for index, name in enumerate(self.features)}
        for column in self.derived:
            if column.name in self.equations[0].columns:
                inputs[column.name] = column.program.substitute([inputs[name] for name in column.sources])
        return [inputs[name] for name in self.equations[0].columns]

    def raw_program(self) -> Program:
        """Return the one program over `features` that `predict` evaluates."""
        total = reduce(lambda left, right: Program.apply("add", left, right), self.raw_programs())
        count = len(self.equations)
        return Program.apply("div", total, Program.constant(count)) if count > 1 else total

    def predict(self, data: Any) -> Floats:
        """Return a value for each row, or NaN where there is none.

        A model that was fitted to bins gives its mean over each row's bin, if the table has the columns of the edges.
        If it is a density, it then gives the bin's content. A column that states another unit is converted.

        Args:
            data: Raw values: a frame or a mapping of columns, found by name, or an array in `features` order.
        """
        edges = self._edges(data)
        if any(equation.levels for equation in self.equations):
            return np.mean([self._values_of(equation, data, edges) for equation in self.equations], axis=0)
        return self._evaluate(self.raw_program(), data, edges)

    @property
    def optional_columns(self) -> tuple[str, ...]:
        """The columns that a prediction can do without: the edges of bins, and what only its intervals depend on."""
        first, columns = self.equations[0], self.column_programs()
        names = {
            *(first.noise.inputs if first.noise else ()),
            *(n for _, rival in self.rivals for n in rival.variables),
        }
        read = {
            i
            for name, program in zip(first.columns, columns, strict=True)
            if name in names
            for i in program.variables
        }
        features = (self.features[index] for index in sorted(read - {*self.raw_program().variables}))
        return (*features, *(edge for edges in first.bins.values() for edge in edges))

    def _edges(self, data: Any) -> _Edges:
        """Return the low and high edges of each binned feature for which the table has them."""
        names, found = column_names(data) or [], {}
        for feature, edges in self.equations[0].bins.items():
            if feature in self.features and all(column_in_any_unit(edge, names) for edge in edges):
                units = dict.fromkeys(edges, self.units.get(feature, ""))
                low, high = input_columns(data, edges, (0, 1), {}, units=units)[1].values()
                found[self.features.index(feature)] = [low, high]
        return found

    def _evaluate(self, program: Program, data: Any, edges: _Edges, extra: Sequence[Floats] = ()) -> Floats:
        """Return the values of a program over the features, and after twice their number over the `extra` columns."""
        count = len(self.features)
        used = [index for index in program.variables if index < count]
        rows, inputs = input_columns(data, self.features, used, self.labels, self.target, units=self.units)
        half_widths = {index: count + index for index in edges if index in inputs}
        for index, place in half_widths.items():
            low, high = edges[index]
            inputs |= {index: (low + high) / 2, place: (high - low) / 2}
        program = mean_over_bins(program, half_widths) if half_widths else program
        values = evaluate_in_blocks(program, rows, inputs | dict(enumerate(extra, 2 * count)))
        for low, high in edges.values() if self.equations[0].is_density else ():
            values = values * (high - low)
        return values

    def _values_of(self, equation: Equation, data: Any, edges: _Edges) -> Floats:
        if not equation.levels:
            return self._evaluate(replace(self, equations=(equation,)).raw_program(), data, edges)
        own, evaluate = self._by_row(equation, data, edges)
        return evaluate(own.values)

    def _shifts_of(self, equation: Equation, values: Floats, data: Any, edges: _Edges) -> Iterator[Floats]:
        if not equation.levels:
            return curve_shifts(equation, lambda moved: self._values_of(moved, data, edges), values)
        own, evaluate = self._by_row(equation, data, edges)
        return own.curve_shifts(evaluate, values)

    def _by_row(
        self, equation: Equation, data: Any, edges: _Edges
    ) -> tuple[RowParameters, Callable[[Floats], Floats]]:
        """Return each row's own parameters, and what gives the equation's values from such."""
        columns = self.column_programs()
        own = RowParameters(equation, {by: self._evaluate(columns[by], data, {}) for by in equation.levels})
        program = (
            equation.scaling.written_into(own.formula.program) if equation.scaling else own.formula.program
        )
        unknowns = (Program.variable(2 * len(self.features) + k) for k in range(len(own.formula.unknowns)))
        program = program.substitute([*columns, *unknowns])
        return own, lambda values: self._evaluate(program, data, edges, list(values))

    @property
    def has_likelihood(self) -> bool:
        """Whether it is one equation with its noise and its parameters, so that intervals go row by row."""
        first, *others = self.equations
        return not others and first.noise is not None and first.parameters is not None

    def band(self, data: Any, level: float = 0.68) -> Interval:
        """Return where the true curve lies on each row, as lower and upper ends. It needs `has_likelihood`.

        Args:
            data: As for `predict`.
            level: The share of experiments, between 0 and 1.
        """
        values, error = self._with_error(data)
        reach = quantile(level, self.equations[0].parameters.freedom) * error  # type: ignore[union-attr]
        if self.classes:
            # The error of the log-odds, unlike that of a probability, is the same both ways.
            spread = np.exp(np.minimum(reach / np.maximum(values * (1 - values), 1e-300), 700))
            return Interval(*(values / (values + (1 - values) * each) for each in (spread, 1 / spread)))
        return self._not_below_zero(values, Interval(values - reach, values + reach))

    def interval(
        self, data: Any, level: float = 0.9, errors: Any = None, input_errors: Mapping[str, Any] | None = None
    ) -> Interval | None:
        """Return where a new measurement lies on each row, as lower and upper ends, or None if that is not known.

        Args:
            data: As for `predict`.
            level: The share of rows that the intervals hold, between 0 and 1.
            errors: The rows' own, if it was fitted with errors: one for each row, or a pair of arrays for below
                and above the measurement. If it was fitted with weights, they are 1/sqrt(weight).
            input_errors: By feature, the errors of the rows' inputs in the model's units, which widen the intervals.

        For two classes it is the `band` of the probability.
        """
        if not self.has_likelihood:
            if (plain := self._of_one_width(data, level)) is None or not input_errors:
                return plain
            values = (plain.lower + plain.upper) / 2
            reach = np.hypot(
                plain.upper - values, quantile(level, None) * self._from_inputs(data, input_errors)
            )
            return Interval(values - reach, values + reach)
        if self.classes:
            return self.band(data, level)
        values, error = self._with_error(data)
        error = np.hypot(error, self._from_inputs(data, input_errors)) if input_errors else error
        if self.given_errors:
            typical = self.given_errors.at(values)
            errors = typical if errors is None else np.where(np.isfinite(errors), errors, typical)
        noise, fitted = self.equations[0].noise, self.equations[0].parameters
        assert noise is not None and fitted is not None
        if errors is None and noise.uses_errors:
            raise InputError(
                "This model was fitted with each row's error, so its intervals need those errors."
            )
        errors = None if errors is None else np.abs(errors) + np.zeros(len(values))
        expected = Measurements(values, errors, inputs=self._inputs_of_the_noise(data))
        with np.errstate(all="ignore"):
            interval = noise.interval(expected, error, level, fitted.freedom)
        if self.uncertainty and (factor := self.uncertainty.widening_at(level)) > 1:
            interval = Interval(*(values + factor * (end - values) for end in interval))
        return self._not_below_zero(values, interval)

    def _from_inputs(self, data: Any, input_errors: Mapping[str, Any]) -> Floats:
        """Return the standard error that errors on the inputs give each prediction, to first order."""
        used = [index for index in self.raw_program().variables if self.features[index] not in self.labels]
        rows, numbers = input_columns(data, self.features, used, {}, self.target, units=self.units)
        columns = {name: data[name] for name in self.labels} | {
            self.features[i]: x for i, x in numbers.items()
        }
        total = np.zeros(rows)
        for name in columns.keys() & input_errors.keys():
            step = _SLOPE_STEP * np.nan_to_num(input_errors[name])
            above, below = (self.predict(columns | {name: columns[name] + sign * step}) for sign in (1, -1))
            total = np.hypot(total, np.nan_to_num(above - below) / (2 * _SLOPE_STEP))
        return total

    def _with_error(self, data: Any) -> tuple[Floats, Floats]:
        if not self.has_likelihood:
            raise InputError("This model does not know its parameters' errors. Fit it with symlab fit.")
        edges, own = self._edges(data), self.equations[0]
        rivals = []
        for share, rival in self.rivals:
            with suppress(InputError):  # The table may lack a column that only a rival reads.
                input_columns(
                    data,
                    self.features,
                    replace(self, equations=(rival,)).raw_program().variables,
                    self.labels,
                )
                rivals.append((share, rival))
        evaluate = partial(self._values_of, data=data, edges=edges)
        return curve_error(own, evaluate, partial(self._shifts_of, data=data, edges=edges), rivals)

    def _inputs_of_the_noise(self, data: Any) -> dict[str, Floats]:
        first, found = self.equations[0], {}
        for name, program in zip(first.columns, self.column_programs(), strict=True):
            if first.noise and name in first.noise.inputs:
                with suppress(InputError):
                    found[name] = self._evaluate(program, data, {})
        return found

    def _not_below_zero(self, values: Floats, interval: Interval) -> Interval:
        """Noise that shrinks with the value leaves a target positive, unless the training rows say otherwise."""
        noise, given = self.equations[0].noise, self.given_errors
        shrinks = (noise and noise.shrinks_to_zero) or (
            given and given.typical[-1][1] > 2 * given.typical[0][1]
        )
        if not shrinks or (self.target_min or 0) < 0:
            return interval
        return Interval(np.where(values >= 0, np.maximum(interval.lower, 0), interval.lower), interval.upper)

    def _of_one_width(self, data: Any, level: float) -> Interval | None:
        if self.uncertainty is None:
            return None
        if level not in (widths := self.uncertainty.half_widths):
            levels = ", ".join(f"{100 * level:g}" for level in widths)
            raise InputError(f"This model has no {100 * level:g}% interval. Its levels are: {levels}.")
        values = self.predict(data)
        return Interval(values - widths[level], values + widths[level])

    def with_ranges(self, training_rows: Any) -> "Model":
        """Return the model with the `ranges` of a table's features, and its target's mean and least value."""
        numeric = (name for name in self.features if name not in self.labels)
        columns = {name: np.asarray(training_rows[name], dtype=np.float64) for name in numeric}
        ranges = {name: (float(np.nanmin(x)), float(np.nanmax(x))) for name, x in columns.items()}
        if self.target not in training_rows:
            return replace(self, ranges=ranges, target_mean=None, target_min=None)
        y = training_rows[self.target]
        return replace(self, ranges=ranges, target_mean=float(np.mean(y)), target_min=float(np.min(y)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a model file, which `symlab.load_model` reads."""
        from symlab.model.format import save_model

        save_model(self, path)
