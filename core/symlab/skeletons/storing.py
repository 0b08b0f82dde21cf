"""An explanation as JSON, as a run stores it."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from symlab.expression.forms import Call, Factor, Sum, Term, bracket, call
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.ranking import ScoredSkeleton
from symlab.skeletons.sets import Sets
from symlab.skeletons.skeleton import Skeleton
from symlab.skeletons.transformer.tokens import EXPONENTS


def explanation_to_json(explanation: Explanation) -> str:
    """Return it as JSON. A term is [weight, factors], a factor [base, exponent], and a call [name, arguments]."""

    def plain(part: Any) -> Any:
        return (
            {each.name: getattr(part, each.name) for each in fields(part)}
            if is_dataclass(part)
            else part.tolist()
        )

    return json.dumps(explanation, default=plain)


def explanation_from_json(text: str | bytes) -> Explanation:
    stored = json.loads(text)
    if sets := stored["sets"]:
        arrays = {name: np.array(sets[name]) for name in ("x", "y", "anchors", "errors")}
        sets = Sets(**sets | arrays | {name: tuple(sets.get(name, ())) for name in ("columns", "groups")})
    candidates = tuple(
        ScoredSkeleton(_skeleton(each, len(sets.y)), each["score"], each["error"], each["correlation"])
        for each in stored["candidates"]
    )
    return Explanation(**stored | {"sets": sets, "candidates": candidates})


def _skeleton(candidate: dict[str, Any], sets: int) -> Skeleton:
    if "tree" in candidate:
        return Skeleton.of([_from_format_1(candidate["tree"], index) for index in range(sets)]).tidied()
    return Skeleton(_form(candidate["fitted"]["form"]), np.array(candidate["fitted"]["constants"]))


def _form(terms: list[Any]) -> Sum:
    def base(stored: Any) -> int | Call:
        return stored if isinstance(stored, int) else Call(stored[0], tuple(map(_form, stored[1])))

    return tuple(Term(w, tuple(Factor(base(b), power) for b, power in factors)) for w, factors in terms)


def _from_format_1(terms: list[Any], index: int) -> Sum:
    """There a term was [each set's weight, factors], a power [variable, exponent], and a call [name, terms]."""

    def factor(name: str | int, inner: Any) -> Factor:
        if isinstance(name, int):
            return Factor(name, float(inner))
        exponent = (EXPONENTS | {"group": 1.0}).get(name)
        inner = _from_format_1(inner, index)
        return call(name, inner) if exponent is None else bracket(inner, exponent)

    return tuple(
        Term(
            float(weights[index % len(weights)][0]) if weights else 1.0,
            tuple(factor(*each) for each in factors),
        )
        for weights, factors in terms
    )
