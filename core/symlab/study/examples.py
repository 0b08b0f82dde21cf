"""Small searches on generated tables, each of which teaches one thing in a few seconds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from symlab.study.launching import start_search
from symlab.study.settings import Settings, load_preset
from symlab.study.storage.store import Run, Store
from symlab.tables.dataset import Dataset
from symlab.tables.describing import describe
from symlab.tables.request import Description
from symlab.tables.table import Table

# Less than a search of unknown data deserves, so that each example ends within seconds.
_FOLDS, _GENERATIONS = 2, 2


@dataclass(frozen=True)
class Showcase:
    """`law` is what `draw` makes the rows from, in LaTeX. The search is told only what is `known`."""

    name: str
    title: str
    lesson: str
    law: str
    draw: Callable[[np.random.Generator], dict[str, Any]]
    description: Description
    known: dict[str, Any] = field(default_factory=dict)

    def dataset(self) -> Dataset:
        frame = pd.DataFrame(self.draw(np.random.default_rng(0)))
        return describe(Table(f"{self.name} (generated)", frame), self.description)

    def settings(self) -> Settings:
        return load_preset().with_changes(folds=_FOLDS, ranges={"generations": _GENERATIONS}, **self.known)

    def start(self, store: Store) -> str:
        run_id = start_search(store, self.dataset(), self.settings(), self.title)
        store.attach(run_id, f"example-{self.name}", b"yes")
        return run_id

    def latest(self, store: Store) -> Run | None:
        return next(iter(store.runs_with(f"example-{self.name}")), None)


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


EXAMPLES = (
    Showcase(
        "orbits",
        "A law from nine rows",
        "Nine orbits, each timed to 3%. The error bars decide how much equation the rows can pay for.",
        r"T = 365.25\,a^{3/2}",
        _orbits,
        Description(target="T", errors=("dT",), unit=("a=au", "T=day")),
    ),
    Showcase(
        "spectrum",
        "A line in a spectrum",
        "Counts in 80 channels. The search finds the shape of the peak, and that the noise is Poisson's.",
        r"N = 20 + 150\,e^{-(E - 661.7)^2/32}",
        _spectrum,
        Description(target="N", unit=("E=keV",)),
    ),
    Showcase(
        "discharges",
        "A family of curves",
        "Four cells discharge. They share one form, and the search finds which parameter differs.",
        r"U = A_\text{cell}\,e^{-t/2.7}",
        _discharges,
        Description(target="U", groups="cell", unit=("t=s", "U=V")),
        {"per_group": True},
    ),
    Showcase(
        "spring",
        "A template with a hole",
        "You know the spring, but not its damping. Say `-k*x + ?(v)`, and only the `?` is searched.",
        r"F = -4.2\,x - 0.6\,v^3",
        _spring,
        Description(target="F", unit=("x=m", "v=m/s", "F=N")),
        {"template": "-k*x + ?(v)"},
    ),
)
