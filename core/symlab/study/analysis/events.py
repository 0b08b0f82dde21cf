"""Single events that the model was not fitted on."""

from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.study.analysis.residuals import held_out
from symlab.study.results import Results

LEVEL = 0.9


@dataclass(frozen=True)
class Event:
    row: int
    true: float
    predicted: float
    # How far its interval reaches below and above the prediction.
    reach: tuple[float, float] | None

    @property
    def half_width(self) -> float | None:
        return self.reach and sum(self.reach) / 2


class Events:
    """The test rows or, without any, the validation rows, in a fixed shuffled order."""

    def __init__(self, results: Results) -> None:
        self.results, self.held = results, held_out(results)
        part = "test" if "test" in self.held.parts else "validation"
        self.source = results.test_label if part == "test" else "validation rows, predicted by its own fold"
        self._order = np.random.default_rng(0).permutation(np.flatnonzero(self.held.parts[part]))

    @property
    def group_names(self) -> list[str]:
        groups = self.held.groups
        return [] if groups is None else [self.held.names[label] for label in np.unique(groups[self._order])]

    def rows(self, group: str | None = None) -> Ints:
        if group is None or self.held.groups is None:
            return self._order
        return self._order[self.held.groups[self._order] == self.held.names.index(group)]

    def event(self, row: int) -> Event:
        sides = self.results.reach(np.array([row]), LEVEL)
        reach = (float(sides[0][0]), float(sides[1][0])) if sides and np.isfinite(sides).all() else None
        return Event(int(row), float(self.results.dataset.y[row]), float(self.held.predicted[row]), reach)

    def describe(self, event: Event) -> str:
        place = self.results.with_table.place(event.row)
        text = f"This event{f', {place} of its table,' if place else ''} is one of the {self.source}."
        text += " It is an outlier." * bool(self.results.wild[event.row])
        if event.reach is None:
            return text
        reach = "" if self.results.split.grouped else ", under the conditions seen in training only"
        ends = f"from {event.predicted - event.reach[0]:.4g} to {event.predicted + event.reach[1]:.4g}"
        return f"{text} The interval, {ends}, is meant to hold the truth in {LEVEL:.0%} of events{reach}."

    def peer_residuals(self, event: Event) -> Floats:
        """Return the residuals of the events in this one's group, or of all events if there are no groups."""
        groups = self.held.groups
        residuals = self.held.residuals[
            self.rows(None if groups is None else self.held.names[groups[event.row]])
        ]
        return residuals[np.isfinite(residuals)]
