"""The columns that say how well the others were measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symlab.arrays import Floats


@dataclass(frozen=True)
class ErrorColumns:
    """Each source of the target's error counts on `both` sides, or `above` or `below` only. Signs are ignored."""

    both: tuple[str, ...] = ()
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()
    # By feature, the column of its σ, and the columns of its bins' low and high edges.
    features: Mapping[str, str] = field(default_factory=dict)
    bins: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "ErrorColumns":
        """Return the record whose fields were stored as JSON."""
        both, above, below = (tuple(fields.get(side, ())) for side in ("both", "above", "below"))
        bins = {feature: (low, high) for feature, (low, high) in fields.get("bins", {}).items()}
        return cls(both, above, below, fields.get("features", {}), bins)

    @property
    def of_target(self) -> tuple[str, ...]:
        return (*self.both, *self.above, *self.below)

    @property
    def columns(self) -> tuple[str, ...]:
        edges = (edge for pair in self.bins.values() for edge in pair)
        return (*self.of_target, *self.features.values(), *edges)

    def sigmas(self, numbers: Callable[[str], Floats]) -> tuple[Floats, Floats]:
        """Return the target's error below and above each row's value, with its sources added in quadrature."""
        below, above = (
            np.hypot.reduce([np.abs(numbers(column)) for column in (*self.both, *side)])
            for side in (self.below, self.above)
        )
        return below, above
