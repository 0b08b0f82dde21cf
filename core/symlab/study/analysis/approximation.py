"""An equation that stands in for an exact table: its relative error on each row, and the worst of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from symlab.arrays import Floats, Mask
from symlab.expression.printing.text import number_text
from symlab.likelihoods.exactness import NEAR_ZERO, WorstError, has_zero, reference_sizes, worst_error
from symlab.tables.dataset import Dataset

# An equation that is this near to every row is the law itself, as far as a table's digits can tell.
_EXACT = 1e-9


@dataclass(frozen=True, eq=False)
class Approximation:
    """`predicted` has a value for each row of the dataset, of which the equation has seen the `fitted` ones."""

    dataset: Dataset
    predicted: Floats
    fitted: Mask
    tolerance: float | None

    @cached_property
    def errors(self) -> Floats:
        return (self.predicted - self.dataset.y) / reference_sizes(self.dataset.y)

    @property
    def worst(self) -> WorstError:
        return worst_error(self.errors)

    @property
    def is_met(self) -> bool:
        return self.tolerance is None or self.worst.size <= self.tolerance

    @property
    def place(self) -> dict[str, float]:
        return {name: float(self.dataset.numbers(name)[self.worst.row]) for name in self.dataset.features[:6]}

    @property
    def sentence(self) -> str:
        where = ", ".join(f"{name} = {number_text(value, 5)}" for name, value in self.place.items())
        worst = f"worst relative error is {self.worst.size:.2g}, at {where}"
        if self.tolerance is None:
            said = (
                f"The table has no noise and no short law, so this equation is an approximation. Its {worst}."
            )
        elif self.worst.size < _EXACT:
            said = f"This equation meets every row but for rounding: its {worst}."
        elif self.is_met:
            said = f"This approximation meets the tolerance of {self.tolerance:g}: its {worst}."
        else:
            said = f"The tolerance of {self.tolerance:g} was not met. This is the best that was found: its {worst}."
        if not self.fitted.all():
            unseen = worst_error(self.errors[~self.fitted]).size
            said += f" On the test rows, which it never saw, the worst is {unseen:.2g}."
        if has_zero(self.dataset.y):
            least = NEAR_ZERO * abs(self.dataset.y).max()
            said += f" The target reaches zero, so below {least:.3g} in size an error counts against that."
        return said

    def document(self) -> dict[str, Any]:
        return {
            "worst_error": self.worst.size,
            "at": self.place,
            "tolerance": self.tolerance,
            "is_met": self.is_met,
        }
