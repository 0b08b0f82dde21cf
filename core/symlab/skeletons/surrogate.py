"""The neural network that stands in for the table, so that one variable can move while the others stay."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.model import Scaling
from symlab.skeletons.soap import Soap

STEPS = 5000

_LAYERS = 3
_UNITS = 16
_BATCH = 384
_STEPS_BETWEEN_CHECKS = 50
_MOST_INPUTS_TO_MULTIPLY = 7


class Regressor(Protocol):
    """Anything fitted that maps an array of raw inputs to the target: scikit-learn's, or a symlab model."""

    def predict(self, X: Floats, /) -> Any: ...


@dataclass(frozen=True)
class _Design:
    """`frequency` is that of the fastest sines at the start, in radians a standard deviation."""

    frequency: float
    products: bool
    rate: float
    share_of_steps: float
    # The share of the steps over which the rows in use grow from the central 5% to all of them. A ripple that
    # is too fine to find from everywhere at once is found in the middle and followed outward.
    widening: float


_DESIGNS = (_Design(1.0, False, 0.01, 0.15, 0.0), _Design(8.0, True, 0.03, 0.85, 0.35))


class Surrogate:
    """Layers of sines and gated linear units, in which each layer reads the inputs and all earlier layers."""

    def __init__(self, rows: Problem, design: _Design, rng: np.random.Generator) -> None:
        self.scaling, self.target_scaling = Scaling.standard(rows.X), Scaling.standard(rows.y[:, None])
        count = len(rows.columns)
        self.pairs = np.triu_indices(count if design.products and count <= _MOST_INPUTS_TO_MULTIPLY else 0)
        self.inputs = 1 + count + len(self.pairs[0])
        self.layers: list[Floats] = []
        self.gains: list[Floats] = []
        for reads in range(self.inputs, self.inputs + 2 * _UNITS * _LAYERS, 2 * _UNITS):
            weights = rng.normal(0, reads**-0.5, (3 * _UNITS, reads)).astype("float32")
            weights[:, 1 + count : self.inputs] *= 0.3
            gains = np.ones_like(weights)
            gains[:_UNITS, : self.inputs] = np.geomspace(0.7, design.frequency, _UNITS)[:, None]
            self.layers.append(weights)
            self.gains.append(gains)
        self.output: Floats = np.zeros((1, self.inputs + 2 * _UNITS * _LAYERS), dtype="float32")

    def predict(self, X: Floats) -> Floats:
        chunks = np.array_split(X, len(X) // 2048 + 1)
        values = np.concatenate([(self.output @ self._forward(self.lift(chunk))[0])[0] for chunk in chunks])
        return values.astype(np.float64) * self.target_scaling.scale[0] + self.target_scaling.center[0]

    def lift(self, X: Floats) -> Floats:
        """Return the network's inputs: 1, the standardised columns, and their products in pairs."""
        Z = self.scaling.apply(X)
        return np.column_stack([np.ones(len(Z)), Z, Z[:, self.pairs[0]] * Z[:, self.pairs[1]]]).astype("f")

    def gradients(self, inputs: Floats, targets: Floats) -> list[Floats]:
        """Return the gradient for each layer and the output, of a Huber loss that follows the errors down."""
        state, insides = self._forward(inputs)
        errors = self.output @ state - targets
        limit = 3 * np.abs(errors).mean() + 1e-12
        pull = np.clip(errors, -limit, limit) / (limit * len(targets))
        gradients, pulls = [pull @ state.T], self.output.T * pull
        for weights, gains, inside in zip(self.layers[::-1], self.gains[::-1], insides[::-1], strict=True):
            reads = weights.shape[1]
            angle, gate, value = inside.reshape(3, _UNITS, -1)
            on_sine, on_gated = pulls[reads : reads + 2 * _UNITS].reshape(2, _UNITS, -1)
            pull = np.vstack([on_sine * np.cos(angle), on_gated * value * (1 - gate * gate), on_gated * gate])
            pulls[self.inputs : reads] += weights[:, self.inputs :].T @ pull
            gradients.insert(0, (pull @ state[:reads].T) * gains)
        return gradients

    def _forward(self, inputs: Floats) -> tuple[Floats, list[Floats]]:
        state: Floats = np.empty((self.output.shape[1], len(inputs)), dtype=inputs.dtype)
        state[: self.inputs] = inputs.T
        insides = []
        for weights, gains in zip(self.layers, self.gains, strict=True):
            reads = weights.shape[1]
            insides.append((weights * gains) @ state[:reads])
            angle, gate, value = insides[-1].reshape(3, _UNITS, -1)
            np.sin(angle, out=state[reads : reads + _UNITS])
            np.multiply(np.tanh(gate, out=gate), value, out=state[reads + _UNITS : reads + 2 * _UNITS])
        return state, insides


def train_surrogate(
    rows: Problem,
    validation: Problem,
    seed: int,
    steps: int = STEPS,
    progress: Callable[[float], None] = lambda share: None,
) -> Surrogate:
    """Train a smooth network and a supple one on `rows`, and return the moment that validates best."""
    rng = np.random.default_rng(seed)
    best = Surrogate(rows, _DESIGNS[0], rng)
    least, checks = np.inf, 0
    for design in _DESIGNS:
        for network in _train(rows, design, max(1, round(steps * design.share_of_steps)), rng):
            error = np.abs(network.predict(validation.X) - validation.y).mean()
            if error < least:
                best, least = copy.deepcopy(network), error
            checks += 1
            progress(min(1.0, checks * _STEPS_BETWEEN_CHECKS / steps))
    return best


def _train(rows: Problem, design: _Design, steps: int, rng: np.random.Generator) -> Iterator[Surrogate]:
    network = Surrogate(rows, design, rng)
    outward = np.argsort((network.scaling.apply(rows.X) ** 2).sum(axis=1))
    inputs = network.lift(rows.X[outward])
    targets = network.target_scaling.apply(rows.y[outward]).astype("float32")
    # Drawing rows in proportion to their weights weights the loss.
    odds = np.cumsum(np.ones(len(outward)) if rows.weights is None else rows.weights[outward])
    optimizers = [Soap(weights) for weights in (*network.layers, network.output)]
    for step in range(steps):
        done = (step + 1) / steps
        share = 0.05 ** (1 - done / design.widening) if done < design.widening else 1.0
        batch = np.searchsorted(odds, rng.random(_BATCH) * odds[int(share * (len(odds) - 1))])
        rate = design.rate * min((step + 1) / 30, 1.0, (2 * (1 - step / steps)) ** 2)
        gradients = network.gradients(inputs[batch], targets[batch])
        for optimizer, gradient in zip(optimizers, gradients, strict=True):
            optimizer.step(gradient, rate)
        if (steps - 1 - step) % _STEPS_BETWEEN_CHECKS == 0:
            yield network
