"""Products of quantities that have a given dimension, and Buckingham's dimensionless groups."""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats

_MOST_CHOICES = 2000
_LARGEST_DENOMINATOR = 12

# The power of each quantity, by its index.
Powers = tuple[tuple[int, Fraction], ...]


class Basis(NamedTuple):
    """Whatever has the dimension is `prefix` times a function of the `groups`, which have whole powers."""

    prefix: Powers
    groups: tuple[Powers, ...]


def intricacy(product: Powers) -> float:
    return sum(1 + math.log(abs(power.numerator) * power.denominator**2) for _, power in product)


def bases(dimensions: Floats, among: Sequence[int], wanted: Floats) -> Iterator[Basis]:
    """Yield a basis for each choice of repeating quantities `among` these, if they can give `wanted`."""
    dimensional = [index for index in among if dimensions[index].any()]
    rank = int(np.linalg.matrix_rank(dimensions[dimensional])) if dimensional else 0
    for chosen in itertools.islice(itertools.combinations(dimensional, rank), _MOST_CHOICES):
        others, repeating = [index for index in among if index not in chosen], dimensions[list(chosen)].T
        goals = np.column_stack([wanted, *-dimensions[others]])
        solved, _, found, _ = np.linalg.lstsq(repeating, goals, rcond=None)
        if found == rank and np.allclose(repeating @ solved, goals):
            prefix, *groups = (_product(chosen, powers) for powers in solved.T)
            pairs = zip(others, groups, strict=True)
            yield Basis(prefix, tuple(_whole(((index, Fraction(1)), *rest)) for index, rest in pairs))


def simplest_product(dimensions: Floats, among: Sequence[int], wanted: Floats) -> Powers | None:
    """Return the simplest product of these quantities that has the `wanted` dimension, if any has."""
    return min((basis.prefix for basis in bases(dimensions, among, wanted)), key=intricacy, default=None)


def _product(indices: Sequence[int], powers: Floats) -> Powers:
    fractions = (Fraction(power).limit_denominator(_LARGEST_DENOMINATOR) for power in powers.tolist())
    return tuple((index, power) for index, power in zip(indices, fractions, strict=True) if power)


def _whole(product: Powers) -> Powers:
    times = math.lcm(*(power.denominator for _, power in product))
    return tuple(sorted((index, power * times) for index, power in product))
