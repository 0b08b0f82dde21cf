"""What the server does around the pages."""

import gc
import json
import mimetypes
import subprocess
import threading
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

import streamlit
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

from symlab.engine.refined.settings import REFINED
from symlab.fitting.cache import is_compiled
from symlab.study.execution.job import start_compiling
from symlab.study.execution.spare import SPARE
from symlab.study.storage.store import Store
from symlab.ui.access import Gate, public, read_only
from symlab.ui.confinement import PUBLIC_SECONDS, confine
from symlab.ui.prefix import Prefix

# An emoji is drawn by the browser, where a Material icon would be fetched from the internet.
ICON = "⚛️"

_SCRIPTS = ("double_click.js", "typed_first.js", "history.js", "preload.js")
_SLOW_TO_IMPORT = (
    "symlab.ui.data.data_sources",
    "pyarrow.dataset",
    "plotly.colors",
    "symlab.ui.results.tabs",
    "symlab.ui.search.setup",
    "symlab.ui.workbench.tabs",
    "symlab.expression.printing.typeset",
    "optuna.importance",
    "scipy.stats",
    "sklearn.ensemble",
)
# Streamlit's names for the scripts that it loads on first use, in the order in which a visitor meets them.
_SLOW_TO_LOAD = (
    "PlotlyChart", "Selectbox", "FileUploader", "Html", "PageLink", "Progress", "EChartsChart", "rehype-katex",
    "DataFrame", "NumberInput", "TextInput", "Multiselect", "Checkbox", "Metric", "ButtonGroup", "DownloadButton",
    "TextArea", "MenuButton", "GraphVizChart", "Spinner", "StreamlitSyntaxHighlighter",
)  # fmt: skip


def middleware() -> list[Middleware]:
    return [Middleware(Prefix), Middleware(Gate)]


def routes(pages: Iterable[str], shortcuts: Mapping[str, str]) -> list[Route]:
    """Serve each page's link as Streamlit's own page, with our scripts and a head start on later pages' code."""
    static = Path(streamlit.__file__).with_name("static")
    found = (file for name in _SLOW_TO_LOAD for file in static.glob(f"static/js/{name}.*.js"))
    script = (
        # Streamlit would guess the server's address, and log its misses. It is the page's folder, under any prefix.
        "window.__streamlit = {BACKEND_BASE_URL: new URL('.', location.href).href};\n"
        + "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _SCRIPTS)
        + f"preload({json.dumps([f'./static/js/{file.name}' for file in found])});"
    )
    shell = (static / "index.html").read_text(encoding="utf-8")
    content = shell.replace("</head>", f"<script>{script}</script></head>")

    async def page(request: Request) -> HTMLResponse:
        return HTMLResponse(content, headers={"cache-control": "no-cache"})

    async def shortcut(request: Request) -> RedirectResponse:
        target = shortcuts[request.url.path.rpartition("/")[2]]
        return RedirectResponse(f"./{target}&{request.url.query}".rstrip("&"))

    return [Route(f"/{name}", shortcut if name in shortcuts else page) for name in ("", *pages, *shortcuts)]


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    """Get the engine and the slow imports ready while the browser is still opening."""
    compiler = None if is_compiled() else start_compiling()
    (loader := threading.Thread(target=_get_ready, args=(compiler,), daemon=True)).start()
    if read_only():
        _write_what_pages_need()
        confine(PUBLIC_SECONDS if public() else None, loader)
    yield


def _get_ready(compiler: "subprocess.Popen[bytes] | None") -> None:
    _import_ahead()
    if not read_only():
        if compiler:
            compiler.wait()
        SPARE.prepare(REFINED.name, renew=True)


def _write_what_pages_need() -> None:
    """Make what is otherwise made on first use: the store, a first dataset, and the list of fonts."""
    from symlab.study.workbench import saved
    from symlab.tables import catalog, supercdms
    from symlab.tables.loading import load_dataset

    Store()
    saved.listed()
    kinds = {entry.kind for entry in catalog.listed()}
    is_deleted = any(entry.kind == supercdms.NAME for entry in catalog.unlisted())
    if supercdms.is_available() and kinds <= {"simulated"} and not is_deleted:
        catalog.keep(load_dataset(supercdms.NAME))
    elif not kinds:
        catalog.keep(load_dataset("simulated"))
    import_module("matplotlib.font_manager")
    mimetypes.init()


def _import_ahead() -> None:
    for name in _SLOW_TO_IMPORT:
        import_module(name)
    # The libraries last as long as the server. Looking for garbage among them would pause a page for 0.1 s.
    gc.freeze()
