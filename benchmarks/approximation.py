"""Exact tables of expensive functions: whether a tolerance is met on new points, and with how many constants.

The peer is the polynomial or the ratio of two, of the lowest total degrees, that meets the tolerance on the same rows.
"""

import argparse
import itertools
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from common import report, timed
from symlab import SymbolicRegressor
from symlab.arrays import Floats
from symlab.likelihoods.exactness import reference_sizes

_PLACES, _WEIGHTS = np.polynomial.legendre.leggauss(200)
_U = (_PLACES + 1) / 2


def integral(function: Callable[[Floats], Floats], end: Floats) -> Floats:
    """Integrate from 0, in the root of the variable, which smooths a square root there."""
    return function(end[:, None] * _U**2) * _U @ _WEIGHTS * end


def fermi(order: float, eta: Floats) -> Floats:
    return integral(lambda u: u**order * special.expit(eta[:, None] - u), np.maximum(eta, 0) + 40)


def growth(a: Floats, matter: Floats) -> Floats:
    return a * special.hyp2f1(1 / 3, 1, 11 / 6, -(a**3) * (1 - matter) / matter)


Problem = tuple[Callable[..., Floats], list[tuple[float, float]]]
DEVELOPMENT: dict[str, Problem] = {
    "Fermi integral 1/2": (partial(fermi, 0.5), [(-5, 15)]),
    "Debye function 3": (lambda x: 3 * integral(lambda u: u**3 / np.expm1(u), x) / x**3, [(0.1, 15)]),
    "Bessel K0": (special.k0, [(0.1, 6)]),
    "Bessel J0": (special.j0, [(0, 6)]),
    "elliptic K": (special.ellipk, [(0, 0.98)]),
    "growth factor": (growth, [(0.1, 1), (0.2, 0.5)]),
    "incomplete elliptic F": (special.ellipkinc, [(0.1, 1.4), (0, 0.8)]),
    "Carlson RF": (special.elliprf, [(0.5, 2), (0.5, 2), (0.5, 2)]),
}
RESERVED: dict[str, Problem] = {
    "Fermi integral 3/2": (partial(fermi, 1.5), [(-4, 20)]),
    "exponential integral": (special.exp1, [(0.05, 8)]),
    "Bessel I of any order": (special.iv, [(0, 2), (0.5, 4)]),
    "comoving distance": (
        lambda z, m, w: integral(
            lambda u: (
                (m[:, None] * (1 + u) ** 3 + (1 - m[:, None]) * (1 + u) ** (3 + 3 * w[:, None])) ** -0.5
            ),
            z,
        ),
        [(0.05, 2), (0.2, 0.4), (-1.2, -0.8)],
    ),
}


def peer_constants(X: Floats, y: Floats, tolerance: float) -> float:
    """Return the constants of the smallest ratio of polynomials that meets the tolerance, by Lawson's reweighting."""
    places, sizes, inputs = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0) - 1, reference_sizes(y), X.shape[1]
    waves = np.polynomial.chebyshev.chebvander(places, 14)

    def terms(degree: int) -> Floats:
        powers = [p for p in itertools.product(range(degree + 1), repeat=inputs) if sum(p) <= degree]
        return waves[:, np.arange(inputs), powers].prod(axis=2)

    def count(degrees: tuple[int, int]) -> int:
        return sum(math.comb(degree + inputs, inputs) for degree in degrees) - 1

    for degrees in sorted(itertools.product(range(15), range(9)), key=count):
        above, below, shares, under = (
            terms(degrees[0]),
            terms(degrees[1])[:, 1:],
            np.ones(len(y)),
            np.ones(len(y)),
        )
        for turn in range(25 if count(degrees) < 130 else 0):
            weights = np.sqrt(shares) / sizes / np.abs(under)
            solution = np.linalg.lstsq(
                np.hstack([above, -y[:, None] * below]) * weights[:, None], y * weights
            )[0]
            under = 1 + below @ solution[above.shape[1] :]
            misses = np.abs(above @ solution[: above.shape[1]] / under - y) / sizes
            if misses.max() < tolerance and under.min() > 0:
                return count(degrees)
            if turn > 5 and not np.median(misses) < tolerance:
                break
            shares = shares * misses / misses.max() + 1e-9 if turn > 2 else shares
    return math.inf


def measure(name: str, problem: Problem, tolerance: float, seed: int) -> dict[str, Any]:
    (function, ranges), rng = problem, np.random.default_rng(seed)
    steps = {1: 300, 2: 24, 3: 10}[len(ranges)]
    X = np.array(list(itertools.product(*(np.linspace(*ends, steps) for ends in ranges))))
    y, new = function(*X.T), rng.uniform(X.min(axis=0), X.max(axis=0), (20_000, len(ranges)))
    found, seconds = timed(partial(SymbolicRegressor(tolerance=tolerance, random_state=seed).fit, X, y))
    truth = function(*new.T)
    worst = np.abs((found.predict(new) - truth) / reference_sizes(truth, y)).max()
    return {
        "function": name,
        "tolerance": tolerance,
        "worst / tolerance": worst / tolerance,
        "constants": len(found.equation_.values),
        "peer's": peer_constants(X, y, tolerance),
        "nodes": found.equation_.nodes,
        "s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", choices=["development", "reserved", "all"], default="all")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    pool = {"development": DEVELOPMENT, "reserved": RESERVED, "all": DEVELOPMENT | RESERVED}[options.pool]
    report(
        "approximation",
        rows := [measure(*entry, t, options.seed) for entry in pool.items() for t in (1e-2, 1e-3, 1e-4)],
    )
    met = [row for row in rows if row["worst / tolerance"] <= 1]
    fewer, quick = sum(row["constants"] < row["peer's"] for row in met), sum(row["s"] < 10 for row in met)
    print(
        f"Of {len(rows)}, {len(met)} meet the tolerance; {quick} in under 10 s, and {fewer} with fewer constants."
    )


if __name__ == "__main__":
    main()
