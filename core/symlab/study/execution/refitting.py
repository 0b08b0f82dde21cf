"""Fitting a final equation to what the search cannot see: bins, errors on the features, and correlated errors."""

from dataclasses import replace

import numpy as np

from symlab.engine.evolve import Fit
from symlab.engine.refined.knowledge import read_knowledge
from symlab.errors import InputError
from symlab.study.search import Search


def with_bins_and_feature_errors(search: Search, fold: int, fit: Fit) -> Fit:
    """Return the fit with its equation's parameters fitted anew, if its variables have bins or errors."""
    data, found = search.dataset, fit.equation
    if data.errors is None:
        # Errors on a feature can be weighed only against errors on the target.
        data = replace(data, error_columns=replace(data.error_columns, features={}))
    sources = {column.name: column.sources for column in data.derived}
    used = {source for name in found.variables for source in (name, *sources.get(name, ()))}
    if not (found.parameters and (used & {*data.bins, *data.feature_errors} or data.covariance is not None)):
        return fit
    from symlab.study.fits.fit import fit_dataset
    from symlab.study.fits.options import FitOptions

    known = read_knowledge(search.rows.problem(fold), search.knowledge)
    constants = tuple(f"{name}={value!r}" for name, value in known.constants.items() if name in found.values)
    rows, options = (
        np.flatnonzero(search.rows.fitted_by(fold)),
        FitOptions(noise=search.settings.noise, fix=constants),
    )
    (equation,) = fit_dataset(
        found.written(),
        data,
        options,
        rows,
        search.rows.groups_for_fits,
        found.values,
        False,
        found.scaling,
        True,
    ).equations
    if known.rules and (broken := known.rules.broken(equation)):
        raise InputError(f'With them it would break the rule "{broken.text}".')
    front = tuple(replace(p, equation=equation) if p.equation == found else p for p in fit.front)
    return replace(fit, equation=equation, front=front)
