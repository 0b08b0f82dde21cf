import os
import shutil
from urllib.parse import urlsplit

import proxies
import pytest
from playwright.sync_api import expect
from searches import run_inline, scan

from symlab.model.file import load_model
from symlab.tables import catalog

TOKEN = "a token; typed by=hand"
QUERY = "token=a%20token%3B%20typed%20by%3Dhand"


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"needs {name} on PATH")


def follow_a_link_download_and_upload(tab, run, query, table_name):
    tab.open(f"equations?run={run.run.id}&{query}")
    with tab.page.expect_download() as download:
        tab.click("Download the model")
    assert load_model(download.value.path()).equations == run.model.equations
    tab.go("Data")
    assert tab.page.url.startswith(f"{tab.server.url}/data?")
    tab.reload()
    rows = "".join(f"{x},{x * x + len(table_name)}\n" for x in range(30))
    file = {"name": f"{table_name}.csv", "mimeType": "text/csv", "buffer": f"x,y\n{rows}".encode()}
    tab.page.locator("input[type=file]").first.set_input_files(file)
    tab.sees("30 rows")
    assert table_name in catalog.listed()[0].name


def test_it_works_behind_nginx_whether_or_not_the_prefix_and_the_host_are_passed_on(
    serve, visit, tmp_path, monkeypatch
):
    run, nginx = run_inline(scan()), program("nginx")
    monkeypatch.setenv("SYMLAB_TOKEN", TOKEN)
    server = serve("--base-url", "lab/symlab/", "--allow-host", proxies.NAME)
    upstream = f"http://{urlsplit(server.url).netloc}"
    assert server.link == f"{upstream}/lab/symlab/?{QUERY}"
    with visit(server) as tab:
        tab.page.goto(server.link.replace("/?", "?"))
        expect(tab.page.get_by_test_id("stMain").locator("h1")).to_be_visible()
        tab.faults = [fault for fault in tab.faults if not fault.startswith("request to")]

    passing_on = "proxy_set_header Host $host; proxy_set_header X-Forwarded-For 192.0.2.7;"
    for name, target, more in (("kept", upstream, passing_on), ("stripped", f"{upstream}/", "")):
        with proxies.nginx(nginx, tmp_path / name, "/lab/symlab", target, more) as proxy, visit(proxy) as tab:
            follow_a_link_download_and_upload(tab, run, QUERY, name)
            cookies = {cookie["name"]: cookie["path"] for cookie in tab.page.context.cookies()}
            assert cookies[f"symlab-{urlsplit(upstream).port}"] == "/lab/symlab"
            tab.open("runs/")
            tab.sees("Pick one run")
            assert urlsplit(tab.page.url).path == "/lab/symlab/search"


def test_it_works_under_jupyter_server_proxy(serve, visit, tmp_path):
    run, jupyter = run_inline(scan()), program("jupyter-server")
    server = serve("--allow-host", proxies.NAME)
    port = urlsplit(server.url).port
    with proxies.jupyter(jupyter, tmp_path / "hub", port, dict(os.environ)) as proxy, visit(proxy) as tab:
        follow_a_link_download_and_upload(tab, run, "token=hub", "hub")
