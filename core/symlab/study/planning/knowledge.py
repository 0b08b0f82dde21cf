"""What a search's settings say is known beforehand, in terms of its dataset."""

from dataclasses import replace

import numpy as np

from symlab.arrays import Ints
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.knowledge import read_template
from symlab.engine.refined.settings import REFINED
from symlab.errors import InputError
from symlab.likelihoods.counting import Binomial
from symlab.likelihoods.kinds import AUTO, kinds_for
from symlab.study.fits.columns import check_sides, inputs, labels_of, measurements_of, other_columns
from symlab.study.settings import Settings
from symlab.tables.dataset import Dataset


def knowledge_of(settings: Settings, dataset: Dataset) -> Knowledge:
    """Return what the settings say is known beforehand, or explain why it cannot hold for this dataset."""
    if settings.noise != AUTO:
        kinds_for(settings.noise, measurements_of(dataset))
    if dataset.is_binomial and (
        settings.method != REFINED.name or settings.noise not in (AUTO, Binomial.law)
    ):
        what = "two classes" if dataset.classes else "successes out of trials"
        other = (
            f"the noise {settings.noise}"
            if settings.method == REFINED.name
            else f"the {settings.method} method"
        )
        raise InputError(
            f'"{dataset.target}" holds {what}, which need the binomial likelihood and not {other}. Use the refined '
            "method with the default noise"
            + ", or take its values for numbers (--as-numbers)" * bool(dataset.classes)
            + "."
        )
    if settings.tolerance and (dataset.weights is not None or dataset.is_binomial or dataset.bins):
        raise InputError(
            "A tolerance is for a table of exact values, but these rows have errors, weights or counts."
        )
    if settings.template and settings.starts:
        raise InputError(
            "A template already says where the search begins. Drop it, or the equation to start from."
        )
    typed = settings.model_dump(
        include={"noise", "definitions", "template", "require", "domain", "constants", "tolerance"}
    )
    # The search sees a density of counts with errors of its own.
    knowledge = replace(Knowledge(**typed), noise=settings.noise if dataset.bin_sizes is None else AUTO)
    if settings.require or settings.constants:
        knowledge = replace(knowledge, units=dict(dataset.units), target_unit=dataset.unit or None)
    if not settings.per_group:
        return knowledge
    named = [*_template_groups(knowledge, dataset), dataset.group]
    if named[0] in (None, dataset.target):
        raise InputError(
            "A form for each group needs a column that names the groups. Choose the group column (--groups)."
        )
    return replace(knowledge, per_group=named[0])


def group_columns(knowledge: Knowledge, dataset: Dataset) -> list[str]:
    """Return the columns whose groups have parameters of their own."""
    return list(dict.fromkeys(filter(None, [knowledge.per_group, *_template_groups(knowledge, dataset)])))


def _template_groups(knowledge: Knowledge, dataset: Dataset) -> list[str]:
    if not knowledge.template:
        return []
    others = [*other_columns(dataset), dataset.target]
    template = read_template(knowledge, dataset.features, others)
    variables = {*template.program.variables, *(index for hole in template.holes for index in hole or ())}
    named = [name for index, name in enumerate(template.columns) if index in variables]
    groups = [template.columns[index] for index in template.group_columns]
    check_sides(dataset, template.left, [*named, *groups])
    if outside := [name for name in named if name in others]:
        raise InputError(
            f'The template uses "{outside[0]}", which is not a feature. Make it one, or use it as in A[{outside[0]}].'
        )
    return groups


def search_table(dataset: Dataset, knowledge: Knowledge = Knowledge(), groups: Ints | None = None) -> Problem:
    """Return every row, with the features and then any other columns whose groups have parameters of their own."""
    bars = dataset.error_bars
    errors = np.array(bars) if bars is not None and not np.array_equal(*bars) else dataset.errors
    others = [name for name in group_columns(knowledge, dataset) if name not in dataset.features]
    labels, X = labels_of(dataset, others), dataset.X
    if others:
        X = np.hstack([X, inputs(dataset, others, labels)])
    for name, cells in zip(others, X.T[len(dataset.features) :], strict=True):
        if lacking := np.count_nonzero(cells < 0 if name in labels else ~np.isfinite(cells)):
            raise InputError(
                f'"{name}" names no group on {lacking:,} rows. Fix the cells, or cut these rows.'
            )
    return Problem(
        X,
        dataset.y,
        (*dataset.features, *others),
        groups,
        dataset.weights,
        errors,
        labels,
        bool(dataset.bins) and not dataset.is_binomial,
        dataset.is_binomial,
    )
