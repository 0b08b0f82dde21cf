"""Scoring a typed formula on a whole dataset."""

import numpy as np

from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Equation, Scaling
from symlab.names import find_column
from symlab.study.scores import Score, score
from symlab.tables.dataset import Dataset
from symlab.tables.describing.derived import derived_name


def evaluate_formula(
    formula: str, dataset: Dataset, standardize: bool = False, protected: bool = False
) -> Score:
    """Score a formula on every row. X0, X1, … are the features; other columns of numbers go by name."""
    frame, left = dataset.frame, derived_name(formula)
    if left != formula.strip() and find_column(left, frame.columns) not in (None, dataset.target):
        raise InputError(
            f'The formula gives "{left}", but the target is "{dataset.target}". '
            "Choose that column with --target, or drop the left side."
        )
    others = [
        name for name in frame.select_dtypes("number") if name not in (*dataset.features, dataset.target)
    ]
    program, columns = (
        parse(formula, dataset.features, [*others, dataset.target]),
        (*dataset.features, *others),
    )
    if len(columns) in program.variables:
        raise InputError(
            f'"{dataset.target}" is the target, so the formula cannot use it. Choose another with --target.'
        )
    X = frame[list(columns)].to_numpy(dtype=np.float64)
    scaling = Scaling.standard(X) if standardize else None
    equation = Equation(program.protected() if protected else program, columns, scaling)
    mean = float(np.average(dataset.y, weights=dataset.weights))
    return score(dataset.y, equation.predict(X), mean, dataset.weights)
