"""The merge's two proposers: one builds forms from the skeletons, and one tries other functions in them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.mutations.substitution import FUNCTIONS, substitutions
from symlab.engine.refined.proposer import Proposer
from symlab.engine.refined.proposers.breeding import law_like_parent
from symlab.expression.algebra import simplify
from symlab.expression.forms import Sum
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.merge.continuation import continued_forms
from symlab.skeletons.surrogate.surface import ResponseSurface

# What it costs, in candidates, to continue one curve.
_WORK = 50
# The nodes of the longest form that is changed, and the rows and starts on which a new function is placed.
_LONGEST, _ROWS, _PLACINGS = 35, 256, 24
# Every change is fitted for a few rounds, and the best few are offered.
_ROUNDS, _OFFERED = 10, 12


class SkeletonMerge(Proposer):
    """Follows one curve of a skeleton after another into all the variables."""

    name, share = "skeleton merge", 20.0

    def __init__(self, surface: ResponseSurface, explanations: Sequence[Explanation]) -> None:
        self._surface, self._explanations, self._has_ended = surface, explanations, False

    def open(self, search: SearchLoop) -> None:
        # The skeletons are those of the user's problem, and say nothing of a smaller one.
        self._has_ended = search.depth > 0
        self._forms: Iterator[Sum] = continued_forms(self._surface, self._explanations, search.rng)

    def is_ready(self, search: SearchLoop) -> bool:
        """Even a form that is exact may be a long approximation, which a skeleton says more briefly."""
        return not self._has_ended and (search.prospects.hope > 0 or not search.hall.leader.is_exact)

    def is_owed_a_turn(self, search: SearchLoop) -> bool:
        return not (self._has_ended or search.hall.leader.is_exact)

    def propose(self, search: SearchLoop) -> None:
        search.spend(_WORK)
        form = next(self._forms, None)
        self._has_ended = form is None
        if form:
            search.offer_given(form)


class Substitutions(Proposer):
    """Tries every function at every place of a short form, since more terms can hide a wrong function."""

    name, share, delay = "substitutions", 2.0, 30.0

    def __init__(self) -> None:
        self._changed: set[Candidate] = set()

    def propose(self, search: SearchLoop) -> None:
        parent = law_like_parent(search)
        if parent in self._changed or parent.size > _LONGEST:
            return
        self._changed.add(parent)
        rows = parent.rows.subset(_ROWS, search.rng)
        curves = Curves(rows.X, rows.y[None], rows.weights[None])
        screened: list[tuple[float, int, Sum]] = []
        for place in substitutions(parent.form):
            for function in FUNCTIONS:
                form, starts = place.starts(function, rows.inputs, _PLACINGS, search.rng)
                tape = FormTape(form)
                tape.constants = starts[curves.screen(tape, starts).argmin()]
                screened.append((tape.descend(rows.cost, _ROUNDS).misfit, len(screened), tape.form))
        search.spend(len(screened) / 2)
        for *_, form in sorted(screened)[:_OFFERED]:
            with suppress(*FAILURES):
                search.offer(simplify(form, rows.grammar), parent)
