"""The generated tables of the examples on the Home page."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from symlab.tables.table import Table


def _orbits(rng: np.random.Generator) -> dict[str, Any]:
    a = np.geomspace(0.4, 30, 9)
    T = 365.25 * a**1.5
    return {"a": a, "T": rng.normal(T, 0.03 * T), "dT": 0.03 * T}


def _spectrum(rng: np.random.Generator) -> dict[str, Any]:
    E = np.arange(620.0, 700.0)
    return {"E": E, "N": rng.poisson(20 + 150 * np.exp(-((E - 661.7) ** 2) / 32)).astype(float)}


def _discharges(rng: np.random.Generator) -> dict[str, Any]:
    cell, t = np.repeat(np.arange(4), 20), np.tile(np.linspace(0, 8, 20), 4)
    U = np.array([2.3, 4.1, 6.4, 9.2])[cell] * np.exp(-t / 2.7)
    return {"cell": np.array(list("abcd"))[cell], "t": t, "U": rng.normal(U, 0.08)}


def _spring(rng: np.random.Generator) -> dict[str, Any]:
    x, v = rng.uniform(-1, 1, 120), rng.uniform(-2, 2, 120)
    return {"x": x, "v": v, "F": rng.normal(-4.2 * x - 0.6 * v**3, 0.15)}


def _pendulum(rng: np.random.Generator) -> dict[str, Any]:
    from scipy.integrate import odeint

    t = np.linspace(0, 12, 240)
    theta = odeint(lambda y, _: (y[1], -9.8 * np.sin(y[0]) - 0.3 * y[1]), (2.6, 0), t)[:, 0]
    return {"t": t, "theta": rng.normal(theta, 0.03)}


EXAMPLE_TABLES: dict[str, Callable[[np.random.Generator], dict[str, Any]]] = {
    "orbits": _orbits,
    "spectrum": _spectrum,
    "discharges": _discharges,
    "spring": _spring,
    "pendulum": _pendulum,
}


def example_table(name: str) -> Table:
    return Table(f"{name} (generated)", pd.DataFrame(EXAMPLE_TABLES[name](np.random.default_rng(0))))
