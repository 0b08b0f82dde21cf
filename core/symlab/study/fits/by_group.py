"""The parameters that each group has of its own, beside what tells the groups apart."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.study.fits.columns import inputs, is_text
from symlab.study.fits.goodness import Goodness
from symlab.tables.dataset import Dataset


class GroupParameters(NamedTuple):
    """Each array has an entry for each group. `parameters` has their values and errors, by names such as `A`.

    `settings` begins with the column of groups. The others are the columns that differ only between groups.
    """

    dataset: Dataset
    parameters: dict[str, tuple[Floats, Floats]]
    units: dict[str, str]
    settings: dict[str, np.ndarray]


def group_parameters(good: Goodness) -> list[GroupParameters]:
    """Return an entry for each column by which the model's equation has parameters."""
    model, data, found = good.model, good.dataset, []
    equation = model.equations[0]
    fitted, units = equation.parameters, parameter_units(equation, model.units, model.units.get(model.target))
    for column, levels in equation.levels.items():
        assert fitted is not None
        name, parameters, own_units = equation.columns[column], {}, {}
        for unknown in equation.written().unknowns:
            if unknown.by == column:
                places = list(map(fitted.names.index, members := unknown.members(equation.levels)))
                parameters[unknown.name] = np.array(fitted.numbers)[places], fitted.errors[places]
                own_units[unknown.name] = units.get(members[0], "")
        settings = {name: np.array(list(levels) if name in equation.labels else list(levels.values()))}
        cells = inputs(data, [name], equation.labels, good.rows)[:, 0]
        for other in data.frame:
            if other not in (name, data.target) and not is_text(data, other):
                values = (
                    data.frame[other]
                    .iloc[good.rows]
                    .groupby(cells)
                    .agg(["min", "max"])
                    .reindex(levels.values())
                )
                if (values["min"] == values["max"]).all() and values["min"].nunique() > 1:
                    settings[other] = values["min"].to_numpy(dtype=np.float64)
        found.append(GroupParameters(data, parameters, own_units, settings))
    return found
