"""Compiling both compiled methods ahead of their first use."""

from collections.abc import Callable

import numpy as np
from filelock import FileLock

from symlab.arrays import Floats
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.expression.program import Program
from symlab.fitting.cache import cache_folder, is_compiled, ready_marker
from symlab.fitting.integration import Integrator

COMPILED_METHODS = ("refined", "classic")


def warm_up() -> None:
    """Compile whatever is not on disk yet, or wait for the process that is doing so."""
    if is_compiled():
        return
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "compiling.lock"):
        if is_compiled():
            return
        call_compiled_code()
        ready_marker().touch()


def call_compiled_code() -> None:
    """Call every compiled function, with each set of types that a search or a fit gives it."""
    for name in COMPILED_METHODS:
        for grouped in (False, True):
            # No first guess meets this law, so every proposer has its turn.
            _fit_tiny_table(name, lambda a, b: a * np.sin(5 * b) + (3 * a * b) % 1, grouped, generations=4)
    Integrator([Program.variable(1)]).solve(
        np.eye(1, 2), np.ones((1, 3, 0)), np.zeros(1, np.int64), np.ones((1, 1)), 1
    )


def rehearse(method: str) -> None:
    """Load a method's code into this process, by a fit that takes next to no time."""
    _fit_tiny_table(method, np.multiply, False, generations=1, population_size=8)


def _fit_tiny_table(
    method: str, law: Callable[[Floats, Floats], Floats], grouped: bool, **values: int
) -> None:
    X = np.random.default_rng(0).uniform(1, 2, size=(64, 2))
    groups = np.arange(len(X), dtype=np.int64) % 8 if grouped else None
    known = [entry.name for entry in METHODS[method].hyperparameters]
    problem = Problem(X, law(*X.T), ("a", "b"), groups)
    fit(
        problem,
        METHODS[method].recipe({name: value for name, value in values.items() if name in known}),
        seed=0,
        progress=lambda _: None,
    )


if __name__ == "__main__":
    warm_up()
