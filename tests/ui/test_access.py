import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from symlab.ui.access import READ_ONLY_VARIABLE, TOKEN_VARIABLE, Gate


def admitted(kind="http", method="GET", query="", client="127.0.0.1", **headers):
    """Return whether a request gets past the gate."""
    reached = []

    async def app(scope, receive, send):
        reached.append(True)

    async def send(message):
        assert message.get("status", 403) == 403

    headers = [
        (name.encode(), value.encode()) for name, value in ({"host": "localhost:8501"} | headers).items()
    ]
    scope = {
        "type": kind,
        "path": "/",
        "query_string": query.encode(),
        "headers": headers,
        "client": (client, 1),
        "server": ("", 8501),
    }
    # A thread of its own, since a browser test may have left an event loop in this one.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(
            asyncio.run, Gate(app)(scope | ({"method": method} if kind == "http" else {}), None, send)
        ).result()
    return bool(reached)


@pytest.mark.parametrize("kind", ["http", "websocket"])
def test_without_a_token_only_this_machine_is_served_and_only_under_its_own_name(kind):
    assert admitted(kind) and admitted(kind, host="127.0.0.1:8501", origin="http://127.0.0.1:8501")
    assert not admitted(kind, host="rebound.example:8501")
    assert not admitted(kind, host="[")
    assert not admitted(kind, client="192.0.2.7")
    assert not admitted(kind, origin="http://other.example")


@pytest.mark.parametrize("kind", ["http", "websocket"])
def test_a_shared_dashboard_serves_whoever_has_the_token_and_nobody_else(kind, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    assert admitted(kind, query="token=secret", host="lab.example:8501", client="192.0.2.7")
    assert admitted(kind, cookie="symlab-8501=secret")
    assert not any(admitted(kind, query=query) for query in ("", "token=", "token=secre", "token=%C3%A9"))
    assert not admitted(kind, cookie="symlab-8501=secret", origin="http://localhost:9999")


def test_a_read_only_dashboard_takes_no_upload(monkeypatch):
    monkeypatch.setenv(READ_ONLY_VARIABLE, "1")
    assert admitted() and admitted("websocket") and not admitted(method="PUT")
