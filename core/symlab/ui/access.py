"""Who may reach the dashboard: this machine alone, or whoever holds the token."""

import ipaddress
import os
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

TOKEN_VARIABLE = "SYMLAB_TOKEN"
READ_ONLY_VARIABLE = "SYMLAB_READ_ONLY"

_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


def read_only() -> bool:
    return bool(os.environ.get(READ_ONLY_VARIABLE))


def shared() -> bool:
    """Whether visitors may be on other machines."""
    return bool(os.environ.get(TOKEN_VARIABLE))


class Gate:
    """Stands before every page, websocket, upload and download."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.token = os.environ.get(TOKEN_VARIABLE, "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        if reason := self._refusal(request):
            refusal = WebSocketClose() if scope["type"] == "websocket" else PlainTextResponse(reason, 403)
            return await refusal(scope, receive, send)

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_cookie_name(request)}={self.token}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("set-cookie", cookie)
                MutableHeaders(scope=message)["referrer-policy"] = "strict-origin"
            await send(message)

        from_link = self.token and "token" in request.query_params
        await self.app(scope, receive, send_with_cookie if from_link else send)

    def _refusal(self, request: HTTPConnection) -> str | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            return "Other sites may not use this dashboard."
        if self.token:
            offers = (request.query_params.get("token", ""), request.cookies.get(_cookie_name(request), ""))
            if not any(secrets.compare_digest(offer.encode(), self.token.encode()) for offer in offers):
                return "This dashboard needs its token. Open the link that symlab printed when it started."
        elif not _is_local(host, request.client.host if request.client else ""):
            return "This dashboard serves its own machine only. To share it, start it with: symlab --host ADDRESS"
        if read_only() and request.scope.get("method", "GET") not in ("GET", "HEAD"):
            return "This dashboard is read-only."
        return None


def _cookie_name(request: HTTPConnection) -> str:
    # Browsers share cookies between ports, and each server has a token of its own.
    return f"symlab-{request.scope['server'][1]}"


def _is_local(host: str, client: str) -> bool:
    try:
        return urlsplit(f"//{host}").hostname in _LOCAL_NAMES and ipaddress.ip_address(client).is_loopback
    except ValueError:
        return False
