"""Shapes: functions of u = slope·x + offset, with slopes and offsets read from what a form leaves unexplained."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from symlab.arrays import Floats, Ints
from symlab.engine.refined.mutations.monomials import Atoms
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.conversion import from_program, to_program
from symlab.expression.forms import (
    Defined,
    Factor,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    scaled,
    substituted,
)
from symlab.expression.parser import Definition, parse
from symlab.fitting.autodiff import BLOCK, forward, work_area
from symlab.fitting.compiled import compiled
from symlab.fitting.tape import FormTape, Tape

# The periodogram has this many bins for each distinct x, and this many frequencies for each that it can resolve.
_BINS_A_LEVEL, _OVERSAMPLING, _MOST_BINS = 2, 4, 4096
_STRONGEST = 3


class Signal(NamedTuple):
    """Adding g(x) to a form would lower its squared error by Σ (2·pull·g - weight·g²)."""

    x: Floats
    pull: Floats
    weight: Floats


# A grid gives the slopes and offsets at which to try a shape.
Grid = Callable[[Signal, Generator], tuple[Floats, Floats]]


def slow_waves(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """Waves with no phase at x = 0, close enough in slope to keep their phase at the rows."""
    x = np.abs(signal.x)
    slopes = (
        (np.arange(32) + rng.random())
        * 0.3
        / (math.sqrt(np.mean(x * x)) if rng.random() < 0.7 else np.median(x))
    )
    return np.tile(slopes, 2), np.repeat([0.0, math.pi / 2], 32)


def _spectrum(signal: Signal) -> tuple[np.ndarray, float]:
    """Return the Fourier transform of the pulls, up to Nyquist's frequency for the distinct x, and its spacing."""
    x, pull, _ = signal
    low, span, levels = x.min(), np.ptp(x), len(np.unique(x))
    if not 0 < span < math.inf:
        raise ArithmeticError("a wave needs an argument that varies")
    bins = min(2 ** (_BINS_A_LEVEL * levels).bit_length(), _MOST_BINS)
    binned = np.bincount(np.rint((x - low) / span * (bins - 1)).astype(np.int64), pull, bins)
    spectrum = np.fft.rfft(binned, _OVERSAMPLING * bins)[: _OVERSAMPLING * (levels - 1) // 2 + 2]
    return spectrum, 2 * math.pi * (bins - 1) / (_OVERSAMPLING * bins * span)


def periodicity(signal: Signal) -> float:
    """Return the height of the periodogram's highest peak."""
    return float(np.abs(_spectrum(signal)[0]).max())


def periodogram_peaks(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """The strongest frequencies of the pulls, each with its phase."""
    (spectrum, spacing), low, span = _spectrum(signal), signal.x.min(), np.ptp(signal.x)
    power = np.abs(spectrum)
    peaks = 1 + np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] >= power[2:]))
    peaks = peaks[np.argsort(-power[peaks], kind="stable")[:_STRONGEST]] if len(peaks) else np.array([1])
    slopes = np.add.outer(peaks, [-1 / 3, 0, 1 / 3]).ravel() * spacing
    # The phase is that at the middle of the range, which a small change of slope leaves as it is.
    middle = np.repeat(np.angle(spectrum[peaks]) + slopes[1::3] * span / 2 + math.pi / 2, 3)
    offsets = middle - slopes * (low + span / 2)
    return np.tile(slopes, 3), np.concatenate([offsets, 0 * offsets, 0 * offsets + math.pi / 2])


def half_waves(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """A squared wave turns twice for each turn of its argument."""
    slopes, offsets = periodogram_peaks(signal, rng)
    return slopes / 2, np.where(np.arange(len(slopes)) < len(slopes) // 3, offsets / 2 + math.pi / 4, offsets)


def _sorted_sums(signal: Signal) -> tuple[Floats, Floats, Floats]:
    order = np.argsort(signal.x, kind="stable")
    pulls, weights = (np.cumsum(np.append(0.0, each[order])) for each in signal[1:])
    return signal.x[order], pulls, weights


def bumps(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """The places and widths of the runs of rows whose pulls agree most: a matched filter at every doubling."""
    x, pulls, weights = _sorted_sums(signal)
    found = []
    for size in (2 ** np.arange(1, max(len(x).bit_length() - 1, 2))).tolist():
        gains = (pulls[size:] - pulls[:-size]) ** 2 / (weights[size:] - weights[:-size] + 1e-6 * weights[-1])
        first = int(gains.argmax())
        width = (x[min(first + size, len(x) - 1)] - x[max(first - 1, 0)]) / 2
        found.append((-gains[first], x[first : first + size].mean(), width or np.ptp(x)))
    _, places, widths = np.array(sorted(found)[: _STRONGEST + 1]).T
    slopes = np.outer(1 / widths, 2.0 ** (np.arange(-2, 2) + rng.random())).ravel()
    places = np.repeat(places, 4)
    return np.tile(slopes, 2), np.concatenate([-slopes * places, 0 * places])


def _break(signal: Signal) -> float:
    """Return the x on whose two sides the pulls differ most, between two rows."""
    x, pulls, weights = _sorted_sums(signal)
    share = weights[1:-1] / weights[-1]
    gains = (pulls[1:-1] - share * pulls[-1]) ** 2 / (share * (1 - share) + 1e-3) * (x[1:] > x[:-1])
    return float(x[gains.argmax() :][:2].mean())


def rises(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """Gentle rises at random rows and at 0, and ever sharper ones at the break."""
    x, gentle = signal.x, np.repeat(0.4 * 2.0 ** (np.arange(4) + rng.random()), 8)
    slopes = np.append(gentle, 2.0 ** (np.arange(6) + rng.random())) / x.std()
    places = np.append(x[rng.integers(len(x), size=32)] * (np.arange(32) % 8 > 0), [_break(signal)] * 6)
    return slopes, -slopes * places


def jumps(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    place = _break(signal)
    return np.array([1.0, -1.0]), np.array([-place, place])


def _from_zero(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """Slopes at which u is about 1 somewhere among the rows, from the largest x to the smallest."""
    sizes = np.abs(signal.x)
    low = np.partition(sizes, len(sizes) // 12)[len(sizes) // 12]
    ratio = 60 * (min(max(20 * sizes.max() / (low or math.inf), 60), 1e5) / 60) ** rng.random()
    slopes = 0.15 * ratio ** ((np.arange(14) + rng.random()) / 14) / sizes.max()
    return np.concatenate([slopes, -slopes]), np.zeros(28)


def decays(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """As `_from_zero`, with offsets that keep an exponential at or under 1."""
    slopes = _from_zero(signal, rng)[0]
    return slopes, -np.maximum(slopes * signal.x.min(), slopes * signal.x.max())


def _within_one(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    return (1 - 0.6 ** (np.arange(10) + rng.random())) / np.abs(signal.x).max(), np.zeros(10)


def corners(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    return np.ones(16), -np.append(signal.x[rng.integers(len(signal.x), size=15)], 0.0)


def _through_one(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    return 1 / signal.x[rng.integers(len(signal.x), size=12)], np.zeros(12)


def edges(signal: Signal, rng: Generator) -> tuple[Floats, Floats]:
    """Offsets that put u = 0 at x = 0, or just beyond either end of the rows."""
    x = signal.x
    gaps = 0.02 * 2.0 ** (np.arange(8) + rng.random()) * x.std()
    return np.repeat([1.0, -1.0], [9, 8]), np.concatenate([[0.0], gaps - x.min(), gaps + x.max()])


# Formula, grid, and how often it is tried.
_SHAPES: tuple[tuple[str, Grid, float], ...] = (
    ("sin(u)", slow_waves, 3),
    ("sin(u)", periodogram_peaks, 2.5),
    ("cos(u)", slow_waves, 0.5),
    ("sin(u)**2", slow_waves, 0.7),
    ("sin(u)**2", half_waves, 0.5),
    ("sin(u)", _from_zero, 0.1),
    ("1/sin(u)", _from_zero, 0.3),
    ("1/sin(u)**2", _from_zero, 0.4),
    ("exp(u)", decays, 3),
    ("exp(u) - 1", _from_zero, 0.7),
    ("1/(exp(u) - 1)", _from_zero, 1),
    ("1/(exp(u) + 1)", rises, 0.3),
    ("exp(-u**2)", bumps, 1.2),
    ("1/(1 + u**2)", bumps, 1),
    ("tanh(u)", rises, 2.5),
    ("tanh(u)", _from_zero, 0.7),
    ("erf(u)", rises, 1),
    ("atan(u)", rises, 0.4),
    ("tan(u)", _from_zero, 0.4),
    ("sinh(u)", _from_zero, 0.3),
    ("cosh(u)", _from_zero, 0.3),
    ("cosh(u) - 1", _from_zero, 0.3),
    ("1/cosh(u)", _from_zero, 0.3),
    ("asin(u)", _within_one, 0.7),
    ("acos(u)", _within_one, 0.2),
    ("u**2", corners, 1.5),
    ("abs(u)", corners, 1),
    ("cbrt(u)", corners, 0.3),
    ("max(u, 1)", _through_one, 0.5),
    ("min(u, 1)", _through_one, 0.5),
    ("step(u)", jumps, 0.3),
    ("log(u)", edges, 2),
    ("log(1 + u)", _from_zero, 0.3),
    ("atanh(u)", _within_one, 0.4),
    ("asinh(u)", _from_zero, 0.3),
    ("log(u**2)", corners, 0.3),
    ("log2(u)", edges, 0.2),
    ("log10(u)", edges, 0.2),
    ("log(u)", _through_one, 0.5),
    ("1 - u**2", _within_one, 0.1),
    ("sqrt(1 - u**2)", _within_one, 0.4),
    ("1/sqrt(1 - u**2)", _within_one, 0.6),
    ("1 + u**2", _from_zero, 0.1),
    ("sqrt(1 + u**2)", _from_zero, 0.5),
    ("1/sqrt(1 + u**2)", _from_zero, 0.3),
    ("1 + u", _from_zero, 0.2),
    ("1/(1 + u)", _from_zero, 0.7),
    ("u", edges, 0.1),
    ("sqrt(u)", edges, 1.5),
    ("1/u", edges, 1),
    ("1/sqrt(u)", edges, 1),
)

_GRIDS_FOR_DEFINITIONS = (_from_zero, _within_one, edges, rises, bumps, periodogram_peaks)
_MOST_CONSTANT_DRAWS = 6


class Shape(NamedTuple):
    tape: Tape
    form: Sum
    grid: Grid

    def atoms(self, inner: Sum, x: Floats, slopes: Floats, offsets: Floats) -> Atoms:
        """Return this shape of `inner`, whose values are `x`, at each point of a grid."""

        def atom(row: int) -> Product:
            argument = scaled(inner, float(slopes[row])) + (Term(float(offsets[row])),) * bool(offsets[row])
            return (bracket(substituted(self.form, lambda _: argument)),)

        return Atoms.of(_on_grid(self.tape.steps, self.tape.constants, x, slopes, offsets), atom)


@compiled
def _on_grid(
    tape: Ints, constants: Floats, x: Floats, slopes: Floats, offsets: Floats
) -> NDArray[np.float32]:
    values = np.empty((len(slopes), len(x)), np.float32)
    work, u = work_area(len(tape)), np.empty((1, BLOCK))
    for point in range(len(slopes)):
        for start in range(0, len(x), BLOCK):
            block, out = x[start : start + BLOCK], values[point, start : start + BLOCK]
            for i in range(len(block)):
                u[0, i] = slopes[point] * block[i] + offsets[point]
            forward(tape, constants, u, np.int64(0), work)
            for i in range(len(block)):
                out[i] = work[len(tape) - 1, i]
    return values


@cache
def shape(formula: str, grid: Grid, functions: frozenset[str]) -> Shape | None:
    """Return a formula in u as a shape, unless it needs more than `functions`."""
    form = simplify(from_program(parse(formula, ["u"])), Grammar(functions, frozenset()))
    return Shape(FormTape(form), form, grid) if to_program(form, functions) else None


@cache
def _built_in(functions: frozenset[str]) -> tuple[Shape, ...]:
    repeated = (
        shape(formula, grid, functions)
        for formula, grid, weight in _SHAPES
        for _ in range(round(10 * weight))
    )
    return tuple(filter(None, repeated))


def _defined(definition: Definition, rng: Generator) -> list[Shape]:
    """Return a user's function on each grid. Any further arguments are constants, which the fit then moves."""
    found = []
    for grid in _GRIDS_FOR_DEFINITIONS * min(len(definition.arguments) ** 2, _MOST_CONSTANT_DRAWS):
        constants = np.exp(rng.normal(0, 1, len(definition.arguments))).tolist()
        arguments: list[Sum] = [(Term(constant),) for constant in constants]
        arguments[0 if rng.random() < 0.7 else rng.integers(len(arguments))] = alone(Factor(0))
        form = alone(call(Defined(definition.name, definition.body), *arguments))
        found.append(Shape(FormTape(form), form, grid))
    return found


@cache
def shapes(functions: frozenset[str], definitions: tuple[Definition, ...]) -> tuple[Shape, ...]:
    """Return the shapes that may be used, each repeated in proportion to how often it is tried."""
    built_in, rng = _built_in(functions), np.random.default_rng(0)
    defined = [each for definition in definitions for each in _defined(definition, rng)]
    # The user's own functions are tried as often as all the others together.
    return built_in + tuple(defined) * max(len(built_in) // max(len(defined), 1), 1)


@cache
def shapes_up_to_powers(functions: frozenset[str], definitions: tuple[Definition, ...]) -> tuple[Shape, ...]:
    """Return those shapes, without any that is a power of an earlier one on the same grid."""
    distinct: dict[tuple, Shape] = {}
    for each in shapes(functions, definitions):
        (first, *others), factors = each.form, each.form[0].factors
        base = factors[0].base if factors and not others and first.weight == 1 else bracket(each.form).base
        distinct.setdefault((base, each.grid), each)
    return tuple(distinct.values())
