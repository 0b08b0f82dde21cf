"""Line shapes on a background: how often a fit without starts finds the best χ², and its speed beside its peers.

The peers get the shapes from NumPy and SciPy, and start within 5% of the true values.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import lmfit
import numpy as np
from iminuit import Minuit, cost
from numpy.random import Generator
from scipy import special, stats

from common import report, timed
from symlab import fit_formula
from symlab.arrays import Floats

LOW, HIGH = 100.0, 160.0
# Each shape's arguments after the place, and its density in SciPy.
SHAPES: dict[str, tuple[str, Callable[..., Floats]]] = {
    "gauss": ("s", lambda x, m, s: np.exp(-0.5 * ((x - m) / s) ** 2) / (s * np.sqrt(2 * np.pi))),
    "lorentz": ("g", lambda x, m, g: g / np.pi / ((x - m) ** 2 + g**2)),
    "voigt": ("s, g", lambda x, m, s, g: special.voigt_profile(x - m, s, g)),
    "landau": ("w", lambda x, m, w: stats.landau.pdf((x - m) / w, np.log(np.pi / 2), np.pi / 2) / w),
    "crystalball": ("s, a, n", lambda x, m, s, a, n: stats.crystalball.pdf(x, a, n, m, s)),
    "emg": (
        "s, t",
        lambda x, m, s, t: (
            np.exp(0.5 * (s / t) ** 2 - (x - m) / t) * special.erfc((s / t - (x - m) / s) / 2**0.5) / 2 / t
        ),
    ),
}


def formula(shape: str) -> str:
    return f"N*{shape}(x, m, {SHAPES[shape][0]}) + B*exp(-(x - 100)/L)"


def curve(shape: str, x: Floats, *values: float) -> Floats:
    return values[0] * SHAPES[shape][1](x, *values[1:-2]) + values[-2] * np.exp(-(x - LOW) / values[-1])


def draw_truth(shape: str, rng: Generator) -> dict[str, float]:
    """Return a peak of 5σ to 100σ, anywhere but at the very ends."""
    width, level = float(np.exp(rng.uniform(np.log(0.5), np.log(4)))), 10 ** rng.uniform(1, 3.5)
    own = {"s": width, "g": width * rng.uniform(0.3, 1), "w": width / 2, "t": width * rng.uniform(0.7, 3)}
    own |= {"a": rng.uniform(0.7, 2), "n": rng.uniform(2, 6)}
    area = 10 ** rng.uniform(np.log10(5), 2) * np.sqrt(6 * width * level)
    peak = {"N": area, "m": rng.uniform(108, 152)} | {
        name: own[name] for name in SHAPES[shape][0].split(", ")
    }
    return peak | {"B": level, "L": rng.uniform(20, 100)}


def finding(spectra: int, seed: int) -> list[dict[str, Any]]:
    rows = []
    for shape in SHAPES:
        found, seconds = 0, []
        for number in range(spectra):
            rng = np.random.default_rng([seed, number, len(shape)])
            truth, x = draw_truth(shape, rng), np.linspace(LOW, HIGH, rng.choice([120, 240, 1000]))
            data = {"x": x, "y": rng.poisson(curve(shape, x, *truth.values()))}
            fit, took = timed(partial(fit_formula, formula(shape), data, noise="poisson"))
            best = fit_formula(formula(shape), data, noise="poisson", start=truth)
            found += (fit.chi2 or np.inf) < (best.chi2 or np.inf) + 1
            seconds.append(took)
        rows.append(
            {"shape": shape, "reach the best χ²": found, "of": spectra, "seconds": np.median(seconds)}
        )
    return rows


def quickest(work: Callable[[], object]) -> float:
    return min(timed(work, time.perf_counter)[1] for _ in range(2))


def with_minuit(likelihood: Any, start: dict[str, float]) -> None:
    minuit = Minuit(likelihood, *start.values(), name=list(start))
    for name in set(start) & set("sgwta"):
        minuit.limits[name] = (1e-6, None)
    minuit.migrad().hesse()


def with_lmfit(shape: str, x: Floats, y: Floats, errors: Floats, start: dict[str, float]) -> None:
    parameters = lmfit.create_params(**start)
    lmfit.minimize(lambda p: (curve(shape, x, *p.valuesdict().values()) - y) / errors, parameters)


def race(shape: str, size: int, is_unbinned: bool, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, size, len(shape)])
    truth = draw_truth(shape, rng)
    truth["N"] = 10 * truth["B"]
    if not is_unbinned:
        exact = curve(shape, x := np.linspace(LOW, HIGH, size), *truth.values())
        y, errors = rng.normal(exact, 0.03 * exact), 0.03 * exact
        start = {
            name: value * (1 + rng.uniform(-0.05, 0.05) / (1 + 20 * (name == "m")))
            for name, value in truth.items()
        }
        squares = cost.LeastSquares(x, y, errors, lambda x, *values: curve(shape, x, *values))
        return {
            "symlab": quickest(
                lambda: fit_formula(formula(shape), {"x": x, "y": y}, errors=errors, start=start).chi2
            ),
            "lmfit": quickest(lambda: with_lmfit(shape, x, y, errors, start)),
            "iminuit": quickest(lambda: with_minuit(squares, start)),
        }
    grid = np.linspace(LOW, HIGH, 4001)
    totals = np.cumsum(curve(shape, grid, *truth.values()))
    events = np.interp(rng.uniform(totals[0], totals[-1], size), totals, grid)
    scale = size / totals[-1] / (grid[1] - grid[0])
    start = {
        name: value * (1.002 if name == "m" else 1.04) * scale ** (name in "NB")
        for name, value in truth.items()
    }

    def density(x: Floats, *values: float) -> tuple[float, Floats]:
        return float(np.trapezoid(curve(shape, grid, *values), grid)), curve(shape, x, *values)

    return {
        "symlab": quickest(
            lambda: fit_formula(formula(shape), {"x": events}, density="x=100:160", start=start).chi2
        ),
        "iminuit": timed(
            lambda: with_minuit(cost.ExtendedUnbinnedNLL(events, density), start), time.perf_counter
        )[1],
    }


def racing(seeds: int, shapes: list[str]) -> list[dict[str, Any]]:
    rows = []
    for size, is_unbinned in ((1000, False), (100_000, False), (1_000_000, True)):
        for shape in shapes:
            races = [race(shape, size, is_unbinned, seed) for seed in range(seeds)]
            ratios = {
                f"{peer} / symlab": np.median([r[peer] / r["symlab"] for r in races])
                for peer in [*races[0]][1:]
            }
            what = f"{size:,} {'events' if is_unbinned else 'rows'}"
            rows.append(
                {"table": what, "shape": shape, "symlab, s": np.median([r["symlab"] for r in races])} | ratios
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spectra", type=int, default=100, help="spectra for each shape")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--races", type=int, default=3, help="tables for each race")
    parser.add_argument(
        "--shapes", nargs="*", default=["gauss", "voigt", "crystalball", "emg"], help="those that race"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.spectra:
        report("line_shapes", finding(options.spectra, options.seed))
    if options.races:
        report("line_shape_speed", racing(options.races, options.shapes))


if __name__ == "__main__":
    main()
