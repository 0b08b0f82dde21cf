"""The candidate, and the one score by which all candidates are compared."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import PRIOR

# What a wild form can raise on its way to being discarded.
FAILURES = (ArithmeticError, np.linalg.LinAlgError)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A form with fitted parameters: a `Sum`, or a `FilledTemplate`. It reads the inputs as its `rows` hold them."""

    form: Any
    rows: Rows
    # Its nodes, its fitted constants, and the functions that it calls.
    size: int
    parameters: int
    functions: int
    # How far it is from a sum of short terms in one or two variables each.
    tangle: int
    # Its misfit on the rows, and that on left-out groups, which without groups is the same.
    error: float
    validation: float
    # The nats that it takes to state the form and its constants, hazards included.
    length: float
    score: float = math.inf

    @property
    def is_exact(self) -> bool:
        return self.error <= self.rows.exact


@dataclass(frozen=True)
class Scoring:
    """The score is the nats that describe a candidate and what it leaves of the rows. Lower is better.

    However many the rows, each node must lower the squared error by the share `parsimony`. `floor` is an error that
    every candidate has on top of its own. `leniency`, from 0 to 1, moves from the prices of a law's parts to those
    that predict a survey best.
    """

    parsimony: float
    floor: float = 0.0
    leniency: float = 0.0

    def __call__(self, candidate: Candidate) -> float:
        rows, size, length = candidate.rows, candidate.size, candidate.length
        if not length < math.inf:
            return math.inf
        if candidate.is_exact and not self.floor:
            # Exact forms are the same function, and the shortest spelling is the law.
            return rows.nll(0.0) + size + candidate.parameters / 1000
        # A knot is picked from among very many, so it can fit by chance, and keeps its whole price.
        discount = (1 - PRIOR.survey_share) * length - PRIOR.survey_entry - PRIOR.constant * candidate.tangle
        length -= self.leniency * max(discount, 0.0)
        length = max(length, self.parsimony * size * rows.count / 2 + min(length, 2.0 * size) / 4)
        # A guide's rows are made up, so their number says nothing of a standard error.
        unreadability = 0.0 if self.floor else self._unreadability(candidate)
        return rows.nll(candidate.validation + self.floor) + length + unreadability

    def _unreadability(self, candidate: Candidate) -> float:
        """A long and tangled form must beat a sum of short terms by some standard errors of the squared error."""
        longer = min(max(candidate.size / PRIOR.readable_size - 1, 0.0), 1.0)
        return math.sqrt(candidate.rows.count / 2) * longer * min(candidate.tangle / PRIOR.tangle_an_error, 2)
