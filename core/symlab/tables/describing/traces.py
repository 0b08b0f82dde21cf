"""The roles in a table of traces in time, where each measured column may have errors of its own."""

import re
from dataclasses import replace

from symlab.errors import InputError
from symlab.names import quoted, split_name
from symlab.tables.request import Description
from symlab.tables.table import Table

_MARK = r"(?:[dδΔσs]|delta|err(?:ors?)?|unc|sig(?:ma)?|std|stat|syst?)"


def with_errors_paired(table: Table, description: Description) -> Description:
    """Return the description in which each column of errors belongs to the trace that it is named after."""
    if description.weights or description.covariance or description.out_of or description.bins:
        raise InputError(
            "--time goes with errors and groups, but not with weights, a covariance, bins or trials."
        )
    errors = table.named(description.errors)
    others = table.named([*filter(None, (description.time, description.groups)), *description.exclude])
    traces = [name for name in table.columns if table.is_numeric(name) and name not in (*errors, *others)]
    owners = {}
    for column in errors:
        named = [trace for trace in traces if _is_error_of(column, trace)]
        owners[column] = named or ([table.column(description.target)] if description.target else traces)
        if len(owners[column]) != 1:
            raise InputError(
                f'The errors "{column}" could belong to any of {quoted(owners[column])}. Name them after their '
                f"column, as dx is after x, or give --feature-errors COLUMN={column}."
            )
    if not errors:
        return description
    target = table.column(description.target) if description.target else owners[errors[-1]][0]
    paired = {owner: column for column, (owner,) in owners.items() if owner != target}
    own = tuple(column for column in errors if owners[column] == [target])
    if len(own) + len(paired) < len(errors):
        raise InputError(
            "Only the target can have several columns of errors. Add the others' in quadrature (--derive)."
        )
    entries = (*description.feature_errors, *(f"{owner}={column}" for owner, column in paired.items()))
    return replace(description, target=target, errors=own, feature_errors=entries)


def _is_error_of(column: str, trace: str) -> bool:
    stem = re.escape(split_name(trace)[0])
    return bool(re.fullmatch(f"(?i:{_MARK})[ _]?{stem}|{stem}[ _]?(?i:{_MARK})", split_name(column)[0]))
