"""What the server does around the pages."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from starlette.middleware import Middleware

from symlab.engine.warmup import is_compiled
from symlab.study.job import start_compiling
from symlab.ui.access import Gate, read_only

# An emoji is drawn by the browser, where a Material icon would be fetched from the internet.
ICON = "⚛️"

_SLOW_TO_IMPORT = ("pandas", "plotly.graph_objects", "symlab.study.results", "sympy", "optuna")


def middleware() -> list[Middleware]:
    return [Middleware(Gate)]


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    """Get the engine and the slow imports ready while the browser is still opening."""
    if not (read_only() or is_compiled()):
        start_compiling()
    threading.Thread(target=_import_ahead, daemon=True).start()
    yield


def _import_ahead() -> None:
    for name in _SLOW_TO_IMPORT:
        import_module(name)
