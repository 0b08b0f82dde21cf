"""SOAP: Adam in the eigenbasis of the gradient's row and column covariances (Vyas et al., 2024).

On a small regression network it reaches errors in seconds that Adam does not reach in minutes.
"""

import numpy as np

from symlab.arrays import Floats

_STEPS_BETWEEN_BASES = 25
_DECAY = 0.03
# How much of each running mean a step replaces: the gradient's, its covariances', and its variance's.
_MEAN_RATE, _COVARIANCE_RATE, _VARIANCE_RATE = 0.05, 0.02, 0.01


class Soap:
    """Moves one matrix of weights, in place."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights
        self.steps = 0
        self.mean, self.variance = np.zeros_like(weights), np.zeros_like(weights)
        self.left, self.right = (np.eye(size, dtype=weights.dtype) for size in weights.shape)
        self.rows, self.columns = 1e-12 * self.left, 1e-12 * self.right

    def step(self, gradient: Floats, rate: float) -> None:
        self.mean += _MEAN_RATE * (gradient - self.mean)
        self.rows += _COVARIANCE_RATE * (gradient @ gradient.T - self.rows)
        self.columns += _COVARIANCE_RATE * (gradient.T @ gradient - self.columns)
        if self.steps < 5 or self.steps % _STEPS_BETWEEN_BASES == 0:
            self.left, self.right = np.linalg.eigh(self.rows)[1], np.linalg.eigh(self.columns)[1]
        self.steps += 1
        self.variance += _VARIANCE_RATE * ((self.left.T @ gradient @ self.right) ** 2 - self.variance)
        direction = (self.left.T @ self.mean @ self.right) / (np.sqrt(self.variance) + 1e-8)
        rate *= (1 - (1 - _VARIANCE_RATE) ** self.steps) ** 0.5
        self.weights -= rate * (self.left @ direction @ self.right.T + _DECAY * self.weights)
