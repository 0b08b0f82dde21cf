"""The loop's fitter for templates, and the equations that their candidates become."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.fitter import Proposal
from symlab.engine.refined.hall_of_fame import HallOfFame
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.noise import SearchNoise
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.templates.draft_fitter import DraftFitter, nats
from symlab.engine.refined.templates.drafts import FilledTemplate
from symlab.engine.refined.templates.groups import for_each_group, loosened, of_group, respelt
from symlab.engine.refined.templates.seeds import seed_drafts
from symlab.engine.refined.templates.tidying import shared, tidied
from symlab.engine.refined.training import Training
from symlab.engine.refined.writing import with_final_values
from symlab.errors import InputError
from symlab.expression.formula import Levels, Unknown
from symlab.model import Equation, Parameters

# Forms are compared on this many groups, and the pick is then fitted to all.
_GROUPS_COMPARED = 12
# A candidate is tidied if it is within this many nats of the best, and this many more for each parameter.
_WORTH_TIDYING, _SAVED_A_PARAMETER = 12.0, 3.0


def compared_rows(training: Training, known: Known, count: int, rng: Generator) -> Ints:
    """Return the rows that candidates are compared on, among which every group that counts has some."""
    if known.group is not None:
        column = training.X[:, known.group]
        labels, sizes = np.unique(column, return_counts=True)
        largest = labels[np.argsort(-sizes, kind="stable")[:_GROUPS_COMPARED]]
        parts = (
            rng.permutation(np.flatnonzero(column == label))[: count // len(largest)] for label in largest
        )
        return np.sort(np.concatenate(list(parts)))
    drawn = training.draw(count, rng)
    firsts = [np.unique(training.X[:, by], return_index=True)[1] for by in known.template.group_columns]
    return np.union1d(drawn, np.concatenate(firsts)) if firsts else drawn


def template_rows(training: Training, known: Known, drawn: Ints) -> Rows:
    """Return these rows in the user's units, in which the template is written."""
    rows, X = training.rows(drawn), known.inputs(training.X[drawn])
    positive = frozenset(np.flatnonzero(X.min(axis=0) > 0).tolist())
    scales = Scales.unscaled(X.shape[1], replace(training.grammar, positive=positive))
    # A group's own parameter cannot be judged with that group left out.
    folds = rows.folds * (not known.naming)
    varying = [i for i in rows.scales.order[rows.ranked].tolist() if i not in known.naming]
    screened = np.array(varying, dtype=np.int64)
    return replace(rows, X=X, y=training.measured.y[drawn], folds=folds, scales=scales, screened=screened)


class TemplateFitter:
    """Under a form for each group, a proposed draft has one group's values, unless it is meant as written."""

    def __init__(self, known: Known, levels: Levels, training: Training, noise: SearchNoise) -> None:
        self.known, self._levels, self._training, self._noise = known, levels, training, noise

    def on(self, rows: Rows) -> DraftFitter:
        return rows.tool(DraftFitter, self.known, self._levels)

    def first(self, rows: Rows) -> Candidate:
        for draft in self.seeds(rows):
            if found := self._fit(draft, rows, None):
                return tidied(self.on(rows), found)
        raise InputError(
            "The template has no value on some row, with any values of its parameters and holes that were "
            "tried; or it has more parameters than there are rows. Cut such rows, or change the template."
        )

    def seeds(self, rows: Rows) -> Iterator[FilledTemplate]:
        """Yield the template with plain shapes in its holes, and with guesses at its parameters."""
        fitter = self.on(rows)
        if self.known.group is not None:
            fitter = fitter.on(max(fitter.group_rows, key=len))
        return filter(None, map(fitter.guessed, seed_drafts(self.known, rows, self._levels)))

    def develop(self, proposal: Proposal, hall: HallOfFame) -> Iterator[Candidate]:
        fitter, draft, group = self.on(proposal.rows), proposal.form, self.known.group
        found = fitter.fit(draft) if proposal.as_written else self._fit(draft, proposal.rows, hall.leader)
        if not found:
            return
        is_close = nats(found) < nats(hall.leader) + _WORTH_TIDYING + _SAVED_A_PARAMETER * found.parameters
        # One that is far behind is tidied only so that it repeats no parameter of the template.
        if not (is_close or (group is None and draft.template.unknowns)):
            yield found
            return
        spellings = respelt(found.form, group, len(fitter.group_rows)) if group is not None else ()
        yield min(
            (tidied(fitter, each) for each in (found, *filter(None, map(fitter.fit, spellings)))), key=nats
        )

    def _fit(self, draft: FilledTemplate, rows: Rows, leader: Candidate | None) -> Candidate | None:
        fitter = self.on(rows)
        return fitter.fit(
            draft if self.known.group is None else for_each_group(fitter, loosened(draft), leader)
        )

    def refit(self, candidate: Candidate, rows: Rows) -> Candidate:
        if not (found := self.on(rows).fit(candidate.form)):
            raise ArithmeticError("a row has no value")
        return found

    def values(self, candidate: Candidate, rows: Rows) -> Floats:
        return self.on(rows).tape(candidate.form)[0].values(rows.cost.table)[: rows.count]

    def sketch(self, candidate: Candidate) -> Equation:
        return self._equation(candidate.form, self._levels)

    def equation(self, candidate: Candidate) -> Equation:
        if not (whole := self._whole):
            return self.sketch(candidate)
        return self._equation(for_each_group(whole, of_group(candidate.form, 0), None), whole.levels)

    def entrants(self, finalists: list[Candidate], max_nodes: int) -> tuple[list[Candidate], float]:
        return finalists, 0.0

    def polished(self, candidate: Candidate) -> Candidate:
        """It was tidied as it was fitted."""
        return candidate

    def finished(self, candidate: Candidate, max_nodes: int) -> Iterator[Equation]:
        """A group that was not looked at may have a value of its own where the others share one."""
        draft, whole = candidate.form, self._whole
        if whole and (found := whole.fit(for_each_group(whole, of_group(draft, 0), None))):
            draft = shared(whole, found).form
        elif whole:
            return
        simple = {abs(number.of_group(0)) for number in draft.numbers if number.price is not None}
        equation = self._equation(draft, whole.levels if whole else self._levels)
        yield with_final_values(equation, self._training, self._noise, simple)

    @property
    def _whole(self) -> DraftFitter | None:
        """The fitter on every row, if candidates are compared on only some of the groups."""
        training, searched = self._training, self._noise.rows
        if (levels := self.known.levels(training.X)) == self._levels:
            return None
        rows = template_rows(training, self.known, np.arange(len(training.X)))
        rows = (
            rows.in_logarithms(searched.tails)
            if searched.knee < np.inf
            else replace(rows, tails=searched.tails)
        )
        return DraftFitter(rows, self.known, levels)

    def _equation(self, draft: FilledTemplate, levels: Levels) -> Equation:
        """Return the draft over the problem's columns. Physical constants are parameters that are not fitted."""
        formula, constants, labels = draft.written.formula, self.known.constants, self.known.labels
        columns = formula.columns[: len(formula.columns) - len(constants)]
        over = replace(formula, columns=columns, unknowns=(*map(Unknown, constants), *formula.unknowns))
        program, positions = over.write_out(constants | draft.values(levels), levels)
        parameters = Parameters.unfitted(program, {name: where for name, where in positions.items() if where})
        variances = [0.0 if name in constants else np.inf for name in parameters.names]
        parameters = replace(parameters, covariance=tuple(map(tuple, np.diag(variances).tolist())))
        texts = {columns[i]: tuple(labels[i]) for i in over.used_columns if i in labels}
        return Equation(program, columns, None, parameters, None, texts, over.definitions)
