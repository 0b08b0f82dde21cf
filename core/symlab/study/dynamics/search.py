"""Finding differential equations: smoothed derivatives and a weak form propose sides, and integration picks."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_simpson

from symlab.arrays import Floats
from symlab.engine import evolve
from symlab.engine.method import Knowledge, Problem, Recipe
from symlab.engine.refined.writing import with_named_constants
from symlab.errors import InputError
from symlab.expression.forms import Factor, Product, Term, alone, call
from symlab.expression.formula import Formula, Unknown
from symlab.expression.terms import as_program
from symlab.fitting.shooting import Shot
from symlab.model import Equation
from symlab.names import quoted
from symlab.study.dynamics.fit import Dynamics, check_sampling
from symlab.study.dynamics.result import SystemFit, finished
from symlab.study.dynamics.traces import FEWEST_ROWS, Traces

_LEFT_OUT, _FEWEST_ROWS_FOR_A_TEST, _MOST_ROWS = 0.15, 60, 1500
_MOST_NODES, _GENERATIONS = 32, 8
# The weak form's regression keeps so many sets of each size, of up to so many terms, and offers the best few of each.
_BEAM, _MOST_TERMS, _OFFERED = 25, 6, 2
_ROWS_OF_A_WINDOW = 40
_FINALISTS, _WITHIN_REACH = 4, 25.0
# The nats that a node costs, and what a function and a fitted power cost besides.
_NODE, _FUNCTION, _POWER = 0.35, 2.5, 3.0
_ARITHMETIC = {"add", "sub", "mul", "div", "neg", "square", "pow"}
_SMOOTH_FUNCTIONS = {*_ARITHMETIC, "sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "abs"}
# Misses below this many σ of a clean trace are those of its interpolation.
_FLOOR = 1.0
# A side that needs so many steps between two rows is faster than anything that the rows can show.
_MOST_SUBSTEPS = 64


class Side(NamedTuple):
    """A right side with its own parameters, their values, and its score when it is integrated alone."""

    formula: Formula
    values: tuple[float, ...]
    score: float = math.inf

    @property
    def price(self) -> float:
        postfix = self.formula.program.postfix
        functions = sum(isinstance(node, str) and node not in _ARITHMETIC for node in postfix)
        powers = sum(
            after == "pow" and not isinstance(node, float) for node, after in itertools.pairwise(postfix)
        )
        return _NODE * len(postfix) + _FUNCTION * functions + _POWER * powers


@np.errstate(all="ignore")
def search_system(
    traces: Traces,
    targets: Sequence[str],
    recipe: Recipe,
    seed: int,
    report: Callable[[str], None] = lambda _: None,
) -> SystemFit:
    """Return the equations for the `targets`, or for every column. The other columns are known inputs."""
    states = traces.states(targets)
    check_sampling(traces, states)
    training, tested, label = _split(traces)
    orders = [states]
    if len(states) == 1 and training.turns(states[0]) >= 2:
        # A drive can make a state of first order oscillate, but nothing else can.
        orders = [[f"{states[0]}'"], *orders[: len(traces.names) > 1]]
    _, dynamics, shot = min(
        (_search(training, each, recipe, seed, report) for each in orders), key=lambda each: each[0]
    )
    report("Fitting the equations to every row…")
    guess = Shot(shot.parameters, dynamics.smooth_states(traces), substeps=shot.substeps)
    if (whole := dynamics.shooting(traces).fit(guess)).chi2 == math.inf:
        raise InputError("No equations were found whose solution stays finite over the whole trace.")
    found = finished(dynamics, traces, whole, {})
    if tested is None:
        return found
    test = {"label": label, "rows": len(tested.rows), "rmse": _left_out_errors(dynamics, tested, shot)}
    return replace(found, system=replace(found.system, provenance={**found.system.provenance, "test": test}))


def _split(traces: Traces) -> tuple[Traces, Traces | None, str]:
    """Leave out whole trajectories if there are enough, and else the end of each."""
    parts = traces.parts
    if len(parts) >= 4:
        kept, left = parts[: -(len(parts) // 4)], parts[-(len(parts) // 4) :]
        label = f"the trajectories {quoted(traces.labels[len(kept) :], 5)}, which the search never saw"
    else:
        cuts = [p.stop - max(round(_LEFT_OUT * (p.stop - p.start)), FEWEST_ROWS) for p in parts]
        kept, left = (
            [slice(p.start, c) for p, c in zip(parts, cuts, strict=True)],
            list(map(slice, cuts, (p.stop for p in parts))),
        )
        label = f"the last {_LEFT_OUT:.0%} of each trace, which the search never saw"
        if np.diff(traces.bounds).min() < _FEWEST_ROWS_FOR_A_TEST:
            kept, left = parts, []
    most = max(_MOST_ROWS // len(kept), _FEWEST_ROWS_FOR_A_TEST)
    # A densely sampled trace is thinned, and of a long one the beginning is enough.
    stride = max(
        min(
            int(np.diff(traces.bounds).max()) // (25 * (1 + max(map(traces.turns, traces.names)))),
            len(traces.rows) // 600,
        ),
        1,
    )
    kept = [
        slice(p.start, min(p.stop, p.start + most * stride), stride if p.stop - p.start > 60 * stride else 1)
        for p in kept
    ]
    return traces.take(kept), traces.take(left) if left else None, label


def _left_out_errors(dynamics: Dynamics, tested: Traces, shot: Shot) -> dict[str, float | None]:
    """Return each measured state's RMSE, with only the starting values fitted to these rows."""
    shooting = dynamics.shooting(tested)
    shooting.hold(shot.parameters)
    found = shooting.fit(Shot(shot.parameters, dynamics.smooth_states(tested), substeps=shot.substeps))
    misses = np.sqrt(np.mean((found.states - shooting.rows.measured) ** 2, axis=0)).tolist()
    pairs = zip(dynamics.states, misses, strict=True)
    return {name: miss if found.chi2 < math.inf else 1e300 for name, miss in pairs if name in tested.columns}


def _search(
    traces: Traces, states: Sequence[str], recipe: Recipe, seed: int, report: Callable[[str], None]
) -> tuple[float, Dynamics, Shot]:
    """Rank each state's sides with the others taken from the rows, and then improve the whole one side at a time."""
    columns = tuple(dict.fromkeys([*traces.names, *states]))
    X, finalists = np.transpose([traces.smooth(name) for name in columns]), {}
    for state in states:
        report(f"Searching for {state}'…")
        proposed = [
            *_from_the_weak_form(traces, state, columns, X),
            *_from_the_search(traces, state, columns, X, recipe, seed),
        ]
        sides = {side.formula.program: side for side in (_side(each, state) for each in proposed)}
        scored: list[Side] = []
        for side in sorted(sides.values(), key=lambda side: side.price):
            lowest = min((each.score for each in scored), default=math.inf)
            score, _, shot = _scored(traces, {state: side}, lowest + _WITHIN_REACH)
            scored.append(side._replace(values=tuple(shot.parameters.tolist()), score=score))
        # Interpolating the other states leaves errors that extra terms absorb, so each shorter best side stays too.
        records = np.minimum.accumulate([side.score for side in scored])
        shorter = [
            side for side, record in zip(scored, records, strict=True) if side.score == record < math.inf
        ]
        ranked = sorted(scored, key=lambda side: side.score)[:_FINALISTS]
        finalists[state] = ranked + [side for side in shorter[-_FINALISTS - 2 :] if side not in ranked]
    report("Integrating the best equations together…")
    chosen = {state: sides[0] for state, sides in finalists.items()}
    best = _scored(traces, chosen)
    for state in states if len(states) > 1 else ():
        for side in finalists[state][1:]:
            if (tried := _scored(traces, chosen | {state: side}, best[0]))[0] < best[0]:
                best, chosen = tried, chosen | {state: side}
    names = (f"c{k}" for k in itertools.count(1) if f"c{k}" not in traces.columns)
    return best[0], replace(best[1], names=tuple(next(names) for _ in best[1].names)), best[2]


def _side(equation: Equation, state: str) -> Side:
    named = with_named_constants(Equation(equation.in_raw_units().program, equation.columns))
    formula = named.written()
    own = tuple(Unknown(f"{unknown.name} of {state}") for unknown in formula.unknowns)
    return Side(
        replace(formula, unknowns=own), tuple(named.values[unknown.name] for unknown in formula.unknowns)
    )


def _scored(
    traces: Traces, sides: dict[str, Side], threshold: float = math.inf
) -> tuple[float, Dynamics, Shot]:
    """Fit by integration, and return the nats that describe the equations and what they leave of the rows."""
    dynamics = Dynamics.of(traces.time, {state: side.formula for state, side in sides.items()}, traces.names)
    shooting, values = (
        dynamics.shooting(traces),
        np.array([value for side in sides.values() for value in side.values]),
    )
    weights = shooting.rows.weights[:, shooting.rows.weights.any(axis=0)]
    price = sum(side.price for side in sides.values()) + len(values) * math.log(len(weights)) / 2
    most = weights.size * np.exp(2 * (threshold - price) / weights.size)
    guess = Shot(values, dynamics.smooth_states(traces))
    if most < _FLOOR * weights.size * 0.3:
        return math.inf, dynamics, guess
    shooting.most_substeps = _MOST_SUBSTEPS
    if (shot := shooting.fit(guess, 3e-3, 12, most)).substeps == _MOST_SUBSTEPS:
        return math.inf, dynamics, shot
    squares = (((shot.states - shooting.rows.measured) * shooting.rows.weights) ** 2)[
        :, shooting.rows.weights.any(axis=0)
    ]
    is_clean = [traces.is_clean(state) for state in dynamics.states if state in traces.columns]
    nll = len(weights) / 2 * np.log(squares.mean(axis=0) + _FLOOR * np.array(is_clean)).sum()
    starts = len(shooting.rows.stretches(shot.length)[0]) * len(dynamics.states) * math.log(len(weights)) / 2
    return (float(nll + price + starts) if shot.chi2 < math.inf else math.inf), dynamics, shot


def _from_the_search(
    traces: Traces, state: str, columns: tuple[str, ...], X: Floats, recipe: Recipe, seed: int
) -> Iterator[Equation]:
    """Yield the front of the one search, on the smoothed rate of a state."""
    rows = np.concatenate([np.arange(part.start + 1, part.stop - 1) for part in traces.parts])
    rates = traces.smooth(state, 1)
    # Rows on which nothing moves say the same many times over, so each stretch of the path counts by its length.
    path = np.r_[
        0, np.cumsum(np.linalg.norm(np.diff(X[rows] / np.ptp(X, axis=0).clip(1e-300), axis=0), axis=1))
    ]
    along = path / (path[-1] or 1.0) + np.arange(len(rows)) / len(rows) / 2
    rows = rows[
        np.unique(np.searchsorted(along, np.linspace(0, along[-1], min(len(rows), 400)) * (1 - 1e-9)))
    ]
    limits = {"max_nodes": min(recipe.values["max_nodes"], _MOST_NODES), "stopping_criteria": 1e-5}
    limits["generations"] = min(recipe.values["generations"], _GENERATIONS if traces.is_clean(state) else 3)
    functions = tuple(name for name in recipe.functions if name in _SMOOTH_FUNCTIONS)
    own = replace(
        recipe, values={**recipe.values, **limits}, functions=functions, knowledge=Knowledge(noise="constant")
    )
    with suppress(InputError):
        found = evolve.fit(Problem(X[rows], rates[rows], columns), own, seed)
        yield from (found.equation, *found.rivals, *(point.equation for point in found.front))


def _from_the_weak_form(
    traces: Traces, state: str, columns: tuple[str, ...], X: Floats
) -> Iterator[Equation]:
    """Yield sparse sums whose integral over time follows the measured rows, in windows that each have a free start.

    No derivative of the rows is taken, so their noise enters as it is (Schaeffer and McCalla, Phys. Rev. E 96, 2017).
    """
    name, products = state.rstrip("'") if state not in traces.columns else state, _products(X)
    order, halves = (
        1 + len(state) - len(name),
        np.transpose([traces.smooth(each, halves=True) for each in columns]),
    )
    atoms = np.array([as_program(alone(*product)).evaluate(halves) for product in products])
    atoms, blocks = np.nan_to_num(atoms, posinf=0.0, neginf=0.0), []
    for rows in (
        w
        for p in traces.parts
        for w in np.array_split(np.arange(p.start, p.stop), (p.stop - p.start) // _ROWS_OF_A_WINDOW + 1)
    ):
        times, own = traces.times[rows] - traces.times[rows[0]], atoms[:, 2 * rows[0] : 2 * rows[-1] + 1]
        places = np.interp(np.arange(own.shape[1]) / 2, np.arange(len(rows)), times)
        for _ in range(order):
            own = cumulative_simpson(own, x=places, initial=0)
        weights = 1 / traces.sigma(name)[rows]
        block, free = (
            np.vstack([own[:, ::2], traces.values(name)[rows]]) * weights,
            np.vander(times, order) * weights[:, None],
        )
        blocks.append(block - block @ np.linalg.pinv(free).T @ free.T)
    table = np.hstack(blocks)
    sizes = np.linalg.norm(table, axis=1) + 1e-300
    for chosen in _best_sets(table[:-1] / sizes[:-1, None], table[-1]):
        weights = (
            np.linalg.lstsq(table[list(chosen)].T / sizes[list(chosen)], table[-1])[0] / sizes[list(chosen)]
        )
        yield Equation(as_program(tuple(map(Term, weights.tolist(), (products[k] for k in chosen)))), columns)


def _products(X: Floats) -> list[Product]:
    """Return the monomials of low degree, and a few functions of each column that are common in laws of motion."""
    count = X.shape[1]
    degree = 4 if count == 1 else 3 if count < 4 else 2
    powers = (p for p in itertools.product(range(degree + 1), repeat=min(count, 8)) if sum(p) <= degree)
    found: list[Product] = [
        tuple(Factor(k, float(p)) for k, p in enumerate(each) if p) for each in sorted(powers, key=sum)
    ]
    for k in range(count):
        x = alone(Factor(k))
        found += [(call("sin", x),), (call("cos", x),)] * bool(1 < np.ptp(X[:, k]) < 100)
        found += [(Factor(k), call("log", x))] if X[:, k].min() > 0 else [(Factor(k), call("abs", x))]
    return found


def _best_sets(atoms: Floats, target: Floats) -> Iterator[tuple[int, ...]]:
    """Yield the sets of each size that leave the least, by a beam search."""
    atoms, target = np.split(np.transpose(np.linalg.qr(np.vstack([atoms, target]).T, "r")), [-1])
    beam: list[tuple[int, ...]] = [()]
    for _ in range(min(_MOST_TERMS, len(atoms))):
        left: dict[tuple[int, ...], float] = {}
        for chosen in beam:
            basis = np.linalg.qr(atoms[list(chosen)].T)[0]
            novel, rest = atoms - atoms @ basis @ basis.T, target[0] - basis @ (target[0] @ basis)
            squares = (novel**2).sum(axis=1)
            misses = ((rest - novel * (novel @ rest / squares)[:, None]) ** 2).sum(axis=1)
            left |= {tuple(sorted((*chosen, k))): misses[k] for k in np.flatnonzero(squares > 1e-14).tolist()}
        beam = sorted(left, key=left.__getitem__)[:_BEAM]
        yield from beam[: _OFFERED + 2 * (len(beam[0]) < 4)] if beam else ()
        # Of sets that fit about alike, the one of the first atoms is of the lowest degree.
        yield from (
            [min((each for each in beam if left[each] < 1.15 * left[beam[0]]), key=sum, default=beam[0])]
            if beam
            else ()
        )
