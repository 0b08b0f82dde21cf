"""A value with its error, rounded as a paper quotes it."""

import math
from decimal import Decimal


def value_with_error(value: float, error: float) -> str:
    """Return value ± error, both to the decimal place of the error's second figure."""
    texts, power = rounded_together(value, error)
    return f"({' ± '.join(texts)})e{power:+03d}" if power else " ± ".join(texts)


def rounded_together(value: float, *errors: float) -> tuple[list[str], int]:
    """Return a value and its errors to the least error's second figure, and the power of ten that they share."""
    sizes = [error for error in errors if 0 < error < math.inf] or [abs(value) * 1e-4 or 1.0]
    size, last = (int(f"{number:.1e}".partition("e")[2]) for number in (max(abs(value), *sizes), min(sizes)))
    power = 0 if -3 <= size <= 4 and last < 2 else size
    # A double has no more figures than this.
    decimals = min(1 - last, 15 - size) + power
    return [
        f"{Decimal(n).scaleb(-power):z.{decimals}f}" if n < math.inf else "inf" for n in (value, *errors)
    ], power
