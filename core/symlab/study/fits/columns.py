"""A dataset's columns as a formula sees them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.expression.formula import Formula, Unknown, parse_formula
from symlab.expression.parser import Definition
from symlab.expression.program import Program
from symlab.fitting.formulas.observations import Observations
from symlab.likelihoods import Measurements
from symlab.model import Equation, GivenErrors, Model
from symlab.model.inputs import Labels, label_numbers
from symlab.names import quoted, typed_column
from symlab.tables.dataset import Dataset
from symlab.tables.describing.defaults import LIKE_ERRORS

Rows = Ints | slice
EVERY_ROW = slice(None)


def other_columns(dataset: Dataset) -> list[str]:
    """Return the columns besides the features that a formula may name. One of errors leaves its name free."""
    taken = {*dataset.features, dataset.target, dataset.weight_column, *dataset.error_columns.columns}
    return [name for name in dataset.frame if name not in taken and dataset.left_out.get(name) != LIKE_ERRORS]


def check_sides(dataset: Dataset, left: str | None, used: Collection[str]) -> None:
    """Refuse a formula that gives another column than the target, or that reads the target."""
    if left and typed_column(left, list(dataset.frame)) not in (None, dataset.target):
        raise InputError(
            f'The formula gives "{left}", but the target is "{dataset.target}". '
            "Make that column the target (--target), or drop the left side."
        )
    computed = [column.name for column in dataset.derived if dataset.target in column.sources]
    for name in {dataset.target, *computed}.intersection(used):
        how = "the target" if name == dataset.target else "computed from the target"
        raise InputError(
            f'"{name}" is {how}, so the formula cannot use it. Choose another target (--target).'
        )


def read_formula(text: str, dataset: Dataset, definitions: Sequence[Definition] = ()) -> Formula:
    """Return a typed formula over the dataset's features, and any other columns that it names."""
    if re.match(r"\s*\w+['′’″]+\s*=", text):
        raise InputError("This is a differential equation, so name the column of times (--time).")
    formula = parse_formula(text, dataset.features, [*other_columns(dataset), dataset.target], definitions)
    used = [formula.columns[index] for index in formula.used_columns]
    check_sides(dataset, formula.left, used)
    if not used and len(formula.unknowns) > 1:
        raise InputError(
            f"The formula reads no column, so all of {quoted([name for name, _ in formula.unknowns])} would be "
            f"parameters. The features are {quoted(dataset.features)}; spell one exactly so."
        )
    for index in formula.program.variables:
        if index < len(formula.columns) and is_text(dataset, name := formula.columns[index]):
            raise InputError(f'"{name}" holds text, so it can only name groups, as in A[{name}].')
    return over(formula, tuple(dict.fromkeys([*dataset.features, *used])))


def over(formula: Formula, columns: Sequence[str], inputs: dict[str, Program] | None = None) -> Formula:
    """Return the formula over other columns, among which are those that it reads or else has `inputs` for."""
    places = {name: place for place, name in enumerate(columns)}
    leaves = [(inputs or {}).get(name, Program.variable(places.get(name, 0))) for name in formula.columns]
    leaves += [Program.variable(len(columns) + number) for number in range(len(formula.unknowns))]
    unknowns = tuple(
        Unknown(name, by if by is None else places[formula.columns[by]]) for name, by in formula.unknowns
    )
    return replace(
        formula, program=formula.program.substitute(leaves), columns=tuple(columns), unknowns=unknowns
    )


def is_text(dataset: Dataset, column: str) -> bool:
    return not pd.api.types.is_numeric_dtype(dataset.frame[column])


def labels_of(dataset: Dataset, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
    texts = (name for name in columns if is_text(dataset, name))
    return {name: tuple(sorted(dataset.frame[name].dropna().astype(str).unique())) for name in texts}


def inputs(dataset: Dataset, columns: Sequence[str], labels: Labels, rows: Rows = EVERY_ROW) -> Floats:
    """Return some columns as numbers. Those that the dataset lacks are NaN."""
    X = np.full((len(dataset.y[rows]), len(columns)), np.nan, order="F")
    for index, name in enumerate(columns):
        if name in labels and name in dataset.frame:
            X[:, index] = label_numbers(dataset.frame[name].to_numpy()[rows], labels[name])
        elif name in dataset.frame and not is_text(dataset, name):
            X[:, index] = dataset.numbers(name)[rows]
    return X


def measurements_of(dataset: Dataset, named: Sequence[str] = ()) -> Measurements:
    """Return the target with all that is known of its errors. Its inputs are the features and the `named` columns."""
    errors = dataset.errors
    if dataset.error_bars is not None and not np.array_equal(*dataset.error_bars):
        errors = np.array(dataset.error_bars)
    names = [name for name in dict.fromkeys([*dataset.features, *named]) if name in dataset.frame]
    columns = dict(zip(names, inputs(dataset, names, labels_of(dataset, names)).T, strict=True))
    weights = dataset.weights if errors is None else None
    return Measurements(
        dataset.y,
        errors,
        weights,
        columns,
        dataset.covariance,
        bool(dataset.bins) and not dataset.is_binomial,
        dataset.is_binomial,
    )


def observe(
    dataset: Dataset,
    columns: Sequence[str],
    labels: Labels,
    groups: Ints | None = None,
    named: Sequence[str] | None = None,
) -> Observations:
    """Return every row of these columns, with the target and all their errors. `named` is as for `measurements_of`."""
    places = {name: index for index, name in enumerate(columns)}
    return Observations(
        inputs(dataset, columns, labels),
        measurements_of(dataset, columns if named is None else named),
        groups,
        {places[name]: texts for name, texts in labels.items() if name in places},
        {places[name]: sigma for name, sigma in dataset.feature_errors.items() if name in places},
        {places[name]: edges for name, edges in dataset.bins.items() if name in places},
        dataset.bin_sizes,
    )


def mean_over_each_bin(equation: Equation, dataset: Dataset, rows: Rows = EVERY_ROW) -> Floats:
    """Return the equation's value on some rows as a fit sees it, which is its mean where the dataset has bins."""
    binned = replace(equation, bins=dataset.error_columns.bins, is_density=dataset.bin_sizes is not None)
    return Model((binned,), dataset.target, dataset.derived).predict(dataset.frame.iloc[rows])


def with_rows(model: Model, dataset: Dataset, rows: Rows = EVERY_ROW) -> Model:
    """Return the model with the ranges of its training rows, and the sizes of their errors or weights."""
    frame = dataset.frame[[*model.features, model.target]].iloc[rows]
    model, columns = replace(model.with_ranges(frame), classes=dataset.classes), dataset.error_columns
    if dataset.weights is None or dataset.classes or not model.has_likelihood:
        return model
    typical = GivenErrors.typical_of(model.predict(frame), dataset.weights[rows] ** -0.5)
    # Beside a covariance, the columns hold only a part of each row's error.
    sources = (columns.both, columns.above, columns.below) if dataset.covariance is None else ((), (), ())
    given = GivenErrors(*sources, dataset.weight_column, typical)
    return replace(model, given_errors=given if typical else None)
