"""How well a cut on the log-odds separates two classes: efficiency, leakage and the ROC curve."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.model.log_odds import log_odds_of
from symlab.study.results import Results

# Beyond this, a probability has no digits left to tell its log-odds by.
_SUREST = 36.0
_MOST_POINTS = 600


class Share(NamedTuple):
    """The share of a class that passes a cut, and Wilson's 68% interval for it (JASA 22, 1927)."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = max(1 - math.floor(math.log10(100 * (self.high - self.low) / 2 or 1)), 0)
        value, below, above = (
            f"{100 * x:.{digits}f}" for x in (self.value, self.value - self.low, self.high - self.value)
        )
        return f"{value} ± {above}%" if below == above else f"{value} +{above} −{below}%"


@dataclass(frozen=True, eq=False)
class ClassScores:
    """Rows with their log-odds, their class (1 for the signal) and their weights."""

    log_odds: Floats
    y: Floats
    weights: Floats

    def passing(self, threshold: float, signal: bool) -> Share:
        """Return the efficiency of the cut at this threshold or, for the background, its leakage."""
        weights = self.weights[self.y == signal]
        if not len(weights):
            return Share(0.0, 0.0, 1.0)
        share, count = (
            weights @ (self.log_odds[self.y == signal] > threshold) / weights.sum(),
            weights.sum() ** 2 / (weights @ weights),
        )
        share = min(float(share), 1.0)
        middle, reach = (
            (count * share + 0.5) / (count + 1),
            math.sqrt(count * share * (1 - share) + 0.25) / (count + 1),
        )
        return Share(share, min(max(middle - reach, 0.0), share), max(min(middle + reach, 1.0), share))

    @cached_property
    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Falling thresholds, and the efficiency and the leakage of the rows at or above each."""
        order = np.argsort(-self.log_odds, kind="stable")
        ends = np.r_[np.flatnonzero(np.diff(self.log_odds[order])), len(order) - 1]
        sums = [np.cumsum((self.weights * (self.y == each))[order])[ends] for each in (1, 0)]
        efficiency, leakage = (each / (each[-1] or 1.0) for each in sums)
        return self.log_odds[order][ends], efficiency, leakage

    @property
    def area(self) -> float:
        """The area under the ROC curve."""
        return float(np.trapezoid(np.r_[0, self.curve[1]], np.r_[0, self.curve[2]]))

    def threshold_for(self, efficiency: float) -> float:
        """Return the highest threshold that keeps this share of the signal."""
        thresholds, kept, _ = self.curve
        return float(
            np.nextafter(
                thresholds[min(int(np.searchsorted(kept, efficiency - 1e-12)), len(kept) - 1)], -np.inf
            )
        )

    def points(self) -> tuple[Floats, Floats]:
        """Return the efficiency and the leakage at enough thresholds to draw them, with leakage in logarithms."""
        _, efficiency, leakage = self.curve
        along = efficiency + np.log10(leakage + 1e-7) / 7
        some = np.unique(
            np.searchsorted(along, np.linspace(along[0], along[-1], _MOST_POINTS)).clip(0, len(along) - 1)
        )
        return efficiency[some], leakage[some]


class Separations(NamedTuple):
    """The model and logistic regression on the same left-out rows, which `rows` names."""

    model: ClassScores
    logistic: ClassScores
    rows: str


@np.errstate(all="ignore")
def separations(results: Results) -> Separations:
    """Return them on the test rows or, without any, on the rows that each fold left out."""
    data, rows = results.dataset, ~results.fitted
    ours, label = results.predicted, results.test_label
    if not rows.any():
        rows, ours = np.isin(results.rows.labels, results.validation_folds), results.validation_predictions
        label = "rows that were left out in turn, each judged by its own fold's equation"
    weights = np.ones(rows.sum()) if data.weights is None else data.weights[rows]

    def of(chances: Floats) -> ClassScores:
        log_odds = np.clip(np.log(chances[rows]) - np.log1p(-chances[rows]), -_SUREST, _SUREST)
        return ClassScores(np.nan_to_num(log_odds, nan=-_SUREST), data.y[rows], weights)

    return Separations(of(ours), of(results.linear.left_out), label)


def cut_text(results: Results, threshold: float) -> str:
    """Return the cut at a threshold of the log-odds as an inequality, which `--cut` takes."""
    equation = results.equations[0]
    if log_odds := log_odds_of(equation):
        return f"{log_odds.formula()} > {threshold:.6g}"
    return f"{equation.formula()} > {1 / (1 + math.exp(-threshold)):.6g}"


def readout(found: Separations, threshold: float) -> list[dict[str, str]]:
    """Return a row of text for the model's cut, and one for logistic regression at the same efficiency."""
    efficiency = found.model.passing(threshold, True).value
    cuts = (
        ("this equation", found.model, threshold),
        (
            "logistic regression, at that efficiency",
            found.logistic,
            found.logistic.threshold_for(efficiency) if efficiency else math.inf,
        ),
    )
    return [
        {
            "": name,
            "efficiency": str(each.passing(at, True)),
            "leakage": str(each.passing(at, False)),
            "area under the ROC curve": f"{each.area:.4f}",
        }
        for name, each, at in cuts
    ]
