"""Fitting a formula to a dataset's rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symlab import __version__
from symlab.arrays import Ints
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.expression.integrals import POINTS, integrals_of, with_points
from symlab.expression.program import Program
from symlab.fitting.formulas.fit import Optimum, fit_parameters
from symlab.fitting.formulas.profile import profile_errors
from symlab.fitting.formulas.quadrature import fit_accurately
from symlab.fitting.formulas.unbinned import EventList, fit_events
from symlab.likelihoods import Likelihood
from symlab.model import Model, Scaling
from symlab.study.fits.columns import EVERY_ROW, Rows, labels_of, observe, over, with_rows
from symlab.study.fits.options import FitOptions, FormulaRecord
from symlab.study.fits.quantities import read_quantities
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows
from symlab.tables.splits import has_groups


def groups_for_errors(dataset: Dataset) -> Ints | None:
    return group_rows(dataset).labels if has_groups(dataset) else None


def events_of(dataset: Dataset) -> EventList | None:
    if dataset.events is None:
        return None
    ((low, high),) = dataset.bins.values()
    return EventList(dataset.events, float(low[0]), float(high[-1]))


def fit_dataset(
    formula: Formula,
    dataset: Dataset,
    options: FitOptions,
    rows: Rows = EVERY_ROW,
    groups: Ints | None = None,
    present: Mapping[str, float] | None = None,
    guess: bool = True,
    scaling: Scaling | None = None,
    sets_aside: bool = False,
    given: Likelihood | None = None,
) -> Model:
    """Return the model that a formula becomes on some rows. `groups` has a label for every row of the dataset.

    `present` values of the parameters are tried first, and without `guess` they are all that is tried. With a
    `scaling`, the formula's names stand for scaled columns. `sets_aside` and `given` are as for `fit_parameters`.
    """
    typed = formula
    formula = _with_sources(
        replace(typed, program=scaling.written_into(typed.program)) if scaling else typed, dataset
    )
    observed = observe(dataset, formula.columns, labels_of(dataset, formula.columns), groups, typed.columns)[
        rows
    ]
    for index in formula.used_columns:
        cells = observed.X[:, index]
        if lacking := np.count_nonzero(cells < 0 if index in observed.labels else ~np.isfinite(cells)):
            raise InputError(
                f'"{formula.columns[index]}" has no value on {lacking:,} of {len(cells):,} rows. Fix the cells, '
                "or cut these rows."
            )
    constraints, events = (
        options.constraints(),
        events_of(dataset) if len(observed) == len(dataset.y) else None,
    )
    read_quantities(options.quantity, formula, observed.levels(formula))

    def fit(formula: Formula, present: Mapping[str, float] | None, guess: bool) -> Optimum:
        if events:
            return fit_events(formula, observed, events, options.noise, constraints, present, guess)
        return fit_parameters(
            formula, observed, options.noise, constraints, 1.0, present, guess, sets_aside, given
        )

    optimum = fit_accurately(formula, fit, present, guess)
    for _, _, points in integrals_of(optimum.equation.program)[:1]:
        # New rows may lie beyond the range in which the sums were checked.
        typed = replace(typed, program=with_points(typed.program, max(points, POINTS[1])))
    record = FormulaRecord(
        options=options,
        description=dataset.request.description.given(),
        rows=len(observed),
        groups=optimum.groups,
        converged=optimum.estimate.converged,
        fixed=tuple(optimum.objective.fixed),
        at_bounds=tuple(optimum.at_bounds),
        profile=profile_errors(optimum) if options.profile else {},
        priors={name: each.prior for name, each in optimum.objective.constraints.items() if each.prior},
    )
    derived = tuple(column for column in dataset.derived if column.name in typed.columns)
    bins = {
        formula.columns[i]: dataset.error_columns.bins[formula.columns[i]]
        for i in optimum.objective.observed.bins
    }
    is_density = dataset.bin_sizes is not None
    bins = dict(dataset.error_columns.bins) if is_density else bins
    equation = replace(optimum.equation.rewritten(typed, scaling), bins=bins, is_density=is_density)
    provenance = {"version": __version__, "fit": record.model_dump(mode="json")}
    return with_rows(Model((equation,), dataset.target, derived, dataset.units, provenance), dataset, rows)


def _with_sources(formula: Formula, dataset: Dataset) -> Formula:
    """Write out each derived column that is computed from one with bins or errors, so that those count."""
    used, measured = (
        {formula.columns[i] for i in formula.program.variables if i < len(formula.columns)},
        {*dataset.bins, *dataset.feature_errors},
    )
    written = [
        column
        for column in dataset.derived
        if column.name in used - measured and measured & {*column.sources}
    ]
    if not written:
        return formula
    columns = list(
        dict.fromkeys([*formula.columns, *(name for column in written for name in column.sources)])
    )
    programs = {
        column.name: column.program.substitute(
            [Program.variable(columns.index(name)) for name in column.sources]
        )
        for column in written
    }
    return over(formula, columns, programs)
