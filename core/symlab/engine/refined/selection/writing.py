"""A form as an equation to read: in its shortest spelling, with snapped constants, their errors, and its noise."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.context import FitContext
from symlab.engine.refined.mutations.switches import place_switches
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.selection.snapping import Snapped, snap
from symlab.engine.refined.weighing import ROUNDING, RoughFit, estimate
from symlab.errors import InputError
from symlab.expression.algebra import Grammar
from symlab.expression.conversion import to_postfix, to_program, written_out
from symlab.expression.forms import Sum, inputs, is_round, renumbered
from symlab.expression.program import Program
from symlab.expression.rewriting import shortest
from symlab.fitting.cost import Cost
from symlab.fitting.formulas.found import fit_found, with_errors
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.tape import FormTape, ProgramTape
from symlab.likelihoods import Measurements
from symlab.model import Equation, Parameters

# A constant keeps the digits that change χ² by more than this.
_NEGLIGIBLE_CHI2 = 0.002
_LONGEST_REWRITTEN = 45
_ROUNDS, _TOLERANCE = 50, 1e-9
# A rewritten form is the same fit if χ² has risen by less than this.
_SAME_FIT = 20

# What the final constants minimise. With "none" they stay as they are.
Criterion = Literal["likelihood", "squares", "none"]


def tidied(form: Sum, cost: Cost, grammar: Grammar, known_variance: float = 0.0) -> Snapped:
    """Return the form in its shortest spelling and with snapped constants. Each can make way for the other."""
    # Residuals in units of the target's size keep the squares of slopes in range, whatever its unit.
    size = float(np.linalg.norm(np.hypot(cost.table[-2], cost.knee < math.inf) * cost.table[-1]))
    cost = replace(
        cost, table=np.vstack([cost.table[:-1], cost.table[-1] / size]), least=(10 * ROUNDING) ** 2
    )
    parameters = FormTape(form).hold_ones().free.sum()

    def variance(misfit: float) -> float:
        return max(misfit / max(cost.rows - parameters, 1), known_variance / size**2, cost.least)

    best = snap(form, cost, grammar, variance)
    program = to_program(best.form, grammar.functions)
    if program and program.nodes <= _LONGEST_REWRITTEN:
        second = snap(shortest(best.form, grammar), cost, grammar, variance)
        if second.misfit < best.misfit + _SAME_FIT * variance(best.misfit):
            best = second._replace(saved=best.saved)
    return best._replace(misfit=best.misfit * size**2)


def _parameter_positions(form: Sum, grammar: Grammar) -> list[list[int]]:
    """Return where each fitted constant stands in the form's program: all but ±1 and round powers, which are exact."""
    postfix = to_postfix(form, grammar.functions) or []
    fitted: dict[int | None, list[int]] = {
        position: []
        for position, (node, after) in enumerate(zip(postfix, [*postfix[1:], ""], strict=True))
        if isinstance(node, float)
        and (len(postfix) == 1 or not (is_round(node) if after == "pow" else abs(node) == 1))
    }
    for position, origin in enumerate(written_out(postfix)[1]):
        fitted.get(origin, []).append(position)
    return list(fitted.values())


def finish(form: Sum, scales: Scales, context: FitContext, criterion: Criterion) -> Equation:
    """Return the equation with its parameters and its noise from every training row.

    A constant that was snapped to 2 or to π is still given its error.
    """
    # Of a large table, only the columns that the form reads are copied.
    used, simple = sorted(set(inputs(form))), frozenset[float]()
    X = (context.X[:, used] - scales.center[used]) / scales.scale[used]
    grammar = replace(
        scales.grammar, positive=frozenset(k for k, c in enumerate(used) if c in scales.grammar.positive)
    )
    form = renumbered(form, {column: k for k, column in enumerate(used)})

    def fitted(form: Sum) -> tuple[Program, RoughFit]:
        program = written_out(to_postfix(form, grammar.functions) or [0.0])[0]
        held = {*simple, *(-size for size in simple)}
        tape = ProgramTape(
            program, [p for p in _parameter_positions(form, grammar) if program.postfix[p[0]] not in held]
        )
        found = estimate(tape, X, context.measured, kind, rounds, _TOLERANCE, impartial=True)
        return tape.program, found

    kind, rounds = (
        "constant" if criterion == "squares" else context.noise_kind,
        _ROUNDS * (criterion != "none"),
    )
    if rounds and not scales.standard:
        found, switched = fitted(form)[1], FormTape(form)
        place_switches(switched, found.cost)
        form, _, simple, _ = tidied(switched.form, found.cost, grammar, float(found.noise.is_known))
    program, positions = fitted(form)[0], _parameter_positions(form, grammar)
    names = constant_names(len(positions), context.columns)
    program = program.substitute([Program.variable(column) for column in used])
    parameters = Parameters.unfitted(program, dict(zip(names, map(tuple, positions), strict=True)))
    equation = scales.equation(renumbered(form, dict(enumerate(used))), context.columns)
    equation, measured = replace(equation, program=program, parameters=parameters), context.measured
    weights = None if measured.weights is None else measured.weights * context.usual_weight
    measurements = Measurements(measured.y, measured.errors, weights, is_histogram=context.is_histogram)
    observed = Observations(context.X, measurements, context.all_groups)
    if criterion != "likelihood":
        return with_errors(equation, observed, context.noise_kind)
    rounded = [name for name, value in equation.values.items() if abs(value) in simple]
    try:
        return fit_found(equation, observed, context.noise_kind, rounded)
    except InputError as error:
        raise ArithmeticError from error


def rounded_constants(values: Floats, steps: Floats, simple: frozenset[float]) -> Floats:
    """Return each value to the decimal place of its step, but with four figures at least."""
    digits = np.ceil(np.log10(np.abs(values)) + 1e-12) - np.floor(np.log10(steps))
    pairs = zip(
        values.tolist(), np.clip(np.nan_to_num(digits, nan=17, neginf=17), 4, 17).tolist(), strict=True
    )
    return np.array([value if abs(value) in simple else float(f"{value:.{int(n)}g}") for value, n in pairs])


def constant_names(count: int, columns: tuple[str, ...]) -> tuple[str, ...]:
    prefix, taken = "c", {column.lower() for column in columns}
    while any(f"{prefix}{k}" in taken for k in range(count)):
        prefix += "_"
    return tuple(f"{prefix}{k}" for k in range(count))
