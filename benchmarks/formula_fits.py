"""Fits without starts, in SI units, beside SciPy's curve_fit from its default starts of 1.

A fit counts if its χ² is within 1 of that of a fit that starts from the truth.
"""

import warnings
from functools import partial

import numpy as np
from scipy.optimize import curve_fit

from common import report, timed
from symlab import fit_formula
from symlab.arrays import Floats
from symlab.expression.formula import Formula, parse_formula

SEEDS = 10
# A formula, its true parameters, the range of x, the rows, and the noise: absolute, or if negative a share.
PROBLEMS: list[tuple[str, tuple[float, ...], float, float, int, float]] = [
    ("A*exp(-x/tau) + c", (3e-9, 4.7e-6, 2e-10), 0, 3e-5, 100, 3e-11),
    ("A*exp(-x/a) + B*exp(-x/b)", (100, 1e-9, 5, 2e-8), 0, 1e-7, 200, -0.02),
    ("N/((x^2 - M^2)^2 + M^2*G^2)", (2e42, 91.19e9, 2.5e9), 60e9, 120e9, 120, 0.5),
    ("N*exp(-(x - m)^2/(2*s^2)) + B*exp(-x/k)", (200, 125, 1.7, 2e4, 35), 100, 160, 60, -0.04),
    ("A*sin(2*pi*f*x + p) + c", (2, 5e7, 1, 3), 0, 1e-6, 400, 0.3),
    ("A*cos(w*x + p) + B*cos(v*x + q)", (2, 7, 1, 1, 19, 2), 0, 10, 400, 0.2),
    ("A*exp(-x/T)*cos(w*x + p) + c", (1e-3, 4e-6, 2e7, 0.3, 1e-4), 0, 1e-5, 1000, 3e-5),
    ("A/(x^5*(exp(B/x) - 1))", (1.19e-16, 2.5e-6), 2e-7, 3e-6, 80, -0.02),
    ("I0*(exp(x/V) - 1)", (1e-14, 0.026), 0.3, 0.7, 40, -0.03),
    ("A/sqrt((w^2 - x^2)^2 + (g*x)^2)", (1e12, 6e6, 1e5), 4e6, 8e6, 200, -0.03),
    ("a*erf((x - m)/w) + b", (0.5, 450, 8, 0.5), 300, 900, 100, 0.02),
    ("I*(sin(k*(x - c))/(k*(x - c)))^2", (5, 3000, 1e-3), -5e-3, 5e-3, 300, 0.03),
    ("A*x^n/(K^n + x^n)", (3, 2.7, 4e-8), 1e-9, 2e-7, 50, 0.05),
    (
        "A*exp(-(x - a)^2/s) + B*exp(-(x - b)^2/s) + C*exp(-(x - c)^2/s)",
        (5, 120, 50, 3, 500, 8, 830),
        0,
        1e3,
        1000,
        0.2,
    ),
]


def curve(formula: Formula, x: Floats, *values: float) -> Floats:
    return formula.program.evaluate(np.column_stack([x, np.tile(values, (len(x), 1))]))


def scipy_chi2(formula: Formula, data: dict[str, Floats], start: tuple[float, ...]) -> float:
    function = partial(curve, formula)
    try:
        values = curve_fit(function, data["x"], data["y"], start, data["dy"])[0]
    except RuntimeError:
        return np.inf
    return float((((data["y"] - function(data["x"], *values)) / data["dy"]) ** 2).sum())


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for text, truth, low, high, count, noise in PROBLEMS:
        formula, ours, theirs, seconds = parse_formula(text, ["x"]), 0, 0, []
        for seed in range(SEEDS):
            rng = np.random.default_rng([16, seed])
            exact = curve(formula, x := rng.uniform(low, high, count), *truth)
            errors = np.full(count, noise) if noise > 0 else -noise * exact
            data = {"x": x, "y": rng.normal(exact, errors), "dy": errors}
            bar = scipy_chi2(formula, data, truth) + 1
            result, took = timed(partial(fit_formula, text, data, errors="dy"))
            ours += float((result.pulls**2).sum()) < bar
            theirs += scipy_chi2(formula, data, (1.0,) * len(truth)) < bar
            seconds.append(took)
        rows.append(
            {"formula": text, "symlab": ours, "curve_fit": theirs, "of": SEEDS, "seconds": np.median(seconds)}
        )
    report("formula_fits", rows)


if __name__ == "__main__":
    main()
