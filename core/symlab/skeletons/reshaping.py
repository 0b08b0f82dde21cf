"""Changing a fitted tree: swapping a function, removing one, putting a new one around a part, or changing a factor.

The new part starts out close to the one that it replaces, so the rest of the fit is not lost. The same
changes serve one variable's sets and an equation in all the variables.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons import editing
from symlab.skeletons.fitting import Curves, Fitted, from_starts
from symlab.skeletons.sums import (
    FUNCTIONS,
    ONE,
    Call,
    Path,
    Power,
    Sum,
    Term,
    evaluate,
    replaced,
    walk,
    with_rows,
)
from symlab.skeletons.transformer.tokens import SEARCHED

_STARTS = 64
_DEEPEST = 3


class _Site(NamedTuple):
    """A part of a tree, the sum of which its replacement is a function, and how to put that in its place."""

    part: Sum
    argument: Sum
    functions: tuple[str, ...]
    put: Callable[[Sum], Sum]


def reshaped(tree: Sum, curves: Curves, rng: np.random.Generator, steps: int = 8) -> Iterator[Fitted]:
    """Yield a first fit of each tree that differs from this one by a function."""
    seen = {editing.outline(tree)}
    for site in _sites(with_rows(tree, np.arange(_STARTS))):
        part, argument = (_values(each, curves.X) for each in (site.part, site.argument))
        for function in site.functions:
            with np.errstate(all="ignore"):
                changed = editing.tidy(site.put(_imitation(function, site.argument, argument, part, rng)))
            outline = editing.outline(changed)
            if outline not in seen and max(_depths(changed)) <= _DEEPEST:
                seen.add(outline)
                fitted = from_starts(changed, curves, steps=steps)
                if not _has_idle_kink(fitted.tree, curves.X):
                    yield fitted


def rewired(tree: Sum, X: Floats) -> Iterator[Sum]:
    """Yield the trees in which one term has lost a factor, or has been multiplied or divided by a variable."""
    variables = [Power(variable, 1) for variable in sorted(_variables(tree))]
    extras: list[Power | Call] = [*variables, *(Call("inv", _alone(each)) for each in variables)]
    for path, _, terms in walk(tree):
        for index, term in enumerate(terms):
            old = term.factors
            fewer = [(*old[:place], *_lowered(factor), *old[place + 1 :]) for place, factor in enumerate(old)]
            for factors in (*fewer, *((*old, extra) for extra in extras if old)):
                was, now = (evaluate((Term(None, each),), X) for each in (old, factors))
                ratio = np.median(was / now)
                if factors and np.isfinite(ratio):
                    changed = Term(term.scale * ratio, factors)
                    yield editing.tidy(replaced(tree, path, (*terms[:index], changed, *terms[index + 1 :])))


def _lowered(factor: Power | Call) -> tuple[Power, ...]:
    """Return what is left of a factor that is taken away once."""
    if isinstance(factor, Power) and factor.exponent > 1:
        return (Power(factor.variable, factor.exponent - 1),)
    return ()


def _has_idle_kink(tree: Sum, X: Floats) -> bool:
    """Return whether it takes the absolute value of something that never changes sign."""
    arguments = (evaluate(terms, X) for _, function, terms in walk(tree) if function == "abs")
    return any(not np.any((values < 0).any(axis=1) & (values > 0).any(axis=1)) for values in arguments)


def _depths(tree: Sum, depth: int = 0) -> Iterator[int]:
    yield depth
    for call in (factor for term in tree for factor in term.factors if isinstance(factor, Call)):
        yield from _depths(call.argument, depth + (call.function != "group"))


def _sites(tree: Sum) -> Iterator[_Site]:
    for path, _, terms in walk(tree):
        for kind in (_bunches, _swaps, _tangles, _factors):
            yield from kind(tree, path, terms)


def _bunches(tree: Sum, path: Path, terms: Sum) -> Iterator[_Site]:
    """Yield a sum's terms: all of them, each alone, and all but each."""
    varying = [index for index, term in enumerate(terms) if term.factors]
    bunches = [varying, *([index] for index in varying)]
    bunches += [[each for each in varying if each != index] for index in varying]
    for bunch in dict.fromkeys(tuple(each) for each in bunches if each):
        part = tuple(terms[index] for index in bunch)
        yield _Site(part, part, SEARCHED, _putter(tree, path, terms, bunch, ()))


def _swaps(tree: Sum, path: Path, terms: Sum) -> Iterator[_Site]:
    """Yield each function and each higher power, which another function of the same argument may replace."""
    for index, (weight, factors) in enumerate(terms):
        for place, factor in enumerate(factors):
            put = _putter(
                tree, path, terms, (index,), (Term(weight, factors[:place] + factors[place + 1 :]),)
            )
            if isinstance(factor, Call) and factor.function != "group":
                argument = tuple(term for term in factor.argument if term.factors)
                others = tuple(each for each in SEARCHED if each != factor.function.split()[0])
                yield _Site(_alone(factor), argument, ("group", *others), put)
            elif isinstance(factor, Power) and factor.exponent > 1:
                yield _Site(_alone(factor), _alone(Power(factor.variable, 1)), SEARCHED, put)


def _alone(factor: Power | Call) -> Sum:
    return (Term(None, (factor,)),)


def _tangles(tree: Sum, path: Path, terms: Sum) -> Iterator[_Site]:
    """Yield all that a sum holds of one variable alone, which may be one function of it in disguise."""
    variables = [_variables((term,)) for term in terms]
    for variable in sorted(_variables(terms)):
        bunch = tuple(index for index, each in enumerate(variables) if each == {variable})
        part = tuple(terms[index] for index in bunch)
        if editing.size(part) > 3.5:
            yield _Site(part, _alone(Power(variable, 1)), SEARCHED, _putter(tree, path, terms, bunch, ()))


def _variables(tree: Sum) -> set[int]:
    factors = (factor for _, _, terms in walk(tree) for term in terms for factor in term.factors)
    return {factor.variable for factor in factors if isinstance(factor, Power)}


def _factors(tree: Sum, path: Path, terms: Sum) -> Iterator[_Site]:
    """Yield each factor of a product. A variable is taken out of all the terms that hold it, at once."""
    for variable in sorted({f.variable for term in terms for f in term.factors if isinstance(f, Power)}):
        quotients = {index: _divided(term, variable) for index, term in enumerate(terms)}
        rest = {index: term for index, term in quotients.items() if term}
        if any(term.factors for term in rest.values()):
            part = _alone(Power(variable, 1))
            yield _Site(part, part, SEARCHED, _putter(tree, path, terms, (*rest,), (*rest.values(),)))
    for index, (weight, factors) in enumerate(terms):
        for place, factor in enumerate(factors):
            if len(factors) > 1 and isinstance(factor, Call) and factor.function != "group":
                part, others = _alone(factor), factors[:place] + factors[place + 1 :]
                yield _Site(
                    part, part, SEARCHED, _putter(tree, path, terms, (index,), (Term(weight, others),))
                )


def _divided(term: Term, variable: int) -> Term | None:
    """Return the term with one power of the variable less, if it has one."""
    for place, factor in enumerate(term.factors):
        if isinstance(factor, Power) and factor.variable == variable:
            return Term(term.weight, (*term.factors[:place], *_lowered(factor), *term.factors[place + 1 :]))
    return None


def _putter(tree: Sum, path: Path, terms: Sum, bunch: tuple[int, ...], times: Sum) -> Callable[[Sum], Sum]:
    """Return what replaces some of a sum's terms by a new sum, multiplied by `times` if there is any."""
    kept = tuple(term for index, term in enumerate(terms) if index not in bunch)
    others = (Call("group", times),) if times else ()
    return lambda new: replaced(tree, path, (Term(ONE, (*others, Call("group", new))), *kept))


def _values(terms: Sum, X: Floats) -> Floats:
    """Return (starts, some rows), with a usual value wherever there is none."""
    values = evaluate(terms, X[:: max(1, len(X) // 64)])
    known = np.isfinite(values)
    usual = np.where(known, values, 0).sum(axis=1, keepdims=True) / (known.sum(axis=1, keepdims=True) + 1e-9)
    return np.broadcast_to(np.where(known, values, usual), (_STARTS, values.shape[1]))


def _imitation(function: str, terms: Sum, argument: Floats, part: Floats, rng: np.random.Generator) -> Sum:
    """Return `a*function(b*terms + c) + d` for random b and c, with the a and d that come closest to `part`."""
    scale, offset = _placing(function, argument, rng)
    values = FUNCTIONS[function][0](scale * argument + offset)
    mean = values.mean(axis=1, keepdims=True)
    weight = ((values - mean) * part).mean(axis=1, keepdims=True) / values.var(axis=1, keepdims=True)
    inner = (*(Term(scale * term.scale, term.factors) for term in terms), Term(offset))
    shift = part.mean(axis=1, keepdims=True) - weight * mean
    return Term(np.nan_to_num(weight), (Call(function, inner),)), Term(np.nan_to_num(shift))


def _placing(function: str, values: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return scales and offsets that lay the values over a stretch where the function bends."""

    def uniform(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (_STARTS, 1))

    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    span = np.exp(uniform(-0.7, 2.0)) if function in ("sin", "exp", "tanh") else ONE
    if function in ("log", "sqrt", "inv"):
        start = np.exp(uniform(-4, 1))
    else:
        start = -span * (uniform(-1, 2) if function in ("square", "cube") else uniform(0.05, 0.95))
        start += {"sin": np.pi, "tanh": 1.5}.get(function, 0) * uniform(-1, 1)
    rising = uniform(-1, 1) > 0 if function in ("exp", "log", "sqrt", "inv") else True
    scale = np.where(rising, span, -span) / (high - low + 1e-300)
    offset = start - scale * np.where(rising, low, high)
    return scale, np.where(uniform(0, 1) < 0.15, 0.0, offset)
