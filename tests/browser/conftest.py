import os
import shutil
from contextlib import contextmanager

import pytest
from dashboard import Server, Tab
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def serve(home):
    """Start a server on this test's store: `serve("--read-only")`."""
    servers = []

    def start(*options):
        servers.append(Server(home, *options, data_dir=os.environ.get("SYMLAB_DATA_DIR")))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def visit(browser):
    """Open a tab on a server: `with visit(server) as tab`."""

    @contextmanager
    def tab_on(server, **options):
        with browser.new_context(viewport={"width": 1280, "height": 720}, **options) as context:
            tab = Tab(context, server)
            yield tab
            assert tab.faults == []

    return tab_on


@pytest.fixture
def tab(request, serve, visit):
    """A tab on a fresh server, which has the real data if the test also asks for `real_data`."""
    if "real_data" in request.fixturenames:
        request.getfixturevalue("real_data")
    with visit(serve(), color_scheme=os.environ.get("SYMLAB_THEME", "light")) as tab:
        yield tab
