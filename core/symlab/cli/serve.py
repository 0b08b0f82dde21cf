"""`symlab` with no command: the dashboard."""

import os
import re
import runpy
import secrets
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote

import typer

from symlab import __version__
from symlab.cli.output import errors
from symlab.errors import InputError
from symlab.paths import READ_ONLY_VARIABLE, app_root, home, usual_home

_LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)


def serve(
    context: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Port to serve on; by default the first free from 8501."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Share on this address, with a link that holds a token."),
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Let visitors browse, but not launch, upload or delete.")
    ] = False,
    public: Annotated[
        bool, typer.Option("--public", help="Let anyone browse the store in SYMLAB_HOME, with no token.")
    ] = False,
    base_url: Annotated[
        str, typer.Option(metavar="PATH", help="The path under which a proxy shows it.", show_default=False)
    ] = "",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name under which a proxy shows it.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turn measurements into short equations. With no command, open the dashboard."""
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand:
        return
    from symlab.ui.access import HOSTS_VARIABLE, PUBLIC_VARIABLE, TOKEN_VARIABLE
    from symlab.ui.prefix import BASE_VARIABLE

    base, hosts = _base_path(base_url), [_checked_host(name) for name in allow_host or ()]
    token = "" if public else os.environ.get(TOKEN_VARIABLE) or (secrets.token_urlsafe(24) if host else "")
    notes = [f"Anyone who can reach it sees all that is in {_public_home()}."] if public else []
    if hosts and not (token or public):
        notes.append(f"Whoever the proxy lets through can use it. To ask for a token, set {TOKEN_VARIABLE}.")
    address = host or _LOOPBACK
    port = _free_port(address, _USUAL_PORTS if port is None else [port])
    os.environ |= {
        TOKEN_VARIABLE: token,
        READ_ONLY_VARIABLE: "1" if read_only or public else "",
        PUBLIC_VARIABLE: "1" if public else "",
        HOSTS_VARIABLE: " ".join(hosts),
        BASE_VARIABLE: base,
    }
    path = f"{quote(base, safe='/@')}/" + (f"?token={quote(token, safe='')}" if token else "")
    threading.Thread(target=_announce, args=(address, port, path, notes, not no_browser), daemon=True).start()
    # Given as options, these win over whatever Streamlit settings the user has for other apps.
    options = {
        "server.address": address,
        "server.port": port,
        # symlab.ui.prefix and symlab.ui.access see to these two.
        "server.baseUrlPath": "",
        "server.allowedHosts": "*",
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        # Its welcome message would ask an outside service for this machine's address.
        "logger.hideWelcomeMessage": "true",
        "logger.level": "warning",
    }
    if token or public or hosts:
        options["client.showErrorDetails"] = "type"
    sys.argv = ["streamlit", "run", str(app_root() / "app.py"), *(f"--{k}={v}" for k, v in options.items())]
    runpy.run_module("streamlit", run_name="__main__")


def _base_path(text: str) -> str:
    """Return a path, or the path of a URL, as /a/b. The root is empty."""
    path = re.sub(r"^https?://[^/]*", "", text)
    names = [name for name in unquote(path).split("/") if name]
    if {"?", "#"} & set(path) or {".", ".."} & set(names):
        raise InputError(f'--base-url takes a path such as /lab/symlab, not "{text}".')
    return "".join(f"/{name}" for name in names)


def _checked_host(text: str) -> str:
    from symlab.ui.access import host_and_port

    if not re.fullmatch(r"[\w.:-]+", host_and_port(text)[0]) or text.split() != [text]:
        raise InputError(f'--allow-host takes one name such as hub.example.org, not "{text}".')
    return text


def _public_home() -> Path:
    named = os.environ.get("SYMLAB_HOME")
    if not named or Path(named).resolve() == usual_home().resolve():
        raise InputError(
            "--public shows every run and dataset to anyone, so it does not serve your own store. "
            "Name another folder in SYMLAB_HOME, and run there what you want to show."
        )
    return home()


def _free_port(address: str, candidates: range | list[int]) -> int:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for port in candidates:
        try:
            with socket.create_server((address, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = error.strerror
    raise InputError(f"Cannot serve on {address}, port {port}: {cause}. Try another --port or --host.")


def _announce(address: str, port: int, path: str, notes: list[str], open_browser: bool) -> None:
    """Print the link as soon as it works."""
    reachable = {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(address, address)
    while True:
        with suppress(OSError), socket.create_connection((reachable, port), timeout=1):
            break
        time.sleep(0.05)

    def link(name: str) -> str:
        return f"http://{f'[{name}]' if ':' in name else name}:{port}{path}"

    print(link(address), flush=True)
    if reachable != address:
        errors.print(
            f"From another machine, put this one's name ({socket.gethostname()}) in place of {address}."
        )
    for note in notes:
        errors.print(note, soft_wrap=True, markup=False)
    errors.print("Ctrl-C closes the dashboard. Runs go on without it.")
    if open_browser:
        webbrowser.open(link(reachable))
