"""Training the surrogate, under the noise that its own residuals show."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.likelihoods.choice import survey_around
from symlab.skeletons.surrogate.network import Architecture, SurrogateNetwork, transformed
from symlab.skeletons.surrogate.rows import measurements, subset, wild_rows
from symlab.skeletons.surrogate.soap import Soap

STEPS = 5000

_MOST_ROWS = 50_000
_BATCH = 384
_WARM_UP_STEPS, _STEPS_BETWEEN_CHECKS = 30, 50
_FIRST_SHARE_OF_ROWS = 0.05
# Relative noise is tried where the target's high quantile is this many times its low one.
_DECADE, _LOW_AND_HIGH = 10.0, (0.25, 0.95)
# The knee lies at this quantile of the target's size. At most as large a share of rows may be wild on one side.
_TAIL = 0.03


@dataclass(frozen=True)
class _Course:
    design: Architecture
    rate: float
    share_of_steps: float
    # The share of the steps over which the rows in use grow from the central ones to all of them. A ripple that
    # is too fine to find from everywhere at once is found in the middle and followed outward.
    widening: float


_SMOOTH = _Course(Architecture(1.0, products=False), rate=0.01, share_of_steps=0.15, widening=0.0)
_SUPPLE = _Course(Architecture(8.0, products=True), rate=0.03, share_of_steps=0.85, widening=0.35)


def train_surrogate(
    rows: Problem,
    validation: Problem,
    seed: int,
    steps: int = STEPS,
    progress: Callable[[float], None] = lambda share: None,
) -> SurrogateNetwork:
    """Train a smooth network and a supple one on `rows`, and return the moment that validates best.

    The smooth one comes first, once for each plausible kind of noise. It shows the kind, and the wild rows.
    """
    rng, checks = np.random.default_rng(seed), 0
    if len(rows.y) > _MOST_ROWS:
        rows = subset(rows, rng.permutation(len(rows.y))[:_MOST_ROWS])

    def error(network: SurrogateNetwork) -> float:
        predicted, y = (
            transformed(each, network.knee) for each in (network.predict(validation.X), validation.y)
        )
        return np.nan_to_num(np.abs(predicted - y) @ np.sqrt(_weights(validation, network.knee)), nan=np.inf)

    def trained(rows: Problem, course: _Course, knee: float) -> SurrogateNetwork:
        nonlocal checks
        best: tuple[float, SurrogateNetwork] | None = None
        for network in _train(rows, course, knee, max(1, round(steps * course.share_of_steps)), rng):
            if (latest := error(network)) < math.inf or not best:
                best = best if best and best[0] <= latest else (latest, copy.deepcopy(network))
            checks += 1
            progress(min(1.0, checks * _STEPS_BETWEEN_CHECKS / steps))
        assert best
        return best[1]

    pilots = [trained(replace(rows, y=_fenced(rows.y, knee)), _SMOOTH, knee) for knee in _knees(rows.y)]
    measured, curves = measurements(validation), [pilot.predict(validation.X) for pilot in pilots]
    smooth = pilots[
        np.argmin([survey_around(measured, curve).description_length(measured, curve) for curve in curves])
    ]
    if (wild := wild_rows(rows, smooth.predict(rows.X))).any():
        rows = subset(rows, ~wild)
        smooth = trained(rows, _SMOOTH, smooth.knee)
    return min(smooth, trained(rows, _SUPPLE, smooth.knee), key=error)


def _knees(y: Floats) -> list[float]:
    """Return infinity, which is for noise of one size, and a knee for relative noise if the target spans decades."""
    knee, low, high = np.quantile(np.abs(y[y != 0]) if y.any() else [1.0], [_TAIL, *_LOW_AND_HIGH])
    return [math.inf, float(knee)] if high > _DECADE * low else [math.inf]


def _fenced(y: Floats, knee: float) -> Floats:
    """Return the target, with values far outside the bulk drawn in so that they do not set its scale."""
    low, high = np.quantile(transformed(y, knee), [_TAIL, 1 - _TAIL], method="nearest")
    fences = np.array([2 * low - high, 2 * high - low])
    return np.clip(y, *(fences if knee == math.inf else knee * np.sinh(fences))) if low < high else y


def _weights(rows: Problem, knee: float) -> Floats:
    """Return each row's weight on the transformed target."""
    if rows.weights is None:
        return np.ones(len(rows.y))
    return rows.weights if knee == math.inf else rows.weights * (rows.y**2 + knee**2)


def _train(
    rows: Problem, course: _Course, knee: float, steps: int, rng: np.random.Generator
) -> Iterator[SurrogateNetwork]:
    network = SurrogateNetwork(rows, course.design, knee, rng)
    outward = np.argsort((network.scaling.apply(rows.X) ** 2).sum(axis=1))
    inputs = network.lift(rows.X[outward])
    targets = network.target_scaling.apply(transformed(rows.y[outward], knee)).astype("float32")
    # Drawing rows in proportion to their weights weights the loss.
    odds = np.cumsum(_weights(rows, knee)[outward])
    optimisers = [Soap(weights) for weights in (*network.layers, network.output)]
    for step in range(steps):
        done = (step + 1) / steps
        share = _FIRST_SHARE_OF_ROWS ** (1 - done / course.widening) if done < course.widening else 1.0
        batch = np.searchsorted(odds, rng.random(_BATCH) * odds[int(share * (len(odds) - 1))])
        rate = course.rate * min((step + 1) / _WARM_UP_STEPS, 1.0, (2 * (1 - step / steps)) ** 2)
        gradients = network.gradients(inputs[batch], targets[batch])
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.step(gradient, rate)
        if (steps - 1 - step) % _STEPS_BETWEEN_CHECKS == 0:
            yield network
