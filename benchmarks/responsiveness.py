"""How quickly the dashboard answers in Chromium, beside a two-page Streamlit app that does nothing.

The store holds copies of one real search on the SuperCDMS table. A time runs from the click to the last
change on the page, so it includes drawing the figures.
"""

import argparse
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from common import report, timed
from symlab.engine.warmup import warm_up
from symlab.study.launching import run_search, store_search
from symlab.study.planning.ranges import with_assignments
from symlab.study.settings import load_preset
from symlab.study.storage.store import Store
from symlab.tables.loading import load_dataset

Times = defaultdict[str, list[float]]

TRIALS_IN_A_RUN = 10
EMPTY_APP = """
import streamlit as st
def first(): st.title("First")
def second(): st.title("Second")
st.navigation([first, second]).run()
"""
WATCH = """() => {
    window.clicked = window.changed = null;
    document.addEventListener("click", () => window.clicked = performance.now(), {capture: true, once: true});
    window.watcher?.disconnect();
    window.watcher = new MutationObserver(() => window.changed = performance.now());
    const main = document.querySelector('[data-testid="stMain"]');
    window.watcher.observe(main, {childList: true, subtree: true, characterData: true});
}"""
SETTLED = """() => window.changed > window.clicked && performance.now() - window.changed > 600
    && document.querySelector('[data-test-script-state="notRunning"]')
    && (window.changed - window.clicked) / 1000"""


def fill_store(runs: int) -> None:
    store, dataset = Store(), load_dataset("supercdms")
    settings = with_assignments(load_preset("tune"), ["generations=2"]).with_budget(TRIALS_IN_A_RUN, None)
    real = run_search(dataset, settings)
    for _ in range(runs - 1):
        run_id = store_search(store, dataset, settings)
        with store.transaction() as connection:
            for table, columns in (
                ("trials", "number, pruned, hyperparameters"),
                ("fits", "trial, fold, state, summary, equation, detail"),
            ):
                connection.execute(
                    f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE run = ?",
                    (run_id, real.run.id),
                )
        store.update(run_id, state="finished", summary=real.run.summary, seconds=real.run.seconds)


@contextmanager
def opened(browser: Browser, command: Sequence[str], port_option: str) -> Iterator[tuple[Page, float]]:
    """Start a server, and yield its first page with the seconds from the command to its title."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page, start = browser.new_page(viewport={"width": 1280, "height": 720}), time.monotonic()
    server = subprocess.Popen(
        [sys.executable, "-m", *command, f"{port_option}={port}"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        page.goto(f"http://127.0.0.1:{port}/")
        page.locator("h1").wait_for()
        yield page, time.monotonic() - start
    finally:
        page.close()
        server.kill()
        server.wait()


def click_time(page: Page, target: Locator, **options: Any) -> float:
    page.evaluate(WATCH)
    target.click(**options)
    seconds = float(page.wait_for_function(SETTLED, polling=100).json_value())
    assert not page.get_by_test_id("stException").count(), page.get_by_test_id(
        "stException"
    ).all_inner_texts()
    return seconds


def until_visible(target: Locator, awaited: Locator) -> float:
    target.click()
    return timed(lambda: awaited.first.wait_for(timeout=120_000), time.monotonic)[1]


def tour(page: Page, times: Times, prefix: str) -> None:
    """Visit every page, and every tab on it."""
    links = page.get_by_test_id("stSidebarNavLink").all()
    for link in (*links[1:], links[0]):
        title = link.inner_text().splitlines()[-1]
        times[f"{prefix}page: {title}"].append(click_time(page, link))
        tabs = page.get_by_role("tab").all()
        for tab in (*tabs[1:], *tabs[:1]):
            times[f"{prefix}tab: {title}, {tab.inner_text()}"].append(click_time(page, tab))


def use_widgets(page: Page, times: Times) -> None:
    def go(title: str) -> None:
        click_time(page, page.get_by_test_id("stSidebarNav").get_by_role("link", name=title))

    def choose(label: str) -> float:
        box = page.get_by_role("combobox", name=label)
        box.scroll_into_view_if_needed()
        page.wait_for_timeout(500)  # A list closes while the page scrolls.
        box.click()
        return click_time(page, page.get_by_role("option").nth(2))

    go("Data")
    times["widget: feature"].append(choose("Feature"))
    go("Results")
    click_time(page, page.get_by_role("tab", name="Residuals"))
    times["widget: residuals against"].append(choose("Residuals against"))
    go("Workbench")
    other_units = page.get_by_role("radio", name=re.compile("Raw|Standardised"), checked=False)
    times["widget: units"].append(click_time(page, other_units.first))
    times["widget: edit"].append(click_time(page, page.get_by_role("button", name="Weigh terms")))
    click_time(page, page.get_by_text("Sliders", exact=True))
    for slider in page.get_by_role("slider").all()[:3]:
        times["widget: slider"].append(click_time(page, slider, position={"x": 20, "y": 5}))
    click_time(page, page.get_by_text("Sliders", exact=True))
    go("Equations")
    times["widget: notation"].append(click_time(page, page.get_by_text("X0, X1, …")))
    go("Paper and events")
    click_time(page, page.get_by_role("tab", name="Events"))
    times["widget: next event"].append(click_time(page, page.get_by_test_id("stNumberInputStepUp")))
    go("Search")
    for preset in ("The paper's search", "Default"):
        times["widget: preset"].append(click_time(page, page.get_by_role("radio", name=preset)))
    earlier = {run.id for run in Store().runs()}
    launch, stop = (page.get_by_role("button", name=name) for name in ("Launch", "Stop"))
    times["Launch to first progress"].append(until_visible(launch, page.get_by_text("Best equation so far")))
    times["Stop to stopped"].append(until_visible(stop.last, page.get_by_text("Stopped after")))
    for run_id in {run.id for run in Store().runs()} - earlier:
        Store().delete(run_id)


def measure(browser: Browser, empty_app: Path, times: Times, faults: list[str]) -> None:
    quiet = ["--server.headless=true", "--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    with opened(browser, ["streamlit", "run", str(empty_app), *quiet], "--server.port") as (page, seconds):
        times["empty app: first page"].append(seconds)
        times["empty app: page"].append(click_time(page, page.get_by_role("link", name="second")))
    with opened(browser, ["symlab", "--no-browser"], "--port") as (page, seconds):
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        times["first page"].append(seconds)
        page.wait_for_timeout(3000)  # A visitor reads the home page.
        tour(page, times, "first ")
        tour(page, times, "")
        use_widgets(page, times)
    command = [sys.executable, "-m", "symlab", "--help"]
    times["symlab --help"].append(
        timed(lambda: subprocess.run(command, capture_output=True, check=True), time.monotonic)[1]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="stored runs, of 50 fits each")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--store", help="a folder in which to fill the store once, and keep it for next time")
    options = parser.parse_args()
    times: Times = defaultdict(list)
    faults: list[str] = []
    warm_up()
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["SYMLAB_HOME"] = options.store or home
        if not Store().runs():
            fill_store(options.runs)
        (empty_app := Path(home) / "empty.py").write_text(EMPTY_APP)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(options.repeats):
            measure(browser, empty_app, times, faults)
    medians = {name: statistics.median(values) for name, values in times.items()}
    peers = {
        name: medians["empty app: first page" if name.endswith("first page") else "empty app: page"]
        for name in medians
    }
    report(
        "responsiveness",
        [{"step": n, "seconds": s, "over the empty app": s / peers[n]} for n, s in medians.items()],
    )
    print(f"Console errors: {faults or 'none'}")


if __name__ == "__main__":
    main()
