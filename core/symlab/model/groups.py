"""An equation with parameters for each group, evaluated by looking up each row's own.

Written out as a program, `A[run]` has a term for every group, so its values would take rows times groups.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.model.equation import Equation
from symlab.model.intervals import change_along


class RowParameters:
    """Each row's own values of an equation's unknowns. `groups` has the columns of groups, by their index."""

    def __init__(self, equation: Equation, groups: Mapping[int, Floats]) -> None:
        assert equation.parameters is not None
        self.formula, self._fitted, levels = equation.written(), equation.parameters, equation.levels
        # A cell is one combination of groups. A row without a group is in one of its own, and has no value.
        cells, self._cell_of = np.unique(
            np.nan_to_num([*groups.values()], nan=np.inf), axis=1, return_inverse=True
        )
        numbers = {name: number for number, name in enumerate(self._fitted.names)}

        def members(name: str, by: int | None) -> list[int]:
            if by is None:
                return [numbers[name]] * cells.shape[1]
            own = {value: numbers[f"{name}[{label}]"] for label, value in levels[by].items()}
            return [own.get(value, -1) for value in cells[list(groups).index(by)].tolist()]

        self._members: Ints = np.array(
            [members(*unknown) for unknown in self.formula.unknowns], dtype=np.int64
        )
        self.values = np.append(self._fitted.numbers, np.nan)[self._members][:, self._cell_of]

    def curve_shifts(self, evaluate: Callable[[Floats], Floats], curve: Floats) -> Iterator[Floats]:
        """Yield how the curve changes for each independent shift of a row's own parameters by one σ."""
        shifts = self._fitted.independent_shifts()
        by_cell = np.asarray(np.linalg.qr(shifts[:, self._members].transpose(2, 0, 1), "r"))
        for shift in by_cell.transpose(1, 2, 0):
            yield change_along(shift[:, self._cell_of], self.values, evaluate, curve)
