"""A cut between two classes, and an approximation, as a user sees them."""

import numpy as np
import pandas as pd
from scipy import special


def search(tab, file, seen):
    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(file)
    tab.sees(seen)
    tab.settle()
    tab.go("Search")


def launch_and_read(tab):
    tab.click("Launch")
    tab.page.get_by_text("finished").first.wait_for(timeout=120_000)
    tab.go("Results")


def test_the_threshold_of_a_cut_moves_its_efficiency_and_its_inequality(tab, tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.2, 3, (2, 4000))
    signal = 1 * (rng.random(4000) < special.expit(4 * a * b - 12))
    pd.DataFrame({"a": a, "b": b, "signal": signal}).to_csv(tmp_path / "recoils.csv", index=False)
    search(tab, tmp_path / "recoils.csv", "two classes")
    launch_and_read(tab)
    tab.sees("logistic regression, at that efficiency")
    tab.page.get_by_role("slider").first.press("ArrowRight")
    tab.sees("> 0.05")
    tab.screenshot("classes", 1150)


def test_a_tolerance_is_asked_for_and_its_errors_are_drawn(tab, tmp_path):
    x = np.linspace(0.1, 6, 150)
    pd.DataFrame({"x": x, "y": special.k0(x)}).to_csv(tmp_path / "bessel.csv", index=False)
    search(tab, tmp_path / "bessel.csv", "bessel.csv")
    tab.unfold("What you know")
    tab.type("Tolerance", "1e-3")
    launch_and_read(tab)
    tab.sees("meets the tolerance of 0.001")
    tab.screenshot("tolerance", 1000)
