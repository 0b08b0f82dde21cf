"""A search for the log-odds of two classes, or of successes in trials: its rows, its noise and its writer.

Forms are fitted and scored by the binomial likelihood. Proposers that guess by least squares see the working response
of iteratively reweighted least squares, which is renewed as the leader improves.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.patterns import tiedness
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.scales import coarse
from symlab.engine.refined.surveys import with_plain_terms
from symlab.engine.refined.training import Training
from symlab.engine.refined.writing import SumWriter, as_written, constant_names, named_form
from symlab.expression.algebra import opened
from symlab.expression.forms import Term
from symlab.expression.program import Program, Variable
from symlab.expression.terms import sum_of
from symlab.fitting.cost import Cost
from symlab.fitting.covariance import covariance_from, shifts_from
from symlab.fitting.formulas.found import to_the_step
from symlab.fitting.logistic import logistic_regression
from symlab.fitting.tape import FormTape, ProgramTape
from symlab.likelihoods import Measurements
from symlab.likelihoods.choice import first_guess
from symlab.likelihoods.kinds import AUTO
from symlab.model import Equation, Parameters, Scaling

# Each outcome is taken to be wrong with this chance over the number of rows, so that weights stay finite.
_DOUBT = 0.1
# The working response is taken at log-odds no larger than this, and is renewed once the deviance falls by this share.
_SURE, _RENEWAL = 4.0, 0.15
_FIRTH_ROUNDS, _MOST_ROWS_FOR_FIRTH = 4, 20_000
# A form that was picked from thousands does worse on new rows, by about this share of its description's length.
# A feature of a logistic regression must gain so much of -ln L.
_OPTIMISM, _PRICE_OF_A_FEATURE = 0.35, 0.3


def _probability(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def _trials(measured: Measurements) -> Floats:
    return np.ones(len(measured)) if measured.weights is None else measured.weights


def _shares(measured: Measurements) -> Floats:
    doubt = _DOUBT / max(_trials(measured).sum(), 1.0)
    return np.clip(measured.y, doubt, 1 - doubt)


@dataclass(frozen=True, eq=False, kw_only=True)
class LogOddsRows(Rows):
    """Each row is a share of successes in so many trials. `y` and `sigma` are the working response and its scatter."""

    shares: Floats
    trials: Floats

    def around(self, log_odds: Floats) -> "LogOddsRows":
        """Return the rows with the working response at these values."""
        log_odds = np.clip(np.nan_to_num(log_odds), -_SURE, _SURE)
        variance = _probability(log_odds) * _probability(-log_odds)
        y = log_odds + (self.shares - _probability(log_odds)) / variance
        return replace(self, y=y.round(6), sigma=((variance * self.trials) ** -0.5).round(9))

    def take(self, rows: np.ndarray) -> Rows:
        return replace(super().take(rows), shares=self.shares[rows], trials=self.trials[rows])  # type: ignore[call-arg]

    def in_logarithms(self, tails: float) -> Rows:
        return self

    @cached_property
    def cost(self) -> Cost:
        return Cost.of_log_odds(self.X, self.shares, self.trials / self._unit**2)

    def residuals(self, predicted: Floats) -> Floats:
        return (
            np.sign(self.shares - _probability(predicted)) * np.sqrt(self._deviances(predicted)) / self._unit
        )

    def rmse(self, error: float) -> float:
        """Return the log-loss: the deviance for each trial, halved."""
        return error * self._unit**2 / 2 / float(self.trials.sum())

    @cached_property
    def usual_log_odds(self) -> float:
        share = np.average(self.shares, weights=self.trials)
        return math.log(share / (1 - share))

    @cached_property
    def _unit(self) -> float:
        return math.sqrt(self._deviances(np.array(self.usual_log_odds)).sum()) or 1.0

    def _deviances(self, log_odds: Floats) -> Floats:
        y = self.shares
        half = np.logaddexp(0, log_odds) - y * log_odds + y * np.log(y) + (1 - y) * np.log1p(-y)
        return 2 * self.trials * np.abs(half)


def draw_both_classes(training: Training, count: int, rng: Generator) -> Ints:
    """As `Training.draw`, with up to half the rows from a rare class. That moves only the log-odds' constant term."""
    y = training.measured.y
    if len(y) <= count or not np.isin(y, (0, 1)).all():
        return training.draw(count, rng)
    rare, common = sorted((rng.permutation(np.flatnonzero(y == each)) for each in (0, 1)), key=len)
    drawn = np.sort(np.r_[rare[: count // 2], common[: count - min(len(rare), count // 2)]])
    return drawn[np.argsort(training.folds(drawn), kind="stable")]


class LogOddsNoise:
    """Takes the place of `SearchNoise`. The likelihood is known, and only the working response changes."""

    asked = kind = AUTO

    def __init__(self, training: Training, drawn: Ints) -> None:
        measured = training.measured[drawn]
        # Log-odds have no unit, and the scales of a target of ±1 leave them as they are.
        plain = training.rows(drawn, np.resize([-1.0, 0.0, 1.0], len(drawn)))
        alike = plain.X, plain.y, plain.sigma, plain.folds, plain.scales, plain.exact
        rows = LogOddsRows(*alike, is_known=True, shares=_shares(measured), trials=coarse(_trials(measured)))
        self.rows, self._error = rows.around(np.full(rows.count, rows.usual_log_odds)), 1.0

    def revise(self, candidates: Iterable[Candidate], values: Callable[[Candidate, Rows], Floats]) -> bool:
        best = min(candidates, key=lambda candidate: candidate.score)
        if not best.error < (1 - _RENEWAL) * self._error:
            return False
        self.rows, self._error = self.rows.around(values(best, self.rows)), best.error
        return True

    def cost(self, X: Floats, measured: Measurements, curve: Floats) -> Cost:
        return Cost.of_log_odds(X, _shares(measured), _trials(measured))


class LogOddsWriter(SumWriter):
    """Writes the log-odds. The last fit is Firth's (Biometrika 80, 1993), which stays finite if classes never mix."""

    def __init__(self, training: Training, is_resampled: bool) -> None:
        self._training, self._is_resampled = training, is_resampled

    def equation(self, candidate: Candidate) -> Equation:
        form, rows = as_written(candidate)
        return rows.scales.equation(self._for_every_row(form, rows).form, self._training.columns)

    def entrants(self, finalists: list[Candidate], max_nodes: int) -> tuple[list[Candidate], float]:
        """Features that move together may each matter a little, as in any survey."""
        entrants, leniency = list(finalists), finalists[0].rows.tool(tiedness)
        for finalist in finalists if leniency else ():
            with suppress(*FAILURES):
                entrants += filter(None, [with_plain_terms(finalist, max_nodes)])
        return entrants, leniency

    def polished(self, candidate: Candidate) -> Candidate:
        return candidate

    def finished(self, candidate: Candidate, max_nodes: int) -> Iterator[Equation]:
        """Where features move together, a shrunk sum of many may predict better than any short form."""
        rows = candidate.rows
        if isinstance(rows, LogOddsRows) and rows.tool(tiedness) and not self._is_resampled:
            equation, loss = self._shrunk_sum(max_nodes)
            own = (
                rows.rmse(candidate.error) * rows.trials.sum()
                + _OPTIMISM * candidate.length
                + candidate.parameters
            )
            if loss < own and equation.variables:
                yield equation
        yield from super().finished(candidate, max_nodes)

    def _shrunk_sum(self, max_nodes: int) -> tuple[Equation, float]:
        """Return the logistic regression on as many features as fit in, and its -ln L on rows that it leaves out."""
        training, measured = self._training, self._training.measured
        scaling, kept = Scaling.standard(training.X), np.flatnonzero(np.ptp(training.X, axis=0))
        X, fits = scaling.apply(training.X), []
        while len(kept):
            fit = logistic_regression(X[:, kept], measured.y, _trials(measured))
            if 4 * len(kept) + 1 <= max_nodes:
                fits.append((fit.left_out_loss + _PRICE_OF_A_FEATURE * len(kept), kept, fit))
            strengths = (np.abs(fit.weights) / np.sqrt(fit.covariance.diagonal()))[1:]
            kept = np.sort(kept[np.argsort(strengths)[max(len(kept) // 20, 1) :]])
        loss, kept, fit = min(fits, key=lambda each: each[0]) if fits else (math.inf, kept, fit)
        to_raw = np.diag(np.r_[1.0, 1 / np.take(scaling.scale, kept)])
        to_raw[0, 1:] = -np.take(scaling.center, kept) * to_raw.diagonal()[1:]
        spread = to_raw @ fit.covariance[: len(to_raw), : len(to_raw)] @ to_raw.T
        steps = 0.01 / np.r_[1.0, np.abs(training.X[:, kept]).max(axis=0)] / len(to_raw)
        numbers = to_the_step(to_raw @ fit.weights[: len(to_raw)], steps)
        terms = [
            Program((weight, Variable(int(index)), "mul"))
            for weight, index in zip(numbers[1:], kept, strict=True)
        ]
        places = ((0,), *((1 + 4 * k,) for k in range(len(kept))))
        names = constant_names(len(places), training.columns)
        fitted = Parameters(names, tuple(numbers), places, tuple(map(tuple, spread.tolist())))
        program = sum_of([Program.constant(numbers[0]), *terms])
        return Equation(program, training.columns, None, fitted, first_guess(measured).noise), loss

    def _for_every_row(self, form: tuple[Term, ...], rows: Rows) -> FormTape:
        if not self._is_resampled:
            return FormTape(form)
        tape, measured = (
            FormTape(opened(form) + (Term(0.0),) * all(t.factors for t in opened(form))),
            self._training.measured,
        )
        inputs = rows.scales.inputs(self._training.X)
        tape.hold_ones().descend(Cost.of_log_odds(inputs, _shares(measured), _trials(measured)), 20, 1e-6)
        return tape

    def _fitted(self, candidate: Candidate) -> Equation:
        (form, rows), measured = as_written(candidate), self._training.measured
        equation = named_form(self._for_every_row(form, rows).form, rows.scales, self._training.columns)
        assert equation.parameters is not None
        tape, X = ProgramTape(equation.program, equation.parameters.positions), self._training.X
        X, shares, trials = (
            equation.scaling.apply(X) if equation.scaling else X,
            _shares(measured),
            _trials(measured),
        )
        added = np.zeros(len(X))
        for _ in range(_FIRTH_ROUNDS if len(X) <= _MOST_ROWS_FOR_FIRTH else 1):
            cost = Cost.of_log_odds(X, (shares * trials + added / 2) / (trials + added), trials + added)
            if tape.descend(cost, 50, 1e-10, linear_first=False).misfit == math.inf:
                raise ArithmeticError("the log-odds have no value on some row")
            log_odds = tape.values(cost.table)[: len(X)]
            variances = np.maximum(_probability(log_odds) * _probability(-log_odds), 1e-200) * trials
            fisher = Cost.of(X, log_odds, variances**-0.5)
            information = tape.information(fisher)
            if len(X) <= _MOST_ROWS_FOR_FIRTH:
                added = (
                    (shifts_from(information, True)[0] @ tape.linearise(fisher).slopes[:, : len(X)]) ** 2
                ).sum(axis=0)
        tape.parameters = np.array(to_the_step(tape.parameters, 0.1 / np.sqrt(information.diagonal())))
        spread = tuple(map(tuple, covariance_from(*shifts_from(information)).tolist()))
        fitted = replace(equation.parameters, numbers=tuple(tape.parameters.tolist()), covariance=spread)
        return replace(equation, program=tape.program, parameters=fitted, noise=first_guess(measured).noise)
