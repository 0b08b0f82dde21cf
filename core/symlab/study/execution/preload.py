"""Importing this loads the engine into a fit process, for the method that `spawning.prepare` was given."""

import gc
import os

from symlab.study.execution.spawning import METHOD_VARIABLE


def _load(method: str) -> None:
    from symlab.engine.warmup import COMPILED_METHODS, rehearse

    if method in COMPILED_METHODS:
        import numba.core.entrypoints

        # Numba would import every library that extends it, and uproot brings one that we have no use for.
        numba.core.entrypoints._already_initialized = True
    rehearse(method)


# What is loaded here lasts as long as the process, so looking for garbage in it is wasted, now and later.
gc.disable()
_load(os.environ[METHOD_VARIABLE])
gc.freeze()
# A search makes millions of small tuples, and hardly any cycle.
gc.set_threshold(100_000)
gc.enable()
