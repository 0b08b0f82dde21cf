"""The dashboard's pages without a browser, and runs without workers. A `Visitor` is one tab."""

import re
from dataclasses import replace
from itertools import count
from urllib.parse import parse_qsl

import streamlit as st
from filelock import FileLock
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest, app_test
from streamlit.testing.v1.element_tree import Widget
from streamlit.util import calc_hash

from symlab.errors import InputError
from symlab.paths import app_root
from symlab.study.execution import control
from symlab.study.execution.coordinator import Coordinator
from symlab.study.execution.job import Job, Stopped
from symlab.study.execution.refitting import RefitRunner
from symlab.study.execution.tasks import perform
from symlab.study.search import Search
from symlab.study.storage.store import Store
from symlab.ui import server

PAGES = {calc_hash(path.stem): path.stem for path in (app_root() / "pages").glob("*.py")}
_WORDS = ("title", "subheader", "markdown", "caption", "info", "warning", "error", "success", "code", "html")


def serve_without_a_server(monkeypatch):
    """Have app.py draw its page when it is run, as the server would."""

    def pages_manager(*arguments, **options):
        manager = PagesManager(*arguments, **options)
        PagesManager.uses_pages_directory = False
        return manager

    monkeypatch.setattr(app_test, "PagesManager", pages_manager)
    monkeypatch.setattr(st, "App", lambda main, **_: main())
    monkeypatch.setattr(server, "routes", lambda *_: [])
    st.cache_resource.clear()


def as_read(markdown):
    """Return Markdown as a reader sees it, without its escapes and the fences of its code."""
    return re.sub(r"\\(.)|\u2060|`+ | `+|\*\*", lambda match: match[1] or "", markdown)


class Visitor:
    def __init__(self, page="home", **address):
        self.visited = []
        self.open(page, **address)

    def open(self, page, **address):
        """Load a page anew, as a typed address or a reload does."""
        self.app = AppTest.from_file(app_root() / "app.py", default_timeout=300)
        self._sent = None
        return self.go(page, **address)

    def reload(self):
        return self.open(self.page, **self.address)

    def go(self, page, **address):
        """Follow a link, such as the sidebar's, which keeps the session."""
        self.app._page_hash, self.app.query_params = calc_hash(page), address
        self._sent = None
        return self._checked(self.app._run())

    def back(self):
        """Return to the page before, at the address that it last had."""
        self.visited.pop()
        page, address = self.visited.pop()
        return self.go(page, **address)

    def follow(self, label):
        link = next(link for link in self.app.main.get("page_link") if label in as_read(link.value))
        return self.go(PAGES[link.proto.page_script_hash], **dict(parse_qsl(link.proto.query_string)))

    @property
    def page(self):
        return PAGES[self.app._finished_page_script_hash]

    @property
    def address(self):
        return {
            name: value[0] if isinstance(value, list) else value
            for name, value in self.app.query_params.items()
        }

    @property
    def controls(self):
        return [node for node in self.app._tree if isinstance(node, Widget)]

    def find(self, label, kind=None):
        return [c for c in self.controls if as_read(c.label) == label and kind in (None, c.type)]

    def control(self, label, kind=None):
        found = self.find(label, kind)
        assert found, f"no {label!r} among {[c.label for c in self.controls]}"
        return found[0]

    def offers(self, label):
        return any(not button.disabled for button in self.find(label, "button"))

    def __getitem__(self, label):
        return self.control(label).value

    @property
    def text(self):
        return "\n".join(as_read(node.value) for node in self.app._tree if node.type in _WORDS)

    @property
    def errors(self):
        return [as_read(error.value) for error in self.app.error]

    def send(self, control):
        """Send what was done to a control."""
        self._sent = self.app._tree.get_widget_states()
        return self._checked(control.run())

    def repeat(self):
        """Send the last action again, as the second click of a double click does."""
        return self._checked(self.app._run(self._sent)) if self._sent else self

    def rerun(self):
        return self._checked(self.app.run())

    def click(self, label):
        return self.send(self.control(label, "button").click())

    def set(self, label, value):
        return self.send(self.control(label).set_value(value))

    def type_formula(self, text):
        return self.send(self.app.text_area[0].set_value(text))

    @property
    def formula(self):
        return self.app.text_area[0].value

    def upload(self, name, content):
        box = next(box for box in self.app.file_uploader if box.accept_multiple_files)
        return self.send(box.set_value([(name, content, "text/plain")]))

    def open_tab(self, title):
        return self._with_state({f"{self.page}-tab": title})

    def unfold_description(self):
        return self._with_state({"data-form-False": True})

    def _with_state(self, state):
        for key, value in state.items():
            self.app.session_state[key] = value
        self._sent = None
        return self.rerun()

    def _checked(self, app):
        assert not app.exception, "\n".join([app.exception[0].message, *app.exception[0].stack_trace])
        is_same_page = self.visited and self.visited[-1][0] == self.page
        self.visited[len(self.visited) - bool(is_same_page) :] = [(self.page, self.address)]
        return self


class Workers:
    """Stands in for the worker processes. A launched run is active until the test has it `finish` or it is stopped."""

    def __init__(self, monkeypatch):
        self.locks = {}
        monkeypatch.setattr(control, "launch", self._launch)
        monkeypatch.setattr(
            control, "stop", lambda store, run_id: self.finish(run_id, self.fits_before_a_stop)
        )
        self.fits_before_a_stop = 1

    def _launch(self, store, run_id, **changes):
        assert run_id not in self.locks, "a run was launched twice"
        store.update(
            store.run(run_id).id, state="running", stop=False, message="", queued=next(_CLOCK), **changes
        )
        self.locks[run_id] = FileLock(store.worker_lock(run_id).lock_file, thread_local=False)
        self.locks[run_id].acquire()

    def finish(self, run_id, stop_after=None):
        """Carry a run out, with one generation for each fit, or stop it part-way through the fit after `stop_after`."""
        if run_id not in self.locks:
            return
        store = Store()
        search, job, state = Search(store, store.run(run_id)), Job(store, store.run(run_id)), "finished"
        runner = RefitRunner(search) if search.settings.refit else _BriefRunner(search.rows, job, stop_after)
        try:
            Coordinator(job, search, runner).run()
        except Stopped:
            state = "stopped"
        except InputError:
            state = "failed"
        store.update(run_id, state=state)
        self.locks.pop(run_id).release()

    def close(self):
        for lock in self.locks.values():
            lock.release()
        self.locks.clear()


_CLOCK = count(4_000_000_000)


class _BriefRunner:
    slots = 1

    def __init__(self, rows, job, stop_after):
        self.rows, self.job, self.left, self.tasks = rows, job, stop_after, []

    @property
    def has_room(self):
        return not self.tasks

    def submit(self, task):
        self.tasks.append(task)

    def reports(self, timeout):
        report = replace(perform(self.tasks[0], self.rows, lambda _: None, cancelled=lambda: True), cut=False)
        if self.left == 0 and report.fit:
            self.job.request_stop()
            return [replace(report, state="running")]
        self.left = self.left and self.left - 1
        self.tasks.clear()
        return [report]
