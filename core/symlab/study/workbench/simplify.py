"""Simplifying an equation within a time limit, and trusting the result only if the numbers agree."""

import json
import subprocess
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.model import Equation
from symlab.model.file import equation_from_json, equation_to_json

TIME_LIMIT = 10.0
TOLERANCE = 1e-9


class Simplified(NamedTuple):
    """The shortest form that agreed, which may be the original. `refused` counts shorter ones that did not."""

    equation: Equation
    rows_checked: int
    refused: int
    timed_out: bool


def simplify(equation: Equation, X: Floats, seconds: float = TIME_LIMIT) -> Simplified:
    """Return the shortest form that SymPy finds in time and that gives the same values on and around `X`."""
    candidates, timed_out = _candidates(equation, seconds)
    # Mixing the rows' values, and stretching them, shows up a form that holds only where the data happen to lie.
    mixed = np.random.default_rng(0).permuted(X, axis=0)
    rows = np.vstack([X, mixed, 2 * mixed - X])
    shorter = sorted(
        {form for form in candidates if form.nodes < equation.nodes}, key=lambda form: form.nodes
    )
    refused = next(
        (index for index, form in enumerate(shorter) if agrees(equation, form, rows)), len(shorter)
    )
    return Simplified([*shorter, equation][refused], len(rows), refused, timed_out)


def agrees(original: Equation, candidate: Equation, X: Floats) -> bool:
    """Return whether the candidate gives the original's value on every row where the original has one."""
    expected, found = original.predict(X), candidate.predict(X)
    known = np.isfinite(expected)
    if not known.any():
        return False
    typical = np.median(np.abs(expected[known]))
    return bool(np.allclose(found[known], expected[known], rtol=TOLERANCE, atol=TOLERANCE * typical))


def _candidates(equation: Equation, seconds: float) -> tuple[list[Equation], bool]:
    """SymPy cannot be interrupted, so it works in a process of its own, which prints each form as it finds it."""
    command = [sys.executable, "-P", "-m", "symlab.study.workbench.algebra"]
    request = json.dumps(equation_to_json(equation)).encode()
    try:
        output = subprocess.run(
            command, input=request, capture_output=True, timeout=seconds, check=False
        ).stdout
        timed_out = False
    except subprocess.TimeoutExpired as expired:
        output, timed_out = expired.stdout or b"", True
    # What follows the last line break is empty, or a line that was cut short.
    forms = [equation_from_json(json.loads(line)) for line in output.split(b"\n")[:-1]]
    return [replace(equation, program=form.program) for form in forms], timed_out
