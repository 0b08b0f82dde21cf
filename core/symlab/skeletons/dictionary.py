"""The terms that an equation grows with: pieces of the skeletons, and their products across variables."""

from collections.abc import Hashable
from itertools import combinations, islice, product

import numpy as np

from symlab.arrays import Ints
from symlab.skeletons import editing
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.fitting import screen
from symlab.skeletons.growth import Feature
from symlab.skeletons.sets import Sets
from symlab.skeletons.sums import Call, Power, Sum, Term, mapped, walk, with_rows

_MOST_FEATURES = 500


def placed(tree: Sum, variable: int, curve: int) -> Sum:
    """Return one set's curve as a function of its own column, defined whatever the sign of an argument."""

    def place(factor: Power | Call) -> Power | Call:
        if isinstance(factor, Power):
            return Power(variable, factor.exponent)
        return factor._replace(function=factor.function + " abs" * (factor.function in ("log", "sqrt")))

    one = with_rows(tree, np.array([curve]))
    return mapped(one, lambda term: Term(term.weight, tuple(map(place, term.factors))))


def _typical_first(tree: Sum, sets: Sets) -> Ints:
    """Return the sets in order of how well their inner constants suit all the sets."""
    costs = np.broadcast_to(screen(tree, sets.curves()), (len(sets.y),) * 2)
    return np.argsort(np.log(np.abs(costs) + len(sets.x)).mean(axis=1), kind="stable")


def _pieces(variable: int, explanation: Explanation) -> list[Feature]:
    """Return the variable itself, and the terms at any depth of its best skeletons."""
    assert explanation.sets
    pieces: dict[Hashable, Feature] = {(Power(variable, 1),): (Power(variable, 1),)}
    for candidate in explanation.candidates[:3]:
        tree = placed(candidate.tree, variable, _typical_first(candidate.tree, explanation.sets)[0])
        for term in (term for _, _, terms in walk(tree) for term in terms if term.factors):
            pieces.setdefault(editing.shape(term.factors), term.factors)
    return list(pieces.values())


def dictionary(explained: dict[int, Explanation]) -> list[Feature]:
    """Return products of pieces of different variables: the shortest first, and the strongest variables first."""
    pieces = [_pieces(*entry) for entry in explained.items()]
    products = (
        tuple(factor for piece in chosen for factor in piece)
        for count in range(5)
        for variables in sorted(combinations(range(len(pieces[: 40 if count < 3 else 12])), count), key=sum)
        for chosen in product(*(pieces[index] for index in variables))
    )
    return list(islice(products, _MOST_FEATURES))
