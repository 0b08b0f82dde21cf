"""A table that is ready to fit."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.model import Derived
from symlab.names import label_of
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import DataRequest
from symlab.tables.table import BadCell, Table
from symlab.units import convert_errors

_UNEVEN = 0.02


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
    error_columns: ErrorColumns = field(default_factory=ErrorColumns)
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
    # Each row's place in that table, if any were cut or dropped.
    table_rows: Ints | None = None
    # The covariance of the target's errors as it was given, for these rows, without the columns of errors.
    given_covariance: Floats | None = None
    # Whether the rows are bins that a table's events were counted in, and those events, if a fit is to be unbinned.
    is_histogram_of_events: bool = False
    events: Floats | None = None
    # Whether the target is a share of successes, out of as many trials as its weight says.
    is_binomial: bool = False
    # If the target is one of two classes, the names of those that 0 and 1 stand for.
    classes: tuple[str, ...] = ()
    # The column of times, if the target and the other features are traces that obey differential equations.
    time: str = ""

    @cached_property
    def X(self) -> Floats:
        return self.frame[list(self.features)].to_numpy(dtype=np.float64)

    @cached_property
    def y(self) -> Floats:
        return self.numbers(self.target)

    @cached_property
    def error_bars(self) -> tuple[Floats, Floats] | None:
        """The target's error below and above each row's value. Both are positive."""
        if self.covariance is not None:
            return (np.sqrt(self.covariance.diagonal()),) * 2
        return self._listed_errors() if self.error_columns.of_target else None

    def _listed_errors(self) -> tuple[Floats, Floats]:
        return self.error_columns.sigmas(lambda column: self.errors_in(column, self.target))

    def errors_in(self, column: str, measured: str) -> Floats:
        """Return a column of errors in the unit of the column that they belong to, wherever that can be done."""
        with suppress(InputError):
            units = self.units.get(column), self.units.get(measured)
            return convert_errors(self.numbers(column), *units, self.numbers(measured))
        return self.numbers(column)

    @cached_property
    def covariance(self) -> Floats | None:
        """The covariance of the target's errors, if one was given, with any columns of errors added to its diagonal."""
        if self.given_covariance is None or not self.error_columns.of_target:
            return self.given_covariance
        return self.given_covariance + np.diag(np.mean(self._listed_errors(), axis=0) ** 2)

    @cached_property
    def errors(self) -> Floats | None:
        """Each row's absolute σ of the target: the mean of the errors below and above, where they differ."""
        return None if self.error_bars is None else (self.error_bars[0] + self.error_bars[1]) / 2

    @cached_property
    def feature_errors(self) -> dict[str, Floats]:
        """Each row's σ, for the features that have one."""
        return {
            name: np.abs(self.errors_in(column, name)) for name, column in self.error_columns.features.items()
        }

    @cached_property
    def bins(self) -> dict[str, tuple[Floats, Floats]]:
        """Each row's low and high edge, for the features that are binned."""
        edges = self.error_columns.bins
        return {name: (self.numbers(low), self.numbers(high)) for name, (low, high) in edges.items()}

    @cached_property
    def bin_sizes(self) -> Floats | None:
        """Each bin's size, if a formula is the density of counts: those in uneven bins, or of a list of events."""
        if not self.bins or self.weights is not None or self.y.min() < 0 or (self.y % 1).any():
            return None
        sizes = np.prod([high - low for low, high in self.bins.values()], axis=0)
        # Edges that were printed to a few digits make even bins differ slightly.
        is_uneven = sizes.min() > 0 and np.ptp(sizes) > _UNEVEN * sizes.max()
        return sizes if is_uneven or self.is_histogram_of_events else None

    @cached_property
    def weights(self) -> Floats | None:
        """Each row's weight, which is positive: the weights column, or 1/σ² from the errors."""
        if self.errors is not None:
            return self.errors**-2.0
        if self.weight_column is None:
            return None
        weights = self.numbers(self.weight_column)
        # Weighted events say as much as fewer events of equal weight (Kish, Survey Sampling, 1965).
        return weights * (weights.sum() / (weights @ weights)) if self.classes else weights

    @property
    def baseline(self) -> str:
        """The name of the plain model that stands beside every score."""
        return "logistic regression" if self.is_binomial else "linear regression"

    @property
    def unit(self) -> str:
        """The target's unit, if it has one."""
        return self.units.get(self.target, "")

    def numbers(self, column: str) -> Floats:
        return self.frame[column].to_numpy(dtype=np.float64)

    def place(self, row: int) -> str | None:
        """Return where a row stands in its file, such as "line 212", while the table is at hand."""
        if self.is_histogram_of_events:
            return None
        if self.table is not None and self.table_rows is not None:
            return self.table.place(int(self.table_rows[row]))
        is_whole = self.table is not None and len(self.table.frame) == len(self.frame)
        return self.table.place(row) if self.table is not None and is_whole else None

    def label(self, column: str) -> str:
        return label_of(column, self.units.get(column))
