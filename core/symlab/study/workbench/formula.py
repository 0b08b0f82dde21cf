"""Scoring a typed formula on a whole dataset."""

import numpy as np

from symlab.expression.parser import Parser
from symlab.model import Equation, Scaling
from symlab.study.fits.columns import check_sides
from symlab.study.scoring.scores import Score, score
from symlab.tables.dataset import Dataset


def evaluate_formula(
    formula: str, dataset: Dataset, standardize: bool = False, protected: bool = False
) -> Score:
    """Score a formula on every row. X0, X1, … are the features; other columns of numbers go by name."""
    frame, taken = dataset.frame, (*dataset.features, dataset.target)
    others = [name for name in frame.select_dtypes("number") if name not in taken]
    parser, columns = (
        Parser(formula, dataset.features, [*others, dataset.target]),
        (*dataset.features, *others),
    )
    program = parser.whole()
    check_sides(dataset, parser.left, [dataset.target] * (len(columns) in program.variables))
    X = frame[list(columns)].to_numpy(dtype=np.float64)
    scaling = Scaling.standard(X) if standardize else None
    equation = Equation(program.protected() if protected else program, columns, scaling)
    mean = float(np.average(dataset.y, weights=dataset.weights))
    return score(dataset.y, equation.predict(X), mean, dataset.weights)
