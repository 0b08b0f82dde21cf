"""Who may reach the dashboard: this machine alone, a named proxy, whoever holds the token, or anyone."""

import ipaddress
import os
import secrets
import sys
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from symlab.paths import READ_ONLY_VARIABLE, read_only

__all__ = ["READ_ONLY_VARIABLE", "read_only"]

TOKEN_VARIABLE = "SYMLAB_TOKEN"
PUBLIC_VARIABLE = "SYMLAB_PUBLIC"
HOSTS_VARIABLE = "SYMLAB_ALLOWED_HOSTS"

_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
_HEALTH, _METRICS = "/_stcore/health", "/_stcore/metrics"


def public() -> bool:
    """Whether anyone may look, without a token."""
    return read_only() and bool(os.environ.get(PUBLIC_VARIABLE))


def shared() -> bool:
    """Whether visitors may be on other machines."""
    return public() or bool(os.environ.get(TOKEN_VARIABLE) or os.environ.get(HOSTS_VARIABLE))


def host_and_port(address: str) -> tuple[str, int | None]:
    """Return the parts of a Host header or of a URL. What cannot be read has an empty name."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None


class Gate:
    """Stands before every page, websocket, upload and download."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.token = os.environ.get(TOKEN_VARIABLE, "")
        self.hosts = {host_and_port(name) for name in os.environ.get(HOSTS_VARIABLE, "").split()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        if reason := self._refusal(request):
            return await _refuse(scope, reason)(scope, receive, send)

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                # With no Path, a browser keeps it to the folder of the link, away from a hub's other apps.
                cookie = f"{_cookie_name(request)}={quote(self.token, safe='')}; HttpOnly; SameSite=Lax"
                secure = "; Secure" if scope.get("scheme") == "https" else ""
                MutableHeaders(scope=message).append("set-cookie", cookie + secure)
                MutableHeaders(scope=message)["referrer-policy"] = "strict-origin"
            await send(message)

        # Streamlit would judge the origin again, and ask an outside service for this machine's address to do so.
        headers = [header for header in scope["headers"] if header[0] != b"origin"]
        from_link = self._is_token(request.query_params.get("token", ""))
        await self.app({**scope, "headers": headers}, receive, send_with_cookie if from_link else send)

    def _refusal(self, request: HTTPConnection) -> str | None:
        if read_only() and (
            request.scope.get("method", "GET") not in ("GET", "HEAD") or request.scope["path"] == _METRICS
        ):
            return "This dashboard is read-only."
        if public() or self._is_token(request.query_params.get("token", "")):
            return None
        if self.token:
            if not self._is_token(unquote(request.cookies.get(_cookie_name(request), ""))):
                return "This dashboard needs its token. Open the link that symlab printed when it started."
        elif not self._is_expected(request):
            name = host_and_port(request.headers.get("host", ""))[0]
            return (
                "This dashboard serves its own machine only. To share it, start it with --host ADDRESS, or behind "
                f"a proxy with --allow-host {'NAME' if name in ('', *_LOCAL_NAMES) else name}"
            )
        # Any site can make a browser send the cookie, or call on this machine.
        origin = request.headers.get("origin")
        own = (request.headers.get("host"), request.headers.get("x-forwarded-host"))
        if origin is not None and origin.partition("://")[2] not in own and not self._is_allowed(origin):
            _tell_owner(host_and_port(origin)[0])
            return "Other sites may not use this dashboard. Name a proxy of your own with --allow-host."
        return None

    def _is_token(self, offer: str) -> bool:
        return bool(self.token) and secrets.compare_digest(offer.encode(), self.token.encode())

    def _is_allowed(self, address: str) -> bool:
        name, port = host_and_port(address)
        return bool(self.hosts & {(name, port), (name, None)})

    def _is_expected(self, request: HTTPConnection) -> bool:
        host = request.headers.get("host", "")
        if host_and_port(host)[0] not in _LOCAL_NAMES:
            return self._is_allowed(host)
        # A proxy passes on the address of its own client.
        return bool(self.hosts) or _is_loopback(request.client.host if request.client else "")


def _refuse(scope: Scope, reason: str) -> ASGIApp:
    if scope["type"] == "websocket":
        return WebSocketClose()
    if scope["path"] == _HEALTH and scope["method"] in ("GET", "HEAD"):
        return PlainTextResponse("ok", headers={"cache-control": "no-cache"})
    return PlainTextResponse(reason, 403)


@lru_cache(maxsize=64)
def _tell_owner(name: str) -> None:
    """Say it once where the server was started, since a browser shows nothing of a refused websocket."""
    print(f"Refused a page on {name!a}. If that is your proxy, name it with --allow-host.", file=sys.stderr)


def _cookie_name(request: HTTPConnection) -> str:
    # Browsers share cookies between ports, and each server has a token of its own.
    return f"symlab-{request.scope['server'][1]}"


def _is_loopback(client: str) -> bool:
    try:
        return ipaddress.ip_address(client).is_loopback
    except ValueError:
        return False
