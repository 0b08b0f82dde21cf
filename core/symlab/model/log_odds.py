"""A probability, written as the logistic function of its log-odds."""

from dataclasses import replace

from symlab.expression.program import Program
from symlab.model.equation import Equation

_BEFORE, _AFTER = (1.0, 1.0), ("neg", "exp", "add", "div")


def as_probability(log_odds: Equation) -> Equation:
    """Return 1/(1 + exp(-f)), with the parameters and the noise of f."""
    return _moved(log_odds, Program((*_BEFORE, *log_odds.program.postfix, *_AFTER)), len(_BEFORE))


def log_odds_of(probability: Equation) -> Equation | None:
    """Undo `as_probability`, or return None for an equation of another shape."""
    postfix = probability.program.postfix
    inside = Program(postfix[len(_BEFORE) : -len(_AFTER)])
    if (postfix[: len(_BEFORE)], postfix[-len(_AFTER) :]) != (_BEFORE, _AFTER):
        return None
    is_whole = probability.program.subtree_starts()[-len(_AFTER)] == len(_BEFORE)
    return _moved(probability, inside, -len(_BEFORE)) if is_whole else None


def _moved(equation: Equation, program: Program, shift: int) -> Equation:
    fitted = equation.parameters
    if fitted:
        fitted = replace(
            fitted, positions=tuple(tuple(p + shift for p in places) for places in fitted.positions)
        )
    return replace(equation, program=program, parameters=fitted, unrounded=None)
