"""An explanation as JSON, as a run stores it."""

import json
from typing import Any

import numpy as np

from symlab.skeletons.explanation import Explanation
from symlab.skeletons.ranking import ScoredSkeleton
from symlab.skeletons.sets import Sets
from symlab.skeletons.sums import Call, Power, Sum, Term


def explanation_to_json(explanation: Explanation) -> str:
    """Return it as JSON. A term is [weights, factors], a power [variable, exponent], a call [name, terms]."""
    return json.dumps(
        explanation, default=lambda part: part.tolist() if isinstance(part, np.ndarray) else vars(part)
    )


def explanation_from_json(text: str | bytes) -> Explanation:
    fields = json.loads(text)
    if sets := fields["sets"]:
        arrays = {name: np.array(sets[name]) for name in ("x", "y", "anchors", "errors")}
        sets = Sets(**arrays, columns=tuple(sets.get("columns", ())))
    candidates = tuple(
        ScoredSkeleton(**each | {"tree": _tree(each["tree"])}) for each in fields["candidates"]
    )
    return Explanation(**fields | {"sets": sets, "candidates": candidates})


def _tree(terms: list[Any]) -> Sum:
    return tuple(
        Term(
            None if weight is None else np.array(weight),
            tuple(Call(a, _tree(b)) if isinstance(a, str) else Power(a, b) for a, b in factors),
        )
        for weight, factors in terms
    )
