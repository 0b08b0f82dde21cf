"""What a proposer is. Its methods are given the `loop.SearchLoop` that it works for."""

from collections.abc import Iterator
from typing import Any, ClassVar

from symlab.engine.refined.tuning import EFFORT


class Proposer:
    """Anything that offers forms. Each search makes one of its own. A failure of arithmetic only ends the turn."""

    # What it is called in the trace, and when it is switched off.
    name: ClassVar[str]
    # Its claim on the budget, and the candidates that it must save up before its first turn.
    share: ClassVar[float] = 1.0
    delay: ClassVar[float] = 0.0

    def open(self, search: Any) -> None:
        """Offer quick first guesses, once."""

    def is_ready(self, search: Any) -> bool:
        """Whether it has anything to offer now."""
        return not search.hall.leader.is_exact

    def is_owed_a_turn(self, search: Any) -> bool:
        """Whether it has work in hand that the search must not end without."""
        return False

    def claim(self, search: Any) -> float:
        """Return its claim on the budget. Most proposers look for a law, and so claim less where none is likely."""
        return self.share * max(search.prospects.hope, EFFORT.least_hope)

    def propose(self, search: Any) -> None:
        """Take one short turn."""
        raise NotImplementedError


class OpeningProposer(Proposer):
    """One that has only first guesses."""

    def is_ready(self, search: Any) -> bool:
        return False


class StepwiseProposer(Proposer):
    """One that looks for a law in a generator, which pauses at the end of each turn."""

    def __init__(self) -> None:
        self._turns: Iterator[None] | None = None

    def turns(self, search: Any) -> Iterator[None]:
        raise NotImplementedError

    def is_ready(self, search: Any) -> bool:
        """Even an exact form may be a long mimic of the law."""
        return search.prospects.hope > 0

    def propose(self, search: Any) -> None:
        self._turns = self._turns or self.turns(search)
        next(self._turns, None)
