"""Families of simulated experiments: a formula, a number of rows and a kind of noise each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from symlab.arrays import Floats
from symlab.expression.formula import parse_formula


class Law(NamedTuple):
    formula: str
    truth: dict[str, float]
    low: float = 0.0
    high: float = 10.0


class Readings(NamedTuple):
    """What is measured, the errors that come with it if any do, and the true σ of each row."""

    y: Floats
    sigma: Floats
    errors: Floats | None = None


# From true values and their places, as shares of the range.
Noise = Callable[[Floats, Floats, Generator], Readings]

LINE = Law("a + b*x", {"a": 2.0, "b": 0.7})
PARABOLA = Law("a + b*x + c*x^2", {"a": 1.0, "b": 1.5, "c": -0.1})
LEVEL = Law("a + b*x", {"a": 115.0, "b": 1.0})
DECAY = Law("A*exp(-x/tau)", {"A": 10.0, "tau": 3.0})
DECAY_ON_A_FLOOR = Law("A*exp(-x/tau) + c", {"A": 10.0, "tau": 2.0, "c": 1.0})
POWER = Law("a*x^b", {"a": 3.0, "b": 1.5}, 0.5, 20.0)
PEAK = Law("A*exp(-(x - m)^2/(2*s^2)) + c", {"A": 8.0, "m": 4.6, "s": 0.8, "c": 2.0})
RESONANCE = Law("A/(1 + ((x - m)/g)^2) + c", {"A": 6.0, "m": 5.5, "g": 0.7, "c": 1.0})
WAVE = Law("A*sin(w*x + p) + c", {"A": 3.0, "w": 2.1, "p": 0.5, "c": 5.0})
RINGING = Law("A*exp(-x/tau)*cos(w*x)", {"A": 5.0, "tau": 6.0, "w": 3.0})
TURN_ON = Law("1/(1 + exp(-(x - m)/w))", {"m": 5.0, "w": 0.7})
PLATEAU = Law("h/(1 + exp(-(x - m)/w))", {"h": 0.9, "m": 4.0, "w": 1.3})
SATURATION = Law("V*x/(K + x)", {"V": 9.0, "K": 2.0}, 0.3, 10.0)


def gaussian(size: Callable[[Floats, Floats], Floats | float], stated: float | None = None) -> Noise:
    """Return Gaussian noise of this size. If `stated` is given, the rows come with errors of that share of it."""

    def draw(f: Floats, u: Floats, rng: Generator) -> Readings:
        sigma = size(f, u) + 0 * f
        return Readings(rng.normal(f, sigma), sigma, None if stated is None else stated * sigma)

    return draw


def constant(sigma: float) -> Noise:
    return gaussian(lambda f, u: sigma)


def relative(share: float, floor: float = 0.0) -> Noise:
    return gaussian(lambda f, u: np.hypot(share * f, floor))


def given(sigma: float, stated: float = 1.0) -> Noise:
    return gaussian(lambda f, u: sigma * (1 + 0.5 * np.sin(37 * u)), stated)


def intrinsic(error: float, scatter: float) -> Noise:
    def draw(f: Floats, u: Floats, rng: Generator) -> Readings:
        errors = error * (1 + 0.7 * np.sin(37 * u))
        return Readings(rng.normal(f, sigma := np.hypot(errors, scatter)), sigma, errors)

    return draw


def counts(f: Floats, u: Floats, rng: Generator) -> Readings:
    return Readings(rng.poisson(np.maximum(f, 0)).astype(np.float64), np.sqrt(np.maximum(f, 0)))


def efficiency(trials: int) -> Noise:
    def draw(f: Floats, u: Floats, rng: Generator) -> Readings:
        chance = np.clip(f, 0, 1)
        return Readings(rng.binomial(trials, chance) / trials, np.sqrt(chance * (1 - chance) / trials))

    return draw


def filtered(sigma: float, memory: float = 0.0, window: int = 1) -> Noise:
    """Return noise behind a low-pass filter that keeps the share `memory`, or behind a running mean."""

    def draw(f: Floats, u: Floats, rng: Generator) -> Readings:
        white = rng.normal(0, sigma * np.sqrt((1 - memory**2) / window), len(f) + 300)
        return Readings(f + lfilter(np.ones(window), [1, -memory], white)[300:], sigma + 0 * f)

    return draw


def skewed(sigma: float, shape: float) -> Noise:
    return lambda f, u, rng: Readings(
        f + sigma * (rng.gamma(shape, 1, len(f)) - shape) / shape**0.5, sigma + 0 * f
    )


def rounded(sigma: float, step: float) -> Noise:
    total = np.hypot(sigma, step / 12**0.5)
    return lambda f, u, rng: Readings((rng.normal(f, sigma) / step).round() * step, total + 0 * f)


@dataclass(frozen=True)
class Family:
    """`blunder` is the size in σ of a slip on one row. The noise of a family that `is_flawed` calls for a warning."""

    name: str
    law: Law
    rows: int
    noise: Noise
    is_even: bool = True
    blunder: float = 0.0
    is_flawed: bool = False

    @cached_property
    def _program(self) -> Callable[[dict[str, float], Floats], Floats]:
        formula = parse_formula(self.law.formula, ["x"])
        return lambda values, x: formula.write_out(values, {})[0].evaluate(x[:, None])

    def curve(self, x: Floats, values: dict[str, float] | None = None) -> Floats:
        return self._program(values or self.law.truth, x)

    def places(self, rng: Generator) -> Floats:
        low, high = self.law.low, self.law.high
        return (
            np.linspace(low, high, self.rows) if self.is_even else np.sort(rng.uniform(low, high, self.rows))
        )

    def read(self, x: Floats, rng: Generator, extra: Floats | float = 0.0) -> Readings:
        """Return measurements at these places, of the law with an `extra` term, and without any blunder."""
        return self.noise(self.curve(x) + extra, (x - self.law.low) / (self.law.high - self.law.low), rng)


def _times(law: Law, factor: float, *names: str) -> Law:
    return law._replace(
        truth={name: value * (factor if name in names else 1) for name, value in law.truth.items()}
    )


DEVELOPMENT = (
    Family("line, constant", LINE, 6, constant(0.3)),
    Family("line, constant", LINE, 40, constant(0.3), is_even=False),
    Family("decay, constant", DECAY_ON_A_FLOOR, 12, constant(0.15)),
    Family("wave, constant", WAVE, 5000, constant(1.0), is_even=False),
    Family("decay, 5%", DECAY, 6, relative(0.05)),
    Family("decay, 5%", DECAY, 10, relative(0.05)),
    Family("peak, 4%", PEAK, 60, relative(0.04)),
    Family("line, growing noise", LINE, 100, gaussian(lambda f, u: 0.1 + 0.6 * u**2), is_even=False),
    Family("wave, falling noise", WAVE, 30, gaussian(lambda f, u: 0.6 * np.exp(-1.6 * u))),
    Family("decay, 25 events", _times(DECAY, 0.04, "A"), 200, counts),
    Family("peak, 1500 events", _times(PEAK, 8, "A", "c"), 50, counts),
    Family("turn-on, 50 trials", TURN_ON, 21, efficiency(50)),
    Family("decay, right errors", DECAY_ON_A_FLOOR, 15, given(0.2)),
    Family("line, errors half as large", LINE, 30, given(0.3, 0.5), is_flawed=True),
    Family("line, intrinsic scatter", LINE, 60, intrinsic(0.03, 0.3), is_even=False, is_flawed=True),
    Family("decay, low-pass noise", DECAY_ON_A_FLOOR, 500, filtered(0.2, 0.9), is_flawed=True),
    Family("line, running mean", LINE, 200, filtered(0.3, window=5), is_flawed=True),
    Family("line, skewed", LINE, 100, skewed(0.4, 1.0)),
    Family("level, whole numbers", LEVEL, 60, rounded(16, 1)),
    Family("decay, rounded", DECAY_ON_A_FLOOR, 80, rounded(0.2, 0.5)),
    Family("line, a blunder", LINE, 40, constant(0.3), blunder=15, is_flawed=True),
    Family("peak, errors and a blunder", PEAK, 60, given(0.3), blunder=12, is_flawed=True),
)
# These had no part in choosing any rule or number.
RESERVED = (
    Family("parabola, constant", PARABOLA, 8, constant(0.2)),
    Family("resonance, constant", RESONANCE, 300, constant(0.4), is_even=False),
    Family("power, 8%", POWER, 20, relative(0.08), is_even=False),
    Family("saturation, 3% and a floor", SATURATION, 1000, relative(0.03, 0.05), is_even=False),
    Family(
        "ringing, noise in the middle",
        RINGING,
        200,
        gaussian(lambda f, u: 0.1 + 0.3 * np.sin(np.pi * u) ** 2),
    ),
    Family("decay on a floor, 300 events", DECAY_ON_A_FLOOR, 100, counts),
    Family("plateau, 200 trials", PLATEAU, 30, efficiency(200)),
    Family("resonance, errors a third too small", RESONANCE, 80, given(0.3, 0.67), is_flawed=True),
    Family("peak, low-pass noise", PEAK, 300, filtered(0.3, 0.7), is_flawed=True),
    Family("saturation, skewed", SATURATION, 40, skewed(0.2, 2.0)),
    Family("level, whole numbers", LEVEL, 30, rounded(7, 1)),
    Family("wave, a blunder", WAVE, 100, constant(0.3), blunder=25, is_flawed=True),
)
