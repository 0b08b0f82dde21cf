"""The hall of fame: the best candidates at each size."""

import math
from bisect import insort_left
from collections import defaultdict
from operator import attrgetter

from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import BREEDING


class HallOfFame:
    """Forms of raw and of standardised inputs have places of their own, so that neither kind dies out early.

    An exact form may be longer than `max_nodes`, since it shrinks once its constants are snapped to 1.
    """

    def __init__(self, max_nodes: int) -> None:
        self.max_nodes = max_nodes
        # By rising score.
        self.members: list[Candidate] = []
        self._on: dict[Rows, list[Candidate]] = defaultdict(list)
        self._places: dict[tuple[Rows, int], list[Candidate]] = defaultdict(list)
        longest = max_nodes + BREEDING.spare_nodes
        self._bars: dict[Rows, list[float]] = defaultdict(lambda: [math.inf] * (longest + 1))

    @property
    def leader(self) -> Candidate:
        return self.members[0]

    def on(self, rows: Rows) -> list[Candidate]:
        """Return the members that read these rows, the best first."""
        return self._on[rows]

    def front(self) -> list[Candidate]:
        """Return the members that fit better than every shorter one, the closest first."""
        front: list[Candidate] = []
        for member in sorted(self.members, key=lambda member: member.size):
            if not front or (member.size > front[-1].size and member.error < front[-1].error):
                front.append(member)
        return front[::-1]

    def threshold(self, rows: Rows, size: int) -> float:
        """Return the least error within this size."""
        bars = self._bars[rows]
        return bars[max(0, min(size, len(bars) - 1))]

    def may_take(self, rows: Rows, size: int, error: float) -> bool:
        """Whether a form is close enough to the front to be worth scoring, and is not a member in another spelling."""
        if error <= rows.exact:
            return size <= self.max_nodes + BREEDING.spare_nodes
        if size > self.max_nodes or error > self.threshold(rows, max(size * 2 // 3, size - 6)):
            return False
        return all(abs(rival.error / error - 1) > 1e-4 for rival in self._places[rows, size] if rival.error)

    def has_room_for(self, candidate: Candidate) -> bool:
        """Whether it would be among the best of its size."""
        rivals = self._places[candidate.rows, candidate.size]
        worst = rivals[-1].score if len(rivals) == BREEDING.kept_of_each_size else math.inf
        is_finite = candidate.score < math.inf
        return (
            is_finite
            and candidate.score <= worst
            and self.may_take(candidate.rows, candidate.size, candidate.error)
        )

    def add(self, candidate: Candidate) -> None:
        """Let a candidate in. Of equals the newest comes first, so that the spellings of an exact form can drift."""
        rivals, bars = self._places[candidate.rows, candidate.size], self._bars[candidate.rows]
        leaving = rivals[BREEDING.kept_of_each_size - 1 :]
        for ranked in (rivals, self._on[candidate.rows], self.members):
            for member in leaving:
                ranked.remove(member)
            insort_left(ranked, candidate, key=attrgetter("score"))
        # A form with a hazard must not bar sound ones, so it counts with the error that its excess length is worth.
        excess = max(candidate.length - BREEDING.usual_nats_a_node * candidate.size, 0.0)
        error = candidate.error * math.exp(min(2 * excess / candidate.rows.count, 50.0))
        bars[candidate.size :] = [min(threshold, error) for threshold in bars[candidate.size :]]

    def by_merit(self, members: list[Candidate], price: float) -> list[Candidate]:
        """Rank members as laws. Those have many inputs but few constants and functions, unlike approximations.

        Noise limits what any form can gain, so each part costs the share `price` of what has been gained so far.
        """
        errors = [max(member.validation, member.rows.exact) for member in self.members]
        price *= min(max(math.log(max(errors) / min(errors)), 2.0), 20.0)

        def merit(member: Candidate) -> float:
            parts = member.size + 2 * (member.parameters + member.functions)
            fit = math.log(max(member.validation, member.rows.exact))
            return fit + 2 * member.length * (not member.is_exact) / member.rows.count + price * parts

        return sorted(members, key=merit)

    def promising(self) -> list[Candidate]:
        """Return the few members that are likeliest to be the law: the best by score, and at two prices of size."""
        cheapest = (self.by_merit(self.members, BREEDING.usual_price / k)[0] for k in (1, 3))
        return list(dict.fromkeys([*self.members[:2], *cheapest]))
