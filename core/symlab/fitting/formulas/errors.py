"""Errors that cover the truth, also where the residuals do not pass their tests.

The covariance of a fit is right if the noise is what the fit took it for. Otherwise it becomes a sandwich (White,
Econometrica 48, 1980; Newey and West, Econometrica 55, 1987), whose filling is the noise that the residuals show.
"""

import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.fitting.covariance import degrees_of_freedom, independent_shifts
from symlab.fitting.formulas.curve_fit import CurveFit
from symlab.likelihoods.base import quantile

ONE_SIGMA = math.erf(math.sqrt(0.5))
# A doubt about the shape of the noise changes the errors only if it changes one of them by this share.
_MATERIAL = 0.1
_UNSEEN = 1e-6
# Below so many degrees of freedom, an error is widened until it covers 68% under Student's distribution.
_FEW_DEGREES = 10
# A bias of many σ is covered in 68% of tables by an error that is this many σ larger.
_BEYOND_A_BIAS = 0.468
# A step of one error should raise χ² by 1. A parameter whose error is several times its value is not determined if the
# step raises χ² by next to nothing, or, where the error is vast, by anything far from 1.
_LOOSE, _VAST, _NO_RISE = 3.0, 1e3, 0.02


class Errors(NamedTuple):
    """Rows whose outer products sum to the covariance, and the parameters that are not determined.

    `freedom` and `adjustments` are as in `Parameters`.
    """

    shifts: Floats
    loose: Mask
    freedom: int | None
    adjustments: tuple[str, ...] = ()

    @property
    def sizes(self) -> Floats:
        return np.linalg.norm(self.shifts, axis=0)


@np.errstate(all="ignore")
def covering_errors(fit: CurveFit, plain: Errors) -> Errors:
    """Return the errors of a fit, adjusted for whatever its residuals show."""
    fitted, diagnosis = fit.estimate, fit.diagnosis
    if not plain.shifts.size or "groups" in plain.adjustments:
        return plain
    noise, rows = fit.noise, fit.tested_rows
    measured = fit.measured[rows]
    predicted, found = fitted.predicted[rows], plain
    if noise.for_new_rows or diagnosis.serial:
        # Each column says how one independent shift responds to the pull of each row.
        responses = noise.whiten(measured, predicted, fitted.slopes(fit.tape, rows) @ plain.shifts.T)
        # These may be only some of the rows, so the filling is taken relative to what the fit's own noise gives there.
        sizes, axes = np.linalg.eigh(responses.T @ responses)
        is_seen = sizes > _UNSEEN * sizes.max()
        responses = responses @ (axes[:, is_seen] / np.sqrt(sizes[is_seen])) @ axes[:, is_seen].T
        if not (noise.is_known and diagnosis.serial):
            responses *= (noise.sigma_of_new_rows(measured, predicted) / noise.sigma(measured, predicted))[
                :, None
            ]
        filling = diagnosis.serial.covariance_of(responses) if diagnosis.serial else responses.T @ responses
        filling += axes[:, ~is_seen] @ axes[:, ~is_seen].T
        cause = "correlation" if diagnosis.serial else "uneven_noise"
        found = (
            for_misfit(plain, filling)
            if diagnosis.pattern
            else _if_material(_sandwich(plain, filling), plain, cause)
        )
        if diagnosis.serial and found.adjustments:
            found = found._replace(freedom=diagnosis.serial.freedom)
    if found.freedom is not None and (found.freedom < _FEW_DEGREES or found.adjustments):
        widened = found.shifts * quantile(ONE_SIGMA, found.freedom)
        found = found._replace(shifts=widened, adjustments=found.adjustments or ("few_rows",))
    return found


def _sandwich(plain: Errors, filling: Floats) -> Errors:
    strengths, directions = np.linalg.eigh(np.nan_to_num(filling))
    return plain._replace(shifts=(directions * np.sqrt(np.maximum(strengths, 0))).T @ plain.shifts)


def for_misfit(plain: Errors, filling: Floats) -> Errors:
    """Return the sandwich of a formula that misses. That is never surer of its parameters than one that fits."""
    found = _sandwich(plain, filling)
    return _if_material(_resized(found, np.fmax(found.sizes, plain.sizes)), plain, "misfit")


@np.errstate(all="ignore")
def _if_material(found: Errors, plain: Errors, cause: str) -> Errors:
    is_material = np.nanmax(np.abs(np.log(found.sizes / plain.sizes)), initial=0) >= _MATERIAL
    return found._replace(adjustments=(cause,)) if is_material else plain


def plain_errors(fit: CurveFit) -> Errors:
    """Return the errors of a fit as its likelihood gives them, or as leaving out each group does."""
    shifts, loose = independent_shifts(fit.tape, fit.estimate, fit.groups)
    loose, freedom = loose | _without_end(fit, shifts), degrees_of_freedom(fit.tape, fit.estimate, fit.groups)
    return Errors(np.where(loose, 0.0, shifts), loose, freedom, ("groups",) * (fit.groups is not None))


def with_bias(errors: Errors, bias: Floats) -> Errors:
    """Return errors that also cover the distance by which outliers have moved the parameters."""
    bias, sizes = np.where(errors.loose, 0.0, bias), errors.sizes
    wider = errors._replace(
        shifts=np.vstack([errors.shifts, bias]), adjustments=(*errors.adjustments, "outliers")
    )
    return _resized(wider, np.maximum(wider.sizes, np.abs(bias) + _BEYOND_A_BIAS * sizes))


@np.errstate(all="ignore")
def _resized(errors: Errors, sizes: Floats) -> Errors:
    return errors._replace(shifts=errors.shifts * np.nan_to_num(sizes / errors.sizes, nan=1.0, posinf=1.0))


@np.errstate(all="ignore")
def _without_end(fit: CurveFit, shifts: Floats) -> Mask:
    """Return the parameters whose error is only the last trace of a slope, as that of an edge between two rows is."""
    objective, tape, fitted, values = fit.objective, fit.tape, fit.estimate, fit.values
    sizes, found = np.linalg.norm(shifts, axis=0), np.zeros(len(values), dtype=np.bool_)
    least = fitted.noise.deviance(fitted.measured, fitted.predicted)
    for k in np.flatnonzero((sizes > _LOOSE * np.abs(values)) & ~tape.linear):
        step, rises = shifts.T @ shifts[:, k] / sizes[k], []
        for sign in (-1, 1):
            tape.parameters = np.clip(values + sign * step, objective.low, objective.high)
            if (tape.parameters == values + sign * step).all():
                rises.append(fitted.noise.deviance(fitted.measured, tape.program.evaluate(fitted.X)) - least)
        is_flat = any(rise < _NO_RISE for rise in rises)
        is_erratic = sizes[k] > _VAST * abs(values[k]) and not all(0.1 < rise < 10 for rise in rises)
        found[k] = is_flat or is_erratic
    tape.parameters = values
    return found
