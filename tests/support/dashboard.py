"""A real dashboard and a Chromium tab on it."""

import os
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

expect.set_options(timeout=90_000)

# A widget sends its value, and a message is drawn, only after the timers that are already due.
_NEXT_FRAME = "() => new Promise(done => setTimeout(() => requestAnimationFrame(() => setTimeout(done)), 50))"
_NO_CLICK_HELD = "() => !document.documentElement.hasAttribute('data-holding-click')"
_AT_REST = """() => !!document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"], [data-testid^="stSkeleton"]')"""


class Server:
    """A real `symlab` process on a free loopback port, with the store in `home`."""

    def __init__(self, home, *options, data_dir=None):
        self.home = home
        self.env = {**os.environ, "SYMLAB_HOME": str(home), "SYMLAB_DATA_DIR": str(data_dir or "")}
        command = [
            os.environ.get("SYMLAB_PYTHON", sys.executable),
            "-m",
            "symlab",
            "--no-browser",
            "--port",
            "0",
            *options,
        ]
        self.process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True)
        self.link = next(line.strip() for line in self.process.stdout if line.startswith("http://"))
        self.url = self.link.partition("/?")[0].rstrip("/")

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Tab:
    """A browser tab that fails its test on a traceback, a console error or a request that leaves the server."""

    def __init__(self, context, server):
        self.page, self.server, self.faults = context.new_page(), server, []
        self.page.set_default_timeout(90_000)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._on_console)
        self.page.on("request", self._on_request)
        self.page.on("websocket", self._on_socket)

    def _on_socket(self, socket):
        # The page looks idle until the server answers, so only the socket shows that a script is still owed.
        self._socket, self._script = socket, "asked"
        socket.on("framesent", self._on_sent)
        socket.on("framereceived", self._on_received)

    def _on_sent(self, frame):
        message = BackMsg.FromString(frame)
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            self._script = "asked"

    def _on_received(self, frame):
        message = ForwardMsg.FromString(frame)
        if message.HasField("new_session") and self._script == "asked":
            self._script = "running"
        elif message.HasField("script_finished") and self._script == "running":
            ended = message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
            self._script = "ended" if ended else "asked"

    def _on_console(self, message):
        if message.type == "error":
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        if request.url.startswith("http") and not request.url.startswith(self.server.url):
            self.faults.append(f"request to {request.url}")

    def open(self, path=""):
        """Load a page anew, as a link or a reload does."""
        self.page.goto(f"{self.server.url}/{path}")
        self.page.get_by_test_id("stMain").locator("h1").first.wait_for()
        self.settle()

    def reload(self):
        self.open(self.page.url.removeprefix(self.server.url + "/"))

    def go(self, title, tab=None):
        """Switch page through the sidebar, which keeps the session, and open one of its tabs."""
        link = self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        self.settle()
        if tab:
            self.click(tab, "tab")

    def tabs(self):
        return self.page.get_by_role("tab").all_inner_texts()

    def unfold(self, title):
        self.page.locator("summary", has_text=title).first.click()
        self.settle()

    def mathematics(self):
        """The LaTeX of everything that is typeset on the page."""
        return " ".join(self.page.locator(".katex annotation").all_text_contents())

    def settle(self):
        """Wait for the script to end, and check that it ended well."""
        self.page.wait_for_function(_NO_CLICK_HELD)
        self.page.evaluate(_NEXT_FRAME)
        if self._script != "ended":
            self._socket.wait_for_event("framereceived", lambda _: self._script == "ended", timeout=90_000)
        self.page.evaluate(_NEXT_FRAME)
        self.page.wait_for_function(_AT_REST)
        assert self.page.get_by_test_id("stException").all_inner_texts() == []
        assert self.page.locator(".katex-error").all_inner_texts() == []

    def click(self, name, role="button"):
        named = self.page.get_by_test_id("stMain").get_by_role(role, name=name)
        # The arrow of every box of choices is a button called Open.
        named.and_(self.page.locator(':not([aria-haspopup="listbox"])')).first.click()
        self.settle()

    def double_click(self, control):
        """Click twice in one place, slowly enough for the page to be redrawn in between."""
        control.hover()
        for count in (1, 2):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            self.settle()

    def select(self, label, option):
        box = self.page.get_by_role("combobox", name=label).first
        wanted = self.page.get_by_role("option", name=option).first
        # A list closes when the page scrolls or shifts, as it does while its parts are still loading.
        for last in (False,) * 5 + (True,):
            box.scroll_into_view_if_needed()
            box.click()
            try:
                wanted.click(timeout=5000)
                break
            except PlaywrightTimeout:
                if last:
                    raise
                self.page.keyboard.press("Escape")
        self.settle()

    def type(self, label, text):
        field = self.page.get_by_label(label, exact=True).first
        field.fill(text)
        field.press("Enter")
        self.settle()

    def start_typing(self, label, text):
        """Type into a field and stay in it, so that nothing is sent yet."""
        self.page.get_by_label(label, exact=True).first.fill(text)

    def chosen(self, label):
        return self.page.get_by_role("combobox", name=label).first.input_value()

    def sees(self, text):
        expect(
            self.page.get_by_test_id("stMain").get_by_text(text).locator("visible=true").first
        ).to_be_visible()

    def screenshot(self, name, height=None):
        """Save a picture in the folder that SYMLAB_SCREENSHOTS names, if it is set."""
        if folder := os.environ.get("SYMLAB_SCREENSHOTS"):
            size = self.page.viewport_size
            self.page.set_viewport_size({"width": size["width"], "height": height or 720})
            self.page.wait_for_timeout(1000)
            self.page.screenshot(path=Path(folder) / f"{name}.png")
            self.page.set_viewport_size(size)
