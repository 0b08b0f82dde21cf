"""Fitting the parameters of a given form within a run.

A final equation is fitted to what the search cannot see: bins, errors on the features, and correlated errors. A run
with the setting `refit` fits nothing but that formula.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlab.engine.evolve import Fit
from symlab.engine.method import FrontPoint, Generation
from symlab.engine.refined.knowledge import read_knowledge
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.likelihoods.given_errors import KnownCovariance, KnownErrors
from symlab.model import Equation, Scaling
from symlab.study.execution.tasks import SplitRows, Task, TaskReport
from symlab.study.fits.columns import measurements_of, over, read_formula
from symlab.study.planning.knowledge import group_columns, knowledge_of
from symlab.study.search import Search, score_fit
from symlab.study.settings import Settings
from symlab.tables.dataset import Dataset


def with_what_the_search_ignores(search: Search, fold: int, fit: Fit) -> Fit:
    """Return the fit with its equation's parameters fitted anew, if there are bins, errors on x or a covariance."""
    data, found = _weighable(search.dataset), fit.equation
    sources = {column.name: column.sources for column in data.derived}
    used = {source for name in found.variables for source in (name, *sources.get(name, ()))}
    if not (found.parameters and (used & {*data.bins, *data.feature_errors} or data.covariance is not None)):
        return fit
    equation = _fitted(search, fold, found.written(), found.values, found.scaling)
    front = tuple(replace(p, equation=equation) if p.equation == found else p for p in fit.front)
    refitted = replace(fit, equation=equation, front=front)
    return refitted if data.covariance is None else _picked_anew(search, fold, fit, refitted)


def _picked_anew(search: Search, fold: int, before: Fit, fit: Fit) -> Fit:
    """Return the fit with the equation of its front that is best under the whole covariance.

    The search knew only the diagonal, so each equation's score is corrected by what the correlations change in its χ².
    """
    from symlab.engine.refined.writing import with_named_constants

    data, rows = search.dataset, np.flatnonzero(search.rows.fitted_by(fold))
    measured, front = measurements_of(data)[rows], []
    for former, point in zip(before.front, fit.front, strict=True):
        with suppress(InputError):
            named = point.equation if point.equation.parameters else with_named_constants(point.equation)
            equation = _fitted(search, fold, named.written(), named.values, named.scaling)
            change = KnownCovariance().deviance(measured, search.values_of(equation)[rows])
            change -= KnownErrors().deviance(measured, search.values_of(former.equation)[rows])
            front.append(
                replace(point, equation=equation, excess_length=(point.excess_length or 0.0) + change / 2)
            )
    best = min(front, key=lambda point: point.excess_length or 0.0, default=None)
    if best is None:
        return fit
    front = [replace(p, excess_length=(p.excess_length or 0.0) - (best.excess_length or 0.0)) for p in front]
    is_same = best.equation.nodes == fit.equation.nodes
    fit = fit if is_same else replace(fit, rivals=(), rival_excess=())
    return replace(fit, equation=best.equation, front=tuple(front))


def read_refit(settings: Settings, dataset: Dataset) -> tuple[Formula, dict[str, float]]:
    """Return the formula that the settings ask to refit, and where its parameters start."""
    from symlab.study.fits.options import FitOptions

    formula = read_formula(settings.refit or "", dataset)
    offered = {*dataset.features, *group_columns(knowledge_of(settings, dataset), dataset)}
    if strays := sorted({formula.columns[index] for index in formula.used_columns} - offered):
        raise InputError(f'The formula to refit uses "{strays[0]}", which is not a feature.')
    starts = FitOptions(fix=settings.refit_from).constraints()
    return formula, {name: constraint.low for name, constraint in starts.items()}


class RefitRunner:
    """Stands in for the fit processes of a run that only refits a formula, which takes no time to speak of."""

    slots = 1

    def __init__(self, search: Search) -> None:
        self.search = search
        self.tasks: list[Task] = []

    @property
    def has_room(self) -> bool:
        return not self.tasks

    def load(self, rows: SplitRows) -> None:
        """The search has the rows."""

    def submit(self, task: Task) -> None:
        self.tasks.append(task)

    def reports(self, timeout: float) -> list[TaskReport]:
        key, start = self.tasks.pop().key, time.monotonic()
        try:
            return [TaskReport(key, "done", self._fit(key.fold), time.monotonic() - start)]
        except InputError as error:
            return [TaskReport(key, "failed", error=str(error))]

    def close(self) -> None:
        """No task outlasts `reports`."""

    def _fit(self, fold: int) -> Fit:
        search = self.search
        formula, starts = read_refit(search.settings, search.dataset)
        equation = _fitted(search, fold, over(formula, search.rows.table.columns), starts)
        error = score_fit(search.rows, fold, equation.predict)["training"].rmse
        history = (Generation(error, equation.nodes, equation.nodes),)
        return Fit(equation, (FrontPoint(equation, error),), history)


def _weighable(data: Dataset) -> Dataset:
    """Errors on a feature can be weighed only against errors on the target."""
    if data.errors is None:
        return replace(data, error_columns=replace(data.error_columns, features={}))
    return data


def _fitted(
    search: Search, fold: int, formula: Formula, starts: Mapping[str, float], scaling: Scaling | None = None
) -> Equation:
    """Return a formula's fit to the rows of a fold, with the search's noise, physical constants and rules."""
    from symlab.study.fits.fit import fit_dataset
    from symlab.study.fits.options import FitOptions

    known = read_knowledge(search.rows.problem(fold), search.knowledge)
    constants = tuple(f"{name}={value!r}" for name, value in known.constants.items() if name in starts)
    rows, groups = np.flatnonzero(search.rows.fitted_by(fold)), search.rows.groups_for_fits
    options = FitOptions(noise=search.settings.noise, fix=constants)
    data = _weighable(search.dataset)
    (equation,) = fit_dataset(
        formula, data, options, rows, groups, starts, not starts, scaling, True
    ).equations
    if known.rules and (broken := known.rules.broken(equation)):
        raise InputError(f'Refitted, the equation would break the rule "{broken.text}".')
    return equation
