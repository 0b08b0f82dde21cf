"""The last fit of an equation that a search has found, which gives it the errors of a typed formula."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.formula import Formula
from symlab.expression.printing.text import to_infix
from symlab.expression.program import Node, Program
from symlab.fitting.covariance import covariance, degrees_of_freedom, leaves_groups_out
from symlab.fitting.estimation import estimate
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.fit import Optimum, fit_parameters
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.shape_starts import peaks_of
from symlab.fitting.tape import ProgramTape
from symlab.likelihoods import Likelihood
from symlab.likelihoods.choice import survey_around, survey_noise
from symlab.likelihoods.kinds import AUTO
from symlab.model import Equation, Parameter, Parameters

_ROOTS = {"sqrt": 0.5, "square": 2.0, "cbrt": 1 / 3}
# A constant keeps the digits that change χ² by more than this.
_NEGLIGIBLE_CHI2 = 0.002
_FEWEST_DIGITS = 4
# An equation with more parameters than the first number is taken for no law. With more numbers than the second, its
# roundings are not put to the test.
_MOST_IN_A_LAW, _MOST_UNROUNDED = 5, 10
# A number that is not simple could lie anywhere within this share of a simple one. Below these odds that it does, the
# rounding is taken as shown.
_RANGE_OF_A_NUMBER, _NEGLIGIBLE_ODDS = 0.25, 0.01


@np.errstate(all="ignore")
def fit_found(
    equation: Equation,
    observed: Observations,
    noise: str = AUTO,
    rounded: Collection[str] = (),
    weighing: str | None = None,
) -> Equation:
    """Return an equation with its final values, their errors and its noise. Outliers are set aside.

    Args:
        equation: Its `parameters` say which constants are fitted, and may be `Parameters.unfitted`. One whose error is
            0, as that of a physical constant is, stays as it is.
        observed: The rows, with a column of raw values for each of the equation's.
        rounded: The parameters that were rounded to simple numbers. They keep those values, but that is a hypothesis,
            and so is a round power: each is also fitted freely, and the errors are those of that fit.
        weighing: The kind of noise by which the search weighed the rows, where that was not the one asked for. It is
            kept if the equation leaves a pattern under any other. The errors allow for the noise that the rows show.

    Raises:
        InputError: If it has no value on some row.
    """
    known = dict(equation.parameters or {})
    held = {name for name in known if known[name].error == 0}
    optimum = None
    if weighing in (None, noise) or len(known) <= _MOST_IN_A_LAW:
        optimum = _fit(equation, observed, noise, {*held, *rounded})
    if optimum is None or (weighing not in (None, noise) and not optimum.diagnosis.is_clean):
        measured, curve = observed.measurements, equation.predict(observed.X[:, : len(equation.columns)])
        given = survey_around(measured, curve, len(known), weighing or noise).noise
        optimum = _fit(equation, observed, noise, {*held, *rounded}, given)
    found = _with_fewer_digits(optimum).rewritten(equation.written(), equation.scaling)
    kept = observed[~optimum.set_aside]
    # The rounded parameters get errors too, as if they alone had been in doubt.
    plain = _with_covariance(found, kept, held, keeps_noise=True) if rounded else found
    if optimum.estimate.measured.is_met_by(optimum.estimate.predicted):
        return plain
    loosened, powers = _with_free_powers(found, kept.X)
    if (rounded or powers) and len(loosened.values) - len(held) <= min(_MOST_UNROUNDED, len(kept) - 3):
        try:
            free = _fit(loosened, kept, noise, held, optimum.estimate.noise).equation
        except InputError:
            return plain
        if all(error is not None for _, error in (free.parameters or {}).values()):
            return _beside_unrounded(
                plain, free.rewritten(loosened.written(), equation.scaling), rounded, powers
            )
    return plain


@np.errstate(all="ignore")
def with_errors(equation: Equation, observed: Observations, noise: str = AUTO) -> Equation:
    """As `fit_found`, for an equation whose values must stay as they are."""
    fitted = equation.parameters
    assert fitted is not None
    observed = observed.only_for(equation.written())
    measured, curve = observed.measurements, equation.predict(observed.X[:, : len(equation.columns)])
    survey = survey_noise(measured, noise)
    survey = survey if survey.is_settled else survey_around(measured, curve, len(fitted), noise)
    return _with_covariance(replace(equation, noise=survey.noise), observed, set())


def _with_covariance(
    equation: Equation, observed: Observations, held: set[str], keeps_noise: bool = False
) -> Equation:
    fitted, noise, scaling = equation.parameters, equation.noise, equation.scaling
    assert fitted is not None and noise is not None
    observed = observed.only_for(equation.written())
    free = [
        k for k, name in enumerate(fitted) if name not in held and (keeps_noise or fitted[name].error != 0)
    ]
    tape = ProgramTape(equation.program, [fitted.positions[k] for k in free])
    X = observed.X if scaling is None else scaling.apply(observed.X)
    found = estimate(tape, X, observed.measurements, noise, rounds=0, resize=not keeps_noise)
    spread = np.zeros((len(fitted),) * 2)
    spread[np.ix_(free, free)] = covariance(tape, found, observed.groups)
    parameters = replace(
        fitted,
        covariance=tuple(map(tuple, spread.tolist())),
        freedom=degrees_of_freedom(tape, found, observed.groups),
        shifts=(),
        adjustments=("groups",) * leaves_groups_out(found, observed.groups),
    )
    return replace(equation, parameters=parameters, noise=found.noise)


def _fit(
    equation: Equation, observed: Observations, noise: str, held: set[str], given: Likelihood | None = None
) -> Optimum:
    formula: Formula = equation.written()
    if equation.scaling:
        formula = replace(formula, program=equation.scaling.written_into(formula.program))
    constraints = {name: Constraint.fixed(equation.values[name]) for name in held}
    return fit_parameters(formula, observed, noise, constraints, 0.0, equation.values, False, True, given)


def _with_fewer_digits(optimum: Optimum) -> Equation:
    """Return the equation without the digits that say nothing."""
    equation, objective = optimum.equation, optimum.objective
    if not (fitted := equation.parameters) or not objective.free:
        return equation
    objective.tape.parameters = free = np.array([equation.values[name] for name in objective.free])
    steps = np.sqrt(12 * _NEGLIGIBLE_CHI2 / objective.tape.information(optimum.estimate.cost).diagonal())
    values = equation.values | dict(zip(objective.free, to_the_step(free, steps), strict=True))
    numbers = tuple(values[name] for name in fitted)
    program = equation.at(np.array(numbers)).program
    return replace(equation, program=program, parameters=replace(fitted, numbers=numbers))


def to_the_step(values: Floats, steps: Floats) -> list[float]:
    """Return each value to the decimal place of its step, but with four figures at least."""
    digits = np.ceil(np.log10(np.abs(values)) + 1e-12) - np.floor(np.log10(steps))
    digits = np.clip(np.nan_to_num(digits, nan=17, neginf=17), _FEWEST_DIGITS, 17)
    return [float(f"{value:.{int(count)}g}") for value, count in zip(values, digits, strict=True)]


def _with_free_powers(equation: Equation, X: Floats) -> tuple[Equation, dict[str, float]]:
    """Return the equation with a parameter for each round power of something positive, and their values by name."""
    assert equation.parameters is not None
    names = {
        p: name
        for name, at in zip(equation.parameters, equation.parameters.positions, strict=True)
        for p in at
    }
    inputs = X if equation.scaling is None else equation.scaling.apply(X)
    # The powers in a line shape are what makes it that shape.
    has_shapes = bool(peaks_of(equation.written()))
    postfix: list[Node] = []
    positions: dict[str, tuple[int, ...]] = dict.fromkeys(equation.parameters, ())
    powers: dict[str, float] = {}
    for place, node in enumerate(equation.program.postfix):
        is_power = node == "pow" and isinstance(postfix[-1], float) and place - 1 not in names
        if node in _ROOTS or is_power:
            base = _last_subtree(postfix[:-1] if is_power else postfix)
            if base.variables and not has_shapes and (base.evaluate(inputs) > 0).all():
                postfix += [] if is_power else [_ROOTS[node]]  # type: ignore[index]
                name = _name_of_power(base, equation, powers)
                positions[name], powers[name], node = (len(postfix) - 1,), float(postfix[-1]), "pow"  # type: ignore[arg-type]
        elif place in names:
            positions[names[place]] += (len(postfix),)
        postfix.append(node)
    program = Program(tuple(postfix))
    return replace(equation, program=program, parameters=Parameters.unfitted(program, positions)), powers


def _last_subtree(postfix: list[Node]) -> Program:
    return Program((*postfix, "neg")).arguments()[-1]


def _name_of_power(base: Program, equation: Equation, taken: Collection[str]) -> str:
    text = to_infix(base, [name.partition("[")[0].strip() for name in equation.columns], "{:.3g}".format, {})
    name = f"power of {text}"
    while name in taken:
        name += "′"
    return name


def _beside_unrounded(
    found: Equation, free: Equation, rounded: Collection[str], powers: dict[str, float]
) -> Equation:
    """Return the rounded equation with the errors of the free one, unless the rows leave no doubt of the rounding."""
    own, loose = found.parameters, free.parameters
    assert own is not None and loose is not None
    places = [loose.names.index(name) for name in own]
    spread = np.reshape(loose.covariance, (len(loose),) * 2)[np.ix_(places, places)]
    simple = {name: Parameter(own[name].value, 0.0) for name in rounded}
    simple |= {name: Parameter(value, 0.0) for name, value in powers.items()}
    parameters = replace(own, beside={**own.beside, "rounded": simple})
    if sum(_odds_against(value, loose[name]) for name, (value, _) in simple.items()) > _NEGLIGIBLE_ODDS:
        parameters = replace(
            parameters,
            covariance=tuple(map(tuple, spread.tolist())),
            shifts=(),
            adjustments=(*own.adjustments, "rounding"),
            beside={key: other for key, other in parameters.beside.items() if key != "plain"},
        )
    unrounded = replace(free, parameters=replace(loose, beside={}), noise=None)
    return replace(found, parameters=parameters, unrounded=unrounded)


def _odds_against(simple: float, free: Parameter) -> float:
    """Return the Bayes factor of a free number against a simple one."""
    error = max(free.error or 0.0, 1e-300)
    width = np.sqrt(2 * np.pi) * error / (_RANGE_OF_A_NUMBER * max(abs(simple), abs(free.value)))
    return float(width * np.exp(np.square((free.value - simple) / error) / 2))
