"""How a fit came to its equation: each best equation on the way, and the move that made it."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from symlab.engine.method import Improvement
from symlab.errors import InputError
from symlab.expression.formula import parse_formula
from symlab.model import Equation
from symlab.study.results import Results
from symlab.study.storage.keys import FitKey

# What each proposer of the refined method does, and each genetic operator of the paper's.
MOVES = {
    "first guesses": "A first guess, from quick regressions.",
    "starts": "One of the equations that you gave to begin from.",
    "quick regressions": "A regression on power laws and short sums of monomials.",
    "thorough regressions": "A regression on many monomials, their ratios and their functions.",
    "random regressions": "A regression on terms that were drawn at random.",
    "pursuit": "Terms were added one at a time, each the one that explained the most.",
    "peaks": "A line shape was added where the rows stood out from the background.",
    "angles": "An input was tried as an angle.",
    "waves": "A periodogram of the residuals showed a wave.",
    "ratios": "A ratio of polynomials was fitted.",
    "mutation": "One part of a good equation was changed, and its constants were fitted again.",
    "annealing": "A chain of small changes, some for the worse, led to a better form.",
    "short terms": "A chain of small changes to a sum of short terms.",
    "standardised annealing": "A chain of small changes to a form in standardised inputs.",
    "mimics": "A function was exchanged for another of nearly the same shape.",
    "substitutions": "Every function was tried at every place, and this one fitted best.",
    "shortening": "A shorter way to write nearly the same curve.",
    "fresh starts": "A small search began anew from a single guess.",
    "reduction": "The law was sought as a monomial times a function of fewer variables.",
    "separation": "The target proved to be a sum or a product of parts, and each was solved alone.",
    "replacement": "One term was taken out, and a better one was sought for what the others left.",
    "readmission": "An input that had been set aside turned out to matter.",
    "seeds": "Plain shapes were tried in the template's holes.",
    "backfitting": "The template was solved for one hole, and that hole was searched alone.",
    "random": "A random tree of the first generation.",
    "crossover": "Crossover: a subtree of one parent replaced a subtree of another.",
    "subtree mutation": "Subtree mutation: a subtree was replaced by a random one.",
    "hoist mutation": "Hoist mutation: a subtree was replaced by one of its own branches.",
    "point mutation": "Point mutation: single nodes were replaced at random.",
    "reproduction": "Reproduction: an earlier program was copied unchanged.",
}


class SearchStep(NamedTuple):
    """`error` is on the training rows, in the target's units. The last step is the fit's result."""

    when: str
    move: str
    equation: Equation
    error: float | None


def steps_of(results: Results, key: FitKey) -> list[SearchStep]:
    """Return the steps of one fit. One that was stored without a trace has only its result."""
    fit, steps = results.fit_store.fit(key), []
    for each in fit.trace:
        when = f"Generation {each.candidates:,}" if each.program else f"After {each.candidates:,} candidates"
        when = when if each.candidates else "Among the first guesses"
        with suppress(InputError):
            move = MOVES.get(each.proposer, f"Proposed by: {each.proposer}.")
            steps.append(SearchStep(when, move, _equation(each, fit.equation), each.error))
    if not steps or steps[-1].equation.program != fit.equation.program:
        move = "The best equations were fitted once more, and this one was picked and tidied."
        steps.append(SearchStep("In the end", move * (not results.is_evolved), fit.equation, None))
    return steps


def _equation(improvement: Improvement, result: Equation) -> Equation:
    if improvement.program:
        return result.with_program(improvement.program)
    formula = parse_formula(improvement.formula, result.columns, (), result.definitions)
    if formula.unknowns:
        raise InputError("The step reads names that are no columns.")
    return replace(result.with_program(formula.program), scaling=None)
