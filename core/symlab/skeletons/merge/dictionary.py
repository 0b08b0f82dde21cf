"""The terms that an equation grows with: pieces of the skeletons, and their products across variables."""

from collections.abc import Mapping
from itertools import combinations, islice, product

import numpy as np

from symlab.arrays import Floats
from symlab.expression.forms import Factor, Product, Sum, alone, sums
from symlab.fitting.tape import FormTape
from symlab.skeletons.skeleton import outline, size

_MOST_TERMS, _SKELETONS_A_VARIABLE = 500, 3
# For products of one to four pieces: among how many of the strongest variables they are formed.
_VARIABLES = (40, 40, 12, 12)


class Dictionary:
    """Products of pieces of different variables: the shortest first, and the strongest variables first."""

    def __init__(self, skeletons: Mapping[int, list[Sum]]) -> None:
        self.variables, owned = list(skeletons), []
        self._pieces: list[Product] = [()]
        for variable, forms in skeletons.items():
            pieces = _pieces([alone(Factor(variable)), *forms[:_SKELETONS_A_VARIABLE]])
            owned.append(range(len(self._pieces), len(self._pieces) + len(pieces)))
            self._pieces += pieces
        products = (
            (*chosen, *[0] * (len(_VARIABLES) - count))
            for count, most in enumerate((0, *_VARIABLES))
            for variables in sorted(combinations(range(len(owned[:most])), count), key=sum)
            for chosen in product(*(owned[index] for index in variables))
        )
        self._terms = np.array(list(islice(products, _MOST_TERMS)))
        self.sizes = 1 + np.array([size(outline(alone(*each))) - 1 for each in self._pieces])[
            self._terms
        ].sum(axis=1)

    def term(self, index: int) -> Product:
        return tuple(factor for piece in self._terms[index] for factor in self._pieces[piece])

    def values(self, columns: Floats) -> Floats:
        """Return (terms, rows)."""
        return np.array([FormTape(alone(*each)).values(columns) for each in self._pieces])[self._terms].prod(
            axis=1
        )


def _pieces(forms: list[Sum]) -> list[Product]:
    """Return the distinct terms at any depth."""
    terms = [term.factors for form in forms for _, inside in sums(form) for term in inside if term.factors]
    return list({outline(alone(*factors)): factors for factors in reversed(terms)}.values())[::-1]
