"""The decorators for compiled code.

Numba's disk cache notices an edit only in a function's own file. Here a function is cached under a hash
of its file and of all that the file imports from `symlab.engine`, `symlab.fitting` and `symlab.expression`.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numba.extending

from symlab.fitting.cache import cache_folder, source_digest

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


@contextmanager
def cached_with_source(function: Callable[..., Any]) -> Iterator[None]:
    """Point Numba at the right cache while it wraps `function`, and leave other users of Numba alone."""
    file = Path(inspect.getfile(function))
    before = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(cache_folder() / source_digest(file))  # type: ignore[attr-defined]
    try:
        yield
    finally:
        numba.config.CACHE_DIR = before  # type: ignore[attr-defined]


def compiled(function: Any = None, **options: Any) -> Any:
    """Compile a function that Python calls. Division by zero gives infinity, as in NumPy.

    Options go to `numba.njit`. With `_nrt=False` the function cannot allocate, and in return does not count
    references to the rows that it slices from arrays.
    """
    if function is None:
        return partial(compiled, **options)
    with cached_with_source(function):
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS, **options)


def helper(function: Any = None, **options: Any) -> Any:
    """Compile a function for compiled callers, which hold its code. From Python it runs uncompiled."""
    if function is None:
        return partial(helper, **options)
    return numba.extending.register_jitable(**_OPTIONS, **options)(function)
