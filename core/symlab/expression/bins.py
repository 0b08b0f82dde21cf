"""The mean of a program over bins, as a program."""

import itertools
from collections.abc import Mapping

import numpy as np

from symlab.expression.program import Program
from symlab.expression.terms import sum_of

# Gauss-Legendre points in a bin, by the number of binned inputs. Seven average a fall of e¹⁰ to five figures.
_POINTS_IN_A_BIN = {1: 7, 2: 4}
_FEWEST_POINTS = 2


def mean_over_bins(program: Program, half_widths: Mapping[int, int]) -> Program:
    """Return the program's mean over a bin around each input i, whose half width is the input `half_widths[i]`."""
    rule = np.polynomial.legendre.leggauss(_POINTS_IN_A_BIN.get(len(half_widths), _FEWEST_POINTS))
    terms = []
    for points in itertools.product(np.transpose(rule).tolist(), repeat=len(half_widths)):
        leaves, weight = list(map(Program.variable, range(max(*program.variables, *half_widths, 0) + 1))), 1.0
        for (index, half_width), (offset, share) in zip(half_widths.items(), points, strict=True):
            shift = Program.apply("mul", Program.constant(offset), Program.variable(half_width))
            leaves[index], weight = Program.apply("add", leaves[index], shift), weight * share / 2
        terms.append(Program.apply("mul", Program.constant(weight), program.substitute(leaves)))
    return sum_of(terms)
