"""R², MAE, RMSE and the likelihood, and how scores of several folds combine."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.likelihoods.outliers import outliers_around
from symlab.names import label_of

if TYPE_CHECKING:
    from symlab.likelihoods import Likelihood, Measurements

METRICS = {"r2": "R²", "mae": "MAE", "rmse": "RMSE"}
LIKELIHOOD = "log-loss"

# The chance that a new row is an outlier, whatever the training rows were like.
_WILD_SHARE = 0.01
# A score is also given without its outliers if they make the RMSE so many times larger.
_RULING = 1.5
# The R² of a fold with fewer rows than this is mostly chance.
_FEWEST_ROWS_FOR_R2 = 10

Rank = tuple[bool, float]


@dataclass(frozen=True)
class Score:
    """Errors on some rows, of which `failed` could not be computed. `r2` is None where it is undefined.

    `weight`, `mean` and `spread` describe those rows' target, so that scores can be pooled without the rows.
    An equation that knows its noise also has `nll`, its negative log-likelihood per row. The score is `uneven`
    if that noise is not constant, or if `wild` outliers rule the RMSE, which without them is `tame_rmse`.
    """

    r2: float | None
    mae: float
    rmse: float
    rows: int
    failed: int
    weight: float
    mean: float
    spread: float
    nll: float | None = None
    uneven: bool = False
    wild: int = 0
    tame_rmse: float | None = None

    @property
    def is_weighted(self) -> bool:
        """Whether rows count by their weights, or by 1/σ²."""
        return self.weight != self.rows

    @property
    def rank(self) -> Rank:
        """Sorts better first: whatever computes every row is ahead of whatever does not."""
        return self.failed > 0, self.rmse

    def metrics(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in METRICS}


def likelihood_leads(scores: Sequence[Score]) -> bool:
    """Whether these scores are to be compared by likelihood, because a few rows rule their RMSE."""
    return all(s.nll is not None for s in scores) and any(s.uneven for s in scores)


def ranks(scores: Sequence[Score]) -> list[Rank]:
    """Return keys that sort the better of these scores first, all by RMSE or all by likelihood."""
    if not likelihood_leads(scores):
        return [s.rank for s in scores]
    return [(s.failed > 0, s.nll or 0.0) for s in scores]


def heading(metric: str, unit: str, weighted: bool = False) -> str:
    if metric == "nll":
        return LIKELIHOOD
    return "weighted " * weighted + label_of(METRICS[metric], None if metric == "r2" else unit)


def score(y: Floats, predicted: Floats, fallback: float, weights: Floats | None = None) -> Score:
    """Score predictions; a row without one is counted and scored as `fallback`, the training mean."""
    computed = np.isfinite(predicted)
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    residuals = np.abs(np.where(computed, predicted, fallback) - y)
    mean = float(y[0] + share @ (y - y[0]))  # Exact for a constant target, whose spread must be zero.
    rmse, spread = root_mean_square(residuals, share), root_mean_square(y - mean, share)
    weight = float(len(y) if weights is None else weights.sum())
    return Score(
        _r2(rmse, spread),
        float(share @ residuals),
        rmse,
        len(y),
        int((~computed).sum()),
        weight,
        mean,
        spread,
    )


@np.errstate(all="ignore")
def with_likelihood(
    plain: Score, measured: "Measurements", predicted: Floats, noise: "Likelihood", usual: Floats
) -> Score:
    """Add to a score what the noise says of its rows. `usual` are the target's values in the training rows.

    Any row may be an outlier, and then follows a Cauchy distribution around the usual values. So an outlier costs
    every equation the same, and a row that an equation misses or cannot compute costs it as much.
    """
    if measured.is_binomial:
        losses = noise.nll(measured, np.where(np.isfinite(predicted), predicted, usual.mean()))
        return replace(
            plain, nll=float(losses.sum() / (plain.rows if noise.has_chi2 else plain.weight)), uneven=True
        )
    centre = np.median(usual)
    width = np.median(np.abs(usual - centre)) or np.ptp(usual) or 1.0
    as_wild = np.log(_WILD_SHARE / math.pi / width) - 2 * np.log(np.hypot(1, (measured.y - centre) / width))
    as_tame = math.log1p(-_WILD_SHARE) - noise.nll(measured, predicted)
    nll = -float(np.mean(np.logaddexp(as_wild, np.where(np.isnan(as_tame), -np.inf, as_tame))))
    scored = replace(
        plain, nll=min(nll, sys.float_info.max), uneven=not noise.is_even(measured) or bool(noise.tails)
    )
    wild = left_out_outliers(measured, predicted, noise)
    if plain.failed or not wild.any():
        return scored
    tame = measured[~wild]
    errors = tame.errors_towards(tame.y) if tame.errors is None else np.atleast_2d(tame.errors).mean(axis=0)
    rmse = root_mean_square(tame.y - predicted[~wild], errors**-2.0)
    return (
        replace(scored, uneven=True, wild=int(wild.sum()), tame_rmse=rmse)
        if plain.rmse > _RULING * rmse
        else scored
    )


def left_out_outliers(measured: "Measurements", predicted: Floats, noise: "Likelihood") -> Mask:
    """Return the outliers among rows that had no part in the fit."""
    return outliers_around(noise, measured, predicted, lambda rows: np.empty((len(rows), 0)), 0)


def pooled(scores: Sequence[Score]) -> Score:
    """Return the score of all their rows taken together."""
    r = {
        name: np.array([getattr(s, name) for s in scores])
        for name in ("weight", "mean", "spread", "mae", "rmse")
    }
    share = r["weight"] / r["weight"].sum()
    mean = float(r["mean"][0] + share @ (r["mean"] - r["mean"][0]))
    spread = root_mean_square(np.hypot(r["spread"], r["mean"] - mean), share)
    rmse = root_mean_square(r["rmse"], share)
    rows, failed = sum(s.rows for s in scores), sum(s.failed for s in scores)
    plain = Score(
        _r2(rmse, spread), float(share @ r["mae"]), rmse, rows, failed, float(r["weight"].sum()), mean, spread
    )
    if any(s.nll is None for s in scores):
        return plain
    wild, tame = sum(s.wild for s in scores), np.array([s.tame_rmse if s.wild else s.rmse for s in scores])
    return replace(
        plain,
        nll=sum((s.nll or 0.0) * (s.rows / rows) for s in scores),
        uneven=any(s.uneven for s in scores),
        wild=wild,
        tame_rmse=root_mean_square(tame, share) if wild else None,
    )


def averaged(scores: Sequence[Score]) -> Score:
    """Return the mean of each metric, which is how the paper combines folds."""
    r2 = [s.r2 for s in scores if s.r2 is not None]
    return replace(
        pooled(scores),
        r2=sum(value / len(r2) for value in r2) if len(r2) == len(scores) else None,
        mae=sum(s.mae / len(scores) for s in scores),
        rmse=sum(s.rmse / len(scores) for s in scores),
    )


def across_folds(scores: Sequence[tuple[int, Score]], grouped: bool) -> Score:
    """Combine validation scores, each given with its fold. One grouped fold has too few groups for an R²."""
    folds, parts = zip(*scores, strict=True)
    if not grouped:
        is_thin = min(part.rows for part in parts) < _FEWEST_ROWS_FOR_R2
        return replace(averaged(parts), r2=pooled(parts).r2) if is_thin else averaged(parts)
    return pooled(parts) if len(set(folds)) > 1 else replace(pooled(parts), r2=None)


def root_mean_square(values: Floats, weights: Floats | None = None) -> float:
    largest = float(np.abs(values).max())  # Dividing by it keeps the squares from overflowing.
    return largest * math.sqrt(np.average((values / largest) ** 2, weights=weights)) if largest else 0.0


def _r2(rmse: float, spread: float) -> float | None:
    value = 1 - (rmse / spread) * (rmse / spread) if spread else math.nan
    return value if math.isfinite(value) else None
