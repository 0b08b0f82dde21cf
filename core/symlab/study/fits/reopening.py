"""A table described as a model's own was, so that the two can be compared."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from symlab.errors import InputError
from symlab.model import Model
from symlab.names import column_in_any_unit, match_columns
from symlab.study.fits.options import fit_record
from symlab.study.storage.provenance import data_of
from symlab.tables.dataset import Dataset
from symlab.tables.describing import describe
from symlab.tables.request import DataRequest, Description
from symlab.tables.table import Table

_ERRORS = ("errors", "errors_above", "errors_below", "weights")


def description_of(model: Model) -> dict[str, Any]:
    """Return the roles and cuts of the table that a model was fitted to, as far as it remembers them."""
    record = fit_record(model)
    earlier = record.description if record else data_of(model.provenance).get("description")
    return earlier if isinstance(earlier, dict) else {}


def dataset_for(model: Model, table: Table, typed: Description) -> Dataset:
    """Return the table with the model's own names, roles and cuts wherever none are `typed`."""
    used = model.raw_program().variables
    found = match_columns((*model.features, model.target), used, table.columns)
    columns = {model.features[index]: column for index, column in found.items()}
    if target := column_in_any_unit(model.target, [c for c in table.columns if c not in found.values()]):
        columns[model.target] = target
    for name, column in columns.items():
        table = table.in_unit(column, model.units.get(name), "the model")
    frame = table.frame.assign(**{name: table.frame[column] for name, column in columns.items()})
    table = replace(
        table, frame=frame, units={**{n: model.units[n] for n in columns if n in model.units}, **table.units}
    )
    features = tuple(model.features[index] for index in used if model.features[index] not in model.labels)
    needed = {"target": model.target, "features": features}
    given = typed.given()
    errors = model.given_errors
    own = (
        dict(zip(_ERRORS, (errors.both, errors.above, errors.below, errors.weights), strict=True))
        if errors
        else {}
    )
    if given.keys() & _ERRORS:
        own = dict.fromkeys(_ERRORS)
    # The table may lack the columns of the fit's cuts and bins, or even of its errors.
    earlier = description_of(model)
    if earlier.get("covariance") and table.covariance is not None:
        own = {name: earlier.get(name) for name in _ERRORS} if not given.keys() & _ERRORS else own
    elif earlier.get("covariance"):
        raise InputError(
            f'The model was fitted with the covariance "{earlier["covariance"]}". Give it (--covariance).'
        )
    for remembered in (earlier | own, own):
        with suppress(InputError, TypeError, AttributeError):
            return describe(table, DataRequest.from_fields(needed | remembered | given).description)
    return describe(table, DataRequest.from_fields(needed | given).description)
