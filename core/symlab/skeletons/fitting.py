"""Fitting one tree to many curves at once, with separate constants for each.

The outermost weights enter linearly and are solved for exactly (variable projection), so only the constants
inside functions need starting points. Thousands of those are screened against all curves by one matrix
product, and the best go on to Levenberg-Marquardt steps.
"""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.skeletons.sums import Sum, Trace, constants, from_form, walk, with_constants, with_rows
from symlab.skeletons.transformer.constants import Draw
from symlab.skeletons.transformer.tokens import TokenTree

_RIDGE = 1e-13
_STEPS_UPHILL = 3


class Curves(NamedTuple):
    """Targets (curves, rows) over shared inputs (rows, variables). A weight multiplies a residual."""

    X: Floats
    y: Floats
    weights: Floats

    def repeated(self, times: int) -> "Curves":
        return Curves(self.X, np.tile(self.y, (times, 1)), np.tile(self.weights, (times, 1)))

    def weighted(self, values: Floats) -> Floats:
        return np.where(self.weights > 0, values * self.weights, 0.0)


class Fitted(NamedTuple):
    """A tree, and its weighted sum of squares on each curve: infinite where it cannot be computed."""

    tree: Sum
    costs: Floats


class _Point(NamedTuple):
    """Each curve's constants with the best outer weights, its cost, and both sides of the normal equations."""

    values: Floats
    costs: Floats
    gram: Floats
    gradient: Floats


def fit_form(form: TokenTree, curves: Curves, rng: np.random.Generator, starts: int = 256) -> Fitted:
    """Fit a form of one variable from random starting points."""
    tree = from_form(form)
    if form.is_polynomial:
        return descend(tree, curves, 0)
    x = curves.X[:, 0]
    draw = Draw(np.r_[x[:: max(1, len(x) // 24)], x[-1]], starts, rng)
    draw.curves(form)
    values = np.hstack([*draw.constants, np.ones((starts, len(tree)))])
    return from_starts(with_constants(tree, values), curves)


def improve(fitted: Fitted, curves: Curves, rng: np.random.Generator, starts: int = 512) -> Fitted:
    """Start again from variations on every curve's constants, since what suits one is near what suits another."""
    known = constants(fitted.tree)
    inner = known.shape[1] - len(fitted.tree)
    if not inner:
        return fitted
    varied = known[rng.integers(len(known), size=starts)]
    changes = rng.random(varied.shape) < max(0.4, 1 / inner)
    factors = np.exp(rng.normal(size=varied.shape) * rng.choice([0.03, 0.2, 0.6, 1.5], (starts, 1)))
    changed = varied * factors * rng.choice([1, -1], varied.shape, p=[0.85, 0.15])
    phases = [
        function in ("sin", "cos") and not term.factors
        for _, function, terms in walk(fitted.tree)
        for term in terms
        if term.weight is not None
    ]
    varied = np.where(changes, np.where(phases, rng.uniform(-np.pi, np.pi, varied.shape), changed), varied)
    return better(fitted, from_starts(with_constants(fitted.tree, np.vstack([known, varied])), curves))


def better(first: Fitted, second: Fitted) -> Fitted:
    """Return, for each curve, the constants of whichever fit of the same tree costs less."""
    values = np.where((second.costs < first.costs)[:, None], constants(second.tree), constants(first.tree))
    return Fitted(with_constants(first.tree, values), np.minimum(first.costs, second.costs))


def from_starts(tree: Sum, curves: Curves, keep: int = 2, steps: int = 8) -> Fitted:
    """Fit each curve from those of the tree's many rows of constants that suit it best."""
    if constants(tree).shape[1] == len(tree):
        return descend(with_rows(tree, np.zeros(1, dtype=int)), curves, 0)
    chosen = np.argsort(screen(tree, curves), axis=0)[:keep]
    tree, costs = descend(with_rows(tree, chosen.ravel()), curves.repeated(keep), steps)
    best = costs.reshape(keep, -1).argmin(axis=0) * len(curves.y) + np.arange(len(curves.y))
    return Fitted(with_rows(tree, best), costs[best])


@np.errstate(all="ignore")
def screen(tree: Sum, curves: Curves) -> Floats:
    """Return (starts, curves): the least cost with each of the tree's inner constants on each curve."""
    products = Trace(tree, curves.X).products
    spoiled = ~np.isfinite(sum(products)) @ (curves.weights.T > 0).astype(float) > 0
    products = [np.where(np.isfinite(product), product, 0.0) for product in products]
    squares = curves.weights**2
    gram = [[(a * b) @ squares.T for b in products[: i + 1]] for i, a in enumerate(products)]
    gram.append([*(a @ (squares * curves.y).T for a in products), (squares * curves.y**2).sum(axis=1)])
    sizes = [row[-1] for row in gram]
    # Gaussian elimination on all the small systems at once leaves the cost in the corner.
    for k in range(len(products)):
        pivot = np.abs(gram[k][k]) + 1e-11 * sizes[k]
        for i in range(k + 1, len(gram)):
            for j in range(k + 1, i + 1):
                gram[i][j] = gram[i][j] - gram[i][k] * gram[j][k] / pivot
    return np.where(spoiled | np.isnan(gram[-1][-1]), np.inf, gram[-1][-1])


@np.errstate(all="ignore")
def descend(tree: Sum, curves: Curves, steps: int, tolerance: float = 1e-3) -> Fitted:
    """Take up to `steps` Levenberg-Marquardt steps from the tree's constants, on each curve separately."""
    values = constants(tree)
    values = np.broadcast_to(values, (len(curves.y), values.shape[1]))
    is_inner = np.arange(values.shape[1]) < values.shape[1] - len(tree)
    best = state = _linearize(tree, values, curves)
    damping, strays = np.full(len(values), 1e-5), np.zeros(len(values), dtype=int)
    for _ in range(steps if is_inner.any() else 0):
        step = _solve(state.gram, state.gradient, damping[:, None] * is_inner)
        trial = _linearize(tree, state.values + step, curves)
        settled = (np.abs(trial.costs - best.costs) <= tolerance * best.costs) | (damping > 1e3)
        gains = trial.costs < best.costs
        # Nested functions make narrow, curved valleys. A long step leaves the floor and the next ones come
        # back to it much further on, so a step uphill is followed for as long as the cost falls again.
        follow = ~gains & (strays < _STEPS_UPHILL) & (trial.costs < np.where(strays, state.costs, np.inf))
        best = _either(gains, trial, best)
        state = _either(follow, trial, best)
        damping = np.where(gains, damping / 20, np.maximum(damping * np.where(follow, 2, 8), 1e-12))
        strays = np.where(follow, strays + 1, 0)
        if settled.all():
            break
    return Fitted(with_constants(tree, best.values), best.costs)


def _either(chosen: Mask, first: _Point, second: _Point) -> _Point:
    if chosen.all() or not chosen.any():
        return first if chosen[0] else second
    return _Point(*(np.where(chosen, a.T, b.T).T for a, b in zip(first, second, strict=True)))


def _linearize(tree: Sum, values: Floats, curves: Curves) -> _Point:
    trace = Trace(with_constants(tree, values), curves.X)
    basis, targets = stack(trace.products, curves), curves.y * curves.weights
    outer = _solve(basis @ basis.mT, (basis @ targets[..., None])[..., 0])
    residuals = targets - (outer[:, None] @ basis)[:, 0]
    trace.weights = list(outer.T[:, :, None])
    jacobian = stack(trace.jacobian(), curves)
    costs = (residuals * residuals).sum(axis=1)
    return _Point(
        np.hstack([values[:, : -len(tree)], outer]),
        np.where(np.isfinite(costs), costs, np.inf),
        jacobian @ jacobian.mT,
        (jacobian @ residuals[..., None])[..., 0],
    )


def stack(columns: list[Floats], curves: Curves) -> Floats:
    """Return (curves, columns, rows), weighted."""
    stacked = np.zeros((len(curves.y), len(columns), len(curves.X)))
    used = curves.weights.all() or curves.weights > 0
    for index, column in enumerate(columns):
        np.multiply(column, curves.weights, out=stacked[:, index], where=used)
    return stacked


def _solve(gram: Floats, right: Floats, damping: Floats | float = 0.0) -> Floats:
    """Solve normal equations with unit columns, so that units do not matter. One that is spoiled gives 0."""
    sizes = np.sqrt(np.einsum("...ii->...i", gram)) + 1e-130
    system, right = gram / sizes[:, None] / sizes[..., None], right / sizes
    sound = np.isfinite(system.sum(axis=(1, 2)) + right.sum(axis=1))
    system[~sound], right[~sound] = 0, 0
    np.einsum("...ii->...i", system)[:] += damping + _RIDGE
    return np.linalg.solve(system, right[..., None])[..., 0] / sizes
