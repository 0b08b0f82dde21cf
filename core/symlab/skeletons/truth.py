"""The true skeleton of a known formula in one of its variables."""

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.forms import with_constants
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.fitting.tape import FormTape
from symlab.skeletons.skeleton import ANY, Skeleton, with_placeholders
from symlab.tables import problems
from symlab.tables.dataset import Dataset


def known_formula(dataset: Dataset) -> Program | None:
    """Return the program, over its features, that a test problem or a generated dataset was made from."""
    prefix = f"{problems.TARGET} = "
    known = problems.PROBLEMS.get(dataset.kind)
    if dataset.target != problems.TARGET or not (known or dataset.name.startswith(prefix)):
        return None
    try:
        return parse(known.formula if known else dataset.name.removeprefix(prefix), dataset.features)
    except InputError:
        return None


def true_skeleton(formula: Program, variable: int, rows: Floats) -> Program:
    """Return the formula with a placeholder for each number, other than ±1, that the rest makes on these rows."""
    skeleton = Skeleton.along(formula, variable, rows)
    is_constant = FormTape(skeleton.form).free & (np.abs(skeleton.constants) != 1).any(axis=0)
    return with_placeholders(
        with_constants(skeleton.form, iter(np.where(is_constant, ANY, skeleton.constants[0]).tolist()))
    )
