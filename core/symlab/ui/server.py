"""What the server does around the pages."""

import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.resources import files

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from symlab.engine.warmup import is_compiled
from symlab.study.job import start_compiling
from symlab.ui.access import Gate, read_only

# An emoji is drawn by the browser, where a Material icon would be fetched from the internet.
ICON = "⚛️"

_SLOW_TO_IMPORT = (
    *(
        "symlab.ui.data_views",
        "symlab.ui.data_describing",
        "symlab.ui.result_views",
        "symlab.ui.workbench_views",
    ),
    *("pyarrow.parquet", "symlab.expression.typeset", "optuna.importance", "scipy.stats"),
)


def middleware() -> list[Middleware]:
    return [Middleware(Gate)]


def routes(pages: Iterable[str]) -> list[Route]:
    """Serve each page's link with the server's address filled in. Streamlit would guess, and log its misses."""
    shell = (files("streamlit") / "static" / "index.html").read_text(encoding="utf-8")
    address = "<script>window.__streamlit = {BACKEND_BASE_URL: location.origin}</script>"
    content = shell.replace("</head>", f"{address}</head>")

    async def page(request: Request) -> HTMLResponse:
        return HTMLResponse(content, headers={"cache-control": "no-cache"})

    return [Route(f"/{name}", page) for name in pages]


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
