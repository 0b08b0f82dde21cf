"""Compiling both compiled methods ahead of their first use."""

import platform
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock

from symlab.arrays import Floats
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.fitting.cache import cache_folder, source_digest

_COMPILED_METHODS = ("refined", "classic")


def is_compiled() -> bool:
    """Return whether this code's machine code is already on disk, without loading Numba."""
    return _marker().exists()


def warm_up() -> None:
    """Compile whatever is not on disk yet, or wait for the process that is doing so."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "compiling.lock"):
        if is_compiled():
            return
        for name in _COMPILED_METHODS:
            for grouped in (False, True):
                _fit_tiny_table(name, lambda a, b: a * np.sin(5 * b), grouped, generations=3)
        _marker().touch()


def rehearse(method: str) -> None:
    """Load a method's code into this process, by a fit that takes next to no time."""
    _fit_tiny_table(method, np.multiply, False, generations=1, population_size=8)


def _fit_tiny_table(
    method: str, law: Callable[[Floats, Floats], Floats], grouped: bool, **values: int
) -> None:
    X = np.random.default_rng(0).uniform(1, 2, size=(64, 2))
    groups = np.arange(len(X), dtype=np.int64) % 8 if grouped else None
    problem = Problem(X, law(*X.T), ("a", "b"), groups)
    fit(problem, METHODS[method].recipe(values), seed=0, progress=lambda _: None)


def _marker() -> Path:
    tools = f"{sys.implementation.cache_tag}-{platform.machine()}-numba-{version('numba')}"
    return cache_folder() / f"ready-{tools}-{source_digest(Path(__file__))}"


if __name__ == "__main__":
    warm_up()
