"""Sliders, a dragged range, the steps of a search, and what a second run changed."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect


@pytest.fixture
def spectrum(tab, tmp_path):
    E = np.linspace(620, 700, 161)
    N = np.random.default_rng(0).poisson(20 + 150 * np.exp(-((E - 661.7) ** 2) / 32))
    pd.DataFrame({"E [keV]": E, "N": N}).to_csv(tmp_path / "line.csv", index=False)
    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(tmp_path / "line.csv")
    tab.sees("line.csv")
    tab.settle()
    return tab


def chi2(tab):
    return float(
        re.search(r"χ² = ([\d.]+)", tab.page.get_by_text("degrees of freedom").first.inner_text())[1]
    )


def test_sliders_move_chi2_and_refit_goes_on_from_them_and_a_drag_sets_the_range(spectrum):
    tab, page = spectrum, spectrum.page
    tab.go("Workbench")
    page.get_by_role("textbox", name="Formula").fill("A*gauss(E, mu, s) + b")
    page.keyboard.press("Control+Enter")
    tab.sees("describes the data")
    page.get_by_text("Each term", exact=True).click()
    tab.sees("2: b")
    tab.settle()
    area = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(area["x"] + 0.25 * area["width"], area["y"] + 60)
    page.mouse.down()
    page.mouse.move(area["x"] + 0.75 * area["width"], area["y"] + 65, steps=5)
    page.mouse.up()
    tab.sees("Only rows with")
    tab.settle()
    tab.screenshot("range", 1100)
    rows = int(re.search(r"(\d+) rows; χ²", page.get_by_text("rows; χ²").inner_text())[1])
    assert 75 < rows < 100
    tab.reload()
    tab.sees(f"{rows} rows; χ²")
    tab.click("Whole range")
    tab.sees("161 rows; χ²")

    page.get_by_text("Sliders", exact=True).click()
    tab.sees("Keep these values")
    best = chi2(tab)
    page.get_by_role("slider", name="mu").fill("50")
    tab.sees("a change of")
    # The slider reaches 20σ in 100 steps.
    assert chi2(tab) - best == pytest.approx(10**2, rel=0.15)
    tab.screenshot("sliders", 1000)
    tab.click("Refit")
    expect(page.get_by_text("a change of")).to_have_count(0)
    assert chi2(tab) == pytest.approx(best, abs=0.1)
    tab.click("Undo")
    assert chi2(tab) > best + 50


def launch(tab):
    tab.click("Launch")
    tab.page.get_by_text("See the results").click(timeout=120_000)
    tab.settle()


def test_results_steps_through_a_search_and_says_what_a_second_one_changed(spectrum):
    tab, page = spectrum, spectrum.page
    tab.go("Search")
    launch(tab)
    tab.click("How it was found", "tab")
    tab.sees("the step before")
    page.get_by_role("slider").press("End")
    tab.sees("In the end")
    tab.settle()
    tab.screenshot("steps", 850)
    tab.go("Search")
    tab.click("The paper's search", "radio")
    tab.type("p_crossover", "0.55")
    tab.type("p_crossover up to", "0.9")
    tab.sees("nine trials in ten will draw")
    page.set_viewport_size({"width": 1000, "height": 800})
    tab.screenshot("search-narrow", 1700)
    page.set_viewport_size({"width": 1280, "height": 800})
    tab.click("Reset the settings")
    tab.type("Trials", "1")
    launch(tab)
    tab.sees("method went from refined to classic")
    tab.screenshot("since-the-last-run", 1000)
    tab.click("How it was found", "tab")
    tab.sees("A random tree of the first generation")
