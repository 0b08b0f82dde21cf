"""Launch uses what the form shows, and a reload shows the form as it was left."""

import pytest
from searches import run_inline, smooth
from visitor import Visitor

from symlab.paths import app_root
from symlab.study.storage.store import Store
from symlab.tables import catalog

pytestmark = pytest.mark.usefixtures("workers")


@pytest.fixture
def tab(workers):
    catalog.keep(smooth())
    return Visitor("search")


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("Test share", "20"),
        ("Test share", "0,2"),
        ("Folds", "1"),
        ("Folds", ""),
        ("Trials", "2.5"),
        ("Seconds", "nan"),
        ("Workers", "0"),
        ("max_nodes", "many"),
        ("max_nodes up to", "1e999"),
    ],
)
def test_an_invalid_value_blocks_launch_even_when_the_click_comes_with_it(tab, label, text):
    tab.control(label).set_value(text)
    tab.click("Launch")
    assert Store().runs() == [] and not tab.offers("Launch")
    assert f'"{label}" takes' in tab.errors[0] and tab.reload()[label] == text


def test_a_whole_number_may_be_written_with_an_exponent_and_a_double_click_launches_once(tab):
    tab.set("max_nodes", "3e1").set("Seed", "1.2e3").set("Test share", "2e-1").click("Launch").repeat()
    (run,) = Store().runs()
    assert (run.settings["ranges"]["max_nodes"], run.settings["seed"]) == (30, 1200)
    assert run.settings["test_fraction"] == 0.2


def test_no_action_reads_a_field_that_keeps_a_wrong_entry_to_itself():
    sources = [*(app_root() / "pages").glob("*.py"), *(app_root() / "core" / "symlab" / "ui").rglob("*.py")]
    assert [path.name for path in sources if ".number_input(" in path.read_text(encoding="utf-8")] == [
        "events.py"
    ]


@pytest.mark.parametrize(
    ("page", "address", "label", "button"),
    [
        ("search", {"tab": "tuning"}, "More trials", "Add them"),
        ("search", {"tab": "tuning"}, "Seeds for each value", "Launch the sweep"),
        ("skeletons", {}, "Training steps", "Find skeletons"),
    ],
)
def test_an_invalid_value_blocks_the_other_buttons_that_start_work(page, address, label, button):
    before = [run_inline(smooth(), trials=1, folds=2).run]
    tab = Visitor(page, **address)
    tab.control(label).set_value("0")
    assert not tab.click(button).offers(button) and Store().runs() == before


def test_a_reload_keeps_further_targets_and_every_edit_made_while_a_range_was_wrong(tab):
    typed = {"max_nodes": "50", "max_nodes up to": "20", "Seed": "7", "Template": "k*a + ?(b)"}
    typed |= {"Further targets": ["b"], "Name of the run": "mine", "Noise": "constant", "Rules": ["positive"]}
    for label, value in typed.items():
        tab.set(label, value)
    assert "Swap its ends" in tab.errors[0]
    tab.go("data").reload().go("search")
    assert {label: tab[label] for label in typed} == typed and "Swap its ends" in tab.errors[0]


@pytest.mark.parametrize(
    "edits", ["[", "7", '{"folds": 3, "require": [1, {}], "method": "mine", "split": null}']
)
def test_a_garbled_address_gives_the_default_form(tab, edits):
    assert tab.open("search", edits=edits).offers("Launch") and tab["Folds"] == "5"


def test_a_preset_that_takes_the_place_of_typed_settings_can_be_undone(tab):
    assert tab.set("Seed", "7").set("Or a preset", "tune")["Seed"] == "0"
    tab.click("Back to what you had typed").repeat()
    assert (tab["Seed"], tab["Or a preset"]) == ("7", "")


def test_a_run_is_renamed_and_never_shown_without_its_name():
    run_inline(smooth(), trials=1, folds=2, name="first")
    tab = Visitor("search", tab="runs").set("Name", " second ").set("Name", "")
    assert tab["Name"] == Store().runs()[0].name == "second"


def test_a_reload_keeps_a_comparison_of_runs():
    ids = [run_inline(smooth(), trials=1, folds=2, seed=seed).run.id for seed in range(3)]
    label = "Pick one run, or several to compare them"
    tab = Visitor("search", tab="runs").set(label, ids[:2]).reload()
    assert tab[label] == ids[:2] and "What differed" in tab.text


def test_parameters_for_each_group_say_what_they_need_and_a_text_column_is_offered_for_it(tab):
    assert tab.control("Parameters for each group").disabled and "needs a group column" in tab.text
    frame = smooth().frame.assign(cell=["left", "right"] * 100)
    tab.go("data").upload("cells.csv", frame.to_csv(index=False).encode())
    assert "Text can name groups" in tab.text
    tab.click("Use cell as the group column").go("search")
    assert not tab.control("Parameters for each group").disabled
