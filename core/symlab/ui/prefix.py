"""Serving under a path such as /lab/symlab, whether or not a proxy has already taken it off."""

import os
from urllib.parse import quote

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

BASE_VARIABLE = "SYMLAB_BASE_URL"


class Prefix:
    """Takes the base path off a request. Redirects are relative, so they hold under a prefix that it never sees."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.base = os.environ.get(BASE_VARIABLE, "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        path = scope["path"]
        if f"{path}/".startswith(f"{self.base}/"):
            path = path.removeprefix(self.base)
        # A page finds its files beside it, so the first one needs a closing slash and the others must have none.
        if scope["type"] == "http" and path != "/" and path[-1:] in ("", "/"):
            name = quote(scope["path"].rstrip("/").rpartition("/")[2])
            target = f"../{name}" if path else f"./{name}/"
            query = scope["query_string"].decode("latin-1")
            return await RedirectResponse(f"{target}?{query}" if query else target)(scope, receive, send)
        await self.app({**scope, "path": path, "raw_path": quote(path).encode()}, receive, send)
