"""Differential equations as LaTeX, and as a Python module whose function `solve_ivp` takes."""

from dataclasses import replace

from symlab.errors import InputError
from symlab.export import python
from symlab.model import Model
from symlab.model.system import System


def export_system(system: System, format: str) -> str:
    if format not in ("python", "latex"):
        raise InputError(f'Differential equations are exported as python or latex, not as "{format}".')
    return _python(system) if format == "python" else latex(system) + "\n"


def latex(system: System, digits: int | None = None) -> str:
    # Without named parameters, a side shows its numbers beside its symbols.
    sides = {left: replace(side, parameters=None) for left, side in system.equations.items()}
    blocks = (
        side.typeset(left, digits=digits, symbols=True).latex().splitlines()[1:-1]
        for left, side in sides.items()
    )
    text = " \\\\\n".join("\n".join(lines) for lines in blocks)
    return f"\\begin{{aligned}}\n{text}\n\\end{{aligned}}"


def _python(system: System) -> str:
    models = [Model((side,), "rate") for side in system.sides]
    names = [
        "t",
        *(f"y[{k}]" for k in range(len(system.states))),
        *(f"inputs[{k}](t)" for k in range(len(system.inputs))),
    ]
    parts = [python.steps_of(model, names, f"u{k}_") for k, model in enumerate(models)]
    head = [
        "# -*- coding: utf-8 -*-",
        "# Differential equations. Solve them with scipy.integrate.solve_ivp(rhs, TIMES, START).",
        *["# Pass a function of time for each of the INPUTS as its args."] * bool(system.inputs),
    ]
    constants = [
        f"STATES = {system.states!r}",
        f"INPUTS = {system.inputs!r}",
        f"TIMES = {system.pieces[0][1:3]!r}",
        f"START = {system.pieces[0].start!r}",
    ]
    function = [
        f"def rhs(t, y{', *inputs' * bool(system.inputs)}):",
        '    """Return the rate of each of the STATES."""',
        *(f"    {name} = {text}" for steps, _ in parts for name, text in steps),
        f"    return np.array([{', '.join(result for _, result in parts)}])",
    ]
    imports, *helpers = python.preamble(models)
    return (
        "\n\n\n".join(["\n".join([*head, "", imports, "", *constants]), *helpers, "\n".join(function)]) + "\n"
    )
