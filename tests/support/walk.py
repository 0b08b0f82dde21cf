"""The steps of a random walk through the dashboard, and what must hold after each. See tests/ui/test_walk.py."""

import difflib
import io
import random
import re
from contextlib import suppress

import numpy as np
import pandas as pd
from searches import TINY, run_inline, smooth
from visitor import PAGES, Visitor, as_read

from symlab.errors import InputError
from symlab.figures.score_tables import headlines
from symlab.study.results import open_results
from symlab.study.settings import to_brief
from symlab.study.storage import trash
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog

QUICK = to_brief(TINY.with_changes(trials=1, folds=2), None)
NUMBERS = ["2", "3", "3e0", "1", "20", "0.25", "0", "-1", "", "two", "2,5"]
# How often each step is taken, relative to the others.
WEIGHTS = {
    "operate": 32, "go": 6, "follow_a_link": 3, "back": 3, "open_a_tab": 5, "load": 3, "describe": 5, "launch": 4,
    "work": 4, "stop": 2, "pick_on_the_front": 2, "type_a_formula": 6, "edit": 7, "save": 3, "open_a_model": 2,
    "delete": 4, "visit_the_trash": 2, "repeat": 6, "reload": 2, "other_tab": 5,
}  # fmt: skip
TEXTS = {
    "Formula": [
        "k*a",
        "k*a",
        "k*a*b + c",
        "2*a",
        "c1*a + c2*b",
        "A[cell]*a",
        "k*a*(",
        "k*`z`",
        "log(-a*a)*k",
        "",
    ],
    "Cuts": ["a > 1.5", "b < 2.5", "a > 0", "a > 99", "a >", ""],
    "Derived": ["w = a*b", "w = ", ""],
    "Unit": ["m", "cm", ""],
    "Starts": ["k=1:0:50", "k=one", "q=2", ""],
    "Fixed": ["c=0", "k=", ""],
    "Template": ["k*a + ?(b)", "k*(", ""],
    "Values": ["20, 30", "x", ""],
    "Name": ["first", "*second*", ""],
    "Domain": ["a=0:5", "a=0:", ""],
    "Definitions": ["", "g(u) ="],
    "Physical": [""],
}
# These start long work, reach outside or only change how a figure is drawn.
LEFT_ALONE = re.compile(
    "Run the |Find skeletons|SuperCDMS|paper|Dask|Simplify|Generate|From a formula|Test problem|Start from"
    "|Load settings|Its file|Model file|Figure|Log [xy]|[xy] label|Against|Feature$|Parameter$|In each group|Export as"
)
# A reload forgets these. They hold a file, or choose what the next click or the next field is about.
NOT_IN_THE_ADDRESS = re.compile(
    LEFT_ALONE.pattern + "|Sheet|Separator|Decimal|Encoding|Header|Lines to|Unit of|Unit$|Errors or bins|Its "
    "|Terms to drop|^Drop$|Keep their|Variables, str|Undo|Back to what|Restore it|Stop$|See the results"
)
CONTROLS = (
    "button",
    "selectbox",
    "multiselect",
    "text_input",
    "text_area",
    "checkbox",
    "toggle",
    "button_group",
)
# What Launch must take from the form: each field's label, and its setting.
SETTINGS = {
    "Folds": "folds",
    "Trials": "trials",
    "Seed": "seed",
    "Test share": "test_fraction",
    "Seconds": "time_limit",
}


def table(seed):
    frame = smooth(40 + seed % 3 * 10, seed).frame
    frame = frame.assign(
        sigma=np.linspace(0.1, 0.2, len(frame)), cell=np.resize(["p", "q", "r", "s"], len(frame))
    )
    return frame.rename(columns={"b": "z"}) if seed % 4 == 3 else frame


def stored():
    """Return what is in view and what is in the trash, each as a set of (kind, id), having read all of it."""
    store = Store()
    live = {("run", run.id) for run in store.runs()} | {("model", model.id) for model in saved.listed()}
    live |= {("dataset", entry.id) for entry in catalog.listed()}
    for dataset_id in trash.needed_datasets(store, with_trash=True):
        catalog.entry(dataset_id)
    return live, {(item.kind, item.id) for item in trash.contents(store)}


class Walk:
    def __init__(self, seed, workers):
        self.random, self.workers, self.log = random.Random(seed), workers, []
        run_inline(smooth(60), trials=1, folds=2, name="earlier")
        self.tabs = [Visitor("search", search=QUICK)]
        # What the step at hand has named and confirmed: for the trash, and for removal from it.
        self.deleting, self.removing, self.has_clicked = set(), set(), False

    @property
    def tab(self):
        return self.tabs[0]

    def step(self, action=None):
        action = action or getattr(self, self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0])
        before, self.deleting, self.removing, self.has_clicked = stored(), set(), set(), False
        self.log.append(f"{action.__name__} on {self.tab.page}")
        # Some steps leave the page as it was drawn, for the next to act on what has gone stale.
        is_drawn = action() is not False
        self.check_store(*before, may_replace=self.tab.page == "data")
        if is_drawn:
            self.check_results()
            self.check_reload()

    def operate(self, label=None, value=None):
        """Use any control on the page, with a valid or an invalid value."""
        controls = [c for c in self.tab.controls if c.type in CONTROLS and not c.disabled]
        controls = [
            c for c in controls if not LEFT_ALONE.search(c.label) and label in (None, as_read(c.label))
        ]
        if not controls:
            return False
        # Each kind of control is as likely as any other, however many fields a form has.
        kind = self.random.choice(sorted({control.type for control in controls}))
        control = self.random.choice([control for control in controls if control.type == kind])
        if control.type == "button":
            return self._click(control)
        value = self._any_value(control) if value is None else value
        self.log[-1] += f": {control.label} = {value!r}"
        if control.type == "selectbox":
            self.tab.send(control.select_index(value))
        else:
            self.tab.send(control.set_value(value))

    def _any_value(self, control):
        if control.type == "selectbox":
            # The other methods take seconds to load.
            return (
                control.options.index("classic")
                if control.label == "Method"
                else self.random.randrange(len(control.options))
            )
        if control.type == "multiselect":
            known = [
                o
                for o in (*control.options, *range(9), *(r.id for r in Store().runs()))
                if _is_option(control, o)
            ]
            return self.random.sample(known, min(len(known), self.random.randrange(3)))
        if control.type == "button_group":
            named = (
                "columns",
                "numbered",
                "standardised",
                "raw",
                "collected",
                "evolved",
                "upload",
                "dataset",
            )
            titles = [option.content for option in control.proto.options]
            return self.random.choice([o for o in (*named, *titles) if _is_option(control, o, titles)])
        if control.type in ("checkbox", "toggle"):
            return not control.value
        return self.random.choice(TEXTS.get(re.split(r"\W", control.label)[0], NUMBERS))

    def _click(self, button):
        tab, label, runs = self.tab, as_read(button.label), {run.id for run in Store().runs()}
        self.log[-1] += f": {label}"
        self.has_clicked = True
        if label == "Delete this run":
            self.deleting = {("run", *tab["Pick one run, or several to compare them"])}
        elif label == "Delete this model":
            self.deleting = {("model", tab["Saved model"].id)}
        elif label == "Delete this dataset":
            self.deleting = {("dataset", tab["Dataset"])}
        elif label == "Remove them for good":
            self.removing = {thing for thing in stored()[1] if thing[1] in tab.text}
        elif label in ("Run", "Launch") and (label == "Run" or tab["Method"] != "classic"):
            return False
        dataset = tab["Dataset"] if tab.find("Dataset") else None
        typed = {
            name: tab[field] for field, name in SETTINGS.items() if label == "Launch" and tab.find(field)
        }
        tab.send(button.click())
        started = [run for run in Store().runs() if run.id not in runs and not label.startswith("Restore")]
        if len(started) == 1 and not Store().attachment(started[0].id, "targets"):
            assert started[0].dataset == dataset
            assert {name: started[0].settings[name] for name in typed} == {
                name: float(text) if text else None for name, text in typed.items()
            }

    def go(self):
        self.tab.go(
            self.random.choice([*sorted(PAGES.values()), "workbench", "search", "predict", "equations"])
        )

    def follow_a_link(self):
        links = [as_read(link.value) for link in self.tab.app.main.get("page_link")]
        return bool(links) and self.tab.follow(self.random.choice(links))

    def back(self):
        return len(self.tab.visited) > 1 and self.tab.back()

    def open_a_tab(self):
        titles = [tab.label for tab in self.tab.app.tabs]
        return bool(titles) and self.tab.open_tab(self.random.choice(titles))

    def load(self):
        seed, page = self.random.randrange(8), self.tab.page
        if page != "predict" or self.tab.address.get("events") != "upload":
            self.tab.go("data")
        if seed % 2:
            return self.tab.upload(f"table{seed}.csv", table(seed).to_csv(index=False).encode())
        with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as book:
            for sheet in (seed, seed + 10):
                table(sheet).to_excel(book, sheet_name=f"sheet {sheet}", index=False)
        self.tab.upload(f"book{seed}.xlsx", file.getvalue())

    def describe(self):
        self.tab.go("data").unfold_description()
        self.operate(
            self.random.choice(["Cuts", "Cuts", "Target", "Measurement errors", "Group column", "Sheet"])
        )

    def type_a_formula(self):
        if self.tab.go("workbench").app.text_area:
            self.operate(self.tab.app.text_area[0].label)

    def launch(self):
        tab = self.tab.go("search", tab="new")
        if not tab.offers("Launch") or tab["Method"] != "classic":
            tab.open("search", data=tab["Dataset"], search=QUICK)
        self.operate("Launch")

    def pick_on_the_front(self):
        self.tab.go("equations", tab="front")
        self.operate(self.random.choice(["Size", "Fit (trial.fold)"]))
        if self.tab.find("Size"):
            self.tab.follow(self.random.choice(["Finalise it", "Open in the workbench"]))

    def edit(self):
        if self.tab.page != "workbench":
            self.tab.go("workbench")
        self.operate(
            self.random.choice(["Undo", "Undo", "Reset", "Refit", "Rows", "Noise", "Dataset", "Run", "Units"])
        )

    def open_a_model(self):
        if models := saved.listed():
            return self.tab.go(
                self.random.choice(["workbench", "predict"]), model=self.random.choice(models).id
            )
        return False

    def visit_the_trash(self):
        self.tab.go("trash")
        self.operate()

    def work(self):
        """Let the active runs end, while the pages stay as they were drawn."""
        for run_id in list(self.workers.locks):
            self.workers.finish(run_id, stop_after=self.random.choice([4, 4, 0, 1]))
        return False

    def stop(self):
        self.workers.fits_before_a_stop = self.random.randrange(3)
        self.tab.go("search")
        self.operate("Stop")

    def save(self):
        self.tab.go("workbench", tab="save")
        self.operate("Save as a model")

    def delete(self):
        kind = self.random.choice(["run", "model", "dataset"])
        if kind == "model":
            self.tab.go("workbench").click("Open an equation").set("From", "A model file")
        else:
            self.tab.go("data") if kind == "dataset" else self.tab.go("search", tab="runs")
        self.operate(f"Delete this {kind}")

    def repeat(self):
        """Send the last action again. It changes nothing that is stored."""
        if self.log[1:] and not self.log[-2].startswith(("work", "other_tab")):
            self.tab.rerun()
            before = stored(), Store().runs()
            self.tab.repeat()
            assert (stored(), Store().runs()) == before
            return None
        return False

    def reload(self):
        self.tab.reload()

    def other_tab(self):
        if len(self.tabs) == 1:
            self.tabs.append(Visitor(self.tab.page, **self.tab.address))
        self.tabs.reverse()
        return False

    def check_store(self, live, trashed, may_replace):
        """Nothing has left but what was named and confirmed, and what left the lists can be restored."""
        now_live, now_trashed = stored()
        assert (live | trashed) - (now_live | now_trashed) <= self.removing
        for kind, id in live - now_live - self.deleting:
            assert may_replace and kind == "dataset" and catalog.entry(id).is_replaced
            assert id not in trash.needed_datasets(Store()) and len(catalog.load(id).y)

    def check_results(self):
        """What the page shows is of the dataset and the run in its heading."""
        tab = self.tab
        if not tab.find("Dataset"):
            return
        data, run_id, text = catalog.load(tab["Dataset"]), tab["Run"], tab.text
        assert tab.address["data"] == tab["Dataset"]
        assert run_id is None or Store().run(run_id).dataset == tab["Dataset"]
        if tab.page == "data" and "Statistics" in text:
            assert f"{len(data.y):,} rows" in text and f'target "{data.target}"' in text
            assert not tab.find("Target") or (tab["Target"], tab["Cuts"]) == (
                data.target,
                [*data.request.description.cut, ""][0],
            )
        elif tab.page == "predict" and tab.address.get("events") == "dataset" and " events\n" in text:
            assert f"\n{len(data.y):,} events\n" in text
        elif tab.page in ("results", "equations") and run_id and "tab" not in tab.address:
            with suppress(InputError):
                results = open_results(run_id)
                assert len({fit.state for fit in results.members}) == 1 or results.chosen
                assert results.found_nothing or all(
                    figure + rest in text for figure, rest in headlines(results)
                )
        elif tab.page == "workbench" and tab.app.text_area:
            self._check_workbench(data, run_id, text)

    def _check_workbench(self, data, run_id, text):
        tab, address = self.tab, self.tab.address
        assert set(re.findall(r"of run (\w+)", text)) <= {run_id}
        assert f"· on {data.name}" in text or "cannot be scored here" in text
        is_plain = {"dataset", "fitted"} <= {*address} and not {"rows", "units", "fix", "param"} & {*address}
        if is_plain and address["formula"] == "k*a" and not tab.errors:
            assert f"{len(data.y):,} rows" in text or "χ²" in text
            if address.get("noise") == "constant" and data.weights is None and not data.error_columns.columns:
                a = data.numbers("a")
                assert np.isclose(float(address["values"][2:]), a @ data.y / (a @ a), rtol=1e-5)

    def check_reload(self):
        tab = self.tab
        # A dialog draws only itself anew, so the page behind it may be older than the store.
        if tab.find("From"):
            return
        # An uploaded file is not in the address, but a dataset that it gave is.
        if any(box.label.startswith("Reading ") for box in tab.app.get("expander") + tab.app.get("status")):
            assert Visitor(tab.page, **tab.address)["Dataset"] == tab["Dataset"]
            return
        if tab.errors and self.has_clicked:
            tab.rerun()  # A button's refusal is shown once.
        again = Visitor(tab.page, **tab.address)
        if tab.page == "data":
            again.app.session_state["data-form-False"] = bool(tab.find("Target"))
            again.rerun()
        changes = [line for line in difflib.ndiff(_shown(tab), _shown(again)) if line[0] in "+-"]
        assert not changes, "\n".join([f"A reload of {tab.address} shows something else:", *changes])


def _is_option(control, value, titles=None):
    with suppress(KeyError, IndexError, TypeError):
        return str(control.format_func(value)) in (titles or control.options) and (
            isinstance(value, str) != (control.label == "Terms to drop")
        )
    return False


def _shown(tab):
    """Return a page's controls, errors, address and words. A refit may move the last figures of a number."""
    controls = [
        (c.label, c.disabled if c.type in ("button", "menu_button", "download_button") else c.value)
        for c in tab.controls
        if c.type != "file_uploader" and not NOT_IN_THE_ADDRESS.search(c.label)
    ]
    address = {name: value for name, value in tab.address.items() if name != "values"}
    lines = [
        as_read(node.value)
        for node in tab.app._tree
        if node.type in ("title", "subheader", "markdown", "html")
    ]
    if tab.page == "workbench":
        lines = [re.sub(r"[-−]?\d[\d.e+-]*", "#", line) for line in lines[:3]]
    return [tab.page, *map(str, controls), *tab.errors, *map(str, sorted(address.items())), *lines]
