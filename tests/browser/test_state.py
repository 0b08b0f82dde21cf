"""What a tab keeps: through a reload, Back, a second tab, and a click straight after typing."""

from dataclasses import replace

from dashboard import Tab
from playwright.sync_api import expect
from searches import run_inline, scan, smooth

from symlab.study.settings import from_toml
from symlab.study.storage.store import Store
from symlab.tables import catalog


def saved_settings(tab):
    with tab.page.expect_download() as download:
        tab.click("Save these settings")
    return from_toml(download.value.path().read_bytes())


def test_a_tab_keeps_its_dataset_run_and_form_and_a_click_waits_for_what_was_typed(tab):
    page = tab.page
    first = run_inline(scan(), folds=2, trials=1, name="first", split="random", holdout=[3.0, 9.0]).run
    run_inline(scan(), folds=2, trials=1, name="second")
    tab.open(f"tuning?run={first.id}")
    tab.click("Clone with changes")
    tab.type("generations", "7")
    tab.select("Method", "gplearn")
    tab.unfold("Folds, seeds")
    tab.unfold("settings file")
    tab.type("Name of the run", "third")
    tab.start_typing("Seed", "41")
    settings = saved_settings(tab)
    assert (settings.seed, settings.method, settings.ranges["generations"]) == (41, "gplearn", 7)
    assert settings.split == "groups" and [float(value) for value in settings.holdout] == [3, 9]

    catalog.keep(replace(smooth(), name="newer"))
    other = Tab(page.context, tab.server)
    other.open("search")
    assert other.chosen("Dataset").startswith("newer") and other.chosen("Method") == "refined"
    other.page.close()
    tab.click("Runs", "tab")
    tab.reload()
    assert tab.chosen("Dataset").startswith("scan") and tab.chosen("Run").startswith("first")
    tab.start_typing("Name", "renamed")
    tab.click("Open")
    expect(page.locator("h1")).to_have_text("Results")
    assert Store().run(first.id).name == "renamed"
    tab.screenshot("heading")
    page.go_back()
    tab.sees("Pick one run")
    tab.click("New search", "tab")
    tab.unfold("settings file")
    assert saved_settings(tab) == settings
    expect(page.get_by_label("Name of the run")).to_have_value("third")

    tab.select("Dataset", "newer")
    tab.go("Data")
    tab.unfold("Target, features, cuts and units")
    tab.start_typing("Cuts", "a > 2")
    tab.go("Search")
    assert f"{(smooth().frame.a > 2).sum()} rows" in tab.chosen("Dataset")
    tab.screenshot("heading-search")

    tab.go("Workbench")
    formula = page.get_by_role("textbox", name="Formula")
    formula.fill("2*a*b")
    formula.press("Control+Enter")
    tab.settle()
    formula.fill("2*a*(b")
    tab.click("Refit")
    expect(page.get_by_role("button", name="Refit")).to_be_disabled()
    tab.click("Standardised", "radio")
    tab.click("Raw", "radio")
    expect(formula).to_have_value("2*a*(b")
    tab.screenshot("mistyped")
    formula.fill("2*a*b")
    tab.click("Undo")
    tab.sees("Type a formula above")
