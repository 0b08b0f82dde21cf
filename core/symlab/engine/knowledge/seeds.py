"""The first fillings: plain shapes that let the template's own parameters come near their values."""

import itertools
from collections.abc import Iterator

from symlab.arrays import Floats
from symlab.engine.knowledge.views import likely_bases
from symlab.engine.refined.constraints.units.forms import factors_of
from symlab.engine.refined.constraints.units.products import simplest_product
from symlab.engine.refined.knowledge import Known
from symlab.expression.forms import Factor, Product, Sum, Term, raised

_MOST_INPUTS, _MOST_INPUTS_OF_A_QUADRATIC = 8, 3
# Any value but ±1 and the round powers, which would be taken as exact.
_ROUGH = 0.7


def seed_forms(known: Known, hole: int, X: Floats, functions: frozenset[str]) -> Iterator[Sum]:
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
