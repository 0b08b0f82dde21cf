"""A table that is ready to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.model import Derived


@dataclass(frozen=True, eq=False)
class Dataset:
    """Complete rows, after any cuts, with the role of each column.

    `frame` also holds the derived columns and the columns that have no role. `kind` is "supercdms" for the
    published table, "simulated" for the simulated detector, a test problem's name, or else empty.
    """

    name: str
    frame: pd.DataFrame
    target: str
    features: tuple[str, ...]
    group: str | None = None
    derived: tuple[Derived, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    kind: str = ""

    @cached_property
    def X(self) -> Floats:
        return self.frame[list(self.features)].to_numpy(dtype=np.float64)

    @cached_property
    def y(self) -> Floats:
        return self.frame[self.target].to_numpy(dtype=np.float64)
