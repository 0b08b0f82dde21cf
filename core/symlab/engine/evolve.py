"""One fit, by any method."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from threadpoolctl import ThreadpoolController

from symlab.engine.classic.settings import CLASSIC, GPLEARN
from symlab.engine.method import Front, FrontPoint, Generation, Improvement, Method, Outcome, Problem, Recipe
from symlab.engine.refined.settings import REFINED
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.model import Equation

METHODS = {method.name: method for method in (REFINED, CLASSIC, GPLEARN)}

_SECONDS_BETWEEN_REPORTS = 1.0
# Forms differ mostly by their description length, which is a rough prior. So a rival's excess counts as if it were this
# many times smaller.
_DOUBT_OF_THE_PRIOR = 2.0


@dataclass(frozen=True)
class Fit:
    """What an evolution yielded. Its recipe with `generations = len(history)` gives it again."""

    equation: Equation
    front: Front
    history: tuple[Generation, ...]
    rivals: tuple[Equation, ...] = ()
    remarks: tuple[str, ...] = ()
    trace: tuple[Improvement, ...] = ()
    rival_excess: tuple[float, ...] = ()

    @property
    def probable_rivals(self) -> tuple[tuple[float, Equation], ...]:
        """Each rival with the probability that it, and not the chosen equation, is the true form."""
        odds = [math.exp(-max(excess, 0.0) / _DOUBT_OF_THE_PRIOR) for excess in self.rival_excess]
        return tuple((each / (1 + sum(odds)), rival) for each, rival in zip(odds, self.rivals, strict=False))


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f'There is no method "{name}". Choose from: {", ".join(METHODS)}.')
    return METHODS[name]


def fit(
    problem: Problem,
    recipe: Recipe,
    seed: int,
    progress: Callable[[Fit], None] | None = None,
    stop: Callable[[], bool] | None = None,
) -> Fit:
    """Evolve until the generations run out, the problem is solved, or `stop()` is true between two."""
    if problem.y.min() == problem.y.max() and not recipe.knowledge.binds_the_form:
        return _constant_fit(problem)
    evolution = find_method(recipe.method).start(problem, recipe, seed)
    history: list[Generation] = []
    next_report = 0.0
    with _thread_pools(recipe.method).limit(limits=1):
        while len(history) < recipe.values["generations"]:
            history.append(evolution.step())
            if evolution.solved or (stop and stop()):
                break
            if progress and time.monotonic() >= next_report:
                progress(_as_fit(evolution.peek(), history))
                next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        return _as_fit(evolution.finish(), history)


def _as_fit(outcome: Outcome, history: list[Generation]) -> Fit:
    return Fit(history=tuple(history), **outcome._asdict())


@cache
def _thread_pools(method: str) -> ThreadpoolController:
    """Find the BLAS libraries once a method has loaded its own; looking takes as long as a generation."""
    return ThreadpoolController()


def _constant_fit(problem: Problem) -> Fit:
    """Return the exact answer for a constant target, which random constants would only approach."""
    equation = Equation(Program.constant(problem.y[0]), problem.columns)
    return Fit(equation, (FrontPoint(equation, 0.0),), (Generation(0.0, 1, 1.0),))
