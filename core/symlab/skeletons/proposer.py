"""The transformer as a proposer for `refined`. The network loads only once it is consulted."""

from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.proposer import Proposer
from symlab.expression.forms import renumbered

_FEWEST_ROWS, _MOST_CONSULTATIONS = 12, 3
# What a consultation costs, and what must be saved up before the next, in candidates.
_WORK, _REST = 150, 200


class TransformerProposals(Proposer):
    """Proposes forms for the curve of a single input, when that has eluded the first guesses."""

    name, share, delay = "transformer", 4.0, 30.0

    def __init__(self) -> None:
        self._consultations = 0

    def is_ready(self, search: SearchLoop) -> bool:
        rows = search.rows
        is_curve = len(rows.ranked) == 1 and rows.count >= _FEWEST_ROWS
        return is_curve and self._consultations < _MOST_CONSULTATIONS and search.prospects.hope > 0.15

    def propose(self, search: SearchLoop) -> None:
        from symlab.skeletons.proposals import proposed_forms

        self._consultations += 1
        search.spend(_WORK)
        search.postpone(self, _REST)
        rows, column = search.rows.subset(512, search.rng), int(search.rows.ranked[0])
        for form in proposed_forms(rows.X[:, column], rows.y, rows.weights, search.rng):
            search.offer(renumbered(form, {0: column}))
