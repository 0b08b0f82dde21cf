"""Whether a skeleton or an equation is the true one, judged on twice the domain."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from symlab.arrays import Floats
from symlab.expression.program import Program
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape
from symlab.skeletons.fitting import Fitted, better, descend, improve
from symlab.skeletons.skeleton import Skeleton
from symlab.tables.problems import Domain, KnownLaw

DRAWS = 30
# Errors relative to the true curve's spread. A right form fits to rounding, and a close one does not.
TOLERANCE = 1e-6
# A long equation can come closer than a skeleton can, without being the formula.
EQUATION_TOLERANCE = 1e-8

_POINTS = 400


class Judgement(NamedTuple):
    """`mae` is the authors' score, a mean over the draws. It is `right` if most draws fit exactly.

    A skeleton that is the true one term for term is right even where the fit fails, as it can at a sharp step.
    """

    right: bool
    mae: float


def doubled(domain: Domain) -> Domain:
    return Domain(min(domain.low, 2 * domain.low), max(domain.high, 2 * domain.high))


@np.errstate(all="ignore")
def judge_skeleton(found: Skeleton, anchors: Floats, problem: KnownLaw, variable: int) -> Judgement:
    """Draw constants for the true skeleton, and fit `found` to each of those curves.

    A drawn constant is 0.5 to 1.5 times its true value at one of the sets' anchors.
    """
    rng = np.random.default_rng(0)
    truth, sets = Skeleton.along(problem.program, variable, anchors), np.arange(DRAWS) % len(anchors)
    actual, tape = truth.constants[sets], FormTape(truth.form)
    changes = rng.uniform(-0.5, 0.5, actual.shape) * (tape.free & (np.abs(actual) != 1).any(axis=0))
    low, high, _ = doubled(problem.domains[variable])
    x = low + (high - low) * (np.arange(_POINTS) + 0.5) / _POINTS
    start = Skeleton(found.form, found.constants[sets])
    # Moving the true constants to the drawn ones by stages lets the fit follow them.
    fitted = Fitted(start, np.full(DRAWS, np.inf))
    for share in np.linspace(0, 1, 5):
        curves, distance = _true_curves(tape, actual * (1 + share * changes), x)
        fitted = descend(fitted.skeleton, curves, 100, 1e-6)
    is_same = truth.with_offset().outline == found.outline
    for narrowest in (None, 0.2, 0.05, 0.4, 1.0):
        if narrowest:
            fitted = better(fitted, _widening_fit(start, curves, narrowest, rng))
        values = curves.values(FormTape(found.form), fitted.skeleton.constants)
        errors = np.abs(values - curves.y).mean(axis=1, where=curves.weights > 0)
        errors = np.where(np.isfinite(fitted.misfits), errors, distance)
        if right := is_same or bool(np.mean(errors < TOLERANCE * distance) > 0.5):
            break
    return Judgement(right, float(np.nanmean(errors)))


def _true_curves(tape: FormTape, constants: Floats, x: Floats) -> tuple[Curves, Floats]:
    """Return a curve for each row of constants, and each curve's mean distance from its median."""
    y = Curves(x[:, None], x[None], x[None]).values(tape, constants)
    y = np.where(np.isfinite(y), y, np.nan)
    distance = np.abs(y - np.nanmedian(y, axis=1, keepdims=True))
    # Weights keep a pole or a steep end from hiding the rest of the curve, and a plateau from hiding a step.
    usual = np.nanmedian(distance, axis=1) + 0.05 * np.nanmean(distance, axis=1)
    weights = np.nan_to_num(1 / (distance + usual[:, None]))
    return Curves(x[:, None], np.nan_to_num(y), weights), np.nanmean(distance, axis=1)


def _widening_fit(skeleton: Skeleton, curves: Curves, narrowest: float, rng: np.random.Generator) -> Fitted:
    """Fit the part nearest zero first, since a frequency is easier to find from a few turns."""
    nearness = np.argsort(np.abs(curves.X[:, 0]))
    for share in np.geomspace(narrowest, 1, 4):
        part = nearness[: round(share * _POINTS)]
        window = Curves(curves.X[part], curves.y[:, part], curves.weights[:, part])
        fitted = descend(improve(descend(skeleton, window), window, rng, 512).skeleton, window, 100, 1e-6)
        skeleton = fitted.skeleton
    return fitted


@np.errstate(all="ignore")
def is_true_equation(program: Program, problem: KnownLaw) -> bool:
    """Return whether it equals the true formula on twice the domain, once refitted on noise-free rows."""
    rng = np.random.default_rng(0)
    X = np.column_stack([domain.draw(rng, 400) for domain in problem.domains])
    wide = np.column_stack([doubled(domain).draw(rng, 2000) for domain in problem.domains])
    wide = wide[np.isfinite(problem.program.evaluate(wide))]
    y = problem.program.evaluate(wide)
    spread = np.abs(y - np.median(y)).mean()
    return any(
        np.abs(each.evaluate(wide) - y).mean() < EQUATION_TOLERANCE * spread
        for each in (program, _refitted(program, X, problem.program.evaluate(X)))
    )


def _refitted(program: Program, X: Floats, y: Floats) -> Program:
    """Refit every constant but a whole exponent."""
    nodes = list(program.postfix)
    free = {
        index: node
        for index, (node, after) in enumerate(zip(nodes, [*nodes[1:], ""], strict=True))
        if isinstance(node, float) and not (after == "pow" and node.is_integer())
    }

    def with_values(values: Floats) -> Program:
        changed = dict(zip(free, map(float, values), strict=True))
        return Program(tuple(changed.get(index, node) for index, node in enumerate(nodes)))

    def residuals(values: Floats) -> Floats:
        return np.clip(np.nan_to_num(with_values(values).evaluate(X) - y, nan=y.std()), -1e30, 1e30)

    if not free:
        return program
    fit = least_squares(residuals, list(free.values()), x_scale="jac", xtol=1e-14, gtol=None, max_nfev=60)
    return with_values(fit.x)
