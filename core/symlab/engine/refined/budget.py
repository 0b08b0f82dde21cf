"""The budget: whose turn it is, by what each has lately gained for its work."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from symlab.engine.refined.tuning import EFFORT

T = TypeVar("T", bound=Hashable)


@dataclass
class _Account:
    """The work that is owed to someone, and their gains and work so far, of which the older count less."""

    credit: float = 0.0
    gains: float = 0.0
    work: float = 0.0


class Budget(Generic[T]):
    """Shares the work in proportion to each one's claim, times its recent gains per candidate.

    Whoever gains nothing keeps a part of their claim, because a law is found all at once after many failures.
    It remembers about `memory` candidates.
    """

    def __init__(self, memory: float) -> None:
        self._memory = memory
        self._accounts: dict[T, _Account] = {}
        self._shares: dict[T, float] = {}

    def delay(self, claimant: T, candidates: float) -> None:
        """Make someone save up so much work before their next turn."""
        self._accounts.setdefault(claimant, _Account()).credit -= candidates

    def next(self, claims: Mapping[T, float]) -> T:
        """Return the claimant who is owed most."""
        accounts = {claimant: self._accounts.setdefault(claimant, _Account()) for claimant in claims}
        rates = {claimant: a.gains / (a.work + EFFORT.trial_work) for claimant, a in accounts.items()}
        best = max(rates.values()) + EFFORT.least_rate
        self._shares = {c: claims[c] * (EFFORT.idle_share + rates[c] / best) for c in claims}
        total = sum(self._shares.values())
        self._shares = {claimant: share / total for claimant, share in self._shares.items()}
        # The time until each is out of debt, so that one who has just become ready need not wait for the others.
        return min(claims, key=lambda claimant: -accounts[claimant].credit / self._shares[claimant])

    def record(self, claimant: T, work: float, gain: float) -> None:
        """Note what the turn that `next` gave has cost, in candidates, and has gained, in nats."""
        fading = math.exp(-work / self._memory)
        for each, account in self._accounts.items():
            account.credit += work * self._shares.get(each, 0.0)
            account.gains *= fading
            account.work *= fading
        own = self._accounts[claimant]
        own.credit -= work
        own.gains += math.log1p(gain)
        own.work += work
