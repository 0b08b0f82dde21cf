"""One state of the workbench: an equation with its origin, its rows and what is asked of its fit."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from symlab.errors import InputError
from symlab.expression.formula import Formula, parse_formula
from symlab.model import Equation, Model, Scaling
from symlab.names import quoted
from symlab.study.fits.columns import labels_of, observe, other_columns, read_formula
from symlab.study.fits.options import FitOptions, fit_record
from symlab.study.workbench import edits, sources
from symlab.study.workbench.bench import Bench, FitRange
from symlab.study.workbench.edit_link import EVERY_ROW, Edit
from symlab.study.workbench.sources import DataSplit, Opened


@dataclass(frozen=True, eq=False)
class Revision:
    """Each method returns another revision. A fit that it holds is always of its own rows, with its own options."""

    opened: Opened
    # None when the equation has no data.
    bench: Bench | None
    equation: Equation
    options: FitOptions = field(default_factory=FitOptions)
    # That entry of a model's provenance, if the equation was fitted as a formula.
    fit: Any = None
    is_edited: bool = False
    # Why the equation has no fit, although one was asked for.
    failure: InputError | None = None
    # What stands as the formula and could not be used, and why.
    mistyped: str = ""
    mistake: InputError | None = None
    # An edit that these rows lack the columns for. It waits for other rows.
    stranded: Edit | None = None

    @classmethod
    def of(cls, opened: Opened) -> "Revision":
        """Begin with an equation, whose constants become named parameters."""
        data, equation = opened.data_split, opened.equation
        bench = Bench(data.dataset, data.split, opened.first_fold) if data else None
        if equation.program.value != 0:
            equation = edits.with_parameters(equation, list(data.dataset.frame) if data else ())
        record = fit_record(Model((equation,), opened.target, provenance={"fit": opened.fit}))
        options = record.options if record else FitOptions()
        return cls(replace(opened, equation=equation), bench, equation, options, opened.fit)

    @property
    def is_blank(self) -> bool:
        """Whether nothing has been opened or typed yet."""
        return not self.is_edited and self.equation.program.value == 0

    @property
    def is_as_opened(self) -> bool:
        return self.edit() == Edit()

    @property
    def taken_names(self) -> Collection[str]:
        return list(self.bench.dataset.frame) if self.bench else ()

    def folds(self) -> list[int | None]:
        """Return the folds that may be for validation, after None, which stands for fitting every row."""
        every = range(self.bench.split.folds if self.bench else 0)
        return [None, *(every if self.opened.fold is None else [self.opened.fold])]

    def shown(self, raw: bool) -> Equation:
        """Return the equation in the units that the user is looking at."""
        if not raw and self.equation.scaling:
            return self.equation
        return edits.in_units(self.equation, self._scaling(raw, self.equation.written()))

    def with_equation(self, equation: Equation, fit: Any = None) -> "Revision":
        """Take another equation. The starts and bounds of parameters that it no longer has are dropped."""
        if not all(math.isfinite(node) for node in equation.program.postfix if isinstance(node, float)):
            raise InputError("That would make a constant too large to hold.")
        options = self._options_for(equation.written())
        return Revision(self.opened, self.bench, equation, options, fit, is_edited=True)

    def typed(self, text: str, raw: bool) -> "Revision":
        """Take a typed formula, and fit any parameters that it has. If that fails, keep the text and the reason.

        One that keeps none of the parameters is no edit of the opened equation, but a formula of the user's own.
        """
        if not text.strip():
            return self.without_mistake()
        try:
            formula, base = self._read(text), self
            names, at_hand = {unknown.name for unknown in formula.unknowns}, self.opened.at_hand
            if (
                self.bench
                and at_hand
                and not self.opened.is_typed
                and not names & _names(self.equation.values)
            ):
                base = replace(Revision.of(sources.blank(at_hand)), options=self._options_for(formula))
                base = base._in_range_if_possible(self.bench.within)
            if base.bench and names:
                return base._fitted(formula, base._scaling(raw, formula), base.equation.values, guess=True)
            return base._written_out(formula, base._scaling(raw, formula), base.equation.values)
        except InputError as error:
            return replace(self, mistyped=text, mistake=error.with_traceback(None), stranded=None)

    def without_mistake(self) -> "Revision":
        return replace(self, mistyped="", mistake=None, stranded=None)

    def refitted(self) -> "Revision":
        """Fit the parameters from their present values. If that fails, they lose any errors that they had."""
        equation = self.equation
        try:
            return self._fitted(equation.written(), equation.scaling, equation.values, guess=False)
        except InputError as error:
            return replace(self.with_equation(edits.unfitted(equation)), failure=error.with_traceback(None))

    def asked(self, options: FitOptions, raw: bool) -> "Revision":
        """Fit with other options: the formula that is waiting too, if one is."""
        if self.stranded:
            return replace(self, options=options, stranded=replace(self.stranded, options=options))
        revision = replace(self, options=options)
        return (revision if self.is_blank else revision.refitted()).typed(self.mistyped, raw)

    def on_fold(self, fold: int | None, raw: bool) -> "Revision":
        """Validate on another fold, or fit every row. Any parameters are fitted to those rows."""
        assert self.bench is not None
        revision = replace(self, bench=replace(self.bench, fold=fold, within=None))._in_range_if_possible(
            self.bench.within
        )
        if self.stranded:
            return replace(revision, stranded=replace(self.stranded, rows=revision.edit_of_rows))
        return (revision.refitted() if self.equation.parameters or self.fit else revision).typed(
            self.mistyped, raw
        )

    def on_range(self, within: FitRange | None) -> "Revision":
        """Use only the rows in a range, or all again, and fit any parameters to those."""
        assert self.bench is not None
        revision = replace(self, bench=self.bench.in_range(within))
        return revision.refitted() if self.equation.parameters else revision

    def _in_range_if_possible(self, within: FitRange | None) -> "Revision":
        with suppress(InputError):
            return replace(self, bench=self.bench and self.bench.in_range(within))
        return self

    def moved(self, data_split: DataSplit) -> "Revision":
        """Return the same formula on other rows, as one of the user's own. If it was fitted, it is fitted to those."""
        edit = self.stranded or self.edit()
        if not (self.stranded or self.is_blank):
            equation, at_hand = self.shown(raw=True), self.opened.at_hand
            is_same_table = at_hand is not None and at_hand.dataset_id == data_split.dataset_id
            fold = self.bench.fold if self.bench and (is_same_table or self.opened.is_typed) else None
            edit = replace(
                edit,
                formula=equation.written().text(),
                values=equation.values,
                raw=True,
                fitted=bool(self.fit or self.failure or self.equation.noise),
                rows="" if fold is None else str(fold),
                within=edit.within if is_same_table else None,
                options=self.options,
            )
        return Revision.of(sources.blank(data_split)).with_edit(edit)

    @property
    def edit_of_rows(self) -> str:
        if self.bench is None or self.bench.fold == self.opened.first_fold:
            return ""
        return EVERY_ROW if self.bench.fold is None else str(self.bench.fold)

    def edit(self) -> Edit:
        """Return what makes this revision of the equation as it was opened."""
        if self.stranded:
            return self.stranded
        edit = Edit(
            rows=self.edit_of_rows, within=self.bench.within if self.bench else None, typed=self.mistyped
        )
        if not self.is_edited:
            return replace(edit, options=self.options) if self.is_blank else edit
        return replace(
            edit,
            formula=self.equation.written().text(),
            values=self.equation.values,
            raw=self.equation.scaling is None,
            fitted=bool(self.fit or self.failure),
            options=self.options,
        )

    def with_edit(self, edit: Edit) -> "Revision":
        """Return the revision that `edit` describes. Nothing of it is lost if it does not fit these rows."""
        revision, folds = self, {EVERY_ROW if fold is None else str(fold): fold for fold in self.folds()}
        if self.bench and edit.rows in folds:
            revision = replace(self, bench=replace(self.bench, fold=folds[edit.rows]))
        revision = revision._in_range_if_possible(edit.within)
        if edit.formula or self.is_blank:
            revision = replace(revision, options=edit.options)
        try:
            revision = revision._restored(edit) if edit.formula else revision
        except InputError as error:
            return replace(revision, mistyped=edit.formula, mistake=error.with_traceback(None), stranded=edit)
        return revision.typed(edit.typed, edit.raw)

    def _restored(self, edit: Edit) -> "Revision":
        if edit.values is not None and self.bench:
            self._check_columns(edit.formula, _names(edit.values))
        formula, values = self._read(edit.formula), edit.values or {}
        scaling, written = self._scaling(edit.raw, formula), None
        with suppress(InputError):  # These rows may have groups for which the edit has no values.
            written = self._written_out(formula, scaling, values)
        if written:
            return written.refitted() if edit.fitted and self.bench else written
        if self.bench:
            return self._fitted(formula, scaling, values, guess=True)
        return self._written_out(formula, scaling, values)

    def _check_columns(self, text: str, parameters: set[str]) -> None:
        """Refuse rows on which a column would turn into a parameter, or a parameter into a column."""
        assert self.bench is not None
        data = self.bench.dataset
        others = [*other_columns(data), data.target]
        unknowns = {unknown.name for unknown in parse_formula(text, data.features, others).unknowns}
        if lacking := sorted(unknowns - parameters):
            raise InputError(
                f"This formula reads {quoted(lacking)}, which {data.name} lacks. Choose another dataset, or change "
                "the formula."
            )
        if taken := sorted(parameters - unknowns):
            raise InputError(
                f"The parameter {quoted(taken)} is a column of {data.name}. Give it another name."
            )

    @cached_property
    def _standard(self) -> Scaling | None:
        """What "standardised" means: the opened equation's own scaling, or else that of its first rows."""
        if self.opened.equation.scaling or self.bench is None:
            return self.opened.equation.scaling
        is_first = not (self.edit_of_rows or self.bench.within)
        return (
            self.bench if is_first else replace(self.bench, fold=self.opened.first_fold, within=None)
        ).scaling

    def _scaling(self, raw: bool, formula: Formula) -> Scaling | None:
        if raw or self._standard is None:
            return None
        features = len(self.bench.dataset.features) if self.bench else len(formula.columns)
        return edits.widened(
            edits.widened(self._standard, features), len(formula.columns), formula.group_columns
        )

    def _read(self, text: str) -> Formula:
        if self.bench is None:
            return parse_formula(text, self.equation.columns)
        return read_formula(text, self.bench.dataset)

    def _options_for(self, formula: Formula) -> FitOptions:
        return self.options.for_unknowns([unknown.name for unknown in formula.unknowns], self.equation.values)

    def _fitted(
        self, formula: Formula, scaling: Scaling | None, present: Mapping[str, float], guess: bool
    ) -> "Revision":
        assert self.bench is not None
        model = self.bench.fit(formula, scaling, self._options_for(formula), present, guess)
        return self.with_equation(model.equations[0], model.provenance["fit"])

    def _written_out(
        self, formula: Formula, scaling: Scaling | None, values: Mapping[str, float]
    ) -> "Revision":
        """Take a formula with these values, without fitting it."""
        labels, levels = self.equation.labels, self.equation.levels
        if self.bench:
            labels = labels_of(self.bench.dataset, formula.columns)
            levels = observe(self.bench.dataset, formula.columns, labels)[self.bench.training_rows].levels(
                formula
            )
        for unknown in formula.unknowns:
            if (unknown.by is not None and unknown.by not in levels) or {*unknown.members(levels)} - {
                *values
            }:
                raise InputError(
                    f"{unknown.name} is not a column, and there are no rows to fit it to as a parameter."
                )
        equation = edits.with_formula(self.equation, formula, values, levels)
        return self.with_equation(replace(equation, scaling=scaling, labels=labels))


def _names(values: Mapping[str, float]) -> set[str]:
    """Return the parameters' names as a formula has them: A, for both A[1] and A[2]."""
    return {name.partition("[")[0] for name in values}
