"""Two classes: log-loss beside the best possible one on generated tables, and beside two peers on real ones."""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
from gplearn.genetic import SymbolicClassifier as GplearnClassifier
from scipy.special import expit
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from common import report, timed
from symlab import SymbolicClassifier
from symlab.expression.parser import parse

# The true log-odds, in a, b and c from 0.2 to 3, beside two idle columns.
DEVELOPMENT = (
    "3*a - 2*b - 1",
    "2.5*a*b - 5",
    "8 - 5*((a - 1.5)^2 + (b - 1.5)^2)",
    "4*a/b - 5",
    "6*(b - 2.5*exp(-0.8*a)) - 3",
    "4*sin(2.5*a) + 2*b - 3",
    "2*a + 2*b - 13",
    "5*(a - 1.6)*(b - 1.6)",
)
RESERVED = (
    "4*log(a*b) - 2*c + 1",
    "5*sqrt(a^2 + b^2) - 11",
    "3 - 40*(b - 1.6)^2/(1 + 3*a)",
    "1.5*a*b*c - 5",
    "7*exp(-2*(a - 1.5)^2) - 2*c",
    "3*a^2 - 4*b*c - 8",
)
ROWS = 3000


def generated(laws: tuple[str, ...], seeds: int) -> list[dict[str, Any]]:
    rows = []
    for law in laws:
        truth, runs = parse(law, "abcde"), []
        for seed in range(seeds):
            rng = np.random.default_rng([seed, len(law)])
            X, new = rng.uniform(0.2, 3, (ROWS, 5)), rng.uniform(0.2, 3, (50_000, 5))
            y, chance = rng.random(ROWS) < expit(truth.evaluate(X)), expit(truth.evaluate(new))
            found, seconds = timed(partial(SymbolicClassifier(random_state=seed).fit, X, y))
            ours, best = (
                np.mean(np.logaddexp(0, each) - chance * each)
                for each in (found.decision_function(new), truth.evaluate(new))
            )
            runs.append(
                (100 * (ours / best - 1), (found.log_odds_ or found.equation_).nodes / truth.nodes, seconds)
            )
        excess, size, seconds = np.median(runs, axis=0)
        met = sum(each[0] < 2 and each[1] <= 2 for each in runs)
        rows.append(
            {
                "log-odds": law,
                "excess, %": excess,
                "nodes / true": size,
                "s": seconds,
                "met": f"{met}/{seeds}",
            }
        )
    return rows


def real(with_gplearn: bool) -> list[dict[str, Any]]:
    wine, iris, digits, diabetes = (
        getattr(datasets, f"load_{n}")() for n in ("wine", "iris", "digits", "diabetes")
    )
    pair = np.isin(digits.target, (3, 8))
    tables = {
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "wine, cultivar 2": (wine.data, wine.target == 1),
        "iris, virginica": (iris.data, iris.target == 2),
        "digits, 3 or 8": (digits.data[pair], digits.target[pair]),
        "diabetes, above the median": (diabetes.data, diabetes.target > np.median(diabetes.target)),
    }
    peers = {
        "symlab": SymbolicClassifier(random_state=0),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    peers |= (
        {"gplearn": make_pipeline(StandardScaler(), GplearnClassifier(random_state=0))}
        if with_gplearn
        else {}
    )
    rows = []
    for name, (X, y) in tables.items():
        row: dict[str, Any] = {"table": name}
        losses = {}
        for peer, model in peers.items():
            folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
            runs = [
                (timed(partial(model.fit, X[a], y[a]))[1], log_loss(y[b], model.predict_proba(X[b])))
                for a, b in folds
            ]
            seconds, losses[peer] = np.transpose(runs)
            row |= {peer: losses[peer].mean(), f"{peer}, s": seconds.mean()}
        rows.append(
            row | {"error of the difference": (losses["symlab"] - losses["logistic"]).std(ddof=1) / 5**0.5}
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["development", "reserved", "real", "gplearn"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    laws = DEVELOPMENT * ("development" in options.parts) + RESERVED * ("reserved" in options.parts)
    if laws:
        report("two_classes", generated(laws, options.seeds))
    if "real" in options.parts:
        report("two_classes_real", real("gplearn" in options.parts))


if __name__ == "__main__":
    main()
