"""How a target scatters around its equation."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from symlab.arrays import Floats

# What may be asked for.
NOISE_KINDS = ("auto", "constant", "relative", "poisson", "robust")


@dataclass(frozen=True)
class Noise:
    """A row's σ, given the equation's value f there.

    | `law` | σ |
    |---|---|
    | constant | `scale` |
    | relative | sqrt(`scale`² + (`share`·f)²) |
    | poisson | sqrt(f) |
    | errors | the row's own error times `scale`, which is 1 unless the scatter is clearly larger than the errors |

    Under weights, these hold for a row of weight 1. With `tails`, σ is the scale of Student's distribution with
    so many degrees of freedom. `wild` of the fitted rows lay so far out that they had no say.
    """

    law: Literal["constant", "relative", "poisson", "errors"]
    scale: float = 1.0
    share: float = 0.0
    tails: float | None = None
    wild: int = 0

    @property
    def kind(self) -> str:
        """Its name in `--noise`, or "errors" if the rows' own errors say it all."""
        return "robust" if self.tails or self.wild else self.law

    @property
    def is_known(self) -> bool:
        """Whether σ does not come from the residuals, so that χ² is a test of the fit."""
        return self.law in ("poisson", "errors")

    def sigma(self, predicted: Floats, errors: Floats | None = None) -> Floats:
        """Return each row's σ. `errors` are the rows' own, or else 1/sqrt(weight)."""
        if self.law == "poisson":
            return np.sqrt(np.maximum(predicted, 0.0))
        return np.hypot(self.scale, self.share * predicted) * (1.0 if errors is None else errors)

    def describe(self, unit: str = "") -> str:
        """Return it in a few words, such as "about 1% of the value; 3 wild rows"."""
        floor, share = f"{self.scale:.2g} {unit}".strip(), f"{100 * self.share:.2g}% of the value"
        text = {
            "constant": f"about {floor}",
            "relative": f"about {share}" + f", and at least {floor}" * bool(self.scale),
            "poisson": "that of counts",
            "errors": "the given errors"
            if math.isclose(self.scale, 1)
            else f"{self.scale:.2g} times the given errors",
        }[self.law]
        if self.law == "relative" and self.share < 1e-11:
            text = "none beyond rounding"
        if self.wild:
            return f"{text}; {self.wild} wild row{'s' * (self.wild > 1)}"
        return text if self.tails is None else f"{text}, with long tails"
