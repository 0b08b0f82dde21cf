"""The Multi-Set Transformer, written once for the two libraries that run it.

PyTorch trains it and NumPy predicts with it; a `Backend` holds the few functions in which they differ.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons.transformer.features import WIDTHS, Features
from symlab.skeletons.transformer.tokens import MAX_TOKENS, TOKENS

WIDTH = 96
HEADS = 4
ENCODER_BLOCKS = 2
DECODER_BLOCKS = 3
INDUCING_POINTS = 4
SUMMARIES_OF_A_SET = 3
SUMMARIES_OF_ALL_SETS = 6
START = len(TOKENS)

# A NumPy array or a PyTorch tensor.
Tensor = Any


@dataclass(frozen=True)
class Backend:
    normalize: Callable[[Tensor], Tensor]
    relu: Callable[[Tensor], Tensor]
    softmax: Callable[[Tensor], Tensor]
    concatenate: Callable[[list[Tensor], int], Tensor]
    array: Callable[[Floats], Tensor]


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


NUMPY = Backend(
    normalize=lambda a: (a - a.mean(axis=-1, keepdims=True)) / np.sqrt(a.var(axis=-1, keepdims=True) + 1e-5),
    relu=lambda a: np.maximum(a, 0),
    softmax=_softmax,
    concatenate=np.concatenate,
    array=np.asarray,
)


def weight_shapes() -> dict[str, tuple[int, int]]:
    """Return the shape of every weight. A name with a dot is a matrix inside a block."""
    shapes = {name: (width, WIDTH) for name, width in WIDTHS.items()}
    shapes |= {"tokens": (START + 1, WIDTH), "places": (MAX_TOKENS, WIDTH), "output": (WIDTH, len(TOKENS))}
    shapes |= {"set seeds": (SUMMARIES_OF_A_SET, WIDTH), "pool seeds": (SUMMARIES_OF_ALL_SETS, WIDTH)}
    blocks = ["set", "pool"]
    for index in range(ENCODER_BLOCKS):
        shapes[f"inducing {index}"] = (INDUCING_POINTS, WIDTH)
        blocks += [f"gather {index}", f"spread {index}"]
    blocks += [f"read {index}" for index in range(DECODER_BLOCKS)]
    for block in [*blocks, *(f"recall {index}" for index in range(DECODER_BLOCKS))]:
        shapes |= {f"{block}.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value", "mix")}
    for block in blocks:
        shapes |= {f"{block}.up": (WIDTH, 2 * WIDTH), f"{block}.down": (2 * WIDTH, WIDTH)}
    return shapes


@dataclass(frozen=True)
class Network:
    weights: Mapping[str, Tensor]
    backend: Backend = NUMPY

    def encode(self, features: Features) -> Tensor:
        """Return (batch, summaries, WIDTH): each set encoded by itself, then all of them pooled."""
        parts = [self._linear(name, self.backend.array(part)) for name, part in features._asdict().items()]
        elements = self.backend.concatenate(parts, 2)
        batch = len(elements)
        elements = elements.reshape(-1, *elements.shape[2:])
        for index in range(ENCODER_BLOCKS):
            induced = self._block(f"gather {index}", self.weights[f"inducing {index}"][None], elements)
            elements = self._block(f"spread {index}", elements, induced)
        summaries = self._block("set", self.weights["set seeds"][None], elements)
        return self._block("pool", self.weights["pool seeds"][None], summaries.reshape(batch, -1, WIDTH))

    def decode(self, memory: Tensor, written: Tensor) -> Tensor:
        """Return (batch, length, tokens): the logits of the token that follows each one of `written`."""
        length = written.shape[1]
        future = self.backend.array(np.triu(np.full((length, length), -1e9, dtype=np.float32), 1))
        state = self.weights["tokens"][written] + self.weights["places"][:length]
        for index in range(DECODER_BLOCKS):
            state = self._attend(f"recall {index}", state, state, future)
            state = self._block(f"read {index}", state, memory)
        return self._linear("output", self.backend.normalize(state))

    def _linear(self, name: str, values: Tensor) -> Tensor:
        return (values.reshape(-1, values.shape[-1]) @ self.weights[name]).reshape(*values.shape[:-1], -1)

    def _block(self, name: str, queries: Tensor, context: Tensor) -> Tensor:
        state = self._attend(name, queries, context)
        hidden = self.backend.relu(self._linear(f"{name}.up", self.backend.normalize(state)))
        return state + self._linear(f"{name}.down", hidden)

    def _attend(self, name: str, queries: Tensor, context: Tensor, mask: Tensor = None) -> Tensor:
        def heads(part: str, values: Tensor) -> Tensor:
            return self._linear(f"{name}.{part}", values).reshape(*values.shape[:2], HEADS, -1).swapaxes(1, 2)

        context = self.backend.normalize(context)
        scores = heads("query", self.backend.normalize(queries)) @ heads("key", context).swapaxes(2, 3)
        scores = scores * (WIDTH // HEADS) ** -0.5
        attention = self.backend.softmax(scores if mask is None else scores + mask)
        mixed = (attention @ heads("value", context)).swapaxes(1, 2)
        return queries + self._linear(f"{name}.mix", mixed.reshape(*mixed.shape[:2], WIDTH))
