"""Small searches on generated tables, each of which teaches one thing in a few seconds."""

from dataclasses import dataclass, field
from typing import Any

from symlab.study.launching import start_search
from symlab.study.settings import Settings, load_preset
from symlab.study.storage.store import Run, Store
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset
from symlab.tables.request import DataRequest, Description

# Less than a search of unknown data deserves, so that each example ends within seconds.
_FOLDS, _GENERATIONS = 2, 2


@dataclass(frozen=True)
class Showcase:
    """`name` is a built-in table, drawn around the `law`, in LaTeX. The search is told only what is `known`."""

    name: str
    title: str
    lesson: str
    law: str
    description: Description
    known: dict[str, Any] = field(default_factory=dict)

    def dataset(self) -> Dataset:
        return load_dataset(DataRequest((self.name,), description=self.description))

    def settings(self) -> Settings:
        if self.description.time:
            return load_preset()
        return load_preset().with_changes(folds=_FOLDS, ranges={"generations": _GENERATIONS}, **self.known)

    def start(self, store: Store) -> str:
        run_id = start_search(store, self.dataset(), self.settings(), self.title)
        store.attach(run_id, f"example-{self.name}", b"yes")
        return run_id

    def latest(self, store: Store) -> Run | None:
        return next(iter(self.runs(store)), None)

    def runs(self, store: Store) -> list[Run]:
        return store.runs_with(f"example-{self.name}")


EXAMPLES = (
    Showcase(
        "orbits",
        "A law from nine rows",
        "Nine orbits, each timed to 3%. The error bars decide how long an equation the rows can support.",
        r"T = 365.25\,a^{3/2}",
        Description(target="T", errors=("dT",), unit=("a=au", "T=day")),
    ),
    Showcase(
        "spectrum",
        "A line in a spectrum",
        "Counts in 80 channels. The search finds the shape of the peak, and that the noise is Poisson's.",
        r"N = 20 + 150\,e^{-(E - 661.7)^2/32}",
        Description(target="N", unit=("E=keV",)),
    ),
    Showcase(
        "discharges",
        "A family of curves",
        "Four cells discharge. They share one form, and the search finds which parameter differs.",
        r"U = A_\text{cell}\,e^{-t/2.7}",
        Description(target="U", groups="cell", unit=("t=s", "U=V")),
        {"per_group": True},
    ),
    Showcase(
        "spring",
        "A template with a hole",
        "You know the spring, but not its damping. Say `-k*x + ?(v)`, and only the `?` is searched.",
        r"F = -4.2\,x - 0.6\,v^3",
        Description(target="F", unit=("x=m", "v=m/s", "F=N")),
        {"template": "-k*x + ?(v)"},
    ),
    Showcase(
        "pendulum",
        "A law of motion",
        "Only the angle of a swing was recorded. The search finds its differential equation.",
        r"\theta'' = -9.8\sin\theta - 0.3\,\theta'",
        Description(time="t", unit=("t=s",)),
    ),
)
