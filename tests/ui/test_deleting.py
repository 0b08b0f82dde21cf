"""A deletion takes only what it named, however often it is clicked, and can be undone."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from searches import run_inline, smooth
from visitor import Visitor

from symlab.paths import app_root
from symlab.study.storage import trash
from symlab.study.storage.store import Store
from symlab.study.workbench import saved
from symlab.tables import catalog

pytestmark = pytest.mark.usefixtures("workers")


def small_run(data=None, name=""):
    return run_inline(data or smooth(), trials=1, folds=2, name=name)


def run_ids():
    return [run.id for run in Store().runs()]


def test_deleting_a_run_twice_deletes_one_and_it_can_be_restored_at_once():
    older, newer = small_run().run.id, small_run(name="newer").run.id
    tab = Visitor("search", tab="runs").click("Delete this run").repeat()
    assert run_ids() == [older] and f"The run newer ({newer}) is in the trash" in tab.text
    tab.click("Restore it").repeat()
    assert run_ids() == [newer, older] and tab["Run"] == newer and "trash." not in tab.text


def test_deleting_a_saved_model_twice_deletes_one_and_it_can_be_restored_from_the_trash():
    model = small_run().model
    ids = {saved.save(model, name) for name in ("first", "second")}
    tab = Visitor("workbench").click("Open an equation").set("From", "A model file")
    named = tab["Saved model"].id
    tab.click("Delete this model").repeat()
    assert set(dict(saved.listed())) == ids - {named}
    tab.go("trash").click("Restore")
    assert set(dict(saved.listed())) == ids


def test_deleting_a_dataset_twice_deletes_one_and_a_link_to_it_offers_to_restore_it():
    older, newer = (catalog.keep(replace(smooth(seed=seed), name=f"table {seed}")) for seed in range(2))
    Visitor("data").click("Delete this dataset").repeat()
    assert [entry.id for entry in catalog.listed()] == [older]
    assert Visitor("data", data=newer).click("Restore it")["Dataset"] == newer


@pytest.mark.parametrize(
    ("page", "address", "button"),
    [
        ("search", {"tab": "runs"}, "Delete this run"),
        ("search", {"tab": "tuning"}, "Add them"),
        ("equations", {"tab": "choose"}, "Finalise"),
    ],
)
def test_a_click_for_a_run_that_another_tab_has_deleted_does_nothing_to_the_next(page, address, button):
    older, newer = small_run().run, small_run().run
    tab = Visitor(page, **address)
    trash.delete(Store(), "run", newer.id)
    tab.click(button)
    assert Store().runs() == [older] and "is in the trash" in tab.text


def test_a_late_message_presses_no_button_that_has_left_the_page():
    small_run()
    tab = Visitor("search", tab="runs").click("Delete this run").open_tab("New search").click("Launch")
    assert tab.offers("Stop")
    tab.click("Restore it")
    tab.rerun().repeat()
    assert Store().runs()[0].active
    sources = [*(app_root() / "pages").glob("*.py"), *(app_root() / "core" / "symlab" / "ui").rglob("*.py")]
    assert [
        path.name for path in sources if re.search('on_click=(?!"ignore")', path.read_text("utf-8"))
    ] == []


def test_launch_does_nothing_once_another_tab_has_deleted_the_dataset_that_it_was_drawn_for():
    _, shown = (catalog.keep(smooth(seed=seed)) for seed in range(2))
    tab = Visitor("search")
    trash.delete(Store(), "dataset", shown)
    assert "is in the trash" in tab.click("Launch").text and Store().runs() == []


def test_emptying_the_trash_spares_what_was_deleted_after_the_question_was_put():
    first, second = small_run().run.id, small_run().run.id
    trash.delete(Store(), "run", first)
    tab = Visitor("trash")
    trash.delete(Store(), "run", second)
    tab.click("Remove them for good")
    assert len(trash.contents(Store())) == 2 and "Remove 2 runs for good?" in tab.text
    assert "The trash is empty" in tab.click("Remove them for good").text


def test_each_sheet_of_a_workbook_is_a_dataset_with_its_own_name_and_description():
    with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as book:
        for sheet, slope in (("cold", 2), ("warm", 3)):
            x = np.arange(40) + 0.5
            pd.DataFrame({"x": x, "y": slope * x}).to_excel(book, sheet_name=sheet, index=False)
    tab = Visitor("data").upload("book.xlsx", file.getvalue()).set("Sheet", "cold").set("Cuts", "x > 10")
    assert tab.set("Sheet", "warm")["Cuts"] == ""
    tab.set("Cuts", "x > 30")
    own = {entry.name: entry for entry in catalog.listed() if entry.kind == ""}
    assert {name: entry.rows for name, entry in own.items()} == {
        "book.xlsx (cold)": 30,
        "book.xlsx (warm)": 10,
    }
    tab.set("Sheet", "cold")
    assert (tab["Cuts"], tab["Dataset"]) == ("x > 10", own["book.xlsx (cold)"].id)


def test_a_new_description_keeps_the_rows_behind_a_saved_model_and_a_link():
    frame = smooth().frame
    tab = Visitor("data").upload("mine.csv", frame.to_csv(index=False).encode()).set("Cuts", "a > 1.5")
    first, link = tab["Dataset"], tab.go("workbench").type_formula("k*a*b").address
    tab.go("data").set("Cuts", "a > 2").go("workbench").open_tab("Save and export").click("Save as a model")
    second, fitted = tab["Dataset"], tab.text
    tab.go("data").set("Cuts", "a > 2.5")
    linked = Visitor("workbench", **link)
    assert linked["Dataset"] == first and f"{(frame.a > 1.5).sum()} rows" in linked.text
    reopened = Visitor("workbench", model=saved.listed()[0].id)
    assert reopened["Dataset"] == second
    assert all(f"{(frame.a > 2).sum()} rows" in text and "±" in text for text in (fitted, reopened.text))
