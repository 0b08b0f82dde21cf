"""The calibration guide on simulated scans that differ in geometry, curvature, drift and number of positions.

Each scan is fitted with the guide and without it (`shrinkage=0`). Figures are RMSEs at 40 new positions inside the
scan, over that of linear regression.
"""

import argparse

import numpy as np

from common import report, timed
from peers import rmse
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.engine.warmup import warm_up
from symlab.study.scoring.baselines import linear_regression

_ROWS_A_POSITION, _NEW_POSITIONS = 150, 40


def draw_scan(seed: int) -> tuple[Problem, Problem]:
    """Return a scan's measured positions, and new ones."""
    rng = np.random.default_rng([14, seed])
    positions, sensors = rng.integers(6, 21), rng.integers(5, 20)
    curvature, drift, noise = rng.uniform(0.2, 2), 10 ** rng.uniform(-2.2, -1.2), 10 ** rng.uniform(-1.8, -1)
    places, gains = rng.uniform(-1.5, 1.5, (sensors, 2)), rng.uniform(0.5, 2, sensors)
    patterns, walk = rng.normal(size=(3, sensors)), rng.normal(0, 0.3, sensors)

    def measure(targets: np.ndarray) -> Problem:
        groups = np.arange(len(targets)).repeat(_ROWS_A_POSITION)
        # Each event also has a depth and an energy, which are not recorded.
        hits = np.column_stack([targets[groups], rng.normal(0, 0.15, len(groups))])
        distances = np.linalg.norm(hits[:, None] - places, axis=2)
        X = (
            gains
            * np.tanh(curvature * distances / 2)
            / curvature
            * (1 + walk * rng.normal(0, 0.2, (len(groups), 1)))
        )
        offsets = rng.normal(size=(len(targets), 3)) @ patterns + 0.3 * rng.normal(
            size=(len(targets), sensors)
        )
        X += drift * offsets[groups] + noise * rng.standard_t(5, X.shape)
        return Problem(X, targets[groups], tuple(f"s{k}" for k in range(sensors)), groups)

    return measure(np.r_[-1, 1, rng.uniform(-1, 1, positions - 2)]), measure(
        rng.uniform(-1, 1, _NEW_POSITIONS)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=20)
    options = parser.parse_args()
    warm_up()
    rows = []
    for name, values in {"with the guide": {}, "without": {"shrinkage": 0}}.items():
        ratios, seconds = [], []
        for seed in range(options.scans):
            seen, new = draw_scan(seed)
            result, took = timed(lambda: fit(seen, METHODS["refined"].recipe(values), seed))  # noqa: B023
            ratios.append(
                rmse(result.equation.predict(new.X), new.y) / rmse(linear_regression(seen)(new.X), new.y)
            )
            seconds.append(took)
        quartiles = dict(
            zip(
                ("best quarter", "median", "worst quarter"),
                np.quantile(ratios, [0.25, 0.5, 0.75]),
                strict=True,
            )
        )
        rows.append(
            {
                "refined": name,
                "scans": options.scans,
                **quartiles,
                "worst": max(ratios),
                "mean s": np.mean(seconds),
            }
        )
    report("scans", rows)


if __name__ == "__main__":
    main()
