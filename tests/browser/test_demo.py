import re
from urllib.parse import quote

from playwright.sync_api import expect

from symlab.study.results import open_results
from symlab.study.storage.store import Store


def test_the_demo_ends_on_a_formula_and_its_errors_and_leads_on_to_every_view(real_data, tab, tmp_path):
    page = tab.page
    tab.open()
    tab.screenshot("home")
    tab.click("Run the demo")
    tab.sees("Best equation so far")
    tab.screenshot("demo-live")
    tab.sees("Step through events")
    for text in ("3 unseen test positions", "10 left-out positions", "Published network", "1.74", "2.00"):
        tab.sees(text)
    expect(page.locator(".katex").first).to_be_visible()
    tab.screenshot("demo")
    ink = page.locator("h1").evaluate("title => getComputedStyle(title).color")
    expect(page.locator(".xtitle").first).to_have_css("fill", ink)
    tab.unfold("The scaling of its")
    expect(page.get_by_test_id("stExpanderDetails").locator(".katex").first).to_be_visible()

    tab.click("Step through events", "link")
    tab.select("Position", "-29.5")
    first = page.get_by_test_id("stMetricValue").first.inner_text()
    page.get_by_test_id("stNumberInputStepUp").click()
    expect(page.get_by_test_id("stMetricValue").first).not_to_have_text(first)
    expect(page.get_by_test_id("stMetricValue").last).to_have_text("-29.5 mm")
    tab.sees(re.compile(r"line \d+ of its table"))
    tab.screenshot("events")

    tab.go("Results")
    assert tab.tabs() == [
        "Answer",
        "Folds",
        "Residuals",
        "Compare",
        "Positions",
        "Random or unseen",
        "Stability",
        "How it was found",
    ]
    tab.sees("on 3 unseen positions")
    results = open_results(Store().runs()[0].id)
    assert all(name in tab.mathematics() for name in results.equations[0].variables)
    tab.screenshot("results")
    tab.click("Residuals", "tab")
    tab.sees("the same positions")
    expect(page.get_by_text("Paper, Case")).to_have_count(0)
    tab.screenshot("unseen-results", 1000)
    for title, text in {
        "Positions": "no, extrapolated",
        "Random or unseen": "extra trees",
        "Stability": "Additive terms",
    }.items():
        tab.click(title, "tab")
        tab.sees(text)
        tab.screenshot(title.lower().replace(" ", "-"), 1600 if title == "Positions" else 800)
    tab.reload()
    tab.sees("Additive terms")
    tab.click("Answer", "tab")
    tab.click("Repeat this run")
    expect(page.get_by_text("symlab search supercdms")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("symlab search supercdms")).to_be_hidden()
    with page.expect_download() as download:
        tab.click("Download the report")
    download.value.save_as(tmp_path / "report.html")

    tab.go("Equations")
    tab.sees("one equation, fitted on all training rows")
    tab.screenshot("final-equation", 900)
    tab.click("Front", "tab")
    tab.screenshot("front", 900)
    smallest = page.locator(".scatterlayer .point").first.bounding_box()
    page.mouse.click(smallest["x"] + smallest["width"] / 2, smallest["y"] + smallest["height"] / 2)
    expect(page.get_by_role("link", name="Open in the workbench")).to_have_attribute(
        "href", re.compile(f"nodes={results.fit_store.fit(results.members[0].key).front[0].equation.nodes}$")
    )

    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".scatterlayer .point").first).to_be_visible()
    expect(page.locator("math").first).to_be_visible()
    expect(page.get_by_text(Store().runs()[0].id)).to_be_visible()
    tab.screenshot("report", 2600)


def test_an_example_ends_on_its_law_with_only_the_tabs_that_apply_and_fits_a_phone(serve, visit):
    server = serve()
    with visit(server) as tab:
        tab.open()
        tab.page.get_by_role("button", name="Run").nth(-2).click()
        tab.sees("The equation is the background")
        (equation,) = open_results(Store().runs()[0].id).equations
        assert set(equation.variables) == {"x", "v"} and "k" in equation.values
        tab.page.go_back()
        tab.sees("Or a small example")
        tab.click("Result", "link")
        tab.sees("The rows were drawn around")
        tab.go("Home")
        tab.screenshot("home-with-results", 900)
        tab.click("Result", "link")
        tab.click("All the scores", "link")
        tab.sees("Residuals against")
        assert tab.tabs() == ["Answer", "Folds", "Residuals", "Compare", "Stability", "How it was found"]
        tab.go("Search")
        expect(tab.page.get_by_label("max_nodes", exact=True)).to_be_in_viewport()
        expect(tab.page.get_by_label("shrinkage", exact=True)).to_have_count(0)

        terms = " + ".join(f"{n}.5*sin({n}*x)*v" for n in range(1, 12))
        tab.page.set_viewport_size({"width": 390, "height": 800})
        tab.open(f"workbench?dataset={Store().runs()[0].dataset}&formula={quote(terms)}")
        ends = tab.page.locator(".katex .base").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().right)"
        )
        assert len(ends) >= 11 and max(ends) < 390
