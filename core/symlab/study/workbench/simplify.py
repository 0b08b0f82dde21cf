"""Simplifying an equation within a time limit, and trusting the result only if the numbers agree."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.terms import as_program, collected, merge_constants
from symlab.model import Equation
from symlab.model.file import equation_from_json, equation_to_json
from symlab.study.workbench import edits

TIME_LIMIT = 10.0
TOLERANCE = 1e-9


class Simplified(NamedTuple):
    """The shortest form that agreed, which may be the original. `refused` counts shorter ones that did not."""

    equation: Equation
    rows_checked: int
    refused: int
    timed_out: bool


def simplify(
    equation: Equation, X: Floats, seconds: float = TIME_LIMIT, keep_names: bool = False
) -> Simplified:
    """Return the shortest form that is found in time and that gives the same values on and around `X`.

    With `keep_names`, or if the equation has exact numbers or uses a parameter twice, its parameters stay as they are.
    """
    formula, bare = equation.written(), replace(equation, parameters=None, noise=None)
    if not equation.parameters or (edits.has_only_parameters(equation) and not keep_names):
        found = _shortest(bare, X, seconds)
        return found._replace(equation=found.equation if found.equation.nodes < bare.nodes else equation)
    # Each unknown is one more input, which varies about its value.
    values = [equation.values[unknown.members(equation.levels)[0]] or 1.0 for unknown in formula.unknowns]
    unknowns = values * np.random.default_rng(0).uniform(0.9, 1.1, (len(X), len(values)))
    names = tuple(f"x{index}" for index in range(len(formula.columns) + len(values)))
    inputs = equation.scaling.apply(X) if equation.scaling else X
    found = _shortest(Equation(formula.program, names), np.hstack([inputs, unknowns]), seconds)
    return found._replace(
        equation=edits.with_formula(equation, replace(formula, program=found.equation.program))
    )


def _shortest(equation: Equation, X: Floats, seconds: float) -> Simplified:
    candidates, timed_out = _candidates(equation, seconds)
    for program in [form.program for form in (equation, *candidates)]:
        candidates.append(equation.with_program(merge_constants(program)))
        with suppress(ArithmeticError):
            candidates.append(equation.with_program(as_program(collected(program))))
    # Mixing the rows' values, and stretching them, shows up a form that holds only where the data happen to lie.
    mixed = np.random.default_rng(0).permuted(X, axis=0)
    rows = np.vstack([X, mixed, 2 * mixed - X])
    shorter = sorted(
        dict.fromkeys(form for form in candidates if form.nodes < equation.nodes), key=lambda form: form.nodes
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
    command = [sys.executable, "-P", "-m", "symlab.study.workbench.sympy_forms"]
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
    return [equation.with_program(form.program) for form in forms], timed_out
