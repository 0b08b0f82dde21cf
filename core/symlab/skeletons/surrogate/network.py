"""The neural network that stands in for the table, so that one variable can move while the others stay."""

import math
from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Problem
from symlab.model import Scaling

_LAYERS = 3
_UNITS = 16
_MOST_INPUTS_TO_MULTIPLY = 7
# At the start: the slowest sines, in radians a standard deviation, and the weight of products beside inputs.
_LEAST_FREQUENCY, _PRODUCT_WEIGHT = 0.7, 0.3
# An error beyond this many times the mean pulls no harder.
_HUBER_LIMIT = 3
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Architecture:
    """`frequency` is that of the fastest sines at the start, in radians a standard deviation."""

    frequency: float
    products: bool


class SurrogateNetwork:
    """Layers of sines and gated linear units, in which each layer reads the inputs and all earlier layers.

    With a finite `knee` it learns asinh(y/knee), in which relative noise has one size, as in `fitting.cost.Cost`.
    """

    def __init__(self, rows: Problem, design: Architecture, knee: float, rng: np.random.Generator) -> None:
        self.knee = knee
        self.scaling = Scaling.standard(rows.X)
        self.target_scaling = Scaling.standard(transformed(rows.y, knee)[:, None])
        count = len(rows.columns)
        self.pairs = np.triu_indices(count if design.products and count <= _MOST_INPUTS_TO_MULTIPLY else 0)
        self.inputs = 1 + count + len(self.pairs[0])
        self.layers: list[Floats] = []
        self.gains: list[Floats] = []
        for reads in range(self.inputs, self.inputs + 2 * _UNITS * _LAYERS, 2 * _UNITS):
            weights = rng.normal(0, reads**-0.5, (3 * _UNITS, reads)).astype("float32")
            weights[:, 1 + count : self.inputs] *= _PRODUCT_WEIGHT
            gains = np.ones_like(weights)
            gains[:_UNITS, : self.inputs] = np.geomspace(_LEAST_FREQUENCY, design.frequency, _UNITS)[:, None]
            self.layers.append(weights)
            self.gains.append(gains)
        self.output: Floats = np.zeros((1, self.inputs + 2 * _UNITS * _LAYERS), dtype="float32")

    @np.errstate(over="ignore")
    def predict(self, X: Floats) -> Floats:
        chunks = np.array_split(X, len(X) // _ROWS_AT_ONCE + 1)
        values = np.concatenate([(self.output @ self._forward(self.lift(chunk))[0])[0] for chunk in chunks])
        values = values.astype(np.float64) * self.target_scaling.scale[0] + self.target_scaling.center[0]
        return values if self.knee == math.inf else self.knee * np.sinh(values)

    def lift(self, X: Floats) -> Floats:
        """Return the network's inputs: 1, the standardised columns, and their products in pairs."""
        Z = self.scaling.apply(X)
        return np.column_stack([np.ones(len(Z)), Z, Z[:, self.pairs[0]] * Z[:, self.pairs[1]]]).astype("f")

    def gradients(self, inputs: Floats, targets: Floats) -> list[Floats]:
        """Return the gradient for each layer and the output, of a Huber loss that follows the errors down."""
        state, insides = self._forward(inputs)
        errors = self.output @ state - targets
        limit = _HUBER_LIMIT * np.abs(errors).mean() + 1e-12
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


def transformed(y: Floats, knee: float) -> Floats:
    return y if knee == math.inf else np.arcsinh(y / knee)
