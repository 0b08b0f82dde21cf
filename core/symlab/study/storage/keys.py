"""How a fit is named within its run."""

from typing import NamedTuple

# In place of a fold's number: one fit on all training rows, or on every row.
FINAL_FOLDS = {"training": -1, "all": -2}


class FitKey(NamedTuple):
    trial: int
    fold: int

    @property
    def final(self) -> bool:
        return self.fold < 0

    @property
    def label(self) -> str:
        """Its name for users, who count from one: `2.5` is the fifth fold of the second trial."""
        finals = {FINAL_FOLDS["training"]: "final", FINAL_FOLDS["all"]: "all"}
        return f"{self.trial + 1}.{finals.get(self.fold, self.fold + 1)}"
