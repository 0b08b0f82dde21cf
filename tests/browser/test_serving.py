import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest
from playwright.sync_api import expect
from searches import run_inline, scan
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


def status(url, **options):
    try:
        return build_opener(ProxyHandler({})).open(Request(url, **options)).status
    except HTTPError as error:
        return error.code


def page_titles(tab):
    links = tab.page.get_by_test_id("stSidebarNavLink").all_inner_texts()
    return [link.splitlines()[-1] for link in links]


def test_a_new_dashboard_listens_on_loopback_only_and_opens_every_page(tab):
    sockets = psutil.Process(tab.server.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    assert status(tab.server.url, headers={"Host": "rebound.example"}) == 403
    tab.open()
    assert len(page_titles(tab)) == 10
    for title in page_titles(tab)[1:]:
        tab.go(title)
        expect(tab.page.get_by_test_id("stAlertContentError")).to_have_count(0)
        expect(tab.page.get_by_test_id("stMain").locator("h1")).to_be_visible()
        tab.screenshot(f"empty-{title}")


def test_a_shared_read_only_dashboard_needs_its_token_and_lets_an_audience_only_browse(serve, visit):
    older, _ = run_inline(scan(), name="older"), run_inline(scan(), name="newer", seed=1)
    server = serve("--host", "127.0.0.1", "--read-only")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", server.link)
    for path in ("", "results", "?token=wrong", "_stcore/host-config", "media/file.csv", "favicon.png"):
        assert status(f"{server.url}/{path}") == 403
    assert status(f"{server.url}/_stcore/health") == 200
    with pytest.raises(InvalidStatus, match="403"):
        connect(server.url.replace("http", "ws") + "/_stcore/stream", proxy=None)
    token = server.link.partition("?")[2]
    assert status(server.link) == 200
    for query in ("", token):
        assert status(f"{server.url}/_stcore/upload_file/a/b?{query}", method="PUT", data=b"x") == 403

    with visit(server, color_scheme="dark") as tab:
        tab.open(f"equations?run={older.run.id}&{token}")
        expect(tab.page.get_by_role("combobox", name="Run")).to_have_value(re.compile("^older"))
        assert "token" not in tab.page.url
        with tab.page.expect_download() as download:
            tab.click("Download the model")
        assert download.value.failure() is None and status(download.value.url) == 403
        for title, name, button in (
            ("Home", None, "Run"),
            ("Search", "Tuning", "Add trials"),
            ("Search", "Runs", "Delete"),
            ("Paper and events", None, "Run the three cases"),
        ):
            tab.go(title, name)
            expect(tab.page.get_by_role("button", name=button)).to_have_count(0)
            assert "New search" not in tab.tabs()


def test_a_public_dashboard_opens_every_page_without_a_token_and_changes_no_file(serve, visit, home):
    def files():
        return {
            path: path.read_bytes() for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"
        }

    run = run_inline(scan()).run
    server, before = serve("--public"), files()
    assert server.link == f"{server.url}/"
    assert status(server.url, headers={"Host": "demo.example"}) == 200
    with visit(server) as tab:
        tab.open(f"results?run={run.id}")
        for title in page_titles(tab):
            tab.go(title)
            expect(tab.page.get_by_test_id("stAlertContentError").filter(has_text="read-only")).to_have_count(
                0
            )
    assert files() == before
