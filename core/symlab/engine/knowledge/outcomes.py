"""The front and the rivals around a pick, among equations that came from several searches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from symlab.engine.method import FrontPoint, Outcome
from symlab.engine.refined.tuning import PRIOR
from symlab.model import Equation

_MOST_RIVALS = 3
# Equations whose errors differ by less than this share are one function.
_SAME_ERROR = 1e-4


class Contender(NamedTuple):
    """An equation with its training error, and the nats that state it and its residuals."""

    equation: Equation
    error: float
    length: float


def outcome_of(
    pick: Contender, others: Sequence[Contender], admits: Callable[[Equation], bool] = lambda _: True
) -> Outcome:
    """Return the front and the rivals around the pick. What is both shorter and closer has lost on other grounds."""
    nodes = pick.equation.nodes
    standing = [
        e
        for e in others
        if e.equation.nodes != nodes and (e.error > pick.error) == (e.equation.nodes < nodes)
    ]
    front: list[Contender] = []
    for entry in sorted([pick, *standing], key=lambda each: (each.equation.nodes, each.error)):
        if entry is pick or ((not front or entry.error < front[-1].error) and admits(entry.equation)):
            front.append(entry)
    rivals = [pick]
    for entry in sorted(others, key=lambda each: each.length):
        is_new = all(abs(entry.error - rival.error) > _SAME_ERROR * rival.error for rival in rivals)
        is_new &= all(_shape(entry.equation) != _shape(rival.equation) for rival in rivals)
        if is_new and entry.length < pick.length + PRIOR.rivalry and admits(entry.equation):
            rivals.append(entry)
    points = tuple(FrontPoint(each.equation, each.error, each.length - pick.length) for each in front)
    return Outcome(pick.equation, points, tuple(each.equation for each in rivals[1 : 1 + _MOST_RIVALS]))


def _shape(equation: Equation) -> list:
    return [None if isinstance(node, float) else node for node in equation.program.postfix]
