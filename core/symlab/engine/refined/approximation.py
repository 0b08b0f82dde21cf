"""A search for an approximation to an exact table: errors are relative, and constants are fitted for the worst row."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import NO_NOISE, FrontPoint, Outcome
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.hall_of_fame import HallOfFame
from symlab.engine.refined.hazards import Probes
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.training import Training
from symlab.engine.refined.tuning import HAZARDS
from symlab.engine.refined.writing import as_written, named_form
from symlab.expression.forms import inputs
from symlab.fitting.cost import Cost
from symlab.fitting.formulas.found import to_the_step
from symlab.fitting.tape import FormTape, ProgramTape
from symlab.likelihoods import Measurements
from symlab.likelihoods.exactness import has_zero, reference_sizes, worst_error
from symlab.likelihoods.kinds import AUTO
from symlab.model import Equation

_LAWSON_ROUNDS, _MOST_ROWS = 60, 20_000
# Where there are no rows, a form is compared with the median of so many longer ones.
_WITNESSES = 9
# Between the rows an error can be larger than on them, the more so the fewer rows each constant has.
_MARGIN, _MARGIN_FOR_FEW_ROWS = 1.03, 4.0
# The worst error of a good approximation is up to so many times its root mean square.
_WORST_TO_USUAL = 1.3, 4.0


class RelativeErrors:
    """Takes the place of `SearchNoise`. No row is an outlier, and each error counts against its row's size."""

    asked = kind = AUTO

    def __init__(self, plain: Rows) -> None:
        sizes = reference_sizes(plain.y)
        self.rows = replace(
            plain, sigma=sizes, knee=math.inf if has_zero(plain.y) else 1e-3 * float(sizes.min())
        )

    def revise(self, candidates: Iterable[Candidate], values: Callable[[Candidate, Rows], Floats]) -> bool:
        return False

    def cost(self, X: Floats, measured: Measurements, curve: Floats) -> Cost:
        return Cost.of(X, measured.y, reference_sizes(measured.y))


def usual_error(rows: Rows, error: float) -> float:
    """Return the root mean square of a form's relative errors."""
    return math.sqrt(error / rows.count) / float(rows.weights[0] * rows.sigma[0])


def floor_for(rows: Rows, tolerance: float) -> float:
    """Return the error of a form that surely meets the tolerance, below which little is to be gained."""
    return (tolerance / _WORST_TO_USUAL[1] / usual_error(rows, 1.0)) ** 2


class ToleranceRule:
    """Picks the shortest form whose worst error is under the tolerance, or without one, the best by score."""

    def __init__(
        self, training: Training, tolerance: float | None, admits: Callable[[Equation], bool]
    ) -> None:
        self._training, self._tolerance, self._admits = training, tolerance, admits
        self._sizes, self._known = reference_sizes(training.measured.y), dict[Candidate, FrontPoint | None]()

    def is_met(self, hall: HallOfFame) -> bool:
        return any(self._meets(point) for point in self._points(self._near(hall)))

    def choose(self, hall: HallOfFame) -> Outcome:
        points = sorted(self._points([*hall.front(), *self._near(hall), hall.leader]), key=_by_size)
        if not points:
            raise ArithmeticError("no form has a value on every row")
        leader = self._known[hall.leader] if self._tolerance is None else None
        closest, meeting = sorted(points, key=lambda point: point.error), list(filter(self._meets, points))
        holding = (point for point in meeting if self._holds_between(point, meeting[::-1][:_WITNESSES]))
        pick = leader or next(holding, (meeting or closest)[0])
        front: list[FrontPoint] = []
        for point in points:
            is_shadowed = point.equation.nodes == pick.equation.nodes and point is not pick
            if point is pick or not (is_shadowed or (front and point.error >= front[-1].error)):
                front.append(point)
        return Outcome(pick.equation, tuple(front), remarks=(NO_NOISE,) * (self._tolerance is None))

    def _near(self, hall: HallOfFame) -> list[Candidate]:
        """Return the shortest members that may meet the tolerance, up to the first that does."""
        found, most = [], (self._tolerance or 0.0) / _WORST_TO_USUAL[0]
        for member in sorted(hall.members, key=lambda member: (member.size, member.error)):
            if usual_error(member.rows, member.error) < most:
                found.append(member)
                if any(map(self._meets, self._points([member]))):
                    break
        return found

    def _meets(self, point: FrontPoint) -> bool:
        crowding = len(point.equation.values) * len(point.equation.variables) ** 2 / len(self._sizes)
        return point.error * (_MARGIN + _MARGIN_FOR_FEW_ROWS * crowding) <= (self._tolerance or 0.0)

    def _holds_between(self, point: FrontPoint, witnesses: list[FrontPoint]) -> bool:
        """Whether a form also agrees with longer ones where there are no rows, as in the corners of their box."""
        X, y = self._training.X, self._training.measured.y
        shares = np.random.default_rng(0).uniform(-0.15, 1.15, (_MOST_ROWS, X.shape[1])).clip(0, 1)
        probes = X.min(axis=0) + np.ptp(X, axis=0) * shares
        reference = np.median([each.equation.predict(probes) for each in witnesses], axis=0)
        misses = np.abs(point.equation.predict(probes) - reference) / reference_sizes(reference, y)
        return not (misses > (self._tolerance or 0.0)).any()

    def _points(self, candidates: Iterable[Candidate]) -> list[FrontPoint]:
        for candidate in (candidates := list(candidates)):
            if candidate not in self._known:
                self._known[candidate] = None
                with suppress(*FAILURES):
                    self._known[candidate] = self._for_the_worst_row(candidate)
        return [point for candidate in dict.fromkeys(candidates) if (point := self._known[candidate])]

    def _for_the_worst_row(self, candidate: Candidate) -> FrontPoint | None:
        """Lawson's algorithm: least squares, in which the rows that are missed most gain weight in each round."""
        hazard = candidate.rows.tool(Probes).hazard(FormTape(candidate.form), candidate.error)
        if hazard >= HAZARDS.pole and inputs(candidate.form) and not candidate.is_exact:
            return None
        (form, rows), training = as_written(candidate), self._training
        equation = named_form(form, rows.scales, training.columns)
        assert equation.parameters is not None
        some = slice(None, None, len(self._sizes) // _MOST_ROWS + 1)
        X, y = (
            equation.scaling.apply(training.X[some]) if equation.scaling else training.X[some],
            training.measured.y[some],
        )
        tape, cost = (
            ProgramTape(equation.program, equation.parameters.positions),
            Cost.of(X, y, self._sizes[some]),
        )
        weighted, shares, least, best = (
            replace(cost, table=cost.table.copy()),
            1.0 * (cost.table[-1] > 0),
            math.inf,
            None,
        )
        for _ in range(_LAWSON_ROUNDS):
            weighted.table[-1] = cost.table[-1] * np.sqrt(shares / shares.max() + 1e-6)
            tape.descend(weighted, 3, 1e-6, linear_first=False)
            misses = np.abs(tape.residuals(cost))
            if misses.max() < least:
                least, best = float(misses.max()), tape.parameters
            if not 0 < misses.max() < math.inf:
                break
            shares = shares * misses / misses.max()
        if best is None:
            return None
        tape.parameters = best
        # A constant keeps the digits that move the worst row by more than a hundredth of its error.
        reach = np.abs(tape.linearise(cost).slopes).max(axis=1, initial=0) * max(len(best), 1)
        tape.parameters = np.array(to_the_step(best, 0.02 * least / reach))
        fitted = replace(equation.parameters, numbers=tuple(tape.parameters.tolist()))
        equation = replace(equation, program=tape.program, parameters=fitted)
        error = worst_error((equation.predict(training.X) - training.measured.y) / self._sizes).size
        return FrontPoint(equation, error) if error < math.inf and self._admits(equation) else None


def _by_size(point: FrontPoint) -> tuple[int, float]:
    return point.equation.nodes, point.error
