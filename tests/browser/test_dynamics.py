"""Differential equations, as a user finds and fits them."""

import numpy as np
import pandas as pd
from scipy.integrate import odeint


def test_the_example_on_home_finds_a_law_of_motion_and_a_start_can_be_moved(tab):
    tab.open("")
    tab.screenshot("home")
    tab.page.get_by_role("button", name="Run").last.click()
    tab.page.get_by_text("The solution describes the data").wait_for(timeout=120_000)
    tab.settle()
    lines = tab.page.locator(".js-line").count()
    for _ in range(8):
        tab.page.get_by_role("slider").first.press("ArrowLeft")
    tab.page.locator(".js-line").nth(lines + 1).wait_for(state="attached")
    tab.settle()
    tab.screenshot("pendulum", 1050)
    tab.click("Edit in the Workbench", role="link")
    tab.sees("Starts and bounds")
    tab.sees("The solution describes the data")


def test_typed_equations_are_fitted_and_searched_for_once_a_column_is_the_time(tab, tmp_path):
    year = np.arange(1900, 1925, 0.5)
    rows = odeint(lambda y, _: (0.5 * y[0] - 0.025 * y.prod(), 0.027 * y.prod() - 0.9 * y[1]), (35, 4), year)
    frame = pd.DataFrame(np.random.default_rng(0).normal(rows, 1), columns=["Hare", "Lynx"]).assign(Year=year)
    frame[["Year", "Lynx", "Hare"]].to_csv(tmp_path / "pelts.csv", index=False)
    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(tmp_path / "pelts.csv")
    tab.sees("pelts.csv")
    tab.settle()
    tab.select("Time column", "Year")
    tab.sees("traces of")
    tab.go("Workbench")
    tab.type("Differential equations", "Hare' = a*Hare - b*Hare*Lynx; Lynx' = c*Hare*Lynx - d*Lynx")
    tab.sees("The solution describes the data")
    tab.screenshot("lotka-volterra", 1150)
    tab.go("Search")
    tab.click("Launch")
    tab.page.get_by_text("See the results").click(timeout=120_000)
    tab.sees("Start of")
    for page in ("Equations", "Predict", "Skeletons", "Data"):
        tab.go(page)
