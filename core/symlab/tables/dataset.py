"""A table that is ready to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.model import Derived
from symlab.names import with_unit
from symlab.tables.request import DataRequest
from symlab.tables.table import BadCell, Table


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
    weight_column: str | None = None
    error_column: str | None = None
    # Why each column without a role is not a feature.
    left_out: Mapping[str, str] = field(default_factory=dict)
    # What the user should be told about how it was read and described, a sentence each.
    notes: tuple[str, ...] = ()
    rows_cut: int = 0
    rows_incomplete: int = 0
    # The first of the cells that made those rows incomplete.
    bad_cells: tuple[BadCell, ...] = ()
    request: DataRequest = field(default_factory=DataRequest)
    # The table before any row was cut or dropped, while it is at hand.
    table: Table | None = None

    @cached_property
    def X(self) -> Floats:
        return self.frame[list(self.features)].to_numpy(dtype=np.float64)

    @cached_property
    def y(self) -> Floats:
        return self.frame[self.target].to_numpy(dtype=np.float64)

    @cached_property
    def weights(self) -> Floats | None:
        """Each row's weight, positive and not normalised: the weights column, or 1/σ² from the errors."""
        if self.error_column is not None:
            return self.frame[self.error_column].to_numpy(dtype=np.float64) ** -2.0
        if self.weight_column is not None:
            return self.frame[self.weight_column].to_numpy(dtype=np.float64)
        return None

    @property
    def unit(self) -> str:
        """The target's unit, if it has one."""
        return self.units.get(self.target, "")

    def label(self, column: str) -> str:
        return with_unit(column, self.units.get(column))
