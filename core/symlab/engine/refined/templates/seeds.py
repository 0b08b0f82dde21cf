"""The first fillings: plain shapes that let the template's own parameters come near their values."""

import itertools
from collections.abc import Iterator

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.constraints.units.forms import factors_of
from symlab.engine.refined.constraints.units.likely import likely_bases
from symlab.engine.refined.constraints.units.products import simplest_product
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.templates.drafts import FilledTemplate, Number
from symlab.engine.refined.templates.groups import of_group
from symlab.expression.forms import Factor, Product, Sum, Term, raised
from symlab.expression.formula import Levels

_MOST_INPUTS, _MOST_INPUTS_OF_A_QUADRATIC = 8, 3
# Any value but ±1 and the round powers, which would be taken as exact.
_ROUGH = 0.7


def seed_drafts(known: Known, rows: Rows, levels: Levels) -> Iterator[FilledTemplate]:
    """Yield the template with ever richer shapes in its holes. Under per-group it has one group's values."""
    template = known.template
    numbers = (Number(np.ones(1 if by is None else len(levels[by])), by) for _, by in template.unknowns)
    blank = FilledTemplate(
        template, ((),) * len(template.holes), tuple(numbers), known.dimensions is not None
    )
    seeds = [
        [*_seed_forms(known, hole, rows.X, rows.grammar.functions)] for hole in range(len(template.holes))
    ]
    for rank in range(max(map(len, seeds), default=1)):
        draft = blank if known.group is None else of_group(blank, 0)
        for hole, forms in enumerate(seeds):
            draft = draft.filled(hole, [forms[min(rank, len(forms) - 1)]])
        yield draft


def _seed_forms(known: Known, hole: int, X: Floats, functions: frozenset[str]) -> Iterator[Sum]:
    """Yield a constant, a line, a quadratic and a product of powers; under the rule "units", of the groups."""
    features = list(known.template.holes[hole] or ())[:_MOST_INPUTS]
    prefix: Product = ()
    inputs: list[Product] = [(Factor(index),) for index in features]
    if known.dimensions is not None and known.wanted is not None:
        among = [*(known.template.holes[hole] or ()), *known.constant_columns]
        likely = likely_bases(known, hole, X)
        prefix = factors_of(
            likely[0].prefix
            if likely
            else simplest_product(known.dimensions, among, known.wanted[hole]) or ()
        )
        inputs = [factors_of(group) for group in likely[0].groups[:_MOST_INPUTS]] if likely else []

    def sum_of(*products: Product) -> Sum:
        return tuple(Term(_ROUGH, prefix + product) for product in products)

    yield sum_of(())
    if inputs:
        yield sum_of((), *inputs)
    if 0 < len(inputs) <= _MOST_INPUTS_OF_A_QUADRATIC:
        crosses = (a + b for a, b in itertools.combinations(inputs, 2))
        yield sum_of((), *inputs, *(raised(product, 2.0) for product in inputs), *crosses)
    positive = [index for index in features if X[:, index].min() > 0]
    if positive and "pow" in functions and known.dimensions is None:
        yield sum_of(tuple(Factor(index, _ROUGH) for index in positive))
