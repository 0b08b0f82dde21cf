"""What the user asks of a fit, and what a model remembers of it."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from symlab.errors import InputError
from symlab.fitting.formulas.constraint import Constraint
from symlab.model import Model

# Commas part entries, except in a group's label.
_ENTRY = re.compile(r"(?:\[[^\]]*\]|[^,;\[])+|\[")


class FitOptions(BaseModel, frozen=True):
    """`param` and `fix` are entries as `symlab fit` takes them: NAME=START[:LOW:HIGH], and NAME=VALUE.

    `constrain` has entries NAME=VALUE+-ERROR, and `quantity` entries NAME = FORMULA.
    """

    noise: str = "auto"
    param: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()
    constrain: tuple[str, ...] = ()
    quantity: tuple[str, ...] = ()
    profile: bool = False

    def constraints(self) -> dict[str, Constraint]:
        found: dict[str, Constraint] = {}
        typed = [(entry, False) for entry in entries(self.param)] + [
            (entry, True) for entry in entries(self.fix)
        ]
        for entry, is_fixed in typed:
            name, constraint = _constraint(entry, is_fixed)
            if found.setdefault(name, constraint) != constraint:
                raise InputError(f"{name} is given twice. Give it a start and bounds, or fix it, once.")
        for entry in entries(self.constrain):
            name, prior = _prior(entry)
            before = found.get(name, Constraint())
            if before.prior or before.low == before.high:
                raise InputError(f"{name} is constrained twice, or fixed too. Say once what is known of it.")
            found[name] = before._replace(prior=prior)
        return found

    def for_unknowns(self, names: Collection[str], former: Collection[str]) -> "FitOptions":
        """Return them without the entries for `former` parameters that are no longer among these unknowns."""
        gone = {name.partition("[")[0] for name in former} - {*names}
        kept = {
            field: tuple(e for e in entries(texts) if re.split(r"[\[=]", e)[0].strip() not in gone)
            for field, texts in (("param", self.param), ("fix", self.fix), ("constrain", self.constrain))
        }
        return self.model_copy(update=kept)


class FormulaRecord(BaseModel, frozen=True):
    """The entry "fit" of a model's provenance. `description` has the roles and cuts of the table."""

    options: FitOptions
    description: dict[str, Any]
    rows: int
    # The groups that were left out in turn to judge the errors, if any.
    groups: int | None
    converged: bool
    fixed: tuple[str, ...]
    at_bounds: tuple[str, ...]
    # How far each parameter moves down and up before χ² rises by 1, if that was asked for.
    profile: dict[str, tuple[float | None, float | None]]
    # The value and the error that each constrained parameter is known to have from elsewhere.
    priors: dict[str, tuple[float, float]] = {}


def fit_record(model: Model) -> FormulaRecord | None:
    """Return how the model was fitted, if it is a fit of a formula."""
    try:
        return FormulaRecord.model_validate(model.provenance.get("fit"))
    except ValidationError:
        return None


def entries(texts: Iterable[str]) -> list[str]:
    return [entry.strip() for text in texts for entry in _ENTRY.findall(text) if entry.strip()]


def _prior(entry: str) -> tuple[str, tuple[float, float]]:
    name, _, numbers = entry.replace("−", "-").rpartition("=")
    with suppress(ValueError):
        value, error = map(float, re.split(r"\+/?-|±", numbers))
        if name.strip() and math.isfinite(value) and 0 < error < math.inf:
            return name.strip(), (value, error)
    raise InputError(
        f'Write NAME=VALUE+-ERROR with an error above 0, such as g=9.81+-0.02, not "{entry[:100]}".'
    )


def _constraint(entry: str, is_fixed: bool) -> tuple[str, Constraint]:
    name, _, numbers = entry.rpartition("=")
    try:
        values = [float(text.replace("−", "-")) if text.strip() else None for text in numbers.split(":")]
    except ValueError:
        values = []
    if name.strip() and len(values) == 1 and values[0] is not None and math.isfinite(values[0]):
        return name.strip(), Constraint.fixed(values[0]) if is_fixed else Constraint(values[0])
    if name.strip() and len(values) == 3 and not is_fixed:
        start, low, high = values
        return name.strip(), Constraint(
            start, -math.inf if low is None else low, math.inf if high is None else high
        )
    forms = (
        "NAME=VALUE, such as c=0"
        if is_fixed
        else "NAME=START or NAME=START:LOW:HIGH, such as tau=2.5 or tau=:0:10"
    )
    raise InputError(f'Write {forms}, not "{entry[:100]}".')
