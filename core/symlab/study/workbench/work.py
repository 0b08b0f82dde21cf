"""An equation that is open in the workbench: its rows, its history of edits, and what is asked of its fit."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from symlab.errors import InputError
from symlab.expression.formula import Formula, parse_formula
from symlab.model import Equation, Model, Scaling
from symlab.study.fits.columns import labels_of, observe, read_formula
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.fits.options import FitOptions, fit_record
from symlab.study.workbench import edits
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.simplify import TIME_LIMIT, simplify
from symlab.study.workbench.sources import Opened


class Revision(NamedTuple):
    """`fit` is that entry of a model's provenance, if the equation was fitted here, with this `fold` left out."""

    equation: Equation
    fit: Any = None
    fold: int | None = None


@dataclass
class Work:
    """`bench` is None when the equation has no data."""

    opened: Opened
    bench: Bench | None
    # Widgets that depend on the equation carry this in their keys, so that they start afresh with each one.
    serial: int = 0
    history: list[Revision] = field(default_factory=list)
    options: FitOptions = field(default_factory=FitOptions)
    message: str = ""
    # What was typed as the formula and could not be used. It stays until it is mended or undone.
    mistyped: str = ""
    problem: InputError | None = None
    _known: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def on(cls, opened: Opened, serial: int = 0) -> "Work":
        """Begin work on an equation, whose constants become named parameters."""
        data, work = opened.data_split, cls(opened, None, serial)
        work.bench = Bench(data.dataset, data.split, work.first_fold) if data else None
        if opened.equation.program.value != 0:
            work.opened = replace(opened, equation=edits.with_parameters(opened.equation, work.taken_names))
        if opened.fit and (record := fit_record(work.model())):
            work.options = record.options
        return work

    @property
    def first_fold(self) -> int | None:
        return None if self.opened.every_row else self.opened.fold or 0

    def folds(self) -> list[int | None]:
        """Return the folds that may be for validation, after None, which stands for fitting every row."""
        every = range(self.bench.split.folds if self.bench else 0)
        return [None, *(every if self.opened.fold is None else [self.opened.fold])]

    @property
    def _latest(self) -> Revision:
        return (
            self.history[-1]
            if self.history
            else Revision(self.opened.equation, self.opened.fit, self.first_fold)
        )

    @property
    def equation(self) -> Equation:
        return self._latest.equation

    @property
    def fit(self) -> Any:
        return self._latest.fit

    @property
    def blank(self) -> bool:
        """Whether nothing has been opened or typed yet."""
        return not self.history and self.equation.program.value == 0

    @property
    def taken_names(self) -> Collection[str]:
        return list(self.bench.dataset.frame) if self.bench else ()

    def _scaling(self, raw: bool, formula: Formula) -> Scaling | None:
        scaling = self.equation.scaling or (self.bench.scaling if self.bench else None)
        if raw or scaling is None:
            return None
        features = len(self.bench.dataset.features) if self.bench else len(formula.columns)
        return edits.widened(edits.widened(scaling, features), len(formula.columns), formula.group_columns)

    def shown(self, raw: bool) -> Equation:
        """Return the equation in the units that the user is looking at."""
        if not raw and self.equation.scaling:
            return self.equation
        return edits.in_units(self.equation, self._scaling(raw, self.equation.written()))

    def change(self, equation: Equation, message: str = "", fit: Any = None) -> None:
        if not all(math.isfinite(node) for node in equation.program.postfix if isinstance(node, float)):
            equation, message, fit = self.equation, "That would make a constant too large to hold.", None
        if equation != self.equation or equation.values != self.equation.values or fit:
            self.history.append(Revision(equation, fit, self.bench.fold if self.bench else None))
        self.message, self.serial, self.mistyped, self.problem = message, self.serial + 1, "", None
        self._known.clear()

    def go_back(self, steps: int) -> None:
        """Undo some edits. A fit comes back with the rows and the options that it had."""
        del self.history[max(0, len(self.history) - steps) :]
        if steps and self.bench and self._latest.fold != self.bench.fold:
            self.bench = replace(self.bench, fold=self._latest.fold)
        self.change(self.equation)
        record = fit_record(self.model()) if self.fit else None
        self.options = record.options if record else FitOptions()

    def _read(self, text: str) -> Formula:
        if self.bench is None:
            return parse_formula(text, self.equation.columns)
        return read_formula(text, self.bench.dataset)

    def _fit(
        self, formula: Formula, scaling: Scaling | None, present: Mapping[str, float], guess: bool
    ) -> None:
        assert self.bench is not None
        self.options = self.options.for_unknowns(
            [unknown.name for unknown in formula.unknowns], self.equation.values
        )
        model = self.bench.fit(formula, scaling, self.options, present, guess)
        self.change(model.equations[0], fit=model.provenance["fit"])

    def _write_out(self, formula: Formula, scaling: Scaling | None, values: Mapping[str, float]) -> None:
        """Take a formula with these values, without fitting it."""
        labels, levels = self.equation.labels, self.equation.levels
        if self.bench:
            labels = labels_of(self.bench.dataset, formula.columns)
            levels = observe(self.bench.dataset, formula.columns, labels)[self.bench.training_rows].levels(
                formula
            )
        for unknown in formula.unknowns:
            if (unknown.by is not None and unknown.by not in levels) or not {*unknown.members(levels)} <= {
                *values
            }:
                raise InputError(
                    f"{unknown.name} is not a column, and there are no rows to fit it to as a parameter."
                )
        self.change(
            replace(
                edits.with_formula(self.equation, formula, values, levels), scaling=scaling, labels=labels
            )
        )

    def type(self, text: str, raw: bool) -> None:
        """Take a typed formula, and fit any parameters that it has. If that fails, keep the text and the reason."""
        try:
            formula = self._read(text)
            if self.bench and formula.unknowns:
                self._fit(formula, self._scaling(raw, formula), self.equation.values, guess=True)
            else:
                self._write_out(formula, self._scaling(raw, formula), self.equation.values)
        except InputError as error:
            self.mistyped, self.problem = (text, error) if text.strip() else ("", None)

    def restore(self, text: str, raw: bool, values: Mapping[str, float], fitted: bool) -> None:
        """Take a formula with the values that it had, and fit it again from those if it was `fitted`."""
        formula = self._read(text)
        if self.bench and (fitted or (formula.unknowns and not values)):
            self._fit(formula, self._scaling(raw, formula), values, guess=False)
        else:
            self._write_out(formula, self._scaling(raw, formula), values)

    def refit(self) -> None:
        """Fit the parameters from their present values."""
        self._fit(self.equation.written(), self.equation.scaling, self.equation.values, guess=False)
        if not self.equation.parameters:
            self.message = "Typed numbers are exact. Type a name for each one to fit, or press Weigh terms."

    def _refit_or_explain(self) -> None:
        try:
            self.refit()
        except InputError as error:
            self.problem = error

    def ask(self, options: FitOptions, raw: bool) -> None:
        """Fit with other options: the formula that is waiting, if one is."""
        self.options, self.problem = options, None
        if self.mistyped:
            self.type(self.mistyped, raw)
        elif not self.blank:
            self._refit_or_explain()

    def use_rows(self, fold: int | None) -> None:
        """Validate on another fold, or fit every row. Any parameters are fitted to those rows."""
        if self.bench is None or fold == self.bench.fold:
            return
        self.bench = replace(self.bench, fold=fold)
        self._known.clear()
        if self.equation.parameters or self.fit:
            self._refit_or_explain()

    def simplify(self) -> None:
        assert self.bench is not None
        before, result = self.equation, simplify(self.equation, self.bench.inputs(self.equation))
        shorter = result.equation.nodes < before.nodes
        notes = [
            f"From {before.nodes} to {result.equation.nodes} nodes, with the same values on {result.rows_checked:,} "
            "rows in and around the data."
            if shorter
            else "No shorter form was found.",
            f"{result.refused} shorter forms gave other values and were refused." if result.refused else "",
            f"The search stopped at its limit of {TIME_LIMIT:g} s." if result.timed_out else "",
        ]
        named = (
            edits.with_parameters(result.equation, self.taken_names) if before.parameters else result.equation
        )
        self.change(named if shorter else before, " ".join(notes))

    def model(self) -> Model:
        """Return the equation as a model, with its origin and, if it has data, its scores and ranges."""
        data, fit = self.opened.data_split, {"fit": self.fit} if self.fit else {}
        if data is None or self.bench is None:
            return Model((self.equation,), self.opened.target, provenance={"origin": self.opened.origin})
        if "model" not in self._known:
            self._known["model"] = self.bench.model(self.equation, data.provenance(self.opened.origin) | fit)
        return self._known["model"]

    def goodness(self, sample: bool = False) -> Goodness:
        """Return how well it describes the training rows: all, or those of the bench's `sample`."""
        bench = self.bench
        assert bench is not None
        sample = bench.sampled and (sample or not self.model().has_likelihood)
        if sample not in self._known:
            rows = bench.rows[~bench.validating] if sample else bench.training_rows
            self._known[sample] = goodness(self.model(), bench.dataset, rows)
        return self._known[sample]
