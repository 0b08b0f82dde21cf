"""An equation's fitted numbers, with their errors."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Parameter(NamedTuple):
    """`error` is one standard error: 0 if the parameter was fixed, and None if the data do not determine it."""

    value: float
    error: float | None


@dataclass(frozen=True)
class Parameters(Mapping[str, Parameter]):
    """The parameters by name. Parameter k is the constants at `positions[k]` in the program's postfix list.

    One that the data do not determine has an infinite variance, and no covariance with the others.
    """

    names: tuple[str, ...]
    numbers: tuple[float, ...]
    positions: tuple[tuple[int, ...], ...]
    covariance: tuple[tuple[float, ...], ...]

    def __getitem__(self, name: str) -> Parameter:
        if name not in self.names:
            raise KeyError(name)
        k = self.names.index(name)
        variance = self.covariance[k][k]
        return Parameter(self.numbers[k], math.sqrt(variance) if math.isfinite(variance) else None)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
