from playwright.sync_api import expect

from symlab.study.launching import store_search
from symlab.study.paper.reproduce import case_settings
from symlab.study.storage.store import Store
from symlab.tables.loading import load_dataset

# A figure from each of the paper's tables.
PUBLISHED = {4: "-9793.08", 5: "0.9864", 6: "206.6", 7: "0.9827", 8: "0.9911 ± 0.0013"}


def test_one_button_lays_our_tables_beside_the_papers(real_data, tab):
    tab.open("reproduce")
    tab.sees("no result yet")
    tab.click("Options")
    tab.type("Generations", "3")
    tab.page.keyboard.press("Escape")
    tab.click("Run the three cases")
    tab.page.get_by_text("not reproduced").nth(2).wait_for()
    tab.sees("Run the three cases")
    tab.sees("no test of it")
    tab.screenshot("reproduce")

    for table, figure in (PUBLISHED | {4: "233 (symlab: 3)"}).items():
        tab.unfold(f"Table {table}")
        tab.sees(figure)
        ours = tab.page.get_by_role("cell", name="symlab", exact=True)
        expect(ours).to_have_count({4: 0, 5: 9, 6: 15, 7: 24, 8: 27}[table])
        tab.screenshot(f"reproduce-table-{table}")

    store, data = Store(), load_dataset("supercdms")
    stopped = store_search(store, data, case_settings(2, seed=1, generations=2))
    tab.open("reproduce")
    tab.sees("an earlier one stands for Case 2")
    expect(tab.page.get_by_text("not reproduced")).to_have_count(3)
    tab.screenshot("reproduce-stopped")
    tab.click("Resume")
    expect(tab.page.get_by_text("an earlier one stands")).to_have_count(0)
    assert [run.id for run in store.runs()[:-3] if run.state == "finished"] == [stopped]


def test_without_the_real_data_it_shows_the_published_figures_and_leads_to_the_data(tab):
    tab.open("reproduce")
    tab.sees("paper: RMSE 1.55 mm, MAE 1.01 mm")
    tab.sees("Get it on the Data page")
    for table, figure in PUBLISHED.items():
        tab.unfold(f"Table {table}")
        tab.sees(figure)
