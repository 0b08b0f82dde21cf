"""Letting back in an input that screening has left out, once the leader is close enough to show its effect."""

import math
from dataclasses import replace

import numpy as np

from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.parts.gaps import orthonormal
from symlab.engine.refined.proposer import Proposer
from symlab.fitting.tape import FormTape
from symlab.likelihoods.outliers import ranks

_MOST_AT_ONCE, _HIGHEST_ORDER = 4, 8


class Readmission(Proposer):
    """Tests whether any of the leader's constants depends on an input that the search does without."""

    name, share = "readmission", 0.5

    def __init__(self) -> None:
        self._tested: Candidate | None = None

    def is_owed_a_turn(self, search: SearchLoop) -> bool:
        return self.is_ready(search)

    def is_ready(self, search: SearchLoop) -> bool:
        leader, rows = search.hall.leader, search.rows
        is_new = (
            not self._tested
            or self._tested.rows is not leader.rows
            or leader.error < 0.8 * self._tested.error
        )
        return is_new and len(rows.ranked) < rows.X.shape[1] and super().is_ready(search)

    def propose(self, search: SearchLoop) -> None:
        self._tested = leader = search.hall.leader
        rows, kept = search.rows, search.rows.ranked
        others = np.setdiff1d(np.arange(rows.X.shape[1]), kept)
        residuals, slopes = (
            each[..., : rows.count] for each in FormTape(leader.form).linearise(leader.rows.cost)
        )
        basis = orthonormal(slopes)
        pulls = np.vstack([slopes, rows.weights]) * (residuals - basis @ residuals @ basis)
        # Only what is new in an input counts: a noisy copy of one that was kept says nothing more than its noise.
        known, X = np.column_stack([np.ones(rows.count), rows.X[:, kept]]), rows.X[:, others]
        new = X - known @ np.linalg.lstsq(known, X)[0]
        new *= new.std(axis=0) > 1e-6 * X.std(axis=0)
        # Rao's score test for a slope, and for the first terms of a cosine series in the input's rank. It takes White's
        # variances, since a misfit is seldom even.
        angles = math.pi * (ranks(new.T).T + 0.5) / rows.count
        shapes = (new, *(np.cos(order * angles) for order in range(2, _HIGHEST_ORDER + 1)))
        evidence = np.max([(pulls @ u) ** 2 / (pulls**2 @ u**2 + 1e-300) for u in shapes], axis=(0, 1))
        search.spend(2)
        best = np.argsort(-evidence, kind="stable")[:_MOST_AT_ONCE]
        if len(
            found := others[best[evidence[best] > 2 * math.log(len(others) * len(pulls) * len(shapes)) + 9]]
        ):
            search.move_to(replace(rows, screened=np.append(kept, found)))
