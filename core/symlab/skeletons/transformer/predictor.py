"""Asking the trained transformer which forms a variable's sets follow."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import log_softmax

from symlab.arrays import Floats
from symlab.paths import app_root
from symlab.skeletons.transformer import features
from symlab.skeletons.transformer.network import START, Network
from symlab.skeletons.transformer.tokens import ARITY, MAX_TOKENS, TOKENS, TokenTree, from_prefix

_SLOTS_OPENED = np.array([ARITY[token] - 1 for token in TOKENS])


@cache
def shipped_network() -> Network:
    with np.load(app_root() / "data" / "skeleton-model.npz") as stored:
        return Network({name: stored[name].astype(np.float32) for name in stored})


def propose(sets: Sequence[tuple[Floats, Floats]], count: int) -> dict[TokenTree, float]:
    """Return the `count` likeliest forms for sets of (x, y), best first, with their log probabilities."""
    network = shipped_network()
    memory = network.encode(features.of_sets(sets))
    found: dict[TokenTree, float] = {}
    written, scores, slots = np.array([[START]]), np.zeros(1), np.ones(1, dtype=int)
    while len(written):
        scores = scores[:, None] + log_softmax(network.decode(memory, written)[:, -1], axis=1)
        slots = slots[:, None] + _SLOTS_OPENED
        scores[slots > MAX_TOKENS - written.shape[1]] = -np.inf
        beams, tokens = np.unravel_index(np.argsort(-scores, axis=None)[: 2 * count], scores.shape)
        written = np.column_stack([written[beams], tokens])
        scores, slots = scores[beams, tokens], slots[beams, tokens]
        for row, score in zip(written[slots == 0], scores[slots == 0], strict=True):
            form = from_prefix(TOKENS[token] for token in row[1:])
            found[form] = float(np.logaddexp(found.get(form, -np.inf), score))
        found = dict(sorted(found.items(), key=lambda entry: -entry[1])[:count])
        hopeful = (slots > 0) & (scores > (min(found.values()) if len(found) == count else -np.inf))
        written, scores, slots = written[hopeful], scores[hopeful], slots[hopeful]
    return found
