"""What the user asks of a fit, and what a model remembers of it."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from symlab.errors import InputError
from symlab.fitting.formulas.constraint import Constraint
from symlab.model import Model

# Commas part entries, except in a group's label.
_ENTRY = re.compile(r"(?:\[[^\]]*\]|[^,;\[])+|\[")


class FitOptions(BaseModel, frozen=True):
    """`param` and `fix` are entries as `symlab fit` takes them: NAME=START[:LOW:HIGH], and NAME=VALUE."""

    noise: str = "auto"
    param: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()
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
        return found

    def for_unknowns(self, names: Collection[str], former: Collection[str]) -> "FitOptions":
        """Return them without the entries for `former` parameters that are no longer among these unknowns."""
        gone = {name.partition("[")[0] for name in former} - {*names}
        kept = {
            field: tuple(e for e in entries(texts) if re.split(r"[\[=]", e)[0].strip() not in gone)
            for field, texts in (("param", self.param), ("fix", self.fix))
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


def fit_record(model: Model) -> FormulaRecord | None:
    """Return how the model was fitted, if it is a fit of a formula."""
    try:
        return FormulaRecord.model_validate(model.provenance.get("fit"))
    except ValidationError:
        return None


def entries(texts: Iterable[str]) -> list[str]:
    return [entry.strip() for text in texts for entry in _ENTRY.findall(text) if entry.strip()]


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
