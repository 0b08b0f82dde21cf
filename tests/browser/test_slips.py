"""What only a browser shows: double clicks, Escape, Back, a wrong number, and a chart that takes clicks."""

from playwright.sync_api import expect
from searches import run_inline, smooth

from symlab.study.storage import trash
from symlab.study.storage.store import Store
from symlab.tables import catalog

# Streamlit's code for charts has been fetched ahead, which is when the first chart is drawn twice in quick succession.
CHARTS_ARE_LOADED = (
    "() => performance.getEntriesByType('resource').some(entry => entry.name.includes('/Html.'))"
)
X_RANGE = "chart => chart._fullLayout.xaxis.range"


def test_double_clicks_escape_and_a_wrong_number_lose_nothing_and_the_front_takes_clicks(tab):
    page, store = tab.page, Store()
    results = [run_inline(smooth(), trials=1, folds=2, seed=seed) for seed in range(3)][-1]
    tab.open("equations")
    page.wait_for_function(CHARTS_ARE_LOADED)
    tab.click("Front", "tab")
    sizes = [point.equation.nodes for point in results.fit_store.fit(results.members[0].key).front]
    points = page.locator(".scatterlayer .trace").first.locator(".point")
    expect(points).to_have_count(len(sizes))
    for place in (0, -1):
        box = points.nth(place).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.get_by_role("combobox", name="Size")).to_have_value(
            f"{sizes[place]} node{'s' * (sizes[place] > 1)}"
        )
        tab.settle()
    low, high = page.locator(".js-plotly-plot").evaluate(X_RANGE)
    assert low < sizes[0] and sizes[-1] < high and (low, high) != (-1, 6)

    tab.go("Search")
    tab.unfold("Folds, seeds")
    tab.start_typing("Test share", "20")
    tab.click("Launch")
    tab.sees('"Test share" takes a number from 0 to 1')
    tab.screenshot("invalid-number", 1000)
    assert len(store.runs()) == 3

    tab.click("Runs", "tab")
    for left in (2, 1):
        tab.click("Delete")
        tab.double_click(page.get_by_role("button", name="Delete this run"))
        assert len(store.runs()) == left
    tab.screenshot("deleted")
    tab.go("Trash")
    tab.screenshot("trash")
    tab.double_click(page.get_by_role("button", name="Restore").first)
    assert len(trash.contents(store)) == 1

    tab.go("Data")
    tab.unfold("Target, features")
    tab.select("Target", "a")
    tab.select("Weights", "b")
    for label in ("Target", "Weights", "Features", "Dataset"):
        page.get_by_role("combobox", name=label).first.click()
        for _ in range(2):
            page.keyboard.press("Escape")
        tab.settle()
    dataset = catalog.load(catalog.listed()[0].id)
    assert (dataset.target, dataset.weight_column, dataset.features) == ("a", "b", ("y",))
    assert (tab.chosen("Target"), tab.chosen("Weights")) == ("a", "b")
