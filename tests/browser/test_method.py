"""The paper's whole method, from loading the data to a rendered equation."""

import json

from playwright.sync_api import expect

from symlab import load_model
from symlab.study.settings import from_toml
from symlab.study.storage.store import Store


def test_a_physicist_loads_the_real_data_searches_and_reads_the_equations(real_data, tab):
    page = tab.page
    tab.open("data")
    tab.sees("7,151")
    tab.go("Search")
    tab.select("Preset", "paper")
    tab.type("Trials", "2")
    page.get_by_text("Hyperparameters and functions").click()
    tab.type("generations", "500")
    tab.sees("Swap its ends")
    expect(page.get_by_role("button", name="Launch")).to_have_count(0)
    for label, value in {"generations": "8", "generations up to": "12", "init_depth_max up to": "8"}.items():
        tab.type(label, value)
    tab.screenshot("search-form", 1700)
    tab.go("Runs")
    tab.go("Search")
    tab.click("Launch")
    tab.sees("Best equation")
    page.reload()
    tab.sees("Finished after")
    tab.screenshot("search-finished")
    (run,) = Store().runs()
    assert (run.fits_done, run.settings["ranges"]["generations"]) == (
        10,
        {"low": 8, "high": 12, "log": False},
    )

    tab.click("See the results", "link")
    tab.sees("Paper, Case 2")
    tab.sees("linear regression: 1.4")
    tab.screenshot("results", 1050)
    tab.click("Trials and folds", "tab")
    for title in (
        "Training rows",
        "Validation rows of trial",
        "Test rows",
        "Length and depth",
        "mean ± σ",
    ):
        tab.sees(title)
    tab.screenshot("results-folds", 1700)

    tab.go("Equations")
    tab.sees("Equation 5")
    expect(page.locator(".katex").first).to_be_visible()
    tab.screenshot("equations", 1400)
    with page.expect_download() as download:
        tab.click("Download the model")
    assert len(load_model(download.value.path()).equations) == 5
    assert json.loads(download.value.path().read_text(encoding="utf-8"))["features"][0] == "PBstart"
    tab.click("Scores", "tab")
    tab.sees("their averaged prediction")
    tab.screenshot("equations-scores", 1000)
    tab.click("Variables", "tab")
    tab.sees("equation 5")
    tab.click("Choose or finalise", "tab")
    page.get_by_role("combobox", name="Equations, best first").press("Backspace")
    page.keyboard.press("Escape")
    tab.settle()
    tab.click("Use these")
    tab.screenshot("equations-choose")
    tab.click("The model", "tab")
    tab.sees("the mean of 4 equations, chosen by hand")


def test_a_search_on_the_simulated_detector_can_be_stopped_resumed_and_its_settings_saved(tab, tmp_path):
    page = tab.page
    tab.open("results")
    tab.click("Go to Search", "link")
    tab.sees("Simulated detector")
    tab.screenshot("search")
    page.get_by_text("Name, workers and settings file").click()
    (file := tmp_path / "mine.toml").write_text(
        'method = "classic"\ntrials = 1\n[ranges]\ngenerations = 1000000\n'
    )
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("combobox", name="Method")).to_have_value("classic")
    tab.settle()
    with page.expect_download() as download:
        tab.click("Save these settings")
    assert from_toml(download.value.path().read_bytes()) == from_toml(file.read_bytes())
    page.get_by_role("button", name="Launch").dblclick(delay=40)
    tab.sees("Best equation so far")
    assert len(Store().runs()) == 1
    tab.sees("left")
    tab.screenshot("search-live")
    tab.click("Stop")
    tab.sees("Stopped after")
    tab.click("See the results", "link")
    tab.sees("This run is stopped")
    tab.sees("Simulated detector")
    tab.go("Runs")
    tab.click("Resume")
    tab.click("Delete")
    page.get_by_role("button", name="Delete this run").click()
    tab.sees("No run yet")
