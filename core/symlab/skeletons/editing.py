"""Small changes to a tree of sums: exact ones, and edits that a fit must then approve."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons.sums import FUNCTIONS, ONE, Call, Path, Power, Sum, Term, mapped, replaced, walk

# For these, f(a*u) = f(a)*f(u).
_MULTIPLICATIVE = ("group", "abs", "inv", "square", "cube", "sqrt")
_PARITY = {"sin": -1, "tanh": -1, "cos": 1, "log abs": 1, "sqrt abs": 1}


def shape(factors: Sequence[Power | Call]) -> tuple[Hashable, ...]:
    """Return what two products share when they differ only in their constants."""
    return tuple(f if isinstance(f, Power) else (f.function, outline(f.argument)) for f in factors)


def outline(tree: Sum) -> frozenset[Hashable]:
    """Return what two sums share when they differ only in their constants and the order of their terms."""
    shapes = [(term.weight is None, shape(term.factors)) for term in tree]
    return frozenset((each, shapes.count(each)) for each in shapes)


def size(tree: Sum) -> float:
    """Return its complexity: 1 for each constant and each function, and a little for each power."""
    total = 0.0
    for _, function, terms in walk(tree):
        powers = [f.exponent for term in terms for f in term.factors if isinstance(f, Power)]
        total += sum(term.weight is not None for term in terms) + (function not in ("", "group"))
        total += sum(0.3 + 0.1 * exponent for exponent in powers)
    return total


def length(tree: Sum) -> float:
    """Return its size, plus 1 for each higher power and each repeat of a variable, which mark a series."""
    powers = [f for _, _, terms in walk(tree) for term in terms for f in term.factors if isinstance(f, Power)]
    repeats = len(powers) - len({power.variable for power in powers})
    return size(tree) + repeats + sum(power.exponent > 1 for power in powers)


def tidy(tree: Sum) -> Sum:
    """Return an equal tree without needless brackets, functions of constants or repeated powers."""
    terms: dict[Hashable, Term] = {}
    for index, term in enumerate(part for whole in tree for part in _unbracketed(_tidy_term(whole))):
        key = index if any(isinstance(factor, Call) for factor in term.factors) else term.factors
        terms[key] = Term(terms[key].scale + term.scale, term.factors) if key in terms else term
    return tuple(sorted(terms.values(), key=_place_in_sum))


def _place_in_sum(term: Term) -> tuple[bool, bool, int]:
    """Sorts powers first, the highest leading, then functions, then the offset."""
    powers = [factor.exponent for factor in term.factors if isinstance(factor, Power)]
    return not term.factors, len(powers) < len(term.factors), -sum(powers)


def _unbracketed(term: Term) -> Sum:
    match term.factors:
        case (Call("group", inner),):
            return tuple(Term(term.scale * each.scale, each.factors) for each in inner)
    return (term,)


def _tidy_term(term: Term) -> Term:
    weight, pending = term.weight, list(term.factors)
    calls: list[Power | Call] = []
    exponents: dict[int, int] = {}
    while pending:
        factor = pending.pop(0)
        if isinstance(factor, Power):
            exponents[factor.variable] = exponents.get(factor.variable, 0) + factor.exponent
            continue
        scale, factors = _tidy_call(Call(factor.function, tidy(factor.argument)))
        if scale is not None:
            weight = scale if weight is None else weight * scale
        for each in factors:
            (pending if isinstance(each, Power) else calls).append(each)
    powers = [Power(*entry) for entry in sorted(exponents.items())]
    return Term(weight, (*powers, *calls))


def _tidy_call(call: Call) -> Term:
    """Return the call as a term, with any constant that can leave it taken out."""
    function, terms = FUNCTIONS[call.function][0], call.argument
    if not any(term.factors for term in terms):
        return Term(function(sum((term.scale for term in terms), np.zeros((1, 1)))))
    if call.function == "group" and len(terms) == 1:
        return terms[0]
    if call.function == "exp" and not terms[-1].factors:
        return Term(np.exp(terms[-1].scale), (Call("exp", terms[:-1]),))
    match call:
        case Call("sqrt", (Term(None, (Power(variable, 2),)),)):
            return Term(None, (Call("abs", (Term(None, (Power(variable, 1),)),)),))
        case Call("abs", (Term(None, (Power(_, 2 | 4),)) as even,)):
            return even
        case Call("square" | "cube", (Term(None, (Power(variable, exponent),)),)):
            return Term(None, (Power(variable, exponent * (2 if call.function == "square" else 3)),))
    lead = terms[0].scale
    if call.function in _MULTIPLICATIVE and can_lose_scale(call):
        rest = _tidy_call(Call(call.function, monic(terms)))
        return Term(function(lead) * rest.scale, rest.factors)
    return Term(None, (call,))


def can_lose_scale(call: Call) -> bool:
    """Return whether its argument stays in the function's domain when divided by its first weight."""
    lead = call.argument[0].scale
    allowed = lead > 0 if call.function in ("sqrt", "log") else lead != 0
    return bool(allowed.all()) and all(term.weight is not None for term in call.argument)


def monic(terms: Sum) -> Sum:
    """Return the sum divided by its first weight."""
    first, *rest = terms
    return Term(None, first.factors), *(Term(term.scale / first.scale, term.factors) for term in rest)


def with_monic_logarithms(tree: Sum) -> Sum:
    """Return a tidy tree's equal in which no logarithm has a scale that the offset beside it can take over."""

    def inside(factor: Power | Call) -> Power | Call:
        if isinstance(factor, Power):
            return factor
        return Call(factor.function, with_monic_logarithms(factor.argument))

    terms = [Term(term.weight, tuple(map(inside, term.factors))) for term in tree]
    has_offset = not all(term.factors for term in terms)
    for index, term in enumerate(terms):
        match term.factors:
            case (Call("log" | "log abs", inner) as call,) if has_offset and can_lose_scale(call):
                terms[index] = Term(term.weight, (Call(call.function, monic(inner)),))
                terms[-1] = Term(terms[-1].scale + term.scale * np.log(np.abs(inner[0].scale)))
    return tuple(terms)


def without(tree: Sum, path: Path, terms: Sum, index: int) -> Sum:
    return replaced(tree, path, terms[:index] + terms[index + 1 :])


def reductions(tree: Sum) -> Iterator[Sum]:
    """Yield the trees that are one term or one constant smaller. The outermost offset stays."""
    for path, function, terms in walk(tree):
        for index, term in enumerate(terms):
            has_company = sum(bool(each.factors) for each in terms) > 1
            if has_company if term.factors else function not in ("", "sin", "cos"):
                yield without(tree, path, terms, index)
    yield from rewritings(tree)


def extensions(tree: Sum) -> list[Sum]:
    """Return the tree with one more power of x in any of its sums."""
    return [
        replaced(tree, path, (Term(0 * ONE, (Power(0, exponent),)), *terms))
        for path, _, terms in walk(tree)
        for exponent in ((1, 2) if path else (1, 2, 3))
        if all(shape(term.factors) != (Power(0, exponent),) for term in terms)
    ]


def without_phases(tree: Sum) -> Iterator[Sum]:
    """Yield the trees in which a wave loses its phase, as a sine or a cosine, whichever is nearer."""
    for path, function, terms in walk(tree):
        if function in ("sin", "cos") and not terms[-1].factors:
            phase = terms[-1].scale + (function == "cos") * np.pi / 2
            for plain, share in (("sin", np.cos(phase)), ("cos", np.sin(phase))):
                if np.median(np.abs(share)) > 0.7:
                    yield _scaled(replaced(tree, path, terms[:-1], plain), path, np.copysign(1, share))


def rewritings(tree: Sum) -> Iterator[Sum]:
    """Yield the trees in which a sine loses its phase, or a logarithm the scale of its argument."""
    yield from without_phases(tree)
    for path, function, terms in walk(tree):
        if function == "log" and can_lose_scale(Call(function, terms)):
            offset = () if len(path) > 1 else (Term(0 * ONE),)
            yield (*replaced(tree, path, monic(terms)), *offset)


def _scaled(tree: Sum, path: Path, factor: Floats) -> Sum:
    """Return the tree in which the term that holds the call at `path` is multiplied by `factor`."""
    terms = next(terms for place, _, terms in walk(tree) if place == path[:-1])
    index = path[-1][0]
    term = Term(terms[index].scale * factor, terms[index].factors)
    return replaced(tree, path[:-1], (*terms[:index], term, *terms[index + 1 :]))


def readable(tree: Sum) -> Sum:
    """Return one curve's tree with arguments that start positive, phases within ±π, and ten digits."""

    def turn(term: Term) -> Term:
        turned = [_turned(f) if isinstance(f, Call) else (1, f) for f in term.factors]
        weight = term.scale * np.prod([sign for sign, _ in turned])
        return Term(ONE * float(f"{weight.item():.10g}"), tuple(factor for _, factor in turned))

    # The second pass rounds what the first has shifted.
    return mapped(mapped(tree, turn), turn)


def _turned(call: Call) -> tuple[int, Call]:
    """Return a sign and a call whose product is the given call."""
    function, terms = call
    sign = 1
    if terms[0].scale.item() < 0 and function in _PARITY:
        sign, terms = _PARITY[function], tuple(Term(-term.scale, term.factors) for term in terms)
    if function in ("sin", "cos") and not terms[-1].factors:
        turns = round(terms[-1].scale.item() / np.pi)
        sign, terms = sign * (-1) ** (turns % 2), (*terms[:-1], Term(terms[-1].scale - turns * np.pi))
    return sign, Call(function, terms)
