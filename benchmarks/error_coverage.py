"""Whether the errors cover for events, efficiencies, classes, constraints and differential equations.

Each experiment is simulated many times and fitted with its true formula, without starts. A value should lie within
one error of the truth in 68% of the fits. `--gate` is the part that CI runs.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.integrate import odeint
from scipy.special import expit

from common import report
from symlab import fit_formula

# A fit, and the true values of its parameters.
Experiment = Callable[[Generator], tuple[Any, dict[str, float]]]
PEAK, TRUE_PEAK = "S*gauss(m, mu, s) + b", {"S": 300.0, "mu": 5.0, "s": 0.4, "b": 60.0}
TURN_ON, TRUE_TURN_ON = "1/(1 + exp(-(x - m)/w))", {"m": 4.0, "w": 0.8}
GATE_FITS = 40


def events(rng: Generator) -> dict[str, Any]:
    return {"m": np.r_[rng.normal(5, 0.4, rng.poisson(300)), rng.uniform(0, 10, rng.poisson(600))]}


def unbinned(rng: Generator) -> tuple[Any, dict[str, float]]:
    return fit_formula(PEAK, events(rng), density="m=0:10"), TRUE_PEAK


def histogram(rng: Generator) -> tuple[Any, dict[str, float]]:
    return fit_formula(PEAK, events(rng), histogram="m=0:10:40"), TRUE_PEAK


def constrained(rng: Generator) -> tuple[Any, dict[str, float]]:
    known = {"s": (rng.normal(0.4, 0.02), 0.02)}
    return fit_formula(PEAK, events(rng), histogram="m=0:10:40", constrain=known), TRUE_PEAK


def efficiency(rng: Generator) -> tuple[Any, dict[str, float]]:
    x, total = np.linspace(0, 10, 30), rng.integers(5, 60, 30)
    table = {"x": x, "total": total, "passed": rng.binomial(total, expit((x - 4) / 0.8))}
    return fit_formula(TURN_ON, table, target="passed", out_of="total"), TRUE_TURN_ON


def two_classes(rng: Generator) -> tuple[Any, dict[str, float]]:
    x = rng.uniform(0, 10, 1000)
    return fit_formula(TURN_ON, {"x": x, "y": 1 * (rng.random(1000) < expit((x - 4) / 0.8))}), TRUE_TURN_ON


def pendulum(rng: Generator) -> tuple[Any, dict[str, float]]:
    t = np.linspace(0, 15, 120)
    x = odeint(lambda y, _: (y[1], -4 * np.sin(y[0]) - 0.2 * y[1]), (2, 0), t)[:, 0]
    fit = fit_formula("x'' = -k*sin(x) - g*x'", {"t": t, "x": rng.normal(x, 0.05)}, time="t")
    return fit, {"k": 4, "g": 0.2, "x(0)": 2, "x'(0)": 0}


def predators(rng: Generator) -> tuple[Any, dict[str, float]]:
    t = np.linspace(0, 25, 80)
    x, y = odeint(lambda n, _: (0.5 * n[0] - 0.025 * n.prod(), 0.027 * n.prod() - 0.9 * n[1]), (35, 4), t).T
    table = {"t": t, "x": rng.normal(x, 0.05 * x), "y": rng.normal(y, 0.05 * y)}
    fit = fit_formula("x' = a*x - b*x*y; y' = c*x*y - d*y", table, time="t")
    return fit, {"a": 0.5, "b": 0.025, "c": 0.027, "d": 0.9, "x(0)": 35, "y(0)": 4}


def measure(experiment: Experiment, count: int, seed: int) -> dict[str, Any]:
    fits = [experiment(np.random.default_rng([seed, number])) for number in range(count)]
    pairs = [(fit.parameters[name], true) for fit, truth in fits for name, true in truth.items()]
    distances = np.array([abs(value - true) / error if error else np.inf for (value, error), true in pairs])
    return {
        "experiment": experiment.__name__.replace("_", " "),
        "in 1 error": 100 * np.mean(distances < 1),
        "beyond 3": 100 * np.mean(distances > 3),
        "truth blamed": 100 * np.mean([bool(fit.warnings) for fit, _ in fits]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=300, help="fits for each experiment")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gate", action="store_true", help="run a small part, and fail if it falls short")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    experiments = (unbinned, histogram, constrained, efficiency, two_classes, pendulum, predators)
    rows = [measure(each, GATE_FITS if options.gate else options.fits, options.seed) for each in experiments]
    report("error_coverage", rows)
    is_honest = [
        50 < row["in 1 error"] < 86 and row["beyond 3"] < 5 and row["truth blamed"] < 15 for row in rows
    ]
    if options.gate and not all(is_honest):
        sys.exit("The errors do not cover in every experiment.")


if __name__ == "__main__":
    main()
