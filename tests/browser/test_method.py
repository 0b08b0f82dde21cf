"""The paper's whole method, from loading the data to a rendered equation."""

import json

from playwright.sync_api import expect

from symlab import load_model
from symlab.study.analysis.printed import as_printed
from symlab.study.results import open_results
from symlab.study.settings import from_toml
from symlab.study.storage.store import Store


def test_a_physicist_loads_the_real_data_searches_and_reads_the_equations(real_data, tab):
    page = tab.page
    tab.open("data")
    tab.sees("7,151")
    tab.go("Search")
    tab.click("The paper's search", "radio")
    expect(page.get_by_label("p_point_replace", exact=True)).to_be_in_viewport()
    tab.type("Trials", "2")
    tab.type("generations", "500")
    tab.sees("Swap its ends")
    expect(page.get_by_role("button", name="Launch")).to_have_count(0)
    for label, value in {"generations": "8", "generations up to": "12", "init_depth_max up to": "8"}.items():
        tab.type(label, value)
    tab.screenshot("search-form", 1700)
    tab.click("Runs", "tab")
    tab.click("New search", "tab")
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

    tab.click("See the results")
    tab.sees("Paper, Case 1")
    tab.sees("Linear regression: 1.4")
    tab.screenshot("results", 1050)
    tab.click("Folds", "tab")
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
    tab.sees("the mean of 5 equations")
    collected = tab.mathematics()
    assert collected.index(r"\frac{f_{1} + f_{2}") < collected.index("f_{1} =") < collected.index("f_{5} =")
    tab.click("As evolved", "radio")
    results = open_results(run.id)
    has_like_terms = any(
        as_printed(each, results.dataset, True, False)[0] != each for each in results.equations
    )
    assert (tab.mathematics() != collected) == has_like_terms
    tab.screenshot("equations", 1400)
    with page.expect_download() as download:
        tab.click("Download the model")
    assert len(load_model(download.value.path()).equations) == 5
    assert json.loads(download.value.path().read_text(encoding="utf-8"))["features"][0] == "PBstart"
    tab.unfold("Scores and variables")
    tab.sees("their averaged prediction")
    tab.screenshot("equations-scores", 1000)
    tab.sees("equation 5")
    tab.click("Choose or finalise", "tab")
    page.get_by_role("combobox", name="Equations, best first").press("Backspace")
    page.keyboard.press("Escape")
    tab.settle()
    tab.click("Use these")
    tab.screenshot("equations-choose")
    tab.click("Model", "tab")
    tab.sees("the mean of 4 equations, chosen by hand")


def test_a_search_on_the_simulated_detector_can_be_stopped_resumed_and_its_settings_saved(tab, tmp_path):
    page = tab.page
    tab.open("results")
    tab.click("Go to Search", "link")
    tab.sees("Simulated detector")
    tab.screenshot("search")
    tab.unfold("settings file")
    page.locator("input[type=file]").set_input_files(
        {"name": "a.toml", "mimeType": "text/plain", "buffer": b"no = 1"}
    )
    tab.sees('There is no setting "no"')
    tab.type("Workers", "1")
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
    (file := tmp_path / "mine.toml").write_text(
        'method = "classic"\ntrials = 1\n[ranges]\ngenerations = 1000000\n'
    )
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("combobox", name="Method", exact=True)).to_have_value("classic")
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
    tab.click("See the results")
    tab.sees("This run is stopped")
    tab.sees("Simulated detector")
    tab.go("Search", "Runs")
    tab.click("Resume")
    tab.click("Delete")
    page.get_by_role("button", name="Delete this run").click()
    tab.sees("No run yet")
