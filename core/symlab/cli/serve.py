"""`symlab` with no command: the dashboard."""

import os
import runpy
import secrets
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from symlab import __version__
from symlab.cli.output import errors
from symlab.errors import InputError
from symlab.paths import app_root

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
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turn measurements into short equations. With no command, open the dashboard."""
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand:
        return
    from symlab.ui.access import READ_ONLY_VARIABLE, TOKEN_VARIABLE

    address = host or _LOOPBACK
    port = _free_port(address, _USUAL_PORTS if port is None else [port])
    token = secrets.token_urlsafe(24) if host else ""
    os.environ[TOKEN_VARIABLE], os.environ[READ_ONLY_VARIABLE] = token, "1" if read_only else ""
    threading.Thread(target=_announce, args=(address, port, token, not no_browser), daemon=True).start()
    # Given as options, these win over whatever Streamlit settings the user has for other apps.
    options = {
        "server.address": address,
        "server.port": port,
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        # Its welcome message would ask an outside service for this machine's address.
        "logger.hideWelcomeMessage": "true",
        "logger.level": "warning",
    }
    if host:
        options |= {"server.allowedHosts": "*", "client.showErrorDetails": "type"}
    sys.argv = ["streamlit", "run", str(app_root() / "app.py"), *(f"--{k}={v}" for k, v in options.items())]
    runpy.run_module("streamlit", run_name="__main__")


def _free_port(address: str, candidates: range | list[int]) -> int:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for port in candidates:
        try:
            with socket.create_server((address, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = error.strerror
    raise InputError(f"Cannot serve on {address}, port {port}: {cause}. Try another --port or --host.")


def _announce(address: str, port: int, token: str, open_browser: bool) -> None:
    """Print the link as soon as it works."""
    reachable = {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(address, address)
    while True:
        with suppress(OSError), socket.create_connection((reachable, port), timeout=1):
            break
        time.sleep(0.05)

    def link(name: str) -> str:
        return f"http://{f'[{name}]' if ':' in name else name}:{port}/" + (f"?token={token}" if token else "")

    print(link(address), flush=True)
    if reachable != address:
        errors.print(
            f"From another machine, put this one's name ({socket.gethostname()}) in place of {address}."
        )
    errors.print("Ctrl-C closes the dashboard. Runs go on without it.")
    if open_browser:
        webbrowser.open(link(reachable))
