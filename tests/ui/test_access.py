import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from searches import symlab

from symlab.ui.access import HOSTS_VARIABLE, PUBLIC_VARIABLE, READ_ONLY_VARIABLE, TOKEN_VARIABLE, Gate


def admitted(kind="http", method="GET", query="", client="127.0.0.1", **headers):
    """Return whether a request gets past the gate."""
    reached = []

    async def app(scope, receive, send):
        reached.append(True)

    async def send(message):
        assert message.get("status", 403) == 403

    headers = [
        (name.replace("_", "-").encode(), value.encode())
        for name, value in ({"host": "localhost:8501"} | headers).items()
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


@pytest.mark.parametrize("kind", ["http", "websocket"])
def test_a_named_proxy_is_served_whether_it_keeps_or_rewrites_the_host_and_no_other_is(
    kind, monkeypatch, capsys
):
    assert not admitted(kind, host="hub.example", origin="https://hub.example")
    monkeypatch.setenv(HOSTS_VARIABLE, "Hub.example lab.example:8443")
    for host in ("hub.example", "127.0.0.1:8501"):
        assert admitted(kind, host=host, origin="https://hub.example:8000", client="192.0.2.7")
    assert admitted(kind, origin="https://lab.example:8443")
    for other in ("lab.example:9000", "hub.example.org", f"{kind}.hub.example", "null"):
        assert not admitted(kind, host=other) and not admitted(kind, origin=f"https://{other}")
    assert f"'{kind}.hub.example'. If that is your proxy" in capsys.readouterr().err

    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    assert not admitted(kind, host="hub.example")
    assert admitted(kind, origin="https://hub.example", cookie="symlab-8501=secret")
    assert admitted(
        kind, origin="https://a.example", x_forwarded_host="a.example", cookie="symlab-8501=secret"
    )
    assert admitted(kind, origin="https://a.example", query="token=secret")


def test_a_public_dashboard_shows_itself_to_anyone_and_is_never_writable(monkeypatch):
    monkeypatch.setenv(PUBLIC_VARIABLE, "1")
    anyone = {"host": "demo.example", "client": "192.0.2.7"}
    assert not admitted(**anyone)
    monkeypatch.setenv(READ_ONLY_VARIABLE, "1")
    assert admitted(**anyone) and admitted("websocket", **anyone) and not admitted(method="PUT", **anyone)


@pytest.mark.parametrize(
    ("options", "home", "cause"),
    [
        (["--public"], "", "SYMLAB_HOME"),
        (["--public"], "data/symlab/", "SYMLAB_HOME"),
        (["--base-url", "/a/../b"], "", "--base-url takes a path"),
        (["--allow-host", "*"], "", "--allow-host takes one name"),
    ],
)
def test_a_mistaken_way_to_serve_is_refused(options, home, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("SYMLAB_HOME", home)
    done = symlab("--no-browser", "--port=0", *options, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
