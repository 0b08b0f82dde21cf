import numpy as np
import pandas as pd
from playwright.sync_api import expect

from symlab.study.skeleton_run import SkeletonResults
from symlab.study.storage.store import Store
from symlab.tables import catalog
from symlab.tables.dataset import Dataset


def test_a_test_problem_is_explained_merged_and_opened_in_the_workbench(tab, serve, visit):
    tab.open("skeletons")
    tab.sees("press Find skeletons")
    tab.screenshot("skeletons-empty")
    tab.select("Find them in", "E3:")
    tab.click("Options")
    tab.type("Training steps", "1500")
    tab.page.keyboard.press("Escape")
    tab.click("Find skeletons")
    tab.sees("Merge into one equation")
    tab.sees("optimistic: used to choose")
    expect(tab.page.get_by_text("True skeleton")).to_have_count(2)
    expect(tab.page.locator(".js-plotly-plot")).to_have_count(2)
    best = tab.page.get_by_test_id("stRadio").first.get_by_role("radiogroup").locator("annotation").first
    assert "c_{0}" in best.text_content() and "x" in best.text_content()
    tab.screenshot("skeletons", 1300)

    tab.click("Merge into one equation")
    tab.sees("Merged equation")
    tab.open("skeletons")
    tab.sees("test rows")
    model = SkeletonResults(Store(), Store().runs()[0]).model
    shown = tab.page.locator(".katex annotation", has_text="displaystyle").first.text_content()
    assert len(model.equations[0].variables) == 2 and shown.count("=") == 1
    assert (
        model.provenance["scores"]["test"]["rmse"] < model.provenance["scores"]["test"]["linear"]["rmse"] / 3
    )
    tab.screenshot("skeletons-merged", 1300)
    tab.click("Open in the workbench")
    tab.sees("merged skeletons of E3")

    with visit(serve("--read-only")) as visitor:
        visitor.open("skeletons")
        visitor.sees("Merged equation")
        for name in ("Find skeletons", "From a formula", "Open in the workbench"):
            expect(visitor.page.get_by_role("button", name=name)).to_have_count(0)

    rng = np.random.default_rng(0)
    t, run = rng.uniform(0, 5, 240), np.arange(240) // 40
    counts = (9 + run) * np.exp(-t / (1 + run / 4)) * rng.normal(1, 0.03, 240)
    frame = pd.DataFrame({"run": [f"*{each}*" for each in run], "t": t, "N": counts})
    tab.open(f"skeletons?data={catalog.keep(Dataset('decays', frame, 'N', ('t',), group='run'))}")
    tab.click("Find skeletons")
    tab.sees('The sets of "t" were measured, in the groups "*0*"')
    tab.sees("Points: measured")
    tab.sees("Merge into one equation")
    assert "surrogate" not in tab.page.get_by_test_id("stMain").inner_text()
    tab.screenshot("skeletons-measured", 1000)
