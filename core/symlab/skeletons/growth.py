"""Growing an equation: letting a constant depend on other variables where the residuals ask for it.

Adding `weight * feature` to any sum in the tree moves the prediction along a known direction, so one
projection rates every feature in every place. The best are fitted, and terms that lose their use are dropped.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons import editing
from symlab.skeletons.fitting import Curves, descend, stack
from symlab.skeletons.sets import EXACT
from symlab.skeletons.sums import ONE, Call, Power, Sum, Term, Trace, evaluate, mapped, replaced, walk

Feature = tuple[Power | Call, ...]

# Scaling a sum inside these changes nothing that a constant outside cannot undo.
_SCALE_FREE = ("group", "abs", "inv", "square", "cube", "sqrt abs", "log abs")
_LARGEST = 28
# A residual counts as less than its square beyond this many times the mean.
_OUTLYING = 2.5
# The size up to which an equation may be a law, and not a law's approximation.
_SHORT = 18


class Grown(NamedTuple):
    score: float
    tree: Sum


def is_exact(tree: Sum, error: float, spread: float) -> bool:
    """Return whether it fits to rounding, and is too short to be a series that only comes that close."""
    return editing.size(tree) <= _SHORT and error < EXACT * spread


@np.errstate(all="ignore")
def typical(residuals: Floats) -> float:
    """Return their root mean square by Huber's loss, so that a few rows near a pole do not decide everything."""
    misses = np.abs(residuals)
    capped = np.minimum(misses, _OUTLYING * misses.mean())
    error = np.sqrt((capped * (2 * misses - capped)).mean())
    return float(error) if np.isfinite(error) else np.inf


def best_first(found: Iterable[Grown]) -> list[Grown]:
    """Return them in order of score, with only the best of those that differ in nothing but constants."""
    distinct: dict[Hashable, Grown] = {}
    for grown in sorted(found, key=lambda grown: grown.score):
        distinct.setdefault(editing.outline(grown.tree), grown)
    return list(distinct.values())


@dataclass(frozen=True)
class Grower:
    """Rows to fit and features to grow with.

    The score is the logarithm of the typical error, which counts as no less than `floor`, plus `price` for each
    unit of size.
    """

    rows: Curves
    features: Sequence[Feature]
    floor: float
    price: float

    @cached_property
    def _columns(self) -> Floats:
        """The features' values, (features, rows)."""
        values: dict[int, Floats] = {}
        columns = np.ones((len(self.features), len(self.rows.X)))
        for column, feature in zip(columns, self.features, strict=True):
            for factor in feature:
                if id(factor) not in values:
                    values[id(factor)] = evaluate((Term(None, (factor,)),), self.rows.X)[0]
                column *= values[id(factor)]
        return np.where(np.isfinite(columns), columns, 0.0)

    @np.errstate(all="ignore")
    def grow(self, tree: Sum, additions: int) -> Grown:
        """Fit the tree, then add and drop terms while the score falls, adding at most `additions`."""
        best = current = self._prune(self.fit(self.fit(tree).tree))
        misses = 0
        for _ in range(additions):
            if not np.isfinite(current.score) or self.error(current.tree) < self.floor or misses == 2:
                break
            # A term may pay only together with the next, so the first that does not pay stays for one round.
            trials = [self.fit(each) for each in self._additions(current.tree)]
            current = min(trials, key=lambda grown: grown.score, default=current)
            pruned = self._prune(current)
            if pruned.score < best.score - self.price / 4:
                best, current, misses = pruned, pruned, 0
            else:
                misses += 1
        return best

    def shrinkings(self, tree: Sum) -> Iterator[Grown]:
        """Yield the fitted tree, and then ever smaller ones, each without the term that it misses least."""
        trials = [self.fit(tree)]
        while trials and np.isfinite((best := min(trials, key=lambda grown: grown.score)).score):
            yield best
            smaller = [*self._removals(best.tree, needless=False), *editing.without_phases(best.tree)]
            trials = [self.fit(each, 8) for each in smaller if any(term.factors for term in each)]

    def is_exact(self, tree: Sum) -> bool:
        return is_exact(tree, self.error(tree), self.rows.y.std())

    def error(self, tree: Sum) -> float:
        return typical(self._residuals(tree))

    def fit(self, tree: Sum, steps: int = 5, tolerance: float = 0.01) -> Grown:
        return self.rate(descend(_loosened(tree), self.robust(tree), steps, tolerance).tree)

    @np.errstate(all="ignore")
    def steady(self, tree: Sum) -> Grown:
        """Fit the tree by stages, in which the rows that are most sensitive to its constants count ever more.

        Where a wave turns fast, as near a pole, a few rows hold a plain fit in the nearest of many minima.
        """
        plain = staged = self.fit(tree, 8, 1e-5)
        for limit in (2, 6, 20, 60, 200):
            tree = _loosened(staged.tree)
            slopes = np.abs(stack(Trace(tree, self.rows.X).jacobian(), self.rows)[0])
            sway = np.nan_to_num((slopes / (np.quantile(slopes, 0.75, axis=1)[:, None] + 1e-150)).max(axis=0))
            if sway.max() < max(limit, 20):
                break
            rows = self.robust(tree)
            calm = rows._replace(weights=rows.weights / (1 + (sway / limit) ** 2))
            staged = self.rate(descend(tree, calm, 6).tree)
        return plain if staged is plain else best_first([plain, self.fit(staged.tree, 8, 1e-5)])[0]

    def rate(self, tree: Sum) -> Grown:
        tree = editing.with_monic_logarithms(editing.tidy(tree))
        return Grown(np.log(np.hypot(self.error(tree), self.floor)) + self.price * editing.size(tree), tree)

    def _residuals(self, tree: Sum) -> Floats:
        return (self.rows.y - evaluate(tree, self.rows.X)) * self.rows.weights

    def robust(self, tree: Sum) -> Curves:
        """Return the rows with Huber's weights for the tree's residuals."""
        misses = np.nan_to_num(np.abs(self._residuals(tree)))
        usual = _OUTLYING * misses.mean() + self.floor
        return self.rows._replace(weights=self.rows.weights * np.sqrt(usual / np.maximum(misses, usual)))

    def _additions(self, tree: Sum, count: int = 2) -> list[Sum]:
        """Return the tree with each of the few new terms that promise most."""
        rows, tree = self.robust(tree), _opened(_loosened(tree))
        trace = Trace(tree, rows.X)
        jacobian = np.nan_to_num(stack(trace.jacobian(), rows)[0])
        basis = _orthonormal(jacobian)
        residuals = ((rows.y - trace.values()) * rows.weights)[0]
        residuals = residuals - residuals @ basis.T @ basis
        spare = _LARGEST - editing.size(editing.tidy(tree))
        sizes = np.array([editing.size((Term(ONE, feature),)) for feature in self.features])
        gains = []
        for _, slope in trace.slopes():
            moves = self._columns * (slope * rows.weights)
            lengths = np.einsum("ij,ij->i", moves, moves)
            novelty = lengths - ((moves @ basis.T) ** 2).sum(axis=1)
            share = np.minimum((moves @ residuals) ** 2 / novelty / (residuals @ residuals), 1 - 1e-12)
            gain = -0.5 * np.log1p(-share) - self.price * sizes
            gains.append(np.where((novelty > 1e-9 * lengths) & (sizes <= spare), gain, np.nan))
        places = list(walk(tree))
        best = [divmod(index, len(sizes)) for index in np.argsort(-np.array(gains), axis=None)[:count]]
        return [
            replaced(tree, places[place][0], (Term(0 * ONE, self.features[feature]), *places[place][2]))
            for place, feature in best
            if gains[place][feature] > -2 * self.price
        ]

    def _prune(self, grown: Grown) -> Grown:
        while np.isfinite(grown.score):
            trials = (self.fit(tree, 3) for tree in self._removals(grown.tree))
            smaller = next((trial for trial in trials if trial.score < grown.score), None)
            if smaller is None:
                break
            grown = smaller
        return grown

    def _removals(self, tree: Sum, count: int = 2, needless: bool = True) -> Iterator[Sum]:
        """Yield the tree without each of the few terms that Wald's test says it can best spare.

        With `needless`, only without those whose loss may be worth their price.
        """
        rows, tree = self.robust(tree), _loosened(tree)
        trace = Trace(tree, rows.X)
        parts, places = [], []
        for (path, function, terms), (inner, slope) in zip(walk(tree), trace.slopes(), strict=True):
            values = [weight * product for weight, product in zip(inner.weights, inner.products, strict=True)]
            held = np.argmax([np.abs(value).mean() for value in values]) if function in _SCALE_FREE else -1
            parts += [slope * value for index, value in enumerate(values) if index != held]
            places += [(path, terms, index) for index in range(len(terms)) if index != held]
        effects = np.nan_to_num(stack(parts, rows)[0])
        lengths = np.linalg.norm(effects, axis=1) + 1e-150
        unit = effects / lengths[:, None]
        losses = lengths**2 / np.diag(np.linalg.inv(unit @ unit.T + 1e-13 * np.eye(len(unit))))
        cost = (((rows.y - trace.values()) * rows.weights) ** 2).sum() + self.floor**2 * len(rows.X)
        for index in np.argsort(losses)[:count]:
            smaller = editing.tidy(editing.without(tree, *places[index]))
            saved = editing.size(tree) - editing.size(smaller)
            if smaller and (not needless or 0.5 * np.log1p(losses[index] / cost) < 1.5 * self.price * saved):
                yield smaller


def _loosened(tree: Sum) -> Sum:
    """Return the tree with every weight free."""
    return mapped(tree, lambda term: Term(term.scale, term.factors))


def _opened(tree: Sum) -> Sum:
    """Return an equal tree in which each function's weight is a sum, so that terms can join it."""

    def open_term(term: Term) -> Term:
        functions = [factor.function for factor in term.factors if isinstance(factor, Call)]
        if not functions or "group" in functions:
            return term
        powers = tuple(factor for factor in term.factors if isinstance(factor, Power))
        calls = [factor for factor in term.factors if isinstance(factor, Call)]
        return Term(term.weight, (Call("group", (Term(ONE, powers),)), *calls))

    return mapped(tree, open_term)


def _orthonormal(rows: Floats) -> Floats:
    unit = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-150)
    values, vectors = np.linalg.eigh(unit @ unit.T)
    kept = values > 1e-12
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ unit
