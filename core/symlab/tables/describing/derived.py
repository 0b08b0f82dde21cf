"""Derived columns: formulas over a table's other columns."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symlab.errors import InputError
from symlab.expression.parser import FormulaError, parse
from symlab.expression.program import Program
from symlab.model import Derived
from symlab.tables.reading import limits
from symlab.tables.table import Table, compact

MAX_NODES = 2_000
_NAMED = re.compile(r"\s*(?:`((?:[^`]|``)+)`|([^=`]+?))\s*=(?!=)(.*)", re.DOTALL)


def add_derived(table: Table, definitions: Sequence[str]) -> tuple[Table, tuple[Derived, ...]]:
    """Return the table with a column for each "name = formula", and each of those over raw columns only."""
    limits.check_shape(table.name, len(table.frame), len(table.columns) + len(definitions))
    raw = table.columns
    inputs = [Program.variable(index) for index in range(len(raw))]
    derived = []
    for definition in definitions:
        name, program = _parse(definition, table)
        if sum(inputs[n.index].nodes for n in program.postfix if not isinstance(n, str | float)) > MAX_NODES:
            raise InputError(f'Written out, the derived column "{name}" has more than {MAX_NODES:,} nodes.')
        program = program.substitute(inputs)
        inputs.append(program)
        values = table.evaluate(program)
        frame = table.frame.copy(deep=False)
        frame[name] = np.where(np.isfinite(values), values, np.nan)
        table = replace(table, frame=frame)
        derived.append(Derived(name, compact(program), tuple(raw[index] for index in program.variables)))
    return table, tuple(derived)


def derived_name(definition: str) -> str:
    """Return the name in "name = formula". A definition without one is named after its formula."""
    match = _NAMED.fullmatch(definition)
    return (match[2] or match[1].replace("``", "`") if match else definition).strip()


def _parse(definition: str, table: Table) -> tuple[str, Program]:
    name, match = derived_name(definition), _NAMED.fullmatch(definition)
    if name in table.columns:
        raise InputError(f'There is already a column "{name}". Give the derived column another name.')
    try:
        # X0, X1, … are the features, which are chosen only later, so here columns go by name.
        program = parse(match[3].strip() if match else definition, (), table.columns)
    except FormulaError as error:
        raise InputError(f'In the derived column "{name[:60]}": {error}') from error
    sources = [table.columns[index] for index in program.variables]
    if not sources:
        raise InputError(f'The derived column "{name}" uses no column, so it would be constant.')
    if text := [column for column in sources if not table.is_numeric(column)]:
        raise InputError(f'The derived column "{name}" uses "{text[0]}", which holds text.')
    return name, program
