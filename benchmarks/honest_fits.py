"""Whether `fit_formula`, with no option set, tells the truth about simulated experiments.

Each table is fitted with its true formula, and again after a bump or a step of 6σ has been added to it. iminuit
minimises the same likelihood from the true values. `--gate` is the part that CI runs.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from iminuit import Minuit
from numpy.random import Generator

from common import report, timed
from experiments import DEVELOPMENT, RESERVED, Family, Readings
from symlab import fit_formula
from symlab.arrays import Floats
from symlab.formula_fit import FormulaFit

FEATURE_SIGMAS, NEW_ROWS = 6.0, 200
# A fit is worse than iminuit's if its χ² is higher by this much.
WORSE = 0.1
GATE_TABLES = 25
# Fewer rows without errors cannot tell a feature from their own noise, so the gate asks for none to be caught there.
ROWS_FOR_A_FEATURE = 40


def fitted(family: Family, x: Floats, readings: Readings, rng: Generator) -> FormulaFit:
    y = readings.y.copy()
    row = rng.integers(len(y))
    y[row] += family.blunder * rng.choice([-1, 1]) * readings.sigma[row]
    errors: dict[str, Any] = {} if readings.errors is None else {"errors": readings.errors}
    return fit_formula(family.law.formula, {"x": x, "y": y}, **errors)


def feature(family: Family, x: Floats, rng: Generator) -> Floats:
    """Return a bump or a step that is 6σ high, and that a refit leaves at 6σ at least."""
    span, truth = family.law.high - family.law.low, family.law.truth
    sigma = family.read(x, rng).sigma
    row = int(np.argmin(np.abs(x - family.law.low - span * rng.uniform(0.2, 0.8))))
    is_bump, sign = rng.random() < 0.7, -1 if family.curve(x).max() < 1 and family.curve(x)[row] > 0.5 else 1
    shape = np.exp(-(((x - x[row]) / (0.03 * span)) ** 2) / 2) if is_bump else 1.0 * (x >= x[row])
    moved = [
        family.curve(x, truth | {name: value * (1 + 1e-6)}) - family.curve(x) for name, value in truth.items()
    ]
    basis = np.linalg.qr((np.array(moved) / sigma).T)[0]
    pulls = shape * sigma[row] / sigma
    left = np.linalg.norm(pulls - basis @ (pulls @ basis))
    # Counts scatter more where there are more of them, which a height of 6σ must allow for.
    height = FEATURE_SIGMAS * sigma[row] / min(left, 1.0)
    for _ in range(5):
        larger = family.read(x, rng, sign * height * shape).sigma[row]
        height = FEATURE_SIGMAS * max(sigma[row], (2 * sigma[row] + larger) / 3) / min(left, 1.0)
    return sign * height * shape


def is_worse_than_minuit(family: Family, x: Floats, fit: FormulaFit) -> bool:
    names, measured = list(family.law.truth), fit.goodness.measured

    def chi2(values: Floats) -> float:
        return fit.noise.deviance(measured, family.curve(x, dict(zip(names, values, strict=True))))

    least = Minuit(chi2, list(family.law.truth.values())).migrad().fval
    return bool(chi2(np.array([fit.parameters[name].value for name in names])) > least + WORSE)


def measure(family: Family, tables: int, seed: int) -> dict[str, Any]:
    seen: dict[str, list[Any]] = defaultdict(list)
    for table in range(tables):
        rng = np.random.default_rng([seed, table, family.rows, len(family.name)])
        x = family.places(rng)
        readings = family.read(x, rng)
        fit, seconds = timed(lambda: fitted(family, x, readings, rng))  # noqa: B023 (called at once)
        for name, truth in family.law.truth.items():
            value, error = fit.parameters[name]
            seen["distances"].append(abs(value - truth) / error if error else np.nan)
        new = np.linspace(family.law.low, family.law.high, NEW_ROWS)
        again = family.read(new, rng)
        interval = fit.model.interval({"x": new}, 0.9, again.errors)
        assert interval is not None
        seen["held"].append(
            ((interval.lower <= again.y) & (again.y <= interval.upper)).reshape(4, -1).mean(axis=1)
        )
        diagnosis = fit.goodness.diagnosis
        seen["blamed"].append(
            bool(diagnosis and diagnosis.pattern) if family.is_flawed else bool(fit.warnings)
        )
        seen["worse"].append(is_worse_than_minuit(family, x, fit))
        seen["caught"].append(
            bool(fitted(family, x, family.read(x, rng, feature(family, x, rng)), rng).warnings)
        )
        seen["seconds"].append(seconds)
    distances, held = np.array(seen["distances"]), 100 * np.mean(seen["held"], axis=0)
    return {
        "family": family.name,
        "rows": family.rows,
        "in 1 error": 100 * np.mean(distances < 1),
        "beyond 3": 100 * np.mean(distances > 3),
        "interval, least": held.min(),
        "most": held.max(),
        "feature caught": 100 * np.mean(seen["caught"]),
        "truth blamed": 100 * np.mean(seen["blamed"]),
        "worse": 100 * np.mean(seen["worse"]),
        "ms": 1000 * np.median(seen["seconds"]),
    }


def gate_faults(rows: list[dict[str, Any]]) -> list[str]:
    """Return what falls short. A few tables say little about one family, so only the means have tight limits."""
    limits = {
        "in 1 error": ((63, 75), (40, 95)),
        "beyond 3": ((0, 2), (0, 14)),
        "interval, least": ((85, 93), (74, 100)),
        "feature caught": ((88, 100), (30, 100)),
        "truth blamed": ((0, 4), (0, 20)),
        "worse": ((0, 1), (0, 8)),
    }
    faults = []
    for column, (of_all, of_each) in limits.items():
        judged = [row for row in rows if column != "feature caught" or row["rows"] >= ROWS_FOR_A_FEATURE]
        figures = [("the mean", np.mean([row[column] for row in judged]), of_all)]
        figures += [(row["family"], row[column], of_each) for row in judged]
        faults += [
            f"{name}: {column} is {value:.1f}"
            for name, value, (low, high) in figures
            if not low <= value <= high
        ]
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400, help="tables for each family")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pool", choices=["development", "reserved", "all"], default="all")
    parser.add_argument("--only", nargs="*", default=[""], help="words in the names of the families to run")
    parser.add_argument("--gate", action="store_true", help="run a small part, and fail if it falls short")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    pool = {"development": DEVELOPMENT, "reserved": RESERVED, "all": DEVELOPMENT + RESERVED}[options.pool]
    families = [each for each in pool if any(word in f"{each.name} {each.rows}" for word in options.only)]
    rows = [
        measure(family, GATE_TABLES if options.gate else options.tables, options.seed) for family in families
    ]
    report(
        "honest_fits",
        [{key: round(v, 1) if isinstance(v, float) else v for key, v in row.items()} for row in rows],
    )
    if options.gate and (faults := gate_faults(rows)):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
