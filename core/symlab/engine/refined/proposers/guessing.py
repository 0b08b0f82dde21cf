"""Proposers that guess a form from the rows, without a parent."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.initializers.rational import RationalGuesses
from symlab.engine.refined.initializers.regressions import Regressions
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.mutations.edits import Edits
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.proposer import OpeningProposer, Proposer
from symlab.engine.refined.rows import Rows
from symlab.expression.forms import Sum

# What a regression costs, in candidates.
_REGRESSION_WORK = 2
_GUESSES_AT_A_START = 8
_MOST_INPUTS_WITH_ANGLES, _MOST_RATIONAL_INPUTS = 8, 4


def _regressions(search: SearchLoop, rows: Rows) -> Regressions:
    return rows.tool(Regressions, search.rng)


def _offer_each(search: SearchLoop, rows: Rows, guesses: Iterable[Callable[[], Sum]]) -> None:
    """Offer guesses until one is exact. One that fails does not end the others."""
    for guess in guesses:
        if search.hall.leader.is_exact:
            break
        search.spend(_REGRESSION_WORK)
        with suppress(*FAILURES):
            search.offer(guess(), rows=rows, wanted=0.0)


class Starts(OpeningProposer):
    """The equations that the user gave to begin from. Their constants may be rough, so each is tried with several."""

    name = "starts"

    def __init__(self, forms: Sequence[Sum]) -> None:
        self._forms = forms

    def open(self, search: SearchLoop) -> None:
        for rows in dict.fromkeys((*search.rows.origins, search.rows.standardised) if self._forms else ()):
            edits = Edits(rows, Chooser(search.rng))
            for given in self._forms:
                with suppress(*FAILURES):
                    search.offer(form := rows.scales.adopt(given, rows.scales.raw), rows=rows)
                    for _ in range(_GUESSES_AT_A_START):
                        search.offer(edits.perturb(form), rows=rows)


class QuickRegressions(OpeningProposer):
    """A power law, a sparse sum of monomials, and a monomial times a function of another."""

    name = "quick regressions"

    def open(self, search: SearchLoop) -> None:
        for rows in search.rows.origins:
            _offer_each(search, rows, _regressions(search, rows).quick())


class ThoroughRegressions(Proposer):
    """Sums of many more monomials, ratios of sums, switches and more functions, all in one turn."""

    name, share, delay = "thorough regressions", 10.0, 10.0

    def __init__(self) -> None:
        self._is_done = False

    def claim(self, search: SearchLoop) -> float:
        return self.share * search.prospects.hope**2 + 0.02

    def is_ready(self, search: SearchLoop) -> bool:
        return not self._is_done and super().is_ready(search)

    def propose(self, search: SearchLoop) -> None:
        self._is_done = True
        for rows in search.rows.origins:
            regressions = _regressions(search, rows)
            if members := search.hall.on(rows):
                regressions.trust(members[0].form)
            _offer_each(search, rows, regressions.thorough())


class RandomRegressions(Proposer):
    """A regression of a random kind, on random monomials."""

    name, share = "random regressions", 0.15

    def open(self, search: SearchLoop) -> None:
        """A search that has nothing else to begin from gets one guess."""
        if len(search.hall.members) == 1:
            regressions = _regressions(search, search.rows)
            search.offer(regressions.monomial() if search.rng.random() < 0.3 else regressions.draw())

    def propose(self, search: SearchLoop) -> None:
        rows = Chooser(search.rng).pick(search.rows.origins)
        _offer_each(search, rows, [_regressions(search, rows).draw])


class Angles(Proposer):
    """Takes one input or two for angles, and regresses on monomials of the others times waves."""

    name, share = "angles", 0.3

    def is_ready(self, search: SearchLoop) -> bool:
        has_waves = {"sin", "cos"} <= search.rows.grammar.functions
        return has_waves and len(search.rows.ranked) <= _MOST_INPUTS_WITH_ANGLES and super().is_ready(search)

    def propose(self, search: SearchLoop) -> None:
        _offer_each(search, search.rows, [_regressions(search, search.rows).angled])


class Ratios(Proposer):
    """Ratios of polynomials in a few inputs and in a function of one, whose slope is found first."""

    name, share = "ratios", 6.0

    def is_ready(self, search: SearchLoop) -> bool:
        return len(search.rows.ranked) <= _MOST_RATIONAL_INPUTS

    def propose(self, search: SearchLoop) -> None:
        guesses = search.rows.tool(RationalGuesses, search.rng)
        search.spend(1)
        # The first exact relation is seldom the shortest, and a related function may give a shorter one.
        search.offer(guesses.redraw() if search.hall.leader.is_exact else guesses.draw(), wanted=0.0)


class Mimics(Proposer):
    """Once a short form leaves only noise, every other function is matched to that form's own curve."""

    name, share, delay = "mimics", 4.0, 40.0
    _MOST_PARAMETERS = 4

    def __init__(self) -> None:
        self._mimicked: list[Candidate] = []

    def is_ready(self, search: SearchLoop) -> bool:
        leader = search.hall.leader
        is_new = all(
            leader.score < former.score - 2 for former in self._mimicked if former.rows is leader.rows
        )
        is_short = leader.parameters <= self._MOST_PARAMETERS and not leader.rows.scales.standard
        return is_new and is_short and not (leader.is_exact or search.has_pattern)

    def claim(self, search: SearchLoop) -> float:
        return self.share

    def propose(self, search: SearchLoop) -> None:
        self._mimicked.append(leader := search.hall.leader)
        offer = partial(search.offer, rows=leader.rows, wanted=0.0, as_written=True)
        for form in _regressions(search, leader.rows).like(leader.form):
            offer(form)
