"""R², MAE and RMSE, and how scores of several folds combine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats
from symlab.names import with_unit

METRICS = {"r2": "R²", "mae": "MAE", "rmse": "RMSE"}


@dataclass(frozen=True)
class Score:
    """Errors on some rows, of which `failed` could not be computed. `r2` is None where it is undefined.

    `weight`, `mean` and `spread` describe those rows' target, so that scores can be pooled without the rows.
    """

    r2: float | None
    mae: float
    rmse: float
    rows: int
    failed: int
    weight: float
    mean: float
    spread: float

    @property
    def rank(self) -> tuple[bool, float]:
        """Sorts better first: whatever computes every row is ahead of whatever does not."""
        return self.failed > 0, self.rmse

    def metrics(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in METRICS}


def heading(metric: str, unit: str) -> str:
    return with_unit(METRICS[metric], None if metric == "r2" else unit)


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
    return Score(
        _r2(rmse, spread), float(share @ r["mae"]), rmse, rows, failed, float(r["weight"].sum()), mean, spread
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
        return averaged(parts)
    return pooled(parts) if len(set(folds)) > 1 else replace(pooled(parts), r2=None)


def root_mean_square(values: Floats, weights: Floats | None = None) -> float:
    largest = float(np.abs(values).max())  # Dividing by it keeps the squares from overflowing.
    return largest * math.sqrt(np.average((values / largest) ** 2, weights=weights)) if largest else 0.0


def _r2(rmse: float, spread: float) -> float | None:
    value = 1 - (rmse / spread) * (rmse / spread) if spread else math.nan
    return value if math.isfinite(value) else None
