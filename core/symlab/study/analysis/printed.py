"""An equation as a paper prints it: like terms collected, with the digits that a copy by hand needs."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats
from symlab.expression.terms import as_program, collected, merge_constants
from symlab.model import Derived, Equation, Scaling
from symlab.study.fits.columns import inputs
from symlab.study.workbench.edits import rounded, rounded_program
from symlab.study.workbench.simplify import agrees
from symlab.tables.dataset import Dataset

FEWEST_DIGITS, _EXACT_DIGITS = 5, 17
# How far a copy may be out on any row, as a share of the spread of the equation's values.
_COPY_TOLERANCE = 1e-3
_MOST_ROWS = 20_000


def as_printed(
    equation: Equation, dataset: Dataset, collect: bool, raw: bool = False
) -> tuple[Equation, int]:
    """Return the equation to print, and the digits that it needs, in `raw` units if it is to be shown in those."""
    X = rows_to_check(equation, dataset)
    shown = with_terms_collected(equation, X) if collect else equation
    return shown, digits_needed(shown.in_raw_units() if raw else shown, X)


def rows_to_check(equation: Equation, dataset: Dataset) -> Floats:
    """Return the equation's inputs on the dataset's rows, or on a sample of very many."""
    count = len(dataset.y)
    return inputs(dataset, equation.columns, equation.labels, np.arange(0, count, count // _MOST_ROWS + 1))


def with_terms_collected(equation: Equation, X: Floats) -> Equation:
    """Return it with like terms collected and constants folded, as far as that keeps its values on `X`."""
    programs = [merge_constants(equation.program)]
    with suppress(ArithmeticError):
        programs.insert(0, as_program(collected(equation.program)))
    return next(
        (form for form in map(equation.with_program, programs) if agrees(equation, form, X)), equation
    )


@np.errstate(all="ignore")
def digits_needed(equation: Equation, X: Floats) -> int:
    """Return the fewest significant figures with which a copy of it gives its values on every row of `X`."""
    exact = equation.predict(X)
    known = np.isfinite(exact)
    if not known.any() or not np.ptp(exact[known]):
        return FEWEST_DIGITS
    allowed = _COPY_TOLERANCE * exact[known].std()
    for digits in range(FEWEST_DIGITS, _EXACT_DIGITS):
        if (np.abs(_copied(equation, digits).predict(X) - exact)[known] <= allowed).all():
            return digits
    return _EXACT_DIGITS


def _copied(equation: Equation, digits: int) -> Equation:
    scaling = equation.scaling
    if scaling:
        center, scale = (tuple(rounded(v, digits) for v in each) for each in (scaling.center, scaling.scale))
        scaling = Scaling(center, scale)
    return replace(equation.with_program(rounded_program(equation.program, digits)), scaling=scaling)


def derived_columns(equation: Equation, dataset: Dataset) -> list[Derived]:
    """Return the derived columns that it reads."""
    return [column for column in dataset.derived if column.name in equation.variables]
